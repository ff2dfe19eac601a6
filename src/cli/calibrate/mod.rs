//! `warpline calibrate` fits a lens to pictures of a checkerboard, or to the straight edges in ordinary pictures.

mod flags;
mod frames;
mod inputs;
mod lines;
mod photos;
mod pictures;
mod report;
mod save;

pub use flags::{AFTER_HELP, CalibrateFlags};

use crate::base::error::Result;

pub fn run(flags: &CalibrateFlags) -> Result<()> {
    flags.check()?;
    lines::run(flags)
}
