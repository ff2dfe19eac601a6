//! The PTX for a program's branches, loops and failures.
//!
//! A thread that stops writes its element and the cause to the status word. Loops read that word now and then, so one
//! endless element, or Ctrl-C, ends them all.

use super::instructions::block_values;
use super::variant::word;
use super::writer::{Writer, emit, register_bits};
use crate::elementwise::program::{Program, Stop, StopCause, Terminator};

/// A loop reads the status after this many iterations.
const ITERATIONS_PER_CHECK: u32 = 4096;
const CAUSE_BITS: u32 = u16::BITS;
const TOO_MANY_ITERATIONS: u16 = u16::MAX;

/// The status is the complement of the index and the cause, so that 0 means none and the largest is the first.
pub fn decode_status(status: u64) -> Option<Stop> {
    let cause = match !status as u16 {
        TOO_MANY_ITERATIONS => StopCause::TooManyIterations,
        failure => StopCause::Failure(failure),
    };
    (status != 0).then_some(Stop { index: (!status >> CAUSE_BITS) as usize, cause })
}

/// Emits all blocks for the element whose index is in `element`, and returns the register of its result.
pub fn blocks(code: &mut Writer, program: &Program, inputs: &[String], element: &str) -> String {
    let variables: Vec<String> = program.variables.iter().map(|dtype| code.register(*dtype)).collect();
    let (result, status) = (code.register(program.output), code.word(word::STATUS));
    emit!(code, ".reg .b32 %slice, %budget;\n.reg .b64 %status;");
    // `%slice` counts down to the next check, and `%budget` holds the iterations that are allowed after that.
    let next_slice = format!("min.u32 %slice, %budget, {ITERATIONS_PER_CHECK};\nsub.u32 %budget, %budget, %slice;");
    let leave_if_stopped =
        format!("ld.volatile.global.u64 %status, [{status}];\nsetp.ne.u64 %test, %status, 0;\n@%test ret;");
    let stop = |cause: u16| {
        format!(
            "mad.lo.u64 %status, {element}, {}, {cause};
            not.b64 %status, %status;
            red.global.max.u64 [{status}], %status;
            ret;",
            1 << CAUSE_BITS
        )
    };
    if program.has_loops() {
        emit!(code, "{leave_if_stopped}\nld.param.u32 %budget, [launch+{}];\n{next_slice}", 8 * word::MAX_ITERATIONS);
    }
    for (index, block) in program.blocks.iter().enumerate() {
        emit!(code, "BLOCK_{index}:");
        let values = block_values(code, block, &[inputs.to_vec()], &variables).concat();
        for &(variable, value) in &block.stores {
            let bits = register_bits(program.variables[variable]);
            emit!(code, "mov.b{bits} {}, {};", variables[variable], values[value]);
        }
        let jump = |next: usize| {
            if next > index {
                return format!("bra BLOCK_{next};");
            }
            format!(
                "sub.s32 %slice, %slice, 1;
                setp.ge.s32 %test, %slice, 0;
                @%test bra BLOCK_{next};
                setp.eq.u32 %test, %budget, 0;
                @%test bra ENDLESS;
                {leave_if_stopped}
                {next_slice}
                sub.s32 %slice, %slice, 1;
                bra BLOCK_{next};"
            )
        };
        match block.terminator {
            Terminator::Jump(next) => emit!(code, "{}", jump(next)),
            Terminator::Branch { condition, then, otherwise } => emit!(
                code,
                "setp.eq.u32 %test, {}, 0;\n@%test bra ELSE_{index};\n{}\nELSE_{index}:\n{}",
                values[condition],
                jump(then),
                jump(otherwise)
            ),
            Terminator::Return(value) => {
                emit!(code, "mov.b{} {result}, {};\nbra RETURN;", register_bits(program.output), values[value]);
            }
            Terminator::Fail(failure) => emit!(code, "{}", stop(failure)),
        }
    }
    emit!(code, "ENDLESS:\n{}\nRETURN:", stop(TOO_MANY_ITERATIONS));
    result
}
