//! Launches the kernels of kernels/library/reduce.cu: reductions, scans and histograms.

use std::ffi::CStr;
use std::sync::Arc;

use super::lazy_module::LazyModule;
use super::queue::LaunchQueue;
use crate::backend::gpu::binaries::{LibraryModule, library_module};
use crate::backend::gpu::driver::{Device, LaunchShape};
use crate::base::axis::{AxisJob, AxisShape, Reduction};
use crate::base::edge_bins::EdgeBins;
use crate::base::error::Result;
use crate::base::scalar::ScalarType;

static BUILDS: LibraryModule = library_module!("reduce");

/// The kernels that reduce and that scan, for integers, f32 and f64.
const SUMS: [[&CStr; 2]; 3] =
    [[c"reduce_integers", c"scan_integers"], [c"reduce_f32", c"scan_f32"], [c"reduce_f64", c"scan_f64"]];
const EXTREMES: &CStr = c"reduce_ranks";
const HISTOGRAM: &CStr = c"count_bins";

const THREADS: usize = 256;
/// The number of elements that a thread loads at once.
const BATCH: usize = 8;
/// Long axes are cut into parts until there are about this many blocks for each multiprocessor.
const BLOCKS_PER_SM: usize = 16;

/// Mirrors the struct in kernels/library/arrays/folds.cuh.
#[repr(C)]
#[derive(Clone, Copy)]
struct FoldLaunch {
    input: u64,
    output: u64,
    carries: u64,
    outer: u64,
    length: u64,
    inner: u64,
    part_length: u64,
    flip: u64,
    from: u32,
    to: u32,
    parts: u32,
    results_per_part: u32,
    across_log: u32,
    along_log: u32,
    blocks_across: u32,
}

/// Mirrors the struct in kernels/library/arrays/histogram.cuh.
#[repr(C)]
struct HistogramLaunch {
    input: u64,
    edges: u64,
    counts: u64,
    length: u64,
    first: f64,
    scale: f64,
    from: u32,
    bins: u32,
    compares_integers: u32,
    part_length: u32,
}

/// The address of an array, and the type of its elements.
type Typed = (u64, ScalarType);

impl FoldLaunch {
    /// Arranges the threads for a shape, and cuts the axis into parts if there are fewer blocks than `wanted_blocks`.
    fn new(AxisShape { outer, len, inner }: AxisShape, input: Typed, output: Typed, wanted_blocks: usize) -> Self {
        let columns = inner.min(THREADS).next_power_of_two();
        let along = len.div_ceil(BATCH).min(THREADS / columns.min(32)).next_power_of_two();
        let across = columns.min(THREADS / along);
        let mut launch = Self {
            input: input.0,
            output: output.0,
            carries: 0,
            outer: outer as u64,
            length: len as u64,
            inner: inner as u64,
            part_length: 0,
            flip: 0,
            from: input.1 as u32,
            to: output.1 as u32,
            parts: 1,
            results_per_part: 1,
            across_log: across.ilog2(),
            along_log: along.ilog2(),
            blocks_across: inner.div_ceil(across) as u32,
        };
        // A part is a whole number of the block's steps, and enough of them to be worth a second launch.
        let (parts, step) = (wanted_blocks.div_ceil(launch.shape().blocks as usize), along * BATCH);
        let part_len = len.div_ceil(parts).max(4 * step).next_multiple_of(step);
        (launch.part_length, launch.parts) = (part_len as u64, len.div_ceil(part_len) as u32);
        launch
    }

    fn shape(&self) -> LaunchShape {
        let blocks_down = self.outer.div_ceil(THREADS as u64 >> (self.across_log + self.along_log));
        LaunchShape {
            blocks: blocks_down * u64::from(self.parts) * u64::from(self.blocks_across),
            threads: THREADS as u32,
        }
    }

    /// Returns the shape of the parts' results, and their size when widened.
    fn results(&self) -> (AxisShape, usize) {
        let (outer, len, inner) =
            (self.outer as usize, (self.parts * self.results_per_part) as usize, self.inner as usize);
        (AxisShape { outer, len, inner }, outer * len * inner * size_of::<u64>())
    }
}

fn sum_kernels(scalar: ScalarType) -> [&'static CStr; 2] {
    SUMS[usize::from(scalar.is_float()) + usize::from(scalar == ScalarType::F64)]
}

/// The `unsafe` functions need what `AxisKernels::queue` does, and an array that is not empty.
pub struct ReduceKernels {
    module: LazyModule,
    wanted_blocks: usize,
}

impl ReduceKernels {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            module: LazyModule::new(device, &BUILDS, &[SUMS.as_flattened(), &[EXTREMES, HISTOGRAM]].concat()),
            wanted_blocks: BLOCKS_PER_SM * device.properties.multiprocessors.max(1) as usize,
        }
    }

    pub unsafe fn reduce<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        reduction: Reduction,
        job: &AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        let (scalar, output) = (job.scalar, (output, job.output_type()));
        let kernel =
            self.module.function(if reduction == Reduction::Sum { sum_kernels(scalar)[0] } else { EXTREMES })?;
        let flip = u64::from(!scalar.is_unsigned()) << 63 ^ if reduction == Reduction::Min { u64::MAX } else { 0 };
        let mut last = FoldLaunch { flip, ..FoldLaunch::new(job.shape, (input, scalar), output, self.wanted_blocks) };
        if last.parts > 1 {
            let first = Self::of_parts(queue, last, scalar, reduction)?;
            last =
                FoldLaunch { flip, ..FoldLaunch::new(first.results().0, (first.output, scalar.widened()), output, 1) };
            // SAFETY: this reads the input, and writes the results that were just allocated.
            unsafe { queue.launch(kernel, first.shape(), &first) }?;
        }
        // SAFETY: this reads the input or the parts' results, and writes one element for each row and column.
        unsafe { queue.launch(kernel, last.shape(), &last) }
    }

    /// Returns a launch that reduces each part of `whole` into new working memory.
    fn of_parts<'k>(
        queue: &mut impl LaunchQueue<'k>,
        whole: FoldLaunch,
        scalar: ScalarType,
        reduction: Reduction,
    ) -> Result<FoldLaunch> {
        let results_per_part = if reduction == Reduction::Sum && scalar == ScalarType::F64 { 2 } else { 1 };
        let launch = FoldLaunch { to: scalar.widened() as u32, results_per_part, ..whole };
        Ok(FoldLaunch { output: queue.allocate(launch.results().1)?, ..launch })
    }

    pub unsafe fn scan<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        job: &AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        let ([reduce, scan], scalar) = (sum_kernels(job.scalar), job.scalar);
        let scan = self.module.function(scan)?;
        let mut last = FoldLaunch::new(job.shape, (input, scalar), (output, job.output_type()), self.wanted_blocks);
        if last.parts > 1 {
            let first = Self::of_parts(queue, last, scalar, Reduction::Sum)?;
            let ((shape, bytes), wide) = (first.results(), scalar.widened());
            let second = FoldLaunch::new(shape, (first.output, wide), (queue.allocate(bytes)?, wide), 1);
            (last.carries, last.results_per_part) = (second.output, first.results_per_part);
            // SAFETY: these read the input, and write the parts' sums and their running sums, which were just allocated.
            unsafe {
                queue.launch(self.module.function(reduce)?, first.shape(), &first)?;
                queue.launch(scan, second.shape(), &second)?;
            }
        }
        // SAFETY: this reads the input and any carries, and writes a sum for each element.
        unsafe { queue.launch(scan, last.shape(), &last) }
    }

    pub unsafe fn histogram<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        bins: &'k EdgeBins,
        job: &AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        // A part must repay the clearing of the block's counters, and must not overflow them.
        let (len, step) = (job.input_len(), THREADS * BATCH);
        let part_len = len.div_ceil(self.wanted_blocks).clamp(8 * step, 1 << 31).next_multiple_of(step);
        let launch = HistogramLaunch {
            input,
            edges: queue.upload(bytemuck::cast_slice(&bins.edges))?,
            counts: output,
            length: len as u64,
            first: bins.first,
            scale: bins.scale,
            from: job.scalar as u32,
            bins: bins.count() as u32,
            compares_integers: bins.compares_integers.into(),
            part_length: part_len as u32,
        };
        let shape = LaunchShape { blocks: len.div_ceil(part_len) as u64, threads: THREADS as u32 };
        // SAFETY: the kernel reads the input and the edges, and adds to one count for each bin.
        unsafe {
            queue.clear(output, job.output_bytes())?;
            queue.launch(self.module.function(HISTOGRAM)?, shape, &launch)
        }
    }
}
