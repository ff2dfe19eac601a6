//! Fits a lens to the boards that were seen, and refuses when they do not pin it down.

use super::bundle::BoardSolution;
use super::coverage::{Backdrop, BoardCoverage};
use super::detect::Sighting;
use super::finish::Finisher;
use super::models::{BOARD_MODELS, BoardModel};
use super::outliers::Consensus;
use super::start::{convert, rough_lens};
use super::stretch::StretchedBoards;
use super::verdict::{BoardUncertainty, check_count, check_errors, check_uncertainty, check_variety, undetermined};
use crate::base::error::{Error, Result};
use crate::base::spec::name_of;
use crate::base::statistics::root_mean_square;
use crate::optics::geometry::points::minus;
use crate::optics::geometry::{Lens, Point, angle_of};

/// A board that has moved by less than this share of a square only repeats an earlier one.
const MIN_MOVEMENT: f64 = 0.25;
/// A model that is this many degrees from the best fit is of no use to any program.
const MAX_MODEL_DIFFERENCE: f64 = 10.0;

/// What became of one sighting. Errors are RMS, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SightingOutcome {
    Used {
        error: f64,
        corners: usize,
    },
    Outlier {
        error: f64,
    },
    /// The board stands where it did in the sighting of this number.
    Repeat(usize),
}

#[derive(Clone, Debug)]
pub struct BoardFit {
    pub lens: Lens,
    /// The RMS distance in pixels between where the corners were seen and where the lens puts them.
    pub rms: f64,
    /// There is one for each sighting.
    pub outcomes: Vec<SightingOutcome>,
    /// Each corner that was used, and the step from it to where the lens puts it.
    pub misses: Vec<(Point, Point)>,
    pub dropped_corners: usize,
    pub coverage: BoardCoverage,
    /// The angle off the axis of the outermost corner, in degrees.
    pub covered_angle: f64,
    /// The angle off the axis at which the picture ends, in degrees.
    pub picture_angle: f64,
    pub uncertainty: BoardUncertainty,
    pub notes: Vec<String>,
}

pub fn fit_board(sightings: &[Sighting], backdrop: &Backdrop, model: BoardModel) -> Result<BoardFit> {
    let (mut outcomes, numbers) = find_repeats(sightings);
    let boards = Vec::from_iter(numbers.iter().map(|&number| sightings[number].clone()));
    let coverage = BoardCoverage::new(backdrop, &boards);
    check_count(boards.len(), sightings.len() - boards.len(), &coverage)?;
    let solution = rough_lens(&boards, coverage.middle()).ok_or_else(|| undetermined(&coverage))?;
    let mut consensus = Consensus { boards, numbers, solution, outliers: Vec::new(), dropped_corners: 0 };
    consensus.drop_outliers();
    let Consensus { boards, numbers, solution, outliers, dropped_corners } = consensus;
    let coverage = BoardCoverage::new(backdrop, &boards).rounded(&solution.lens());
    let (stretch_note, boards, solution) = match StretchedBoards::find(&boards, &solution) {
        Some(found) => (Some(found.note()), found.boards, found.solution),
        None => (None, boards, solution),
    };
    check_errors(&boards, solution.rms(&boards), outliers.len())?;
    check_count(boards.len(), 0, &coverage)?;
    check_variety(&solution.poses, &coverage)?;

    let (finisher, covered_angle) = (Finisher::new(&solution, &boards, &coverage), solution.covered_angle(&boards));
    let (kb, uncertainty) = finisher.finish(&solution).ok_or_else(|| undetermined(&coverage))?;
    check_uncertainty(&uncertainty, boards.len(), &coverage)?;
    let (solution, uncertainty, mut notes) = match model {
        BoardModel::KannalaBrandt | BoardModel::Ocam => (kb.clone(), uncertainty, Vec::new()),
        _ => fit_other_model(&finisher, &kb, uncertainty, model)?,
    };
    notes.extend(stretch_note);

    let (lens, kb_lens) = (model.finished_lens(&solution.parameters), kb.model.finished_lens(&kb.parameters));
    let rays = coverage.picture().filter_map(|(at, _)| kb_lens.unproject(at));
    let picture_angle = rays.map(angle_of).fold(covered_angle, f64::max).to_degrees();
    let lost = finisher.places.iter().filter(|(at, _)| lens.unproject(*at).is_none()).count();
    if let percent @ 1.. = 100 * lost / finisher.places.len() {
        let end = lens.max_angle.to_degrees();
        notes.push(format!("this model ends {end:.0}° off the axis, so views cannot show {percent}% of the picture"));
    }
    for (&number, errors) in numbers.iter().zip(solution.errors(&boards)) {
        outcomes[number] = SightingOutcome::Used { corners: errors.len(), error: root_mean_square(errors) };
    }
    outliers.into_iter().for_each(|(number, error)| outcomes[number] = SightingOutcome::Outlier { error });
    let corners =
        boards.iter().zip(&solution.poses).flat_map(|(board, pose)| board.corners.iter().map(move |c| (c, pose)));
    let misses =
        corners.map(|(c, pose)| (c.at, minus(lens.project_unclipped(pose.ray_to(c.on_board)), c.at))).collect();
    let (rms, covered_angle) = (solution.rms(&boards), kb.covered_angle(&boards).to_degrees());
    Ok(BoardFit {
        lens,
        rms,
        outcomes,
        misses,
        dropped_corners,
        coverage,
        covered_angle,
        picture_angle,
        uncertainty,
        notes,
    })
}

/// Fits another model, starting from `kb`, and compares the two. Returns the lens, its uncertainty, and any notes.
fn fit_other_model(
    finisher: &Finisher,
    kb: &BoardSolution,
    kb_uncertainty: BoardUncertainty,
    model: BoardModel,
) -> Result<(BoardSolution, BoardUncertainty, Vec<String>)> {
    let (boards, name) = (finisher.boards, name_of(model, &BOARD_MODELS));
    let angle = kb.covered_angle(boards).to_degrees();
    let can_reach = angle < 89.0 || !model.is_for_half_a_sphere();
    let Some((other, uncertainty)) = can_reach.then(|| finisher.finish(&convert(kb, boards, model))).flatten() else {
        return Err(Error::failed(format!(
            "`{name}` cannot describe this lens, which saw the board {angle:.0}° off its axis; use --model kb"
        )));
    };
    let (rms, best, apart) = (other.rms(boards), kb.rms(boards), finisher.apart(&other, kb));
    let note = (rms > 1.3 * best + 0.02).then(|| {
        format!(
            "`{name}` fits much worse than `kb`, with {rms:.2} px against {best:.2} px, and the two differ by up to \
             {apart:.1}°; use --model kb unless another program needs this one"
        )
    });
    if note.is_some() && apart > MAX_MODEL_DIFFERENCE {
        return Err(Error::failed(format!(
            "`{name}` cannot describe this lens, since it puts rays up to {apart:.0}° from where they are; use --model kb"
        )));
    }
    // A model with few parameters is sure of itself even where it is wrong.
    let least = if note.is_some() { apart } else { 0.0 };
    let (covered, edge) = (
        uncertainty.covered.max(kb_uncertainty.covered).max(least),
        uncertainty.edge.max(kb_uncertainty.edge).max(least),
    );
    Ok((other, BoardUncertainty { covered, edge, ..kb_uncertainty }, Vec::from_iter(note)))
}

/// Returns whether a board has hardly moved. Counting it again would make the fit seem surer than it is.
fn is_repeat(board: &Sighting, earlier: &Sighting) -> bool {
    board.separation_from(earlier) < MIN_MOVEMENT * board.square
}

/// Returns a outcome for each sighting, which is final for the repeats, and the numbers of the others.
fn find_repeats(sightings: &[Sighting]) -> (Vec<SightingOutcome>, Vec<usize>) {
    let (mut outcomes, mut distinct) = (Vec::new(), Vec::new());
    for (number, board) in sightings.iter().enumerate() {
        let twin = distinct.iter().copied().find(|&earlier: &usize| is_repeat(board, &sightings[earlier]));
        distinct.extend(twin.is_none().then_some(number));
        outcomes.push(SightingOutcome::Repeat(twin.unwrap_or(number)));
    }
    (outcomes, distinct)
}
