//! Copies tensors: from any strides to any others, and between the host and GPUs.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Input, Kernel, Program};
use crate::dtype::DType;
use crate::error::exception;
use crate::tensor::{Gpu, Place, Shape, Tensor};

impl Tensor {
    /// Returns the elements as a contiguous, aligned tensor in `place`. They are copied only if they have to be.
    pub fn contiguous_on(&self, py: Python, place: Place) -> PyResult<Self> {
        let is_ready = self.place() == place && self.is_contiguous() && self.is_aligned();
        if is_ready { Ok(self.clone()) } else { self.copied_to(py, place) }
    }

    /// Returns a new contiguous tensor in `place` with the same elements.
    pub fn copied_to(&self, py: Python, place: Place) -> PyResult<Self> {
        let copy = Self::empty(py, place, self.dtype(), self.shape())?;
        copy.assign(py, self).map(|()| copy)
    }

    /// Returns a tensor in `place` that broadcasts to this one. An axis that only repeats is not copied at length.
    pub fn broadcastable_on(&self, py: Python, place: Place) -> PyResult<Self> {
        let shorten = |(len, stride): (&usize, &isize)| if *stride == 0 { *len.min(&1) } else { *len };
        let shape: Shape = self.shape().iter().zip(self.strides()).map(shorten).collect();
        self.view(0, &shape, Some(self.strides()))?.contiguous_on(py, place)
    }

    /// Overwrites the elements with those of `source`, which has the same shape and type and does not overlap them.
    pub fn assign(&self, py: Python, source: &Self) -> PyResult<()> {
        if (self.shape(), self.dtype()) != (source.shape(), source.dtype()) || !self.is_writable() {
            return Err(PyValueError::new_err("a copy needs a writable array of the same shape and type"));
        }
        match (source.place(), self.place()) {
            _ if self.len() == 0 => Ok(()),
            (from, to) if from == to => identity(self.dtype()).run(py, &[Input::Array(source.clone())], self).map(drop),
            (Place::Host, Place::Gpu(gpu)) if self.is_contiguous() => {
                let source = source.contiguous_on(py, Place::Host)?;
                let bytes = source.bytes()?;
                gpu.wait(py)?;
                // SAFETY: both tensors are contiguous, and of one size.
                py.detach(|| unsafe { gpu.stream.upload(bytes, self.address()) }).map_err(exception)
            }
            (Place::Gpu(gpu), Place::Host) if self.is_contiguous() => download(py, gpu, source, &mut self.clone()),
            (Place::Gpu(_), Place::Gpu(_)) => self.assign(py, &source.copied_to(py, Place::Host)?),
            (_, to) => self.assign(py, &source.copied_to(py, to)?),
        }
    }
}

fn download(py: Python, gpu: &'static Gpu, source: &Tensor, target: &mut Tensor) -> PyResult<()> {
    let (source, bytes) = (source.contiguous_on(py, Place::Gpu(gpu))?, target.bytes_mut()?);
    // The copy itself cannot be interrupted, so the work before it is waited for first.
    gpu.wait(py)?;
    // SAFETY: both tensors are contiguous, and of one size.
    py.detach(|| unsafe { gpu.stream.download(source.address(), bytes) }).map_err(exception)
}

fn identity(dtype: DType) -> &'static Kernel {
    static KERNELS: [OnceLock<Kernel>; DType::Float64 as usize + 1] = [const { OnceLock::new() }; _];
    KERNELS[dtype as usize].get_or_init(|| Kernel::new(Program::identity(dtype), 0))
}
