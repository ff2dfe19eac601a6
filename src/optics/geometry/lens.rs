//! A lens: a lens model with the intrinsics (focal length, skew and centre) that place its image on a frame.

use std::f64::consts::FRAC_PI_2;

use super::{LensModel, Point, Ray, angle_of};

/// The rear lens of a dual fisheye. It equals the front lens, but faces backwards and has its own centre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackLens {
    pub centre: Point,
    /// Half the angle over which the two images are blended. The blend starts this far before the seam, and ends this
    /// far after it.
    pub half_blend: f64,
}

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

    /// Makes this lens a dual fisheye, by adding a rear lens at `centre`. The blend between the two stays away from the
    /// rims of their images, which are dark and blurred.
    #[must_use]
    pub fn with_back(self, centre: Point) -> Self {
        let half_blend = ((self.max_angle - FRAC_PI_2) * 2.0 / 3.0).clamp(0.0, 10f64.to_radians());
        Self { back: Some(BackLens { centre, half_blend }), ..self }
    }

    /// Picks the lens (front or rear) that faces a ray. Returns its centre, and the ray in that lens's own axes.
    fn facing(&self, [x, y, z]: Ray) -> (Point, Ray) {
        match self.back {
            Some(back) if z < 0.0 => (back.centre, [-x, y, -z]),
            _ => (self.centre, [x, y, z]),
        }
    }

    /// Returns a ray's offset from the principal point, in pixels.
    fn offset(&self, ray: Ray) -> Point {
        let [x, y] = self.model.project(ray);
        [self.focal[0] * x + self.skew[0] * y, self.focal[1] * y + self.skew[1] * x]
    }

    /// Projects a ray like `project`, but ignores `max_angle` and the image circle.
    pub fn project_unclipped(&self, ray: Ray) -> Point {
        let (centre, ray) = self.facing(ray);
        let offset = self.offset(ray);
        [centre[0] + offset[0], centre[1] + offset[1]]
    }

    /// Returns the position in the frame at which a ray lands, or `None` if the lens does not see the ray.
    pub fn project(&self, ray: Ray) -> Option<Point> {
        let (centre, ray) = self.facing(ray);
        if angle_of(ray) > self.max_angle {
            return None;
        }
        let offset = self.offset(ray);
        let inside = self.circle.is_none_or(|radius| offset[0].hypot(offset[1]) <= radius);
        inside.then_some([centre[0] + offset[0], centre[1] + offset[1]])
    }

    /// Returns the off-axis angle up to which the picture comes from one lens alone, with no blending.
    pub fn max_unblended_angle(&self) -> f64 {
        self.back.map_or(self.max_angle, |back| self.max_angle.min(FRAC_PI_2 - back.half_blend))
    }

    /// Returns the unit ray that lands at a position in the frame, or `None` if no visible ray lands there.
    pub fn unproject(&self, point: Point) -> Option<Ray> {
        let distance = |centre: Point| (point[0] - centre[0]).hypot(point[1] - centre[1]);
        if let Some(back) = self.back.filter(|back| distance(back.centre) < distance(self.centre)) {
            return Self { centre: back.centre, back: None, ..*self }.unproject(point).map(|[x, y, z]| [-x, y, -z]);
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

    use super::super::ray_at;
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
