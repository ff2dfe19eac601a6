//! Writes bytes to a file, a pipe or standard output, and explains write errors.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, IoSlice, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use smallvec::SmallVec;

use super::paths::resolve;
use super::target::Target;
use super::temp_file::{TempFile, with_parent_folders};
use crate::base::error::{Error, Result};
use crate::os::fs::is_special;
use crate::os::{self, pipe};

const STDOUT: &str = "standard output";

/// The pieces of one vectored write. There are few, so they stay off the heap.
pub type Parts<T> = SmallVec<[T; 4]>;

/// A file that is written in parts, and appears only once it is published. Pipes and devices are written directly.
pub struct PendingFile {
    stream: OutputFile,
    /// The temporary file and the name that it will get. A pipe or a device has none.
    temp: Option<(TempFile, PathBuf)>,
}

impl PendingFile {
    pub(super) fn new(target: &Target, view: &str) -> Result<Self> {
        let Target::Files(template) = target else { return Ok(Self { stream: OutputFile::stdout()?, temp: None }) };
        let path = template.path(view, 0, UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64));
        // A folder takes this path too, so that it is refused at once and not after all the rendering.
        if is_special(&path) || path.is_dir() {
            return Ok(Self { stream: OutputFile::create(&path)?, temp: None });
        }
        let (name, path) = (path.display().to_string(), resolve(&path));
        let temp = TempFile::beside(&path).map_err(|error| explain(&name, &error))?;
        let file = temp.file.try_clone().map_err(|error| explain(&name, &error))?;
        Ok(Self { stream: OutputFile { file, name, whole_len: None, is_empty: true }, temp: Some((temp, path)) })
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.stream.append(&[bytes]) }
    }

    pub(super) fn publish(self) -> Result<()> {
        let Some((temp, path)) = self.temp else { return Ok(()) };
        temp.publish(&path).map_err(|error| explain(&self.stream.name, &error))
    }
}

/// An open file or pipe to which frames are appended.
pub struct OutputFile {
    pub file: File,
    /// The name for error messages.
    pub name: String,
    /// The length up to the end of the last whole frame, to which a failed write is cut back. Only a regular file that
    /// we opened by name has one.
    pub whole_len: Option<u64>,
    pub is_empty: bool,
}

impl OutputFile {
    pub fn stdout() -> Result<Self> {
        let file = pipe::stdout_file().map_err(|error| explain(STDOUT, &error))?;
        Self::new(file, STDOUT.to_owned(), None)
    }

    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path, File::options().write(true).create(true).truncate(true))
    }

    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        // A device on Windows may refuse to be emptied.
        let plain = File::options().write(true).clone();
        let options = if os::IS_WINDOWS && is_special(path) { &plain } else { options };
        let mut file =
            with_parent_folders(path, || options.open(path)).map_err(|error| explain(path.display(), &error))?;
        let len = os::fs::regular_len(&file);
        if len.is_some() {
            file.seek(SeekFrom::End(0)).map_err(|error| explain(path.display(), &error))?;
        }
        Self::new(file, path.display().to_string(), len)
    }

    pub fn is_deleted(&self) -> bool {
        os::fs::is_deleted(&self.file).unwrap_or(false)
    }

    fn new(file: File, name: String, whole_len: Option<u64>) -> Result<Self> {
        if file.is_terminal() {
            return Err(Error::invalid(format!(
                "{name} is a terminal, which cannot show pictures; redirect it to a file or a pipe"
            )));
        }
        Ok(Self { file, name, whole_len, is_empty: whole_len.is_none_or(|len| len == 0) })
    }

    /// Writes all of `parts`. If that fails, a regular file is cut back to its last whole frame.
    pub fn append(&mut self, parts: &[&[u8]]) -> Result<()> {
        if let Err(error) = write_all(&mut self.file, parts) {
            if error.kind() == ErrorKind::BrokenPipe && self.name == STDOUT {
                return Err(Error::stdout_closed("the program that was reading standard output has closed the pipe"));
            }
            // Cutting off the partial frame keeps the file playable. If that fails too, the first error is reported.
            let _ = self.whole_len.map(|len| self.file.set_len(len));
            return Err(explain(&self.name, &error));
        }
        self.is_empty = false;
        self.whole_len = self.whole_len.map(|len| len + parts.iter().map(|part| part.len() as u64).sum::<u64>());
        Ok(())
    }
}

fn write_all(file: &mut File, parts: &[&[u8]]) -> io::Result<()> {
    let mut slices: Parts<IoSlice> =
        parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part)).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match file.write_vectored(rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Some parent processes give us a non-blocking pipe.
            Err(error) if error.kind() == ErrorKind::WouldBlock => pipe::wait_writable(file),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Creates or replaces `path` atomically. The temporary file is named after `output`, as `TempFile::beside` says.
pub fn replace(path: &Path, bytes: &[u8], output: &Path) -> io::Result<()> {
    let mut temp = TempFile::beside(output)?;
    temp.file.write_all(bytes).and_then(|()| temp.publish(path))
}

/// Turns a failure to write into a message with a remedy.
pub fn explain(name: impl std::fmt::Display, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        _ if os::fs::is_in_use(error) => "close the program that has it open",
        ErrorKind::StorageFull if os::IS_WINDOWS => "the disk is full, so delete some files or write elsewhere",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            "the disk is full or has no inodes left (see `df` and `df -i`), so delete some files or write elsewhere"
        }
        ErrorKind::BrokenPipe => "the program that was reading it has closed the pipe",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => "choose a folder that this user may write to",
        _ => "check the path and the disk",
    };
    Error::failed(format!("cannot write {name}: {error}; {remedy}"))
}
