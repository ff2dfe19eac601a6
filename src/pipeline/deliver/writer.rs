//! Runs an output: takes what its subscription delivers and writes it to its sink, on a thread of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::pictures::RenderedView;
use super::sound::SoundCursor;
use super::subscriber::{Deliverable, Event, Policy, Subscription};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::{Flag, lock};
use crate::media::h264::AccessUnit;
use crate::output::{Sink, VideoSink};
use crate::pipeline::flow::Flow;
use crate::pipeline::state::stats::Stats;

/// While nothing is delivered, a writer counts its losses and lets its sink do housekeeping this often.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// An output's losses are logged at once, and then no more often than this.
const LOSS_LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Counts the outputs that still run, to decide whether the end of one is the end of the run.
pub struct RunningOutputs {
    count: AtomicUsize,
    flow: Flow,
    alarms: Arc<Mutex<Vec<String>>>,
    stop: Flag,
    /// A job whose output has failed goes on for the other outputs, and fails with this error at its end.
    job_error: OnceLock<Error>,
}

impl RunningOutputs {
    /// An output that ends alone adds the reason to `alarms`.
    pub fn new(count: usize, flow: Flow, alarms: Arc<Mutex<Vec<String>>>, stop: Flag) -> Self {
        Self { count: count.into(), flow, alarms, stop, job_error: OnceLock::new() }
    }

    pub fn result(&self) -> Result<()> {
        self.job_error.get().cloned().map_or(Ok(()), Err)
    }

    /// Counts one output as ended, and returns whether it was the last.
    fn remove_one(&self) -> bool {
        self.count.fetch_sub(1, Ordering::AcqRel) == 1
    }
}

/// Why an output stopped before its subscription ended.
enum WriteError {
    /// The view has failed, or no longer fits the format. The other outputs are not affected.
    View(Error),
    /// The sink could not be written. A sink returns this only for a fault that it cannot ride out.
    Sink(Error),
}

pub struct Writer {
    name: String,
    running: Arc<RunningOutputs>,
    /// The number of lost pictures that the log has not told of yet.
    unlogged_losses: u64,
    losses_logged_at: Option<Instant>,
}

impl Writer {
    pub fn new(name: String, running: Arc<RunningOutputs>) -> Self {
        Self { name, running, unlogged_losses: 0, losses_logged_at: None }
    }

    pub fn write_pictures(
        mut self,
        pictures: Subscription<RenderedView>,
        mut sink: Box<dyn Sink>,
        stats: &Stats,
    ) -> Result<()> {
        let written = self.consume(pictures, |_, view, lost| {
            sink.skipped(lost);
            let Some(RenderedView { picture, frame, .. }) = view else { return Ok(()) };
            sink.check(&picture).map_err(WriteError::View)?;
            let start = Instant::now();
            sink.write(&picture, &frame).map_err(WriteError::Sink)?;
            stats.write.record_since(start);
            Ok(())
        });
        self.finish(written, || sink.finish())
    }

    /// `may_wait` lets the pictures wait for sound that comes later than they do.
    pub fn write_video(
        mut self,
        video: Subscription<Arc<AccessUnit>>,
        mut sound: Option<SoundCursor>,
        may_wait: bool,
        mut sink: Box<dyn VideoSink>,
    ) -> Result<()> {
        let is_live = video.policy() != Policy::Wait;
        let written = self.consume(video, |video, unit, lost| {
            sink.skipped(lost);
            let written = match (unit, &mut sound) {
                (Some(unit), Some(sound)) => {
                    write_sound_before(&unit, sound, may_wait, sink.as_mut()).and_then(|()| sink.write(&unit))
                }
                (Some(unit), None) => sink.write(&unit),
                (None, _) if !is_live => Ok(()),
                (None, sound) => {
                    let written =
                        sound.iter().flat_map(SoundCursor::until_now).try_for_each(|packet| sink.write_sound(&packet));
                    sink.idle();
                    written
                }
            };
            if sink.awaits_keyframe() {
                video.request_keyframe();
            }
            written.map_err(WriteError::Sink)
        });
        let RunningOutputs { flow, stop, .. } = &*self.running;
        let has_input_ended = written.is_ok() && !is_live && !flow.live && flow.frames.is_none() && !stop.is_raised();
        self.finish(written, || {
            let mut rest = sound.iter().flat_map(|sound| sound.rest(has_input_ended));
            rest.try_for_each(|packet| sink.write_sound(&packet)).and(sink.finish())
        })
    }

    /// Passes each item to `write` with the number lost before it, and `None` while no item comes. It goes on after
    /// a stop until the queue is empty, so that every output ends on the same frame.
    fn consume<T: Deliverable>(
        &mut self,
        subscription: Subscription<T>,
        mut write: impl FnMut(&Subscription<T>, Option<T>, u64) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        loop {
            let (event, lost) = (subscription.next_within(IDLE_INTERVAL), subscription.take_losses());
            self.log_losses(lost, matches!(event, Some(Event::End)));
            match event {
                Some(Event::Item(item)) => write(&subscription, Some(item), lost)?,
                Some(Event::Failed(error)) if subscription.policy() == Policy::Wait => {
                    return Err(WriteError::View(error));
                }
                Some(Event::Failed(_)) | None => write(&subscription, None, lost)?,
                Some(Event::End) if lost > 0 => return write(&subscription, None, lost),
                Some(Event::End) => return Ok(()),
            }
        }
    }

    fn log_losses(&mut self, lost: u64, is_last_chance: bool) {
        self.unlogged_losses += lost;
        let is_due = || is_last_chance || self.losses_logged_at.is_none_or(|at| at.elapsed() >= LOSS_LOG_INTERVAL);
        if self.unlogged_losses > 0 && is_due() {
            let count = std::mem::take(&mut self.unlogged_losses);
            log::warn!(
                "{}: lost {count} picture{}, since it or its encoder fell behind or its view was not rendered; \
                 if that goes on, lower the rate or the size",
                self.name,
                if count == 1 { "" } else { "s" }
            );
            self.losses_logged_at = Some(Instant::now());
        }
    }

    /// Leaves the sink whole, and decides what its end means for the run. An error from here ends the run.
    fn finish(self, written: Result<(), WriteError>, finish_sink: impl FnOnce() -> Result<()>) -> Result<()> {
        let RunningOutputs { flow, alarms, stop, job_error, .. } = &*self.running;
        let Err(failure) = written else {
            return finish_sink()
                .or_else(|error| if error.kind() == ErrorKind::StdoutClosed { Ok(()) } else { Err(error) });
        };
        let is_last = self.running.remove_one();
        let result = match failure {
            WriteError::Sink(error) if error.kind() == ErrorKind::StdoutClosed => {
                if is_last {
                    stop.raise();
                    log::debug!("{error}");
                } else {
                    log::warn!("{error}; the other outputs carry on");
                }
                return Ok(());
            }
            WriteError::View(error) if !is_last || (flow.is_service() && flow.served) => {
                let alarm = format!("{} has ended, and the rest carries on: {error}", self.name);
                log::error!("{alarm}");
                lock(alarms).push(alarm);
                if !flow.is_service() {
                    job_error.get_or_init(|| error.about(&self.name));
                }
                Ok(())
            }
            WriteError::View(error) | WriteError::Sink(error) => {
                stop.raise();
                Err(error)
            }
        };
        // The first error is the one to report, so a second from the same sink is ignored.
        let _ = finish_sink();
        result
    }
}

/// Writes the sound that is due before a picture. A keyframe may begin a file, so the sink then learns what sound follows.
fn write_sound_before(
    unit: &AccessUnit,
    sound: &mut SoundCursor,
    may_wait: bool,
    sink: &mut dyn VideoSink,
) -> Result<()> {
    if unit.is_key && may_wait {
        sound.wait_for(&unit.meta);
    }
    sound.advance_to(&unit.meta).try_for_each(|packet| sink.write_sound(&packet))?;
    if unit.is_key {
        sink.expect_sound(sound.format());
    }
    Ok(())
}
