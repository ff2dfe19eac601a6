//! A view's projection, which turns each of its pixels into a ray.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Point, Ray, angle_of};
use crate::media::frame::Size;

/// What a pixel's normalised coordinates (its offset from the centre, divided by the focal length) stand for. The
/// variants are in the same order as in `kernels/params.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// x and y are a position on a plane, as in a pinhole camera.
    Flat,
    /// x is longitude, and y is height on a cylinder.
    Cylinder,
    /// x is longitude, and y is latitude.
    Sphere,
    /// The distance from the centre is 2 tan(θ/2), where θ is the angle off the view's axis.
    Stereographic,
    /// The distance from the centre is the angle off the view's axis.
    Equidistant,
}

/// The intrinsics of a view, as a virtual camera.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Projection {
    pub shape: Shape,
    /// The scale at the centre, in pixels per radian. No pixel spans a greater angle than the one at the centre.
    pub focal: [f64; 2],
    pub centre: Point,
}

impl Projection {
    /// Creates a centred projection with square pixels, whose width spans `fov` from edge to edge.
    pub fn new(shape: Shape, size: Size, fov: f64) -> Self {
        let half_width = match shape {
            Shape::Flat => (fov / 2.0).tan(),
            Shape::Stereographic => 2.0 * (fov / 4.0).tan(),
            Shape::Cylinder | Shape::Sphere | Shape::Equidistant => fov / 2.0,
        };
        Self { shape, focal: [f64::from(size.width) / 2.0 / half_width; 2], centre: size.centre() }
    }

    pub fn flat(size: Size, fov: f64) -> Self {
        Self::new(Shape::Flat, size, fov)
    }

    /// Returns the projection that shows the same picture at the size `to` as this one does at the size `from`.
    #[must_use]
    pub fn resized(self, from: Size, to: Size) -> Self {
        let scale = from.scale_to(to);
        let centre = [0, 1].map(|axis| (self.centre[axis] + 0.5) * scale[axis] - 0.5);
        Self { focal: [0, 1].map(|axis| self.focal[axis] * scale[axis]), centre, ..self }
    }

    fn normalise(&self, pixel: Point) -> Point {
        [0, 1].map(|axis| (pixel[axis] - self.centre[axis]) / self.focal[axis])
    }

    /// Returns the ray through a pixel, in the view's axes. Where `overshoot` is positive, the ray repeats one that
    /// another pixel shows.
    pub fn ray(&self, pixel: Point) -> Ray {
        let [x, y] = self.normalise(pixel);
        match self.shape {
            Shape::Flat => [x, y, 1.0],
            Shape::Cylinder => [x.sin(), y, x.cos()],
            Shape::Sphere => [y.cos() * x.sin(), y.sin(), y.cos() * x.cos()],
            Shape::Stereographic => [x, y, 1.0 - (x * x + y * y) / 4.0],
            Shape::Equidistant => {
                let angle = (x * x + y * y).sqrt().max(1e-300);
                [x * angle.sin() / angle, y * angle.sin() / angle, angle.cos()]
            }
        }
    }

    /// Inverts `ray`. It returns `None` for a ray that the projection cannot show, such as one behind a flat view.
    pub fn pixel(&self, ray @ [x, y, z]: Ray) -> Option<Point> {
        let at_radius = |radius: f64| [x, y].map(|part| part * radius / x.hypot(y).max(1e-300));
        let plane = match self.shape {
            Shape::Flat if z <= 0.0 => return None,
            Shape::Flat => [x / z, y / z],
            Shape::Cylinder => [x.atan2(z), y / x.hypot(z)],
            Shape::Sphere => [x.atan2(z), y.atan2(x.hypot(z))],
            Shape::Stereographic | Shape::Equidistant if x == 0.0 && y == 0.0 && z < 0.0 => return None,
            Shape::Stereographic => at_radius(2.0 * (angle_of(ray) / 2.0).tan()),
            Shape::Equidistant => at_radius(angle_of(ray)),
        };
        Some([0, 1].map(|axis| self.centre[axis] + plane[axis] * self.focal[axis]))
    }

    /// Returns the angle by which a pixel lies past a pole of the projection. The view is black where it is positive.
    pub fn angle_past_pole(&self, pixel: Point) -> f64 {
        let [x, y] = self.normalise(pixel);
        match self.shape {
            Shape::Sphere => y.abs() - FRAC_PI_2,
            Shape::Equidistant => (x * x + y * y).sqrt() - PI,
            Shape::Flat | Shape::Cylinder | Shape::Stereographic => f64::NEG_INFINITY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_width_spans_the_field_of_view_in_every_shape() {
        for shape in [Shape::Flat, Shape::Cylinder, Shape::Sphere, Shape::Stereographic, Shape::Equidistant] {
            let projection = Projection::new(shape, Size::new(200, 101), 2.6);
            let (edge, below) = (projection.ray([199.5, 50.0]), projection.ray([99.5, 50.001]));
            assert!((angle_of(edge) - 1.3).abs() < 1e-12 && edge[0] > 0.0, "{shape:?}");
            assert!((angle_of(below) * projection.focal[0] - 0.001).abs() < 1e-9 && below[1] > 0.0, "{shape:?}");
        }
    }
}
