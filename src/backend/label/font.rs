//! Draws single letters from the outlines of the built-in font, so that they are smooth at any size.

use ab_glyph::{Font, FontRef, PxScale, point};

use crate::base::error::{Error, Result};
use crate::media::frame::{Size, try_vec};

/// The letters of Noto Sans Mono Bold that labels may use. `scripts/make-font.sh` makes this file.
const FONT: &[u8] = include_bytes!("font.ttf");
/// A letter's cell, in the font's units: its width, and how far it reaches above and below the baseline.
const ADVANCE: f32 = 600.0;
const ASCENT: f32 = 1000.0;
const DESCENT: f32 = 280.0;
/// Smaller letters need all their sharpness.
const SOFTENED_FROM: u32 = 16;
/// A neighbour's weight in softening is the line's height in 128ths, up to this many.
const MAX_SOFTNESS: u32 = 36;

/// Returns the size of a letter's cell in lines of this height.
pub fn cell_size(height: u32) -> Size {
    Size::new((height as f32 * ADVANCE / (ASCENT + DESCENT)).round().max(1.0) as u32, height)
}

/// Returns the pixels of a letter's cell, row by row. A letter that is too tall or too wide for it is squeezed.
pub fn draw_letter(letter: char, cell: Size) -> Result<Vec<u8>> {
    let font = FontRef::try_from_slice(FONT).map_err(|error| Error::failed(format!("the built-in font: {error}")))?;
    let (id, mut pixels) = (font.glyph_id(letter), try_vec(0, cell.pixels())?);
    let Some(outline) = font.outline(id) else { return Ok(pixels) };
    // The baseline lies between two rows, which keeps the letters' feet sharp.
    let baseline = (cell.height as f32 * ASCENT / (ASCENT + DESCENT)).round();
    let (left, right) = (outline.bounds.min.x.min(0.0), outline.bounds.max.x.max(ADVANCE));
    let top = outline.bounds.min.y.max(ASCENT);
    let [across, down] = [cell.width as f32 / (right - left), baseline / top];
    let scale = PxScale { x: across * font.height_unscaled(), y: down * font.height_unscaled() };
    if let Some(glyph) = font.outline_glyph(id.with_scale_and_position(scale, point(-left * across, baseline))) {
        let corner = glyph.px_bounds().min;
        glyph.draw(|x, y, coverage| {
            let (x, y) = (x.wrapping_add_signed(corner.x as i32), y.wrapping_add_signed(corner.y as i32));
            if x < cell.width && y < cell.height {
                pixels[y as usize * cell.width as usize + x as usize] = (255.0 * coverage).round() as u8;
            }
        });
    }
    if cell.height >= SOFTENED_FROM {
        soften(&mut pixels, cell);
    }
    Ok(pixels)
}

/// Blurs a letter's edges a little, along each axis in turn. Sharp edges make JPEG blocks that are slow to
/// Huffman-code, and on the GPU every later part of the file must wait for those blocks.
fn soften(pixels: &mut [u8], cell: Size) {
    let (width, height, weight) = (cell.width as usize, cell.height as usize, cell.height.min(MAX_SOFTNESS));
    for (lines, line_step, len, step) in [(height, width, width, 1), (width, 1, height, width)] {
        for first in (0..lines).map(|line| line * line_step) {
            let mut before = 0;
            for index in 0..len {
                let here = u32::from(pixels[first + index * step]);
                let after = if index + 1 < len { pixels[first + (index + 1) * step].into() } else { 0 };
                pixels[first + index * step] =
                    ((weight * (before + after) + (128 - 2 * weight) * here + 64) / 128) as u8;
                before = here;
            }
        }
    }
}
