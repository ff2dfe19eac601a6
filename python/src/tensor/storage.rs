//! The memory behind a tensor and its views, and what must happen before that memory is given up.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;

use super::pool::Block;
use super::{Gpu, Place};
use crate::threads::without_gil;

/// What keeps a tensor's memory alive.
pub enum Owner {
    /// A block from the GPU's pool.
    Pool(Block),
    /// A NumPy array that was made for this tensor, and that nobody else has yet.
    NewArray(Py<PyAny>),
    /// Something of ours, such as a frame's buffer. It is dropped only once the GPU has finished with the memory.
    Ours(Box<dyn Any + Send + Sync>),
    /// An object of the user's or of another library.
    Foreign(Box<dyn Any + Send + Sync>),
}

pub struct Storage {
    pub place: Place,
    pub owner: Option<Owner>,
    /// Another library has been given the memory's address.
    pub is_exported: AtomicBool,
}

impl Storage {
    /// Returns whether another library may use the memory, on streams that do not wait for ours.
    pub fn is_shared(&self) -> bool {
        self.is_exported.load(Ordering::Relaxed) || matches!(self.owner, Some(Owner::Foreign(_)))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let Place::Gpu(gpu) = self.place else { return };
        let is_exported = *self.is_exported.get_mut();
        match self.owner.take() {
            // The memory is the parent's, and a child must not call the driver.
            owner if Gpu::is_lost_by_fork() => std::mem::forget(owner),
            Some(Owner::Pool(block)) => gpu.pool.give_back(&gpu.stream, block, is_exported),
            // A failed wait means a lost context, which the next call reports.
            _owner if is_exported => drop(without_gil(|| gpu.stream.wait_for_all_streams())),
            _owner => drop(without_gil(|| gpu.stream.wait())),
        }
    }
}
