//! The backend that needs no GPU.
//!
//! A view is cut into tiles of 16x16 pixels, and each row of tiles, called a strip, is a task for one core.
//!
//! - `tiles` keeps where in the frame each tile lies, as `classify` finds it: as a polynomial (`patch`), or sample by
//!   sample (`exact`). `pyramid` builds the smaller levels of the frame where they are `wanted`.
//! - `strip` draws one strip with `tile_sampler`. Ordinary tiles take the fast path in `window`, and those with many taps
//!   the one in `wide`. The others are sampled by `filter` and `sample`, and `source` converts their colour. `shares`
//!   blends at a lens's edge, and `convert` applies levels or a change of matrix.
//! - `encode` runs the strips in parallel and assembles the picture. `renderer` holds the caches between frames.
//! - `effects` adds formulas (`formula_map`, `paint`) and levels, and `stats` measures a view.
//! - `mask` paints the privacy masks before all that, and `label` gives the tiles that a label covers.
//! - `raster` dewarps the library's interleaved pictures. It shares only the tiles with the rest.
//! - `arrays` and `map` serve the array API, and have nothing to do with views.

pub mod arrays;
pub mod axis;
mod cache;
mod classify;
mod convert;
mod effects;
mod encode;
mod exact;
mod filter;
mod fixed;
mod formula_map;
mod formula_pixels;
mod label;
pub mod map;
mod mask;
mod patch;
mod pyramid;
pub mod raster;
mod renderer;
mod sample;
mod shares;
mod source;
mod stats;
mod strip;
mod strip_output;
#[cfg(test)]
mod tests;
mod threads;
mod tile;
mod tile_sampler;
mod tiles;
mod wanted;
mod wide;
mod window;

use std::sync::Arc;

use self::formula_map::FormulaMapCache;
use self::renderer::{CpuRenderer, Extras};
use self::threads::Threads;
use crate::backend::label::Labels;
use crate::backend::stats::{Decay, MotionState, ViewStats};
use crate::backend::{Backend, BoundFormula, Effects, FormulaOutput, Job, LoopLimits};
use crate::base::error::Result;
use crate::base::simd::Level;
use crate::formula;
use crate::media::frame::{Allocator, Frame, Heap, Size};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

pub struct CpuBackend {
    threads: Threads,
    renderer: CpuRenderer,
    formula_maps: FormulaMapCache,
}

impl CpuBackend {
    /// Starts a backend on all cores, with the best instruction set that they have.
    pub fn new() -> Result<Self> {
        Self::with_level(Level::best())
    }

    pub fn with_level(level: Level) -> Result<Self> {
        Ok(Self {
            threads: Threads::new()?,
            renderer: CpuRenderer::new(level),
            formula_maps: FormulaMapCache::default(),
        })
    }

    /// Evaluates a `color` formula that reads no pixels into `out`, as packed grey or RGB.
    pub fn paint(&self, bound: &BoundFormula, output: FormulaOutput, size: Size, out: &mut [u8]) -> Result<()> {
        let (level, limits) = (self.renderer.level, &self.renderer.loop_limits);
        self.threads.run(|| formula_pixels::picture((level, limits), bound, output, size, &[], out))
    }
}

impl Backend for CpuBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn describe(&self) -> String {
        let threads = self.threads.count();
        format!("{threads} thread{}, {}", if threads == 1 { "" } else { "s" }, self.renderer.level.name())
    }

    fn allocator(&self) -> Arc<dyn Allocator> {
        Arc::new(Heap)
    }

    fn limit_loops(&mut self, limits: LoopLimits) {
        self.renderer.loop_limits = limits;
    }

    fn release_spare_memory(&mut self) {
        self.formula_maps = FormulaMapCache::default();
        self.renderer.release_spare_memory();
        self.threads.run(|| rayon::broadcast(|_| formula::cpu::release_scratch()));
    }

    fn render_labelled(
        &mut self,
        frame: &mut Frame,
        jobs: &[Job],
        labels: &Labels,
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        let renderer = &mut self.renderer;
        let rendered = self.threads.run(|| {
            mask::paint(frame)?;
            jobs.iter().enumerate().try_for_each(|(index, job)| {
                let extras = Extras { label: labels.get(index).and_then(Option::as_deref), ..Extras::default() };
                renderer.draw(frame, job, jobs, extras).map(|picture| pictures.push(picture))
            })
        });
        renderer.end_frame(jobs);
        rendered
    }

    fn render_with_effects(&mut self, frame: &mut Frame, job: &Job, effects: &Effects) -> Result<Picture> {
        let Self { threads, renderer, formula_maps } = self;
        let picture = threads.run(|| {
            mask::paint(frame)?;
            effects::render(renderer, formula_maps, frame, job, effects)
        });
        renderer.end_frame(&[*job]);
        picture
    }

    fn collect_stats(
        &mut self,
        frame: &mut Frame,
        mapping: &Mapping,
        map: Option<&BoundFormula>,
        state: &mut MotionState,
        decay: Decay,
    ) -> Result<ViewStats> {
        let (Self { threads, renderer, formula_maps }, job) =
            (self, Job { mapping: *mapping, encoding: Encoding::Rgb });
        let stats = threads.run(|| {
            mask::paint(frame)?;
            let map = map
                .map(|bound| formula_maps.get((renderer.level, &renderer.loop_limits), bound, mapping))
                .transpose()?;
            let picture = renderer.draw(frame, &job, &[], Extras { map, ..Extras::default() })?;
            stats::collect_stats(picture.bytes(), mapping, map.map(|map| &*map.coordinates), state, decay)
        });
        renderer.end_frame(&[job]);
        stats
    }
}
