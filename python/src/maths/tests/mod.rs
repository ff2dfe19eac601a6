//! Checks the functions and their PTX against the standard library. python/tests/test_accuracy.py is more exacting.

mod interpreter;

use std::f64::consts::{FRAC_PI_2, LN_2};
use std::process::Command;

use super::{Call, Function};
use interpreter::Program;

/// Returns pairs of arguments that the precision can hold: all pairs of special values, and then random ones.
fn arguments(function: Function, is_double: bool) -> (Vec<f64>, Vec<f64>) {
    let ends = if is_double { [5e-324, f64::MIN_POSITIVE, f64::MAX] } else { [1e-45, 1.2e-38, f32::MAX.into()] };
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN].into_iter().chain(ends).flat_map(|x| [x, -x]);
    let mut pairs: Vec<_> = special.clone().flat_map(|a| special.clone().map(move |b| (a, b))).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = || match random.u32(0..7) {
        0 if is_double => f64::from_bits(random.u64(..)),
        0 => f32::from_bits(random.u32(..)).into(),
        1 => (random.f64() * 50.0).exp2().round() * FRAC_PI_2,
        2 => 1.0 + (random.f64() - 0.5) * (random.f64() * -50.0).exp2(),
        kind => (random.f64() * 2.0 - 1.0) * [1.0, 8.0, 100.0, 750.0][kind as usize - 3],
    };
    pairs.resize_with(4096, || (number(), number()));
    let held = |x: f64| if is_double { x } else { f64::from(x as f32) };
    let second = |b: f64| if function == Function::Ldexp { f64::from(b as i16) } else { held(b) };
    pairs.into_iter().map(|(a, b)| (held(a), second(b))).unzip()
}

fn on_cpu(function: Function, is_double: bool, a: &[f64], b: &[f64]) -> Vec<f64> {
    if is_double {
        let mut out = vec![0.0; a.len()];
        function.apply_f64(a, b, &mut out);
        return out;
    }
    let [a, b] = [a, b].map(|values| values.iter().map(|&x| x as f32).collect::<Vec<_>>());
    let mut out = vec![0.0; a.len()];
    function.apply_f32(&a, &b, &mut out);
    out.into_iter().map(f64::from).collect()
}

fn as_ptx(function: Function, is_double: bool, a: &[f64], b: &[f64]) -> Vec<f64> {
    let (mut program, mut random) = (Program::new(function, is_double), fastrand::Rng::with_seed(2));
    a.iter().zip(b).map(|(&a, &b)| program.run(a, b, &mut random)).collect()
}

/// Returns the standard library's result, if it has an accurate one.
fn reference(function: Function, a: f64, b: f64) -> Option<f64> {
    Some(match function {
        Function::Sin => a.sin(),
        Function::Cos => a.cos(),
        Function::Tan => a.tan(),
        Function::Arcsin => a.asin(),
        Function::Arccos => a.acos(),
        Function::Arctan => a.atan(),
        Function::Arctan2 => a.atan2(b),
        Function::Sinh => a.sinh(),
        Function::Cosh => a.cosh(),
        Function::Tanh => a.tanh(),
        Function::Arcsinh | Function::Arccosh if a > 1e300 => a.ln() + LN_2,
        Function::Arcsinh if a > -1e300 => a.asinh(),
        Function::Arccosh if !(1.0..2.0).contains(&a) => a.acosh(),
        Function::Arctanh => a.abs().atanh().copysign(a),
        Function::Exp => a.exp(),
        Function::Exp2 => a.exp2(),
        Function::Expm1 => a.exp_m1(),
        Function::Log => a.ln(),
        Function::Log2 => a.log2(),
        Function::Log10 => a.log10(),
        Function::Log1p => a.ln_1p(),
        Function::Cbrt => a.cbrt(),
        Function::Hypot => a.hypot(b),
        Function::Power => a.powf(b),
        Function::Fmod => a % b,
        _ => return None,
    })
}

/// Counts the steps from one number to another, once both are rounded to the precision.
fn distance(got: f64, want: f64, is_double: bool) -> u64 {
    match (got.is_nan(), want.is_nan()) {
        (true, true) => 0,
        (false, false) if is_double => got.to_bits().abs_diff(want.to_bits()),
        (false, false) => (got as f32).to_bits().abs_diff((want as f32).to_bits()).into(),
        _ => u64::MAX,
    }
}

fn cases() -> impl Iterator<Item = (Function, bool)> {
    Function::ALL.iter().flat_map(|&function| [(function, false), (function, true)])
}

#[test]
fn both_backends_agree_with_the_standard_library() {
    for (function, is_double) in cases() {
        let (a, b) = arguments(function, is_double);
        for results in [on_cpu(function, is_double, &a, &b), as_ptx(function, is_double, &a, &b)] {
            for ((&a, &b), got) in a.iter().zip(&b).zip(results) {
                let Some(want) = reference(function, a, b) else { continue };
                let limit = if function == Function::Fmod { 0 } else { 4 };
                assert!(distance(got, want, is_double) <= limit, "{function:?}({a:e}, {b:e}) = {got:e}, not {want:e}");
            }
        }
    }
}

#[test]
fn the_ptx_agrees_with_the_cpu() {
    for (function, is_double) in cases() {
        let (a, b) = arguments(function, is_double);
        let (cpu, ptx) = (on_cpu(function, is_double, &a, &b), as_ptx(function, is_double, &a, &b));
        for (((a, b), want), got) in a.iter().zip(&b).zip(cpu).zip(ptx) {
            assert!(distance(got, want, is_double) <= 2, "{function:?}({a:e}, {b:e}) = {got:e}, not {want:e}");
        }
    }
}

#[test]
fn every_function_assembles_twice_in_one_kernel() {
    let Some(ptxas) = std::env::var_os("WARPLINE_TEST_PTXAS") else {
        let required = std::env::var("WARPLINE_TEST_REQUIRE").unwrap_or_default();
        assert!(!required.split(',').any(|word| word == "ptxas"), "this test needs ptxas, which is missing");
        return eprintln!("skipped: needs ptxas");
    };
    let mut module = String::from(".version 6.3\n.target sm_53\n.address_size 64\n");
    for (function, is_double) in cases() {
        let kind = if is_double { "f64" } else { "f32" };
        module += &function.ptx_declarations(is_double).concat();
        let call = |result| Call { arguments: ["%a", "%b"][..function.arity()].into(), result };
        module += &format!(
            ".visible .entry {function:?}_{kind}(.param .u64 data)\n{{\n.reg .u64 %data;\n.reg .{kind} %a, %b;\n\
             ld.param.u64 %data, [data];\nld.global.v2.{kind} {{%a, %b}}, [%data];\n{}\
             st.global.{kind} [%data], %a;\nret;\n}}\n",
            function.ptx(is_double, &[call("%a"), call("%b")]).repeat(2)
        );
    }
    let source = std::env::temp_dir().join(format!("warpline-maths-{}.ptx", std::process::id()));
    let binary = source.with_extension("cubin");
    std::fs::write(&source, module).unwrap();
    let outputs = ["sm_53", "sm_72"]
        .map(|chip| Command::new(&ptxas).args(["-Werror", "-arch", chip, "-o"]).args([&binary, &source]).output());
    let _ = [source, binary].map(std::fs::remove_file);
    for output in outputs.map(Result::unwrap) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
