//! Helpers and checks that the tests of several modules share.

pub mod conformance;
pub mod lenses;
pub mod masks;
mod oracles;
#[allow(dead_code, reason = "the command-line tests use the rest")]
pub mod outside;
pub mod pictures;
pub mod rasters;
pub mod reference;

/// Scales the number of rounds or rows of a heavy test. It returns `full`, or an eighth of it under the emulator that
/// `WARPLINE_TEST_RUNNER` names, where floating point is many times slower.
pub fn scaled_rounds(full: u32) -> u32 {
    let emulated = std::env::var_os("WARPLINE_TEST_RUNNER").is_some_and(|runner| !runner.is_empty());
    if emulated { full.div_ceil(8) } else { full }
}
