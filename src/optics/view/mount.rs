//! The camera's mount, which sets its orientation in the room and its height above the floor.

use std::fmt;
use std::ops::RangeInclusive;

use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, choose, metres, name_of};
use crate::optics::geometry::{Point, Ray, Rotation};

/// The heights that a mount may have, in metres.
const HEIGHTS: RangeInclusive<f64> = 0.01..=10_000.0;
/// A camera within this many degrees of looking straight down or up is taken to do so, since no fit is finer.
const NEGLIGIBLE_TILT: f64 = 0.05;

/// The surface that the camera is fixed to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Surface {
    #[default]
    Wall,
    Ceiling,
    Floor,
}

impl Surface {
    const NAMES: [(&str, Self); 3] = [("wall", Self::Wall), ("ceiling", Self::Ceiling), ("floor", Self::Floor)];

    /// Returns the pitch of a camera on this surface, in degrees above the horizon.
    pub(super) fn pitch(self) -> f64 {
        match self {
            Self::Wall => 0.0,
            Self::Ceiling => -90.0,
            Self::Floor => 90.0,
        }
    }
}

/// The camera's orientation: a surface, and corrections in degrees for a camera that is turned or tilted on it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mount {
    pub surface: Surface,
    pub yaw: f64,
    pub pitch: f64,
    pub roll: f64,
    /// The height of the lens above the floor, in metres.
    pub height: Option<f64>,
}

impl Mount {
    pub fn parse(text: &str) -> Result<Self> {
        let mut spec = Spec::parse(text)?;
        let has_only_keys = spec.value.is_empty() && text.contains('=');
        let surface = if has_only_keys { Surface::Wall } else { choose("mount", &spec.value, &Surface::NAMES)? };
        let mut angle = |key| spec.number(key).map(Option::unwrap_or_default);
        let (yaw, pitch, roll) = (angle("yaw")?, angle("pitch")?, angle("roll")?);
        let height = spec.read("height", |text| metres(text, HEIGHTS))?;
        spec.finish()?;
        Ok(Self { surface, yaw, pitch, roll, height })
    }

    /// Returns the rotation from the camera's axes to the room's.
    pub fn rotation(self) -> Rotation {
        Rotation::from_degrees(self.yaw, self.surface.pitch() + self.pitch, self.roll)
    }

    /// Returns the direction of gravity in the camera's axes.
    pub fn down(self) -> Ray {
        self.rotation().0[1]
    }

    /// Returns the mount on which gravity points along `down`, in the camera's axes. The views keep their headings.
    #[must_use]
    pub fn levelled(self, [x, y, z]: Ray) -> Self {
        let rounded = |degrees: f64| (((degrees + 180.0).rem_euclid(360.0) - 180.0) * 100.0).round() / 100.0 + 0.0;
        let (mut pitch, mut roll) = ((-z).atan2(x.hypot(y)).to_degrees(), x.atan2(y).to_degrees());
        if pitch.abs() > 90.0 - NEGLIGIBLE_TILT {
            (pitch, roll) = (90f64.copysign(pitch), self.roll);
        } else if self.surface != Surface::Wall && rounded(roll - self.roll).abs() > 90.0 {
            // The same tilt can be written past the pole, which needs less roll.
            (pitch, roll) = (180.0 - pitch, roll + 180.0);
        }
        // A camera that looks down needs a roll to tilt sideways. That roll also turns the room, and the yaw undoes it.
        let Rotation(turn) = Rotation::from_degrees(0.0, pitch, roll) * self.rotation().inverse();
        let yaw = (turn[2][0] - turn[0][2]).atan2(turn[0][0] + turn[2][2]).to_degrees();
        let yaw = if self.surface == Surface::Wall && pitch.abs() < 60.0 { self.yaw } else { rounded(yaw) };
        let roll = if rounded(roll) == -180.0 { 180.0 } else { rounded(roll) };
        Self { yaw, pitch: rounded(pitch - self.surface.pitch()), roll, ..self }
    }

    /// Returns where a ray in the room's axes meets the floor, as metres to the right and forward of the point below the
    /// camera. That needs a height, and a ray that points below the horizon.
    pub fn floor_point(self, [x, y, z]: Ray) -> Option<Point> {
        self.height.filter(|_| y > 1e-9 * x.hypot(z)).map(|height| [height * x / y, height * z / y])
    }

    /// Returns the ray in the room's axes to a point on the floor.
    pub fn ray_to_floor(self, [right, forward]: Point) -> Result<Ray> {
        self.needed_height().map(|height| [right, height, forward])
    }

    pub fn needed_height(self) -> Result<f64> {
        self.height.ok_or_else(|| {
            let example = Self { height: Some(2.8), ..self };
            Error::invalid(format!("needs the camera's height in metres; add it to the mount, as in {example}"))
        })
    }
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(self.surface, &Surface::NAMES))?;
        let keys =
            [("yaw", self.yaw), ("pitch", self.pitch), ("roll", self.roll), ("height", self.height.unwrap_or(0.0))];
        keys.into_iter().filter(|(_, value)| *value != 0.0).try_for_each(|(key, value)| write!(f, ",{key}={value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_levelled_mount_has_the_given_gravity_and_turns_the_room_no_further_than_it_must() {
        let mut random = fastrand::Rng::with_seed(20);
        for case in 0..600 {
            let mut within = |limit: f64| (random.f64() * 2.0 - 1.0) * limit;
            let surface = ["wall", "ceiling", "floor"][case % 3];
            let before = Mount::parse(&format!("{surface},yaw={},roll={}", within(180.0), within(180.0))).unwrap();
            let down = Rotation::from_degrees(within(4.0), within(4.0), within(4.0)).apply(before.down());
            let after = Mount::parse(&before.levelled(down).to_string()).unwrap();
            assert!((0..3).all(|axis| (after.down()[axis] - down[axis]).abs() < 1e-3), "{before} became {after}");
            let Rotation(turn) = after.rotation() * before.rotation().inverse();
            assert!((0..3).all(|axis| turn[axis][axis] > 7.5f64.to_radians().cos()), "{before} became {after}");
        }
    }

    #[test]
    fn a_mount_that_is_level_stays_as_it_is_written() {
        for text in ["wall", "wall,roll=180", "ceiling,roll=30,height=2.8", "floor,pitch=5", "ceiling,pitch=-5"] {
            let mount = Mount::parse(text).unwrap();
            assert_eq!(mount.levelled(mount.down()).to_string(), text);
        }
    }

    #[test]
    fn a_height_may_name_its_unit() {
        let height = |text: &str| Mount::parse(&format!("ceiling,height={text}")).map(|mount| mount.height.unwrap());
        assert_eq!(["2.5", "2.5 m", "250cm", "2500 MM"].map(height), [Ok(2.5), Ok(2.5), Ok(2.5), Ok(2.5)]);
        assert_eq!(height("10ft"), Ok(3.048));
        for wrong in ["0", "-2", "nan", "2 yards", "m"] {
            assert!(height(wrong).unwrap_err().to_string().starts_with("height: "), "{wrong}");
        }
    }
}
