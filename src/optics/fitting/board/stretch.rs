//! Finds out whether the board was printed with oblong cells, as a printer that fits it to the page does.

use super::bundle::{BoardSolution, Bundle};
use super::detect::Sighting;
use super::outliers::weak_prior;
use crate::base::statistics::quantile;

/// With fewer boards, oblong cells are hard to tell from a different lens.
const MIN_BOARDS: usize = 6;
/// Oblong cells are believed if they shrink the corners' error to this share.
const MAX_REMAINING_ERROR: f64 = 0.7;
/// The range of stretches that are believed, as logarithms. A smaller one does no harm.
const STRETCHES: std::ops::Range<f64> = 0.003..0.15;

/// Boards whose cells have the shape that fits best.
pub struct StretchedBoards {
    pub boards: Vec<Sighting>,
    pub solution: BoardSolution,
    /// The logarithm of a cell's length along the board's longer side, over its length along the other.
    pub stretch: f64,
}

impl StretchedBoards {
    /// Returns the boards with oblong cells, if those fit clearly better than square ones.
    pub fn find(boards: &[Sighting], square: &BoardSolution) -> Option<Self> {
        if boards.len() < MIN_BOARDS {
            return None;
        }
        let cost = |fit: &Self| fit.solution.rms(&fit.boards).powi(2);
        let mut best = Self::fit(boards, square, 0.0);
        let square_cost = cost(&best);
        // The cost is nearly a parabola in the stretch, so two steps to its lowest point are enough.
        for step in [0.02, 0.004] {
            let [low, high] = [-step, step].map(|by| cost(&Self::fit(boards, &best.solution, best.stretch + by)));
            let stretch = best.stretch + step * (low - high) / (2.0 * (low + high - 2.0 * cost(&best)));
            if !STRETCHES.contains(&stretch.abs()) {
                return None;
            }
            best = Self::fit(boards, &best.solution, stretch);
        }
        (cost(&best) < MAX_REMAINING_ERROR.powi(2) * square_cost).then_some(best)
    }

    fn fit(boards: &[Sighting], start: &BoardSolution, stretch: f64) -> Self {
        let bundle = Bundle { boards, tolerance: f64::INFINITY, prior: &|at| weak_prior(at, &[0.0; 4], 0.1) };
        let (lens, whole) = (start.lens(), boards.iter().map(|board| board.span.corners()).max());
        let stretched = boards.iter().zip(&start.poses).map(|(board, pose)| {
            let along = |axis: usize| {
                let mut board = board.clone();
                board.corners.iter_mut().for_each(|corner| corner.on_board[axis] *= stretch.exp());
                board
            };
            let [first, second] = [0, 1].map(along);
            let [columns, rows] = [0, 1].map(|axis| {
                let places = || board.corners.iter().map(|corner| corner.on_board[axis]);
                quantile(places(), 1.0) - quantile(places(), 0.0)
            });
            // A part of the board does not show which side is the longer, so the better fit decides.
            let is_first = if Some(board.span.corners()) == whole && columns != rows {
                columns > rows
            } else {
                bundle.settle(&lens, *pose, &first).1 < bundle.settle(&lens, *pose, &second).1
            };
            if is_first { first } else { second }
        });
        let boards = Vec::from_iter(stretched);
        let solution = Bundle { boards: &boards, ..bundle }.solve(start, 10);
        Self { boards, solution, stretch }
    }

    pub fn note(&self) -> String {
        let percent = 100.0 * self.stretch.abs().exp_m1();
        format!(
            "the board's cells are {percent:.1}% longer one way, which the fit allows for; was the print stretched?"
        )
    }
}
