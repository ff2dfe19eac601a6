//! Reloads the settings of a running service. All that can fail comes first, so they take effect whole or not at all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::base::error::{Error, Result};
use crate::optics::view::check_view_list;
use crate::os;
use crate::pipeline::Trial;
use crate::server::access::Gate;
use crate::settings::Settings;
use crate::settings::steering::Steering;

/// Most steps end within this time, so a reload is usually over when systemd is told so.
const STEP_WAIT: Duration = Duration::from_millis(200);
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

/// A function that reads the settings afresh.
pub type Load = Arc<dyn Fn() -> Result<Settings> + Send + Sync>;

/// Valid settings that have not yet taken effect.
struct Candidate {
    settings: Settings,
    /// The changes that wait for a restart.
    deferred: Vec<String>,
}

/// The caller's thread feeds the watchdog, so every step that may block runs on another.
enum ReloadStep {
    Loading(Receiver<Result<Settings>>, Instant),
    Trying(Receiver<Result<()>>, Box<Candidate>),
}

pub struct Reloader<'a> {
    load: Load,
    /// The settings that the process started with.
    running: &'a Settings,
    steering: &'a Steering,
    gate: &'a Gate,
    step: Option<ReloadStep>,
}

impl<'a> Reloader<'a> {
    pub fn new(load: Load, running: &'a Settings, steering: &'a Steering, gate: &'a Gate) -> Self {
        Self { load, running, steering, gate, step: None }
    }

    /// Starts a reload, in the place of any that is unfinished.
    pub fn begin(&mut self) {
        self.step = self.start_loading().inspect_err(refuse).ok();
        (0..2).for_each(|_| self.advance(STEP_WAIT));
    }

    /// Takes a reload to its next step if the present one ends within `timeout`. It is called often.
    pub fn advance(&mut self, timeout: Duration) {
        let next = match self.step.take() {
            None => return,
            Some(ReloadStep::Loading(loaded, since)) => match loaded.recv_timeout(timeout) {
                Ok(settings) => settings.and_then(|settings| self.start_trial(settings)).map(Some),
                Err(_) if since.elapsed() < LOAD_TIMEOUT => Ok(Some(ReloadStep::Loading(loaded, since))),
                Err(_) => Err(Error::failed(format!(
                    "a file that they name was not read within {LOAD_TIMEOUT:?}; it may be a pipe, or on a stalled disk"
                ))),
            },
            Some(ReloadStep::Trying(result, candidate)) => match result.recv_timeout(timeout) {
                Ok(result) => result.map(|()| self.commit(*candidate)).map(|()| None),
                Err(_) => Ok(Some(ReloadStep::Trying(result, candidate))),
            },
        };
        self.step = next.inspect_err(refuse).unwrap_or(None);
    }

    fn start_loading(&self) -> Result<ReloadStep> {
        let (load, file, (sender, loaded)) =
            (self.load.clone(), self.running.file.clone(), crossbeam_channel::bounded(1));
        let load = move || match file.filter(|file| os::fs::is_pipe(file)) {
            // The start has already drained a pipe. Reading it again would give the defaults, and so remove the token.
            Some(file) => Err(Error::invalid(format!("{} is a pipe, which can be read only once", file.display()))),
            None => load(),
        };
        let thread = std::thread::Builder::new().name("reload".to_owned()).spawn(move || _ = sender.send(load()));
        thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}; raise the limit on tasks")))?;
        Ok(ReloadStep::Loading(loaded, Instant::now()))
    }

    fn start_trial(&self, mut settings: Settings) -> Result<ReloadStep> {
        for (_, address) in self.running.addresses() {
            settings.access.check_for(address).map_err(|error| error.about("until a restart, the address stays"))?;
        }
        let (current, pipeline) = (self.steering.configured(), &self.steering.pipeline);
        let mut deferred = fixed_at_start(&settings, self.running);
        // Another camera's lens would spoil the pictures of the one that is still running.
        if settings.input != self.running.input && (&settings.lens, settings.mount) != (&current.lens, current.mount) {
            settings.take_lens_and_mount(&current).map_err(|error| error.about("until a restart, the mount stays"))?;
            deferred.push("the new input's lens and mount".to_owned());
        }
        // The camera that is still running needs its own masks too, and an emptied file must not lift them.
        if settings.input != self.running.input && current.masks.iter().any(|mask| !settings.masks.contains(mask)) {
            settings.masks.clone_from(&current.masks);
            deferred.push("the new input's masks".to_owned());
        }
        deferred.extend(self.keep_written_views(&mut settings, &current));
        check_view_list(&settings.views).map_err(|error| error.about("until a restart, outputs keep their views"))?;
        let trial = Trial::new(settings.scene(), &pipeline.scene.get());
        if trial.needs_a_frame() && !pipeline.health.status().online {
            log::warn!("reload: the new lens suits only some frame sizes, so the new settings wait for a frame");
        }
        Ok(ReloadStep::Trying(pipeline.trials.request(trial), Box::new(Candidate { settings, deferred })))
    }

    /// An open output keeps its view, and `Steering` keeps that at its size. Returns what is held back.
    fn keep_written_views(&self, new: &mut Settings, current: &Settings) -> Vec<String> {
        let mut deferred = Vec::new();
        for name in self.running.written_views() {
            if new.view(&name).map(|view| view.size) != self.running.view(&name).map(|view| view.size) {
                deferred.push(format!("the size or removal of view {name}"));
            }
            if new.view(&name).is_none() {
                new.views.extend(current.view(&name).cloned());
            }
        }
        deferred
    }

    fn commit(&self, Candidate { settings, deferred }: Candidate) {
        settings.log_assumptions();
        // Access comes first, so that a revoked token sees nothing of the new views.
        match self.gate.set_access(settings.access.clone()) {
            0 => {}
            count => {
                log::warn!("reload: open streams and requests that the new settings do not allow are ended: {count}")
            }
        }
        self.steering.reload(settings);
        if deferred.is_empty() {
            log::info!("reload: the new settings are in effect");
        } else {
            log::warn!("reload: the new settings are in effect, but these need a restart: {}", deferred.join(", "));
        }
    }
}

fn refuse(error: &Error) {
    log::error!("reload: the former settings stay, since the new are wrong: {error}");
}

/// Lists the changed settings that take effect only at a start.
fn fixed_at_start(new: &Settings, running: &Settings) -> Vec<String> {
    let endpoints = |settings: &Settings| -> Vec<_> {
        settings.views.iter().filter_map(|view| Some((view.name.clone(), view.onvif_listen?))).collect()
    };
    let keys = [
        ("input", new.input != running.input),
        ("output", new.outputs != running.outputs || new.written_views() != running.written_views()),
        ("listen", new.listen != running.listen),
        ("rtsp_listen", new.rtsp_listen != running.rtsp_listen),
        ("onvif_listen", endpoints(new) != endpoints(running)),
        ("discovery", new.discovery != running.discovery),
        ("backend", new.backend != running.backend),
        ("device", new.gpu.device != running.gpu.device),
        ("memory", new.gpu.memory != running.gpu.memory),
        ("jpeg_decoder", new.jpeg_decoder != running.jpeg_decoder),
        ("frames", new.frames != running.frames),
        ("fps", new.fps != running.fps),
        ("loop", new.looped != running.looped),
        ("the H.264 settings", new.video != running.video),
        ("audio", new.audio != running.audio),
        ("exit_after", new.exit_after != running.exit_after),
        ("state_file", new.state_file != running.state_file),
    ];
    keys.into_iter().filter(|(_, is_changed)| *is_changed).map(|(key, _)| key.to_owned()).collect()
}
