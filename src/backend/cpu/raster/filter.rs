//! Applies a tile's filter in floating point, as a weighted sum of bilinear taps. It takes any picture and any tile.

use std::array::from_fn;

use bytemuck::Zeroable;

use super::grid::{AREA, GROUP, RasterCells, RasterGrid, RealTile};
use super::number::{FilterFloat, RasterSample};
use crate::backend::cpu::patch::{Positions, TILE};
use crate::base::simd::Simd;
use crate::optics::geometry::{Footprint, Point};

/// Returns the factor and the term that turn a position in the frame into one in a level of the pyramid.
#[inline(always)]
pub fn level_scale_and_shift(level: usize) -> (f32, f32) {
    let scale = 1.0 / (1 << level) as f32;
    (scale, 0.5 * scale - 0.5)
}

/// Fills `out` with each channel's filtered samples. `grid` is the footprint's level.
#[inline(always)]
pub fn apply<T: RasterSample>(
    v: impl Simd,
    grid: &RasterGrid<T>,
    at: &Positions<TILE>,
    footprint: &Footprint,
    out: &mut [RealTile<T>],
) {
    let at = [at.x.as_flattened(), at.y.as_flattened()];
    let (scale, shift) = level_scale_and_shift(footprint.level);
    let locate = |offset: Point| {
        v.call(
            #[inline(always)]
            || grid.locate(v, at, scale, offset.map(|offset| offset as f32 * scale + shift)),
        )
    };
    let middle = locate([0.0; 2]);
    for (first, out) in (0..).step_by(GROUP).zip(out.chunks_mut(GROUP)) {
        bilinear(v, &middle, first, out);
    }
    // The other taps join a running mean. That keeps a flat area exactly flat, which a sum of products would not.
    if footprint.sharpness > 0.0 {
        // Along each axis, Catmull-Rom takes three bilinear taps one pixel apart. These are the weights of the outer two.
        let mut outer = [[0.0; AREA]; 2];
        for (outer, at) in outer.as_flattened_mut().iter_mut().zip(at[0].iter().chain(at[1])) {
            let fraction = at - at.floor();
            *outer = 0.5 * footprint.sharpness as f32 * fraction * (fraction - 1.0);
        }
        let mut total: [f32; AREA] = from_fn(|index| (1.0 - 2.0 * outer[0][index]) * (1.0 - 2.0 * outer[1][index]));
        for offset in (0..9).filter(|&tap| tap != 4).map(|tap| [f64::from(tap % 3 - 1), f64::from(tap / 3 - 1)]) {
            let (cells, mut shares) = (locate(offset), [0.0; AREA]);
            for (index, (share, total)) in shares.iter_mut().zip(&mut total).enumerate() {
                let along = |axis: usize, outer: f32| if offset[axis] == 0.0 { 1.0 - 2.0 * outer } else { outer };
                let weight = along(0, outer[0][index]) * along(1, outer[1][index]);
                *total += weight;
                *share = weight / *total;
            }
            mix(v, &cells, &shares, out);
        }
        return;
    }
    let mut total = footprint.tents[0].weight(0) * footprint.tents[1].weight(0);
    for (down, row_weight) in footprint.tents[1].weighted_offsets() {
        for (across, weight) in footprint.tents[0].weighted_offsets() {
            if [across, down] == [[0.0; 2]; 2] || weight * row_weight == 0.0 {
                continue;
            }
            total += weight * row_weight;
            let (cells, share) = (locate([across[0] + down[0], across[1] + down[1]]), weight * row_weight / total);
            mix(v, &cells, &[share as f32; AREA], out);
        }
    }
}

/// Moves each of `means` towards the tap in its cell, by its share.
#[inline(always)]
fn mix<T: RasterSample>(v: impl Simd, cells: &RasterCells<T>, shares: &[f32; AREA], means: &mut [RealTile<T>]) {
    let mut taps = [[T::Real::zeroed(); AREA]; GROUP];
    for (first, means) in (0..).step_by(GROUP).zip(means.chunks_mut(GROUP)) {
        bilinear(v, cells, first, &mut taps[..means.len()]);
        for (means, taps) in means.iter_mut().zip(&taps) {
            for (mean, (tap, share)) in means.iter_mut().zip(taps.iter().zip(shares)) {
                *mean = mean.towards(*tap, *share);
            }
        }
    }
}

/// Interpolates out of line, so that the callers share one copy.
#[inline(always)]
pub fn bilinear<T: RasterSample>(v: impl Simd, cells: &RasterCells<T>, first: usize, out: &mut [RealTile<T>]) {
    v.call(
        #[inline(always)]
        || cells.bilinear(first, out),
    );
}
