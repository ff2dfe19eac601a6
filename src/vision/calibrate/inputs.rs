//! Sorts a calibration's inputs into photos and videos, and expands folders and patterns.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use super::picture_names::has_picture_name;
use crate::base::error::{Error, Result};
use crate::capture::{Input, OpenOptions};
use crate::media::frame::Size;
use crate::settings::expand_home;

/// A note names this many files, and counts the rest.
const MAX_NAMED: usize = 5;

pub enum Photo {
    File(Box<Input>),
    /// A grey picture that a library's caller has given, with its place in the caller's list.
    Pixels {
        index: usize,
        size: Size,
        grey: Arc<[u8]>,
    },
}

impl Photo {
    pub fn path(&self) -> Option<&Path> {
        if let Self::File(input) = self { input.path() } else { None }
    }
}

impl fmt::Display for Photo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(input) => input.fmt(f),
            Self::Pixels { index, .. } => write!(f, "image {index}"),
        }
    }
}

#[derive(Default)]
pub struct Footage {
    pub photos: Vec<Photo>,
    /// Clips, streams and cameras.
    pub videos: Vec<Input>,
    /// Says what was left out.
    pub notes: Vec<String>,
}

impl Footage {
    pub fn gather(inputs: &[String]) -> Result<Self> {
        let mut footage = Self::default();
        for text in inputs {
            let text = expand_home(text);
            let path = Path::new(&text);
            let pattern = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains(['*', '?']));
            // A URL may hold a `?` too, but names no folder.
            let folder = path.parent().filter(|folder| !text.contains(':') || folder.is_dir());
            match folder.zip(pattern).filter(|_| !path.exists()) {
                Some((folder, pattern)) => footage.add_folder(folder, pattern)?,
                None => footage.add(Input::parse(&text)?, inputs.len() == 1)?,
            }
        }
        Ok(footage)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.photos.iter().filter_map(Photo::path).chain(self.videos.iter().filter_map(Input::path))
    }

    fn add(&mut self, input: Input, is_alone: bool) -> Result<()> {
        input.check_exists()?;
        match input.path() {
            Some(path) if path.is_dir() => self.add_folder(path, "*")?,
            Some(path) if path.is_file() && has_picture_name(path) => self.photos.push(Photo::File(input.into())),
            Some(path) if path.is_file() => {
                // A shell's `*` also takes in the notes and calibrations that lie among the photos.
                let opened = input.open(&OpenOptions { is_quiet: true, ..OpenOptions::default() });
                match opened.and_then(|source| input.first_frame().map(|_| source.info().still)) {
                    Ok(true) => self.photos.push(Photo::File(input.into())),
                    Ok(false) => self.videos.push(input),
                    Err(error) if is_alone => return Err(error),
                    Err(_) => self.notes.push(format!("{input} is left out, since it is no picture or clip")),
                }
            }
            _ => self.videos.push(input),
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, pattern: &str) -> Result<()> {
        let entries = fs::read_dir(Path::new(".").join(folder))
            .map_err(|error| Error::failed(format!("cannot read {}: {error}; check the path", folder.display())))?;
        let wanted: Vec<char> = pattern.chars().collect();
        let is_wanted = |name: &str| !name.starts_with('.') && matches(&wanted, &Vec::from_iter(name.chars()));
        let names = entries.flatten().map(|entry| entry.file_name()).filter(|name| is_wanted(&name.to_string_lossy()));
        let mut paths: Vec<PathBuf> = names.map(|name| folder.join(name)).filter(|path| !path.is_dir()).collect();
        // Shorter names come first, which puts 2.jpg before 10.jpg.
        paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let (photos, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| has_picture_name(path));
        if photos.is_empty() {
            let place = folder.join(pattern);
            return Err(Error::failed(format!(
                "{} matches no JPEG, PNG or other photo; check the path",
                place.display()
            )));
        }
        if !others.is_empty() {
            let names: Vec<String> = others.iter().map(|path| path.display().to_string()).collect();
            self.notes.push(format!("left out, as not named like JPEG or PNG photos: {}", name_some(&names)));
        }
        for path in photos {
            self.photos.push(Photo::File(Input::parse(&path.to_string_lossy())?.into()));
        }
        Ok(())
    }
}

/// Lists the first few names, and counts the rest.
pub fn name_some(names: &[String]) -> String {
    let listed = names[..names.len().min(MAX_NAMED)].join(", ");
    if names.len() > MAX_NAMED { format!("{listed} and {} more", names.len() - MAX_NAMED) } else { listed }
}

/// Matches a name against a pattern with `*` and `?`, which Windows' shells leave to the program.
fn matches(pattern: &[char], name: &[char]) -> bool {
    // Each entry says whether the pattern so far matches that many of the name's letters.
    let mut reached: Vec<bool> = (0..=name.len()).map(|count| count == 0).collect();
    for &wanted in pattern {
        let takes = |count: usize| match wanted {
            '*' => reached[..=count].contains(&true),
            _ => count > 0 && reached[count - 1] && (wanted == '?' || wanted == name[count - 1]),
        };
        reached = (0..=name.len()).map(takes).collect();
    }
    reached[name.len()]
}
