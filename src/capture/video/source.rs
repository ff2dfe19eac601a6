//! The source that gives a video input's frames, and falls back to the plan's next reader or decoder when one fails.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use log::Level;

use super::child::ChildDecoder;
use super::demuxer::{ContainerInfo, PictureTiming, ReadError, ReaderContext};
use super::feeder::{FeedEvent, FeedStatus, Feeder};
use super::gate::Recovery;
use super::media_spec::MediaSpec;
use super::pending::PendingPictures;
use super::plan::{ChildKind, DecoderKind, ReaderKind, VideoPlan};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::{lock, spawn, wait_for_threads};
use crate::capture::{Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::media::codec::{DecoderOutput, VideoDecoder, VideoStream};
use crate::media::frame::{ColourOverride, Frame, Pool};
use crate::media::video::{HDR_WARNING, VideoFormat};

/// How long opening a file waits for its format. The frame rate is needed up front, since it paces the playback.
const FORMAT_TIMEOUT: Duration = Duration::from_secs(20);
/// A decoder that owes a frame for this long is given up for the next. A Jetson's says nothing when it cannot parse.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// The last decoder gets this long, since there is nothing else to try.
const LAST_SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// The wait for a keyframe is reported once it has lasted this long, for as long as packets come at least this often.
const KEYFRAME_PATIENCE: Duration = Duration::from_secs(2);
/// A reader gets this long to take its leave of the camera.
const STOP_GRACE: Duration = Duration::from_millis(900);

/// One run of a reader, from opening the input to closing it.
struct ReaderRun {
    // The channels are dropped before `_thread`, which ends any wait of the feeder's on them.
    events: Receiver<FeedEvent>,
    /// The feeder starts once it is sent the pool.
    pool: Option<Sender<Pool>>,
    decoding: Option<Decoding>,
    status: Arc<Mutex<FeedStatus>>,
    _thread: FeederThread,
    context: ReaderContext,
}

/// Stops the feeder's thread when it is dropped.
struct FeederThread(ReaderContext, [JoinHandle<()>; 1]);

impl Drop for FeederThread {
    fn drop(&mut self) {
        self.0.stop.raise();
        wait_for_threads(&self.1, STOP_GRACE + self.0.plan.media.close_time());
    }
}

impl ReaderRun {
    fn start(plan: &Arc<VideoPlan>, reader: ReaderKind) -> Result<Self> {
        let ((sender, events), (pool, pool_receiver)) = (crossbeam_channel::bounded(0), crossbeam_channel::bounded(1));
        let (context, status) = (ReaderContext::new(plan.clone()), Arc::<Mutex<FeedStatus>>::default());
        let feeder = Feeder::new(context.clone(), sender, status.clone());
        let thread = FeederThread(context.clone(), [spawn("reader", move || feeder.run(reader, &pool_receiver))?]);
        Ok(Self { events, pool: Some(pool), decoding: None, status, _thread: thread, context })
    }
}

/// A running decoder, and what is needed to make sense of its frames.
struct Decoding {
    decoder: Box<dyn VideoDecoder>,
    format: VideoFormat,
    pending: Arc<Mutex<PendingPictures>>,
    /// This follows the damage that only the decoder can see. The feeder deals with all other kinds.
    recovery: Recovery,
    has_given_a_frame: bool,
}

impl Decoding {
    /// Returns an error that adds the decoder's last words to a symptom.
    fn failure(&self, symptom: &str) -> Error {
        let words = self.decoder.recent_messages();
        Error::failed(if words.is_empty() { symptom.to_owned() } else { format!("{symptom}, and last said: {words}") })
    }
}

/// Why the present reader and decoder cannot go on.
enum Setback {
    Reader(ReadError),
    Decoder(Error),
}

pub struct VideoSource {
    plan: Arc<VideoPlan>,
    /// The places in the plan's lists of the reader and the decoder in use. Each connection starts with the best.
    reader: usize,
    decoder: usize,
    run: Option<ReaderRun>,
    info: Option<ContainerInfo>,
    /// How long the source has waited for a frame that is due.
    silence: Duration,
    /// The time of the latest frame that was given out. After a fall-back, a file is skipped up to here.
    latest_time: Option<f64>,
    is_catching_up: bool,
}

fn is_installed(child: Option<ChildKind>) -> bool {
    child.is_none_or(|child| child.program().is_installed())
}

impl VideoSource {
    /// Starts to open the input, and does not wait for it.
    pub fn live(plan: Arc<VideoPlan>) -> Result<Self> {
        let reader = plan.readers.iter().position(|reader| is_installed(reader.child())).unwrap_or(0);
        let run = Some(ReaderRun::start(&plan, plan.readers[reader])?);
        let silence = Duration::ZERO;
        Ok(Self { plan, reader, decoder: 0, run, info: None, silence, latest_time: None, is_catching_up: false })
    }

    /// Opens the input and waits for its format, so that an unreadable one fails before any output is opened.
    pub fn finite(plan: Arc<VideoPlan>) -> Result<Self> {
        let (mut source, start) = (Self::live(plan)?, Instant::now());
        while source.info.is_none() && start.elapsed() < FORMAT_TIMEOUT {
            source.advance(None)?;
        }
        Ok(source)
    }

    pub fn plan(&self) -> &VideoPlan {
        &self.plan
    }

    fn advance(&mut self, pool: Option<&Pool>) -> Result<Capture> {
        match self.poll(pool) {
            Ok(capture) => Ok(capture),
            Err(Setback::Reader(ReadError::Failed(error))) => Err(error),
            Err(Setback::Reader(ReadError::Unsupported(cause))) => self.next_reader(cause, |_| true),
            Err(Setback::Reader(ReadError::NeedsDecodingChild(cause))) => {
                self.next_reader(cause, |reader| matches!(reader, ReaderKind::Decoding(_)))
            }
            Err(Setback::Decoder(cause)) => {
                self.next_decoder(cause.clone())?;
                self.restart(cause)
            }
        }
    }

    fn next_reader(&mut self, cause: Error, suits: impl Fn(ReaderKind) -> bool) -> Result<Capture> {
        let (failed, later) =
            (self.plan.readers[self.reader], self.plan.readers.iter().enumerate().skip(self.reader + 1));
        let candidates: Vec<_> = later.filter(|(_, reader)| suits(**reader)).collect();
        let Some(&(index, next)) = candidates.iter().find(|(_, reader)| is_installed(reader.child())) else {
            return Err(without_fallback(cause, candidates.iter().find_map(|(_, reader)| reader.child())));
        };
        let level = if failed == ReaderKind::Decoding(ChildKind::Jetson) { Level::Warn } else { self.plan.route_level };
        let task = if matches!(next, ReaderKind::Decoding(_)) { "read and decoded" } else { "read" };
        self.plan.logger.log(level, format!("{cause}. It is {task} by {next} instead"));
        self.reader = index;
        self.restart(cause)
    }

    /// Moves on from a decoder that has failed or has refused the stream.
    fn next_decoder(&mut self, cause: Error) -> Result<()> {
        let cause = cause.about(format_args!("{} cannot decode it", self.plan.decoders[self.decoder]));
        let Some(index) = self.usable_decoder_from(self.decoder + 1).filter(|_| cause.kind() != ErrorKind::Fatal)
        else {
            return Err(without_fallback(
                cause,
                self.plan.decoders.get(self.decoder + 1).and_then(|next| next.child()),
            ));
        };
        self.plan.warn(format!("{cause}. It is decoded by {} instead", self.plan.decoders[index]));
        self.decoder = index;
        Ok(())
    }

    fn usable_decoder_from(&self, first: usize) -> Option<usize> {
        (first..self.plan.decoders.len()).find(|&index| is_installed(self.plan.decoders[index].child()))
    }

    /// Opens the input again, with the reader and the decoder that are now chosen.
    fn restart(&mut self, cause: Error) -> Result<Capture> {
        self.run = None;
        // The reader runs ahead of the frames, so a loop goes back to a pass that has certainly been given out.
        let mut findings = lock(&self.plan.findings);
        let passed = |(time, period): (f64, f64)| ((time / period).floor() - 1.0).max(0.0) * period;
        findings.loop_offset = self.latest_time.zip(findings.loop_period).map_or(0.0, passed);
        drop(findings);
        (self.silence, self.is_catching_up) = (Duration::ZERO, !self.plan.is_live);
        self.run = Some(ReaderRun::start(&self.plan, self.plan.readers[self.reader])?);
        Ok(if self.plan.is_live && self.info.is_some() { Capture::Waiting(cause) } else { Capture::Idle })
    }

    fn poll(&mut self, pool: Option<&Pool>) -> Result<Capture, Setback> {
        let failed = |error| Setback::Reader(ReadError::Failed(error));
        let Some(run) = &mut self.run else { return Ok(Capture::End) };
        if let Some((pool, sender)) = pool.and_then(|pool| Some((pool, run.pool.take()?))) {
            let _ = sender.send(pool.clone());
        }
        let mut status = lock(&run.status);
        // A file is read ahead of its decoder, so a loss waits for the frames that come before it.
        let is_due = self.plan.is_live || run.decoding.is_none() || self.latest_time >= status.shown_before_losses;
        if let Some((count, cause)) = status.losses.take_if(|_| is_due) {
            status.add_losses(count - 1, cause.clone());
            return Ok(Capture::Bad(cause));
        }
        drop(status);
        if run.decoding.is_some() {
            return self.poll_decoder();
        }
        match (run.events.recv_timeout(POLL_INTERVAL), pool) {
            (Ok(FeedEvent::Opened(info)), _) => self.info = Some(info),
            (Ok(FeedEvent::Stream(stream, pending)), Some(pool)) => {
                self.start_decoder(stream, pending, pool).map_err(failed)?
            }
            (Ok(FeedEvent::Stream(..)), None) => {}
            (Ok(FeedEvent::Captured(capture)), _) => return Ok(self.hand_out(capture)),
            (Ok(FeedEvent::Ended(result)), _) => {
                result.map_err(Setback::Reader)?;
                // The end waits for any losses that are still to be reported.
                if lock(&run.status).losses.is_none() {
                    self.run = None;
                }
            }
            (Err(RecvTimeoutError::Timeout), _) => return self.wait_for_reader(),
            (Err(RecvTimeoutError::Disconnected), _) => self.run = None,
        }
        Ok(Capture::Idle)
    }

    fn wait_for_reader(&mut self) -> Result<Capture, Setback> {
        let can_fall_back = self.plan.readers[self.reader] == ReaderKind::Decoding(ChildKind::Jetson)
            && self.reader + 1 < self.plan.readers.len()
            && self.latest_time.is_none();
        self.silence += POLL_INTERVAL;
        if can_fall_back && self.silence > SILENCE_TIMEOUT {
            let cause = format!("no frame has come for {SILENCE_TIMEOUT:?}: {}", self.describe_wait());
            return Err(Setback::Reader(ReadError::Unsupported(Error::failed(cause))));
        }
        Ok(self.idle())
    }

    fn idle(&self) -> Capture {
        let awaiting = self.run.as_ref().and_then(|run| lock(&run.status).awaiting_keyframe);
        if awaiting
            .is_some_and(|(since, latest)| since.elapsed() > KEYFRAME_PATIENCE && latest.elapsed() < KEYFRAME_PATIENCE)
        {
            return Capture::Waiting(Error::failed(
                "video is arriving, and warpline awaits a keyframe; a shorter keyframe interval in the camera shortens this wait",
            ));
        }
        Capture::Idle
    }

    fn start_decoder(&mut self, stream: VideoStream, pending: Arc<Mutex<PendingPictures>>, pool: &Pool) -> Result<()> {
        let VideoStream { format, is_low_latency, .. } = stream;
        // A camera's description may lack the parameter sets that state its rate.
        self.info.iter_mut().for_each(|info| info.fps = info.fps.or(format.fps));
        if format.is_hdr {
            self.plan.warn(HDR_WARNING);
        }
        self.decoder = self.usable_decoder_from(self.decoder).unwrap_or(self.decoder);
        let decoder = loop {
            let stream = VideoStream { format, is_low_latency, packets: stream.packets.clone() };
            let started = match (self.plan.decoders[self.decoder], &self.plan.gpu_decoders) {
                (DecoderKind::Child(child), _) => ChildDecoder::start(child, stream, pool.clone(), self.plan.may_fork),
                (DecoderKind::Nvdec, Some(gpu)) => gpu.start(stream),
                (DecoderKind::Nvdec, None) => Err(Error::failed("there is no GPU")),
            };
            match started {
                Ok(decoder) => break decoder,
                Err(cause) => self.next_decoder(cause)?,
            }
        };
        let (reader, kind) = (self.plan.readers[self.reader], self.plan.decoders[self.decoder]);
        let route = format!("{} {}, read by {reader} and decoded by {kind}", format.codec, format.size);
        self.plan.logger.log(self.plan.route_level, route);
        self.silence = Duration::ZERO;
        let decoding = Decoding { decoder, format, pending, recovery: Recovery::Whole, has_given_a_frame: false };
        if let Some(run) = &mut self.run {
            run.decoding = Some(decoding);
        }
        Ok(())
    }

    fn poll_decoder(&mut self) -> Result<Capture, Setback> {
        let has_fallback = || self.usable_decoder_from(self.decoder + 1).is_some();
        let is_overdue = self.silence > SILENCE_TIMEOUT && (self.silence > LAST_SILENCE_TIMEOUT || has_fallback());
        let Some(ReaderRun { decoding: slot, status, .. }) = &mut self.run else { return Ok(Capture::Idle) };
        let Some(decoding) = slot else { return Ok(Capture::Idle) };
        let left_out = |count| lock(status).add_losses(count, Error::failed("the decoder could not decode it"));
        let (mut frame, pts, is_damaged) = match decoding.decoder.next(POLL_INTERVAL).map_err(Setback::Decoder)? {
            DecoderOutput::Frame { frame, pts, is_damaged } => (frame, pts, is_damaged),
            DecoderOutput::Pending if is_overdue => {
                return Err(Setback::Decoder(
                    decoding.failure(&format!("it has given no frame for {SILENCE_TIMEOUT:?}")),
                ));
            }
            DecoderOutput::Pending => {
                self.silence += if lock(&decoding.pending).owes_a_frame() { POLL_INTERVAL } else { Duration::ZERO };
                return Ok(self.idle());
            }
            DecoderOutput::End => {
                let missing = lock(&decoding.pending).clear();
                if missing > 0 && !decoding.has_given_a_frame {
                    return Err(Setback::Decoder(decoding.failure("it has ended without a frame")));
                }
                left_out(missing * u64::from(!decoding.format.is_interlaced));
                *slot = None;
                return Ok(Capture::Idle);
            }
        };
        (self.silence, decoding.has_given_a_frame) = (Duration::ZERO, true);
        let (picture, missing) = lock(&decoding.pending).take(pts);
        // The two fields of an interlaced frame may come as two pictures.
        left_out(missing * u64::from(!decoding.format.is_interlaced));
        if picture.is_some_and(|picture| picture.is_hidden) {
            return Ok(Capture::Idle);
        }
        decoding.recovery.advance(picture.and_then(|picture| picture.entry));
        decoding.recovery = if is_damaged { Recovery::Waiting } else { decoding.recovery };
        if decoding.recovery != Recovery::Whole {
            return Ok(Capture::Bad(Error::failed(
                "a picture is damaged, so pictures are lost up to the next keyframe",
            )));
        }
        label(&mut frame, &decoding.format);
        frame.time = picture.map(|picture| picture.time).or(self.latest_time.map(f64::next_up));
        frame.captured = picture.map(|picture| picture.arrival).filter(|_| self.plan.is_live);
        Ok(self.hand_out(Capture::Raw(frame)))
    }

    /// Passes a frame or a JPEG on, unless it was given out before a fall-back.
    fn hand_out(&mut self, mut capture: Capture) -> Capture {
        let time = match &mut capture {
            Capture::Raw(frame) => &mut frame.time,
            Capture::Packet(packet) => &mut packet.time,
            _ => return capture,
        };
        self.is_catching_up &= time.zip(self.latest_time).is_some_and(|(time, latest)| time <= latest + 1e-4);
        if self.is_catching_up {
            return Capture::Idle;
        }
        self.latest_time = time.or(self.latest_time).or(Some(0.0));
        self.plan.sound.iter().zip(*time).for_each(|(sound, time)| sound.note_frame(time));
        time.take_if(|_| self.info.is_some_and(|info| info.timing == PictureTiming::None));
        capture
    }
}

/// Gives a frame what the stream's headers say about it, which a child program may not pass on.
fn label(frame: &mut Frame, format: &VideoFormat) {
    // A child may change the range as it reduces the bit depth, and then only it knows.
    let range = format.colour.range.filter(|_| format.bit_depth == 8);
    let colour = ColourOverride { range, ..format.colour }.apply_to(frame.layout.colour);
    frame.layout = frame.layout.with_colour(colour).with_siting(format.siting);
    frame.pixel_aspect = format.pixel_aspect;
}

/// Adds to a failure the program that could have taken over, if there is one that is not installed.
fn without_fallback(cause: Error, missing: Option<ChildKind>) -> Error {
    match missing.filter(|_| cause.kind() != ErrorKind::Fatal) {
        Some(child) => {
            Error::failed(format!("{cause}. Another program could take over, but {}", child.program().missing()))
        }
        None => cause,
    }
}

impl Source for VideoSource {
    fn info(&self) -> SourceInfo {
        let ContainerInfo { fps, frames, date, timing, .. } = self.info.unwrap_or_default();
        SourceInfo {
            live: self.plan.is_live,
            fps,
            frames: frames.filter(|_| !self.plan.is_looped),
            date: date.filter(|_| matches!(self.plan.media, MediaSpec::File(_))),
            is_raw_stream: timing == PictureTiming::None,
            close_time: self.plan.media.close_time(),
            ..SourceInfo::default()
        }
    }

    /// A live input's messages get their name from `Reconnecting`.
    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        let (capture, name) = (self.advance(Some(pool)), &self.plan.logger.name);
        match capture {
            _ if self.plan.is_live => capture,
            Ok(Capture::Bad(error)) => Ok(Capture::Bad(error.about(name))),
            _ => capture.map_err(|error| error.about(name)),
        }
    }

    fn describe_wait(&self) -> String {
        let Some(run) = &self.run else { return String::new() };
        match run.decoding.as_ref().filter(|_| self.silence > Duration::from_secs(1)) {
            Some(decoding) => decoding
                .failure(&format!("video is arriving, but {} is silent", self.plan.decoders[self.decoder]))
                .to_string(),
            None => run.context.describe_activity(),
        }
    }
}
