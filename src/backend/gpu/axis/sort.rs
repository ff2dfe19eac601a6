//! Launches the kernels of kernels/library/sort.cu: a bitonic sort for short rows, and a radix sort for long ones.

use std::ffi::CStr;
use std::sync::Arc;

use super::lazy_module::LazyModule;
use super::queue::LaunchQueue;
use crate::backend::gpu::binaries::{LibraryModule, library_module};
use crate::backend::gpu::driver::{Device, LaunchShape};
use crate::base::axis::{AxisJob, AxisShape, SortOutput};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_GPU_SORT_LEN;
use crate::base::scalar::ScalarType;

static BUILDS: LibraryModule = library_module!("sort");

const SHORT_ROWS: &CStr = c"sort_short_rows";
/// For each kind of key, these count the digits, make one pass of a sort, and make one pass of an argsort.
const RADIX_KERNELS: [[&CStr; 3]; 6] = [
    [c"count_digits_8", c"sort_pass_8", c"argsort_pass_8"],
    [c"count_digits_16", c"sort_pass_16", c"argsort_pass_16"],
    [c"count_digits_32", c"sort_pass_32", c"argsort_pass_32"],
    [c"count_digits_64", c"sort_pass_64", c"argsort_pass_64"],
    [c"count_digits_f32", c"sort_pass_f32", c"argsort_pass_f32"],
    [c"count_digits_f64", c"sort_pass_f64", c"argsort_pass_f64"],
];

const SHORT_ROW_THREADS: u32 = 512;
const SHORT_ROW_SLOTS: usize = 4096;
const RADIX: usize = 256;
/// The size of a count for each digit. Every part of the working memory is a multiple of it, and so is aligned.
const COUNTS_BYTES: usize = RADIX * size_of::<u32>();

/// Mirrors the struct in kernels/library/arrays/short_rows.cuh.
#[repr(C)]
struct ShortRowLaunch {
    input: u64,
    output: u64,
    rows: u64,
    flip: u64,
    length: u32,
    rows_per_block: u32,
    bytes: u32,
    is_float: u32,
    wants_indices: u32,
}

/// Mirrors the struct in kernels/library/arrays/radix.cuh.
#[repr(C)]
#[derive(Clone, Copy)]
struct RadixLaunch {
    input: u64,
    keys: [u64; 2],
    indices: [u64; 2],
    progress: u64,
    histograms: u64,
    lookback: [u64; 2],
    flip: u64,
    length: u32,
    blocks_per_row: u32,
    byte: u32,
    part_length: u32,
}

/// Returns the number of keys that a block sorts, as `keys_per_thread` in radix.cuh does.
fn tile_len(scalar: ScalarType, wanted: SortOutput) -> usize {
    let keys_per_thread = match (wanted, scalar.bytes()) {
        (SortOutput::Indices, 8) => 11,
        (SortOutput::Elements, 8) if scalar.is_float() => 15,
        (SortOutput::Indices, _) | (SortOutput::Elements, 8) => 17,
        (SortOutput::Elements, _) => 31,
    };
    RADIX * keys_per_thread
}

pub struct SortKernels(LazyModule);

impl SortKernels {
    pub fn new(device: &Arc<Device>) -> Self {
        Self(LazyModule::new(device, &BUILDS, &[&[SHORT_ROWS], RADIX_KERNELS.as_flattened()].concat()))
    }

    /// # Safety
    /// This is as for `AxisKernels::queue`, and the array must not be empty.
    pub unsafe fn sort<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        wanted: SortOutput,
        job: &AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        let (AxisShape { outer: rows, len, .. }, scalar) = (job.shape, job.scalar);
        if len as u64 > MAX_GPU_SORT_LEN {
            return Err(Error::invalid(format!(
                "a GPU sorts at most {MAX_GPU_SORT_LEN} elements along an axis, not {len}; sort them on the CPU"
            )));
        }
        // The radix sort takes more launches, but is quicker for rows of medium length if they fill the GPU.
        let spread = rows.div_ceil(4 * self.0.device.properties.multiprocessors.max(1) as usize);
        if len > SHORT_ROW_SLOTS || (len > SHORT_ROW_SLOTS / 2 && spread > 1) {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.radix_sort(queue, wanted, job, input, output) };
        }
        // Blocks take fewer rows if there would otherwise be too few of them.
        let rows_per_block = spread.max(2 * SHORT_ROW_THREADS as usize / len).min(SHORT_ROW_SLOTS / len);
        let launch = ShortRowLaunch {
            input,
            output,
            rows: rows as u64,
            flip: scalar.order().flip(),
            length: len as u32,
            rows_per_block: rows_per_block as u32,
            bytes: scalar.bytes() as u32,
            is_float: scalar.is_float().into(),
            wants_indices: (wanted == SortOutput::Indices).into(),
        };
        let shape = LaunchShape { blocks: rows.div_ceil(rows_per_block) as u64, threads: SHORT_ROW_THREADS };
        // SAFETY: the kernel reads and writes `rows` rows of `len` elements, which the caller vouches for.
        unsafe { queue.launch(self.0.function(SHORT_ROWS)?, shape, &launch) }
    }

    unsafe fn radix_sort<'k>(
        &'k self,
        queue: &mut impl LaunchQueue<'k>,
        wanted: SortOutput,
        job: &AxisJob,
        input: u64,
        output: u64,
    ) -> Result<()> {
        let (AxisShape { outer: rows, len, .. }, scalar) = (job.shape, job.scalar);
        let names = RADIX_KERNELS[scalar.bytes().ilog2() as usize + if scalar.is_float() { 2 } else { 0 }];
        let (count, pass) = (self.0.function(names[0])?, self.0.function(names[1 + wanted as usize])?);
        let (tiles, passes) = (len.div_ceil(tile_len(scalar, wanted)), scalar.bytes());

        // The working memory is one allocation, which starts with all that must be cleared.
        let mut end = 0;
        let mut reserve = |bytes: usize| {
            end += bytes.next_multiple_of(COUNTS_BYTES);
            (end - bytes.next_multiple_of(COUNTS_BYTES)) as u64
        };
        let (progress, histograms) = (reserve(COUNTS_BYTES), reserve(rows * passes * COUNTS_BYTES));
        let lookback = [(); 2].map(|()| reserve(rows * tiles * COUNTS_BYTES));
        // Only the passes before the last write keys or indices here.
        let with_indices = wanted == SortOutput::Indices;
        let spare_keys = (passes > 1).then(|| reserve(job.input_bytes()));
        let more_keys = (passes > 2 && with_indices).then(|| reserve(job.input_bytes()));
        let spare_indices = (passes > 1 && with_indices).then(|| reserve(rows * len * size_of::<u32>()));
        let start = queue.allocate(end)?;
        let address = |offset: Option<u64>| offset.map_or(0, |offset| start + offset);

        let parts = (6 * self.0.device.properties.multiprocessors.max(1) as usize).div_ceil(rows);
        let part_len = len.div_ceil(parts).next_multiple_of(32 * RADIX);
        let mut launch = RadixLaunch {
            input,
            keys: [if with_indices { address(more_keys) } else { output }, address(spare_keys)],
            indices: [if with_indices { output } else { 0 }, address(spare_indices)],
            progress: start + progress,
            histograms: start + histograms,
            lookback: lookback.map(|offset| start + offset),
            flip: scalar.order().flip(),
            length: len as u32,
            blocks_per_row: len.div_ceil(part_len) as u32,
            byte: 0,
            part_length: part_len as u32,
        };
        let shape =
            |blocks_per_row: usize| LaunchShape { blocks: (rows * blocks_per_row) as u64, threads: RADIX as u32 };
        // SAFETY: the caller vouches for the input and the output, and all else was reserved above for these launches.
        unsafe {
            queue.clear(start, lookback[1] as usize)?;
            queue.launch(count, shape(launch.blocks_per_row as usize), &launch)?;
            launch.blocks_per_row = tiles as u32;
            (0..passes as u32).try_for_each(|byte| queue.launch(pass, shape(tiles), &RadixLaunch { byte, ..launch }))
        }
    }
}
