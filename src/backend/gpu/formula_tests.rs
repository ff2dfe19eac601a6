//! Tests of the PTX that formulas become. It is assembled wherever ptxas is installed, and run on a real GPU.
#![allow(unsafe_code)]

use std::process::Command;

use super::driver::{Device, DeviceMemory, LaunchShape, Module, Stream};
use super::{GpuBackend, GpuOptions, formula_kernel};
use crate::backend::FormulaOutput;
use crate::formula::ptx::PtxBuilder;
use crate::formula::ptx_loops::LoopGuard;
use crate::formula::reference::{ACCURACY, check_accuracy, check_random_formulas};
use crate::formula::{Context, Formula, Node};
use crate::media::picture::Encoding;
use crate::testing::conformance::conformance_tests;
use crate::testing::outside::need;

/// Opens a real GPU, if there is one. The simulated Xavier cannot run generated PTX.
pub fn real_gpu() -> Option<GpuBackend> {
    let is_real = std::env::var_os("WARPLINE_TEST_SIMULATOR").is_none() && Device::open(0).is_ok();
    need("real-gpu", is_real.then(|| GpuBackend::open(&GpuOptions::default()).unwrap()))
}

conformance_tests!(
    real_gpu().into_iter();
    a_map_of_positions_or_rays_gives_the_view_that_it_describes,
    a_colour_formula_matches_the_reference,
    formulas_come_after_the_masks_and_before_the_label,
    levels_and_stats_come_between_a_map_and_a_colour
);

/// Evaluates the formula on the GPU for each pair of inputs, with one block of threads per pair.
fn run(gpu: &GpuBackend, formula: &Formula, pairs: &[[f32; 2]]) -> Vec<f32> {
    let code = PtxBuilder::default();
    code.line(format_args!(
        ".reg .b64 %at;\nld.param.u64 %at, [launch];\nmov.u32 %bits, %ctaid.x;\nmad.wide.u32 %at, %bits, 8, %at;"
    ));
    let load =
        |node| code.number("ld.global.f32", format_args!("[%at+{}]", if node == Node::Input(0) { 0 } else { 4 }));
    code.line(format_args!("st.global.f32 [%at], {};", code.formula(formula, &LoopGuard::default(), load)[0]));
    let function =
        Module::load(&gpu.renderer.device, code.module("test", 8).as_bytes()).unwrap().function(c"test").unwrap();
    let (mut memory, mut results) =
        (DeviceMemory::new(&gpu.renderer.device, size_of_val(pairs), "a test").unwrap(), pairs.to_vec());
    let mut stream = Stream::new(&gpu.renderer.device).unwrap();
    let done = stream.run(|work| {
        let span = work.lend_device(&mut memory);
        work.upload(bytemuck::cast_slice(pairs), span)?;
        // SAFETY: there is one block for each pair.
        unsafe {
            work.launch(&function, LaunchShape { blocks: pairs.len() as u64, threads: 1 }, &span.address_for(0, "")?)
        }?;
        work.download(span, bytemuck::cast_slice_mut(&mut results))
    });
    done.unwrap();
    results.into_iter().map(|[result, _]| result).collect()
}

#[test]
fn every_function_is_as_accurate_as_stated() {
    let Some(gpu) = real_gpu() else { return };
    check_accuracy(|formula, pairs| run(&gpu, formula, pairs));
}

#[test]
fn random_formulas_agree_with_the_reference() {
    let Some(gpu) = real_gpu() else { return };
    check_random_formulas(200, |formula, pairs| run(&gpu, formula, pairs));
}

#[test]
fn every_function_and_product_assembles_for_the_jetsons() {
    let Some(ptxas) = need("ptxas", std::env::var_os("WARPLINE_TEST_PTXAS")) else { return };
    let all: Vec<String> =
        ACCURACY.iter().flat_map(|(texts, _)| texts.iter().map(|text| format!("({text})"))).collect();
    let folder = tempfile::tempdir().unwrap();
    for (text, context) in [
        (format!("param k = 2; let a = k * x * t; let b = y / w; {}", all.join(" + ")).as_str(), Context::RENDER),
        ("1 - pixel", Context::COLOR),
        ("source(sw - x, y)", Context::MAP),
        ("ray(x, y, h)", Context::MAP),
    ] {
        let formula = Formula::parse(text, context).unwrap();
        std::fs::write(
            folder.path().join("paint.ptx"),
            formula_kernel::ptx(&formula, FormulaOutput::of(&formula, Encoding::Yuv420)),
        )
        .unwrap();
        for chip in ["sm_53", "sm_72"] {
            let output = Command::new(&ptxas)
                .args(["-Werror", "-arch", chip, "paint.ptx"])
                .current_dir(&folder)
                .output()
                .unwrap();
            assert!(output.status.success(), "{text}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
