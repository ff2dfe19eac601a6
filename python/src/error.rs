//! Turns the main crate's errors into Python's exceptions.

use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use warpline::arrays::internal::{Error, ErrorKind};

create_exception!(warpline, WarplineError, PyRuntimeError, "The GPU's driver, a camera or a file has failed.");
create_exception!(warpline, NoGpuError, WarplineError, "A GPU was asked for, and none can be used.");
create_exception!(warpline, NoGpuWarning, PyRuntimeWarning, "No GPU can be used, so the work runs on the CPU.");

/// Returns a `ValueError` for a wrong argument, and a `WarplineError` for anything else.
pub fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Invalid => PyValueError::new_err(error.to_string()),
        _ => WarplineError::new_err(error.to_string()),
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("WarplineError", py.get_type::<WarplineError>())?;
    module.add("NoGpuError", py.get_type::<NoGpuError>())?;
    module.add("NoGpuWarning", py.get_type::<NoGpuWarning>())
}
