//! Lays a label's text out in a grid of cells, with letters of a size that suits the view.

use std::ops::Range;

use super::font::cell_size;
use super::image::TILE;
use crate::media::frame::Size;

/// A square of the view's area has room for about this many lines, so a line has 48 pixels at 1080p.
const LINES_IN_SQUARE: f64 = 30.0;
/// Lines shrink to this height before a label may take more than a quarter of the view's height.
const COMFORTABLE_HEIGHT: u32 = 12;
/// Smaller letters could not be read.
const MIN_HEIGHT: u32 = 10;

/// The size of a label's letters, and the lines into which its text is broken.
#[derive(Debug, PartialEq)]
pub struct Grid {
    pub cell: Size,
    /// The letters of each line, as indices into the text.
    pub lines: Vec<Range<usize>>,
    /// The view is too small for the whole text.
    pub is_cut: bool,
}

impl Grid {
    /// Wraps the text at the usual size if that takes little of the view, and otherwise shrinks it.
    pub fn new(text: &[char], view: Size) -> Self {
        let tiles = ((view.pixels() as f64).sqrt() / LINES_IN_SQUARE / f64::from(TILE)).round().max(1.0);
        let usual = TILE * tiles as u32;
        let wrapped = |height| {
            let cell = cell_size(height);
            // Half a cell stays free on each side.
            Self { cell, lines: wrap(text, (view.width / cell.width).saturating_sub(1).max(1) as usize), is_cut: false }
        };
        let fits = |grid: &Self| {
            let room = if grid.cell.height > COMFORTABLE_HEIGHT { view.height / 4 } else { view.height };
            grid.size().height <= room && grid.size().width <= view.width
        };
        (MIN_HEIGHT..=usual).rev().map(wrapped).find(fits).unwrap_or_else(|| {
            let mut grid = Self { is_cut: true, ..wrapped(MIN_HEIGHT) };
            grid.lines.truncate((view.height / MIN_HEIGHT).max(1) as usize);
            grid
        })
    }

    /// Returns the size of the text with its margins, in pixels.
    pub fn size(&self) -> Size {
        let columns = self.lines.iter().map(Range::len).max().unwrap_or(0) as u32;
        Size::new((columns + 1) * self.cell.width, self.lines.len() as u32 * self.cell.height)
    }
}

/// Breaks the text at spaces into lines of at most `columns` letters, and within any word that is longer than that.
fn wrap(text: &[char], columns: usize) -> Vec<Range<usize>> {
    let (mut lines, mut start) = (Vec::new(), 0);
    while text.len() - start > columns {
        let space = (start + 1..=start + columns).rev().find(|&index| text[index] == ' ');
        lines.push(start..space.unwrap_or(start + columns));
        start = space.map_or(start + columns, |space| space + 1);
    }
    lines.extend((start < text.len() || lines.is_empty()).then_some(start..text.len()));
    lines
}
