//! Tracks whether frames arrive from the input, and if not, why.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::base::sync::lock;
use crate::optics::calibration::LensSpec;
use crate::optics::geometry::Camera;

/// The input counts as silent after this long, or after three of its periods if that is longer.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(3);
/// The rate is measured over about this long.
const RATE_WINDOW: Duration = Duration::from_secs(1);

/// The health of the input at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct InputStatus {
    /// Frames are arriving.
    pub online: bool,
    /// The reason why no frames arrive. In the first moments of a run there are neither frames nor a reason.
    pub trouble: Option<String>,
    /// The measured frame rate, which is 0 while the input is offline.
    pub fps: f64,
    /// The rate that the input states, or that was asked for.
    pub nominal_fps: f64,
    /// The time since the last good frame, or since the start if none has come.
    pub quiet_for: Duration,
    /// The lens as it lies on the latest frame that was rendered.
    pub camera: Option<Camera>,
}

struct InputState {
    last_frame: Instant,
    has_had_a_frame: bool,
    /// The reason that the source gave for being away.
    lost: Option<String>,
    /// The source is not away, but has said why it gives no frame yet.
    is_only_waiting: bool,
    /// The longest pause between frames that the owner has declared normal.
    max_gap: Duration,
    /// The reason why the lens cannot be used on the frames that come.
    unfit_lens: Option<String>,
    nominal_fps: f64,
    /// The start of the present measurement of the rate, and the frames since then.
    window: (Instant, u32),
    fps: f64,
    camera: Option<Camera>,
    /// A new lens that has not yet been placed on a frame.
    new_lens: Option<LensSpec>,
}

pub struct InputHealth(Mutex<InputState>);

impl InputHealth {
    pub fn new(nominal_fps: f64) -> Self {
        let now = Instant::now();
        let (last_frame, window) = (now, (now, 0));
        Self(Mutex::new(InputState {
            last_frame,
            has_had_a_frame: false,
            lost: None,
            is_only_waiting: false,
            max_gap: Duration::ZERO,
            unfit_lens: None,
            nominal_fps,
            window,
            fps: 0.0,
            camera: None,
            new_lens: None,
        }))
    }

    pub fn status(&self) -> InputStatus {
        let state = lock(&self.0);
        let quiet_for = state.last_frame.elapsed();
        let silent =
            quiet_for > SILENCE_TIMEOUT.max(state.max_gap) && quiet_for.as_secs_f64() * state.nominal_fps > 3.0;
        let known_cause = state.lost.clone().or_else(|| state.unfit_lens.clone());
        let trouble = known_cause.or_else(|| silent.then(|| "no good frame is coming from the input".to_owned()));
        let online = state.has_had_a_frame && trouble.is_none();
        let fps = if online { state.fps } else { 0.0 };
        InputStatus { online, trouble, fps, nominal_fps: state.nominal_fps, quiet_for, camera: state.camera }
    }

    pub fn set_lost(&self, cause: String) {
        let mut state = lock(&self.0);
        (state.lost, state.is_only_waiting) = (Some(cause), false);
    }

    /// Works like `set_lost`, but the next frame does not count as a reconnection.
    pub fn set_waiting(&self, cause: String) {
        let mut state = lock(&self.0);
        state.is_only_waiting |= state.lost.replace(cause).is_none();
    }

    pub fn set_max_gap(&self, max_gap: Duration) {
        lock(&self.0).max_gap = max_gap;
    }

    /// Records why the lens cannot be used, or that it can. Returns whether that has changed.
    pub fn set_unfit_lens(&self, cause: Option<String>) -> bool {
        let mut state = lock(&self.0);
        std::mem::replace(&mut state.unfit_lens, cause) != state.unfit_lens
    }

    pub fn is_lens_unfit(&self) -> bool {
        lock(&self.0).unfit_lens.is_some()
    }

    /// Records that the scene has a new lens. Until a frame has shown how it lies, `status` gives it from its spec alone.
    pub fn expect_lens(&self, lens: LensSpec) {
        let camera = self.status().camera.and_then(|camera| lens.resolve(camera.frame_size).ok());
        let mut state = lock(&self.0);
        (state.camera, state.new_lens) = (camera.or(state.camera), Some(lens));
    }

    pub fn awaits_lens(&self) -> bool {
        lock(&self.0).new_lens.is_some()
    }

    /// Records how a lens lies on the latest frame, if it is the one that `expect_lens` has announced.
    pub fn set_placed(&self, lens: &LensSpec, camera: Option<Camera>) {
        let mut state = lock(&self.0);
        if state.new_lens.take_if(|new| new == lens).is_some() {
            state.camera = camera;
        }
    }

    /// Records that the source delivers. Returns whether it has just come back after being lost.
    pub fn set_connected(&self) -> bool {
        let mut state = lock(&self.0);
        state.lost.take().is_some() && state.has_had_a_frame && !state.is_only_waiting
    }

    pub fn count_frame(&self, nominal_fps: f64, camera: Option<Camera>) {
        let (mut state, now) = (lock(&self.0), Instant::now());
        let gap = now - state.last_frame;
        if !state.has_had_a_frame || (gap > SILENCE_TIMEOUT.max(state.max_gap) && gap.as_secs_f64() * nominal_fps > 3.0)
        {
            (state.window, state.fps) = ((now, 0), nominal_fps);
        } else {
            state.window.1 += 1;
        }
        let (start, frames) = state.window;
        if now - start >= RATE_WINDOW {
            (state.window, state.fps) = ((now, 0), f64::from(frames) / (now - start).as_secs_f64());
        }
        (state.last_frame, state.has_had_a_frame, state.nominal_fps) = (now, true, nominal_fps);
        if state.new_lens.is_none() {
            state.camera = camera;
        }
    }
}
