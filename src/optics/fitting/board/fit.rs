//! Fits a lens to the boards that were seen, and refuses when they do not pin it down.

use super::bundle::{BoardSolution, Bundle};
use super::coverage::{Backdrop, BoardCoverage};
use super::detect::Sighting;
use super::extrapolation::{GuideCurve, expected_error};
use super::maths::{minus, quantile, root_mean_square};
use super::models::{BOARD_MODELS, BoardModel};
use super::outliers::{Consensus, weak_prior};
use super::start::{convert, rough_lens};
use super::uncertainty::LensSpread;
use super::verdict::{Doubt, check_count, check_doubt, check_errors, check_variety, undetermined};
use crate::base::error::{Error, Result};
use crate::base::spec::name_of;
use crate::media::frame::Size;
use crate::optics::geometry::{Lens, Point, angle_of};

/// A board that has moved by less than this share of a square only repeats an earlier one.
const MIN_MOVEMENT: f64 = 0.25;

/// What became of one sighting. Errors are RMS, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoardFate {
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
    pub fates: Vec<BoardFate>,
    /// Each corner that was used, and the step from it to where the lens puts it.
    pub misses: Vec<(Point, Point)>,
    pub dropped_corners: usize,
    pub coverage: BoardCoverage,
    /// The angle off the axis of the outermost corner, in degrees.
    pub covered_angle: f64,
    /// The angle off the axis at which the picture ends, in degrees.
    pub picture_angle: f64,
    pub doubt: Doubt,
    pub notes: Vec<String>,
}

pub fn fit_board(sightings: &[Sighting], backdrop: &Backdrop, model: BoardModel) -> Result<BoardFit> {
    let (mut fates, numbers) = find_repeats(sightings);
    let boards = Vec::from_iter(numbers.iter().map(|&number| sightings[number].clone()));
    let coverage = BoardCoverage::new(backdrop, &boards);
    check_count(boards.len(), sightings.len() - boards.len(), &coverage)?;
    let solution = rough_lens(&boards, coverage.middle()).ok_or_else(|| undetermined(&coverage))?;
    let mut consensus = Consensus { boards, numbers, solution, outliers: Vec::new(), dropped_corners: 0 };
    consensus.drop_outliers();
    let Consensus { boards, numbers, solution, outliers, dropped_corners } = consensus;
    let coverage = BoardCoverage::new(backdrop, &boards);
    check_errors(&boards, rms_of(&solution, &boards), outliers.len())?;
    check_count(boards.len(), 0, &coverage)?;
    check_variety(&solution.poses, &coverage)?;

    let finisher = Finisher::new(&solution, &boards, &coverage);
    let (mut solution, mut doubt) = finisher.finish(&solution).ok_or_else(|| undetermined(&coverage))?;
    check_doubt(&doubt, boards.len(), &coverage)?;
    let (covered_angle, mut notes) = (quantile(corner_angles(&solution, &boards), 1.0).to_degrees(), Vec::new());
    if !matches!(model, BoardModel::KannalaBrandt | BoardModel::Ocam) {
        let name = name_of(model, &BOARD_MODELS);
        let unfit = || {
            Error::failed(format!(
                "`{name}` cannot describe this lens, which saw the board {covered_angle:.0}° off its axis; use --model kb"
            ))
        };
        if model.is_for_half_a_sphere() && covered_angle > 89.0 {
            return Err(unfit());
        }
        let (other, other_doubt) = finisher.finish(&convert(&solution, &boards, model)).ok_or_else(unfit)?;
        let (rms, best, apart) =
            (rms_of(&other, &boards), rms_of(&solution, &boards), finisher.apart(&other, &solution));
        doubt =
            Doubt { covered: other_doubt.covered.max(doubt.covered), edge: other_doubt.edge.max(doubt.edge), ..doubt };
        if rms > 1.3 * best + 0.02 {
            notes.push(format!(
                "`{name}` fits much worse than `kb`, with {rms:.2} px against {best:.2} px, and the two differ by up to \
                 {apart:.1}°; use --model kb unless another program needs this one"
            ));
            doubt = Doubt { covered: doubt.covered.max(apart), edge: doubt.edge.max(apart), ..doubt };
        }
        solution = other;
    }

    let lens = model.finished_lens(&solution.parameters);
    let rays = Vec::from_iter(finisher.places.iter().map(|(at, _)| lens.unproject(*at)));
    let picture_angle = rays.iter().flatten().map(|&ray| angle_of(ray).to_degrees()).fold(covered_angle, f64::max);
    let lost = rays.iter().filter(|ray| ray.is_none()).count() * 100 / rays.len();
    if lost > 0 {
        let end = lens.max_angle.to_degrees();
        notes.push(format!(
            "this model ends {end:.0}° off the axis, so views cannot show the outer {lost}% of the picture"
        ));
    }
    for (&number, errors) in numbers.iter().zip(solution.errors(&boards)) {
        fates[number] = BoardFate::Used { corners: errors.len(), error: root_mean_square(errors) };
    }
    outliers.into_iter().for_each(|(number, error)| fates[number] = BoardFate::Outlier { error });
    let corners =
        boards.iter().zip(&solution.poses).flat_map(|(board, pose)| board.corners.iter().map(move |c| (c, pose)));
    let misses =
        corners.map(|(c, pose)| (c.at, minus(lens.project_unclipped(pose.ray_to(c.on_board)), c.at))).collect();
    let rms = rms_of(&solution, &boards);
    Ok(BoardFit { lens, rms, fates, misses, dropped_corners, coverage, covered_angle, picture_angle, doubt, notes })
}

/// Returns whether a board has hardly moved. Counting it again would make the fit seem surer than it is.
fn is_repeat(board: &Sighting, earlier: &Sighting) -> bool {
    board.separation_from(earlier) < MIN_MOVEMENT * board.square
}

/// Returns a fate for each sighting, which is final for the repeats, and the numbers of the others.
fn find_repeats(sightings: &[Sighting]) -> (Vec<BoardFate>, Vec<usize>) {
    let (mut fates, mut distinct) = (Vec::new(), Vec::new());
    for (number, board) in sightings.iter().enumerate() {
        let twin = distinct.iter().copied().find(|&earlier: &usize| is_repeat(board, &sightings[earlier]));
        distinct.extend(twin.is_none().then_some(number));
        fates.push(BoardFate::Repeat(twin.unwrap_or(number)));
    }
    (fates, distinct)
}

fn rms_of(solution: &BoardSolution, boards: &[Sighting]) -> f64 {
    root_mean_square(solution.errors(boards).concat())
}

fn corner_angles(solution: &BoardSolution, boards: &[Sighting]) -> Vec<f64> {
    let posed = boards.iter().zip(&solution.poses);
    posed.flat_map(|(board, pose)| board.corners.iter().map(|corner| angle_of(pose.ray_to(corner.on_board)))).collect()
}

/// Makes the last fit of a model, by plain least squares and with its extrapolation guided, and measures its doubt.
struct Finisher<'a> {
    boards: &'a [Sighting],
    guide: GuideCurve,
    covered_angle: f64,
    /// Points spread over the picture, and whether the board was seen there.
    places: Vec<(Point, bool)>,
    /// How far from the lens's centre the picture ends, and how far the frame does, in pixels along x.
    picture_radius: f64,
    frame_radius: f64,
}

impl<'a> Finisher<'a> {
    fn new(kb: &BoardSolution, boards: &'a [Sighting], coverage: &BoardCoverage) -> Self {
        let (lens, angles, Size { width, height }) = (kb.lens(), corner_angles(kb, boards), coverage.size);
        let radius_of = |at: Point| {
            let [x, y] = minus(at, lens.centre);
            x.hypot(y * lens.focal[0] / lens.focal[1])
        };
        let corners = [[0, 0], [width, 0], [0, height], [width, height]];
        let frame_radius = quantile(corners.map(|corner| radius_of(corner.map(f64::from))), 1.0);
        let picture_radius = 1.05 * quantile(coverage.picture().map(|(at, _)| radius_of(at)), 0.995);
        Self {
            boards,
            guide: GuideCurve::new(&lens, &angles),
            covered_angle: quantile(angles, 1.0),
            places: coverage.picture().step_by(5).collect(),
            picture_radius: picture_radius.min(frame_radius),
            frame_radius,
        }
    }

    fn finish(&self, start: &BoardSolution) -> Option<(BoardSolution, Doubt)> {
        let (model, usual) = (start.model, &start.parameters[4..]);
        let plain = Bundle { boards: self.boards, tolerance: f64::INFINITY, prior: &|at| weak_prior(at, usual, 0.1) };
        let free = plain.solve(start, 30);
        let scatter = Some(rms_of(&free, self.boards)).filter(|rms| rms.is_finite())?;
        let prior_to = |rising: f64| {
            move |at: &[f64]| {
                let guided = self.guide.residuals(&model.lens(at), self.picture_radius, rising);
                guided.into_iter().map(|miss| miss * scatter.max(0.05)).chain(weak_prior(at, usual, 0.1)).collect()
            }
        };
        // The lens should rise right into the frame's corners, but the dark ones are not worth a worse fit.
        let mut wishes =
            [(self.frame_radius, 1.01), (self.picture_radius, 1.25)].into_iter().filter(|_| !usual.is_empty());
        let guided = wishes.find_map(|(rising, allowance)| {
            let prior = prior_to(rising);
            let solution = Bundle { prior: &prior, ..plain }.solve(&free, 60);
            (rms_of(&solution, self.boards) <= allowance * scatter + 0.002).then_some((solution, prior))
        });
        let doubt = match &guided {
            Some((solution, prior)) => self.doubt(&Bundle { prior, ..plain }, solution)?,
            None => self.doubt(&plain, &free)?,
        };
        Some((guided.map_or(free, |(solution, _)| solution), doubt))
    }

    fn doubt(&self, bundle: &Bundle, solution: &BoardSolution) -> Option<Doubt> {
        let (spread, lens) = (LensSpread::new(bundle, solution)?, solution.model.finished_lens(&solution.parameters));
        // Some of the corners' error may be the lens's own, in a form that the model cannot follow.
        let unexplained = rms_of(solution, self.boards) / (lens.focal[0] * lens.model.magnification());
        let (mut covered, mut fitted, mut everywhere) = (Vec::new(), Vec::new(), Vec::new());
        for (ray, is_covered) in
            self.places.iter().filter_map(|&(at, is_covered)| Some((lens.unproject(at)?, is_covered)))
        {
            let (doubt, beyond) = (spread.of_direction(ray).hypot(unexplained), angle_of(ray) - self.covered_angle);
            covered.extend(is_covered.then_some(doubt));
            fitted.push(doubt);
            // The fit cannot know how a real lens departs from the model where no board was.
            everywhere.push(if beyond > 0.0 { doubt.hypot(expected_error(beyond)) } else { doubt });
        }
        (!covered.is_empty() && lens.focal.iter().all(|&focal| focal > 0.0)).then(|| Doubt {
            covered: quantile(covered, 0.95).to_degrees(),
            typical: quantile(fitted, 0.5).to_degrees(),
            edge: quantile(everywhere, 0.98).to_degrees(),
            scale: spread.of_scale(),
        })
    }

    /// Returns the largest angle between two lenses' directions for a covered pixel, in degrees.
    fn apart(&self, first: &BoardSolution, second: &BoardSolution) -> f64 {
        let lenses = [first, second].map(|solution| solution.model.finished_lens(&solution.parameters));
        let angles = self.places.iter().filter(|(_, is_covered)| *is_covered).filter_map(|&(at, _)| {
            let (a, b) = (lenses[0].unproject(at)?, lenses[1].unproject(at)?);
            Some((a[0] * b[0] + a[1] * b[1] + a[2] * b[2]).min(1.0).acos().to_degrees())
        });
        quantile(angles, 1.0)
    }
}
