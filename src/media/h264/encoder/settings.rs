//! The H.264 settings, and the parsers of their values.

use std::time::Duration;

use super::kind::EncoderKind;
use crate::base::error::{Error, Result};
use crate::base::spec::{duration, number};
use crate::media::frame::Size;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct H264Settings {
    /// With `None`, the best encoder that works is used.
    pub kind: Option<EncoderKind>,
    /// The bitrate is in bits a second. With `None`, it follows from the size and the frame rate.
    pub bitrate: Option<u32>,
    pub keyframe_interval: Duration,
    /// Views are encoded at no more than this many frames a second.
    pub fps: Option<f64>,
}

impl Default for H264Settings {
    fn default() -> Self {
        Self { kind: None, bitrate: None, keyframe_interval: Duration::from_secs(1), fps: None }
    }
}

/// Returns the bitrate that `auto` stands for, in bits a second.
pub fn default_bitrate(size: Size, fps: f64) -> f64 {
    (0.07 * size.pixels() as f64 * fps.round().clamp(1.0, 240.0)).max(2e5)
}

/// Returns whether settings that were derived from `first_fps`, such as the default bitrate, still hold at `fps`.
pub fn is_similar_rate(first_fps: f64, fps: f64) -> bool {
    (0.8..1.25).contains(&(fps / first_fps))
}

/// Parses a bitrate such as `4M`, `4000k` or `4000000`. `auto` gives `None`.
pub fn bitrate(text: &str) -> Result<Option<u32>> {
    let lower = text.trim().to_lowercase();
    if lower == "auto" {
        return Ok(None);
    }
    let bare =
        ["bit/s", "bits/s", "b/s", "bps", "bit"].iter().find_map(|unit| lower.strip_suffix(unit)).unwrap_or(&lower);
    let scaled =
        [('k', 1e3), ('m', 1e6)].into_iter().find_map(|(prefix, scale)| Some((bare.strip_suffix(prefix)?, scale)));
    let (digits, scale) = scaled.unwrap_or((bare, 1.0));
    match number(digits)? * scale {
        bits if (1e4..=5e8).contains(&bits) => Ok(Some(bits as u32)),
        _ => Err(Error::invalid(format!(
            "`{text}` must be from 10k to 500M bits a second; write the unit, as in 4M or 4000k"
        ))),
    }
}

pub fn keyframe_interval(text: &str) -> Result<Duration> {
    duration(text, 0.01..=20.0).map_err(|error| Error::invalid(format!("{error}; it does not count frames")))
}
