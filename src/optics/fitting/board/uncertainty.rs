//! Works out how far the fitted lens may be wrong about the direction of a pixel.
//!
//! There are two estimates, and the larger counts. One carries the corners' scatter through the fit, as if their errors
//! were independent. The other asks how the lens would change if each board were left out (the jackknife), which also
//! catches errors that a whole board shares, such as a bend or a movement.

use nalgebra::{DMatrix, DVector};

use super::bundle::{BoardSolution, Bundle};
use crate::base::least_squares::{covariance, differentiate, sum_of_squares};
use crate::optics::geometry::points::{cross, minus};
use crate::optics::geometry::{Ray, angle_of, ray_at};

/// No corner is trusted to be better than this many pixels, however well the fit closes.
const MIN_SCATTER: f64 = 0.03;

pub struct LensSpread<'a> {
    solution: &'a BoardSolution,
    covariances: [DMatrix<f64>; 2],
}

impl<'a> LensSpread<'a> {
    /// Returns `None` if the boards leave some of the lens's parameters free.
    pub fn new(bundle: &Bundle, solution: &'a BoardSolution) -> Option<Self> {
        let (jacobian, residuals) = (bundle.jacobian(solution), bundle.residuals(solution));
        let (unknowns, boards) = (jacobian.ncols(), bundle.boards.len());
        let rows: usize = bundle.boards.iter().map(|board| 2 * board.corners.len()).sum();
        let freedom = rows.checked_sub(6 * boards + unknowns + 1)? + 1;
        let variance = (sum_of_squares(&residuals[..rows]) / freedom as f64).max(MIN_SCATTER * MIN_SCATTER);
        let (whole, mut jackknife, mut first) = (jacobian.tr_mul(&jacobian), DMatrix::zeros(unknowns, unknowns), 0);
        for count in bundle.boards.iter().map(|board| 2 * board.corners.len()) {
            let own = jacobian.rows(first, count).into_owned();
            let pull = own.tr_mul(&DVector::from_column_slice(&residuals[first..first + count]));
            let shift = (&whole - own.tr_mul(&own)).cholesky()?.solve(&pull);
            jackknife += DMatrix::from_fn(unknowns, unknowns, |row, column| shift[row] * shift[column]);
            first += count;
        }
        let jackknife = jackknife * ((boards - 1) as f64 / boards as f64);
        Some(Self { solution, covariances: [covariance(&jacobian)? * variance, jackknife] })
    }

    /// Returns the standard deviation, as an angle, of the direction that the lens gives the pixel where `ray` lands.
    pub fn of_direction(&self, ray: Ray) -> f64 {
        const STEP: f64 = 1e-5;
        let (lens, angle, azimuth) = (self.solution.lens(), angle_of(ray).max(1e-3), ray[1].atan2(ray[0]));
        let ray = ray_at(angle, azimuth);
        let [outwards, round] = [ray_at(angle + STEP, azimuth), ray_at(angle, azimuth + STEP / angle.sin())]
            .map(|turned| minus(lens.project_unclipped(turned), lens.project_unclipped(ray)).map(|shift| shift / STEP));
        self.of(&|parameters| {
            let at = self.solution.model.lens(parameters).project_unclipped(ray);
            [cross(at, round), cross(outwards, at)].map(|turn| turn / cross(outwards, round)).to_vec()
        })
    }

    /// Returns the standard deviation of the scale on the axis, as a share of it.
    pub fn of_scale(&self) -> f64 {
        self.of(&|parameters| {
            let lens = self.solution.model.lens(parameters);
            vec![(lens.focal[0] * lens.model.magnification()).ln()]
        })
    }

    /// Returns the root of the summed variances of some values that depend on the lens's parameters.
    fn of(&self, values: &dyn Fn(&[f64]) -> Vec<f64>) -> f64 {
        let slopes = differentiate(&self.solution.parameters, values);
        let products = slopes.tr_mul(&slopes);
        self.covariances.iter().map(|covariance| covariance.dot(&products).abs().sqrt()).fold(0.0, f64::max)
    }
}
