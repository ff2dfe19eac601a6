//! The tests that a set of boards must pass before its lens is believed, and what to tell the user if it does not.

use super::coverage::BoardCoverage;
use super::detect::Sighting;
use super::pose::BoardPose;
use crate::base::error::{Error, Result};
use crate::base::statistics::quantile;

const MIN_BOARDS: usize = 3;
/// Some two boards must differ in tilt by this many degrees. Parallel boards cannot tell focal length from distance.
const MIN_TILT: f64 = 10.0;
/// The boards must cover this share of the picture.
const MIN_COVERAGE: f64 = 0.1;
/// The RMS error may be this share of a square's width, or one pixel if that is more.
const MAX_ERROR: f64 = 0.025;
/// The limits for the fields of `BoardUncertainty`.
const MAX_COVERED_UNCERTAINTY: f64 = 0.75;
const MAX_TYPICAL_UNCERTAINTY: f64 = 1.0;
const MAX_SCALE_UNCERTAINTY: f64 = 0.02;

/// How far a lens may be wrong. The angles are standard deviations of a pixel's direction, in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BoardUncertainty {
    /// This holds for 95% of the area in which the board was seen.
    pub covered: f64,
    /// This holds for half of the whole picture.
    pub typical: f64,
    /// This holds for 98% of the whole picture, with an allowance for extrapolation.
    pub edge: f64,
    /// The standard deviation of the focal length, as a share of it.
    pub scale: f64,
}

fn refuse(cause: &str, coverage: &BoardCoverage) -> Error {
    Error::failed(format!("{cause}; add pictures with the board {}", coverage.advice()))
}

pub fn undetermined(coverage: &BoardCoverage) -> Error {
    refuse("the pictures are too few or too alike to fix the lens", coverage)
}

pub fn check_count(boards: usize, repeats: usize, coverage: &BoardCoverage) -> Result<()> {
    let cause = match repeats {
        _ if boards >= MIN_BOARDS => return Ok(()),
        0 => format!("too few pictures show the board: {boards}"),
        _ => format!("the pictures are too alike: of {} with the board, only {boards} differ", boards + repeats),
    };
    Err(refuse(&format!("{cause}, where {MIN_BOARDS} are needed and 10 to 20 are good"), coverage))
}

pub fn check_errors(boards: &[Sighting], rms: f64, outliers: usize) -> Result<()> {
    let limit = (MAX_ERROR * quantile(boards.iter().map(|board| board.square), 0.5)).max(1.0);
    let cause = match rms <= limit {
        true if outliers < boards.len() => return Ok(()),
        true => format!("{outliers} of them disagree with the other {}", boards.len()),
        false => format!("the best misses the corners by {rms:.1} px"),
    };
    Err(Error::failed(format!(
        "no one lens fits these pictures: {cause}; use a flat board with square cells, and one camera whose zoom, \
         focus and stabiliser do not move"
    )))
}

pub fn check_variety(poses: &[BoardPose], coverage: &BoardCoverage) -> Result<()> {
    let (middle, share) = (coverage.middle(), coverage.share());
    let covered = coverage.picture().filter(|(_, is_covered)| *is_covered);
    let is_on_both_sides = |axis: usize| {
        let (low, high) = [0.05, 0.95].map(|end| quantile(covered.clone().map(|(at, _)| at[axis]), end)).into();
        (low..=high).contains(&middle[axis])
    };
    if !is_on_both_sides(0) && !is_on_both_sides(1) {
        return Err(refuse("the pictures are too alike: the board stays in one part of the picture", coverage));
    }
    if share < MIN_COVERAGE {
        let cause = format!("the board covers too little of the picture, {:.0}% in all; hold it closer", 100.0 * share);
        return Err(refuse(&cause, coverage));
    }
    let tilt = quantile(poses.iter().flat_map(|a| poses.iter().map(|b| a.angle_to(b))), 1.0).to_degrees();
    if tilt < MIN_TILT {
        return Err(Error::failed(
            "the pictures are too alike: the board faces the same way in all of them, which leaves the focal length \
             open; add pictures with it tilted by about 30° to the left, to the right, up and down",
        ));
    }
    Ok(())
}

pub fn check_uncertainty(uncertainty: &BoardUncertainty, boards: usize, coverage: &BoardCoverage) -> Result<()> {
    // With only a handful of boards, the uncertainty is itself unsure.
    let covered = uncertainty.covered * if boards < 6 { 1.6 } else { 1.0 };
    if covered <= MAX_COVERED_UNCERTAINTY
        && uncertainty.typical <= MAX_TYPICAL_UNCERTAINTY
        && uncertainty.scale <= MAX_SCALE_UNCERTAINTY
    {
        return Ok(());
    }
    let (angle, percent) = (uncertainty.covered.max(uncertainty.typical), 100.0 * uncertainty.scale);
    let cause = format!(
        "the pictures are too few or too alike: they leave directions uncertain by {angle:.1}°, and the focal length \
         by {percent:.1}%"
    );
    Err(Error::failed(format!("{}; also check that the print is flat and not stretched", refuse(&cause, coverage))))
}
