//! The primitive operations that every function is built from, and the small steps that several functions share.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

/// A list of constants for each precision. A polynomial's constant term comes first.
pub struct Table {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// A float32 or a float64. On the CPU it is a number. For the GPU it is a register, and each operation on it emits a
/// PTX instruction. Arithmetic is rounded as IEEE 754 says, and is fused only where `fma` asks for it.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy + BitAnd<Output = Self::Mask> + BitOr<Output = Self::Mask> + Not<Output = Self::Mask>;

    const IS_DOUBLE: bool;
    const FRACTION_BITS: u32 = if Self::IS_DOUBLE { 52 } else { 23 };
    const SIGN_BIT: u32 = if Self::IS_DOUBLE { 63 } else { 31 };
    const MAX_EXPONENT: i32 = if Self::IS_DOUBLE { 1023 } else { 127 };
    /// Adding this to a small number rounds it to an integer, which is left in the lowest bits of the sum.
    const ROUNDER: f64 = 1.5 * power_of_two(Self::FRACTION_BITS as i32);

    /// Returns the constant with these bits. `self` only supplies the context, such as the PTX that is being written.
    fn of_bits(self, bits: u64) -> Self;
    /// Returns `self * b + c`, rounded only once.
    fn fma(self, b: Self, c: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    /// Rounds to the nearest integer, and a tie to the even one.
    fn round(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn less_or_equal(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self;

    // These treat the bits as an unsigned integer that wraps round.
    fn and_bits(self, other: Self) -> Self;
    fn xor_bits(self, other: Self) -> Self;
    fn add_bits(self, other: Self) -> Self;
    fn shift_left(self, count: u32) -> Self;
    fn shift_right(self, count: u32) -> Self;
    fn has_bit(self, index: u32) -> Self::Mask;

    /// Returns the entry whose index is `self`, which must be within the table.
    fn look_up(self, table: &Table) -> Self;
    /// Replaces `state` by the result of `step`, once and then for as long as the mask that it returns is true.
    fn repeat<const N: usize>(state: [Self; N], step: impl Fn([Self; N]) -> ([Self; N], Self::Mask)) -> [Self; N];

    /// Divides a finite number by one whose reciprocal is normal, as it is itself. The result is nearly always
    /// correctly rounded, but a zero may lose its sign.
    #[inline(always)]
    fn fast_div(self, divisor: Self) -> Self {
        self / divisor
    }

    /// Returns the square root of a positive number that is far from underflow. It is nearly always correctly rounded.
    #[inline(always)]
    fn fast_sqrt(self) -> Self {
        self.sqrt()
    }

    /// Returns a constant, rounded to this precision.
    #[inline(always)]
    fn of(self, value: f64) -> Self {
        self.of_bits(if Self::IS_DOUBLE { value.to_bits() } else { (value as f32).to_bits().into() })
    }

    /// Returns the constant that is meant for this precision.
    #[inline(always)]
    fn of_either(self, single: f64, double: f64) -> Self {
        self.of(if Self::IS_DOUBLE { double } else { single })
    }

    #[inline(always)]
    fn entry(self, table: &Table, index: usize) -> Self {
        self.of(if Self::IS_DOUBLE { table.double[index] } else { table.single[index].into() })
    }

    /// Evaluates a polynomial by Horner's rule.
    #[inline(always)]
    fn polynomial(self, terms: &Table) -> Self {
        let mut index = if Self::IS_DOUBLE { terms.double.len() } else { terms.single.len() } - 1;
        let mut sum = self.entry(terms, index);
        while index > 0 {
            index -= 1;
            sum = sum.fma(self, self.entry(terms, index));
        }
        sum
    }

    /// Returns x + x³ P(x²).
    #[inline(always)]
    fn odd_polynomial(self, terms: &Table) -> Self {
        let square = self * self;
        (square * square.polynomial(terms)).fma(self, self)
    }

    /// Returns the smaller number. If `self` is NaN, so is the result.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        Self::select(limit.less(self), limit, self)
    }

    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        Self::select(self.less(limit), limit, self)
    }

    #[inline(always)]
    fn clamp_magnitude(self, limit: Self) -> Self {
        self.at_most(limit).at_least(-limit)
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.equal(self.of(0.0))
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().less(self.of(f64::INFINITY))
    }

    #[inline(always)]
    fn is_infinite(self) -> Self::Mask {
        self.abs().equal(self.of(f64::INFINITY))
    }

    /// Negates `self` if the sign bit of `sign` is set.
    #[inline(always)]
    fn times_sign(self, sign: Self) -> Self {
        self.xor_bits(sign.and_bits(self.of(-0.0)))
    }

    /// Returns the integer nearest to `self * factor`, which must be small. A GPU does this faster than `round`.
    #[inline(always)]
    fn round_product(self, factor: f64) -> Self {
        self.fma(self.of(factor), self.of(Self::ROUNDER)) - self.of(Self::ROUNDER)
    }

    /// Returns 2 to the power of `self`, which must be the exponent of a normal number.
    #[inline(always)]
    fn exp2_integer(self) -> Self {
        (self + self.of(Self::ROUNDER + f64::from(Self::MAX_EXPONENT))).shift_left(Self::FRACTION_BITS)
    }

    /// Multiplies by 2^`exponent` in two steps, so that the exponent may be twice that of a normal number.
    #[inline(always)]
    fn scale(self, exponent: Self) -> Self {
        let half = exponent.round_product(0.5);
        self * half.exp2_integer() * (exponent - half).exp2_integer()
    }

    /// Splits a positive finite number, which may be subnormal, into a mantissa from √½ to √2 and an exponent.
    #[inline(always)]
    fn split(self) -> (Self, Self) {
        let bias = f64::from(Self::MAX_EXPONENT);
        let is_subnormal = self.less(self.of(power_of_two(1 - Self::MAX_EXPONENT)));
        let normal = Self::select(is_subnormal, self * self.of(power_of_two(60)), self);
        // The offset carries into the exponent if the fraction is that of √2 or more. 0x6a09e is the top of that.
        let (root, unit) = (0x6a09e << (Self::FRACTION_BITS - 20), 1 << Self::FRACTION_BITS);
        let moved = normal.add_bits(self.of_bits(unit - root));
        let least = self.of_bits((Self::MAX_EXPONENT as u64 - 1) * unit + root);
        let exponent = moved.shift_right(Self::FRACTION_BITS).xor_bits(self.of(Self::ROUNDER));
        let offset = Self::select(is_subnormal, self.of(Self::ROUNDER + bias + 60.0), self.of(Self::ROUNDER + bias));
        (moved.and_bits(self.of_bits(unit - 1)).add_bits(least), exponent - offset)
    }
}

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
