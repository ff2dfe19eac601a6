//! Puts a frame where kernels can read it: they read it in place if possible, and otherwise it is copied once.
//! Every kernel gets its frame from here, so this is also where the privacy masks are painted.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::MemoryKind;
use super::device_frame::DeviceFrame;
use super::driver::{Device, GpuWork, HostMemory, LentFrame, Sharing};
use super::growing_buffer::GrowingBuffer;
use super::mask_painter::MaskPainter;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::media::frame::{Allocator, ContentId, Frame, Memory};

/// Allocates pinned or managed memory, which both the CPU and the GPU can reach.
pub struct HostAllocator {
    pub device: Arc<Device>,
    pub sharing: Sharing,
    /// What the memory is for, as error messages name it.
    pub purpose: &'static str,
}

impl Allocator for HostAllocator {
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HostMemory::new(&self.device, self.sharing, len, self.purpose)?))
    }
}

/// Allocates the memory for captured frames, whose kind may change during a run.
pub struct FrameAllocator {
    device: Arc<Device>,
    kind: Arc<Mutex<MemoryKind>>,
}

impl Allocator for FrameAllocator {
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>> {
        let sharing = lock(&self.kind).sharing();
        Ok(Box::new(HostMemory::new(&self.device, sharing, len, "a captured frame")?))
    }

    fn has_superseded(&self, memory: &dyn Memory) -> bool {
        (memory as &dyn Any)
            .downcast_ref::<HostMemory>()
            .is_some_and(|memory| memory.sharing() != lock(&self.kind).sharing())
    }
}

/// A frame's copy in device memory, with the identity of the pixels that it holds.
#[derive(Default)]
struct DeviceCopy {
    memory: GrowingBuffer,
    content: Option<ContentId>,
}

/// Lends frames to the GPU, and remembers which it has copied, so that none is uploaded twice.
pub struct FrameUploader {
    device: Arc<Device>,
    kind: Arc<Mutex<MemoryKind>>,
    /// The latest frames that were copied to the device, reused in turn.
    copies: Vec<DeviceCopy>,
    oldest: usize,
    masks: MaskPainter,
}

impl FrameUploader {
    pub fn new(device: &Arc<Device>, kind: MemoryKind, resident: usize, masks: MaskPainter) -> Self {
        let copies = (0..resident.max(1)).map(|_| DeviceCopy::default()).collect();
        Self { device: device.clone(), kind: Arc::new(Mutex::new(kind)), copies, oldest: 0, masks }
    }

    pub fn kind(&self) -> MemoryKind {
        *lock(&self.kind)
    }

    /// Changes the kind of memory. Each pool replaces its buffers as they come back to it.
    pub fn set_kind(&mut self, kind: MemoryKind) {
        *lock(&self.kind) = kind;
    }

    pub fn allocator(&self) -> FrameAllocator {
        FrameAllocator { device: self.device.clone(), kind: self.kind.clone() }
    }

    /// Marks every copy as stale. Call this after a failure, since an upload may not have finished.
    pub fn invalidate(&mut self) {
        self.copies.iter_mut().for_each(|copy| copy.content = None);
        self.masks.invalidate();
    }

    /// Lends the frame to `work`. It queues an upload if the GPU cannot read the frame where it is, and then the
    /// painting of any masks.
    pub fn lend<'w>(&'w mut self, work: &mut GpuWork<'w, '_>, frame: &'w mut Frame) -> Result<LentFrame<'w>> {
        let (layout, len) = (frame.layout, frame.layout.byte_len());
        let held = frame.buffer.len();
        let too_short =
            || Error::failed(format!("a {} frame needs {len} bytes, but its buffer has {held}", layout.size));
        // Managed memory is never copied: while attached to the host it is closed to the driver too.
        let in_place = frame.buffer.memory_ref::<HostMemory>().is_some_and(|memory| {
            memory.belongs_to(&self.device)
                && (self.kind() != MemoryKind::Device || memory.sharing() == Sharing::Managed)
        });
        let lent = if in_place {
            work.lend_frame(frame.buffer.memory_as().ok_or_else(too_short)?, &layout)?
        } else if frame.buffer.is_on_device() {
            let decoded: &mut DeviceFrame = frame.buffer.memory_as().ok_or_else(too_short)?;
            work.lend_copy(&mut decoded.memory, &layout, None)?
        } else {
            let known = self.copies.iter().position(|copy| copy.content == Some(frame.content));
            let index = known.unwrap_or(self.oldest);
            if known.is_none() {
                self.oldest = (index + 1) % self.copies.len();
                self.masks.forget_frame();
            }
            let copy = &mut self.copies[index];
            let memory = copy.memory.at_least(&self.device, len, "the GPU's copy of a frame")?;
            let bytes = frame.buffer.get(..len).ok_or_else(too_short)?;
            copy.content = Some(frame.content);
            work.lend_copy(memory, &layout, known.is_none().then_some(bytes))?
        };
        if let Some(masks) = &frame.masks {
            self.masks
                .paint(work, &lent, frame.content, masks)
                .map_err(|error| error.about("cannot apply the masks"))?;
        }
        Ok(lent)
    }
}
