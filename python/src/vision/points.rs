//! Applies a function to each row of an array of points.

use std::sync::atomic::Ordering;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::dtype::DType;
use crate::interop::{Operand, to_numpy};
use crate::tensor::{Place, Tensor};
use crate::threads;

/// A thread takes this many points at a time, and no more than that are worth waking the pool for.
const POINTS_PER_TASK: usize = 2048;

/// Maps a contiguous float64 array of shape (n, IN) to one of shape (n, OUT). A row without a result is NaN.
pub fn map_rows<'py, const IN: usize, const OUT: usize>(
    points: &Bound<'py, PyAny>,
    function: impl Fn([f64; IN]) -> Option<[f64; OUT]> + Sync,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, input) = (points.py(), Operand::read(points)?.tensor);
    let wrong = || PyValueError::new_err(format!("the points must be an aligned float64 array of shape (n, {IN})"));
    let count = match input.shape() {
        &[count, columns] if columns == IN && input.dtype() == DType::Float64 => count,
        _ => return Err(wrong()),
    };
    let mut output = Tensor::empty(py, Place::Host, DType::Float64, &[count, OUT])?;
    let rows = bytemuck::try_cast_slice(input.bytes()?).map_err(|_| wrong())?.as_chunks::<IN>().0;
    let results = bytemuck::try_cast_slice_mut(output.bytes_mut()?).map_err(|_| wrong())?.as_chunks_mut::<OUT>().0;
    let fill = |(results, rows): (&mut [[f64; OUT]], &[[f64; IN]])| {
        results.iter_mut().zip(rows).for_each(|(result, row)| *result = function(*row).unwrap_or([f64::NAN; OUT]));
    };
    if count <= POINTS_PER_TASK {
        py.detach(|| fill((results, rows)));
    } else {
        threads::run(py, |is_cancelled| {
            let tasks = results.par_chunks_mut(POINTS_PER_TASK).zip(rows.par_chunks(POINTS_PER_TASK));
            tasks.filter(|_| !is_cancelled.load(Ordering::Relaxed)).for_each(fill);
        })?;
    }
    to_numpy(py, output)
}
