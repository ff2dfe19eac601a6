//! Interpolates a tile's samples with a blend from bilinear to Catmull-Rom.

use std::hint::black_box;

use bytemuck::cast;

use super::lanes::{TileLanes, WindowPatch, positions};
use super::window::{ONE, WideCells, WideWindow};
use crate::backend::cpu::fixed::nearest;
use crate::backend::cpu::patch::Block;
use crate::backend::cpu::sample::Lookahead;
use crate::base::simd::Simd;

/// The weights along one axis, as fractions of 2^15. They apply to differences from the second of four samples.
struct CubicWeights<V: Simd> {
    before: V::Row,
    /// The third sample's weight comes in two parts, since their sum can round to 1.
    next: [V::Row; 2],
    after: V::Row,
}

impl<V: Simd> CubicWeights<V> {
    #[inline(always)]
    fn new(v: V, t: V::Row, half_sharpness: V::Row) -> Self {
        let dip = v.scale(v.sub(v.scale(t, t), t), half_sharpness);
        let after = v.scale(dip, t);
        let before = v.sub(dip, after);
        Self { before, next: [t, v.sub(before, v.add(after, after))], after }
    }

    #[inline(always)]
    fn apply(&self, v: V, [a, b, c, d]: [V::Row; 4]) -> V::Row {
        let inner = v.add(v.scale(v.sub(c, b), self.next[0]), v.scale(v.sub(c, b), self.next[1]));
        v.add(v.add(b, inner), v.add(v.scale(v.sub(a, b), self.before), v.scale(v.sub(d, b), self.after)))
    }
}

#[inline(always)]
pub fn apply<V: Simd, const N: usize>(
    v: V,
    window: &WideWindow,
    mut lookahead: Lookahead,
    patch: &WindowPatch,
    lanes: &TileLanes<N>,
    sharpness: f32,
    out: &mut Block<f32, N>,
) {
    let (columns, one) = (patch.columns(v, cast(lanes.across)), v.splat(ONE as i16));
    let half_sharpness = v.splat(nearest(sharpness * 16384.0) as i16);
    let (vectors, mut cells) = (TileLanes::<N>::VECTORS, [WideCells::default(); N]);
    for (cells, t) in cells[..vectors].iter_mut().zip(lanes.down) {
        let [x, y] = positions(v, &columns, t);
        *cells = WideCells::at(v, [v.sub(x, one), v.sub(y, one)]);
    }
    // Reading the offsets back from memory is quicker than extracting them from vectors.
    for (vector, cells) in black_box(&cells)[..vectors].iter().enumerate() {
        lookahead.next_row();
        let (upper, lower) = (v.unzip_4(window.gather::<u64, 0>(cells)), v.unzip_4(window.gather::<u64, 2>(cells)));
        let [x, y]: [V::Row; 2] = cast(cells.fractions);
        let (down, mut sums) = (CubicWeights::new(v, y, half_sharpness), upper);
        for (sum, lower) in sums.iter_mut().zip(lower) {
            let ([a, b], [c, d]) = (v.split_bytes(*sum), v.split_bytes(lower));
            *sum = down.apply(v, [a, b, c, d]);
        }
        // `split_bytes` has multiplied the samples by 16.
        TileLanes::store(v, vector, CubicWeights::new(v, x, half_sharpness).apply(v, sums), 1.0 / 16.0, out);
    }
    lookahead.finish();
}
