//! Reads an RTSP camera in this process. `retina` runs the session, and `media::video` rebuilds the pictures.

mod session;
mod tracks;

use std::collections::VecDeque;
use std::time::Duration;

use log::Level;
use retina::client::PacketItem;
use retina::rtcp::ReceivedCompoundPacket;
use retina::rtp::ReceivedPacket;

use self::session::CameraSession;
use self::tracks::{SoundTrack, VideoPayload, VideoTrack};
use crate::base::sync::lock;
use crate::base::url::Url;
use crate::capture::video::demuxer::{CodedPicture, ContainerInfo, Demuxed, Demuxer, ReadResult, ReaderContext};
use crate::media::frame::Pool;
use crate::media::video::rtp::{Depacketized, RtpPayload, VideoDepacketizer};

/// A camera that has sound and stays silent for this long may be one that sends only once its sound is set up too.
const FIRST_PACKET_TIMEOUT: Duration = Duration::from_secs(2);

pub struct RtspReader {
    session: CameraSession,
    context: ReaderContext,
    video: VideoTrack,
    sound: Option<SoundTrack>,
    ready: VecDeque<Demuxed>,
    /// The sender's date minus the track's time, from the latest sender report of the video and of the sound.
    clock_offsets: [Option<f64>; 2],
}

impl RtspReader {
    pub fn open(url: &Url, context: &ReaderContext) -> ReadResult<Self> {
        let plan = &context.plan;
        loop {
            let sets_up_sound = plan.sound.is_some() || lock(&plan.findings).needs_sound_setup;
            let mut session = CameraSession::describe(url, context)?;
            let (video, sound) = (VideoTrack::choose(&session, plan)?, SoundTrack::choose(&session, plan)?);
            let sound_stream = session.streams().iter().position(|stream| stream.media() == "audio");
            let has_sound = session.play(
                video.stream,
                sound.as_ref().map(|sound| sound.stream).or(sound_stream).filter(|_| sets_up_sound),
            )?;
            if sound_stream.is_some() && plan.may_offer_sound {
                plan.logger.log(Level::Info, "the camera has sound, which is left out unless audio = on".to_owned());
            }
            let sound = sound.filter(|_| has_sound);
            let mut reader = Self {
                session,
                context: context.clone(),
                video,
                sound,
                ready: VecDeque::new(),
                clock_offsets: [None; 2],
            };
            if sound_stream.is_none() || sets_up_sound {
                return Ok(reader);
            }
            if let Some(item) = reader.session.next_within(FIRST_PACKET_TIMEOUT)? {
                reader.accept(item);
                return Ok(reader);
            }
            plan.logger
                .log(Level::Info, "the camera sends nothing, so its sound is set up too, and discarded".to_owned());
            lock(&plan.findings).needs_sound_setup = true;
        }
    }

    /// Takes the session's next item. `None` means that the camera has ended the stream.
    fn accept(&mut self, item: Option<PacketItem>) {
        match item {
            Some(PacketItem::Rtp(packet)) if packet.stream_id() == self.video.stream => self.accept_video(&packet),
            Some(PacketItem::Rtp(packet)) => self.accept_sound(&packet),
            Some(PacketItem::Rtcp(report)) => self.accept_report(&report),
            Some(_) => {}
            None => {
                self.depacketize(VideoDepacketizer::finish_picture);
                self.ready.push_back(Demuxed::End);
            }
        }
    }

    fn accept_video(&mut self, packet: &ReceivedPacket) {
        if let VideoPayload::Jpeg(depacketizer) = &mut self.video.payload {
            let (payload, as_jpeg) =
                (payload_of(packet), |file| Demuxed::Jpeg(file, packet.timestamp().elapsed_secs()));
            self.ready
                .extend(depacketizer.push(payload, packet.raw()).map(|file| file.map_or_else(Demuxed::Lost, as_jpeg)));
        }
        self.depacketize(|depacketizer, out| depacketizer.push(payload_of(packet), out));
    }

    fn depacketize(&mut self, work: impl FnOnce(&mut VideoDepacketizer, &mut Vec<Depacketized>)) {
        let VideoPayload::Coded { depacketizer, parameter_sets } = &mut self.video.payload else { return };
        let (named, mut items) = (depacketizer.codec(), Vec::new());
        work(depacketizer, &mut items);
        let codec = depacketizer.codec();
        if codec != named {
            self.context.plan.warn(format!("the camera announces {named} but sends {codec}, so it is read as that"));
            parameter_sets.clear();
        }
        self.ready.extend(items.into_iter().map(|item| match item {
            Depacketized::Picture(mut data, time) => {
                data.splice(..0, std::mem::take(parameter_sets));
                Demuxed::Picture(CodedPicture { codec, data, time, is_hidden: false })
            }
            Depacketized::Lost(cause) => Demuxed::Lost(cause),
        }));
    }

    fn accept_sound(&mut self, packet: &ReceivedPacket) {
        let Some(sound) = self.sound.as_mut().filter(|sound| sound.stream == packet.stream_id()) else { return };
        let packets = sound.depacketizer.push(payload_of(packet));
        if packets.is_none() || packet.loss() > 0 {
            self.context.plan.warn("some of its sound has been lost or damaged on the way");
        }
        let [video_offset, sound_offset] = self.clock_offsets;
        let shift = sound_offset.zip(video_offset).map(|(sound, video)| sound - video);
        self.ready.extend(packets.into_iter().flatten().map(|packet| {
            let video_time = shift.map(|shift| packet.time + shift);
            Demuxed::Sound(packet, video_time)
        }));
    }

    fn accept_report(&mut self, packet: &ReceivedCompoundPacket) {
        let report = packet.pkts().find_map(|part| part.as_sender_report().ok().flatten());
        if let Some((report, stamp)) = report.zip(packet.rtp_timestamp()) {
            let date = report.ntp_timestamp().0 as f64 / (1_u64 << 32) as f64;
            self.clock_offsets[usize::from(packet.stream_id() != self.video.stream)] =
                Some(date - stamp.elapsed_secs());
        }
    }
}

fn payload_of(packet: &ReceivedPacket) -> RtpPayload<'_> {
    let time = packet.timestamp().elapsed_secs();
    RtpPayload { data: packet.payload(), time, is_marked: packet.mark(), follows_loss: packet.loss() > 0 }
}

impl Demuxer for RtspReader {
    fn info(&self) -> ContainerInfo {
        ContainerInfo {
            fps: self.video.fps,
            sound: self.sound.as_ref().map(|sound| sound.format),
            ..ContainerInfo::default()
        }
    }

    fn next(&mut self, _: &Pool) -> ReadResult<Demuxed> {
        loop {
            if let Some(item) = self.ready.pop_front() {
                return Ok(item);
            }
            if let Some(item) = self.session.next_within(Duration::MAX)? {
                self.accept(item);
            }
        }
    }
}
