//! Runs an `AxisJob` on the engine's stream, with working memory from its pool.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::pool::{DevicePool, PooledBuffer};
use crate::backend::gpu::axis::{AxisKernels, LaunchQueue};
use crate::backend::gpu::driver::{DeviceMemory, Function, GpuWork, LaunchShape, Span, Stream};
use crate::base::axis::AxisJob;
use crate::base::error::Result;

struct PooledQueue<'a, 'work, 'env> {
    work: &'a mut GpuWork<'work, 'env>,
    pool: &'a Arc<DevicePool>,
    /// This outlives the work, so the buffers return to the pool only once the GPU has finished.
    buffers: &'a mut Vec<PooledBuffer>,
}

impl<'work> LaunchQueue<'work> for PooledQueue<'_, 'work, '_> {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let buffer = self.pool.take(bytes)?;
        let address = buffer.memory().address();
        self.buffers.push(buffer);
        Ok(address)
    }

    fn upload(&mut self, bytes: &'work [u8]) -> Result<u64> {
        let address = self.allocate(bytes.len())?;
        // SAFETY: `buffers` keeps the memory.
        self.work.upload(bytes, unsafe { Span::from_address(address, bytes.len()) }).map(|()| address)
    }

    unsafe fn clear(&mut self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        self.work.clear(unsafe { Span::from_address(address, bytes) })
    }

    unsafe fn launch<T>(&mut self, function: &'work Function, shape: LaunchShape, argument: &T) -> Result<()> {
        // SAFETY: the caller vouches for the argument.
        unsafe { self.work.launch(function, shape, argument) }
    }
}

/// Writes the job's result to `output`, and waits for it.
pub fn run_job(
    stream: &mut Stream,
    pool: &Arc<DevicePool>,
    kernels: &AxisKernels,
    job: &AxisJob,
    input: &DeviceMemory,
    output: &DeviceMemory,
) -> Result<()> {
    let mut buffers = Vec::new();
    stream.run(|work| {
        let input = work.lend_shared(input).address_for(job.input_bytes(), "an array")?;
        let output = work.lend_shared(output).address_for(job.output_bytes(), "a result")?;
        // SAFETY: both arrays are lent to the work, and are large enough.
        unsafe { kernels.queue(&mut PooledQueue { work, pool, buffers: &mut buffers }, job, input, output) }
    })
}
