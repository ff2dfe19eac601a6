//! Cuts chains of edge points into smooth arcs. Through any lens, a stretch of a straight line is close to a circle's
//! arc, so this needs no knowledge of the lens.

use crate::base::least_squares::regress;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::{centroid, distance};

/// The fewest edge points in an arc.
pub const MIN_ARC: usize = 9;
/// How far a point may lie from its arc, in pixels.
const TOLERANCE: f64 = 0.7;
/// The number of points left out at each end of an arc, where a corner bends the edge.
const TRIM: usize = 2;
/// The number of edge points that are averaged into one node.
pub const NODE_SPAN: usize = 6;

/// Returns the arcs of a chain, each as a row of nodes.
pub fn arcs(chain: &[Point]) -> Vec<Vec<Point>> {
    let (mut arcs, mut pending) = (Vec::new(), vec![chain]);
    while let Some(part) = pending.pop() {
        if part.len() < MIN_ARC + 2 * TRIM {
            continue;
        }
        let inner = &part[TRIM..part.len() - TRIM];
        match cut(inner) {
            Some(at) => pending.extend([&part[..=TRIM + at], &part[TRIM + at..]]),
            None => arcs.push(nodes(inner)),
        }
    }
    arcs
}

/// Averages runs of points, which keeps their precision and saves most of the work.
pub fn nodes(points: &[Point]) -> Vec<Point> {
    let count = (points.len() / NODE_SPAN).max(3).min(points.len());
    (0..count).map(|node| centroid(&points[node * points.len() / count..(node + 1) * points.len() / count])).collect()
}

/// Returns the index at which to cut the points, or `None` if they form one arc.
fn cut(points: &[Point]) -> Option<usize> {
    let frame = ChordFrame::new(points[0], points[points.len() - 1]);
    let circle = (frame.length > 0.6 * points.len() as f64).then(|| frame.circle(points)).flatten();
    let Some([a, b, c]) = circle else { return Some(points.len() / 2) };
    let errors =
        points.iter().map(|&point| frame.local(point)).map(|[x, y]| (y - a - b * x - c * (x * x + y * y)).abs());
    let (worst, error) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (error > TOLERANCE).then(|| worst.clamp(2 * TRIM, points.len() - 1 - 2 * TRIM))
}

/// Axes whose x runs along a chord, from its middle. In them, a circle or a line is y = a + b x + c (x² + y²).
#[derive(Clone, Copy)]
pub struct ChordFrame {
    middle: Point,
    along: Point,
    pub length: f64,
}

impl ChordFrame {
    pub fn new(first: Point, last: Point) -> Self {
        let length = distance(first, last);
        Self { middle: centroid([first, last]), along: [0, 1].map(|axis| (last[axis] - first[axis]) / length), length }
    }

    fn local(self, point: Point) -> Point {
        let (x, y, [cos, sin]) = (point[0] - self.middle[0], point[1] - self.middle[1], self.along);
        [x * cos + y * sin, y * cos - x * sin]
    }

    /// Returns a, b and c of the circle that fits the points.
    pub fn circle(self, points: &[Point]) -> Option<[f64; 3]> {
        regress(points.iter().map(|&point| self.local(point)).map(|[x, y]| ([1.0, x, x * x + y * y], y)))
    }

    /// Returns the point of the picture that lies on a circle, at an x of these axes.
    pub fn on_circle(self, [a, b, c]: [f64; 3], x: f64) -> Point {
        let (flat, [cos, sin]) = (a + b * x + c * x * x, self.along);
        let y = 2.0 * flat / (1.0 + (1.0 - 4.0 * c * flat).max(0.0).sqrt());
        [self.middle[0] + x * cos - y * sin, self.middle[1] + x * sin + y * cos]
    }
}
