//! Double-word arithmetic, for the steps whose rounding errors a function would magnify.

use std::ops::{Add, Div, Mul, Neg};

use super::real::{Real, Table};

/// The unrounded sum of two numbers, which has nearly twice the precision of one. `low` is normally far below `high`.
#[derive(Clone, Copy)]
pub struct Wide<R> {
    pub high: R,
    pub low: R,
}

impl<R: Real> Wide<R> {
    #[inline(always)]
    pub fn exactly(high: R) -> Self {
        Self { high, low: high.of(0.0) }
    }

    #[inline(always)]
    pub fn constant(context: R, parts: &Table) -> Self {
        Self { high: context.entry(parts, 0), low: context.entry(parts, 1) }
    }

    /// Adds exactly.
    #[inline(always)]
    pub fn sum(a: R, b: R) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// Adds exactly and in fewer steps, provided that `large` is zero or has no smaller an exponent than `small`.
    #[inline(always)]
    pub fn ordered_sum(large: R, small: R) -> Self {
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// Multiplies exactly.
    #[inline(always)]
    pub fn product(a: R, b: R) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    /// Returns `a * b + large`, where the product is at most half of `large`.
    #[inline(always)]
    pub fn small_product_plus(a: R, b: R, large: R) -> Self {
        let high = a.fma(b, large);
        Self { high, low: a.fma(b, large - high) }
    }

    #[inline(always)]
    pub fn plus(self, other: R) -> Self {
        let sum = Self::sum(self.high, other);
        Self { high: sum.high, low: sum.low + self.low }
    }

    #[inline(always)]
    pub fn times(self, other: R) -> Self {
        let product = Self::product(self.high, other);
        Self { high: product.high, low: self.low.fma(other, product.low) }
    }

    #[inline(always)]
    pub fn select(mask: R::Mask, then: Self, otherwise: Self) -> Self {
        Self { high: R::select(mask, then.high, otherwise.high), low: R::select(mask, then.low, otherwise.low) }
    }

    #[inline(always)]
    pub fn rounded(self) -> R {
        self.high + self.low
    }
}

impl<R: Real> Add for Wide<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { high: self.high, low: self.low + other.low }.plus(other.high)
    }
}

impl<R: Real> Neg for Wide<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl<R: Real> Mul for Wide<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = self.times(other.high);
        Self { high: product.high, low: self.high.fma(other.low, product.low) }
    }
}

impl<R: Real> Div for Wide<R> {
    type Output = Self;

    /// The divisor must suit `Real::fast_div`.
    #[inline(always)]
    fn div(self, divisor: Self) -> Self {
        let inverse = self.high.of(1.0).fast_div(divisor.high);
        let high = self.high * inverse;
        let rest = (-high).fma(divisor.low, (-high).fma(divisor.high, self.high) + self.low);
        Self { high, low: rest * inverse }
    }
}
