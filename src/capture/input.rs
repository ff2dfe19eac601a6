//! Parses the user's input spec, and opens the right kind of source for it.

use std::fmt;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::blank::Blank;
use super::demo::{Demo, DemoSettings};
use super::external::External;
use super::feed::{ByteFeed, unreadable};
use super::first_frame::first_frame_of;
use super::images::{self, Images};
use super::recolour::Recolour;
use super::stream::ByteStreamSource;
use super::video::{self, MediaSpec, VideoKeys};
use super::{OpenOptions, Source, v4l2, y4m};
use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::media::frame::{Frame, Size};
use crate::os::fs::{is_device, is_pipe};
use crate::os::require_linux;

#[derive(Clone, Debug, PartialEq)]
enum InputKind {
    Demo(DemoSettings),
    /// Tiny black frames that drive `warpline render`, at this frame rate if one is given.
    Blank(Option<f64>),
    Stdin,
    Camera(PathBuf, v4l2::CameraSettings),
    /// An image, a folder, a video, or a stream in a file or a FIFO. Opening it shows which of these it is.
    Path(PathBuf, VideoKeys),
    /// An input that a helper program or a network client reads.
    External(External),
}

/// A parsed input spec. It prints in the form that `parse` takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    kind: InputKind,
    recolour: Recolour,
}

impl Input {
    /// Parses a spec. Only `open` finds out whether the input exists.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(parsed) = External::parse(text) {
            return parsed.map(|(external, recolour)| Self { kind: InputKind::External(external), recolour });
        }
        Self::from_spec(text).map_err(|error| error.about(format_args!("input `{text}`")))
    }

    /// Returns an input of empty frames, which only set the pace for views that need no camera.
    pub fn blank(fps: Option<f64>) -> Self {
        Self { kind: InputKind::Blank(fps), recolour: Recolour::default() }
    }

    fn from_spec(text: &str) -> Result<Self> {
        let (word, keys) = text.split_once(',').unwrap_or((text, ""));
        let is_demo = word.trim().eq_ignore_ascii_case("demo") && (keys.is_empty() || !Path::new(text).exists());
        let mut spec = if is_demo { Spec::parse(text)? } else { Spec::parse_path(text)? };
        let kind = match spec.value.as_str() {
            _ if is_demo => InputKind::Demo(DemoSettings::read(&mut spec)?),
            "" => return Err(Error::invalid("the name is empty; give a file, a folder, - or demo")),
            "-" | "/dev/stdin" => InputKind::Stdin,
            path if v4l2::is_camera(path) => {
                require_linux("a V4L2 camera", v4l2::ON_WINDOWS)?;
                InputKind::Camera(path.into(), v4l2::CameraSettings::read(&mut spec)?)
            }
            path => InputKind::Path(path.into(), VideoKeys::of_file(&mut spec)?),
        };
        let recolour = Recolour::read(&mut spec)?;
        spec.finish()?;
        Ok(Self { kind, recolour })
    }

    /// Resolves a relative path against `dir`.
    #[must_use]
    pub fn relative_to(self, dir: &Path) -> Self {
        match &self.kind {
            InputKind::Path(path, keys) => Self { kind: InputKind::Path(dir.join(path), *keys), ..self },
            _ => self,
        }
    }

    pub fn path(&self) -> Option<&Path> {
        if let InputKind::Path(path, _) = &self.kind { Some(path) } else { None }
    }

    /// Returns the path of a V4L2 camera.
    pub fn device(&self) -> Option<&Path> {
        if let InputKind::Camera(path, _) = &self.kind { Some(path) } else { None }
    }

    /// Returns a warning if the input's URL can also be read as naming another camera.
    pub fn ambiguity(&self) -> Option<String> {
        if let InputKind::External(external) = &self.kind { external.ambiguity() } else { None }
    }

    pub fn is_demo(&self) -> bool {
        matches!(self.kind, InputKind::Demo(_))
    }

    /// Returns true if this process makes the frames itself, without end and as fast as they are asked for.
    pub fn is_generated(&self) -> bool {
        matches!(self.kind, InputKind::Demo(_) | InputKind::Blank(_))
    }

    /// Returns true if the input can be opened again without losing anything.
    pub fn is_live_or_generated(&self) -> bool {
        match &self.kind {
            InputKind::External(external) => external.live,
            InputKind::Stdin | InputKind::Path(..) => false,
            InputKind::Camera(..) | InputKind::Demo(_) | InputKind::Blank(_) => true,
        }
    }

    /// Returns the demo camera's mounting as a mount spec, or `None` for any other input.
    pub fn demo_mount(&self) -> Option<&str> {
        if let InputKind::Demo(settings) = &self.kind { Some(settings.mount()) } else { None }
    }

    /// Returns the frame size, if it is certain without opening the input.
    pub fn stated_size(&self) -> Option<Size> {
        if let InputKind::Demo(settings) = &self.kind { Some(settings.size) } else { None }
    }

    /// Refuses a device that is no camera, and a pipe that would have to be looped. A path that does not exist yet
    /// passes.
    pub fn check_kind(&self, looped: bool) -> Result<()> {
        match self.path() {
            Some(path) if is_device(path) => {
                Err(unsupported(&format!("input from the device {}", path.display()), "DEVICE"))
            }
            Some(path) if looped && is_pipe(path) => Err(super::stream::cannot_loop(path.display())),
            _ => Ok(()),
        }
    }

    /// Fails if the input is a file or a folder that is not there.
    pub fn check_exists(&self) -> Result<()> {
        self.path().map_or(Ok(()), |path| file_type(path).map(drop))
    }

    /// Opens the input only to return its first frame.
    pub fn first_frame(&self) -> Result<Frame> {
        self.first_frame_for(false)
    }

    /// Returns the first frame as a run would get it, with or without `OpenOptions::wants_two_lenses`.
    pub fn first_frame_for(&self, wants_two_lenses: bool) -> Result<Frame> {
        first_frame_of(self.open(&OpenOptions { is_quiet: true, wants_two_lenses, ..OpenOptions::default() })?)
    }

    pub fn open(&self, options: &OpenOptions) -> Result<Box<dyn Source>> {
        let looped = options.looped;
        self.check_kind(looped)?;
        let source: Box<dyn Source> = match &self.kind {
            InputKind::Demo(settings) => Box::new(Demo::new(settings)?),
            InputKind::Blank(fps) => Box::new(Blank { fps: *fps }),
            InputKind::Stdin => Box::new(ByteStreamSource::open(ByteFeed::stdin()?, looped)?),
            InputKind::Camera(path, settings) => v4l2::open(path, settings, options.must_start),
            InputKind::Path(path, keys) => open_path(path, *keys, options)?,
            InputKind::External(external) => external.open(options)?,
        };
        Ok(self.recolour.apply(source))
    }
}

fn file_type(path: &Path) -> Result<fs::FileType> {
    fs::metadata(path).map(|metadata| metadata.file_type()).map_err(|error| unreadable(path.display(), &error))
}

fn open_path(path: &Path, keys: VideoKeys, options: &OpenOptions) -> Result<Box<dyn Source>> {
    let (kind, looped) = (file_type(path)?, options.looped);
    Ok(if kind.is_dir() {
        Box::new(Images::folder(path, looped)?)
    } else if kind.is_file() && images::is_image(path) {
        Box::new(Images::single(path, looped)?)
    } else if kind.is_file() && is_video(path) {
        video::open_finite(MediaSpec::File(path.to_owned()), path.display().to_string(), keys, options)?
    } else {
        Box::new(ByteStreamSource::open(ByteFeed::open(path)?, looped)?)
    })
}

/// Returns whether a file is compressed video, because neither its extension nor its first bytes show Y4M, MJPEG
/// or a picture.
fn is_video(path: &Path) -> bool {
    let mut head = Vec::new();
    let _ = fs::File::open(path).and_then(|file| file.take(16).read_to_end(&mut head));
    let named = |extension: &&str| path.extension().is_some_and(|given| given.eq_ignore_ascii_case(extension));
    !head.is_empty()
        && ![y4m::MAGIC, b"\xff\xd8", b"--", b"\r\n--"].iter().any(|magic| head.starts_with(magic))
        && !["y4m", "mjpeg", "mjpg", "jpg", "jpeg", "png"].iter().any(named)
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            InputKind::Demo(settings) => write!(f, "demo{settings}")?,
            InputKind::Blank(_) => f.write_str("blank")?,
            InputKind::Stdin => f.write_str("-")?,
            InputKind::Camera(path, settings) => write!(f, "{}{settings}", path.display())?,
            InputKind::Path(path, keys) => write!(f, "{}{keys}", path.display())?,
            InputKind::External(external) => external.fmt(f)?,
        }
        self.recolour.fmt(f)
    }
}

fn unsupported(what: &str, ffmpeg_input: &str) -> Error {
    Error::invalid(format!("{what} is not supported; {}", super::stream::ffmpeg_remedy(ffmpeg_input)))
}
