//! Fits a `kb` lens robustly, and drops the boards and the single corners that disagree with the rest.

use super::bundle::{BoardSolution, Bundle};
use super::detect::Sighting;
use crate::base::statistics::{quantile, root_mean_square};

/// A board is an outlier if its typical error is this many times that of the others.
const BOARD_LIMIT: f64 = 4.0;
/// A corner is an outlier if its error is this many times the typical one.
const CORNER_LIMIT: f64 = 6.0;
/// An error below this many pixels makes no outlier, however exact the others are.
const HARMLESS: f64 = 0.5;

/// The boards that are still in the fit.
pub struct Consensus {
    pub boards: Vec<Sighting>,
    /// Each board's number in the caller's list.
    pub numbers: Vec<usize>,
    pub solution: BoardSolution,
    /// The numbers of the boards that were dropped, and their RMS errors.
    pub outliers: Vec<(usize, f64)>,
    pub dropped_corners: usize,
}

impl Consensus {
    pub fn drop_outliers(&mut self) {
        self.refit();
        loop {
            self.refit();
            let errors = self.solution.errors(&self.boards);
            let typical = Vec::from_iter(errors.iter().map(|errors| quantile(errors.iter().copied(), 0.65)));
            let usual = quantile(typical.iter().copied(), 0.49);
            // A bad board also spoils the others' fit, so only the worst go in one round.
            let limit = (BOARD_LIMIT * usual).max(HARMLESS).max(quantile(typical.iter().copied(), 1.0) / 2.0);
            let bad = Vec::from_iter((0..typical.len()).rev().filter(|&index| typical[index] > limit));
            if bad.is_empty() {
                break;
            }
            for index in bad {
                self.outliers.push((self.numbers.remove(index), root_mean_square(errors[index].iter().copied())));
                self.boards.remove(index);
                self.solution.poses.remove(index);
            }
        }
        let (errors, usual) = (self.solution.errors(&self.boards), self.solution.median_error(&self.boards));
        for (board, errors) in self.boards.iter_mut().zip(errors) {
            let limit = (CORNER_LIMIT * usual.max(quantile(errors.iter().copied(), 0.5))).max(2.0 * HARMLESS);
            let kept = board.corners.iter().zip(&errors).filter(|(_, error)| **error <= limit);
            board.corners = kept.map(|(corner, _)| *corner).collect();
            self.dropped_corners += errors.len() - board.corners.len();
        }
    }

    fn refit(&mut self) {
        let usual = self.solution.median_error(&self.boards).max(0.03);
        let bundle =
            Bundle { boards: &self.boards, tolerance: 3.0 * usual, prior: &|at| weak_prior(at, &[0.0; 4], usual) };
        let lens = self.solution.model.finished_lens(&self.solution.parameters);
        for (pose, board) in self.solution.poses.iter_mut().zip(&self.boards) {
            *pose = bundle.find_pose(&lens, Some(*pose), board).unwrap_or(*pose);
        }
        self.solution = bundle.solve(&self.solution, 18);
    }
}

/// Returns residuals that hold the model's own parameters near `usual`, but only where the corners say nothing.
pub fn weak_prior(parameters: &[f64], usual: &[f64], scatter: f64) -> Vec<f64> {
    parameters[4..].iter().zip(usual).map(|(value, usual)| scatter * (value - usual) / 2.0).collect()
}
