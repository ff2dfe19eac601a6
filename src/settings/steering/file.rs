//! Reads and writes the state file. A file that this process has not read is never overwritten.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::disk;
use super::mask_file::MaskFile;
use super::saved::{self, Extra, Saved};

pub struct StateFile {
    path: PathBuf,
    /// This is true once this process has read or written the file at `path`, and so may replace it.
    is_known: bool,
    extra: Extra,
    masks: MaskFile,
}

impl StateFile {
    /// Reads the file and that of the masks, and returns what they hold. A state file that cannot be used is renamed
    /// with a warning and does not stop the start, since a restart would not mend it.
    pub fn open(path: &Path) -> (Self, Saved) {
        let (mask_file, masks) = MaskFile::open(path);
        let read = disk::read(path).map(|bytes| bytes.and_then(|bytes| saved::parse(&bytes)));
        if let Some(Err(error)) = &read {
            let outcome = match set_aside(path) {
                Ok(aside) => format!("It is set aside as {}", aside.display()),
                Err(error) => format!("It cannot be set aside: {error}"),
            };
            log::warn!("the state file {}: {error}. {outcome}. The settings' views are used", path.display());
        }
        let read = read.and_then(Result::ok);
        let (is_known, (saved, extra)) = (read.is_some(), read.unwrap_or_default());
        (Self { path: path.to_owned(), is_known, extra, masks: mask_file }, Saved { masks, ..saved })
    }

    /// Saves the masks and then the views. Each is saved even if the other cannot be.
    pub fn save(&mut self, saved: &Saved) -> io::Result<()> {
        let masks = self.masks.save(&saved.masks);
        let keep_unread_file = || {
            // An unread file can be here if its disk was mounted late, or was read-only when we tried to set it aside.
            if !self.is_known && self.path.is_file() {
                let aside = set_aside(&self.path)?;
                log::warn!("the state file was not read at the start, and is set aside as {}", aside.display());
            }
            self.is_known = true;
            Ok(())
        };
        disk::replace(&self.path, &saved::to_json(saved, &self.extra)?, keep_unread_file).and(masks)
    }
}

/// Renames a file to the first free `NAME.aside-N`, and returns that path.
fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let aside = disk::aside_name(path)?;
    fs::rename(path, &aside).map(|()| aside)
}
