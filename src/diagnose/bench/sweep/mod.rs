//! Looks for speed cliffs: it times many kinds of view, and compares their cost for each pixel with a plain view's.

mod cases;
mod frames;
mod overlays;
pub mod report;
mod timed_views;

use cases::{CASES, Case, PLAIN};
use report::{BackendCosts, CaseCost, SweepReport};
use timed_views::TimedViews;

use super::open::open_gpu;
use super::workload::InputFrames;
use crate::backend::Backend;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::GpuOptions;
use crate::base::error::Result;
use crate::capture::Input;
use crate::media::frame::{Frame, Size};
use crate::optics::calibration::LensSpec;
use crate::settings::BackendChoice;

/// At this size, the plain view has about the frame's own resolution.
const FRAME_SIZE: Size = Size::new(3264, 3264);
const PLAIN_PIXELS: usize = 1920 * 1080;
const MAX_COPIES: usize = 32;

/// Runs the sweep on the input's first frame, or on the demo's with added sensor noise if there is no input.
pub fn run(input: Option<&Input>, choice: BackendChoice, options: GpuOptions) -> Result<SweepReport> {
    let gpu = open_gpu(choice, options)?;
    let input = input.map_or_else(|| InputFrames::noisy_demo(FRAME_SIZE), InputFrames::read)?;
    let mut backends = Vec::new();
    if let Some(mut gpu) = gpu {
        backends.push(sweep(&mut gpu, &input)?);
    }
    if choice != BackendChoice::Cuda {
        backends.push(sweep(&mut CpuBackend::new()?, &input)?);
    }
    Ok(SweepReport { frame: input.first().layout.size.to_string(), backends })
}

fn sweep(backend: &mut dyn Backend, input: &InputFrames) -> Result<BackendCosts> {
    let (picture, mut frames) = (&input.first(), Vec::<Frame>::new());
    let mut time = |case: &Case| {
        let layout = case.storage.layout(picture.layout.size);
        if frames.first().is_none_or(|frame| frame.layout != layout) {
            frames.clear();
            frames = frames::copies(picture, layout, backend)?;
        }
        time_case(case, backend, &mut frames).map_err(|error| error.about(case.name))
    };
    // Every multiple rests on the plain view, so it is timed first and last, and the faster time counts.
    let first = time(&PLAIN)?;
    let mut cases = CASES.iter().map(&mut time).collect::<Result<Vec<_>>>()?;
    let last = time(&PLAIN)?;
    let plain = if first.us < last.us { first } else { last };
    let plain_cost = plain.ns_per_pixel;
    cases.push(plain);
    cases.iter_mut().for_each(|case| case.multiple = case.ns_per_pixel / plain_cost);
    cases.sort_by(|a, b| b.multiple.total_cmp(&a.multiple));
    drop(frames);
    let overlays = overlays::time(backend, input)?;
    Ok(BackendCosts { backend: backend.name(), hardware: backend.describe(), cases, overlays })
}

/// Returns the case's cost. Its `multiple` is left at 1, since the plain view's cost is not known yet.
fn time_case(case: &Case, backend: &mut dyn Backend, frames: &mut [Frame]) -> Result<CaseCost> {
    let size = frames[0].layout.size;
    let [focal, _] = LensSpec::parse(PLAIN.lens)?.resolve(size)?.lens.focal;
    let lens = case.lens.replace("{focal}", &format!("{focal:.1}"));
    let mut views = TimedViews::new(case, &lens, size, backend)?;
    let copies = ((PLAIN_PIXELS + views.pixels() / 2) / views.pixels()).clamp(1, MAX_COPIES);
    let us = views.time(copies, backend, frames)?;
    let alone_us = if copies > 1 { views.time(1, backend, frames)? } else { us };
    let ns_per_pixel = us * 1e3 / (copies * views.pixels()) as f64;
    let Case { name, mount, view, .. } = *case;
    Ok(CaseCost { name, lens, mount, view, copies, us, alone_us, ns_per_pixel, multiple: 1.0 })
}
