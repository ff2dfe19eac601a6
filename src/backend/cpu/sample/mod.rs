//! Bilinear samples of a frame at given positions, with the edge repeated.

mod grid;
mod vector;

pub use self::grid::{BAND, Lookahead, SampleGrid, even_bytes};
use super::patch::{Block, Positions};
use crate::base::simd::Simd;

/// Fills one block for each component. `N` must be a multiple of 8. Any position is safe, NaN included.
#[inline(always)]
pub fn bilinear<V: Simd, const K: usize, const N: usize>(
    simd: V,
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    out: &mut [Block<f32, N>; K],
) {
    if V::IS_PORTABLE || !vector::try_bilinear(simd, grid, at, out) {
        scalar_bilinear(grid, at, out);
    }
}

/// Does the work of `bilinear` one sample at a time.
fn scalar_bilinear<const K: usize, const N: usize>(
    grid: &SampleGrid<K>,
    at: &Positions<N>,
    out: &mut [Block<f32, N>; K],
) {
    let locate = |axis: usize, position: f32| {
        let position = (position * grid.scale[axis] + grid.shift[axis]).max(0.0).min(grid.last_sample[axis]);
        let cell = (position as i32).min(grid.last_cell[axis]);
        (cell as usize, position - cell as f32)
    };
    let blend = |from: f32, to: f32, weight: f32| from + (to - from) * weight;
    for (index, (&x, &y)) in at.x.as_flattened().iter().zip(at.y.as_flattened()).enumerate() {
        let ((column, across), (row, down)) = (locate(0, x), locate(1, y));
        for (start, out) in grid.starts.iter().zip(&mut *out) {
            let cell = start + row * grid.down + column * grid.right;
            let pair = |left: usize| blend(grid.bytes[left].into(), grid.bytes[left + grid.right].into(), across);
            out.as_flattened_mut()[index] = blend(pair(cell), pair(cell + grid.down), down);
        }
    }
}
