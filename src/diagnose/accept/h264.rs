//! The `h264` step records a clip with each encoder that this machine would use, reads it back, and times the encoder.
//!
//! On a Jetson that means the hardware encoder and ours, and reading the clip back tests the hardware decoder.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clips::{self, FRAMES, MIN_ENCODED_PSNR};
use super::{AcceptOptions, Verdict};
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::GpuBackend;
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::Input;
use crate::diagnose::doctor::picture_check;
use crate::media::codec::{BatchHint, EncoderFactory, StreamSpec};
use crate::media::frame::Size;
use crate::media::h264::FrameMeta;
use crate::media::h264::encoder::{EncoderChoice, EncoderKind, H264Settings};
use crate::os::board::Board;
use crate::os::child::GST_LAUNCH;
use crate::os::root::Root;

/// An encoder is timed over this many seconds of video, which includes keyframes.
const TIMED_SECONDS: f64 = 3.0;

pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let gpu = GpuBackend::open(&options.gpu).inspect_err(|error| println!("the GPU's encoder is not tried: {error}"));
    let (board, has_gpu) = (Board::read(&Root::live()), gpu.is_ok());
    let mut backend: Box<dyn Backend> = if let Ok(gpu) = gpu { Box::new(gpu) } else { Box::new(CpuBackend::new()?) };
    let (mut kinds, mut findings, mut has_failed) = (Vec::new(), Vec::new(), false);
    if board.has_hardware_encoder() {
        if GST_LAUNCH.is_installed() || !has_gpu {
            kinds.push(EncoderKind::Jetson);
        } else {
            findings.push(format!("{} was not tried, since GStreamer is not installed", EncoderKind::Jetson));
        }
    }
    kinds.extend(has_gpu.then_some(EncoderKind::Cuda));
    if kinds.is_empty() {
        let (kind, passed_over) = EncoderChoice::new(H264Settings::default(), None)?.choose(None)?;
        passed_over.iter().for_each(|reason| println!("passed over {reason}"));
        kinds.push(kind);
    }
    // The views have the size of the sustained run's, as far as every encoder takes that.
    let side = |frame_side: u32| (frame_side / 2).next_multiple_of(4).clamp(160, 4096);
    let size = Size::new(side(options.size.width), side(options.size.height));
    for kind in kinds {
        let tried = round_trip(options, backend.as_ref(), kind, size, folder).and_then(|quality| {
            let milliseconds = 1e3 * time_per_picture(options, backend.as_mut(), kind, size)?.as_secs_f64();
            Ok(format!("{quality}; a {size} view takes {milliseconds:.2} ms to render and encode"))
        });
        has_failed |= tried.is_err();
        findings.push(format!("{kind}: {}", tried.unwrap_or_else(|error| error.to_string())));
    }
    Ok(if has_failed { Verdict::Failed(findings.join(". ")) } else { Verdict::Passed(findings.join(". ")) })
}

/// Has the service record a clip, and compares that with its raw frames if anything here can decode it.
fn round_trip(
    options: &AcceptOptions,
    backend: &dyn Backend,
    kind: EncoderKind,
    size: Size,
    folder: &Path,
) -> Result<String> {
    let [encoded, raw] = ["mp4", "y4m"].map(|format| folder.join(EncoderKind::name(Some(kind))).with_extension(format));
    let keys = [("encoder", EncoderKind::name(Some(kind)))];
    clips::write(options, backend.name(), &keys, &format!("size={size}"), &[&encoded, &raw])?;
    if !clips::can_decode() {
        return Ok(format!("{FRAMES} frames were encoded but not read back, since {}", clips::NO_DECODER));
    }
    let difference = clips::compare_files(&encoded, &raw, Some(backend), MIN_ENCODED_PSNR)?;
    Ok(format!("{FRAMES} frames were encoded and read back: {difference}"))
}

/// Encodes a view that pans, as fast as it can. The time runs from the first access unit, so it leaves out the start.
fn time_per_picture(
    options: &AcceptOptions,
    backend: &mut dyn Backend,
    kind: EncoderKind,
    size: Size,
) -> Result<Duration> {
    let (settings, fps) = (H264Settings { kind: Some(kind), ..H264Settings::default() }, options.fps);
    let (sender, arrivals) = crossbeam_channel::unbounded();
    let choice = EncoderChoice::new(settings, backend.h264_encoders(settings))?;
    let stream = StreamSpec { view: "timed", size, fps, bitrate: None };
    let mut encoder = choice.start(stream, Box::new(move |_| _ = sender.send(Instant::now())))?;
    let mut frame = Input::parse("demo,size=640x640")?.first_frame()?;
    let (count, mut pictures) = (((TIMED_SECONDS * fps) as u32).clamp(2, 300), Vec::new());
    for index in 0..count {
        let mapping = picture_check::view(frame.layout.size, size, 0.1 * f64::from(index));
        let job = Job { mapping, encoding: encoder.input() };
        backend.render(&mut frame, &[job], &mut pictures)?;
        let time = Duration::from_secs_f64(f64::from(index) / fps);
        let meta = FrameMeta::generated(time, size, fps);
        for picture in pictures.drain(..) {
            encoder.encode(&Arc::new(picture), meta, BatchHint::ALONE, options.timeout)?;
        }
    }
    encoder.finish(options.timeout)?;
    match arrivals.try_iter().collect::<Vec<_>>()[..] {
        [first, .., last] => Ok((last - first) / (count - 1)),
        _ => Err(Error::failed(format!("fewer than two of {count} pictures came out"))),
    }
}
