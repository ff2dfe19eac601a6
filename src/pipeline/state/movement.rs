//! How a view gets from an earlier aim to the one in the scene.

use std::time::{Duration, Instant};

use crate::optics::view::{Ptz, View};

/// A way of moving to a new aim. An axis with a velocity moves at that speed, and the others glide to their target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Movement {
    /// Over this time, an axis speeds up and slows down, and takes the shorter way round. With no time, it jumps.
    pub glide: Duration,
    pub velocity: Ptz,
    /// The velocity lasts for this long, which may take the view round several times.
    pub timeout: Duration,
}

impl Movement {
    pub const JUMP: Self = Self::glide(Duration::ZERO);

    pub const fn glide(glide: Duration) -> Self {
        Self { glide, velocity: Ptz { pan: 0.0, tilt: 0.0, zoom: 0.0 }, timeout: Duration::ZERO }
    }

    /// Returns a movement that has either both a velocity and a timeout, or neither.
    pub fn new(glide: Duration, velocity: Ptz, timeout: Duration) -> Self {
        match velocity == Ptz::default() || timeout.is_zero() {
            true => Self::glide(glide),
            false => Self { glide, velocity, timeout },
        }
    }

    pub fn duration(self) -> Duration {
        self.glide.max(self.timeout)
    }
}

/// The view that a command is for, and the moment whose aim the command has built on.
#[derive(Clone, Copy)]
pub struct Steered<'a> {
    pub view: &'a str,
    pub at: Instant,
}

/// A movement that has begun.
#[derive(Clone)]
pub struct Transition {
    pub from: View,
    pub start: Instant,
    pub movement: Movement,
}

impl Transition {
    /// Returns the view as it stands at `now` on its way to `target`, or `None` if it has arrived.
    pub fn view_at(&self, target: &View, now: Instant) -> Option<View> {
        let elapsed = now.saturating_duration_since(self.start);
        if elapsed >= self.movement.duration() {
            return None;
        }
        let Movement { glide, velocity, timeout } = self.movement;
        let done = elapsed.div_duration_f64(glide);
        let glided = match elapsed < glide {
            true => target.interpolated_from(&self.from, done * done * (3.0 - 2.0 * done)),
            false => target.clone(),
        };
        Some(match elapsed < timeout {
            true => glided.with_axes_of(&self.from.moved(velocity, elapsed.as_secs_f64()), velocity.axes()),
            false => glided.with_axes_of(target, velocity.axes()),
        })
    }
}
