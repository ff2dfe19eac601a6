//! The inverses of the sine, cosine and tangent.

use std::f64::consts::{FRAC_PI_2, PI};

use super::coefficients::{ARCSIN, ARCTAN, HALF_PI};
use super::real::{Real, power_of_two};

/// Returns whether |x| is over ½, and then half of arccos |x|, or else arcsin |x|.
#[inline(always)]
fn arcsin_parts<R: Real>(x: R) -> (R::Mask, R) {
    let is_large = x.of(0.5).less(x.abs());
    let square = R::select(is_large, x.abs().fma(x.of(-0.5), x.of(0.5)), x * x);
    let sine = R::select(is_large, square.sqrt(), x.abs());
    (is_large, (square * square.polynomial(&ARCSIN)).fma(sine, sine))
}

#[inline(always)]
pub fn arcsin<R: Real>(x: R) -> R {
    let (is_large, angle) = arcsin_parts(x);
    R::select(is_large, angle.fma(x.of(-2.0), x.entry(&HALF_PI, 0)) + x.entry(&HALF_PI, 1), angle).copysign(x)
}

#[inline(always)]
pub fn arccos<R: Real>(x: R) -> R {
    let (is_large, angle) = arcsin_parts(x);
    let near_end = R::select(x.less(x.of(0.0)), angle.fma(x.of(-2.0), x.of(PI)), angle + angle);
    R::select(is_large, near_end, x.entry(&HALF_PI, 0) - (angle.copysign(x) - x.entry(&HALF_PI, 1)))
}

#[inline(always)]
pub fn arctan<R: Real>(x: R) -> R {
    arctan2(x.abs().at_most(x.of(power_of_two(60))), x.of(1.0)).0.copysign(x)
}

/// The mask is true if the larger coordinate is too large or too small to divide by.
#[inline(always)]
pub fn arctan2<R: Real>(y: R, x: R) -> (R, R::Mask) {
    let is_steep = x.abs().less(y.abs());
    let (small, large) = (R::select(is_steep, x, y).abs(), R::select(is_steep, y, x).abs());
    let angle = small.fast_div(large).odd_polynomial(&ARCTAN);
    let angle = R::select(is_steep, x.of(FRAC_PI_2) - angle, angle);
    let angle = R::select(x.has_bit(R::SIGN_BIT), x.of(PI) - angle, angle);
    let limit = R::MAX_EXPONENT - 3;
    (angle.copysign(y), !(x.of(power_of_two(-limit)).less(large) & large.less(x.of(power_of_two(limit)))))
}

/// Moves the point to one in the same direction that `arctan2` can take.
#[inline(always)]
pub fn arctan2_of_extreme<R: Real>(y: R, x: R) -> R {
    let (one, is_far) = (x.of(1.0), x.is_infinite() | y.is_infinite());
    let factor = R::select((x.abs() + y.abs()).less(one), x.of(power_of_two(60)), x.of(power_of_two(-60)));
    let factor = R::select(is_far, x.of(0.0), factor);
    let new_x = R::select(x.is_infinite() | (x.is_zero() & y.is_zero()), one.copysign(x), x * factor);
    arctan2(R::select(y.is_infinite(), one.copysign(y), y * factor), new_x).0
}
