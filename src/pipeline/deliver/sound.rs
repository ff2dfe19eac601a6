//! Puts the input's sound between a view's encoded pictures, on their clock.

use std::sync::Arc;

use crate::media::audio::{AudioBus, AudioCodecs, AudioFormat, AudioPacket, AudioQueue};
use crate::media::h264::FrameMeta;

/// Sound from before the first picture is left out. The log says so if a file has more than this many seconds of it.
const MAX_UNMENTIONED_LEAD: f64 = 0.25;

/// One consumer's place in the sound. Each packet that it gives has its time on the clock of `FrameMeta::time`.
pub struct SoundCursor {
    queue: AudioQueue,
    /// The latest picture that has a time on the source's clock.
    latest: Option<FrameMeta>,
    /// The time of the first such picture, on the source's clock.
    start: f64,
    /// The input is a file, whose sound the user expects to get whole.
    is_file: bool,
}

impl SoundCursor {
    pub fn new(bus: &Arc<AudioBus>, codecs: AudioCodecs, is_file: bool) -> Self {
        Self { queue: bus.subscribe(codecs), latest: None, start: 0.0, is_file }
    }

    pub fn format(&self) -> Option<AudioFormat> {
        self.queue.format()
    }

    /// Waits until the sound up to a picture has come, so that none of it is left for the next segment.
    pub fn wait_for(&self, picture: &FrameMeta) {
        if let Some(time) = picture.source_time.filter(|_| self.latest.is_some()) {
            self.queue.wait_for(time, !self.is_file);
        }
    }

    /// Moves on to a picture, and returns the sound that goes before it. The first picture has none.
    pub fn advance_to(&mut self, picture: &FrameMeta) -> impl Iterator<Item = AudioPacket> {
        let is_first = self.latest.is_none();
        self.latest = picture.source_time.map(|_| *picture);
        self.start = picture.source_time.filter(|_| is_first).unwrap_or(self.start);
        self.following(if is_first { f64::NEG_INFINITY } else { 0.0 })
    }

    /// Returns the sound that is due while no picture comes from a live input.
    pub fn until_now(&self) -> impl Iterator<Item = AudioPacket> {
        self.following(self.latest.map_or(0.0, |latest| latest.captured.monotonic.elapsed().as_secs_f64()))
    }

    /// Returns the sound that goes with the last picture or, if the input has reached its end, all that is left.
    pub fn rest(&self, has_input_ended: bool) -> impl Iterator<Item = AudioPacket> {
        let seconds = if has_input_ended { f64::INFINITY } else { self.latest.map_or(0.0, |last| last.fps.recip()) };
        if let Some(time) = self.latest.and_then(|last| last.source_time).filter(|_| self.is_file) {
            self.queue.wait_for(time + seconds, false);
        }
        self.following(seconds)
    }

    /// Returns the packets that start less than `seconds` after the latest picture.
    fn following(&self, seconds: f64) -> impl Iterator<Item = AudioPacket> {
        let times = self.latest.and_then(|latest| Some((latest.source_time?, latest.time.as_secs_f64())));
        std::iter::from_fn(move || {
            let (source_time, stream_time) = times?;
            loop {
                let packet = self.queue.pop_before(source_time + seconds)?;
                // The packet that ends as the first picture begins is kept, since an AAC decoder needs it to start.
                if packet.end() > self.start - 1e-4 {
                    return Some(AudioPacket { time: packet.time - source_time + stream_time, ..packet });
                } else if self.is_file && packet.end() < self.start - MAX_UNMENTIONED_LEAD {
                    self.queue.warn_once("the sound from before the first picture is left out");
                }
            }
        })
    }
}
