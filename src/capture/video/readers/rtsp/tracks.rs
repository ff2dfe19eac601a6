//! Chooses the video and the sound from a camera's session description.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use retina::client::Stream;

use super::session::CameraSession;
use crate::base::error::Error;
use crate::capture::video::demuxer::{ReadError, ReadResult, no_such_track};
use crate::capture::video::plan::VideoPlan;
use crate::media::audio::rtp::AudioDepacketizer;
use crate::media::audio::{AacConfig, AudioCodec, AudioFormat};
use crate::media::video::rtp::VideoDepacketizer;
use crate::media::video::rtp_jpeg::JpegDepacketizer;
use crate::media::video::{PictureParser, VideoCodec, push_nal};
use crate::os::child::FFMPEG;

/// The format parameters that hold parameter sets: H.264's one, and H.265's three.
const PARAMETER_SET_KEYS: [&str; 4] = ["sprop-parameter-sets", "sprop-vps", "sprop-sps", "sprop-pps"];

pub enum VideoPayload {
    /// The parameter sets are those of the description, until they have been put in front of the first picture.
    Coded {
        depacketizer: VideoDepacketizer,
        parameter_sets: Vec<u8>,
    },
    Jpeg(JpegDepacketizer),
}

pub struct VideoTrack {
    /// The track's index among the session's streams.
    pub stream: usize,
    pub fps: Option<f64>,
    pub payload: VideoPayload,
}

impl VideoTrack {
    pub fn choose(session: &CameraSession, plan: &VideoPlan) -> ReadResult<Self> {
        let (videos, wanted) = (streams_of(session, "video"), plan.keys.track_number());
        let Some(&(stream, video)) = videos.get(wanted) else {
            // `retina` leaves out a stream whose description it cannot read, so another reader may still find one.
            return Err(ReadError::Unsupported(no_such_track(wanted, videos.len())));
        };
        let fps = video.framerate().map(f64::from).filter(|fps| (0.01..=1000.0).contains(fps));
        let codec = match video.encoding_name() {
            "h264" => VideoCodec::H264,
            "h265" => VideoCodec::H265,
            "jpeg" => return Ok(Self { stream, fps, payload: VideoPayload::Jpeg(JpegDepacketizer::default()) }),
            other => return Err(ReadError::NeedsDecodingChild(Error::failed(format!("its codec is {other:?}")))),
        };
        if is_interleaved(|key| format_parameter(session.sdp(), "video", wanted, key)) {
            return Err(ReadError::Unsupported(Error::failed("it may send its pictures out of decoding order")));
        }
        let (mut parameter_sets, mut parser) = (Vec::new(), PictureParser::new(codec));
        for key in PARAMETER_SET_KEYS {
            let sets = format_parameter(session.sdp(), "video", wanted, key).unwrap_or_default().split(',');
            let sets = sets.filter_map(|set| BASE64_STANDARD_NO_PAD.decode(set.trim_end_matches('=')).ok());
            sets.for_each(|nal| push_nal(&mut parameter_sets, &nal));
        }
        // Some cameras describe junk, and send the real parameter sets with their keyframes.
        let format = parser.parse(&parameter_sets).ok().and(parser.any_format());
        parameter_sets.truncate(if format.is_some() { usize::MAX } else { 0 });
        let payload = VideoPayload::Coded { depacketizer: VideoDepacketizer::new(codec), parameter_sets };
        Ok(Self { stream, fps: fps.or(format.and_then(|format| format.fps)), payload })
    }
}

/// Returns whether payloads carry decoding order numbers (RFC 6184, 6.4, and RFC 7798, 4.4), which we do not read.
fn is_interleaved<'a>(parameter: impl Fn(&str) -> Option<&'a str>) -> bool {
    let number = |key| parameter(key).and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
    number("packetization-mode") == 2 || number("sprop-max-don-diff") > 0
}

pub struct SoundTrack {
    pub stream: usize,
    pub format: AudioFormat,
    pub depacketizer: AudioDepacketizer,
}

impl SoundTrack {
    /// Returns the first sound track that outputs can take, if sound is wanted. If there are only others, ffmpeg is
    /// left to convert one.
    pub fn choose(session: &CameraSession, plan: &VideoPlan) -> ReadResult<Option<Self>> {
        let sounds = if plan.sound.is_some() { streams_of(session, "audio") } else { Vec::new() };
        let track = |(nth, &(stream, sound)): (usize, &(usize, &Stream))| {
            let format = sound_format(sound, |key| format_parameter(session.sdp(), "audio", nth, key))?;
            Some(Self { stream, format, depacketizer: AudioDepacketizer::new(format) })
        };
        let chosen = sounds.iter().enumerate().find_map(track);
        let Some((_, first)) = sounds.first().filter(|_| chosen.is_none()) else { return Ok(chosen) };
        let refusal = format!("its sound ({:?}) is neither plain AAC nor G.711", first.encoding_name());
        if plan.falls_back_to(FFMPEG) {
            return Err(ReadError::Unsupported(Error::failed(refusal)));
        }
        plan.warn(format!("{refusal}, so it is left out; ffmpeg would convert it"));
        Ok(None)
    }
}

fn sound_format<'a>(stream: &Stream, parameter: impl Fn(&str) -> Option<&'a str>) -> Option<AudioFormat> {
    let g711 = |codec| {
        AudioFormat::g711(codec, stream.clock_rate_hz(), stream.channels().map_or(1, |count| count.get().into()))
    };
    match stream.encoding_name() {
        "pcma" => g711(AudioCodec::ALaw),
        "pcmu" => g711(AudioCodec::MuLaw),
        "mpeg4-generic" if parameter("sizelength").is_none_or(|bits| bits == "13") => {
            AacConfig::parse(&hex::decode(parameter("config")?).ok()?).map(AacConfig::format)
        }
        _ => None,
    }
}

fn streams_of<'a>(session: &'a CameraSession, media: &str) -> Vec<(usize, &'a Stream)> {
    session.streams().iter().enumerate().filter(|(_, stream)| stream.media() == media).collect()
}

/// Returns a value from the `a=fmtp` line of the description's `nth` section of a kind of media.
fn format_parameter<'a>(sdp: &'a str, media: &str, nth: usize, key: &str) -> Option<&'a str> {
    let sections = sdp.split("\nm=").map(|section| section.trim_start_matches("m="));
    let section = sections.filter(|section| section.starts_with(media)).nth(nth)?;
    // A section may offer several payload types, and `retina` takes the first. A lone line counts whatever it names.
    let first_type = section.split_whitespace().nth(3)?;
    let lines = section.lines().filter_map(|line| line.strip_prefix("a=fmtp:")?.split_once(' '));
    let (_, parameters) = lines.min_by_key(|(payload_type, _)| *payload_type != first_type)?;
    let mut pairs = parameters.split(';').filter_map(|pair| pair.split_once('='));
    pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaving_is_recognised_in_the_parameters_of_the_first_payload_type() {
        for (lines, expected) in [
            ("a=fmtp:96 packetization-mode=1", false),
            ("a=fmtp:96 profile-level-id=42e01f; packetization-mode=2", true),
            ("a=fmtp:96 sprop-max-don-diff=0", false),
            ("a=fmtp:96 sprop-max-don-diff=2", true),
            ("a=fmtp:97 packetization-mode=2\r\na=fmtp:96 packetization-mode=1", false),
        ] {
            let sdp = format!("v=0\r\nm=video 0 RTP/AVP 96 97\r\n{lines}\r\n");
            assert_eq!(is_interleaved(|key| format_parameter(&sdp, "video", 0, key)), expected, "{lines}");
        }
    }
}
