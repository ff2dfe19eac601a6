//! Runs an `AxisJob` on all cores: reductions, cumulative sums, sorts and histograms with NumPy's rules.
//!
//! Only the innermost loops are generic, and they take bytes. That keeps ten element types quick to compile.

mod accumulators;
mod folds;
mod histogram;
mod loops;
mod radix;
mod sort;
mod tasks;
#[cfg(test)]
pub mod tests;

use std::sync::atomic::AtomicBool;

use self::tasks::Canceller;
use crate::base::axis::{AxisJob, AxisOperation};
use crate::base::error::{Error, Result};

/// A job with at most this many elements runs on the calling thread, and starts no other.
pub const SINGLE_THREAD_LEN: usize = sort::SORT_TASK_LEN;

/// Writes the job's result to `output`. If another thread sets `cancelled`, it soon fails instead.
pub fn run(job: &AxisJob, input: &[u8], output: &mut [u8], cancelled: &AtomicBool) -> Result<()> {
    let fits = |bytes: &[u8], len: usize, alignment: usize| {
        bytes.len() == len && (len == 0 || bytes.as_ptr().addr().is_multiple_of(alignment))
    };
    if !fits(input, job.input_bytes(), job.scalar.bytes())
        || !fits(output, job.output_bytes(), job.output_type().bytes())
    {
        return Err(Error::failed("an array's memory is misaligned, or does not match its shape"));
    }
    if input.is_empty() {
        output.fill(0);
        return Ok(());
    }
    let (scalar, shape, canceller) = (job.scalar, job.shape, Canceller(cancelled));
    match &job.operation {
        AxisOperation::Reduce(reduction) => folds::reduce(*reduction, scalar, shape, input, output, canceller),
        AxisOperation::CumulativeSum => folds::scan(scalar, shape, input, output, canceller),
        AxisOperation::Sort(wanted) => sort::sort_rows(*wanted, scalar, shape.len, input, output, canceller),
        AxisOperation::Histogram(bins) => histogram::count(bins, scalar, input, output, canceller),
    }
}
