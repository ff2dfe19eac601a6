//! The PTX module for one variant of a program: it finds a thread's elements, loads them, and stores their results.

use std::collections::BTreeSet;
use std::ffi::CStr;

use super::control;
use super::instructions::block_values;
use super::variant::{Reach, THREADS, Variant, word};
use super::writer::{Writer, emit, memory_type, register_bits};
use crate::dtype::DType;
use crate::elementwise::program::{Operation, Program};

pub const KERNEL_NAME: &CStr = c"vectorized";

/// One operand, as one thread sees it.
struct Operand {
    dtype: DType,
    reach: Reach,
    /// The word of the kernel's argument that holds its base.
    base_word: usize,
    /// The register of each element's address.
    addresses: Vec<String>,
    /// The register of each element's value.
    values: Vec<String>,
}

pub fn ptx(program: &Program, variant: &Variant) -> String {
    let code = &mut Writer::default();
    let (thread, position) = find_position(code, variant);
    let types = program.inputs.iter().chain([&program.output]);
    let mut inputs: Vec<Operand> =
        types.enumerate().map(|(index, dtype)| locate(code, variant, &position, index, *dtype)).collect();
    let output = &inputs.split_off(program.inputs.len())[0];

    // `%has_N` says whether the thread's element N exists, which is in doubt only at the end of a row.
    let (row_len, left) = (code.word(word::SHAPE + variant.rank - 1), code.register(DType::UInt64));
    emit!(code, ".reg .pred %has_<{}>;\nsub.u64 {left}, {row_len}, {};", variant.width, position[variant.rank - 1]);
    (0..variant.width).for_each(|slot| emit!(code, "setp.gt.u64 %has_{slot}, {left}, {slot};"));

    transfer(code, variant, "LOAD", |code, is_whole| inputs.iter().for_each(|input| load(code, input, is_whole)));
    for value in inputs.iter().filter(|input| input.dtype == DType::Bool).flat_map(|input| &input.values) {
        // NumPy takes any byte but 0 as true.
        emit!(code, "min.u32 {value}, {value}, 1;");
    }
    let of_slot = |slot: usize| inputs.iter().map(|input| input.values[slot % input.values.len()].clone()).collect();
    let arguments: Vec<Vec<String>> = (0..variant.width).map(of_slot).collect();
    let results = match program.straight_result() {
        Some(result) => block_values(code, &program.blocks[0], &arguments, &[])
            .iter()
            .map(|values| values[result].clone())
            .collect(),
        None => vec![control::blocks(code, program, &arguments[0], &thread)],
    };
    for (out, result) in output.values.iter().zip(results) {
        emit!(code, "mov.b{} {out}, {result};", register_bits(output.dtype));
    }
    transfer(code, variant, "STORE", |code, is_whole| store(code, output, is_whole));

    format!(
        ".version 6.3\n.target sm_53\n.address_size 64\n{}\n\
         .visible .entry {}(.param .align 8 .b8 launch[{}])\n.maxntid {THREADS}, 1, 1\n{{\n{}{}ret;\n}}\n",
        function_declarations(program),
        KERNEL_NAME.to_string_lossy(),
        8 * variant.word_count(),
        code.declarations(),
        code.text
    )
}

/// Returns what the program's functions need outside the kernel, each piece once and in the order given.
fn function_declarations(program: &Program) -> String {
    let mut seen = BTreeSet::new();
    let pieces = program.instructions().flat_map(|instruction| match instruction.operation {
        Operation::Function(function) => function.ptx_declarations(instruction.result_type == DType::Float64),
        _ => Vec::new(),
    });
    pieces.filter(|piece| seen.insert(piece.clone())).collect::<Vec<_>>().join("\n")
}

/// Returns the registers of the thread's index, and of its first element's position along each axis.
fn find_position(code: &mut Writer, variant: &Variant) -> (String, Vec<String>) {
    let (thread, count) = (code.register(DType::UInt64), code.word(word::THREAD_COUNT));
    let [numerator, divisor] = [(); 2].map(|()| code.register(DType::UInt32));
    emit!(
        code,
        "mov.u32 {numerator}, %tid.x;
        cvt.u64.u32 {thread}, {numerator};
        mov.u32 {numerator}, %ctaid.x;
        mad.wide.u32 {thread}, {numerator}, {THREADS}, {thread};
        setp.ge.u64 %test, {thread}, {count};
        @%test ret;"
    );
    let position: Vec<String> = (0..variant.rank).map(|_| code.register(DType::UInt64)).collect();
    emit!(code, "mov.u64 {}, {thread};", position[variant.rank - 1]);
    for axis in (1..variant.rank).rev() {
        let len = code.word(if axis == variant.rank - 1 { word::THREADS_PER_ROW } else { word::SHAPE + axis });
        let (rest, quotient, product) = (&position[axis], &position[axis - 1], code.register(DType::UInt64));
        if variant.is_huge {
            emit!(code, "div.u64 {quotient}, {rest}, {len};");
        } else {
            emit!(
                code,
                "cvt.u32.u64 {numerator}, {rest};
                cvt.u32.u64 {divisor}, {len};
                div.u32 {numerator}, {numerator}, {divisor};
                cvt.u64.u32 {quotient}, {numerator};"
            );
        }
        emit!(code, "mul.lo.u64 {product}, {quotient}, {len};\nsub.u64 {rest}, {rest}, {product};");
    }
    emit!(code, "mul.lo.u64 {0}, {0}, {1};", position[variant.rank - 1], variant.width);
    (thread, position)
}

fn locate(code: &mut Writer, variant: &Variant, position: &[String], index: usize, dtype: DType) -> Operand {
    let (reach, base_word) = (variant.reaches[index], variant.base_word(index));
    let count = if matches!(reach, Reach::Scalar | Reach::Repeated) { 1 } else { variant.width };
    let first = code.word(base_word);
    let mut strides: Vec<String> = (1..variant.rank).map(|axis| code.word(base_word + axis)).collect();
    strides.push(match reach {
        Reach::Scalar | Reach::Repeated => "0".to_owned(),
        Reach::Vector => dtype.size().to_string(),
        Reach::Strided => code.word(base_word + variant.rank),
    });
    for (position, stride) in position.iter().zip(&strides) {
        emit!(code, "mad.lo.u64 {first}, {position}, {stride}, {first};");
    }
    let mut addresses = vec![first];
    for slot in 1..count {
        let next = code.register(DType::UInt64);
        emit!(code, "add.u64 {next}, {}, {};", addresses[slot - 1], strides[variant.rank - 1]);
        addresses.push(next);
    }
    Operand { dtype, reach, base_word, addresses, values: (0..count).map(|_| code.register(dtype)).collect() }
}

/// Emits loads or stores twice: for a thread that has all its elements, and for one at the end of a row.
fn transfer(code: &mut Writer, variant: &Variant, label: &str, moves: impl Fn(&mut Writer, bool)) {
    if variant.width == 1 {
        return moves(code, true);
    }
    emit!(code, "@!%has_{} bra {label}_SOME;", variant.width - 1);
    moves(code, true);
    emit!(code, "bra {label}_DONE;\n{label}_SOME:");
    moves(code, false);
    emit!(code, "{label}_DONE:");
}

fn load(code: &mut Writer, operand: &Operand, is_whole: bool) {
    let Operand { dtype, addresses, values, .. } = operand;
    let kind = memory_type(*dtype);
    match operand.reach {
        Reach::Scalar => emit!(code, "ld.param.{kind} {}, [launch+{}];", values[0], 8 * operand.base_word),
        Reach::Vector if is_whole => {
            emit!(code, "ld.global.v{}.{kind} {{{}}}, [{}];", values.len(), values.join(", "), addresses[0]);
        }
        _ => {
            for (slot, (value, address)) in values.iter().zip(addresses).enumerate() {
                if is_whole || slot == 0 {
                    emit!(code, "ld.global.{kind} {value}, [{address}];");
                } else {
                    // An element that does not exist repeats the first, so that no function meets a stray value.
                    let bits = register_bits(*dtype);
                    emit!(
                        code,
                        "mov.b{bits} {value}, {};\n@%has_{slot} ld.global.{kind} {value}, [{address}];",
                        values[0]
                    );
                }
            }
        }
    }
}

fn store(code: &mut Writer, operand: &Operand, is_whole: bool) {
    let (Operand { addresses, values, .. }, kind) = (operand, memory_type(operand.dtype));
    if operand.reach == Reach::Vector && is_whole {
        return emit!(code, "st.global.v{}.{kind} [{}], {{{}}};", values.len(), addresses[0], values.join(", "));
    }
    for (slot, (value, address)) in values.iter().zip(addresses).enumerate() {
        let guard = if is_whole { String::new() } else { format!("@%has_{slot} ") };
        emit!(code, "{guard}st.global.{kind} [{address}], {value};");
    }
}
