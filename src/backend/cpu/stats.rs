//! Computes a view's histograms of brightness and motion on the CPU.

use rayon::prelude::*;

use super::arrays;
use crate::backend::stats::{CellGrid, CumulativeHistogram, Decay, MotionState, UNSEEN, ViewStats, luma};
use crate::base::error::Result;
use crate::media::frame::try_vec;
use crate::optics::geometry::Mapping;

/// What the CPU backend remembers of one view between measurements.
struct CpuMotionState {
    grid: CellGrid,
    /// Marks the pixels that show the frame. Finding them is slow, so it is done only when the measurement is reset.
    seen: Vec<bool>,
    /// The luma of each pixel, or `UNSEEN`.
    lumas: Vec<u8>,
    /// The running mean of each cell's luma, in 256ths of a level.
    remembered: Vec<u32>,
    /// How far each cell is from its running mean, or `UNSEEN`.
    changes: Vec<u8>,
}

/// Measures a view from `pixels`, its picture in packed RGB. A view with a `map` formula also passes the `positions` at
/// which it was sampled.
pub fn collect_stats(
    pixels: &[u8],
    mapping: &Mapping,
    positions: Option<&[f32]>,
    state: &mut MotionState,
    decay: Decay,
) -> Result<ViewStats> {
    let (grid, len, width) = (CellGrid::over(mapping.size), mapping.size.pixels(), mapping.size.width as usize);
    let make = || {
        let cells = grid.cells as usize;
        Ok(CpuMotionState {
            grid,
            seen: try_vec(false, len)?,
            lumas: try_vec(0, len)?,
            remembered: try_vec(0, cells)?,
            changes: try_vec(0, cells)?,
        })
    };
    let is_seen = |index: usize| match positions {
        Some(positions) => mapping.in_frame([0, 1].map(|axis| f64::from(positions[2 * index + axis]))),
        None => mapping.source([(index % width) as f64, (index / width) as f64]).is_some(),
    };
    let is_reusable = |state: &CpuMotionState| state.grid == grid && state.lumas.len() == len;
    state.with(decay, is_reusable, make, |state, decay| {
        if decay == Decay::RESET {
            state.seen.par_iter_mut().enumerate().for_each(|(index, seen)| *seen = is_seen(index));
        }
        state.update(pixels, width, decay);
        let [lumas, changes] =
            [&state.lumas, &state.changes].map(|values| CumulativeHistogram::of(arrays::histogram_u8(values)));
        Ok(ViewStats { lumas, changes })
    })
}

impl CpuMotionState {
    /// Computes the lumas and changes of a new picture. Each row of cells is a parallel task.
    fn update(&mut self, pixels: &[u8], width: usize, decay: Decay) {
        let (grid, side, columns) = (self.grid, self.grid.side as usize, self.grid.columns as usize);
        let band = side * width;
        let bands = (pixels.par_chunks(3 * band), self.seen.par_chunks(band), self.lumas.par_chunks_mut(band));
        let cells = (self.remembered.par_chunks_mut(columns), self.changes.par_chunks_mut(columns));
        bands.into_par_iter().zip(cells).for_each(|((pixels, seen, lumas), (remembered, changes))| {
            for ((rgb, &seen), level) in pixels.chunks_exact(3).zip(seen).zip(lumas.iter_mut()) {
                *level = if seen { luma([rgb[0], rgb[1], rgb[2]]) } else { UNSEEN };
            }
            for (column, (remembered, change)) in remembered.iter_mut().zip(changes).enumerate() {
                let cell = lumas.chunks(width).flat_map(|row| &row[column * side..width.min((column + 1) * side)]);
                let seen = cell.filter(|&&level| level != UNSEEN);
                let (sum, count) = seen.fold((0, 0), |(sum, count), &level| (sum + u32::from(level), count + 1));
                *change = grid.change(sum, count, remembered, decay);
            }
        });
    }
}
