//! Reads bytes from a file or a pipe, and never waits for them past a deadline.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, IsTerminal, Read, Seek};
use std::path::Path;
use std::time::Instant;

use crate::base::error::{Error, Result};
use crate::os::fs::regular_len;
use crate::os::pipe;

/// The outcome of one read.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadOutcome {
    Bytes(usize),
    TimedOut,
    End,
}

/// An open file or pipe, with a buffer of bytes that have been read ahead.
pub struct ByteFeed {
    /// The name for error messages.
    pub name: String,
    /// The length, if this is a regular file. Anything else can be read only once, and may keep us waiting.
    pub file_len: Option<u64>,
    /// The bytes that have been read from the file but not yet consumed.
    pub ahead: Vec<u8>,
    file: File,
}

impl ByteFeed {
    pub fn stdin() -> Result<Self> {
        let name = "standard input";
        if io::stdin().is_terminal() {
            return Err(Error::invalid(format!("{name} is a terminal; pipe Y4M or MJPEG into it, or name a file")));
        }
        let file = pipe::stdin_file().map_err(|error| unreadable(name, &error))?;
        Ok(Self::new(file, name.to_owned()))
    }

    pub fn open(path: &Path) -> Result<Self> {
        let file = pipe::open_nonblocking(path).map_err(|error| unreadable(path.display(), &error))?;
        Ok(Self::new(file, path.display().to_string()))
    }

    pub fn new(file: File, name: String) -> Self {
        let file_len = regular_len(&file);
        pipe::enlarge(&file);
        Self { name, file_len, ahead: Vec::new(), file }
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.ahead.clear();
        self.file.rewind().map_err(|error| unreadable(&self.name, &error))
    }

    /// Reads up to `max_len` more bytes into `ahead`.
    pub fn look_ahead(&mut self, max_len: usize, deadline: Instant) -> Result<ReadOutcome> {
        let mut ahead = std::mem::take(&mut self.ahead);
        let len = ahead.len();
        ahead.resize(len + max_len, 0);
        let progress = self.read(&mut [IoSliceMut::new(&mut ahead[len..])], deadline)?;
        ahead.truncate(if let ReadOutcome::Bytes(count) = progress { len + count } else { len });
        self.ahead = ahead;
        Ok(progress)
    }

    /// Reads into the start of `slices`. The bytes come from `ahead` if it holds any, and otherwise from the file.
    pub fn read(&mut self, slices: &mut [IoSliceMut], deadline: Instant) -> Result<ReadOutcome> {
        self.try_read(slices, deadline).map_err(|error| unreadable(&self.name, &error))
    }

    fn try_read(&mut self, slices: &mut [IoSliceMut], deadline: Instant) -> io::Result<ReadOutcome> {
        if !self.ahead.is_empty() {
            let count = self.ahead.as_slice().read_vectored(slices)?;
            self.ahead.drain(..count);
            return Ok(ReadOutcome::Bytes(count));
        }
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if self.file_len.is_none() && !pipe::wait_readable(&self.file, left)? {
                continue;
            }
            match self.file.read_vectored(slices) {
                Ok(0) => return Ok(ReadOutcome::End),
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                count => return count.map(ReadOutcome::Bytes),
            }
        }
        Ok(ReadOutcome::TimedOut)
    }
}

/// Turns a failure to read an input into a message with a remedy.
pub fn unreadable(name: impl Display, error: &io::Error) -> Error {
    let remedy = if error.kind() == ErrorKind::PermissionDenied { "let this user read it" } else { "check the path" };
    Error::failed(format!("cannot read {name}: {error}; {remedy}"))
}
