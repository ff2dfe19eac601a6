//! Tells systemd how the service is doing. Outside a unit, all of this does nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;

use crate::backend::gpu;
use crate::os::systemd;
use crate::output::{Publication, alarms};
use crate::pipeline::{InputStatus, Progress, SharedState};

const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// The status is cut to this length, because systemd ignores a message of more than 4096 bytes and would then go on
/// showing `running`.
const MAX_STATUS_CHARS: usize = 1000;

/// Runs `start`, and extends systemd's start timeout for as long as the driver compiles kernels.
pub fn while_starting<T>(start: impl FnOnce() -> T) -> T {
    let (done, waiting) = crossbeam_channel::bounded::<()>(0);
    let extend = move || {
        while waiting.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
            if gpu::is_compiling() {
                systemd::extend_timeout(Duration::from_secs(60), "compiling the GPU kernels");
            }
        }
    };
    // If the thread cannot be spawned, the start merely keeps its usual timeout.
    let _ = std::thread::Builder::new().name("starting".to_owned()).spawn(extend);
    let result = start();
    drop(done);
    result
}

/// Reports the running service's state to systemd, and feeds its watchdog.
pub struct SystemdNotifier {
    /// The watchdog is fed this often, if the unit has one.
    period: Option<Duration>,
    /// How far the pipeline had got when the watchdog was last fed.
    fed: Progress,
    /// The time at which the status line was last worked out, and its text.
    status: (Instant, String),
    stopping: bool,
}

impl SystemdNotifier {
    /// Tells systemd that the service has started.
    pub fn ready(pipeline: &SharedState) -> Self {
        systemd::notify_ready(Some("starting"));
        let fed = Progress::of(&pipeline.stats);
        let period = systemd::watchdog_timeout().map(|limit| limit / 4);
        Self { period, fed, status: (fed.at, String::new()), stopping: false }
    }

    /// Updates the status line and feeds the watchdog. The watchdog is fed only if both the capture and the transform
    /// loop have run since the last time, or if the driver is compiling.
    pub fn tick(&mut self, pipeline: &SharedState, publications: &[Arc<Publication>], stopping: bool) {
        let progress = Progress::of(&pipeline.stats);
        let is_alive = progress.follows(self.fed) || gpu::is_compiling();
        if is_alive && self.period.is_some_and(|period| self.fed.at.elapsed() >= period) {
            systemd::feed_watchdog();
            self.fed = progress;
        }
        if self.status.0.elapsed() >= STATUS_PERIOD {
            let line =
                status_line(&pipeline.health.status(), [alarms(publications), pipeline.alarms()].concat().first());
            if line != self.status.1 {
                systemd::set_status(&line);
            }
            self.status = (Instant::now(), line);
        }
        if stopping && !std::mem::replace(&mut self.stopping, true) {
            systemd::notify_stopping();
        }
    }

    pub fn reloading(&self, reload: impl FnOnce()) {
        systemd::notify_reloading();
        reload();
        systemd::notify_ready(None);
    }
}

/// Words the status. `scripts/flash-and-run.sh` and the recovery unit depend on how the line starts.
fn status_line(status: &InputStatus, alarm: Option<&String>) -> String {
    match (&status.trouble, status.camera) {
        (Some(trouble), _) => one_line(&format!("no signal: {trouble}")),
        (None, Some(camera)) if status.online => {
            let digits = if status.fps < 2.0 { 2 } else { 0 };
            let alarm = alarm.map(|alarm| format!(", but {alarm}")).unwrap_or_default();
            one_line(&format!("running: {:.digits$} frames a second at {}{alarm}", status.fps, camera.frame_size))
        }
        _ => "starting".to_owned(),
    }
}

fn one_line(text: &str) -> String {
    // A line break would start another field of systemd's message.
    text.replace(char::is_control, " ").chars().take(MAX_STATUS_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_trouble_is_one_message_that_systemd_takes() {
        let message = format!("STATUS={}\n", one_line(&format!("no signal: gone\n{}", "📷".repeat(5000))));
        assert!(message.starts_with("STATUS=no signal: gone 📷") && message.len() <= 4096);
    }
}
