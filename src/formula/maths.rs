//! The formula language's functions in single precision, written once for both backends, with no branches and no maths
//! library.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, SQRT_2};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Binary, BitOperation, Unary};

/// The primitive operations that the functions are built from. On the CPU a `Real` is a number. For the GPU it is a
/// register, and each operation on it emits a PTX instruction.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    /// Returns a constant. `self` only supplies the context, such as the PTX that is being written.
    fn of(self, value: f32) -> Self;
    /// Returns `self * b + c`, rounded only once.
    fn fused(self, b: Self, c: Self) -> Self;
    /// Returns `self * b + c`, fused or not, whichever is faster.
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// Divides quickly, with an error of at most two units in the last place.
    fn fast_div(self, divisor: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn round(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn less_or_equal(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self;
    /// Returns 2 to the power of `self`, which must be an integer from -126 to 127.
    fn exp2_integer(self) -> Self;
    /// Splits a positive normal number into its mantissa, from 1 to 2, and its exponent.
    fn split(self) -> (Self, Self);
    /// Converts radians to turns and subtracts the nearest integer, which reduces an angle to within half a turn of 0.
    fn turns(self) -> Self;
    /// Truncates both numbers to i64, combines their bits, and returns the nearest f32.
    fn bits(self, operation: BitOperation, other: Self) -> Self;
}

// Inlining is forced only in optimised builds. Without optimisation, each caller would keep a copy of every arm.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unary<R: Real>(operation: Unary, x: R) -> R {
    let (one, half, two, a) = (x.of(1.0), x.of(0.5), x.of(2.0), x.abs());
    match operation {
        Unary::Negate => -x,
        Unary::Abs => a,
        Unary::Floor => x.floor(),
        Unary::Round => x.round(),
        Unary::Sqrt => x.sqrt(),
        Unary::Sin => sine(x.turns()),
        Unary::Cos => cosine(x.turns()),
        Unary::Tan => {
            let (turns, least) = (x.turns(), x.of(4e-8));
            // No f32 is exactly a pole of the tangent, but its turns may round to one, so the divisor is kept from 0.
            let divisor = cosine(turns);
            sine(turns).fast_div(max(divisor.abs(), least).copysign(divisor))
        }
        Unary::Asin => atan2(x, ((one - x) * (one + x)).sqrt()),
        Unary::Acos => atan2(((one - x) * (one + x)).sqrt(), x),
        Unary::Sinh => {
            // This works from the square root of e^a, which does not overflow before the result does.
            let m = expm1(a * half);
            (half * m * (m + two) * (one + one.fast_div((m + one) * (m + one)))).copysign(x)
        }
        Unary::Cosh => {
            let root = exp(a * half);
            half * root * root + half.fast_div(root * root)
        }
        Unary::Tanh => {
            let m = expm1(two * min(a, x.of(10.0)));
            (m / (m + two)).copysign(x)
        }
        Unary::Asinh => log_of_sum(a, a + (a * a).fast_div(one + a.mul_add(a, one).sqrt())).copysign(x),
        Unary::Acosh => {
            let t = x - one;
            R::select(x.less(one), x.of(f32::NAN), log_of_sum(x, t + (t * (t + two)).sqrt()))
        }
        Unary::Atanh => (half * log1p(two * a / (one - a))).copysign(x),
        Unary::Exp => exp(x),
        Unary::Exp2 => exp2(x),
        Unary::Expm1 => expm1(x),
        Unary::Log => log(x),
        Unary::Log2 => log2(x),
        Unary::Log1p => log1p(x),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn binary<R: Real>(operation: Binary, a: R, b: R) -> R {
    match operation {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::FloorDivide => floor_div_mod(a, b).0,
        Binary::Mod => floor_div_mod(a, b).1,
        Binary::Power => power(a, b),
        Binary::Min => min(a, b),
        Binary::Max => max(a, b),
        Binary::Atan2 => atan2(a, b),
        Binary::Hypot => hypot(a, b),
        Binary::Less => R::select(a.less(b), a.of(1.0), a.of(0.0)),
        Binary::LessOrEqual => R::select(a.less_or_equal(b), a.of(1.0), a.of(0.0)),
        Binary::Equal => R::select(a.equal(b), a.of(1.0), a.of(0.0)),
        Binary::Bits(operation) => R::select(fits_i64(a) & fits_i64(b), a.bits(operation, b), a.of(f32::NAN)),
        Binary::ShiftLeft => shift(a, b, 1.0),
        Binary::ShiftRight => shift(a, b, -1.0),
    }
}

#[inline(always)]
pub fn select<R: Real>(condition: R, then: R, otherwise: R) -> R {
    R::select(condition.equal(condition.of(0.0)), otherwise, then)
}

/// Returns the smaller number, or NaN if either is NaN, as in NumPy.
#[inline(always)]
fn min<R: Real>(a: R, b: R) -> R {
    R::select(a.less(b) | !a.equal(a), a, b)
}

#[inline(always)]
fn max<R: Real>(a: R, b: R) -> R {
    R::select(b.less(a) | !a.equal(a), a, b)
}

#[inline(always)]
fn is_infinite<R: Real>(x: R) -> R::Mask {
    x.abs().equal(x.of(f32::INFINITY))
}

#[inline(always)]
fn fits_i64<R: Real>(x: R) -> R::Mask {
    x.abs().less(x.of((1u64 << 63) as f32))
}

/// Shifts the integer part of `a` by the integer part of `count`, to the left if `direction` is 1 and to the right if
/// it is -1. A negative count gives NaN.
#[inline(always)]
fn shift<R: Real>(a: R, count: R, direction: f32) -> R {
    // Adding 0 turns -0 into 0. No count beyond 128 changes the result, and up to there nothing underflows to 0.
    let whole = a.abs().floor().copysign(a) + a.of(0.0);
    let shifted = ldexp(whole, min(count.abs().floor(), a.of(128.0)) * a.of(direction)).floor();
    R::select(fits_i64(a) & fits_i64(count) & a.of(-1.0).less(count), shifted, a.of(f32::NAN))
}

/// Evaluates a polynomial by Horner's rule. The coefficient of the highest power comes first.
#[inline(always)]
fn polynomial<R: Real, const N: usize>(x: R, terms: [f32; N]) -> R {
    let mut sum = x.of(terms[0]);
    for term in &terms[1..] {
        sum = sum.mul_add(x, x.of(*term));
    }
    sum
}

/// Returns the quotient rounded down, and the remainder with the sign of the divisor.
#[inline(always)]
fn floor_div_mod<R: Real>(a: R, b: R) -> (R, R) {
    let (zero, quotient) = (a.of(0.0), (a / b).floor());
    let rest = R::select(quotient.equal(zero), a, (-quotient).fused(b, a));
    // The division may have rounded up to an integer, which leaves a remainder of the wrong sign.
    let over = (rest.less(zero) & zero.less(b)) | (zero.less(rest) & b.less(zero));
    (R::select(over & !is_infinite(quotient), quotient - a.of(1.0), quotient), R::select(over, rest + b, rest))
}

/// Returns the sine of an angle within a quarter turn of 0, from its Taylor series in turns.
#[inline(always)]
fn quarter_sine<R: Real>(turns: R) -> R {
    turns
        * polynomial(turns * turns, [3.819_952_6, -15.094_643, 42.058_693, -76.705_86, 81.605_25, -41.341_7, 2.0 * PI])
}

#[inline(always)]
fn sine<R: Real>(turns: R) -> R {
    quarter_sine(R::select(turns.of(0.25).less(turns.abs()), turns.of(0.5).copysign(turns) - turns, turns))
}

#[inline(always)]
fn cosine<R: Real>(turns: R) -> R {
    quarter_sine(turns.of(0.25) - turns.abs())
}

/// Returns the angle of the point (x, y). The polynomial is formula 4.4.49 of Abramowitz and Stegun.
#[inline(always)]
fn atan2<R: Real>(y: R, x: R) -> R {
    let (across, up, zero, one) = (x.abs(), y.abs(), x.of(0.0), x.of(1.0));
    let steep = across.less(up);
    let ratio = R::select(steep, across, up).fast_div(R::select(steep, up, across));
    let ratio = R::select(across.equal(up), R::select(up.equal(zero), zero, one), ratio);
    let terms = [
        0.002_866_225_7,
        -0.016_165_737,
        0.042_909_615,
        -0.075_289_64,
        0.106_562_64,
        -0.142_089,
        0.199_935_51,
        -0.333_331_45,
        1.0,
    ];
    let angle = ratio * polynomial(ratio * ratio, terms);
    let angle = R::select(steep, x.of(FRAC_PI_2) - angle, angle);
    R::select(one.copysign(x).less(zero), x.of(PI) - angle, angle).copysign(y)
}

#[inline(always)]
fn hypot<R: Real>(a: R, b: R) -> R {
    // Scaling keeps the squares in range, and a power of two adds no rounding error.
    const SCALE: f32 = (1u128 << 90) as f32;
    let size = a.abs() + b.abs();
    let (large, small) = (a.of(1e18).less(size), size.less(a.of(1e-15)));
    let scale = R::select(large, a.of(1.0 / SCALE), R::select(small, a.of(SCALE), a.of(1.0)));
    let back = R::select(large, a.of(SCALE), R::select(small, a.of(1.0 / SCALE), a.of(1.0)));
    let (x, y) = (a * scale, b * scale);
    R::select(is_infinite(a) | is_infinite(b), a.of(f32::INFINITY), x.mul_add(x, y * y).sqrt() * back)
}

/// Returns e^x - 1, for x within ln(2)/2 of zero.
#[inline(always)]
fn small_expm1<R: Real>(x: R) -> R {
    (x * x).mul_add(polynomial(x, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5]), x)
}

/// Returns `value` * 2^`exponent`. It multiplies in two steps, so that the result can overflow or be subnormal.
#[inline(always)]
fn ldexp<R: Real>(value: R, exponent: R) -> R {
    let half = (exponent * value.of(0.5)).floor();
    value * half.exp2_integer() * (exponent - half).exp2_integer()
}

/// Returns `(rest, n)` such that e^x = 2^n * (1 + rest), where n is an integer.
#[inline(always)]
fn exp_parts<R: Real>(x: R) -> (R, R) {
    let x = min(max(x, x.of(-110.0)), x.of(90.0));
    let whole = (x * x.of(LOG2_E)).round();
    // ln 2 is split into two parts, of which the first has few enough bits to be multiplied exactly.
    (small_expm1(whole.mul_add(x.of(2.121_944_4e-4), whole.mul_add(x.of(-355.0 / 512.0), x))), whole)
}

#[inline(always)]
fn exp<R: Real>(x: R) -> R {
    let (rest, whole) = exp_parts(x);
    ldexp(rest + x.of(1.0), whole)
}

#[inline(always)]
fn expm1<R: Real>(x: R) -> R {
    let (rest, whole) = exp_parts(x);
    R::select(whole.equal(x.of(0.0)), rest, ldexp(rest + x.of(1.0), whole) - x.of(1.0))
}

#[inline(always)]
fn exp2<R: Real>(x: R) -> R {
    let x = min(max(x, x.of(-160.0)), x.of(130.0));
    let whole = x.round();
    ldexp(small_expm1((x - whole) * x.of(LN_2)) + x.of(1.0), whole)
}

/// Returns `(rest, n)` such that ln x = rest + n * ln 2, where n is an integer.
#[inline(always)]
fn log_parts<R: Real>(x: R) -> (R, R) {
    let (zero, one, tiny) = (x.of(0.0), x.of(1.0), x.less(x.of(f32::MIN_POSITIVE)));
    let (mantissa, exponent) = R::select(tiny, x * x.of(16_777_216.0), x).split();
    let high = x.of(SQRT_2).less(mantissa);
    let mantissa = R::select(high, mantissa * x.of(0.5), mantissa);
    let exponent = exponent + R::select(high, one, zero) - R::select(tiny, x.of(24.0), zero);
    let s = (mantissa - one).fast_div(mantissa + one);
    let log = s * polynomial(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    let special = R::select(x.equal(zero), x.of(f32::NEG_INFINITY), R::select(zero.less(x), x, x.of(f32::NAN)));
    (R::select(zero.less(x) & !is_infinite(x), log, special), exponent)
}

#[inline(always)]
fn log<R: Real>(x: R) -> R {
    let (rest, exponent) = log_parts(x);
    exponent.mul_add(x.of(LN_2), rest)
}

#[inline(always)]
fn log2<R: Real>(x: R) -> R {
    let (rest, exponent) = log_parts(x);
    rest.mul_add(x.of(LOG2_E), exponent)
}

/// Returns ln(1 + x). The factor x / ((1 + x) - 1) corrects for the digits that are lost in adding 1.
#[inline(always)]
fn log1p<R: Real>(x: R) -> R {
    let (one, sum) = (x.of(1.0), x + x.of(1.0));
    let correction = R::select(is_infinite(x), one, x / (sum - one));
    R::select(sum.equal(one), x, log(sum) * correction)
}

/// Returns ln(1 + `excess`), for asinh and acosh of x. For a large x it returns the equal ln(2x), because `excess` may
/// have overflowed.
#[inline(always)]
fn log_of_sum<R: Real>(x: R, excess: R) -> R {
    let large = x.of(1e9).less(x);
    log1p(R::select(large, x, excess)) + R::select(large, x.of(LN_2), x.of(0.0))
}

#[inline(always)]
fn power<R: Real>(base: R, exponent: R) -> R {
    let (zero, one, half) = (base.of(0.0), base.of(1.0), exponent * base.of(0.5));
    let size = R::select(base.abs().equal(one), one, exp2(exponent * log2(base.abs())));
    let whole = exponent.floor().equal(exponent);
    let signed = R::select(whole & !half.floor().equal(half), size.copysign(base), size);
    let result = R::select(
        base.less(zero) & !whole & (!is_infinite(base) | !exponent.equal(exponent)),
        base.of(f32::NAN),
        signed,
    );
    R::select(exponent.equal(zero), one, result)
}
