//! Has the service write short clips, reads clips and streams back, and compares them.

use std::path::Path;
use std::sync::Arc;

use super::AcceptOptions;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::driver::{Driver, VideoLibrary};
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::{Capture, Input, OpenOptions};
use crate::diagnose::doctor::picture_check::PictureDifference;
use crate::media::frame::{Heap, Pool};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::os::board::Board;
use crate::os::child::{FFMPEG, GST_LAUNCH};
use crate::os::root::Root;
use crate::service;
use crate::settings::Settings;

pub const FRAMES: usize = 10;
/// The lowest PSNR that passes, in dB, between two renderings of one picture.
pub const MIN_RENDERED_PSNR: f64 = 38.0;
/// The lowest PSNR that passes, in dB, for a picture that has been through H.264 at the default bitrate.
pub const MIN_ENCODED_PSNR: f64 = 26.0;
pub const NO_DECODER: &str = "reading H.264 needs NVDEC, ffmpeg or GStreamer";

/// Returns settings that write one view of `FRAMES` frames of the demo to each of `files`. `keys` override them.
pub fn settings(
    options: &AcceptOptions,
    backend: &str,
    keys: &[(&'static str, &str)],
    view: &str,
    files: &[&Path],
) -> Result<Settings> {
    let outputs: String = files.iter().map(|file| format!("{}\n", file.display())).collect();
    let frames = FRAMES.to_string();
    let defaults = [("input", "demo,size=640x640"), ("frames", frames.as_str()), ("output", outputs.as_str())];
    options.settings(backend, &[&defaults, keys].concat(), &[view.to_owned()])
}

/// Runs the service to its end.
pub fn run(settings: Settings) -> Result<()> {
    service::run(move || Ok(settings.clone()))
}

/// Runs the service with the settings that `settings` gives.
pub fn write(
    options: &AcceptOptions,
    backend: &str,
    keys: &[(&'static str, &str)],
    view: &str,
    files: &[&Path],
) -> Result<()> {
    run(settings(options, backend, keys, view, files)?)
}

/// Returns whether anything on this machine can read H.264 back.
pub fn can_decode() -> bool {
    let has_nvdec = || Driver::get().is_ok_and(|driver| VideoLibrary::get(driver).is_ok());
    FFMPEG.is_installed() || GST_LAUNCH.is_installed() || (!Board::read(&Root::live()).is_jetson() && has_nvdec())
}

/// Frames that have been read back.
#[derive(Default)]
pub struct DecodedClip {
    /// The frames are RGB, so that a wrong colour range or matrix shows as a difference.
    pub frames: Vec<Vec<u8>>,
    /// The number of frames that NVDEC decoded.
    pub from_nvdec: usize,
}

impl DecodedClip {
    /// Reads a whole file. A `gpu` offers its video decoder.
    pub fn of_file(path: &Path, gpu: Option<&dyn Backend>) -> Result<Self> {
        Self::read(&path.to_string_lossy(), gpu, usize::MAX)
    }

    /// Reads up to `limit` frames of any input.
    pub fn read(input: &str, gpu: Option<&dyn Backend>, limit: usize) -> Result<Self> {
        let gpu_decoders = gpu.and_then(|gpu| gpu.video_decoders(false));
        let options = OpenOptions { gpu_decoders, must_start: true, ..OpenOptions::default() };
        let mut source = Input::parse(input)?.open(&options)?;
        let (pool, mut cpu, mut clip) = (Pool::new(Arc::new(Heap), 8), CpuBackend::new()?, Self::default());
        while clip.frames.len() < limit {
            match source.next(&pool)? {
                Capture::Raw(mut frame) => {
                    clip.from_nvdec += usize::from(frame.buffer.is_on_device());
                    frame.buffer.fetch()?;
                    let (size, mut pictures) = (frame.layout.size, Vec::new());
                    let job = Job { mapping: Mapping::whole_frame(size, size), encoding: Encoding::Rgb };
                    cpu.render(&mut frame, &[job], &mut pictures)?;
                    clip.frames.extend(pictures.iter().map(|picture| picture.bytes().to_vec()));
                }
                Capture::Bad(error) | Capture::Absent(error) => return Err(error),
                Capture::End => break,
                Capture::Idle | Capture::Waiting(_) | Capture::Skipped | Capture::Packet(_) => {}
            }
        }
        Ok(clip)
    }
}

/// Fails unless there are as many pictures as expected, and each has the expected size and at least `min_psnr` dB.
pub fn compare(actual: &[Vec<u8>], expected: &[Vec<u8>], min_psnr: f64) -> Result<PictureDifference> {
    if actual.len() != expected.len() || actual.is_empty() {
        return Err(Error::failed(format!("of {} frames, {} came back", expected.len(), actual.len())));
    }
    let mut difference = PictureDifference::NONE;
    for (actual, expected) in actual.iter().zip(expected) {
        if actual.len() != expected.len() {
            return Err(Error::failed("a picture has the wrong size"));
        }
        difference.include(actual, expected);
    }
    if difference.psnr < min_psnr {
        return Err(Error::failed(format!("the pictures are wrong: {difference}")));
    }
    Ok(difference)
}

/// Works like `compare` for two files, of which `gpu` may decode the first.
pub fn compare_files(
    actual: &Path,
    expected: &Path,
    gpu: Option<&dyn Backend>,
    min_psnr: f64,
) -> Result<PictureDifference> {
    compare(&DecodedClip::of_file(actual, gpu)?.frames, &DecodedClip::of_file(expected, None)?.frames, min_psnr)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_short_or_resized_clip_is_noticed() {
        let clip = |grey: u8, len: usize, frames: usize| vec![vec![grey; len]; frames];
        let error_for = |other: Vec<_>| compare(&other, &clip(100, 48, 10), 38.0).err().map(|error| error.to_string());
        assert_eq!(error_for(clip(101, 48, 10)), None);
        for (other, words) in
            [(clip(110, 48, 10), "are wrong"), (clip(100, 48, 9), "9 came"), (clip(100, 12, 10), "size")]
        {
            assert!(error_for(other).unwrap().contains(words), "{words}");
        }
        assert!(compare(&[], &[], 38.0).is_err());
    }
}
