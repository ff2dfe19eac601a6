//! The `decoder` step gives the hardware's video decoder clips that other encoders have made, as a camera's are.
//!
//! The clips have CABAC, B-frames and a cropped size, none of which our own encoder's test clips need have.
//! `scripts/make-accept-samples.sh` makes them from the formula that is their reference here.

use std::path::Path;

use super::clips::{self, DecodedClip};
use super::{AcceptOptions, Verdict};
use crate::backend::Backend;
use crate::backend::gpu::GpuBackend;
use crate::base::error::{Error, Result};
use crate::os::board::Board;
use crate::os::child::GST_LAUNCH;
use crate::os::root::Root;

const SAMPLES: [(&str, &[u8]); 2] =
    [("H.264", include_bytes!("samples/h264.mp4")), ("H.265", include_bytes!("samples/h265.mp4"))];
const PATTERN: &str = include_str!("samples/pattern.txt");
const SIZE: &str = "648x364";
/// A right decoder is several dB above this. A frame out of order, or another colour range or matrix, is below it.
const MIN_PSNR: f64 = 36.0;

pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let is_jetson = Board::read(&Root::live()).is_jetson();
    if is_jetson && !GST_LAUNCH.is_installed() {
        return Ok(Verdict::Skipped("the Jetson's decoder needs GStreamer, which is not installed".to_owned()));
    }
    let gpu = (!is_jetson).then(|| GpuBackend::open(&options.gpu)).transpose()?;
    let [reference, sample] = ["reference.y4m", "sample.mp4"].map(|name| folder.join(name));
    clips::write(options, "cpu", &[], &format!("size={SIZE},color={}", PATTERN.trim()), &[&reference])?;
    let expected = DecodedClip::of_file(&reference, None)?.frames;
    let decode = |bytes| {
        std::fs::write(&sample, bytes)
            .map_err(|error| Error::failed(format!("cannot write a clip: {error}; set TMPDIR")))?;
        let (key, name) = if is_jetson { ("jetson", "the Jetson's decoder") } else { ("nvdec", "NVDEC") };
        let input = format!("{},decoder={key}", sample.display());
        let clip = DecodedClip::read(&input, gpu.as_ref().map(|gpu| gpu as &dyn Backend), usize::MAX)?;
        // `decoder=jetson` has no fall-back, but `decoder=nvdec` has.
        if !is_jetson && clip.from_nvdec < clip.frames.len() {
            return Err(Error::failed("NVDEC left it to another decoder, for the reason in the log"));
        }
        Ok(format!("by {name}, {}", clips::compare(&clip.frames, &expected, MIN_PSNR)?))
    };
    Ok(Verdict::of_parts(SAMPLES.map(|(codec, bytes)| (codec, decode(bytes))).into()))
}
