//! The seams at which codecs join the pipeline.
//!
//! A source gives frames or packets. A `Decoder` turns packets into frames, and an `Encoder` turns rendered views
//! into access units. Frames and views are held in `Memory` of the backend's choosing, which may lie on the GPU,
//! so a GPU codec can take and leave its pixels there.
//!
//! To add an encoder, implement `Encoder`, and give it an `EncoderKind` that `EncoderChoice` in `h264::encoder` starts.
//!
//! There are two kinds of decoder. A `Decoder` takes pictures that need no other, as in MJPEG, so the decode stage
//! shares them among its workers and skips those that nobody wants. A `VideoDecoder` must see every picture in order,
//! so it runs inside the source, before any frame can be dropped. To add one, give it a `DecoderKind` in
//! `capture/video/plan.rs`.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::access_unit::{AccessUnit, FrameMeta};
use super::frame::{Frame, Size};
use super::packet::Packet;
use super::picture::{Encoding, Picture};
use super::video::VideoFormat;
use crate::base::error::{Error, Result};

/// What a decoder has made of one packet.
pub enum Decoded {
    /// The frame has the packet's capture time. The CPU can read one that lies on the GPU after `Buffer::fetch`.
    Frame(Frame),
    /// The packet is counted and skipped, and the decoder goes on.
    Damaged(Error),
}

/// Turns packets into frames. Each worker thread has a decoder of its own.
pub trait Decoder: Send {
    /// An error means that the decoder itself has failed, and ends the run.
    fn decode(&mut self, packet: &Packet) -> Result<Decoded>;
}

/// One H.264 or H.265 picture on its way to a `VideoDecoder`.
pub struct VideoPacket {
    /// The NAL units in Annex B. Those of a picture at which decoding can start begin with the parameter sets.
    pub data: Vec<u8>,
    /// The presentation timestamp in microseconds, by which the picture's frame is recognised.
    pub pts: u64,
    /// No later picture refers to one before this.
    pub is_idr: bool,
    /// Pictures may be shown in another order than they come in.
    pub may_reorder: bool,
}

/// The pictures that one decoder is started for. Closing the channel makes it give its last frames and end.
pub struct VideoStream {
    pub format: VideoFormat,
    /// Each frame is wanted as soon as its packet has come, even if that lowers the number of frames a second.
    pub is_low_latency: bool,
    pub packets: Receiver<VideoPacket>,
}

/// What a `VideoDecoder` gives when it is asked for a frame.
pub enum DecoderOutput {
    Frame {
        frame: Frame,
        /// The timestamp of the frame's packet.
        pts: u64,
        /// The decoder has found errors in the picture.
        is_damaged: bool,
    },
    /// No frame came in time.
    Pending,
    End,
}

/// Decodes a `VideoStream` on threads of its own, and gives its frames in the order in which they are shown.
pub trait VideoDecoder: Send {
    /// An error means that the decoder has failed, and it is not used again.
    fn next(&mut self, timeout: Duration) -> Result<DecoderOutput>;

    /// Returns the decoder's latest complaints, which may explain why it gives no frame.
    fn recent_messages(&self) -> String {
        String::new()
    }
}

/// A GPU's video decoder, whose frames stay on the device.
pub trait GpuVideoDecoders: Send + Sync {
    /// Starts a decoder, or says why this GPU cannot decode the stream.
    fn start(&self, stream: VideoStream) -> Result<Box<dyn VideoDecoder>>;

    /// Joins two of these decoders' frames, which have the same layout, into one of twice the width.
    fn side_by_side(&self, frames: [&Frame; 2]) -> Result<Frame>;
}

/// Takes each encoded picture, in order, on any thread. It may block to hold the encoder back.
pub type AccessUnitHandler = Box<dyn FnMut(&Arc<AccessUnit>) + Send>;

/// Tells an encoder on the GPU which other pictures come from the same frame, so that they can share its launches.
#[derive(Clone, Copy, Debug)]
pub struct BatchHint {
    /// This number rises with each frame.
    pub frame: u64,
    /// The number of encoders on the GPU that were given a picture of this frame.
    pub pictures: usize,
    /// This picture waits no longer than this for the others.
    pub max_wait: Duration,
}

impl BatchHint {
    pub const ALONE: Self = Self { frame: 0, pictures: 1, max_wait: Duration::ZERO };
}

/// Turns the pictures of one view into H.264. The first access unit is a keyframe.
pub trait Encoder: Send {
    /// Returns the encoding that this encoder takes without a copy. It must accept NV12 in both host and GPU
    /// memory, since pictures for the former encoder are still queued when one kind of encoder replaces another.
    fn input(&self) -> Encoding;

    /// Returns whether this encoder can go on with a picture of this size, rate and time.
    fn suits(&self, next: &FrameMeta) -> bool;

    /// Takes a picture, whose access unit goes to the handler now or later. An encoder that makes no progress for
    /// `timeout` has failed, and after any failure it is not used again.
    fn encode(&mut self, picture: &Arc<Picture>, meta: FrameMeta, batch: BatchHint, timeout: Duration) -> Result<()>;

    /// Returns whether `request_keyframe` has any effect. A child program cannot be told once it runs.
    fn takes_keyframe_requests(&self) -> bool {
        false
    }

    /// Makes the next picture a keyframe.
    fn request_keyframe(&mut self) {}

    /// Returns how many pictures have gone in and not come out. They are lost if the encoder fails.
    fn pending(&self) -> usize;

    /// Waits until the pending pictures have come out.
    fn finish(self: Box<Self>, timeout: Duration) -> Result<()>;
}

/// The stream that an encoder is started for.
#[derive(Clone, Copy, Debug)]
pub struct StreamSpec<'a> {
    /// The view's name, for log messages.
    pub view: &'a str,
    pub size: Size,
    pub fps: f64,
    /// The bitrate is in bits a second. With `None`, it follows from the size and the frame rate.
    pub bitrate: Option<u32>,
}

/// Starts encoders.
pub trait EncoderFactory: Send + Sync {
    /// Returns the encoding in which the backend is to render a view until its encoder has started.
    fn input(&self) -> Encoding;

    fn start(&self, stream: StreamSpec, handler: AccessUnitHandler) -> Result<Box<dyn Encoder>>;

    /// Returns a fatal error if an encoder is stuck in a call that it cannot leave. Any thread may ask.
    fn check_for_hang(&self) -> Result<()> {
        Ok(())
    }
}
