//! Makes 4K frames that change as a fixed camera's do, because a video encoder has next to no work on a repeated frame.
//!
//! `benches/encoder/clips.py` makes the same scene for x264 and for the profiler.

use std::f64::consts::TAU;
use std::time::Duration;

use super::workload::{InputFrames, add_noise};
use crate::backend::cpu::CpuBackend;
use crate::backend::{Backend, Job};
use crate::base::error::Result;
use crate::media::frame::{Frame, Pool, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;

/// The patch goes once around its circle in this many frames, so that they loop without a jump.
pub const FRAMES: usize = 16;
const SIZE: Size = Size::new(3840, 2160);
const PATCH_SIZE: [usize; 2] = [240, 600];
/// The moving patch is copied from the frame's luma plane, with its top left corner at this position.
const PATCH_SOURCE: [usize; 2] = [1200, 780];
/// The patch's corner circles this point, which puts the patch in the middle of the frame, where every view sees it.
const CIRCLE_CENTRE: [f64; 2] = [1800.0, 780.0];
const CIRCLE_RADIUS: f64 = 24.0;

/// Stretches the first input frame to 4K, and returns copies of it with a moving patch and with noise of their own.
pub fn frames(input_frames: &InputFrames, backend: &dyn Backend) -> Result<Vec<Frame>> {
    let (mut first, mut stretched) = (input_frames.first(), Vec::new());
    let job = Job { mapping: Mapping::whole_frame(first.layout.size, SIZE), encoding: Encoding::Yuv420 };
    CpuBackend::new()?.render(&mut first, &[job], &mut stretched)?;
    let still = stretched[0].bytes();

    let (pool, mut frames) = (Pool::new(backend.allocator(), FRAMES), Vec::new());
    while let Some(mut buffer) = pool.take(still.len(), Duration::ZERO)? {
        let samples = &mut buffer[..still.len()];
        samples.copy_from_slice(still);
        draw_patch(samples, still, TAU * frames.len() as f64 / FRAMES as f64);
        add_noise(samples, frames.len() as u64);
        frames.push(Frame::new(job.encoding.layout(SIZE), buffer));
    }
    Ok(frames)
}

fn draw_patch(samples: &mut [u8], still: &[u8], angle: f64) {
    let corner = [CIRCLE_CENTRE[0] + CIRCLE_RADIUS * angle.cos(), CIRCLE_CENTRE[1] + CIRCLE_RADIUS * angle.sin()];
    let [width, height] = PATCH_SIZE;
    for row in 0..height {
        let start = |[x, y]: [usize; 2]| (y + row) * SIZE.width as usize + x;
        let target = start(corner.map(|place| place.round() as usize));
        samples[target..][..width].copy_from_slice(&still[start(PATCH_SOURCE)..][..width]);
    }
}
