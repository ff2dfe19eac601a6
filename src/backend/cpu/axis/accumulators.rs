//! The running results of reductions and scans, as in kernels/library/arrays/accumulators.cuh.

use bytemuck::Pod;

/// An element type. Widened to 64 bits, an integer is extended and a float becomes the bits of an f64.
pub trait Widen: Pod + PartialOrd {
    const LOWEST: Self;
    const HIGHEST: Self;

    fn widen(self) -> u64;
}

macro_rules! widen {
    ($($scalar:ident)*: $lowest:ident, $highest:ident, |$value:ident| $wide:expr) => {$(
        impl Widen for $scalar {
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn widen(self) -> u64 {
                let $value = self;
                $wide
            }
        }
    )*};
}
widen!(u8 i8 u16 i16 u32 i32 u64 i64: MIN, MAX, |value| value as u64);
widen!(f32 f64: NEG_INFINITY, INFINITY, |value| (value as f64).to_bits());

/// The running result of a reduction of elements of type `T`.
pub trait Accumulator<T>: Copy {
    const EMPTY: Self;

    fn add(self, element: T) -> Self;
    fn merge(self, other: Self) -> Self;
    /// Returns the result, widened.
    fn result(self) -> u64;
    /// Returns what rounding took from `result`.
    fn remainder(self) -> u64 {
        0
    }
}

/// An accumulator that a scan can resume.
pub trait RunningSum<T>: Accumulator<T> {
    type Output: Pod;

    fn resume(result: u64) -> Self;
    fn output(self) -> Self::Output;
}

#[derive(Clone, Copy)]
pub struct WrappingSum(u64);

impl<T: Widen> Accumulator<T> for WrappingSum {
    const EMPTY: Self = Self(0);

    #[inline(always)]
    fn add(self, element: T) -> Self {
        Self(self.0.wrapping_add(element.widen()))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self.add(other.0)
    }

    #[inline(always)]
    fn result(self) -> u64 {
        self.0
    }
}

impl<T: Widen> RunningSum<T> for WrappingSum {
    type Output = u64;

    fn resume(result: u64) -> Self {
        Self(result)
    }

    #[inline(always)]
    fn output(self) -> u64 {
        self.0
    }
}

/// Sums f32 in an f64.
#[derive(Clone, Copy)]
pub struct DoubleSum(f64);

impl Accumulator<f32> for DoubleSum {
    const EMPTY: Self = Self(0.0);

    #[inline(always)]
    fn add(self, element: f32) -> Self {
        Self(self.0 + f64::from(element))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline(always)]
    fn result(self) -> u64 {
        self.0.to_bits()
    }
}

impl RunningSum<f32> for DoubleSum {
    type Output = f32;

    fn resume(result: u64) -> Self {
        Self(f64::from_bits(result))
    }

    #[inline(always)]
    fn output(self) -> f32 {
        self.0 as f32
    }
}

/// Sums f64, and beside them the rounding error of each addition (Knuth's two-sum).
#[derive(Clone, Copy)]
pub struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl Accumulator<f64> for CompensatedSum {
    const EMPTY: Self = Self { sum: 0.0, error: 0.0 };

    #[inline(always)]
    fn add(self, element: f64) -> Self {
        let sum = self.sum + element;
        let added = sum - self.sum;
        Self { sum, error: self.error + ((self.sum - (sum - added)) + (element - added)) }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self { error: self.error + other.error, ..self }.add(other.sum)
    }

    #[inline(always)]
    fn result(self) -> u64 {
        self.output().to_bits()
    }

    fn remainder(self) -> u64 {
        let rest = self.sum - (self.sum + self.error) + self.error;
        if rest.is_finite() { rest.to_bits() } else { 0 }
    }
}

impl RunningSum<f64> for CompensatedSum {
    type Output = f64;

    fn resume(result: u64) -> Self {
        Self { sum: f64::from_bits(result), error: 0.0 }
    }

    /// An infinite element makes the error NaN.
    #[inline(always)]
    fn output(self) -> f64 {
        if self.error.is_nan() { self.sum } else { self.sum + self.error }
    }
}

/// Keeps the greatest element if `IS_MAX`, and otherwise the least. A NaN replaces any number, and is never replaced.
#[derive(Clone, Copy)]
pub struct Extremum<T, const IS_MAX: bool>(T);

impl<T: Widen, const IS_MAX: bool> Accumulator<T> for Extremum<T, IS_MAX> {
    const EMPTY: Self = Self(if IS_MAX { T::LOWEST } else { T::HIGHEST });

    #[inline(always)]
    #[allow(clippy::eq_op, reason = "only a NaN differs from itself")]
    fn add(self, element: T) -> Self {
        let is_beyond = if IS_MAX { element > self.0 } else { element < self.0 };
        Self(if is_beyond | (element != element) { element } else { self.0 })
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self.add(other.0)
    }

    #[inline(always)]
    fn result(self) -> u64 {
        self.0.widen()
    }
}
