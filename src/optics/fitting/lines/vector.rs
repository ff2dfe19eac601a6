//! Arithmetic on rays and points.

use crate::optics::geometry::{Point, Ray};

pub fn dot(a: Ray, b: Ray) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Ray, b: Ray) -> Ray {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn norm(a: Ray) -> f64 {
    dot(a, a).sqrt()
}

pub fn scaled(a: Ray, times: f64) -> Ray {
    [a[0] * times, a[1] * times, a[2] * times]
}

/// Returns `a` + `times` · `b`.
pub fn add_scaled(a: Ray, b: Ray, times: f64) -> Ray {
    [a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]]
}

/// Scales a ray to a length of 1. The zero ray stays as it is.
pub fn unit(a: Ray) -> Ray {
    scaled(a, 1.0 / norm(a).max(1e-300))
}

pub fn angle_between(a: Ray, b: Ray) -> f64 {
    norm(cross(a, b)).atan2(dot(a, b))
}

/// Returns two unit rays that are perpendicular to a unit ray and to each other.
pub fn tangents(a: Ray) -> [Ray; 2] {
    let first = unit(cross(a, if a[0].abs() < 0.7 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] }));
    [first, cross(a, first)]
}

pub fn distance(a: Point, b: Point) -> f64 {
    let (x, y) = (a[0] - b[0], a[1] - b[1]);
    (x * x + y * y).sqrt()
}

pub fn between(a: Point, b: Point, part: f64) -> Point {
    [a[0] + part * (b[0] - a[0]), a[1] + part * (b[1] - a[1])]
}

pub fn centroid(points: &[Point]) -> Point {
    [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64)
}

/// Returns the distance from a point to the segment from `a` to `b`.
pub fn distance_to_segment(point: Point, a: Point, b: Point) -> f64 {
    let along = (point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1]);
    distance(point, between(a, b, (along / distance(a, b).powi(2).max(1e-12)).clamp(0.0, 1.0)))
}

/// Returns the value below which the fraction `part` of the values lie, or 0 if there are none.
pub fn quantile(mut values: Vec<f64>, part: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let index = ((values.len() as f64 * part) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// Returns the indices of `values`, from that of the largest to that of the smallest.
pub fn descending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

/// Solves by least squares for the weights that turn each row's terms into its value. Returns `None` if the rows leave
/// them open.
pub fn regress<const N: usize>(rows: impl Iterator<Item = ([f64; N], f64)>) -> Option<[f64; N]> {
    let (mut normal, mut right) = ([[0.0; N]; N], [0.0; N]);
    for (terms, value) in rows {
        for row in 0..N {
            right[row] += terms[row] * value;
            for column in 0..N {
                normal[row][column] += terms[row] * terms[column];
            }
        }
    }
    let factors = nalgebra::DMatrix::from_column_slice(N, N, normal.as_flattened()).cholesky()?;
    let weights = factors.solve(&nalgebra::DVector::from_column_slice(&right));
    weights.as_slice().try_into().ok().filter(|weights: &[f64; N]| weights.iter().all(|weight| weight.is_finite()))
}
