//! Applies the tent filters of a smooth tile in floating point. The taps of neighbouring pixels coincide, so each is
//! taken once, into a lattice that is then filtered down and across.

use std::array::from_fn;

use bytemuck::Zeroable;

use super::filter::{bilinear, level_scale_and_shift};
use super::grid::{AREA, GROUP, RasterGrid, RealTile};
use super::number::{FilterFloat, RasterSample};
use crate::backend::cpu::patch::{Positions, TILE};
use crate::base::simd::Simd;
use crate::optics::geometry::{Footprint, MAX_TAPS, Tent};

/// The most taps along a tile.
const MAX_SIDE: usize = (TILE + 1) * MAX_TAPS;

/// The working memory of one thread. It grows to what the widest filter needs.
pub struct TapLattice<T: RasterSample> {
    /// The x and the y of each tap in the frame, row by row.
    positions: [Vec<f32>; 2],
    samples: Vec<T::Real>,
    /// One row of the lattice after the vertical filter, and then after both.
    row: Vec<T::Real>,
}

impl<T: RasterSample> TapLattice<T> {
    pub fn new() -> Self {
        Self { positions: Default::default(), samples: Vec::new(), row: Vec::new() }
    }

    /// Fills `out` with each channel's filtered samples. `grid` is the footprint's level.
    #[inline(always)]
    pub fn apply(
        &mut self,
        v: impl Simd,
        grid: &RasterGrid<T>,
        at: &Positions<TILE>,
        footprint: &Footprint,
        out: &mut [RealTile<T>],
    ) {
        let (scale, shift) = level_scale_and_shift(footprint.level);
        let len = self.place(at, &footprint.tents).next_multiple_of(AREA);
        for (first, out) in (0..).step_by(GROUP).zip(out.chunks_mut(GROUP)) {
            let lanes = if out.len() == 1 { 1 } else { GROUP };
            let ([xs, ys], samples) = (&self.positions, at_least(&mut self.samples, len * lanes));
            for (samples, (x, y)) in samples.chunks_mut(AREA * lanes).zip(xs.chunks(AREA).zip(ys.chunks(AREA))) {
                let cells = grid.locate(v, [x, y], scale, [shift; 2]);
                if lanes == 1 || !cells.bilinear_pixels(first, samples.as_chunks_mut().0) {
                    let mut planes = [[T::Real::zeroed(); AREA]; GROUP];
                    bilinear(v, &cells, first, &mut planes[..out.len()]);
                    match lanes {
                        1 => samples.copy_from_slice(&planes[0]),
                        _ => (0..).zip(samples).for_each(|(at, sample)| *sample = planes[at % GROUP][at / GROUP]),
                    }
                }
            }
            if lanes == 1 {
                self.filter::<1>(&footprint.tents, out)
            } else {
                self.filter::<GROUP>(&footprint.tents, out)
            }
        }
    }

    /// Finds the taps' positions, and returns their number. Each is measured from the pixel at or before it.
    #[inline(always)]
    fn place(&mut self, at: &Positions<TILE>, [across, down]: &[Tent; 2]) -> usize {
        let (width, height) = (side(across), side(down));
        let [columns, rows] = [across.taps as usize, down.taps as usize];
        for (axis, (positions, pixels)) in self.positions.iter_mut().zip([&at.x, &at.y]).enumerate() {
            let positions = at_least(positions, (width * height).next_multiple_of(AREA));
            let ([right, below], mut line) = ([across, down].map(|tent| tent.step[axis] as f32), [0.0; MAX_SIDE]);
            let mut lines = positions.chunks_exact_mut(width);
            for (y, pixels) in pixels.iter().enumerate() {
                for tap in 0..columns {
                    line[columns - 1 - tap] = pixels[0] - tap as f32 * right;
                    for (x, pixel) in pixels.iter().enumerate() {
                        line[columns - 1 + x * columns + tap] = pixel + tap as f32 * right;
                    }
                }
                for (tap, positions) in (if y == 0 { 1 - rows as i32 } else { 0 }..rows as i32).zip(&mut lines) {
                    positions.iter_mut().zip(&line).for_each(|(position, at)| *position = at + tap as f32 * below);
                }
            }
        }
        width * height
    }

    /// Filters a lattice that has `N` samples for each tap.
    #[inline(always)]
    fn filter<const N: usize>(&mut self, [across, down]: &[Tent; 2], out: &mut [RealTile<T>]) {
        let (len, [columns, rows]) = (side(across) * N, [across.taps as usize, down.taps as usize]);
        let weights = [across, down].map(|tent| from_fn::<_, MAX_TAPS, _>(|tap| tent.weight(tap as i32) as f32));
        let (filtered, rest) = at_least(&mut self.row, 2 * len).split_at_mut(len);
        for y in 0..TILE {
            weigh(&self.samples[y * rows * len..], len, &weights[1][..rows], filtered);
            // Filtering at every tap and keeping the pixels' own is quicker than a stride, because it vectorises.
            weigh(filtered, N, &weights[0][..columns], &mut rest[..((TILE - 1) * columns + 1) * N]);
            for (channel, out) in out.iter_mut().enumerate() {
                for (x, out) in out[y * TILE..][..TILE].iter_mut().enumerate() {
                    *out = rest[x * columns * N + channel];
                }
            }
        }
    }
}

/// Returns the number of taps along a tile.
fn side(tent: &Tent) -> usize {
    (TILE + 1) * tent.taps as usize - 1
}

fn at_least<V: Zeroable + Clone>(vector: &mut Vec<V>, len: usize) -> &mut [V] {
    vector.resize(len.max(vector.len()), V::zeroed());
    &mut vector[..len]
}

/// Applies a symmetric filter to lines that start `step` apart. `weights` run from its middle outwards. It weighs
/// differences, so that a flat area stays exactly flat.
#[inline(always)]
fn weigh<R: FilterFloat>(lines: &[R], step: usize, weights: &[f32], out: &mut [R]) {
    let (len, centre) = (out.len(), weights.len() - 1);
    let line = |index: usize| &lines[index * step..][..len];
    let middle = line(centre);
    out.copy_from_slice(middle);
    for (tap, &weight) in weights.iter().enumerate().skip(1).filter(|(_, weight)| **weight > 0.0) {
        let (before, after) = (line(centre - tap), line(centre + tap));
        for at in 0..len {
            out[at] = out[at] + ((before[at] - middle[at]) + (after[at] - middle[at])) * R::from(weight);
        }
    }
}
