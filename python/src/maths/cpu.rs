//! Runs the functions on the CPU, in loops that the compiler vectorises.

use super::backend::{Backend, Fast, Whole};
use super::function::Function;
use super::real::{Real, Table};
use super::simd::vectorised;

impl Function {
    /// Computes the function of each element. The slices have one length, but a function of one argument ignores `b`.
    pub fn apply_f32(self, a: &[f32], b: &[f32], out: &mut [f32]) {
        self.define(Slices { a, b: if self.arity() == 1 { a } else { b }, out });
    }

    pub fn apply_f64(self, a: &[f64], b: &[f64], out: &mut [f64]) {
        self.define(Slices { a, b: if self.arity() == 1 { a } else { b }, out });
    }
}

macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

macro_rules! real {
    ($float:ident, $bits:ident, $column:ident) => {
        impl Real for $float {
            type Mask = bool;

            const IS_DOUBLE: bool = $bits::BITS == 64;

            inlined! {
                fn of_bits(self, bits: u64) -> Self { Self::from_bits(bits as $bits) }
                fn fma(self, b: Self, c: Self) -> Self { self.mul_add(b, c) }
                fn sqrt(self) -> Self { $float::sqrt(self) }
                fn abs(self) -> Self { $float::abs(self) }
                fn floor(self) -> Self { $float::floor(self) }
                fn round(self) -> Self { self.round_ties_even() }
                fn copysign(self, sign: Self) -> Self { $float::copysign(self, sign) }
                fn less(self, other: Self) -> bool { self < other }
                fn less_or_equal(self, other: Self) -> bool { self <= other }
                fn equal(self, other: Self) -> bool { self == other }
                fn select(mask: bool, then: Self, otherwise: Self) -> Self { if mask { then } else { otherwise } }
                fn and_bits(self, other: Self) -> Self { Self::from_bits(self.to_bits() & other.to_bits()) }
                fn xor_bits(self, other: Self) -> Self { Self::from_bits(self.to_bits() ^ other.to_bits()) }
                fn add_bits(self, other: Self) -> Self { Self::from_bits(self.to_bits().wrapping_add(other.to_bits())) }
                fn shift_left(self, count: u32) -> Self { Self::from_bits(self.to_bits() << count) }
                fn shift_right(self, count: u32) -> Self { Self::from_bits(self.to_bits() >> count) }
                fn has_bit(self, index: u32) -> bool { self.to_bits() & (1 << index) != 0 }
                fn look_up(self, table: &Table) -> Self { table.$column.get(self as usize).copied().unwrap_or(0.0) }

                fn repeat<const N: usize>(
                    mut state: [Self; N],
                    step: impl Fn([Self; N]) -> ([Self; N], bool),
                ) -> [Self; N] {
                    let mut goes_on = true;
                    while goes_on {
                        (state, goes_on) = step(state);
                    }
                    state
                }
            }
        }
    };
}
real!(f32, u32, single);
real!(f64, u64, double);

/// The arguments of a function and the room for its results, all of one length.
struct Slices<'a, R> {
    a: &'a [R],
    b: &'a [R],
    out: &'a mut [R],
}

impl<R: Real<Mask = bool>> Backend<R> for Slices<'_, R> {
    type Output = ();

    #[inline(never)]
    fn whole(self, function: impl Whole<R>) {
        vectorised(
            #[inline(always)]
            || {
                for ((out, &a), &b) in self.out.iter_mut().zip(self.a).zip(self.b) {
                    *out = function(a, b);
                }
            },
        );
    }

    #[inline(never)]
    fn with_slow_path(self, fast: impl Fast<R>, slow: impl Whole<R>) {
        vectorised(
            #[inline(always)]
            || {
                let mut has_rare = false;
                for ((out, &a), &b) in self.out.iter_mut().zip(self.a).zip(self.b) {
                    let (value, is_rare) = fast(a, b);
                    *out = value;
                    has_rare |= is_rare;
                }
                if !has_rare {
                    return;
                }
                // The compiler may vectorise `slow` and run it for every element, so chunks that need none are skipped.
                for ((out, a), b) in self.out.chunks_mut(64).zip(self.a.chunks(64)).zip(self.b.chunks(64)) {
                    let mut has_rare = false;
                    for (&a, &b) in a.iter().zip(b) {
                        has_rare |= fast(a, b).1;
                    }
                    if has_rare {
                        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                            if fast(a, b).1 {
                                *out = slow(a, b);
                            }
                        }
                    }
                }
            },
        );
    }
}
