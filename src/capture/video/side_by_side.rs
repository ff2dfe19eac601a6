//! Joins two video tracks into one frame, as the two lenses of some 360° cameras are recorded.

use std::sync::Arc;

use super::source::VideoSource;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::capture::first_frame::decode_on_host;
use crate::capture::{ASSUMED_FPS, Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::media::codec::GpuVideoDecoders;
use crate::media::frame::{Frame, Heap, Pool};

/// A track has a frame that waits for its partner, one that waits to be taken, and one that is being decoded.
const FRAMES_PER_TRACK: usize = 3;

struct JoinedTrack {
    source: VideoSource,
    /// Each track has buffers of its own, so that the faster decoder cannot take them all.
    pool: Pool,
    waiting: Option<Frame>,
    has_ended: bool,
}

pub struct SideBySide {
    tracks: [JoinedTrack; 2],
    gpu: Option<Arc<dyn GpuVideoDecoders>>,
}

impl SideBySide {
    pub fn new(sources: [VideoSource; 2], gpu: Option<Arc<dyn GpuVideoDecoders>>) -> Self {
        let pool = || Pool::new(Arc::new(Heap), FRAMES_PER_TRACK);
        let track = |source| JoinedTrack { source, pool: pool(), waiting: None, has_ended: false };
        Self { tracks: sources.map(track), gpu }
    }

    fn failure(&self, cause: String) -> Error {
        Error::failed(format!("{cause}; track=0 or track=1 picks one")).about(&self.tracks[0].source.plan().logger.name)
    }

    /// Each track loops by itself, so two of different lengths would pair frames that do not belong together.
    fn check_loop(&self, frame_period: f64) -> Result<()> {
        match self.tracks.each_ref().map(|track| lock(&track.source.plan().findings).loop_period) {
            [Some(left), Some(right)] if (left - right).abs() > frame_period / 2.0 => {
                Err(self.failure(format!("tracks of {left:.3} s and {right:.3} s cannot be looped together")))
            }
            _ => Ok(()),
        }
    }

    /// Returns `None` if the pool has no free buffer.
    fn join(&self, mut halves: [&mut Frame; 2], pool: &Pool) -> Result<Option<Frame>> {
        let [left, right] = [&halves[0].layout, &halves[1].layout].map(|layout| *layout);
        if (left.size, left.format) != (right.size, right.format) {
            let [left, right] = [left, right].map(|layout| format!("{} {}", layout.size, layout.format.name()));
            return Err(self.failure(format!("two tracks must be alike to be joined, not {left} and {right}")));
        }
        if let Some(gpu) = self.gpu.as_ref().filter(|_| halves.iter().all(|half| half.buffer.is_on_device())) {
            return gpu.side_by_side(halves.map(|half| &*half)).map(Some);
        }
        let layout = left.doubled_in_width()?;
        let Some(mut buffer) = pool.take(layout.byte_len(), POLL_INTERVAL)? else { return Ok(None) };
        for (side, half) in halves.iter_mut().enumerate() {
            half.buffer.fetch()?;
            for (to, from) in layout.rows().zip(half.layout.rows()) {
                buffer[to.start + side * from.len()..][..from.len()].copy_from_slice(&half.buffer[from]);
            }
        }
        Ok(Some(Frame::new(layout, buffer)))
    }
}

impl Source for SideBySide {
    fn info(&self) -> SourceInfo {
        let [left, right] = self.tracks.each_ref().map(|track| track.source.info());
        SourceInfo { frames: left.frames.zip(right.frames).map(|(left, right)| left.min(right)), ..left }
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        for track in self.tracks.iter_mut().filter(|track| track.waiting.is_none() && !track.has_ended) {
            match track.source.next(&track.pool)? {
                Capture::Raw(frame) => track.waiting = Some(frame),
                Capture::Packet(packet) => match decode_on_host(&packet) {
                    Ok(frame) => track.waiting = Some(frame),
                    Err(error) => return Ok(Capture::Bad(error)),
                },
                Capture::End => track.has_ended = true,
                other => return Ok(other),
            }
        }
        if let Some(ended) = self.tracks.iter().position(|track| track.has_ended) {
            if let Some(frame) = self.tracks[1 - ended].waiting.take() {
                let when = frame.time.map(|time| format!(" from {time:.3} s on")).unwrap_or_default();
                let text = format!("track {ended} is the shorter, so the other track's frames{when} are left out");
                self.tracks[0].source.plan().warn(text);
            }
            return Ok(Capture::End);
        }
        let frame_period = self.info().fps.unwrap_or(ASSUMED_FPS).recip();
        self.check_loop(frame_period)?;
        let [Some(mut left), Some(mut right)] = self.tracks.each_mut().map(|track| track.waiting.take()) else {
            return Ok(Capture::Idle);
        };
        let lead = left.time.zip(right.time).map_or(0.0, |(left, right)| left - right);
        if lead.abs() > frame_period / 2.0 {
            let (later, frame) = if lead > 0.0 { (0, left) } else { (1, right) };
            self.tracks[later].waiting = Some(frame);
            return Ok(Capture::Bad(Error::failed("only one of the two tracks has a frame at this time")));
        }
        let Some(joined) = self.join([&mut left, &mut right], pool)? else {
            (self.tracks[0].waiting, self.tracks[1].waiting) = (Some(left), Some(right));
            return Ok(Capture::Idle);
        };
        Ok(Capture::Raw(Frame { time: left.time, pixel_aspect: left.pixel_aspect, ..joined }))
    }
}
