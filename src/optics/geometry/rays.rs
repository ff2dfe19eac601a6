//! Arithmetic on rays.

use super::Ray;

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
