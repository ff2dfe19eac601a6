//! Dewarps pictures that the caller holds.
//!
//! `dewarper` and `image` are the public types, and `shared` is what the Python package uses in their place. Both turn a
//! view into a mapping with `aim`, and find the lens in a picture with `placement`.

mod aim;
mod dewarper;
mod image;
mod placement;
#[allow(missing_docs, reason = "it is no part of the public API")]
pub mod shared;
#[cfg(test)]
mod tests;

pub use dewarper::Dewarper;
pub use image::{Image, Sample};
