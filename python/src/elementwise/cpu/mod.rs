//! Interprets a program on all cores. Each instruction is a vectorised loop over a row of many elements.
#![allow(unsafe_code)]

mod evaluator;
mod memory;
mod operations;
mod plan;
mod row;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use pyo3::prelude::*;

use self::evaluator::Evaluator;
pub use self::plan::Plan;
use self::row::LANES;
use super::layout::Layout;
use super::program::Stop;
use crate::threads;

/// Work of fewer steps times elements than this is over before other threads would have woken.
const MIN_PARALLEL_WORK: usize = 1 << 18;
/// The most elements that a thread takes at once. That is a huge page of float64, which one thread then clears alone.
const MAX_CHUNK_LEN: usize = 1 << 18;

/// Computes every element of the output, or returns the first that has no result.
///
/// # Safety
/// The layout must describe live host memory of the plan's types, and its output must be writable.
pub unsafe fn run(py: Python, plan: &Plan, layout: &Layout, max_iterations: u32) -> PyResult<Option<Stop>> {
    let (len, next) = (layout.len(), AtomicUsize::new(0));
    // Chunks are taken in order, so every element before the first one that stops has been tried.
    let work = |chunk_len: usize, is_cancelled: &AtomicBool| {
        let mut evaluator = Evaluator::new(plan, max_iterations, is_cancelled);
        // SAFETY: the caller vouches for the layout.
        unsafe { memory::read_uniform(layout, evaluator.input_rows()) };
        loop {
            let first = next.fetch_add(chunk_len, Ordering::Relaxed);
            if first >= len || is_cancelled.load(Ordering::Relaxed) {
                return None;
            }
            // Another thread's call would otherwise have to wait for the whole of this one.
            rayon::yield_now();
            let end = len.min(first + chunk_len);
            for start in (first..end).step_by(LANES) {
                let count = LANES.min(end - start);
                // SAFETY: the caller vouches for the layout, and these elements lie within it.
                unsafe { memory::read(layout, start, count, evaluator.input_rows()) };
                match evaluator.run(count) {
                    // SAFETY: as above, and no other thread has taken these elements.
                    Ok(results) => unsafe { memory::write(layout, start, count, results) },
                    Err(stop) => {
                        next.fetch_max(len, Ordering::Relaxed);
                        return Some(Stop { index: start + stop.index, ..stop });
                    }
                }
            }
        }
    };
    if !plan.has_loops && len.saturating_mul(plan.cost) < MIN_PARALLEL_WORK {
        return Ok(py.detach(|| work(len, &AtomicBool::new(false))));
    }
    threads::run(py, |is_cancelled| {
        let threads = rayon::current_num_threads();
        // A loop's time varies from one element to the next, so its chunks are small, to keep all cores busy.
        let chunk_len = if plan.has_loops { LANES } else { len.div_ceil(4 * threads).next_multiple_of(LANES) };
        rayon::broadcast(|_| work(chunk_len.min(MAX_CHUNK_LEN), is_cancelled)).into_iter().flatten().min()
    })
}
