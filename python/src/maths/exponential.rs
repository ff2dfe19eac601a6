//! The exponential functions, and the hyperbolic ones that are made of them.

use std::f64::consts::LOG2_E;

use super::coefficients::{EXP, LN_2, SINH};
use super::real::{Real, power_of_two};
use super::wide::Wide;

/// Returns a magnitude of x at which e^x has long overflowed or underflowed, but whose exponent suits `Real::scale`.
#[inline(always)]
fn limit<R: Real>(context: R) -> R {
    context.of_either(160.0, 1100.0)
}

/// Returns e^x - 1, for x within ln(2)/2 of zero.
#[inline(always)]
fn small_expm1<R: Real>(x: R) -> R {
    (x * x).fma(x.polynomial(&EXP), x)
}

/// Returns `(rest, n)` such that e^x = (1 + rest) 2^n, for x within `limit`.
#[inline(always)]
fn exp_parts<R: Real>(x: R) -> (R, R) {
    let exponent = x.round_product(LOG2_E);
    (small_expm1((-exponent).fma(x.entry(&LN_2, 1), (-exponent).fma(x.entry(&LN_2, 0), x))), exponent)
}

/// Returns `(mantissa, n)` such that e^x = mantissa 2^n. The mantissa's error is well below half an ULP, so a result
/// that can be represented comes out exactly.
#[inline(always)]
pub fn wide_exp<R: Real>(x: Wide<R>) -> (Wide<R>, R) {
    let low = R::select(x.high.abs().less(limit(x.high)), x.low, x.low.of(0.0));
    let x = x.high.clamp_magnitude(limit(x.high));
    let exponent = x.round_product(LOG2_E);
    let rest = Wide::sum((-exponent).fma(x.entry(&LN_2, 0), x), (-exponent).fma(x.entry(&LN_2, 1), low));
    let linear = Wide::ordered_sum(x.of(1.0), rest.high);
    let tail = (rest.high * rest.high).fma(rest.high.polynomial(&EXP), rest.low.fma(linear.high, linear.low));
    (Wide::ordered_sum(linear.high, tail), exponent)
}

#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    let (rest, exponent) = exp_parts(x.clamp_magnitude(limit(x)));
    (rest + x.of(1.0)).scale(exponent)
}

#[inline(always)]
pub fn exp2<R: Real>(x: R) -> R {
    let x = x.clamp_magnitude(limit(x));
    let exponent = x.round_product(1.0);
    (small_expm1((x - exponent) * x.entry(&LN_2, 0)) + x.of(1.0)).scale(exponent)
}

#[inline(always)]
pub fn expm1<R: Real>(x: R) -> R {
    let (rest, exponent) = exp_parts(x.at_least(x.of(-50.0)).at_most(x.of_either(89.0, 710.0)));
    // This works on half of the result, because 2^n overflows a little before the result does.
    let power = (exponent - x.of(1.0)).exp2_integer();
    R::select(exponent.is_zero(), rest, power.fma(rest, power - x.of(0.5)) * x.of(2.0)).copysign(x)
}

/// Returns half of e^|x| and half of e^-|x|. The second is only right for as long as it matters beside the first.
#[inline(always)]
fn half_exps<R: Real>(x: R) -> (R, R) {
    let (rest, exponent) = exp_parts(x.abs().at_most(limit(x)));
    let rising = (rest + x.of(1.0)).scale(exponent - x.of(1.0));
    (rising, x.of(0.25).fast_div(rising.at_most(x.of(power_of_two(60)))))
}

#[inline(always)]
pub fn sinh<R: Real>(x: R) -> R {
    let (rising, falling) = half_exps(x);
    R::select(x.abs().less(x.of(1.0)), x.odd_polynomial(&SINH), rising - falling).copysign(x)
}

#[inline(always)]
pub fn cosh<R: Real>(x: R) -> R {
    let (rising, falling) = half_exps(x);
    rising + falling
}

#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    let (rest, exponent) = exp_parts(x.abs().at_most(x.of(20.0)) * x.of(2.0));
    let power = exponent.exp2_integer();
    let excess = power.fma(rest, power - x.of(1.0));
    excess.fast_div(excess + x.of(2.0)).copysign(x)
}
