//! The `sustained`, `sustained-h264` and `camera` steps. Each runs the service for a while with four views, each streamed
//! to a viewer on loopback, and checks its frame rate and memory use.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use super::running::{RunningService, unreachable};
use super::{AcceptOptions, Verdict, clips, viewers};
use crate::base::error::Result;
use crate::capture::DEMO_LENS;
use crate::os::board;
use crate::os::root::Root;

const VIEWS: usize = 4;
const SAMPLES: u32 = 6;
/// Every viewer must receive at least this fraction of the expected frames.
const MIN_RECEIVED_FRACTION: f64 = 0.9;
/// Resident memory may grow by this much from the first sample, by when the buffer pools are full, to the last.
const MAX_GROWTH_MEGABYTES: f64 = 64.0;
/// The H.264 clip is looped, and lasts for this many seconds at most.
const MAX_CLIP_SECONDS: f64 = 10.0;

pub fn demo(options: &AcceptOptions) -> Result<Verdict> {
    serve(options, &[("input", &demo_input(options))], false, Some(options.fps))
}

/// Runs the route from H.264 to H.264, with RTSP viewers and a recording. A clip stands in for the camera, since a
/// camera that this board played itself would take its share of the encoder.
pub fn h264(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    if !clips::can_decode() {
        return Ok(Verdict::Skipped(clips::NO_DECODER.to_owned()));
    }
    let frames = (options.duration.as_secs_f64().min(MAX_CLIP_SECONDS) * options.fps).ceil().to_string();
    let (clip, demo) = (folder.join("camera.mp4"), demo_input(options));
    let keys = [("input", demo.as_str()), ("frames", frames.as_str()), ("encoder", "cuda")];
    clips::write(options, "cuda", &keys, "projection=source", &[&clip])?;

    let recording = folder.join("recording/{n}.mp4,view=v0,segment=5s,max_bytes=20MB");
    let (clip, recording, fps) = (clip.to_string_lossy(), recording.to_string_lossy(), options.fps.to_string());
    let keys = [("input", clip.as_ref()), ("lens", DEMO_LENS), ("fps", fps.as_str()), ("output", recording.as_ref())];
    serve(options, &keys, true, Some(options.fps))
}

pub fn camera(options: &AcceptOptions) -> Result<Verdict> {
    match &options.camera {
        Some(input) => serve(options, &[("input", input)], false, None),
        None => Ok(Verdict::Skipped("no camera was named with -i".to_owned())),
    }
}

fn demo_input(options: &AcceptOptions) -> String {
    format!("demo,size={},fps={}", options.size, options.fps)
}

/// Runs the service with these settings, and judges the run. The viewers should receive `fps` frames a second, or every
/// captured frame if that is `None`.
fn serve(options: &AcceptOptions, keys: &[(&'static str, &str)], over_rtsp: bool, fps: Option<f64>) -> Result<Verdict> {
    let (width, height) = (options.size.width.div_ceil(2), options.size.height.div_ceil(2));
    let views: Vec<_> =
        (0..VIEWS).map(|n| format!("name=v{n},yaw={},size={width}x{height}", 24 * n as i32 - 36)).collect();
    let settings = options.settings("cuda", &[keys, &[("loop", "true")]].concat(), &views)?;
    let service = RunningService::start(settings, over_rtsp, options.timeout / 2)?;

    let counts = (0..VIEWS).map(|n| viewers::start(&service, format!("v{n}"))).collect::<Result<Vec<_>>>()?;
    let (start, mut samples) = (Instant::now(), Vec::new());
    println!("seconds  frames  dropped  bad  fewest to a viewer  resident MB  free MB  GPU load  hottest");
    for _ in 0..SAMPLES {
        thread::sleep(options.duration / SAMPLES);
        service.check_running()?;
        samples.push(RunSample::take(&service, start, &counts).map_err(unreachable)?);
    }
    Ok(judge(&samples, fps))
}

/// The service's counters and the board's condition at one moment of the run.
#[derive(Clone, Default)]
struct RunSample {
    seconds: f64,
    /// The reason why the input is offline or a view has failed, or `None` while all is well.
    error: Option<String>,
    frame_size: String,
    frames: u64,
    bad: u64,
    /// The number of pictures that the slowest viewer has received.
    received: u64,
    resident_megabytes: f64,
    /// The reading of the hottest temperature sensor.
    celsius: Option<f64>,
}

impl RunSample {
    /// Takes a sample, and prints it as a row of the report's table.
    fn take(service: &RunningService, start: Instant, counts: &[Arc<AtomicU64>]) -> io::Result<Self> {
        let (state, root) = (service.state()?, Root::live());
        let count = |key: &str| state[key].as_u64().unwrap_or_default();
        let megabytes = |file: &str, key: &str| {
            let text = root.text(file).unwrap_or_default();
            let value = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
            value.unwrap_or(0.0_f64) / 1024.0
        };
        let input_error = (state["online"] != true).then(|| state["trouble"].as_str().unwrap_or("no frames"));
        let sample = Self {
            seconds: start.elapsed().as_secs_f64(),
            error: input_error.or(state["alarms"][0].as_str()).map(str::to_owned),
            frame_size: state["frame_size"].as_str().unwrap_or_default().to_owned(),
            frames: count("frames"),
            bad: count("bad"),
            received: counts.iter().map(|count| count.load(Ordering::Relaxed)).min().unwrap_or_default(),
            resident_megabytes: megabytes("/proc/self/status", "VmRSS:"),
            celsius: board::temperatures(&root).into_iter().map(|(_, celsius)| celsius).reduce(f64::max),
        };
        let Self { seconds, frames, bad, received, resident_megabytes, .. } = sample;
        let (dropped, free) = (count("dropped"), megabytes("/proc/meminfo", "MemAvailable:"));
        let load = board::gpu_load(&root).map_or("-".to_owned(), |load| format!("{:.0}%", load * 100.0));
        let temperature = sample.celsius.map_or("-".to_owned(), |celsius| format!("{celsius:.0}°C"));
        println!(
            "{seconds:7.1} {frames:7} {dropped:8} {bad:4} {received:19} {resident_megabytes:12.0} {free:8.0} {load:>9} {temperature:>8}"
        );
        Ok(sample)
    }
}

/// Judges the run from the first sample to the last. The time before the first sample is the warm-up.
fn judge(samples: &[RunSample], fps: Option<f64>) -> Verdict {
    let [first, .., last] = samples else { return Verdict::Failed("too few samples".to_owned()) };
    let (seconds, received) = (last.seconds - first.seconds, (last.received - first.received) as f64);
    let expected = fps.map_or((last.frames - first.frames) as f64, |fps| fps * seconds);
    let (growth, bad) = (last.resident_megabytes - first.resident_megabytes, last.bad - first.bad);
    let hottest = samples.iter().filter_map(|sample| sample.celsius).reduce(f64::max);
    let figures = format!(
        "{} to {VIEWS} views at {:.1} of {:.1} frames a second; {:.0} MB resident{}",
        last.frame_size,
        received / seconds,
        expected / seconds,
        last.resident_megabytes,
        hottest.map(|celsius| format!("; up to {celsius:.0}°C")).unwrap_or_default()
    );
    // Two frames of slack allow for one that is in flight at the first sample and one at the last.
    let is_slow = received == 0.0 || received + 2.0 < MIN_RECEIVED_FRACTION * expected;
    let faults = [
        samples.iter().find_map(|sample| sample.error.clone()),
        is_slow.then(|| "too few frames reached a viewer".to_owned()),
        (bad > 0).then(|| format!("{bad} frames were damaged")),
        (growth > MAX_GROWTH_MEGABYTES).then(|| format!("memory grew by {growth:.0} MB")),
    ];
    match faults.into_iter().flatten().collect::<Vec<_>>().join(", and ") {
        faults if faults.is_empty() => Verdict::Passed(figures),
        faults => Verdict::Failed(format!("{faults}: {figures}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_fault_fails_the_run() {
        let good = RunSample { seconds: 10.0, frames: 300, received: 295, ..RunSample::default() };
        let verdict = |last: &RunSample, fps| judge(&[RunSample::default(), last.clone()], fps);
        assert!(matches!(verdict(&good, Some(30.0)), Verdict::Passed(text) if text.contains("29.5 of 30.0")));
        for (last, fps, words) in [
            (good.clone(), Some(60.0), "too few frames"),
            (RunSample { received: 200, ..good.clone() }, None, "too few frames"),
            (RunSample { frames: 0, received: 0, ..good.clone() }, None, "too few frames"),
            (RunSample { bad: 3, ..good.clone() }, None, "3 frames were damaged"),
            (RunSample { resident_megabytes: 100.0, ..good.clone() }, None, "grew by 100 MB"),
            (RunSample { error: Some("unplugged".into()), ..good.clone() }, None, "unplugged"),
        ] {
            assert!(matches!(verdict(&last, fps), Verdict::Failed(text) if text.contains(words)), "{words}");
        }
    }
}
