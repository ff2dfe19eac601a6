//! Times one case of the sweep, with the calls that the pipeline makes for such a view.

use std::f64::consts::FRAC_1_PI;
use std::time::Duration;

use super::cases::Case;
use crate::backend::stats::{Decay, Levels, MotionState, downscale_for_stats};
use crate::backend::{Backend, Effects, Job};
use crate::base::error::Result;
use crate::base::spec::Spec;
use crate::diagnose::bench::timing::median_micros_within;
use crate::media::frame::{Frame, Size};
use crate::media::picture::{Encoding, Picture};
use crate::optics::calibration::LensSpec;
use crate::optics::geometry::{Camera, Mapping};
use crate::optics::view::{Mount, View};

const TIME_BUDGET: Duration = Duration::from_millis(150);
/// The first frames of a moving view fill the CPU backend's cache of tile maps, and fresh memory is slow to touch.
const MOVING_WARM_UP: Duration = Duration::from_millis(500);
/// A moving view turns by this many degrees in each frame.
const YAW_STEP: f64 = 0.1;
/// The degrees between copies. It is no multiple of `YAW_STEP`, so no copy moves to where another has been.
const YAW_SPACING: f64 = FRAC_1_PI;
const FRAME_SECONDS: f64 = 1.0 / 30.0;

/// A case's view, ready to be rendered from frames of one size.
pub struct TimedViews {
    view: View,
    mount: Mount,
    camera: Camera,
    encoding: Option<Encoding>,
    is_moving: bool,
    motion: MotionState,
}

impl TimedViews {
    pub fn new(case: &Case, lens: &str, frame_size: Size, backend: &dyn Backend) -> Result<Self> {
        let mount = Mount::parse(case.mount)?;
        let view = View::from_spec(Spec::parse(case.view)?, mount, 0)?;
        let camera = LensSpec::parse(lens)?.resolve(frame_size)?;
        // The GPU's H.264 encoder takes its pictures where they are made.
        let stays_on_gpu = case.encoding == Some(Encoding::Nv12) && backend.name() == "cuda";
        let encoding = if stays_on_gpu { Some(Encoding::DeviceNv12) } else { case.encoding };
        Ok(Self { view, mount, camera, encoding, is_moving: case.is_moving, motion: MotionState::default() })
    }

    /// Returns the number of pixels in one view.
    pub fn pixels(&self) -> usize {
        self.view.size.unwrap_or(self.camera.frame_size).pixels()
    }

    /// Returns the median time, in microseconds, that this many copies of the view take for each frame.
    pub fn time(&mut self, copies: usize, backend: &mut dyn Backend, frames: &mut [Frame]) -> Result<f64> {
        if self.is_moving {
            self.time_within(MOVING_WARM_UP, copies, backend, frames)?;
        }
        self.time_within(TIME_BUDGET, copies, backend, frames)
    }

    fn time_within(
        &mut self,
        budget: Duration,
        copies: usize,
        backend: &mut dyn Backend,
        frames: &mut [Frame],
    ) -> Result<f64> {
        let (mut mappings, mut jobs) = (Vec::new(), Vec::new());
        median_micros_within(budget, frames, |iteration, frame, pictures| {
            if iteration == 0 || self.is_moving {
                self.view.yaw += if self.is_moving { YAW_STEP } else { 0.0 };
                mappings = (0..copies).map(|copy| self.mapping(copy)).collect();
                let job = |&mapping| self.encoding.map(|encoding| Job { mapping, encoding });
                jobs = mappings.iter().filter_map(job).collect();
            }
            if self.view.levels || self.view.measure {
                mappings.iter().try_for_each(|&mapping| self.measure(mapping, backend, frame, pictures))
            } else {
                backend.render(frame, &jobs, pictures)
            }
        })
    }

    fn mapping(&self, copy: usize) -> Mapping {
        View { yaw: self.view.yaw + YAW_SPACING * copy as f64, ..self.view.clone() }.mapping(self.mount, &self.camera)
    }

    /// Collects the view's statistics. If a picture is wanted, it is then rendered with the levels that they give.
    fn measure(
        &mut self,
        mapping: Mapping,
        backend: &mut dyn Backend,
        frame: &mut Frame,
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        let (small, decay) = (downscale_for_stats(&mapping), Decay::after(FRAME_SECONDS));
        let stats = backend.collect_stats(frame, &small, None, &mut self.motion, decay)?;
        if let Some(encoding) = self.encoding {
            let effects = Effects { levels: Some(Levels::fitting(&stats.lumas).table()), ..Effects::default() };
            pictures.push(backend.render_with_effects(frame, &Job { mapping, encoding }, &effects)?);
        }
        Ok(())
    }
}
