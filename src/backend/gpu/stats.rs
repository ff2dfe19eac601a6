//! Collects a view's statistics on the GPU, in one launch. Only two histograms come back to the host.

use std::sync::Arc;

use super::driver::{Device, DeviceMemory, HostMemory, Sharing};
use super::effects::GpuEffectsScratch;
use super::pyramid::PyramidInput;
use super::renderer::GpuRenderer;
use super::stats_kernel::{Counts, StatsSpans};
use crate::backend::BoundFormula;
use crate::backend::stats::{CellGrid, CumulativeHistogram, Decay, MotionState, ViewStats};
use crate::base::error::Result;
use crate::media::frame::{Frame, Memory, Size};
use crate::optics::geometry::Mapping;

/// The buffers that one view's statistics keep between frames.
struct GpuMotionState {
    size: Size,
    /// The reference luma of each cell, with which the next frame is compared.
    reference: DeviceMemory,
    counts: DeviceMemory,
    /// The host's copy of `counts`.
    results: HostMemory,
}

impl GpuMotionState {
    fn new(device: &Arc<Device>, size: Size) -> Result<Self> {
        let purpose = "a view's statistics";
        Ok(Self {
            size,
            reference: DeviceMemory::new(device, size_of::<u32>() * CellGrid::over(size).cells as usize, purpose)?,
            counts: DeviceMemory::new(device, size_of::<Counts>(), purpose)?,
            results: HostMemory::new(device, Sharing::Pinned, size_of::<Counts>(), purpose)?,
        })
    }
}

impl GpuRenderer {
    /// Implements `Backend::collect_stats` with one wait for the GPU, after any map formula has run.
    pub fn collect_stats(
        &mut self,
        effects_scratch: &mut GpuEffectsScratch,
        frame: &mut Frame,
        mapping: &Mapping,
        map: Option<&BoundFormula>,
        state: &mut MotionState,
        decay: Decay,
    ) -> Result<ViewStats> {
        let positions = map.map(|map| self.run_map_formula(&mut effects_scratch.map, map, mapping)).transpose()?;
        let (Self { device, stream, frames, pyramids, kernels, .. }, size, content) =
            (&mut *self, mapping.size, frame.content);
        let is_reusable = |state: &GpuMotionState| state.size == size && state.results.belongs_to(device);
        let collect = |state: &mut GpuMotionState, decay| {
            let results = &mut state.results.bytes_mut()[..size_of::<Counts>()];
            stream.run(|work| {
                let input = PyramidInput { frame: frames.lend(work, frame)?, content, keeps_rgb: false };
                let pyramid = pyramids.frame.lend(work, (device, kernels), input, std::iter::empty())?;
                let spans = StatsSpans {
                    coordinates: positions.map(|positions| work.lend_device(positions)),
                    reference: work.lend_device(&mut state.reference),
                    counts: work.lend_device(&mut state.counts),
                };
                work.clear(spans.counts)?;
                kernels.stats.launch(work, &pyramid, mapping, &spans, decay)?;
                work.download(spans.counts, results)
            })?;
            let counts: Counts = bytemuck::pod_read_unaligned(results);
            let [lumas, changes] = counts.map(|counts| CumulativeHistogram::of(counts.map(i64::from)));
            Ok(ViewStats { lumas, changes })
        };
        let stats = state.with(decay, is_reusable, || GpuMotionState::new(device, size), collect);
        stats.inspect_err(|_| self.forget_frames())
    }
}
