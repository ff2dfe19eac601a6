//! A `Real` whose operations emit PTX instructions.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Write};
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::real::{Real, Table};

/// The PTX that is being written. Its names all start with `maths_`, so that they hide none of the kernel's.
#[derive(Default)]
pub struct Code<const IS_DOUBLE: bool> {
    /// The name of the array in constant memory that holds `constants`.
    array: String,
    constants: RefCell<Vec<u64>>,
    text: RefCell<String>,
    registers: Cell<u32>,
    predicates: Cell<u32>,
    labels: Cell<u32>,
}

impl<const IS_DOUBLE: bool> Code<IS_DOUBLE> {
    /// The width of a register in bits.
    pub const WIDTH: u32 = if IS_DOUBLE { 64 } else { 32 };

    pub fn new(name: &str) -> Self {
        Self { array: format!("maths_{name}_constants"), ..Self::default() }
    }

    pub fn line(&self, line: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text.borrow_mut(), "{line}");
    }

    /// Emits an instruction that writes a new register, and returns that. The width is appended to `instruction`.
    pub fn number(&self, instruction: &str, operands: fmt::Arguments) -> Register<'_, IS_DOUBLE> {
        let register = Register { code: self, index: self.registers.replace(self.registers.get() + 1) };
        self.line(format_args!("{instruction}{} {register}, {operands};", Self::WIDTH));
        register
    }

    fn predicate(&self, instruction: &str, operands: fmt::Arguments) -> Predicate<'_, IS_DOUBLE> {
        let predicate = Predicate { code: self, index: self.predicates.replace(self.predicates.get() + 1) };
        self.line(format_args!("{instruction} {predicate}, {operands};"));
        predicate
    }

    fn comparison(&self, instruction: &str, operands: fmt::Arguments) -> Predicate<'_, IS_DOUBLE> {
        self.predicate(&format!("{instruction}{}", Self::WIDTH), operands)
    }

    pub fn label(&self) -> String {
        format!("maths_{}", self.labels.replace(self.labels.get() + 1))
    }

    /// Calls `write` for each item, and interleaves the lines that the calls emit unless they hold a loop. The GPU can
    /// then work on one element while it waits for another, and loads each constant once for all.
    pub fn interleaved<T, U>(&self, items: &[T], write: impl Fn(&T) -> U) -> Vec<U> {
        let (mut text, labels) = (self.text.take(), self.labels.get());
        let (results, parts): (Vec<U>, Vec<String>) = items.iter().map(|item| (write(item), self.text.take())).unzip();
        let mut lines: Vec<(usize, &str)> =
            parts.iter().flat_map(|part| part.split_inclusive('\n').enumerate()).collect();
        if self.labels.get() == labels {
            lines.sort_by_key(|(place, _)| *place);
        }
        text.extend(lines.into_iter().map(|(_, line)| line));
        self.text.replace(text);
        results
    }

    /// Returns the declaration of the constants that the code loads, if there are any.
    pub fn constants(&self) -> Option<String> {
        let values: Vec<String> = self.constants.borrow().iter().map(|bits| format!("{bits:#x}")).collect();
        let (array, count) = (&self.array, values.len());
        (count > 0).then(|| format!(".const .align 8 .b64 {array}[{count}] = {{{}}};\n", values.join(", ")))
    }

    /// Returns what has been written, in braces and with its registers declared.
    pub fn block(&self) -> String {
        let (registers, predicates) = (self.registers.get() + 1, self.predicates.get() + 1);
        let (width, text) = (Self::WIDTH, self.text.borrow());
        format!("{{\n.reg .b{width} %maths_r<{registers}>;\n.reg .pred %maths_p<{predicates}>;\n{text}}}\n")
    }
}

/// A register without a type, so that both floating-point and integer instructions accept it.
#[derive(Clone, Copy)]
pub struct Register<'a, const IS_DOUBLE: bool> {
    code: &'a Code<IS_DOUBLE>,
    index: u32,
}

/// A predicate register, which holds the result of a comparison.
#[derive(Clone, Copy)]
pub struct Predicate<'a, const IS_DOUBLE: bool> {
    code: &'a Code<IS_DOUBLE>,
    index: u32,
}

impl<const IS_DOUBLE: bool> fmt::Display for Register<'_, IS_DOUBLE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%maths_r{}", self.index)
    }
}

impl<const IS_DOUBLE: bool> fmt::Display for Predicate<'_, IS_DOUBLE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%maths_p{}", self.index)
    }
}

// The functions are inlined for the CPU's sake, so these are not, or the code that writes PTX would be huge.
macro_rules! methods {
    ($($method:ident($($other:ident: $type:ty),*) -> $result:ty = $make:ident $instruction:literal;)*) => {$(
        #[inline(never)]
        fn $method(self $(, $other: $type)*) -> $result {
            let operands = [self.to_string() $(, $other.to_string())*];
            self.code.$make($instruction, format_args!("{}", operands.join(", ")))
        }
    )*};
}

macro_rules! operators {
    ($type:ident $make:ident: $($name:ident $method:ident($($other:ident)?) $instruction:literal),*) => {$(
        impl<const IS_DOUBLE: bool> $name for $type<'_, IS_DOUBLE> {
            type Output = Self;

            methods! { $method($($other: Self)?) -> Self = $make $instruction; }
        }
    )*};
}

// The `.rn` suffix forbids the driver to fuse these operations, which would spoil double-word arithmetic.
operators!(Register number: Add add(b) "add.rn.f", Sub sub(b) "sub.rn.f", Mul mul(b) "mul.rn.f",
    Div div(b) "div.rn.f", Neg neg() "neg.f");
operators!(Predicate predicate: BitAnd bitand(b) "and.pred", BitOr bitor(b) "or.pred", Not not() "not.pred");

impl<'a, const IS_DOUBLE: bool> Real for Register<'a, IS_DOUBLE> {
    type Mask = Predicate<'a, IS_DOUBLE>;

    const IS_DOUBLE: bool = IS_DOUBLE;

    methods! {
        fma(b: Self, c: Self) -> Self = number "fma.rn.f";
        sqrt() -> Self = number "sqrt.rn.f";
        abs() -> Self = number "abs.f";
        less(other: Self) -> Self::Mask = comparison "setp.lt.f";
        less_or_equal(other: Self) -> Self::Mask = comparison "setp.le.f";
        equal(other: Self) -> Self::Mask = comparison "setp.eq.f";
        and_bits(other: Self) -> Self = number "and.b";
        xor_bits(other: Self) -> Self = number "xor.b";
        add_bits(other: Self) -> Self = number "add.u";
        shift_left(count: u32) -> Self = number "shl.b";
        shift_right(count: u32) -> Self = number "shr.u";
    }

    #[inline(never)]
    fn of_bits(self, bits: u64) -> Self {
        if bits >> 52 == 0 || bits as u32 == 0 {
            return self.code.number("mov.b", format_args!("{bits:#x}"));
        }
        // An instruction has room for 32 bits of a constant. Loading a longer one is faster than joining its halves.
        let mut constants = self.code.constants.borrow_mut();
        let index = constants.iter().position(|known| *known == bits).unwrap_or_else(|| {
            constants.push(bits);
            constants.len() - 1
        });
        self.code.number("ld.const.b", format_args!("[{}+{}]", self.code.array, 8 * index))
    }

    fn floor(self) -> Self {
        self.code.number(if IS_DOUBLE { "cvt.rmi.f64.f" } else { "cvt.rmi.f32.f" }, format_args!("{self}"))
    }

    fn round(self) -> Self {
        self.code.number(if IS_DOUBLE { "cvt.rni.f64.f" } else { "cvt.rni.f32.f" }, format_args!("{self}"))
    }

    fn copysign(self, sign: Self) -> Self {
        self.code.number("copysign.f", format_args!("{sign}, {self}"))
    }

    #[inline(never)]
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self {
        mask.code.number("selp.f", format_args!("{then}, {otherwise}, {mask}"))
    }

    fn has_bit(self, index: u32) -> Self::Mask {
        self.code.comparison("setp.ne.b", format_args!("{}, 0", self.and_bits(self.of_bits(1 << index))))
    }

    /// Tries each entry in turn. Only a slow path has a table, and it is short.
    fn look_up(self, table: &Table) -> Self {
        (1..if IS_DOUBLE { table.double.len() } else { table.single.len() })
            .fold(self.entry(table, 0), |found, index| {
                Self::select(self.equal(self.of(index as f64)), self.entry(table, index), found)
            })
    }

    fn repeat<const N: usize>(state: [Self; N], step: impl Fn([Self; N]) -> ([Self; N], Self::Mask)) -> [Self; N] {
        let copy = |value: Self| value.code.number("mov.b", format_args!("{value}"));
        let (code, state) = (state[0].code, state.map(copy));
        let start = code.label();
        code.line(format_args!("{start}:\n.pragma \"nounroll\";"));
        let (next, goes_on) = step(state);
        for (variable, value) in state.iter().zip(next.map(copy)) {
            code.line(format_args!("mov.b{} {variable}, {value};", Code::<IS_DOUBLE>::WIDTH));
        }
        code.line(format_args!("@{goes_on} bra {start};"));
        state
    }

    /// The approximate reciprocal is right to 23 bits in float32, but only to about 19 in float64.
    fn fast_div(self, divisor: Self) -> Self {
        let mut inverse = self.code.number("rcp.approx.ftz.f", format_args!("{divisor}"));
        if IS_DOUBLE {
            let error = (-divisor).fma(inverse, self.of(1.0));
            inverse = error.fma(error, error).fma(inverse, inverse);
        }
        let quotient = self * inverse;
        (-divisor).fma(quotient, self).fma(inverse, quotient)
    }

    fn fast_sqrt(self) -> Self {
        let inverse = self.code.number("rsqrt.approx.ftz.f", format_args!("{self}"));
        let (mut root, half_inverse) = (self * inverse, inverse * self.of(0.5));
        for _ in 0..if IS_DOUBLE { 2 } else { 1 } {
            root = (-root).fma(root, self).fma(half_inverse, root);
        }
        root
    }
}
