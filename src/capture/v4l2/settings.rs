//! Parses and prints the keys of a camera input, such as `format=` and `ctrl.NAME=`.

use std::fmt;

use super::control_name::control_name;
use super::format::CameraEncoding::{self, Grey16, Jpeg, Raw};
use crate::base::error::{Error, Result};
use crate::base::spec::{self, SWITCH, Spec};
use crate::media::frame::PixelFormat::{Grey, Nv12, Rgb, Uyvy, Yuv420, Yuyv};
use crate::media::frame::Size;
use crate::os::v4l2::IoMethod;

/// The names that `format=` takes: first our own, then those of `v4l2-ctl`, ffmpeg and GStreamer.
const FORMATS: [(&str, CameraEncoding); 23] = [
    ("yuyv", Raw(Yuyv)),
    ("uyvy", Raw(Uyvy)),
    ("nv12", Raw(Nv12)),
    ("yuv420", Raw(Yuv420)),
    ("rgb", Raw(Rgb)),
    ("grey", Raw(Grey)),
    ("y16", Grey16),
    ("mjpeg", Jpeg),
    ("gray16le", Grey16),
    ("gray16_le", Grey16),
    ("yuy2", Raw(Yuyv)),
    ("yuyv422", Raw(Yuyv)),
    ("uyvy422", Raw(Uyvy)),
    ("nm12", Raw(Nv12)),
    ("yu12", Raw(Yuv420)),
    ("i420", Raw(Yuv420)),
    ("yuv420p", Raw(Yuv420)),
    ("rgb3", Raw(Rgb)),
    ("rgb24", Raw(Rgb)),
    ("gray", Raw(Grey)),
    ("gray8", Raw(Grey)),
    ("mjpg", Jpeg),
    ("jpeg", Jpeg),
];
/// Error messages suggest only this many names from the start of `FORMATS`.
const OWN_NAME_COUNT: usize = 8;
const IO_METHODS: [(&str, Option<IoMethod>); 3] =
    [("auto", None), ("userptr", Some(IoMethod::Userptr)), ("mmap", Some(IoMethod::Mmap))];
/// By default, a picture counts as frozen after this many seconds.
const DEFAULT_FROZEN_AFTER: f64 = 10.0;

/// The keys that the user gave. A key that was left out is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CameraSettings {
    pub(super) format: Option<CameraEncoding>,
    pub(super) size: Option<Size>,
    pub(super) fps: Option<f64>,
    pub(super) io: Option<IoMethod>,
    frozen_after: Option<f64>,
    pub(super) controls: Vec<(String, i64)>,
}

impl CameraSettings {
    pub fn read(spec: &mut Spec) -> Result<Self> {
        let control = |(name, value): (String, String)| match control_name(&name) {
            name if name.is_empty() => Err(Error::invalid("`ctrl.` lacks a name; write ctrl.NAME=VALUE")),
            name => control_value(&value).map_err(|error| error.about(format_args!("ctrl.{name}"))).map(|v| (name, v)),
        };
        Ok(Self {
            format: spec.text("format").map(|word| format(&word)).transpose()?,
            size: spec.parsed("size")?,
            fps: spec.fps(0.01..=1e4)?,
            io: spec.choice("io", &IO_METHODS)?.flatten(),
            frozen_after: spec.read("frozen_after", seconds)?,
            controls: spec.family("ctrl.NAME").into_iter().map(control).collect::<Result<_>>()?,
        })
    }

    /// Returns the seconds after which a still picture counts as frozen, or `None` if it never does.
    pub(super) fn frozen_after(&self) -> Option<f64> {
        Some(self.frozen_after.unwrap_or(DEFAULT_FROZEN_AFTER)).filter(|seconds| *seconds > 0.0)
    }

    /// Prints the keys that pick a mode, each after a comma.
    pub(super) fn mode(&self) -> String {
        let format = self.format.map(|format| format!(",format={}", format.name()));
        let (size, fps) = (self.size.map(|size| format!(",size={size}")), self.fps.map(|fps| format!(",fps={fps}")));
        [format, size, fps].into_iter().flatten().collect()
    }
}

fn format(word: &str) -> Result<CameraEncoding> {
    let ours = FORMATS.iter().take(OWN_NAME_COUNT).map(|(name, _)| *name);
    spec::choose("format", word.trim_matches(['"', '\'']), &FORMATS).map_err(|_| {
        let unknown = spec::unknown("format", word, ours);
        Error::invalid(format!("{unknown}. For a raw Bayer sensor on a Jetson, use csi://0"))
    })
}

fn seconds(text: &str) -> Result<f64> {
    if text.eq_ignore_ascii_case("off") {
        Ok(0.0)
    } else {
        spec::duration(text, 0.0..=1e9).map(|time| time.as_secs_f64())
    }
}

fn control_value(text: &str) -> Result<i64> {
    let plain = text.trim_matches(['"', '\'']).replace('−', "-").to_lowercase();
    let decimal = || plain.trim_end_matches(".0").parse();
    let number = plain.strip_prefix("0x").map_or_else(decimal, |digits| i64::from_str_radix(digits, 16));
    number.or_else(|_| spec::choose("", &plain, &SWITCH).map(i64::from)).map_err(|_| {
        Error::invalid(format!("`{text}` must be a whole number, on or off; `v4l2-ctl -L` numbers a menu's entries"))
    })
}

impl fmt::Display for CameraSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.mode())?;
        self.io.iter().try_for_each(|_| write!(f, ",io={}", spec::name_of(self.io, &IO_METHODS)))?;
        self.frozen_after.iter().try_for_each(|seconds| write!(f, ",frozen_after={seconds}"))?;
        self.controls.iter().try_for_each(|(name, value)| write!(f, ",ctrl.{name}={value}"))
    }
}
