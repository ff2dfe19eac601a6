//! Inputs that come from the network or through another program: URLs, `csi://` and `gst:`.
//!
//! `http` reads MJPEG and JPEG snapshots. Everything else is opened as a video input, in `capture/video`.

mod http;
mod http_client;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use self::http::{HttpCamera, HttpSource};
use super::recolour::Recolour;
use super::reconnect::{Opener, Reconnecting, RetryPolicy};
use super::video::{self, DecoderSetting, MediaSpec, VideoKeys, VideoPlan, VideoSource, split_pipeline};
use super::{OpenOptions, Source, SourceInfo};
use crate::base::error::{Error, Result};
use crate::base::spec::{RATES, SWITCH, Spec, duration, has_drive, integer};
use crate::base::url::{Secrets, Url, redact};
use crate::media::frame::Size;
use crate::os::require_linux;

/// The keys that may follow a URL or a pipeline. Those have commas of their own, so only known keys are split off.
const KEYS: [&str; 7] = ["timeout", "live", "decoder", "track", "transport", "range", "matrix"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The extra time that the first frame may take, since a child has to start and a stream has to reach a keyframe.
const STARTUP_GRACE: Duration = Duration::from_secs(10);
const DEFAULT_SNAPSHOT_RATE: f64 = 5.0;

/// A parsed URL, `csi://` or `gst:` input.
#[derive(Clone, PartialEq)]
pub struct External {
    media: MediaSpec,
    /// The address or the pipeline with its passwords masked, for use in messages.
    name: String,
    /// The keys that the user gave, formatted as `,key=value` for display.
    keys: String,
    pub live: bool,
    /// The time without a frame after which the input is reopened, if the user has set it.
    timeout: Option<Duration>,
    video_keys: VideoKeys,
    /// How many times a second a URL that serves single JPEGs is fetched.
    snapshot_rate: f64,
}

impl External {
    /// Parses an input's text. Returns `None` if the text names another kind of input, such as a file.
    pub fn parse(text: &str) -> Option<Result<(Self, Recolour)>> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let is_word = !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_path = || Spec::parse_path(text).is_ok_and(|spec| Path::new(&spec.value).exists());
        let parsed = match rest.strip_prefix("//") {
            _ if has_drive(text) => return None,
            _ if scheme == "gst" => Self::parse_pipeline(rest),
            Some(rest) if scheme == "csi" => Self::parse_csi(rest),
            Some(rest) if is_word => Self::parse_url(&scheme, rest),
            _ if (text.contains("://") || (text.contains(['@', '?']) && !Secrets::of(text).is_empty()))
                && !is_path() =>
            {
                Err(Error::invalid("it is neither a file nor a URL; write a URL as rtsp://USER:PASSWORD@HOST/PATH"))
            }
            _ => return None,
        };
        let parsed = parsed.and_then(|(input, mut spec)| {
            let recolour = Recolour::read(&mut spec)?;
            spec.finish().map(|()| (input, recolour))
        });
        let mask_secrets = |error: Error| Error::invalid(Secrets::of(text).hide(&error.to_string()));
        // Errors do not quote the input, because any part of a mistyped URL may be a password.
        Some(parsed.map_err(mask_secrets))
    }

    fn parse_pipeline(text: &str) -> Result<(Self, Spec)> {
        require_linux("a GStreamer pipeline", "pipe Y4M or MJPEG into `-i -`")?;
        let (pipeline, spec) = split_keys(text, &[])?;
        let words = split_pipeline(pipeline)?;
        let is_finite = words.iter().any(|word| word == "filesrc" || word.starts_with("num-buffers="));
        Self::with_keys(MediaSpec::Pipeline(words), format!("gst:{}", redact(pipeline.trim())), !is_finite, spec)
    }

    fn parse_csi(text: &str) -> Result<(Self, Spec)> {
        require_linux("a CSI camera", "connect it to a Jetson")?;
        let mut spec = Spec::parse(text)?;
        let sensor: u8 = spec.value.trim_end_matches('/').parse().map_err(|_| {
            Error::invalid("a CSI camera is named by its sensor's number, from 0 to 255, as in csi://0")
        })?;
        let (size, fps) = (spec.parsed::<Size>("size")?, spec.fps(RATES)?);
        // nvarguscamerasrc rounds the rate down, and then divides by it.
        if fps.is_some_and(|fps| fps < 1.0) {
            return Err(Error::invalid("fps: a CSI camera gives at least 1 frame a second; for fewer, use --fps"));
        }
        let mode = spec.read("mode", |text| integer(text, 0..=255))?.map(|mode| mode as u8);
        let keys = format_key("size", size) + &format_key("fps", fps) + &format_key("mode", mode);
        let (mut input, spec) =
            Self::with_keys(MediaSpec::Csi { sensor, size, fps, mode }, format!("csi://{sensor}"), true, spec)?;
        input.keys.insert_str(0, &keys);
        Ok((input, spec))
    }

    fn parse_url(scheme: &str, text: &str) -> Result<(Self, Spec)> {
        let (address, spec) = split_keys(text, &["fps"])?;
        let url = Url::parse(scheme, address.trim())?;
        let (name, stray) = (url.to_string(), url.stray_keys(&KEYS)?);
        let mut spec = Spec::from_pairs("", spec.into_pairs().into_iter().chain(stray))?;
        let fps = if url.is_rtsp() { None } else { spec.fps(RATES)? };
        let (mut input, spec) = Self::with_keys(MediaSpec::Url(url), name, true, spec)?;
        input.keys += &format_key("fps", fps);
        input.snapshot_rate = fps.unwrap_or(DEFAULT_SNAPSHOT_RATE).max(1e-5);
        Ok((input, spec))
    }

    /// Reads the keys that external inputs share, and returns the spec with the remaining keys.
    fn with_keys(media: MediaSpec, name: String, is_live: bool, mut spec: Spec) -> Result<(Self, Spec)> {
        let timeout = spec.read("timeout", |text| duration(text, 0.001..=1e6))?;
        let live = spec.choice("live", &SWITCH)?;
        let video_keys = match &media {
            MediaSpec::Url(url) => VideoKeys::of_url(&mut spec, url.is_rtsp())?,
            _ => VideoKeys::default(),
        };
        let keys = format_key("timeout", timeout.map(|time| time.as_secs_f64()))
            + &format_key("live", live)
            + &video_keys.to_string();
        let live = live.unwrap_or(is_live);
        Ok((Self { media, name, keys, live, timeout, video_keys, snapshot_rate: DEFAULT_SNAPSHOT_RATE }, spec))
    }

    /// Returns a warning if the URL can be read in two ways that name different cameras.
    pub fn ambiguity(&self) -> Option<String> {
        if let MediaSpec::Url(url) = &self.media { url.ambiguity() } else { None }
    }

    /// Opens the input. A missing program is an error at once, unless the input may need none. A live input whose
    /// camera is unreachable is retried.
    pub fn open(&self, options: &OpenOptions) -> Result<Box<dyn Source>> {
        let plan =
            VideoPlan::new(self.media.clone(), self.name.clone(), self.video_keys, self.live, options).map(Arc::new);
        if matches!(&self.media, MediaSpec::Url(url) if url.scheme == "rtsps") {
            log::warn!("{}: the stream is encrypted, but the camera's certificate is not checked", self.name);
        }
        if let (MediaSpec::Csi { sensor, size: None, .. }, Ok(_)) = (&self.media, &plan) {
            log::warn!(
                "csi://{sensor} has no size, so it is 1920x1080, which may cut off part of a fisheye's circle; give \
                 the whole sensor's size and rate, as in csi://{sensor},size=3280x2464,fps=21. To list the sensor's \
                 modes, stop warpline and run `gst-launch-1.0 nvarguscamerasrc sensor-id={sensor} num-buffers=1 ! fakesink`"
            );
        }
        if !self.live {
            return video::open_finite(self.media.clone(), self.name.clone(), self.video_keys, options);
        }
        let (timeout, mut interval) = (self.timeout.unwrap_or(DEFAULT_TIMEOUT), Duration::ZERO);
        let open: Opener = match self.media.clone() {
            MediaSpec::Url(url) if url.scheme == "http" => {
                interval = Duration::from_secs_f64(1.0 / self.snapshot_rate);
                let prefers_child = self.video_keys.decoder != DecoderSetting::Auto;
                let camera = HttpCamera { url, interval, timeout, prefers_child };
                Box::new(move || Ok(Box::new(HttpSource::open(camera.clone(), plan.clone())?)))
            }
            _ => {
                let plan = plan.map_err(|error| error.about(&self.name))?;
                Box::new(move || Ok(Box::new(VideoSource::live(plan.clone())?)))
            }
        };
        let max_backoff = Duration::from_secs(if matches!(self.media, MediaSpec::Url(_)) { 5 } else { 1 });
        let frame_timeout = timeout + interval;
        let retry = RetryPolicy { max_backoff, frame_timeout, first_frame_timeout: frame_timeout + STARTUP_GRACE };
        let max_gap = self.timeout.unwrap_or_default() + 2 * interval;
        let info = SourceInfo { max_gap, close_time: self.media.close_time(), ..SourceInfo::default() };
        Ok(Box::new(
            Reconnecting::new(self.name.clone(), retry, open).with_info(info).with_must_start(options.must_start),
        ))
    }
}

impl fmt::Display for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.keys)
    }
}

impl fmt::Debug for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Formats `,key=value`, or returns an empty string if there is no value.
fn format_key(key: &str, value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!(",{key}={value}")).unwrap_or_default()
}

/// Splits the trailing `,key=value` pairs off a URL or a pipeline, for the keys in `KEYS` and `extra_keys`.
fn split_keys<'a>(mut text: &'a str, extra_keys: &[&str]) -> Result<(&'a str, Spec)> {
    let mut pairs = Vec::new();
    while let Some((head, last)) = text.rsplit_once(',')
        && let Some((key, value)) = last.split_once('=')
        && KEYS.iter().chain(extra_keys).any(|known| known.eq_ignore_ascii_case(key.trim()))
        && !value.contains(['@', '!'])
    {
        pairs.push((key.to_owned(), value.to_owned()));
        text = head;
    }
    Ok((text, Spec::from_pairs("", pairs)?))
}
