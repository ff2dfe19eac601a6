//! Paints the privacy masks into a frame where it lies, with the kernel of `kernels/mask.cu`.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::driver::{Device, Function, GpuWork, LaunchShape, LentFrame, Module};
use super::growing_buffer::GrowingBuffer;
use crate::base::error::Result;
use crate::media::frame::{ContentId, MaskedBytes};

/// Each warp fills one span.
const WARPS: u32 = 8;

/// The argument of `fill_masks`, field for field as in `kernels/mask.cu`.
#[repr(C)]
pub struct MaskParams {
    frame: u64,
    spans: u64,
    count: u32,
    frame_bytes: u32,
}

pub struct MaskPainter {
    device: Arc<Device>,
    kernel: Function,
    spans: GrowingBuffer,
    /// The masks whose spans are on the device.
    uploaded: Option<ContentId>,
    /// The frame that was painted last, which further views need not paint again.
    painted: Option<ContentId>,
}

impl MaskPainter {
    pub fn new(device: &Arc<Device>, module: &Arc<Module>) -> Result<Self> {
        let kernel = module.function(c"fill_masks")?;
        Ok(Self { device: device.clone(), kernel, spans: GrowingBuffer::default(), uploaded: None, painted: None })
    }

    /// Makes the next call paint its frame, even if that has been painted before.
    pub fn forget_frame(&mut self) {
        self.painted = None;
    }

    /// Forgets all earlier work. Call this after a failure, since it may not have been finished.
    pub fn invalidate(&mut self) {
        (self.uploaded, self.painted) = (None, None);
    }

    /// Queues the painting of the frame that `content` identifies. It shares the wait of the work that reads the frame.
    pub fn paint<'w>(
        &'w mut self,
        work: &mut GpuWork<'w, '_>,
        frame: &LentFrame<'w>,
        content: ContentId,
        masks: &'w MaskedBytes,
    ) -> Result<()> {
        let spans = masks.spans_in(frame.layout())?;
        if spans.is_empty() || self.painted == Some(content) {
            return Ok(());
        }
        let (bytes, uploaded) = (bytemuck::cast_slice(spans), self.uploaded.take());
        let on_device = work.lend_device(self.spans.at_least(&self.device, bytes.len(), "the masks")?);
        if uploaded != Some(masks.id()) {
            work.upload(bytes, on_device)?;
        }
        let params = MaskParams {
            frame: frame.address(),
            spans: on_device.address_for(bytes.len(), "the masks")?,
            count: spans.len() as u32,
            frame_bytes: frame.layout().byte_len() as u32,
        };
        let shape = LaunchShape { blocks: params.count.div_ceil(WARPS).into(), threads: 32 * WARPS };
        // SAFETY: the frame's memory is borrowed exclusively, and the spans lie within its layout.
        unsafe { work.launch(&self.kernel, shape, &params) }?;
        (self.uploaded, self.painted) = (Some(masks.id()), Some(content));
        Ok(())
    }
}
