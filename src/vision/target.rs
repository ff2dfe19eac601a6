//! Chooses the processor that renders views, and opens its backend.

use super::error::{Error, ErrorKind, Result};
use crate::backend::Backend;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{self, GpuBackend, GpuOptions, MemoryKind};

/// The processor that renders views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The first GPU if it can be used, and otherwise the CPU, which the `log` crate is told.
    #[default]
    Auto,
    /// All of the CPU's cores.
    Cpu,
    /// The NVIDIA GPU with this index, counted from 0.
    Cuda(u32),
}

impl Target {
    /// Returns `None` if the CPU is to be used.
    pub(crate) fn open_gpu(self) -> Result<Option<GpuBackend>> {
        // Unified memory needs a trial, whose failure would poison a context that the caller's other libraries share.
        self.open_with(|device| {
            GpuBackend::open(&GpuOptions { device, memory: Some(MemoryKind::Device), resident_frames: 0 })
        })
    }

    /// Returns what `open` makes of the GPU's index, or `None` if the CPU is to be used.
    pub(crate) fn open_with<T>(self, open: impl Fn(u32) -> crate::base::error::Result<T>) -> Result<Option<T>> {
        match self {
            Self::Cpu => Ok(None),
            Self::Cuda(device) => open(device).map(Some).map_err(|error| Error::new(ErrorKind::NoGpu, error)),
            Self::Auto => Ok(open(0)
                .inspect_err(|error| {
                    // A machine with no NVIDIA GPU is meant to run on its CPU. One with a GPU has a fault.
                    let level = if gpu::is_expected() { log::Level::Warn } else { log::Level::Info };
                    log::log!(level, "views are rendered on the CPU, because no GPU can be used: {error}");
                })
                .ok()),
        }
    }

    pub(crate) fn open(self) -> Result<Box<dyn Backend>> {
        Ok(match self.open_gpu()? {
            Some(gpu) => Box::new(gpu),
            None => Box::new(CpuBackend::new().map_err(Error::of)?),
        })
    }
}
