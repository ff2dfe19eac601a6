//! Says at what pace frames pass through the pipeline, and when a run ends.

use std::time::Duration;

use crate::capture::{ASSUMED_FPS, SourceInfo};

/// The pace and the length of a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    /// In a live run the newest frame wins, and nobody waits for a slow output. In any other, no frame is lost.
    pub live: bool,
    /// This rate paces a source that can wait, and thins out the frames of one that cannot.
    pub fps: Option<f64>,
    /// The user has set `fps`, so a file's frames get their times from it and not from the file.
    pub is_retimed: bool,
    /// `fps` only gives the frames their times, and the run goes as fast as it can.
    pub is_unpaced: bool,
    /// The run ends after this many good frames.
    pub frames: Option<u64>,
    /// The source starts again when it reaches its end.
    pub looped: bool,
    /// The run fails once no good frame has come for this long.
    pub exit_after: Option<Duration>,
    /// A server offers the views to clients, so the run is of use even if it has no output.
    pub served: bool,
}

impl Flow {
    /// Returns whether the input is live and has no set end. Outputs then ride out faults, and lose frames if slow.
    pub fn is_endless(self) -> bool {
        self.live && self.frames.is_none()
    }

    /// Returns whether the run is a service, which reports a view's failure and goes on. A file that is served in a
    /// loop is one too. Any other run is a job, whose outputs must be whole.
    pub fn is_service(self) -> bool {
        self.is_endless() || (self.looped && self.served && self.frames.is_none())
    }

    /// Returns how many frames a second leave the capture stage.
    pub(super) fn rate(self, info: SourceInfo) -> f64 {
        match (self.fps, info.fps) {
            (Some(wanted), Some(own)) if info.live => wanted.min(own),
            (wanted, own) => wanted.or(own).unwrap_or(ASSUMED_FPS),
        }
    }
}
