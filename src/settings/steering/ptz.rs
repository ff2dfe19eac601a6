//! Turns a recorder's pan, tilt and zoom commands into a view's new aim and the movement that takes it there.

use std::time::{Duration, Instant};

use super::state::{ChangeError, SteeringState};
use crate::base::error::Error;
use crate::optics::view::{Ptz, View};
use crate::pipeline::{Movement, SceneSnapshot};

/// Even the smallest move takes this many seconds, so that the eye can follow it.
const MIN_MOVE_SECONDS: f64 = 0.15;
/// At full speed, half a turn or the whole range of the zoom takes this many seconds more.
const FULL_MOVE_SECONDS: f64 = 0.5;
/// A lower speed than this is taken as this, so that every move ends.
const MIN_SPEED: f64 = 0.01;

/// A recorder's command. A `speed` runs from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub enum PtzMove {
    /// An axis with no position keeps its present target.
    Absolute {
        pan_tilt: Option<[f64; 2]>,
        zoom: Option<f64>,
        speed: f64,
    },
    /// With `is_in_picture`, pan and tilt name the point of the picture that is to become its centre.
    Relative {
        step: Ptz,
        is_in_picture: bool,
        speed: f64,
    },
    /// An axis with no velocity keeps that of the continuous move under way.
    Continuous {
        pan_tilt: Option<[f64; 2]>,
        zoom: Option<f64>,
        timeout: Duration,
    },
    Stop {
        pan_tilt: bool,
        zoom: bool,
    },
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
    match scene.movement(&view.name, now) {
        Some(Movement::Continuous(..)) => scene.view_at(view, now).into_owned(),
        _ => view.clone(),
    }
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
    let glide = |target: View, speed| (glide_time(&present, &target, speed), target);
    let run = |velocity, time: Duration| match velocity == Ptz::default() {
        true => (Movement::JUMP, present.clone()),
        false => (Movement::Continuous(velocity, time), present.moved(velocity, time.as_secs_f64())),
    };
    let (movement, target) = match *command {
        PtzMove::Absolute { pan_tilt, zoom, speed } => {
            let turned = pan_tilt.map_or_else(|| resting.clone(), |[pan, tilt]| resting.panned_to(pan, tilt));
            glide(zoom.map_or_else(|| turned.clone(), |zoom| turned.zoomed_to(zoom)), speed)
        }
        PtzMove::Relative { step, is_in_picture: true, speed } if (step.pan, step.tilt) != (0.0, 0.0) => {
            glide(present.centred_on(step.pan, step.tilt).stepped(Ptz { zoom: step.zoom, ..Ptz::default() }), speed)
        }
        PtzMove::Relative { step, speed, .. } => glide(resting.stepped(step), speed),
        PtzMove::Continuous { pan_tilt, zoom, timeout } => {
            let former = match scene.movement(&view.name, now) {
                Some(Movement::Continuous(velocity, _)) => velocity,
                _ => Ptz::default(),
            };
            let [pan, tilt] = pan_tilt.unwrap_or([former.pan, former.tilt]);
            run(Ptz { pan, tilt, zoom: zoom.unwrap_or(former.zoom) }, timeout)
        }
        PtzMove::Stop { pan_tilt, zoom } => match scene.movement(&view.name, now) {
            Some(Movement::Continuous(velocity, left)) => {
                let (pan, tilt) = if pan_tilt { (0.0, 0.0) } else { (velocity.pan, velocity.tilt) };
                // Home Assistant ends its zooms with a Stop that names only pan and tilt.
                let ends_zoom = zoom || (pan_tilt && (velocity.pan, velocity.tilt) == (0.0, 0.0));
                run(Ptz { pan, tilt, zoom: if ends_zoom { 0.0 } else { velocity.zoom } }, left)
            }
            Some(rest) if !(pan_tilt && zoom) => {
                let View { fov, vfov, .. } = *if zoom { &present } else { &view };
                (rest, View { fov, vfov, ..if pan_tilt { present.clone() } else { view } })
            }
            _ => (Movement::JUMP, present.clone()),
        },
        PtzMove::Preset { ref name, speed } => {
            state.go_to_preset(&view.name, name)?;
            glide(state.views[index].clone(), speed)
        }
        PtzMove::Home { speed } => {
            state.go_home(&view.name)?;
            glide(state.views[index].clone(), speed)
        }
    };
    state.views[index] = state.views[index].aimed_like(&target);
    Ok(movement)
}

/// Returns a glide whose time grows with the distance, as a motor's does. Autotrackers fit a line to that.
fn glide_time(from: &View, to: &View, speed: f64) -> Movement {
    let (from, to) = (from.ptz_position(), to.ptz_position());
    let pan = (to.pan - from.pan).abs();
    let distance = pan.min(2.0 - pan).max((to.tilt - from.tilt).abs() / 2.0).max((to.zoom - from.zoom).abs());
    Movement::Glide(Duration::from_secs_f64(
        MIN_MOVE_SECONDS + FULL_MOVE_SECONDS * distance / speed.clamp(MIN_SPEED, 1.0),
    ))
}
