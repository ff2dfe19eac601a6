//! Least squares: linear, and non-linear by the Levenberg-Marquardt method of the `levenberg-marquardt` crate.
//!
//! The problems are passed as trait objects, so that the crate's generic code is compiled once.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{DMatrix, DVector, Dyn, Owned};

/// Returns the residuals for a set of parameters. Their number must not change.
pub type Residuals<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;
/// Returns the derivative of each residual (a row) by each parameter (a column).
pub type Jacobian<'a> = &'a dyn Fn(&[f64]) -> DMatrix<f64>;

/// Stands in for a residual that is not finite, so that the solver shortens its step instead of giving up.
const HUGE_RESIDUAL: f64 = 1e12;

/// Returns the parameters near `start` that give the least sum of squared residuals. They are never worse than `start`.
pub fn minimise(start: &[f64], residuals: Residuals) -> Vec<f64> {
    minimise_with(start, residuals, &|at| differentiate(at, residuals), 100)
}

/// Does what `minimise` does, with the caller's derivatives and in about `max_steps` steps at most.
pub fn minimise_with(start: &[f64], residuals: Residuals, jacobian: Jacobian, max_steps: usize) -> Vec<f64> {
    let problem = Problem { parameters: DVector::from_column_slice(start), residuals, jacobian };
    // The crate allows this many evaluations for each parameter, and for one more.
    let patience = max_steps.div_ceil(start.len() + 1).max(1);
    let (solved, _) =
        LevenbergMarquardt::new().with_ftol(1e-9).with_xtol(1e-9).with_patience(patience).minimize(problem);
    let is_better = sum_of_squares(&residuals(solved.parameters.as_slice())) <= sum_of_squares(&residuals(start));
    if is_better { solved.parameters.as_slice().to_vec() } else { start.to_vec() }
}

/// Returns the Jacobian by forward differences. It suits parameters whose natural size is about 1 or more.
pub fn differentiate(at: &[f64], residuals: Residuals) -> DMatrix<f64> {
    let (here, mut moved) = (residuals(at), at.to_vec());
    let mut jacobian = DMatrix::zeros(here.len(), at.len());
    for (column, &value) in at.iter().enumerate() {
        let step = 1e-7 * value.abs().max(1.0);
        moved[column] = value + step;
        for (row, (there, here)) in residuals(&moved).into_iter().zip(&here).enumerate() {
            jacobian[(row, column)] = Some((there - here) / step).filter(|slope| slope.is_finite()).unwrap_or(0.0);
        }
        moved[column] = value;
    }
    jacobian
}

/// Returns the parameters' covariance if each residual has a variance of 1, or `None` if the residuals leave some
/// combination of the parameters free.
pub fn covariance(jacobian: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    Some(jacobian.tr_mul(jacobian).cholesky()?.inverse())
}

pub fn sum_of_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

/// The normal equations of a linear least squares problem with `N` unknowns.
pub struct LinearFit<const N: usize> {
    pub matrix: [[f64; N]; N],
    pub right: [f64; N],
}

impl<const N: usize> LinearFit<N> {
    pub fn new() -> Self {
        Self { matrix: [[0.0; N]; N], right: [0.0; N] }
    }

    /// Adds the equation `row · unknowns = value`.
    pub fn add(&mut self, row: [f64; N], value: f64, weight: f64) {
        for first in 0..N {
            let weighted = weight * row[first];
            self.right[first] += weighted * value;
            for (sum, term) in self.matrix[first].iter_mut().zip(&row) {
                *sum += weighted * term;
            }
        }
    }

    pub fn solve(&self) -> Option<[f64; N]> {
        let factors = DMatrix::from_column_slice(N, N, self.matrix.as_flattened()).cholesky()?;
        let solution = factors.solve(&DVector::from_column_slice(&self.right));
        solution.as_slice().try_into().ok().filter(|values: &[f64; N]| values.iter().all(|value| value.is_finite()))
    }
}

/// Returns the weights that best turn each row's terms into its value, or `None` if the rows leave them open.
pub fn regress<const N: usize>(rows: impl Iterator<Item = ([f64; N], f64)>) -> Option<[f64; N]> {
    let mut fit = LinearFit::new();
    rows.for_each(|(terms, value)| fit.add(terms, value, 1.0));
    fit.solve()
}

struct Problem<'a> {
    parameters: DVector<f64>,
    residuals: Residuals<'a>,
    jacobian: Jacobian<'a>,
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Problem<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, parameters: &DVector<f64>) {
        self.parameters.copy_from(parameters);
    }

    fn params(&self) -> DVector<f64> {
        self.parameters.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        let finite = |value: f64| if value.is_finite() { value } else { HUGE_RESIDUAL };
        Some(DVector::from_vec((self.residuals)(self.parameters.as_slice()).into_iter().map(finite).collect()))
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        Some((self.jacobian)(self.parameters.as_slice()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rosenbrock_s_valley_is_followed_to_its_end() {
        let found = minimise(&[-1.2, 1.0], &|at| vec![10.0 * (at[1] - at[0] * at[0]), 1.0 - at[0]]);
        assert!(found.iter().all(|value| (value - 1.0).abs() < 1e-6), "{found:?}");
    }

    #[test]
    fn a_step_to_where_the_residuals_are_undefined_is_shortened() {
        let found = minimise(&[100.0], &|at| vec![at[0].ln()]);
        assert!((found[0] - 1.0).abs() < 1e-6, "{found:?}");
    }

    #[test]
    fn the_variance_of_a_mean_falls_with_the_count_and_a_free_parameter_has_none() {
        let variance = covariance(&differentiate(&[0.0], &|at| vec![at[0]; 4])).unwrap()[(0, 0)];
        assert!((variance - 0.25).abs() < 1e-6);
        assert_eq!(covariance(&differentiate(&[0.0, 0.0], &|at| vec![at[0]; 4])), None);
    }
}
