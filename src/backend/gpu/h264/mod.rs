//! Encodes H.264 with our own kernels.
#![allow(dead_code)]

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::driver::{Device, Module};
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::media::h264::encoder::H264Settings;
use crate::media::picture::Picture;

/// The state of one H.264 stream: its reference picture, its rate control and its last coded picture.
pub struct StreamEncoder {
    size: Size,
}

impl StreamEncoder {
    /// `fps` is only the expected rate: rate control and the keyframe interval follow each picture's time.
    pub fn new(_device: &Arc<Device>, _settings: &H264Settings, size: Size, _fps: f64) -> Result<Self> {
        Ok(Self { size })
    }

    /// Returns whether this stream can go on with pictures of this size and rate.
    pub fn suits(&self, size: Size, _fps: f64) -> bool {
        size == self.size
    }

    /// Makes the next picture a keyframe.
    pub fn request_keyframe(&mut self) {}

    /// Appends the NAL units of the picture that was last encoded, and returns whether it is a keyframe.
    pub fn append_nals(&mut self, _nals: &mut Vec<Bytes>) -> bool {
        false
    }

    /// Returns why the stream cannot keep to its bitrate, once each time that this begins.
    pub fn take_warning(&mut self) -> Option<String> {
        None
    }
}

/// One picture to encode. It is packed NV12 in a `DeviceFrame`, with the colours of `Encoding::Nv12`.
pub struct EncodeJob {
    pub stream: Box<StreamEncoder>,
    pub picture: Arc<Picture>,
    pub time: Duration,
}

/// Encodes pictures of any number of streams with shared launches and one wait.
pub struct BatchEncoder;

impl BatchEncoder {
    pub fn new(_device: &Arc<Device>, _module: &Arc<Module>) -> Result<Self> {
        Ok(Self)
    }

    /// After an error, none of the jobs' streams can be used again. The error is fatal if the context is poisoned.
    pub fn encode(&mut self, _jobs: &mut [EncodeJob]) -> Result<()> {
        Err(Error::failed("the encoder's kernels are missing"))
    }
}
