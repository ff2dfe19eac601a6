//! Applies a tile's tents. Those of neighbouring samples overlap, and their taps coincide, so each tap is taken once: the
//! taps from each sample up to the next one, across and down, are added to the four samples round them.

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::lanes::{TileLanes, WindowPatch, positions};
use super::window::{FixedPoint, ONE, WideCells, WideWindow};
use crate::backend::cpu::fixed::nearest;
use crate::backend::cpu::patch::Block;
use crate::backend::cpu::sample::Lookahead;
use crate::base::simd::{LANES, Simd};
use crate::optics::geometry::{MAX_TAPS, Tent};

/// `WideWindow::bilinear` gives samples times the inverse of this.
const GAIN: f32 = -1.0 / 128.0;

/// A tent in fixed point.
pub struct FixedTent {
    taps: usize,
    /// The weight at each distance from the middle, as a fraction of 2^15. That at `taps` is 0.
    weights: [i16; MAX_TAPS + 1],
    /// The offset in the window at each distance, across and down.
    offsets: [[i16; 2]; MAX_TAPS + 1],
}

impl FixedTent {
    /// `step` is the distance between taps, in samples of the window.
    #[inline(always)]
    pub fn new(tent: &Tent, step: [f32; 2]) -> Self {
        let mut fixed = Self { taps: tent.taps as usize, weights: [0; _], offsets: [[0; 2]; _] };
        for tap in 0..=fixed.taps {
            fixed.weights[tap] = nearest(tent.weight(tap as i32) as f32 * 32767.0) as i16;
            fixed.offsets[tap] =
                [nearest(tap as f32 * step[0] * ONE) as i16, nearest(tap as f32 * step[1] * ONE) as i16];
        }
        fixed
    }

    /// Returns the weights with which a tap counts for the sample before it and for the one after.
    #[inline(always)]
    fn weights<V: Simd>(&self, v: V, tap: usize) -> [V::Row; 2] {
        [v.splat(self.weights[tap]), v.splat(self.weights[self.taps - tap])]
    }

    /// Moves a position to a tap after it.
    #[inline(always)]
    fn after<V: Simd>(&self, v: V, [x, y]: FixedPoint<V::Row>, tap: usize) -> FixedPoint<V::Row> {
        [v.add(x, v.splat(self.offsets[tap][0])), v.add(y, v.splat(self.offsets[tap][1]))]
    }

    /// Moves a position to the same tap of the sample before it.
    #[inline(always)]
    fn before<V: Simd>(&self, v: V, [x, y]: FixedPoint<V::Row>, tap: usize) -> FixedPoint<V::Row> {
        let [across, down] = self.offsets[self.taps - tap];
        [v.sub(x, v.splat(across)), v.sub(y, v.splat(down))]
    }
}

/// What the taps have added to one component's samples so far.
#[derive(Clone, Copy)]
struct TentSums<Row, const N: usize> {
    /// The sums for each sample's own column, and for the next one.
    own: [Row; N],
    next: [Row; N],
    /// The sums for the first column, from its left, with a lane for each row.
    left: Row,
}

/// Filters the first K of `windows`, and prefetches for each meanwhile.
#[inline(always)]
pub fn apply<V: Simd, const N: usize, const K: usize>(
    v: V,
    windows: &[WideWindow; 2],
    mut lookaheads: [Lookahead; K],
    patch: &WindowPatch,
    lanes: &TileLanes<N>,
    [across, down]: &[FixedTent; 2],
    out: &mut [Block<f32, N>; K],
) {
    let (vectors, zero) = (TileLanes::<N>::VECTORS, v.splat(0));
    let (columns, mut samples) = (patch.columns(v, cast(lanes.across)), [[zero; 2]; N]);
    // Hiding the count keeps the compiler from unrolling the loop, which would spill its registers.
    for (sample, t) in samples[..black_box(vectors)].iter_mut().zip(&lanes.down) {
        *sample = positions(v, &columns, *t);
    }
    // The first column has no neighbour on its left. Those taps get vectors of their own, with a lane for each row.
    let first_column = positions(v, &patch.columns(v, v.splat(lanes.across[0])), lanes.rows);
    let mut sums = [TentSums { own: [zero; N], next: [zero; N], left: zero }; K];
    // The first of `values` belongs to the row above the tile, as the last of `borders` does.
    let (mut cells, mut borders, mut values) =
        ([WideCells::default(); N], [WideCells::default(); 3], [zero; LANES + 1]);
    for i in 0..across.taps {
        let ([to_own, to_next], beside) = (across.weights(v, i), across.before(v, first_column, i));
        for j in 0..down.taps {
            // Each step has a loop of its own, whose short turns the processor can overlap.
            let [right, below] = down.after(v, across.after(v, [zero; 2], i), j);
            for (cells, [x, y]) in cells[..vectors].iter_mut().zip(&samples) {
                *cells = WideCells::at(v, [v.add(*x, right), v.add(*y, below)]);
            }
            borders[0] = WideCells::at(v, down.after(v, beside, j));
            borders[1] = WideCells::at(v, down.before(v, beside, j));
            borders[2] = WideCells::at(v, down.before(v, across.after(v, samples[0], i), j));
            // Reading the offsets back from memory is quicker than extracting them from vectors.
            let ((cells, borders), [from_row, from_above]) = (black_box((&cells, &borders)), down.weights(v, j));
            for ((sums, window), lookahead) in sums.iter_mut().zip(windows).zip(&mut lookaheads) {
                for (value, cells) in values[1..=vectors].iter_mut().zip(cells) {
                    *value = window.bilinear(v, cells);
                    lookahead.next_row();
                }
                // A tap that coincides with a sample counts for that one alone.
                if j > 0 {
                    values[0] = window.bilinear(v, &borders[2]);
                }
                for (border, weight) in borders.iter().zip([from_row, from_above]).take(if i > 0 { j + 1 } else { 0 }) {
                    sums.left = v.add(sums.left, v.scale(v.scale(window.bilinear(v, border), weight), to_next));
                }
                for vector in 0..vectors {
                    let sum = v.add(v.scale(values[vector + 1], from_row), v.scale(values[vector], from_above));
                    sums.own[vector] = v.add(sums.own[vector], v.scale(sum, to_own));
                    sums.next[vector] = v.add(sums.next[vector], v.scale(sum, to_next));
                }
            }
        }
    }
    for ((sums, lookahead), out) in sums.iter().zip(lookaheads).zip(out) {
        lookahead.finish();
        // Reading one lane early moves each column's sum to the next. What the first column gets is masked off.
        values[1..=vectors].copy_from_slice(&sums.next[..vectors]);
        let is_later_column: [i16; LANES] = from_fn(|lane| if lane % N == 0 { 0 } else { -1 });
        for (vector, &own) in sums.own[..vectors].iter().enumerate() {
            let shifted = pod_read_unaligned(&cast_slice(&values)[2 * (LANES * (vector + 1) - 1)..][..2 * LANES]);
            TileLanes::store(v, vector, v.add(own, v.and(shifted, cast(is_later_column))), GAIN, out);
        }
        for (row, left) in out.iter_mut().zip(cast::<_, [i16; LANES]>(sums.left)) {
            row[0] += f32::from(left) * GAIN;
        }
    }
}
