//! The CUDA backend, which needs only NVIDIA's driver.
//!
//! `backend` implements the `Backend` trait on top of `renderer`, `effects` and `stats`, which read the frame through
//! its `pyramid`. They launch kernels through the `*kernels` modules, which check each buffer's size, and `driver`
//! wraps the CUDA calls. `decode` decodes JPEG frames and `nvdec` video, `h264` encodes views for `encoders`, and
//! `arrays` serves `warpline::arrays`. The kernels' sources are in `kernels/`.

mod array_kernels;
pub mod arrays;
mod atlas;
pub mod axis;
mod backend;
mod batcher;
mod binaries;
mod decode;
mod device_frame;
pub mod driver;
mod effects;
mod encoders;
mod formula_cache;
mod formula_kernel;
mod formula_loops;
#[cfg(test)]
mod formula_tests;
mod frames;
mod growing_buffer;
pub mod h264;
#[cfg(test)]
mod isolation_tests;
mod jpeg_scratch;
mod kernels;
mod label_copies;
mod lent_pyramid;
mod mask_painter;
mod memory_kind;
mod memory_trial;
pub mod nvdec;
mod outputs;
mod params;
mod pyramid;
mod pyramid_kernels;
#[allow(missing_docs, reason = "it is no part of the public API")]
pub mod raster;
mod renderer;
mod small_views;
mod stats;
mod stats_kernel;
#[cfg(test)]
mod tests;
mod view_batch;

pub use backend::{GpuBackend, GpuOptions};
pub use binaries::has_kernels_for;
pub use device_frame::device_address;
pub use effects::GpuEffectsScratch;
pub use memory_kind::MemoryKind;
pub use renderer::Route;

use crate::os::root::Root;

/// Returns whether the driver is compiling PTX on some thread. Watchdogs ask, so as not to take that for a hang.
pub fn is_compiling() -> bool {
    driver::Module::is_compiling()
}

/// Returns whether this machine has NVIDIA's library or kernel driver, and so is meant to have a working GPU.
pub fn is_expected() -> bool {
    !matches!(driver::Driver::get(), Err(driver::DriverProblem::Missing)) || Root::live().exists("/dev/nvidiactl")
}
