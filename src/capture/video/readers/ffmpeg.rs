//! Reads an input through an ffmpeg child, which gives either its compressed pictures or its decoded frames, and its
//! sound.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Stdio;

use crate::base::error::Error;
use crate::base::sync::lock;
use crate::capture::feed::unreadable;
use crate::capture::video::child::ffmpeg::{FfmpegTask, SoundHandling, reader_arguments};
use crate::capture::video::child::ffmpeg_log::{LoggedVideo, TOO_OLD};
use crate::capture::video::child::frames::read_nut_frame;
use crate::capture::video::child::{ChildOutput, ChildProcess};
use crate::capture::video::demuxer::{
    CodedPicture, ContainerInfo, Demuxed, Demuxer, PictureTiming, ReadError, ReadResult, ReaderContext, no_such_track,
};
use crate::media::audio::{AacConfig, AudioCodec, AudioFormat, AudioPacket, without_adts_header};
use crate::media::frame::Pool;
use crate::media::piped::nut::{NutFrame, NutReader, NutStream};
use crate::media::piped::read_bytes;
use crate::media::video::{HDR_WARNING, NalFraming, VideoCodec};
use crate::os::child::FFMPEG;

/// The video is the first stream that ffmpeg writes, and any sound the second.
const VIDEO_STREAM: usize = 0;

pub struct FfmpegReader {
    // The reader is dropped first. That closes the pipe, so a child that is blocked in a write ends at once.
    reader: NutReader<ChildOutput>,
    child: ChildProcess,
    context: ReaderContext,
    info: ContainerInfo,
    /// The codec and the framing of the pictures, unless ffmpeg decodes them.
    coded: Option<(VideoCodec, NalFraming)>,
    /// The parameter sets go in front of the next picture.
    are_sets_due: bool,
    has_given_video: bool,
    has_ended: bool,
}

impl FfmpegReader {
    /// Starts ffmpeg, and starts it again if its log shows that other options are needed.
    pub fn open(file: Option<File>, decodes: bool, context: &ReaderContext) -> ReadResult<Self> {
        let (plan, findings) = (&context.plan, *lock(&context.plan.findings));
        let mut task = FfmpegTask {
            decodes,
            track: plan.keys.track_number(),
            sound: if plan.sound.is_some() { SoundHandling::Copy } else { SoundHandling::Ignore },
            applies_rotation: plan.keys.applies_rotation,
            is_udp: plan.keys.is_udp || findings.refuses_tcp,
            sets_up_sound: plan.sound.is_some() || findings.needs_sound_setup,
        };
        loop {
            let (mut child, output) = start(file.as_ref(), task, context)?;
            let header = NutReader::new(output).map_err(|error| child.explain_early_end(&error));
            let (is_open, videos, sound) =
                child.with_facts(|log| (log.container.is_some(), log.videos.clone(), log.sound_codec.clone()));
            let failure = header.as_ref().err().map(Error::to_string).unwrap_or_default();
            if failure.contains(TOO_OLD) {
                return Err(ReadError::Unsupported(Error::failed(failure)));
            } else if failure.contains("461 Unsupported") && !std::mem::replace(&mut task.is_udp, true) {
                plan.note_refusal_of_tcp();
                continue;
            }
            let Some(video) = videos.get(task.track) else {
                return Err(header
                    .err()
                    .filter(|_| !is_open)
                    .unwrap_or_else(|| no_such_track(task.track, videos.len()))
                    .into());
            };
            let codec = if decodes { None } else { Some(codec_to_copy(video, task)?) };
            let format =
                header.as_ref().ok().and_then(|reader| sound_format(reader.streams.get(1)?, sound.as_deref()?, task));
            if task.sound == SoundHandling::Copy && sound.is_some() && format.is_none() {
                task.sound = SoundHandling::ConvertToAac;
            } else if task.sound == SoundHandling::ConvertToAac && format.is_none() {
                plan.warn(format!(
                    "its sound ({}) is left out, since ffmpeg cannot convert it to AAC",
                    sound.unwrap_or_default()
                ));
                task.sound = SoundHandling::Ignore;
            } else {
                let reader = header.map_err(if decodes { ReadError::Failed } else { ReadError::NeedsDecodingChild })?;
                return Self::new(reader, child, context, video, codec, format);
            }
        }
    }

    fn new(
        reader: NutReader<ChildOutput>,
        child: ChildProcess,
        context: &ReaderContext,
        video: &LoggedVideo,
        codec: Option<VideoCodec>,
        sound: Option<AudioFormat>,
    ) -> ReadResult<Self> {
        let stream = reader.streams.get(VIDEO_STREAM).ok_or_else(|| no_such_track(0, 0))?;
        let framing = |codec| NalFraming::parse(codec, &stream.extradata).map(|framing| (codec, framing));
        let coded = codec.map(framing).transpose().map_err(ReadError::NeedsDecodingChild)?;
        let (date, is_avi) = child.with_facts(|log| (log.date, log.container.as_deref() == Some("avi")));
        if video.is_hdr {
            context.plan.warn(HDR_WARNING);
        }
        if video.is_rotated && context.plan.keys.applies_rotation {
            context.plan.warn_of_rotation();
        }
        let [_, _, aspect_width, aspect_height] = stream.fields.map(|field| field as f64);
        let info = ContainerInfo {
            fps: video.fps,
            date,
            sound,
            timing: if is_avi { PictureTiming::DecodingOrder } else { PictureTiming::Presentation },
            pixel_aspect: Some(aspect_width / aspect_height).filter(|aspect| aspect.is_normal()),
            ..ContainerInfo::default()
        };
        let context = context.clone();
        Ok(Self { reader, child, context, info, coded, are_sets_due: true, has_given_video: false, has_ended: false })
    }

    /// Reads one packet or frame. The inner error is the pipe's.
    fn read(&mut self, header: NutFrame, pool: &Pool) -> ReadResult<io::Result<Demuxed>> {
        let (plan, time) = (&self.context.plan, header.time);
        if header.stream == VIDEO_STREAM && self.coded.is_none() {
            if self.child.with_facts(|log| log.has_resized) {
                if plan.is_live {
                    return Err(Error::failed("its frames have changed their size, so ffmpeg is started again").into());
                }
                plan.warn("its frames change their size, and ffmpeg scales them all to the first one's");
            }
            let track = plan.keys.track_number();
            return Ok(read_nut_frame(&mut self.reader, &header, &self.child, track, pool, &self.context.stop)?
                .map(Demuxed::Frame));
        }
        let data = match read_bytes(&mut self.reader.input, header.len) {
            Ok(rest) if header.elided.is_empty() => rest,
            Ok(rest) => [header.elided, rest].concat(),
            Err(error) => return Ok(Err(error)),
        };
        Ok(Ok(match (&mut self.coded, self.info.sound) {
            (Some((codec, framing)), _) if header.stream == VIDEO_STREAM => {
                if let Some(extradata) = header.extradata {
                    (*framing, self.are_sets_due) = (NalFraming::parse(*codec, &extradata)?, true);
                }
                framing.to_annex_b(data).map_or_else(Demuxed::Lost, |mut data| {
                    if std::mem::take(&mut self.are_sets_due) {
                        data.splice(..0, framing.parameter_sets.iter().copied());
                    }
                    Demuxed::Picture(CodedPicture { codec: *codec, data, time, is_hidden: false })
                })
            }
            (_, Some(format)) => {
                let data = if format.aac_config().is_some() { without_adts_header(data.into()) } else { data.into() };
                Demuxed::Sound(AudioPacket { format, data, time }, Some(time))
            }
            (_, None) => return Err(Error::failed("ffmpeg sends a stream that was not asked for").into()),
        }))
    }

    fn handle_end(&mut self, error: &io::Error) -> ReadResult<Demuxed> {
        if !self.has_given_video {
            let failure = self.child.explain_early_end(error);
            let may_be_the_copy = self.coded.is_some() && !self.context.plan.is_live;
            return Err(if may_be_the_copy { ReadError::NeedsDecodingChild(failure) } else { failure.into() });
        }
        self.child.explain(error)?;
        self.has_ended = true;
        // ffmpeg skips damaged data and still exits with status 0, so only its log shows the damage.
        let errors = self.child.log().recent_messages();
        if errors.is_empty() || !self.context.plan.media.is_file() {
            return Ok(Demuxed::End);
        }
        Ok(Demuxed::Lost(Error::failed(format!("part of it is damaged or cut off: {errors}"))))
    }
}

fn start(file: Option<&File>, task: FfmpegTask, context: &ReaderContext) -> ReadResult<(ChildProcess, ChildOutput)> {
    let (arguments, script) = reader_arguments(&context.plan.media, task);
    let stdin = match file {
        // On Windows a child shares our position in the file, which an earlier child has moved.
        Some(mut file) => {
            file.rewind().and_then(|()| file.try_clone()).map_err(|error| unreadable("it", &error))?.into()
        }
        None if script.is_some() => Stdio::piped(),
        None => Stdio::null(),
    };
    let (mut child, output) =
        ChildProcess::spawn(FFMPEG, &arguments, stdin, context.plan.media.secrets(), &context.stop)?;
    if let Some((mut stdin, script)) = child.take_stdin().zip(script) {
        // The script fits in the pipe, so this cannot block. If the child has already exited, its log says why.
        let _ = stdin.write_all(script.as_bytes());
    }
    let transport = [", over TCP", ", over UDP"][usize::from(task.is_udp)];
    context.set_activity(
        format!("ffmpeg is reading it{}", if context.plan.media.is_rtsp() { transport } else { "" }),
        Some(child.log()),
    );
    Ok((child, output))
}

/// Returns the codec of a video whose pictures our decoders can take.
fn codec_to_copy(video: &LoggedVideo, task: FfmpegTask) -> ReadResult<VideoCodec> {
    let refusal = match video.codec.as_str() {
        _ if video.is_rotated && task.applies_rotation => "it has a rotation tag".to_owned(),
        "h264" => return Ok(VideoCodec::H264),
        "hevc" => return Ok(VideoCodec::H265),
        other => format!("its codec is {other}"),
    };
    Err(ReadError::NeedsDecodingChild(Error::failed(refusal)))
}

/// Returns the format of the sound that ffmpeg writes, if outputs can take it. `codec` is the input's, from the log.
fn sound_format(stream: &NutStream, codec: &str, task: FfmpegTask) -> Option<AudioFormat> {
    let [sample_rate, _, channels, _] = stream.fields.map(|field| field as u32);
    match codec.split(' ').next()? {
        _ if task.sound == SoundHandling::ConvertToAac => AacConfig::parse(&stream.extradata).map(AacConfig::format),
        "aac" if !stream.extradata.is_empty() => AacConfig::parse(&stream.extradata).map(AacConfig::format),
        "aac" if codec.starts_with("aac (LC)") => {
            AacConfig::low_complexity(sample_rate, channels).map(AacConfig::format)
        }
        "pcm_alaw" => AudioFormat::g711(AudioCodec::ALaw, sample_rate, channels),
        "pcm_mulaw" => AudioFormat::g711(AudioCodec::MuLaw, sample_rate, channels),
        _ => None,
    }
}

impl Demuxer for FfmpegReader {
    fn info(&self) -> ContainerInfo {
        self.info
    }

    fn next(&mut self, pool: &Pool) -> ReadResult<Demuxed> {
        if self.has_ended {
            return Ok(Demuxed::End);
        }
        let read = match self.reader.next_frame() {
            Ok(header) => self.read(header, pool)?,
            Err(error) => Err(error),
        };
        self.has_given_video |= matches!(read, Ok(Demuxed::Picture(_) | Demuxed::Frame(_)));
        read.or_else(|error| self.handle_end(&error))
    }
}
