//! Tests unified memory before relying on it, because no real Tegra has run this code: at start-up whether it works,
//! and at the first large frame whether it is faster than a copy.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::MemoryKind;
use super::driver::HostMemory;
use super::renderer::{Finish, GpuRenderer, Route};
use crate::backend::Job;
use crate::base::error::{Error, Result};
use crate::media::frame::{Buffer, Frame, Layout, Memory, PixelFormat, Pool, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::{Mapping, Sampling};

const SIZE: Size = Size::new(256, 128);
/// Smaller frames cost little in either kind of memory, so they are not timed.
pub const MIN_TIMED_PIXELS: usize = 1 << 20;
const TIMED_ROUNDS: u8 = 4;
/// Unified memory is given up only if a copy saves this much on each frame, so that noise cannot decide.
const MIN_SAVING: Duration = Duration::from_millis(2);

/// Checks that a frame in the renderer's own kind of memory gives the same view as a copy on the device. The buffer is
/// filled twice, because a stale cache shows only the second time.
pub fn frames_arrive_intact(renderer: &mut GpuRenderer) -> Result<()> {
    let layout = Layout::aligned(PixelFormat::Yuv420, SIZE);
    let jobs = [Job { mapping: Mapping::whole_frame(SIZE, SIZE), encoding: Encoding::Yuv420 }];
    let pool = Pool::new(Arc::new(renderer.frames.allocator()), 1);
    for seed in 0..2 {
        let mut samples = vec![0; layout.byte_len()];
        fastrand::Rng::with_seed(seed).fill(&mut samples);
        let mut slot = pool.take(samples.len(), Duration::ZERO)?.ok_or_else(|| Error::failed("a buffer was lost"))?;
        slot[..samples.len()].copy_from_slice(&samples);
        let mut pictures = Vec::new();
        for buffer in [slot, samples.into()] {
            let rendered = renderer.render(
                &mut Route::Geometry,
                &mut Frame::new(layout, buffer),
                &jobs,
                Finish::default(),
                &mut pictures,
            );
            // After a failed wait the GPU may still be reading the buffer, so this waits again before it is freed.
            rendered.inspect_err(|_| _ = renderer.stream.run(|_| Ok(())))?;
        }
        if pictures[0].bytes() != pictures[1].bytes() {
            return Err(Error::failed("the GPU saw other pixels than the CPU wrote"));
        }
    }
    Ok(())
}

/// Times frames of this layout in unified memory and with a copy, and leaves the renderer with the faster way. Handing a
/// managed buffer to the GPU and back may change the protection of every page in it.
pub fn choose_faster_memory(renderer: &mut GpuRenderer, layout: Layout) -> Result<()> {
    let times = [MemoryKind::Device, MemoryKind::Managed].map(|kind| time_frame(renderer, kind, layout));
    let [copied, managed] = match times {
        [Ok(copied), Ok(managed)] => [copied, managed],
        [Err(error), _] | [_, Err(error)] => return Err(error),
    };
    let outcome = format!("a {} frame takes {managed:.1?} in managed memory and {copied:.1?} with a copy", layout.size);
    if managed > copied + MIN_SAVING.max(copied / 4) {
        log::info!("{outcome}, so device memory is used");
        renderer.frames.set_kind(MemoryKind::Device);
    } else {
        log::debug!("{outcome}");
    }
    Ok(())
}

/// Returns the shortest time in which the CPU writes a frame and the GPU makes a small view of all of it.
fn time_frame(renderer: &mut GpuRenderer, kind: MemoryKind, layout: Layout) -> Result<Duration> {
    let usual_kind = renderer.frames.kind();
    let memory = HostMemory::new(&renderer.device, kind.sharing(), layout.byte_len(), "a trial frame")?;
    let mut buffer = Buffer::from(Box::new(memory) as Box<dyn Memory>);
    // Filtering would build the frame's pyramid, whose time would hide the difference that is to be measured.
    let sampling = Sampling { bicubic: false, antialias: false };
    let mapping = Mapping { sampling, ..Mapping::whole_frame(layout.size, Size::new(32, 16)) };
    let jobs = [Job { mapping, encoding: Encoding::Yuv420 }];
    renderer.frames.set_kind(kind);
    let shortest = (0..TIMED_ROUNDS).try_fold(Duration::MAX, |shortest, round| {
        let start = Instant::now();
        buffer.fill(round);
        let mut frame = Frame::new(layout, std::mem::take(&mut buffer));
        let rendered = renderer.render(&mut Route::Geometry, &mut frame, &jobs, Finish::default(), &mut Vec::new());
        rendered.map_err(|error| renderer.after_failure(error))?;
        buffer = frame.buffer;
        Ok(shortest.min(start.elapsed()))
    });
    renderer.frames.set_kind(usual_kind);
    shortest
}
