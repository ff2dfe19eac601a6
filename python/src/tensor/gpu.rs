//! The GPUs that this process has opened. Each stays open until the process ends.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use warpline::arrays::internal::DefaultStream;

use super::pool::Pool;
use crate::error::{NoGpuError, exception};
use crate::threads::{SIGNAL_PERIOD, check_signals, lock};

/// A wait spins for this long before it starts to sleep, because most kernels are over sooner than a sleep is.
const SPIN_DURATION: Duration = Duration::from_millis(2);

static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
static HAS_STARTED_CUDA: AtomicBool = AtomicBool::new(false);
static IS_LOST_BY_FORK: AtomicBool = AtomicBool::new(false);

/// Records that this process has just been forked. CUDA does not work in the child of a process that has used it.
pub fn note_fork() {
    IS_LOST_BY_FORK.store(HAS_STARTED_CUDA.load(Ordering::Relaxed), Ordering::Relaxed);
}

pub struct Gpu {
    pub index: u32,
    /// All work on arrays is queued here, and may still be running when a call returns.
    pub stream: DefaultStream,
    pub(super) pool: Pool,
}

impl Gpu {
    /// Returns a GPU, which is opened on first use. The error has the doctor's diagnosis.
    pub fn get(py: Python, index: u32) -> PyResult<&'static Self> {
        Self::check_fork()?;
        let find = |open: &[&'static Self]| open.iter().copied().find(|gpu| gpu.index == index);
        if let Some(gpu) = find(&lock(&OPEN)) {
            return Ok(gpu);
        }
        let stream = py.detach(|| {
            DefaultStream::open(index).map_err(|error| {
                let diagnosis = warpline::explain_driver_failure().unwrap_or_else(|| error.to_string());
                NoGpuError::new_err(format!("no GPU can be used: {diagnosis}"))
            })
        })?;
        HAS_STARTED_CUDA.store(true, Ordering::Relaxed);
        // Another thread may have opened it meanwhile.
        let mut open = lock(&OPEN);
        Ok(find(&open).unwrap_or_else(|| {
            let gpu: &Self = Box::leak(Box::new(Self { index, stream, pool: Pool::default() }));
            open.push(gpu);
            gpu
        }))
    }

    pub fn all_open() -> Vec<&'static Self> {
        if Self::is_lost_by_fork() { Vec::new() } else { lock(&OPEN).clone() }
    }

    pub fn is_lost_by_fork() -> bool {
        IS_LOST_BY_FORK.load(Ordering::Relaxed)
    }

    pub fn check_fork() -> PyResult<()> {
        if Self::is_lost_by_fork() {
            return Err(NoGpuError::new_err(
                "no GPU can be used: this process was forked from one that had used CUDA\n\
                 fix: multiprocessing.set_start_method(\"spawn\")",
            ));
        }
        Ok(())
    }

    /// Waits without the GIL for the work that is queued so far. Ctrl-C ends the wait, but not the work.
    pub fn wait(&self, py: Python) -> PyResult<()> {
        Self::check_fork()?;
        py.detach(|| {
            let mark = self.stream.mark().map_err(exception)?;
            let start = Instant::now();
            let mut next_check = SIGNAL_PERIOD;
            while !mark.is_reached().map_err(exception)? {
                let waited = start.elapsed();
                if waited > next_check {
                    check_signals()?;
                    next_check = waited + SIGNAL_PERIOD;
                } else if waited > SPIN_DURATION {
                    // Sleeping for a share of the time so far adds at most that share to the wait.
                    std::thread::sleep((waited / 32).min(SIGNAL_PERIOD));
                }
            }
            Ok(())
        })
    }

    /// Frees the memory that is kept only to be used again.
    pub fn release_spare_memory(&self) -> PyResult<()> {
        self.pool.clear(&self.stream).map_err(exception)
    }
}
