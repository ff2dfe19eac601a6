//! Draws single letters from the outlines of the built-in font, so that they are sharp at any size.

use ab_glyph::{Font, FontRef, PxScale, point};

use crate::base::error::{Error, Result};
use crate::media::frame::{Size, try_vec};

/// The letters of Noto Sans Mono Bold that labels may use. `scripts/make-font.sh` makes this file.
const FONT: &[u8] = include_bytes!("font.ttf");
/// A letter's cell, in the font's units: its width, and how far it reaches above and below the baseline.
const ADVANCE: f32 = 600.0;
const ASCENT: f32 = 1000.0;
const DESCENT: f32 = 280.0;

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
    Ok(pixels)
}
