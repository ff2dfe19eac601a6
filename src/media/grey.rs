//! A picture's brightness as floats, for the code that looks for corners, edges and seams.

use super::frame::{Component, Frame, PixelFormat};

/// Brightness from 0 for black to 255 for white, row by row. Pixel centres lie on integers.
#[derive(Clone, Debug, PartialEq)]
pub struct GreyImage {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

impl GreyImage {
    pub fn from_fn(width: usize, height: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        let mut values = Vec::with_capacity(width * height);
        for y in 0..height {
            values.extend((0..width).map(|x| value(x, y)));
        }
        Self { width, height, values }
    }

    /// Reads a frame whose pixels are on the host, in any format and range.
    pub fn of(frame: &Frame) -> Self {
        let (layout, bytes): (_, &[u8]) = (&frame.layout, &frame.buffer);
        let count = if layout.format == PixelFormat::Rgb { 3 } else { 1 };
        let components: Vec<Component> = (0..count).filter_map(|index| layout.component(index)).collect();
        let black = f32::from(layout.colour.black()[0]);
        let gain = if black > 0.0 { 255.0 / 219.0 } else { 1.0 };
        Self::from_fn(layout.size.width as usize, layout.size.height as usize, |x, y| {
            let sample = |part: &Component| f32::from(bytes[part.offset + y * part.stride + x * part.step]);
            (components.iter().map(sample).sum::<f32>() / count as f32 - black) * gain
        })
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.width + x]
    }

    /// Interpolates between the four nearest pixels. A point beyond the outermost pixel centres gives `None`.
    pub fn sample(&self, [x, y]: [f64; 2]) -> Option<f32> {
        if !(x >= 0.0 && y >= 0.0 && x < self.width as f64 - 1.0 && y < self.height as f64 - 1.0) {
            return None;
        }
        let (left, top) = (x as usize, y as usize);
        let (across, down) = ((x - left as f64) as f32, (y - top as f64) as f32);
        let row = |y| self.at(left, y) + across * (self.at(left + 1, y) - self.at(left, y));
        Some(row(top) + down * (row(top + 1) - row(top)))
    }

    /// Averages each square of four pixels, so that the pixel at x shows what lay at 2x + 0.5.
    #[must_use]
    pub fn halved(&self) -> Self {
        let pair = |x: usize, y: usize| self.at(2 * x, y) + self.at(2 * x + 1, y);
        Self::from_fn(self.width / 2, self.height / 2, |x, y| (pair(x, 2 * y) + pair(x, 2 * y + 1)) / 4.0)
    }

    /// Blurs with a Gaussian of `sigma` pixels. The outermost pixels are taken to go on beyond the edges.
    #[must_use]
    pub fn blurred(&self, sigma: f32) -> Self {
        let (width, reach) = (self.width, (3.0 * sigma).ceil() as usize);
        let bell = (0..=2 * reach).map(|tap| (-0.5 * ((tap as f32 - reach as f32) / sigma).powi(2)).exp());
        let total: f32 = bell.clone().sum();
        let weights: Vec<f32> = bell.map(|weight| weight / total).collect();
        let add = |sums: &mut [f32], row: &[f32], weight: f32| {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
        };
        let (mut values, mut padded) = (vec![0.0; self.values.len()], vec![0.0; width + 2 * reach]);
        for (y, blurred) in values.chunks_exact_mut(width.max(1)).enumerate() {
            padded.fill(0.0);
            for (tap, &weight) in weights.iter().enumerate() {
                let row = (y + tap).saturating_sub(reach).min(self.height - 1);
                add(&mut padded[reach..], &self.values[row * width..][..width], weight);
            }
            let (first, last) = (padded[reach], padded[reach + width - 1]);
            padded[..reach].fill(first);
            padded[reach + width..].fill(last);
            for (tap, &weight) in weights.iter().enumerate() {
                add(blurred, &padded[tap..], weight);
            }
        }
        Self { values, ..*self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_stays_in_place_when_it_is_sampled_halved_or_blurred() {
        let ramp = GreyImage::from_fn(20, 16, |x, y| (x + 3 * y) as f32);
        assert_eq!([ramp.sample([2.25, 1.5]), ramp.sample([-0.1, 1.0])], [Some(6.75), None]);
        assert_eq!(ramp.halved().at(3, 2), 6.5 + 3.0 * 4.5);
        assert!((ramp.blurred(1.5).at(10, 8) - 34.0).abs() < 1e-4);
    }
}
