//! NumPy's `__array_interface__` and its twin for GPUs, `__cuda_array_interface__`.
#![allow(unsafe_code)]

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use warpline::arrays::internal::DefaultStream;

use crate::dtype::{DType, unsupported};
use crate::error::exception;
use crate::tensor::{Gpu, Owner, Place, Tensor};

/// Both exchange protocols name the legacy default stream, on which all our work is queued, by this number.
pub const LEGACY_STREAM: usize = 1;

fn optional<'py>(interface: &Bound<'py, PyDict>, key: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
    Ok(interface.get_item(key)?.filter(|value| !value.is_none()))
}

/// Makes a tensor of the memory that `interface` describes. `locate` says where an address lies.
fn import(
    owner: &Bound<PyAny>,
    interface: &Bound<PyDict>,
    locate: impl FnOnce(u64) -> PyResult<Place>,
) -> PyResult<Tensor> {
    let py = owner.py();
    let required = |key| interface.as_any().get_item(key);
    let typestr: String = required(intern!(py, "typestr"))?.extract()?;
    let Some(dtype) = DType::from_typestr(&typestr) else {
        return Err(unsupported(&owner.getattr("dtype").map_or(typestr, |dtype| dtype.to_string())));
    };
    if optional(interface, intern!(py, "mask"))?.is_some() {
        return Err(PyTypeError::new_err(
            "the array has a mask, which would be ignored; fill the masked elements first",
        ));
    }
    let data = required(intern!(py, "data"))?;
    let (address, is_read_only) =
        (data.get_item(0)?.extract::<Option<u64>>()?.unwrap_or(0), data.get_item(1)?.is_truthy()?);
    let shape: Vec<usize> = required(intern!(py, "shape"))?.extract()?;
    let strides: Option<Vec<isize>> =
        optional(interface, intern!(py, "strides"))?.map(|it| it.extract()).transpose()?;
    if address == 0 && !shape.contains(&0) {
        return Err(PyValueError::new_err("the array has elements but no address"));
    }
    let owner = Owner::Foreign(Box::new(owner.clone().unbind()));
    // SAFETY: the protocol promises that the elements lie there for as long as their owner lives.
    let tensor = unsafe { Tensor::wrap(locate(address)?, address, dtype, &shape, strides.as_deref(), owner) }?;
    Ok(tensor.read_only_if(is_read_only))
}

/// Shares the memory of a NumPy array.
pub fn import_host(array: &Bound<PyAny>) -> PyResult<Tensor> {
    import(array, array.getattr(intern!(array.py(), "__array_interface__"))?.cast()?, |_| Ok(Place::Host))
}

/// Shares the memory of an object whose `__cuda_array_interface__` is `interface`. Our stream waits for its stream.
pub fn import_cuda(owner: &Bound<PyAny>, interface: &Bound<PyDict>) -> PyResult<Tensor> {
    let py = owner.py();
    let stream: Option<usize> = optional(interface, intern!(py, "stream"))?.map(|it| it.extract()).transpose()?;
    import(owner, interface, |address| {
        // This gives the doctor's diagnosis if the driver does not work. An empty array may have no address.
        let index = if address == 0 { Ok(0) } else { DefaultStream::owner_of(address) };
        let index =
            index.or_else(|error| Gpu::get(py, 0).and(Err(exception(error.about("the array is not on a GPU")))))?;
        let gpu = Gpu::get(py, index)?;
        if let Some(stream) = stream.filter(|stream| *stream > LEGACY_STREAM) {
            // SAFETY: the protocol promises that the stream lives as long as the array.
            unsafe { gpu.stream.order(stream, 0) }.map_err(exception)?;
        }
        Ok(Place::Gpu(gpu))
    })
}

/// Describes a tensor in version 3 of either protocol.
pub fn export<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<Bound<'py, PyDict>> {
    let interface = PyDict::new(py);
    let address = if tensor.len() == 0 && tensor.place() != Place::Host { 0 } else { tensor.address() };
    let strides = (!tensor.is_contiguous()).then(|| PyTuple::new(py, tensor.strides())).transpose()?;
    interface.set_item("version", 3)?;
    interface.set_item("shape", PyTuple::new(py, tensor.shape())?)?;
    interface.set_item("typestr", tensor.dtype().typestr())?;
    interface.set_item("data", (address, !tensor.is_writable()))?;
    interface.set_item("strides", strides)?;
    Ok(interface)
}
