//! The two traits that join an algorithm to an instruction set.

use super::floats::Floats;
use super::shorts::Shorts;

/// An instruction set. Its values have no size, and holding one proves that the machine has the instructions.
///
/// `Shorts` and `Floats` are not exported, so only this module can implement the trait. Unsafe code may therefore
/// rely on what their methods promise.
pub trait Simd: Shorts + Floats {
    /// True for the fallback that uses plain arrays in place of vector instructions.
    const IS_PORTABLE: bool = false;

    /// Calls `work` in a function of its own, which is compiled for this instruction set.
    ///
    /// Only code that is inlined into that function gets the instructions, so `work` and everything between it and a
    /// vector operation must be `#[inline(always)]`. Large tasks use this to split themselves up, because one huge
    /// function takes minutes to compile.
    #[inline(never)]
    fn call<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Returns the index of the lowest set bit, or 64 if there is none, and the word without that bit.
    #[inline(always)]
    fn split_lowest_bit(self, bits: u64) -> (usize, u64) {
        (bits.trailing_zeros() as usize, bits & bits.wrapping_sub(1))
    }
}

/// Work that is compiled once for each instruction set. It stands in for a closure, which cannot be generic.
pub trait Task {
    type Output;

    /// Does the work. It must be `#[inline(always)]`, for the reason that `Simd::call` gives.
    fn run(self, simd: impl Simd) -> Self::Output;
}
