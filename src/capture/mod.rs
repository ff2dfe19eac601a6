//! Sources of frames: cameras, network streams, files and the demo.
//!
//! A [`Source`] gives raw frames or compressed packets, each with its capture time if the source knows it. The
//! pipeline's decode stage turns those packets, which are JPEGs, into frames. Sources know nothing of CUDA: they write
//! raw frames into buffers from the pool that the caller passes in, and reach a GPU's video decoder through a trait.
//!
//! To add a source:
//! 1. Implement [`Source`] in a new file here. `blank.rs` is the smallest example.
//! 2. In `input.rs`, recognise its text in `Input::parse`, print it in `Display`, and create it in `Input::open`.
//! 3. If it is live, wrap it in `reconnect::Reconnecting`, which reopens it after a failure.

mod blank;
mod demo;
mod external;
mod feed;
mod first_frame;
mod image_file;
mod images;
mod input;
mod once_logger;
mod orientation;
mod recolour;
mod reconnect;
mod stream;
#[cfg(test)]
mod tests;
pub mod v4l2;
mod video;
mod y4m;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use demo::DEMO_LENS;
pub use input::Input;
#[cfg(any(test, fuzzing))]
pub use video::dry_run::dry_run;

use crate::base::error::{Error, Result};
use crate::media::audio::{AudioBus, AudioSetting};
use crate::media::codec::GpuVideoDecoders;
use crate::media::frame::{Frame, Pool};
use crate::media::packet::Packet;

/// How long a source waits for data or for a free buffer before it returns `Capture::Idle`.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The number of pool buffers that a live source may hold at once, for its driver to fill.
pub const SOURCE_BUFFERS: usize = 4;

/// The frame rate that is assumed for a source that states none.
pub const ASSUMED_FPS: f64 = 30.0;

/// What a run asks of its input, and what it can offer it.
#[derive(Clone, Default)]
pub struct OpenOptions {
    /// A finite input starts again at its end.
    pub looped: bool,
    /// The owner's choice about sound and the bus that would carry it, if any output can hold sound.
    pub sound: Option<(AudioSetting, Arc<AudioBus>)>,
    pub gpu_decoders: Option<Arc<dyn GpuVideoDecoders>>,
    /// The input is only inspected, so the log need not say how it is read.
    pub is_quiet: bool,
    /// The lens is a dual fisheye, so a file that has one lens in each of two video tracks gives both in each frame.
    pub wants_two_lenses: bool,
    /// A live input that fails before its first frame is an error, and is not tried again.
    pub must_start: bool,
    /// The process is somebody else's program, which may fork while the input is open.
    pub may_fork: bool,
}

/// The result of asking a source for its next frame.
pub enum Capture {
    /// An uncompressed frame.
    Raw(Frame),
    /// One compressed picture. The pipeline decodes it only if somebody needs a view of it.
    Packet(Packet),
    /// A frame went by, and `Source::skip` saved the work of reading its pixels.
    Skipped,
    /// The source is unavailable for the given reason. It returns this in place of `Idle` until frames come again.
    Absent(Error),
    /// The source is there and will give a frame later, for the given reason. Reopening it would not help.
    Waiting(Error),
    /// A frame was damaged. The pipeline counts it and carries on.
    Bad(Error),
    /// No frame arrived within `POLL_INTERVAL`. The caller does its other work and then asks again.
    Idle,
    /// The input has no more frames.
    End,
}

/// A source's properties, as far as they are known. A stream's frame rate may appear only once its header has arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SourceInfo {
    /// A live source delivers at its own pace, so the pipeline drops old frames to keep up. Every frame of any other
    /// source must be processed.
    pub live: bool,
    /// The source is a single image, which the service repeats for its viewers.
    pub still: bool,
    /// The frame rate that the source states, if it states one.
    pub fps: Option<f64>,
    /// The total number of frames, if it is known without reading them all.
    pub frames: Option<u64>,
    /// When the recording began, if the file says.
    pub date: Option<SystemTime>,
    /// The input is H.264 or H.265 with no container, so its frames have no times.
    pub is_raw_stream: bool,
    /// The longest pause between two frames that the owner has declared normal.
    pub max_gap: Duration,
    /// The time that the source needs to close, beyond that of an ordinary one.
    pub close_time: Duration,
}

/// An open input, which the pipeline's capture thread polls for frames.
pub trait Source: Send {
    fn info(&self) -> SourceInfo;

    /// Returns the next frame or packet. An error ends the capture.
    ///
    /// The call must not wait for much longer than `POLL_INTERVAL`, so that the process can stop promptly on a signal.
    fn next(&mut self, pool: &Pool) -> Result<Capture>;

    /// Advances like `next`, and is called while nobody needs the pixels. A source that can save work by not producing
    /// them returns `Capture::Skipped`.
    fn skip(&mut self, pool: &Pool) -> Result<Capture> {
        self.next(pool)
    }

    /// Says what an open source that gives no frame is waiting for, and what to check.
    fn describe_wait(&self) -> String {
        "check its cable and power".to_owned()
    }
}
