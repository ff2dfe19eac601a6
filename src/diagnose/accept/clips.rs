//! Has the service write the same clip in two ways, and compares the results. The `formulas` step is just that.

use std::path::Path;
use std::sync::Arc;

use super::{AcceptOptions, Verdict};
use crate::backend::cpu::CpuBackend;
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::{Capture, Input, OpenOptions};
use crate::diagnose::doctor::picture_check::PictureDifference;
use crate::media::frame::{Heap, Pool};
use crate::media::h264::encoder::EncoderKind;
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::service;

pub const FRAMES: usize = 10;
const FORMULAS: &str = "size=640x360,map=ray(sin((x-w/2)/w), tanh((y-h/2)/w), cos(hypot(x-w/2, y-h/2)/w)),\
    color=rgb(r^0.8, g*exp(-x/w), b*(0.75 + 0.25*sin(atan2(y+1, x+1)*16 + t)))";

/// Compares formulas on the GPU with the CPU's result. This tests the driver's PTX compiler, which formulas need.
pub fn formulas(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let [on_gpu, on_cpu] = ["gpu.y4m", "cpu.y4m"].map(|name| folder.join(name));
    write(options, "cuda", None, FORMULAS, &[&on_gpu])?;
    write(options, "cpu", None, FORMULAS, &[&on_cpu])?;
    let difference = compare(&on_gpu, &on_cpu, 38.0)?;
    Ok(Verdict::Passed(format!("a map and a colour formula match the CPU's: {difference}")))
}

/// Runs the service on the demo for `FRAMES` frames, and writes one view to each of `files`.
pub fn write(
    options: &AcceptOptions,
    backend: &str,
    encoder: Option<EncoderKind>,
    view: &str,
    files: &[&Path],
) -> Result<()> {
    let outputs: String = files.iter().map(|file| format!("{}\n", file.display())).collect();
    let frames = FRAMES.to_string();
    let keys = [
        ("input", "demo,size=640x640"),
        ("frames", frames.as_str()),
        ("output", outputs.as_str()),
        ("encoder", EncoderKind::name(encoder)),
    ];
    let settings = options.settings(backend, &keys, &[view.to_owned()])?;
    service::run(move || Ok(settings.clone()))
}

/// Fails unless both clips are complete and every pair of frames has a PSNR of at least `min_psnr` dB.
pub fn compare(actual: &Path, expected: &Path, min_psnr: f64) -> Result<PictureDifference> {
    let (actual, expected, mut difference) = (read(actual)?, read(expected)?, PictureDifference::NONE);
    if (actual.len(), expected.len()) != (FRAMES, FRAMES) {
        return Err(Error::failed(format!("of {FRAMES} frames, {} and {} came back", actual.len(), expected.len())));
    }
    actual.iter().zip(&expected).for_each(|(actual, expected)| difference.include(actual, expected));
    if difference.psnr < min_psnr {
        return Err(Error::failed(format!("the pictures are wrong: {difference}")));
    }
    Ok(difference)
}

/// Returns a clip's frames as RGB, so that a wrong colour range or matrix shows as a difference.
fn read(clip: &Path) -> Result<Vec<Vec<u8>>> {
    let mut source = Input::parse(&clip.to_string_lossy())?.open(&OpenOptions::default())?;
    let (pool, mut cpu, mut frames) = (Pool::new(Arc::new(Heap), 2), CpuBackend::new()?, Vec::new());
    loop {
        match source.next(&pool)? {
            Capture::Raw(mut frame) => {
                let (size, mut pictures) = (frame.layout.size, Vec::new());
                let job = Job { mapping: Mapping::whole_frame(size, size), encoding: Encoding::Rgb };
                cpu.render(&mut frame, &[job], &mut pictures)?;
                frames.extend(pictures.iter().map(|picture| picture.bytes().to_vec()));
            }
            Capture::Bad(error) | Capture::Waiting(error) | Capture::Absent(error) => return Err(error),
            Capture::End => return Ok(frames),
            Capture::Idle | Capture::Skipped | Capture::Packet(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The simulated Xavier cannot run formulas, so no other test would notice a mistake in `FORMULAS`.
    #[test]
    fn the_formulas_load_and_a_wrong_or_short_clip_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let options = AcceptOptions {
            report: folder.path().join("unused"),
            camera: None,
            only: Vec::new(),
            gpu: crate::backend::gpu::GpuOptions::default(),
            size: crate::media::frame::Size::new(64, 64),
            fps: 1.0,
            duration: std::time::Duration::ZERO,
            timeout: std::time::Duration::ZERO,
        };
        let settings = options.settings("cpu", &[], &[FORMULAS.to_owned()]).unwrap();
        assert!(settings.views[0].formulas.map.is_some() && settings.views[0].formulas.color.is_some());

        let clip = |name: &str, grey: u8, frames: usize| {
            let (path, frame) = (folder.path().join(name), [b"FRAME\n".as_slice(), &[grey; 16 * 16]].concat());
            std::fs::write(&path, [b"YUV4MPEG2 W16 H16 F30:1 Cmono\n".to_vec(), frame.repeat(frames)].concat())
                .unwrap();
            path
        };
        let error_for = |other| compare(&clip("a.y4m", 100, FRAMES), other, 38.0).err().map(|error| error.to_string());
        let (near, far, short) = (clip("b.y4m", 101, FRAMES), clip("c.y4m", 110, FRAMES), clip("d.y4m", 100, 9));
        assert_eq!(error_for(&near), None);
        assert!(error_for(&far).unwrap().contains("are wrong") && error_for(&short).unwrap().contains("10 and 9"));
    }
}
