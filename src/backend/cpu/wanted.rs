//! Records which levels of the pyramid a view reads in each part of the frame, so that no more than that is built.

use std::ops::RangeInclusive;

use crate::base::error::Result;
use crate::media::frame::{Size, try_resize};
use crate::optics::geometry::{Footprint, Point};

/// The side of a cell, in pixels of the frame.
const CELL: u32 = 64;

#[derive(Default)]
pub struct WantedLevels {
    /// The deepest level that is read in each cell, row by row. The list is empty while `depth` is 0.
    cells: Vec<u8>,
    /// The number of cells across and down.
    counts: [usize; 2],
    /// The deepest level that is read anywhere.
    pub depth: usize,
}

impl WantedLevels {
    /// Forgets all marks, and makes room for new ones if the view may read the pyramid.
    pub fn reset(&mut self, frame: Size, is_needed: bool) -> Result<()> {
        self.cells.clear();
        (self.counts, self.depth) = ([frame.width, frame.height].map(|side| side.div_ceil(CELL) as usize), 0);
        try_resize(&mut self.cells, if is_needed { self.counts[0] * self.counts[1] } else { 0 }, 0)
    }

    /// Marks what a filter reads round the positions between two corners.
    pub fn mark(&mut self, footprint: &Footprint, [low, high]: [Point; 2]) {
        if footprint.level == 0 {
            return;
        }
        let reach = footprint.reach();
        let [columns, rows] =
            [0, 1].map(|axis| self.cells_between(axis, low[axis] - reach[axis], high[axis] + reach[axis]));
        for row in rows {
            let cells = &mut self.cells[row * self.counts[0]..][columns.clone()];
            cells.iter_mut().for_each(|cell| *cell = (*cell).max(footprint.level as u8));
        }
        self.depth = self.depth.max(footprint.level);
    }

    /// Returns whether `level`, or a deeper one, is read anywhere between two corners.
    pub fn includes(&self, level: usize, [low, high]: [Point; 2]) -> bool {
        let [columns, mut rows] = [0, 1].map(|axis| self.cells_between(axis, low[axis], high[axis]));
        rows.any(|row| {
            self.cells[row * self.counts[0]..][columns.clone()].iter().any(|&cell| usize::from(cell) >= level)
        })
    }

    fn cells_between(&self, axis: usize, low: f64, high: f64) -> RangeInclusive<usize> {
        let cell = |at: f64| (at as usize / CELL as usize).min(self.counts[axis] - 1);
        cell(low)..=cell(high)
    }
}
