//! Queues an `AxisJob` on a GPU: reductions, cumulative sums, sorts and histograms with NumPy's rules.
//!
//! The kernels are in kernels/library/sort.cu and reduce.cu. Each module is loaded when it is first needed.
#![allow(unsafe_code)]

mod default_queue;
mod jobs;
mod lazy_module;
mod queue;
mod reduce;
mod sort;

pub use default_queue::DefaultStreamJobs;
pub use jobs::AxisKernels;
pub use queue::LaunchQueue;
