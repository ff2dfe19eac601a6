//! The picture of a label, as the backends take it.

use std::fmt;
use std::sync::Arc;

use crate::base::error::Result;
use crate::media::frame::{Colour, ContentId, Range, Size, try_vec};

/// A label's sides are multiples of this, which is the side of both backends' tiles.
pub const TILE: u32 = 16;

/// The label of each job, in order. The jobs beyond the end of the list have none.
pub type Labels = [Option<Arc<LabelImage>>];

/// A label's box. It may reach past the right and the bottom edge of its view, by less than a tile.
pub struct LabelImage {
    id: ContentId,
    content: ContentId,
    size: Size,
    ink: Vec<u8>,
}

impl LabelImage {
    /// Returns a black box of the fewest tiles that hold `size`.
    pub(super) fn black(size: Size) -> Result<Self> {
        let size = Size::new(size.width.next_multiple_of(TILE), size.height.next_multiple_of(TILE));
        Ok(Self { id: ContentId::fresh(), content: ContentId::fresh(), size, ink: try_vec(0, size.pixels())? })
    }

    /// Returns what identifies this image for as long as it exists.
    pub fn id(&self) -> ContentId {
        self.id
    }

    /// Returns what identifies the present text.
    pub fn content(&self) -> ContentId {
        self.content
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// Returns one byte for each pixel, row by row, from 0 for black to 255 for white.
    pub fn ink(&self) -> &[u8] {
        &self.ink
    }

    pub(super) fn ink_mut(&mut self) -> &mut [u8] {
        self.content = ContentId::fresh();
        &mut self.ink
    }

    /// Draws the label over a packed RGB picture that is `width` pixels wide.
    pub fn draw_on_rgb(&self, picture: &mut [u8], width: u32) {
        for (row, ink) in picture.chunks_mut(3 * width as usize).zip(self.ink.chunks(self.size.width as usize)) {
            row.as_chunks_mut().0.iter_mut().zip(ink).for_each(|(pixel, ink)| *pixel = [*ink; 3]);
        }
    }
}

impl PartialEq for LabelImage {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl fmt::Debug for LabelImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a label of {}", self.size)
    }
}

/// Turns a label's bytes into luma, or into red, green and blue.
#[derive(Clone, Copy)]
pub struct Ink {
    pub black: u16,
    /// This is in 256ths.
    pub gain: u16,
}

impl Ink {
    pub fn for_output(colour: Colour) -> Self {
        let is_limited = matches!(colour, Colour::Ycc(_, Range::Limited));
        if is_limited { Self { black: 16, gain: 220 } } else { Self { black: 0, gain: 256 } }
    }

    #[inline(always)]
    pub fn sample(self, ink: u8) -> u8 {
        (self.black + ((u16::from(ink) * self.gain) >> 8)) as u8
    }
}
