//! Times the GPU's H.264 encoder on 1080p views, from a frame on the device to NAL units on the host.

use std::f64::consts::TAU;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::moving_scene;
use super::open::resident;
use super::report::BenchReport;
use super::timing::{TIME_BUDGET, cpu_time};
use super::workload::{self, InputFrames, YAWS};
use crate::backend::gpu::h264::{BatchEncoder, EncodeJob, StreamEncoder};
use crate::backend::gpu::{GpuBackend, GpuOptions};
use crate::backend::{Backend, Job};
use crate::base::error::{Error, Result};
use crate::capture::Input;
use crate::media::frame::Frame;
use crate::media::h264::encoder::H264Settings;
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Projection;
use crate::settings::BackendChoice;

/// The frame rate, which is also the number of frames in the default keyframe interval.
const FPS: u32 = 30;
/// The number of views in the throughput test.
const MANY_VIEWS: usize = 32;
/// The latency test runs for this many keyframe intervals.
const PACED_INTERVALS: u32 = 3;
/// A panning view swings to both sides and back in this time.
const SWING_SECONDS: f64 = 6.0;

/// Runs the benchmark on a scene that is made from the input's first frame, or from the demo's if there is no input.
pub fn run(input: Option<&Input>, choice: BackendChoice, options: GpuOptions) -> Result<BenchReport> {
    if choice == BackendChoice::Cpu {
        return Err(Error::invalid("--h264 times the GPU's encoder, so it cannot be used with --backend cpu"));
    }
    let mut gpu = GpuBackend::open(&GpuOptions { resident_frames: moving_scene::FRAMES, ..resident(options) })?;
    let mut frames = moving_scene::frames(&InputFrames::load_clean(input)?, &gpu)?;
    let mut report =
        BenchReport { frame: frames[0].layout.size.to_string(), gpu: Some(gpu.describe()), ..BenchReport::default() };
    for (name, is_panning) in [("fixed", false), ("panning", true)] {
        time_throughput(EncodedViews::start(&mut gpu, &mut frames, MANY_VIEWS, is_panning)?, name, &mut report)?;
        time_latency(EncodedViews::start(&mut gpu, &mut frames, YAWS.len(), is_panning)?, name, &mut report)?;
    }
    Ok(report)
}

/// Encodes whole keyframe intervals as fast as possible.
fn time_throughput(mut views: EncodedViews, name: &str, report: &mut BenchReport) -> Result<()> {
    let (start, cpu_start, mut pictures, mut bytes) = (Instant::now(), cpu_time(), 0, 0);
    while start.elapsed() < TIME_BUDGET {
        for _ in 0..FPS {
            bytes += views.encode_next_frame()?;
            pictures += views.count;
        }
    }
    let (rate, label) = (pictures as f64 / start.elapsed().as_secs_f64(), format!("{} {name} views", views.count));
    report.add_rate(&format!("{name}_pictures_per_second"), format!("{label}, at full speed"), rate, "pictures/s");
    add_cpu_time(report, &format!("{name}_many_views_cpu"), &label, cpu_start, pictures);
    let kilobits = (8 * bytes) as f64 / 1e3 / pictures as f64 * f64::from(FPS);
    report.add_rate(&format!("{name}_bitrate"), format!("{label}, the bitrate of each"), kilobits, "kbit/s");
    Ok(())
}

/// Encodes frames at a camera's pace, since a GPU that idles between frames is slower than a busy one.
fn time_latency(mut views: EncodedViews, name: &str, report: &mut BenchReport) -> Result<()> {
    let (start, cpu_start, mut times) = (Instant::now(), cpu_time(), Vec::new());
    for frame in 0..PACED_INTERVALS * FPS {
        std::thread::sleep(time_of(frame).saturating_sub(start.elapsed()));
        let arrival = Instant::now();
        views.encode_next_frame()?;
        times.push(arrival.elapsed());
    }
    let label = format!("{} {name} views at {FPS} fps", views.count);
    add_cpu_time(report, &format!("{name}_four_views_cpu"), &label, cpu_start, times.len() * views.count);
    times.sort();
    for (which, time) in [("median", times[times.len() / 2]), ("worst", times[times.len() - 1])] {
        let work = format!("{label}, frame to packets, {which}");
        report.add_time(&format!("{name}_latency_{which}"), &work, time.as_secs_f64() * 1e6);
    }
    Ok(())
}

/// Adds a row with the CPU time for each picture since `start`, if the system tells it.
fn add_cpu_time(report: &mut BenchReport, id: &str, label: &str, start: Option<Duration>, pictures: usize) {
    if let Some(spent) = cpu_time().zip(start).and_then(|(now, start)| now.checked_sub(start)) {
        report.add_time(id, &format!("{label}, CPU time a picture"), spent.as_secs_f64() * 1e6 / pictures as f64);
    }
}

fn time_of(frame: u32) -> Duration {
    Duration::from_secs(frame.into()) / FPS
}

/// Views of the scene, each with its own H.264 stream at the default settings.
struct EncodedViews<'a> {
    gpu: &'a mut GpuBackend,
    frames: &'a mut [Frame],
    count: usize,
    is_panning: bool,
    next_frame: u32,
    encoder: BatchEncoder,
    render_jobs: Vec<Job>,
    pictures: Vec<Picture>,
    encode_jobs: Vec<EncodeJob>,
    nals: Vec<Bytes>,
}

impl<'a> EncodedViews<'a> {
    /// Encodes the first keyframe interval, in which the frames are uploaded and the rate control settles.
    fn start(gpu: &'a mut GpuBackend, frames: &'a mut [Frame], count: usize, is_panning: bool) -> Result<Self> {
        let encoder = gpu.batch_encoder()?;
        let (render_jobs, pictures, encode_jobs, nals) = Default::default();
        let mut views =
            Self { gpu, frames, count, is_panning, next_frame: 0, encoder, render_jobs, pictures, encode_jobs, nals };
        for _ in 0..FPS {
            views.encode_next_frame()?;
        }
        Ok(views)
    }

    /// Renders and encodes every view of the next frame, and returns the number of bytes that came out.
    fn encode_next_frame(&mut self) -> Result<usize> {
        let time = time_of(self.next_frame);
        let frame = &mut self.frames[self.next_frame as usize % moving_scene::FRAMES];
        self.next_frame += 1;

        // A panning view turns 10° to each side, while its field of view goes from 80° to 100°.
        let swing = if self.is_panning { 10.0 * (TAU * time.as_secs_f64() / SWING_SECONDS).sin() } else { 0.0 };
        let spacing = (YAWS[3] - YAWS[0]) / (self.count - 1) as f64;
        self.render_jobs.clear();
        self.render_jobs.extend((0..self.count).map(|view| {
            let mut mapping = workload::view(frame.layout.size, YAWS[0] + spacing * view as f64 + swing).mapping;
            mapping.projection = Projection::flat(mapping.size, (90.0 - swing).to_radians());
            Job { mapping, encoding: Encoding::DeviceNv12 }
        }));
        self.gpu.render(frame, &self.render_jobs, &mut self.pictures)?;

        for (view, picture) in self.pictures.drain(..).map(Arc::new).enumerate() {
            if let Some(job) = self.encode_jobs.get_mut(view) {
                (job.picture, job.time) = (picture, time);
            } else {
                let stream = StreamEncoder::new(self.gpu.device(), &H264Settings::default(), picture.size, FPS.into())?;
                self.encode_jobs.push(EncodeJob { stream: Box::new(stream), picture, time });
            }
        }
        self.nals.clear();
        self.encoder.encode(&mut self.encode_jobs)?;
        for job in &mut self.encode_jobs {
            job.stream.append_nals(&mut self.nals);
        }
        Ok(self.nals.iter().map(Bytes::len).sum())
    }
}
