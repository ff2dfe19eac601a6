//! Evaluates formulas in exact integer arithmetic.
//!
//! Every step is an i64. A step that overflows or divides by zero is a fault, which spreads to every step that depends
//! on it. A fault in the branch that a conditional does not take has no effect. A fault in a loop's condition ends the
//! element's loops, and is the element's result.

pub mod ptx;

use std::ops::Range;

use super::batch::{LANES, LaneGroups, LaneMask, LoopHalt, NodeRows, run_steps};
use super::{Binary, BitOperation, Formula, Id, Node, Unary};
use crate::base::element::Type;
use crate::base::error::{Error, Result};
use crate::base::simd::Level;

/// Refuses a formula that uses an operation or a number with no exact result in integers.
pub fn check(formula: &Formula, element: Type) -> Result<()> {
    for (id, node) in formula.nodes.iter().enumerate() {
        let cause = match *node {
            Node::Unary(Unary::Negate | Unary::Abs | Unary::Floor | Unary::Round, _) => continue,
            Node::Binary(Binary::Divide, ..) => "write `//` to divide and round down, or",
            Node::Real(_) | Node::Unary(..) | Node::Binary(Binary::Atan2 | Binary::Hypot, ..) => "first",
            Node::Parameter(index) if !is_exact(formula.parameters[index].1) => "give a whole number below 2^53, or",
            _ => continue,
        };
        return Err(formula
            .error_at(id, &format!("this needs f32, but the elements are {element}; {cause} call convert::<f32>()")));
    }
    Ok(())
}

fn is_exact(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() < (1u64 << 53) as f64
}

/// Returns the value of a node that is an integer constant or a parameter.
fn constant(formula: &Formula, node: Node) -> Option<i64> {
    match node {
        Node::Integer(value) => Some(value),
        Node::Parameter(index) => Some(formula.parameters[index].1 as i64),
        _ => None,
    }
}

/// One node's results for a batch of elements.
#[derive(Clone)]
#[repr(align(64))]
pub struct IntegerRow {
    pub values: [i64; LANES],
    /// For each element, 0 if its value is valid, and otherwise the `fault_code` of the node at which the fault arose.
    pub faults: [u32; LANES],
}

/// Evaluates a formula that has passed `check`, a batch of elements at a time. Each thread needs its own.
pub struct IntegerEvaluator<'a> {
    formula: &'a Formula,
    level: Level,
    rows: Vec<IntegerRow>,
    /// For each element, the first fault in the condition of a loop.
    loop_faults: [u32; LANES],
    /// The result of a formula with loops, which includes those faults.
    result: IntegerRow,
}

impl<'a> IntegerEvaluator<'a> {
    pub fn new(formula: &'a Formula, level: Level) -> Self {
        let row = |(id, node): (Id, &Node)| IntegerRow {
            values: [constant(formula, *node).unwrap_or_default(); LANES],
            faults: [if *node == Node::Unassigned { fault_code(id, false) } else { 0 }; LANES],
        };
        let (rows, result) = (formula.nodes.iter().enumerate().map(row).collect(), row((0, &Node::Integer(0))));
        Self { formula, level, rows, loop_faults: [0; LANES], result }
    }

    /// Evaluates the next `len` elements, of which there may be up to `LANES`. `fill` writes their values of the input
    /// with a given index. `should_stop` is called now and then while a loop runs.
    #[inline(always)]
    pub fn run(
        &mut self,
        len: usize,
        should_stop: &dyn Fn() -> bool,
        mut fill: impl FnMut(usize, &mut [i64; LANES]),
    ) -> Result<(), LoopHalt> {
        for (node, row) in self.formula.nodes.iter().zip(&mut self.rows) {
            if let Node::Input(input) = node {
                fill(*input, &mut row.values);
            }
        }
        if self.formula.has_loops() {
            return self.run_loops(len, should_stop);
        }
        self.compute(0..self.rows.len(), LaneGroups::ALL);
        Ok(())
    }

    fn run_loops(&mut self, len: usize, should_stop: &dyn Fn() -> bool) -> Result<(), LoopHalt> {
        self.loop_faults = [0; LANES];
        let ended = run_steps(self.formula, self.level, self, len, should_stop);
        self.result.clone_from(&self.rows[self.formula.outputs[0]]);
        self.result.faults.iter_mut().zip(self.loop_faults).for_each(|(own, first)| *own = first_fault(first, *own));
        ended
    }

    /// Returns the results of the last `run`.
    pub fn output(&self) -> &IntegerRow {
        if self.formula.has_loops() { &self.result } else { &self.rows[self.formula.outputs[0]] }
    }

    #[inline(always)]
    fn compute_node(&mut self, id: Id, groups: LaneGroups) {
        let (earlier, [out, ..]) = self.rows.split_at_mut(id) else { return };
        match self.formula.nodes[id] {
            Node::Unary(operation, a) => {
                let a = IntegerOperands { id, groups, rows: [&earlier[a]; 2] };
                match operation {
                    Unary::Negate => out.set(a, |a, _| a.overflowing_neg()),
                    Unary::Abs => out.set(a, |a, _| a.overflowing_abs()),
                    _ => out.set(a, |a, _| (a, false)),
                }
            }
            Node::Binary(operation, a, b) => {
                out.binary(operation, IntegerOperands { id, groups, rows: [&earlier[a], &earlier[b]] })
            }
            Node::Select(condition, then, otherwise) => {
                let condition = &earlier[condition];
                for lane in groups.lanes() {
                    let taken = &earlier[if condition.values[lane] == 0 { otherwise } else { then }];
                    out.values[lane] = taken.values[lane];
                    out.faults[lane] = first_fault(condition.faults[lane], taken.faults[lane]);
                }
            }
            _ => {}
        }
    }
}

impl NodeRows for IntegerEvaluator<'_> {
    fn compute(&mut self, nodes: Range<Id>, groups: LaneGroups) {
        self.level.vectorised(
            #[inline(always)]
            || {
                for id in nodes {
                    self.compute_node(id, groups);
                }
            },
        );
    }

    fn assign(&mut self, variable: Id, from: Id, groups: LaneGroups, mask: &LaneMask) {
        let Ok([to, from]) = self.rows.get_disjoint_mut([variable, from]) else { return };
        for lane in groups.lanes() {
            let wide_mask = i64::from(mask[lane] as i32);
            to.values[lane] = from.values[lane] & wide_mask | to.values[lane] & !wide_mask;
            to.faults[lane] = from.faults[lane] & mask[lane] | to.faults[lane] & !mask[lane];
        }
    }

    fn retain(&mut self, condition: Id, groups: LaneGroups, mask: &mut LaneMask) {
        let condition = &self.rows[condition];
        for lane in groups.lanes() {
            self.loop_faults[lane] = first_fault(self.loop_faults[lane], condition.faults[lane] & mask[lane]);
            mask[lane] &= u32::from((condition.values[lane] != 0) & (self.loop_faults[lane] == 0)).wrapping_neg();
        }
    }
}

/// Evaluates a formula for one element. On a fault, the error points at the operation that caused it.
pub fn explain(formula: &Formula, inputs: &[i64]) -> Result<i64, Error> {
    let mut evaluator = IntegerEvaluator::new(formula, Level::best());
    if let Err(LoopHalt::Overrun { culprit, .. }) = evaluator.run(1, &|| false, |input, row| row.fill(inputs[input])) {
        return Err(formula.overrun_error(culprit, "element"));
    }
    let row = evaluator.output();
    let Some(code) = (row.faults[0] as usize).checked_sub(1) else { return Ok(row.values[0]) };
    let message = match formula.nodes[code / 2] {
        Node::Binary(Binary::FloorDivide | Binary::Mod, ..) if code % 2 == 1 => {
            "this divides by zero; guard it, as in `b == 0 ? 0 : a // b`"
        }
        Node::Binary(Binary::Power, ..) if code % 2 == 1 => {
            "a negative power is no integer; first call convert::<f32>()"
        }
        Node::Binary(Binary::ShiftLeft | Binary::ShiftRight, ..) if code % 2 == 1 => {
            "this shifts by a negative count; shift the other way"
        }
        Node::Unassigned => "this skips the only assignment to a name that is read later; give the name a value first",
        _ => "this overflows i64; scale the elements down, or call convert::<f32>()",
    };
    Err(formula.error_at(code / 2, message))
}

/// Returns the code of a fault at a node. It records the cause, because a loop may overwrite the operands that show it.
#[inline(always)]
fn fault_code(id: Id, has_bad_operand: bool) -> u32 {
    2 * id as u32 + u32::from(has_bad_operand) + 1
}

/// The rows that a node is computed from, and the lanes to compute.
#[derive(Clone, Copy)]
struct IntegerOperands<'a> {
    id: Id,
    groups: LaneGroups,
    rows: [&'a IntegerRow; 2],
}

/// Returns the fault `a`, or `b` if `a` is none.
#[inline(always)]
fn first_fault(a: u32, b: u32) -> u32 {
    if a != 0 { a } else { b }
}

impl IntegerRow {
    /// Fills this row by applying `operation`, which returns a value and whether it is a fault. An operand's fault
    /// takes precedence.
    #[inline(always)]
    fn set(&mut self, operands: IntegerOperands, operation: impl Fn(i64, i64) -> (i64, bool)) {
        self.set_refusing(operands, |_| false, operation);
    }

    /// Works like `set`, for an operation that has no result if its second operand `is_bad`.
    #[inline(always)]
    fn set_refusing(
        &mut self,
        IntegerOperands { id, groups, rows: [a, b] }: IntegerOperands,
        is_bad: impl Fn(i64) -> bool,
        operation: impl Fn(i64, i64) -> (i64, bool),
    ) {
        for lane in groups.lanes() {
            let ((value, is_fault), is_bad) = (operation(a.values[lane], b.values[lane]), is_bad(b.values[lane]));
            let own = if is_fault || is_bad { fault_code(id, is_bad) } else { 0 };
            self.values[lane] = value;
            self.faults[lane] = first_fault(first_fault(a.faults[lane], b.faults[lane]), own);
        }
    }

    #[inline(always)]
    fn binary(&mut self, operation: Binary, rows: IntegerOperands) {
        let (is_zero, is_negative) = (|b: i64| b == 0, |b: i64| b < 0);
        let checked = |value: Option<i64>| (value.unwrap_or_default(), value.is_none());
        match operation {
            Binary::Add => self.set(rows, i64::overflowing_add),
            Binary::Subtract => self.set(rows, i64::overflowing_sub),
            Binary::Multiply => self.set(rows, i64::overflowing_mul),
            Binary::FloorDivide => self.set_refusing(rows, is_zero, |a, b| {
                checked(a.checked_div(b).map(|quotient| quotient - i64::from(a % b != 0 && (a ^ b) < 0)))
            }),
            Binary::Mod => self.set_refusing(rows, is_zero, |a, b| {
                let rest = (b != 0).then(|| a.wrapping_rem(b));
                checked(rest.map(|rest| if rest != 0 && (rest ^ b) < 0 { rest + b } else { rest }))
            }),
            // From an exponent of 64 on, only 0, 1 and -1 do not overflow, and their powers depend only on its parity.
            Binary::Power => self.set_refusing(rows, is_negative, |a, b| {
                checked(u32::try_from(b.min(64 + b % 2)).ok().and_then(|exponent| a.checked_pow(exponent)))
            }),
            Binary::Min => self.set(rows, |a, b| (a.min(b), false)),
            Binary::Max => self.set(rows, |a, b| (a.max(b), false)),
            Binary::Less => self.set(rows, |a, b| ((a < b).into(), false)),
            Binary::LessOrEqual => self.set(rows, |a, b| ((a <= b).into(), false)),
            Binary::Equal => self.set(rows, |a, b| ((a == b).into(), false)),
            Binary::Bits(BitOperation::And) => self.set(rows, |a, b| (a & b, false)),
            Binary::Bits(BitOperation::Or) => self.set(rows, |a, b| (a | b, false)),
            Binary::Bits(BitOperation::Xor) => self.set(rows, |a, b| (a ^ b, false)),
            Binary::ShiftLeft => self.set_refusing(rows, is_negative, |a, b| {
                let shifted = if b < 64 { a << b.max(0) } else { 0 };
                (shifted, shifted >> b.clamp(0, 63) != a)
            }),
            Binary::ShiftRight => self.set_refusing(rows, is_negative, |a, b| (a >> b.clamp(0, 63), false)),
            Binary::Divide | Binary::Atan2 | Binary::Hypot => self.set(rows, |_, _| (0, true)),
        }
    }
}
