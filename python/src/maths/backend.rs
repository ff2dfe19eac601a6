//! How a function's definition is handed to the code that runs it or writes it as PTX.

use super::real::Real;

/// A function that is right for all the arguments that it is given. One of a single argument ignores the second.
pub trait Whole<R>: Fn(R, R) -> R {}
impl<R, F: Fn(R, R) -> R> Whole<R> for F {}

/// A function that also returns a mask, which is true for the rare arguments that it gets wrong.
pub trait Fast<R: Real>: Fn(R, R) -> (R, R::Mask) {}
impl<R: Real, F: Fn(R, R) -> (R, R::Mask)> Fast<R> for F {}

pub trait Backend<R: Real> {
    type Output;

    fn whole(self, function: impl Whole<R>) -> Self::Output;
    /// Takes a function in two parts, of which `slow` is used where the mask of `fast` is true.
    fn with_slow_path(self, fast: impl Fast<R>, slow: impl Whole<R>) -> Self::Output;
}
