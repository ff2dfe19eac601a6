//! A picture of bytes whose pixels lie side by side, so that whole rows of it can be copied.

use std::array::from_fn;

use super::placement::WindowPlacement;
use crate::backend::raster::RasterLayout;

#[derive(Clone, Copy)]
pub struct ByteSource<'a> {
    bytes: &'a [u8],
    size: [i32; 2],
    /// The index of the top left pixel's lowest byte.
    first: isize,
    stride: isize,
    /// The distance between pixels, from 1 to 4. Some of a pixel's bytes may belong to no channel.
    pub step: usize,
    pub channels: usize,
    /// Picks the channels of four pixels, in their order, from four bytes for each.
    pub order: [u8; 16],
}

impl<'a> ByteSource<'a> {
    /// Returns `None` for a layout that the fast path cannot read. `bytes` must hold the whole picture.
    pub fn new(bytes: &'a [u8], layout: &RasterLayout) -> Option<Self> {
        let ([step, stride, deep], channels) = (layout.strides(), layout.channels());
        let reach = deep * (channels as isize - 1);
        if !((1..=4).contains(&step) && channels as isize <= step && reach.abs() < step) {
            return None;
        }
        let place =
            |index: usize| (index / channels % 4 * 4) as isize + (index % channels) as isize * deep - reach.min(0);
        Some(Self {
            bytes,
            size: [layout.size().width as i32, layout.size().height as i32],
            first: layout.origin() as isize + reach.min(0),
            stride,
            step: step as usize,
            channels,
            order: from_fn(|index| place(index) as u8),
        })
    }

    #[inline(always)]
    fn index(&self, [x, y]: [i32; 2]) -> isize {
        self.first + x as isize * self.step as isize + y as isize * self.stride
    }

    /// Returns the bytes, the index of a window's first byte, and the stride, if the window is inside the picture and
    /// `len` bytes can be read from the start of each of its rows.
    #[inline(always)]
    pub fn rows(&self, at: &WindowPlacement, len: usize) -> Option<(&'a [u8], usize, isize)> {
        let ([left, top], [width, height]) = (at.corner, [i32::from(at.size[0]), i32::from(at.size[1])]);
        let is_inside = left >= 0 && top >= 0 && left + width <= self.size[0] && top + height <= self.size[1];
        let (start, last) = (self.index(at.corner), self.index([left, top + height - 1]));
        (is_inside && start.max(last) as usize + len <= self.bytes.len()).then_some((
            self.bytes,
            start as usize,
            self.stride,
        ))
    }

    /// Copies a window into rows of `len` bytes, with the picture's edge repeated.
    pub fn copy_clamped(&self, at: &WindowPlacement, len: usize, out: &mut [u8]) {
        let ([left, top], width, step) = (at.corner, i32::from(at.size[0]), self.step);
        let inside = (-left).clamp(0, width)..(self.size[0] - left).clamp(0, width);
        for (y, row) in (top..).zip(out.chunks_exact_mut(len).take(at.size[1].into())) {
            let mut copy = |from: i32, count: usize| {
                let pixel = [(left + from).clamp(0, self.size[0] - 1), y.clamp(0, self.size[1] - 1)];
                // The picture's last pixel may lack the bytes that belong to no channel.
                let bytes = &self.bytes[self.index(pixel) as usize..];
                let len = bytes.len().min(count * step);
                row[from as usize * step..][..len].copy_from_slice(&bytes[..len]);
            };
            copy(inside.start, inside.len());
            (0..inside.start).chain(inside.end..width).for_each(|x| copy(x, 1));
        }
    }
}
