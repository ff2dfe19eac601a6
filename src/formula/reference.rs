//! The reference evaluator for tests, which works in f64 with the standard library's functions, and the accuracy that
//! each backend must reach against it.

use fastrand::Rng;

use super::{Binary, Formula, FormulaStep, Id, Node, Unary};

/// Returns the components of a formula's result.
pub fn evaluate(formula: &Formula, parameters: &[f32], input: impl Fn(usize) -> f64) -> Vec<f64> {
    let values = all_values(formula, parameters, input, |value| value);
    formula.outputs.iter().map(|&id| values[id]).collect()
}

/// Returns the value of every node. Each operation's result passes through `perturb`, so that a caller can see how much
/// rounding matters.
pub fn all_values(
    formula: &Formula,
    parameters: &[f32],
    input: impl Fn(usize) -> f64,
    mut perturb: impl FnMut(f64) -> f64,
) -> Vec<f64> {
    let mut values = vec![f64::NAN; formula.nodes.len()];
    run_steps(&formula.steps, &mut values, &mut |id, values| match formula.nodes[id] {
        Node::Integer(whole) => whole as f64,
        Node::Real(bits) => f64::from(f64::from_bits(bits) as f32),
        Node::Input(index) => input(index),
        Node::Parameter(index) => parameters[index].into(),
        Node::Unary(operation, a) => perturb(unary(operation)(values[a])),
        Node::Binary(operation, a, b) => perturb(binary(operation, values[a], values[b])),
        Node::Select(a, b, c) => values[if values[a] != 0.0 { b } else { c }],
        Node::Variable(_) | Node::Unassigned => f64::NAN,
    });
    values
}

/// Runs steps for one element, with no limit on the iterations.
fn run_steps(steps: &[FormulaStep], values: &mut [f64], compute: &mut dyn FnMut(Id, &[f64]) -> f64) {
    for step in steps {
        match step {
            FormulaStep::Nodes(nodes) => nodes.clone().for_each(|id| values[id] = compute(id, values)),
            FormulaStep::Loop(repeated) => {
                repeated.starts.iter().for_each(|&(variable, first)| values[variable] = values[first]);
                loop {
                    repeated.head.clone().for_each(|id| values[id] = compute(id, values));
                    if values[repeated.condition] == 0.0 {
                        break;
                    }
                    run_steps(&repeated.body, values, compute);
                    let before = values.to_vec();
                    repeated.updates.iter().for_each(|update| values[update.node] = before[update.next]);
                }
            }
        }
    }
}

fn unary(operation: Unary) -> fn(f64) -> f64 {
    match operation {
        Unary::Negate => |x| -x,
        Unary::Abs => f64::abs,
        Unary::Floor => f64::floor,
        Unary::Round => f64::round_ties_even,
        Unary::Sqrt => f64::sqrt,
        Unary::Sin => f64::sin,
        Unary::Cos => f64::cos,
        Unary::Tan => f64::tan,
        Unary::Asin => f64::asin,
        Unary::Acos => f64::acos,
        Unary::Sinh => f64::sinh,
        Unary::Cosh => f64::cosh,
        Unary::Tanh => f64::tanh,
        Unary::Asinh => f64::asinh,
        Unary::Acosh => f64::acosh,
        Unary::Atanh => f64::atanh,
        Unary::Exp => f64::exp,
        Unary::Exp2 => f64::exp2,
        Unary::Expm1 => f64::exp_m1,
        Unary::Log => f64::ln,
        Unary::Log2 => f64::log2,
        Unary::Log1p => f64::ln_1p,
    }
}

fn binary(operation: Binary, a: f64, b: f64) -> f64 {
    let rest = || if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) { a % b + b } else { a % b };
    match operation {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::FloorDivide if b.is_infinite() && rest().is_infinite() => -1.0,
        Binary::FloorDivide => (a / b).floor(),
        Binary::Mod => rest(),
        Binary::Power => a.powf(b),
        Binary::Min | Binary::Max if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Atan2 => a.atan2(b),
        Binary::Hypot => a.hypot(b),
        Binary::Less => f64::from(a < b),
        Binary::LessOrEqual => f64::from(a <= b),
        Binary::Equal => f64::from(a == b),
        _ if !(a.abs() < 2f64.powi(63) && b.abs() < 2f64.powi(63)) => f64::NAN,
        Binary::Bits(operation) => operation.apply(a as i64, b as i64) as f64,
        _ if b.trunc() < 0.0 => f64::NAN,
        Binary::ShiftLeft => a.trunc() * 2f64.powi(b.min(200.0) as i32),
        Binary::ShiftRight => (a as i64 >> (b as i64).min(63)) as f64,
    }
}

/// Gives the largest error allowed, from the two arguments and the exact result. docs/reference/formulas.md states the
/// same bounds.
type Bound = fn(f64, f64, f64) -> f64;

const CORRECTLY_ROUNDED: Bound = |_, _, exact| 6e-8 * exact.abs();
const RELATIVE: Bound = |_, _, exact| 1e-6 * exact.abs();
const SINE: Bound = |a, _, _| (5e-7 + 1e-14 * a.abs()).min(2.0);
const SMALL_QUOTIENT: Bound = |a, b, exact| {
    if (a / b).abs() >= 16e6 && (a * b).is_finite() && b != 0.0 { f64::INFINITY } else { 6e-8 * exact.abs() }
};

/// Groups of formulas in `a` and `b`, each with the error bound that it must meet.
pub const ACCURACY: [(&[&str], Bound); 6] = [
    (
        &[
            "a+b",
            "a-b",
            "a*b",
            "a/b",
            "a/8",
            "-a",
            "sqrt(a)",
            "abs(a)",
            "floor(a)",
            "ceil(a)",
            "round(a)",
            "trunc(a)",
            "sign(a)",
            "min(a,b)",
            "max(a,b)",
            "a<b",
            "a>=b",
            "a!=b",
            "a and b",
            "a ? b : 2",
            "isnan(a)",
            "isinf(a)",
            "logical_xor(a,b)",
            "bitand(a,b)",
            "bitor(a,b)",
            "bitxor(a,b)",
            "bitnot(a)",
            "shl(a,b)",
            "shr(a,b)",
        ],
        CORRECTLY_ROUNDED,
    ),
    (&["mod(a,b)", "a//b"], SMALL_QUOTIENT),
    (
        &[
            "asin(a)",
            "acos(a)",
            "atan(a)",
            "atan2(a,b)",
            "sinh(a)",
            "cosh(a)",
            "tanh(a)",
            "asinh(a)",
            "acosh(a)",
            "atanh(a)",
            "exp(a)",
            "exp2(a)",
            "expm1(a)",
            "log(a)",
            "log2(a)",
            "log10(a)",
            "log1p(a)",
            "hypot(a,b)",
        ],
        RELATIVE,
    ),
    (&["sin(a)", "cos(a)"], SINE),
    (&["tan(a)"], |a, b, exact| if a.abs() > 1e9 { f64::INFINITY } else { SINE(a, b, exact) * (1.0 + exact * exact) }),
    (&["pow(a,b)"], |_, _, exact| 5e-7 * (1.0 + exact.abs().ln().abs().min(110.0)) * exact.abs()),
];

/// Returns test arguments: every pair of edge-case numbers, then random pairs of every magnitude.
pub fn arguments() -> Vec<[f32; 2]> {
    let edge_cases = [
        0.0,
        1e-42,
        1e-30,
        1e-7,
        0.5,
        1.0,
        1.000_000_1,
        2.0,
        2.5,
        3.0,
        88.5,
        89.3,
        1e4,
        1e7,
        1e9,
        1e20,
        3e38,
        f32::INFINITY,
        f32::NAN,
    ];
    let signed = || edge_cases.into_iter().flat_map(|value| [value, -value]);
    let mut random = Rng::with_seed(1);
    let mut draw = |decades: f32| (random.f32() * 2.0 - 1.0) * 10f32.powf(decades * (random.f32() * 2.0 - 1.0));
    let drawn = [0.0, 1.0, 3.0, 9.0, 38.0].repeat(400).into_iter().map(|decades| [draw(decades), draw(decades)]);
    signed().flat_map(|a| signed().map(move |b| [a, b])).chain(drawn).collect()
}

/// Asserts that an evaluator meets every bound in `ACCURACY`. `run` evaluates a formula on each pair of `a` and `b`.
pub fn check_accuracy(mut run: impl FnMut(&Formula, &[[f32; 2]]) -> Vec<f32>) {
    let (arguments, mut faults) = (arguments(), Vec::new());
    for (text, bound) in ACCURACY.into_iter().flat_map(|(texts, bound)| texts.iter().map(move |text| (text, bound))) {
        let formula = Formula::parse(text, PAIR).unwrap();
        let results = run(&formula, &arguments);
        assert_eq!(results.len(), arguments.len());
        let fault = arguments.iter().zip(results).find_map(|(pair, found)| {
            let exact = evaluate(&formula, &[], |input| pair[input].into())[0];
            let allowed = bound(pair[0].into(), pair[1].into(), exact);
            // The extra 3e-45 allows for subnormal results, which have fewer significant digits.
            let near = exact.is_finite() && (f64::from(found) - exact).abs() <= allowed + 3e-45;
            let alike = found == exact as f32 || (found.is_nan() && exact.is_nan());
            (!near && !alike && (allowed != f64::INFINITY || !exact.is_finite()))
                .then(|| format!("{text} of {pair:?}: {found:e}, not {exact:e}"))
        });
        faults.extend(fault);
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The context of a test formula, whose inputs are `a` and `b`.
pub const PAIR: super::Context =
    super::Context { inputs: &[&["a"], &["b"]], result_kinds: &[super::ValueKind::Number], is_integer: false };

fn random_text(random: &mut Rng, depth: u32) -> String {
    let forms = [
        "sin($)",
        "cos($)",
        "tanh($)",
        "exp($)",
        "log($)",
        "sqrt($)",
        "atan2($, $)",
        "hypot($, $)",
        "($ + $)",
        "($ - $)",
        "($ * $)",
        "($ / $)",
        "mod($, $)",
        "pow($, $)",
        "min($, $)",
        "mix($, $, $)",
        "($ < $ ? $ : $)",
        "floor($)",
        "asinh($)",
        "($)^2",
    ];
    match (depth, random.u8(..3)) {
        (0, 0) => format!("{:.2}", random.f32() * 4.0),
        (0, which) => ["a", "b"][usize::from(which - 1)].to_owned(),
        _ => {
            let mut parts = forms[random.usize(..forms.len())].split('$');
            let first = parts.next().unwrap().to_owned();
            parts.fold(first, |text, part| {
                let depth = random.u32(depth.saturating_sub(2)..depth);
                text + &random_text(random, depth) + part
            })
        }
    }
}

/// Asserts that an evaluator agrees with the reference on random formulas. It skips ill-conditioned cases, in which a
/// small rounding error changes the result a lot.
pub fn check_random_formulas(count: usize, mut run: impl FnMut(&Formula, &[[f32; 2]]) -> Vec<f32>) {
    let (mut random, mut compared) = (Rng::with_seed(2), 0);
    let arguments: Vec<[f32; 2]> = (0..40).map(|_| [0; 2].map(|_| random.f32() * 8.0 - 3.0)).collect();
    for _ in 0..count {
        let formula = Formula::parse(&random_text(&mut random, 5), PAIR).unwrap();
        for (pair, found) in arguments.iter().zip(run(&formula, &arguments)) {
            let input = |input: usize| f64::from(pair[input]);
            let exact = evaluate(&formula, &[], input)[0];
            let near = |value: f64, within: f64| (value - exact).abs() <= within * (1.0 + exact.abs());
            let is_finite =
                all_values(&formula, &[], input, |value| value).iter().all(|value| (*value as f32).is_finite());
            let mut perturb =
                |value: f64| f64::from((value + (random.f64() - 0.5) * 2e-5 * (1.0 + value.abs())) as f32);
            if is_finite
                && (0..12).all(|_| near(all_values(&formula, &[], input, &mut perturb)[formula.outputs[0]], 1e-3))
            {
                assert!(near(found.into(), 1e-3), "{} of {pair:?}: {found}, not {exact}", formula.text);
                compared += 1;
            }
        }
    }
    assert!(compared > count * 10, "only {compared} results were compared");
}
