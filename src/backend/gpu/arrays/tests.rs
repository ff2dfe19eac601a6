//! Tests of arrays on the GPU. The simulated Xavier runs the prebuilt kernels, but maps need a real GPU.

use std::process::Command;
use std::sync::Mutex;

use super::ArrayEngine;
use super::map::ptx;
use crate::arrays::{Backend, tests as checks};
use crate::backend::cpu::axis::tests as axis_checks;
use crate::backend::gpu::driver::Device;
use crate::backend::gpu::formula_tests::real_gpu;
use crate::base::axis::AxisJob;
use crate::base::element::Type;
use crate::base::limits::MAX_GPU_SORT_LEN;
use crate::base::sync::lock;
use crate::formula::map::Map;
use crate::testing::outside::need;

fn any() -> Option<Backend> {
    need("gpu", Device::open(0).ok()).map(|_| Backend::cuda(0).unwrap())
}

fn real() -> Option<Backend> {
    real_gpu().and_then(|_| any())
}

#[test]
fn folds_match_the_reference() {
    let Some(gpu) = any() else { return };
    checks::folds_match_the_reference(&gpu, &[0, 1, 385, 3072, 7001]);
    checks::folds_meet_their_limits(&gpu);
    let mixed = gpu.zeros::<u8>(1).unwrap().map_with(&Backend::cpu().zeros(1).unwrap(), "a");
    assert!(mixed.unwrap_err().to_string().contains("on GPU 0 and the other on the CPU"));
}

#[test]
fn long_folds_match_the_reference() {
    let Some(gpu) = real() else { return };
    checks::folds_match_the_reference(&gpu, &[400_003, 4_500_001]);
}

/// Returns a function that runs jobs of any element type on the GPU.
fn job_runner() -> impl FnMut(&AxisJob, &[u8], &mut [u8]) {
    let mut engine = ArrayEngine::open(0).unwrap();
    move |job, input, output| {
        let input = engine.create(Type::U8, input.len(), Some(input)).unwrap();
        let result = engine.run(job, &input, Type::U8).unwrap();
        engine.download(&result, 0, output).unwrap();
    }
}

#[test]
fn sorts_match_the_reference() {
    let Some(gpu) = any() else { return };
    checks::sorts_are_stable(&gpu, &[0, 1, 100, 4097]);
    axis_checks::check_sorts(&mut job_runner(), &[(0, 5), (3, 1), (400, 3), (2, 130), (2, 8000), (1, 17_000)]);
}

#[test]
fn axis_folds_match_the_reference() {
    let Some(_gpu) = any() else { return };
    let shapes = [(2, 0, 3), (1, 1, 1), (300, 3, 1), (2, 9, 70), (1, 2, 300), (2, 8300, 1), (2, 2100, 3), (1, 270, 33)];
    axis_checks::check_folds(&mut job_runner(), &shapes);
    axis_checks::check_histograms(&mut job_runner(), &[0, 17_000]);
}

#[test]
fn long_sorts_and_axis_folds_match_the_reference() {
    let Some(gpu) = real() else { return };
    checks::sorts_are_stable(&gpu, &[4096, 7936, 3_000_001]);
    axis_checks::check_sorts(&mut job_runner(), &[(1, 1_000_003), (600, 2049), (50, 4096), (3000, 100), (5, 63_488)]);
    axis_checks::check_folds(&mut job_runner(), &[(1, 2_000_003, 1), (3, 40_001, 5), (2, 700, 700), (9001, 33, 2)]);
    axis_checks::check_histograms(&mut job_runner(), &[1_000_003]);
}

#[test]
fn maps_and_conversions_are_exact_or_refused() {
    let Some(gpu) = real() else { return };
    checks::maps_are_exact_or_refused(&gpu);
    checks::conversions_lose_nothing_unasked(&gpu);
}

/// Two tests each need most of a GPU's memory, so they hold this lock and never run at once.
static LARGE_TESTS: Mutex<()> = Mutex::new(());

fn large_gpu(elements: usize) -> Option<Backend> {
    let is_large = |_: &Backend| Device::open(0).unwrap().properties.memory_bytes > 18 * elements as u64;
    need("large-gpu", real().filter(is_large))
}

#[test]
fn indices_pass_32_bits() {
    const LEN: usize = (1 << 32) + 1001;
    let _alone = lock(&LARGE_TESTS);
    let Some(gpu) = large_gpu(LEN) else { return };
    let bytes = gpu.zeros::<u8>(LEN).unwrap().map("i % 251").unwrap();
    let (rounds, rest) = (LEN as i64 / 251, LEN as i64 % 251);
    assert_eq!(bytes.sum().unwrap(), rounds * (250 * 251 / 2) + rest * (rest - 1) / 2);
    let counts = bytes.histogram(256, 0..=255).unwrap().download().unwrap();
    assert!((0..251).all(|byte| counts[byte as usize] == rounds + i64::from(byte < rest)));
    assert_eq!(bytes.map(&format!("i == {} ? 255 : a", LEN - 1)).unwrap().max().unwrap(), Some(255));
    let refusal = bytes.map(&format!("a // (i != {})", LEN - 2)).unwrap_err().to_string();
    assert!(refusal.contains(&format!("element {} (a = {})", LEN - 2, (LEN - 2) % 251)), "{refusal}");
    assert!(bytes.sort().unwrap_err().to_string().contains("at most 4294901760 elements"));
    let sums = bytes.exclusive_scan().unwrap();
    let wrong = sums.map("a != i // 251 * (250 * 251 // 2) + i % 251 * (i % 251 - 1) // 2").unwrap();
    assert_eq!(wrong.sum().unwrap(), 0);
}

#[test]
fn sorted_indices_pass_31_bits() {
    const LEN: usize = MAX_GPU_SORT_LEN as usize;
    let _alone = lock(&LARGE_TESTS);
    let Some(gpu) = large_gpu(LEN) else { return };
    let order = gpu.zeros::<u8>(LEN).unwrap().map("i % 256").unwrap().argsort().unwrap();
    let wrong = order.map(&format!("a != i % {0} * 256 + i // {0}", LEN / 256)).unwrap();
    assert_eq!(wrong.sum().unwrap(), 0);
}

#[test]
fn every_map_assembles_for_the_jetsons() {
    let Some(ptxas) = need("ptxas", std::env::var_os("WARPLINE_TEST_PTXAS")) else { return };
    let types = [Type::U8, Type::I32, Type::I64, Type::F32];
    let conversions = types.into_iter().flat_map(|from| types.map(|to| ("a", from, to)));
    let integers = checks::INTEGER_FORMULAS.map(|(text, _)| (text, Type::I64, Type::I64));
    let folder = tempfile::tempdir().unwrap();
    for (text, from, to) in
        conversions.chain(integers).chain([("param k = 2; sin(a) * b + k * i", Type::F32, Type::F32)])
    {
        std::fs::write(folder.path().join("map.ptx"), ptx(&Map::parse(text, 2, from, to).unwrap())).unwrap();
        for chip in ["sm_53", "sm_72"] {
            let output =
                Command::new(&ptxas).args(["-Werror", "-arch", chip, "map.ptx"]).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{text}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
