//! Keeps the picture of one label up to date as its text changes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::font::draw_letter;
use super::grid::Grid;
use super::image::LabelImage;
use crate::base::error::Result;
use crate::media::frame::Size;

/// Draws one label for views of one size. A text in which only digits have changed allocates nothing.
pub struct LabelPainter {
    view: Size,
    /// The text that the image shows.
    text: Vec<char>,
    grid: Grid,
    /// The pixels of each letter's cell.
    letters: HashMap<char, Vec<u8>>,
    image: Arc<LabelImage>,
}

impl LabelPainter {
    pub fn new(text: &str, view: Size) -> Result<Self> {
        let wanted: Vec<char> = text.chars().collect();
        let grid = Grid::new(&wanted, view);
        let mut letters = HashMap::new();
        for letter in text.chars().chain('0'..='9').chain(['…']) {
            if let Entry::Vacant(entry) = letters.entry(letter) {
                entry.insert(draw_letter(letter, grid.cell)?);
            }
        }
        let image = Arc::new(LabelImage::black(grid.size())?);
        let mut painter = Self { view, text: vec![' '; wanted.len()], grid, letters, image };
        painter.redraw(text);
        Ok(painter)
    }

    /// Returns whether the view is too small for the whole text, which then ends in an ellipsis.
    pub fn is_cut(&self) -> bool {
        self.grid.is_cut
    }

    pub fn image(&self) -> &Arc<LabelImage> {
        &self.image
    }

    pub fn set_text(&mut self, text: &str) -> Result<()> {
        if text.chars().eq(self.text.iter().copied()) {
            return Ok(());
        }
        let keeps_its_cell = |(new, old): (char, &char)| new == *old || (new.is_ascii_digit() && old.is_ascii_digit());
        let keeps_grid = text.chars().count() == self.text.len() && text.chars().zip(&self.text).all(keeps_its_cell);
        if !(keeps_grid && self.redraw(text)) {
            *self = Self::new(text, self.view)?;
        }
        Ok(())
    }

    /// Draws the letters that have changed, unless somebody still holds the image. Returns whether it has.
    fn redraw(&mut self, text: &str) -> bool {
        let Some(image) = Arc::get_mut(&mut self.image) else { return false };
        let (Grid { cell, lines, is_cut }, box_size, text_size) = (&self.grid, image.size(), self.grid.size());
        // The text is centred in the part of the box that the view shows.
        let left = (box_size.width.min(self.view.width).saturating_sub(text_size.width) + cell.width) / 2;
        let top = box_size.height.min(self.view.height).saturating_sub(text_size.height) / 2;
        let (ink, stride, width) = (image.ink_mut(), box_size.width as usize, cell.width as usize);
        let last_shown = lines.last().filter(|_| *is_cut).map(|line| line.end.saturating_sub(1));
        for (index, (letter, shown)) in text.chars().zip(&mut self.text).enumerate() {
            let is_last = last_shown == Some(index);
            if std::mem::replace(shown, letter) == letter && !is_last {
                continue;
            }
            let Some(row) = lines.iter().position(|line| line.contains(&index)) else { continue };
            let (x, y) =
                (left as usize + (index - lines[row].start) * width, top as usize + row * cell.height as usize);
            let pixels = self.letters.get(if is_last { &'…' } else { &letter }).map_or(&[][..], Vec::as_slice);
            for (to, from) in ink[y * stride..].chunks_mut(stride).zip(pixels.chunks(width)) {
                to[x..x + width].copy_from_slice(from);
            }
        }
        true
    }
}
