//! Small tools for threads: starting one, a flag that they share, and locking that ignores poisoning.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::error::{Error, Result};

/// Locks a mutex even if it is poisoned. The panic that poisoned it is handled where its thread is joined.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a named thread.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map_err(|error| {
        Error::failed(format!("cannot start the {name} thread: {error}; raise the limit on tasks or memory"))
    })
}

/// Waits for threads to end, but for no longer than `timeout`.
pub fn wait_for_threads(threads: &[JoinHandle<()>], timeout: Duration) {
    let start = Instant::now();
    while start.elapsed() < timeout && !threads.iter().all(JoinHandle::is_finished) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A boolean that threads share, such as the request to stop. It is set once, and is never cleared.
#[derive(Clone, Debug, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}
