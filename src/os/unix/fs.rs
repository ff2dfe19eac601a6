//! What the file system knows about a file, beyond what `std::fs` offers on every system.

use std::fs::{DirBuilder, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::Access;
use rustix::io::Errno;

/// Identifies a file, whichever name or link leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// Identifies the file that `path` leads to, if it exists.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|metadata| Self { device: metadata.dev(), inode: metadata.ino() })
    }

    /// Identifies a regular file or a pipe. Terminals and sockets give `None`.
    pub fn of_file_or_pipe(path: &Path) -> Option<Self> {
        if path.is_file() || is_pipe(path) { Self::of(path) } else { None }
    }

    /// Returns a number for the file system that holds the file.
    pub fn device(self) -> u64 {
        self.device
    }
}

/// The room that a file system has left for an ordinary user.
pub struct FreeSpace {
    pub bytes: u64,
    /// A file takes up a whole number of blocks of this many bytes.
    pub block_bytes: u64,
    /// The number of free inodes, or `None` if the file system makes them as it needs them.
    pub inodes: Option<u64>,
}

pub fn free_space(folder: &Path) -> io::Result<FreeSpace> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(FreeSpace {
        bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
        block_bytes: disk.f_frsize.max(1),
        inodes: (disk.f_files > 0).then_some(disk.f_favail),
    })
}

/// Returns true if `path` leads to a named pipe (a FIFO).
pub fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Returns true if `path` leads to a character device, such as `/dev/null` or a terminal.
pub fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_char_device())
}

/// Returns true if `path` leads to a pipe, a socket or a device.
pub fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Returns the length of a regular file, or `None` for anything else.
pub fn regular_len(file: &File) -> Option<u64> {
    file.metadata().ok().filter(Metadata::is_file).map(|metadata| metadata.len())
}

/// Returns a character of the path that this system does not allow in a file's name. Linux allows them all.
pub fn forbidden_character(_: &Path) -> Option<char> {
    None
}

/// Takes an exclusive lock, which stops nobody from reading the file. It lasts until the file is closed.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

/// Renames a file, and replaces any file that has the new name.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)
}

/// Returns true if the error only means that another program has the file open, which is never a cause on Linux.
pub fn is_in_use(_: &io::Error) -> bool {
    false
}

/// Makes the names in a folder survive a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Returns true if `path` still names the open `file`, and not a link or another file that has replaced it.
pub fn is_name_of(path: &Path, file: &File) -> bool {
    matches!((path.symlink_metadata(), file.metadata()), (Ok(named), Ok(open)) if named.ino() == open.ino())
}

/// Returns true if an open file has lost its last name.
pub fn is_deleted(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// Returns true if the error comes from the state of the whole system and may pass, and is no fault of one file.
pub fn is_transient(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::ROFS | Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

/// Checks this user's permissions without opening the file, since opening a device can start it.
pub fn may_read_and_write(path: &Path) -> bool {
    rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK).is_ok()
}

/// Returns true if the file's mode lets nobody but its owner read or write it.
pub fn is_owner_only(metadata: &Metadata) -> bool {
    metadata.mode() & 0o066 == 0
}

/// Returns the id of the group that owns the file, on a system that has such ids.
pub fn group_id(metadata: &Metadata) -> Option<u32> {
    Some(metadata.gid())
}

/// Returns true if `folder` holds an executable file for the command `name`.
pub fn has_program(folder: &Path, name: &str) -> bool {
    folder.join(name).metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Creates a folder that no other user may enter. It fails if the name is taken.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Creates an empty file in memory, and a path that opens it for as long as the returned file is kept.
#[cfg(any(test, fuzzing))]
pub fn memory_file() -> io::Result<(File, std::path::PathBuf)> {
    use std::os::fd::AsRawFd;

    let file = File::from(rustix::fs::memfd_create("warpline", rustix::fs::MemfdFlags::CLOEXEC)?);
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok((file, path.into()))
}
