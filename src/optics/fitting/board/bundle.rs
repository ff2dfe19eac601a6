//! Adjusts a lens and the poses of all boards together, so that the corners land where they were seen.
//!
//! The solver sees only the lens's parameters. For each lens that it tries, every pose is solved on its own (variable
//! projection), so the work grows with the number of boards and not with its cube.

use std::cell::RefCell;

use nalgebra::DMatrix;

use super::detect::Sighting;
use super::models::BoardModel;
use super::pose::BoardPose;
use crate::base::least_squares::LinearFit;
use crate::base::least_squares::{Residuals, differentiate, minimise_with, sum_of_squares};
use crate::base::statistics::{quantile, root_mean_square};
use crate::optics::geometry::points::{distance, dot, minus};
use crate::optics::geometry::{Lens, angle_of};

#[derive(Clone, Debug)]
pub struct BoardSolution {
    pub model: BoardModel,
    pub parameters: Vec<f64>,
    pub poses: Vec<BoardPose>,
}

impl BoardSolution {
    pub fn lens(&self) -> Lens {
        self.model.lens(&self.parameters)
    }

    /// Returns, for each board, how many pixels each corner lands from where it was seen.
    pub fn errors(&self, boards: &[Sighting]) -> Vec<Vec<f64>> {
        let lens = self.lens();
        boards.iter().zip(&self.poses).map(|(board, pose)| corner_errors(&lens, pose, board)).collect()
    }

    pub fn rms(&self, boards: &[Sighting]) -> f64 {
        root_mean_square(self.errors(boards).concat())
    }

    /// Returns each corner's angle off the axis.
    pub fn corner_angles(&self, boards: &[Sighting]) -> Vec<f64> {
        let posed = boards.iter().zip(&self.poses);
        posed.flat_map(|(board, pose)| board.corners.iter().map(|c| angle_of(pose.ray_to(c.on_board)))).collect()
    }

    pub fn covered_angle(&self, boards: &[Sighting]) -> f64 {
        quantile(self.corner_angles(boards), 1.0)
    }

    pub fn median_error(&self, boards: &[Sighting]) -> f64 {
        quantile(self.errors(boards).concat(), 0.5)
    }
}

fn corner_errors(lens: &Lens, pose: &BoardPose, board: &Sighting) -> Vec<f64> {
    board
        .corners
        .iter()
        .map(|corner| distance(lens.project_unclipped(pose.ray_to(corner.on_board)), corner.at))
        .collect()
}

#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    pub boards: &'a [Sighting],
    /// Errors beyond this many pixels count less and less (Cauchy's loss). Infinity gives plain least squares.
    pub tolerance: f64,
    /// Further residuals, which say what is expected of the lens's parameters.
    pub prior: Residuals<'a>,
}

impl Bundle<'_> {
    pub fn solve(&self, start: &BoardSolution, max_steps: usize) -> BoardSolution {
        let (model, last_poses) = (start.model, RefCell::new(start.poses.clone()));
        let posed = |parameters: &[f64]| {
            let (lens, poses) = (model.lens(parameters), last_poses.borrow());
            let poses = self.boards.iter().zip(poses.iter()).map(|(board, pose)| self.settle(&lens, *pose, board).0);
            BoardSolution { model, parameters: parameters.to_vec(), poses: poses.collect() }
        };
        let residuals = |parameters: &[f64]| self.residuals(&posed(parameters));
        let jacobian = |parameters: &[f64]| {
            let solution = posed(parameters);
            last_poses.borrow_mut().clone_from(&solution.poses);
            self.jacobian(&solution)
        };
        posed(&minimise_with(&start.parameters, &residuals, &jacobian, max_steps))
    }

    /// Returns two residuals for each corner, board by board, and then the prior's.
    pub fn residuals(&self, solution: &BoardSolution) -> Vec<f64> {
        let (lens, posed) = (solution.lens(), self.boards.iter().zip(&solution.poses));
        posed
            .flat_map(|(board, pose)| self.misses(&lens, pose, board))
            .chain((self.prior)(&solution.parameters))
            .collect()
    }

    /// Returns how the residuals change with the lens's parameters, when each board moves to make up for what it can.
    pub fn jacobian(&self, solution: &BoardSolution) -> DMatrix<f64> {
        let with = |parameters: &[f64]| BoardSolution { parameters: parameters.to_vec(), ..solution.clone() };
        let mut jacobian = differentiate(&solution.parameters, &|parameters| self.residuals(&with(parameters)));
        let (lens, height, mut first) = (solution.lens(), jacobian.nrows(), 0);
        for (board, pose) in self.boards.iter().zip(&solution.poses) {
            let slopes = self.pose_slopes(&lens, pose, board, &self.misses(&lens, pose, board));
            for column in jacobian.as_mut_slice().chunks_exact_mut(height) {
                let changes = &mut column[first..first + slopes.len()];
                let step = best_step(&slopes, changes).unwrap_or_default();
                for (change, row) in changes.iter_mut().zip(&slopes) {
                    *change += row.iter().zip(step).map(|(slope, step)| slope * step).sum::<f64>();
                }
            }
            first += slopes.len();
        }
        jacobian
    }

    /// Finds a board's best pose near `pose` by Gauss-Newton steps. Returns it with its cost.
    pub fn settle(&self, lens: &Lens, mut pose: BoardPose, board: &Sighting) -> (BoardPose, f64) {
        let mut misses = self.misses(lens, &pose, board);
        for _ in 0..12 {
            let cost = sum_of_squares(&misses);
            let Some(step) = best_step(&self.pose_slopes(lens, &pose, board, &misses), &misses) else { break };
            let tries = [1.0, 0.3, 0.1, 0.01].into_iter().map(|share| pose.moved(step.map(|part| part * share)));
            let mut tries = tries.map(|pose| (pose, self.misses(lens, &pose, board)));
            let Some(better) = tries.find(|(_, misses)| sum_of_squares(misses) < cost) else { break };
            (pose, misses) = better;
            if sum_of_squares(&misses) > cost * (1.0 - 1e-4) {
                break;
            }
        }
        (pose, sum_of_squares(&misses))
    }

    /// Finds a board's best pose afresh, with `known` as one more place to start from.
    pub fn find_pose(&self, lens: &Lens, known: Option<BoardPose>, board: &Sighting) -> Option<BoardPose> {
        let seen = board.corners.iter().filter_map(|corner| Some((*corner, lens.unproject(corner.at)?)));
        let (corners, rays): (Vec<_>, Vec<_>) = seen.unzip();
        let fresh = BoardPose::from_rays(&corners, &rays).filter(|_| corners.len() >= 6);
        let starts = [known, fresh, known.or(fresh).map(|pose| pose.mirrored())].into_iter().flatten();
        let settled = starts.map(|pose| self.settle(lens, pose, board)).filter(|(_, cost)| cost.is_finite());
        settled.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(pose, _)| pose)
    }

    /// Returns one board's residuals, shrunk so that their squares sum to the robust loss.
    fn misses(&self, lens: &Lens, pose: &BoardPose, board: &Sighting) -> Vec<f64> {
        let mut misses = Vec::with_capacity(2 * board.corners.len());
        for corner in &board.corners {
            let miss = minus(lens.project_unclipped(pose.ray_to(corner.on_board)), corner.at);
            let size = dot(miss, miss) / (self.tolerance * self.tolerance);
            let gain = if size > 1e-12 { (size.ln_1p() / size).sqrt() } else { 1.0 };
            misses.extend([miss[0] * gain, miss[1] * gain]);
        }
        misses
    }

    /// Returns how each of a board's residuals, `misses`, changes with the six numbers of its pose.
    fn pose_slopes(&self, lens: &Lens, pose: &BoardPose, board: &Sighting, misses: &[f64]) -> Vec<[f64; 6]> {
        const STEP: f64 = 1e-7;
        let mut slopes = vec![[0.0; 6]; misses.len()];
        for part in 0..6 {
            let moved = pose.moved(std::array::from_fn(|index| if index == part { STEP } else { 0.0 }));
            for ((row, there), here) in slopes.iter_mut().zip(self.misses(lens, &moved, board)).zip(misses) {
                row[part] = (there - here) / STEP;
            }
        }
        slopes
    }
}

/// Returns the change of pose that best cancels `misses`.
fn best_step(slopes: &[[f64; 6]], misses: &[f64]) -> Option<[f64; 6]> {
    let mut fit = LinearFit::new();
    slopes.iter().zip(misses).for_each(|(row, miss)| fit.add(*row, -miss, 1.0));
    fit.solve()
}
