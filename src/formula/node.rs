//! The operations that a parsed formula is made of, and the loops that repeat them.

use std::ops::Range;

/// A node's index in its formula. A node refers only to earlier nodes.
pub type Id = usize;

/// An operation on one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Floor,
    /// Rounds to the nearest integer, and ties to the even one.
    Round,
    Sqrt,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log1p,
}

impl Unary {
    /// Returns whether a processor needs only an instruction or two for this.
    #[inline(always)]
    pub(super) fn is_quick(self) -> bool {
        matches!(self, Self::Negate | Self::Abs | Self::Floor | Self::Round)
    }
}

/// An operation on two numbers. A comparison gives 1 for true and 0 for false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    /// The remainder, which has the sign of the divisor, as in Python.
    Mod,
    Power,
    Min,
    Max,
    Atan2,
    Hypot,
    Less,
    LessOrEqual,
    Equal,
    Bits(BitOperation),
    ShiftLeft,
    /// Shifts right and keeps the sign, so it rounds down.
    ShiftRight,
}

impl Binary {
    /// Returns whether a processor needs only an instruction or two for this.
    #[inline(always)]
    pub(super) fn is_quick(self) -> bool {
        use Binary::{Add, Divide, Equal, Less, LessOrEqual, Multiply, Subtract};
        matches!(self, Add | Subtract | Multiply | Divide | Less | LessOrEqual | Equal)
    }
}

/// An operation on each pair of bits of two integers in two's complement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOperation {
    And,
    Or,
    Xor,
}

impl BitOperation {
    #[inline(always)]
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }

    /// Returns the PTX instruction for 64 bits.
    pub fn instruction(self) -> &'static str {
        match self {
            Self::And => "and.b64",
            Self::Or => "or.b64",
            Self::Xor => "xor.b64",
        }
    }
}

/// One step of a formula: a value, or an operation on the values of earlier nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// An integer constant. It has a variant of its own because an f64 cannot hold every i64.
    Integer(i64),
    /// A floating-point constant, stored as an f64's bits so that nodes can be hashed.
    Real(u64),
    /// An input, by its index in `Context::inputs`.
    Input(usize),
    /// A parameter, by its index in `Formula::parameters`.
    Parameter(usize),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// A conditional, which gives its second operand if the first is not 0, and otherwise its third.
    Select(Id, Id, Id),
    /// A value that a loop changes. It starts as its operand, and keeps its last value after the loop.
    Variable(Id),
    /// The value of a name whose assignment has been skipped. It is NaN in f32, and a fault in integers.
    Unassigned,
}

impl Node {
    pub(super) fn operands(&mut self) -> impl Iterator<Item = &mut Id> {
        let slots = match self {
            Self::Unary(_, a) | Self::Variable(a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) => [Some(a), Some(b), Some(c)],
            _ => [None, None, None],
        };
        slots.into_iter().flatten()
    }
}

/// A part of a formula's control flow.
#[derive(Clone, Debug, PartialEq)]
pub enum FormulaStep {
    /// These nodes are computed in order.
    Nodes(Range<Id>),
    Loop(FormulaLoop),
}

/// A loop. It starts its variables, and then computes `head`, `body` and `updates` for as long as the condition holds.
/// Outside it, only its variables are read.
#[derive(Clone, Debug, PartialEq)]
pub struct FormulaLoop {
    /// The loop's index among all loops in the formula's source.
    pub index: usize,
    /// Each variable, and the node that gives its first value.
    pub starts: Vec<(Id, Id)>,
    /// The nodes that lead to the condition.
    pub head: Range<Id>,
    pub condition: Id,
    pub body: Vec<FormulaStep>,
    /// No update reads a variable that another one writes, so their order does not matter.
    pub updates: Vec<LoopVariable>,
    /// The number of iterations that each one counts as. It is more than 1 for a long body.
    ///
    /// An overrun is blamed on the innermost running loop that has used more than half of the limit since it last
    /// started, or else on the outermost.
    pub weight: u32,
}

/// A loop's variable, and the node that gives its value for the next iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopVariable {
    pub node: Id,
    pub next: Id,
}
