//! Reads a frame's brightness on one scale, whatever its pixel format and range.

use crate::media::frame::{Component, Frame, PixelFormat, Size};
use crate::optics::geometry::Point;

/// A view of a frame's pixels as brightness values.
pub struct Luma<'a> {
    pub size: Size,
    bytes: &'a [u8],
    /// The components that are averaged: luma alone, or red, green and blue.
    components: Vec<Component>,
    black: f64,
    gain: f64,
}

impl<'a> Luma<'a> {
    pub fn of(frame: &'a Frame) -> Self {
        let layout = &frame.layout;
        let count = if layout.format == PixelFormat::Rgb { 3 } else { 1 };
        let components = (0..count).filter_map(|index| layout.component(index)).collect();
        let black = f64::from(layout.colour.black()[0]);
        Self {
            size: layout.size,
            bytes: &frame.buffer,
            components,
            black,
            gain: if black > 0.0 { 255.0 / 219.0 } else { 1.0 },
        }
    }

    /// Returns a pixel's brightness, from 0 for black to 255 for white.
    pub fn pixel(&self, x: usize, y: usize) -> f64 {
        let sample =
            |component: &Component| f64::from(self.bytes[component.offset + y * component.stride + x * component.step]);
        (self.components.iter().map(sample).sum::<f64>() / self.components.len() as f64 - self.black) * self.gain
    }

    /// Returns the brightness of the pixel nearest to a point, or `None` if that is outside the frame.
    pub fn nearest(&self, point: Point) -> Option<f64> {
        let [x, y] = point.map(f64::round);
        let inside = (0.0..self.size.width.into()).contains(&x) && (0.0..self.size.height.into()).contains(&y);
        inside.then(|| self.pixel(x as usize, y as usize))
    }

    /// Estimates the frame's mean brightness cheaply, from a grid of 16x16 pixels.
    pub fn mean_brightness(&self) -> f64 {
        let at = |index: usize, side: u32| (2 * index + 1) * side as usize / 32;
        (0..256).map(|n| self.pixel(at(n % 16, self.size.width), at(n / 16, self.size.height))).sum::<f64>() / 256.0
    }
}

/// A small copy of a frame's brightness. Its cost has the same bound at any frame size.
pub struct Thumbnail {
    pub width: usize,
    pub height: usize,
    /// The side of the square of frame pixels that one cell of the thumbnail stands for.
    pub cell: usize,
    values: Vec<f64>,
}

impl Thumbnail {
    const LONGER_SIDE: usize = 256;

    pub fn of(luma: &Luma) -> Self {
        let (width, height) = (luma.size.width as usize, luma.size.height as usize);
        let cell = width.max(height).div_ceil(Self::LONGER_SIDE);
        let (width, height, taps) = (width / cell, height / cell, cell.min(3));
        let at = |index: usize, tap: usize| index * cell + (2 * tap + 1) * cell / (2 * taps);
        let mean = |index: usize| {
            let samples =
                (0..taps * taps).map(|n| luma.pixel(at(index % width, n % taps), at(index / width, n / taps)));
            samples.sum::<f64>() / (taps * taps) as f64
        };
        Self { width, height, cell, values: (0..width * height).map(mean).collect() }
    }

    pub fn value(&self, [x, y]: [usize; 2]) -> f64 {
        self.values[y * self.width + x]
    }

    /// Returns the position in the frame of a cell's centre.
    pub fn cell_centre(&self, cell: [usize; 2]) -> Point {
        cell.map(|index| (index as f64 + 0.5) * self.cell as f64 - 0.5)
    }

    pub fn covers(&self, [x, y]: Point) -> bool {
        x >= 0.0 && y >= 0.0 && x < (self.width * self.cell) as f64 && y < (self.height * self.cell) as f64
    }

    pub fn cells(&self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.values.len()).map(|index| [index % self.width, index / self.width])
    }
}
