//! The family of lenses that is fitted. It maps pixels to rays by a polynomial, which is cheap and has no limit of
//! validity, and it keeps what straightness can tell apart from what it cannot.
//!
//! A pixel at the offset u from the centre, in units of a fixed length, sees the ray (s·u, 1 - d₁u² - d₂u⁴ - d₃u⁶ -
//! d₄u¹²). The last term follows the squeeze that many fisheyes have just inside their rim. The scale s has no effect
//! on which edges are straight.

use crate::optics::geometry::{Point, Ray};

/// The number of a lens's parameters. The next constants say where each lies among them.
pub const LENS_TERMS: usize = 8;
pub const ASPECT: usize = 2;
pub const BEND: usize = 3;
pub const SCALE: usize = 7;

#[derive(Clone, Copy, Debug)]
pub struct RadialLens {
    /// The pixels in one unit of u. It is about the radius of the image.
    pub unit: f64,
    /// The centre's x and y in units of u, ln(fx/fy), d₁ to d₄, and ln s.
    pub terms: [f64; LENS_TERMS],
    /// What a pixel's x and y are multiplied by to give u.
    gain: [f64; 2],
    scale: f64,
}

/// A pixel's ray, and how that changes with the pixel's x and y.
#[derive(Clone, Copy)]
pub struct Sight {
    pub ray: Ray,
    pub slopes: [Ray; 2],
}

impl RadialLens {
    pub fn new(unit: f64, terms: [f64; LENS_TERMS]) -> Self {
        let stretch = (terms[ASPECT] / 2.0).exp();
        Self { unit, terms, gain: [1.0 / (unit * stretch), stretch / unit], scale: terms[SCALE].exp() }
    }

    /// Returns the lens whose parameters are the first of `terms`.
    #[must_use]
    pub fn with(&self, terms: &[f64]) -> Self {
        Self::new(self.unit, std::array::from_fn(|index| terms[index]))
    }

    pub fn centre(&self) -> Point {
        [self.terms[0] * self.unit, self.terms[1] * self.unit]
    }

    pub fn focal(&self) -> [f64; 2] {
        self.gain.map(|gain| 1.0 / (gain * self.scale))
    }

    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Returns the length of u for a pixel.
    pub fn radius_of(&self, point: Point) -> f64 {
        let [x, y] = self.offset(point);
        (x * x + y * y).sqrt()
    }

    fn offset(&self, [x, y]: Point) -> Point {
        [(x - self.terms[0] * self.unit) * self.gain[0], (y - self.terms[1] * self.unit) * self.gain[1]]
    }

    /// Returns a ray's z for u², and its derivative by u².
    fn depth(&self, square: f64) -> (f64, f64) {
        let [_, _, _, a, b, c, d, _] = self.terms;
        let last = d * square * square * square;
        (
            1.0 - square * (a + square * (b + square * (c + last))),
            -a - square * (2.0 * b + square * (3.0 * c + 6.0 * last)),
        )
    }

    /// Returns the angle off the axis that is seen at a length of u.
    pub fn angle_at(&self, radius: f64) -> f64 {
        (self.scale * radius).atan2(self.depth(radius * radius).0)
    }

    /// Returns the angle between two pixels on opposite sides of the centre. It may pass 180 degrees.
    pub fn angle_across(&self, ends: [Point; 2]) -> f64 {
        ends.iter().map(|&end| self.angle_at(self.radius_of(end))).sum()
    }

    pub fn ray(&self, point: Point) -> Ray {
        self.sight(point).ray
    }

    pub fn sight(&self, point: Point) -> Sight {
        let ([x, y], [across, down], scale) = (self.offset(point), self.gain, self.scale);
        let (z, slope) = self.depth(x * x + y * y);
        let slopes = [[scale * across, 0.0, 2.0 * slope * x * across], [0.0, scale * down, 2.0 * slope * y * down]];
        Sight { ray: [scale * x, scale * y, z], slopes }
    }
}
