//! The logarithms, and the functions that are made of them.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::coefficients::{LN_2, LOG, LOG10_2, TWO_THIRDS, WIDE_LOG};
use super::exponential::wide_exp;
use super::real::{Real, power_of_two};
use super::wide::Wide;

/// Returns `(rest, n)` such that ln(x) + `extra` = rest + n ln(2), for a positive finite x.
#[inline(always)]
fn log_parts<R: Real>(x: R, extra: R) -> (R, R) {
    let (mantissa, exponent) = x.split();
    let excess = mantissa - x.of(1.0);
    // The logarithm is 2 artanh(ratio). Its first term, 2 ratio, equals excess - ratio * excess, which rounds better.
    let ratio = excess.fast_div(mantissa + x.of(1.0));
    let square = ratio * ratio;
    (excess + ratio.fma(square.fma(square.polynomial(&LOG), -excess), extra), exponent)
}

/// Returns `log` if x is positive and finite, and otherwise what any logarithm of x is.
#[inline(always)]
fn with_special_values<R: Real>(x: R, log: R) -> R {
    let special = R::select(x.is_zero(), x.of(f64::NEG_INFINITY), R::select(x.less(x.of(0.0)), x.of(f64::NAN), x));
    R::select(x.of(0.0).less(x) & x.is_finite(), log, special)
}

/// Returns ln(x) + `extra`, where `extra` is small beside the result.
#[inline(always)]
fn log_plus<R: Real>(x: R, extra: R) -> R {
    let (rest, exponent) = log_parts(x, extra);
    with_special_values(x, exponent.fma(x.entry(&LN_2, 0), exponent.fma(x.entry(&LN_2, 1), rest)))
}

/// Returns the logarithm of a positive finite number, with about 11 more bits than `R` has.
#[inline(always)]
pub fn wide_log<R: Real>(x: R) -> Wide<R> {
    let (mantissa, exponent) = x.split();
    let ratio = Wide::exactly(mantissa - x.of(1.0)) / Wide::ordered_sum(x.of(1.0), mantissa);
    let square = ratio * ratio;
    let (thirds, rounded) = (Wide::constant(x, &TWO_THIRDS), square.rounded());
    let factor = Wide::ordered_sum(thirds.high, rounded.fma(rounded.polynomial(&WIDE_LOG), thirds.low));
    let tail = square * ratio * factor;
    let series = Wide::ordered_sum(ratio.high + ratio.high, tail.high);
    let whole = Wide::constant(x, &LN_2).times(exponent);
    let sum = Wide::ordered_sum(whole.high, series.high);
    Wide { high: sum.high, low: (ratio.low.fma(x.of(2.0), tail.low) + series.low) + (whole.low + sum.low) }
}

/// Returns the logarithm of a positive finite double word.
#[inline(always)]
pub fn log_of_wide<R: Real>(x: Wide<R>) -> Wide<R> {
    let log = wide_log(x.high);
    Wide { high: log.high, low: log.low + x.low / x.high }
}

#[inline(always)]
pub fn log<R: Real>(x: R) -> R {
    log_plus(x, x.of(0.0))
}

#[inline(always)]
pub fn log2<R: Real>(x: R) -> R {
    let (rest, exponent) = log_parts(x, x.of(0.0));
    with_special_values(x, rest.fma(x.of(LOG2_E), exponent))
}

#[inline(always)]
pub fn log10<R: Real>(x: R) -> R {
    let (rest, exponent) = log_parts(x, x.of(0.0));
    let small = rest.fma(x.of(LOG10_E), exponent * x.entry(&LOG10_2, 1));
    with_special_values(x, exponent.fma(x.entry(&LOG10_2, 0), small))
}

/// Returns ln(1 + x) + `extra`.
#[inline(always)]
fn log1p_plus<R: Real>(x: R, extra: R) -> R {
    let sum = x + x.of(1.0);
    // What was lost in adding 1 is put back through the logarithm's derivative.
    log_plus(sum, (x - (sum - x.of(1.0))).fast_div(sum.at_most(x.of(power_of_two(120)))) + extra)
}

#[inline(always)]
pub fn log1p<R: Real>(x: R) -> R {
    log1p_plus(x, x.of(0.0)).copysign(x)
}

/// Returns ln(1 + `excess`), for arcsinh and arccosh of x. For a large x it returns the equal ln(2x), because `excess`
/// may have overflowed.
#[inline(always)]
fn log_of_sum<R: Real>(x: R, excess: R) -> R {
    let is_large = x.of(power_of_two(60)).less(x);
    log1p_plus(R::select(is_large, x, excess), R::select(is_large, x.entry(&LN_2, 0), x.of(0.0)))
}

#[inline(always)]
pub fn arcsinh<R: Real>(x: R) -> R {
    let (a, one) = (x.abs(), x.of(1.0));
    log_of_sum(a, a.fma(a.fast_div(one + a.fma(a, one).fast_sqrt()), a)).copysign(x)
}

#[inline(always)]
pub fn arccosh<R: Real>(x: R) -> R {
    let excess = x - x.of(1.0);
    R::select(x.less(x.of(1.0)), x.of(f64::NAN), log_of_sum(x, excess + excess.fma(excess, excess + excess).sqrt()))
}

#[inline(always)]
pub fn arctanh<R: Real>(x: R) -> R {
    let (a, one) = (x.abs(), x.of(1.0));
    let log = log1p_plus((a + a).fma(a / (one - a), a + a), x.of(0.0));
    R::select(one.less(a), x.of(f64::NAN), log * x.of(0.5)).copysign(x)
}

/// Returns the larger number, and the other minus it. Equal infinities differ by zero.
#[inline(always)]
fn larger_and_gap<R: Real>(a: R, b: R) -> (R, Wide<R>) {
    let (larger, smaller) = (R::select(a.less(b), b, a), R::select(a.less(b), a, b));
    (larger, Wide::select(a.equal(b), Wide::exactly(a.of(0.0)), Wide::sum(smaller, -larger)))
}

/// Returns ln(1 + e^x), for x up to 0.
#[inline(always)]
fn log1p_exp<R: Real>(x: Wide<R>) -> Wide<R> {
    let (mantissa, exponent) = wide_exp(x);
    let sum = Wide::ordered_sum(x.high.of(1.0), mantissa.high.scale(exponent));
    let log = log_of_wide(Wide { high: sum.high, low: sum.low + mantissa.low.scale(exponent) });
    Wide::ordered_sum(log.high, log.low)
}

#[inline(always)]
pub fn logaddexp<R: Real>(a: R, b: R) -> R {
    let (larger, gap) = larger_and_gap(a, b);
    let increase = log1p_exp(gap);
    larger + increase.high + increase.low
}

#[inline(always)]
pub fn logaddexp2<R: Real>(a: R, b: R) -> R {
    let ((larger, gap), ln_2) = (larger_and_gap(a, b), Wide::constant(a, &LN_2));
    let increase = log1p_exp(gap * ln_2) / ln_2;
    R::select(a.equal(b), a + a.of(1.0), larger + increase.high + increase.low)
}
