//! Arithmetic on points in a plane.

use std::borrow::Borrow;

use super::Point;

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

pub fn centroid(points: impl IntoIterator<Item = impl Borrow<Point>>) -> Point {
    let (sum, count) =
        points.into_iter().fold(([0.0; 2], 0.0), |(sum, count), point| (along(sum, *point.borrow(), 1.0), count + 1.0));
    sum.map(|sum| sum / f64::max(count, 1.0))
}

pub fn between(a: Point, b: Point, part: f64) -> Point {
    [a[0] + part * (b[0] - a[0]), a[1] + part * (b[1] - a[1])]
}

/// Returns the distance from a point to the segment from `a` to `b`.
pub fn distance_to_segment(point: Point, a: Point, b: Point) -> f64 {
    let along = (point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1]);
    distance(point, between(a, b, (along / distance(a, b).powi(2).max(1e-12)).clamp(0.0, 1.0)))
}
