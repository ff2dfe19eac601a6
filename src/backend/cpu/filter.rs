//! Reads a tile's samples through its filter. Where `wide` cannot, each is a weighted sum of bilinear ones.

use std::array::from_fn;

use super::exact::Seam;
use super::patch::{Block, Patch, Positions, TILE, offsets};
use super::sample::{self, SampleGrid};
use super::wide::{TileLanes, WideSampler};
use crate::base::simd::Simd;
use crate::optics::geometry::Footprint;

/// Where in a tile its NxN samples lie. That differs from tile to tile only at the view's right and bottom edges.
pub struct SamplePlaces<const N: usize> {
    /// The offsets across and down.
    pub offsets: [[f32; N]; 2],
    lanes: TileLanes<N>,
}

impl<const N: usize> SamplePlaces<N> {
    /// `pixels` is the distance from the tile's corner to the view's right and bottom edges.
    pub fn new(pixels: [usize; 2]) -> Self {
        Self { offsets: pixels.map(offsets), lanes: TileLanes::new(pixels) }
    }
}

/// How a tile's samples find their positions in the frame.
#[derive(Clone, Copy)]
pub enum TilePositions<'a, const N: usize> {
    Fitted(&'a Patch, &'a SamplePlaces<N>),
    Exact(&'a Positions<N>, Option<&'a Seam<N>>),
}

/// The positions at which a tile reads the frame, and the filter that it applies there.
pub struct Taps<'a, const N: usize> {
    pub at: TilePositions<'a, N>,
    pub footprint: &'a Footprint,
    pub wide: &'a mut WideSampler,
}

impl<const N: usize> Taps<'_, N> {
    /// Fills `out` with the filtered samples of each of the grid's components.
    #[inline(always)]
    pub fn read<const K: usize>(&mut self, simd: impl Simd, grid: &SampleGrid<K>, out: &mut [Block<f32, N>; K]) {
        simd.call(
            #[inline(always)]
            || match self.at {
                TilePositions::Exact(at, seam) => filter(simd, grid, at, seam, self.footprint, out),
                TilePositions::Fitted(patch, places) => {
                    if self.footprint.is_bilinear()
                        || !self.wide.read(simd, grid, (patch, &places.lanes, self.footprint), out)
                    {
                        let mut at = Positions::NOWHERE;
                        patch.fill(simd, &places.offsets[0], &places.offsets[1], &mut at);
                        filter(simd, grid, &at, None, self.footprint, out);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn filter<const N: usize, const K: usize>(
    simd: impl Simd,
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    seam: Option<&Seam<N>>,
    footprint: &Footprint,
    out: &mut [Block<f32, N>; K],
) {
    if footprint.is_bilinear() && seam.is_none() {
        return bilinear(simd, grid, at, out);
    }
    simd.call(
        #[inline(always)]
        || {
            *out = [[[0.0; N]; N]; K];
            let shares = seam.map_or([[0.0; N]; N], |seam| seam.share);
            let first = (at, shares.map(|row| row.map(|share| 1.0 - share)));
            for (at, share) in [first].into_iter().chain(seam.map(|seam| (&seam.at, seam.share))) {
                let mut sum = [[[0.0; N]; N]; K];
                if footprint.sharpness > 0.0 {
                    bicubic(simd, grid, at, footprint.sharpness as f32, &mut sum);
                } else {
                    tent(simd, grid, at, footprint, &mut sum);
                }
                add(out, &sum, |index| share.as_flattened()[index]);
            }
        },
    );
}

/// Calls `sample::bilinear` out of line, so that its many callers do not each get a copy of it.
#[inline(always)]
fn bilinear<const N: usize, const K: usize>(
    simd: impl Simd,
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    out: &mut [Block<f32, N>; K],
) {
    simd.call(
        #[inline(always)]
        || sample::bilinear(simd, grid, at, out),
    );
}

/// Adds each sample, times its weight, to `sums`.
#[inline(always)]
fn add<const N: usize, const K: usize>(
    sums: &mut [Block<f32, N>; K],
    samples: &[Block<f32, N>; K],
    weight: impl Fn(usize) -> f32,
) {
    for (sums, samples) in sums.iter_mut().zip(samples) {
        for (index, (sum, sample)) in sums.as_flattened_mut().iter_mut().zip(samples.as_flattened()).enumerate() {
            *sum += weight(index) * sample;
        }
    }
}

/// Anti-aliases with a tent filter, by summing bilinear taps across the footprint of an output pixel.
#[inline(always)]
fn tent<const N: usize, const K: usize>(
    simd: impl Simd,
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    footprint: &Footprint,
    sums: &mut [Block<f32, N>; K],
) {
    let (mut moved, mut samples) = (Positions::NOWHERE, [[[0.0; N]; N]; K]);
    for (down, row_weight) in footprint.tents[1].weighted_offsets() {
        for (across, weight) in footprint.tents[0].weighted_offsets() {
            for (axis, (to, from)) in [(&mut moved.x, &at.x), (&mut moved.y, &at.y)].into_iter().enumerate() {
                let offset = (TILE / N) as f32 * (across[axis] + down[axis]) as f32;
                for (to, from) in to.as_flattened_mut().iter_mut().zip(from.as_flattened()) {
                    *to = from + offset;
                }
            }
            bilinear(simd, grid, &moved, &mut samples);
            add(sums, &samples, |_| (weight * row_weight) as f32);
        }
    }
}

/// Applies a Catmull-Rom filter with 3x3 bilinear taps in place of 4x4 samples. Along each axis the two inner weights
/// are both positive, so one linear tap between those samples gives their sum.
#[inline(always)]
fn bicubic<const N: usize, const K: usize>(
    simd: impl Simd,
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    sharpness: f32,
    sums: &mut [Block<f32, N>; K],
) {
    let (mut positions, mut weights) = ([[[[0.0; N]; N]; 3]; 2], [[[[0.0; N]; N]; 3]; 2]);
    for (axis, at) in [&at.x, &at.y].into_iter().enumerate() {
        let (scale, shift) = grid.scale_and_shift(axis);
        for (index, at) in at.as_flattened().iter().enumerate() {
            // The `max` replaces NaN, which would spread into the sum even where its weight is zero.
            let at = (at * scale + shift).max(-2.0);
            let (cell, t) = (at.floor(), at - at.floor());
            let bulge = 0.5 * sharpness * t * (1.0 - t);
            let inner = (t + bulge * (3.0 * t - 1.0)) / (1.0 + bulge);
            let taps = [(-1.0, -bulge * (1.0 - t)), (inner, 1.0 + bulge), (2.0, -bulge * t)];
            for (tap, (offset, weight)) in taps.into_iter().enumerate() {
                positions[axis][tap].as_flattened_mut()[index] = (cell + offset - shift) / scale;
                weights[axis][tap].as_flattened_mut()[index] = weight;
            }
        }
    }
    let mut samples = [[[0.0; N]; N]; K];
    for [column, row] in from_fn::<_, 9, _>(|tap| [tap % 3, tap / 3]) {
        bilinear(simd, grid, &Positions { x: positions[0][column], y: positions[1][row] }, &mut samples);
        add(sums, &samples, |index| weights[0][column].as_flattened()[index] * weights[1][row].as_flattened()[index]);
    }
}
