//! The fast path for an ordinary tile: bilinear sampling in 16-bit integers, from a window that holds a copy of the
//! part of the frame that the tile shows.
//!
//! The copy interleaves each row with the next, so that one load brings all four neighbours of a luma sample, or all
//! eight of a pair of chroma samples, however the view is turned and whatever the format. Positions are accurate to
//! about 1/200 of a pixel.

mod copy;

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::cast;

use self::copy::{CopyArea, POSITION_FRACTION_BITS, Packing, SIDE, SampleWindow, WindowCells};
use super::fixed::{fixed_coordinates, fixed_parabola, nearest};
use super::patch::{CHROMA_TILE, HALF, Patch, TILE};
use crate::base::simd::{LANES, MIX_BITS, Simd};
use crate::media::frame::{Component, Layout};
use crate::media::jpeg::encode::Mcu;

/// The fixed-point position that stands for one sample.
const ONE: f32 = (1 << POSITION_FRACTION_BITS) as f32;
/// A bound, in samples, on how far rounding can move a position.
const ROUNDING_MARGIN: f32 = 1.0 / 32.0;
/// The number of fractional bits in a sample after its range has been converted.
const SAMPLE_FRACTION_BITS: i32 = 6;
/// The value of a patch's s at the tile whose samples are prefetched, which is four tiles ahead.
const PREFETCH_AT: f32 = (4 * TILE) as f32 / HALF as f32;

/// The luma of a frame (`K` = 1) or both of its chroma components (`K` = 2), as the fast path reads them.
struct WindowPlane<const K: usize> {
    component: Component,
    packing: Packing,
    scale: [f32; 2],
    shift: [f32; 2],
    last_sample: [f32; 2],
    /// Each component's fixed-point gain and offset, which convert it to the output's range. The gain is negative, to
    /// undo the negation in `Shorts::mix_bytes`.
    range_conversion: [[i16; 2]; K],
}

/// A YCbCr frame that the fast path can read, because its colour needs no more than a change of range.
pub struct WindowPlanes<'a> {
    bytes: &'a [u8],
    luma: WindowPlane<1>,
    chroma: WindowPlane<2>,
}

impl<'a> WindowPlanes<'a> {
    /// Returns `None` if the fast path cannot handle the frame's format or the conversion. `colour` holds the rows of
    /// the `ColourTransform` to the output.
    pub fn new(bytes: &'a [u8], layout: &Layout, colour: &[[f64; 4]; 3]) -> Option<Self> {
        let [y, cb, cr] = [layout.component(0)?, layout.component(1)?, layout.component(2)?];
        let is_unmixed = (0..9).all(|index| index % 4 == 0 || colour[index / 3][index % 3] == 0.0);
        if !is_unmixed || (Component { offset: cb.offset, ..cr }) != cb {
            return None;
        }
        let packings = match (y.step, cb.step, cr.offset.checked_sub(cb.offset)?) {
            (1, 1, gap) => [Packing::Adjacent, Packing::TwoPlanes(gap)],
            (1, 2, 1) => [Packing::Adjacent; 2],
            (2, 4, 2) => [Packing::EveryOtherByte; 2],
            _ => return None,
        };
        let conversion = |index: usize| {
            let gain = -colour[index][index] * f64::from(1 << (15 + SAMPLE_FRACTION_BITS - MIX_BITS));
            [gain, (colour[index][3] + 0.5) * f64::from(1 << SAMPLE_FRACTION_BITS)].map(|value| value.round() as i16)
        };
        let (luma, chroma) = (
            WindowPlane::new(y, packings[0], [conversion(0)]),
            WindowPlane::new(cb, packings[1], [1, 2].map(conversion)),
        );
        Some(Self { bytes, luma, chroma })
    }
}

impl<const K: usize> WindowPlane<K> {
    fn new(component: Component, packing: Packing, range_conversion: [[i16; 2]; K]) -> Self {
        let [scale, shift] = [component.scale, component.shift].map(|pair| pair.map(|value| value as f32));
        let last_sample = [component.size.width, component.size.height].map(|side| side as f32 - 1.0);
        Self { component, packing, scale, shift, last_sample, range_conversion }
    }

    /// Fills the window, and returns the fixed-point position of the tile's middle in it. Returns `None` if the tile
    /// shows more than a window holds, or touches the frame's edge.
    #[inline(always)]
    fn copy(&self, v: impl Simd, frame: &[u8], patch: &Patch, window: &mut SampleWindow) -> Option<[i16; 2]> {
        let Component { offset, stride, step, .. } = self.component;
        let (mut first, mut cells, mut middle, mut ahead) = ([0; 2], [0; 2], [0; 2], [0; 2]);
        for axis in 0..2 {
            let centre = patch.middle()[axis] * self.scale[axis] + self.shift[axis];
            let reach = patch.reach()[axis] * self.scale[axis] + ROUNDING_MARGIN;
            if !(centre >= reach && centre + reach < self.last_sample[axis]) {
                return None;
            }
            let low = (centre - reach).floor();
            (first[axis], cells[axis]) = (nearest(low) as usize, nearest((centre + reach).floor() - low) as usize + 1);
            middle[axis] = nearest((centre - low) * ONE) as i16;
            ahead[axis] = nearest(patch.varying_terms(axis)[2] * self.scale[axis] * PREFETCH_AT) as isize;
        }
        if cells[0] >= SIDE / K || cells[1] > SIDE {
            return None;
        }
        let (start, ahead) = (offset + first[1] * stride + first[0] * step, [ahead[0] * step as isize, ahead[1]]);
        let area = CopyArea { start, stride: stride as u32, pairs: cells[1] as u8, ahead };
        window.fill(v, frame, &area, self.packing).then_some(middle)
    }

    /// Returns, for each axis, the coefficients of the parabola in t that gives each lane's position in the window.
    #[inline(always)]
    fn columns<V: Simd>(&self, v: V, terms: &Terms, middle: [i16; 2], s: V::Row) -> [[V::Row; 3]; 2] {
        let mut columns = [[s; 3]; 2];
        for (axis, column) in columns.iter_mut().enumerate() {
            for (power, value) in column.iter_mut().enumerate() {
                let (terms, constant) = (&terms[axis], power == 0);
                let a = v.splat(if constant { 0 } else { terms[power - 1] as i16 });
                *value = fixed_parabola(v, [a, v.splat(terms[power + 2] as i16), v.splat(terms[power + 5] as i16)], s);
                if K > 1 && self.scale[axis] < 1.0 {
                    *value = v.scale(*value, v.splat(1 << 14));
                }
            }
            // Vertical weights have fewer bits than positions, and adding half a step rounds them to the nearest.
            let half_step = if axis == 1 { 1 << (POSITION_FRACTION_BITS - MIX_BITS - 1) } else { 0 };
            column[0] = v.add(column[0], v.splat(middle[axis] + half_step));
        }
        columns
    }

    /// Interpolates one component between the left and right sides of the cells, and converts it to the output's range.
    #[inline(always)]
    fn blend<V: Simd>(&self, v: V, component: usize, sides: [V::Row; 2], cells: &WindowCells) -> V::Row {
        let (across, down) = (cast(cells.across), cast(cells.down));
        let (left, right) = (v.mix_bytes(sides[0], down), v.mix_bytes(sides[1], down));
        let mix = v.add(left, v.scale(v.sub(right, left), across));
        let [gain, offset] = self.range_conversion[component];
        v.shift_right::<SAMPLE_FRACTION_BITS>(v.add(v.scale(mix, v.splat(gain)), v.splat(offset)))
    }
}

/// Each axis's `Patch::varying_terms`, in fixed point.
type Terms = [[i32; 8]; 2];

/// Draws the ordinary tiles of one strip, and holds the scratch space for that.
pub struct WindowSampler {
    /// The value of a patch's s in each lane, for luma and for chroma, as fractions of 2^15.
    across: [[i16; LANES]; 2],
    /// The value of a patch's t for each row of luma, and then for each pair of rows of chroma.
    down: [[i16; LANES]; TILE + CHROMA_TILE / 2],
    /// The windows for luma and for chroma.
    windows: [SampleWindow; 2],
    cells: [WindowCells; TILE + CHROMA_TILE / 2],
}

impl WindowSampler {
    /// Prepares for a strip whose top lies `rows` pixels above the bottom of the view.
    pub fn new(rows: usize) -> Self {
        let (luma, chroma) = (fixed_coordinates::<TILE>(rows), fixed_coordinates::<CHROMA_TILE>(rows));
        let down = from_fn(|row| match row.checked_sub(TILE) {
            None => [luma[row]; LANES],
            Some(pair) => from_fn(|lane| chroma[2 * pair + lane / CHROMA_TILE]),
        });
        let windows = [SampleWindow::EMPTY; 2];
        let mut window_sampler = Self { across: [[0; LANES]; 2], down, windows, cells: [WindowCells::default(); _] };
        window_sampler.set_width(TILE);
        window_sampler
    }

    /// Says that the view ends `pixels` after the start of the next tile, so that the last column is repeated as
    /// padding.
    pub fn set_width(&mut self, pixels: usize) {
        self.across = [fixed_coordinates(pixels), cast([fixed_coordinates::<CHROMA_TILE>(pixels); 2])];
    }

    /// Draws a tile with one bilinear tap for each sample. Returns false, with `out` unchanged, if the tile does not
    /// fit a window.
    #[inline(always)]
    pub fn draw(&mut self, simd: impl Simd, planes: &WindowPlanes, patch: &Patch, out: &mut Mcu) -> bool {
        simd.call(
            #[inline(always)]
            move || draw(simd, self, planes, patch, out).is_some(),
        )
    }
}

#[inline(always)]
fn draw<V: Simd>(
    v: V,
    window_sampler: &mut WindowSampler,
    planes: &WindowPlanes,
    patch: &Patch,
    out: &mut Mcu,
) -> Option<()> {
    let (WindowPlanes { bytes, luma, chroma }, WindowSampler { across, down, windows, cells }) =
        (planes, window_sampler);
    let luma_middle = luma.copy(v, bytes, patch, &mut windows[0])?;
    let chroma_middle = chroma.copy(v, bytes, patch, &mut windows[1])?;

    let mut terms: Terms = [[0; 8]; 2];
    for (axis, terms) in terms.iter_mut().enumerate() {
        for (fixed, term) in terms.iter_mut().zip(patch.varying_terms(axis)) {
            *fixed = nearest(term * ONE);
        }
    }
    // Here and below, reading values back from memory is quicker than extracting them from vectors.
    let terms = black_box(&terms);
    let [x, y] = luma.columns(v, terms, luma_middle, cast(across[0]));
    for row in 0..TILE {
        cells[row] =
            WindowCells::at::<V, 1>(v, fixed_parabola(v, x, cast(down[row])), fixed_parabola(v, y, cast(down[row])));
    }
    let [x, y] = chroma.columns(v, terms, chroma_middle, cast(across[1]));
    for row in TILE..cells.len() {
        cells[row] =
            WindowCells::at::<V, 2>(v, fixed_parabola(v, x, cast(down[row])), fixed_parabola(v, y, cast(down[row])));
    }

    let (luma_cells, chroma_cells) = black_box(&*cells).split_at(TILE);
    for ([upper, lower], out) in luma_cells.as_chunks().0.iter().zip(out.luma.as_chunks_mut::<2>().0) {
        let upper = luma.blend(v, 0, v.unzip_2(windows[0].gather(upper)), upper);
        let lower = luma.blend(v, 0, v.unzip_2(windows[0].gather(lower)), lower);
        *out = cast(v.narrow(upper, lower));
    }
    for (cells, out) in chroma_cells.iter().zip(out.chroma.as_chunks_mut::<2>().0) {
        let [cb_left, cr_left, cb_right, cr_right] = v.unzip_4(windows[1].gather(cells));
        let (cb, cr) = (chroma.blend(v, 0, [cb_left, cb_right], cells), chroma.blend(v, 1, [cr_left, cr_right], cells));
        *out = cast(v.narrow_by_halves(cb, cr));
    }
    Some(())
}
