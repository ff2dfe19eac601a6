//! The keys that say how a video input is read and decoded.

use std::fmt;

use crate::base::error::{Error, Result};
use crate::base::spec::{SWITCH, Spec, integer, name_of};

/// The value of an input's `decoder=` key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DecoderSetting {
    #[default]
    Auto,
    Nvdec,
    Jetson,
    Ffmpeg,
    Gstreamer,
}

impl DecoderSetting {
    const NAMES: [(&str, Self); 5] = [
        ("auto", Self::Auto),
        ("nvdec", Self::Nvdec),
        ("jetson", Self::Jetson),
        ("ffmpeg", Self::Ffmpeg),
        ("gstreamer", Self::Gstreamer),
    ];
}

/// The value of an input's `track=` key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrackChoice {
    /// The first video track is read.
    Unset,
    /// One video track, counted from 0.
    One(usize),
    /// The first two video tracks, side by side in one frame.
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoKeys {
    pub decoder: DecoderSetting,
    pub track: TrackChoice,
    /// The picture is turned as the file's rotation tag says.
    pub applies_rotation: bool,
    /// An RTSP stream is received over UDP instead of TCP.
    pub is_udp: bool,
}

impl Default for VideoKeys {
    fn default() -> Self {
        Self { decoder: DecoderSetting::Auto, track: TrackChoice::Unset, applies_rotation: true, is_udp: false }
    }
}

impl VideoKeys {
    pub fn of_file(spec: &mut Spec) -> Result<Self> {
        Ok(Self { applies_rotation: spec.choice("rotate", &SWITCH)?.unwrap_or(true), ..Self::read(spec)? })
    }

    pub fn of_url(spec: &mut Spec, is_rtsp: bool) -> Result<Self> {
        let is_udp = is_rtsp && spec.choice("transport", &[("tcp", false), ("udp", true)])? == Some(true);
        match Self::read(spec)? {
            Self { track: TrackChoice::Both, .. } => Err(Error::invalid("track=both is for files; give a number")),
            keys => Ok(Self { is_udp, ..keys }),
        }
    }

    fn read(spec: &mut Spec) -> Result<Self> {
        let track = |text: &str| match integer(text, 0..=255) {
            Ok(number) => Ok(TrackChoice::One(number as usize)),
            Err(_) if text.trim().eq_ignore_ascii_case("both") => Ok(TrackChoice::Both),
            Err(error) => Err(Error::invalid(format!("{error}, or `both`"))),
        };
        Ok(Self {
            decoder: spec.choice("decoder", &DecoderSetting::NAMES)?.unwrap_or_default(),
            track: spec.read("track", track)?.unwrap_or(TrackChoice::Unset),
            ..Self::default()
        })
    }

    /// Returns the number of the video track that one reader takes.
    pub fn track_number(self) -> usize {
        if let TrackChoice::One(number) = self.track { number } else { 0 }
    }
}

/// Shows each key that is not at its default, as `,key=value`.
impl fmt::Display for VideoKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.decoder != DecoderSetting::Auto {
            write!(f, ",decoder={}", name_of(self.decoder, &DecoderSetting::NAMES))?;
        }
        match self.track {
            TrackChoice::Unset => {}
            TrackChoice::One(number) => write!(f, ",track={number}")?,
            TrackChoice::Both => f.write_str(",track=both")?,
        }
        f.write_str(if self.applies_rotation { "" } else { ",rotate=false" })?;
        f.write_str(if self.is_udp { ",transport=udp" } else { "" })
    }
}
