//! The error function and the gamma function.

use super::coefficients::{ERF, ERFC, LGAMMA_NEAR_1, LGAMMA_NEAR_2, PI, STIRLING, STIRLING_OFFSET};
use super::exponential::wide_exp;
use super::logarithmic::log_of_wide;
use super::real::{Real, power_of_two};
use super::trigonometric::sin_pi;
use super::wide::Wide;

/// Returns erf(x), for |x| up to 1.
#[inline(always)]
fn small_erf<R: Real>(x: R) -> R {
    x.fma((x * x).polynomial(&ERF), x)
}

/// Returns erfc |x|, for |x| from ½ on.
#[inline(always)]
fn large_erfc<R: Real>(x: R) -> R {
    let (a, one, four) = (x.abs().at_most(x.of(28.0)), x.of(1.0), x.of(4.0));
    let (mantissa, exponent) = wide_exp(Wide::product(-a, a));
    let leading = mantissa / Wide::ordered_sum(a + a, one);
    let excess = (a - four).fast_div(a + four).polynomial(&ERFC);
    (leading.high + leading.high.fma(excess, leading.low.fma(excess, leading.low))).scale(exponent)
}

#[inline(always)]
pub fn erf<R: Real>(x: R) -> R {
    R::select(x.abs().less(x.of(1.0)), small_erf(x), (x.of(1.0) - large_erfc(x)).copysign(x))
}

#[inline(always)]
pub fn erfc<R: Real>(x: R) -> R {
    let tail = large_erfc(x);
    let large = R::select(x.less(x.of(0.0)), x.of(2.0) - tail, tail);
    R::select(x.abs().less(x.of(0.5)), x.of(1.0) - small_erf(x), large)
}

/// Returns `(log, factor)` such that Γ(x) = e^log * factor, for a finite x that is neither tiny nor a pole.
#[inline(always)]
fn gamma_parts<R: Real>(x: R) -> (Wide<R>, Wide<R>) {
    let (a, one, eight) = (x.abs(), x.of(1.0), x.of(8.0));
    // Stirling's series needs an argument of 8 or more, and Γ(a) = Γ(a + 8) / (a (a + 1) ... (a + 7)).
    let is_small = a.less(eight);
    let z = Wide::sum(a, R::select(is_small, eight, x.of(0.0)));
    let ends = Wide::sum(a, x.of(7.0)).times(a);
    let product = (ends * ends.plus(x.of(6.0))) * (ends.plus(x.of(10.0)) * ends.plus(x.of(12.0)));
    let product = Wide::select(is_small, product, Wide::exactly(one));
    let inverse = one / z.high;
    let series = Wide::constant(x, &STIRLING_OFFSET).plus(inverse * (inverse * inverse).polynomial(&STIRLING));
    let log = z.plus(x.of(-0.5)) * log_of_wide(z).plus(-one) + series;
    // The reflection formula is Γ(-a) = π / (-a sin(πa) Γ(a)).
    let is_negative = x.less(x.of(0.0));
    let above = Wide::select(is_negative, product * Wide::constant(x, &PI), Wide::exactly(one));
    let below = Wide::select(is_negative, Wide::product(x, sin_pi(a)), product);
    (Wide::select(is_negative, -log, log), above / below)
}

/// Says whether Γ(x) is 1/x to the last bit.
#[inline(always)]
fn is_tiny<R: Real>(x: R) -> R::Mask {
    x.abs().less(x.of_either(power_of_two(-30), power_of_two(-60)))
}

#[inline(always)]
pub fn gamma<R: Real>(x: R) -> R {
    let (log, factor) = gamma_parts(x.at_most(x.of(200.0)));
    let (mantissa, exponent) = wide_exp(log);
    let result = R::select(is_tiny(x), x.of(1.0) / x, (mantissa * factor).rounded().scale(exponent));
    R::select(x.less(x.of(0.0)) & x.floor().equal(x), x.of(f64::NAN), result)
}

/// For a negative x the two logarithms can cancel, so a result below 1 only has the absolute accuracy of one near 1.
#[inline(always)]
pub fn lgamma<R: Real>(x: R) -> R {
    let (log, factor) = gamma_parts(x);
    let factor = Wide { high: factor.high.abs(), low: factor.low.times_sign(factor.high) };
    let other = log_of_wide(Wide::select(is_tiny(x), Wide::exactly(x.abs()), factor));
    let result = R::select(is_tiny(x), -other.rounded(), (log + other).rounded());
    // They also cancel at 1 and 2, where polynomials take over. Adding zero makes lgamma(1) positive.
    let (past_1, past_2, zero, quarter) = (x - x.of(1.0), x - x.of(2.0), x.of(0.0), x.of(0.25));
    let result = R::select(past_1.abs().less(quarter), past_1.fma(past_1.polynomial(&LGAMMA_NEAR_1), zero), result);
    let result = R::select(past_2.abs().less(quarter), past_2 * past_2.polynomial(&LGAMMA_NEAR_2), result);
    let is_pole = x.less_or_equal(zero) & x.floor().equal(x);
    R::select(is_pole | x.is_infinite() | log.high.is_infinite(), x.of(f64::INFINITY), result)
}
