//! A lens: a lens model with the intrinsics (focal length, skew and centre) that place its image on a frame.

use std::f64::consts::FRAC_PI_2;

use super::back_lens::{BackAdjustment, BackLens};
use super::{LensModel, Point, Ray, angle_of, ray_at};

/// A wider blend than this would double more of what is near the camera, and hide the seam no better.
const MAX_HALF_BLEND: f64 = 10f64.to_radians();

/// Projects rays onto a frame, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    pub model: LensModel,
    /// The focal lengths fx and fy, which scale the model's normalised image plane to pixels.
    pub focal: [f64; 2],
    /// The shear: pixels of x for each unit of the image plane's y, then pixels of y for each unit of its x.
    pub skew: [f64; 2],
    /// The principal point, where the optical axis meets the frame.
    pub centre: Point,
    /// Rays that are further off the optical axis than this angle are drawn black.
    pub max_angle: f64,
    /// The radius of the image circle, in pixels. Positions outside it are drawn black.
    pub circle: Option<f64>,
    pub back: Option<BackLens>,
}

impl Lens {
    /// Creates a lens from calibrated intrinsics. It sees as far off the axis as its model is valid.
    pub fn new(model: LensModel, focal: [f64; 2], centre: Point) -> Self {
        Self { model, focal, skew: [0.0; 2], centre, max_angle: model.valid_angle(), circle: None, back: None }
    }

    /// Creates an ideal fisheye whose image circle of `radius` pixels spans the angle `fov`.
    pub fn ideal(model: LensModel, fov: f64, centre: Point, radius: f64) -> Self {
        let focal = [radius / model.radius(fov / 2.0, 0.0); 2];
        Self { model, focal, skew: [0.0; 2], centre, max_angle: fov / 2.0, circle: None, back: None }
    }

    /// Creates an ideal fisheye whose image spans the angle `fov`, and has these level and upright half-axes.
    pub fn oval(model: LensModel, fov: f64, centre: Point, radii: [f64; 2]) -> Self {
        let [across, down] = radii.map(|radius| Self::ideal(model, fov, centre, radius));
        Self { focal: [across.focal[0], down.focal[1]], ..across }
    }

    /// Makes this lens a dual fisheye, by adding a copy of it at `centre` that faces exactly backwards.
    #[cfg(test)]
    #[must_use]
    pub fn with_back(self, centre: Point) -> Self {
        self.with_adjusted_back(centre, BackAdjustment::NONE)
    }

    /// Makes this lens a dual fisheye, by adding a rear lens at `centre`. The blend between the two stays away from the
    /// rims of their images, which are dark and blurred.
    #[must_use]
    pub fn with_adjusted_back(self, centre: Point, adjustment: BackAdjustment) -> Self {
        // A calibration seldom says where an image ends, but it cannot reach past halfway to the other one.
        let [x, y] = [0, 1].map(|axis| (centre[axis] - self.centre[axis]) / 2.0);
        let alone = Self { centre: [0.0; 2], circle: None, back: None, ..self };
        let rim = alone.offset(ray_at(self.max_angle, y.atan2(x)));
        let radius = x.hypot(y).min(rim[0].hypot(rim[1])).min(self.circle.unwrap_or(f64::INFINITY));
        let end = [x, y].map(|part| part * radius / x.hypot(y).max(1e-9) / adjustment.scale.max(1.0));
        let overlap = alone.unproject(end).map_or(self.max_angle, angle_of) - FRAC_PI_2;
        let half_blend = (overlap * 2.0 / 3.0).clamp(0.0, MAX_HALF_BLEND);
        Self { back: Some(BackLens::new(centre, half_blend, adjustment)), ..self }
    }

    /// Returns the rear lens as a lens of its own, which takes rays in its own axes.
    pub fn back_alone(&self) -> Option<Self> {
        let back = self.back?;
        let [focal, skew] = [self.focal, self.skew].map(|pair| pair.map(|value| value * back.adjustment.scale));
        Some(Self { focal, skew, centre: back.centre, back: None, ..*self })
    }

    /// Returns whether a position in the frame belongs to the image of a rear lens.
    pub fn is_in_back_image(&self, [x, y]: Point) -> bool {
        let square = |centre: Point| (x - centre[0]).powi(2) + (y - centre[1]).powi(2);
        self.back.as_ref().is_some_and(|back| square(back.centre) < square(self.centre))
    }

    /// Picks the lens (front or rear) that faces a ray. Returns its centre, its scale, and the ray in its own axes.
    fn facing(&self, ray: Ray) -> (Point, f64, Ray) {
        let in_back = self.back.as_ref().and_then(|back| Some((back.centre, back.adjustment.scale, back.facing(ray)?)));
        in_back.unwrap_or((self.centre, 1.0, ray))
    }

    /// Returns a ray's offset from the principal point, in pixels.
    fn offset(&self, ray: Ray) -> Point {
        let [x, y] = self.model.project(ray);
        [self.focal[0] * x + self.skew[0] * y, self.focal[1] * y + self.skew[1] * x]
    }

    /// Projects a ray like `project`, but ignores `max_angle` and the image circle.
    pub fn project_unclipped(&self, ray: Ray) -> Point {
        let (centre, scale, ray) = self.facing(ray);
        let offset = self.offset(ray).map(|offset| offset * scale);
        [centre[0] + offset[0], centre[1] + offset[1]]
    }

    /// Returns the position in the frame at which a ray lands, or `None` if the lens does not see the ray.
    pub fn project(&self, ray: Ray) -> Option<Point> {
        let (centre, scale, ray) = self.facing(ray);
        if angle_of(ray) > self.max_angle {
            return None;
        }
        let offset = self.offset(ray).map(|offset| offset * scale);
        let inside = self.circle.is_none_or(|radius| offset[0].hypot(offset[1]) <= radius);
        inside.then_some([centre[0] + offset[0], centre[1] + offset[1]])
    }

    /// Returns the off-axis angle up to which the picture comes from one lens alone, with no blending.
    pub fn max_unblended_angle(&self) -> f64 {
        self.back.map_or(self.max_angle, |back| self.max_angle.min(FRAC_PI_2 - back.half_blend))
    }

    /// Returns the unit ray that lands at a position in the frame, or `None` if no visible ray lands there.
    pub fn unproject(&self, point: Point) -> Option<Ray> {
        if let Some(back) = self.back.filter(|_| self.is_in_back_image(point)) {
            return self.back_alone()?.unproject(point).map(|ray| back.rotation.inverse().apply(ray));
        }
        let [x, y] = [point[0] - self.centre[0], point[1] - self.centre[1]];
        if self.circle.is_some_and(|radius| x.hypot(y) > radius) {
            return None;
        }
        let determinant = self.focal[0] * self.focal[1] - self.skew[0] * self.skew[1];
        let plane = [self.focal[1] * x - self.skew[0] * y, self.focal[0] * y - self.skew[1] * x];
        self.model.unproject(plane.map(|value| value / determinant), self.max_angle)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::super::Rotation;
    use super::*;
    use crate::media::frame::Size;
    use crate::testing::lenses::{MODELS, random_lens};

    #[test]
    fn a_ray_behind_the_lens_plane_lands_further_out() {
        let lens = Lens::ideal(LensModel::EQUIDISTANT, 200f64.to_radians(), [0.0, 0.0], 100.0);
        let at = |degrees: f64| lens.project(ray_at(degrees.to_radians(), 0.0));
        assert!((at(95.0).unwrap()[0] - 95.0).abs() < 1e-9);
        assert_eq!(at(100.1), None);
    }

    #[test]
    fn a_rear_lens_has_its_own_pose_and_scale() {
        let front = Lens::ideal(LensModel::EQUIDISTANT, 200f64.to_radians(), [300.0, 0.0], 100.0);
        let lands = |angles, scale, yaw, pitch| {
            let lens = front.with_adjusted_back([100.0, 0.0], BackAdjustment { angles, scale, gain: 1.0 });
            let ray = Rotation::from_degrees(yaw, pitch, 0.0).apply([0.0, 0.0, 1.0]);
            let point = lens.project(ray).unwrap();
            assert!(lens.unproject(point).unwrap().iter().zip(ray).all(|(back, ray)| (back - ray).abs() < 1e-6));
            point.map(|at| (at * 1e3).round() / 1e3)
        };
        assert_eq!(lands([3.0, 2.0, 0.0], 1.0, 183.0, 2.0), [100.0, 0.0]);
        assert_eq!(lands([0.0, 0.0, 90.0], 1.0, 220.0, 0.0), [100.0, -40.0]);
        assert_eq!(lands([0.0; 3], 0.9, 220.0, 0.0), [136.0, 0.0]);
        assert_eq!(lands([3.0, 2.0, 90.0], 0.9, 40.0, 0.0), [340.0, 0.0]);
    }

    #[test]
    fn the_blend_of_a_calibrated_pair_stays_within_each_lens_s_half() {
        let lens = Lens::new(LensModel::EQUIDISTANT, [1f64.to_degrees(); 2], [96.0, 0.0]).with_back([-96.0, 0.0]);
        assert!((lens.back.unwrap().half_blend.to_degrees() - 4.0).abs() < 1e-6);
    }

    #[test]
    fn every_model_gives_back_the_ray_that_it_was_given() {
        let mut random = fastrand::Rng::with_seed(1);
        for kind in (0..MODELS).cycle().take(3 * MODELS) {
            let lens = Lens { circle: None, ..random_lens(&mut random, kind, Size::new(1000, 800)) };
            for _ in 0..20 {
                let ray = ray_at(lens.max_unblended_angle() * (0.01 + 0.9 * random.f64()), TAU * random.f64());
                let back = lens.unproject(lens.project(ray).unwrap());
                let near = |back: Ray| (0..3).all(|axis| (back[axis] - ray[axis]).abs() < 1e-6);
                assert!(back.is_some_and(near), "{ray:?} came back as {back:?} from {lens:?}");
            }
        }
    }
}
