//! Arithmetic on points, and small linear problems.

use nalgebra::{DMatrix, DVector};

use crate::optics::geometry::Point;

/// Returns `from + times * step`.
pub fn along(from: Point, step: Point, times: f64) -> Point {
    [from[0] + times * step[0], from[1] + times * step[1]]
}

pub fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// Returns the signed area of the parallelogram that two vectors span.
pub fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

pub fn length(a: Point) -> f64 {
    dot(a, a).sqrt()
}

pub fn distance(a: Point, b: Point) -> f64 {
    length(minus(a, b))
}

pub fn centroid(points: impl Iterator<Item = Point>) -> Point {
    let (sum, count) = points.fold(([0.0; 2], 0.0), |(sum, count), point| (along(sum, point, 1.0), count + 1.0));
    sum.map(|sum| sum / f64::max(count, 1.0))
}

/// Returns the value below which a `share` of the values lie, or 0 if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get((share * (values.len() as f64 - 1.0)).round() as usize).copied().unwrap_or(0.0)
}

pub fn root_mean_square(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    (sum / f64::max(count, 1.0)).sqrt()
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
