//! Shares boxed tasks among the cores, so that rayon's generic code is compiled only once.

use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::base::error::{Error, Result};

/// The number of elements that is worth a task of its own.
pub const TASK_LEN: usize = 1 << 16;

/// A flag that stops the tasks which have not yet started.
#[derive(Clone, Copy)]
pub struct Canceller<'a>(pub &'a AtomicBool);

impl Canceller<'_> {
    pub fn check(self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::failed("the operation was cancelled")) } else { Ok(()) }
    }
}

#[derive(Default)]
pub struct TaskList<'a>(Vec<Box<dyn FnOnce() -> Result<()> + Send + 'a>>);

impl<'a> TaskList<'a> {
    pub fn push(&mut self, task: impl FnOnce() -> Result<()> + Send + 'a) {
        self.0.push(Box::new(task));
    }

    /// Runs the tasks until one fails. A single task runs on this thread, which spares small arrays the pool's delay.
    pub fn run(self, canceller: Canceller) -> Result<()> {
        let run = |task: Box<dyn FnOnce() -> Result<()> + Send + 'a>| canceller.check().and_then(|()| task());
        if self.0.len() <= 1 {
            return self.0.into_iter().try_for_each(run);
        }
        self.0.into_par_iter().with_max_len(1).try_for_each(run)
    }
}

/// Allocates working memory, and returns an error rather than aborting if there is none.
pub fn scratch<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| {
        Error::failed(format!("out of memory: wanted {} bytes to work in", len.saturating_mul(size_of::<T>())))
    })
}
