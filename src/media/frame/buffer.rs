//! Buffers with one owner at a time, lent from a pool whose memory the backend chooses.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::allocation::try_vec;
use crate::base::error::Result;

/// Bytes that the CPU may touch for as long as it can borrow them. A backend that hands them to a
/// GPU holds the exclusive borrow until the GPU is done.
pub trait Memory: Any + Send + Sync {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];

    /// Returns the size of the allocation, which a pool compares with the length that it is asked for.
    fn capacity(&self) -> usize {
        self.bytes().len()
    }

    /// Returns true for GPU memory, whose bytes the CPU cannot read without `fetch`.
    fn is_on_device(&self) -> bool {
        false
    }

    /// Brings `bytes` up to date, if the memory lies on a GPU.
    fn fetch(&mut self) -> Result<()> {
        Ok(())
    }

    /// Copies the first bytes into `bytes`, wherever they lie. Unlike `fetch`, it works on memory that is shared.
    fn read_into(&self, bytes: &mut [u8]) -> Result<()> {
        bytes.iter_mut().zip(self.bytes()).for_each(|(to, from)| *to = *from);
        Ok(())
    }

    /// Returns a copy, which lies in GPU memory if the original does.
    fn try_clone(&self) -> Result<Box<dyn Memory>> {
        let mut copy = try_vec(0_u8, self.capacity())?;
        self.read_into(&mut copy)?;
        Ok(Box::new(copy))
    }
}

impl Memory for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }
}

/// Supplies a pool with memory of the kind that a backend reads best.
pub trait Allocator: Send + Sync {
    /// Allocates at least `len` initialised bytes.
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>>;

    /// Returns whether memory from an earlier allocation is of a kind that this allocator no longer gives.
    fn has_superseded(&self, _memory: &dyn Memory) -> bool {
        false
    }
}

/// The allocator of ordinary host memory.
pub struct Heap;

impl Allocator for Heap {
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(try_vec(0_u8, len)?))
    }
}

/// Memory with a single owner. If it came from a pool, it goes back there when it is dropped.
pub struct Buffer {
    memory: Box<dyn Memory>,
    return_sender: Option<Sender<Box<dyn Memory>>>,
}

impl Buffer {
    /// Returns the memory as the concrete type that its allocator made, or `None` if it is of another type.
    pub fn memory_as<M: Memory>(&mut self) -> Option<&mut M> {
        (self.memory.as_mut() as &mut dyn Any).downcast_mut()
    }

    /// Works like `memory_as`, for a buffer that is shared.
    pub fn memory_ref<M: Memory>(&self) -> Option<&M> {
        (self.memory.as_ref() as &dyn Any).downcast_ref()
    }

    /// Returns true if the bytes lie in GPU memory, where the CPU cannot read them without `fetch`.
    pub fn is_on_device(&self) -> bool {
        self.memory.is_on_device()
    }

    /// Copies the bytes from the GPU if they lie there. The CPU can read a frame that a GPU has decoded only after
    /// this.
    pub fn fetch(&mut self) -> Result<()> {
        self.memory.fetch()
    }

    /// Copies the first bytes into `bytes`, even from the GPU.
    pub fn read_into(&self, bytes: &mut [u8]) -> Result<()> {
        self.memory.read_into(bytes)
    }

    /// Copies the bytes into a buffer that belongs to no pool.
    pub fn try_clone(&self) -> Result<Self> {
        self.memory.try_clone().map(Self::from)
    }
}

/// The default buffer is empty, and allocates nothing.
impl Default for Buffer {
    fn default() -> Self {
        Self { memory: Box::new(EmptySlot), return_sender: None }
    }
}

/// Wraps a vector as a buffer that belongs to no pool.
impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { memory: Box::new(bytes), return_sender: None }
    }
}

/// Wraps an allocator's memory as a buffer that belongs to no pool.
impl From<Box<dyn Memory>> for Buffer {
    fn from(memory: Box<dyn Memory>) -> Self {
        Self { memory, return_sender: None }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.memory.bytes()
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(return_sender) = &self.return_sender {
            // The send fails only if the pool is gone, and then the memory is simply freed.
            let _ = return_sender.send(std::mem::replace(&mut self.memory, Box::new(EmptySlot)));
        }
    }
}

/// A pool's slot that holds no memory. The type has no size, so boxing it allocates nothing.
struct EmptySlot;

impl Memory for EmptySlot {
    fn bytes(&self) -> &[u8] {
        &[]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut []
    }
}

/// Lends out a fixed number of buffers. Each is allocated when it is first needed, and again when the size changes.
#[derive(Clone)]
pub struct Pool {
    allocator: Arc<dyn Allocator>,
    return_sender: Sender<Box<dyn Memory>>,
    /// The slots that have been lent and have come back. They are reused first, so that few are ever allocated.
    returned: Receiver<Box<dyn Memory>>,
    /// One token for each slot that has never been lent.
    unused_slots: Receiver<()>,
}

impl Pool {
    pub fn new(allocator: Arc<dyn Allocator>, slots: usize) -> Self {
        let (return_sender, returned) = crossbeam_channel::bounded(slots);
        let (tokens, unused_slots) = crossbeam_channel::bounded(slots);
        while tokens.try_send(()).is_ok() {}
        Self { allocator, return_sender, returned, unused_slots }
    }

    /// Lends a buffer of at least `len` bytes, whose contents are stale. Returns `None` if every buffer stays on loan
    /// for `timeout`.
    pub fn take(&self, len: usize, timeout: Duration) -> Result<Option<Buffer>> {
        let memory = match self.returned.try_recv() {
            Ok(memory) => memory,
            Err(_) if self.unused_slots.try_recv().is_ok() => Box::new(EmptySlot),
            Err(_) => match self.returned.recv_timeout(timeout) {
                Ok(memory) => memory,
                Err(_) => return Ok(None),
            },
        };
        let mut buffer = Buffer { memory, return_sender: Some(self.return_sender.clone()) };
        let capacity = buffer.memory.capacity();
        if capacity < len || capacity / 4 > len.max(1 << 16) || self.allocator.has_superseded(buffer.memory.as_ref()) {
            // The old memory is freed first, because on a Jetson the old and the new frame may not fit side by side.
            buffer.memory = Box::new(EmptySlot);
            buffer.memory = self.allocator.allocate(len)?;
        }
        Ok(Some(buffer))
    }

    /// Frees the memory of the slots that are not on loan. They are allocated again when they are next needed.
    pub fn release_spare_memory(&self) {
        for memory in self.returned.try_iter().take(self.returned.len()) {
            drop(memory);
            // The channel has room for every slot, and `self` keeps it open.
            let _ = self.return_sender.send(Box::new(EmptySlot));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_lends_no_more_than_its_slots_and_reuses_them() {
        let pool = Pool::new(Arc::new(Heap), 2);
        let take = |len| pool.take(len, Duration::ZERO).unwrap();
        let (first, _second) = (take(100).unwrap(), take(100).unwrap());
        assert!(take(100).is_none());
        let address = first.as_ptr();
        drop(first);
        assert_eq!(take(100).unwrap().as_ptr(), address);
        assert!(take(5000).unwrap().len() >= 5000);
    }

    #[test]
    fn releasing_spare_memory_frees_returned_buffers_and_keeps_their_slots() {
        let pool = Pool::new(Arc::new(Heap), 2);
        let take = || pool.take(100, Duration::ZERO).unwrap();
        let (mut returned, _on_loan) = (take().unwrap(), take().unwrap());
        returned.fill(1);
        drop(returned);
        pool.release_spare_memory();
        let fresh = take().unwrap();
        assert_eq!(*fresh, [0; 100]);
        assert!(take().is_none());
    }

    #[test]
    fn a_failed_allocation_keeps_the_slot() {
        let pool = Pool::new(Arc::new(Heap), 1);
        assert!(pool.take(usize::MAX, Duration::ZERO).is_err());
        assert!(pool.take(10, Duration::ZERO).unwrap().is_some());
    }
}
