//! Queues jobs on CUDA's default stream without waiting for them, for the Python package.

use super::jobs::AxisKernels;
use super::queue::LaunchQueue;
use crate::backend::gpu::driver::{CallersContext, DefaultStream, Function, LaunchShape};
use crate::base::axis::AxisJob;
use crate::base::error::Result;

/// Returns the address of so many bytes of working memory.
type Allocate<'a> = &'a mut dyn FnMut(usize) -> Result<u64>;

/// The kernels for one GPU's default stream. They must not be dropped while any is queued.
pub struct DefaultStreamJobs {
    stream: &'static DefaultStream,
    kernels: AxisKernels,
}

impl DefaultStreamJobs {
    /// Loads nothing yet.
    pub fn new(stream: &'static DefaultStream) -> Self {
        Self { stream, kernels: AxisKernels::new(stream.device()) }
    }

    /// Queues the work that writes the job's result to `output`.
    ///
    /// # Safety
    /// `input` and `output` must be the aligned addresses of `job.input_bytes()` and `job.output_bytes()` bytes on this
    /// GPU. They and the memory from `allocate` may be used again only by later work on the default stream.
    pub unsafe fn queue(&self, job: &AxisJob, input: u64, output: u64, allocate: Allocate) -> Result<()> {
        // Loading a module makes our context current.
        let _context = CallersContext::save();
        // SAFETY: the caller vouches for all of the memory.
        unsafe { self.kernels.queue(&mut DefaultQueue { stream: self.stream, allocate }, job, input, output) }
    }
}

struct DefaultQueue<'a> {
    stream: &'a DefaultStream,
    allocate: Allocate<'a>,
}

impl<'k> LaunchQueue<'k> for DefaultQueue<'_> {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        (self.allocate)(bytes)
    }

    fn upload(&mut self, bytes: &'k [u8]) -> Result<u64> {
        let address = self.allocate(bytes.len())?;
        // SAFETY: that many bytes were just allocated.
        unsafe { self.stream.upload(bytes, address) }.map(|()| address)
    }

    unsafe fn clear(&mut self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.stream.fill(address, 0, bytes) }
    }

    unsafe fn launch<T>(&mut self, function: &'k Function, shape: LaunchShape, argument: &T) -> Result<()> {
        // SAFETY: the caller vouches for the argument.
        unsafe { self.stream.launch_function(function, shape, argument) }
    }
}
