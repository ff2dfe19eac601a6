//! A copy of the part of a picture that a tile shows, with each row interleaved with the next. One load then fetches all
//! channels of a position's four neighbours, however the view is rotated.
//!
//! Sixteen pixels of `N` lanes each fill `N` vectors. Grey has one lane, and any other picture four. Each 128-bit half of
//! those vectors holds eight of the pixels, in order.
#![allow(unsafe_code)]

use bytemuck::{Pod, cast, pod_read_unaligned};

use super::placement::{MAX_SIDE, WindowPlacement};
use super::source::ByteSource;
use crate::base::simd::{LANES, Simd};

/// The bytes of a row that one vector copies.
const BAND: usize = 2 * LANES;
/// A load may start a few lanes before its pixel, so the first row starts this far in.
const LEAD: usize = BAND;
/// The furthest that a tap may be shifted from its cell, in lanes.
const MAX_SHIFT: usize = 2047;
/// There is a lane for every 16-bit offset and every shift, so no load needs a check.
const CAPACITY: usize = LEAD + (1 << 16) + MAX_SHIFT + BAND;

/// Each lane holds a byte of the picture, and the byte below it.
#[repr(C, align(64))]
struct WindowLanes([u16; CAPACITY]);

pub struct ByteWindow {
    lanes: Box<WindowLanes>,
    /// The rows of a window that crosses the picture's edge.
    clamped: Vec<u8>,
}

/// For each of sixteen positions, the cell of the window that it reads, and where in that cell it lies.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct ByteCells {
    /// The cells' 16-bit offsets in lanes, packed in pairs to halve the number of loads.
    offsets: [u32; LANES / 2],
    /// The position within each cell, across and down, as fractions of 2^15.
    pub fractions: [[i16; LANES]; 2],
}

/// A window that has been filled for one tile.
#[derive(Clone, Copy)]
pub struct FilledWindow<'a> {
    lanes: &'a WindowLanes,
    /// The distances between pixels and between rows, in lanes.
    pub steps: [usize; 2],
    bits: u8,
}

impl Default for ByteWindow {
    fn default() -> Self {
        Self { lanes: Box::new(WindowLanes([0; CAPACITY])), clamped: vec![0; 4 * MAX_SIDE * MAX_SIDE] }
    }
}

impl ByteWindow {
    #[inline(always)]
    pub fn fill<V: Simd>(&mut self, v: V, source: &ByteSource, at: &WindowPlacement) -> FilledWindow<'_> {
        let pitch = (usize::from(at.size[0]) * source.step).next_multiple_of(BAND);
        let (bytes, start, stride) = match source.rows(at, pitch) {
            Some(rows) => rows,
            None => {
                source.copy_clamped(at, pitch, &mut self.clamped);
                (&self.clamped[..], 0, pitch as isize)
            }
        };
        let rows = usize::from(at.size[1]) - 1;
        let last = start.wrapping_add_signed(rows as isize * stride);
        assert!(start.max(last).saturating_add(pitch) <= bytes.len() && LEAD + rows * pitch <= CAPACITY);
        for band in (0..pitch).step_by(BAND) {
            // SAFETY: the assertion covers the first and the last row that are read, and so those between, and all that
            // is written. The pointers are aligned as their types need, or read as unaligned.
            unsafe {
                let (mut from, mut to) = (bytes.as_ptr().add(start + band), self.lanes.0.as_mut_ptr().add(LEAD + band));
                let mut upper = from.cast::<V::Row>().read_unaligned();
                for _ in 0..rows {
                    from = from.offset(stride);
                    let lower = from.cast::<V::Row>().read_unaligned();
                    to.cast::<[V::Row; 2]>().write(v.zip_bytes(upper, lower));
                    (upper, to) = (lower, to.wrapping_add(pitch));
                }
            }
        }
        FilledWindow { lanes: &self.lanes, steps: [source.step, pitch], bits: at.bits }
    }
}

/// Returns the order that gives each pixel of a vector four copies of its lane.
const fn spreading(vector: usize) -> [u8; BAND] {
    let (mut order, mut index) = ([0; BAND], 0);
    while index < BAND {
        order[index] = (4 * vector + index % 16 / 8 * 2 + index % 2) as u8;
        index += 1;
    }
    order
}

/// Turns one lane for each pixel into the lanes of the `vector`th of `N` vectors.
#[inline(always)]
pub fn spread<V: Simd, const N: usize>(v: V, lanes: V::Row, vector: usize) -> V::Row {
    const ORDERS: [[u8; BAND]; 4] = [spreading(0), spreading(1), spreading(2), spreading(3)];
    if N == 1 { lanes } else { v.shuffle_by_halves(lanes, cast(ORDERS[vector])) }
}

impl FilledWindow<'_> {
    /// Finds the cells of positions in fixed point.
    #[inline(always)]
    pub fn cells<V: Simd>(&self, v: V, [x, y]: [V::Row; 2]) -> ByteCells {
        let (whole, rest, mask) = (v.splat(1 << (16 - self.bits)), v.splat(1 << (15 - self.bits)), v.splat(i16::MAX));
        let across = v.mul(v.mul_high(x, whole), v.splat(self.steps[0] as i16));
        let down = v.mul(v.mul_high(y, whole), v.splat(self.steps[1] as i16));
        let fractions = [cast(v.and(v.mul(x, rest), mask)), cast(v.and(v.mul(y, rest), mask))];
        ByteCells { offsets: cast(v.add(across, down)), fractions }
    }

    /// Reads a word at a pixel's cell, `start` lanes into the window.
    #[inline(always)]
    fn load<Word: Pod>(&self, cells: &ByteCells, pixel: usize, start: usize) -> Word {
        const { assert!(size_of::<Word>() <= BAND) };
        let offset = cells.offsets[pixel / 2] >> (pixel % 2 * 16) & 0xffff;
        let lanes = self.lanes.0[start.min(LEAD + MAX_SHIFT)..].as_ptr();
        // SAFETY: `CAPACITY` has room for the largest start, the largest offset and the largest word.
        unsafe { lanes.add(offset as usize).cast::<Word>().read_unaligned() }
    }

    /// Returns the bilinear samples, times -128, `shift` lanes after the cells.
    #[inline(always)]
    pub fn bilinear<V: Simd, const N: usize>(&self, v: V, cells: &ByteCells, shift: usize) -> [V::Row; N] {
        /// From any even index on, these move each 64 bits down by that many bytes.
        const RISING: [u8; 24] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0];
        let (across, down) = (cast(cells.fractions[0]), v.shift_right::<8>(cast(cells.fractions[1])));
        let mut samples = [across; N];
        for (vector, sample) in samples.iter_mut().enumerate() {
            let [left, right] = if N == 1 {
                let mut words = [0; LANES];
                for (pixel, word) in words.iter_mut().enumerate() {
                    *word = self.load(cells, pixel, LEAD + shift);
                }
                v.unzip_2(words)
            } else {
                // Each load starts so early that the left pixel ends its first 64 bits, and the right one begins the rest.
                let (unused, first) = (4 - self.steps[0].min(4), 2 * vector);
                let start = LEAD + shift - unused;
                let even: [[u8; 16]; 2] = [self.load(cells, first, start), self.load(cells, first + 8, start)];
                let odd: [[u8; 16]; 2] = [self.load(cells, first + 1, start), self.load(cells, first + 9, start)];
                let [left, right] = v.zip_64_by_halves(cast(even), cast(odd));
                let order: [u8; 16] = pod_read_unaligned(&RISING[2 * unused..][..16]);
                [v.shuffle_by_halves(left, cast([order; 2])), right]
            };
            let down = spread::<V, N>(v, down, vector);
            let (left, right) = (v.mix_bytes(left, down), v.mix_bytes(right, down));
            *sample = v.add(left, v.scale(v.sub(right, left), spread::<V, N>(v, across, vector)));
        }
        samples
    }
}
