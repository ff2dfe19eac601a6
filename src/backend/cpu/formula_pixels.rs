//! Evaluates a formula for each pixel of a view, on all cores.

use std::sync::OnceLock;
use std::time::Instant;

use rayon::prelude::*;

use super::fixed::round;
use crate::backend::{BoundFormula, FormulaOutput, LoopLimits};
use crate::base::error::Result;
use crate::base::simd::Level;
use crate::formula::batch::{LANES, LoopHalt};
use crate::formula::cpu::Evaluator;
use crate::formula::input;
use crate::media::frame::Size;
use crate::optics::geometry::Mapping;

/// The instruction set with which a formula is evaluated, and the limits on its loops.
pub type Evaluation<'a> = (Level, &'a LoopLimits);

/// Evaluates the formula for up to `LANES` pixels of a row at a time, and has `store` write each result into its part
/// of `out`, which has `N` elements for each pixel. The first failure of a loop stops all threads.
fn for_each_chunk<T: Send, const N: usize>(
    (level, limits): Evaluation,
    bound: &BoundFormula,
    size: Size,
    pixels: &[u8],
    out: &mut [T],
    store: impl Fn(&Evaluator, &mut [[T; N]]) + Sync,
) -> Result<()> {
    let (formula, start, failure) = (&*bound.formula, Instant::now(), OnceLock::new());
    let should_stop =
        || failure.get().is_some() || limits.check(formula, start).map_err(|error| failure.set(error)).is_err();
    let width = size.width as usize;
    let uniform = |input: usize| bound.uniforms.get(input.checked_sub(input::FIRST_UNIFORM)?).copied();
    let evaluator = || Evaluator::new(&bound.formula, level, &bound.parameters, uniform);
    let rows = out.as_chunks_mut::<N>().0[..size.pixels()].par_chunks_mut(width).enumerate();
    rows.for_each_init(evaluator, |evaluator, (y, row)| {
        for (left, out) in (0..).step_by(LANES).zip(row.chunks_mut(LANES)) {
            if formula.has_loops() && should_stop() {
                return;
            }
            level.vectorised(
                #[inline(always)]
                || {
                    let ended = evaluator.run(out.len(), &should_stop, |input, lanes| match input {
                        input::X => (left as i32..).zip(lanes).for_each(|(x, lane)| *lane = x as f32 + bound.origin[0]),
                        input::Y => lanes.fill(y as f32 + bound.origin[1]),
                        channel => {
                            let pixels = pixels.as_chunks::<3>().0.get(y * width + left..).unwrap_or_default();
                            for (lane, pixel) in lanes.iter_mut().zip(pixels) {
                                *lane = f32::from(pixel[channel - input::RED]) * (1.0 / 255.0);
                            }
                        }
                    });
                    match ended {
                        Ok(()) => store(evaluator, out),
                        Err(LoopHalt::Overrun { culprit, .. }) => {
                            _ = failure.set(formula.overrun_error(culprit, "pixel"))
                        }
                        Err(LoopHalt::Interrupted) => {}
                    }
                },
            );
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Writes a `color` formula's picture as packed grey or RGB. `pixels` is the view in packed RGB, and may be empty if
/// the formula does not read it.
pub fn picture(
    how: Evaluation,
    bound: &BoundFormula,
    output: FormulaOutput,
    size: Size,
    pixels: &[u8],
    out: &mut [u8],
) -> Result<()> {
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
            how,
            bound,
            size,
            pixels,
            out,
            #[inline(always)]
            |evaluator, out| store::<1>(evaluator, out, 1),
        )
    } else {
        for_each_chunk(
            how,
            bound,
            size,
            pixels,
            out,
            #[inline(always)]
            |evaluator, out| store::<3>(evaluator, out, components),
        )
    }
}

/// Writes the x and y in the frame that a `map` formula gives for each pixel. NaN marks a pixel that has no source.
pub fn positions(how: Evaluation, bound: &BoundFormula, mapping: &Mapping, out: &mut [f32]) -> Result<()> {
    for_each_chunk(how, bound, mapping.size, &[], out, |evaluator, out| {
        for (lane, position) in out.iter_mut().enumerate() {
            let part = |component| evaluator.output(component)[lane];
            *position = match bound.formula.outputs.len() {
                2 => [0, 1].map(part),
                _ => mapping
                    .source_of_ray([0, 1, 2].map(part).map(f64::from))
                    .map_or([f32::NAN; 2], |at| at.map(|at| at as f32)),
            };
        }
    })
}
