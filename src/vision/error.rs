//! The public error type, whose kind tells a program what to do about it.

use std::fmt;

use crate::base::error as base;

/// The result of an operation on lenses, views or frames.
pub type Result<T> = std::result::Result<T, Error>;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A spec, a calibration or another argument is wrong.
    InvalidArgument,
    /// A file, a folder or a device does not exist.
    NotFound,
    /// The input cannot be reached, read or decoded.
    Input,
    /// A GPU was asked for, and none can be used.
    NoGpu,
    /// No frame came in the time that was allowed. The stream is still open.
    TimedOut,
    /// Something else has failed, such as an allocation or the GPU.
    Other,
}

/// An error whose message says what went wrong and how to mend it. The wording may change.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// Wraps the crate's internal error. A `From` would put that type into the public API.
    pub(crate) fn of(error: base::Error) -> Self {
        let is_invalid = error.kind() == base::ErrorKind::Invalid;
        Self::new(if is_invalid { ErrorKind::InvalidArgument } else { ErrorKind::Other }, error)
    }

    /// Wraps an error that came from reading an input, or from writing a file.
    pub(crate) fn of_input(error: base::Error) -> Self {
        Self::new(if error.kind() == base::ErrorKind::Fatal { ErrorKind::Other } else { ErrorKind::Input }, error)
    }

    /// Returns the class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// The message is not escaped, so that a caret under a formula stays aligned when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}
