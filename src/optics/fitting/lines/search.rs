//! Finds the lens that makes the most edges straight, with no first guess.

use super::adjust::{Adjustment, SceneAxes};
use super::line::SceneLine;
use super::merge::{longest, merge};
use super::priors::LensPriors;
use super::radial::RadialLens;
use super::scene::SceneEdges;
use crate::base::least_squares::sum_of_squares;
use crate::base::statistics::{descending, quantile};
use crate::optics::geometry::Point;

/// The most lines that a lens is fitted to.
const MAX_LINES: usize = 500;

/// Returns the best lens for the arcs and the user's traces.
pub fn straighten(scene: &SceneEdges) -> Option<Adjustment> {
    let (arcs, traces, priors) = (&scene.arcs[..], &scene.traces[..], scene.priors);
    let regroup = |fit: &mut Adjustment, slack: f64, count: usize| {
        fit.lines = longest(&[traces, &merge(arcs, &fit.lens, slack)].concat(), count, &fit.lens);
    };
    let refined = |lens: RadialLens| {
        let mut fit = Adjustment { lens, priors, lines: Vec::new(), axes: SceneAxes::default(), noise: 1.0 };
        for (slack, noise) in [(0.003, 3.0), (0.002, 1.5)] {
            regroup(&mut fit, slack, MAX_LINES / 3);
            fit.noise = noise;
            fit.solve(16);
        }
        regroup(&mut fit, 0.0012, MAX_LINES);
        (merit(&fit.lines, &fit.lens, &priors, 1.5), fit)
    };
    let starts = starts(&[traces, arcs].concat(), &priors, &centres(scene));
    let (_, mut fit) = starts.into_iter().map(refined).max_by(|a, b| a.0.total_cmp(&b.0))?;
    if scene.rim.is_some() {
        fit.priors = priors.checked_against(&fit.lens, scene.area);
    }
    for round in 0..2 {
        if round > 0 {
            regroup(&mut fit, 0.0012, MAX_LINES);
        }
        fit.noise = noise_of(&fit);
        fit.solve(24);
    }
    Some(fit)
}

/// Returns the places that the centre may be near. Without a rim, the picture may be a crop from anywhere.
fn centres(scene: &SceneEdges) -> Vec<Point> {
    let ([x, y], step) = (scene.priors.centre, 0.2 * scene.priors.unit);
    let offsets: &[f64] = if scene.rim.is_some() { &[0.0] } else { &[0.0, -1.0, 1.0] };
    let grid = offsets.iter().flat_map(|across| offsets.iter().map(move |down| [x + step * across, y + step * down]));
    grid.chain(scene.start_centre).collect()
}

/// Estimates how many times their tolerances the straight lines are off.
fn noise_of(fit: &Adjustment) -> f64 {
    let crookedness = fit.planes().into_iter().take(100).map(|plane| plane.crookedness());
    // A third of the sums of three squared normal errors lie below 1.57. The other lines need not be straight.
    (quantile(crookedness, 1.0 / 3.0) / 1.57).sqrt().clamp(0.5, 2.0)
}

/// Scores a lens by the edges that it makes straight. A long one is the less likely to be straight by chance.
fn merit(lines: &[SceneLine], lens: &RadialLens, priors: &LensPriors, noise: f64) -> f64 {
    let vote = |line: &SceneLine| {
        let worth = line.weight * (line.length / 40.0).powf(1.5) * if line.is_traced { 3.0 } else { 1.0 };
        worth / (1.0 + line.plane(lens).crookedness() / (6.0 * noise * noise))
    };
    lines.iter().map(vote).sum::<f64>() - sum_of_squares(&priors.residuals(lens)) / 2.0
}

/// Tries a grid of usual lenses, and returns the best few that differ from each other.
fn starts(arcs: &[SceneLine], priors: &LensPriors, centres: &[Point]) -> Vec<RadialLens> {
    let arcs = longest(arcs, 150, &priors.usual_lens(priors.centre, priors.aspect[0], 0.0));
    let aspects: &[f64] = if priors.aspect[1] < 0.02 { &[0.0] } else { &[0.0, -0.29, 0.29] };
    let mut lenses = Vec::new();
    for &centre in centres {
        for aspect in aspects {
            let bends = (0..24).map(|step| 0.1 * (1.15f64.powi(step) - 1.0));
            lenses.extend(bends.map(|bend| priors.usual_lens(centre, priors.aspect[0] + aspect, bend)));
        }
    }
    let merits: Vec<f64> = lenses.iter().map(|lens| merit(&arcs, lens, priors, 2.0)).collect();
    let mut starts: Vec<RadialLens> = Vec::new();
    for lens in descending(&merits).into_iter().map(|index| lenses[index]) {
        let differs = |other: &RadialLens| (0..4).any(|term| (lens.terms[term] - other.terms[term]).abs() > 0.15);
        if starts.len() < 3 && starts.iter().all(differs) {
            starts.push(lens);
        }
    }
    starts
}
