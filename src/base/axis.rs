//! Describes an operation along one axis of a contiguous array, with NumPy's rules, for either backend to run.

use super::edge_bins::EdgeBins;
use super::error::{Error, Result};
use super::scalar::ScalarType;

/// An array's shape as seen from one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisShape {
    /// The product of the lengths of the earlier axes.
    pub outer: usize,
    /// The length of the axis.
    pub len: usize,
    /// The product of the lengths of the later axes.
    pub inner: usize,
}

/// A way to turn the elements along an axis into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Integers wrap around in 64 bits. Floats are summed with about twice their precision.
    Sum,
    /// The result is NaN if any element is.
    Min,
    /// The result is NaN if any element is.
    Max,
}

/// What a stable sort gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortOutput {
    /// The elements, bit for bit.
    Elements,
    /// The index that each had along the axis, as i64.
    Indices,
}

/// What is done along the axis.
#[derive(Clone, Debug)]
pub enum AxisOperation {
    /// Removes the axis.
    Reduce(Reduction),
    /// Gives the sums that include each element, by the rules of `Reduction::Sum`.
    CumulativeSum,
    /// Sorts along the last axis. The two zeros are equal, and every NaN comes last.
    Sort(SortOutput),
    /// Counts all elements, whatever the shape.
    Histogram(EdgeBins),
}

/// An operation on an array of one type and shape.
#[derive(Clone, Debug)]
pub struct AxisJob {
    pub(crate) operation: AxisOperation,
    pub(crate) scalar: ScalarType,
    pub(crate) shape: AxisShape,
}

impl AxisJob {
    /// Fails if the operation has no meaning for the shape.
    pub fn new(operation: AxisOperation, scalar: ScalarType, shape: AxisShape) -> Result<Self> {
        let AxisShape { outer, len, inner } = shape;
        let bytes = [outer, len, inner].into_iter().try_fold(size_of::<u64>(), |bytes, n| bytes.checked_mul(n.max(1)));
        match operation {
            _ if bytes.is_none() => Err(Error::invalid(format!("{outer} x {len} x {inner} elements are too many"))),
            AxisOperation::Reduce(Reduction::Min | Reduction::Max) if len == 0 => {
                Err(Error::invalid("a zero-size array has no minimum or maximum"))
            }
            AxisOperation::Sort(_) if inner != 1 => Err(Error::invalid("only the last axis can be sorted")),
            _ => Ok(Self { operation, scalar, shape }),
        }
    }

    pub(crate) fn input_len(&self) -> usize {
        self.shape.outer * self.shape.len * self.shape.inner
    }

    /// Returns the type of the result's elements.
    pub fn output_type(&self) -> ScalarType {
        match self.operation {
            AxisOperation::Reduce(Reduction::Sum) | AxisOperation::CumulativeSum if !self.scalar.is_float() => {
                self.scalar.widened()
            }
            AxisOperation::Sort(SortOutput::Indices) | AxisOperation::Histogram(_) => ScalarType::I64,
            _ => self.scalar,
        }
    }

    /// Returns the size of the array.
    pub fn input_bytes(&self) -> usize {
        self.input_len() * self.scalar.bytes()
    }

    /// Returns the size of the result.
    pub fn output_bytes(&self) -> usize {
        let len = match &self.operation {
            AxisOperation::Reduce(_) => self.shape.outer * self.shape.inner,
            AxisOperation::Histogram(bins) => bins.count(),
            AxisOperation::CumulativeSum | AxisOperation::Sort(_) => self.input_len(),
        };
        len * self.output_type().bytes()
    }
}
