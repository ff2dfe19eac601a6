//! Finds the pair of lenses that brings the two ends of the most matches together.

use std::f64::consts::{PI, TAU};

use nalgebra::{DMatrix, DVector};

use super::matching::SeamMatch;
use super::strip::HalfOfPair;
use crate::base::least_squares::{covariance, differentiate};
use crate::optics::geometry::{BackAdjustment, Lens, Point, Ray, angle_of};

/// What a good match is off by, in degrees. One that is off by several times this counts for little, since it is wrong
/// or shows something so near that the lenses see it from different sides.
const MATCH_ERROR: f64 = 0.15;
/// A match that is off by less than this many degrees agrees with the fit.
const MAX_AGREEING_GAP: f64 = 0.5;
/// Each number is expected within this many degrees of where it starts. That holds it where the matches cannot.
const EXPECTED_CHANGE: f64 = 5.0;
/// A fit changes three angles, a scale and the two coordinates of a centre.
const NUMBERS: usize = 6;

/// The numbers that a fit may change, since the user has not given them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SeamUnknowns {
    pub angles: [bool; 3],
    /// The field of view of both lenses. If it is known, the rear lens's scale takes its place.
    pub fov: bool,
    pub scale: bool,
    /// The centres of the front lens and of the rear one.
    pub centres: [bool; 2],
    pub gain: bool,
}

impl SeamUnknowns {
    /// Returns a pair of lenses with its unknowns changed. Each change moves the seam by about that many degrees.
    fn changed(self, pair: &Lens, changes: &[f64]) -> Lens {
        let Some(back) = pair.back else { return *pair };
        let change = |index: usize, is_unknown: bool| if is_unknown { changes[index] } else { 0.0 };
        // The seam shows only how the centres lie to each other, so the front one takes an equal and opposite step.
        let step = [changes[4], changes[5], 0.0];
        let moved = |centre: Point, step: Ray, is_unknown: bool| {
            [0, 1].map(|axis| centre[axis] + f64::from(is_unknown) * step[axis].to_radians() * pair.focal[axis])
        };
        let centre = moved(pair.centre, back.rotation.inverse().apply(step).map(|part| -part), self.centres[0]);
        let widening = (change(3, self.fov) / 180.0).exp();
        // A lens that has no rim keeps its limit, which is that of its model.
        let front = match pair.max_angle < pair.model.valid_angle() {
            true => with_max_angle(pair, pair.max_angle * widening),
            false => Lens { focal: pair.focal.map(|focal| focal / widening), ..*pair },
        };
        let adjustment = BackAdjustment {
            angles: [0, 1, 2].map(|axis| back.adjustment.angles[axis] + change(axis, self.angles[axis])),
            scale: back.adjustment.scale * (change(3, self.scale && !self.fov) / 90.0).exp(),
            ..back.adjustment
        };
        Lens { centre, ..front }.with_adjusted_back(moved(back.centre, step, self.centres[1]), adjustment)
    }
}

/// Returns a lens whose image keeps its size, but reaches to another angle.
pub fn with_max_angle(lens: &Lens, max_angle: f64) -> Lens {
    let zoom = lens.model.radius(lens.max_angle, 0.0) / lens.model.radius(max_angle, 0.0);
    Lens { focal: lens.focal.map(|focal| focal * zoom), max_angle, ..*lens }
}

/// Returns the degrees between the two ends of each match, round the seam and across it, as far as the match holds in
/// those directions. They are NaN if a lens has no ray there.
fn gaps(pair: &Lens, matches: &[SeamMatch]) -> Vec<f64> {
    let halves = HalfOfPair::both(pair);
    let gap = |found: &SeamMatch| {
        let [front, back]: [Ray; 2] = [0, 1].map(|n| halves[n].unproject(found.points[n]).unwrap_or([f64::NAN; 3]));
        let round = (back[1].atan2(back[0]) - front[1].atan2(front[0]) + PI).rem_euclid(TAU) - PI;
        found.firmness.map(|row| (row[0] * round + row[1] * (angle_of(back) - angle_of(front))).to_degrees())
    };
    matches.iter().flat_map(gap).collect()
}

/// Returns the degrees by which a pair of lenses misses each match.
pub fn misses(pair: &Lens, matches: &[SeamMatch]) -> Vec<f64> {
    gaps(pair, matches).chunks(2).map(|gap| gap[0].hypot(gap[1]).min(180.0)).collect()
}

pub fn agrees(miss: f64) -> bool {
    miss < MAX_AGREEING_GAP
}

pub struct SeamSolution {
    pub pair: Lens,
    /// The standard deviation in degrees of the seam's alignment, where that is least sure.
    pub uncertainty: f64,
}

/// Fits the unknowns by Gauss-Newton steps. Each step weighs the matches afresh, by a Cauchy loss that narrows.
pub fn solve(start: &Lens, unknowns: SeamUnknowns, matches: &[SeamMatch]) -> Option<SeamSolution> {
    let (mut changes, mut uncertainty) = (DVector::zeros(NUMBERS), 0.0);
    let count = 2 * matches.len();
    for widths in [[64.0, 32.0, 16.0, 8.0, 4.0, 2.0], [4.0, 2.0, 1.5, 1.5, 1.5, 1.5]] {
        let gaps_at = |changes: &[f64]| gaps(&unknowns.changed(start, changes), matches);
        let slopes = differentiate(changes.as_slice(), &gaps_at);
        let gaps = DVector::from_vec(gaps_at(changes.as_slice())).map(|gap| gap.min(180.0));
        let (mut step, mut spread) = (DVector::zeros(NUMBERS), DMatrix::zeros(NUMBERS, NUMBERS));
        for width in widths {
            let left = &gaps + &slopes * &step;
            let weight = |row: usize| {
                let miss = left[row & !1].hypot(left[row | 1]) / (width * MATCH_ERROR);
                (1.0 + miss * miss).sqrt().recip() / MATCH_ERROR
            };
            // The last rows hold each number to its start.
            let rows = DMatrix::from_fn(count + NUMBERS, NUMBERS, |row, column| match row.checked_sub(count) {
                None => weight(row) * slopes[(row, column)],
                Some(own) => f64::from(own == column) / EXPECTED_CHANGE,
            });
            let wanted = DVector::from_fn(count + NUMBERS, |row, _| match row.checked_sub(count) {
                None => -weight(row) * gaps[row],
                Some(own) => -changes[own] / EXPECTED_CHANGE,
            });
            spread = covariance(&rows)?;
            step = &spread * rows.tr_mul(&wanted);
        }
        changes += step;
        uncertainty = seam_uncertainty(start, unknowns, &spread);
    }
    let pair = unknowns.changed(start, changes.as_slice());
    changes.iter().all(|change| change.is_finite()).then_some(SeamSolution { pair, uncertainty })
}

/// Returns the largest standard deviation that the unknowns' covariance gives to a gap anywhere on the seam.
fn seam_uncertainty(pair: &Lens, unknowns: SeamUnknowns, covariance: &DMatrix<f64>) -> f64 {
    let halves = HalfOfPair::both(pair);
    let probe = |index: u32| {
        let (sine, cosine) = (TAU * f64::from(index) / 12.0).sin_cos();
        let points = [halves[0].project([cosine, sine, 0.0])?, halves[1].project([cosine, sine, 0.0])?];
        Some(SeamMatch { points, firmness: [[1.0, 0.0], [0.0, 1.0]], brightness: [0.0; 2] })
    };
    let probes: Vec<_> = (0..12).filter_map(probe).collect();
    let slopes = differentiate(&[0.0; NUMBERS], &|changes| gaps(&unknowns.changed(pair, changes), &probes));
    (&slopes * covariance).component_mul(&slopes).row_iter().map(|row| row.sum()).fold(0.0, f64::max).sqrt()
}
