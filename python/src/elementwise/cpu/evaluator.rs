//! Runs a plan for one row of elements.
//!
//! Lanes may take different paths, so each has a program counter. The earliest block that any lane is waiting for runs
//! next, and only those lanes keep its results. Lanes that leave a loop therefore wait for the others after it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::operations::blend;
use super::plan::{Action, Plan, Step};
use super::row::{GROUP, LANES, Lanes, Row};
use crate::dtype::DType;
use crate::elementwise::program::{Stop, StopCause, Terminator};
use crate::maths::vectorised;

/// The program counter of a lane that has its result.
const DONE: u16 = u16::MAX;

/// The rows and the lanes' state. Each thread needs its own.
pub struct Evaluator<'a> {
    plan: &'a Plan,
    rows: Vec<Row>,
    max_iterations: u32,
    is_cancelled: &'a AtomicBool,
}

/// Returns one row to write, and a function that gives any of the others.
fn split<'r>(rows: &'r mut [Row], written: usize) -> (&'r mut Row, impl Fn(usize) -> &'r Row) {
    let (before, rest) = rows.split_at_mut(written);
    let (row, after) = rest.split_at_mut(1);
    let (before, after) = (&*before, &*after);
    (&mut row[0], move |index| if index < written { &before[index] } else { &after[index - written - 1] })
}

impl<'a> Evaluator<'a> {
    pub fn new(plan: &'a Plan, max_iterations: u32, is_cancelled: &'a AtomicBool) -> Self {
        let mut rows = vec![Row::ZEROS; plan.row_count];
        plan.constants.iter().for_each(|(&(size, bits), &row)| rows[row].fill(size, bits));
        Self { plan, rows, max_iterations, is_cancelled }
    }

    pub fn input_rows(&mut self) -> &mut [Row] {
        &mut self.rows[..self.plan.input_count]
    }

    /// Evaluates the first `count` lanes, and returns the row of their results, or a lane that has none.
    pub fn run(&mut self, count: usize) -> Result<&Row, Stop> {
        let (plan, all) = (self.plan, 0..count.next_multiple_of(GROUP));
        let result = if let Terminator::Return(_) = plan.blocks[0].terminator {
            self.run_steps(&plan.blocks[0].steps, &all);
            plan.blocks[0].value
        } else {
            vectorised(
                #[inline(always)]
                || self.run_blocks(count),
            )?;
            plan.result
        };
        Ok(&self.rows[result])
    }

    #[inline(never)]
    fn run_steps(&mut self, steps: &[Step], lanes: &Lanes) {
        for step in steps {
            let (out, row) = split(&mut self.rows, step.result);
            let operands @ [a, b, _] = step.operands.map(row);
            match step.action {
                Action::Loop(run) => run(out, operands, lanes),
                Action::Function(function, DType::Float32) => {
                    function.apply_f32(a.get(lanes), b.get(lanes), out.get_mut(lanes))
                }
                Action::Function(function, _) => function.apply_f64(a.get(lanes), b.get(lanes), out.get_mut(lanes)),
            }
        }
    }

    #[inline(never)]
    fn store(&mut self, target: usize, source: usize, size: usize, mask: &Row, lanes: &Lanes) {
        let (out, row) = split(&mut self.rows, target);
        blend(size, out, mask, row(source), lanes);
    }

    /// The loops over all lanes here have a fixed length and no branches, so each is a few vector instructions.
    #[inline(always)]
    fn run_blocks(&mut self, count: usize) -> Result<(), Stop> {
        let (plan, all) = (self.plan, 0..LANES);
        let (mut counters, mut iterations, mut mask) = ([DONE; LANES], [0u32; LANES], Row::ZEROS);
        counters[..count].fill(0);
        // No lane can have gone round more often than the row as a whole, which is cheaper to watch.
        let (mut row_iterations, mut first_stop) = (0u64, None);
        loop {
            let current = counters.iter().fold(DONE, |least, counter| least.min(*counter));
            let Some(block) = plan.blocks.get(usize::from(current)) else { return first_stop.map_or(Ok(()), Err) };
            let is_active = mask.get_mut::<u8>(&all);
            is_active
                .iter_mut()
                .zip(&counters)
                .for_each(|(is_active, counter)| *is_active = u8::from(*counter == current));
            let groups = bytemuck::cast_slice::<u8, u128>(is_active);
            let first = groups.iter().position(|group| *group != 0).unwrap_or(0);
            let lanes = first * GROUP..(groups.iter().rposition(|group| *group != 0).unwrap_or(0) + 1) * GROUP;

            self.run_steps(&block.steps, &lanes);
            for store in &block.stores {
                self.store(store.variable, store.source, store.size, &mask, &lanes);
            }
            let (then, otherwise) = match block.terminator {
                Terminator::Jump(next) => (next as u16, next as u16),
                Terminator::Branch { then, otherwise, .. } => (then as u16, otherwise as u16),
                Terminator::Return(_) => {
                    self.store(plan.result, block.value, plan.result_size, &mask, &lanes);
                    (DONE, DONE)
                }
                Terminator::Fail(failure) => {
                    // Only the lanes before this one go on, since one of them may fail too.
                    let index = counters.iter().position(|counter| *counter == current).unwrap_or(0);
                    first_stop = Some(Stop { index, cause: StopCause::Failure(failure) });
                    counters[index..].fill(DONE);
                    continue;
                }
            };
            let (is_active, conditions) = (mask.get::<u8>(&all), self.rows[block.value].get::<u8>(&all));
            for ((counter, is_active), condition) in counters.iter_mut().zip(is_active).zip(conditions) {
                let next = if *condition != 0 { then } else { otherwise };
                *counter = std::hint::select_unpredictable(*is_active != 0, next, *counter);
            }
            if then.min(otherwise) <= current {
                // The other lanes are all waiting at later blocks.
                for (iterations, counter) in iterations.iter_mut().zip(&counters) {
                    *iterations += u32::from(*counter <= current);
                }
                row_iterations += 1;
                let is_cancelled = self.is_cancelled.load(Ordering::Relaxed);
                if is_cancelled || row_iterations > u64::from(self.max_iterations) {
                    let over = iterations.iter().position(|count| *count > self.max_iterations || is_cancelled);
                    over.map_or(Ok(()), |index| Err(Stop { index, cause: StopCause::TooManyIterations }))?;
                }
            }
        }
    }
}
