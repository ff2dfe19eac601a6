//! Fits a lens to pictures of a checkerboard.
//!
//! `detect` finds the board in one picture: `saddles` offers places to start, `grid` grows the board from one of them,
//! and `corner` places each corner. `choice` picks the sightings to use. `fit` then takes a rough lens from `start`,
//! adjusts it with `bundle`, drops `outliers`, allows for a `stretch` of the print, has `finish` guide its
//! `extrapolation`, and lets `verdict` judge it by its `uncertainty` and `coverage`.

mod bundle;
mod choice;
mod corner;
mod coverage;
mod detect;
mod extrapolation;
mod finish;
mod fit;
mod grid;
mod models;
mod outliers;
mod pose;
mod pyramid;
#[cfg(test)]
mod rendering;
mod saddles;
mod size;
mod start;
mod stretch;
#[cfg(test)]
mod tests;
mod uncertainty;
mod verdict;

pub use choice::{check_size, choose_views, is_new_view};
pub use coverage::{Backdrop, BoardCoverage, CellState};
pub use detect::{Sighting, find_board, find_large_board};
pub use fit::{BoardFit, SightingOutcome, fit_board};
pub use models::BoardModel;
pub use size::BoardSize;
