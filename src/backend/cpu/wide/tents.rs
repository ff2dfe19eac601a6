//! Applies a tile's tents. Those of neighbouring samples overlap, and their taps coincide, so each tap is taken once: the
//! taps from each sample up to the next one, across and down, are added to the four samples round them.

use std::array::from_fn;
use std::hint::black_box;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::lanes::{TileLanes, WindowPatch, positions};
use super::window::{FixedPoint, ONE, WideCells, WideWindow};
use crate::backend::cpu::fixed::nearest;
use crate::backend::cpu::patch::{Block, TILE};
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

/// A SIMD vector stored as a plain array, so that the scratch space does not depend on the instruction set.
type Lanes = [i16; LANES];

/// What the taps have added to one component's samples so far.
#[derive(Default)]
#[repr(C, align(32))]
struct TentSums {
    /// The result of the vertical filter at the current horizontal tap, for each output sample.
    column: [Lanes; TILE],
    /// The horizontal filter's sums. Each tap adds to the output sample at or to the left of it.
    own: [Lanes; TILE],
    /// What the same taps add to the output sample on their right. These sums start at index 1, so that a read from one
    /// element earlier can shift them to that sample.
    next: [Lanes; TILE + 1],
}

/// The working memory of `apply`. It is kept between tiles, because clearing it for each would slow the filter.
#[derive(Default)]
#[repr(C, align(32))]
pub struct TentScratch {
    samples: [FixedPoint<Lanes>; TILE],
    cells: [WideCells; TILE],
    /// The cells left of the tile, those above and left of it, and those above it.
    borders: [WideCells; 3],
    sums: [TentSums; 2],
}

/// Returns `term` for the first tap, when `sum` still holds an earlier tile's value, and their sum for later taps.
#[inline(always)]
fn accumulate<V: Simd>(v: V, sum: Lanes, term: V::Row, tap: usize) -> Lanes {
    cast(v.add(v.and(cast(sum), v.splat(-i16::from(tap > 0))), term))
}

/// Filters the first K of `windows`, and prefetches for each meanwhile.
#[inline(always)]
pub fn apply<V: Simd, const N: usize, const K: usize>(
    v: V,
    (windows, TentScratch { samples, cells, borders, sums }): (&[WideWindow; 2], &mut TentScratch),
    mut lookaheads: [Lookahead; K],
    patch: &WindowPatch,
    lanes: &TileLanes<N>,
    [across, down]: &[FixedTent; 2],
    out: &mut [Block<f32, N>; K],
) {
    let (vectors, zero) = (TileLanes::<N>::VECTORS, v.splat(0));
    let columns = patch.columns(v, cast(lanes.across));
    // Hiding the count keeps the compiler from unrolling the loop, which would spill its registers.
    for (sample, t) in samples[..black_box(vectors)].iter_mut().zip(&lanes.down) {
        *sample = cast(positions(v, &columns, *t));
    }
    // The first column has no neighbour on its left. Those taps get vectors of their own, with a lane for each row.
    let first_column = positions(v, &patch.columns(v, v.splat(lanes.across[0])), lanes.rows);
    let mut left_sums = [zero; K];
    for i in 0..across.taps {
        let ([to_own, to_next], beside) = (across.weights(v, i), across.before(v, first_column, i));
        for j in 0..down.taps {
            // Each step has a loop of its own, whose short turns the processor can overlap.
            let [right, below] = down.after(v, across.after(v, [zero; 2], i), j);
            for (cells, [x, y]) in cells[..vectors].iter_mut().zip(&*samples) {
                *cells = WideCells::at(v, [v.add(cast(*x), right), v.add(cast(*y), below)]);
            }
            borders[0] = WideCells::at(v, down.after(v, beside, j));
            borders[1] = WideCells::at(v, down.before(v, beside, j));
            borders[2] = WideCells::at(v, down.before(v, across.after(v, cast(samples[0]), i), j));
            // Reading the offsets back from memory is quicker than extracting them from vectors.
            let ((cells, borders), [from_row, from_above]) = (black_box((&*cells, &*borders)), down.weights(v, j));
            for component in 0..K {
                let (window, mut lookahead) = (&windows[component], lookaheads[component]);
                // A tap that coincides with a sample counts for that one alone.
                let mut above = if j > 0 { window.bilinear(v, &borders[2]) } else { zero };
                for (column, cells) in sums[component].column[..vectors].iter_mut().zip(cells) {
                    let value = window.bilinear(v, cells);
                    *column = accumulate(v, *column, v.add(v.scale(value, from_row), v.scale(above, from_above)), j);
                    above = value;
                    lookahead.next_row();
                }
                lookaheads[component] = lookahead;
                for (border, weight) in borders.iter().zip([from_row, from_above]).take(if i > 0 { j + 1 } else { 0 }) {
                    let term = v.scale(v.scale(window.bilinear(v, border), weight), to_next);
                    left_sums[component] = v.add(left_sums[component], term);
                }
            }
        }
        for TentSums { column, own, next } in &mut sums[..K] {
            for vector in 0..vectors {
                own[vector] = accumulate(v, own[vector], v.scale(cast(column[vector]), to_own), i);
                next[vector + 1] = accumulate(v, next[vector + 1], v.scale(cast(column[vector]), to_next), i);
            }
        }
    }
    for (((sums, left), lookahead), out) in sums.iter().zip(left_sums).zip(lookaheads).zip(out) {
        lookahead.finish();
        // Reading one lane early moves each column's sum to the next. What the first column gets is masked off.
        let is_later_column: Lanes = from_fn(|lane| if lane % N == 0 { 0 } else { -1 });
        for (vector, &own) in sums.own[..vectors].iter().enumerate() {
            let shifted = pod_read_unaligned(&cast_slice(&sums.next)[2 * (LANES * (vector + 1) - 1)..][..2 * LANES]);
            TileLanes::store(v, vector, v.add(cast(own), v.and(shifted, cast(is_later_column))), GAIN, out);
        }
        for (row, left) in out.iter_mut().zip(cast::<_, Lanes>(left)) {
            row[0] += f32::from(left) * GAIN;
        }
    }
}
