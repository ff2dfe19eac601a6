//! Reads and writes the file that keeps live changes to the privacy masks. It lies beside the state file.

use std::io;
use std::path::{Path, PathBuf};

use super::disk;
use super::masks::{self, COVER_NAME, MaskChange};
use crate::base::error::Error;

pub struct MaskFile {
    path: PathBuf,
    /// This is true once this process has read or written the file at `path`, and so may replace it.
    is_known: bool,
    /// The changes that the file stands for. It is written only when they differ.
    held: Vec<MaskChange>,
}

impl MaskFile {
    /// Reads the file, and returns its changes. If it cannot be used, nobody knows what must be hidden, so the one
    /// change is a mask over the whole frame. The file then stays as it is until somebody changes a mask.
    pub fn open(state_file: &Path) -> (Self, Vec<MaskChange>) {
        let path = disk::with_suffix(state_file, ".masks");
        let read = disk::read(&path).map(|bytes| bytes.and_then(|bytes| masks::parse(&bytes)));
        let read = read.or_else(|| path.is_symlink().then(|| Err(Error::failed("is a link that leads nowhere"))));
        let is_known = matches!(read, Some(Ok(_)));
        let held = read.unwrap_or(Ok(Vec::new())).unwrap_or_else(|error| {
            log::error!(
                "the privacy masks' file {} {error}. The whole frame is hidden until you mend that file and restart, \
                 or draw the masks again and delete the one named {COVER_NAME}",
                path.display()
            );
            vec![MaskChange::cover()]
        });
        (Self { path, is_known, held: held.clone() }, held)
    }

    pub fn save(&mut self, changes: &[MaskChange]) -> io::Result<()> {
        if self.held == changes {
            return Ok(());
        }
        let keep_unread_file = || match self.is_known || !self.path.is_file() {
            true => Ok(()),
            // A link, unlike a rename, leaves no moment at which a restart would find no masks.
            false => std::fs::hard_link(&self.path, disk::aside_name(&self.path)?)
                .or_else(|_| std::fs::copy(&self.path, disk::aside_name(&self.path)?).map(drop)),
        };
        disk::replace(&self.path, &serde_json::to_vec(&masks::to_json(changes))?, keep_unread_file)?;
        (self.is_known, self.held) = (true, changes.to_vec());
        Ok(())
    }
}
