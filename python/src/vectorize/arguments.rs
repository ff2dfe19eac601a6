//! The arguments of one call of a vectorized function.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyTuple};
use smallvec::SmallVec;

use crate::dtype::DType;
use crate::elementwise::Input;
use crate::interop::Operand;
use crate::tensor::{Place, Tensor};

/// The type of an argument. Python's own numbers are weak: they take the type of the array that they meet.
#[derive(Clone, Copy)]
pub enum ArgumentType {
    Strong(DType),
    WeakInt,
    WeakFloat,
}

impl ArgumentType {
    /// Returns the compiler's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Strong(dtype) => dtype.name(),
            Self::WeakInt => "int",
            Self::WeakFloat => "float",
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Strong(dtype) => dtype as u8,
            Self::WeakInt => b'i',
            Self::WeakFloat => b'f',
        }
    }
}

#[derive(Default)]
pub struct Arguments {
    pub inputs: SmallVec<[Input; 4]>,
    pub types: SmallVec<[ArgumentType; 8]>,
    pub has_device_array: bool,
}

/// Returns the type and the value of one of Python's own numbers, or `None` for anything else.
fn read_number(object: &Bound<PyAny>) -> PyResult<Option<(ArgumentType, Input)>> {
    let strong = |dtype, bits| (ArgumentType::Strong(dtype), Input::Scalar(dtype, bits));
    // The types must be exact, since NumPy's float64 is a subclass of float.
    Ok(if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some((ArgumentType::WeakFloat, Input::Scalar(DType::Float64, float.value().to_bits())))
    } else if let Ok(flag) = object.cast_exact::<PyBool>() {
        Some(strong(DType::Bool, flag.is_true().into()))
    } else if object.is_exact_instance_of::<PyInt>() {
        Some(match object.extract::<i64>() {
            Ok(whole) => (ArgumentType::WeakInt, Input::Scalar(DType::Int64, whole as u64)),
            Err(_) => object.extract().map(|bits| strong(DType::UInt64, bits)).map_err(|_: PyErr| {
                PyOverflowError::new_err("an integer argument does not fit in 64 bits; pass it as a float")
            })?,
        })
    } else {
        None
    })
}

impl Arguments {
    pub fn read(objects: &Bound<PyTuple>) -> PyResult<Self> {
        let mut arguments = Self::default();
        for object in objects {
            let (argument_type, input) = match read_number(&object)? {
                Some(number) => number,
                None => {
                    let Operand { tensor, is_device_array } = Operand::read(&object)?;
                    arguments.has_device_array |= is_device_array;
                    (ArgumentType::Strong(tensor.dtype()), Input::Array(tensor))
                }
            };
            arguments.types.push(argument_type);
            arguments.inputs.push(input);
        }
        Ok(arguments)
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> + Clone {
        self.inputs.iter().filter_map(Input::tensor)
    }

    /// Copies the arrays that lie elsewhere to `place`. One element from the host travels with the launch instead.
    pub fn move_to(&mut self, py: Python, place: Place) -> PyResult<()> {
        for input in &mut self.inputs {
            let Some(tensor) = input.tensor().filter(|tensor| tensor.place() != place) else { continue };
            *input = if tensor.place() == Place::Host && tensor.len() == 1 {
                let mut bytes = [0; size_of::<u64>()];
                bytes[..tensor.byte_len()].copy_from_slice(tensor.bytes()?);
                Input::Scalar(tensor.dtype(), u64::from_le_bytes(bytes))
            } else {
                Input::Array(tensor.broadcastable_on(py, place)?)
            };
        }
        Ok(())
    }

    /// Returns whether writing one element of `output` might change an input of another.
    pub fn would_be_overwritten_by(&self, output: &Tensor) -> bool {
        let layout = |tensor: &Tensor| {
            (tensor.address(), tensor.dtype().size(), tensor.shape().to_vec(), tensor.strides().to_vec())
        };
        let written = output.extent();
        self.tensors().any(|input| {
            let read = input.extent();
            read.start < written.end && written.start < read.end && layout(input) != layout(output)
        })
    }
}
