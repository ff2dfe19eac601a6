//! Checks that one view's slow formula, refused formula or lack of memory does not affect the other views.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{DeviceMemory, Module};
use super::formula_cache::MAX_UNHELD_KERNELS;
use super::formula_tests::real_gpu;
use super::tests::gpu;
use super::{GpuBackend, GpuOptions, formula_kernel};
use crate::backend::stats::{Decay, MotionState};
use crate::backend::{Backend, BoundFormula, Effects, FormulaOutput, Job};
use crate::base::error::{Error, ErrorKind, Result};
use crate::formula::{Context, Formula};
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::{Encoding, Picture};
use crate::testing::conformance::{fisheye, view};
use crate::testing::outside::need;
use crate::testing::pictures::scene;

const FRAME: Size = Size::new(64, 64);
const SMALL: Size = Size::new(48, 32);
const JPEG: Encoding = Encoding::Jpeg { quality: 85 };
const ENCODINGS: [Encoding; 4] = [JPEG, Encoding::Yuv420, Encoding::Nv12, Encoding::Rgb];

/// Runs the calling test again in a child process that has these variables. Returns true only in that child.
fn is_in_own_process(variables: &[(&str, &str)]) -> bool {
    const MARKER: &str = "WARPLINE_TEST_OWN_PROCESS";
    if std::env::var_os(MARKER).is_some() {
        return true;
    }
    let (runner, tests) = (std::env::var("WARPLINE_TEST_RUNNER").unwrap_or_default(), std::env::current_exe().unwrap());
    let mut words = runner.split_whitespace().chain(tests.to_str());
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--nocapture", "--exact", std::thread::current().name().unwrap()]);
    let output = command.env(MARKER, "1").envs(variables.iter().copied()).output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(said.contains("1 passed") && !said.contains("simulated Xavier:"), "{said}");
    false
}

/// The simulator takes its settings from the environment, so a test that needs one runs in its own process.
fn simulated_with(setting: &str, value: &str) -> Option<GpuBackend> {
    let driver = format!("{}/11.4", need("simulator", std::env::var("WARPLINE_TEST_SIMULATOR").ok())?);
    let is_child = is_in_own_process(&[("LD_LIBRARY_PATH", &driver), (setting, value)]);
    is_child.then(|| GpuBackend::open(&GpuOptions::default()).unwrap())
}

fn frame() -> Frame {
    scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 1)
}

fn job(size: Size, encoding: Encoding) -> Job {
    Job { mapping: view(fisheye(FRAME, 190.0), FRAME, size, 90.0, [10.0, 0.0, 0.0]), encoding }
}

fn plain(gpu: &mut GpuBackend, frame: &mut Frame, job: Job) -> Result<Picture> {
    let mut pictures = Vec::new();
    gpu.render(frame, &[job], &mut pictures).map(|()| pictures.remove(0))
}

fn formula(text: &str) -> Arc<Formula> {
    Arc::new(Formula::parse(text, Context::COLOR).unwrap())
}

fn coloured(gpu: &mut GpuBackend, text: &str, job: Job) -> Result<Picture> {
    let color = Some(BoundFormula::new(formula(text), [], &job.mapping, 0.0, 0));
    gpu.render_with_effects(&mut frame(), &job, &Effects { color, ..Effects::default() })
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error: Error = result.map(drop).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

/// Renders plain frames while `compile` runs on another thread. Returns the longest frame and the whole time.
fn render_during(gpu: &mut GpuBackend, compile: impl FnOnce() + Send) -> (Duration, Duration) {
    let (mut frame, job, mut longest) = (frame(), job(SMALL, JPEG), Duration::ZERO);
    plain(gpu, &mut frame, job).unwrap();
    let start = Instant::now();
    std::thread::scope(|scope| {
        let compiler = scope.spawn(compile);
        while !compiler.is_finished() {
            let start = Instant::now();
            plain(gpu, &mut frame, job).unwrap();
            longest = longest.max(start.elapsed());
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    (longest, start.elapsed())
}

#[test]
fn frames_flow_while_a_real_driver_compiles_a_large_formula() {
    // Other tests load modules, and a load that waits for the compiler holds up every launch in the process.
    let Some(mut gpu) = real_gpu().filter(|_| is_in_own_process(&[])) else { return };
    // The random constant keeps the formula out of the driver's cache on disk.
    let unseen = || {
        let steps: String = (1..=200).map(|i| format!("let v{i} = atan2(sin(v{}), y + {i}) ** x; ", i - 1)).collect();
        formula(&format!("let v0 = x * {}; {steps} rgb(v200, v199, v198)", 1.0 + fastrand::f64()))
    };
    let (compiler, device) = (gpu.formula_compiler().unwrap(), gpu.renderer.device.clone());
    let (longest, whole) = render_during(&mut gpu, || drop(compiler.compile(&unseen()).unwrap()));
    eprintln!("compiled, then loaded: the longest frame took {longest:?} during {whole:?}");
    let ptx = formula_kernel::ptx(&unseen(), FormulaOutput::Rgb);
    let direct = render_during(&mut gpu, || drop(Module::load_directly(&device, ptx.as_bytes()).unwrap()));
    eprintln!("for comparison, loaded as PTX: the longest frame took {:?} during {:?}", direct.0, direct.1);
    assert!(longest < whole / 2);
}

#[test]
fn frames_flow_while_a_slow_driver_compiles() {
    let Some(mut gpu) = simulated_with("XAVIER_SIM_JIT_SECONDS", "3") else { return };
    let compiler = gpu.formula_compiler().unwrap();
    let (longest, whole) = render_during(&mut gpu, || drop(compiler.compile(&formula("1 - pixel")).unwrap()));
    assert!(whole >= Duration::from_secs(3) && longest < whole / 2, "{longest:?} of {whole:?}");
}

#[test]
fn a_held_formula_is_never_compiled_again_and_an_unheld_one_is_evicted() {
    let Some(mut gpu) = gpu() else { return };
    let (compiler, cache) = (gpu.formula_compiler().unwrap(), gpu.renderer.formulas.clone());
    let kernel = |text, output| Arc::downgrade(&cache.get(&formula(text), output).unwrap());
    let _held = compiler.compile(&formula("x / w")).unwrap();
    let held = [FormulaOutput::Grey, FormulaOutput::Rgb].map(|output| kernel("x / w", output));
    assert!(held.iter().all(|kernel| kernel.strong_count() == 2), "the handle holds both forms");
    let unheld = kernel("y / h", FormulaOutput::Grey);
    for index in 0..=MAX_UNHELD_KERNELS {
        compiler.compile(&formula(&format!("pixel * {index}"))).unwrap();
    }
    gpu.release_spare_memory();
    for encoding in ENCODINGS {
        coloured(&mut gpu, "x / w", job(SMALL, encoding)).unwrap();
    }
    assert!(held[0].ptr_eq(&kernel("x / w", FormulaOutput::Grey)));
    assert!(held[1].ptr_eq(&kernel("x / w", FormulaOutput::Rgb)));
    assert_eq!(unheld.strong_count(), 0);
}

#[test]
fn a_refused_formula_fails_alone() {
    let Some(mut gpu) = simulated_with("XAVIER_SIM_FAULT", "no-jit") else { return };
    let compiled = gpu.formula_compiler().unwrap().compile(&formula("1 - pixel"));
    assert_fails(compiled, ErrorKind::Failed, "the driver cannot compile a formula");
    assert_fails(coloured(&mut gpu, "1 - pixel", job(SMALL, JPEG)), ErrorKind::Failed, "error 221");
    plain(&mut gpu, &mut frame(), job(SMALL, JPEG)).unwrap();
}

#[test]
fn a_view_without_memory_fails_alone_and_keeps_none() {
    let Some(mut gpu) = simulated_with("XAVIER_SIM_MEMORY_MIB", "4") else { return };
    let (mut frame, small, huge) = (frame(), job(SMALL, JPEG), Size::new(4000, 4000));
    let first = plain(&mut gpu, &mut frame, small).unwrap();
    let (expected, address) = (first.bytes().to_vec(), first.bytes().as_ptr());
    drop(first);
    let mut check = |attempt: &dyn Fn(&mut GpuBackend, &mut Frame) -> Result<()>| {
        assert_fails(attempt(&mut gpu, &mut frame), ErrorKind::Failed, "out of GPU memory");
        gpu.release_spare_memory();
        DeviceMemory::new(&gpu.renderer.device, 3 << 20, "a test").unwrap();
        let picture = plain(&mut gpu, &mut frame, small).unwrap();
        assert!(picture.bytes() == expected);
        picture.bytes().as_ptr()
    };
    // The first job gets its buffer before the second fails.
    let jobs = [job(Size::new(1000, 1000), Encoding::Rgb), job(huge, JPEG)];
    let kept = check(&|gpu, frame| gpu.render(frame, &jobs, &mut Vec::new()));
    assert_eq!(kept, address, "a working view keeps its pool");
    for encoding in ENCODINGS {
        check(&|gpu, frame| plain(gpu, frame, job(huge, encoding)).map(drop));
        check(&|gpu, _| coloured(gpu, "1 - pixel", job(huge, encoding)).map(drop));
    }
    // These get their first scratch buffer, but not the next.
    check(&|gpu, _| coloured(gpu, "1 - pixel", job(Size::new(900, 800), JPEG)).map(drop));
    // Statistics need much memory only for the positions of a map formula.
    let (mapping, map) = (job(huge, JPEG).mapping, Formula::parse("source(x, y)", Context::MAP).unwrap());
    let map = BoundFormula::new(Arc::new(map), [], &mapping, 0.0, 0);
    check(&|gpu, frame| {
        gpu.collect_stats(frame, &mapping, Some(&map), &mut MotionState::default(), Decay::RESET).map(drop)
    });
}

fn assert_poisoned_by(failure: &str, words: &str) {
    let Some(mut gpu) = simulated_with("XAVIER_SIM_FAIL", failure) else { return };
    let (mut frame, job) = (frame(), job(SMALL, JPEG));
    assert_fails((0..9).try_for_each(|_| plain(&mut gpu, &mut frame, job).map(drop)), ErrorKind::Fatal, words);
    assert_fails(coloured(&mut gpu, "1 - pixel", job), ErrorKind::Fatal, words);
    let stats = gpu.collect_stats(&mut frame, &job.mapping, None, &mut MotionState::default(), Decay::RESET);
    assert_fails(stats, ErrorKind::Fatal, words);
}

#[test]
fn a_sticky_error_is_fatal() {
    assert_poisoned_by("cuLaunchKernel:700@7", "error 700");
}

#[test]
fn an_unknown_error_is_fatal_if_it_sticks() {
    assert_poisoned_by("cuLaunchKernel:999@7", "error 999");
}
