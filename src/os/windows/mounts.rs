//! Mount points on Windows, which are the roots of the drives. Volumes that are mounted in folders are not found.
#![allow(unsafe_code)]

use std::path::PathBuf;

use windows_sys::Win32::Storage::FileSystem::GetLogicalDrives;

/// The drives are not opened, since a share that has gone away would keep the caller waiting.
pub fn mounted() -> Vec<PathBuf> {
    // SAFETY: the call has no arguments.
    let drives = unsafe { GetLogicalDrives() };
    let letters = ('A'..='Z').enumerate().filter(|(bit, _)| drives >> bit & 1 == 1);
    letters.map(|(_, letter)| PathBuf::from(format!("{letter}:\\"))).collect()
}

/// Returns nothing. A missing drive needs no guard, because no folder lies beneath it.
pub fn configured() -> Vec<PathBuf> {
    Vec::new()
}
