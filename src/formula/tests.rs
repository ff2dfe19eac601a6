//! Tests the formula language's syntax and error messages, and its accuracy on the CPU.

use super::batch::LANES;
use super::cpu::Evaluator;
use super::reference::{PAIR, check_accuracy, check_random_formulas, evaluate};
use super::*;
use crate::base::limits::MAX_FORMULA_BYTES;
use crate::base::simd::Level;

pub fn on_the_cpu(level: Level) -> impl Fn(&Formula, &[[f32; 2]]) -> Vec<f32> {
    move |formula, arguments| {
        let mut evaluator = Evaluator::new(formula, level, &[], |_| None);
        let run = |pairs: &[[f32; 2]]| {
            let fill = |input: usize, row: &mut cpu::Row| {
                row.iter_mut().zip(pairs).for_each(|(lane, pair)| *lane = pair[input])
            };
            evaluator.run(pairs.len(), &|| false, fill).unwrap();
            evaluator.output(0)[..pairs.len()].to_vec()
        };
        arguments.chunks(LANES).flat_map(run).collect()
    }
}

#[test]
fn every_function_is_as_accurate_as_stated() {
    Level::available().into_iter().for_each(|level| check_accuracy(on_the_cpu(level)));
}

#[test]
fn random_formulas_agree_with_the_reference() {
    Level::available().into_iter().for_each(|level| check_random_formulas(100, on_the_cpu(level)));
}

#[test]
fn formulas_mean_what_they_do_in_python_and_c() {
    for (text, expected) in [
        ("1 + a * b ** 2", 19.0),
        ("-a^2 + 2^-1", -3.5),
        ("2 ** b ** 2", 512.0),
        ("12 / a / b - 1 - 1", 0.0),
        ("-7 // a + -7 % b", -2.0),
        ("1 < a < b", 1.0),
        ("b > a > 1 and not a == b", 1.0),
        ("a > b || 7", 1.0),
        ("a > b ? 1 : b > 5 ? 2 : 3", 3.0),
        ("1 if a < b else 2", 1.0),
        ("if(a, 5, 6) + np.where(0, 1, 2) + np.clip(9, a, b) + max(1, b, a)", 13.0),
        ("degrees(np.arctan2(a, a)) + 1_000 + .5e1", 1050.0),
        ("smoothstep(0, 4, a) + mix(a, 4, 0.25) + step(a, b) + fract(-0.25)", 4.75),
        ("\u{feff}// Title\r\nparam K = -1.5 # why\r\nlet c = a *\r\n  k\r\nc = c\r\n  + 1\r\n-c;\r\n", 2.0),
        ("let a = a + 1; let a = a × a; a − PI/π", 8.0),
    ] {
        let formula = Formula::parse(text, PAIR).unwrap();
        let parameters: Vec<f32> = formula.parameters.iter().map(|(_, default)| *default as f32).collect();
        let found = evaluate(&formula, &parameters, |input| [2.0, 3.0][input])[0];
        assert!((found - expected).abs() < 1e-5, "{text}: {found}");
    }
}

#[test]
fn colours_work_component_by_component() {
    let colour = |text| {
        let values = evaluate(&Formula::parse(text, Context::COLOR).unwrap(), &[], |input| input as f64 / 10.0);
        values.into_iter().map(|value| (value * 100.0).round()).collect::<Vec<_>>()
    };
    assert_eq!(colour("1 - pixel"), [80.0, 70.0, 60.0]);
    assert_eq!(colour("luma"), [28.0]);
    assert_eq!(colour("mix(rgb(1, 0, 0), rgb(0, 0, 1), 0.25)"), [75.0, 0.0, 25.0]);
    assert_eq!(colour("hsv(-2/3, 1, 1)"), [0.0, 100.0, 0.0]);
    assert_eq!(colour("hsv(1/12, 0.5, 0.8)"), [80.0, 60.0, 40.0]);
}

#[test]
fn a_mistake_gets_a_caret_and_advice() {
    let refusal = |text: &str| Formula::parse(text, Context::RENDER).unwrap_err().to_string();
    let expected =
        "line 2, column 5: this function is unknown; did you mean `atan2`?\n    1 + atna2(y, x)\n        ^^^^^";
    assert_eq!(refusal("# é\n1 + atna2(y, x)"), expected);
    for (text, words) in [
        ("", "is missing"),
        ("2x", "write `*`"),
        ("x(y)", "x*("),
        ("0,5", "point"),
        ("sin(0,5*x)", "decimal comma"),
        ("clamp(x, 0, 0,5)", "decimal comma"),
        ("max(x, 0,5)", "decimal comma"),
        ("sin(x", "`)` is missing"),
        ("x)", "closes nothing"),
        ("sin", "is a function"),
        ("atan(y, x)", "atan2"),
        ("let radius = 1; raduis", "did you mean `radius`"),
        ("r", "use x, y, w, h, t, n, pi"),
        ("x + 1 = 2", "`==`"),
        ("x // half", "comment starts with"),
        ("let k = 1", "result is missing"),
        ("x; y", "not used"),
        ("param k = x; k", "plain number"),
        ("ray(x, y, 1)", "must give a number"),
        ("1e39", "too large"),
        ("[x]", "round brackets"),
        (&"(".repeat(9999), "too deeply"),
        (&"-".repeat(9999), "too deeply"),
        (&"x^".repeat(9999), "too deeply"),
        (&"x?1:".repeat(9999), "too deeply"),
        (&"x+".repeat(9999), "too large"),
        (&" ".repeat(MAX_FORMULA_BYTES + 1), "too long"),
    ] {
        let message = refusal(text);
        assert!(message.contains(words) && message.len() < 400, "{text}: {message}");
    }
}

#[test]
fn no_text_makes_the_parser_panic() {
    let words: Vec<&str> =
        "x 1 .5e - ^ ( ) ( ) , ? : if else let param = ; \n # // np. π − rgb( min( sin( pixel < not é"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || (0..random.usize(..9)).map(|_| words[random.usize(..words.len())]).collect::<String>();
    let accepted = (0..20_000).filter(|_| Formula::parse(&text(), Context::COLOR).is_ok()).count();
    assert!(accepted > 100);
}

#[test]
fn every_example_suits_the_use_that_its_folder_names() {
    let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/formulas");
    for (folder, context) in [("render", Context::RENDER), ("map", Context::MAP), ("color", Context::COLOR)] {
        let files: Vec<_> = examples.join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!files.is_empty(), "{folder}");
        for file in files {
            let parsed = Formula::parse(&std::fs::read_to_string(&file).unwrap(), context);
            assert!(parsed.is_ok(), "{}: {parsed:?}", file.display());
        }
    }
}
