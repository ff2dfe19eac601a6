//! Runs the service: opens what the settings name, starts the pipeline and the servers, and answers signals.

pub mod backend;
pub mod console;
mod input;
mod outputs;
mod reload;
pub mod signals;
mod systemd;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::outputs::OpenOutputs;
use self::reload::Reloader;
use crate::backend::gpu;
use crate::base::error::{ErrorKind, Result};
use crate::base::sync::{spawn, wait_for_threads};
use crate::media::audio::AudioBus;
use crate::media::h264::encoder::EncoderChoice;
use crate::pipeline::{Encoders, Pipeline, SharedState, Stats};
use crate::server::access::Gate;
use crate::server::http::{self, ServedState};
use crate::server::onvif::Endpoint;
use crate::server::rtsp::{self, Feeds};
use crate::settings::Settings;
use crate::settings::steering::Steering;

/// A thread that is inside the GPU's driver when the process exits can crash it, so a trial gets this long to end.
const TRIAL_GRACE: Duration = Duration::from_millis(300);

/// Runs until the input ends or a signal comes. `load` reads the settings, at the start and at each reload.
pub fn run(load: impl Fn() -> Result<Settings> + Send + Sync + 'static) -> Result<()> {
    // Signals are caught first, because until then a SIGHUP would end the process.
    let (stop, reloads) = signals::watch()?;
    let settings = load()?;
    settings.input.check_exists()?;
    settings.log_assumptions();
    // A pipe, whether of frames or of settings, cannot be read a second time.
    let can_start_again =
        || settings.input.is_live_or_generated() && load().is_ok_and(|again| again.input == settings.input);
    let backend =
        systemd::while_starting(|| backend::open_or_restart(settings.backend, &settings.gpu, can_start_again))?;
    // The input comes before the outputs: if it cannot be read, none of them is touched.
    let sound = Arc::new(AudioBus::default());
    let source = settings.input.open(&input::options(&settings, backend.as_ref(), &sound))?;

    let (info, backend_name) = (source.info(), backend.name());
    let flow = input::flow(&settings, info);
    input::check_timing(&settings, info, &sound);
    let total = [flow.frames, info.frames.filter(|_| !flow.looped)].into_iter().flatten().min();
    let endless = flow.frames.is_none() && (flow.live || flow.looped);
    let mut progress = (!endless).then(|| console::ProgressMeter::new(total));
    let name = format!("input `{}`", settings.input);

    let (pipeline, start) = (Arc::new(SharedState::new(settings.scene(), flow.fps).with_sound(sound)), Instant::now());
    let steering = Arc::new(systemd::while_starting(|| Steering::new(pipeline.clone(), &settings)));
    let choice = Arc::new(EncoderChoice::new(settings.video, backend.h264_encoders(settings.video))?);
    let encoders = Encoders::new(pipeline.clone(), choice.clone(), settings.video);
    let OpenOutputs { outputs, publications, disks } =
        systemd::while_starting(|| outputs::open(&settings, &choice, flow, info.date.is_some()))?;
    let site = ServedState {
        encoders: encoders.clone(),
        publications: publications.clone(),
        disks: disks.clone(),
        pipeline: pipeline.clone(),
        steering: steering.clone(),
        backend: backend_name,
        hardware: backend.describe(),
        endpoints: Endpoint::all(&settings),
        rtsp_address: Arc::default(),
        rtsp_stats: Arc::default(),
    };
    let gate = Gate::new(settings.access.clone());
    let start_rtsp = |address| {
        let feeds = Feeds::new(pipeline.clone(), encoders.clone());
        rtsp::start(address, site.rtsp_address.clone(), gate.clone(), feeds, site.rtsp_stats.clone())
    };
    let _rtsp_server = settings.rtsp_listen.map(start_rtsp).transpose()?;
    let _http_server = (!site.endpoints.is_empty()).then(|| http::start(gate.clone(), site)).transpose()?;
    // The first RTSP reader would otherwise wait for the encoder's trial as well as for its start. A failure is
    // reported when an encoder is needed.
    let size = settings.views.first().and_then(|view| view.size);
    let trial = settings.rtsp_listen.map(|_| spawn("encoder trial", move || _ = choice.choose(size))).transpose()?;
    let mut reloader = Reloader::new(Arc::new(load), &settings, &steering, &gate);
    let (stats, mut notifier) = (&pipeline.stats, systemd::SystemdNotifier::ready(&pipeline));
    let jpeg_decoder = settings.jpeg_decoder;
    let result =
        Pipeline { name, source, jpeg_decoder, backend, encoders, outputs, flow }.run(&pipeline, &stop, || {
            notifier.tick(&pipeline, &publications, stop.is_raised());
            if gpu::is_compiling() {
                pipeline.liveness.reset();
            }
            disks.iter().for_each(|disk| disk.check_for_stall());
            steering.tick();
            if reloads.try_recv().is_ok() {
                notifier.reloading(|| reloader.begin());
            }
            reloader.advance(Duration::ZERO);
            if let Some(progress) = &mut progress {
                progress.show(stats.frames.get());
            }
        });
    drop(progress);
    steering.finish();
    wait_for_threads(trial.as_slice(), TRIAL_GRACE);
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
