//! Feeds one view's pictures to an encoder, and starts another when the size, the rates or the masks change, or it fails.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::bitrate::stated_bitrate;
use super::stream::EncodedStream;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MIN_KEYFRAME_REQUEST_GAP;
use crate::media::codec::{Encoder, EncoderFactory, StreamSpec};
use crate::media::frame::{Size, Timestamp};
use crate::media::h264::{AccessUnit, FrameMeta};
use crate::media::picture::FrameInfo;
use crate::pipeline::deliver::{Event, RenderedView, Subscription};
use crate::pipeline::shared::SharedState;
use crate::pipeline::timing::Backoff;

/// A job waits this long for its encoder, which in turn waits for the disk.
const LOSSLESS_TIMEOUT: Duration = Duration::from_secs(120);
/// A Jetson's encoder takes seconds to start, and GStreamer longer still to list its plugins.
const START_TIMEOUT: Duration = Duration::from_secs(20);
/// A live encoder that takes or gives nothing for this long has stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// A live encoder has this long for its last pictures, since a stop has two seconds in all.
const STOP_GRACE: Duration = Duration::from_millis(600);
/// While no pictures come, a worker checks this often whether it still has subscribers.
const IDLE_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_RESTART_DELAY: Duration = Duration::from_millis(200);
const MAX_RESTART_DELAY: Duration = Duration::from_secs(5);
/// An encoder that has made this many pictures works, so its next failure starts the backoff afresh.
const PICTURES_TO_RECOVER: u64 = 100;
/// Failures are logged no more often than this, and one with the same cause no more often than the next.
const LOG_INTERVAL: Duration = Duration::from_secs(30);
const SAME_CAUSE_LOG_INTERVAL: Duration = Duration::from_secs(600);

pub struct EncodeWorker {
    pictures: Subscription<RenderedView>,
    stream: Arc<EncodedStream>,
    factory: Arc<dyn EncoderFactory>,
    shared: Arc<SharedState>,
    encoder: Option<Box<dyn Encoder>>,
    /// The setting for views that have no bitrate of their own.
    default_bitrate: Option<u32>,
    /// The bitrate that the present encoder was started with.
    bitrate: Option<u32>,
    /// The latest change to the masks that the encoder has been restarted for.
    masks_changed: Option<Instant>,
    /// The number of units that the stream had published when the present encoder started.
    published_before: u64,
    /// The stream's time before which the encoder is not asked for another keyframe.
    next_keyframe_request: Duration,
    /// The last picture was the "no signal" one.
    was_without_signal: bool,
}

impl EncodeWorker {
    pub(super) fn new(
        pictures: Subscription<RenderedView>,
        stream: Arc<EncodedStream>,
        factory: Arc<dyn EncoderFactory>,
        shared: Arc<SharedState>,
        default_bitrate: Option<u32>,
    ) -> Self {
        Self {
            default_bitrate,
            bitrate: None,
            masks_changed: shared.scene.snapshot().masks_changed,
            pictures,
            stream,
            factory,
            shared,
            encoder: None,
            published_before: 0,
            next_keyframe_request: Duration::ZERO,
            was_without_signal: false,
        }
    }

    /// Encodes every frame of a job, each at its time in the recording. A failure of the encoder ends the run.
    pub fn run_lossless(mut self) -> Result<()> {
        while !self.stream.end_if_unused() {
            let event = self.pictures.next_within(IDLE_INTERVAL);
            self.stream.add_losses(self.pictures.take_losses());
            match event {
                Some(Event::Item(view)) => {
                    let time = Duration::try_from_secs_f64(view.frame.seconds).unwrap_or_default();
                    let encoded = self.encode(&view, time, LOSSLESS_TIMEOUT, LOSSLESS_TIMEOUT);
                    encoded.map_err(|error| error.about(format_args!("view {}", self.stream.subject)))?;
                }
                Some(Event::Failed(error)) => {
                    self.finish_encoder(LOSSLESS_TIMEOUT)?;
                    self.stream.fail(&error);
                }
                Some(Event::End) => return self.finish_encoder(LOSSLESS_TIMEOUT),
                None => {}
            }
        }
        Ok(())
    }

    /// Encodes live pictures, each at its own time, for as long as the stream has a subscriber.
    pub fn run_live(mut self) {
        let (mut clock, mut no_signal) = (LiveClock::new(), NoSignalRepeater::default());
        let (mut backoff, mut last_logged) = (Backoff::new(FIRST_RESTART_DELAY, MAX_RESTART_DELAY), None);
        while !self.stream.end_if_unused() {
            let view = match self.pictures.next_within(no_signal.time_until_due().unwrap_or(IDLE_INTERVAL)) {
                Some(Event::Item(view)) => no_signal.pass(view),
                None => no_signal.repeat(),
                Some(Event::Failed(error)) => {
                    self.stream.fail(&error);
                    None
                }
                Some(Event::End) => break,
            };
            let had_started = self.stream.published.get() > 0;
            let mut lost = 0;
            match view {
                Some(view) if backoff.is_waiting() => lost += u64::from(view.signal),
                Some(view) => match self.encode(&view, clock.time_of(&view.frame), START_TIMEOUT, STALL_TIMEOUT) {
                    Ok(()) if self.published_by_encoder() > PICTURES_TO_RECOVER => backoff.reset(),
                    Ok(()) => {}
                    Err(error) if error.kind() == ErrorKind::Fatal => {
                        self.shared
                            .encoder_failure
                            .get_or_init(|| error.about(format!("view {}", self.stream.subject)));
                        return;
                    }
                    Err(error) => {
                        self.pictures.request().encoder_failed();
                        self.report_failure(error, &mut last_logged);
                        backoff.fail();
                    }
                },
                None => {}
            }
            // Pictures that pass while the first encoder starts only delay the start of the stream.
            lost += self.pictures.take_losses();
            self.stream.add_losses(if had_started { lost } else { 0 });
        }
        // What does not come out in time is only the last moment of a stream that is ending.
        let _ = self.finish_encoder(STOP_GRACE);
    }

    /// `start_timeout` applies until the encoder has made its first picture, and `timeout` from then on.
    fn encode(
        &mut self,
        view: &RenderedView,
        time: Duration,
        start_timeout: Duration,
        timeout: Duration,
    ) -> Result<()> {
        let RenderedView { picture, frame, signal, batch, .. } = view;
        let source_time = frame.has_source_time.then_some(frame.seconds);
        let meta = FrameMeta {
            time,
            source_time,
            captured: frame.captured,
            size: picture.size,
            fps: frame.fps,
            signal: *signal,
        };
        let snapshot = self.shared.scene.snapshot();
        let bitrate = stated_bitrate(&snapshot.scene, &self.stream.subject, self.default_bitrate);
        let has_new_bitrate = std::mem::replace(&mut self.bitrate, bitrate) != bitrate;
        // An encoder carries detail over from earlier pictures, which may include what a new mask hides.
        let is_newly_masked =
            snapshot.masks_changed != self.masks_changed && snapshot.masks_changed <= Some(frame.captured.monotonic);
        if is_newly_masked {
            self.masks_changed = snapshot.masks_changed;
        }
        if self.encoder.as_ref().is_some_and(|encoder| has_new_bitrate || is_newly_masked || !encoder.suits(&meta)) {
            self.finish_encoder(timeout)?;
        }
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => self.start_encoder(picture.size, frame.fps)?,
        };
        if self.is_keyframe_due(time, *signal) {
            encoder.request_keyframe();
        }
        if let Err(error) =
            encoder.encode(picture, meta, *batch, if self.published_by_encoder() > 0 { timeout } else { start_timeout })
        {
            self.stream.add_losses(encoder.pending() as u64);
            return Err(error);
        }
        self.encoder = Some(encoder);
        Ok(())
    }

    fn start_encoder(&mut self, size: Size, fps: f64) -> Result<Box<dyn Encoder>> {
        log::debug!("view {}: starting an encoder for {size}", self.stream.subject);
        self.published_before = self.stream.published.get();
        let (stream, shared) = (self.stream.clone(), self.shared.clone());
        let publish = move |unit: &Arc<AccessUnit>| {
            shared.stats.h264_latency.record_since(unit.meta.captured.monotonic);
            stream.publish(unit);
        };
        let view = self.stream.subject.to_string();
        let stream_spec = StreamSpec { view: &view, size, fps, bitrate: self.bitrate };
        let encoder = self.factory.start(stream_spec, Box::new(publish))?;
        self.pictures.request().encoder_started(encoder.input());
        self.stream.takes_keyframe_requests.store(encoder.takes_keyframe_requests(), Ordering::Relaxed);
        Ok(encoder)
    }

    /// Returns whether to ask for a keyframe now. A request that comes too soon after the last stays open until later.
    fn is_keyframe_due(&mut self, time: Duration, signal: bool) -> bool {
        // Recordings leave out an outage, and can resume only at a keyframe.
        if std::mem::replace(&mut self.was_without_signal, !signal) && signal {
            self.stream.request_keyframe();
        }
        // An encoder's first picture is a keyframe anyway.
        let is_due =
            self.published_by_encoder() > 0 && time >= self.next_keyframe_request && self.stream.is_keyframe_wanted();
        if is_due {
            self.next_keyframe_request = time.saturating_add(MIN_KEYFRAME_REQUEST_GAP);
        }
        is_due
    }

    fn published_by_encoder(&self) -> u64 {
        self.stream.published.get() - self.published_before
    }

    fn finish_encoder(&mut self, timeout: Duration) -> Result<()> {
        self.encoder.take().map_or(Ok(()), |encoder| encoder.finish(timeout))
    }

    fn report_failure(&self, error: Error, last_logged: &mut Option<(Error, Instant)>) {
        self.shared.stats.encoder_restarts.add(1);
        self.stream.fail(&error);
        let is_due = |(cause, at): &(Error, Instant)| {
            at.elapsed() > if *cause == error { SAME_CAUSE_LOG_INTERVAL } else { LOG_INTERVAL }
        };
        if last_logged.as_ref().is_none_or(is_due) {
            log::warn!("view {}: {error}. The encoder is started again", self.stream.subject);
            *last_logged = Some((error, Instant::now()));
        }
    }
}

/// However the worker ends, its subscribers must not be left waiting.
impl Drop for EncodeWorker {
    fn drop(&mut self) {
        self.stream.end();
    }
}

/// Turns frames' times into a stream's timestamps, which must rise with every picture.
struct LiveClock {
    start: Instant,
    last: Duration,
    /// The seconds that are added to the source's times, while the pictures have any.
    source_offset: Option<f64>,
}

impl LiveClock {
    fn new() -> Self {
        // The clock starts in the past, since the first frame may have been captured before the encoder was wanted.
        let now = Instant::now();
        Self {
            start: now.checked_sub(Duration::from_secs(10)).unwrap_or(now),
            last: Duration::ZERO,
            source_offset: None,
        }
    }

    fn time_of(&mut self, frame: &FrameInfo) -> Duration {
        let earliest = self.last + Duration::from_millis(1);
        let by_capture = frame.captured.monotonic.saturating_duration_since(self.start).max(earliest);
        let offset = self.source_offset.unwrap_or(by_capture.as_secs_f64() - frame.seconds);
        self.source_offset = frame.has_source_time.then_some(offset);
        let by_source = self.source_offset.and_then(|offset| Duration::try_from_secs_f64(frame.seconds + offset).ok());
        self.last = by_source.unwrap_or(by_capture).max(earliest);
        self.last
    }
}

/// Repeats the "no signal" picture at the stream's own rate, which keeps keyframes coming for new subscribers.
#[derive(Default)]
struct NoSignalRepeater {
    /// The picture to repeat while the input is away, and when it is next due.
    current: Option<(RenderedView, Instant)>,
}

impl NoSignalRepeater {
    /// Passes on a picture of the camera's frame, and keeps a "no signal" picture to repeat.
    fn pass(&mut self, view: RenderedView) -> Option<RenderedView> {
        let due = self.current.take().map_or_else(Instant::now, |(_, due)| due);
        if view.signal {
            return Some(view);
        }
        self.current = Some((view, due));
        None
    }

    fn time_until_due(&self) -> Option<Duration> {
        self.current.as_ref().map(|(_, due)| due.saturating_duration_since(Instant::now()))
    }

    fn repeat(&mut self) -> Option<RenderedView> {
        let (view, due) = self.current.as_mut()?;
        view.frame.captured = Timestamp::now();
        let period = Duration::from_secs_f64(1.0 / view.frame.fps.clamp(0.5, 60.0));
        *due = (*due + period).max(view.frame.captured.monotonic + period / 2);
        Some(view.clone())
    }
}
