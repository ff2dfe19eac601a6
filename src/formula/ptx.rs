//! Compiles a formula to PTX, which the driver can load without a CUDA toolkit on any GPU from sm_53 on.

use std::cell::{Cell, RefCell};
use std::f64::consts::TAU;
use std::fmt::{self, Write};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::maths::{self, Real};
use super::ptx_loops::{LoopGuard, NodeEmitter, emit_steps};
use super::{Binary, BitOperation, Formula, Id, Node};

/// The body of a PTX kernel that is being written. `%fN` are its f32 registers, `%pN` are its predicates, and `%bits`
/// is a scratch register.
#[derive(Default)]
pub struct PtxBuilder {
    text: RefCell<String>,
    numbers: Cell<u32>,
    conditions: Cell<u32>,
}

impl PtxBuilder {
    pub fn line(&self, line: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text.borrow_mut(), "{line}");
    }

    /// Emits an instruction that writes a new f32 register, and returns that register.
    pub fn number(&self, instruction: &str, operands: fmt::Arguments) -> Register<'_> {
        let register = Register { code: self, index: self.numbers.replace(self.numbers.get() + 1) };
        self.line(format_args!("{instruction} {register}, {operands};"));
        register
    }

    pub fn constant(&self, value: f32) -> Register<'_> {
        self.number("mov.f32", format_args!("0f{:08X}", value.to_bits()))
    }

    /// Emits an instruction that writes a new predicate register, and returns that register.
    fn condition(&self, instruction: &str, operands: fmt::Arguments) -> Predicate<'_> {
        let condition = Predicate { code: self, index: self.conditions.replace(self.conditions.get() + 1) };
        self.line(format_args!("{instruction} {condition}, {operands};"));
        condition
    }

    /// Emits a formula, and returns the registers of its result's components. `load` supplies each input and parameter.
    pub fn formula<'a>(
        &'a self,
        formula: &Formula,
        guard: &LoopGuard,
        load: impl Fn(Node) -> Register<'a>,
    ) -> Vec<Register<'a>> {
        let mut emitter = FloatEmitter { code: self, formula, load: &load, values: Vec::new() };
        emit_steps(&mut emitter, formula, guard);
        formula.outputs.iter().map(|&id| emitter.values[id]).collect()
    }

    /// Wraps the body in a PTX module with one kernel. The kernel's only parameter, `launch`, is `launch_bytes` long.
    pub fn module(&self, kernel: &str, launch_bytes: usize) -> String {
        let (numbers, conditions) = (self.numbers.get() + 1, self.conditions.get() + 1);
        format!(
            ".version 6.3\n.target sm_53\n.address_size 64\n\
             .visible .entry {kernel}(.param .align 8 .b8 launch[{launch_bytes}])\n{{\n\
             .reg .f32 %f<{numbers}>;\n.reg .pred %p<{conditions}>;\n.reg .b32 %bits;\n{}ret;\n}}\n",
            self.text.borrow()
        )
    }
}

struct FloatEmitter<'a, 'f> {
    code: &'a PtxBuilder,
    formula: &'f Formula,
    load: &'f dyn Fn(Node) -> Register<'a>,
    /// The register of each node so far. The steps come to the nodes in their order.
    values: Vec<Register<'a>>,
}

impl NodeEmitter for FloatEmitter<'_, '_> {
    fn text(&mut self, text: &str) {
        self.code.line(format_args!("{text}"));
    }

    fn node(&mut self, id: Id) {
        let (code, values, node) = (self.code, &self.values, self.formula.nodes[id]);
        let value = match node {
            Node::Integer(whole) => code.constant(whole as f32),
            Node::Real(bits) => code.constant(f64::from_bits(bits) as f32),
            // A variable gets its first value when its loop starts.
            Node::Unassigned | Node::Variable(_) => code.constant(f32::NAN),
            Node::Input(_) | Node::Parameter(_) => (self.load)(node),
            Node::Unary(operation, a) => maths::unary(operation, values[a]),
            Node::Binary(operation, a, b) => match exact_inverse(self.formula.nodes[b]) {
                Some(inverse) if operation == Binary::Divide => values[a] * code.constant(inverse),
                _ => maths::binary(operation, values[a], values[b]),
            },
            Node::Select(a, b, c) => maths::select(values[a], values[b], values[c]),
        };
        self.values.push(value);
    }

    fn assign(&mut self, variable: Id, from: Id) {
        self.code.line(format_args!("mov.f32 {}, {};", self.values[variable], self.values[from]));
    }

    fn leave_unless(&mut self, condition: Id, label: &str) {
        let is_false = self.values[condition].equal(self.code.constant(0.0));
        self.code.line(format_args!("@{is_false} bra {label};"));
    }
}

/// Returns the reciprocal of a divisor that is a power of two. Multiplying by it is exact, and far faster than
/// dividing.
fn exact_inverse(divisor: Node) -> Option<f32> {
    let Node::Integer(whole) = divisor else { return None };
    (whole > 0 && whole.count_ones() == 1).then(|| 1.0 / whole as f32)
}

/// An f32 register. Arithmetic on it emits the matching instructions.
#[derive(Clone, Copy)]
pub struct Register<'a> {
    code: &'a PtxBuilder,
    index: u32,
}

/// A predicate register, which holds the result of a comparison.
#[derive(Clone, Copy)]
pub struct Predicate<'a> {
    code: &'a PtxBuilder,
    index: u32,
}

impl fmt::Display for Register<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%f{}", self.index)
    }
}

impl fmt::Display for Predicate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%p{}", self.index)
    }
}

macro_rules! methods {
    ($($method:ident($($other:ident),*) -> $result:ty = $make:ident $instruction:literal;)*) => {$(
        fn $method(self $(, $other: Self)*) -> $result {
            self.code.$make($instruction, format_args!("{}", [self.to_string() $(, $other.to_string())*].join(", ")))
        }
    )*};
}

macro_rules! operators {
    ($type:ident $make:ident: $($name:ident $method:ident($($other:ident)?) $instruction:literal),*) => {$(
        impl $name for $type<'_> {
            type Output = Self;

            methods! { $method($($other)?) -> Self = $make $instruction; }
        }
    )*};
}

// The `.rn` suffix forbids the driver to fuse these operations, so they round as they do on the CPU.
operators!(Register number: Add add(b) "add.rn.f32", Sub sub(b) "sub.rn.f32", Mul mul(b) "mul.rn.f32",
    Div div(b) "div.rn.f32", Neg neg() "neg.f32");
operators!(Predicate condition: BitAnd bitand(b) "and.pred", BitOr bitor(b) "or.pred", Not not() "not.pred");

impl<'a> Real for Register<'a> {
    type Mask = Predicate<'a>;

    methods! {
        fused(b, c) -> Self = number "fma.rn.f32";
        mul_add(b, c) -> Self = number "fma.rn.f32";
        fast_div(b) -> Self = number "div.full.f32";
        sqrt() -> Self = number "sqrt.rn.f32";
        abs() -> Self = number "abs.f32";
        floor() -> Self = number "cvt.rmi.f32.f32";
        round() -> Self = number "cvt.rni.f32.f32";
        less(b) -> Predicate<'a> = condition "setp.lt.f32";
        less_or_equal(b) -> Predicate<'a> = condition "setp.le.f32";
        equal(b) -> Predicate<'a> = condition "setp.eq.f32";
    }

    fn of(self, value: f32) -> Self {
        self.code.constant(value)
    }

    fn copysign(self, sign: Self) -> Self {
        self.code.number("copysign.f32", format_args!("{sign}, {self}"))
    }

    fn select(mask: Predicate<'a>, then: Self, otherwise: Self) -> Self {
        mask.code.number("selp.f32", format_args!("{then}, {otherwise}, {mask}"))
    }

    fn bits(self, operation: BitOperation, other: Self) -> Self {
        self.code.line(format_args!(
            "{{\n.reg .b64 %left, %right;\ncvt.rzi.s64.f32 %left, {self};\ncvt.rzi.s64.f32 %right, {other};
            {} %left, %left, %right;",
            operation.instruction()
        ));
        let result = self.code.number("cvt.rn.f32.s64", format_args!("%left"));
        self.code.line(format_args!("}}"));
        result
    }

    fn exp2_integer(self) -> Self {
        // Adding 1.5 * 2^23 + 127 leaves the biased exponent in the lowest bits, and the shift moves it into place.
        self.code.number("shl.b32", format_args!("{}, 23", self + self.of(12_583_039.0)))
    }

    fn split(self) -> (Self, Self) {
        let code = self.code;
        let fraction = code.number("and.b32", format_args!("{self}, 0x7fffff"));
        code.line(format_args!("shr.b32 %bits, {self}, 23;"));
        let biased = code.number("cvt.rn.f32.u32", format_args!("%bits"));
        (code.number("or.b32", format_args!("{fraction}, 0x3f800000")), biased - self.of(127.0))
    }

    /// Multiplies by 1/2π as the sum of two f32 parts, because double precision is slow on a Jetson.
    fn turns(self) -> Self {
        let high = (1.0 / TAU) as f32;
        let (high, low) = (self.of(high), self.of((1.0 / TAU - f64::from(high)) as f32));
        let turns = self.fused(low, self.fused(high, -(self * high).round()));
        turns - turns.round()
    }
}
