//! Powers and roots.

use super::coefficients::INVERSE_CBRT;
use super::exponential::wide_exp;
use super::logarithmic::wide_log;
use super::real::{Real, power_of_two};
use super::wide::Wide;

#[inline(always)]
pub fn power<R: Real>(x: R, y: R) -> R {
    let (a, zero, one, infinity) = (x.abs(), x.of(0.0), x.of(1.0), x.of(f64::INFINITY));
    // Past this limit the result is 0, 1 or infinite anyway, and within it the product cannot overflow.
    let (mantissa, exponent) = wide_exp(wide_log(a).times(y.clamp_magnitude(x.of(power_of_two(70)))));
    let is_ordinary = zero.less(a) & a.less(infinity);
    let extreme = R::select(zero.less((a - one) * y), infinity, R::select(((a - one) * y).less(zero), zero, x + y));
    let size = R::select(is_ordinary, mantissa.high.scale(exponent), extreme);
    let (is_whole, half) = (y.floor().equal(y), y * x.of(0.5));
    let signed = R::select(is_whole & half.floor().less(half), size.copysign(x), size);
    let result = R::select(x.less(zero) & is_ordinary & !is_whole, x.of(f64::NAN), signed);
    R::select(y.is_zero() | x.equal(one), one, result)
}

#[inline(always)]
pub fn cbrt<R: Real>(x: R) -> R {
    let (zero, one, third) = (x.of(0.0), x.of(1.0), x.of(1.0 / 3.0));
    let (mantissa, exponent) = x.abs().split();
    let root_exponent = exponent.round_product(1.0 / 3.0);
    let left_over = root_exponent.fma(x.of(-3.0), exponent);
    let cube = mantissa * left_over.exp2_integer();
    // These are the cube roots of 2 and ½, as precise as the first guess needs them.
    let factor = R::select(left_over.less(zero), x.of(1.259_921_05), x.of(0.793_700_526));
    let mut inverse = mantissa.polynomial(&INVERSE_CBRT) * R::select(left_over.is_zero(), one, factor);
    if R::IS_DOUBLE {
        inverse = (inverse * third).fma((-cube * inverse).fma(inverse * inverse, one), inverse);
    }
    // The last Newton step has an exact residual, so that perfect cubes come out exactly.
    let root = cube * (inverse * inverse);
    let square = Wide::product(root, root);
    let residual = (-square.low).fma(root, (-square.high).fma(root, cube));
    let root = residual.fma(inverse * inverse * third, root) * root_exponent.exp2_integer();
    R::select(x.is_finite() & !x.is_zero(), root.copysign(x), x)
}

/// The mask is true if the squares may have overflowed or underflowed.
#[inline(always)]
pub fn hypot<R: Real>(a: R, b: R) -> (R, R::Mask) {
    let square = a.fma(a, b * b);
    let least = a.of_either(power_of_two(-100), power_of_two(-960));
    (square.fast_sqrt(), !(least.less(square) & square.less(a.of(power_of_two(R::MAX_EXPONENT - 3)))))
}

/// Scales by a power of two, which keeps the squares in range and adds no rounding error.
#[inline(always)]
pub fn hypot_of_extreme<R: Real>(a: R, b: R) -> R {
    let (up, down) =
        (a.of_either(power_of_two(100), power_of_two(700)), a.of_either(power_of_two(-100), power_of_two(-700)));
    let is_small = (a.abs() + b.abs()).less(a.of(1.0));
    let (x, y) = (a * R::select(is_small, up, down), b * R::select(is_small, up, down));
    let length = x.fma(x, y * y).sqrt() * R::select(is_small, down, up);
    R::select(a.is_infinite() | b.is_infinite(), a.of(f64::INFINITY), length)
}
