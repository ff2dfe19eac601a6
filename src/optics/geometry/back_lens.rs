//! The rear lens of a dual fisheye, and the ways in which it differs from the front one.

use std::ops::RangeInclusive;

use super::{Point, Ray, Rotation, angle_of};

/// How a rear lens differs from a copy of the front lens that faces exactly backwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackAdjustment {
    /// The lens's yaw, pitch and roll in degrees, as seen by somebody who faces backwards.
    pub angles: [f64; 3],
    /// The size of its image, relative to the front lens's.
    pub scale: f64,
    /// The factor by which its samples are brightened.
    pub gain: f64,
}

impl BackAdjustment {
    pub const NONE: Self = Self { angles: [0.0; 3], scale: 1.0, gain: 1.0 };
    /// Two lenses of one camera differ by less than these, so other values are mistakes.
    pub const SCALES: RangeInclusive<f64> = 0.5..=2.0;
    pub const GAINS: RangeInclusive<f64> = 0.25..=4.0;
}

/// The rear lens of a dual fisheye. It has the front lens's model. `Lens::with_adjusted_back` makes one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackLens {
    pub centre: Point,
    /// Half the angle over which the two images are blended. The blend starts this far before the seam, and ends this
    /// far after it.
    pub half_blend: f64,
    pub adjustment: BackAdjustment,
    /// Rotates a ray from the front lens's axes into this lens's.
    pub rotation: Rotation,
}

impl BackLens {
    pub(super) fn new(centre: Point, half_blend: f64, adjustment: BackAdjustment) -> Self {
        let half_turn = Rotation([[-1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, -1.0]]);
        let [yaw, pitch, roll] = adjustment.angles;
        let rotation = Rotation::from_degrees(yaw, pitch, roll).inverse() * half_turn;
        Self { centre, half_blend, adjustment, rotation }
    }

    /// Returns the angle by which the lens's axis misses the direction that is opposite to the front lens's.
    pub fn tilt(&self) -> f64 {
        angle_of(self.rotation.apply([0.0, 0.0, -1.0]))
    }

    /// Returns a ray in this lens's axes, if the ray is nearer to this lens's axis than to the front one's.
    pub(super) fn facing(&self, ray: Ray) -> Option<Ray> {
        Some(self.rotation.apply(ray)).filter(|own| own[2] > ray[2])
    }
}
