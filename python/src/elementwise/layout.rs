//! Broadcasts operands to one shape as NumPy does, and merges the axes that can be walked as one.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::dtype::DType;
use crate::tensor::{Shape, Strides, Tensor, describe_shape};

/// One argument of a kernel.
#[derive(Clone)]
pub enum Input {
    /// One value for all elements, as the bits of its type.
    Scalar(DType, u64),
    Array(Tensor),
}

impl Input {
    pub fn dtype(&self) -> DType {
        match self {
            Self::Scalar(dtype, _) => *dtype,
            Self::Array(tensor) => tensor.dtype(),
        }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Scalar(..) => None,
            Self::Array(tensor) => Some(tensor),
        }
    }
}

/// Returns the shape that all `shapes` broadcast to.
pub fn broadcast<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> PyResult<Shape> {
    let mut result = Shape::from_elem(1, shapes.clone().map(<[usize]>::len).max().unwrap_or(0));
    for shape in shapes.clone() {
        for (common, &len) in result.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = len;
            } else if len != 1 && len != *common {
                let shapes = shapes.map(describe_shape).collect::<Vec<_>>().join(" ");
                return Err(PyValueError::new_err(format!(
                    "operands could not be broadcast together with shapes {shapes}"
                )));
            }
        }
    }
    Ok(result)
}

/// Returns a tensor's strides along the axes of `shape`, to which it broadcasts. A repeated axis has the stride 0.
pub fn broadcast_strides(tensor: &Tensor, shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(0, shape.len());
    for (stride, (len, own)) in strides.iter_mut().rev().zip(tensor.shape().iter().zip(tensor.strides()).rev()) {
        *stride = if *len > 1 { *own } else { 0 };
    }
    strides
}

/// How a kernel reaches one operand.
pub struct Access {
    pub dtype: DType,
    pub is_scalar: bool,
    /// The address of the first element, or a scalar's bits.
    pub base: u64,
    /// The stride for each axis of the layout.
    pub strides: Strides,
}

/// The operands of one call, over as few axes as possible. The elements stay in the order of the flattened output.
pub struct Layout {
    /// There is at least one axis, and none is empty.
    pub shape: Shape,
    /// The inputs, and then the output.
    pub operands: SmallVec<[Access; 4]>,
}

impl Layout {
    /// The inputs must broadcast to the shape of `output`, which must not be empty.
    pub fn new(inputs: &[Input], output: &Tensor) -> Self {
        let full = output.shape();
        let array = |tensor: &Tensor| {
            let strides = broadcast_strides(tensor, full);
            Access { dtype: tensor.dtype(), is_scalar: false, base: tensor.address(), strides }
        };
        let access = |input: &Input| match *input {
            Input::Scalar(dtype, base) => {
                Access { dtype, is_scalar: true, base, strides: Strides::from_elem(0, full.len()) }
            }
            Input::Array(ref tensor) => array(tensor),
        };
        let mut operands: SmallVec<[Access; 4]> = inputs.iter().map(access).chain([array(output)]).collect();
        let mut shape = Shape::new();
        for (axis, &len) in full.iter().enumerate().filter(|(_, len)| **len > 1) {
            let continues = |last: usize| {
                operands.iter().all(|operand| operand.strides[last] == operand.strides[axis].wrapping_mul(len as isize))
            };
            match shape.len().checked_sub(1).filter(|last| continues(*last)) {
                Some(last) => shape[last] *= len,
                None => shape.push(len),
            }
            operands.iter_mut().for_each(|operand| operand.strides[shape.len() - 1] = operand.strides[axis]);
        }
        if shape.is_empty() {
            shape.push(1);
        }
        operands.iter_mut().for_each(|operand| operand.strides.resize(shape.len(), 0));
        Self { shape, operands }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns the index of the last axis, along which a row runs.
    pub fn row_axis(&self) -> usize {
        self.shape.len() - 1
    }
}
