//! Evaluates a formula for many elements at once, a node at a time, in loops that the compiler vectorises.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::ops::{Add, Div, Mul, Neg, Range, Sub};

use super::batch::{LANES, LaneGroups, LaneMask, LoopHalt, NodeRows, run_steps};
use super::maths::{self, Real};
use super::{Binary, BitOperation, Formula, Id, Node, Unary};
use crate::base::simd::Level;

/// One node's value for each of the elements.
pub type Row = [f32; LANES];

/// A row that starts on a cache line, so that no vector of it lies across two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedRow(Row);

/// An f32 on which the functions in `maths` can work. `FUSED` says whether the processor has a fused multiply-add.
#[derive(Clone, Copy)]
struct CpuFloat<const FUSED: bool>(f32);

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<const FUSED: bool> $name for CpuFloat<FUSED> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl<const FUSED: bool> Neg for CpuFloat<FUSED> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

macro_rules! inlined {
    ($($method:item)*) => { $(#[inline(always)] $method)* };
}

impl<const FUSED: bool> Real for CpuFloat<FUSED> {
    type Mask = bool;

    inlined! {
        fn of(self, value: f32) -> Self { Self(value) }
        fn fused(self, b: Self, c: Self) -> Self { Self(self.0.mul_add(b.0, c.0)) }
        fn mul_add(self, b: Self, c: Self) -> Self { if FUSED { self.fused(b, c) } else { self * b + c } }
        fn fast_div(self, divisor: Self) -> Self { self / divisor }
        fn sqrt(self) -> Self { Self(self.0.sqrt()) }
        fn abs(self) -> Self { Self(self.0.abs()) }
        fn floor(self) -> Self { Self(self.0.floor()) }
        fn round(self) -> Self { Self(self.0.round_ties_even()) }
        fn copysign(self, sign: Self) -> Self { Self(self.0.copysign(sign.0)) }
        fn less(self, other: Self) -> bool { self.0 < other.0 }
        fn less_or_equal(self, other: Self) -> bool { self.0 <= other.0 }
        fn equal(self, other: Self) -> bool { self.0 == other.0 }
        fn select(mask: bool, then: Self, otherwise: Self) -> Self { Self(if mask { then.0 } else { otherwise.0 }) }

        fn bits(self, operation: BitOperation, other: Self) -> Self {
            Self(operation.apply(self.0 as i64, other.0 as i64) as f32)
        }

        fn exp2_integer(self) -> Self {
            // The sum has the biased exponent in its lowest bits.
            Self(f32::from_bits((self.0 + 12_583_039.0).to_bits() << 23))
        }

        fn split(self) -> (Self, Self) {
            let bits = self.0.to_bits();
            (Self(f32::from_bits(bits & 0x7f_ffff | 0x3f80_0000)), Self(((bits >> 23) as i32 - 127) as f32))
        }

        fn turns(self) -> Self {
            let turns = f64::from(self.0) * (1.0 / TAU);
            Self((turns - turns.round_ties_even()) as f32)
        }
    }
}

thread_local! {
    /// The vectors of this thread's last evaluator, which the next one reuses so that it need not allocate.
    static SCRATCH: Cell<(Vec<AlignedRow>, Vec<bool>)> = Cell::default();
}

/// Frees the memory that this thread's last evaluator left for the next.
pub fn release_scratch() {
    SCRATCH.take();
}

/// Evaluates a formula in f32 for `LANES` elements at a time. Each thread needs its own.
pub struct Evaluator<'a> {
    formula: &'a Formula,
    level: Level,
    /// The current values of each node.
    rows: Vec<AlignedRow>,
    /// True for each node that differs from one element to the next. The others are computed only once.
    varies: Vec<bool>,
}

impl<'a> Evaluator<'a> {
    /// Prepares an evaluator, and computes the nodes that do not vary. `uniform` gives the value of each input that is
    /// the same for all elements, and `None` for the others.
    pub fn new(formula: &'a Formula, level: Level, parameters: &[f32], uniform: impl Fn(usize) -> Option<f32>) -> Self {
        let (mut rows, mut varies) = SCRATCH.take();
        rows.resize(formula.nodes.len(), AlignedRow([0.0; LANES]));
        varies.clear();
        let mut evaluator = Self { formula, level, rows, varies };
        for (id, mut node) in formula.nodes.iter().copied().enumerate() {
            let value = match node {
                Node::Integer(whole) => Some(whole as f32),
                Node::Real(bits) => Some(f64::from_bits(bits) as f32),
                Node::Parameter(index) => Some(parameters.get(index).copied().unwrap_or(f32::NAN)),
                Node::Input(input) => uniform(input),
                Node::Unassigned => Some(f32::NAN),
                _ => None,
            };
            let is_varying_input = value.is_none() && matches!(node, Node::Input(_) | Node::Variable(_));
            let varies = is_varying_input || node.operands().any(|operand| evaluator.varies[*operand]);
            evaluator.varies.push(varies);
            evaluator.rows[id].0 = [value.unwrap_or_default(); LANES];
        }
        evaluator.pass(false, 0..formula.nodes.len(), LaneGroups::ALL);
        evaluator
    }

    /// Evaluates the next `len` elements, of which there may be up to `LANES`. `fill` is called to write their values
    /// of each input that varies. `should_stop` is called now and then while a loop runs.
    #[inline(always)]
    pub fn run(
        &mut self,
        len: usize,
        should_stop: &dyn Fn() -> bool,
        mut fill: impl FnMut(usize, &mut Row),
    ) -> Result<(), LoopHalt> {
        for ((node, row), varies) in self.formula.nodes.iter().zip(&mut self.rows).zip(&self.varies) {
            if let (Node::Input(input), true) = (node, varies) {
                fill(*input, &mut row.0);
            }
        }
        if self.formula.has_loops() {
            return run_steps(self.formula, self.level, self, len, should_stop);
        }
        self.pass(true, 0..self.formula.nodes.len(), LaneGroups::ALL);
        Ok(())
    }

    /// Returns one component of the formula's result for the elements of the last `run`.
    pub fn output(&self, component: usize) -> &Row {
        &self.rows[self.formula.outputs[component]].0
    }

    /// Computes either those of the nodes that vary or those that do not.
    fn pass(&mut self, varying: bool, nodes: Range<Id>, groups: LaneGroups) {
        if self.level.has_fused_multiply_add() {
            self.level.vectorised(
                #[inline(always)]
                || self.compute_with::<true>(varying, nodes, groups),
            );
        } else {
            self.compute_with::<false>(varying, nodes, LaneGroups::ALL);
        }
    }

    #[inline(always)]
    fn compute_with<const FUSED: bool>(&mut self, varying: bool, nodes: Range<Id>, groups: LaneGroups) {
        let listed = (nodes.start..).zip(&self.formula.nodes[nodes.clone()]).zip(&self.varies[nodes]);
        for ((id, node), _) in listed.filter(|(_, varies)| **varies == varying) {
            let (earlier, [AlignedRow(out), ..]) = self.rows.split_at_mut(id) else { return };
            // The macro writes a match arm for each operation, so that each gets a loop of its own to vectorise.
            macro_rules! each {
                ($kind:ident::$function:ident($operation:expr, $operands:tt): $($name:ident $(($inner:path))?)*) => {
                    match $operation {
                        $($kind::$name $(($inner))? => each!($function($kind::$name $(($inner))?, $operands)),)*
                    }
                };
                ($function:ident([$($operand:expr),*])) => {
                    for_lanes(groups, true, #[inline(always)] |lane| {
                        out[lane] = maths::$function($(CpuFloat::<FUSED>($operand[lane])),*).0;
                    })
                };
                ($function:ident($operation:expr, [$($operand:expr),*])) => {
                    for_lanes(groups, $operation.is_quick(), #[inline(always)] |lane| {
                        out[lane] = maths::$function($operation, $(CpuFloat::<FUSED>($operand[lane])),*).0;
                    })
                };
            }
            match *node {
                Node::Unary(operation, a) => {
                    let a = &earlier[a].0;
                    each!(Unary::unary(operation, [a]): Negate Abs Floor Round Sqrt Sin Cos Tan Asin Acos Sinh Cosh Tanh
                        Asinh Acosh Atanh Exp Exp2 Expm1 Log Log2 Log1p);
                }
                Node::Binary(operation, a, b) => {
                    let (a, b) = (&earlier[a].0, &earlier[b].0);
                    each!(Binary::binary(operation, [a, b]): Add Subtract Multiply Divide FloorDivide Mod Power Min Max
                        Atan2 Hypot Less LessOrEqual Equal ShiftLeft ShiftRight Bits(BitOperation::And)
                        Bits(BitOperation::Or) Bits(BitOperation::Xor));
                }
                Node::Select(a, b, c) => {
                    let (a, b, c) = (&earlier[a].0, &earlier[b].0, &earlier[c].0);
                    each!(select([a, b, c]));
                }
                _ => {}
            }
        }
    }
}

/// Runs an operation on some lanes. A quick one has separate code for a whole row, in which the number of lanes is a
/// constant, because the loop itself would otherwise take a fifth of the time.
#[inline(always)]
fn for_lanes(groups: LaneGroups, is_quick: bool, mut operation: impl FnMut(usize)) {
    if is_quick && groups == LaneGroups::ALL {
        for lane in 0..LANES {
            operation(lane);
        }
    } else {
        for lane in groups.lanes() {
            operation(lane);
        }
    }
}

impl NodeRows for Evaluator<'_> {
    fn compute(&mut self, nodes: Range<Id>, groups: LaneGroups) {
        self.pass(true, nodes, groups);
    }

    fn assign(&mut self, variable: Id, from: Id, groups: LaneGroups, mask: &LaneMask) {
        let Ok([AlignedRow(to), AlignedRow(from)]) = self.rows.get_disjoint_mut([variable, from]) else { return };
        self.level.vectorised(
            #[inline(always)]
            || {
                for lane in groups.lanes() {
                    to[lane] = f32::from_bits(from[lane].to_bits() & mask[lane] | to[lane].to_bits() & !mask[lane]);
                }
            },
        );
    }

    fn retain(&mut self, condition: Id, groups: LaneGroups, mask: &mut LaneMask) {
        let condition = &self.rows[condition].0;
        self.level.vectorised(
            #[inline(always)]
            || groups.lanes().for_each(|lane| mask[lane] &= u32::from(condition[lane] != 0.0).wrapping_neg()),
        );
    }
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        SCRATCH.set((std::mem::take(&mut self.rows), std::mem::take(&mut self.varies)));
    }
}
