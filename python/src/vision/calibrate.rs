//! Fits a lens to pictures, on threads that Ctrl-C can leave behind.

use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;
use warpline::vision::internal::{self, CalibrationRequest};

use super::arguments;
use super::calls::{exception, interruptibly};
use crate::error::WarplineError;

/// Returns the lens's spec, and the report as JSON. `pictures` are grey, and each comes with its size.
#[pyfunction]
pub fn calibrate(
    py: Python,
    inputs: Vec<String>,
    pictures: Vec<([u32; 2], Bound<pyo3::types::PyBytes>)>,
    board: Option<String>,
    model: String,
    fov: Option<f64>,
    mount: Option<&str>,
) -> PyResult<(String, String)> {
    let mut request = CalibrationRequest::default();
    request.pictures = pictures.iter().map(|(size, grey)| (*size, grey.as_bytes().into())).collect();
    (request.inputs, request.board, request.model, request.fov) = (inputs, board, model, fov);
    request.mount = arguments::mount(mount)?;
    let cancel = request.canceller();
    let calibrated = interruptibly(py, move || {
        // The pool is the calibration's own, so an abandoned fit holds up no other call, and a forked child has threads.
        let pool = ThreadPoolBuilder::new().stack_size(8 << 20).build();
        let pool = pool.map_err(|error| WarplineError::new_err(format!("cannot start the CPU's threads: {error}")))?;
        pool.install(|| internal::calibrate(&request)).map_err(exception)
    });
    calibrated.inspect_err(|_| cancel()).map(|calibrated| (calibrated.lens.to_string(), calibrated.report))
}
