//! Applies a tile's filter in floating point, as a weighted sum of bilinear taps. It takes any picture and any tile.

use std::array::from_fn;

use bytemuck::Zeroable;

use super::grid::{AREA, GridCells, RasterGrid};
use super::number::{RasterSample, Real};
use crate::backend::cpu::patch::{Positions, TILE};
use crate::base::simd::Simd;
use crate::optics::geometry::{Footprint, Point};

/// One channel of a tile, row by row.
pub type RealTile<T> = [<T as RasterSample>::Real; AREA];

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
    for (channel, out) in out.iter_mut().enumerate() {
        bilinear(v, &middle, channel, out);
    }
    // The other taps join a running mean. That keeps a flat area exactly flat, which a sum of products would not.
    let mut taps = [T::Real::zeroed(); AREA];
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
            for (channel, out) in out.iter_mut().enumerate() {
                bilinear(v, &cells, channel, &mut taps);
                mix::<T>(out, &taps, |index| shares[index]);
            }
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
            for (channel, out) in out.iter_mut().enumerate() {
                bilinear(v, &cells, channel, &mut taps);
                mix::<T>(out, &taps, |_| share as f32);
            }
        }
    }
}

/// Moves each of `values` towards its tap, by its share.
#[inline(always)]
fn mix<T: RasterSample>(values: &mut RealTile<T>, taps: &RealTile<T>, share: impl Fn(usize) -> f32) {
    for (index, (value, tap)) in values.iter_mut().zip(taps).enumerate() {
        *value = value.towards(*tap, share(index));
    }
}

/// Interpolates out of line, so that the callers share one copy.
#[inline(always)]
fn bilinear<T: RasterSample>(v: impl Simd, cells: &GridCells<T>, channel: usize, out: &mut RealTile<T>) {
    v.call(
        #[inline(always)]
        || cells.bilinear(channel, out),
    );
}
