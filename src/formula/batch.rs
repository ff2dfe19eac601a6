//! Runs a formula's loops on the CPU for a batch of elements at once, in either arithmetic.
//!
//! All lanes go through the same iterations. A mask says which of them are still in the loop, and only their variables
//! change. The lanes at either end that have left the loop are no longer computed.

use std::ops::Range;

use super::{Formula, FormulaLoop, FormulaStep, Id};
use crate::base::simd::Level;

/// The number of elements that are evaluated at once. It is large enough to hide the cost of choosing each operation,
/// and small enough for the rows to stay in the L1 cache.
pub const LANES: usize = 256;
/// Lanes are computed in groups of this many, so that a vectorised loop over them needs no scalar tail.
const GROUP_LANES: usize = 32;
/// The caller is asked whether to stop after this many iterations.
pub const POLL_ITERATIONS: u32 = 32;

/// All ones for each lane that takes part, and 0 for the others.
pub type LaneMask = [u32; LANES];

/// A range of whole groups of lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaneGroups {
    first: usize,
    end: usize,
}

impl LaneGroups {
    pub const ALL: Self = Self { first: 0, end: LANES / GROUP_LANES };

    /// The bounds tell the compiler that the range lies within a row, and that its length is a multiple of a group's.
    #[inline(always)]
    pub fn lanes(self) -> Range<usize> {
        let end = self.end.min(Self::ALL.end);
        self.first.min(end) * GROUP_LANES..end * GROUP_LANES
    }

    /// Drops the groups at either end in which no lane takes part.
    #[inline(always)]
    fn shrink_to(&mut self, mask: &LaneMask) {
        let groups = mask.as_chunks::<GROUP_LANES>().0;
        let is_idle = |group: usize| groups[group].iter().fold(0, |any, lane| any | lane) == 0;
        while self.first < self.end && is_idle(self.first) {
            self.first += 1;
        }
        while self.first < self.end && is_idle(self.end - 1) {
            self.end -= 1;
        }
    }
}

/// The values of a formula's nodes for a batch of elements.
pub trait NodeRows {
    fn compute(&mut self, nodes: Range<Id>, groups: LaneGroups);
    /// Copies a node's values to a variable, in the lanes of the mask.
    fn assign(&mut self, variable: Id, from: Id, groups: LaneGroups, mask: &LaneMask);
    /// Removes the lanes in which a condition is false from the mask.
    fn retain(&mut self, condition: Id, groups: LaneGroups, mask: &mut LaneMask);
}

/// The reason why a batch has no complete result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopHalt {
    /// This is the first lane that has exceeded the limit on iterations, and the lanes before it have their results.
    /// `culprit` is the index of the loop that is to blame.
    Overrun { lane: usize, culprit: usize },
    /// The caller has asked to stop.
    Interrupted,
}

/// Runs a formula's steps for the first `len` lanes. `should_stop` is called now and then while a loop runs.
pub fn run_steps(
    formula: &Formula,
    level: Level,
    rows: &mut dyn NodeRows,
    len: usize,
    should_stop: &dyn Fn() -> bool,
) -> Result<(), LoopHalt> {
    let (limit, groups) = (formula.max_iterations, LaneGroups { first: 0, end: len.div_ceil(GROUP_LANES) });
    let mut runner = LoopRunner { rows, level, should_stop, limit, len, spent: [0; LANES], total: 0, blame: None };
    runner.steps(&formula.steps, groups, &[u32::MAX; LANES])?;
    runner.blame.map_or(Ok(()), |(culprit, _)| Err(LoopHalt::Overrun { lane: runner.len, culprit }))
}

struct LoopRunner<'a> {
    rows: &'a mut dyn NodeRows,
    level: Level,
    should_stop: &'a dyn Fn() -> bool,
    limit: u32,
    /// The lanes from here on take part in no loop. A lane that exceeds the limit becomes the new end.
    len: usize,
    /// The iterations of each lane so far.
    spent: [u32; LANES],
    /// The iterations of the batch so far, which no lane's exceed.
    total: u64,
    /// The loop that is blamed for an overrun, and whether that is final or passes to the loop around it.
    blame: Option<(usize, bool)>,
}

impl LoopRunner<'_> {
    fn steps(&mut self, steps: &[FormulaStep], groups: LaneGroups, mask: &LaneMask) -> Result<(), LoopHalt> {
        for step in steps {
            match step {
                FormulaStep::Nodes(nodes) => self.rows.compute(nodes.clone(), groups),
                FormulaStep::Loop(repeated) => self.repeat(repeated, groups, *mask)?,
            }
        }
        Ok(())
    }

    fn repeat(&mut self, repeated: &FormulaLoop, mut groups: LaneGroups, mut mask: LaneMask) -> Result<(), LoopHalt> {
        let (spent_before, len_before) = (self.spent, self.len);
        repeated.starts.iter().for_each(|&(variable, first)| self.rows.assign(variable, first, groups, &mask));
        loop {
            self.rows.compute(repeated.head.clone(), groups);
            self.rows.retain(repeated.condition, groups, &mut mask);
            mask[self.len..].fill(0);
            self.level.vectorised(
                #[inline(always)]
                || {
                    groups.shrink_to(&mask);
                    groups.lanes().for_each(|lane| self.spent[lane] += mask[lane] & repeated.weight);
                },
            );
            if groups.first == groups.end {
                break;
            }
            self.count_iteration(repeated.weight)?;
            self.steps(&repeated.body, groups, &mask)?;
            repeated.updates.iter().for_each(|update| self.rows.assign(update.node, update.next, groups, &mask));
        }
        if self.len < len_before && !matches!(self.blame, Some((_, true))) {
            self.blame = Some((repeated.index, self.spent[self.len] - spent_before[self.len] > self.limit / 2));
        }
        Ok(())
    }

    fn count_iteration(&mut self, weight: u32) -> Result<(), LoopHalt> {
        self.total += u64::from(weight);
        if self.total > self.limit.into()
            && let Some(lane) = self.spent[..self.len].iter().position(|&spent| spent > self.limit)
        {
            (self.len, self.blame) = (lane, None);
        }
        let is_due = self.total % u64::from(POLL_ITERATIONS) < weight.into();
        if is_due && (self.should_stop)() { Err(LoopHalt::Interrupted) } else { Ok(()) }
    }
}
