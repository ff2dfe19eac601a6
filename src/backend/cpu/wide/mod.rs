//! The fast path for a tile whose filter has many taps. Like `window`, it works in 16-bit integers on a copy of the part
//! of the frame that the tile shows. Its window is larger and less exact, and holds one component of any format.

mod bicubic;
mod lanes;
mod tents;
mod window;

pub use self::lanes::TileLanes;
use self::lanes::WindowPatch;
use self::tents::{FixedTent, TentScratch};
use self::window::{ONE, WideWindow};
use super::fixed::nearest;
use super::patch::{Block, HALF, Patch, TILE};
use super::sample::{BAND, SampleGrid};
use crate::base::simd::Simd;
use crate::optics::geometry::Footprint;

/// A prefetch takes this many more samples on each side, since it only predicts where a tile lies.
const PREFETCH_MARGIN: usize = 2;

/// The scratch space of one thread. The windows' memory is touched only if a tile needs it.
#[derive(Default)]
pub struct WideSampler {
    windows: Option<[WideWindow; 2]>,
    tents: TentScratch,
}

impl WideSampler {
    /// Fills `out` with the filtered samples of each of the grid's components. Returns false if the tile shows more than
    /// the window holds.
    #[inline(always)]
    pub fn read<const N: usize, const K: usize>(
        &mut self,
        v: impl Simd,
        grid: &SampleGrid<K>,
        (patch, lanes, footprint): (&Patch, &TileLanes<N>, &Footprint),
        out: &mut [Block<f32, N>; K],
    ) -> bool {
        // The distance between taps, indexed by the view's axis and then the grid's.
        let mut steps = [[0.0; 2]; 2];
        let (mut corner, mut size, mut ahead, mut terms) = ([0; 2], [0; 2], [0; 2], [[[0; 3]; 3]; 2]);
        for axis in 0..2 {
            let (scale, shift) = grid.scale_and_shift(axis);
            // Bicubic taps reach one sample further than bilinear ones, and rounding a little more.
            let mut reach = patch.reach()[axis] * scale + if footprint.sharpness > 0.0 { 1.1 } else { 0.1 };
            for (steps, tent) in steps.iter_mut().zip(&footprint.tents) {
                steps[axis] = tent.step[axis] as f32 * scale * (TILE / N) as f32;
                reach += steps[axis].abs() * (tent.taps - 1) as f32;
            }
            let middle = patch.middle()[axis] * scale + shift;
            if !(2.0 * reach < (window::SIDE - 3) as f32 && middle.abs() < 1e6) {
                return false;
            }
            let low = (middle - reach).floor();
            (corner[axis], size[axis]) = (nearest(low), nearest((middle + reach).floor() - low) as usize + 2);
            let fixed = terms[axis].as_flattened_mut();
            fixed[0] = nearest((middle - low) * ONE) as i16;
            for (fixed, term) in fixed[1..].iter_mut().zip(patch.varying_terms(axis)) {
                *fixed = nearest(term * scale * ONE) as i16;
            }
            // The tile after the next is prefetched. The patch's terms in s and s² predict where it lies.
            let (varying, s) = (patch.varying_terms(axis), (2 * TILE) as f32 / HALF as f32);
            ahead[axis] = corner[axis] + nearest((varying[2] + varying[5] * s) * s * scale) - PREFETCH_MARGIN as i32;
        }
        let windows = match &mut self.windows {
            Some(windows) => windows,
            none => none.insert([WideWindow::EMPTY; 2]),
        };
        size[0] = size[0].next_multiple_of(BAND);
        let ahead_size = size.map(|side| side + 2 * PREFETCH_MARGIN);
        let (patch, mut lookaheads) = (WindowPatch(terms), [grid.lookahead(0, ahead, ahead_size); K]);
        for (component, (window, lookahead)) in windows.iter_mut().zip(&mut lookaheads).enumerate() {
            v.call(
                #[inline(always)]
                || window.fill(v, grid, component, corner, size),
            );
            *lookahead = grid.lookahead(component, ahead, ahead_size);
        }
        if footprint.sharpness > 0.0 {
            for ((window, lookahead), out) in windows.iter().zip(lookaheads).zip(out) {
                v.call(
                    #[inline(always)]
                    || bicubic::apply(v, window, lookahead, &patch, lanes, footprint.sharpness as f32, out),
                );
            }
        } else {
            let tents = [FixedTent::new(&footprint.tents[0], steps[0]), FixedTent::new(&footprint.tents[1], steps[1])];
            v.call(
                #[inline(always)]
                || tents::apply(v, (windows, &mut self.tents), lookaheads, &patch, lanes, &tents, out),
            );
        }
        true
    }
}
