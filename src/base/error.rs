//! The one error type. A message names the thing, the cause and the remedy.

use std::fmt;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error, which says whether trying again can help, and decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command line, the settings or a calibration is wrong.
    Invalid,
    /// The reader of standard output has closed it, as `head` does. The run ends, but has not failed.
    StdoutClosed,
    /// The GPU has failed, and only a new process can use it again. The error is never retried.
    Fatal,
    /// Something else has failed, such as a file, a camera or the driver.
    Failed,
}

/// A message for the user, and the kind of failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    is_from_loop: bool,
}

impl Error {
    /// Makes an error of the kind `Invalid`.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Invalid, message: message.into(), is_from_loop: false }
    }

    /// Makes an error of the kind `Failed`.
    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), is_from_loop: false }
    }

    pub(crate) fn stdout_closed(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::StdoutClosed, message: message.into(), is_from_loop: false }
    }

    /// Makes an error of the kind `Failed` about a formula's loop, which is costly to try again.
    pub(crate) fn loop_failed(message: impl Into<String>) -> Self {
        Self { is_from_loop: true, ..Self::failed(message) }
    }

    pub(crate) fn is_from_loop(&self) -> bool {
        self.is_from_loop
    }

    #[must_use]
    pub(crate) fn into_fatal(self) -> Self {
        Self { kind: ErrorKind::Fatal, ..self }
    }

    /// Returns the class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Prefixes the message with the thing that it is about, as in `thing: message`.
    #[must_use]
    pub fn about(self, thing: impl fmt::Display) -> Self {
        Self { message: format!("{thing}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
