//! Pixels that lie in GPU memory: frames that were decoded there, and views that will be encoded there. They are
//! copied to the host only if the CPU asks for them.

use std::sync::Arc;

use super::driver::{Device, DeviceMemory, Stream};
use crate::base::error::Result;
use crate::media::frame::{Allocator, Buffer, Heap, Memory, Plane};

pub struct DeviceFrame {
    pub memory: DeviceMemory,
    /// The CPU's copy, if it has asked for one since the pixels were written.
    pub(super) fetched: Option<Box<dyn Memory>>,
    device: Arc<Device>,
}

impl DeviceFrame {
    /// Copies bytes from the host to the start of the memory.
    pub fn upload(&mut self, bytes: &[u8]) -> Result<()> {
        self.fetched = None;
        Stream::new(&self.device)?.run(|work| {
            let span = work.lend_device(&mut self.memory);
            work.upload(bytes, span)
        })
    }
}

impl Memory for DeviceFrame {
    fn bytes(&self) -> &[u8] {
        self.fetched.as_ref().map_or(&[], |copy| copy.bytes())
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.fetched.as_mut().map_or(&mut [], |copy| copy.bytes_mut())
    }

    fn capacity(&self) -> usize {
        self.memory.len()
    }

    fn is_on_device(&self) -> bool {
        true
    }

    fn fetch(&mut self) -> Result<()> {
        let copy = self.fetched.take().map_or_else(|| Heap.allocate(self.memory.len()), Ok)?;
        let copy = self.fetched.insert(copy);
        Stream::new(&self.device)?.run(|work| {
            let span = work.lend_device(&mut self.memory);
            work.download(span, copy.bytes_mut())
        })
    }

    fn read_into(&self, bytes: &mut [u8]) -> Result<()> {
        Stream::new(&self.device)?.run(|work| {
            let span = work.lend_shared(&self.memory);
            work.download(span, bytes)
        })
    }

    fn try_clone(&self) -> Result<Box<dyn Memory>> {
        let len = self.memory.len();
        let (mut memory, row) =
            (DeviceMemory::new(&self.device, len, "a copy of a frame")?, Plane { offset: 0, stride: len });
        Stream::new(&self.device)?.run(|work| {
            let (from, to) = (work.lend_shared(&self.memory), work.lend_device(&mut memory));
            work.copy_rows((from, row), (to, row), (len, 1))
        })?;
        Ok(Box::new(Self { memory, fetched: None, device: self.device.clone() }))
    }
}

/// Returns the address of a buffer's pixels, if they lie in GPU memory.
pub fn device_address(buffer: &Buffer) -> Option<u64> {
    buffer.memory_ref::<DeviceFrame>().map(|frame| frame.memory.address())
}

/// Allocates `DeviceFrame`s for a pool.
pub struct DeviceFrameAllocator {
    pub device: Arc<Device>,
    /// What the memory is for, as error messages name it.
    pub purpose: &'static str,
}

impl Allocator for DeviceFrameAllocator {
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>> {
        let memory = DeviceMemory::new(&self.device, len, self.purpose)?;
        Ok(Box::new(DeviceFrame { memory, fetched: None, device: self.device.clone() }))
    }
}
