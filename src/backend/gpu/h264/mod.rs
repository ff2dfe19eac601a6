//! Encodes H.264 with our own kernels, which are in `kernels/h264/`. docs/design/h264.md describes the encoder.
//!
//! A `StreamEncoder` holds one stream's state, and a `BatchEncoder` codes pictures of many streams together. The host
//! only runs the rate control and writes the headers.

mod batch;
mod headers;
mod kernels;
mod level;
mod params;
mod plan;
mod rate_control;
#[cfg(test)]
mod rate_control_tests;
mod scene;
mod size_model;
mod stream;
#[cfg(test)]
mod tests;

pub use batch::{BatchEncoder, EncodeJob};
#[cfg(test)]
pub use params::PictureBatch;
pub use stream::StreamEncoder;
