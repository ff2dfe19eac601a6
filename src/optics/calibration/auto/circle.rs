//! Fits an image circle, which may be squeezed into an oval, to points that include outliers.

use nalgebra::{Matrix4, Vector4};

use crate::base::statistics::median;
use crate::optics::geometry::Point;

/// A circle as pixels of any shape show it: an ellipse whose axes are level and upright.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Circle {
    pub centre: Point,
    /// The half-width.
    pub radius: f64,
    /// The half-height over the half-width. It equals a pixel's width over its height.
    pub aspect: f64,
}

impl Circle {
    pub fn radii(&self) -> [f64; 2] {
        [self.radius, self.radius * self.aspect]
    }

    /// Returns the radius of the round circle that has the same area.
    pub fn mean_radius(&self) -> f64 {
        self.radius * self.aspect.sqrt()
    }

    /// Returns the distance from the rim to a point, which is negative if the point is inside. For an oval, it is exact
    /// only near the rim.
    pub fn signed_distance(&self, [x, y]: Point) -> f64 {
        let (x, y) = (x - self.centre[0], y - self.centre[1]);
        if self.aspect == 1.0 {
            return (x * x + y * y).sqrt() - self.radius;
        }
        let (y, slope_y) = (y / self.aspect, y / (self.aspect * self.aspect));
        let square = (x * x + y * y).max(1e-9);
        (square.sqrt() - self.radius) * (square / (x * x + slope_y * slope_y).max(1e-9)).sqrt()
    }

    /// Returns a point of the rim, and the unit normal that points outwards there.
    pub fn rim_at(&self, azimuth: f64) -> (Point, Point) {
        let ((sin, cos), [across, down]) = (azimuth.sin_cos(), self.radii());
        let length = (cos * self.aspect).hypot(sin);
        ([self.centre[0] + across * cos, self.centre[1] + down * sin], [cos * self.aspect / length, sin / length])
    }

    pub fn distance_from_centre(&self, [x, y]: Point) -> f64 {
        (x - self.centre[0]).hypot(y - self.centre[1])
    }

    /// Returns a bound on the distance between the rims of two circles.
    pub fn distance(&self, other: &Self) -> f64 {
        let [across, down] = [0, 1].map(|axis| (self.radii()[axis] - other.radii()[axis]).abs());
        self.distance_from_centre(other.centre) + across.max(down)
    }

    pub fn median_error(&self, points: &[Point]) -> Option<f64> {
        median(points.iter().map(|&point| self.signed_distance(point).abs()).collect())
    }
}

/// What a fit assumes about a circle's aspect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AspectFit {
    Fixed(f64),
    Free,
}

impl AspectFit {
    /// Fits a circle to all the points by Kåsa's least squares. Returns `None` if they do not bend as one does.
    pub fn fit(self, points: &[Point]) -> Option<Circle> {
        let aspect = match self {
            Self::Fixed(aspect) => aspect,
            Self::Free => best_aspect(points)?,
        };
        let (count, mean) = (points.len() as f64, mean(points));
        let sum = |term: fn(f64, f64) -> f64| {
            points.iter().map(|[x, y]| term(x - mean[0], (y - mean[1]) / aspect)).sum::<f64>()
        };
        let (xx, xy, yy) = (sum(|x, _| x * x), sum(|x, y| x * y), sum(|_, y| y * y));
        let (u, v) = (sum(|x, y| x * (x * x + y * y)), sum(|x, y| y * (x * x + y * y)));
        let [x, y] = [u * yy - v * xy, v * xx - u * xy].map(|value| value / (2.0 * (xx * yy - xy * xy)));
        let radius = (x * x + y * y + (xx + yy) / count).sqrt();
        radius.is_finite().then_some(Circle { centre: [mean[0] + x, mean[1] + y * aspect], radius, aspect })
    }

    /// Finds by RANSAC the plausible circle on which most points lie. The seed is fixed, so the same frame always gives
    /// the same circle.
    pub fn fit_ransac(self, points: &[Point], tolerance: f64, plausible: impl Fn(&Circle) -> bool) -> Option<Circle> {
        const ITERATIONS: usize = 600;
        // An oval needs a fourth point. Its distances cost more, so only some of the points vote on it.
        let (drawn, stride) = if self == Self::Free { (4, points.len().div_ceil(150)) } else { (3, 1) };
        if points.len() < drawn {
            return None;
        }
        let (mut random, mut sample) = (fastrand::Rng::with_seed(0), [[0.0; 2]; 4]);
        let candidates = (0..ITERATIONS).filter_map(|_| {
            sample[..drawn].fill_with(|| points[random.usize(..points.len())]);
            self.fit(&sample[..drawn])
        });
        // A dark scene can hide the rim, but nothing is lit beyond it. So a point outside a circle counts against it,
        // and a point inside does not.
        let votes = |circle: &Circle| {
            let vote = |error: f64| if error > 3.0 * tolerance { -1 } else { 2 * i32::from(error.abs() <= tolerance) };
            // The stride is odd, because the points alternate between two sides of the frame.
            points.iter().step_by(stride | 1).map(|&point| vote(circle.signed_distance(point))).sum::<i32>()
        };
        let best = candidates.filter(plausible).max_by_key(votes)?;
        (0..3).try_fold(best, |circle, _| self.refit(circle, points, tolerance))
    }

    /// Refines a fit several times, each time leaving out the points whose error is far above the median.
    pub fn refine(self, start: Circle, points: &[Point]) -> Option<Circle> {
        (0..8).try_fold(start, |circle, _| self.refit(circle, points, (2.5 * circle.median_error(points)?).max(0.75)))
    }

    pub fn refit(self, circle: Circle, points: &[Point], tolerance: f64) -> Option<Circle> {
        let inliers: Vec<Point> =
            points.iter().copied().filter(|&point| circle.signed_distance(point).abs() <= tolerance).collect();
        self.fit(&inliers)
    }
}

fn mean(points: &[Point]) -> Point {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

/// Fits x² + y² = a (x² - y²) + b x + c y + d by least squares, and returns the aspect if that is an ellipse.
fn best_aspect(points: &[Point]) -> Option<f64> {
    let (mean, mut normal, mut sums) = (mean(points), Matrix4::zeros(), Vector4::zeros());
    for [x, y] in points.iter().map(|[x, y]| [x - mean[0], y - mean[1]]) {
        let terms = Vector4::new(x * x - y * y, x, y, 1.0);
        normal += terms * terms.transpose();
        sums += terms * (x * x + y * y);
    }
    let a = (normal.try_inverse()? * sums)[0];
    (a.abs() < 1.0).then(|| ((1.0 - a) / (1.0 + a)).sqrt())
}
