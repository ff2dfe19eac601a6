//! The wide window: a copy of part of one component, with each row interleaved with the next.
#![allow(unsafe_code)]

use bytemuck::{Pod, cast, pod_read_unaligned};

use crate::backend::cpu::sample::{BAND, SampleGrid};
use crate::base::simd::{LANES, Simd};

/// The most samples that the window holds along each axis.
pub const SIDE: usize = 128;
/// The bytes in one row of the window. It equals `ONE`, so a position's y needs no shift to become an offset.
const PITCH: usize = 2 * SIDE;
/// The fixed-point position that stands for one sample.
pub const ONE: f32 = 256.0;

/// The x and y in the window of each lane, in fixed point.
pub type FixedPoint<Row> = [Row; 2];

/// These follow the last row, so that a bicubic filter can read from any cell.
const SPARE_ROWS: usize = 3;

#[repr(align(64))]
pub struct WideWindow([[u8; PITCH]; SIDE + SPARE_ROWS]);

impl WideWindow {
    pub const EMPTY: Self = Self([[0; PITCH]; SIDE + SPARE_ROWS]);

    /// Copies `size` samples from `corner` on. The width must be a multiple of `BAND`.
    #[inline(always)]
    pub fn fill<const K: usize>(
        &mut self,
        v: impl Simd,
        grid: &SampleGrid<K>,
        component: usize,
        [left, top]: [i32; 2],
        [width, height]: [usize; 2],
    ) {
        if let Some(plane) = grid.plane_area(component, [left, top], [width, height]) {
            return match width / BAND {
                1 => self.copy_rows::<1>(v, plane, height),
                2 => self.copy_rows::<2>(v, plane, height),
                3 => self.copy_rows::<3>(v, plane, height),
                _ => self.copy_rows::<{ SIDE / BAND }>(v, plane, height),
            };
        }
        for band in 0..width / BAND {
            let (area, mut upper) = (([left + (band * BAND) as i32, top], height), v.splat(0));
            grid.read_band(
                v,
                component,
                area,
                #[inline(always)]
                |y, lower| {
                    // The first row's turn fills a row that is not read.
                    self.0[y.wrapping_sub(1).min(SIDE)].as_chunks_mut::<{ 2 * BAND }>().0[band] =
                        cast(v.zip_bytes(upper, lower));
                    upper = lower;
                },
            );
        }
    }

    /// Fills the window from a plane. Taking whole rows visits each cache line once, where each band would visit it again.
    #[inline(always)]
    fn copy_rows<const BANDS: usize>(&mut self, v: impl Simd, (bytes, stride): (&[u8], usize), height: usize) {
        let mut upper = [v.splat(0); BANDS];
        for (upper, band) in upper.iter_mut().zip(bytes.chunks_exact(BAND)) {
            *upper = pod_read_unaligned(band);
        }
        for (y, out) in (1..).zip(&mut self.0[..height - 1]) {
            let row = &bytes[y * stride..y * stride + BANDS * BAND];
            for (band, upper) in upper.iter_mut().enumerate() {
                let lower = pod_read_unaligned(&row[band * BAND..][..BAND]);
                out.as_chunks_mut::<{ 2 * BAND }>().0[band] = cast(v.zip_bytes(*upper, lower));
                *upper = lower;
            }
        }
    }

    /// Reads a word at each cell, or `ROWS` rows below it. Each column takes two bytes: its sample and the one below.
    #[inline(always)]
    pub fn gather<Word: Pod, const ROWS: usize>(&self, cells: &WideCells) -> [Word; LANES] {
        const { assert!(ROWS * PITCH + size_of::<Word>() <= SPARE_ROWS * PITCH) };
        let (start, mut words) = (self.0[ROWS..].as_ptr(), [Word::zeroed(); LANES]);
        for (words, &pair) in words.as_chunks_mut::<2>().0.iter_mut().zip(&cells.offsets) {
            for (word, offset) in words.iter_mut().zip([pair & 0xffff, pair >> 16]) {
                // SAFETY: `WideCells::at` masks each offset to less than `SIDE * PITCH`, and the spare rows follow those.
                *word = unsafe { start.byte_add(offset as usize).cast::<Word>().read_unaligned() };
            }
        }
        words
    }

    /// Returns the bilinear samples in the cells, times -128.
    #[inline(always)]
    pub fn bilinear<V: Simd>(&self, v: V, cells: &WideCells) -> V::Row {
        let ([left, right], down) =
            (v.unzip_2(self.gather::<u32, 0>(cells)), v.shift_right::<8>(cast(cells.fractions[1])));
        let (left, right) = (v.mix_bytes(left, down), v.mix_bytes(right, down));
        v.add(left, v.scale(v.sub(right, left), cast(cells.fractions[0])))
    }
}

/// For each lane, the cell of the window that it reads, and where in that cell its position lies.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct WideCells {
    /// The cells' 16-bit offsets into the window, packed in pairs to halve the number of loads.
    offsets: [u32; LANES / 2],
    /// The position within each cell, across and down, as fractions of 2^15.
    pub fractions: [[i16; LANES]; 2],
}

impl WideCells {
    #[inline(always)]
    pub fn at<V: Simd>(v: V, [x, y]: FixedPoint<V::Row>) -> Self {
        let (row, column) =
            (v.and(y, v.splat(((SIDE - 1) * PITCH) as i16)), v.and(v.shift_right::<7>(x), v.splat(PITCH as i16 - 2)));
        let (across, down) =
            (v.and(v.shift_left::<7>(x), v.splat(i16::MAX)), v.and(v.shift_left::<7>(y), v.splat(i16::MAX)));
        Self { offsets: cast(v.add(row, column)), fractions: [cast(across), cast(down)] }
    }
}
