//! Estimates how far the fitted lens may be from the true one.

use nalgebra::{DMatrix, DVector};

use super::adjust::{Adjustment, LINE_ROWS, information};
use super::radial::{LENS_TERMS, RadialLens};
use crate::base::statistics::quantile;
use crate::optics::geometry::Point;
use crate::optics::geometry::rays::angle_between;

/// The angle off the axis out to which the uncertainty is stated, in degrees.
pub const STATED_FIELD: f64 = 65.0;
/// What the model leaves out of a real lens, such as decentred elements, in degrees.
const MODEL_ERROR: f64 = 0.4;
/// Edges and right angles are chosen because they fit, which makes the fit look surer than it is by about this factor.
const OPTIMISM: f64 = 1.15;

/// The covariance of a lens's parameters.
pub struct LensUncertainty(DMatrix<f64>);

impl LensUncertainty {
    /// Adds two estimates. One trusts the lines' tolerances and the priors. The other is a jackknife, which leaves out
    /// each region's lines in turn, and so sees what one warped object does to the result.
    pub fn of(fit: &Adjustment) -> Option<Self> {
        let (residuals, jacobian) = fit.linearised();
        let (residuals, terms) = (DVector::from_vec(residuals), jacobian.ncols());
        let information = information(&jacobian);
        let mut covariance = information.clone().cholesky()?.inverse();
        let gradient = jacobian.tr_mul(&residuals);
        let region_of = |line: usize| {
            let [x, y] = fit.lines[line].middle().map(|value| (value / (0.3 * fit.lens.unit)) as usize);
            (fit.lines[line].picture, x, y)
        };
        let regions: std::collections::BTreeSet<_> = (0..fit.lines.len()).map(region_of).collect();
        for region in regions {
            let lines = (0..fit.lines.len()).filter(|&line| region_of(line) == region);
            let rows: Vec<usize> = lines.flat_map(|line| line * LINE_ROWS..(line + 1) * LINE_ROWS).collect();
            let part = jacobian.select_rows(&rows);
            let pull = part.tr_mul(&residuals.select_rows(&rows)) - &gradient;
            let shift = (&information - part.tr_mul(&part)).cholesky()?.solve(&pull);
            covariance += DMatrix::from_fn(terms, terms, |row, column| shift[row] * shift[column]);
        }
        Some(Self(DMatrix::from_fn(LENS_TERMS, LENS_TERMS, |row, column| covariance[(row, column)])))
    }

    pub fn deviation(&self, term: usize) -> f64 {
        self.0[(term, term)].sqrt()
    }

    /// Returns the angle in degrees that the worst error at `pixels` stays below, 19 times in 20.
    pub fn degrees(&self, lens: &RadialLens, pixels: &[Point]) -> Option<f64> {
        let root = self.0.clone().cholesky()?.unpack();
        let mut radii = (1..400).map(|step| f64::from(step) / 200.0);
        let reach = radii.find(|&radius| lens.angle_at(radius) > STATED_FIELD.to_radians()).unwrap_or(f64::INFINITY);
        let within = pixels.iter().filter(|&&pixel| lens.radius_of(pixel) <= reach);
        let rays: Vec<_> = within.map(|&pixel| (pixel, lens.ray(pixel))).collect();
        let mut random = fastrand::Rng::with_seed(0);
        let worst_error = |_| {
            let normal = [(); LENS_TERMS].map(|()| (0..12).map(|_| random.f64()).sum::<f64>() - 6.0);
            let shift = |row: usize| (0..=row).map(|column| root[(row, column)] * normal[column]).sum::<f64>();
            let other = RadialLens::new(lens.unit, std::array::from_fn(|term| lens.terms[term] + shift(term)));
            rays.iter().map(|&(pixel, ray)| angle_between(ray, other.ray(pixel))).fold(0.0, f64::max)
        };
        Some((OPTIMISM * quantile((0..200).map(worst_error), 0.95).to_degrees()).hypot(MODEL_ERROR))
    }
}
