//! A source that reads one image, or a folder of images in natural order, where 2 comes before 10.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::feed::unreadable;
use super::first_frame::first_frame_of;
use super::image_file::{JPEG_MAGIC, LoadedImage, PNG_MAGIC};
use super::video::{self, MediaSpec, VideoKeys};
use super::{Capture, OpenOptions, Source, SourceInfo, y4m};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MJPEG_FRAME_BYTES;
use crate::media::frame::Pool;
use crate::media::jpeg::split::Splitter;

pub struct Images {
    paths: Vec<PathBuf>,
    looped: bool,
    /// The index in `paths` of the next image.
    next: usize,
    /// The next picture, kept while it waits for a buffer. A single image that is looped stays here, so that it is read
    /// only once.
    loaded: Option<LoadedImage>,
    /// This is true once an image has been read in the present pass through the folder.
    any_good: bool,
}

impl Images {
    pub fn single(path: &Path, looped: bool) -> Result<Self> {
        Self::new(vec![path.to_owned()], looped)
    }

    pub fn folder(folder: &Path, looped: bool) -> Result<Self> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| unreadable(folder.display(), &error))?;
        let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let files = visible.map(fs::DirEntry::path).filter(|path| path.is_file());
        let (mut paths, others): (Vec<_>, Vec<_>) =
            files.partition(|path| has_image_name(path) || needs_child(path) || is_image(path));
        if paths.is_empty() {
            return Err(Error::failed(format!(
                "{} holds no JPEG, PNG or other image; name the folder that does",
                folder.display()
            )));
        }
        if let Some(example) = others.iter().min() {
            log::info!(
                "files that are not images are left out: {} of them, such as {}",
                others.len(),
                example.display()
            );
        }
        paths.sort_by_cached_key(|path| (natural_key(path), path.clone()));
        Self::new(paths, looped)
    }

    fn new(paths: Vec<PathBuf>, looped: bool) -> Result<Self> {
        let loaded = if let [sole] = &paths[..] { Some(load(sole)?) } else { None };
        Ok(Self { paths, looped, next: 0, loaded, any_good: false })
    }
}

impl Source for Images {
    fn info(&self) -> SourceInfo {
        let frames = (!self.looped).then_some(self.paths.len() as u64);
        SourceInfo { still: self.paths.len() == 1, frames, ..SourceInfo::default() }
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        if self.next == self.paths.len() {
            if !self.any_good {
                return Err(Error::failed(format!("none of the folder's {} images can be read", self.paths.len())));
            }
            if !self.looped {
                return Ok(Capture::End);
            }
            (self.next, self.any_good) = (0, false);
        }
        let picture = match self.loaded.take().map_or_else(|| load(&self.paths[self.next]), Ok) {
            Ok(picture) => picture,
            Err(error) => {
                self.next += 1;
                return Ok(Capture::Bad(error));
            }
        };
        let capture = picture.capture(pool)?;
        let is_waiting = matches!(capture, Capture::Idle);
        if !is_waiting {
            (self.next, self.any_good) = (self.next + 1, true);
        }
        self.loaded = (is_waiting || self.looped && self.paths.len() == 1).then_some(picture);
        Ok(capture)
    }
}

fn load(path: &Path) -> Result<LoadedImage> {
    if !needs_child(path) || is_image(path) {
        return LoadedImage::load(path);
    }
    let options = OpenOptions { is_quiet: true, ..OpenOptions::default() };
    let source = video::open_finite(
        MediaSpec::File(path.to_owned()),
        path.display().to_string(),
        VideoKeys::default(),
        &options,
    );
    first_frame_of(source?).map(LoadedImage::Pixels)
}

/// Returns true for the name of an image that only ffmpeg or GStreamer can decode.
fn needs_child(path: &Path) -> bool {
    has_extension(path, &["bmp", "webp", "tif", "tiff", "gif", "pgm", "ppm", "pnm", "tga", "jp2", "avif"])
}

/// Returns true if a regular file holds one image, good or damaged, and not a stream of them.
pub fn is_image(path: &Path) -> bool {
    let Ok(mut file) = File::open(path) else { return has_image_name(path) };
    let mut read = |max_len: u64| {
        let mut bytes = Vec::new();
        // Whoever opens the file next reports the error.
        let _ = file.by_ref().take(max_len).read_to_end(&mut bytes);
        bytes
    };
    let mut bytes = read(16);
    if has_image_name(path) || !bytes.starts_with(JPEG_MAGIC) {
        // Phones append extra JPEGs to a photo, so a .jpg that holds several is still one image, and not MJPEG.
        return bytes.starts_with(PNG_MAGIC) || has_image_name(path) && !bytes.starts_with(y4m::MAGIC);
    }
    if has_extension(path, &["mjpeg", "mjpg"]) {
        return false;
    }
    let (mut splitter, mut frames) = (Splitter::new(MAX_MJPEG_FRAME_BYTES), 0);
    while frames < 2 && !bytes.is_empty() {
        splitter.push(&bytes);
        frames += std::iter::from_fn(|| splitter.pop()).count();
        bytes = read(1 << 16);
    }
    frames < 2
}

fn has_image_name(path: &Path) -> bool {
    has_extension(path, &["jpg", "jpeg", "jpe", "jfif", "png"])
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|name| extension.eq_ignore_ascii_case(name)))
}

/// Returns a sort key that orders runs of digits by their value, however long they are, and ignores the case of
/// letters.
fn natural_key(path: &Path) -> Vec<(u8, usize, Vec<u8>)> {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        b'0'..=b'9' => {
            let digits: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
            (b'0', digits.len(), digits)
        }
        other => (other.to_ascii_lowercase(), 0, Vec::new()),
    })
    .collect()
}
