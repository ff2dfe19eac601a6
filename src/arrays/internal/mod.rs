//! What the Python package needs of this crate's inside. It is no part of the API, and may change in any release.

pub mod axis;

pub use crate::backend::gpu::driver::{CallersContext, DefaultStream, RawKernel, RawMemory, StreamMark};
pub use crate::base::error::{Error, ErrorKind, Result};
