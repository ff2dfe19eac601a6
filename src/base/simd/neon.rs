//! The vector operations in NEON, for aarch64. Each vector is two 128-bit registers.
//!
//! NEON is part of every aarch64 target that has an operating system, so it needs no detection. Only the instructions
//! of ARMv8.0 are used.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use bytemuck::cast;

use super::floats::Floats;
use super::shorts::{LANES, MIX_BITS, Shorts};
use super::task::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon;

impl Simd for Neon {}

type Row = [int16x8_t; 2];
type F32x8 = [float32x4_t; 2];

/// Evaluates `$value` once for each register of a vector. In it, each named vector stands for that one register.
macro_rules! by_halves {
    ($($row:ident),+ => $value:expr) => {
        // SAFETY: the target has NEON.
        unsafe { [{ $(let $row = $row[0];)+ $value }, { $(let $row = $row[1];)+ $value }] }
    };
}

/// Separates the even and the odd lanes of four registers.
#[inline(always)]
fn unzip([a, b, c, d]: [int16x8_t; 4]) -> [Row; 2] {
    // SAFETY: the target has NEON.
    unsafe { [[vuzp1q_s16(a, b), vuzp1q_s16(c, d)], [vuzp2q_s16(a, b), vuzp2q_s16(c, d)]] }
}

impl Shorts for Neon {
    type Row = Row;

    #[inline(always)]
    fn add(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vaddq_s16(a, b))
    }

    #[inline(always)]
    fn sub(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vsubq_s16(a, b))
    }

    #[inline(always)]
    fn mul(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vmulq_s16(a, b))
    }

    #[inline(always)]
    fn and(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vandq_s16(a, b))
    }

    #[inline(always)]
    fn shift_left<const BITS: i32>(self, a: Row) -> Row {
        by_halves!(a => vshlq_n_s16::<BITS>(a))
    }

    #[inline(always)]
    fn shift_right<const BITS: i32>(self, a: Row) -> Row {
        by_halves!(a => vshrq_n_s16::<BITS>(a))
    }

    #[inline(always)]
    fn scale(self, a: Row, fraction: Row) -> Row {
        by_halves!(a, fraction => vqrdmulhq_s16(a, fraction))
    }

    #[inline(always)]
    fn mul_high(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vshrq_n_s16::<1>(vqdmulhq_s16(a, b)))
    }

    #[inline(always)]
    fn flag_zero(self, flags: Row, a: Row) -> Row {
        by_halves!(flags, a => vsriq_n_s16::<1>(vreinterpretq_s16_u16(vceqzq_s16(a)), flags))
    }

    #[inline(always)]
    fn split_bytes(self, a: Row) -> [Row; 2] {
        let byte = self.splat(0xff << 4);
        [self.and(self.shift_left::<4>(a), byte), self.and(self.shift_right::<4>(a), byte)]
    }

    #[inline(always)]
    fn mix_bytes(self, a: Row, weight: Row) -> Row {
        let (low, rest) = (self.and(a, self.splat(0xff)), self.sub(weight, self.splat(1 << MIX_BITS)));
        let high: Row = by_halves!(a => vreinterpretq_s16_u16(vshrq_n_u16::<8>(vreinterpretq_u16_s16(a))));
        by_halves!(low, rest, high, weight => vmlsq_s16(vmulq_s16(low, rest), high, weight))
    }

    #[inline(always)]
    fn widen(self, bytes: [u8; LANES]) -> Row {
        let bytes = cast(bytes);
        // SAFETY: the target has NEON.
        cast(unsafe { [vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)] })
    }

    #[inline(always)]
    fn narrow(self, a: Row, b: Row) -> Row {
        self.narrow_by_halves([a[0], b[0]], [a[1], b[1]])
    }

    #[inline(always)]
    fn narrow_by_halves(self, a: Row, b: Row) -> Row {
        by_halves!(a, b => vreinterpretq_s16_u8(vqmovun_high_s16(vqmovun_s16(a), b)))
    }

    #[inline(always)]
    fn zip_bytes(self, a: Row, b: Row) -> [Row; 2] {
        let [a, b]: [[uint8x16_t; 2]; 2] = cast([a, b]);
        // SAFETY: the target has NEON.
        cast(unsafe { [vzip1q_u8(a[0], b[0]), vzip2q_u8(a[0], b[0]), vzip1q_u8(a[1], b[1]), vzip2q_u8(a[1], b[1])] })
    }

    #[inline(always)]
    fn shuffle_by_halves(self, a: Row, order: Row) -> Row {
        let [a, order]: [[uint8x16_t; 2]; 2] = cast([a, order]);
        cast(by_halves!(a, order => vqtbl1q_u8(a, order)))
    }

    #[inline(always)]
    fn zip_64_by_halves(self, a: Row, b: Row) -> [Row; 2] {
        let [a, b]: [[uint64x2_t; 2]; 2] = cast([a, b]);
        cast([by_halves!(a, b => vzip1q_u64(a, b)), by_halves!(a, b => vzip2q_u64(a, b))])
    }

    #[inline(always)]
    fn unzip_2(self, words: [u32; LANES]) -> [Row; 2] {
        unzip(cast(words))
    }

    #[inline(always)]
    fn unzip_4(self, words: [u64; LANES]) -> [Row; 4] {
        let [first, second]: [[int16x8_t; 4]; 2] = cast(words);
        let ([first_even, first_odd], [second_even, second_odd]) = (unzip(first), unzip(second));
        let ([a, c], [b, d]) = (unzip(cast([first_even, second_even])), unzip(cast([first_odd, second_odd])));
        [a, b, c, d]
    }
}

impl Floats for Neon {
    type F32x8 = F32x8;

    #[inline(always)]
    fn add_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        by_halves!(a, b => vaddq_f32(a, b))
    }

    #[inline(always)]
    fn sub_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        by_halves!(a, b => vsubq_f32(a, b))
    }

    #[inline(always)]
    fn mul_f32(self, a: F32x8, b: F32x8) -> F32x8 {
        by_halves!(a, b => vmulq_f32(a, b))
    }

    #[inline(always)]
    fn mul_add(self, a: F32x8, b: F32x8, c: F32x8) -> F32x8 {
        by_halves!(a, b, c => vfmaq_f32(c, a, b))
    }

    #[inline(always)]
    fn transpose(self, rows: [F32x8; 8]) -> [F32x8; 8] {
        let mut columns = rows;
        for (down, across) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let y = 4 * down;
            let square = [rows[y][across], rows[y + 1][across], rows[y + 2][across], rows[y + 3][across]];
            // SAFETY: the target has NEON.
            let square = unsafe { transpose_square(square) };
            for x in 0..4 {
                columns[4 * across + x][down] = square[x];
            }
        }
        columns
    }

    #[inline(always)]
    fn shorts_to_f32(self, values: &[i16; 8]) -> F32x8 {
        let values = cast(*values);
        // SAFETY: the target has NEON.
        unsafe { [vcvtq_f32_s32(vmovl_s16(vget_low_s16(values))), vcvtq_f32_s32(vmovl_high_s16(values))] }
    }

    #[inline(always)]
    fn round_to_bytes(self, rows: [F32x8; 8]) -> [[u8; 8]; 8] {
        let mut samples = [[0; 8]; 8];
        for y in 0..8 {
            // SAFETY: the target has NEON.
            samples[y] = cast(unsafe { vqmovun_s16(round(rows[y])) });
        }
        samples
    }

    #[inline(always)]
    fn byte_to_f32(self, words: [u32; 8], index: usize) -> F32x8 {
        // A look-up past the end of the table gives 0.
        let pick: uint8x16_t = cast([0, 4, 8, 12].map(|word| 0xffff_ff00 + word + index as u32));
        let words: [uint8x16_t; 2] = cast(words);
        by_halves!(words => vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(words, pick))))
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
        let inside =
            by_halves!(positions => vminq_f32(vmaxnmq_f32(positions, vdupq_n_f32(0.0)), vdupq_n_f32(last_sample)));
        // The conversion saturates, so the cell is in range whatever the position.
        let cells = by_halves!(inside => vminq_u32(vcvtq_u32_f32(inside), vdupq_n_u32(last_cell as u32)));
        let offsets: [uint32x4_t; 2] = cast(offsets);
        let offsets = by_halves!(offsets, cells => vmlaq_n_u32(offsets, cells, step));
        (cast(offsets), by_halves!(inside, cells => vsubq_f32(inside, vcvtq_f32_u32(cells))))
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn round([low, high]: F32x8) -> int16x8_t {
    vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(low)), vcvtnq_s32_f32(high))
}

#[inline]
#[target_feature(enable = "neon")]
fn transpose_square([a, b, c, d]: [float32x4_t; 4]) -> [float32x4_t; 4] {
    let (ac_low, ac_high, bd_low, bd_high) = (vzip1q_f32(a, c), vzip2q_f32(a, c), vzip1q_f32(b, d), vzip2q_f32(b, d));
    [vzip1q_f32(ac_low, bd_low), vzip2q_f32(ac_low, bd_low), vzip1q_f32(ac_high, bd_high), vzip2q_f32(ac_high, bd_high)]
}
