//! Random formulas with loops and branches, and a plain interpreter for them that shares nothing with the parser.
//!
//! Every value is a small integer, so f32 and i64 must both give exactly the interpreter's result.

use fastrand::Rng;

type PlainOperation = fn(i64, i64) -> i64;

/// The inputs come first. `k` is set by `for` loops too.
const NAMES: [&str; 5] = ["a", "b", "p", "q", "k"];
const OPERATIONS: [(&str, PlainOperation); 8] = [
    ("($ + $) % 23", |a, b| (a + b).rem_euclid(23)),
    ("($ * $) % 19 - 4", |a, b| (a * b).rem_euclid(19) - 4),
    ("($ - $) // 3", |a, b| (a - b).div_euclid(3)),
    ("bitxor($, $) % 11", |a, b| (a ^ b).rem_euclid(11)),
    ("int($ < $)", |a, b| (a < b).into()),
    ("($ + $) % 3", |a, b| (a + b).rem_euclid(3)),
    ("($ - $) % 2", |a, b| (a - b).rem_euclid(2)),
    ("min($, $)", i64::min),
];

/// An index into `OPERATIONS`, and the indices into `NAMES` of its two operands.
#[derive(Clone, Copy)]
struct RandomTerm(usize, usize, usize);

enum RandomStatement {
    Assign(usize, RandomTerm),
    /// `x, y = y, term`.
    Rotate(usize, usize, RandomTerm),
    Increase(usize),
    /// The branches of an `if`. One without a condition is the `else`.
    If(Vec<(Option<RandomTerm>, Vec<RandomStatement>)>),
    /// The loop's name, the names that give the range's ends, and its step.
    For(usize, [usize; 2], i64, Vec<RandomStatement>),
    /// A `while` loop, which also counts its iterations so that it ends.
    While(RandomTerm, Vec<RandomStatement>),
    Break,
    Continue,
}

use RandomStatement::{Assign, Break, Continue, For, If, Increase, Rotate, While};

const MAX_WHILE_ITERATIONS: i64 = 4;

impl RandomTerm {
    fn text(self) -> String {
        OPERATIONS[self.0].0.replacen('$', NAMES[self.1], 1).replacen('$', NAMES[self.2], 1)
    }

    fn value(self, values: &[i64; 5]) -> i64 {
        OPERATIONS[self.0].1(values[self.1], values[self.2])
    }
}

fn random_block(random: &mut Rng, depth: u32, is_in_loop: bool) -> Vec<RandomStatement> {
    let name = |random: &mut Rng| random.usize(..NAMES.len());
    let term = |random: &mut Rng| RandomTerm(random.usize(..OPERATIONS.len()), name(random), name(random));
    let statement = |random: &mut Rng| match random.u8(if depth == 0 { 0..5 } else { 0..12 }) {
        0 if is_in_loop => Break,
        1 if is_in_loop => Continue,
        0..=2 => Assign(name(random), term(random)),
        3 => Rotate(name(random), name(random), term(random)),
        4 => Increase(name(random)),
        5..=7 => {
            let (count, has_else) = (random.usize(1..4), random.bool());
            let branch = |at| {
                let condition = (at == 0 || at + 1 < count || !has_else).then(|| term(random));
                (condition, random_block(random, depth - 1, is_in_loop))
            };
            If((0..count).map(branch).collect())
        }
        8..=10 => {
            let step = [1, 1, 2, -1, -2][random.usize(..5)];
            For(name(random), [name(random), name(random)], step, random_block(random, depth - 1, true))
        }
        _ => While(term(random), random_block(random, depth - 1, true)),
    };
    (0..random.usize(1..4)).map(|_| statement(random)).collect()
}

/// Runs a block, and returns the `break` or `continue` that has ended it.
fn interpret<'a>(block: &'a [RandomStatement], values: &mut [i64; 5]) -> Option<&'a RandomStatement> {
    for statement in block {
        match statement {
            Assign(name, term) => values[*name] = term.value(values),
            Rotate(x, y, term) => (values[*x], values[*y]) = (values[*y], term.value(values)),
            Increase(name) => values[*name] += 1,
            If(branches) => {
                let taken = branches.iter().find(|(condition, _)| condition.is_none_or(|term| term.value(values) != 0));
                if let Some(exit) = taken.and_then(|(_, block)| interpret(block, values)) {
                    return Some(exit);
                }
            }
            For(name, ends, step, body) => {
                let [start, stop] = ends.map(|end| values[end].rem_euclid(5));
                for value in (0..).map(|count| start + count * step).take_while(|value| (stop - value) * step > 0) {
                    values[*name] = value;
                    if matches!(interpret(body, values), Some(Break)) {
                        break;
                    }
                }
            }
            While(condition, body) => {
                for _ in 0..MAX_WHILE_ITERATIONS {
                    if condition.value(values) == 0 || matches!(interpret(body, values), Some(Break)) {
                        break;
                    }
                }
            }
            Break | Continue => return Some(statement),
        }
    }
    None
}

/// Writes a block as Python does, or with braces on one line.
fn write(block: &[RandomStatement], depth: usize, is_python: bool) -> String {
    let line = |text: String| if is_python { format!("{}{text}\n", "    ".repeat(depth)) } else { format!("{text}; ") };
    let nest = |header: String, first: &str, body: &[RandomStatement]| match is_python {
        true => line(format!("{header}: # why\n{}{first}", "    ".repeat(depth + 1))) + &write(body, depth + 1, true),
        false => format!("{header} {{ {first}; {}}} ", write(body, depth + 1, false)),
    };
    let statement = |statement: &RandomStatement| match statement {
        Assign(name, term) => line(format!("{} = {}", NAMES[*name], term.text())),
        Rotate(x, y, term) => line(format!("{}, {1} = {1}, {2}", NAMES[*x], NAMES[*y], term.text())),
        Increase(name) => line(format!("{} += 1", NAMES[*name])),
        If(branches) => {
            let branch = |(at, (condition, body)): (usize, &(Option<RandomTerm>, Vec<_>))| {
                let keyword = if at == 0 { "if" } else { "elif" };
                nest(condition.map_or("else".to_owned(), |term| format!("{keyword} {}", term.text())), "pass", body)
            };
            branches.iter().enumerate().map(branch).collect()
        }
        For(name, [start, stop], step, body) => {
            // An even step is disguised, so that it is not known to be constant.
            let step = if step % 2 == 0 { format!("{step} + 0*a") } else { step.to_string() };
            nest(
                format!("for {} in range({} % 5, {} % 5, {step})", NAMES[*name], NAMES[*start], NAMES[*stop]),
                "pass",
                body,
            )
        }
        While(condition, body) => {
            let header = format!("while c{depth} < {MAX_WHILE_ITERATIONS} and {}", condition.text());
            line(format!("c{depth} = 0")) + &nest(header, &format!("c{depth} += 1"), body)
        }
        Break => line("break".to_owned()),
        Continue => line("continue".to_owned()),
    };
    block.iter().map(statement).collect()
}

/// A formula in `a` and `b`, with its results.
pub struct RandomProgram {
    /// The text as Python, which leaves the value in `result`, and the same with braces on one line.
    pub texts: [String; 2],
    pub results: Vec<i64>,
}

/// Returns the values of `a` and `b` for which each program has results. They fill more than two groups of lanes.
pub fn program_inputs() -> Vec<[i64; 2]> {
    (0..70).map(|at| [at % 10 - 3, at / 10]).collect()
}

pub fn random_programs(count: usize) -> impl Iterator<Item = RandomProgram> {
    let mut random = Rng::with_seed(21);
    (0..count).map(move |_| {
        let block = random_block(&mut random, 3, false);
        let result = |[a, b]: [i64; 2]| {
            let mut values = [a, b, 1, 2, 3];
            interpret(&block, &mut values);
            values.iter().zip([1, 7, 31, 127, 509]).map(|(value, weight)| value * weight).sum()
        };
        let text = |is_python| {
            let statements = write(&block, 0, is_python);
            format!("p, q, k = 1, 2, 3\n{statements}result = a + 7*b + 31*p + 127*q + 509*k; result")
        };
        RandomProgram { texts: [true, false].map(text), results: program_inputs().into_iter().map(result).collect() }
    })
}
