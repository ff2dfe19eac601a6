//! The vector operations in AVX2, for x86-64. Each vector is one 256-bit register.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::floats::Floats;
use super::shorts::{LANES, Shorts};
use super::task::Simd;

/// Proof that the processor has AVX2, FMA, BMI1, BMI2, LZCNT and POPCNT. Only `detect` makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        has_all.then_some(Self(()))
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    fn call<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` proves that the processor has these features.
        unsafe { with_avx2(work) }
    }

    /// On some processors these instructions wait for the old value of the register that they write. Each works in
    /// place here, so that the speed does not depend on which registers the compiler picks.
    #[inline(always)]
    fn split_lowest_bit(self, bits: u64) -> (usize, u64) {
        let (mut index, mut rest) = (bits as usize, bits);
        // SAFETY: `self` proves BMI1. Only these registers and the flags change, and `tzcnt` gives at most 64.
        unsafe {
            std::arch::asm!("tzcnt {0}, {0}", "blsr {1}, {1}", inout(reg) index, inout(reg) rest, options(pure, nomem, nostack));
            std::hint::assert_unchecked(index <= 64);
        }
        (index, rest)
    }
}

/// The permutation that swaps the middle two quarters of a register. It is needed because most AVX2 shuffles work
/// within each 128-bit half.
const CROSS: i32 = 0xd8;

/// Hides a shuffle's order from the compiler, which would merge it with the next into twice as many.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut order: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment, so nothing is executed.
    unsafe { std::arch::asm!("/* {} */", inout(ymm_reg) order, options(pure, nomem, nostack, preserves_flags)) };
    order
}

/// Defines methods that are one instruction each, on two vectors of the given type.
macro_rules! binary {
    ($vector:ty; $($method:ident: $instruction:ident),+) => {$(
        #[inline(always)]
        fn $method(self, a: $vector, b: $vector) -> $vector {
            // SAFETY: `self` proves AVX2.
            unsafe { $instruction(a, b) }
        }
    )+};
}

impl Shorts for Avx2 {
    type Row = __m256i;

    binary!(
        __m256i;
        add: _mm256_add_epi16,
        sub: _mm256_sub_epi16,
        mul: _mm256_mullo_epi16,
        and: _mm256_and_si256,
        shuffle_by_halves: _mm256_shuffle_epi8,
        scale: _mm256_mulhrs_epi16,
        mul_high: _mm256_mulhi_epi16,
        narrow_by_halves: _mm256_packus_epi16
    );

    #[inline(always)]
    fn shift_left<const BITS: i32>(self, a: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_slli_epi16::<BITS>(a) }
    }

    #[inline(always)]
    fn shift_right<const BITS: i32>(self, a: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_srai_epi16::<BITS>(a) }
    }

    #[inline(always)]
    fn flag_zero(self, flags: __m256i, a: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_avg_epu16(flags, _mm256_cmpeq_epi16(a, _mm256_setzero_si256())) }
    }

    #[inline(always)]
    fn split_bytes(self, a: __m256i) -> [__m256i; 2] {
        // SAFETY: `self` proves AVX2.
        unsafe { [_mm256_maddubs_epi16(a, self.splat(16)), _mm256_maddubs_epi16(a, self.splat(16 << 8))] }
    }

    #[inline(always)]
    fn mix_bytes(self, a: __m256i, weight: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // Each lane's multipliers are `weight - 128` in the low byte and `-weight` in the high one.
            _mm256_maddubs_epi16(a, self.add(_mm256_mullo_epi16(weight, self.splat(-255)), self.splat(128)))
        }
    }

    #[inline(always)]
    fn widen(self, bytes: [u8; LANES]) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_cvtepu8_epi16(cast(bytes)) }
    }

    #[inline(always)]
    fn narrow(self, a: __m256i, b: __m256i) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_permute4x64_epi64::<CROSS>(self.narrow_by_halves(a, b)) }
    }

    #[inline(always)]
    fn zip_bytes(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let (a, b) = (_mm256_permute4x64_epi64::<CROSS>(a), _mm256_permute4x64_epi64::<CROSS>(b));
            [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)]
        }
    }

    #[inline(always)]
    fn zip_64_by_halves(self, a: __m256i, b: __m256i) -> [__m256i; 2] {
        // SAFETY: `self` proves AVX2.
        unsafe { [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)] }
    }

    #[inline(always)]
    fn unzip_2(self, words: [u32; LANES]) -> [__m256i; 2] {
        let order = cast([[0u8, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15]; 2]);
        let parts: [__m128i; 4] = cast(words);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let order = opaque(order);
            let a = _mm256_shuffle_epi8(_mm256_set_m128i(parts[2], parts[0]), order);
            let b = _mm256_shuffle_epi8(_mm256_set_m128i(parts[3], parts[1]), order);
            [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)]
        }
    }

    #[inline(always)]
    fn unzip_4(self, words: [u64; LANES]) -> [__m256i; 4] {
        let order = cast([[0u8, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15]; 2]);
        let (parts, mut rows): ([__m128i; 8], _) = (cast(words), [order; 4]);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let order = opaque(order);
            for (index, row) in rows.iter_mut().enumerate() {
                *row = _mm256_shuffle_epi8(_mm256_set_m128i(parts[index + 4], parts[index]), order);
            }
            let [a, b, c, d] = rows;
            let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            [
                _mm256_unpacklo_epi64(ab_low, cd_low),
                _mm256_unpackhi_epi64(ab_low, cd_low),
                _mm256_unpacklo_epi64(ab_high, cd_high),
                _mm256_unpackhi_epi64(ab_high, cd_high),
            ]
        }
    }
}

impl Floats for Avx2 {
    type F32x8 = __m256;

    binary!(__m256; add_f32: _mm256_add_ps, sub_f32: _mm256_sub_ps, mul_f32: _mm256_mul_ps);

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        // SAFETY: `self` proves FMA.
        unsafe { _mm256_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn transpose(self, [a, b, c, d, e, f, g, h]: [__m256; 8]) -> [__m256; 8] {
        let (top, bottom) = (self.transpose_halves([a, b, c, d]), self.transpose_halves([e, f, g, h]));
        let mut columns = [a; 8];
        for x in 0..4 {
            // SAFETY: `self` proves AVX2.
            unsafe {
                columns[x] = _mm256_permute2f128_ps::<0x20>(top[x], bottom[x]);
                columns[x + 4] = _mm256_permute2f128_ps::<0x31>(top[x], bottom[x]);
            }
        }
        columns
    }

    #[inline(always)]
    fn shorts_to_f32(self, values: &[i16; 8]) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(cast(*values))) }
    }

    #[inline(always)]
    fn round_to_bytes(self, [a, b, c, d, e, f, g, h]: [__m256; 8]) -> [[u8; 8]; 8] {
        cast([self.four_rows_to_bytes([a, b, c, d]), self.four_rows_to_bytes([e, f, g, h])])
    }

    #[inline(always)]
    fn byte_to_f32(self, words: [u32; 8], index: usize) -> __m256 {
        // A shuffle index with its top bit set gives 0.
        let starts = [[0x8080_8000u32, 0x8080_8004, 0x8080_8008, 0x8080_800c]; 2];
        // SAFETY: `self` proves AVX2.
        unsafe {
            let pick = _mm256_add_epi32(cast(starts), cast([index as u32; 8]));
            _mm256_cvtepi32_ps(_mm256_shuffle_epi8(cast(words), pick))
        }
    }

    #[inline(always)]
    fn locate(
        self,
        positions: __m256,
        last_sample: f32,
        last_cell: i32,
        step: u32,
        offsets: [u32; 8],
    ) -> ([u32; 8], __m256) {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // With the operands in this order, the maximum turns NaN into 0.
            let inside = _mm256_min_ps(_mm256_max_ps(positions, _mm256_setzero_ps()), self.splat_f32(last_sample));
            let cells = _mm256_min_epi32(_mm256_cvttps_epi32(inside), cast([last_cell; 8]));
            let offsets = _mm256_add_epi32(cast(offsets), _mm256_mullo_epi32(cells, cast([step; 8])));
            (cast(offsets), _mm256_sub_ps(inside, _mm256_cvtepi32_ps(cells)))
        }
    }
}

impl Avx2 {
    /// Rounds to 16-bit integers. Each half of the result holds four values of `a`, then four of `b`.
    #[inline(always)]
    fn pack(self, a: __m256, b: __m256) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)) }
    }

    #[inline(always)]
    fn four_rows_to_bytes(self, [a, b, c, d]: [__m256; 4]) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let halves = _mm256_packus_epi16(self.pack(a, b), self.pack(c, d));
            _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }
    }

    /// Transposes the 4x4 square in each 128-bit half of four rows.
    #[inline(always)]
    fn transpose_halves(self, [a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            [
                _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                _mm256_shuffle_ps::<0xee>(ab_low, cd_low),
                _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                _mm256_shuffle_ps::<0xee>(ab_high, cd_high),
            ]
        }
    }
}
