//! Tests of the PTX of formulas with loops. It is assembled wherever ptxas is installed, and run on a real GPU.

use std::process::Command;

use super::map::ptx as map_ptx;
use crate::arrays;
use crate::backend::gpu::formula_kernel;
use crate::backend::gpu::formula_tests::real_gpu;
use crate::backend::{Backend, Effects, FormulaOutput, Job};
use crate::base::element::Type;
use crate::formula::map::Map;
use crate::formula::random_programs::{program_inputs, random_programs};
use crate::formula::{Context, Formula};
use crate::media::frame::{Frame, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::testing::conformance::{bind_formula, conformance_tests};
use crate::testing::outside::need;

conformance_tests!(
    real_gpu().into_iter();
    loops_give_each_pixel_its_own_result,
    an_endless_loop_fails_its_picture_and_is_named,
    slow_loops_end_at_the_time_limit_or_on_request
);

type ExactResult = fn(i128, i128) -> Option<i128>;

const BITWISE: [(&str, ExactResult); 6] = [
    ("bitand(a, b)", |a, b| Some(a & b)),
    ("bitor(a, b)", |a, b| Some(a | b)),
    ("bitxor(a, b)", |a, b| Some(a ^ b)),
    ("bitnot(a)", |a, _| Some(!a)),
    ("shl(a, b)", |a, b| (b >= 0).then(|| a << b.min(64))),
    ("shr(a, b)", |a, b| (b >= 0).then(|| a >> b.min(64))),
];

/// Returns the CPU, and any real GPU.
fn array_backends() -> impl Iterator<Item = arrays::Backend> {
    [arrays::Backend::cpu()].into_iter().chain(real_gpu().map(|_| arrays::Backend::cuda(0).unwrap()))
}

#[test]
fn random_programs_map_arrays_exactly() {
    for backend in array_backends() {
        let column = |input: usize| program_inputs().iter().map(|pair| pair[input]).collect::<Vec<_>>();
        let [a, b] = [0, 1].map(|input| backend.upload(&column(input)).unwrap());
        let [real_a, real_b] = [&a, &b].map(|array| array.convert::<f32>().unwrap());
        for program in random_programs(40) {
            let text = &program.texts[0];
            assert_eq!(a.map_with(&b, text).unwrap().download().unwrap(), program.results, "{text}");
            let reals = real_a.map_with(&real_b, text).unwrap().convert::<i64>().unwrap();
            assert_eq!(reals.download().unwrap(), program.results, "{text}");
        }
    }
}

#[test]
fn bitwise_functions_of_integers_are_exact_or_refused() {
    let edges = [i64::MIN, -(1 << 32), -7, -1, 0, 1, 62, 63, 64, 1 << 32, i64::MAX];
    for (backend, (text, reference)) in array_backends().flat_map(|backend| BITWISE.map(|case| (backend.clone(), case)))
    {
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            let found = backend.upload(&[a]).unwrap().map_with(&backend.upload(&[b]).unwrap(), text);
            let exact = reference(a.into(), b.into()).and_then(|exact| i64::try_from(exact).ok());
            assert_eq!(found.ok().map(|found| found.download().unwrap()[0]), exact, "{text} for {a} and {b}");
        }
    }
}

#[test]
fn a_map_with_loops_reports_its_first_failure() {
    const LEN: usize = 300_000;
    for backend in array_backends() {
        let zeros = backend.zeros::<i32>(LEN).unwrap();
        let sums = zeros.map("for k in range(i % 4) { a += i } a").unwrap().download().unwrap();
        assert!(sums.into_iter().eq((0..LEN as i32).map(|i| i % 4 * i)));
        let error = zeros.map("while a // (i < 270000) { } 1").unwrap_err().to_string();
        assert!(error.contains("element 270000 (a = 0): line 1, column 9: this divides by zero"), "{error}");
    }
}

#[test]
fn an_endless_map_is_refused_on_the_gpu() {
    let Some(gpu) = array_backends().nth(1) else { return };
    let (text, zeros) = ("for k in range(2) { while i >= 300001 { } } a", gpu.zeros::<i32>(1 << 26).unwrap());
    for error in [zeros.map(text).unwrap_err(), zeros.convert::<f32>().unwrap().map(text).unwrap_err()] {
        let error = error.to_string();
        assert!(error.contains("element 300001 ") && error.contains("column 21: this loop does not end"), "{error}");
    }
}

#[test]
fn a_picture_that_takes_several_launches_is_whole() {
    let Some(mut gpu) = real_gpu() else { return };
    let mut frame = Frame::new(Encoding::Rgb.layout(Size::new(1, 1)), vec![0; 3].into());
    let job = Job { mapping: Mapping::whole_frame(frame.layout.size, Size::new(2000, 1000)), encoding: Encoding::Rgb };
    // The work doubles until it is far more than one launch's slice of time.
    for (round, count) in (10..=20).map(|power| 1 << power).enumerate() {
        let text = "param k = 0; param c = 0; s = x + y + k; for i in range(c) { s = (s + 1) % 256 } s/255";
        let mut color = bind_formula(text, Context::RENDER, &job.mapping).unwrap();
        color.parameters[..2].copy_from_slice(&[round as f32, count as f32]);
        let (effects, start) = (Effects { color: Some(color), ..Effects::default() }, std::time::Instant::now());
        let picture = gpu.render_with_effects(&mut frame, &job, &effects).unwrap();
        let (time, mut reds) = (start.elapsed(), picture.bytes().iter().step_by(3).enumerate());
        assert!(reds.all(|(at, red)| *red == (at % 2000 + at / 2000 + round) as u8), "{count} iterations");
        if round > 0 && time.as_millis() > 500 {
            break;
        }
    }
}

#[test]
fn loops_and_bitwise_functions_assemble_for_the_jetsons() {
    let Some(ptxas) = need("ptxas", std::env::var_os("WARPLINE_TEST_PTXAS")) else { return };
    let bitwise = BITWISE.map(|(text, _)| text).join(" + ");
    let texts = random_programs(4).map(|program| program.texts[0].clone());
    let folder = tempfile::tempdir().unwrap();
    for text in texts.chain([format!("while a {{ for k in range(b) {{ a = {bitwise} }} }} k")]) {
        let picture = Formula::parse(&format!("a, b = x, luma\n{text}"), Context::COLOR).unwrap();
        let maps = [Type::F32, Type::I32].map(|element| map_ptx(&Map::parse(&text, 2, element, element).unwrap()));
        for ptx in maps.into_iter().chain([formula_kernel::ptx(&picture, FormulaOutput::Rgb)]) {
            std::fs::write(folder.path().join("loop.ptx"), ptx).unwrap();
            for chip in ["sm_53", "sm_72"] {
                let mut ptxas = Command::new(&ptxas);
                let output = ptxas.args(["-Werror", "-arch", chip, "loop.ptx"]).current_dir(&folder).output().unwrap();
                assert!(output.status.success(), "{text}: {}", String::from_utf8_lossy(&output.stderr));
            }
        }
    }
}
