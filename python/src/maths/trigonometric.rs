//! The sine, cosine and tangent. Each reduces its argument to within π/4 of a multiple of π/2.

use std::f64::consts::FRAC_2_PI;

use super::coefficients::{COS, HALF_PI, PI, SIN, TWO_OVER_PI};
use super::real::{Real, power_of_two};
use super::wide::Wide;

/// An angle as a whole number of right angles and a small rest.
#[derive(Clone, Copy)]
struct Reduced<R> {
    /// The number of right angles plus `Real::ROUNDER`, whose lowest two bits are therefore the quadrant.
    quadrant: R,
    rest: R,
}

impl<R: Real> Reduced<R> {
    /// Reduces the magnitude of `x` by Cody and Waite's method, which is right unless `is_huge(x)`.
    #[inline(always)]
    fn moderate(x: R) -> Self {
        let quadrant = x.abs().fma(x.of(FRAC_2_PI), x.of(R::ROUNDER));
        let count = x.of(R::ROUNDER) - quadrant;
        let rest = count.fma(x.entry(&HALF_PI, 1), count.fma(x.entry(&HALF_PI, 0), x.abs()));
        Self { quadrant, rest: count.fma(x.entry(&HALF_PI, 2), rest) }
    }

    /// Reduces the magnitude of `x` by Payne and Hanek's method. It multiplies by 2/π a word at a time, and skips the
    /// leading words, which would only add whole turns. Five words leave enough bits after the worst cancellation.
    #[inline(always)]
    fn huge(x: R) -> Self {
        let (zero, bits) = (x.of(0.0), f64::from(R::FRACTION_BITS + 1));
        let first = ((x.abs().split().1 - x.of(bits + 1.5)) * x.of(1.0 / bits)).floor().at_least(zero);
        let [_, _, count, high, low] = R::repeat(
            [first, x.abs().scale(first * x.of(-bits)), zero, zero, zero],
            #[inline(always)]
            |[index, factor, mut count, high, low]| {
                let (product, mut rest) = (Wide::product(factor, index.look_up(&TWO_OVER_PI)), Wide { high, low });
                for part in [product.high, product.low] {
                    let sum = rest.plus((part * x.of(0.25)).round().fma(x.of(-4.0), part));
                    let whole = sum.high.round();
                    (count, rest) = (count + whole, Wide::sum(sum.high - whole, sum.low));
                }
                let factor = factor * x.of(power_of_two(-1 - R::FRACTION_BITS as i32));
                ([index + x.of(1.0), factor, count, rest.high, rest.low], index.less(first + x.of(4.0)))
            },
        );
        Self { quadrant: count + x.of(R::ROUNDER), rest: (Wide { high, low } * Wide::constant(x, &HALF_PI)).rounded() }
    }

    /// The low words hold the errors of the last roundings. They cost nothing where they are not used.
    #[inline(always)]
    fn sine_and_cosine_of_rest(self) -> (Wide<R>, Wide<R>) {
        let (x, square) = (self.rest, self.rest * self.rest);
        let sine = Wide::small_product_plus(square * square.polynomial(&SIN), x, x);
        (sine, Wide::small_product_plus(square, square.polynomial(&COS), x.of(1.0)))
    }

    #[inline(always)]
    fn sin(self) -> R {
        let ((sine, cosine), is_odd) = (self.sine_and_cosine_of_rest(), self.quadrant.has_bit(0));
        R::select(is_odd, cosine.high, sine.high).times_sign(self.quadrant.shift_left(R::SIGN_BIT - 1))
    }

    #[inline(always)]
    fn cos(self) -> R {
        Self { quadrant: self.quadrant + self.rest.of(1.0), rest: self.rest }.sin()
    }

    #[inline(always)]
    fn tan(self) -> R {
        let ((sine, cosine), is_odd) = (self.sine_and_cosine_of_rest(), self.quadrant.has_bit(0));
        (Wide::select(is_odd, -cosine, sine) / Wide::select(is_odd, sine, cosine)).rounded()
    }
}

#[inline(always)]
fn is_huge<R: Real>(x: R) -> R::Mask {
    x.of_either(power_of_two(17), power_of_two(40)).less(x.abs())
}

#[inline(always)]
pub fn sin<R: Real>(x: R) -> (R, R::Mask) {
    (Reduced::moderate(x).sin().times_sign(x), is_huge(x))
}

#[inline(always)]
pub fn sin_of_huge<R: Real>(x: R) -> R {
    Reduced::huge(x).sin().times_sign(x)
}

#[inline(always)]
pub fn cos<R: Real>(x: R) -> (R, R::Mask) {
    (Reduced::moderate(x).cos(), is_huge(x))
}

#[inline(always)]
pub fn cos_of_huge<R: Real>(x: R) -> R {
    Reduced::huge(x).cos()
}

#[inline(always)]
pub fn tan<R: Real>(x: R) -> (R, R::Mask) {
    (Reduced::moderate(x).tan().times_sign(x), is_huge(x))
}

#[inline(always)]
pub fn tan_of_huge<R: Real>(x: R) -> R {
    Reduced::huge(x).tan().times_sign(x)
}

/// Returns sin(πx).
#[inline(always)]
pub fn sin_pi<R: Real>(x: R) -> R {
    let within_turn = (x * x.of(0.5)).round().fma(x.of(-2.0), x);
    let quadrant = within_turn.fma(x.of(2.0), x.of(R::ROUNDER));
    let rest = (quadrant - x.of(R::ROUNDER)).fma(x.of(-0.5), within_turn);
    Reduced { quadrant, rest: rest.fma(x.entry(&PI, 0), rest * x.entry(&PI, 1)) }.sin()
}
