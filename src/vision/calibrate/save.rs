//! Writes files whole or not at all.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::os::fs::{is_special, rename};

/// Fails if `save` is bound to.
pub fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(Error::invalid(format!("{} is a folder; name a file in it", path.display())));
    }
    let Some((temporary, _)) = temporary_and_target(path) else { return Ok(()) };
    fs::write(&temporary, "").and_then(|()| fs::remove_file(&temporary)).map_err(|error| unwritable(path, &error))
}

/// Writes a file. If that fails, an earlier file of the name is left as it was.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match temporary_and_target(path) {
        Some((temporary, target)) => fs::write(&temporary, bytes)
            .and_then(|()| rename(&temporary, &target))
            .inspect_err(|_| _ = fs::remove_file(&temporary)),
        None => fs::write(path, bytes),
    };
    written.map_err(|error| unwritable(path, &error))
}

/// Returns the name to write under, and the file that it then replaces. A pipe or a device is written to directly.
fn temporary_and_target(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let temporary = target.with_file_name(format!(".warpline-{}.tmp", std::process::id()));
    (!is_special(path) && !path.is_dir()).then_some((temporary, target))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    let remedy = if error.kind() == io::ErrorKind::NotFound { "make its folder first" } else { "name another place" };
    Error::failed(format!("cannot write {}: {error}; {remedy}", path.display()))
}
