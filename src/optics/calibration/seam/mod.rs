//! Fits the two lenses of a dual fisheye to each other, from the band round the seam that both of them see.
//!
//! 1. Each lens's band is unrolled into a `strip`, and `matching` scores each sector of it at many shifts.
//! 2. `consensus` picks the shifts that belong together, and `solve` finds the lenses that undo them.
//! 3. `fit` repeats that on finer strips through those lenses. The gain comes from the sectors that then agree.

mod consensus;
mod fit;
mod matching;
mod search;
mod solve;
mod strip;
#[cfg(test)]
mod tests;

pub use fit::{SeamFit, fit_seam};
pub use search::SeamSearch;
pub use solve::SeamUnknowns;

use super::to_spec::inline_spec;
use crate::optics::geometry::Lens;

/// The two lenses of one camera seldom differ in scale by this much.
const MAX_LIKELY_SCALE_ERROR: f64 = 0.025;

/// Returns a message that says what an attempt to fit the pair `start` has found, with the spec that would keep it.
pub fn seam_outcome(start: &Lens, fit: Option<SeamFit>) -> String {
    let Some(SeamFit { pair, miss: [before, after] }) = fit else {
        return "the seam is not fitted, since it shows too little that both lenses see, or the lens's numbers are far off"
            .to_owned();
    };
    if pair == *start {
        return format!("the two lenses meet to {before:.2} degrees at the seam, and are left as they are");
    }
    let is_far_off = pair.back.is_some_and(|back| (back.adjustment.scale - 1.0).abs() > MAX_LIKELY_SCALE_ERROR);
    let doubt =
        if is_far_off { ", by a `back_scale` so far from 1 that `fov`, `fx` or `k1` is probably wrong" } else { "" };
    let spec = inline_spec(&pair);
    format!("fitted the seam from {before:.2} degrees to {after:.2} degrees{doubt}; to keep it, use --lens {spec}")
}
