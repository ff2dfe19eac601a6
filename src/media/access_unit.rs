//! One encoded picture, as it goes from an encoder to a container.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::frame::{Size, Timestamp};

/// At most this many delivered access units are tracked, to use their memory again.
const MAX_TRACKED_UNITS: usize = 256;

/// One encoded picture. Access units are shown in the order in which they come, since there are no B-frames.
#[derive(Clone, Debug)]
pub struct AccessUnit {
    /// The NAL units, without start codes or delimiters. Those of a keyframe begin with the SPS and the PPS.
    pub nals: Vec<Bytes>,
    pub is_key: bool,
    pub meta: FrameMeta,
}

/// What is known of a picture before it is encoded.
#[derive(Clone, Copy, Debug)]
pub struct FrameMeta {
    /// The timestamp, which rises with every picture from any start. It follows the source's clock if there is one,
    /// and otherwise the time of capture.
    pub time: Duration,
    /// The frame's time on its source's clock, in seconds, if it has one. Sound is placed by it.
    pub source_time: Option<f64>,
    pub captured: Timestamp,
    pub size: Size,
    /// The frame rate that the stream is expected to have.
    pub fps: f64,
    /// This is false for the "no signal" picture.
    pub signal: bool,
}

impl FrameMeta {
    /// Describes a picture that this process has just made up, as for a trial.
    pub fn generated(time: Duration, size: Size, fps: f64) -> Self {
        Self { time, source_time: None, captured: Timestamp::now(), size, fps, signal: true }
    }
}

impl AccessUnit {
    pub fn byte_len(&self) -> usize {
        self.nals.iter().map(Bytes::len).sum()
    }
}

/// Reuses the access units that subscribers have released, so that an encoder allocates none in the steady state.
#[derive(Default)]
pub struct AccessUnitPool {
    /// The units that subscribers may still hold, oldest first.
    delivered: VecDeque<Arc<AccessUnit>>,
    spare: Vec<Arc<AccessUnit>>,
}

impl AccessUnitPool {
    /// Takes back the released units. That drops their NAL units, so the encoder can use those buffers again.
    pub fn reclaim(&mut self) {
        while let Some(unit) = self.delivered.front_mut().and_then(Arc::get_mut) {
            unit.nals.clear();
            self.spare.extend(self.delivered.pop_front());
        }
    }

    /// Moves `nals` into an access unit.
    pub fn share(&mut self, nals: &mut Vec<Bytes>, is_key: bool, meta: FrameMeta) -> Arc<AccessUnit> {
        let mut shared = self.spare.pop().unwrap_or_else(|| Arc::new(AccessUnit { nals: Vec::new(), is_key, meta }));
        let unit = Arc::make_mut(&mut shared);
        (unit.is_key, unit.meta) = (is_key, meta);
        unit.nals.append(nals);
        self.delivered.push_back(shared.clone());
        // A unit that a stalled subscriber holds must not keep all the later ones alive.
        if self.delivered.len() > MAX_TRACKED_UNITS {
            self.delivered.pop_front();
        }
        shared
    }
}
