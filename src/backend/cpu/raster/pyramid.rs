//! Builds the levels of a picture's pyramid, in the blocks that a view reads.

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice};
use rayon::prelude::*;

use super::filter::level_scale_and_shift;
use super::grid::RasterGrid;
use super::number::{FilterFloat, RasterSample};
use crate::backend::cpu::wanted::WantedLevels;
use crate::backend::raster::RasterLayout;
use crate::base::error::Result;
use crate::base::simd::Level;
use crate::media::frame::try_zeroed_vec;
use crate::optics::geometry::HALVING_WEIGHTS;

/// The size of a block, in pixels of its level.
const BLOCK_WIDTH: usize = 64;
const BLOCK_HEIGHT: usize = 32;
const TAPS: usize = HALVING_WEIGHTS.len();
/// The number of pixels in a row of the former level that a block reads.
const READ_WIDTH: usize = 2 * BLOCK_WIDTH + TAPS - 2;
/// The rows this far ahead are prefetched, because a block is too narrow for the hardware prefetcher.
const PREFETCH_ROWS: i32 = 16;

/// Returns the samples and the layout of level `number`, which is made from the level before it.
pub fn halve<T: RasterSample>(
    simd: Level,
    former: &RasterGrid<T>,
    number: usize,
    wanted: &WantedLevels,
) -> Result<(Vec<T>, RasterLayout)> {
    let layout = former.layout().halved()?;
    let (width, channels) = (layout.size().width as usize, layout.channels());
    let (mut samples, (scale, shift)) = (try_zeroed_vec(layout.span())?, level_scale_and_shift(number));
    let in_frame = |at: [usize; 2]| at.map(|at| f64::from((at as f32 - shift) / scale));
    samples.par_chunks_mut(BLOCK_HEIGHT * width * channels).enumerate().for_each(|(index, band)| {
        let mut scratch = vec![T::Real::zeroed(); (TAPS + 2) * READ_WIDTH * channels];
        let mut rounded = vec![T::zeroed(); READ_WIDTH * channels];
        for corner in (0..width).step_by(BLOCK_WIDTH).map(|left| [left, index * BLOCK_HEIGHT]) {
            let last = [corner[0] + BLOCK_WIDTH - 1, corner[1] + BLOCK_HEIGHT - 1];
            if wanted.includes(number, [corner, last].map(in_frame)) {
                simd.vectorised(
                    #[inline(always)]
                    || halve_block(former, corner, (&mut scratch, &mut rounded), band.chunks_mut(width * channels)),
                );
            }
        }
    });
    Ok((samples, layout))
}

/// Makes the block whose first pixel is `[left, top]`, in the whole `rows` that it spans.
#[inline(always)]
fn halve_block<'a, T: RasterSample>(
    former: &RasterGrid<T>,
    [left, top]: [usize; 2],
    (scratch, rounded): (&mut [T::Real], &mut [T]),
    rows: impl Iterator<Item = &'a mut [T]>,
) {
    let channels = former.layout().channels();
    let len = READ_WIDTH * channels;
    // The ring holds the last rows that were read.
    let (ring, rest) = scratch.split_at_mut(TAPS * len);
    let (columns, pixels) = rest.split_at_mut(len);
    let [x, first] = [left, top].map(|at| 2 * at as i32 - 3);
    for (y, row) in rows.enumerate() {
        let line = |line: usize| [x, first + line as i32];
        former.prefetch([x, first + 2 * y as i32 + PREFETCH_ROWS], [READ_WIDTH as u8, 2]);
        if T::IS_BYTE && is_contiguous(former.layout(), x) {
            let start = |tap: usize| former.layout().index(line(2 * y + tap), 0);
            weighted_bytes(from_fn(|tap| cast_slice(&former.samples()[start(tap)..])), columns);
        } else {
            for index in if y == 0 { 0 } else { 2 * y + TAPS - 2 }..2 * y + TAPS {
                read_row(former, line(index), &mut ring[index % TAPS * len..][..len]);
            }
            weighted_sums(|tap| &ring[(2 * y + tap) % TAPS * len..], columns);
        }
        // Filtering at every pixel and dropping half is quicker than a stride, because it vectorises.
        weighted_sums(|tap| &columns[tap * channels..], &mut pixels[..len - (TAPS - 1) * channels]);
        rounded.iter_mut().zip(&*pixels).for_each(|(out, value)| *out = T::from_real(*value));
        let end = row.len().min((left + BLOCK_WIDTH) * channels);
        let out = &mut row[left * channels..end];
        match channels {
            1 => keep_even_pixels(rounded, 1, out),
            3 => keep_even_pixels(rounded, 3, out),
            4 => keep_even_pixels(rounded, 4, out),
            _ => keep_even_pixels(rounded, channels, out),
        }
    }
}

/// Returns whether the samples that a block reads from column `left` on lie side by side, inside the picture.
#[inline(always)]
fn is_contiguous(layout: &RasterLayout, left: i32) -> bool {
    let ([across, _, deep], channels) = (layout.strides(), layout.channels());
    let is_inside = left >= 0 && left as usize + READ_WIDTH <= layout.size().width as usize;
    is_inside && across == channels as isize && (deep == 1 || channels == 1)
}

#[inline(always)]
fn read_row<T: RasterSample>(grid: &RasterGrid<T>, [left, y]: [i32; 2], out: &mut [T::Real]) {
    let (layout, channels) = (grid.layout(), grid.layout().channels());
    if is_contiguous(layout, left) {
        for (out, sample) in out.iter_mut().zip(&grid.samples()[layout.index([left, y], 0)..]) {
            *out = sample.to_real();
        }
        return;
    }
    for (x, pixel) in (left..).zip(out.chunks_exact_mut(channels)) {
        for (channel, out) in pixel.iter_mut().enumerate() {
            *out = grid.samples()[layout.index([x, y], channel)].to_real();
        }
    }
}

/// Applies `HALVING_WEIGHTS` across eight lines. It weighs differences, so that a flat area stays exactly flat.
#[inline(always)]
fn weighted_sums<'a, R: FilterFloat>(line: impl Fn(usize) -> &'a [R], out: &mut [R]) {
    let len = out.len();
    let [a, b, c, d] = [&line(0)[..len], &line(1)[..len], &line(2)[..len], &line(3)[..len]];
    let [e, f, g, h] = [&line(4)[..len], &line(5)[..len], &line(6)[..len], &line(7)[..len]];
    let weight = |tap: usize| R::from(f32::from(HALVING_WEIGHTS[tap]) / 64.0);
    for at in 0..len {
        let inner = d[at] + e[at];
        let outer = (a[at] + h[at] - inner) * weight(0) + (b[at] + g[at] - inner) * weight(1);
        out[at] = inner * R::from(0.5) + ((c[at] + f[at] - inner) * weight(2) + outer);
    }
}

/// Gives exactly what `weighted_sums` would, in 16-bit integers, of which a vector holds twice as many.
#[inline(always)]
fn weighted_bytes<R: FilterFloat>(lines: [&[u8]; TAPS], out: &mut [R]) {
    let len = out.len();
    let [a, b, c, d] = [&lines[0][..len], &lines[1][..len], &lines[2][..len], &lines[3][..len]];
    let [e, f, g, h] = [&lines[4][..len], &lines[5][..len], &lines[6][..len], &lines[7][..len]];
    let term = |tap: usize, one: u8, other: u8| HALVING_WEIGHTS[tap] * (i16::from(one) + i16::from(other));
    for at in 0..len {
        let sum = term(0, a[at], h[at]) + term(1, b[at], g[at]) + term(2, c[at], f[at]) + term(3, d[at], e[at]);
        out[at] = R::from(f32::from(sum) / 64.0);
    }
}

#[inline(always)]
fn keep_even_pixels<T: Copy>(pixels: &[T], channels: usize, out: &mut [T]) {
    for (out, pair) in out.chunks_exact_mut(channels).zip(pixels.chunks_exact(2 * channels)) {
        out.copy_from_slice(&pair[..channels]);
    }
}
