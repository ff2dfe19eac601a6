//! The projections that a view can have: their names, the keys that each takes, and the defaults of those keys.

use std::fmt;

use super::Surface;
use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, name_of};
use crate::media::frame::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProjectionKind {
    Flat,
    Cylindrical,
    Equirect,
    Stereographic,
    Fisheye,
    Polar,
    Source,
    Rectified,
    Ground,
}

impl ProjectionKind {
    pub const NAMES: [(&str, Self); 9] = [
        ("flat", Self::Flat),
        ("cylindrical", Self::Cylindrical),
        ("equirect", Self::Equirect),
        ("stereographic", Self::Stereographic),
        ("fisheye", Self::Fisheye),
        ("polar", Self::Polar),
        ("source", Self::Source),
        ("rectified", Self::Rectified),
        ("ground", Self::Ground),
    ];

    /// Returns whether a key applies to this projection. Only the keys for angles and lengths depend on the projection.
    pub fn takes(self, key: &str) -> bool {
        match key {
            "yaw" => self != Self::Source,
            "pitch" | "roll" => !matches!(self, Self::Source | Self::Ground),
            "fov" => !matches!(self, Self::Source | Self::Rectified | Self::Ground),
            "extent" | "right" | "forward" => self == Self::Ground,
            "shift" => matches!(self, Self::Cylindrical | Self::Equirect),
            "vfov" => self == Self::Polar,
            _ => true,
        }
    }

    /// Reads an angle from a spec. It refuses an angle that is out of range, and a non-zero one that this projection
    /// would ignore.
    pub(super) fn angle(self, spec: &mut Spec, key: &'static str) -> Result<Option<f64>> {
        let Some(angle) = spec.number(key)? else { return Ok(None) };
        if !self.takes(key) {
            let alternatives: Vec<_> =
                Self::NAMES.iter().filter(|(_, kind)| kind.takes(key)).map(|(name, _)| *name).collect();
            let message = format!("{key}: a {self} view has none; remove it, or use {}", alternatives.join(" or "));
            return if angle == 0.0 { Ok(None) } else { Err(Error::invalid(message)) };
        }
        let (fits, range) = self.fits(key, angle);
        if !fits {
            return Err(Error::invalid(format!("{key}: a {self} view takes {range} degrees, not {angle:?}")));
        }
        Ok(Some(angle))
    }

    /// Returns whether an angle is in range for its key, and that range in words.
    pub(super) fn fits(self, key: &str, angle: f64) -> (bool, &'static str) {
        match (key, self) {
            ("fov", Self::Flat) => ((0.001..180.0).contains(&angle), "at least 0.001 and less than 180"),
            ("fov", Self::Stereographic) => ((0.001..360.0).contains(&angle), "at least 0.001 and less than 360"),
            ("fov", _) => ((0.001..=360.0).contains(&angle), "from 0.001 to 360"),
            ("vfov", _) => ((0.001..=180.0).contains(&angle), "from 0.001 to 180"),
            ("shift", _) => (angle.abs() <= 85.0, "from -85 to 85"),
            _ => (angle.abs() <= 1e6, "from -1000000 to 1000000"),
        }
    }

    /// Returns the default pitch. A flat view looks half way between the horizon and the camera's axis, where a room
    /// has the most to see.
    pub(super) fn default_pitch(self, surface: Surface) -> f64 {
        match self {
            Self::Flat => surface.pitch() / 2.0,
            Self::Stereographic | Self::Fisheye => surface.pitch(),
            Self::Ground => -90.0,
            _ => 0.0,
        }
    }

    pub(super) fn default_fov(self, surface: Surface) -> f64 {
        match self {
            Self::Flat | Self::Source | Self::Rectified | Self::Ground => 90.0,
            Self::Equirect | Self::Polar => 360.0,
            Self::Cylindrical if surface != Surface::Wall => 360.0,
            Self::Cylindrical | Self::Stereographic | Self::Fisheye => 180.0,
        }
    }

    pub(super) fn default_size(self, surface: Surface) -> Option<Size> {
        match self {
            Self::Source | Self::Rectified => None,
            Self::Equirect if surface == Surface::Wall => Some(Size::new(1920, 960)),
            Self::Polar | Self::Equirect => Some(Size::new(1920, 480)),
            Self::Cylindrical if surface != Surface::Wall => Some(Size::new(1920, 480)),
            _ => Some(Size::new(1920, 1080)),
        }
    }
}

impl fmt::Display for ProjectionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(name_of(*self, &Self::NAMES))
    }
}
