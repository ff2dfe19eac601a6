//! Runs the steps of a fit on one frame, and decides which of its results the overlap clearly supports.

use super::consensus::agreed_shifts;
use super::matching::{SeamMatch, SectorScores};
use super::solve::{SeamUnknowns, agrees, misses, solve, with_max_angle};
use super::strip::{SECTORS, SeamStrip, StripGrid};
use crate::base::statistics;
use crate::media::frame::Frame;
use crate::optics::calibration::auto::Luma;
use crate::optics::geometry::{BackAdjustment, Lens};

/// The largest shifts that are looked for, round the seam and across it. The second allows for a field of view that is
/// off by about as much.
const SEARCH_REACH: [f64; 2] = [5f64.to_radians(), 18f64.to_radians()];
/// Once the lenses nearly fit, shifts are looked for up to these angles. The second allows for parallax.
const REFINING_REACH: [f64; 2] = [1f64.to_radians(), 2f64.to_radians()];
/// A fit needs this many sectors and half of all matches to agree with it, and this uncertainty in degrees at most.
const MIN_AGREEING: usize = SECTORS / 4;
const MAX_UNCERTAINTY: f64 = 0.25;
/// A seam is left alone if it is off by less than this many degrees, or by less than this share of its brightness.
const MIN_MISS: f64 = 0.1;
const MIN_STEP: f64 = 0.015;
/// A change must leave less than this share of the miss.
const MIN_IMPROVEMENT: f64 = 0.75;
/// Only brightness in this range is compared, since it is neither clipped nor mostly noise.
const USABLE_BRIGHTNESS: std::ops::Range<f64> = 20.0..235.0;

/// A pair of lenses that the overlap clearly supports. It may be the pair that the fit started from.
#[derive(Clone, Copy, Debug)]
pub struct SeamFit {
    pub pair: Lens,
    /// The median of the degrees by which the two images miss each other, before the fit and after it.
    pub miss: [f64; 2],
}

/// Fits the unknowns of a pair of lenses to a frame whose pixels are on the host. Returns `None` if the overlap has too
/// little detail that both lenses see. The work does not grow with the frame's size.
pub fn fit_seam(frame: &Frame, start: &Lens, unknowns: SeamUnknowns) -> Option<SeamFit> {
    let matches = find_matches(&Luma::of(frame), start)?;
    let fit = |unknowns| {
        let pair = rounded(&solve(start, unknowns, &matches)?.pair, start);
        is_usable(&pair, start).then(|| (pair, median(misses(&pair, &matches))))
    };
    let before = median(misses(start, &matches));
    let (mut pair, mut after) = (*start, before);
    // The centres are moved only if the other numbers cannot do nearly as well.
    let fits = [SeamUnknowns { centres: [false; 2], ..unknowns }, unknowns].map(fit);
    if fits.iter().all(Option::is_none) {
        return None;
    }
    for (fitted, miss) in fits.into_iter().flatten() {
        if after > MIN_MISS && miss < MIN_IMPROVEMENT * after {
            (pair, after) = (fitted, miss);
        }
    }
    let back = pair.back?;
    let gain = fit_gain(&matches).filter(|_| unknowns.gain).unwrap_or(back.adjustment.gain);
    let pair = pair.with_adjusted_back(back.centre, BackAdjustment { gain, ..back.adjustment });
    Some(SeamFit { pair, miss: [before, after] })
}

/// Returns whether a fitted pair's model holds out to its rim, and its rear image still reaches over the seam.
fn is_usable(pair: &Lens, start: &Lens) -> bool {
    let overlaps = pair.back.zip(start.back).is_some_and(|(back, first)| back.half_blend >= first.half_blend / 8.0);
    overlaps && pair.max_angle <= pair.model.valid_angle().max(start.max_angle)
}

/// Returns the matches that one pair of lenses explains, if they clearly fix that pair. It is free in every number, so
/// that a wrong one that the user has given hides no match.
fn find_matches(luma: &Luma, start: &Lens) -> Option<Vec<SeamMatch>> {
    let all = SeamUnknowns { angles: [true; 3], fov: true, scale: false, centres: [true; 2], gain: false };
    let strips = SeamStrip::both(luma, start, StripGrid::new(16, 0.9 * SEARCH_REACH[1]));
    let sectors = SectorScores::of_all(&strips, SEARCH_REACH);
    let near = |(scores, shift): (&SectorScores, Option<_>)| scores.match_at(&strips, shift?);
    let mut matches: Vec<_> = sectors.iter().zip(agreed_shifts(&sectors)?).filter_map(near).collect();
    let mut solution = solve(start, all, &matches)?;
    // Cells that are smaller than the pixels would show nothing more.
    let is_detailed = StripGrid::new(32, 0.0).step() * start.focal[0].min(start.focal[1]) > 0.8;
    for sector_columns in [16, if is_detailed { 32 } else { 16 }] {
        if matches.len() < MIN_AGREEING / 2 {
            return None;
        }
        let strips = SeamStrip::both(luma, &solution.pair, StripGrid::new(sector_columns, 8f64.to_radians()));
        let best = |scores: &SectorScores| scores.match_at(&strips, scores.best()?);
        matches = SectorScores::of_all(&strips, REFINING_REACH).iter().filter_map(best).collect();
        solution = solve(&solution.pair, all, &matches)?;
    }
    let (count, mut misses) = (matches.len(), misses(&solution.pair, &matches).into_iter());
    matches.retain(|_| misses.next().is_some_and(agrees));
    let is_clear = matches.len() >= MIN_AGREEING.max(count / 2) && solution.uncertainty < MAX_UNCERTAINTY;
    is_clear.then_some(matches)
}

/// Returns the rear lens's gain, unless the sectors disagree on it by as much as it would change them.
fn fit_gain(matches: &[SeamMatch]) -> Option<f64> {
    let usable = matches.iter().filter(|found| found.brightness.iter().all(|level| USABLE_BRIGHTNESS.contains(level)));
    let steps: Vec<f64> = usable.map(|found| (found.brightness[0] / found.brightness[1]).ln()).collect();
    let step = median(steps.clone());
    // The standard error of a median is about twice the median deviation, divided by the root of the count.
    let error = 2.0 * median(steps.iter().map(|own| (own - step).abs()).collect()) / (steps.len() as f64).sqrt();
    let is_clear = steps.len() >= MIN_AGREEING / 2 && step.abs() > MIN_STEP.max(2.0 * error);
    (is_clear && BackAdjustment::GAINS.contains(&step.exp())).then(|| round_to(step.exp(), 1e3))
}

/// Rounds the numbers that differ from `start`'s, so that the logged spec is short and still gives exactly this lens.
fn rounded(pair: &Lens, start: &Lens) -> Lens {
    let Some((back, first)) = pair.back.zip(start.back) else { return *pair };
    let short = |value: f64, start: f64, steps: f64| if value == start { value } else { round_to(value, steps) };
    let centre = |centre: [f64; 2], start: [f64; 2]| [0, 1].map(|axis| short(centre[axis], start[axis], 10.0));
    let adjustment = BackAdjustment {
        angles: [0, 1, 2].map(|axis| short(back.adjustment.angles[axis], first.adjustment.angles[axis], 100.0)),
        scale: short(back.adjustment.scale, first.adjustment.scale, 1e4),
        ..back.adjustment
    };
    let front = match pair.max_angle == start.max_angle {
        true => *start,
        false => with_max_angle(start, round_to(pair.max_angle.to_degrees(), 200.0).to_radians()),
    };
    Lens { centre: centre(pair.centre, start.centre), ..front }
        .with_adjusted_back(centre(back.centre, first.centre), adjustment)
}

/// Rounds to the nearest of `steps` for each unit. Adding zero keeps a minus sign off a result of zero.
fn round_to(value: f64, steps: f64) -> f64 {
    (value * steps).round() / steps + 0.0
}

/// Returns NaN if there are no values.
fn median(values: Vec<f64>) -> f64 {
    statistics::median(values).unwrap_or(f64::NAN)
}
