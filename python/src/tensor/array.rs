//! The tensor: an address, a type, a shape and strides, over memory that it keeps alive.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use super::Place;
use super::storage::{Owner, Storage};
use crate::dtype::DType;

pub type Shape = SmallVec<[usize; 4]>;
/// The distance in bytes between neighbours along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// A clone is another view of the same memory.
#[derive(Clone)]
pub struct Tensor {
    storage: Arc<Storage>,
    address: u64,
    dtype: DType,
    shape: Shape,
    strides: Strides,
    is_writable: bool,
    is_view: bool,
}

/// Writes a shape as Python does.
pub fn describe_shape(shape: &[usize]) -> String {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// Returns the size of a contiguous array in bytes. An empty axis counts as 1, so that the strides cannot overflow.
fn checked_bytes(dtype: DType, shape: &[usize]) -> PyResult<usize> {
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, len| bytes.checked_mul(*len.max(&1)));
    let bytes = bytes.filter(|bytes| isize::try_from(*bytes).is_ok()).ok_or_else(|| {
        PyValueError::new_err(format!("an array of shape {} is larger than any memory", describe_shape(shape)))
    })?;
    Ok(if shape.contains(&0) { 0 } else { bytes })
}

fn contiguous_strides(dtype: DType, shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(dtype.size() as isize, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}

impl Tensor {
    /// Allocates a contiguous tensor with arbitrary contents. Host memory comes from NumPy, which asks for huge pages.
    pub fn empty(py: Python, place: Place, dtype: DType, shape: &[usize]) -> PyResult<Self> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let bytes = checked_bytes(dtype, shape)?;
        let (address, owner) = match place {
            Place::Gpu(gpu) => {
                let block =
                    gpu.pool.take(&gpu.stream, bytes).map_err(|error| PyMemoryError::new_err(error.to_string()))?;
                (block.memory.address(), Owner::Pool(block))
            }
            Place::Host => {
                let array = EMPTY.import(py, "numpy", "empty")?.call1((PyTuple::new(py, shape)?, dtype.name()))?;
                let data = array.getattr(intern!(py, "__array_interface__"))?.get_item(intern!(py, "data"))?;
                (data.get_item(0)?.extract()?, Owner::NewArray(array.unbind()))
            }
        };
        // SAFETY: the memory was just allocated for this shape.
        unsafe { Self::wrap(place, address, dtype, shape, None, owner) }
    }

    /// Makes a writable tensor of memory that `owner` keeps alive. Without `strides`, it is contiguous.
    ///
    /// # Safety
    /// Every element must lie in that memory, in `place`.
    pub unsafe fn wrap(
        place: Place,
        address: u64,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
        owner: Owner,
    ) -> PyResult<Self> {
        checked_bytes(dtype, shape)?;
        let strides = strides.map_or_else(|| contiguous_strides(dtype, shape), Strides::from_slice);
        if strides.len() != shape.len() {
            return Err(PyValueError::new_err("the array's shape and strides differ in length"));
        }
        let storage = Arc::new(Storage { place, owner: Some(owner), is_exported: false.into() });
        let tensor = Self { storage, address, dtype, shape: shape.into(), strides, is_writable: true, is_view: false };
        if place != Place::Host && !tensor.is_aligned() {
            return Err(PyValueError::new_err(format!("the device array is not aligned for {dtype}; copy it first")));
        }
        Ok(tensor)
    }

    #[must_use]
    pub fn read_only_if(self, is_read_only: bool) -> Self {
        Self { is_writable: self.is_writable && !is_read_only, ..self }
    }

    pub fn place(&self) -> Place {
        self.storage.place
    }

    /// Returns the address of the first element.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn byte_len(&self) -> usize {
        self.len() * self.dtype.size()
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Returns the length and the stride of each axis that has more than one element.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|(len, _)| *len > 1)
    }

    /// Returns whether the elements follow each other without gaps, with the last axis running fastest.
    pub fn is_contiguous(&self) -> bool {
        let follow = |step: isize, (len, stride)| (stride == step).then_some(step * len as isize);
        self.len() == 0 || self.long_axes().rev().try_fold(self.dtype.size() as isize, follow).is_some()
    }

    pub fn is_aligned(&self) -> bool {
        let low_bits = self.long_axes().fold(self.address, |bits, (_, stride)| bits | stride as u64);
        self.len() == 0 || low_bits.is_multiple_of(self.dtype.size() as u64)
    }

    /// Returns the addresses from the lowest element to the end of the highest.
    pub fn extent(&self) -> Range<i128> {
        let start = i128::from(self.address);
        let reach = |pick: fn(i128, i128) -> i128| -> i128 {
            self.long_axes().map(|(len, stride)| pick((len as i128 - 1) * stride as i128, 0)).sum()
        };
        if self.len() == 0 {
            return start..start;
        }
        start + reach(i128::min)..start + reach(i128::max) + self.dtype.size() as i128
    }

    /// Returns a view that starts `offset` bytes further on. It must lie within this tensor's extent.
    pub fn view(&self, offset: isize, shape: &[usize], strides: Option<&[isize]>) -> PyResult<Self> {
        checked_bytes(self.dtype, shape)?;
        let strides = strides.map_or_else(|| contiguous_strides(self.dtype, shape), Strides::from_slice);
        let address = self.address.wrapping_add_signed(offset as i64);
        let view =
            Self { storage: self.storage.clone(), address, shape: shape.into(), strides, is_view: true, ..*self };
        let (outer, inner) = (self.extent(), view.extent());
        let is_inside = inner.is_empty() || (outer.start <= inner.start && inner.end <= outer.end);
        if view.strides.len() != shape.len() || !is_inside || (self.is_aligned() && !view.is_aligned()) {
            return Err(PyValueError::new_err("the view does not lie within its array"));
        }
        Ok(view)
    }

    /// Returns whether another library may use the memory. GPU work on it must then finish before a call returns.
    pub fn is_shared(&self) -> bool {
        self.storage.is_shared()
    }

    /// Records that another library has the memory's address, so that its streams are waited for before any reuse.
    pub fn mark_exported(&self) {
        self.storage.is_exported.store(true, Ordering::Relaxed);
    }

    /// Returns the NumPy array that `empty` made for this tensor, unless another view shares it.
    pub fn new_array(&self) -> Option<&Py<PyAny>> {
        match &self.storage.owner {
            Some(Owner::NewArray(array)) if !self.is_view && Arc::strong_count(&self.storage) == 1 => Some(array),
            _ => None,
        }
    }

    fn host_pointer(&self) -> PyResult<*mut u8> {
        if self.place() != Place::Host || !self.is_contiguous() {
            return Err(PyValueError::new_err("the array is not contiguous in the host's memory"));
        }
        Ok(if self.len() == 0 { std::ptr::dangling_mut::<u64>().cast() } else { self.address as *mut u8 })
    }

    /// Returns the bytes of a contiguous tensor on the host. As with NumPy's own functions, the user must not change
    /// them from another thread meanwhile.
    pub fn bytes(&self) -> PyResult<&[u8]> {
        // SAFETY: the storage keeps these bytes alive.
        Ok(unsafe { std::slice::from_raw_parts(self.host_pointer()?, self.byte_len()) })
    }

    /// Returns the bytes of a contiguous, writable tensor on the host, which must overlap none that is being read.
    pub fn bytes_mut(&mut self) -> PyResult<&mut [u8]> {
        if !self.is_writable {
            return Err(PyValueError::new_err("the array is read-only"));
        }
        // SAFETY: the storage keeps these bytes alive, and they may be written.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host_pointer()?, self.byte_len()) })
    }
}
