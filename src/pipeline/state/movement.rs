//! How a view gets from an earlier aim to the one in the scene.

use std::time::{Duration, Instant};

use crate::optics::view::{Ptz, View};

/// A way of moving to a new aim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Movement {
    /// The view speeds up and slows down, and takes the shorter way round. With no time, it jumps.
    Glide(Duration),
    /// The view moves at this velocity for this long, which may take it round several times.
    Continuous(Ptz, Duration),
}

impl Movement {
    pub const JUMP: Self = Self::Glide(Duration::ZERO);

    pub fn duration(self) -> Duration {
        let (Self::Glide(duration) | Self::Continuous(_, duration)) = self;
        duration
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
        match self.movement {
            Movement::Glide(duration) if elapsed < duration => {
                let done = elapsed.div_duration_f64(duration);
                Some(target.interpolated_from(&self.from, done * done * (3.0 - 2.0 * done)))
            }
            Movement::Continuous(velocity, duration) if elapsed < duration => {
                Some(target.aimed_like(&self.from.moved(velocity, elapsed.as_secs_f64())))
            }
            _ => None,
        }
    }
}
