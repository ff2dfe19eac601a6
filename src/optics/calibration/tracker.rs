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
    /// The pixel aspect of the frames that `camera` is for.
    pixel_aspect: f64,
    search: CircleSearch,
}

impl LensTracker {
    pub fn new(spec: LensSpec) -> Self {
        Self { spec, camera: None, pixel_aspect: 1.0, search: CircleSearch::default() }
    }

    /// Returns the camera for a frame, and logs what was found or assumed whenever that changes. An `auto` lens may
    /// copy the frame from the GPU to examine it.
    pub fn camera(&mut self, frame: &mut Frame) -> Result<Camera> {
        let (size, aspect) = (frame.layout.size, frame.credible_pixel_aspect());
        let cached = self.camera.filter(|camera| camera.frame_size == size && self.pixel_aspect == aspect);
        if cached.is_none() {
            log::debug!("frames are {size}");
            self.search = CircleSearch::default();
            (self.camera, self.pixel_aspect) = (None, aspect);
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
                let level = if self.search.is_sure() { log::Level::Info } else { log::Level::Warn };
                log::log!(level, "lens: {}", auto.outcome(circle, size, aspect));
                Camera::new(auto.lens(circle, size, aspect), size)
            }
            (_, Some(camera)) => camera,
            (_, None) => {
                let camera = self.spec.resolve_squeezed(size, aspect).map_err(|error| error.about("lens"))?;
                if let Some(warning) = self.spec.warning_for(size) {
                    log::warn!("lens: {warning}");
                }
                if let Some((level, message)) = self.spec.aspect_message(aspect) {
                    log::log!(level, "lens: {message}");
                }
                camera
            }
        };
        Ok(*self.camera.insert(camera))
    }
}
