//! Runs the service: opens what the settings name, starts the pipeline and the server, and answers signals.

pub mod backend;
pub mod console;
mod outputs;
mod reload;
pub mod signals;
mod systemd;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::outputs::OpenOutputs;
use self::reload::Reloader;
use crate::base::error::{ErrorKind, Result};
use crate::capture::SourceInfo;
use crate::media::h264::encoder::EncoderChoice;
use crate::output::Output;
use crate::pipeline::{ASSUMED_FPS, Encoders, Flow, Pipeline, SharedState, Stats};
use crate::server::access::Gate;
use crate::server::http::{ServedState, Server};
use crate::settings::Settings;
use crate::settings::steering::Steering;

/// Runs until the input ends or a signal comes. `load` reads the settings, at the start and at each reload.
pub fn run(load: impl Fn() -> Result<Settings> + Send + Sync + 'static) -> Result<()> {
    // Signals are caught first, because until then a SIGHUP would end the process.
    let (stop, reloads) = signals::watch()?;
    let settings = load()?;
    // The input comes first: if it is missing, no output is touched.
    let source = settings.input.open(settings.looped)?;
    settings.log_assumptions();
    // A pipe, whether of frames or of settings, cannot be read a second time.
    let can_start_again = || {
        (source.info().live || settings.input.is_generated()) && load().is_ok_and(|again| again.input == settings.input)
    };
    let backend =
        systemd::while_starting(|| backend::open_or_restart(settings.backend, &settings.gpu, can_start_again))?;

    let (info, backend_name) = (source.info(), backend.name());
    let flow = flow(&settings, info);
    let total = [flow.frames, info.frames.filter(|_| !flow.looped)].into_iter().flatten().min();
    let endless = flow.frames.is_none() && (flow.live || flow.looped);
    let mut progress = (!endless).then(|| console::ProgressMeter::new(total));
    let name = format!("input `{}`", settings.input);

    let (pipeline, start) = (Arc::new(SharedState::new(settings.scene(), flow.fps)), Instant::now());
    let steering = Arc::new(systemd::while_starting(|| Steering::new(pipeline.clone(), &settings)));
    let choice = Arc::new(EncoderChoice::new(settings.video, backend.h264_encoders(settings.video))?);
    let encoders =
        Encoders::new(pipeline.clone(), choice.clone(), settings.video.fps, settings.video.keyframe_interval);
    let OpenOutputs { outputs, publications, disks } =
        systemd::while_starting(|| outputs::open(&settings, &choice, flow))?;
    let site = ServedState {
        encoders: encoders.clone(),
        publications: publications.clone(),
        disks: disks.clone(),
        pipeline: pipeline.clone(),
        steering: steering.clone(),
        backend: backend_name,
        hardware: backend.describe(),
    };
    let gate = Gate::new(settings.access.clone());
    let _server = settings.listen.map(|address| Server::start(address, gate.clone(), site)).transpose()?;
    let mut reloader = Reloader::new(Arc::new(load), &settings, &steering, &gate);
    let (stats, mut notifier) = (&pipeline.stats, systemd::SystemdNotifier::ready());
    let jpeg_decoder = settings.jpeg_decoder;
    let result =
        Pipeline { name, source, jpeg_decoder, backend, encoders, outputs, flow }.run(&pipeline, &stop, || {
            notifier.tick(&pipeline, &publications, stop.is_raised());
            disks.iter().for_each(|disk| disk.check_for_stall());
            steering.retry_failed_save();
            if reloads.try_recv().is_ok() {
                notifier.reloading(|| reloader.begin());
            }
            reloader.advance(Duration::ZERO);
            if let Some(progress) = &mut progress {
                progress.show(stats.frames.get());
            }
        });
    drop(progress);
    let result = match result {
        Err(error) if error.kind() == ErrorKind::StdoutClosed => Ok(()),
        result => result,
    };
    if result.is_ok() || stats.frames.get() > 0 {
        let ending = if result.is_ok() { "done" } else { "failed" };
        log::info!("{ending} on the {backend_name} backend: {}", summary(stats, start.elapsed()));
    }
    result
}

/// Decides the pace and the length of the run. A generated input acts as a live camera, unless it is asked to write
/// a set number of frames. A file that is published or only served plays in real time, and a served still repeats.
fn flow(settings: &Settings, info: SourceInfo) -> Flow {
    let Settings { fps, frames, looped, exit_after, .. } = *settings;
    let plain = Flow { live: info.live, fps, frames, looped, exit_after, served: settings.listen.is_some() };
    let real_time = fps.or(info.fps).or(Some(ASSUMED_FPS));
    let is_published = settings.outputs.iter().any(Output::is_published);
    let only_served = settings.outputs.iter().all(Output::is_published);
    if settings.input.is_generated() {
        let takes_the_first = |output: &Output| output.is_single_picture() && output.motion.is_none();
        let one_is_enough = settings.listen.is_none() && !looped && settings.outputs.iter().all(takes_the_first);
        let frames = frames.or(one_is_enough.then_some(1));
        let fps = if frames.is_none() || only_served || is_published { real_time } else { fps };
        return Flow { live: fps.is_some(), fps, frames, ..plain };
    }
    let repeats = info.still && settings.listen.is_some() && frames.is_none();
    if (only_served || repeats || is_published) && !info.live {
        Flow { fps: real_time, looped: looped || (info.still && (only_served || repeats)), ..plain }
    } else {
        plain
    }
}

fn summary(stats: &Stats, elapsed: Duration) -> String {
    let (frames, seconds) = (stats.frames.get(), elapsed.as_secs_f64());
    format!(
        "{frames} frame{}, {} dropped, {} bad, {seconds:.2} s, {:.1} frames a second",
        if frames == 1 { "" } else { "s" },
        stats.dropped.get(),
        stats.bad.get(),
        frames as f64 / seconds.max(1e-6)
    )
}
