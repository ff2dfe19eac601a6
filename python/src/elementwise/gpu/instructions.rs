//! The PTX for each operation and type. It gives the same results as `cpu/operations.rs`.

use super::writer::{Writer, emit, memory_type, register_bits, register_type};
use crate::dtype::DType;
use crate::elementwise::program::{Block, Instruction, Operation};
use crate::maths::Call;

/// Emits a block's instructions for several elements, of which `inputs` has each one's input registers. It returns each
/// one's register for each value.
pub fn block_values(
    code: &mut Writer,
    block: &Block,
    inputs: &[Vec<String>],
    variables: &[String],
) -> Vec<Vec<String>> {
    let mut elements = vec![Vec::<String>::new(); inputs.len()];
    for (index, instruction) in block.instructions.iter().enumerate() {
        let (dtype, bits) = (instruction.result_type, register_bits(instruction.result_type));
        elements.iter_mut().for_each(|values| values.push(code.register(dtype)));
        let calls = elements.iter().map(|values| Call {
            arguments: instruction.operands.iter().map(|value| values[*value].as_str()).collect(),
            result: &values[index],
        });
        if let Operation::Function(function) = instruction.operation {
            emit!(code, "{}", function.ptx(dtype == DType::Float64, &calls.collect::<Vec<_>>()));
            continue;
        }
        for (Call { arguments, result }, inputs) in calls.zip(inputs) {
            match instruction.operation {
                Operation::Input(input) => emit!(code, "mov.b{bits} {result}, {};", inputs[input]),
                Operation::Load(variable) => emit!(code, "mov.b{bits} {result}, {};", variables[variable]),
                Operation::Constant(value) => constant(code, dtype, result, value),
                _ => operation(code, instruction, result, &arguments),
            }
        }
    }
    elements
}

fn constant(code: &mut Writer, dtype: DType, out: &str, bits: u64) {
    match dtype {
        DType::Float32 => emit!(code, "mov.f32 {out}, 0f{:08X};", bits as u32),
        DType::Float64 => emit!(code, "mov.f64 {out}, 0d{bits:016X};"),
        DType::Int64 | DType::UInt64 => emit!(code, "mov.b64 {out}, {bits:#x};"),
        _ => emit!(code, "mov.b32 {out}, {:#x};", bits as u32),
    }
    wrap(code, dtype, out);
}

/// Wraps a register's value round into a narrow integer type.
fn wrap(code: &mut Writer, dtype: DType, register: &str) {
    if dtype.is_integer() && dtype.size() < 4 {
        emit!(code, "cvt.{}.{} {register}, {register};", register_type(dtype), memory_type(dtype));
    }
}

fn operation(code: &mut Writer, instruction: &Instruction, out: &str, operands: &[&str]) {
    let (dtype, list) = (instruction.operand_type, operands.join(", "));
    let (kind, bits, a, b) = (register_type(dtype), register_bits(dtype), operands[0], operands[operands.len() - 1]);
    let mut compare = |test: &str| emit!(code, "setp.{test}.{kind} %test, {list};\nselp.b32 {out}, 1, 0, %test;");
    match instruction.operation {
        Operation::Less => compare("lt"),
        Operation::LessEqual => compare("le"),
        Operation::Equal => compare("eq"),
        Operation::NotEqual => compare(if dtype.is_float() { "neu" } else { "ne" }),
        Operation::Where => emit!(code, "setp.ne.u32 %test, {a}, 0;\nselp.b{bits} {out}, {}, {b}, %test;", operands[1]),
        Operation::Cast => cast(code, dtype, instruction.result_type, out, a),
        other if dtype.is_float() => float_operation(code, other, &kind, out, operands),
        other => {
            integer_operation(code, other, dtype, out, a, b);
            wrap(code, dtype, out);
        }
    }
}

fn cast(code: &mut Writer, from: DType, to: DType, out: &str, a: &str) {
    let (source, target) = (register_type(from), register_type(to));
    let zero = if from.is_float() { "0.0" } else { "0" };
    match (from.is_float(), to.is_float()) {
        _ if to == DType::Bool => {
            let test = if from.is_float() { "neu" } else { "ne" };
            emit!(code, "setp.{test}.{source} %test, {a}, {zero};\nselp.b32 {out}, 1, 0, %test;");
        }
        (true, true) if from.size() <= to.size() => emit!(code, "cvt.{target}.{source} {out}, {a};"),
        (_, true) => emit!(code, "cvt.rn.{target}.{source} {out}, {a};"),
        (true, false) => {
            // A GPU turns NaN into the least 64-bit integer.
            let (wide, wide_kind) = (code.register(DType::Int64), if to == DType::UInt64 { "u64" } else { "s64" });
            emit!(
                code,
                "cvt.rzi.{wide_kind}.{source} {wide}, {a};
                setp.nan.{source} %test, {a}, {a};
                selp.b64 {wide}, 0, {wide}, %test;
                cvt.u{}.u64 {out}, {wide};",
                register_bits(to)
            );
        }
        (false, false) => emit!(code, "cvt.{target}.{source} {out}, {a};"),
    }
    wrap(code, to, out);
}

/// The `.rn` suffix forbids the driver to fuse a product with a sum, so both round as they do in NumPy.
fn float_operation(code: &mut Writer, operation: Operation, kind: &str, out: &str, operands: &[&str]) {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let name = match operation {
        Operation::Minimum | Operation::Maximum => {
            let test = if operation == Operation::Minimum { "lt" } else { "gt" };
            return emit!(
                code,
                "setp.nan.{kind} %test, {a}, {a};
                setp.{test}.or.{kind} %test, {a}, {b}, %test;
                selp.{kind} {out}, {a}, {b}, %test;"
            );
        }
        // PTX takes the sign from its first operand.
        Operation::Copysign => return emit!(code, "copysign.{kind} {out}, {b}, {a};"),
        Operation::Add => "add.rn",
        Operation::Subtract => "sub.rn",
        Operation::Multiply => "mul.rn",
        Operation::Divide => "div.rn",
        Operation::Sqrt => "sqrt.rn",
        Operation::Negative => "neg",
        Operation::Absolute => "abs",
        Operation::Floor => &format!("cvt.rmi.{kind}"),
        Operation::Ceil => &format!("cvt.rpi.{kind}"),
        Operation::Trunc => &format!("cvt.rzi.{kind}"),
        _ => &format!("cvt.rni.{kind}"),
    };
    emit!(code, "{name}.{kind} {out}, {};", operands.join(", "));
}

fn integer_operation(code: &mut Writer, operation: Operation, dtype: DType, out: &str, a: &str, b: &str) {
    let (kind, bits) = (register_type(dtype), register_bits(dtype));
    match operation {
        Operation::Add => emit!(code, "add.{kind} {out}, {a}, {b};"),
        Operation::Subtract => emit!(code, "sub.{kind} {out}, {a}, {b};"),
        Operation::Multiply => emit!(code, "mul.lo.{kind} {out}, {a}, {b};"),
        Operation::Minimum => emit!(code, "min.{kind} {out}, {a}, {b};"),
        Operation::Maximum => emit!(code, "max.{kind} {out}, {a}, {b};"),
        Operation::Negative => emit!(code, "neg.s{bits} {out}, {a};"),
        Operation::Absolute if dtype.is_signed() => emit!(code, "abs.{kind} {out}, {a};"),
        Operation::Absolute => emit!(code, "mov.{kind} {out}, {a};"),
        Operation::BitwiseAnd => emit!(code, "and.b{bits} {out}, {a}, {b};"),
        Operation::BitwiseOr => emit!(code, "or.b{bits} {out}, {a}, {b};"),
        Operation::BitwiseXor => emit!(code, "xor.b{bits} {out}, {a}, {b};"),
        Operation::Invert if dtype == DType::Bool => emit!(code, "xor.b32 {out}, {a}, 1;"),
        Operation::Invert => emit!(code, "not.b{bits} {out}, {a};"),
        Operation::LeftShift | Operation::RightShift => {
            // A negative count is a huge unsigned one, and any count of the register's width shifts out every bit.
            let name = if operation == Operation::LeftShift { format!("shl.b{bits}") } else { format!("shr.{kind}") };
            let count = code.register(DType::UInt32);
            emit!(
                code,
                "min.u{bits} {out}, {b}, {bits};\ncvt.u32.u{bits} {count}, {out};\n{name} {out}, {a}, {count};"
            );
        }
        Operation::Power => power(code, dtype, out, a, b),
        _ => division(code, operation, dtype, out, a, b),
    }
}

fn power(code: &mut Writer, dtype: DType, out: &str, base: &str, exponent: &str) {
    let ([square, rest, low], bits) = ([(); 3].map(|()| code.register(dtype)), register_bits(dtype));
    let label = format!("POWER_{}", &out[1..]);
    emit!(
        code,
        "mov.b{bits} {out}, 1;
        mov.b{bits} {square}, {base};
        mov.b{bits} {rest}, {exponent};
        {label}:
        and.b{bits} {low}, {rest}, 1;
        setp.ne.u{bits} %test, {low}, 0;
        @%test mul.lo.u{bits} {out}, {out}, {square};
        mul.lo.u{bits} {square}, {square}, {square};
        shr.u{bits} {rest}, {rest}, 1;
        setp.ne.u{bits} %test, {rest}, 0;
        @%test bra {label};"
    );
}

/// Emits `FloorDivide`, `Remainder` or `Fmod`. A GPU does not define dividing by 0, or the least integer by -1, so
/// those divisors are replaced by 1.
fn division(code: &mut Writer, operation: Operation, dtype: DType, out: &str, a: &str, b: &str) {
    let (kind, bits) = (register_type(dtype), register_bits(dtype));
    let [divisor, quotient, rest, signs] = [(); 4].map(|()| code.register(dtype));
    emit!(code, "setp.eq.{kind} %other, {b}, 0;\nselp.b{bits} {divisor}, 1, {b}, %other;");
    if dtype.is_signed() {
        emit!(code, "setp.eq.{kind} %test, {b}, -1;\nselp.b{bits} {divisor}, 1, {divisor}, %test;");
    }
    emit!(
        code,
        "div.{kind} {quotient}, {a}, {divisor};
        mul.lo.{kind} {rest}, {quotient}, {divisor};
        sub.{kind} {rest}, {a}, {rest};
        @%other mov.b{bits} {quotient}, 0;"
    );
    if dtype.is_signed() && operation != Operation::Fmod {
        emit!(
            code,
            "@%test neg.{kind} {quotient}, {a};
            xor.b{bits} {signs}, {rest}, {b};
            setp.ne.{kind} %test, {rest}, 0;
            setp.lt.and.{kind} %test, {signs}, 0, %test;
            @%test sub.{kind} {quotient}, {quotient}, 1;
            @%test add.{kind} {rest}, {rest}, {b};"
        );
    }
    emit!(code, "mov.b{bits} {out}, {};", if operation == Operation::FloorDivide { quotient } else { rest });
}
