//! The window: a copy of the part of a plane that one tile shows, with each row interleaved with the next.
#![allow(unsafe_code)]

use bytemuck::{Pod, cast};

use crate::backend::cpu::sample::even_bytes;
use crate::base::simd::{LANES, MIX_BITS, Simd, prefetch};

/// The number of fractional bits in a fixed-point position.
pub const POSITION_FRACTION_BITS: i32 = 9;
/// A window takes this many samples from each row of the frame, and at most this many pairs of rows.
pub const SIDE: usize = 32;
/// The bytes in one row of a window, which holds two interleaved rows of the frame.
const PITCH: usize = 2 * SIDE;

/// How the `SIDE` samples that a window takes from one row lie in the frame. Chroma is fetched as Cb and Cr in turn.
#[derive(Clone, Copy)]
pub enum Packing {
    /// The samples are consecutive bytes, as in a luma plane or NV12's chroma.
    Adjacent,
    /// The samples alternate with those of another component, as in YUYV.
    EveryOtherByte,
    /// Cb and Cr have a plane each, and Cr lies this many bytes after Cb.
    TwoPlanes(usize),
}

impl Packing {
    /// Returns the number of bytes that are read from a row, and the distance to the second plane if there is one.
    #[inline(always)]
    fn extent(self) -> (usize, Option<usize>) {
        match self {
            Self::Adjacent => (SIDE, None),
            Self::EveryOtherByte => (2 * SIDE, None),
            Self::TwoPlanes(gap) => (SIDE / 2, Some(gap)),
        }
    }

    /// Loads `SIDE` samples from a row.
    ///
    /// # Safety
    /// The bytes that `extent` describes must be readable from `row`.
    #[inline(always)]
    unsafe fn fetch<V: Simd>(self, v: V, row: *const u8) -> V::Row {
        // SAFETY: each arm reads only its packing's extent, which the caller promises is readable.
        unsafe {
            match self {
                Self::Adjacent => row.cast::<V::Row>().read_unaligned(),
                Self::EveryOtherByte => even_bytes(v, row.cast::<[V::Row; 2]>().read_unaligned()),
                Self::TwoPlanes(gap) => {
                    let (cb, cr) = (row.cast::<[u8; LANES]>().read(), row.add(gap).cast::<[u8; LANES]>().read());
                    v.add(v.widen(cb), v.shift_left::<8>(v.widen(cr)))
                }
            }
        }
    }
}

/// The part of a plane that is to be copied into a window.
pub struct CopyArea {
    /// The offset in the frame's buffer of the first sample.
    pub start: usize,
    pub stride: u32,
    /// The number of pairs of neighbouring rows, which is one less than the number of rows read.
    pub pairs: u8,
    /// The distance, in bytes across and rows down, to the area of a later tile, which is prefetched.
    pub ahead: [isize; 2],
}

/// The copied samples. The extra row lets a whole word be read at any offset into the other rows.
#[repr(align(64))]
pub struct SampleWindow([[u8; PITCH]; SIDE + 1]);

impl SampleWindow {
    pub const EMPTY: Self = Self([[0; PITCH]; SIDE + 1]);

    /// Copies the area and returns true, or returns false if it does not fit the window or lie inside `frame`. The copy
    /// may run on past the end of a row.
    #[inline(always)]
    pub fn fill(&mut self, v: impl Simd, frame: &[u8], area: &CopyArea, packing: Packing) -> bool {
        // Passing each packing as a constant gets each arm a loop of its own.
        match packing {
            Packing::Adjacent => self.fill_from(v, frame, area, Packing::Adjacent),
            Packing::EveryOtherByte => self.fill_from(v, frame, area, Packing::EveryOtherByte),
            Packing::TwoPlanes(gap) => self.fill_from(v, frame, area, Packing::TwoPlanes(gap)),
        }
    }

    #[inline(always)]
    fn fill_from(&mut self, v: impl Simd, frame: &[u8], area: &CopyArea, packing: Packing) -> bool {
        let ((width, gap), stride, pairs) = (packing.extent(), area.stride as usize, usize::from(area.pairs));
        let Some(rest) = frame.get(area.start..) else { return false };
        if pairs > SIDE || rest.len().saturating_sub(gap.unwrap_or(0)) < pairs * stride + width {
            return false;
        }
        // A tile reads too many rows for the hardware prefetcher to follow. A cache line that is prefetched for the
        // leading edge serves the trailing edge later, unless the tiles move mostly down the frame.
        let [across, down] = area.ahead;
        let edges = if across < 0 { [0, width as isize - 1] } else { [width as isize - 1, 0] };
        let [leading, trailing] = edges.map(|edge| edge + across + down * stride as isize);
        let hint = |byte: *const u8| {
            prefetch(byte);
            gap.inspect(|&gap| prefetch(byte.wrapping_add(gap)));
        };
        if 2 * down.abs() > across.abs() {
            (0..=pairs).for_each(|row| hint(rest.as_ptr().wrapping_add(row * stride).wrapping_offset(trailing)));
        }
        let mut row = rest.as_ptr();
        // SAFETY: the extent of the last row, number `pairs`, was found to end inside `rest`.
        unsafe {
            hint(row.wrapping_offset(leading));
            let mut upper = packing.fetch(v, row);
            for out in &mut self.0[..pairs] {
                row = row.add(stride);
                hint(row.wrapping_offset(leading));
                let lower = packing.fetch(v, row);
                (*out, upper) = (cast(v.zip_bytes(upper, lower)), lower);
            }
        }
        true
    }

    /// Reads the samples at the corners of each cell as one word: four bytes for one component, and eight for two.
    #[inline(always)]
    pub fn gather<Word: Pod>(&self, cells: &WindowCells) -> [Word; LANES] {
        const { assert!(size_of::<Word>() <= PITCH) };
        let mut words = [Word::zeroed(); LANES];
        for (words, &offsets) in words.as_chunks_mut::<2>().0.iter_mut().zip(&cells.offsets) {
            for (word, offset) in words.iter_mut().zip([offsets & 0xffff, offsets >> 16]) {
                // SAFETY: `WindowCells::at` masks each offset to less than `SIDE * PITCH`, and a row follows those.
                *word = unsafe { self.0.as_ptr().byte_add(offset as usize).cast::<Word>().read_unaligned() };
            }
        }
        words
    }
}

/// For each lane, the cell of the window that it reads, and where in that cell its position lies.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct WindowCells {
    /// The cells' 16-bit offsets into the window, packed in pairs to halve the number of loads.
    offsets: [u32; LANES / 2],
    /// The horizontal position within each cell, as a fraction of 2^15.
    pub across: [i16; LANES],
    /// The vertical position within each cell, as a weight for `Shorts::mix_bytes`.
    pub down: [i16; LANES],
}

impl WindowCells {
    /// Finds the cells for fixed-point positions in a window that holds `K` components.
    #[inline(always)]
    pub fn at<V: Simd, const K: usize>(v: V, x: V::Row, y: V::Row) -> Self {
        let row = v.and(
            v.shift_right::<{ POSITION_FRACTION_BITS - PITCH.ilog2() as i32 }>(y),
            v.splat(((SIDE - 1) * PITCH) as i16),
        );
        let column = if K == 1 {
            v.shift_right::<{ POSITION_FRACTION_BITS - 1 }>(x)
        } else {
            v.shift_right::<{ POSITION_FRACTION_BITS - 2 }>(x)
        };
        Self {
            offsets: cast(v.add(row, v.and(column, v.splat((PITCH - 2 * K) as i16)))),
            across: cast(v.and(v.shift_left::<{ 15 - POSITION_FRACTION_BITS }>(x), v.splat(i16::MAX))),
            down: cast(v.and(v.shift_right::<{ POSITION_FRACTION_BITS - MIX_BITS }>(y), v.splat((1 << MIX_BITS) - 1))),
        }
    }
}
