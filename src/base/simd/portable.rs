//! The vector operations on plain arrays. They run on any processor, and define what the other levels must compute.

use std::array::from_fn;

use bytemuck::cast;

use super::floats::Floats;
use super::shorts::{LANES, MIX_BITS, Shorts};
use super::task::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portable;

impl Simd for Portable {
    const IS_PORTABLE: bool = true;
}

type F32x8 = [f32; 8];
type Row = [i16; LANES];

#[inline(always)]
fn clamped(value: i16) -> u8 {
    value.clamp(0, 255) as u8
}

impl Shorts for Portable {
    type Row = Row;

    #[inline]
    fn add(self, a: Row, b: Row) -> Row {
        from_fn(|i| a[i].wrapping_add(b[i]))
    }

    #[inline]
    fn sub(self, a: Row, b: Row) -> Row {
        from_fn(|i| a[i].wrapping_sub(b[i]))
    }

    #[inline]
    fn mul(self, a: Row, b: Row) -> Row {
        from_fn(|i| a[i].wrapping_mul(b[i]))
    }

    #[inline]
    fn and(self, a: Row, b: Row) -> Row {
        from_fn(|i| a[i] & b[i])
    }

    #[inline]
    fn shift_left<const BITS: i32>(self, a: Row) -> Row {
        a.map(|a| a << BITS)
    }

    #[inline]
    fn shift_right<const BITS: i32>(self, a: Row) -> Row {
        a.map(|a| a >> BITS)
    }

    #[inline]
    fn scale(self, a: Row, fraction: Row) -> Row {
        from_fn(|i| ((i32::from(a[i]) * i32::from(fraction[i]) + (1 << 14)) >> 15) as i16)
    }

    #[inline]
    fn mul_high(self, a: Row, b: Row) -> Row {
        from_fn(|i| ((i32::from(a[i]) * i32::from(b[i])) >> 16) as i16)
    }

    #[inline]
    fn flag_zero(self, flags: Row, a: Row) -> Row {
        from_fn(|i| (flags[i] as u16 >> 1 | u16::from(a[i] == 0) << 15) as i16)
    }

    #[inline]
    fn split_bytes(self, a: Row) -> [Row; 2] {
        [0, 8].map(|shift| a.map(|a| (a >> shift & 0xff) * 16))
    }

    #[inline]
    fn mix_bytes(self, a: Row, weight: Row) -> Row {
        from_fn(|i| -((a[i] & 0xff) * ((1 << MIX_BITS) - weight[i]) + (a[i] >> 8 & 0xff) * weight[i]))
    }

    #[inline]
    fn widen(self, bytes: [u8; LANES]) -> Row {
        bytes.map(i16::from)
    }

    #[inline]
    fn narrow(self, a: Row, b: Row) -> Row {
        cast([a.map(clamped), b.map(clamped)])
    }

    #[inline]
    fn narrow_by_halves(self, a: Row, b: Row) -> Row {
        let [a0, a1, b0, b1]: [u64; 4] = cast(self.narrow(a, b));
        cast([a0, b0, a1, b1])
    }

    #[inline]
    fn zip_bytes(self, a: Row, b: Row) -> [Row; 2] {
        let [a, b]: [[u8; 2 * LANES]; 2] = cast([a, b]);
        cast::<[[u8; 2]; 2 * LANES], _>(from_fn(|i| [a[i], b[i]]))
    }

    #[inline]
    fn shuffle_by_halves(self, a: Row, order: Row) -> Row {
        let [a, order]: [[u8; 2 * LANES]; 2] = cast([a, order]);
        cast::<[u8; 2 * LANES], _>(from_fn(|i| a[i / 16 * 16 + usize::from(order[i] % 16)]))
    }

    #[inline]
    fn zip_64_by_halves(self, a: Row, b: Row) -> [Row; 2] {
        let [a, b]: [[u64; 4]; 2] = cast([a, b]);
        cast([[a[0], b[0], a[2], b[2]], [a[1], b[1], a[3], b[3]]])
    }

    #[inline]
    fn unzip_2(self, words: [u32; LANES]) -> [Row; 2] {
        from_fn(|k| words.map(|word| (word >> (16 * k)) as i16))
    }

    #[inline]
    fn unzip_4(self, words: [u64; LANES]) -> [Row; 4] {
        from_fn(|k| words.map(|word| (word >> (16 * k)) as i16))
    }
}

impl Floats for Portable {
    type F32x8 = F32x8;

    #[inline(always)]
    fn add_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn sub_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        from_fn(|i| a[i] - b[i])
    }

    #[inline(always)]
    fn mul_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, a: F32x8, b: F32x8, c: F32x8) -> F32x8 {
        from_fn(|i| a[i] * b[i] + c[i])
    }

    #[inline(always)]
    fn transpose(self, rows: [F32x8; 8]) -> [F32x8; 8] {
        from_fn(|x| from_fn(|y| rows[y][x]))
    }

    #[inline(always)]
    fn shorts_to_f32(self, values: &[i16; 8]) -> F32x8 {
        values.map(f32::from)
    }

    #[inline(always)]
    fn round_to_bytes(self, rows: [F32x8; 8]) -> [[u8; 8]; 8] {
        let mut samples = [[0; 8]; 8];
        for (sample, value) in samples.as_flattened_mut().iter_mut().zip(rows.as_flattened()) {
            *sample = nearest(value.clamp(0.0, 255.0)) as u8;
        }
        samples
    }

    #[inline(always)]
    fn byte_to_f32(self, words: [u32; 8], index: usize) -> F32x8 {
        words.map(|word| word.to_le_bytes()[index].into())
    }

    #[inline(always)]
    fn locate(
        self,
        positions: F32x8,
        last_sample: f32,
        last_cell: i32,
        step: u32,
        offsets: [u32; 8],
    ) -> ([u32; 8], F32x8) {
        let inside = positions.map(|position| position.max(0.0).min(last_sample));
        let cells = inside.map(|position| (position as i32).min(last_cell));
        (from_fn(|i| offsets[i] + cells[i] as u32 * step), from_fn(|i| inside[i] - cells[i] as f32))
    }
}

/// Rounds by adding 1.5 * 2^23, which leaves the nearest integer in the mantissa. `f32::round` would be a library call.
#[inline(always)]
fn nearest(value: f32) -> i16 {
    (value + 12_582_912.0).to_bits() as i16
}
