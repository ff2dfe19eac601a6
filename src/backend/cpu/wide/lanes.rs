//! Spreads a tile's samples over the lanes of vectors, and finds each lane's position in the window.

use std::array::from_fn;

use bytemuck::cast;

use super::window::FixedPoint;
use crate::backend::cpu::fixed::{fixed_coordinates, fixed_parabola};
use crate::backend::cpu::patch::Block;
use crate::base::simd::{LANES, Simd};

/// Says which sample of an NxN tile each lane of each vector stands for. With N = 16 a vector is a row. With N = 8 it
/// holds one row of the upper half, and then the same row of the lower half.
#[repr(align(32))]
pub struct TileLanes<const N: usize> {
    /// The value of a patch's s in each lane, as a fraction of 2^15.
    pub(super) across: [i16; LANES],
    /// The value of its t in each lane of each vector.
    pub(super) down: [[i16; LANES]; N],
    /// The value of its t in each row, repeated to fill a vector.
    pub(super) rows: [i16; LANES],
}

impl<const N: usize> TileLanes<N> {
    pub(super) const VECTORS: usize = N * N / LANES;

    /// `pixels` is the distance from the tile's corner to the view's right and bottom edges.
    pub fn new(pixels: [usize; 2]) -> Self {
        let [across, down] = pixels.map(fixed_coordinates::<N>);
        Self {
            across: from_fn(|lane| across[lane % N]),
            down: from_fn(|vector| from_fn(|lane| down[Self::row_of(vector, lane) % N])),
            rows: from_fn(|lane| down[lane % N]),
        }
    }

    pub(super) const fn row_of(vector: usize, lane: usize) -> usize {
        vector + lane / N * Self::VECTORS
    }

    /// Stores a vector's lanes, times `gain`, in their places.
    #[inline(always)]
    pub(super) fn store<V: Simd>(v: V, vector: usize, values: V::Row, gain: f32, out: &mut Block<f32, N>) {
        for (half, values) in cast::<_, [[i16; 8]; 2]>(values).iter().enumerate() {
            let row = out[Self::row_of(vector, 8 * half)].as_chunks_mut::<8>().0;
            row[8 * half % N / 8] = cast(v.mul_f32(v.shorts_to_f32(values), v.splat_f32(gain)));
        }
    }
}

/// A tile's patch in fixed point, as positions in the window. The terms are indexed by axis, power of s and power of t.
pub struct WindowPatch(pub [[[i16; 3]; 3]; 2]);

impl WindowPatch {
    /// Returns, for each axis, the coefficients of the parabola in t that each lane's column follows.
    #[inline(always)]
    pub fn columns<V: Simd>(&self, v: V, s: V::Row) -> [[V::Row; 3]; 2] {
        let mut columns = [[s; 3]; 2];
        for (column, [a, b, c]) in columns.iter_mut().zip(&self.0) {
            for power in 0..3 {
                column[power] = fixed_parabola(v, [v.splat(a[power]), v.splat(b[power]), v.splat(c[power])], s);
            }
        }
        columns
    }
}

#[inline(always)]
pub fn positions<V: Simd>(v: V, columns: &[[V::Row; 3]; 2], t: [i16; LANES]) -> FixedPoint<V::Row> {
    [fixed_parabola(v, columns[0], cast(t)), fixed_parabola(v, columns[1], cast(t))]
}
