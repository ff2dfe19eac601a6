//! Evaluates a formula for each pixel of a view, on all cores.

use rayon::prelude::*;

use super::fixed::round;
use crate::backend::{BoundFormula, FormulaOutput};
use crate::base::simd::Level;
use crate::formula::cpu::{Evaluator, LANES};
use crate::formula::input;
use crate::media::frame::Size;
use crate::optics::geometry::Mapping;

/// Evaluates the formula for up to `LANES` pixels of a row at a time, and has `store` write each result into its part
/// of `out`, which has `N` elements for each pixel.
fn for_each_chunk<T: Send, const N: usize>(
    level: Level,
    bound: &BoundFormula,
    size: Size,
    pixels: &[u8],
    out: &mut [T],
    store: impl Fn(&Evaluator, &mut [[T; N]]) + Sync,
) {
    let width = size.width as usize;
    let uniform = |input: usize| bound.uniforms.get(input.checked_sub(input::FIRST_UNIFORM)?).copied();
    let evaluator = || Evaluator::new(&bound.formula, level, &bound.parameters, uniform);
    let rows = out.as_chunks_mut::<N>().0[..size.pixels()].par_chunks_mut(width).enumerate();
    rows.for_each_init(evaluator, |evaluator, (y, row)| {
        for (left, out) in (0..).step_by(LANES).zip(row.chunks_mut(LANES)) {
            level.vectorised(
                #[inline(always)]
                || {
                    evaluator.run(|input, lanes| match input {
                        input::X => (left as i32..).zip(lanes).for_each(|(x, lane)| *lane = x as f32 + bound.origin[0]),
                        input::Y => lanes.fill(y as f32 + bound.origin[1]),
                        channel => {
                            let pixels = pixels.as_chunks::<3>().0.get(y * width + left..).unwrap_or_default();
                            for (lane, pixel) in lanes.iter_mut().zip(pixels) {
                                *lane = f32::from(pixel[channel - input::RED]) * (1.0 / 255.0);
                            }
                        }
                    });
                    store(evaluator, out);
                },
            );
        }
    });
}

/// Writes a `color` formula's picture as packed grey or RGB. `pixels` is the view in packed RGB, and may be empty if
/// the formula does not read it.
pub fn picture(level: Level, bound: &BoundFormula, output: FormulaOutput, size: Size, pixels: &[u8], out: &mut [u8]) {
    #[inline(always)]
    fn store<const N: usize>(evaluator: &Evaluator, out: &mut [[u8; N]], components: usize) {
        let rows: [_; N] = std::array::from_fn(|channel| evaluator.output(channel % components));
        for (lane, pixel) in out.iter_mut().take(LANES).enumerate() {
            // Unlike `clamp`, this comparison makes NaN black.
            *pixel = rows.map(|row| round(if row[lane] > 0.0 { row[lane].min(1.0) * 255.0 } else { 0.0 }));
        }
    }
    let components = bound.formula.outputs.len();
    if output == FormulaOutput::Grey {
        for_each_chunk(
            level,
            bound,
            size,
            pixels,
            out,
            #[inline(always)]
            |evaluator, out| store::<1>(evaluator, out, 1),
        );
    } else {
        for_each_chunk(
            level,
            bound,
            size,
            pixels,
            out,
            #[inline(always)]
            |evaluator, out| store::<3>(evaluator, out, components),
        );
    }
}

/// Writes the x and y in the frame that a `map` formula gives for each pixel. NaN marks a pixel that has no source.
pub fn positions(level: Level, bound: &BoundFormula, mapping: &Mapping, out: &mut [f32]) {
    for_each_chunk(level, bound, mapping.size, &[], out, |evaluator, out| {
        for (lane, position) in out.iter_mut().enumerate() {
            let part = |component| evaluator.output(component)[lane];
            *position = match bound.formula.outputs.len() {
                2 => [0, 1].map(part),
                _ => mapping
                    .source_of_ray([0, 1, 2].map(part).map(f64::from))
                    .map_or([f32::NAN; 2], |at| at.map(|at| at as f32)),
            };
        }
    });
}
