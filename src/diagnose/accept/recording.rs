//! The `recording` step records segments with the encoder that the service would choose, and plays each one alone.

use std::path::Path;

use super::clips::{self, DecodedClip, MIN_ENCODED_PSNR};
use super::{AcceptOptions, Verdict};
use crate::backend::gpu::GpuBackend;
use crate::base::error::{Error, Result};
use crate::os::root::Root;

/// The clip lasts for this many seconds, and so gives this many segments if the encoder keeps its keyframe interval.
const SECONDS: usize = 3;

pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    if !clips::can_decode() {
        return Ok(Verdict::Skipped(clips::NO_DECODER.to_owned()));
    }
    let [segments, raw] = ["segments/{n}.mp4,segment=1s", "raw.y4m"].map(|name| folder.join(name));
    let frames = (5 * SECONDS).to_string();
    let keys = [("input", "demo,size=640x640,fps=5"), ("frames", frames.as_str()), ("bitrate", "1M")];
    clips::write(options, "cuda", &keys, "size=480x272", &[&segments, &raw])?;

    let (gpu, mut names) = (GpuBackend::open(&options.gpu)?, Root::at(folder).names("segments"));
    names.retain(|name| name.ends_with(".mp4"));
    if names.len() != SECONDS {
        return Err(Error::failed(format!(
            "{SECONDS} s gave {} segments of 1 s, so keyframes are missing",
            names.len()
        )));
    }
    let mut played = Vec::new();
    for name in &names {
        played.extend(DecodedClip::of_file(&folder.join("segments").join(name), Some(&gpu))?.frames);
    }
    let difference = clips::compare(&played, &DecodedClip::of_file(&raw, None)?.frames, MIN_ENCODED_PSNR)?;
    Ok(Verdict::Passed(format!("{SECONDS} segments each play alone, and hold all {frames} frames: {difference}")))
}
