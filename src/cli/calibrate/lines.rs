//! Fits a lens to the straight edges in ordinary pictures.

use super::flags::CalibrateFlags;
use crate::base::error::{Error, Result};

pub fn run(_flags: &CalibrateFlags) -> Result<()> {
    Err(Error::invalid("give --board, with the checkerboard's inner corners, such as --board 9x6"))
}
