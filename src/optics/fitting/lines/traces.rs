//! Turns a user's rough stroke into a line, by snapping it to the edge under it.

use super::arcs::{ChordFrame, nodes};
use super::line::SceneLine;
use super::merge::NODE_NOISE;
use super::radial::RadialLens;
use crate::base::least_squares::regress;
use crate::base::statistics::quantile;
use crate::media::grey::GreyImage;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::{centroid, distance};

/// How far a stroke may miss its edge, in pixels.
const MAX_MISS: isize = 14;
/// How far a stroke's points are taken to be off where no edge shows, in pixels.
const HAND_NOISE: f64 = 2.5;
const MIN_STROKE: f64 = 30.0;

/// A stroke as a line of the first picture.
pub struct TracedLine {
    pub line: SceneLine,
    pub is_snapped: bool,
}

/// Returns the line that a stroke marks in a slightly blurred picture. A stroke that is very short, or that has only
/// two points and no edge between them, marks none.
pub fn trace(stroke: &[Point], picture: &GreyImage, lens: &RadialLens) -> Option<TracedLine> {
    let frame = ChordFrame::new(*stroke.first()?, *stroke.last()?);
    if frame.length < MIN_STROKE {
        return None;
    }
    let line = |nodes, length, noise| SceneLine::new(nodes, 0, length, noise, lens).traced();
    if let Some(points) = snap(stroke, frame, picture) {
        return Some(TracedLine { line: line(nodes(&points), points.len() as f64, NODE_NOISE), is_snapped: true });
    }
    let nodes: Vec<Point> = stroke.chunks(stroke.len().div_ceil(16)).map(centroid).collect();
    (nodes.len() >= 3).then(|| TracedLine { line: line(nodes, frame.length, HAND_NOISE), is_snapped: false })
}

/// Returns the points of the strongest smooth edge near a stroke, if one runs along much of it.
fn snap(stroke: &[Point], frame: ChordFrame, picture: &GreyImage) -> Option<Vec<Point>> {
    // Two points say nothing of how the edge bows between them.
    let (circle, max_bow) = match stroke.len() {
        2 => ([0.0; 3], MAX_MISS + (frame.length / 4.0) as isize),
        _ => (frame.circle(stroke)?, MAX_MISS),
    };
    let count = frame.length as usize;
    let part = |index: usize| 2.0 * index as f64 / (count - 1) as f64 - 1.0;
    let base = |index: usize| frame.on_circle(circle, part(index) * frame.length / 2.0);
    let place = |index: usize, offset: f64| {
        let (at, before, after) = (base(index), base(index.saturating_sub(1)), base(index + 1));
        let gain = offset / distance(before, after);
        [at[0] - gain * (after[1] - before[1]), at[1] + gain * (after[0] - before[0])]
    };
    // The strip holds the steepness across the stroke, at each whole offset from it.
    let reach = max_bow + MAX_MISS;
    let row = |index: usize| -> Vec<f64> {
        let values: Vec<_> =
            (-reach - 1..=reach + 1).map(|offset| picture.sample(place(index, offset as f64))).collect();
        values.windows(3).map(|run| run[0].zip(run[2]).map_or(0.0, |(a, b)| f64::from(a - b).abs() / 2.0)).collect()
    };
    let strip: Vec<Vec<f64>> = (0..count).map(row).collect();
    let column = |[start, middle, end]: [isize; 3], index: usize| {
        let (t, [start, middle, end]) = (part(index), [start, middle, end].map(|offset| offset as f64));
        (reach as f64 + 0.5 + middle + t * (end - start) / 2.0 + t * t * ((start + end) / 2.0 - middle)) as usize
    };
    // The root favours an edge that runs the whole way over a stronger one that runs part of it.
    let strength = |curve: [isize; 3]| -> f64 {
        (0..count).step_by(count.div_ceil(48)).map(|index| strip[index][column(curve, index)].sqrt()).sum()
    };
    let within = |limit: isize| (-limit..=limit).step_by(2);
    let curves =
        within(MAX_MISS).flat_map(|a| within(max_bow).flat_map(move |b| within(MAX_MISS).map(move |c| [a, b, c])));
    let (_, curve) = curves.map(|curve| (strength(curve), curve)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let threshold = (2.5 * quantile(strip.concat(), 0.4)).max(0.5);
    let peak = |index: usize| {
        let (row, near) = (&strip[index], column(curve, index));
        let at = (near - 3..=near + 3).max_by(|&a, &b| row[a].total_cmp(&row[b]))?;
        let is_peak = row[at] > threshold && row[at] > row[at - 1] && row[at] >= row[at + 1];
        let shift = 0.5 * (row[at - 1] - row[at + 1]) / (row[at - 1] - 2.0 * row[at] + row[at + 1]);
        is_peak.then_some((index, at as f64 - reach as f64 + shift))
    };
    let peaks: Vec<_> = (0..count).filter_map(peak).collect();
    let mut kept = peaks.clone();
    let powers = |index: usize| [0, 1, 2, 3, 4].map(|power| part(index).powi(power));
    for tolerance in [2.0, 1.3, 1.0, 1.0] {
        let weights = regress(kept.iter().map(|&(index, offset)| (powers(index), offset)))?;
        let smooth =
            |index: usize| powers(index).iter().zip(weights).map(|(power, weight)| power * weight).sum::<f64>();
        kept = peaks.iter().copied().filter(|&(index, offset)| (offset - smooth(index)).abs() < tolerance).collect();
    }
    (2 * kept.len() >= count).then(|| kept.into_iter().map(|(index, offset)| place(index, offset)).collect())
}
