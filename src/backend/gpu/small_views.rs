//! Spreads the views that are too small to fill the GPU over more threads.
//!
//! A thread takes its taps one batch after another, so a run of filtered tiles is slow however few such runs there are. A
//! small view that shrinks the frame much is therefore sampled in shorter runs. A JPEG needs whole runs, so it then takes
//! a second launch. A launch that still has few runs gives each of them twice the threads.

use super::driver::Device;
use super::params::{MAX_THREADS, THREADS, runs_in};
use crate::optics::geometry::Mapping;

/// Up to this scale a tent has only two taps for each pixel, and a second launch does not pay.
const MIN_SCALE: f64 = 2.2;
/// These three count for each multiprocessor.
const MAX_RUNS_EACH: u32 = 4;
const BLOCKS_EACH: u32 = 3;
const DOUBLE_BLOCKS_EACH: u32 = 2;

#[derive(Clone, Copy)]
pub struct SmallViews {
    /// The number of the GPU's multiprocessors. With 0, no view counts as small.
    pub multiprocessors: u32,
}

impl SmallViews {
    pub fn for_device(device: &Device) -> Self {
        Self { multiprocessors: device.properties.multiprocessors }
    }

    pub fn has_short_runs(self, mapping: &Mapping) -> bool {
        mapping.sampling.antialias
            && mapping.central_scale() > MIN_SCALE
            && runs_in(mapping.size) <= MAX_RUNS_EACH * self.multiprocessors
    }

    /// Returns how many blocks of threads share the short runs of a JPEG launch. Some runs take ten times as long as
    /// others, so a few blocks that each take the next free run finish sooner than many that start together.
    pub fn blocks(self) -> u32 {
        BLOCKS_EACH * self.multiprocessors
    }

    /// Returns the number of threads in each block of a launch that makes 4:2:0 samples of this many runs.
    pub fn threads(self, runs: u32) -> u32 {
        if runs <= DOUBLE_BLOCKS_EACH * self.multiprocessors { MAX_THREADS } else { THREADS }
    }
}
