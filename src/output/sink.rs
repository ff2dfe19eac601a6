//! The two traits of an output: `Sink` takes pictures, and `VideoSink` takes H.264 and sound.

use std::time::Duration;

use crate::base::error::Result;
use crate::media::audio::{AudioCodecs, AudioFormat, AudioPacket};
use crate::media::h264::AccessUnit;
use crate::media::picture::{FrameInfo, Picture};

/// Takes the pictures of one view, in one encoding.
pub trait Sink: Send {
    /// Checks that the format can hold this picture. An error here ends this output, and no other.
    fn check(&mut self, _picture: &Picture) -> Result<()> {
        Ok(())
    }

    /// An error ends the run, so with a live input a sink rides out what it can.
    fn write(&mut self, picture: &Picture, frame: &FrameInfo) -> Result<()>;

    /// Counts pictures that were lost before they reached this sink.
    fn skipped(&mut self, pictures: u64);

    /// Flushes the output and leaves it whole.
    fn finish(&mut self) -> Result<()>;
}

/// Takes one view as H.264. The first unit is a keyframe, and so is the first after any gap or change of size.
pub trait VideoSink: Send {
    /// An error ends the run, so with a live input a sink rides out what it can.
    fn write(&mut self, unit: &AccessUnit) -> Result<()>;

    /// Returns the kinds of sound that this sink can hold, if any.
    fn sound_codecs(&self) -> Option<AudioCodecs> {
        None
    }

    /// Says, before each keyframe, what sound will go with the pictures from there on.
    fn expect_sound(&mut self, _format: Option<AudioFormat>) {}

    /// Takes sound, whose time is on the clock of the pictures. It comes before the first picture that is later than it.
    fn write_sound(&mut self, _packet: &AudioPacket) -> Result<()> {
        Ok(())
    }

    /// Returns how far this sink may fall behind a live input before it skips to the next keyframe.
    fn lag(&self) -> Duration;

    /// Counts pictures that were lost before they reached this sink.
    fn skipped(&mut self, units: u64);

    /// Returns whether the sink could go on at once if it had a keyframe. The pipeline then asks the encoder for one.
    fn awaits_keyframe(&self) -> bool {
        false
    }

    /// The pipeline calls this a few times a second while a live input brings no units.
    fn idle(&mut self) {}

    /// Flushes the output and leaves it whole.
    fn finish(&mut self) -> Result<()>;
}
