//! Times the reference workload, 4K frames to 1080p JPEG views, through the same `render` that the service calls.

use std::time::Instant;

use super::open::{open_gpu, resident};
use super::report::BenchReport;
use super::timing::{median_micros_over, per_second};
use super::workload::{self, InputFrames};
use super::{ceiling, mjpeg};
use crate::backend::cpu::CpuBackend;
use crate::backend::gpu::{self, GpuBackend, MemoryKind, Route};
use crate::backend::{Backend, Job};
use crate::base::error::Result;
use crate::capture::Input;
use crate::media::frame::{ContentId, Frame};
use crate::media::picture::Encoding;
use crate::settings::BackendChoice;

/// The number of parallel streams in the throughput test. The others keep the GPU busy while one does host work.
const STREAMS: usize = 3;
/// What starts the ids and the descriptions of each backend's rows.
const GPU_ROWS: [&str; 2] = ["", "frame on the GPU"];
const CPU_ROWS: [&str; 2] = ["cpu_", "CPU"];

/// Runs the benchmark on the input's first frames, or on the demo at 4K with added sensor noise if there is no input.
/// Without an input, the ceiling job gets separate demo frames of `ceiling::FRAME_SIZE`.
pub fn run(input: Option<&Input>, choice: BackendChoice, options: gpu::GpuOptions) -> Result<BenchReport> {
    let gpu = open_gpu(choice, options)?;
    let input_frames = InputFrames::load(input)?;
    let ceiling_demo = input.is_none().then(|| InputFrames::noisy_demo(ceiling::FRAME_SIZE)).transpose()?;
    let ceiling_frames = ceiling_demo.as_ref().unwrap_or(&input_frames);
    let mut report = BenchReport { frame: input_frames.describe(), ..BenchReport::default() };
    if let Some(mut gpu) = gpu {
        time_gpu(&mut gpu, options, &input_frames, &mut report)?;
        ceiling::time(&mut gpu, ceiling_frames, GPU_ROWS, &mut report)?;
    }
    if choice != BackendChoice::Cuda {
        let mut cpu = CpuBackend::new()?;
        time_cpu(&mut cpu, &input_frames, &mut report)?;
        ceiling::time(&mut cpu, ceiling_frames, CPU_ROWS, &mut report)?;
    }
    Ok(report)
}

/// Returns how many times as fast `faster` renders one view as `slower` does.
pub fn speed_ratio(faster: &mut dyn Backend, slower: &mut dyn Backend) -> Result<f64> {
    let input_frames = InputFrames::load(Some(&Input::parse("demo,size=1920x1080")?))?;
    let time = |backend: &mut dyn Backend| {
        let mut frames = input_frames.frames_for(backend)?;
        let job = workload::view(frames[0].layout.size, workload::YAWS[0]);
        median_micros_over(&mut frames[..1], |_, frame, pictures| backend.render(frame, &[job], pictures))
    };
    Ok(time(slower)? / time(faster)?)
}

/// Times one still view, one view that moves every frame, and four views. `id` starts each row's id, and `label` starts
/// its description.
fn time_views(
    backend: &mut dyn Backend,
    frames: &mut [Frame],
    [id, label]: [&str; 2],
    report: &mut BenchReport,
) -> Result<()> {
    let size = frames[0].layout.size;
    let jobs = workload::views(size);
    let one = median_micros_over(frames, |_, frame, pictures| {
        backend.render(frame, &jobs[..1], pictures)?;
        report.jpeg_bytes = pictures[0].bytes().len();
        Ok(())
    })?;
    report.add_time(&format!("{id}one_view"), &format!("{label}, 1 view"), one);
    let moving = |iteration: usize| [workload::view(size, workload::YAWS[0] + iteration as f64 * 1e-3)];
    let moved =
        median_micros_over(frames, |iteration, frame, pictures| backend.render(frame, &moving(iteration), pictures))?;
    report.add_time(&format!("{id}moving_view"), &format!("{label}, 1 view that moves every frame"), moved);
    let four = median_micros_over(frames, |_, frame, pictures| backend.render(frame, &jobs, pictures))?;
    report.add_time(&format!("{id}four_views"), &format!("{label}, 4 views"), four);
    Ok(())
}

fn time_cpu(cpu: &mut CpuBackend, input_frames: &InputFrames, report: &mut BenchReport) -> Result<()> {
    report.cpu = Some(cpu.describe());
    let mut frames = input_frames.frames_for(cpu)?;
    time_views(cpu, &mut frames, CPU_ROWS, report)
}

fn time_gpu(
    gpu: &mut GpuBackend,
    options: gpu::GpuOptions,
    input_frames: &InputFrames,
    report: &mut BenchReport,
) -> Result<()> {
    report.gpu = Some(gpu.describe());
    let mut frames = input_frames.frames_for(gpu)?;
    let jobs = workload::views(frames[0].layout.size);
    time_views(gpu, &mut frames, GPU_ROWS, report)?;
    time_other_routes(gpu, &mut frames, jobs[0], report)?;
    drop(frames);
    let rate = views_per_second(options, input_frames, &jobs)?;
    report.add_rate("views_per_second", format!("frames on the GPU, {STREAMS} streams"), rate, "views/s");
    mjpeg::time(gpu, resident(options), input_frames, report)?;

    let suits = |kind: &MemoryKind| {
        kind.check(&gpu.device().properties).is_ok() && options.memory.is_none_or(|only| only == *kind)
    };
    for kind in MemoryKind::ALL.into_iter().filter(suits) {
        let mut gpu = GpuBackend::open(&gpu::GpuOptions { memory: Some(kind), ..options })?;
        let (mut frames, mut writing, mut rendering) = (input_frames.frames_for(&gpu)?, Vec::new(), Vec::new());
        // Each frame is written afresh, as a camera would, because the memory kinds differ in the cost of keeping
        // caches coherent.
        median_micros_over(&mut frames, |iteration, frame, pictures| {
            let start = Instant::now();
            input_frames.copy_into(iteration, frame);
            writing.push(start.elapsed());
            frame.content = ContentId::fresh();
            gpu.render(frame, &jobs, pictures)?;
            rendering.push(start.elapsed() - writing[iteration]);
            Ok(())
        })?;
        for (mut times, id, work) in [(rendering, "four_views", "4 views"), (writing, "write", "the CPU writes it")] {
            times.sort();
            let work = format!("frame on the host in {kind} memory, {work}");
            report.add_time(&format!("{id}_{kind}"), &work, times[times.len() / 2].as_secs_f64() * 1e6);
        }
    }
    Ok(())
}

/// Times the alternatives to the fused kernel: reading coordinates from a table, and writing raw planes to memory
/// before a separate JPEG pass.
fn time_other_routes(gpu: &mut GpuBackend, frames: &mut [Frame], job: Job, report: &mut BenchReport) -> Result<()> {
    let mut table = gpu.coordinates(&job.mapping)?;
    let time = median_micros_over(frames, |_, frame, pictures| {
        gpu.render_by(&mut Route::Coordinates(&mut table), frame, &[job], pictures)
    })?;
    report.add_time("from_coordinates", "frame on the GPU, 1 view from a coordinate buffer", time);

    let (size, mut raw) = (job.mapping.size, Vec::new());
    let as_raw = Job { encoding: Encoding::Yuv420, ..job };
    let time = median_micros_over(frames, |_, frame, pictures| gpu.render(frame, &[as_raw], pictures))?;
    report.add_time("raw_view", "frame on the GPU, 1 view as 4:2:0 planes", time);
    gpu.render(&mut frames[0], &[as_raw], &mut raw)?;
    let mut planes = [Frame::new(job.encoding.layout(size), raw[0].bytes().to_vec().into())];
    let time = median_micros_over(&mut planes, |_, frame, pictures| {
        gpu.render_by(&mut Route::Planes, frame, &[job], pictures)
    })?;
    report.add_time("from_planes", "1 view's planes on the GPU, JPEG alone", time);
    Ok(())
}

/// Measures the throughput of `STREAMS` backends that share the GPU.
fn views_per_second(options: gpu::GpuOptions, input_frames: &InputFrames, jobs: &[Job]) -> Result<f64> {
    let mut streams = Vec::new();
    for _ in 0..STREAMS {
        let mut gpu = GpuBackend::open(&resident(options))?;
        let mut frames = input_frames.frames_for(&gpu)?;
        frames.iter_mut().try_for_each(|frame| gpu.render(frame, jobs, &mut Vec::new()))?;
        streams.push((gpu, frames, Vec::new()));
    }
    per_second(&mut streams, |(gpu, frames, pictures)| {
        frames.rotate_left(1);
        pictures.clear();
        gpu.render(&mut frames[0], jobs, pictures).map(|()| jobs.len())
    })
}
