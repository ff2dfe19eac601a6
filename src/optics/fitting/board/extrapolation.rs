//! Keeps a lens sensible beyond the field in which the board was seen.
//!
//! Left alone, a polynomial swings away just past its last data, and often folds back inside the picture. So the fit is
//! given a guide: the ideal lens that best matches the covered field, continued outwards. The lens is drawn gently
//! towards the guide, and firmly kept from levelling off.

use std::f64::consts::PI;

use crate::base::least_squares::minimise;
use crate::base::statistics::quantile;
use crate::optics::geometry::Lens;

const STEP: f64 = PI / 120.0;
/// The guide's radius grows at least this fast, as a share of its rate on the axis, unless the data show less.
const MIN_SLOPE: f64 = 0.3;
/// The lens's radius must grow at this share of the guide's rate, or more.
const MIN_SHARE_OF_SLOPE: f64 = 0.3;

/// A point of the guide. Its radius and slope are in pixels, along x.
struct GuidePoint {
    angle: f64,
    radius: f64,
    slope: f64,
}

pub struct GuideCurve {
    /// The points run outwards from the edge of the covered field.
    points: Vec<GuidePoint>,
}

impl GuideCurve {
    /// Continues a `kb` lens whose corners were seen at `angles` off the axis.
    pub fn new(lens: &Lens, angles: &[f64]) -> Self {
        let angles = Vec::from_iter((1..=20).map(|step| quantile(angles.iter().copied(), f64::from(step) / 20.0)));
        let (focal, edge) = (lens.focal[0], angles[19]);
        let radius_at = |angle: f64| focal * lens.model.radius(angle, 0.0);
        let misses =
            |at: &[f64]| angles.iter().map(|&a| at[0] * focal * ideal_radius(at[1], a) - radius_at(a)).collect();
        let shape = minimise(&[1.0, 0.1], &misses)[1].clamp(-1.0, 1.0);
        // The guide takes its pace from the outer part of the field, short of the last corners, where the fit is loose.
        let (from, to) = (0.7 * edge, 0.95 * edge);
        let rise = (radius_at(to) - radius_at(from)).max(0.02 * focal * (to - from));
        let gain = rise / (ideal_radius(shape, to) - ideal_radius(shape, from)).max(1e-6);
        let min_slope = (MIN_SLOPE * focal).min(rise / (to - from));
        let (mut points, mut radius) = (Vec::new(), radius_at(edge));
        for angle in (0..).map(|step| edge + f64::from(step) * STEP).take_while(|&angle| angle < PI - STEP) {
            let slope = (gain * (ideal_radius(shape, angle + STEP) - ideal_radius(shape, angle)) / STEP).max(min_slope);
            points.push(GuidePoint { angle, radius, slope });
            radius += slope * STEP;
        }
        Self { points }
    }

    /// Returns residuals, in standard deviations, that draw `lens` to the guide out to a radius of `guided` pixels, and
    /// keep it from folding back out to one of `rising` pixels.
    pub fn residuals(&self, lens: &Lens, guided: f64, rising: f64) -> Vec<f64> {
        let Some(edge) = self.points.first() else { return Vec::new() };
        // The radius is measured against the one at the edge, so that the guide has no say in the focal length.
        let scale = edge.radius / lens.model.radius(edge.angle, 0.0);
        let within = |radius: f64| self.points.iter().take_while(|point| point.radius < radius).count();
        let (guided, mut residuals, mut radius) = (within(guided), Vec::new(), edge.radius);
        // The lens may lag behind the guide, and so must go on rising a little further.
        for (index, point) in self.points.iter().enumerate().take(within(rising) * 5 / 4 + 2) {
            let next = scale * lens.model.radius(point.angle + STEP, 0.0);
            let shortfall = MIN_SHARE_OF_SLOPE - (next - radius) / STEP / point.slope.min(edge.slope);
            residuals.push(30.0 * shortfall.max(0.0));
            if (1..guided).contains(&index) {
                let astray = (radius - point.radius) / point.slope;
                residuals.push(astray / expected_error(point.angle - edge.angle) / (guided as f64).sqrt());
            }
            radius = next;
        }
        residuals
    }
}

/// Returns by what angle a real lens may be expected to leave the guide, at an angle `beyond` the covered field.
pub fn expected_error(beyond: f64) -> f64 {
    0.002 + 0.03 * beyond + 0.04 * beyond * beyond
}

/// Returns the radius of Gennery's family of lenses, which runs from orthographic at a `shape` of -1, through
/// equidistant at 0, to a pinhole at 1.
fn ideal_radius(shape: f64, angle: f64) -> f64 {
    let k = shape.abs().sqrt().max(1e-6);
    if shape > 0.0 { (k * angle).min(1.55).tan() / k } else { (k * angle).min(PI / 2.0).sin() / k }
}
