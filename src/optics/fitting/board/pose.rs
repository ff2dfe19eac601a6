//! Where a board stands before the camera. Lengths are in squares, since their true size does not affect the lens.

use nalgebra::Vector3;

use super::detect::BoardCorner;
use crate::base::least_squares::LinearFit;
use crate::base::statistics::root_mean_square;
use crate::optics::geometry::points::{centroid, length, minus};
use crate::optics::geometry::{Point, Ray};

type Vector = Vector3<f64>;

#[derive(Clone, Copy, Debug)]
pub struct BoardPose {
    /// The board's two axes, in the camera's.
    axes: [Vector; 2],
    /// The middle of the corners that were seen, on the board and in the camera's axes.
    middle: Point,
    position: Vector,
}

impl BoardPose {
    /// Estimates a pose from the unit ray to each corner. It fits a homography to rays, and so works past 90° too.
    pub fn from_rays(corners: &[BoardCorner], rays: &[Ray]) -> Option<Self> {
        let middle = centroid(corners.iter().map(|corner| corner.on_board));
        let spread = root_mean_square(corners.iter().map(|corner| length(minus(corner.on_board, middle))));
        let mut fit = LinearFit::<9>::new();
        for (corner, &[x, y, z]) in corners.iter().zip(rays) {
            let [a, b] = minus(corner.on_board, middle).map(|offset| offset / spread);
            // The cross product of the ray and the mapped corner should be zero.
            for [p, q, r] in [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]] {
                fit.add([p * a, q * a, r * a, p * b, q * b, r * b, p, q, r], 0.0, 1.0);
            }
        }
        // The scale is free. Asking that the board's middle lie along the mean ray fixes it, and also its sign.
        let mean = rays.iter().map(|&ray| Vector::from(ray)).sum::<Vector>() / rays.len() as f64;
        fit.add([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, mean.x, mean.y, mean.z], 1.0, 1.0);
        let terms = fit.solve()?;
        let [u, v, position] = [0, 3, 6].map(|first| Vector::new(terms[first], terms[first + 1], terms[first + 2]));
        let position = position * spread / (u.norm() * v.norm()).sqrt();
        let (u, v) = (u.normalize(), v.normalize());
        let (sum, difference) = ((u + v).normalize(), (u - v).normalize());
        let axes = [(sum + difference).normalize(), (sum - difference).normalize()];
        (position + axes[0]).iter().all(|value| value.is_finite()).then_some(Self { axes, middle, position })
    }

    pub fn ray_to(&self, on_board: Point) -> Ray {
        let ([a, b], [u, v], origin) =
            (minus(on_board, self.middle), self.axes.map(Ray::from), Ray::from(self.position));
        [origin[0] + a * u[0] + b * v[0], origin[1] + a * u[1] + b * v[1], origin[2] + a * u[2] + b * v[2]]
    }

    /// Turns the board about its middle by a small rotation vector, and shifts it by shares of its distance.
    #[must_use]
    pub fn moved(&self, [a, b, c, x, y, z]: [f64; 6]) -> Self {
        // This is Cayley's form of a rotation, which needs no special case for a turn of zero.
        let half = Vector::new(a, b, c) / 2.0;
        let turn = |axis: Vector| axis + half.cross(&(axis + half.cross(&axis))) * 2.0 / (1.0 + half.norm_squared());
        let position = self.position + Vector::new(x, y, z) * self.position.norm();
        Self { axes: self.axes.map(turn), position, ..*self }
    }

    /// Returns the pose that is tilted the other way. From afar, the two look almost alike.
    #[must_use]
    pub fn mirrored(&self) -> Self {
        let sight = self.position.normalize();
        Self { axes: self.axes.map(|axis| axis - sight * 2.0 * axis.dot(&sight)), ..*self }
    }

    /// Returns the angle between the planes of two boards.
    pub fn angle_to(&self, other: &Self) -> f64 {
        self.normal().dot(&other.normal()).abs().min(1.0).acos()
    }

    fn normal(&self) -> Vector {
        self.axes[0].cross(&self.axes[1])
    }
}
