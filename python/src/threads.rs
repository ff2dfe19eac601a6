//! Runs long work on all cores without the GIL, while the calling thread watches for Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::WarplineError;

/// A waiting thread lets Python handle its signals this often.
pub const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// Locks a mutex. What our mutexes guard stays valid even if a thread has panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs Python's signal handlers from a thread that has released the GIL, and returns what they raise.
pub fn check_signals() -> PyResult<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
}

/// Runs a wait from code that may or may not hold the GIL, such as a `Drop`, and lets other threads run meanwhile.
pub fn without_gil<T: Send>(wait: impl Fn() -> T + Sync) -> T {
    Python::try_attach(|py| py.detach(&wait)).unwrap_or_else(&wait)
}

/// Returns this process's pool. A forked child has none of its parent's threads, so it starts a pool of its own.
fn pool(_gil: Python) -> PyResult<Arc<ThreadPool>> {
    // This is locked only with the GIL, which a fork holds too, so a child never finds it locked.
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let (mut known, process) = (lock(&POOL), std::process::id());
    if let Some((_, pool)) = known.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new().stack_size(8 << 20).thread_name(|index| format!("warpline-{index}"));
    let pool = Arc::new(builder.build().map_err(|error| {
        WarplineError::new_err(format!("cannot start the CPU's threads: {error}; set RAYON_NUM_THREADS to use fewer"))
    })?);
    // Dropping the parent's pool would take locks that its threads may have held at the fork.
    std::mem::forget(known.replace((process, pool.clone())));
    Ok(pool)
}

/// Runs `work` in the pool, whose threads its parallel iterators then use. All use of rayon must go through here.
///
/// After Ctrl-C the flag that `work` receives is set. Its result is then dropped, so it may stop with any result.
pub fn run<T: Send>(py: Python, work: impl FnOnce(&AtomicBool) -> T + Send) -> PyResult<T> {
    let (pool, is_cancelled) = (pool(py)?, &AtomicBool::new(false));
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = sync_channel(1);
            scope.spawn(move |_| drop(sender.send(work(is_cancelled))));
            loop {
                match receiver.recv_timeout(SIGNAL_PERIOD) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Timeout) => {
                        check_signals().inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))?;
                    }
                    // The work has panicked, and the scope passes that on when it ends.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(WarplineError::new_err("a worker thread has failed"));
                    }
                }
            }
        })
    })
}
