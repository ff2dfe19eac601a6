//! The `ground` projection, which shows the floor from above and true to scale.

use super::{ProjectionKind, Surface};
use crate::base::error::{Error, Result};
use crate::base::spec::{Spec, metres};
use crate::media::frame::Size;
use crate::optics::geometry::{Projection, Shape};

/// The keys that only a ground view has.
pub const GROUND_KEYS: [&str; 3] = ["extent", "right", "forward"];
pub(super) const MIN_EXTENT: f64 = 0.1;
/// No length is greater than this many metres, so that the GPU's f32 can still tell the view's pixels apart.
pub(super) const MAX_LENGTH: f64 = 1000.0;
const DEFAULT_EXTENT: f64 = 10.0;

/// The part of the floor that a ground view shows, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroundArea {
    /// The length that the view's width spans.
    pub extent: f64,
    /// The view's centre lies this far to the right of the point below the camera, and `forward` ahead of it.
    pub right: f64,
    pub forward: f64,
}

impl GroundArea {
    /// Reads the area from a view's spec. A camera on a wall sees nothing behind it, so by default it then stands on the
    /// view's bottom edge.
    pub(super) fn read(
        spec: &mut Spec,
        projection: ProjectionKind,
        surface: Surface,
        size: Option<Size>,
    ) -> Result<Self> {
        let mut length = |key, least| {
            spec.read(key, |text| match projection {
                ProjectionKind::Ground => metres(text, least..=MAX_LENGTH),
                _ => Err(Error::invalid(format!("a {projection} view has none; remove it, or use projection=ground"))),
            })
        };
        let extent = length("extent", MIN_EXTENT)?.unwrap_or(DEFAULT_EXTENT);
        let (right, forward) = (length("right", -MAX_LENGTH)?, length("forward", -MAX_LENGTH)?);
        let ahead = size.filter(|_| (projection, surface) == (ProjectionKind::Ground, Surface::Wall));
        let half_depth = ahead.map_or(0.0, |size| extent / 2.0 * f64::from(size.height) / f64::from(size.width));
        Ok(Self { extent, right: right.unwrap_or(0.0), forward: forward.unwrap_or(half_depth.min(MAX_LENGTH)) })
    }

    /// Returns the projection of a flat view that looks straight down from `height`, with the bearing `yaw` at its top.
    /// It reaches the area by moving its centre, as a shift lens does, since a tilt would spoil the scale.
    pub(super) fn projection(self, size: Size, yaw: f64, height: f64) -> Projection {
        let (pixels_per_metre, (sin, cos)) = (f64::from(size.width) / self.extent, yaw.to_radians().sin_cos());
        let (across, up) = (cos * self.right - sin * self.forward, sin * self.right + cos * self.forward);
        let [x, y] = size.centre();
        let centre = [x - across * pixels_per_metre, y + up * pixels_per_metre];
        Projection { shape: Shape::Flat, focal: [height * pixels_per_metre; 2], centre }
    }
}
