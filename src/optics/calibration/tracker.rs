//! Keeps the camera up to date during a run, as the frame size changes or `auto` finds the image circle.

use super::auto::CircleSearch;
use super::{LensSource, LensSpec};
use crate::base::error::Result;
use crate::media::frame::Frame;
use crate::optics::geometry::Camera;

/// Resolves a lens for each frame of a run, and caches the result.
pub struct LensTracker {
    spec: LensSpec,
    /// The cached camera for frames of the latest size.
    camera: Option<Camera>,
    search: CircleSearch,
}

impl LensTracker {
    pub fn new(spec: LensSpec) -> Self {
        Self { spec, camera: None, search: CircleSearch::default() }
    }

    /// Returns the camera for a frame, and logs what was found or assumed whenever that changes. An `auto` lens may
    /// copy the frame from the GPU to examine it.
    pub fn camera(&mut self, frame: &mut Frame) -> Result<Camera> {
        let size = frame.layout.size;
        let cached = self.camera.filter(|camera| camera.frame_size == size);
        if cached.is_none() {
            log::debug!("frames are {size}");
            self.search = CircleSearch::default();
            if (frame.pixel_aspect - 1.0).abs() > 0.01 && self.spec.origin().is_none() {
                let aspect = frame.pixel_aspect;
                log::warn!(
                    "lens: the input's pixels are {aspect:.3} times as wide as they are high; give fx and fy to allow for it"
                );
            }
        }
        let camera = match (&self.spec.0, cached) {
            (LensSource::Auto(auto), _) => {
                let before = self.search.circle();
                if self.search.wants(frame) {
                    frame.buffer.fetch()?;
                    self.search.examine(frame);
                }
                let circle = self.search.circle();
                if let Some(camera) = cached.filter(|_| circle == before) {
                    return Ok(camera);
                }
                let level = if circle.is_some() { log::Level::Info } else { log::Level::Warn };
                log::log!(level, "lens: {}", auto.outcome(circle, size));
                Camera::new(auto.lens(circle, size), size)
            }
            (_, Some(camera)) => camera,
            (_, None) => {
                let camera = self.spec.resolve(size).map_err(|error| error.about("lens"))?;
                if let Some(warning) = self.spec.warning_for(size) {
                    log::warn!("lens: {warning}");
                }
                camera
            }
        };
        Ok(*self.camera.insert(camera))
    }
}
