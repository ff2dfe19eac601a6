//! Files on Windows, where an open file may refuse to be replaced or deleted, and a lock keeps readers out.
#![allow(unsafe_code)]

use std::fs::{File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, Prefix};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION, ERROR_TOO_MANY_OPEN_FILES,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_TYPE_DISK, GetDiskFreeSpaceExW,
    GetFileInformationByHandle, GetFileType, LockFile,
};

use super::pipe::{stdin_file, stdout_file};
use super::status::{check, is_any};

/// A rename waits this long for a reader or a virus scanner to close the file.
const RENAME_TIMEOUT: Duration = Duration::from_millis(500);

fn information(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the call fills `found`.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut found) }).map(|()| found)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId {
    volume: u32,
    index: [u32; 2],
}

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        // Opening a pipe would connect to it.
        if is_pipe(path) {
            return None;
        }
        Self::of_open(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).ok()?)
    }

    /// The standard streams have no paths here, so they go by their names on Linux.
    pub fn of_file_or_pipe(path: &Path) -> Option<Self> {
        let stream = match path.to_str() {
            Some("/dev/stdin") => stdin_file(),
            Some("/dev/stdout") => stdout_file(),
            _ => return Self::of(path).filter(|_| path.is_file()),
        };
        Self::of_open(&stream.ok().filter(|file| regular_len(file).is_some())?)
    }

    fn of_open(file: &File) -> Option<Self> {
        let found = information(file).ok()?;
        Some(Self { volume: found.dwVolumeSerialNumber, index: [found.nFileIndexHigh, found.nFileIndexLow] })
    }

    pub fn device(self) -> u64 {
        self.volume.into()
    }
}

pub struct FreeSpace {
    pub bytes: u64,
    pub block_bytes: u64,
    pub inodes: Option<u64>,
}

/// The block size is reported as one byte, so the room that a deletion frees is never overestimated.
pub fn free_space(folder: &Path) -> io::Result<FreeSpace> {
    // The name of a network share must end in a separator.
    let (name, mut bytes) = (Vec::from_iter(folder.join("").as_os_str().encode_wide().chain([0])), 0);
    // SAFETY: the name ends with a zero, both it and `bytes` outlive the call, and the other results may be null.
    check(unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &raw mut bytes, null_mut(), null_mut()) })?;
    Ok(FreeSpace { bytes, block_bytes: 1, inodes: None })
}

/// Returns true if the path starts with `\\.\` and the name of this device.
fn is_under_device(path: &Path, device: &str) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    matches!(prefix.kind(), Prefix::DeviceNS(name) if name.eq_ignore_ascii_case(device))
}

/// Named pipes are told by their paths, which start with `\\.\pipe\`.
pub fn is_pipe(path: &Path) -> bool {
    is_under_device(path, "pipe")
}

pub fn is_device(path: &Path) -> bool {
    is_under_device(path, "nul") || is_under_device(path, "con")
}

pub fn is_special(path: &Path) -> bool {
    is_pipe(path) || is_device(path)
}

/// The standard library takes a pipe for a regular file here.
pub fn regular_len(file: &File) -> Option<u64> {
    // SAFETY: the handle is open.
    let is_on_disk = unsafe { GetFileType(file.as_raw_handle()) } == FILE_TYPE_DISK;
    is_on_disk.then(|| file.metadata().ok().filter(Metadata::is_file)).flatten().map(|metadata| metadata.len())
}

/// A colon would not fail: it would hide the data in an alternate stream of another file.
pub fn forbidden_character(path: &Path) -> Option<char> {
    let mut names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let is_forbidden = |letter: &char| *letter < ' ' || r#"<>:"|?*"#.contains(*letter);
    names.find_map(|name| name.as_os_str().to_string_lossy().chars().find(is_forbidden))
}

/// A lock here keeps others from reading its bytes, so it covers one byte that no file reaches.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    // SAFETY: the handle is open.
    check(unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) }).map_err(|error| {
        if is_any(&error, &[ERROR_LOCK_VIOLATION]) { TryLockError::WouldBlock } else { TryLockError::Error(error) }
    })
}

/// Most programs open a file in a way that keeps it from being replaced, so this waits for a while.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match std::fs::rename(from, to) {
            // An open target gives the same code as a lack of permission.
            Err(error) if is_in_use(&error) || (is_any(&error, &[ERROR_ACCESS_DENIED]) && is_writable_file(to)) => {
                if start.elapsed() > RENAME_TIMEOUT {
                    return Err(io::Error::from_raw_os_error(ERROR_SHARING_VIOLATION.cast_signed()));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result,
        }
    }
}

fn is_writable_file(path: &Path) -> bool {
    path.is_file() && may_read_and_write(path)
}

pub fn is_in_use(error: &io::Error) -> bool {
    is_any(error, &[ERROR_SHARING_VIOLATION])
}

/// NTFS journals its names by itself, and not every other file system can flush a folder, so a failure is ignored.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    let opened = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder);
    opened.and_then(|folder| folder.sync_all()).or(Ok(()))
}

pub fn is_name_of(path: &Path, file: &File) -> bool {
    !path.is_symlink() && FileId::of(path).is_some_and(|named| Some(named) == FileId::of_open(file))
}

pub fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(information(file)?.nNumberOfLinks == 0)
}

pub fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::OutOfMemory)
        || is_any(error, &[ERROR_TOO_MANY_OPEN_FILES])
}

/// Only the read-only attribute is checked, not the access control list.
pub fn may_read_and_write(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.permissions().readonly())
}

/// Returns false, because a file has no mode here.
pub fn is_owner_only(_: &Metadata) -> bool {
    false
}

pub fn group_id(_: &Metadata) -> Option<u32> {
    None
}

pub fn has_program(folder: &Path, name: &str) -> bool {
    folder.join(format!("{name}.exe")).is_file()
}

/// The folder inherits the permissions of its parent. A user's temporary folder is private already.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

/// The file lies in the temporary folder, and is deleted when it is closed.
#[cfg(any(test, fuzzing))]
pub fn memory_file() -> io::Result<(File, std::path::PathBuf)> {
    use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;

    let path = std::env::temp_dir().join(format!("warpline-{:x}", fastrand::u64(..)));
    Ok((File::options().write(true).create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(&path)?, path))
}
