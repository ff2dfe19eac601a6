//! Evaluates a formula for each element of one or two slices, on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::base::element::{Number, Type};
use crate::base::simd::Level;
use crate::formula::batch::{LANES, LoopHalt};
use crate::formula::map::{INDEX, Map};
use crate::formula::{cpu, integer};

/// The number of elements in one parallel task.
const CHUNK_LEN: usize = 64 * LANES;

/// Writes the formula's value for each element to `out`. Returns the first index at which the formula fails or its
/// value does not fit the output type, if there is one.
pub fn map<T: Number, U: Number>(map: &Map, inputs: &[&[T]], out: &mut [U]) -> Option<usize> {
    let (level, first_fault) = (Level::best(), AtomicUsize::new(usize::MAX));
    // A fault stops the work on later elements only, so that the first one is always the one that is reported.
    let is_needless = |start: usize| first_fault.load(Ordering::Relaxed) < start;
    out.par_chunks_mut(CHUNK_LEN).enumerate().filter(|(chunk, _)| !is_needless(chunk * CHUNK_LEN)).for_each(
        |(chunk, out)| {
            let rows = (chunk * CHUNK_LEN..).step_by(LANES).zip(out.chunks_mut(LANES));
            let mut rows = rows.take_while(|(start, _)| !is_needless(*start));
            let fault = level.vectorised(
                #[inline(always)]
                || {
                    if T::TYPE == Type::F32 {
                        let mut evaluator = cpu::Evaluator::new(&map.formula, level, &map.parameters(), |_| None);
                        rows.find_map(|(start, out)| {
                            Some(start + float_row(&mut evaluator, inputs, start, &|| is_needless(start), out)?)
                        })
                    } else {
                        let mut evaluator = integer::IntegerEvaluator::new(&map.formula, level);
                        rows.find_map(|(start, out)| {
                            Some(start + integer_row(&mut evaluator, inputs, start, &|| is_needless(start), out)?)
                        })
                    }
                },
            );
            first_fault.fetch_min(fault.unwrap_or(usize::MAX), Ordering::Relaxed);
        },
    );
    Some(first_fault.into_inner()).filter(|index| *index != usize::MAX)
}

/// Returns the first lane that a halt has left without a result.
fn first_unfinished(halt: LoopHalt) -> usize {
    match halt {
        LoopHalt::Overrun { lane, .. } => lane,
        LoopHalt::Interrupted => 0,
    }
}

/// Evaluates up to `LANES` elements from `start` on, in f32. Returns the first lane that fails or does not fit `U`.
#[inline(always)]
fn float_row<T: Number, U: Number>(
    evaluator: &mut cpu::Evaluator,
    inputs: &[&[T]],
    start: usize,
    should_stop: &dyn Fn() -> bool,
    out: &mut [U],
) -> Option<usize> {
    let ended = evaluator.run(out.len(), should_stop, |input, lanes| match input {
        INDEX => lanes.iter_mut().zip(start..).for_each(|(lane, index)| *lane = index as f32),
        _ => lanes.iter_mut().zip(&inputs[input][start..]).for_each(|(lane, value)| *lane = value.to_f32()),
    });
    let (values, unfinished) = (evaluator.output(0), ended.err().map(first_unfinished));
    if U::TYPE == Type::F32 {
        out.copy_from_slice(bytemuck::cast_slice(&values[..out.len()]));
        return unfinished;
    }
    let misfit = out.iter_mut().zip(values).position(|(out, value)| {
        *out = U::from_key(*value as i64);
        // The cast saturates, and i64::MAX rounds back up to 2^63.
        out.to_f32() != *value || out.key() == i64::MAX
    });
    misfit.into_iter().chain(unfinished).min()
}

/// Evaluates up to `LANES` elements from `start` on, in i64. Returns the first lane that fails or does not fit `U`.
#[inline(always)]
fn integer_row<T: Number, U: Number>(
    evaluator: &mut integer::IntegerEvaluator,
    inputs: &[&[T]],
    start: usize,
    should_stop: &dyn Fn() -> bool,
    out: &mut [U],
) -> Option<usize> {
    let ended = evaluator.run(out.len(), should_stop, |input, lanes| match input {
        INDEX => lanes.iter_mut().zip(start as i64..).for_each(|(lane, index)| *lane = index),
        _ => lanes.iter_mut().zip(&inputs[input][start..]).for_each(|(lane, value)| *lane = value.key()),
    });
    let row = evaluator.output();
    let is_wrong = |lane: usize| {
        row.faults[lane] != 0 || (U::TYPE != Type::F32 && U::from_key(row.values[lane]).key() != row.values[lane])
    };
    let mut any_is_wrong = false;
    for (lane, (out, value)) in out.iter_mut().zip(&row.values).enumerate() {
        *out = U::from_key(if U::TYPE == Type::F32 { (*value as f32).key() } else { *value });
        any_is_wrong |= is_wrong(lane);
    }
    let wrong = any_is_wrong.then(|| (0..out.len()).position(is_wrong)).flatten();
    wrong.into_iter().chain(ended.err().map(first_unfinished)).min()
}
