//! The rim of a lens's image, by which a user places the lens on the frame.

use std::f64::consts::PI;

use super::{Camera, Lens, LensModel, Point};

/// The ellipse on which the rays at one angle from the axis land.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rim {
    pub centre: Point,
    /// The half-axes across and down, in pixels.
    pub radii: [f64; 2],
    pub angle: f64,
}

impl Lens {
    fn has_rim(&self) -> bool {
        self.circle.is_some() || self.max_angle < self.model.valid_angle()
    }

    /// Returns this lens, moved and scaled so that `Camera::rim` lies on another rim.
    #[must_use]
    pub fn placed_on(self, Rim { centre, radii, angle }: Rim) -> Self {
        let focal = radii.map(|radius| radius / self.model.radius(angle, 0.0));
        let max_angle = if self.has_rim() { angle } else { self.max_angle };
        let skew = [0, 1].map(|axis| self.skew[axis] * focal[axis] / self.focal[axis]);
        Self { centre, focal, skew, max_angle, circle: None, ..self }
    }
}

impl Camera {
    /// Returns the rim of the lens's image. If the image fills the frame, it is the ring that touches the frame's nearest
    /// edge instead. A panorama has neither.
    pub fn rim(&self) -> Option<Rim> {
        let (lens, [x, y]) = (&self.lens, self.lens.centre);
        let [right, bottom] = self.frame_size.to_pixels([1.0; 2]);
        let edges = [[-0.5, y], [right, y], [x, -0.5], [x, bottom]];
        let angle = match lens.circle {
            Some(radius) => self.last_visible_angle([x + radius, y]),
            None if lens.has_rim() => lens.max_angle,
            None => edges.into_iter().map(|end| self.last_visible_angle(end)).fold(PI, f64::min),
        };
        let radii = lens.focal.map(|focal| focal * lens.model.radius(angle, 0.0));
        (lens.model != LensModel::Equirect).then_some(Rim { centre: lens.centre, radii, angle })
    }
}
