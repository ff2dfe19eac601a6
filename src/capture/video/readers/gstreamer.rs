//! Reads an input through a GStreamer child, which gives either its compressed pictures or its decoded frames.

use std::fs::File;
use std::io;
use std::process::Stdio;

use crate::base::error::Error;
use crate::base::sync::lock;
use crate::capture::video::child::frames::read_gdp_frame;
use crate::capture::video::child::gstreamer::{
    GstreamerInput, GstreamerTask, blames_elements, reader_arguments, software_decoder,
};
use crate::capture::video::child::{ChildOutput, ChildProcess};
use crate::capture::video::demuxer::{
    CodedPicture, ContainerInfo, Demuxed, Demuxer, PictureTiming, ReadError, ReadResult, ReaderContext,
};
use crate::capture::video::media_spec::MediaSpec;
use crate::capture::video::plan::{ChildKind, ReaderKind};
use crate::media::frame::{Frame, Pool};
use crate::media::piped::gdp::{self, Caps, GdpPacket};
use crate::media::piped::read_bytes;
use crate::media::video::{HDR_WARNING, NalFraming, VideoCodec};
use crate::os::child::GST_LAUNCH;

pub struct GstreamerReader {
    // The output is dropped first. That closes the pipe, so a child that is blocked in a write ends at once.
    output: ChildOutput,
    child: ChildProcess,
    context: ReaderContext,
    is_copy: bool,
    caps: Caps,
    /// The codec and the framing of the pictures, unless GStreamer decodes them.
    coded: Option<(VideoCodec, NalFraming)>,
    /// The length and the timestamp of the buffer whose bytes come next.
    next_buffer: Option<(usize, Option<u64>)>,
    /// The first buffer's timestamp, and the latest picture's time.
    first_pts: Option<u64>,
    latest_time: f64,
    /// Pictures with no timestamps, as from AVI, are timed in the order in which they come.
    timing: PictureTiming,
}

impl GstreamerReader {
    pub fn open(file: Option<File>, kind: ReaderKind, context: &ReaderContext) -> ReadResult<Self> {
        let (plan, findings) = (&context.plan, *lock(&context.plan.findings));
        if plan.keys.track_number() > 0 {
            return Err(ReadError::Unsupported(Error::failed(
                "GStreamer reads only the first video track; track= needs ffmpeg",
            )));
        }
        let task = match kind {
            ReaderKind::Decoding(ChildKind::Jetson) => GstreamerTask::DecodeOnJetson,
            ReaderKind::Decoding(_) => GstreamerTask::DecodeInSoftware(findings.software_decoder),
            _ => GstreamerTask::Copy,
        };
        let input = GstreamerInput {
            is_live: plan.is_live,
            is_udp: plan.keys.is_udp || findings.refuses_tcp,
            is_multipart: findings.is_multipart,
            applies_rotation: plan.keys.applies_rotation,
        };
        let (arguments, stdin) =
            (reader_arguments(&plan.media, task, input), file.map_or_else(Stdio::null, Stdio::from));
        let (mut child, output) =
            ChildProcess::spawn(GST_LAUNCH, &arguments, stdin, plan.media.secrets(), &context.stop)?;
        child.set_close_time(plan.media.close_time(), &output);
        context.set_activity(format!("GStreamer is reading it{}", requested_mode(&plan.media)), Some(child.log()));
        let (context, is_copy, caps) = (context.clone(), matches!(task, GstreamerTask::Copy), Caps::default());
        let mut reader = Self {
            output,
            child,
            context,
            is_copy,
            caps,
            coded: None,
            next_buffer: None,
            first_pts: None,
            latest_time: 0.0,
            timing: PictureTiming::Presentation,
        };
        match reader.read_up_to_buffer()? {
            Ok(buffer) => reader.next_buffer = Some(buffer),
            Err(error) => {
                let failure = reader.child.explain_early_end(&error);
                let is_own_fault = blames_elements(&failure) || (is_copy && plan.media.is_file());
                return Err(if is_own_fault { ReadError::Unsupported(failure) } else { failure.into() });
            }
        }
        if plan.sound.is_some() && matches!(plan.media, MediaSpec::File(_) | MediaSpec::Url(_)) {
            plan.warn("if it has sound, that is left out, since GStreamer reads it; ffmpeg would pass the sound on");
        }
        Ok(reader)
    }

    /// Reads caps and events, and returns the next buffer's length and timestamp. The inner error is the pipe's.
    fn read_up_to_buffer(&mut self) -> ReadResult<io::Result<(usize, Option<u64>)>> {
        loop {
            match gdp::read_packet(&mut self.output) {
                Ok(GdpPacket::Buffer { len, pts }) => return Ok(Ok((len, pts))),
                Ok(GdpPacket::Caps(caps)) => self.set_caps(caps)?,
                Ok(GdpPacket::Event(event)) if self.context.plan.keys.applies_rotation && is_rotation_tag(&event) => {
                    self.context.plan.warn_of_rotation();
                    if self.is_copy {
                        return Err(ReadError::NeedsDecodingChild(Error::failed("it has a rotation tag")));
                    }
                }
                Ok(GdpPacket::Event(_)) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    fn set_caps(&mut self, caps: Caps) -> ReadResult<()> {
        if self.is_copy {
            lock(&self.context.plan.findings).software_decoder = software_decoder(&caps);
            let codec = match caps.media_type() {
                "video/x-h264" => VideoCodec::H264,
                "video/x-h265" => VideoCodec::H265,
                other => return Err(ReadError::NeedsDecodingChild(Error::failed(format!("its codec is {other}")))),
            };
            let record = hex::decode(caps.field("codec_data").unwrap_or_default()).unwrap_or_default();
            self.coded = Some((codec, NalFraming::parse(codec, &record).map_err(ReadError::NeedsDecodingChild)?));
        } else if caps.is_hdr() {
            self.context.plan.warn(HDR_WARNING);
        }
        self.caps = caps;
        Ok(())
    }

    fn read(&mut self, len: usize, pts: Option<u64>, pool: &Pool) -> ReadResult<io::Result<Demuxed>> {
        let time = pts.map(|pts| (pts as f64 - *self.first_pts.get_or_insert(pts) as f64) / 1e9);
        self.latest_time = time.unwrap_or(self.latest_time + self.info().frame_period());
        if time.is_none() {
            self.timing = PictureTiming::DecodingOrder;
        }
        let Some((codec, framing)) = &mut self.coded else {
            let frame = read_gdp_frame(&mut self.output, &self.caps, None, len, pool, &self.context.stop)?;
            return Ok(frame.map(|frame| Demuxed::Frame(Frame { time, ..frame })));
        };
        let picture = |data: Vec<u8>| match framing.to_annex_b(data) {
            Ok(data) => {
                let data = [std::mem::take(&mut framing.parameter_sets), data].concat();
                Demuxed::Picture(CodedPicture { codec: *codec, data, time: self.latest_time, is_hidden: false })
            }
            Err(error) => Demuxed::Lost(error),
        };
        Ok(read_bytes(&mut self.output, len).map(picture))
    }
}

/// Describes the sensor mode that a CSI camera has been asked for.
fn requested_mode(media: &MediaSpec) -> String {
    let MediaSpec::Csi { size, fps, mode, .. } = media else { return String::new() };
    let size = size.map_or_else(|| "1920x1080".to_owned(), |size| size.to_string());
    let mode = mode.map(|mode| format!(" in sensor mode {mode}")).unwrap_or_default();
    format!(" at {size} and {} fps{mode}", fps.unwrap_or(30.0))
}

/// Returns whether an event holds a tag such as `image-orientation=(string)rotate-90`, however it is escaped.
fn is_rotation_tag(event: &str) -> bool {
    let value = event.split_once("image-orientation").and_then(|(_, rest)| rest.split_once(')'));
    value.is_some_and(|(_, value)| !value.starts_with("rotate-0"))
}

impl Demuxer for GstreamerReader {
    fn info(&self) -> ContainerInfo {
        let (fps, pixel_aspect) = (self.caps.fraction("framerate"), self.caps.fraction("pixel-aspect-ratio"));
        ContainerInfo { fps, pixel_aspect, timing: self.timing, ..ContainerInfo::default() }
    }

    fn next(&mut self, pool: &Pool) -> ReadResult<Demuxed> {
        let read = match self.next_buffer.take().map_or_else(|| self.read_up_to_buffer(), |buffer| Ok(Ok(buffer)))? {
            Ok((len, pts)) => self.read(len, pts, pool)?,
            Err(error) => Err(error),
        };
        read.or_else(|error| Ok(self.child.explain(&error).map(|()| Demuxed::End)?))
    }
}
