//! Tests loops, branches, bitwise functions, letter case and warnings, on the CPU and in the reference.

use std::io::Write;
use std::process::{Command, Stdio};

use super::batch::LoopHalt;
use super::cpu::Evaluator;
use super::integer::{self, IntegerEvaluator};
use super::random_programs::{program_inputs, random_programs};
use super::reference::{PAIR, evaluate};
use super::tests::on_the_cpu;
use super::{Context, Formula};
use crate::base::simd::Level;
use crate::testing::outside::need;

#[track_caller]
fn parse(text: &str) -> Formula {
    Formula::parse(text, PAIR).unwrap_or_else(|error| panic!("{text}\n{error}"))
}

/// Asserts a formula's value where `a` is 2 and `b` is 3, in the reference and on the CPU.
#[track_caller]
fn assert_value(text: &str, expected: f64) {
    let formula = parse(text);
    let parameters: Vec<f32> = formula.parameters.iter().map(|(_, default)| *default as f32).collect();
    let mut evaluator = Evaluator::new(&formula, Level::best(), &parameters, |input| Some([2.0, 3.0][input]));
    evaluator.run(1, &|| false, |_, _| {}).unwrap();
    for found in [evaluate(&formula, &parameters, |input| [2.0, 3.0][input])[0], evaluator.output(0)[0].into()] {
        assert!((found - expected).abs() < 1e-5 || (found.is_nan() && expected.is_nan()), "{text}: {found}");
    }
}

#[test]
fn random_programs_agree_with_a_plain_interpreter() {
    let inputs = program_inputs();
    let reals: Vec<_> = inputs.iter().map(|pair| pair.map(|value| value as f32)).collect();
    for program in random_programs(150) {
        let [formula, braced] = program.texts.each_ref().map(|text| parse(text));
        let text = &formula.text;
        assert_eq!((&formula.nodes, &formula.steps), (&braced.nodes, &braced.steps), "{text}");
        let plain = inputs.iter().map(|pair| evaluate(&formula, &[], |input| pair[input] as f64)[0] as i64);
        assert_eq!(plain.collect::<Vec<_>>(), program.results, "{text}");
        for level in Level::available() {
            let found = on_the_cpu(level)(&formula, &reals);
            assert!(found.iter().zip(&program.results).all(|(found, exact)| *found == *exact as f32), "{text}");
        }
        let mut evaluator = IntegerEvaluator::new(&formula, Level::best());
        let fill =
            |input: usize, row: &mut [i64; _]| row.iter_mut().zip(&inputs).for_each(|(lane, pair)| *lane = pair[input]);
        evaluator.run(inputs.len(), &|| false, fill).unwrap();
        assert_eq!(evaluator.output().values[..inputs.len()], program.results, "{text}");
        assert!(evaluator.output().faults[..inputs.len()].iter().all(|fault| *fault == 0), "{text}");
    }
}

#[test]
fn random_programs_mean_what_they_do_in_python() {
    let python = Command::new("python3").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let Some(mut python) = need("python", python.ok()) else { return };
    let (mut script, mut expected) = ("from operator import xor as bitxor\n".to_owned(), String::new());
    for program in random_programs(150) {
        let body = program.texts[0].replace('\n', "\n ");
        script +=
            &format!("def f(a, b):\n {body}\n return result\nprint([f(*pair) for pair in {:?}])\n", program_inputs());
        expected += &format!("{:?}\n", program.results);
    }
    python.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert!(python.wait_with_output().unwrap().stdout == expected.as_bytes());
}

#[test]
fn blocks_may_be_written_in_many_ways() {
    for (text, expected) in [
        ("s = 0; for i in range(5) { s += i } s", 10.0),
        ("s = 0; for i in range(5) { s += i }; -s", -10.0),
        ("s = 0\r\nFor i In Range(a, 9, b)\r\n{\r\n\ts += i\r\n}\r\ns", 15.0),
        ("s = 0\nfor i in range(3): s += 1; s *= 2\ns", 14.0),
        ("s = 0\nfor i in range(9):\n\tif i == b: break\n\n# why\n\ts += i\n\t\t+ 1\n- s", -6.0),
        ("for i in range(3):\n        a *= 2\n    b = max(a,\n  b)\n    b", 16.0),
        ("s = 1\nwhile True:\n  s = s > 9 ? s : 2*s\n  if s > 9 ? 1 : 0:\n    break\nif(s, s, 0)", 16.0),
        ("while (a < 50) { a **= 2 } a", 256.0),
        ("if a > b { v = 1 } else if a == b { v = 2 } else { v = 3 } v", 3.0),
        ("if a > b: v = 1\nelif a < b: v = 2\nelse: v = 3\nv", 2.0),
        ("for i in range(9): if i*i > 20: break\ni", 5.0),
        ("s = 0; for v in np.arange(0, 1, 0.25) { s += v } s", 1.5),
        ("p, q = 0, 1; for _ in range(10) { p, q = q, p + q } p", 55.0),
        ("for _ in range(3) { a, b = b, a } a - b", 1.0),
        ("p = q = 7; p //= 2; q %= 4; p -= 1; q /= 2; p ^= 3; p + q", 9.5),
        ("for i in range(9) { if i % 4 == 1 { found = i } } found", 5.0),
        ("for i in range(3) { for j in range(2 - i) { last = 10*i + j } } last", 10.0),
        ("for i in range(3) { if i == 1 { break }\n v = i + 7 } v", 7.0),
        ("for i in range(b) { b += 1; i = 9 } b", 6.0),
        ("if a > b { while 1 { } } 4", 4.0),
        ("for i in range(0) { } i", f64::NAN),
        ("if a > b { v = 1 } v", f64::NAN),
    ] {
        assert_value(text, expected);
    }
    let text = "c = rgb(0, 0, 1); for i in range(2) { c += pixel; d = c; if i { d = 2*d } } d";
    assert_eq!(evaluate(&Formula::parse(text, Context::COLOR).unwrap(), &[], |input| input as f64), [8.0, 12.0, 18.0]);
}

#[test]
fn stored_formulas_keep_their_meaning() {
    let words = "for while in range break continue elif pass true false int float bitand shl def import return xor";
    for word in words.split(' ') {
        assert_value(&format!("{word} = 4\n{word}"), 4.0);
        assert_value(&format!("param {word} = 4; let c = {word}\n{word} - 1 if c else {word}"), 3.0);
        assert_value(&format!("{word} = 4\n{word} ? {word}\n : 1"), 4.0);
        assert_value(&format!("{word} = 4; for i in range(2) {{ {word} += 1 }} {word}"), 6.0);
    }
    for (text, expected) in [
        ("a ^ b + (a & 4) + (0 | b) + ~a", 10.0),
        ("a ? 5\nif b\nelse 6 : 7", 5.0),
        ("c = 1\n      d = 2\n  c + d", 3.0),
        ("param Gain = 2; GAIN * gain * A", 8.0),
        ("Size = 1; SIZE = 5; size", 5.0),
        ("A = 7; a + SIN(0) + Pi - PI", 7.0),
    ] {
        assert_value(text, expected);
    }
}

#[test]
fn a_name_in_the_exact_case_wins() {
    assert_value("r = hypot(4, b); R = 100; r/R", 0.05);
    assert_value("B = 100; A = 1; b/B + a*A", 2.03);
    assert_value("param R = 100; r = 5; r/R", 0.05);
    assert_value("N = 4; s = 0; for n in range(N) { s += n*N } s", 24.0);
    assert_eq!(parse("param R = 100; R").parameters, [("r".to_owned(), 100.0)]);
}

#[test]
fn bitwise_functions_and_casts_work_as_in_python() {
    for (text, expected) in [
        ("bitand(0xF0, 0b11_0000, 255) + np.bitwise_or(1, 4) + bitxor(6, b)", 58.0),
        ("bitand(-1.9, 7.9) + bitnot(a)", 4.0),
        ("shl(b, 40) / 2**40 + shr(-7, 1) + shr(-1, 1000) + shl(0, 1000)", -2.0),
        ("bitand(2**40 + 2**20, 2**21 - 1) / 2**20", 1.0),
        ("shl(1, -1)", f64::NAN),
        ("bitor(2**63, 0)", f64::NAN),
        ("int(25/10) % 2 + int(-2.7) + float(b) + bool(-4) + np.uint8(258)", 4.0),
        (
            "fmod(-7, b) + floor_divide(7, a) + isfinite(inf) + logical_and(a, b) + logical_or(0, b) + logical_not(a)",
            4.0,
        ),
    ] {
        assert_value(text, expected);
    }
}

#[test]
fn a_mistake_in_a_block_or_a_foreign_word_gets_advice() {
    for (text, words) in [
        ("for i in range(3)\n  s = 1\ns", "`for i in range(8) { s += i }`"),
        ("while x < 3\n  x += 1\nx", "`while s < 8 { s += 1 }`"),
        ("if x > 3\n  x = 1\nx", "`if c { v = a } else { v = b }`"),
        ("for (i = 0; i < 3; i += 1) { x += 1 } x", "as in `for i in range(8)`"),
        ("max(i for i in range(3))", "this name is unknown"),
        ("def f(x):\n    return x\nf(x)", "defines no functions"),
        ("def f(x):\n    'Why.'\n    return x", "defines no functions"),
        ("f = lambda v: v\nf(x)", "defines no functions"),
        ("import numpy as np\nnp.sin(x)", "imports nothing"),
        ("from os.path import join", "imports nothing"),
        ("return x", "the last line is the result"),
        ("float k = 1; k", "`float` cannot stand here; a name needs no type"),
        ("x xor y", "bitxor"),
        ("x >> 2", "shr(a, bits)"),
        ("for i in range(3): x += i; x", "only braces can end a block"),
        ("for i in range(3) { x += i }", "result is missing"),
        ("for i in range(3):\nx += i\nx", "indent the lines"),
        ("k = 0\nfor i in range(3):\n    x += i\n  y += i\nx", "indentation matches no block"),
        ("k = 0\nif x: k = 1\n    k = 2\nk", "indentation matches no block"),
        ("for i in range(3) { s += i } s", "as in `s = 0`"),
        ("for i in range(1, 2, 0) { } x", "step is 0"),
        ("for i in range(1, 2, 3, 4) { } x", "at most"),
        ("for i in range(3) { x += 1 } else { x = 0 } x", "follows no block of an `if`"),
        ("if x { break } x", "outside any"),
        ("if x { param k = 1 } x", "move it to the top"),
        ("if rgb(x, y, 1) { } x", "a condition is a number"),
        ("c = 0; while x { c += rgb(1, 1, 1) } c", "starts as a number"),
        ("x, y = 1, 2, 3; x", "there are 2 and 3"),
        ("x, y += 1; x", "takes one name"),
        ("while x { x = 0; x", "never closed"),
        ("x }", "closes nothing"),
        ("{x}", "round brackets"),
        ("param k = 1; param K = 2; k", "more than case"),
        (&format!("{}x", "if x {} ".repeat(999)), "too many blocks"),
        (&format!("{}x = 1\nx", "while x: ".repeat(999)), "too deeply"),
        (&format!("if x {{ {} }} x", (0..3000).map(|at| format!("v{at} = 1;")).collect::<String>()), "too large"),
    ] {
        let message = Formula::parse(text, Context::RENDER).unwrap_err().to_string();
        assert!(message.contains(words) && message.len() < 400, "{text:.80}: {message}");
    }
}

#[test]
fn no_block_makes_the_parser_or_the_evaluator_panic() {
    let words: Vec<&str> =
        "for i in range(x):|while x {|if y:|elif x:|else|:|:\n  |\n|\n  |{|}|{ }|;|break|continue|i|x += 1|\
                            x, i = i, x|i = pixel|i = 1|;x|\nx|?|(|)"
            .split('|')
            .collect();
    let (mut random, mut with_loops) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..10_000 {
        let text: String =
            (0..random.usize(..7)).map(|_| words[random.usize(..words.len())].to_owned() + " ").collect();
        let text = if random.bool() { format!("{text}\nx") } else { format!("while y {{ {text} }} x") };
        let Ok(formula) = Formula::parse(&text, Context::COLOR) else { continue };
        let formula = formula.with_max_iterations(9);
        let _ = Evaluator::new(&formula, Level::best(), &[], |_| None).run(1, &|| false, |_, row| row.fill(1.0));
        with_loops += usize::from(formula.has_loops());
    }
    assert!(with_loops > 50, "{with_loops}");
}

#[test]
fn the_first_lane_past_the_limit_is_reported_with_the_loop_to_blame() {
    let long_body = "b = sin(b); ".repeat(70);
    for (text, expected) in [
        ("for i in range(a) { } 1", Some((101, 0))),
        ("for i in range(min(a, 100)) { } 1", None),
        ("for i in range(50) { } for i in range(a) { } 1", Some((51, 1))),
        ("for i in range(3) { while a == 7 { } } 1", Some((7, 1))),
        ("while a == 7 { for i in range(9) { } } 1", Some((7, 0))),
        ("for i in range(2) { while a == 9 - 5*i { } } 1", Some((4, 1))),
        ("for i in range(0, 1, a != 40) { } 1", Some((40, 0))),
        ("while a >= 200 { } 1", None),
        (&format!("for i in range(a) {{ {long_body} }} b"), Some((51, 0))),
    ] {
        let formula = parse(text).with_max_iterations(100);
        let expected = expected.map(|(lane, culprit)| LoopHalt::Overrun { lane, culprit });
        let mut evaluator = Evaluator::new(&formula, Level::best(), &[], |_| None);
        let ended = evaluator.run(200, &|| false, |_, row| *row = std::array::from_fn(|lane| lane as f32));
        assert_eq!(ended.err(), expected, "{text}");
        let mut evaluator = IntegerEvaluator::new(&formula, Level::best());
        let ended = evaluator.run(200, &|| false, |_, row| *row = std::array::from_fn(|lane| lane as i64));
        assert_eq!(ended.err(), expected, "{text}");
    }
    let endless = parse("while 1 { } 1");
    let ended = Evaluator::new(&endless, Level::best(), &[], |_| None).run(1, &|| true, |_, _| {});
    assert_eq!(ended, Err(LoopHalt::Interrupted));
}

#[test]
fn an_integer_fault_counts_only_where_its_statement_runs() {
    for (text, expected) in [
        ("q = 7; if b != 0 { q = a // b } q", Ok(7)),
        ("for i in range(3) { if b == 0 { continue } a //= b } a", Ok(5)),
        ("if b { while a // b { a -= 1 } } a", Ok(5)),
        ("while 1 { if b == 0 { break } while a % b { } } a", Ok(5)),
        ("for i in range(3) { a //= i } a", Err("column 23: this divides by zero")),
        ("while a // b { } 1", Err("divides by zero")),
        ("while a > 0 { a *= 2 } 1", Err("column 17: this overflows")),
        ("while 1 { for i in range(a // b) { } } 1", Err("divides by zero")),
        ("for i in range(b) { } i", Err("skips the only assignment")),
        ("shl(a, b - 1)", Err("negative count")),
        ("shl(a, 61)", Err("overflows")),
        ("a = 1\nwhile a { } a", Err("line 2, column 1: this loop does not end within the limit of 100 iterations")),
    ] {
        let found = integer::explain(&parse(text).with_max_iterations(100), &[5, 0]).map_err(|error| error.to_string());
        match expected {
            Ok(value) => assert_eq!(found, Ok(value), "{text}"),
            Err(words) => assert!(found.as_ref().is_err_and(|message| message.contains(words)), "{text}: {found:?}"),
        }
    }
}

#[test]
fn likely_mistakes_get_one_warning_of_each_kind() {
    for (text, expected) in [
        ("((x ^ y) & 255)/255", &["bitxor(a, b)", "bitand(a, b)"][..]),
        ("((x // 8 ^ 255) + (floor(y/2) ^ x))/255", &["bitxor"]),
        ("(x | y)/w", &["bitor"]),
        ("~x/w", &["bitnot"]),
        ("s = 0; for i in range(8) { s += i & 1 } s/8", &["bitand"]),
        ("d = hypot(x, y); D = 2000; d/D", &["`d` and `D` are two names"]),
        ("S = 0; for i in range(3) { s += 1 } S", &["`S` and `s` are two names"]),
        ("T = 20; t/T", &["`t` and `T` are two names"]),
        ("W = 2000; x/w", &["hides the built-in `w`"]),
        ("luma > 128", &["not to 255"]),
        ("(255 - pixel)/255", &["not to 255"]),
        ("x % 256", &["divide the result by 255"]),
        ("128 + 127*sin(x/9 + t)", &["divide the result by 255"]),
        ("rgb(255, 128, 0)", &["reach 255"]),
        ("255*pixel", &["divide the result by 255"]),
        ("for i in range(100) { if i > x { break } } i", &["reach 99"]),
        ("param k = 3; (x^2 + y^k + 2^(x % 3) + (x/w)^(y/h) + x**(y % 2))/1e10", &[]),
        ("(x > 1) & (y > 1) | ~(x == y) and 7", &[]),
        ("N = 4; for n in range(N) { r *= n/N } r", &[]),
        ("8*pixel", &[]),
        ("1/hypot(x - w/2, y - h/2)", &[]),
        ("while 1 { } 255", &[]),
    ] {
        let formula = Formula::parse(text, Context::COLOR).unwrap();
        let found: Vec<_> =
            formula.warnings.iter().cloned().chain(formula.exposure_hint(&[3.0], [640.0, 480.0])).collect();
        let is_right =
            found.len() == expected.len() && found.iter().zip(expected).all(|(all, words)| all.contains(words));
        assert!(is_right, "{text}: {found:?}");
    }
}
