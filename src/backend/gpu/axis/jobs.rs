//! Hands each kind of job to its kernels.

use std::sync::Arc;

use super::queue::LaunchQueue;
use super::reduce::ReduceKernels;
use super::sort::SortKernels;
use crate::backend::gpu::driver::Device;
use crate::base::axis::{AxisJob, AxisOperation};
use crate::base::error::Result;

/// The kernels for one GPU.
pub struct AxisKernels {
    reduce: ReduceKernels,
    sort: SortKernels,
}

impl AxisKernels {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { reduce: ReduceKernels::new(device), sort: SortKernels::new(device) }
    }

    /// Queues the work that writes the job's result to `output`.
    ///
    /// # Safety
    /// `input` and `output` must be the addresses of `job.input_bytes()` and `job.output_bytes()` bytes on this GPU,
    /// aligned to their elements. Both must stay valid, and `input` unchanged, until the work has run.
    pub unsafe fn queue<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        job: &'k AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both arrays, and each operation derives its launches from the same job.
        unsafe {
            match &job.operation {
                _ if job.output_bytes() == 0 => Ok(()),
                _ if job.input_len() == 0 => queue.clear(output, job.output_bytes()),
                AxisOperation::Reduce(reduction) => self.reduce.reduce(queue, *reduction, job, input, output),
                AxisOperation::CumulativeSum => self.reduce.scan(queue, job, input, output),
                AxisOperation::Histogram(bins) => self.reduce.histogram(queue, bins, job, input, output),
                AxisOperation::Sort(wanted) => self.sort.sort(queue, *wanted, job, input, output),
            }
        }
    }
}
