//! The addresses of a frame's samples, checked once so that the samplers need no bounds checks.

use std::array::from_fn;

use bytemuck::{cast, pod_read_unaligned};

use crate::base::simd::{LANES, Simd, prefetch, prefetch_to_l2};
use crate::media::frame::Component;

const CACHE_LINE: usize = 64;
/// A tile that spans more rows than this skips most of them, so it is not prefetched.
const MAX_PREFETCH_ROWS: usize = 64;

/// The number of samples that `SampleGrid::read_band` takes from each row.
pub const BAND: usize = 2 * LANES;

/// `K` components of a frame that lie on the same grid, so that they share addresses and weights.
///
/// A cell is the four samples from `start + y * down + x * right`, for x and y up to `last_cell`.
/// `new` proves that every cell is inside `bytes`, and the SIMD samplers rely on it.
pub struct SampleGrid<'a, const K: usize> {
    pub(super) bytes: &'a [u8],
    /// The offset in `bytes` of each component's first sample.
    pub(super) starts: [usize; K],
    /// The distance in bytes to the next sample in a row, or 0 if a row has only one.
    pub(super) right: usize,
    /// The distance in bytes to the next row, or 0 if there is only one.
    pub(super) down: usize,
    pub(super) scale: [f32; 2],
    pub(super) shift: [f32; 2],
    pub(super) last_sample: [f32; 2],
    pub(super) last_cell: [i32; 2],
}

impl<'a, const K: usize> SampleGrid<'a, K> {
    /// Returns `None` if the components do not fit in `bytes`, or differ in more than their offset.
    pub fn new(bytes: &'a [u8], parts: [Component; K]) -> Option<Self> {
        let part = parts.first()?;
        let last = [part.size.width.checked_sub(1)?, part.size.height.checked_sub(1)?];
        let span = part.stride.checked_mul(last[1] as usize)?.checked_add(part.step.checked_mul(last[0] as usize)?)?;
        let end = span.checked_add(parts.iter().map(|part| part.offset).max()?)?;
        let alike = parts.iter().all(|other| Component { offset: part.offset, ..*other } == *part);
        // Offsets are computed in i32 and positions in f32.
        let fits = end < bytes.len().min(i32::MAX as usize) && last[0].max(last[1]) < 1 << 24;
        (alike && fits).then(|| Self {
            bytes,
            starts: parts.map(|part| part.offset),
            right: if last[0] > 0 { part.step } else { 0 },
            down: if last[1] > 0 { part.stride } else { 0 },
            scale: part.scale.map(|scale| scale as f32),
            shift: part.shift.map(|shift| shift as f32),
            last_sample: last.map(|last| last as f32),
            last_cell: last.map(|last| last.saturating_sub(1) as i32),
        })
    }

    /// Returns the terms that turn a position in the frame into one in the grid along an axis: `position * scale +
    /// shift`.
    pub fn scale_and_shift(&self, axis: usize) -> (f32, f32) {
        (self.scale[axis], self.shift[axis])
    }

    /// Returns a component's bytes from an area's first sample on, unless the area needs edges to be repeated.
    #[inline(always)]
    fn interior(&self, component: usize, [left, top]: [i32; 2], [width, height]: [usize; 2]) -> Option<&'a [u8]> {
        let (last_x, last_y) = (self.last_cell[0] + 1, self.last_cell[1] + 1);
        // One more sample must follow in the row, since the bytes between samples are read too.
        if left < 0 || left + width as i32 > last_x || top < 0 || top + height as i32 > last_y + 1 || self.down == 0 {
            return None;
        }
        Some(&self.bytes[self.starts[component] + top as usize * self.down + left as usize * self.right..])
    }

    /// Returns the bytes from an area's first sample on, and the stride of its rows. Returns `None` if the component
    /// is interleaved with others, as in NV12's chroma or packed RGB, or if the area reaches the picture's edge.
    #[inline(always)]
    pub fn plane_area(&self, component: usize, corner: [i32; 2], size: [usize; 2]) -> Option<(&'a [u8], usize)> {
        self.interior(component, corner, size).filter(|_| self.right == 1).map(|bytes| (bytes, self.down))
    }

    /// Passes `BAND` samples from each of `count` rows of a component to `take`, with the row's index. The edges are
    /// repeated.
    #[inline(always)]
    pub fn read_band<V: Simd>(
        &self,
        v: V,
        component: usize,
        ([left, top], count): ([i32; 2], usize),
        mut take: impl FnMut(usize, V::Row),
    ) {
        let (bytes, stride, step) = (self.bytes, self.down, self.right);
        let (last_x, last_y) = (self.last_cell[0] + 1, self.last_cell[1] + 1);
        let Some(rows) = self.interior(component, [left, top], [BAND, count]) else {
            let columns: [usize; BAND] = from_fn(|x| (left + x as i32).max(0).min(last_x) as usize * step);
            for index in 0..count {
                let row = &bytes[self.starts[component] + (top + index as i32).max(0).min(last_y) as usize * stride..];
                take(index, cast(from_fn::<_, BAND, _>(|x| row[columns[x]])));
            }
            return;
        };
        // Planes are the usual case, so their loop is kept free of the other cases' branches.
        if step == 1 {
            for index in 0..count {
                take(index, pod_read_unaligned(&rows[index * stride..index * stride + BAND]));
            }
            return;
        }
        for index in 0..count {
            let row = &rows[index * stride..];
            take(
                index,
                match step {
                    2 => even_bytes(v, pod_read_unaligned(&row[..2 * BAND])),
                    4 => {
                        let [a, b]: [[V::Row; 2]; 2] = pod_read_unaligned(&row[..4 * BAND]);
                        even_bytes(v, [even_bytes(v, a), even_bytes(v, b)])
                    }
                    _ => {
                        let texels = &row[..BAND * step];
                        cast(from_fn::<_, BAND, _>(|x| texels[x * step]))
                    }
                },
            );
        }
    }

    /// Prepares to prefetch `size` samples of a component from `corner` on, which may lie anywhere.
    #[inline(always)]
    pub fn lookahead(&self, component: usize, [left, top]: [i32; 2], [width, height]: [usize; 2]) -> Lookahead {
        let offset =
            self.starts[component] as isize + top as isize * self.down as isize + left as isize * self.right as isize;
        Lookahead {
            row: self.bytes.as_ptr().wrapping_offset(offset),
            stride: self.down,
            last: width * self.right,
            rows: height,
        }
    }

    /// Prefetches the samples in a box of the frame, given by its low and high corners, into the processor's cache.
    #[inline(always)]
    pub fn prefetch(&self, [low, high]: [[i32; 2]; 2]) {
        let cell =
            |axis: usize, at: i32| ((at as f32 * self.scale[axis]) as i32).max(0).min(self.last_cell[axis]) as usize;
        let (left, right) = (cell(0, low[0]) * self.right, (cell(0, high[0]) + 1) * self.right);
        let rows = cell(1, low[1])..cell(1, high[1]) + 2;
        if rows.len() > MAX_PREFETCH_ROWS {
            return;
        }
        for start in self.starts {
            let mut column = left;
            loop {
                for row in rows.clone() {
                    prefetch(self.bytes.as_ptr().wrapping_add(start + row * self.down + column));
                }
                if column >= right {
                    break;
                }
                column = right.min(column + CACHE_LINE);
            }
        }
    }
}

/// Packs the bytes at even offsets in two vectors into one.
#[inline(always)]
pub fn even_bytes<V: Simd>(v: V, [a, b]: [V::Row; 2]) -> V::Row {
    v.narrow(v.and(a, v.splat(0xff)), v.and(b, v.splat(0xff)))
}

/// Prefetches an area of the frame a row at a time. Spread among other work, that never fills the processor's queue of
/// cache misses, as all rows at once would.
#[derive(Clone, Copy)]
pub struct Lookahead {
    row: *const u8,
    stride: usize,
    /// The offset within a row of its last byte.
    last: usize,
    rows: usize,
}

impl Lookahead {
    #[inline(always)]
    pub fn next_row(&mut self) {
        if self.rows > 0 {
            prefetch_to_l2(self.row);
            prefetch_to_l2(self.row.wrapping_add(self.last / 2));
            prefetch_to_l2(self.row.wrapping_add(self.last));
            (self.row, self.rows) = (self.row.wrapping_add(self.stride), self.rows - 1);
        }
    }

    #[inline(always)]
    pub fn finish(mut self) {
        (0..self.rows).for_each(|_| self.next_row());
    }
}
