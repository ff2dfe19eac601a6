//! Places the scene's lens on each frame, and decides what happens when it does not suit the frame's size.

use crate::base::error::{ErrorKind, Result};
use crate::media::frame::Frame;
use crate::optics::calibration::{LensSpec, LensTracker};
use crate::optics::geometry::Camera;
use crate::pipeline::state::health::InputHealth;

pub struct LensPlacement {
    lens: LensSpec,
    tracker: LensTracker,
    /// A lens that does not suit a frame ends a job. It never ends a service, nor any run after a reload.
    is_mismatch_fatal: bool,
    /// The lens as it lies on the latest frame that it suited.
    pub camera: Option<Camera>,
}

impl LensPlacement {
    pub fn new(lens: &LensSpec, is_mismatch_fatal: bool) -> Self {
        Self { lens: lens.clone(), tracker: LensTracker::new(lens.clone()), is_mismatch_fatal, camera: None }
    }

    /// Returns `None` if the lens does not suit the frame, which is then skipped.
    pub fn place(&mut self, lens: &LensSpec, frame: &mut Frame, health: &InputHealth) -> Result<Option<Camera>> {
        if *lens != self.lens {
            *self = Self { camera: self.camera, ..Self::new(lens, false) };
        }
        // A job must not depend on timing, and before the first frame no view is running yet.
        match self.tracker.camera(frame, self.is_mismatch_fatal || self.camera.is_none()) {
            Err(error) if error.kind() == ErrorKind::Invalid && !self.is_mismatch_fatal => {
                if health.set_unfit_lens(Some(error.to_string())) {
                    log::error!("{error}. Frames are skipped until their size changes or a reload mends the lens");
                }
                Ok(None)
            }
            camera => {
                self.camera = Some(camera?);
                health.set_unfit_lens(None);
                health.set_placed(lens, self.camera);
                Ok(self.camera)
            }
        }
    }
}
