//! Finds the bitrate that the settings give a view or its sub-stream.

use crate::pipeline::state::scene::{Scene, Subject};

/// A small picture needs more bits for each pixel than a large one, so its share is its share of the pixels to this power.
const SUB_STREAM_EXPONENT: f64 = 0.75;
/// A sub-stream gets at least this many bits a second, which is the least that the `bitrate` setting takes.
const MIN_BITRATE: f64 = 1e4;

/// Returns a subject's bitrate, or `None` if that follows from its size and rate. `for_all` is the setting for all views.
pub fn stated_bitrate(scene: &Scene, subject: &Subject, for_all: Option<u32>) -> Option<u32> {
    let view = scene.view(subject.view()?)?;
    let whole = view.bitrate.or(for_all)?;
    if !matches!(subject, Subject::Sub(_)) {
        return Some(whole);
    }
    let share = (view.sub?.pixels() as f64 / view.size?.pixels() as f64).min(1.0);
    Some((f64::from(whole) * share.powf(SUB_STREAM_EXPONENT)).round().max(MIN_BITRATE) as u32)
}
