//! Maps, reductions, scans, histograms and sorts of u8, i32, i64 and f32, on an NVIDIA GPU with only its driver, or
//! on the CPU. An integer result is exact, or it is an error.
//!
//! ```
//! use warpline::arrays::Backend;
//!
//! let backend = Backend::cpu();
//! let (counts, prices) = (backend.upload(&[1i32, 2, 3])?, backend.upload(&[10i64, 20, 30])?);
//! let costs = counts.convert::<i64>()?.map_with(&prices, "a * b")?;
//! assert_eq!(costs.sum()?, 140);
//! assert_eq!(costs.inclusive_scan()?.download()?, [10, 50, 140]);
//! # Ok::<(), warpline::arrays::Error>(())
//! ```
//!
//! Types never mix by themselves. Without [`Array::convert`], that does not compile:
//!
//! ```compile_fail,E0308
//! # let backend = warpline::arrays::Backend::cpu();
//! let (counts, prices) = (backend.upload(&[1i32, 2, 3])?, backend.upload(&[10i64, 20, 30])?);
//! let costs = counts.map_with(&prices, "a * b")?;
//! # Ok::<(), warpline::arrays::Error>(())
//! ```

mod array;
mod backend;
mod error;
#[doc(hidden)]
pub mod internal;
mod storage;
#[cfg(test)]
pub(crate) mod tests;

pub use array::Array;
pub use backend::Backend;
pub use error::{Error, Result};

#[cfg(doctest)]
#[doc = include_str!("../../docs/reference/arrays.md")]
struct Manual;

/// What an array may hold: u8, i32, i64 or f32. No other type can implement it.
#[diagnostic::on_unimplemented(message = "an array holds u8, i32, i64 or f32, not `{Self}`")]
pub trait Element: crate::base::element::Number {
    /// The type of sums: i64 for integers, and f32 for f32.
    type Sum: Element;
}

impl Element for u8 {
    type Sum = i64;
}

impl Element for i32 {
    type Sum = i64;
}

impl Element for i64 {
    type Sum = i64;
}

impl Element for f32 {
    type Sum = f32;
}
