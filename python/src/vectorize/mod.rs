//! Calls a vectorized function: reads its arguments, finds the kernel for their types, and runs that where they lie.

mod arguments;
mod specialisation;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use self::arguments::Arguments;
use self::specialisation::Specialisation;
use crate::elementwise::{broadcast, ptx_for_tests};
use crate::interop::{Operand, to_python};
use crate::tensor::{Target, Tensor, describe_shape};

/// Runs one call. `cache` holds what `specialise(argument_types, out_type)` has returned so far.
#[pyfunction]
fn call<'py>(
    cache: &Bound<'py, PyDict>,
    specialise: &Bound<'py, PyAny>,
    target: Option<&str>,
    arguments: &Bound<'py, PyTuple>,
    out: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut arguments) = (cache.py(), Arguments::read(arguments)?);
    let given = out.as_ref().map(Operand::read_output).transpose()?;
    let has_device_array = arguments.has_device_array || given.as_ref().is_some_and(|given| given.is_device_array);
    let given = given.map(|operand| operand.tensor);
    let tensors = arguments.tensors().chain(&given);
    let shape = broadcast(tensors.clone().map(Tensor::shape))?;
    if let Some(given) = given.as_ref().filter(|given| given.shape() != &shape[..]) {
        let (has, needs) = (describe_shape(given.shape()), describe_shape(&shape));
        return Err(PyValueError::new_err(format!("out has the shape {has}, but the result has {needs}")));
    }
    let place = Target::parse(target)?.for_call(has_device_array).choose(py, tensors.map(Tensor::place))?;
    let found = Specialisation::find(cache, specialise, &arguments, given.as_ref().map(Tensor::dtype))?;
    let specialisation = found.get();
    specialisation.check_ranges(&arguments.inputs)?;

    arguments.move_to(py, place)?;
    let direct = given.clone().filter(|given| given.place() == place && !arguments.would_be_overwritten_by(given));
    let is_direct = direct.is_some();
    let output = direct.map_or_else(|| Tensor::empty(py, place, specialisation.kernel.program.output, &shape), Ok)?;
    if let Some(stop) = specialisation.kernel.run(py, &arguments.inputs, &output)? {
        return Err(specialisation.error(py, stop, &shape));
    }
    match out.zip(given) {
        Some((out, _)) if is_direct => Ok(out),
        Some((out, given)) => given.assign(py, &output).map(|()| out),
        None => to_python(py, output, arguments.has_device_array),
    }
}

/// Returns the PTX that such a call would compile on a GPU, so that tests can assemble it on a machine without one.
#[pyfunction]
fn ptx(cache: &Bound<PyDict>, specialise: &Bound<PyAny>, arguments: &Bound<PyTuple>) -> PyResult<String> {
    let arguments = Arguments::read(arguments)?;
    let shape = broadcast(arguments.tensors().map(Tensor::shape))?;
    let found = Specialisation::find(cache, specialise, &arguments, None)?;
    let program = &found.get().kernel.program;
    let output = Tensor::empty(cache.py(), crate::tensor::Place::Host, program.output, &shape)?;
    Ok(ptx_for_tests(program, &arguments.inputs, &output))
}

/// Fails unless `target` is the name of one.
#[pyfunction]
fn check_target(target: Option<&str>) -> PyResult<()> {
    Target::parse(target).map(drop)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Specialisation>()?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(check_target, module)?)?;
    module.add_function(wrap_pyfunction!(ptx, module)?)
}
