//! Finds the saddle points of the brightness, from which the search for a board starts.

use std::f64::consts::TAU;

use super::pyramid::ScaleLevel;
use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::{along, length, minus};

/// Only this many of the strongest saddles are kept, which bounds the time that a busy scene takes.
const MAX_SADDLES: usize = 1500;
/// The strength of a sharp corner whose squares differ by about five grey levels.
const MIN_STRENGTH: f32 = 0.3;
const RING_RADIUS: f64 = 3.0;
const RING_SAMPLES: usize = 24;

/// A place where two edges seem to cross.
pub struct Saddle {
    pub at: Point,
    /// The directions of the two edges, as unit vectors.
    pub edges: [Point; 2],
}

/// Returns a level's saddles, the strongest first, at their positions in the picture.
pub fn find_saddles(level: &ScaleLevel) -> Vec<Saddle> {
    let (image, width) = (&level.image, level.image.width);
    let strengths = saddle_strengths(image);
    let mut peaks = Vec::new();
    for y in 4..image.height.saturating_sub(4) {
        for (x, &strength) in strengths[y * width..][..width - width.min(4)].iter().enumerate().skip(4) {
            let is_highest = |row: usize| strengths[row * width + x - 1..][..3].iter().all(|&other| other <= strength);
            if strength > MIN_STRENGTH && is_highest(y) && is_highest(y - 1) && is_highest(y + 1) {
                peaks.push((strength, x, y));
            }
        }
    }
    peaks.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let saddles = peaks.into_iter().take(20 * MAX_SADDLES).filter_map(|(_, x, y)| {
        let at = stationary_point(image, x, y)?;
        Some(Saddle { at: level.to_picture(at), edges: crossing_edges(image, at)? })
    });
    saddles.take(MAX_SADDLES).collect()
}

/// Returns minus the determinant of the Hessian at each pixel. It is positive where the brightness has a saddle.
fn saddle_strengths(image: &GreyImage) -> Vec<f32> {
    let (width, mut strengths) = (image.width, vec![0.0; image.values.len()]);
    for y in 1..image.height.saturating_sub(1) {
        let [above, here, below] = [y - 1, y, y + 1].map(|row| &image.values[row * width..][..width]);
        for x in 1..width.saturating_sub(1) {
            let (xx, yy) = (here[x - 1] + here[x + 1] - 2.0 * here[x], above[x] + below[x] - 2.0 * here[x]);
            let xy = (above[x - 1] + below[x + 1] - above[x + 1] - below[x - 1]) / 4.0;
            strengths[y * width + x] = xy * xy - xx * yy;
        }
    }
    strengths
}

/// Takes one Newton step to where the brightness is level. The corner of a lone square has no such point near it.
fn stationary_point(image: &GreyImage, x: usize, y: usize) -> Option<Point> {
    let at = |across: usize, down: usize| f64::from(image.at(x + across - 1, y + down - 1));
    let (dx, dy) = ((at(2, 1) - at(0, 1)) / 2.0, (at(1, 2) - at(1, 0)) / 2.0);
    let (xx, yy) = (at(0, 1) + at(2, 1) - 2.0 * at(1, 1), at(1, 0) + at(1, 2) - 2.0 * at(1, 1));
    let xy = (at(0, 0) + at(2, 2) - at(2, 0) - at(0, 2)) / 4.0;
    let step = [xy * dy - yy * dx, xy * dx - xx * dy].map(|value| value / (xx * yy - xy * xy));
    (length(step) < 1.5).then(|| along([x as f64, y as f64], step, 1.0))
}

/// Walks a ring round a point. If it meets light, dark, light and dark in opposite pairs, this returns the two edges.
fn crossing_edges(image: &GreyImage, at: Point) -> Option<[Point; 2]> {
    let direction = |step: f64| <[f64; 2]>::from((TAU * step / RING_SAMPLES as f64).sin_cos());
    let mut ring = [0.0; RING_SAMPLES];
    for (step, value) in ring.iter_mut().enumerate() {
        *value = f64::from(image.sample(along(at, direction(step as f64), RING_RADIUS))?);
    }
    let (darkest, lightest) = ring.iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
    let middle = f64::midpoint(darkest, lightest);
    let crossings = (0..RING_SAMPLES).filter_map(|step| {
        let (here, next) = (ring[step] - middle, ring[(step + 1) % RING_SAMPLES] - middle);
        ((here < 0.0) != (next < 0.0)).then(|| direction(step as f64 + here / (here - next)))
    });
    let [first, second, third, fourth] = <[Point; 4]>::try_from(Vec::from_iter(crossings)).ok()?;
    let chords = [minus(first, third), minus(second, fourth)];
    chords.iter().all(|&chord| length(chord) > 1.85).then(|| chords.map(|chord| chord.map(|v| v / length(chord))))
}
