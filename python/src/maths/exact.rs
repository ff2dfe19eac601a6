//! The functions whose results are the same as NumPy's to the last bit: remainders, `nextafter` and `ldexp`.

use super::real::{Real, power_of_two};

/// Returns the exact remainder of two magnitudes, and a mask that is true if their quotient is too large for that.
#[inline(always)]
fn short_remainder<R: Real>(a: R, b: R) -> (R, R::Mask) {
    let quotient = a / b;
    let rest = R::select(a.less(b), a, (-quotient.floor()).fma(b, a));
    // The division may have rounded up to an integer, which leaves a negative remainder.
    (R::select(rest.less(a.of(0.0)), rest + b, rest), !quotient.less(a.of(power_of_two(R::FRACTION_BITS as i32))))
}

#[inline(always)]
pub fn fmod<R: Real>(a: R, b: R) -> (R, R::Mask) {
    let (rest, is_long) = short_remainder(a.abs(), b.abs());
    (rest.copysign(a), is_long)
}

/// Does long division, taking nearly a significand's worth of the quotient's bits in each step.
#[inline(always)]
pub fn long_fmod<R: Real>(a: R, b: R) -> R {
    let (divisor, is_defined) = (b.abs(), a.is_finite() & a.of(0.0).less(b.abs()));
    let lowest = divisor.split().1 + a.of(f64::from(R::FRACTION_BITS - 2));
    let [rest] = R::repeat(
        [a.abs()],
        #[inline(always)]
        |[rest]| {
            let rest = short_remainder(rest, ldexp(divisor, (rest.split().1 - lowest).at_least(a.of(0.0)))).0;
            ([rest], is_defined & divisor.less_or_equal(rest))
        },
    );
    R::select(is_defined, rest.copysign(a), a.of(f64::NAN))
}

/// Says whether `rest`, a result of `fmod`, has the opposite sign to the divisor.
#[inline(always)]
fn has_wrong_sign<R: Real>(rest: R, b: R) -> R::Mask {
    rest.times_sign(b).less(b.of(0.0))
}

#[inline(always)]
fn remainder_from<R: Real>(rest: R, b: R) -> R {
    R::select(has_wrong_sign(rest, b), rest + b, rest.copysign(b))
}

#[inline(always)]
pub fn remainder<R: Real>(a: R, b: R) -> (R, R::Mask) {
    let (rest, is_long) = fmod(a, b);
    (remainder_from(rest, b), is_long)
}

#[inline(always)]
pub fn long_remainder<R: Real>(a: R, b: R) -> R {
    remainder_from(long_fmod(a, b), b)
}

/// Rounds at the same steps as Python and NumPy do, since that shows in quotients near the limit of the precision.
#[inline(always)]
fn quotient_from<R: Real>(rest: R, a: R, b: R) -> R {
    let (one, quotient) = (a.of(1.0), (a - rest) / b);
    let quotient = R::select(has_wrong_sign(rest, b), quotient - one, quotient);
    let floor = quotient.floor();
    R::select(a.of(0.5).less(quotient - floor), floor + one, floor).copysign(a.xor_bits(b))
}

#[inline(always)]
pub fn floor_divide<R: Real>(a: R, b: R) -> (R, R::Mask) {
    let (rest, is_long) = fmod(a, b);
    (quotient_from(rest, a, b), is_long)
}

#[inline(always)]
pub fn long_floor_divide<R: Real>(a: R, b: R) -> R {
    R::select(b.is_zero(), a / b, quotient_from(long_fmod(a, b), a, b))
}

#[inline(always)]
pub fn nextafter<R: Real>(from: R, towards: R) -> R {
    let (one, minus_one) = (from.of_bits(1), from.of_bits(u64::MAX >> (63 - R::SIGN_BIT)));
    let step = R::select(from.abs().less(towards.times_sign(from)), one, minus_one);
    let next = R::select(from.is_zero(), one.copysign(towards), from.add_bits(step));
    let is_ordered = from.less(towards) | towards.less(from);
    R::select(is_ordered, next, R::select(from.equal(towards), towards, from + towards))
}

/// `exponent` must be an integer.
#[inline(always)]
pub fn ldexp<R: Real>(x: R, exponent: R) -> R {
    // Only the last of the multiplications can round, because the mantissa is near 1.
    let (mantissa, own) = x.abs().split();
    let size = mantissa.scale((own + exponent).clamp_magnitude(x.of_either(200.0, 1200.0)));
    R::select(x.is_finite() & !x.is_zero(), size.copysign(x), x)
}
