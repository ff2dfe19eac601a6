//! Calls `warpline::vision` without the GIL, and turns its errors into exceptions.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};

use pyo3::exceptions::{PyFileNotFoundError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;
use warpline::vision::{Error, ErrorKind, Result};

use crate::error::{NoGpuError, WarplineError};
use crate::logging;
use crate::threads::{SIGNAL_PERIOD, check_signals};

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidArgument => PyValueError::new_err(message),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::NoGpu => NoGpuError::new_err(message),
        ErrorKind::TimedOut => PyTimeoutError::new_err(message),
        _ => WarplineError::new_err(message),
    }
}

/// Runs brief work on this thread, and forwards what it has logged.
pub fn briefly<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let result = py.detach(work);
    logging::forward(py)?;
    result.map_err(exception)
}

/// Runs work that may block on a thread of its own. After Ctrl-C the thread is left to finish, and drops its result.
pub fn interruptibly<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = sync_channel(1);
    let thread = std::thread::Builder::new().name("warpline-call".to_owned()).spawn(move || drop(sender.send(work())));
    thread.map_err(|error| WarplineError::new_err(format!("cannot start a thread: {error}")))?;
    let result = py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_PERIOD) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {
                    check_signals()?;
                    Python::try_attach(logging::forward).transpose()?;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(WarplineError::new_err(
                        "a thread has crashed; this is a bug in warpline, please report it",
                    ));
                }
            }
        }
    });
    logging::forward(py).and(result)
}
