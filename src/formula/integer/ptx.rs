//! Compiles an integer formula to PTX, with the same results and faults as on the CPU.
//!
//! For node N, `%wN` holds the value and `%badN` says whether it is a fault. `%own` says whether the current operation
//! itself caused one.

use super::constant;
use crate::formula::ptx::PtxBuilder;
use crate::formula::ptx_loops::{LoopGuard, NodeEmitter, emit_steps};
use crate::formula::{Binary, Formula, Id, Node, Unary};

const I64_MIN: &str = "0x8000000000000000";

/// Emits a formula that has passed `check`. `inputs` names the 64-bit register of each input. The caller declares
/// `%integer`, which receives the result, and the predicate `%invalid`, which is set on a fault.
pub fn emit(code: &PtxBuilder, formula: &Formula, inputs: &[String], guard: &LoopGuard) {
    let count = formula.nodes.len();
    code.line(format_args!("{{\n.reg .b64 %w<{count}>, %s, %t, %u, %v;\n.reg .pred %bad<{count}>, %own, %if;"));
    emit_steps(&mut IntegerEmitter { code, formula, inputs }, formula, guard);
    let result = format!("mov.b64 %integer, %w{0};\nmov.pred %invalid, %bad{0};", formula.outputs[0]);
    if formula.has_loops() {
        code.line(format_args!(
            "{result}\nbra evaluated;\nfaulted:\nmov.b64 %integer, 0;\nmov.pred %invalid, 1;\nevaluated:\n}}"
        ));
    } else {
        code.line(format_args!("{result}\n}}"));
    }
}

struct IntegerEmitter<'a> {
    code: &'a PtxBuilder,
    formula: &'a Formula,
    inputs: &'a [String],
}

impl NodeEmitter for IntegerEmitter<'_> {
    fn text(&mut self, text: &str) {
        self.code.line(format_args!("{text}"));
    }

    fn assign(&mut self, variable: Id, from: Id) {
        self.code.line(format_args!("mov.b64 %w{variable}, %w{from};\nmov.pred %bad{variable}, %bad{from};"));
    }

    fn leave_unless(&mut self, condition: Id, label: &str) {
        self.code
            .line(format_args!("@%bad{condition} bra faulted;\nsetp.eq.s64 %if, %w{condition}, 0;\n@%if bra {label};"));
    }

    fn node(&mut self, id: Id) {
        let (Self { code, formula, inputs }, node) = (&*self, self.formula.nodes[id]);
        let r = format!("%w{id}");
        let (steps, fault_sources) = match node {
            Node::Input(input) => (format!("mov.b64 {r}, {};", inputs[input]), vec![]),
            Node::Unary(operation @ (Unary::Negate | Unary::Abs), a) => {
                let name = if operation == Unary::Abs { "abs" } else { "neg" };
                (format!("{name}.s64 {r}, %w{a};\nsetp.eq.b64 %own, %w{a}, {I64_MIN};"), vec![a])
            }
            Node::Unary(_, a) => (format!("mov.b64 {r}, %w{a};"), vec![a]),
            Node::Binary(operation, a, b) => (binary(operation, &r, &format!("%w{a}"), &format!("%w{b}")), vec![a, b]),
            Node::Select(a, b, c) => (
                format!(
                    "setp.ne.s64 %if, %w{a}, 0;\nselp.b64 {r}, %w{b}, %w{c}, %if;
                    @%if mov.pred %own, %bad{b};\n@!%if mov.pred %own, %bad{c};"
                ),
                vec![a],
            ),
            Node::Unassigned => (format!("mov.b64 {r}, 0;\nmov.pred %own, 1;"), vec![]),
            _ => (format!("mov.b64 {r}, {:#x};", constant(formula, node).unwrap_or_default()), vec![]),
        };
        code.line(format_args!("mov.pred %own, 0;\n{steps}\nmov.pred %bad{id}, %own;"));
        fault_sources.iter().for_each(|other| code.line(format_args!("or.pred %bad{id}, %bad{id}, %bad{other};")));
    }
}

/// Returns instructions that set `r` to `a * b`, and set `%own` on overflow.
fn multiply(r: &str, a: &str, b: &str) -> String {
    format!(
        "mul.hi.s64 %t, {a}, {b};\nmul.lo.s64 {r}, {a}, {b};\nshr.s64 %u, {r}, 63;\nsetp.ne.or.s64 %own, %t, %u, %own;"
    )
}

/// Returns instructions that put an operation's result in `r`, and set `%own` on a fault.
fn binary(operation: Binary, r: &str, a: &str, b: &str) -> String {
    let compare = |how| format!("setp.{how}.s64 %if, {a}, {b};\nselp.b64 {r}, 1, 0, %if;");
    // An addition or a subtraction has overflowed if `a ^ r` and `c ^ d` are both negative.
    let add_or_subtract = |name, c, d| {
        format!(
            "{name}.s64 {r}, {a}, {b};\nxor.b64 %t, {a}, {r};\nxor.b64 %u, {c}, {d};
            and.b64 %t, %t, %u;\nsetp.lt.s64 %own, %t, 0;"
        )
    };
    // This leaves the quotient in %s and the remainder in %t. Where the division would be a fault, it divides by 1.
    let divide = || {
        format!(
            "setp.eq.b64 %own, {a}, {I64_MIN};\nsetp.eq.and.s64 %own, {b}, -1, %own;\nsetp.eq.or.s64 %own, {b}, 0, %own;
            selp.b64 %u, 1, {b}, %own;\ndiv.s64 %s, {a}, %u;\nmul.lo.s64 %t, %s, %u;\nsub.s64 %t, {a}, %t;
            xor.b64 %v, %t, %u;\nsetp.lt.s64 %if, %v, 0;\nsetp.ne.and.s64 %if, %t, 0, %if;
            @%if sub.s64 %s, %s, 1;\n@%if add.s64 %t, %t, %u;"
        )
    };
    // PTX takes a count of 32 bits, and shifts everything out at 64.
    let shift = |steps: String| {
        format!(
            "{{\n.reg .b32 %count;\nsetp.lt.s64 %own, {b}, 0;\nmin.u64 %t, {b}, 64;\ncvt.u32.u64 %count, %t;
            {steps}\n}}"
        )
    };
    match operation {
        Binary::Bits(operation) => format!("{} {r}, {a}, {b};", operation.instruction()),
        Binary::ShiftLeft => {
            shift(format!("shl.b64 {r}, {a}, %count;\nshr.s64 %t, {r}, %count;\nsetp.ne.or.s64 %own, %t, {a}, %own;"))
        }
        Binary::ShiftRight => shift(format!("shr.s64 {r}, {a}, %count;")),
        Binary::Add => add_or_subtract("add", b, r),
        Binary::Subtract => add_or_subtract("sub", a, b),
        Binary::Multiply => multiply(r, a, b),
        Binary::FloorDivide => format!("{}\nmov.b64 {r}, %s;", divide()),
        Binary::Mod => format!("{}\nmov.b64 {r}, %t;\nsetp.eq.s64 %own, {b}, 0;", divide()),
        Binary::Power => format!(
            "{{\nsetp.lt.s64 %own, {b}, 0;\nmax.s64 %v, {b}, 0;\nmov.b64 %s, {a};\nmov.b64 {r}, 1;
            bit:\nand.b64 %t, %v, 1;\nsetp.eq.s64 %if, %t, 0;\n@%if bra even;\n{}
            even:\nshr.u64 %v, %v, 1;\nsetp.eq.s64 %if, %v, 0;\n@%if bra raised;\n{}\nbra bit;\nraised:\n}}",
            multiply(r, r, "%s"),
            multiply("%s", "%s", "%s")
        ),
        Binary::Min => format!("min.s64 {r}, {a}, {b};"),
        Binary::Max => format!("max.s64 {r}, {a}, {b};"),
        Binary::Less => compare("lt"),
        Binary::LessOrEqual => compare("le"),
        Binary::Equal => compare("eq"),
        Binary::Divide | Binary::Atan2 | Binary::Hypot => format!("mov.b64 {r}, 0;\nmov.pred %own, 1;"),
    }
}
