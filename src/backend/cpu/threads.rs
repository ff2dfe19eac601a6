//! A rayon thread pool that can be entered without allocating.
//!
//! `ThreadPool::install` queues its job in a list that allocates a block every 63 calls. Here one of the pool's threads
//! waits for work on a condition variable instead, and shares the work with the others from inside the pool.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::base::error::{Error, Result};
use crate::base::sync::lock;

/// The stack size of each thread. An unoptimised build needs more than the default.
pub const STACK_BYTES: usize = 8 << 20;

type Closure<'a> = &'a mut (dyn FnMut() + Send);

/// The stages that one call goes through, in order. `Closed` tells the waiting thread to stop.
enum HandoffState {
    Idle,
    Submitted(Closure<'static>),
    Working,
    Done,
    Closed,
}

/// Passes closures from callers to the waiting thread. A channel would allocate the first time that it blocks.
struct Handoff {
    state: Mutex<HandoffState>,
    changed: Condvar,
}

impl Handoff {
    fn lock(&self) -> MutexGuard<'_, HandoffState> {
        lock(&self.state)
    }

    /// Waits until `is_due` accepts the state, replaces it with `next`, and returns the old state.
    fn advance(&self, is_due: impl Fn(&HandoffState) -> bool, next: HandoffState) -> HandoffState {
        let state = self.changed.wait_while(self.lock(), |state| !is_due(state));
        // Nobody waits for `Working`, and a caller that woke for it would only take a core from the work.
        let is_awaited = !matches!(next, HandoffState::Working);
        let last = std::mem::replace(&mut *state.unwrap_or_else(PoisonError::into_inner), next);
        if is_awaited {
            self.changed.notify_all();
        }
        last
    }

    /// Runs each submitted closure until the pool is closed.
    fn serve(&self) {
        let has_request = |state: &HandoffState| matches!(state, HandoffState::Submitted(_) | HandoffState::Closed);
        while let HandoffState::Submitted(closure) = self.advance(has_request, HandoffState::Working) {
            closure();
            self.advance(|_| true, HandoffState::Done);
        }
    }
}

pub struct Threads {
    handoff: Arc<Handoff>,
    pool: ThreadPool,
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.handoff.advance(|_| true, HandoffState::Closed);
    }
}

impl Threads {
    /// Starts one thread for each core, or as many as `RAYON_NUM_THREADS` says.
    pub fn new() -> Result<Self> {
        let builder = ThreadPoolBuilder::new().stack_size(STACK_BYTES).thread_name(|index| format!("warp-{index}"));
        let pool = builder.build().map_err(|error| {
            Error::failed(format!(
                "cannot start the CPU backend's threads: {error}; set RAYON_NUM_THREADS to use fewer"
            ))
        })?;
        let handoff = Arc::new(Handoff { state: Mutex::new(HandoffState::Idle), changed: Condvar::new() });
        let served = Arc::clone(&handoff);
        pool.spawn(move || served.serve());
        Ok(Self { handoff, pool })
    }

    pub fn count(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Runs `work` in the pool, so that its parallel iterators use these threads. `work` must not call `run`, which
    /// would deadlock.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let (mut work, mut outcome) = (Some(work), None);
        let mut closure = || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
        // SAFETY: only the lifetime changes. This function waits for `Done`, which is set after the closure has
        // returned, and what the closure borrows is neither touched nor dropped before then.
        let closure = unsafe { std::mem::transmute::<Closure<'_>, Closure<'static>>(&mut closure) };
        self.handoff.advance(|state| matches!(state, HandoffState::Idle), HandoffState::Submitted(closure));
        self.handoff.advance(|state| matches!(state, HandoffState::Done), HandoffState::Idle);
        match outcome {
            Some(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            None => unreachable!("the closure is run before the state becomes `Done`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_runs_in_the_pool_and_its_panic_comes_back_to_the_caller() {
        let (threads, mut name) = (Threads::new().unwrap(), None);
        assert!(catch_unwind(AssertUnwindSafe(|| threads.run(|| resume_unwind(Box::new(()))))).is_err());
        threads.run(|| name = std::thread::current().name().map(str::to_owned));
        assert!(name.unwrap().starts_with("warp-"));
    }
}
