//! Rounding to integers, and the fixed-point arithmetic that the samplers `window` and `wide` share.

use super::patch::{HALF, offsets};
use crate::base::simd::Simd;

/// Rounds by adding 1.5 * 2^23, which leaves the nearest integer in the low bits. Unlike `as`, it needs no range
/// checks.
#[inline(always)]
pub fn nearest(value: f32) -> i32 {
    const SHIFT: f32 = 12_582_912.0;
    ((value + SHIFT).to_bits() as i32).wrapping_sub(SHIFT.to_bits() as i32)
}

/// Rounds and clamps to a byte. Unlike `as u8`, it vectorises.
#[inline(always)]
pub fn round(value: f32) -> u8 {
    nearest(value).clamp(0, 255) as u8
}

/// Returns `a + b * at + c * at²`, where `at` is a fraction of 2^15.
#[inline(always)]
pub fn fixed_parabola<V: Simd>(v: V, [a, b, c]: [V::Row; 3], at: V::Row) -> V::Row {
    v.add(a, v.scale(v.add(b, v.scale(c, at)), at))
}

/// Returns the values of s or t at the samples' `offsets`, as fractions of 2^15.
pub fn fixed_coordinates<const N: usize>(pixels: usize) -> [i16; N] {
    offsets::<N>(pixels).map(|offset| ((offset / HALF as f32 - 1.0) * 32768.0).round().max(-32767.0) as i16)
}
