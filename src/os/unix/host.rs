//! Names this machine, and finds the folders of its libraries.

use std::path::PathBuf;

/// Returns the host name, or `None` if `/proc` is not mounted.
pub fn name() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/hostname").ok().map(|name| name.trim().to_owned())
}

/// Returns the absolute folders in which a driver's library is looked for first. Here they are those that the user has
/// added to the loader's search path.
pub fn library_folders() -> Vec<PathBuf> {
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}
