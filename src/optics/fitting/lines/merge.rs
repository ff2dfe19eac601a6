//! Joins arcs that continue each other into long lines, which tell far more about the lens than their parts do.

use super::line::SceneLine;
use super::radial::RadialLens;
use crate::base::least_squares::sum_of_squares;
use crate::base::statistics::descending;
use crate::optics::geometry::Ray;
use crate::optics::geometry::points::{distance, distance_to_segment};
use crate::optics::geometry::rays::{cross, dot, unit};

/// The least scatter of a node on a detected edge, in pixels.
pub const NODE_NOISE: f64 = 0.1;

/// Joins the arcs that lie on one straight line through `lens`. A joined line may still bend by `slack` times its
/// length, which allows for a lens that is not yet right.
pub fn merge(arcs: &[SceneLine], lens: &RadialLens, slack: f64) -> Vec<SceneLine> {
    let mut lines = arcs.to_vec();
    // Short gaps are closed first. The longer lines that result point more exactly, and may bridge longer gaps.
    for reach in [0.3, 1.0, 1.5] {
        let mut owner: Vec<usize> = (0..lines.len()).collect();
        let links = links(&lines, lens, reach);
        let mut slots: Vec<Option<SceneLine>> = lines.into_iter().map(Some).collect();
        for pair in links {
            let [a, b] = pair.map(|mut index| {
                while owner[index] != index {
                    index = owner[index];
                }
                index
            });
            let (Some(first), Some(second)) = (&slots[a], &slots[b]) else { continue };
            if let Some(line) = (a != b).then(|| join(first, second, lens, slack)).flatten() {
                (slots[a], slots[b], owner[b]) = (Some(line), None, a);
            }
        }
        lines = slots.into_iter().flatten().collect();
    }
    lines
}

/// Returns the pairs of lines that may continue each other, those with the shortest gap first.
fn links(lines: &[SceneLine], lens: &RadialLens, reach: f64) -> Vec<[usize; 2]> {
    let normals: Vec<Ray> = lines.iter().map(|line| line.plane(lens).normal).collect();
    // Sorted by x, the ends that are near one lie in a short run round it.
    let mut ends: Vec<_> =
        lines.iter().enumerate().flat_map(|(index, line)| line.ends().map(|end| (end, index))).collect();
    ends.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let (mut pairs, mut nearness) = (Vec::new(), Vec::new());
    for &(end, a) in &ends {
        let max_gap = 18.0 + reach * lines[a].length;
        let from = ends.partition_point(|other| other.0[0] < end[0] - max_gap);
        for &(other, b) in ends[from..].iter().take_while(|other| other.0[0] <= end[0] + max_gap) {
            if (other[1] - end[1]).abs() > max_gap || (lines[a].length, a) >= (lines[b].length, b) {
                continue;
            }
            let (gap, max_turn) = (distance(end, other), 0.05 + 1.5 / lines[a].length);
            let is_aligned = dot(normals[a], normals[b]).abs() > 1.0 - max_turn * max_turn / 2.0;
            if gap <= max_gap && is_aligned && lines[a].picture == lines[b].picture {
                pairs.push([a, b]);
                nearness.push(-gap);
            }
        }
    }
    descending(&nearness).into_iter().map(|index| pairs[index]).collect()
}

/// Returns the line that two make together, if the second goes on where the first ends.
fn join(a: &SceneLine, b: &SceneLine, lens: &RadialLens, slack: f64) -> Option<SceneLine> {
    let gap_of = |[from, to]: [usize; 2]| distance(a.ends()[from], b.ends()[to]);
    let [from, to] = [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter().min_by(|x, y| gap_of(*x).total_cmp(&gap_of(*y)))?;
    let (mut nodes, mut rest) = (a.nodes.clone(), b.nodes.clone());
    if from == 0 {
        nodes.reverse();
    }
    if to == 1 {
        rest.reverse();
    }
    let (seam, gap) = (nodes.len(), gap_of([from, to]));
    nodes.extend(rest);
    let runs_on =
        |run: &[[f64; 2]]| distance(run[0], run[2]) > 0.95 * (distance(run[0], run[1]) + distance(run[1], run[2]));
    if !nodes[seam - 2..seam + 2].windows(3).all(runs_on) {
        return None;
    }
    let line = SceneLine::new(nodes, a.picture, a.length + b.length, NODE_NOISE, lens);
    let errors = line.errors(lens);
    let limit = 0.25 + slack * line.span();
    let is_near = |errors: &[f64]| sum_of_squares(errors) <= limit * limit * errors.len() as f64;
    let is_flush = (errors[seam] - errors[seam - 1]).abs() <= 0.7 + 5.0 * slack * gap;
    (is_flush && is_near(&errors[..seam]) && is_near(&errors[seam..])).then_some(line)
}

/// Keeps the `count` longest lines, and shares one vote among those that run side by side.
pub fn longest(lines: &[SceneLine], count: usize, lens: &RadialLens) -> Vec<SceneLine> {
    const MIN_LENGTH: f64 = 20.0;
    /// The angle off the axis at which a line counts half, in radians.
    const FAR_OUT: f64 = 1.35;
    /// The same for the point of its whole great circle that is nearest to the axis.
    const ALONG_RIM: f64 = 1.0;
    const BESIDE: f64 = 8.0;
    // A circle round the centre is straight through some lens, whether or not it is a line: a rim or a hood is one.
    let is_ring = |line: &SceneLine| {
        let [first, last] = line.ends().map(|end| lens.ray(end));
        !line.is_traced && unit(cross(first, last))[2].abs() > 0.995
    };
    let order = descending(&lines.iter().map(|line| line.length).collect::<Vec<_>>());
    let kept = order.into_iter().map(|index| &lines[index]).filter(|line| line.length >= MIN_LENGTH && !is_ring(line));
    let mut kept: Vec<SceneLine> = kept.take(count).cloned().collect();
    let normals: Vec<Ray> = kept.iter().map(|line| line.plane(lens).normal).collect();
    let mut crowds = vec![1.0; kept.len()];
    for (short, line) in kept.iter().enumerate() {
        for (long, other) in kept[..short].iter().enumerate() {
            let is_near = |pair: &[[f64; 2]]| distance_to_segment(line.middle(), pair[0], pair[1]) < BESIDE;
            let is_parallel = line.picture == other.picture && dot(normals[short], normals[long]).abs() > 0.997;
            if is_parallel && other.nodes.windows(2).any(is_near) {
                crowds[short] += 1.0;
                crowds[long] += line.length / other.length;
            }
        }
    }
    for ((line, crowd), normal) in kept.iter_mut().zip(crowds).zip(normals) {
        // Near the rim, a lens is blurred and least regular. An edge that runs along there is often the curve of its
        // own housing, or of the vehicle that carries it.
        let far_out = (lens.angle_at(lens.radius_of(line.middle())) / FAR_OUT).powi(12);
        let along_rim = (normal[2].abs().min(1.0).asin() / ALONG_RIM).powi(12);
        line.weight = if line.is_traced { 1.0 } else { 1.0 / (1.0 + far_out + along_rim) } / crowd;
    }
    kept
}
