//! Uncompressed frames: their sizes, pixel formats and colour spaces, and the buffers that hold them.

mod allocation;
mod buffer;
mod colour;
mod content;
mod layout;
mod masked_bytes;
mod polygon;
mod size;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub use allocation::{ensure_capacity, is_available, out_of_memory, try_resize, try_vec, try_zeroed_vec};
pub use buffer::{Allocator, Buffer, Heap, Memory, Pool};
pub use colour::{Colour, ColourOverride, ColourTransform, Matrix, Range};
pub use content::ContentId;
pub use layout::{Component, Layout, PixelFormat, Plane, Siting};
pub use masked_bytes::{ByteSpan, MASK_GREY, MaskedBytes};
pub use size::Size;

use crate::base::error::Result;

/// The time at which a frame was captured, on two clocks: the monotonic one for latencies, and the wall clock for
/// dates.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub monotonic: Instant,
    pub wall: SystemTime,
}

impl Timestamp {
    pub fn now() -> Self {
        Self { monotonic: Instant::now(), wall: SystemTime::now() }
    }
}

/// Uncompressed pixels, in the format in which they arrived.
pub struct Frame {
    pub layout: Layout,
    /// The buffer holds at least `layout.byte_len()` bytes.
    pub buffer: Buffer,
    pub content: ContentId,
    /// When the frame was captured, if its source knows better than the time of its arrival.
    pub captured: Option<Timestamp>,
    /// The frame's time in seconds on its source's own clock, if the source has one.
    pub time: Option<f64>,
    /// A pixel's width divided by its height, as the source states it.
    pub pixel_aspect: f64,
    /// The privacy masks, which a backend paints over the pixels before it reads any. `cover` sets them.
    pub masks: Option<Arc<MaskedBytes>>,
}

impl Frame {
    pub fn new(layout: Layout, buffer: Buffer) -> Self {
        Self { layout, buffer, content: ContentId::fresh(), captured: None, time: None, pixel_aspect: 1.0, masks: None }
    }

    /// Returns `pixel_aspect`, or 1 if it differs from that only by rounding or is more than any camera squeezes.
    pub fn credible_pixel_aspect(&self) -> f64 {
        let is_credible = (0.25..=4.0).contains(&self.pixel_aspect) && (self.pixel_aspect - 1.0).abs() > 0.005;
        if is_credible { self.pixel_aspect } else { 1.0 }
    }

    /// Makes the backends hide these bytes. They may paint them in the frame's own buffer, which cannot be undone.
    pub fn cover(&mut self, masks: Arc<MaskedBytes>) {
        (self.masks, self.content) = (Some(masks), ContentId::fresh());
    }

    /// Copies the frame. One that lies in GPU memory stays there.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { buffer: self.buffer.try_clone()?, masks: self.masks.clone(), ..*self })
    }
}
