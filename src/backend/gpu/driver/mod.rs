//! The CUDA driver, opened at run time. Only calls that a CUDA 10.2 driver has are used.
//!
//! cudarc supplies the types and constants, and the compiler checks our declarations against its own. The calls are
//! bound here because cudarc's loader prefers a toolkit's stub, panics on a missing symbol, and reads an unknown status
//! into a Rust enum.
#![allow(unsafe_code)]

mod default_stream;
mod device;
mod jit;
mod library;
mod memory;
#[cfg(test)]
mod misuse_tests;
mod module;
mod nvcuvid;
mod status;
mod stream;
mod texture;
mod video_session;

pub use default_stream::{CallersContext, DefaultStream, RawKernel, RawMemory, StreamMark};
pub use device::{Device, Limits, Properties};
pub use library::{CudaVersion, DRIVER_FOLDERS, Driver, DriverProblem};
pub use memory::{DeviceMemory, HostMemory, Sharing, Span};
pub use module::{Function, LaunchShape, Module};
pub use nvcuvid::{DecoderLimits, VideoLibrary};
pub use status::CudaStatus;
pub use stream::{GpuWork, LentFrame, Stream};
pub use texture::{ComponentTexture, Textures};
pub use video_session::{DecodedSurface, VideoSession};
