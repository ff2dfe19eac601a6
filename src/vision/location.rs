//! The answer to where a pixel looks.

use crate::optics::view;

/// One place in the room, in each of the ways that it can be given.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Location {
    /// The position on the camera's frame, in pixels, if the camera sees the place.
    pub frame: Option<[f64; 2]>,
    /// The unit ray in the room's axes.
    pub ray: [f64; 3],
    /// The yaw at which a flat view has the place at its centre.
    pub yaw: f64,
    /// The pitch at which a flat view has the place at its centre.
    pub pitch: f64,
    /// Metres to the right and forward of the point below the camera, if the mount has a height and the ray points
    /// below the horizon.
    pub floor: Option<[f64; 2]>,
}

impl Location {
    pub(super) fn of(place: view::Location) -> Self {
        let [yaw, pitch] = place.bearing();
        Self { frame: place.frame, ray: place.ray, yaw, pitch, floor: place.floor }
    }
}
