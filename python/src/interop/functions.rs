//! The functions that make device arrays and look after the GPUs.

use pyo3::prelude::*;

use super::Operand;
use super::array::{Array, to_device_array};
use crate::dtype::DType;
use crate::tensor::{Gpu, Place, Target, Tensor};

/// Returns the elements as a device array. One that is already on the target's device is shared, and not copied.
#[pyfunction]
fn to_device<'py>(array: &Bound<'py, PyAny>, target: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
    let (py, Operand { tensor, is_device_array }) = (array.py(), Operand::read(array)?);
    let place = Target::parse(target)?.choose(py, [tensor.place()])?;
    to_device_array(py, if is_device_array && tensor.place() == place { tensor } else { tensor.copied_to(py, place)? })
}

#[pyfunction]
fn empty<'py>(py: Python<'py>, shape: Vec<usize>, dtype: &str, target: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
    let place = Target::parse(target)?.choose(py, [])?;
    to_device_array(py, Tensor::empty(py, place, DType::from_name(dtype)?, &shape)?)
}

/// Returns the device that a call on NumPy arrays would run on, and a description of it for people.
#[pyfunction]
fn describe_target(py: Python, target: Option<&str>) -> PyResult<(String, String)> {
    let place = Target::parse(target)?.choose(py, [])?;
    let description = match place {
        Place::Gpu(gpu) => gpu.stream.describe(),
        Place::Host => format!("{} threads", crate::threads::run(py, |_| rayon::current_num_threads())?),
    };
    Ok((place.to_string(), description))
}

/// Waits until the GPU has finished all the work that warpline has queued.
#[pyfunction]
fn synchronize(py: Python) -> PyResult<()> {
    Gpu::all_open().into_iter().try_for_each(|gpu| gpu.wait(py))
}

/// Frees the GPU memory that warpline keeps from dropped arrays, so that other libraries can have it.
#[pyfunction]
fn release_memory(py: Python) -> PyResult<()> {
    py.detach(|| Gpu::all_open().into_iter().try_for_each(Gpu::release_spare_memory))
}

#[pyfunction]
fn note_fork() {
    crate::tensor::note_fork();
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Array>()?;
    module.add_function(wrap_pyfunction!(to_device, module)?)?;
    module.add_function(wrap_pyfunction!(empty, module)?)?;
    module.add_function(wrap_pyfunction!(describe_target, module)?)?;
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    module.add_function(wrap_pyfunction!(release_memory, module)?)?;
    module.add_function(wrap_pyfunction!(note_fork, module)?)
}
