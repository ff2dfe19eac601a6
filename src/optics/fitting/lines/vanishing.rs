//! Finds the directions that many lines share, and the right angles between them. These fix the lens's scale.

use super::adjust::{Adjustment, SceneAxes};
use super::line::LinePlane;
use super::priors::usual_scale;
use super::radial::{BEND, SCALE};
use super::vector::{cross, descending, dot, norm, unit};
use crate::optics::geometry::Ray;

/// The most directions that are looked for, in one picture and in all.
const MAX_DIRECTIONS: [usize; 2] = [6, 24];
/// The least evidence for a direction: the logarithm of the odds against its lines meeting by chance.
const MIN_EVIDENCE: f64 = 12.0;
/// The most that a true right angle adds to the cost.
const MAX_STRAIN: f64 = 7.0;

/// A straight line, as the search for directions sees it.
struct Voter {
    line: usize,
    picture: usize,
    plane: LinePlane,
    middle: Ray,
    /// The cosine of the angle from the middle to a little past the ends. A line never reaches its vanishing point.
    extent: f64,
    weight: f64,
    noise: f64,
}

impl Voter {
    fn all(fit: &Adjustment) -> Vec<Self> {
        let lines = fit.lines.iter().zip(fit.planes()).enumerate();
        let straight = lines.filter(|(_, (line, plane))| fit.is_straight(line, plane));
        let voters = straight.map(|(index, (line, plane))| {
            let [first, last] = line.ends().map(|end| unit(fit.lens.ray(end)));
            let middle = unit([0, 1, 2].map(|axis| first[axis] + last[axis]));
            let extent = (dot(middle, first).min(1.0).acos() + 0.03).cos();
            let (picture, weight, noise) = (line.picture, line.weight, fit.noise.max(1.0));
            Self { line: index, picture, plane, middle, extent, weight, noise }
        });
        voters.collect()
    }

    /// Returns the logarithm of how much likelier the line is if it runs in a direction than if it points anywhere.
    fn evidence(&self, direction: Ray) -> f64 {
        let along = dot(self.middle, direction).abs();
        if dot(self.plane.normal, direction).abs() > 0.1 || along > self.extent {
            return 0.0;
        }
        let doubt = self.noise * self.plane.doubt_towards(direction);
        let miss = dot(self.plane.normal, direction) / doubt;
        let odds = (0.5 * (1.0 - along * along).sqrt() / doubt).ln() - miss * miss / 2.0;
        self.weight * odds.max(0.0)
    }
}

/// Adds the scene's directions to a fit, and refines it with them.
pub fn align(fit: &mut Adjustment, pictures: usize) {
    // Parallel lines improve the lens, and a better lens shows more of them.
    for _ in 0..2 {
        let voters = Voter::all(fit);
        let count = MAX_DIRECTIONS[0].min(MAX_DIRECTIONS[1] / pictures);
        let found = (0..pictures).flat_map(|picture| directions(&voters, picture, count));
        fit.axes = SceneAxes { directions: found.collect(), ..SceneAxes::default() };
        assign(fit);
        fit.solve(20);
    }
    assign(fit);
    add_right_angles(fit);
    assign(fit);
    fit.solve(20);
}

/// Finds one direction after another by RANSAC, each among the lines that the earlier ones left.
fn directions(voters: &[Voter], picture: usize, count: usize) -> Vec<(Ray, usize)> {
    let mut left: Vec<&Voter> = voters.iter().filter(|voter| voter.picture == picture).collect();
    let (mut random, mut found) = (fastrand::Rng::with_seed(0), Vec::<(Ray, usize)>::new());
    while found.len() < count && left.len() >= 3 {
        // The lines are in order of length, and the long ones point best.
        let mut pick = || left[(random.f64().powi(2) * left.len() as f64) as usize].plane.normal;
        let guesses = (0..600).map(|_| cross(pick(), pick())).filter(|&guess| norm(guess) > 0.03).map(unit);
        let scored = guesses.map(|guess| (left.iter().map(|voter| voter.evidence(guess)).sum::<f64>(), guess));
        let Some((evidence, best)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        if evidence < MIN_EVIDENCE + 0.06 * left.len() as f64 {
            break;
        }
        left.retain(|voter| voter.evidence(best) == 0.0 && voter.plane.miss(best).abs() > 4.0 * voter.noise);
        // Lines that just miss an earlier direction are its stragglers.
        if found.iter().all(|&(other, _)| dot(other, best).abs() < 0.997) {
            found.push((best, picture));
        }
    }
    found
}

/// Gives each line the first direction that it fits.
fn assign(fit: &mut Adjustment) {
    let mut support = vec![0.0; fit.axes.directions.len()];
    fit.axes.of_line = vec![None; fit.lines.len()];
    for voter in Voter::all(fit) {
        let own = fit.axes.directions.iter().enumerate().filter(|(_, direction)| direction.1 == voter.picture);
        if let Some((axis, evidence)) = own.map(|(axis, at)| (axis, voter.evidence(at.0))).find(|pair| pair.1 > 0.0) {
            fit.axes.of_line[voter.line] = Some(axis);
            support[axis] += evidence;
        }
    }
    fit.axes.support = support;
}

/// Makes each pair of directions perpendicular if the lens can bear it, starting with the best supported.
fn add_right_angles(fit: &mut Adjustment) {
    let support = fit.axes.support.clone();
    let pairs: Vec<[usize; 2]> = (0..support.len()).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
    let strengths: Vec<f64> = pairs.iter().map(|&[a, b]| support[a] * support[b]).collect();
    let mut cost = fit.solve(12);
    for [a, b] in descending(&strengths).into_iter().map(|index| pairs[index]) {
        let ((first, picture), (second, other)) = (fit.axes.directions[a], fit.axes.directions[b]);
        let (usual, doubt) = usual_scale(fit.lens.terms[BEND]);
        let max_cosine = if fit.axes.right_angles.len() < 2 { 3.5 * doubt } else { 0.06 };
        // Two directions that are nearly the same cannot both be square to a third, unless by chance.
        let partners = |axis: usize| {
            fit.axes
                .right_angles
                .iter()
                .filter(move |pair| pair.contains(&axis))
                .map(move |pair| pair[0] + pair[1] - axis)
        };
        let has_twin =
            |axis: usize, new: Ray| partners(axis).any(|old| dot(fit.axes.directions[old].0, new).abs() > 0.94);
        if picture != other
            || has_twin(a, second)
            || has_twin(b, first)
            || dot(first, second).abs() > max_cosine.min(0.8)
        {
            continue;
        }
        let mut trial = fit.clone();
        trial.axes.right_angles.push([a, b]);
        let strained = trial.solve(20);
        if strained < cost + MAX_STRAIN && (trial.lens.terms[SCALE] - usual.ln()).abs() < 4.0 * doubt {
            (*fit, cost) = (trial, strained);
        }
    }
}
