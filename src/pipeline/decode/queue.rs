//! Hands good frames to the renderer in the order of their capture, while later packets are being decoded.
//!
//! It runs on the renderer's thread. It reads ahead only to keep the decoders busy, so a raw live frame is taken
//! from the capture at the last moment.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError, never, select};

use super::workers::DecodeWorkers;
use crate::base::error::{Error, Result};
use crate::capture::SourceInfo;
use crate::media::codec::Decoded;
use crate::media::frame::Frame;
use crate::media::picture::FrameInfo;
use crate::pipeline::capture::{CaptureQueue, Captured, Payload};
use crate::pipeline::deliver::PictureSubscriber;
use crate::pipeline::flow::Flow;
use crate::pipeline::shared::SharedState;
use crate::pipeline::threads::POLL_INTERVAL;

/// A looped input of unknown length is given up once it starts with this many bad frames.
const MAX_LEADING_BAD_FRAMES: u64 = 1000;
/// The renderer's loop keeps the watchdog fed while it waits for a decoder, so a hung decoder needs its own timeout.
const DECODE_TIMEOUT: Duration = Duration::from_secs(120);

/// A frame that is ready to be rendered.
pub struct ReadyFrame {
    pub info: FrameInfo,
    /// The subscribers that are due this frame.
    pub subscribers: Vec<PictureSubscriber>,
    /// There are no pixels for a repeat of the frame before, or for a frame that nobody wants.
    pub frame: Option<Frame>,
}

pub struct DecodeQueue {
    /// The name by which messages call the source.
    name: String,
    captured: CaptureQueue,
    workers: DecodeWorkers,
    flow: Flow,
    info: SourceInfo,
    shared: Arc<SharedState>,
    /// The frames in order. One that is still being decoded has the channel for its result beside it.
    pending: VecDeque<(ReadyFrame, Option<Receiver<Decoded>>)>,
    /// Empty lists of subscribers are kept for later frames, so that a frame allocates none.
    spare_lists: Vec<Vec<PictureSubscriber>>,
    /// Once the source has ended, this says how.
    source_result: Option<Result<()>>,
    good_frames: u64,
    /// The time at which the wait for the oldest packet's decoder began.
    waiting_since: Option<Instant>,
}

impl DecodeQueue {
    pub fn new(
        name: String,
        captured: CaptureQueue,
        workers: DecodeWorkers,
        flow: Flow,
        info: SourceInfo,
        shared: Arc<SharedState>,
    ) -> Self {
        Self {
            name,
            captured,
            workers,
            flow,
            info,
            shared,
            pending: VecDeque::new(),
            spare_lists: Vec::new(),
            source_result: None,
            good_frames: 0,
            waiting_since: None,
        }
    }

    /// Returns whether later frames may repeat an earlier one, which the renderer must then keep.
    pub fn repeats(&self) -> bool {
        self.info.still && self.flow.looped
    }

    /// Returns whether the last frame of a good run has been handed out.
    pub fn has_ended(&self) -> bool {
        let is_drained = self.pending.is_empty() && self.source_result == Some(Ok(())) && self.good_frames > 0;
        is_drained || Some(self.good_frames) == self.flow.frames
    }

    /// Returns the next good frame, or `None` if there is none yet. It waits for `POLL_INTERVAL` at most.
    pub fn next(&mut self) -> Result<Option<ReadyFrame>> {
        self.next_within(POLL_INTERVAL)
    }

    /// Returns whether the capture has given anything since the last frame that was handed out.
    pub fn has_more(&self) -> bool {
        !self.pending.is_empty() || !self.captured.receiver.is_empty()
    }

    /// Works like `next`, but waits for `timeout` at most.
    pub fn next_within(&mut self, timeout: Duration) -> Result<Option<ReadyFrame>> {
        self.read_ahead();
        if let Some(ready) = self.take_ready()? {
            self.good_frames += 1;
            if self.is_decoding() {
                // The decoder that has just come free works on while this frame is rendered.
                self.read_ahead();
            }
            return Ok(Some(ready));
        }
        if let Some(result) = self.source_result.clone().filter(|_| self.pending.is_empty()) {
            result?;
            return if self.good_frames > 0 { Ok(None) } else { Err(self.no_good_frame()) };
        }
        let max_bad = self.info.frames.unwrap_or(0).max(MAX_LEADING_BAD_FRAMES);
        if self.flow.looped && !self.info.live && self.good_frames == 0 && self.shared.stats.bad.get() > max_bad {
            return Err(self.no_good_frame());
        }
        self.wait(timeout).map(|()| None)
    }

    /// Keeps the memory of a frame's list of subscribers for a later frame.
    pub fn recycle(&mut self, mut subscribers: Vec<PictureSubscriber>) {
        subscribers.clear();
        self.spare_lists.push(subscribers);
    }

    fn is_decoding(&self) -> bool {
        self.pending.iter().any(|(_, decoding)| decoding.is_some())
    }

    fn wants_more(&self) -> bool {
        let waiting = self.pending.len();
        self.source_result.is_none()
            && waiting < self.workers.max_in_flight()
            && Some(self.good_frames + waiting as u64) != self.flow.frames
            && (waiting == 0 || self.is_decoding())
    }

    fn read_ahead(&mut self) {
        while self.wants_more() {
            match self.captured.receiver.try_recv() {
                Err(TryRecvError::Empty) => break,
                captured => self.accept(captured.ok()),
            }
        }
    }

    /// Queues a frame, and starts to decode it if somebody wants it. `None` means that the capture has ended.
    fn accept(&mut self, captured: Option<Captured>) {
        let Some(Ok((info, payload))) = captured else {
            self.source_result = Some(captured.transpose().map(drop));
            return;
        };
        let mut subscribers = self.spare_lists.pop().unwrap_or_default();
        if !matches!(payload, Payload::Skipped) {
            let is_due = |subscriber: &PictureSubscriber| subscriber.request.is_due(info).then(|| subscriber.clone());
            self.shared.subscribers.for_each(|subscriber| subscribers.extend(is_due(subscriber)));
        }
        // Until one frame has been decoded, nothing shows that the input is any good.
        let is_wanted = !subscribers.is_empty() || self.good_frames == 0 || self.shared.needs_every_frame();
        let (frame, decoding) = match payload {
            Payload::Frame(frame) => (Some(frame), None),
            Payload::Packet(packet) if is_wanted => (None, Some(self.workers.submit(packet))),
            Payload::Packet(_) | Payload::Repeat | Payload::Skipped => (None, None),
        };
        self.pending.push_back((ReadyFrame { info, subscribers, frame }, decoding));
    }

    /// Takes the oldest frame, if it is ready and good.
    fn take_ready(&mut self) -> Result<Option<ReadyFrame>> {
        if let Some((_, Some(decoding))) = self.pending.front() {
            match decoding.try_recv() {
                Ok(decoded) => self.complete_oldest(decoded)?,
                Err(_) if self.waiting_since.get_or_insert_with(Instant::now).elapsed() > DECODE_TIMEOUT => {
                    return Err(Error::failed("a JPEG decoder hangs; this is a bug in warpline, please report it"));
                }
                Err(_) => {}
            }
        }
        Ok(self.pending.pop_front_if(|(_, decoding)| decoding.is_none()).map(|(ready, _)| ready))
    }

    fn complete_oldest(&mut self, decoded: Decoded) -> Result<()> {
        let Some((oldest, _)) = self.pending.pop_front() else { return Ok(()) };
        self.waiting_since = None;
        match decoded {
            Decoded::Frame(frame) => self.pending.push_front((ReadyFrame { frame: Some(frame), ..oldest }, None)),
            Decoded::Damaged(error) if self.info.still => return Err(error.about(&self.name)),
            Decoded::Damaged(error) => self.shared.stats.count_bad(oldest.info.index, &error),
        }
        Ok(())
    }

    /// Takes in the next captured frame or decoded packet, if one comes within `timeout`.
    fn wait(&mut self, timeout: Duration) -> Result<()> {
        let decoding = self.pending.front().and_then(|(_, decoding)| decoding.clone()).unwrap_or_else(never);
        let captured = if self.wants_more() { self.captured.receiver.clone() } else { never() };
        select! {
            recv(decoding) -> decoded => decoded.map_or(Ok(()), |decoded| self.complete_oldest(decoded))?,
            recv(captured) -> captured => self.accept(captured.ok()),
            default(timeout) => {}
        }
        Ok(())
    }

    pub fn no_good_frame(&self) -> Error {
        Error::failed(match self.shared.stats.bad.get() {
            0 => "the input ended before its first frame; check that it is not empty".to_owned(),
            bad => format!("no good frame came, only {bad} bad; check that the input is whole and in a known format"),
        })
        .about(&self.name)
    }
}
