//! Pipes and the standard streams on Windows. They cannot be polled, so a read blocks until data comes.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Write};
use std::os::windows::io::AsHandle;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

pub fn stdin_file() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

pub fn stdout_file() -> io::Result<File> {
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

/// The standard library cannot replace a standard handle, so the reader sees the end only when the process exits.
pub fn end_stdout() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Opening never waits here, since a named pipe exists only while its server does.
pub fn open_nonblocking(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn into_nonblocking(_: PipeReader) -> io::Result<File> {
    Err(io::Error::new(ErrorKind::Unsupported, "a pipe cannot be read without blocking on Windows"))
}

/// Does nothing, because a pipe's capacity is fixed when it is created.
pub fn enlarge(_: &File) {}

/// Returns true at once, so the caller's read does the waiting and has no timeout.
pub fn wait_readable(_: &File, _timeout: Duration) -> io::Result<bool> {
    Ok(true)
}

/// Sleeps briefly, so that a caller who retries a write does not spin.
pub fn wait_writable(_: &File) {
    std::thread::sleep(Duration::from_millis(1));
}

/// Windows has no fork, so this is a plain pipe.
pub struct ForkSafeWriter(PipeWriter);

impl ForkSafeWriter {
    pub fn pair() -> io::Result<(Self, Stdio)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self(writer), reader.into()))
    }
}

impl Write for ForkSafeWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
