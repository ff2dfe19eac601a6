//! The bytes of a frame that privacy masks cover.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::allocation::ensure_capacity;
use super::content::ContentId;
use super::layout::Layout;
use super::polygon::Polygon;
use super::size::Size;
use crate::base::error::{Error, Result};

/// Masked bytes get this value, which is mid grey in every format and colour space.
pub const MASK_GREY: u8 = 128;

/// A range of a frame's bytes, as `kernels/mask.cu` takes it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ByteSpan {
    pub start: u32,
    pub len: u32,
}

impl ByteSpan {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// What some polygons cover in the frames of one layout.
pub struct MaskedBytes {
    id: ContentId,
    layout: Layout,
    spans: Vec<ByteSpan>,
}

impl MaskedBytes {
    /// The polygons' points run from 0 to 1 across and down the frame. Pixels that share their chroma are covered
    /// together, as soon as a polygon touches one of them.
    pub fn new<'a>(polygons: impl IntoIterator<Item = &'a [[f64; 2]]>, layout: Layout) -> Result<Self> {
        if u32::try_from(layout.byte_len()).is_err() {
            return Err(Error::failed(format!("a frame of {} bytes is too large to be masked", layout.byte_len())));
        }
        let (Layout { format, size, .. }, [across, down]) = (layout, layout.format.subsampling());
        let scale = [f64::from(size.width) / f64::from(across), f64::from(size.height) / f64::from(down)];
        let in_cells = |points: &[[f64; 2]]| points.iter().map(|[x, y]| [x * scale[0], y * scale[1]]).collect();
        let mut polygons: Vec<_> = polygons.into_iter().map(in_cells).map(Polygon::new).collect();
        let (mut spans, mut columns) = (Vec::new(), Vec::new());
        for row in 0..size.height.div_ceil(down) {
            columns.clear();
            polygons.iter_mut().for_each(|polygon| polygon.touched_in_row(row, &mut columns));
            merge(&mut columns);
            for (index, plane) in layout.planes().iter().enumerate() {
                let (row_bytes, rows) = format.plane_shape(index, size);
                let (cell_bytes, cell_rows) = format.plane_shape(index, Size::new(across, down));
                let byte = |column: u32| (column as usize * cell_bytes).min(row_bytes);
                for y in (row as usize * cell_rows..rows).take(cell_rows) {
                    let capacity = (spans.len() + columns.len()).next_power_of_two();
                    ensure_capacity(&mut spans, capacity)?;
                    let bytes = columns.iter().map(|cells| byte(cells.start)..byte(cells.end));
                    spans.extend(bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| ByteSpan {
                        start: (plane.offset + y * plane.stride + bytes.start) as u32,
                        len: bytes.len() as u32,
                    }));
                }
            }
        }
        spans.sort_unstable_by_key(|span| span.start);
        if spans.windows(2).any(|pair| pair[0].range().end > pair[1].range().start) {
            return Err(Error::failed("the frame's planes overlap; choose another format for the input"));
        }
        Ok(Self { id: ContentId::fresh(), layout, spans })
    }

    /// Returns what tells these spans from all others, so that a backend uploads them only once.
    pub fn id(&self) -> ContentId {
        self.id
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Returns the spans for a frame of `layout`. They are in order, do not overlap, and lie within its `byte_len`.
    pub fn spans_in(&self, layout: &Layout) -> Result<&[ByteSpan]> {
        if *layout != self.layout {
            return Err(Error::failed("the masks do not fit the frame; this is a bug in warpline, please report it"));
        }
        Ok(&self.spans)
    }
}

/// Sorts the ranges, and joins those that overlap or meet.
fn merge(ranges: &mut Vec<Range<u32>>) {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_joined = next.start <= last.end;
        if is_joined {
            last.end = last.end.max(next.end);
        }
        is_joined
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::frame::{PixelFormat, Plane};
    use crate::testing::conformance::misaligned_layout;
    use crate::testing::masks::{is_inside, random_polygon, samples_under};

    /// Returns the distance from a point to the nearest edge, once both are scaled.
    fn distance(polygon: &[[f64; 2]], point: [f64; 2], scale: [f64; 2]) -> f64 {
        let offset = |to: &[f64; 2]| [0, 1].map(|axis| (to[axis] - point[axis]) * scale[axis]);
        let to_edge = |([ax, ay], [bx, by]): ([f64; 2], [f64; 2])| {
            let along = -(ax * (bx - ax) + ay * (by - ay)) / ((bx - ax).powi(2) + (by - ay).powi(2)).max(1e-18);
            (ax + along.clamp(0.0, 1.0) * (bx - ax)).hypot(ay + along.clamp(0.0, 1.0) * (by - ay))
        };
        polygon.iter().map(offset).zip(polygon.iter().cycle().skip(1).map(offset)).map(to_edge).fold(f64::MAX, f64::min)
    }

    fn covered(polygons: &[Vec<[f64; 2]>], layout: Layout) -> Vec<bool> {
        let (masks, mut bytes) =
            (MaskedBytes::new(polygons.iter().map(|p| &p[..]), layout).unwrap(), vec![false; layout.byte_len()]);
        masks.spans_in(&layout).unwrap().iter().for_each(|span| bytes[span.range()].fill(true));
        bytes
    }

    #[test]
    fn every_sample_that_a_polygon_touches_is_covered_and_none_that_is_far_from_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for turn in 0..96 {
            let size = Size::new(random.u32(1..40), random.u32(1..40));
            let layout = misaligned_layout(PixelFormat::ALL[turn % 8], size);
            let polygons: Vec<_> = (0..random.usize(1..3)).map(|_| random_polygon(&mut random)).collect();
            let bytes = covered(&polygons, layout);
            assert!(samples_under(&polygons, &layout).all(|byte| bytes[byte]), "{polygons:?} in {layout:?}");
            let (luma, scale) = (layout.component(0).unwrap(), [size.width, size.height].map(f64::from));
            for (x, y) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (x, y))) {
                let point = [(f64::from(x) + 0.5) / scale[0], (f64::from(y) + 0.5) / scale[1]];
                let is_near = polygons.iter().any(|p| is_inside(p, point) || distance(p, point, scale) < 2.2);
                assert!(is_near || !bytes[luma.offset + y as usize * luma.stride + x as usize * luma.step]);
            }
        }
    }

    #[test]
    fn a_rectangle_on_the_pixels_edges_covers_no_more_and_a_sliver_is_not_lost() {
        let layout = Layout::packed(PixelFormat::Grey, Size::new(4, 4));
        let picture = |points: &[[f64; 2]]| -> String {
            covered(&[points.to_vec()], layout).iter().map(|&is_covered| if is_covered { '#' } else { '.' }).collect()
        };
        assert_eq!(picture(&[[0.25, 0.0], [1.0, 0.0], [1.0, 0.5], [0.25, 0.5]]), ".###.###........");
        assert_eq!(picture(&[[0.1, 0.8], [0.6, 0.8], [0.6, 0.800001]]), "............###.");
        assert_eq!(picture(&[[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]), "#".repeat(16));
    }

    #[test]
    fn masks_are_refused_where_they_could_miss() {
        let (size, whole) = (Size::new(4, 4), [&[[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]][..]]);
        let overlapping = Layout::with_planes(PixelFormat::Nv12, size, &[Plane { offset: 0, stride: 4 }; 2]).unwrap();
        assert!(MaskedBytes::new(whole, overlapping).is_err());
        let masks = MaskedBytes::new(whole, Layout::packed(PixelFormat::Nv12, size)).unwrap();
        assert!(masks.spans_in(&Layout::aligned(PixelFormat::Nv12, size)).is_err());
    }
}
