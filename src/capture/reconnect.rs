//! Reopens a live source whenever it fails, stalls or ends, with exponential backoff.

use std::time::{Duration, Instant};

use super::{Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::frame::Pool;

/// The delay before the first retry. It doubles with each failure.
const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
/// Once frames have flowed for this long, the backoff is reset and earlier errors may be logged again.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// Each distinct error is logged once, up to this many errors. After that, the log gets only periodic reminders.
const MAX_LOGGED_ERRORS: usize = 5;
/// A source that comes and goes has this many recoveries logged at once. Later ones are logged when they prove stable.
const MAX_QUICK_RECOVERIES: u32 = 3;
/// An open source that has reported `Capture::Absent` or `Capture::Waiting` for this long is reopened.
const FROZEN_TIMEOUT: Duration = Duration::from_secs(300);
/// While a source stays down, its error is logged again at this interval.
const REMINDER_INTERVAL: Duration = Duration::from_secs(600);

const RETRYING: &str = ". Trying again until it works";

/// The timeouts that decide when a source is reopened.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The upper limit of the delay between two attempts to open the source.
    pub max_backoff: Duration,
    /// A source that gives no good frame for this long is reopened.
    pub frame_timeout: Duration,
    /// A newly opened source has this long to give its first frame.
    pub first_frame_timeout: Duration,
}

/// A function that makes one attempt to open the source.
pub type Opener = Box<dyn FnMut() -> Result<Box<dyn Source>> + Send>;

/// Wraps a live source, reports its failure, stall or end as `Capture::Absent`, and reopens it.
pub struct Reconnecting {
    name: String,
    open: Opener,
    retry: RetryPolicy,
    /// What is known of the source even while it is closed.
    info: SourceInfo,
    source: Option<Box<dyn Source>>,
    /// While the source is open, this is when it times out. While it is closed, this is when the next attempt is due.
    deadline: Instant,
    /// The delay that will follow the next failure.
    backoff: Duration,
    /// The reason why no frames are coming. The next good frame clears it.
    last_error: Option<Error>,
    flowing_since: Option<Instant>,
    /// When the last good frame arrived, or when the source was opened if it has given none yet.
    last_frame: Instant,
    /// Why the first frame after `last_frame` was bad. A timeout names this, since later ones may only follow from it.
    first_damage: Option<Error>,
    /// The errors that have been logged already, so that retries do not flood the log.
    logged_errors: Vec<Error>,
    last_logged: Instant,
    /// A failure has been logged, so the next good frame must log the recovery.
    must_log_recovery: bool,
    /// The number of recoveries that have been logged since frames last flowed for long.
    logged_recoveries: u32,
    /// The log's last word is that frames are coming, so the next failure must be logged even if it is not new.
    must_log_failure: bool,
    /// A failure ends the capture. The first frame clears this.
    must_start: bool,
}

impl Reconnecting {
    /// Creates the wrapper without opening the source. `name` appears in messages, so it must contain no password.
    pub fn new(name: String, retry: RetryPolicy, open: Opener) -> Self {
        let now = Instant::now();
        Self {
            name,
            open,
            retry,
            info: SourceInfo::default(),
            source: None,
            deadline: now,
            backoff: INITIAL_BACKOFF,
            last_error: None,
            flowing_since: None,
            last_frame: now,
            first_damage: None,
            logged_errors: Vec::new(),
            last_logged: now,
            must_log_recovery: false,
            logged_recoveries: 0,
            must_log_failure: false,
            must_start: false,
        }
    }

    #[must_use]
    pub fn with_info(self, info: SourceInfo) -> Self {
        Self { info, ..self }
    }

    /// Applies `OpenOptions::must_start`.
    #[must_use]
    pub fn with_must_start(self, must_start: bool) -> Self {
        Self { must_start, ..self }
    }

    /// Calls `read` on the source, or opens the source if an attempt is due. An error means that it must be closed.
    fn try_poll(&mut self, read: impl FnOnce(&mut dyn Source) -> Result<Capture>) -> Result<Capture> {
        let Some(source) = &mut self.source else {
            std::thread::sleep(self.deadline.saturating_duration_since(Instant::now()).min(POLL_INTERVAL));
            if Instant::now() >= self.deadline {
                self.source = Some((self.open)()?);
                (self.last_frame, self.first_damage) = (Instant::now(), None);
                self.deadline = self.last_frame + self.retry.first_frame_timeout;
            }
            return Ok(Capture::Idle);
        };
        match read(source.as_mut())? {
            Capture::End => Err(Error::failed("the stream has ended")),
            Capture::Idle | Capture::Bad(_) if Instant::now() > self.deadline => {
                let waited = self.deadline.duration_since(self.last_frame).as_secs_f64().round();
                Err(Error::failed(match &self.first_damage {
                    Some(cause) => format!(
                        "it is open, but no good frame comes, only damaged ones ({cause}); check its connection, or try a smaller size or another format"
                    ),
                    None => format!("no frame has come for {waited} s: {}", source.describe_wait()),
                }))
            }
            Capture::Absent(cause) | Capture::Waiting(cause) if self.last_frame.elapsed() > FROZEN_TIMEOUT => {
                Err(cause)
            }
            Capture::Absent(cause) if self.must_start => Err(cause),
            Capture::Absent(cause) => {
                self.deadline = Instant::now() + self.retry.frame_timeout;
                self.record_error(cause, RETRYING);
                Ok(Capture::Idle)
            }
            Capture::Waiting(cause) => {
                self.deadline = Instant::now() + self.retry.first_frame_timeout;
                self.record_error(cause.clone(), "");
                self.last_error = None;
                Ok(Capture::Waiting(cause.about(&self.name)))
            }
            Capture::Idle => Ok(Capture::Idle),
            Capture::Bad(cause) => {
                self.first_damage.get_or_insert_with(|| cause.clone());
                Ok(Capture::Bad(cause))
            }
            frame => {
                let now = Instant::now();
                (self.first_damage, self.must_start) = (None, false);
                (self.deadline, self.last_frame, self.last_error) = (now + self.retry.frame_timeout, now, None);
                if now - *self.flowing_since.get_or_insert(now) > STABLE_AFTER {
                    (self.backoff, self.logged_recoveries) = (INITIAL_BACKOFF, 0);
                    self.logged_errors.clear();
                }
                if self.must_log_recovery && self.logged_recoveries < MAX_QUICK_RECOVERIES {
                    log::info!("{}: frames are coming", self.name);
                    (self.must_log_recovery, self.must_log_failure) = (false, true);
                    self.logged_recoveries += 1;
                }
                Ok(frame)
            }
        }
    }

    /// Remembers why the source is down, and logs the reason with the `outlook` if it is new or a reminder is due.
    fn record_error(&mut self, cause: Error, outlook: &str) {
        let is_new = !self.logged_errors.contains(&cause) && self.logged_errors.len() < MAX_LOGGED_ERRORS;
        if std::mem::take(&mut self.must_log_failure) || is_new || self.last_logged.elapsed() > REMINDER_INTERVAL {
            log::warn!("{}: {cause}{outlook}", self.name);
            (self.last_logged, self.must_log_recovery) = (Instant::now(), true);
            self.logged_errors.extend(is_new.then(|| cause.clone()));
        }
        self.last_error = Some(cause);
    }

    /// Polls the source once. Every error but a fatal one closes the source and schedules a retry.
    fn poll(&mut self, read: impl FnOnce(&mut dyn Source) -> Result<Capture>) -> Result<Capture> {
        let capture = self.try_poll(read).or_else(|cause| {
            if cause.kind() == ErrorKind::Fatal {
                return Err(cause);
            }
            if self.must_start {
                return Err(cause.about(&self.name));
            }
            // The source is closed at once, so that a replugged camera can get its old device name back.
            (self.source, self.flowing_since) = (None, None);
            self.deadline = Instant::now() + self.backoff;
            self.backoff = (self.backoff * 2).min(self.retry.max_backoff);
            self.record_error(cause, RETRYING);
            Ok(Capture::Idle)
        })?;
        Ok(match (capture, &self.last_error) {
            (Capture::Idle, Some(cause)) => Capture::Absent(cause.clone().about(&self.name)),
            (capture, _) => capture,
        })
    }
}

impl Source for Reconnecting {
    fn info(&self) -> SourceInfo {
        SourceInfo { live: true, fps: self.source.as_ref().and_then(|source| source.info().fps), ..self.info }
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        self.poll(|source| source.next(pool))
    }

    fn skip(&mut self, pool: &Pool) -> Result<Capture> {
        self.poll(|source| source.skip(pool))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::media::frame::Heap;

    /// A source that returns its list of results from the last to the first, and then stays idle.
    struct ScriptedSource(Vec<Result<Capture>>);

    impl Source for ScriptedSource {
        fn info(&self) -> SourceInfo {
            SourceInfo::default()
        }

        fn next(&mut self, _: &Pool) -> Result<Capture> {
            self.0.pop().unwrap_or(Ok(Capture::Idle))
        }
    }

    #[test]
    fn a_failure_of_the_gpu_is_no_lost_camera() {
        let poisoned = Error::failed("cuMemAllocManaged failed").into_fatal();
        let error = poisoned.clone();
        let open = move || Ok(Box::new(ScriptedSource(vec![Err(error.clone())])) as Box<dyn Source>);
        let retry = RetryPolicy {
            max_backoff: POLL_INTERVAL,
            frame_timeout: POLL_INTERVAL,
            first_frame_timeout: POLL_INTERVAL,
        };
        let (mut source, pool) = (Reconnecting::new("cam".into(), retry, Box::new(open)), Pool::new(Arc::new(Heap), 1));
        assert_eq!((0..3).find_map(|_| source.next(&pool).err()), Some(poisoned));
    }

    #[test]
    fn damaged_frames_are_told_from_silence() {
        for damaged in [false, true] {
            let bad = |cause| Ok(Capture::Bad(Error::failed(cause)));
            // A script is read from its end.
            let script = move || if damaged { vec![bad("no keyframe"), bad("cut off")] } else { Vec::new() };
            let open = move || Ok(Box::new(ScriptedSource(script())) as Box<dyn Source>);
            let retry = RetryPolicy {
                max_backoff: POLL_INTERVAL,
                frame_timeout: POLL_INTERVAL,
                first_frame_timeout: 5 * POLL_INTERVAL,
            };
            let (mut source, pool) =
                (Reconnecting::new("cam".into(), retry, Box::new(open)), Pool::new(Arc::new(Heap), 1));
            let cause = loop {
                if let Capture::Absent(cause) = source.next(&pool).unwrap() {
                    break cause.to_string();
                }
            };
            assert_eq!(cause.contains("only damaged ones (cut off)"), damaged, "{cause}");
        }
    }

    #[test]
    fn absence_failure_silence_and_an_end_are_all_survived() {
        let frame = || Ok(Capture::Skipped);
        let mut attempts = vec![
            Ok(vec![frame()]),
            Ok(vec![Ok(Capture::End), frame()]),
            Ok(vec![frame()]),
            Ok(vec![Err(Error::failed("unplugged")), frame()]),
            Err(Error::failed("missing")),
        ];
        let open = move || attempts.pop().unwrap().map(|script| Box::new(ScriptedSource(script)) as Box<dyn Source>);
        let [max_backoff, frame_timeout, first_frame_timeout] = [5, 20, 5000].map(Duration::from_millis);
        let mut source = Reconnecting::new(
            "cam".into(),
            RetryPolicy { max_backoff, frame_timeout, first_frame_timeout },
            Box::new(open),
        );
        let (pool, mut events) = (Pool::new(Arc::new(Heap), 1), Vec::new());
        while events.len() < 8 {
            match source.next(&pool).unwrap() {
                Capture::Skipped => events.push("frame".to_owned()),
                Capture::Absent(cause) => events.push(cause.to_string().chars().take(15).collect()),
                _ => {}
            }
            events.dedup();
        }
        assert_eq!(
            events.join("|"),
            "cam: missing|frame|cam: unplugged|frame|cam: no frame h|frame|cam: the stream|frame"
        );
    }
}
