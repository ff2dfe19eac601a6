//! Keeps the camera up to date during a run, as the frame size changes, `auto` finds the image circle or a seam is fitted.

use super::auto::CircleSearch;
use super::seam::{SeamSearch, seam_outcome};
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
    /// The search for a dual fisheye's seam, until that has been fitted.
    seam: Option<SeamSearch>,
    has_reported_seam: bool,
}

impl LensTracker {
    pub fn new(spec: LensSpec) -> Self {
        Self {
            spec,
            camera: None,
            pixel_aspect: 1.0,
            search: CircleSearch::default(),
            seam: None,
            has_reported_seam: false,
        }
    }

    /// Returns the camera for a frame, and logs what was found or assumed whenever that changes. An `auto` or a
    /// `dual` lens may copy the frame from the GPU to examine it. Unless the caller `can_wait` for a fraction of a second, a
    /// seam is fitted on another thread, and a later frame gets the result.
    pub fn camera(&mut self, frame: &mut Frame, can_wait: bool) -> Result<Camera> {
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
                for (level, message) in
                    [self.spec.size_message(size, aspect), self.spec.aspect_message(aspect)].into_iter().flatten()
                {
                    log::log!(level, "lens: {message}");
                }
                self.seam = self.spec.seam_unknowns().map(|unknowns| SeamSearch::new(camera.lens, unknowns));
                camera
            }
        };
        self.camera = Some(camera);
        let Some(seam) = &mut self.seam else { return Ok(camera) };
        match seam.offer(frame, can_wait)? {
            Some(Some(fit)) => {
                log::info!("lens: {}", seam_outcome(&camera.lens, Some(fit)));
                self.seam = None;
                return Ok(*self.camera.insert(Camera { lens: fit.pair, ..camera }));
            }
            Some(None) if !self.has_reported_seam => {
                log::warn!(
                    "lens: {}. Any later frames are tried too; fit=false stops that",
                    seam_outcome(&camera.lens, None)
                );
                self.has_reported_seam = true;
            }
            _ => {}
        }
        Ok(camera)
    }
}
