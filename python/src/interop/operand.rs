//! Reads an argument that may be any kind of array.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::array::Array;
use super::{dlpack, interface};
use crate::tensor::Tensor;

/// An array argument, which shares the caller's memory if it can.
pub struct Operand {
    pub tensor: Tensor,
    /// It is a `DeviceArray`, or another library's array on a GPU. The call's result is then a `DeviceArray` too.
    pub is_device_array: bool,
}

fn ndarray(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    NDARRAY.import(py, "numpy", "ndarray")
}

impl Operand {
    /// Reads a device array of any library, or anything that `numpy.asarray` takes.
    pub fn read(object: &Bound<PyAny>) -> PyResult<Self> {
        if let Some(tensor) = Self::read_device_array(object)? {
            return Ok(Self { tensor, is_device_array: true });
        }
        static HOST_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let array = HOST_ARRAY.import(object.py(), "warpline._host", "host_array")?.call1((object,))?;
        Ok(Self { tensor: interface::import_host(&array)?, is_device_array: false })
    }

    /// Reads an `out` argument. It is never converted, since the result would then go into a copy.
    pub fn read_output(object: &Bound<PyAny>) -> PyResult<Self> {
        let (tensor, is_device_array) = match Self::read_device_array(object)? {
            Some(tensor) => (tensor, true),
            None if object.is_instance(ndarray(object.py())?)? => (interface::import_host(object)?, false),
            None => {
                let name = object.get_type().name()?;
                return Err(PyTypeError::new_err(format!("out must be a NumPy array or a device array, not a {name}")));
            }
        };
        if !tensor.is_writable() {
            return Err(PyValueError::new_err("out is read-only; pass a copy of it"));
        }
        Ok(Self { tensor, is_device_array })
    }

    fn read_device_array(object: &Bound<PyAny>) -> PyResult<Option<Tensor>> {
        if let Ok(array) = object.cast::<Array>() {
            return Ok(Some(array.get().0.clone()));
        }
        if object.get_type().is(ndarray(object.py())?) {
            return Ok(None);
        }
        // DLPack comes first, because PyTorch's `__cuda_array_interface__` does not name its stream.
        if let Some(tensor) = dlpack::import(object)? {
            return Ok(Some(tensor));
        }
        let interface = object.getattr_opt(intern!(object.py(), "__cuda_array_interface__"))?;
        interface.map(|interface| interface::import_cuda(object, interface.cast()?)).transpose()
    }
}
