//! Picks the direction of gravity from among the scene's directions.

use super::adjust::SceneAxes;
use crate::optics::geometry::Ray;
use crate::optics::geometry::rays::{cross, dot, scaled, unit};

/// The cosine of the furthest that gravity may be from where it is expected.
const MIN_AGREEMENT: f64 = 0.64;

/// Returns the first picture's directions that may be vertical: each one that was seen, then the normal of each
/// perpendicular pair that was seen without its third, as on a tiled floor. The best supported come first.
pub fn candidates(axes: &SceneAxes) -> Vec<Ray> {
    let pairs = || axes.right_angles.iter().filter(|pair| axes.directions[pair[0]].1 == 0);
    // Where there are right angles, a direction with none is more likely a slope than an upright.
    let is_square = |axis: usize| pairs().next().is_none() || pairs().any(|pair| pair.contains(&axis));
    let seen = axes.directions.iter().enumerate().filter(|(axis, direction)| direction.1 == 0 && is_square(*axis));
    let mut candidates: Vec<Ray> = seen.map(|(_, direction)| direction.0).collect();
    for &[a, b] in pairs() {
        let normal = unit(cross(axes.directions[a].0, axes.directions[b].0));
        if candidates.iter().all(|&other| dot(other, normal).abs() < 0.995) {
            candidates.push(normal);
        }
    }
    candidates
}

/// Returns the candidate that is nearest to where gravity is expected, if one is near.
pub fn nearest(candidates: &[Ray], expected: Ray) -> Option<Ray> {
    let agreement = |ray: Ray| dot(ray, unit(expected));
    let best = candidates.iter().copied().max_by(|a, b| agreement(*a).abs().total_cmp(&agreement(*b).abs()))?;
    (agreement(best).abs() > MIN_AGREEMENT).then(|| scaled(best, agreement(best).signum()))
}

/// Guesses gravity without a hint. A room looks the same on its side, so this rests on how cameras are hung: on a wall
/// they are nearly level sideways and look somewhat down, and on a ceiling they face any way.
pub fn likeliest(candidates: &[Ray]) -> Option<Ray> {
    let is_level = |[x, y, _]: &Ray| x.abs() < 0.14 * y.abs();
    let level: Vec<Ray> = candidates.iter().copied().filter(is_level).collect();
    let on_ceiling = || nearest(candidates, [0.0, 0.0, 1.0]).filter(|down| down[2] > 0.94);
    nearest(&level, [0.0, 1.0, 0.3]).or_else(on_ceiling).or_else(|| nearest(candidates, [0.0, 1.0, 0.3]))
}
