//! Draws which part of the frame the board covered, in letters and as a picture.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::fitting::board::{BoardCoverage, BoardFit, CellState};
use crate::optics::geometry::Point;

/// The longer side of the map in letters' widths, and that of the picture in pixels.
const MAP_SIDE: u32 = 48;
const PICTURE_SIDE: u32 = 1280;
/// A corner's error is drawn this many times too long.
const EXAGGERATION: f64 = 30.0;

/// Returns the place in the frame that a pixel of a drawing shows.
fn place(coverage: &BoardCoverage, drawing: Size, x: u32, y: u32) -> Point {
    let [across, down] = drawing.scale_to(coverage.size);
    [(f64::from(x) + 0.5) * across - 0.5, (f64::from(y) + 0.5) * down - 0.5]
}

pub fn coverage_map(coverage: &BoardCoverage) -> String {
    // A letter is about twice as high as it is wide.
    let Size { width, height } = coverage.size.shrunk_to(MAP_SIDE);
    let size = Size::new(width, height.div_ceil(2));
    let letter = |x: u32, y: u32| match coverage.state_at(place(coverage, size, x, y)) {
        CellState::Dark => ' ',
        CellState::Bare => '.',
        CellState::Covered => '#',
    };
    let mut legend = ["  # the board was seen here", "  . it was not"].into_iter();
    let rows = (0..size.height)
        .map(|y| format!("|{}|{}\n", String::from_iter((0..width).map(|x| letter(x, y))), legend.next().unwrap_or("")));
    let border = format!("+{}+\n", "-".repeat(width as usize));
    format!("{border}{}{border}", String::from_iter(rows))
}

/// Draws the covered part in green, each corner as a white dot, and its error as a yellow line.
pub fn coverage_png(fit: &BoardFit) -> Result<Vec<u8>> {
    let (coverage, size) = (&fit.coverage, fit.coverage.size.shrunk_to(PICTURE_SIDE));
    let mut picture = RgbImage::from_fn(size.width, size.height, |x, y| {
        Rgb(match coverage.state_at(place(coverage, size, x, y)) {
            CellState::Dark => [0, 0, 0],
            CellState::Bare => [70, 70, 70],
            CellState::Covered => [20, 110, 70],
        })
    });
    let [scale, _] = coverage.size.scale_to(size);
    let mut paint = |at: Point, shift: Point, colour: [u8; 3]| {
        let [x, y] = [0, 1].map(|axis| (at[axis] * scale + shift[axis]).round());
        if let Some(pixel) = picture.get_pixel_mut_checked(x as u32, y as u32).filter(|_| x >= 0.0 && y >= 0.0) {
            *pixel = Rgb(colour);
        }
    };
    for &(at, miss) in &fit.misses {
        for step in 0..=200 {
            paint(at, miss.map(|miss| miss * EXAGGERATION * scale * f64::from(step) / 200.0), [255, 210, 0]);
        }
        for dot in 0..9 {
            paint(at, [dot % 3 - 1, dot / 3 - 1].map(f64::from), [255; 3]);
        }
    }
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, ImageFormat::Png).map_err(|error| Error::failed(format!("--coverage: {error}")))?;
    Ok(bytes.into_inner())
}
