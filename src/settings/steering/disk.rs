//! Reads and replaces the small files that keep live changes.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_STATE_BYTES;
use crate::base::text::read_at_most;
use crate::os::fs::{rename, sync_folder};

/// Returns a file's bytes, or `None` if there is no such file. An error reads as a sentence whose subject is the file.
pub fn read(path: &Path) -> Option<Result<Vec<u8>>> {
    match read_at_most(path, MAX_STATE_BYTES) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename) =>
        {
            None
        }
        Err(error) => Some(Err(Error::failed(format!("cannot be read: {error}")))),
        Ok(bytes) => Some(bytes.ok_or_else(|| Error::failed(too_large()))),
    }
}

/// Replaces a file atomically: after a power cut it is the old file or the new one. Once this has succeeded, it is
/// the new one. `before_rename` is called when the new bytes are on the disk and the old file is still in place.
pub fn replace(path: &Path, bytes: &[u8], before_rename: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (folder, temporary) = (Path::new(".").join(path).with_file_name(""), with_suffix(path, ".new"));
    fs::create_dir_all(&folder)?;
    // The next start would refuse a file this large, so the old one is kept.
    if bytes.len() as u64 > MAX_STATE_BYTES {
        return Err(io::Error::other(format!("it {}", too_large())));
    }
    let write = || {
        let mut file = File::create(&temporary)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        before_rename()?;
        rename(&temporary, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&temporary))?;
    // The rename survives a power cut only once the folder is synced too.
    sync_folder(&folder)
}

/// Returns the first free `NAME.aside-N` for a file that must not be lost.
pub fn aside_name(path: &Path) -> io::Result<PathBuf> {
    let mut names = (1_u64..).map(|number| with_suffix(path, &format!(".aside-{number}")));
    names.find(|name| !name.exists()).filter(|_| path.is_file()).ok_or_else(|| io::Error::other("it is not a file"))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn too_large() -> String {
    format!("is too large; the limit is {MAX_STATE_BYTES} bytes")
}
