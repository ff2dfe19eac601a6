//! Reductions, scans, sorts and histograms with NumPy's rules, along one axis of a contiguous array.

pub use crate::backend::cpu::axis::{SINGLE_THREAD_LEN, run as run_on_cpu};
pub use crate::backend::gpu::axis::DefaultStreamJobs;
pub use crate::base::axis::{AxisJob, AxisOperation, AxisShape, Reduction, SortOutput};
pub use crate::base::edge_bins::EdgeBins;
pub use crate::base::scalar::ScalarType;
