//! Small tools that every layer uses: errors, limits, the spec syntax, addresses, URLs, text and SIMD.

pub mod address;
pub mod axis;
pub mod edge_bins;
pub mod element;
pub mod error;
pub mod least_squares;
pub mod limits;
pub mod scalar;
pub mod simd;
pub mod spec;
pub mod statistics;
pub mod sync;
pub mod text;
pub mod url;
