//! A view's statistics, from which auto levels, brightness and motion are computed.
//!
//! The backend samples the view sparsely, in RGB. Each pixel that shows the frame gets a `luma`, and the others get
//! `UNSEEN`. Square cells of pixels are averaged, which removes most noise, and each cell's mean is compared with its
//! reference from earlier frames. The backend returns only the cumulative histograms of lumas and of changes.

mod levels;
#[cfg(test)]
mod tests;

use std::any::Any;

pub use levels::{Levels, LevelsTable};

use crate::base::error::Result;
use crate::media::frame::Size;
use crate::optics::geometry::{Mapping, Sampling};

/// The value of a pixel or cell that lies outside what the lens sees. White is therefore 254.
pub const UNSEEN: u8 = 255;
/// A cell whose mean luma changes by less than this is taken to be still.
const MIN_CHANGE: u32 = 8;
/// However noisy the picture is, a cell whose mean luma changes by this much has moved.
const MAX_NOISE_THRESHOLD: u32 = 24;
/// The fixed-point value of a weight of 1.
const FULL_WEIGHT: u32 = 256;
/// The time constant with which a still cell's reference follows its luma. Slow movement adds up, but dusk does not.
const DECAY_SECONDS: f64 = 0.5;

/// The longest side, in pixels, at which a view is rendered for its statistics.
const MAX_STATS_SIDE: u32 = 512;
const MAX_CELLS_ACROSS: u32 = 64;
const MIN_CELL_SIDE: u32 = 8;

/// Returns a pixel's BT.601 luma, scaled to the range from 0 to `UNSEEN - 1`.
pub fn luma([red, green, blue]: [u8; 3]) -> u8 {
    ((19518 * u32::from(red) + 38319 * u32::from(green) + 7442 * u32::from(blue) + 32768) >> 16) as u8
}

/// Returns the small form of a view from which its statistics are taken. It needs no filter, since cells are averaged.
pub fn downscale_for_stats(mapping: &Mapping) -> Mapping {
    let size = mapping.size.shrunk_to(MAX_STATS_SIDE);
    let sampling = Sampling { bicubic: false, antialias: false };
    Mapping { size, projection: mapping.projection.resized(mapping.size, size), sampling, ..*mapping }
}

/// The division of a picture into square cells. Those at the right and bottom edges may be cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellGrid {
    pub side: u32,
    pub columns: u32,
    pub cells: u32,
}

impl CellGrid {
    pub fn over(size: Size) -> Self {
        let side = size.width.max(size.height).div_ceil(MAX_CELLS_ACROSS).max(MIN_CELL_SIDE);
        let side = side.min(size.width).min(size.height);
        let columns = size.width.div_ceil(side);
        Self { side, columns, cells: columns * size.height.div_ceil(side) }
    }

    /// Returns the change in luma of a cell whose `count` visible pixels add up to `sum`, and updates its `reference`
    /// luma, which is in 256ths of a level. A cell of which less than a quarter is visible gives `UNSEEN`.
    pub fn change(self, sum: u32, count: u32, reference: &mut u32, decay: Decay) -> u8 {
        if 4 * count < self.side * self.side {
            return UNSEEN;
        }
        let now = sum / count * 256 + sum % count * 256 / count;
        let before = if decay == Decay::RESET { now } else { *reference };
        let change = now.abs_diff(before) / 256;
        let share = if change >= MIN_CHANGE { FULL_WEIGHT } else { decay.0.min(FULL_WEIGHT) };
        *reference = (now * share + before * (FULL_WEIGHT - share)) / FULL_WEIGHT;
        change as u8
    }
}

/// The weight, in 256ths, of the current frame in a still cell's reference luma.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decay(pub u32);

impl Decay {
    /// Discards the reference lumas, so that the current frame counts as unchanged.
    pub const RESET: Self = Self(FULL_WEIGHT + 1);

    /// Returns the weight for a frame that comes `seconds` after the last one.
    pub fn after(seconds: f64) -> Self {
        Self(((1.0 - (-seconds / DECAY_SECONDS).exp()) * f64::from(FULL_WEIGHT)).ceil() as u32)
    }
}

/// What a backend keeps of one view between frames, in a type of its own choosing. It is dropped with the view.
#[derive(Default)]
pub struct MotionState(Option<Box<dyn Any + Send>>);

impl MotionState {
    /// Calls `collect` with the kept state if `is_reusable` accepts it. Otherwise `make` creates a new state, and the decay
    /// becomes `Decay::RESET`. After a failure no state is kept.
    pub fn with<T: Any + Send>(
        &mut self,
        decay: Decay,
        is_reusable: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
        collect: impl FnOnce(&mut T, Decay) -> Result<ViewStats>,
    ) -> Result<ViewStats> {
        let (mut state, decay) = match self.0.take().and_then(|state| state.downcast::<T>().ok()) {
            Some(state) if is_reusable(&state) => (state, decay),
            _ => (Box::new(make()?), Decay::RESET),
        };
        collect(&mut state, decay).inspect(|_| self.0 = Some(state))
    }
}

/// A cumulative histogram: entry `v` counts the values that are `v` or less.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CumulativeHistogram(pub [i64; 256]);

impl CumulativeHistogram {
    pub fn of(counts: [i64; 256]) -> Self {
        let mut sum = 0;
        Self(counts.map(|count| {
            sum += count;
            sum
        }))
    }

    /// Returns the number of values other than `UNSEEN`.
    pub fn seen(&self) -> i64 {
        self.0[usize::from(UNSEEN) - 1]
    }

    /// Returns the value below which `share` of the seen values lie. Each bin is taken as spread evenly round its
    /// value.
    fn quantile(&self, share: f64) -> f64 {
        let rank = share * self.seen() as f64;
        let bin = self.0.partition_point(|&count| (count as f64) < rank).min(255);
        let below = bin.checked_sub(1).map_or(0, |bin| self.0[bin]);
        (bin as f64 - 0.5 + (rank - below as f64) / (self.0[bin] - below).max(1) as f64).max(0.0)
    }

    /// Returns the share of the seen values that are `value` or more.
    fn share_from(&self, value: usize) -> f64 {
        (self.seen() - self.0[value - 1]) as f64 / self.seen().max(1) as f64
    }
}

/// The histograms of one view in one frame: of its pixels' lumas, and of its cells' changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewStats {
    pub lumas: CumulativeHistogram,
    pub changes: CumulativeHistogram,
}

impl ViewStats {
    /// Returns the mean luma, from 0 to 1.
    pub fn brightness(&self) -> f64 {
        (1..usize::from(UNSEEN)).map(|luma| self.lumas.share_from(luma)).sum::<f64>() / f64::from(UNSEEN - 1)
    }

    /// Returns the share of cells that have changed by more than noise explains.
    pub fn motion(&self) -> f64 {
        // Most cells are still, so the median change measures the noise. Seven medians are 4.7 standard deviations.
        let noise = 7.0 * (self.changes.quantile(0.5) + 0.5);
        self.changes.share_from((noise.ceil() as u32).clamp(MIN_CHANGE, MAX_NOISE_THRESHOLD) as usize)
    }
}
