//! `warpline calibrate` fits a lens to pictures of a checkerboard, or to the straight edges in ordinary pictures.
//! `warpline board` makes the checkerboard.

mod board;
mod drawing;
mod flags;
mod frames;
mod inputs;
mod lines;
mod photos;
mod picture_names;
mod pictures;
mod report;
mod save;
pub mod sheet;
mod survey;
mod video;

pub use flags::{AFTER_HELP, CalibrateFlags};

use crate::base::error::Result;

pub fn run(flags: &CalibrateFlags) -> Result<()> {
    flags.check()?;
    match &flags.board {
        Some(size) => board::run(flags, size),
        None => lines::run(flags),
    }
}
