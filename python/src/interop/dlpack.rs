//! DLPack, by which PyTorch, CuPy, JAX and NumPy share arrays. Version 1 and the older capsule are both spoken.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

use super::interface::LEGACY_STREAM;
use crate::dtype::{DType, unsupported};
use crate::tensor::{Gpu, Owner, Place, Shape, Strides, Tensor};

pub const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
/// DLPack's code for each of NumPy's kinds.
const TYPE_CODES: [(u8, u8); 4] = [(b'i', 0), (b'u', 1), (b'f', 2), (b'b', 6)];

// These three are the structures of dlpack.h.
#[repr(C)]
struct DlTensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Unversioned {
    tensor: DlTensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: DlTensor,
}

/// What the two kinds of capsule have in common.
trait Managed: Sized + 'static {
    const NAME: &CStr;
    /// A consumer renames the capsule to this, and from then on must call the deleter itself.
    const USED_NAME: &CStr;

    fn new(tensor: DlTensor, flags: u64) -> Self;
    /// Returns the tensor and its flags, or `None` for a later major version.
    fn contents(&self) -> Option<(&DlTensor, u64)>;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";
    const USED_NAME: &CStr = c"used_dltensor";

    fn new(tensor: DlTensor, _: u64) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: Some(delete_export) }
    }

    fn contents(&self) -> Option<(&DlTensor, u64)> {
        Some((&self.tensor, 0))
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    const USED_NAME: &CStr = c"used_dltensor_versioned";

    fn new(tensor: DlTensor, flags: u64) -> Self {
        Self { version: [1, 0], context: std::ptr::null_mut(), deleter: Some(delete_export), flags, tensor }
    }

    fn contents(&self) -> Option<(&DlTensor, u64)> {
        (self.version[0] == 1).then_some((&self.tensor, self.flags))
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

/// A managed tensor that we must delete, once.
struct Consumed<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets a deleter be called from any thread, and nothing else is done with the pointer.
unsafe impl<M: Managed> Send for Consumed<M> {}
// SAFETY: a shared borrow does nothing with it.
unsafe impl<M: Managed> Sync for Consumed<M> {}

impl<M: Managed> Drop for Consumed<M> {
    fn drop(&mut self) {
        // SAFETY: the tensor is alive until this call.
        unsafe { self.0.as_ref().deleter().map(|delete| delete(self.0.as_ptr())) };
    }
}

/// An exported tensor. The consumer's pointer to the first field is also a pointer to the whole.
#[repr(C)]
struct Export<M> {
    managed: M,
    _shape_and_strides: Vec<i64>,
    _tensor: Tensor,
}

unsafe extern "C" fn delete_export<M>(managed: *mut M) {
    // SAFETY: `capsule` made this pointer from a box, and its one owner calls this once.
    let mut export = Some(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
    // Without the GIL, a Python object that owns the memory would be released only at our next call.
    Python::try_attach(|_| export = None);
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a live capsule. While it keeps its first name, it owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete_export(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}

/// Returns DLPack's type and index of a device.
pub fn device_of(place: Place) -> (i32, i32) {
    place.gpu().map_or((CPU, 0), |gpu| (CUDA, gpu.index as i32))
}

/// Returns whether every consumer can take the tensor as it lies. PyTorch cannot take negative strides.
pub fn can_share(tensor: &Tensor) -> bool {
    tensor.is_aligned() && tensor.strides().iter().all(|stride| *stride >= 0)
}

/// Returns a capsule that keeps the tensor's memory alive until its consumer has finished with it.
pub fn export(py: Python<'_>, tensor: Tensor, is_versioned: bool, is_copy: bool) -> PyResult<Bound<'_, PyAny>> {
    let flags = if tensor.is_writable() { 0 } else { READ_ONLY } | if is_copy { IS_COPIED } else { 0 };
    tensor.mark_exported();
    if is_versioned { capsule::<Versioned>(py, tensor, flags) } else { capsule::<Unversioned>(py, tensor, flags) }
}

fn capsule<M: Managed>(py: Python<'_>, tensor: Tensor, flags: u64) -> PyResult<Bound<'_, PyAny>> {
    let (dtype, rank) = (tensor.dtype(), tensor.shape().len());
    let strides = tensor.strides().iter().map(|stride| *stride as i64 / dtype.size() as i64);
    let numbers: Vec<i64> = tensor.shape().iter().map(|len| *len as i64).chain(strides).collect();
    let described = DlTensor {
        // DLPack asks for a null pointer if there are no elements.
        data: if tensor.len() == 0 { std::ptr::null_mut() } else { tensor.address() as *mut c_void },
        device: device_of(tensor.place()).into(),
        ndim: rank as i32,
        code: TYPE_CODES.iter().find(|row| row.0 == dtype.kind()).map_or(0, |row| row.1),
        bits: 8 * dtype.size() as u8,
        lanes: 1,
        shape: numbers.as_ptr(),
        strides: numbers[rank..].as_ptr(),
        byte_offset: 0,
    };
    let export = Export { managed: M::new(described, flags), _shape_and_strides: numbers, _tensor: tensor };
    let pointer = Box::into_raw(Box::new(export));
    // SAFETY: the name is static, and the capsule owns the pointer if it is made at all.
    unsafe {
        let capsule = ffi::PyCapsule_New(pointer.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete_export(pointer.cast::<M>()))
    }
}

/// Shares the memory of an array on a GPU, whose producer makes our stream wait for its work. It returns `None` for an
/// object that does not speak DLPack, or is not on a GPU.
pub fn import(array: &Bound<PyAny>) -> PyResult<Option<Tensor>> {
    let py = array.py();
    let Some(device) = array.getattr_opt(intern!(py, "__dlpack_device__"))? else { return Ok(None) };
    // The device's index is read only for a GPU, because libraries give -1 or None for the CPU.
    let (CUDA | CUDA_MANAGED, index) = device.call0()?.extract::<(i32, Bound<PyAny>)>()? else { return Ok(None) };
    let (place, options) = (Place::Gpu(Gpu::get(py, index.extract()?)?), PyDict::new(py));
    options.set_item(intern!(py, "stream"), LEGACY_STREAM)?;
    options.set_item(intern!(py, "max_version"), (1, 0))?;
    let ask = || array.call_method(intern!(py, "__dlpack__"), (), Some(&options));
    let capsule = match ask() {
        // A producer from before version 1 does not know `max_version`.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => options.del_item("max_version").and_then(|()| ask()),
        answer => answer,
    }?;
    let tensor = consume::<Versioned>(&capsule, place).or_else(|| consume::<Unversioned>(&capsule, place));
    tensor.unwrap_or_else(|| Err(PyBufferError::new_err("the array's __dlpack__ returned no unused tensor"))).map(Some)
}

/// Takes the tensor out of a capsule, or returns `None` if the capsule is of another kind.
fn consume<M: Managed>(capsule: &Bound<PyAny>, place: Place) -> Option<PyResult<Tensor>> {
    // SAFETY: any object may be asked whether it is such a capsule, and both names are static.
    let pointer = unsafe {
        (ffi::PyCapsule_IsValid(capsule.as_ptr(), M::NAME.as_ptr()) == 1).then_some(())?;
        let pointer = NonNull::new(ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAME.as_ptr()).cast::<M>())?;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::USED_NAME.as_ptr());
        pointer
    };
    Some(wrap(Consumed(pointer), place))
}

fn wrap<M: Managed>(owner: Consumed<M>, place: Place) -> PyResult<Tensor> {
    // SAFETY: the managed tensor lives as long as `owner`.
    let Some((described, flags)) = unsafe { owner.0.as_ref() }.contents() else {
        return Err(PyBufferError::new_err("the array speaks only a later version of DLPack; upgrade warpline"));
    };
    let DlTensor { code, bits, lanes, .. } = *described;
    let kind = TYPE_CODES.iter().find(|row| row.1 == code && lanes == 1 && bits % 8 == 0);
    let dtype = kind.and_then(|row| DType::from_kind(row.0, usize::from(bits / 8))).ok_or_else(|| {
        unsupported(&format!(
            "{}{bits}",
            ["int", "uint", "float", "handle", "bfloat", "complex"].get(usize::from(code)).unwrap_or(&"float")
        ))
    })?;
    let numbers = |first: *const i64| match usize::try_from(described.ndim) {
        // SAFETY: DLPack gives `ndim` lengths, and as many strides unless their pointer is null.
        Ok(rank) if !first.is_null() => Some(unsafe { std::slice::from_raw_parts(first, rank) }),
        _ => None,
    };
    let shape: Shape = numbers(described.shape).unwrap_or_default().iter().map(|len| *len as usize).collect();
    let in_bytes =
        |strides: &[i64]| strides.iter().map(|stride| (*stride as isize).wrapping_mul(dtype.size() as isize)).collect();
    let strides: Option<Strides> = numbers(described.strides).map(in_bytes);
    let address = (described.data as u64).wrapping_add(described.byte_offset);
    // SAFETY: DLPack promises that the elements lie there until the deleter is called.
    let tensor =
        unsafe { Tensor::wrap(place, address, dtype, &shape, strides.as_deref(), Owner::Foreign(Box::new(owner))) }?;
    Ok(tensor.read_only_if(flags & READ_ONLY != 0))
}
