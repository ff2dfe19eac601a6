//! Finds a rough lens with no guess from the user, and a start for any other model from a known lens.

use std::f64::consts::PI;

use super::bundle::{BoardSolution, Bundle};
use super::detect::Sighting;
use super::models::BoardModel;
use super::pose::BoardPose;
use crate::base::least_squares::{minimise, sum_of_squares};
use crate::base::statistics::quantile;
use crate::optics::geometry::points::{along, centroid, distance, length, minus};
use crate::optics::geometry::{Point, Ray, angle_of, ray_at};

/// The search looks at no more boards than this.
const MAX_BOARDS: usize = 12;

/// The ideal lens r = f tan(kθ) / k. It is a pinhole if k is 1, stereographic at 0.5, and equidistant near 0.
#[derive(Clone, Copy)]
struct TangentLens {
    k: f64,
    focal: f64,
    centre: Point,
}

impl TangentLens {
    fn ray_to(&self, at: Point) -> Ray {
        let offset = minus(at, self.centre);
        ray_at((self.k * length(offset) / self.focal).atan() / self.k, offset[1].atan2(offset[0]))
    }

    fn project(&self, ray: Ray) -> Point {
        let radius = self.focal * (self.k * angle_of(ray)).min(1.57).tan() / self.k;
        along(self.centre, [ray[0], ray[1]], radius / length([ray[0], ray[1]]).max(1e-12))
    }

    fn pose_of(&self, board: &Sighting) -> Option<BoardPose> {
        BoardPose::from_rays(&board.corners, &Vec::from_iter(board.corners.iter().map(|corner| self.ray_to(corner.at))))
    }

    /// Returns how badly this lens explains the boards. The logarithm keeps one bad board from deciding.
    fn misfit(&self, boards: &[Sighting]) -> f64 {
        let of_board = |board: &Sighting| {
            let pose = self.pose_of(board)?;
            let errors =
                board.corners.iter().map(|corner| distance(self.project(pose.ray_to(corner.on_board)), corner.at));
            Some(quantile(errors, 0.75))
        };
        boards.iter().map(|board| of_board(board).unwrap_or(1e6).ln_1p()).sum()
    }
}

/// Tries ideal lenses of three kinds and of every field of view, refines the best of each kind, and returns the best
/// of those as a `kb` lens, with a pose for each board. `middle` is the middle of the picture.
pub fn rough_lens(boards: &[Sighting], middle: Point) -> Option<BoardSolution> {
    let some = Vec::from_iter(boards.iter().step_by(boards.len().div_ceil(MAX_BOARDS)).map(Sighting::thinned));
    let corners = || boards.iter().flat_map(|board| &board.corners).map(|corner| corner.at);
    let reach = corners().map(|at| distance(at, middle)).fold(1.0, f64::max);
    let centres = [middle, centroid(corners())];
    let refined = [0.01, 0.5, 1.0].into_iter().filter_map(|k| {
        // The focal lengths put the outermost corner from about 160° to about 3° off the axis.
        let focals = (0..16).map(|step| reach / (0.9 * PI) * 1.3f64.powi(step));
        let lenses = focals.flat_map(|focal| centres.map(|centre| TangentLens { k, focal, centre }));
        let (_, ideal) = lenses.map(|lens| (lens.misfit(&some), lens)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let parameters = vec![ideal.focal, ideal.focal, ideal.centre[0], ideal.centre[1], k * k / 3.0, 0.0];
        let poses = some.iter().map(|board| ideal.pose_of(board)).collect::<Option<_>>()?;
        let mut solution = BoardSolution { model: BoardModel::KannalaBrandt, parameters, poses };
        for tolerance in [reach / 50.0, reach / 300.0] {
            let bundle = Bundle { boards: &some, tolerance, prior: &|at| vec![at[4], at[5] * 3.0] };
            solution = bundle.solve(&solution, 14);
            let lens = solution.model.finished_lens(&solution.parameters);
            for (pose, board) in solution.poses.iter_mut().zip(&some) {
                *pose = bundle.find_pose(&lens, Some(*pose), board)?;
            }
        }
        let is_sane = solution.parameters[..2].iter().all(|&focal| focal > 0.0);
        is_sane.then(|| (quantile(solution.errors(&some).concat(), 0.7), solution, ideal))
    });
    let (_, BoardSolution { model, mut parameters, .. }, ideal) = refined.min_by(|a, b| a.0.total_cmp(&b.0))?;
    parameters.resize(8, 0.0);
    let (lens, bundle) =
        (model.finished_lens(&parameters), Bundle { boards, tolerance: reach / 100.0, prior: &|_| vec![] });
    let poses = boards.iter().map(|board| bundle.find_pose(&lens, ideal.pose_of(board), board));
    Some(BoardSolution { model, poses: poses.collect::<Option<_>>()?, parameters })
}

/// Returns the lens of another model that comes closest to `known` at the boards' corners, with the same poses.
pub fn convert(known: &BoardSolution, boards: &[Sighting], model: BoardModel) -> BoardSolution {
    let (lens, posed) = (known.lens(), boards.iter().zip(&known.poses));
    let rays: Vec<Ray> =
        posed.flat_map(|(board, pose)| board.corners.iter().map(|c| pose.ray_to(c.on_board))).collect();
    let pairs =
        Vec::from_iter(rays.iter().step_by(rays.len() / 150 + 1).map(|&ray| (ray, lens.project_unclipped(ray))));
    let fitted = model.starts().iter().map(|own| {
        let mut start = [&known.parameters[..4], own].concat();
        let magnification = model.lens(&start).model.magnification();
        start[..2].iter_mut().for_each(|focal| *focal /= magnification);
        let misses = |parameters: &[f64]| {
            let lens = model.lens(parameters);
            let misses = pairs.iter().flat_map(|(ray, at)| minus(lens.project_unclipped(*ray), *at));
            misses.chain(parameters[4..].iter().zip(*own).map(|(value, start)| 0.1 * (value - start))).collect()
        };
        let parameters = minimise(&start, &misses);
        (sum_of_squares(&misses(&parameters)), parameters)
    });
    let parameters = fitted.min_by(|a, b| a.0.total_cmp(&b.0)).map_or_else(Vec::new, |(_, parameters)| parameters);
    BoardSolution { model, parameters, poses: known.poses.clone() }
}
