//! The threads on which the library dewarps. The caller works too, so a short job does not wait for a thread to wake.

use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::backend::cpu::threads::STACK_BYTES;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

/// Returns the pool, which has a thread for each core, or as many as `RAYON_NUM_THREADS` says.
pub fn pool() -> Result<&'static ThreadPool> {
    // A forked child, such as a worker of Python's `multiprocessing`, has none of its parent's threads.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut known, process) = (lock(&POOL), std::process::id());
    if let Some((_, pool)) = known.filter(|(owner, _)| *owner == process) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .thread_name(|index| format!("dewarp-{index}"))
        .build()
        .map_err(|error| {
            Error::failed(format!("cannot start the threads that dewarp: {error}; set RAYON_NUM_THREADS to use fewer"))
        })?;
    Ok(known.insert((process, Box::leak(Box::new(pool)))).1)
}

/// Hands each of `tasks` to one of the calls of `work`, which runs on up to `threads` threads and asks for its next task.
/// The caller's thread asks `keep_going` before each of its own. Returns false if that has stopped the work.
pub fn share<Task: Send>(
    threads: usize,
    tasks: impl Iterator<Item = Task> + Send,
    work: &(impl Fn(&mut dyn FnMut() -> Option<Task>) + Sync),
    keep_going: &mut dyn FnMut() -> bool,
) -> Result<bool> {
    let (pool, tasks) = (pool()?, Mutex::new(Some(tasks)));
    let next = || lock(&tasks).as_mut()?.next();
    pool.in_place_scope(|scope| {
        for _ in 1..threads.min(pool.current_num_threads()) {
            scope.spawn(|_| work(&mut || next()));
        }
        work(&mut || {
            if !keep_going() {
                *lock(&tasks) = None;
            }
            next()
        });
    });
    Ok(lock(&tasks).is_some())
}
