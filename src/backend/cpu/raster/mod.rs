//! Dewarps a picture of any channels and type, as `backend::raster` specifies.
//!
//! A `plan` holds the view's tiles, and `workers` draw them `strip` by strip. Interleaved `bytes` have a fast path. All
//! else is read from a `grid` and goes through `filter` or `tents`, in the floating-point type that `number` gives it.
//! `pyramid` builds the smaller levels.

mod bytes;
mod filter;
mod grid;
mod number;
mod plan;
mod pyramid;
mod strip;
mod tents;
mod workers;

use std::cell::RefCell;

use bytemuck::{cast_slice, try_cast_slice, try_cast_slice_mut};

use self::bytes::{ByteSampler, ByteSource};
use self::grid::RasterGrid;
pub use self::number::RasterSample;
pub use self::plan::RasterPlan;
use self::strip::{RasterStrip, StripScratch};
use super::patch::TILE;
use crate::backend::raster::{Interpolation, Raster, RasterLayout, with_sample_type};
use crate::base::error::{Error, Result};
use crate::base::simd::Level;
use crate::optics::geometry::Mapping;

/// Neighbouring strips read the same lines of memory, so one thread takes this many in a row.
const STRIPS_PER_TASK: usize = 2;
/// Waking a thread costs more than it saves unless it gets this many samples.
const SAMPLES_PER_THREAD: usize = 1 << 16;

thread_local! {
    static BYTE_SAMPLER: RefCell<Option<ByteSampler>> = const { RefCell::new(None) };
}

pub fn plan(mapping: &Mapping, interpolation: Interpolation) -> Result<RasterPlan> {
    workers::pool()?.install(|| RasterPlan::new(mapping, interpolation))
}

/// Draws a view of a picture into `out`, whose pixels are interleaved with no gaps. `keep_going` is asked often, on the
/// caller's thread. Returns false if it has stopped the work.
pub fn dewarp(
    simd: Level,
    plan: &RasterPlan,
    picture: Raster,
    out: &mut [u8],
    keep_going: &mut dyn FnMut() -> bool,
) -> Result<bool> {
    let misaligned = |_| Error::invalid("the samples are not aligned in memory; copy them first");
    with_sample_type!(picture.sample, |T| {
        let samples = try_cast_slice::<_, T>(picture.bytes).map_err(misaligned)?;
        dewarp_as(simd, plan, (samples, picture.layout), try_cast_slice_mut(out).map_err(misaligned)?, keep_going)
    })
}

fn dewarp_as<'o, T: RasterSample>(
    simd: Level,
    plan: &RasterPlan,
    (samples, layout): (&[T], RasterLayout),
    out: &'o mut [T],
    keep_going: &mut dyn FnMut() -> bool,
) -> Result<bool> {
    let (mapping, wanted) = (plan.map.mapping(), &plan.map.wanted);
    layout.check(samples.len(), mapping, out.len())?;
    let mut halves: Vec<(Vec<T>, RasterLayout)> = Vec::new();
    for number in 1..=wanted.depth {
        let former = halves.last().map_or_else(|| grid(samples, layout), |(samples, layout)| grid(samples, *layout))?;
        halves.push(workers::pool()?.install(|| pyramid::halve(simd, &former, number, wanted))?);
    }
    let has_fast_path = T::IS_BYTE && plan.interpolation == Interpolation::Filtered;
    let mut levels = Vec::new();
    for (samples, layout) in [(samples, layout)].into_iter().chain(halves.iter().map(|half| (&half.0[..], half.1))) {
        let bytes = ByteSource::new(cast_slice(samples), &layout).filter(|_| has_fast_path);
        levels.push((grid(samples, layout)?, bytes));
    }

    let (strip_len, threads) = (TILE * mapping.size.width as usize * layout.channels(), out.len() / SAMPLES_PER_THREAD);
    let work = |next: &mut dyn FnMut() -> Option<(usize, &'o mut [T])>| {
        // The sampler is taken and not borrowed, because `keep_going` may run code that dewarps too.
        let mut sampler = BYTE_SAMPLER.take().unwrap_or_default();
        let mut scratch = StripScratch::new(&mut sampler, layout.channels());
        while let Some((task, strips)) = next() {
            for (row, out) in (task * STRIPS_PER_TASK..).zip(strips.chunks_mut(strip_len)) {
                simd.run(RasterStrip { plan, levels: &levels, scratch: &mut scratch, row, out });
            }
        }
        BYTE_SAMPLER.set(Some(sampler));
    };
    workers::share(threads, out.chunks_mut(STRIPS_PER_TASK * strip_len).enumerate(), &work, keep_going)
}

fn grid<T: RasterSample>(samples: &[T], layout: RasterLayout) -> Result<RasterGrid<'_, T>> {
    RasterGrid::new(samples, layout).ok_or_else(|| Error::failed("a picture's buffer is too short"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::scalar::ScalarType;
    use crate::media::frame::Size;

    crate::testing::rasters::raster_tests!(Level::available().into_iter().map(|simd| {
        move |mapping: &Mapping, interpolation, picture: Raster, out: &mut [u8]| {
            assert!(dewarp(simd, &plan(mapping, interpolation).unwrap(), picture, out, &mut || true).unwrap());
        }
    }));

    #[test]
    fn the_caller_can_stop_the_work() {
        let layout = RasterLayout::packed(Size::new(2, 2), 1).unwrap();
        let plan = plan(&Mapping::whole_frame(layout.size(), Size::new(64, 640)), Interpolation::Filtered).unwrap();
        let (picture, mut out, mut turns) =
            (Raster { bytes: &[9; 4], sample: ScalarType::U8, layout }, vec![0; 64 * 640], 0..1);
        assert!(!dewarp(Level::best(), &plan, picture, &mut out, &mut || turns.next().is_some()).unwrap());
        assert_eq!([out[0], out[64 * 639]], [9, 0]);
    }
}
