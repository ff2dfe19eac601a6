//! Joins two video tracks into one frame, as the two lenses of some 360° cameras are recorded.

use std::sync::Arc;

use super::source::VideoSource;
use crate::base::error::{Error, Result};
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
}

pub struct SideBySide {
    tracks: [JoinedTrack; 2],
    gpu: Option<Arc<dyn GpuVideoDecoders>>,
}

impl SideBySide {
    pub fn new(sources: [VideoSource; 2], gpu: Option<Arc<dyn GpuVideoDecoders>>) -> Self {
        let track = |source| JoinedTrack { source, pool: Pool::new(Arc::new(Heap), FRAMES_PER_TRACK), waiting: None };
        Self { tracks: sources.map(track), gpu }
    }

    /// Returns `None` if the pool has no free buffer.
    fn join(&self, mut halves: [&mut Frame; 2], pool: &Pool) -> Result<Option<Frame>> {
        let [left, right] = [&halves[0].layout, &halves[1].layout].map(|layout| *layout);
        if (left.size, left.format) != (right.size, right.format) {
            let [left, right] = [left, right].map(|layout| format!("{} {}", layout.size, layout.format.name()));
            return Err(Error::failed(format!("track=both needs two alike tracks, not {left} and {right}; pick one")));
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
        self.tracks[0].source.info()
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        for JoinedTrack { source, pool, waiting } in self.tracks.iter_mut().filter(|track| track.waiting.is_none()) {
            match source.next(pool)? {
                Capture::Raw(frame) => *waiting = Some(frame),
                other => return Ok(other),
            }
        }
        let [Some(mut left), Some(mut right)] = self.tracks.each_mut().map(|track| track.waiting.take()) else {
            return Ok(Capture::Idle);
        };
        let lead = left.time.zip(right.time).map_or(0.0, |(left, right)| left - right);
        if lead.abs() * self.info().fps.unwrap_or(ASSUMED_FPS) > 0.5 {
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
