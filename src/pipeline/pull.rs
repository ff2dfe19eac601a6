//! Runs only the capture and decode stages, for a caller that takes each frame when it is ready for one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::decode::{DecodeQueue, ReadyFrame};
use super::deliver::{RenderedView, Subscription};
use super::flow::Flow;
use super::input::{self, MAX_DECODERS};
use super::shared::SharedState;
use super::state::scene::{Scene, Subject};
use super::threads::{POLL_INTERVAL, StageThreads};
use crate::backend::{Backend, Processor};
use crate::base::error::Result;
use crate::base::sync::Flag;
use crate::capture::Source;
use crate::media::frame::Frame;
use crate::media::picture::{Encoding, FrameInfo};

/// A camera that starts with this many bad frames is given up. A long wait for a keyframe takes fewer.
const MAX_LEADING_BAD_FRAMES: u64 = 300;

/// The outcome of waiting for a frame.
#[allow(clippy::large_enum_variant, reason = "a box would be an allocation for each frame")]
pub enum Pulled {
    Frame(FrameInfo, Frame),
    TimedOut,
    End,
}

/// Dropping this closes the source, and waits for the threads to end.
pub struct PullInput {
    // Dropping the queue ends the capture and the decoders, so it must come before their threads.
    frames: DecodeQueue,
    threads: JoinedThreads,
    shared: Arc<SharedState>,
    is_live: bool,
    has_started: bool,
    /// A frame that was taken and put back.
    kept: Option<(FrameInfo, Frame)>,
    /// The stages read and decode only the frames that some subscriber is due.
    _demand: Subscription<RenderedView>,
}

struct JoinedThreads(StageThreads, Flag);

impl Drop for JoinedThreads {
    fn drop(&mut self) {
        self.1.raise();
        self.0.wait(|| Ok(()));
    }
}

impl PullInput {
    /// `name` is how messages call the source.
    pub fn start(
        name: String,
        source: Box<dyn Source>,
        jpeg_decoder: Option<Processor>,
        backend: &dyn Backend,
        scene: Scene,
        flow: Flow,
    ) -> Result<Self> {
        let (shared, stop) = (Arc::new(SharedState::new(scene, flow.fps)), Flag::default());
        let mut threads = JoinedThreads(StageThreads::new(stop.clone(), source.info().close_time), stop);
        let (capturer, frames) = input::prepare(name, source, jpeg_decoder, backend, flow, &mut threads.0, &shared)?;
        let _demand = shared.watch(Subject::PREVIEW, Encoding::Rgb, None);
        threads.0.spawn("capture", move || capturer.run())?;
        Ok(Self { frames, threads, shared, is_live: flow.live, has_started: false, kept: None, _demand })
    }

    /// Returns the next frame of a file, or the newest of a camera. Without a deadline it waits for as long as it takes.
    pub fn next(&mut self, deadline: Option<Instant>) -> Result<Pulled> {
        let left = || deadline.map_or(POLL_INTERVAL, |deadline| deadline.saturating_duration_since(Instant::now()));
        // Frames that were decoded while the caller was busy are stale, if a camera has sent more since.
        let mut stale = if self.is_live { MAX_DECODERS + 1 } else { 0 };
        let mut is_last_try = false;
        loop {
            if (stale == 0 || !self.frames.has_more())
                && let Some((info, frame)) = self.kept.take()
            {
                return Ok(Pulled::Frame(info, frame));
            }
            self.threads.0.check()?;
            if self.frames.has_ended() {
                return Ok(self.kept.take().map_or(Pulled::End, |(info, frame)| Pulled::Frame(info, frame)));
            }
            let wait = left().min(POLL_INTERVAL);
            match self.frames.next_within(wait)? {
                Some(ReadyFrame { info, subscribers, frame }) => {
                    self.frames.recycle(subscribers);
                    self.shared.health.count_frame(info.fps, None);
                    (self.kept, self.has_started) = (frame.map(|frame| (info, frame)), true);
                    stale = stale.saturating_sub(1);
                }
                None if self.is_live && !self.has_started && self.shared.stats.bad.get() > MAX_LEADING_BAD_FRAMES => {
                    return Err(self.frames.no_good_frame());
                }
                // The wait may have brought a frame, which only the next call hands out.
                None if wait == Duration::ZERO && std::mem::replace(&mut is_last_try, true) => {
                    return Ok(self.kept.take().map_or(Pulled::TimedOut, |(info, frame)| Pulled::Frame(info, frame)));
                }
                // A frame that has to be waited for is fresh.
                None => stale = usize::from(self.kept.is_some() && stale > 0),
            }
        }
    }

    /// Makes a frame the next one again.
    pub fn put_back(&mut self, info: FrameInfo, frame: Frame) {
        self.kept = Some((info, frame));
    }

    /// Returns why no frames come, if that is known.
    pub fn trouble(&self) -> Option<String> {
        self.shared.health.status().trouble
    }

    /// Returns how often a camera has come back after it was lost.
    pub fn reconnects(&self) -> u64 {
        self.shared.stats.reconnects.get()
    }
}
