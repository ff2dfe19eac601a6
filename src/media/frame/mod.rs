//! Uncompressed frames: their sizes, pixel formats and colour spaces, and the buffers that hold them.

mod allocation;
mod buffer;
mod colour;
mod layout;
mod size;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

pub use allocation::{ensure_capacity, is_available, out_of_memory, try_resize, try_vec};
pub use buffer::{Allocator, Buffer, Heap, Memory, Pool};
pub use colour::{Colour, ColourOverride, ColourTransform, Matrix, Range};
pub use layout::{Component, Layout, PixelFormat, Plane, Siting};
pub use size::Size;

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

/// Identifies one picture's pixels, so that a backend uploads a repeated still only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentId(u64);

impl ContentId {
    /// Returns an identifier that no other picture has had.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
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
}

impl Frame {
    pub fn new(layout: Layout, buffer: Buffer) -> Self {
        Self { layout, buffer, content: ContentId::fresh(), captured: None, time: None, pixel_aspect: 1.0 }
    }
}
