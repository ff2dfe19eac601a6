//! Picks, among all the shifts at which sectors correlate, those that one pair of lenses can explain.
//!
//! Any small error in the lenses' poses, scales and centres shifts the sectors by a constant plus one sine wave round the
//! seam, both across and down. Three sectors therefore fix all the shifts, and the best three are found by RANSAC.

use std::f64::consts::TAU;

use super::matching::{MIN_SCORE, SectorScores};
use super::strip::SECTORS;

const TRIALS: usize = 1000;
/// A sector may lie this many cells from where the others put it. Parallax shifts it only across the seam.
const SLACK: [isize; 2] = [1, 2];

/// Returns each sector's shift, if it has a match near where most sectors agree that it should.
pub fn agreed_shifts(sectors: &[SectorScores]) -> Option<Vec<Option<[isize; 2]>>> {
    let peaks: Vec<_> = sectors.iter().filter_map(|scores| Some((scores.sector, scores.best()?))).collect();
    if peaks.len() < 3 {
        return None;
    }
    // With half a sector's angle, the products of two sines below are the waves that are wanted.
    let sines: Vec<f64> =
        (0..2 * SECTORS).map(|steps| (TAU / 2.0 * (steps as f64 - SECTORS as f64) / SECTORS as f64).sin()).collect();
    let sine = |from: usize, to: usize| sines[SECTORS + to - from];
    let mut random = fastrand::Rng::with_seed(1);
    let trial = |_| {
        let picked = [(); 3].map(|()| peaks[random.usize(..peaks.len())]);
        let [a, b, c] = picked.map(|(sector, _)| sector);
        // This is Lagrange's interpolation for trigonometric polynomials.
        let weight = |at, own, one, other| sine(one, at) * sine(other, at) / (sine(one, own) * sine(other, own));
        let shift = |at: usize| {
            let weights = [weight(at, a, b, c), weight(at, b, c, a), weight(at, c, a, b)];
            [0, 1].map(|axis| (0..3).map(|n| weights[n] * picked[n].1[axis] as f64).sum::<f64>().round() as isize)
        };
        let near = |scores: &SectorScores| scores.best_near(shift(scores.sector), SLACK);
        let found: Vec<_> = (a != b && b != c && c != a).then(|| sectors.iter().map(near).collect())?;
        Some((found.iter().flatten().map(|(_, score)| score - MIN_SCORE).sum::<f32>(), found))
    };
    let (_, found) = (0..TRIALS).filter_map(trial).max_by(|one, other| one.0.total_cmp(&other.0))?;
    Some(found.into_iter().map(|found| found.map(|(shift, _)| shift)).collect())
}
