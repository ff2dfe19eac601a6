//! The native base of Python's `DeviceArray`, and the ways in which a result is handed to Python.
#![allow(unsafe_code)]

use pyo3::exceptions::{PyAttributeError, PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple};

use super::dlpack;
use super::interface::{self, LEGACY_STREAM};
use crate::error::exception;
use crate::tensor::{Gpu, Place, Tensor};

/// An array's memory and layout. `warpline/_array.py` adds all that needs no pointer.
#[pyclass(frozen, subclass, module = "warpline._native")]
pub struct Array(pub Tensor);

/// Returns a `DeviceArray` that shares the tensor's memory.
pub fn to_device_array(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    CLASS.import(py, "warpline._array", "DeviceArray")?.call1((Array(tensor),))
}

/// Returns a NumPy array, which shares the memory of a tensor on the host, and is a copy of one on a GPU.
pub fn to_numpy(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    static ASARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let tensor = if tensor.place() == Place::Host { tensor } else { tensor.copied_to(py, Place::Host)? };
    match tensor.new_array() {
        Some(array) => Ok(array.bind(py).clone()),
        None => ASARRAY.import(py, "numpy", "asarray")?.call1((Array(tensor),)),
    }
}

/// Returns a call's result as a device array, or else as NumPy would: an array, or a scalar if it has no axes.
pub fn to_python(py: Python<'_>, tensor: Tensor, as_device_array: bool) -> PyResult<Bound<'_, PyAny>> {
    match (as_device_array, tensor.shape().is_empty()) {
        (true, _) => to_device_array(py, tensor),
        (false, true) => to_numpy(py, tensor)?.get_item(()),
        (false, false) => to_numpy(py, tensor),
    }
}

#[pymethods]
impl Array {
    #[new]
    fn new(array: &Bound<Self>) -> Self {
        Self(array.get().0.clone())
    }

    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The distance in bytes between neighbours along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides())
    }

    /// Where the array lies: `cuda:N` or `cpu`.
    #[getter]
    fn device(&self) -> String {
        self.0.place().to_string()
    }

    #[getter]
    fn _dtype_name(&self) -> &'static str {
        self.0.dtype().name()
    }

    #[getter]
    fn _is_contiguous(&self) -> bool {
        self.0.is_contiguous()
    }

    fn _view<'py>(
        &self,
        py: Python<'py>,
        offset: isize,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        to_device_array(py, self.0.view(offset, &shape, strides.as_deref())?)
    }

    /// Returns a contiguous copy on the same device.
    fn copy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_device_array(py, self.0.copied_to(py, self.0.place())?)
    }

    /// Returns a copy of the elements as a NumPy array.
    fn copy_to_host<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_numpy(py, self.0.copied_to(py, Place::Host)?)
    }

    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        match self.0.place() {
            Place::Host => interface::export(py, &self.0),
            Place::Gpu(_) => Err(PyAttributeError::new_err("an array on a GPU has no __array_interface__")),
        }
    }

    /// Waits for the array's values first, because PyTorch ignores the stream that this protocol can name.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Place::Gpu(gpu) = self.0.place() else {
            return Err(PyAttributeError::new_err("an array on the CPU has no __cuda_array_interface__"));
        };
        gpu.wait(py)?;
        self.0.mark_exported();
        let description = interface::export(py, &self.0)?;
        description.set_item("stream", py.None()).map(|()| description)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::device_of(self.0.place())
    }

    /// Returns a DLPack capsule. `stream` is made to wait for the array's values, and the host is not.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let place = match dl_device.filter(|device| *device != self.__dlpack_device__()) {
            None => self.0.place(),
            Some((dlpack::CPU, _)) => Place::Host,
            Some(device) => {
                return Err(PyBufferError::new_err(format!("the array cannot move to DLPack's device {device:?}")));
            }
        };
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        // The older capsule cannot say that an array is read-only.
        let must_copy =
            place != self.0.place() || !dlpack::can_share(&self.0) || !(is_versioned || self.0.is_writable());
        if must_copy && copy == Some(false) {
            return Err(PyBufferError::new_err("the array cannot be shared as it lies; allow a copy"));
        }
        let is_copy = must_copy || copy == Some(true);
        let tensor = if is_copy { self.0.copied_to(py, place)? } else { self.0.clone() };
        match (place, stream) {
            (Place::Gpu(_), Some(..-1)) => return Err(PyValueError::new_err("the stream is not one of CUDA's")),
            // DLPack forbids stream 0, but older PyTorch passes it for the legacy stream, so it is taken as that.
            (Place::Gpu(gpu), Some(stream)) if stream > LEGACY_STREAM as isize => {
                Gpu::check_fork()?;
                // SAFETY: DLPack has the consumer name a live stream on the array's device.
                unsafe { gpu.stream.order(0, stream as usize) }.map_err(exception)?;
            }
            _ => {}
        }
        dlpack::export(py, tensor, is_versioned, is_copy)
    }
}
