//! The built-in functions and constants, by name. A function that has no node of its own is composed from other nodes.

use std::f64::consts::{E, LOG10_2, PI, TAU};

use super::Binary::{self, Add, Divide, Equal, Less, LessOrEqual, Max, Min, Mod, Multiply, Subtract};
use super::build::NodeBuilder;
use super::{BitOperation, Id, Unary, ValueKind};

pub const CONSTANTS: [(&str, f64); 6] =
    [("pi", PI), ("π", PI), ("tau", TAU), ("e", E), ("inf", f64::INFINITY), ("nan", f64::NAN)];

/// How a call to a built-in function becomes nodes.
#[derive(Clone, Copy)]
pub enum Builtin {
    Unary(Unary),
    Binary(Binary),
    /// A binary operation that is folded over two or more arguments.
    Fold(Binary),
    /// A function that is composed from other nodes. It holds the number of arguments, and the code that adds the
    /// nodes.
    Composed(usize, fn(&mut NodeBuilder, &[Id]) -> Id),
    /// A constructor of a colour, a position or a ray. It holds the number of arguments, the result's type, and the
    /// code that gives the components.
    Constructor(usize, ValueKind, fn(&mut NodeBuilder, &[Id]) -> Vec<Id>),
}

use Builtin::{Composed, Constructor, Fold};

const fn unary(operation: Unary) -> Builtin {
    Builtin::Unary(operation)
}

/// Each function with its names. The first name is the canonical one, and the others are aliases from NumPy, C and
/// GLSL.
pub const FUNCTIONS: &[(&[&str], Builtin)] = &[
    (&["sin"], unary(Unary::Sin)),
    (&["cos"], unary(Unary::Cos)),
    (&["tan"], unary(Unary::Tan)),
    (&["asin", "arcsin"], unary(Unary::Asin)),
    (&["acos", "arccos"], unary(Unary::Acos)),
    (&["atan", "arctan"], Composed(1, |b, v| b.with_real(Binary::Atan2, v[0], 1.0))),
    (&["atan2", "arctan2"], Builtin::Binary(Binary::Atan2)),
    (&["sinh"], unary(Unary::Sinh)),
    (&["cosh"], unary(Unary::Cosh)),
    (&["tanh"], unary(Unary::Tanh)),
    (&["asinh", "arcsinh"], unary(Unary::Asinh)),
    (&["acosh", "arccosh"], unary(Unary::Acosh)),
    (&["atanh", "arctanh"], unary(Unary::Atanh)),
    (&["exp"], unary(Unary::Exp)),
    (&["exp2"], unary(Unary::Exp2)),
    (&["expm1"], unary(Unary::Expm1)),
    (&["log", "ln"], unary(Unary::Log)),
    (&["log2"], unary(Unary::Log2)),
    (&["log10"], Composed(1, log10)),
    (&["log1p"], unary(Unary::Log1p)),
    (&["sqrt"], unary(Unary::Sqrt)),
    (&["pow", "power"], Builtin::Binary(Binary::Power)),
    (&["square"], Composed(1, |b, v| b.binary(Multiply, v[0], v[0]))),
    (&["hypot", "length"], Fold(Binary::Hypot)),
    (&["abs", "fabs", "absolute"], unary(Unary::Abs)),
    (&["sign"], Composed(1, sign)),
    (&["floor"], unary(Unary::Floor)),
    (&["ceil"], Composed(1, |b, v| ceil(b, v[0]))),
    (&["round", "rint"], unary(Unary::Round)),
    (&["trunc", "int", "fix", "int64"], Composed(1, trunc)),
    (&["float", "float32", "float64"], Composed(1, |b, v| b.with_real(Multiply, v[0], 1.0))),
    (&["bool"], Composed(1, |b, v| truth(b, v[0]))),
    (&["uint8"], Composed(1, |b, v| with_bits(b, BitOperation::And, v[0], 255))),
    (&["fract"], Composed(1, |b, v| b.with_real(Mod, v[0], 1.0))),
    (&["mod", "remainder"], Builtin::Binary(Mod)),
    (&["fmod"], Composed(2, fmod)),
    (&["floor_divide"], Builtin::Binary(Binary::FloorDivide)),
    (&["min", "minimum"], Fold(Min)),
    (&["max", "maximum"], Fold(Max)),
    (&["clamp", "clip"], Composed(3, |b, v| clamp(b, v[0], v[1], v[2]))),
    (&["mix", "lerp"], Composed(3, |b, v| mix(b, v[0], v[1], v[2]))),
    (&["step"], Composed(2, |b, v| b.binary(LessOrEqual, v[0], v[1]))),
    (&["smoothstep"], Composed(3, smoothstep)),
    (&["degrees", "rad2deg"], Composed(1, |b, v| b.with_real(Multiply, v[0], 180.0 / PI))),
    (&["radians", "deg2rad"], Composed(1, |b, v| b.with_real(Multiply, v[0], PI / 180.0))),
    (&["isnan"], Composed(1, is_nan)),
    (&["isinf"], Composed(1, |b, v| compare_with_infinity(b, Equal, v[0]))),
    (&["isfinite"], Composed(1, |b, v| compare_with_infinity(b, Less, v[0]))),
    (&["logical_and"], Composed(2, |b, v| logical(b, Min, v))),
    (&["logical_or"], Composed(2, |b, v| logical(b, Max, v))),
    (&["logical_xor"], Composed(2, |b, v| logical(b, Binary::Bits(BitOperation::Xor), v))),
    (&["logical_not"], Composed(1, |b, v| b.not(v[0]))),
    (&["bitand", "bitwise_and"], Fold(Binary::Bits(BitOperation::And))),
    (&["bitor", "bitwise_or"], Fold(Binary::Bits(BitOperation::Or))),
    (&["bitxor", "bitwise_xor"], Fold(Binary::Bits(BitOperation::Xor))),
    (
        &["bitnot", "bitwise_not", "bitwise_invert", "invert"],
        Composed(1, |b, v| with_bits(b, BitOperation::Xor, v[0], -1)),
    ),
    (&["shl", "left_shift", "bitwise_left_shift"], Builtin::Binary(Binary::ShiftLeft)),
    (&["shr", "right_shift", "bitwise_right_shift"], Builtin::Binary(Binary::ShiftRight)),
    (&["where", "if", "select"], Composed(3, |b, v| b.select(v[0], v[1], v[2]))),
    (&["rgb"], Constructor(3, ValueKind::Colour, |_, v| v.to_vec())),
    (&["hsv"], Constructor(3, ValueKind::Colour, hsv)),
    (&["source"], Constructor(2, ValueKind::Position, |_, v| v.to_vec())),
    (&["ray"], Constructor(3, ValueKind::Ray, |_, v| v.to_vec())),
];

fn log10(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let log2 = b.unary(Unary::Log2, v[0]);
    b.with_real(Multiply, log2, LOG10_2)
}

fn is_nan(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let same = b.binary(Equal, v[0], v[0]);
    b.not(same)
}

fn compare_with_infinity(b: &mut NodeBuilder, comparison: Binary, a: Id) -> Id {
    let size = b.unary(Unary::Abs, a);
    b.with_real(comparison, size, f64::INFINITY)
}

/// Returns 1 for a value that is true, and otherwise 0.
fn truth(b: &mut NodeBuilder, a: Id) -> Id {
    let is_false = b.not(a);
    b.not(is_false)
}

fn logical(b: &mut NodeBuilder, operation: Binary, v: &[Id]) -> Id {
    let (first, second) = (truth(b, v[0]), truth(b, v[1]));
    b.binary(operation, first, second)
}

fn with_bits(b: &mut NodeBuilder, operation: BitOperation, a: Id, bits: i64) -> Id {
    let bits = b.integer(bits);
    b.binary(Binary::Bits(operation), a, bits)
}

/// Returns the remainder with the sign of the dividend, as in C.
fn fmod(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let (size, divisor, zero) = (b.unary(Unary::Abs, v[0]), b.unary(Unary::Abs, v[1]), b.integer(0));
    let (rest, is_negative) = (b.binary(Mod, size, divisor), b.binary(Less, v[0], zero));
    let negated = b.unary(Unary::Negate, rest);
    b.select(is_negative, negated, rest)
}

fn sign(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let [less, zero, more] = [-1, 0, 1].map(|integer| b.integer(integer));
    let (below, above) = (b.binary(Less, v[0], zero), b.binary(Less, zero, v[0]));
    let rest = b.select(above, more, v[0]);
    b.select(below, less, rest)
}

fn ceil(b: &mut NodeBuilder, a: Id) -> Id {
    [Unary::Negate, Unary::Floor, Unary::Negate].into_iter().fold(a, |a, operation| b.unary(operation, a))
}

fn trunc(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let zero = b.integer(0);
    let (negative, up, down) = (b.binary(Less, v[0], zero), ceil(b, v[0]), b.unary(Unary::Floor, v[0]));
    b.select(negative, up, down)
}

fn clamp(b: &mut NodeBuilder, value: Id, low: Id, high: Id) -> Id {
    let raised = b.binary(Max, value, low);
    b.binary(Min, raised, high)
}

fn saturate(b: &mut NodeBuilder, value: Id) -> Id {
    let (zero, one) = (b.integer(0), b.integer(1));
    clamp(b, value, zero, one)
}

fn mix(b: &mut NodeBuilder, from: Id, to: Id, fraction: Id) -> Id {
    let range = b.binary(Subtract, to, from);
    let offset = b.binary(Multiply, range, fraction);
    b.binary(Add, from, offset)
}

fn smoothstep(b: &mut NodeBuilder, v: &[Id]) -> Id {
    let (offset, range) = (b.binary(Subtract, v[2], v[0]), b.binary(Subtract, v[1], v[0]));
    let fraction = b.binary(Divide, offset, range);
    let fraction = saturate(b, fraction);
    let (square, falling) = (b.binary(Multiply, fraction, fraction), b.with_real(Multiply, fraction, -2.0));
    let falling = b.with_real(Add, falling, 3.0);
    b.binary(Multiply, square, falling)
}

/// Converts hue, saturation and value to RGB. The hue goes once round the colour wheel from 0 to 1.
fn hsv(b: &mut NodeBuilder, v: &[Id]) -> Vec<Id> {
    let channel = |turn: f64| {
        let steps = [(Add, turn), (Mod, 1.0), (Multiply, 6.0), (Subtract, 3.0)];
        let ramp = steps.into_iter().fold(v[0], |value, (operation, number)| b.with_real(operation, value, number));
        let ramp = b.unary(Unary::Abs, ramp);
        let ramp = b.with_real(Subtract, ramp, 1.0);
        let (pure, white) = (saturate(b, ramp), b.integer(1));
        let pale = mix(b, white, pure, v[1]);
        b.binary(Multiply, pale, v[2])
    };
    [0.0, 2.0 / 3.0, 1.0 / 3.0].map(channel).to_vec()
}
