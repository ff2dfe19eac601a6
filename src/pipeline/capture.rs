//! Stage 1: takes frames and packets from the source, at the right pace, and queues them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, SendTimeoutError, Sender};

use super::flow::Flow;
use super::rate::RateEstimator;
use super::shared::SharedState;
use super::threads::POLL_INTERVAL;
use super::timing::{FrameDecimator, Pacer};
use crate::base::error::Result;
use crate::base::sync::Flag;
use crate::capture::{ASSUMED_FPS, Capture, Source, SourceInfo};
use crate::media::frame::{Frame, Pool, Timestamp};
use crate::media::packet::Packet;
use crate::media::picture::FrameInfo;

/// This many frames of a finite input may wait to be decoded. Of a live input, only the newest frame waits.
pub const QUEUE_LENGTH: usize = 2;

/// The content of one captured frame.
pub enum Payload {
    Frame(Frame),
    Packet(Packet),
    /// The source is a still picture, and this frame repeats the one before.
    Repeat,
    /// The source did not read the pixels, because nobody wanted them.
    Skipped,
}

impl Payload {
    fn captured(&self) -> Option<Timestamp> {
        match self {
            Self::Frame(frame) => frame.captured,
            Self::Packet(packet) => packet.captured,
            Self::Repeat | Self::Skipped => None,
        }
    }

    /// Returns the time on the source's own clock, if it has one.
    fn time(&self) -> Option<f64> {
        match self {
            Self::Frame(frame) => frame.time,
            Self::Packet(packet) => packet.time,
            Self::Repeat | Self::Skipped => None,
        }
    }
}

/// A failure of the source is queued behind its frames, so that those are still written.
pub type Captured = Result<(FrameInfo, Payload)>;

/// The receiving end of the capture's queue. Dropping it ends the capture.
pub struct CaptureQueue {
    pub receiver: Receiver<Captured>,
    dropped: Flag,
}

impl Drop for CaptureQueue {
    fn drop(&mut self) {
        self.dropped.raise();
    }
}

pub struct Capturer {
    source: Box<dyn Source>,
    pool: Pool,
    flow: Flow,
    shared: Arc<SharedState>,
    sender: Sender<Captured>,
    /// Through this second receiver, a live frame is taken out of the queue again when a newer one has come.
    stale: Receiver<Captured>,
    /// This flag is raised when the next stage has ended.
    stop: Flag,
    rate: RateEstimator,
}

impl Capturer {
    pub fn new(source: Box<dyn Source>, pool: Pool, flow: Flow, shared: Arc<SharedState>) -> (Self, CaptureQueue) {
        let (sender, stale) = crossbeam_channel::bounded(if flow.live { 1 } else { QUEUE_LENGTH });
        let stop = Flag::default();
        let queue = CaptureQueue { receiver: stale.clone(), dropped: stop.clone() };
        (Self { source, pool, flow, shared, sender, stale, stop, rate: RateEstimator::default() }, queue)
    }

    pub fn run(mut self) -> Result<()> {
        if let Err(error) = self.capture() {
            self.send(Err(error));
        }
        // The last of the sound must be with the outputs before the closing of the queue lets them finish.
        drop(self.source);
        self.shared.sound.finish();
        Ok(())
    }

    fn capture(&mut self) -> Result<()> {
        let (info, start) = (self.source.info(), Instant::now());
        let (pace, mut pacer, mut last_time) =
            (self.flow.fps.filter(|_| !info.live && !self.flow.is_unpaced), Pacer::default(), None);
        let (thin_to, mut decimator) = (self.flow.fps.filter(|_| info.live), None);
        // A packet may turn out to be damaged, so only other frames count towards `flow.frames` here.
        let (mut next_index, mut known_good) = (0, 0);
        while !self.stop.is_raised() && (self.flow.live || Some(known_good) != self.flow.frames) {
            self.shared.stats.capture_rounds.add(1);
            let index = next_index;
            let payload = if info.still && self.flow.looped && index > 0 {
                Payload::Repeat
            } else {
                match if self.needs_pixels() { self.source.next(&self.pool)? } else { self.source.skip(&self.pool)? } {
                    Capture::Raw(frame) => Payload::Frame(frame),
                    Capture::Packet(packet) => Payload::Packet(packet),
                    Capture::Skipped => Payload::Skipped,
                    Capture::Absent(cause) => {
                        self.shared.health.set_lost(cause.to_string());
                        continue;
                    }
                    Capture::Waiting(cause) => {
                        self.shared.health.set_waiting(cause.to_string());
                        continue;
                    }
                    Capture::Bad(error) if info.still => return Err(error),
                    Capture::Bad(error) => {
                        self.shared.stats.count_bad(index, &error);
                        next_index += 1;
                        continue;
                    }
                    Capture::Idle => continue,
                    Capture::End => break,
                }
            };
            if self.shared.health.set_connected() {
                self.shared.stats.reconnects.add(1);
            }
            next_index += 1;
            known_good += u64::from(!matches!(payload, Payload::Packet(_)));
            let time = payload.time().filter(|_| !self.flow.is_retimed);
            if let Some(fps) = pace {
                let step = time.zip(last_time).map_or(fps.recip(), |(time, last): (f64, f64)| time - last);
                self.sleep_until(pacer.due(Instant::now(), step));
            }
            last_time = time;
            let frame = self.frame_info(index, payload.captured(), time, start);
            let new_decimator = |fps| FrameDecimator::new(fps, self.source.info().fps.unwrap_or(ASSUMED_FPS));
            if thin_to.is_none_or(|fps| decimator.get_or_insert_with(|| new_decimator(fps)).keeps(frame.seconds)) {
                if self.flow.live && self.stale.try_recv().is_ok() && !self.stop.is_raised() {
                    self.shared.stats.dropped.add(1);
                }
                self.send(Ok((frame, payload)));
            }
        }
        Ok(())
    }

    /// Pixels are read for subscribers, for measured views, and once to place the lens on the frame.
    fn needs_pixels(&self) -> bool {
        let SharedState { subscribers, scene, health, .. } = &*self.shared;
        !subscribers.is_empty() || scene.is_measured() || health.status().camera.is_none()
    }

    fn frame_info(&mut self, index: u64, captured: Option<Timestamp>, time: Option<f64>, start: Instant) -> FrameInfo {
        // The rate is read for each frame, since a pipe may tell it no sooner than with its first one.
        let (mut captured, mut info) = (captured.unwrap_or_else(Timestamp::now), self.source.info());
        let seconds = match time {
            Some(time) => time.max(0.0),
            None if self.flow.live => captured.monotonic.saturating_duration_since(start).as_secs_f64(),
            None => index as f64 / self.flow.rate(info),
        };
        let fps = if info.live || time.is_some() {
            info = SourceInfo { fps: self.rate.update(seconds, info.fps, info.live), ..info };
            if info.live { self.flow.rate(info) } else { info.fps.unwrap_or(ASSUMED_FPS) }
        } else {
            self.flow.rate(info)
        };
        let date = info.date.and_then(|date| date.checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        captured.wall = date.unwrap_or(captured.wall);
        FrameInfo { index, captured, seconds, has_source_time: time.is_some(), fps }
    }

    fn sleep_until(&self, due: Instant) {
        while let Some(left) = due.checked_duration_since(Instant::now()).filter(|_| !self.stop.is_raised()) {
            self.shared.stats.capture_rounds.add(1);
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
    }

    fn send(&self, mut captured: Captured) {
        while !self.stop.is_raised() {
            self.shared.stats.capture_rounds.add(1);
            match self.sender.send_timeout(captured, POLL_INTERVAL) {
                Err(SendTimeoutError::Timeout(unsent)) => captured = unsent,
                _ => return,
            }
        }
    }
}
