//! What every reader gives: the input's properties, and then its packets in order.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::plan::VideoPlan;
use crate::base::error::Error;
use crate::base::sync::{Flag, lock};
use crate::capture::ASSUMED_FPS;
use crate::media::audio::{AudioFormat, AudioPacket};
use crate::media::frame::{ColourOverride, Frame, Pool};
use crate::media::video::VideoCodec;
use crate::os::child::ChildLog;

/// What a container says about its video and its sound.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContainerInfo {
    pub fps: Option<f64>,
    pub frames: Option<u64>,
    /// When the recording began.
    pub date: Option<SystemTime>,
    /// The format of the sound that the reader gives.
    pub sound: Option<AudioFormat>,
    pub timing: PictureTiming,
    /// The container's pixel aspect wins over the stream's, as it does in players.
    pub pixel_aspect: Option<f64>,
    /// The container's colour tags count where the stream has none.
    pub colour: ColourOverride,
}

impl ContainerInfo {
    /// Returns the usual time from one frame to the next, in seconds.
    pub fn frame_period(&self) -> f64 {
        self.fps.unwrap_or(ASSUMED_FPS).recip()
    }
}

/// What the times of a reader's pictures mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PictureTiming {
    /// Each picture has the time at which it is shown.
    #[default]
    Presentation,
    /// The times are right, but go with the pictures in their decoding order, as in AVI.
    DecodingOrder,
    /// The input has no times, and the reader's only number the pictures.
    None,
}

/// One compressed picture, or parameter sets that come before one.
pub struct CodedPicture {
    pub codec: VideoCodec,
    /// The NAL units in Annex B.
    pub data: Vec<u8>,
    pub time: f64,
    /// The picture is decoded, since others refer to it, but the file's edit list hides it.
    pub is_hidden: bool,
}

/// One item of the input. All times are in seconds.
pub enum Demuxed {
    Picture(CodedPicture),
    Jpeg(Vec<u8>, f64),
    /// A frame that the reader has decoded itself.
    Frame(Frame),
    /// A packet of sound, and its time on the video's clock if that is known. The two clocks differ only in RTSP.
    Sound(AudioPacket, Option<f64>),
    /// A picture is damaged or missing.
    Lost(Error),
    End,
}

/// Why a reader cannot go on.
#[derive(Clone, Debug)]
pub enum ReadError {
    /// The input itself has failed, so no other reader would do better.
    Failed(Error),
    /// This reader cannot take the input, but the next one may.
    Unsupported(Error),
    /// The input needs a child that both reads and decodes it.
    NeedsDecodingChild(Error),
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type ReadResult<T> = Result<T, ReadError>;

pub trait Demuxer {
    fn info(&self) -> ContainerInfo;

    /// Waits for the next item. It fails soon after `ReaderContext::stop` is raised.
    fn next(&mut self, pool: &Pool) -> ReadResult<Demuxed>;
}

/// What a reader shares with the source that has started it.
#[derive(Clone)]
pub struct ReaderContext {
    pub plan: Arc<VideoPlan>,
    pub stop: Flag,
    /// What the reader is waiting for, and the log of its child if it has one.
    activity: Arc<Mutex<(String, Option<ChildLog>)>>,
}

impl ReaderContext {
    pub fn new(plan: Arc<VideoPlan>) -> Self {
        Self { plan, stop: Flag::default(), activity: Arc::default() }
    }

    pub fn set_activity(&self, activity: String, log: Option<&ChildLog>) {
        *lock(&self.activity) = (activity, log.cloned());
    }

    /// Says what the reader is waiting for, with its child's last words.
    pub fn describe_activity(&self) -> String {
        let (activity, log) = lock(&self.activity).clone();
        match log.map(|log| log.recent_messages()).filter(|words| !words.is_empty()) {
            Some(words) => format!("{activity}, and last said: {words}"),
            None => activity,
        }
    }
}

/// The error with which a reader or a decoder ends once its source has been dropped. Nobody sees it.
pub fn stopped() -> Error {
    Error::failed("the input has been closed")
}

/// The error for a `track=` that the input does not have.
pub fn no_such_track(wanted: usize, count: usize) -> Error {
    Error::failed(match count {
        0 => "it holds no video".to_owned(),
        1 => format!("it has only one video track, so there is no track {wanted}; tracks are numbered from 0"),
        _ => format!("it has {count} video tracks, numbered from 0, so there is no track {wanted}"),
    })
}
