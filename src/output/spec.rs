//! Parses an output as the user wrote it, and opens the sink for it.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::PendingFile;
use super::file_writer::FileWriter;
use super::pictures::PictureSink;
use super::recording::Recording;
use super::rtsp::{Address, Publisher};
use super::storage::{self, StorageKeys};
use super::stream::StreamSink;
use super::target::{Format, Target};
use super::template::{Template, TemplatePart};
use super::{Run, Sink, VideoSink};
use crate::base::error::{Error, Result};
use crate::base::spec::{self, SWITCH, Spec};
use crate::base::url::Secrets;
use crate::media::picture::Encoding;
use crate::os::fs::{forbidden_character, is_special};

/// `motion=true` stands for this share of the view, which is about that of a distant person.
pub const DEFAULT_MOTION: f64 = 0.002;
/// The lowest rate is the one that the longest `interval` gives.
const RATES: RangeInclusive<f64> = 1e-10..=1e6;
const DEFAULT_SEGMENT: Duration = Duration::from_secs(60);

/// An output that is open for one view.
pub enum Opened {
    Pictures(Box<dyn Sink>),
    Video(Box<dyn VideoSink>),
    /// A publisher never holds the input back.
    Published(Box<Publisher>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub(super) target: Target,
    format: Format,
    /// The output takes only this view. With `None`, it takes them all.
    pub view: Option<String>,
    /// The output takes at most this many frames a second.
    pub fps: Option<f64>,
    /// The output takes only frames in which at least this share of the view has changed, and those just after.
    pub motion: Option<f64>,
    keys: StorageKeys,
}

impl Output {
    pub fn parse(text: &str) -> Result<Self> {
        let output = match text.split_once("://").filter(|_| !spec::has_drive(text)) {
            Some((scheme, rest)) if scheme.trim().eq_ignore_ascii_case("rtsp") => Self::from_url(rest),
            Some(_) => Err(Error::invalid("the only kind of URL that an output takes is rtsp://")),
            None => Self::from_spec(text),
        };
        output.map_err(|error| Error::invalid(Secrets::of(text).hide(&format!("output `{text}`: {error}"))))
    }

    fn from_url(text: &str) -> Result<Self> {
        let (address, mut spec) = Address::parse(text)?;
        let (view, fps) = (spec.text("view"), spec.fps(RATES)?);
        spec.finish()?;
        Ok(Self {
            target: Target::Rtsp(address),
            format: Format::Rtp,
            view,
            fps,
            motion: None,
            keys: StorageKeys::default(),
        })
    }

    fn from_spec(text: &str) -> Result<Self> {
        let mut spec = Spec::parse_path(text)?;
        let (format, view, fps) = (spec.choice("format", &Format::NAMES)?, spec.text("view"), spec.fps(RATES)?);
        let motion = spec.text("motion").map_or(Ok(None), |text| motion_threshold(&text))?;
        let fps = match (fps, storage::duration(&mut spec, "interval")?) {
            (Some(_), Some(_)) => return Err(Error::invalid("fps= and interval= say the same thing; keep one")),
            (fps, interval) => fps.or(interval.map(|interval| 1.0 / interval.as_secs_f64())),
        };
        let keys = StorageKeys::take(&mut spec)?;
        let name = spec.value.clone();
        spec.finish()?;
        let target = match name.as_str() {
            "" => {
                return Err(Error::invalid("the name is empty; give a file, as in out.jpg, or - for standard output"));
            }
            "-" | "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => Target::Stdout,
            _ => Target::Files(Template::parse(&name)?),
        };
        let path = Path::new(&name);
        if name.ends_with(std::path::is_separator) {
            return Err(Error::invalid(format!(
                "this is a folder; name the files in it, as in {name}{{view}}-{{n}}.jpg"
            )));
        }
        if let Some(letter) = forbidden_character(path) {
            let hint = if letter < ' ' { ", and put a path with backslashes in single quotes" } else { "" };
            return Err(Error::invalid(format!("a file's name cannot hold {letter:?} on Windows; remove it{hint}")));
        }
        let format = match format.or(Format::of_name(path)) {
            Some(format) => format,
            None if target == Target::Stdout || is_special(path) => Format::Mjpeg,
            None => {
                return Err(Error::invalid(
                    "the name gives no format; end it in .jpg, .png, .mjpeg, .y4m, .mp4 or .ts, or add format=",
                ));
            }
        };
        if format.is_h264() && motion.is_some() {
            return Err(Error::invalid("motion= does not work with H.264; write .jpg or .mjpeg, or remove it"));
        }
        if format.is_stream()
            && !format.is_h264()
            && matches!(&target, Target::Files(template) if template.has(&TemplatePart::Index))
        {
            return Err(Error::invalid(
                "a stream is one file, so {n} has no meaning; remove it, or write .jpg or .png",
            ));
        }
        check_keys(&keys, &target, format)?;
        Ok(Self { target, format, view, fps, motion, keys })
    }

    /// Takes a relative name as relative to `dir`.
    #[must_use]
    pub fn relative_to(self, dir: &Path) -> Self {
        match self.target {
            Target::Files(template) => Self { target: Target::Files(template.relative_to(dir)), ..self },
            Target::Stdout | Target::Rtsp(_) => self,
        }
    }

    /// Returns the deepest folder that holds all of a view's files. Pipes and devices need none.
    pub fn folder(&self, view: &str) -> Option<PathBuf> {
        let Target::Files(template) = &self.target else { return None };
        template.folder(view)
    }

    /// Returns whether the output's text names the same place when it is parsed again. It does not if the output is
    /// relative to a folder with a name such as `{n}` or `a,b=c`.
    pub fn survives_as_text(&self) -> bool {
        let folder = self.folder("view");
        folder.is_none() || Self::parse(&self.to_string()).is_ok_and(|read| read.folder("view") == folder)
    }

    /// Returns a warning if the output's URL could also have meant another server.
    pub fn ambiguity(&self) -> Option<String> {
        if let Target::Rtsp(address) = &self.target { address.ambiguity() } else { None }
    }

    /// Returns whether each frame replaces the one before.
    pub fn is_single_picture(&self) -> bool {
        !self.format.is_stream() && matches!(&self.target, Target::Files(template) if !template.is_sequence())
    }

    pub fn is_h264(&self) -> bool {
        self.format.is_h264()
    }

    pub fn is_published(&self) -> bool {
        matches!(self.target, Target::Rtsp(_))
    }

    pub fn encoding(&self, quality: u8) -> Encoding {
        match self.format {
            Format::Jpeg | Format::Mjpeg => Encoding::Jpeg { quality },
            Format::Png => Encoding::Rgb,
            Format::Y4m => Encoding::Yuv420,
            Format::Mp4 | Format::Ts | Format::Rtp => Encoding::Nv12,
        }
    }

    /// Opens the file for a view's first frame, to be written in parts.
    pub fn open_pending_file(&self, view: &str) -> Result<PendingFile> {
        PendingFile::new(&self.target, view)
    }

    /// Opens the sink for one view. No file is touched before the first picture.
    pub fn open(&self, view: &str, run: &Run) -> Result<Opened> {
        if let Target::Rtsp(address) = &self.target {
            return Ok(Opened::Published(Box::new(Publisher::new(address, view))));
        }
        let is_segmented = run.live && self.format.is_h264() && self.target.is_sequence();
        let keys =
            StorageKeys { segment: self.keys.segment.or(is_segmented.then_some(DEFAULT_SEGMENT)), ..self.keys.clone() };
        let writer = FileWriter::new(&self.target, view, &keys, run)?;
        Ok(match self.format {
            Format::Jpeg | Format::Png => Opened::Pictures(Box::new(PictureSink::new(writer))),
            Format::Mjpeg | Format::Y4m => Opened::Pictures(Box::new(StreamSink::new(writer))),
            Format::Mp4 | Format::Ts | Format::Rtp => {
                Opened::Video(Box::new(Recording::new(writer, self.format, keys.segment, run)))
            }
        })
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, implied) = match &self.target {
            Target::Stdout => ("-".into(), Some(Format::Mjpeg)),
            Target::Rtsp(address) => (address.to_string().into(), None),
            Target::Files(template) => (template.with_placeholders(), Format::of_name(&template.with_placeholders())),
        };
        write!(f, "{}", name.display())?;
        if let Some((name, _)) =
            Format::NAMES.iter().find(|(_, format)| *format == self.format && implied != Some(*format))
        {
            write!(f, ",format={name}")?;
        }
        self.view.iter().try_for_each(|view| write!(f, ",view={view}"))?;
        self.fps.iter().try_for_each(|fps| write!(f, ",fps={fps}"))?;
        self.motion.iter().try_for_each(|motion| write!(f, ",motion={motion}"))?;
        self.keys.fmt(f)
    }
}

fn check_keys(keys: &StorageKeys, target: &Target, format: Format) -> Result<()> {
    Err(Error::invalid(if keys.segment.is_some() && !(format.is_h264() && target.is_sequence()) {
        "segment= needs .mp4 or .ts files with {n} or {time} in their name, as in {view}-{time}.mp4"
    } else if keys.deletes() && !(target.is_sequence() && (format.is_h264() || !format.is_stream())) {
        "max_bytes=, max_age= and min_free= need .jpg, .png, .mp4 or .ts files with {n} or {time} in their name"
    } else if keys.mount.is_some() && !matches!(target, Target::Files(_)) {
        "mount= is for files; remove it"
    } else {
        return Ok(());
    }))
}

/// Parses `motion=`. As in other keys, `1` means true, and not a share of the whole view.
fn motion_threshold(text: &str) -> Result<Option<f64>> {
    match (spec::choose("motion", text, &SWITCH), spec::number(text)) {
        (Ok(on), _) => Ok(on.then_some(DEFAULT_MOTION)),
        (_, Ok(share)) if share > 0.0 && share < 1.0 => Ok(Some(share)),
        _ => Err(Error::invalid(format!(
            "motion: `{text}` will not do; write true, false, or the share of the view that must change, \
             above 0 and below 1, as in motion=0.01"
        ))),
    }
}
