//! Finds the directions that many lines share, and the right angles between them. These fix the lens's scale.

use super::adjust::{Adjustment, SceneAxes};
use super::line::LinePlane;
use super::tiles::{SeenLines, Tiling};
use crate::base::statistics::descending;
use crate::optics::geometry::Ray;
use crate::optics::geometry::rays::{cross, dot, norm, unit};

/// The most directions that are looked for, in one picture and in all.
const MAX_DIRECTIONS: [usize; 2] = [6, 24];
/// The least evidence for a direction: the logarithm of the odds against its lines meeting by chance.
const MIN_EVIDENCE: f64 = 12.0;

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
    for picture in 0..pictures {
        add_third_axis(fit, picture);
    }
    for _ in 0..2 {
        assign(fit);
        fit.solve(20);
    }
    add_square_tiles(fit);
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

/// Gives each line the first direction that it fits. Those with a right angle come first, as the likeliest.
fn assign(fit: &mut Adjustment) {
    let mut support = vec![0.0; fit.axes.directions.len()];
    let mut order: Vec<usize> = (0..support.len()).collect();
    order.sort_by_key(|&axis| fit.axes.partners(axis).next().is_none());
    fit.axes.of_line = vec![None; fit.lines.len()];
    for voter in Voter::all(fit) {
        let own = order.iter().map(|&axis| (axis, fit.axes.directions[axis])).filter(|(_, at)| at.1 == voter.picture);
        if let Some((axis, evidence)) = own.map(|(axis, at)| (axis, voter.evidence(at.0))).find(|pair| pair.1 > 0.0) {
            fit.axes.of_line[voter.line] = Some(axis);
            support[axis] += evidence;
        }
    }
    fit.axes.support = support;
}

/// Makes each pair of directions perpendicular if that is likelier than not, starting with the best supported.
fn add_right_angles(fit: &mut Adjustment) {
    let support = fit.axes.support.clone();
    let pairs: Vec<[usize; 2]> = (0..support.len()).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
    let strengths: Vec<f64> = pairs.iter().map(|&[a, b]| support[a] * support[b]).collect();
    let mut cost = fit.solve(12);
    let mut covariance = fit.covariance();
    for [a, b] in descending(&strengths).into_iter().map(|index| pairs[index]) {
        let ((first, picture), (second, other)) = (fit.axes.directions[a], fit.axes.directions[b]);
        // Two directions that are nearly the same cannot both be square to a third, unless by chance.
        let has_twin = |axis, new| fit.axes.partners(axis).any(|old| dot(fit.axes.directions[old].0, new).abs() > 0.94);
        if picture != other || has_twin(a, second) || has_twin(b, first) {
            continue;
        }
        let Some(doubt) = covariance.as_ref().map(|covariance| fit.cosine_doubt([a, b], covariance)) else { return };
        // The more exactly the fit predicts the angle, the less likely it is right by chance. And the more lines that
        // two directions have, in number or as a share of all, the likelier they are a building's.
        let all: f64 =
            support.iter().zip(&fit.axes.directions).filter(|(_, at)| at.1 == picture).map(|pair| pair.0).sum();
        let odds = (support[a].min(support[b]) / (all / 5.0).clamp(20.0, 50.0)).powi(2).min(4.0) * 0.8 / doubt;
        if odds < 1.0 || dot(first, second).abs() > 4.0 * doubt {
            continue;
        }
        let mut trial = fit.clone();
        trial.axes.right_angles.push([a, b]);
        let strained = trial.solve(24);
        if strained < cost + 2.0 * odds.ln() {
            (covariance, cost, *fit) = (trial.covariance(), strained, trial);
        }
    }
}

/// Adds the direction that is square to a picture's best right angle, if some lines run in it. They may be too few to
/// be found on their own, as are the posts and trunks beside a paved yard.
fn add_third_axis(fit: &mut Adjustment, picture: usize) {
    let axes = &fit.axes;
    let Some(&[a, b]) = axes.right_angles.iter().find(|pair| axes.directions[pair[0]].1 == picture) else { return };
    let third = unit(cross(axes.directions[a].0, axes.directions[b].0));
    if axes.partners(a).chain(axes.partners(b)).any(|other| dot(axes.directions[other].0, third).abs() > 0.94) {
        return;
    }
    let is_free = |voter: &Voter| axes.of_line[voter.line].is_none_or(|axis| axes.partners(axis).next().is_none());
    let voters = Voter::all(fit).into_iter().filter(|voter| voter.picture == picture && is_free(voter));
    if voters.map(|voter| voter.evidence(third)).sum::<f64>() > MIN_EVIDENCE / 2.0 {
        let axis = axes.directions.len();
        fit.axes.directions.push((third, picture));
        fit.axes.right_angles.extend([[a, axis], [b, axis]]);
        assign(fit);
    }
}

/// Takes tiles to be square if the lens can bear it. Oblong tiles are seldom so nearly square.
fn add_square_tiles(fit: &mut Adjustment) {
    let mut cost = fit.solve(8);
    for (pair, side) in fit.axes.right_angles.clone().into_iter().flat_map(|pair| [(pair, 1.0), (pair, -1.0)]) {
        let (planes, directions) = (fit.planes(), Vec::from_iter(fit.axes.directions.iter().map(|at| at.0)));
        let seen = SeenLines { lens: &fit.lens, lines: &fit.lines, planes: &planes, directions: &directions };
        let found = Tiling::find(seen, &fit.axes.of_line, pair, side);
        let Some(tiling) = found.filter(|tiling| tiling.oblongness(seen).abs() < 0.15 && tiling.sigma < 0.05) else {
            continue;
        };
        let mut trial = fit.clone();
        trial.axes.tilings.push(tiling);
        let strained = trial.solve(24);
        if strained < cost + 5.0 {
            (cost, *fit) = (strained, trial);
        }
    }
}
