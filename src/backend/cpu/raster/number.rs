//! The types of sample, and the floating-point type in which each is filtered.

use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;

use crate::backend::cpu::fixed::nearest;

/// A type in which samples are filtered.
pub trait FilterFloat: Pod + Send + From<f32> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// Returns the value `share` of the way to `other`. Between equal values it is exact.
    #[inline(always)]
    fn towards(self, other: Self, share: f32) -> Self {
        self + (other - self) * share.into()
    }
}

impl FilterFloat for f32 {}
impl FilterFloat for f64 {}

/// A type that a picture's samples can have.
pub trait RasterSample: Pod + Send + Sync {
    type Real: FilterFloat;
    /// True for unsigned bytes, which have a fast path.
    const IS_BYTE: bool;

    fn to_real(self) -> Self::Real;
    /// An integer is rounded, and clamped to its type.
    fn from_real(value: Self::Real) -> Self;
}

macro_rules! samples {
    ($($sample:ty),+ => $real:ty, |$value:ident| $narrowed:expr) => {$(
        impl RasterSample for $sample {
            type Real = $real;
            const IS_BYTE: bool = Self::MAX as f64 == 255.0;

            #[inline(always)]
            fn to_real(self) -> $real { self as $real }
            #[inline(always)]
            fn from_real($value: $real) -> Self { $narrowed as Self }
        }
    )+};
}
samples!(u8, i8, u16, i16 => f32, |value| nearest(value.clamp(Self::MIN.into(), Self::MAX.into())));
samples!(u32, i32, u64, i64 => f64, |value| value.round_ties_even());
samples!(f32 => f32, |value| value);
samples!(f64 => f64, |value| value);
