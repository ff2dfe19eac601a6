//! The thread that reads an input, gives each packet its time, and passes it to a decoder or to the outputs.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, TrySendError};

use super::clock::CameraClock;
use super::demuxer::{CodedPicture, ContainerInfo, Demuxed, PictureTiming, ReadResult, ReaderContext, stopped};
use super::gate::{GateVerdict, KeyframeGate};
use super::pending::{PendingPicture, PendingPictures};
use super::plan::ReaderKind;
use super::readers;
use crate::base::error::Error;
use crate::base::sync::lock;
use crate::capture::Capture;
use crate::media::audio::AudioPacket;
use crate::media::codec::{VideoPacket, VideoStream};
use crate::media::frame::{Frame, Pool, Timestamp};
use crate::media::packet::Packet;
use crate::media::video::{PictureHeader, VideoFormat};

/// A file is read this many pictures ahead of its decoder, which also puts its sound ahead of its frames.
const FILE_QUEUE: usize = 64;
/// A camera's queue has room for the burst with which some servers begin, and for the time that a decoder takes to start.
const LIVE_QUEUE: usize = 1024;
/// Each pass over a file starts its packets' timestamps this far above the last, which leaves room for B-frames.
const PTS_MARGIN: u64 = 60_000_000;
/// Sound is timed by its arrival if its timestamps put it further than this many seconds from there and from the picture.
const MAX_SOUND_SKEW: f64 = 1.0;

/// What the feeder tells the source, in order.
pub enum FeedEvent {
    /// The input is open. The feeder then waits to be sent the pool.
    Opened(ContainerInfo),
    /// The following pictures need a new decoder.
    Stream(VideoStream, Arc<Mutex<PendingPictures>>),
    /// A frame or a JPEG that needs no video decoder.
    Captured(Capture),
    Ended(ReadResult<()>),
}

/// What the source must learn at once, even while it is busy with earlier pictures.
#[derive(Default)]
pub struct FeedStatus {
    /// The number of lost pictures that have not been reported, and the cause of the latest.
    pub losses: Option<(u64, Error)>,
    /// The time of the last picture that is shown before the first of those.
    pub shown_before_losses: Option<f64>,
    /// While pictures come that cannot be shown, these are the arrivals of the first and of the latest.
    pub awaiting_keyframe: Option<(Instant, Instant)>,
}

impl FeedStatus {
    pub fn add_losses(&mut self, count: u64, cause: Error) {
        if count > 0 {
            self.losses = Some((count + self.losses.take().map_or(0, |(earlier, _)| earlier), cause));
        }
    }
}

/// The feeder's end of the decoder that is running.
struct DecoderInput {
    format: VideoFormat,
    is_low_latency: bool,
    packets: Sender<VideoPacket>,
    pending: Arc<Mutex<PendingPictures>>,
}

impl Drop for DecoderInput {
    fn drop(&mut self) {
        lock(&self.pending).is_complete = true;
    }
}

/// The state of one pass over the input. A looped file has many.
struct InputPass {
    info: ContainerInfo,
    gate: KeyframeGate,
    /// The clocks of a camera's pictures and of its sound. A file's times need none.
    clocks: Option<[CameraClock; 2]>,
    loop_offset: f64,
    /// The first picture's time, and the timestamp of its packet.
    origin: Option<(f64, u64)>,
    /// The earliest and the latest time of a picture that is shown.
    span: Option<(f64, f64)>,
}

pub struct Feeder {
    context: ReaderContext,
    events: Sender<FeedEvent>,
    status: Arc<Mutex<FeedStatus>>,
    decoder: Option<DecoderInput>,
    is_low_latency: bool,
    highest_pts: u64,
    /// Damage in a looped file is reported in its first pass only.
    is_repeat: bool,
}

impl Feeder {
    pub fn new(context: ReaderContext, events: Sender<FeedEvent>, status: Arc<Mutex<FeedStatus>>) -> Self {
        let is_low_latency = context.plan.has_camera_clock();
        Self { context, events, status, decoder: None, is_low_latency, highest_pts: 0, is_repeat: false }
    }

    pub fn run(mut self, reader: ReaderKind, pool: &Receiver<Pool>) {
        let result = self.feed(reader, pool);
        self.decoder = None;
        let _ = self.send(FeedEvent::Ended(result));
    }

    fn feed(&mut self, reader: ReaderKind, pool: &Receiver<Pool>) -> ReadResult<()> {
        let (plan, mut demuxer) = (self.context.plan.clone(), readers::open(reader, &self.context)?);
        plan.sound.iter().for_each(|sound| sound.set_format(demuxer.info().sound));
        self.send(FeedEvent::Opened(demuxer.info()))?;
        let pool = pool.recv().map_err(|_| stopped())?;
        let mut pass = self.begin_pass(demuxer.info());
        while !self.context.stop.is_raised() {
            match demuxer.next(&pool)? {
                Demuxed::Picture(picture) => {
                    pass.info.timing = demuxer.info().timing;
                    self.pass_picture(&mut pass, picture)?;
                }
                Demuxed::Jpeg(bytes, stamp) => {
                    let mut packet = Packet::from(bytes);
                    packet.time = Some(self.place_shown(&mut pass, stamp));
                    self.send(FeedEvent::Captured(Capture::Packet(packet)))?;
                }
                Demuxed::Frame(frame) => {
                    let time = frame.time.map(|stamp| self.place_shown(&mut pass, stamp));
                    pass.span.get_or_insert((0.0, 0.0));
                    self.send(FeedEvent::Captured(Capture::Raw(Frame { time, ..frame })))?;
                }
                Demuxed::Sound(packet, stamp) => self.pass_sound(&mut pass, packet, stamp),
                Demuxed::Lost(cause) => {
                    pass.gate.lose(cause.clone());
                    self.count_loss(&pass, cause);
                }
                Demuxed::End => {
                    let Some((first, last)) = pass.span.filter(|_| plan.is_looped) else { return Ok(()) };
                    let (mut findings, period) = (lock(&plan.findings), last - first + pass.info.frame_period());
                    (findings.loop_offset, findings.loop_period) = (findings.loop_offset + period, Some(period));
                    drop((findings, demuxer));
                    demuxer = readers::open(reader, &self.context)?;
                    (pass, self.is_repeat) = (self.begin_pass(demuxer.info()), true);
                }
            }
        }
        Err(stopped().into())
    }

    fn begin_pass(&self, info: ContainerInfo) -> InputPass {
        let (plan, findings) = (&self.context.plan, *lock(&self.context.plan.findings));
        let earliest = if plan.is_live { findings.latest_time } else { findings.loop_offset };
        let clocks = plan.has_camera_clock().then(|| [(); 2].map(|()| CameraClock::new(earliest, plan.is_live)));
        let (gate, loop_offset) = (KeyframeGate::default(), findings.loop_offset);
        InputPass { info, gate, clocks, loop_offset, origin: None, span: None }
    }

    fn send(&self, event: FeedEvent) -> ReadResult<()> {
        self.events.send(event).map_err(|_| stopped().into())
    }

    fn count_loss(&self, pass: &InputPass, cause: Error) {
        let mut status = lock(&self.status);
        if status.losses.is_none() {
            status.shown_before_losses = pass.span.map(|(_, latest)| latest);
        }
        status.add_losses(u64::from(!self.is_repeat), cause);
    }

    /// Returns the time of a picture that has just arrived with this timestamp.
    fn place(&self, pass: &mut InputPass, stamp: f64, reorder_depth: u32) -> f64 {
        let Some([clock, _]) = &mut pass.clocks else { return stamp + pass.loop_offset };
        let time = clock.place(stamp, self.context.plan.epoch.elapsed().as_secs_f64(), reorder_depth);
        let latest = &mut lock(&self.context.plan.findings).latest_time;
        *latest = latest.max(time);
        time
    }

    fn place_shown(&self, pass: &mut InputPass, stamp: f64) -> f64 {
        let time = self.place(pass, stamp, 0);
        pass.note_shown(time);
        time
    }

    fn pass_sound(&self, pass: &mut InputPass, packet: AudioPacket, video_stamp: Option<f64>) {
        let Some(bus) = &self.context.plan.sound else { return };
        let time = match &mut pass.clocks {
            None => packet.time + pass.loop_offset,
            Some([video, sound]) => {
                let by_arrival = sound.place(packet.time, self.context.plan.epoch.elapsed().as_secs_f64(), 0);
                let is_near = |time: f64, other: f64| (time - other).abs() < MAX_SOUND_SKEW;
                let is_plausible =
                    |time: &f64| is_near(*time, by_arrival) || video.latest().is_some_and(|at| is_near(*time, at));
                video_stamp.and_then(|stamp| video.time_of(stamp)).filter(is_plausible).unwrap_or(by_arrival)
            }
        };
        bus.publish(AudioPacket { time, ..packet });
    }

    fn pass_picture(&mut self, pass: &mut InputPass, picture: CodedPicture) -> ReadResult<()> {
        let (stamp, is_hidden, arrival) = (picture.time, picture.is_hidden, Timestamp::now());
        if self.context.plan.is_live && self.decoder.as_ref().is_some_and(|decoder| lock(&decoder.pending).is_behind())
        {
            self.fall_behind(pass);
        }
        let Some(GateVerdict { admitted, is_whole, needs_new_decoder }) = pass.gate.check(picture)? else {
            return Ok(());
        };
        self.note_verdict(pass, is_whole, is_hidden, arrival.monotonic);
        let Some((header, data)) = admitted else { return Ok(()) };
        let time = self.place(pass, stamp, header.reorder_depth);
        if is_whole && !is_hidden {
            pass.note_shown(time);
        }
        let (first_time, first_pts) = *pass.origin.get_or_insert((time, self.highest_pts + PTS_MARGIN));
        let pts = first_pts.saturating_add_signed(((time - first_time) * 1e6).round().clamp(-1e15, 1e15) as i64);
        self.highest_pts = self.highest_pts.max(pts);

        let decoder = self.decoder_for(&header, pass.info, needs_new_decoder)?;
        let mut pending = lock(&decoder.pending);
        pending.reorder_depth = header.reorder_depth;
        pending.is_unordered = header.reorder_depth > 0 && pass.info.timing != PictureTiming::Presentation;
        let pts = pending
            .add(pts, PendingPicture { time, arrival, is_hidden: is_hidden || !is_whole, entry: header.recovery });
        drop(pending);
        let packet = VideoPacket { data, pts, is_idr: header.is_idr, may_reorder: header.reorder_depth > 0 };
        match decoder.packets.try_send(packet) {
            Ok(()) => {}
            Err(TrySendError::Full(_)) if self.context.plan.is_live => self.fall_behind(pass),
            Err(unsent) => decoder.packets.send(unsent.into_inner()).map_err(|_| stopped())?,
        }
        self.decoder = Some(decoder);
        Ok(())
    }

    /// Counts a picture that cannot be shown. Those before a camera's first keyframe only delay the start.
    fn note_verdict(&self, pass: &InputPass, is_whole: bool, is_hidden: bool, arrival: Instant) {
        let awaiting = &mut lock(&self.status).awaiting_keyframe.map(|(since, _)| since);
        lock(&self.status).awaiting_keyframe = pass.gate.is_waiting().then(|| (awaiting.unwrap_or(arrival), arrival));
        match &pass.gate.loss {
            _ if is_whole || is_hidden => {}
            Some(cause) => {
                self.count_loss(pass, Error::failed(format!("{cause}, so pictures are lost up to the next keyframe")))
            }
            None if self.context.plan.media.is_file() => {
                self.count_loss(pass, Error::failed("it comes before the first keyframe"))
            }
            None => {}
        }
    }

    /// Skips to the next keyframe, and from there on lets the decoder trade latency for speed.
    fn fall_behind(&mut self, pass: &mut InputPass) {
        pass.gate.lose(Error::failed("the decoder cannot keep up; lower the camera's size or rate"));
        if std::mem::take(&mut self.is_low_latency) {
            self.context
                .plan
                .warn("the decoder has fallen behind, so it now works on several frames at once, which delays each");
        }
    }

    /// Takes the running decoder's input if it suits this picture, and otherwise asks the source for a new decoder.
    fn decoder_for(
        &mut self,
        header: &PictureHeader,
        info: ContainerInfo,
        must_be_new: bool,
    ) -> ReadResult<DecoderInput> {
        let (mut format, is_low_latency) = (header.format, self.is_low_latency);
        format.pixel_aspect = info.pixel_aspect.unwrap_or(format.pixel_aspect);
        if format.colour.matrix.is_none() {
            (format.colour.matrix, format.colour.range) =
                (info.colour.matrix, format.colour.range.or(info.colour.range));
        }
        if is_low_latency {
            // A camera may show B-frames that it has not announced. Its decoder can be replaced only at an IDR picture.
            let running = self.decoder.as_ref().filter(|_| !header.is_idr && !must_be_new);
            format.reorder_depth = running.map_or(Some(header.reorder_depth), |decoder| decoder.format.reorder_depth);
        }
        let suits =
            |decoder: &DecoderInput| decoder.format.continues_as(&format) && decoder.is_low_latency == is_low_latency;
        if let Some(decoder) = self.decoder.take().filter(|decoder| !must_be_new && suits(decoder)) {
            return Ok(decoder);
        }
        let (sender, packets) =
            crossbeam_channel::bounded(if self.context.plan.is_live { LIVE_QUEUE } else { FILE_QUEUE });
        let pending = Arc::<Mutex<PendingPictures>>::default();
        self.send(FeedEvent::Stream(VideoStream { format, is_low_latency, packets }, pending.clone()))?;
        Ok(DecoderInput { format, is_low_latency, packets: sender, pending })
    }
}

impl InputPass {
    fn note_shown(&mut self, time: f64) {
        self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
    }
}
