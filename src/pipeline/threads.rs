//! The pipeline's threads, which end together: the first failure or panic stops the rest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use crate::base::error::{Error, Result};
use crate::base::sync::{Flag, spawn};

/// No stage waits longer than this before it looks for a stop.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Stages have this long to leave their outputs whole once they are told to stop.
const STOP_GRACE: Duration = Duration::from_millis(1400);
/// Background threads have this long to finish after the other threads have ended.
const BACKGROUND_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
struct StageThread {
    name: &'static str,
    is_background: bool,
}

pub struct StageThreads {
    stop: Flag,
    stop_grace: Duration,
    running: Vec<StageThread>,
    result_sender: Sender<(StageThread, Result<()>)>,
    results: Receiver<(StageThread, Result<()>)>,
    failure: Option<Error>,
}

impl StageThreads {
    /// `close_time` is the extra time that the source needs to close.
    pub fn new(stop: Flag, close_time: Duration) -> Self {
        let (result_sender, results) = crossbeam_channel::unbounded();
        Self { stop, stop_grace: STOP_GRACE + close_time, running: Vec::new(), result_sender, results, failure: None }
    }

    /// Starts a thread that the run waits for.
    pub fn spawn(&mut self, name: &'static str, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.start(StageThread { name, is_background: false }, work)
    }

    /// Starts a thread that must not hold up the end of a run, such as one that writes to a server.
    pub fn spawn_background(
        &mut self,
        name: &'static str,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.start(StageThread { name, is_background: true }, work)
    }

    fn start(&mut self, thread: StageThread, work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        let (name, result_sender) = (thread.name, self.result_sender.clone());
        let body = move || {
            let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
                Err(Error::failed(format!("the {name} stage crashed; this is a bug in warpline, please report it")))
            });
            // The send fails if the run has ended and left this thread behind.
            let _ = result_sender.send((thread, result));
        };
        spawn(name, body)?;
        self.running.push(thread);
        Ok(())
    }

    /// Stops every stage. Only the first failure is kept, since the others follow from it.
    pub fn fail(&mut self, error: Error) {
        self.stop.raise();
        self.failure.get_or_insert(error);
    }

    /// Waits for all but the background threads, and calls `tick` at least every `POLL_INTERVAL`. An error from
    /// `tick` stops every stage.
    pub fn wait(&mut self, mut tick: impl FnMut() -> Result<()>) {
        let mut stopped_at = None;
        while self.running.iter().any(|thread| !thread.is_background) {
            self.collect_result(POLL_INTERVAL);
            if let Err(error) = tick() {
                self.fail(error);
            }
            if self.stop.is_raised() && stopped_at.get_or_insert_with(Instant::now).elapsed() > self.stop_grace {
                let blocked = self.running.extract_if(.., |thread| !thread.is_background);
                let mut names: Vec<_> = blocked.map(|thread| thread.name).collect();
                names.dedup();
                log::warn!("still blocked, and left unfinished: {}", names.join(", "));
            }
        }
    }

    /// Returns the first failure so far, without waiting.
    pub fn check(&mut self) -> Result<()> {
        while !self.results.is_empty() {
            self.collect_result(Duration::ZERO);
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Gives the background threads a moment to finish, and returns the run's first failure.
    pub fn finish(mut self) -> Result<()> {
        let deadline = Instant::now() + BACKGROUND_GRACE;
        while !self.running.is_empty() {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                log::warn!("an H.264 output is still blocked, and is left unfinished");
                break;
            };
            self.collect_result(left);
        }
        self.failure.map_or(Ok(()), Err)
    }

    fn collect_result(&mut self, timeout: Duration) {
        let Ok((thread, result)) = self.results.recv_timeout(timeout) else { return };
        if let Some(index) = self.running.iter().position(|running| *running == thread) {
            self.running.remove(index);
        }
        if let Err(error) = result {
            self.fail(error);
        }
    }
}
