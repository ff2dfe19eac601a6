//! Times a formula that is dominated by trigonometry: a grey spiral at 4K.

use std::sync::Arc;
use std::time::Instant;

use super::open::open_gpu;
use super::report::BenchReport;
use super::timing::median_micros;
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{self, GpuBackend, GpuEffectsScratch};
use crate::backend::{Backend, BoundFormula, FormulaOutput};
use crate::base::error::Result;
use crate::formula::{Context, Formula};
use crate::media::frame::Size;
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::settings::BackendChoice;

const SIZE: Size = Size::new(3840, 2160);

/// Returns the spiral around the grey level `middle`, which is a constant in the formula's text.
fn spiral(middle: f64) -> Result<BoundFormula> {
    let text = format!("{middle} + 0.5*sin(8*atan2(y-h/2, x-w/2) + hypot(x-w/2, y-h/2)/16)");
    let formula = Arc::new(Formula::parse(&text, Context::RENDER)?);
    Ok(BoundFormula::new(formula, Vec::new(), &Mapping::whole_frame(SIZE, SIZE), 0.0, 0))
}

pub fn run(choice: BackendChoice, options: gpu::GpuOptions) -> Result<BenchReport> {
    let mut report = BenchReport { frame: SIZE.to_string(), ..BenchReport::default() };
    if let Some(gpu) = open_gpu(choice, options)? {
        time_gpu(gpu, &mut report)?;
    }
    if choice != BackendChoice::Cuda {
        let (cpu, formula, mut pixels) = (CpuBackend::new()?, spiral(0.5)?, vec![0; SIZE.pixels()]);
        report.cpu = Some(cpu.describe());
        let time = median_micros(|| cpu.paint(&formula, FormulaOutput::Grey, SIZE, std::hint::black_box(&mut pixels)))?;
        report.add_time("cpu_frame", "CPU, a frame", time);
    }
    Ok(report)
}

fn time_gpu(mut gpu: GpuBackend, report: &mut BenchReport) -> Result<()> {
    report.gpu = Some(gpu.describe());
    let mut bench = GpuEffectsScratch::default();
    let mut paint = |formula: &BoundFormula| gpu.paint(&mut bench, formula, SIZE, Encoding::Yuv420).map(drop);
    // The first compilation also loads the driver's compiler.
    for (id, work) in [("cold_compile", "first"), ("next_compile", "second")] {
        let start = Instant::now();
        // A random constant keeps the driver from finding the kernel in its compilation cache.
        paint(&spiral(0.25 + fastrand::f64() / 4.0)?)?;
        let work = format!("GPU, parse, compile and a frame, the {work} formula");
        report.add_time(id, &work, start.elapsed().as_secs_f64() * 1e6);
    }
    let formula = spiral(0.5)?;
    report.add_time("frame", "GPU, a frame, left on the device", median_micros(|| paint(&formula))?);
    Ok(())
}
