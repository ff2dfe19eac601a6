//! Measures the field of view that a camera's frame covers.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::{Camera, LensModel, Point, angle_of};

impl Camera {
    /// Returns the horizontal, vertical and diagonal fields of view, measured along lines through the lens's centre.
    /// Each line ends at the frame's edge, or earlier where the lens's image ends.
    pub fn field_of_view(&self) -> [f64; 3] {
        let lens = &self.lens;
        let (width, height) = (f64::from(self.frame_size.width), f64::from(self.frame_size.height));
        if lens.back.is_some() {
            return [TAU.min(4.0 * lens.max_angle); 3];
        }
        if lens.model == LensModel::Equirect && lens.max_angle > FRAC_PI_2 {
            let across = (width / lens.focal[0]).min(2.0 * lens.max_angle);
            return [across, PI.min(height / lens.focal[1]), across.max(PI.min(height / lens.focal[1]))];
        }
        let ([x, y], left, right, top, bottom) = (lens.centre, -0.5, width - 0.5, -0.5, height - 0.5);
        let span = |from: Point, to: Point| self.last_visible_angle(from) + self.last_visible_angle(to);
        [span([left, y], [right, y]), span([x, top], [x, bottom]), span([left, top], [right, bottom])]
    }

    /// Returns the off-axis angle of the last visible ray on the line from the lens's centre to `end`, found by
    /// bisection.
    pub(super) fn last_visible_angle(&self, end: Point) -> f64 {
        let centre = self.lens.centre;
        let ray_at_fraction = |fraction: f64| {
            self.lens.unproject([0, 1].map(|axis| centre[axis] + fraction * (end[axis] - centre[axis])))
        };
        let (mut low, mut high, mut angle) = (0.0, 1.0, 0.0);
        for _ in 0..30 {
            let middle = f64::midpoint(low, high);
            match ray_at_fraction(middle) {
                Some(ray) => (low, angle) = (middle, angle_of(ray)),
                None => high = middle,
            }
        }
        angle
    }
}
