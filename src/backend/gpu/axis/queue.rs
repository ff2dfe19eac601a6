//! What an `AxisJob` needs of a stream, so that Rust's arrays and Python's can each bring their own, with its pool.

use crate::backend::gpu::driver::{Function, LaunchShape};
use crate::base::error::Result;

/// A stream on which work runs in order. The kernels and uploaded bytes live for `'k`.
pub trait LaunchQueue<'k> {
    /// Returns the address of `bytes` bytes of working memory, which stay valid for all work that this queue is given.
    fn allocate(&mut self, bytes: usize) -> Result<u64>;

    /// Returns the address of a copy of `bytes`, which stays valid as the memory from `allocate` does.
    fn upload(&mut self, bytes: &'k [u8]) -> Result<u64>;

    /// Fills memory with zeros.
    ///
    /// # Safety
    /// The memory must stay valid until the work has run.
    unsafe fn clear(&mut self, address: u64, bytes: usize) -> Result<()>;

    /// Queues a kernel.
    ///
    /// # Safety
    /// `argument` must be the kernel's one parameter. Together with `shape`, it must keep the kernel within memory that
    /// stays valid until the work has run.
    unsafe fn launch<T>(&mut self, function: &'k Function, shape: LaunchShape, argument: &T) -> Result<()>;
}
