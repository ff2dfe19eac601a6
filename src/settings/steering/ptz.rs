//! Turns a recorder's pan, tilt and zoom commands into a view's new aim and the movement that takes it there.

use std::time::{Duration, Instant};

use super::state::{ChangeError, SteeringState};
use crate::base::error::Error;
use crate::optics::view::{Ptz, PtzAxes, View};
use crate::pipeline::{Movement, SceneSnapshot};

/// Even the smallest move takes this many seconds, so that the eye can follow it.
const MIN_MOVE_SECONDS: f64 = 0.15;
/// At full speed, half a turn or the whole range of the zoom takes this many seconds more.
const FULL_MOVE_SECONDS: f64 = 0.5;
/// A lower speed than this is taken as this, so that every move ends.
const MIN_SPEED: f64 = 0.01;

/// A recorder's command. An axis that it leaves out goes on as it was. A `speed` runs from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub enum PtzMove {
    Absolute {
        pan_tilt: Option<[f64; 2]>,
        zoom: Option<f64>,
        speed: f64,
    },
    /// With `is_in_picture`, pan and tilt name the point of the picture that is to become its centre.
    Relative {
        step: Ptz,
        axes: PtzAxes,
        is_in_picture: bool,
        speed: f64,
    },
    Continuous {
        pan_tilt: Option<[f64; 2]>,
        zoom: Option<f64>,
        timeout: Duration,
    },
    Stop(PtzAxes),
    Preset {
        name: String,
        speed: f64,
    },
    Home {
        speed: f64,
    },
}

/// Which axes of a view are on their way to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtzStatus {
    pub is_turning: bool,
    pub is_zooming: bool,
}

impl PtzStatus {
    pub fn of(now: &View, target: &View) -> Self {
        let angles =
            |view: &View| [view.yaw, view.pitch, view.roll, view.shift, view.ground.right, view.ground.forward];
        let widths = |view: &View| [view.fov, view.vfov, view.ground.extent];
        Self { is_turning: angles(now) != angles(target), is_zooming: widths(now) != widths(target) }
    }

    pub fn is_moving(self) -> bool {
        self.is_turning || self.is_zooming
    }
}

/// Returns the aim that a new command builds on. That is a glide's target, so that quick steps add up. The target of
/// a continuous move is only where its time-out would leave it, so there it is the present aim.
pub fn resting_view(scene: &SceneSnapshot, view: &View, now: Instant) -> View {
    let running = scene.movement(&view.name, now).unwrap_or(Movement::JUMP).velocity.axes();
    view.with_axes_of(&scene.view_at(view, now), running)
}

/// Sets the target of the view at `index`, and returns how the view is to get there.
pub fn apply(
    state: &mut SteeringState,
    index: usize,
    command: &PtzMove,
    scene: &SceneSnapshot,
    now: Instant,
) -> Result<Movement, ChangeError> {
    let view = state.views[index].clone();
    if !view.has_ptz() {
        return Err(ChangeError::Conflict(Error::invalid(format!(
            "view {} cannot pan, tilt or zoom; give it a projection with a field of view, and no map",
            view.name
        ))));
    }
    let (present, resting) = (scene.view_at(&view, now).into_owned(), resting_view(scene, &view, now));
    let former = scene.movement(&view.name, now).unwrap_or(Movement::JUMP);
    // `glide` and `run` command only the given axes. The other axes continue their former movement.
    let glide = |axes, target: View, speed| {
        let mut time = glide_time(&present, &present.with_axes_of(&target, axes), speed);
        if axes != PtzAxes::ALL {
            time = time.max(former.glide);
        }
        (Movement::new(time, former.velocity.with_axes_of(Ptz::default(), axes), former.timeout), target)
    };
    let run = |axes, velocity, timeout| {
        let target = resting.with_axes_of(&present, axes);
        let time = if PtzStatus::of(&present, &target).is_moving() { former.glide } else { Duration::ZERO };
        (Movement::new(time, former.velocity.with_axes_of(velocity, axes), timeout), target)
    };
    let (movement, target) = match *command {
        PtzMove::Absolute { pan_tilt, zoom, speed } => {
            let turned = pan_tilt.map_or_else(|| resting.clone(), |[pan, tilt]| resting.panned_to(pan, tilt));
            let target = zoom.map_or_else(|| turned.clone(), |zoom| turned.zoomed_to(zoom));
            glide(PtzAxes { pan_tilt: pan_tilt.is_some(), zoom: zoom.is_some() }, target, speed)
        }
        PtzMove::Relative { step, axes, is_in_picture: true, speed } if step.axes().pan_tilt => {
            let centred = present.centred_on(step.pan, step.tilt).stepped(Ptz { zoom: step.zoom, ..Ptz::default() });
            glide(axes, resting.with_axes_of(&centred, axes), speed)
        }
        PtzMove::Relative { step, axes, speed, .. } => glide(axes, resting.stepped(step), speed),
        PtzMove::Continuous { pan_tilt, zoom, timeout } => {
            let [pan, tilt] = pan_tilt.unwrap_or_default();
            let axes = PtzAxes { pan_tilt: pan_tilt.is_some(), zoom: zoom.is_some() };
            run(axes, Ptz { pan, tilt, zoom: zoom.unwrap_or_default() }, timeout)
        }
        PtzMove::Stop(PtzAxes { pan_tilt, zoom }) => {
            // Home Assistant ends its zooms with a Stop that names only pan and tilt.
            let zooms_alone = former.velocity.axes() == PtzAxes { pan_tilt: false, zoom: true }
                && !PtzStatus::of(&present, &view).is_turning;
            run(PtzAxes { pan_tilt, zoom: zoom || (pan_tilt && zooms_alone) }, Ptz::default(), former.timeout)
        }
        PtzMove::Preset { ref name, speed } => {
            state.go_to_preset(&view.name, name)?;
            glide(PtzAxes::ALL, state.views[index].clone(), speed)
        }
        PtzMove::Home { speed } => {
            state.go_home(&view.name)?;
            glide(PtzAxes::ALL, state.views[index].clone(), speed)
        }
    };
    let timed_out = present.moved(movement.velocity, movement.timeout.as_secs_f64());
    state.views[index] = state.views[index].aimed_like(&target.with_axes_of(&timed_out, movement.velocity.axes()));
    Ok(movement)
}

/// Returns the time of a glide, which grows with the distance, as a motor's does. Autotrackers fit a line to that.
fn glide_time(from: &View, to: &View, speed: f64) -> Duration {
    let (from, to) = (from.ptz_position(), to.ptz_position());
    let pan = (to.pan - from.pan).abs();
    let distance = pan.min(2.0 - pan).max((to.tilt - from.tilt).abs() / 2.0).max((to.zoom - from.zoom).abs());
    Duration::from_secs_f64(MIN_MOVE_SECONDS + FULL_MOVE_SECONDS * distance / speed.clamp(MIN_SPEED, 1.0))
}
