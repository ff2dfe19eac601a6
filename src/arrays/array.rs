//! An array, and its operations on either backend.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicBool;

use super::storage::{ArrayStorage, zeroed};
use super::{Element, Error, Result};
use crate::backend::cpu;
use crate::base::axis::{AxisJob, AxisOperation, AxisShape, SortOutput};
use crate::base::element::{Bins, Extreme, Number, Scan, Type};
use crate::formula::map::Map;

/// An immutable array on one [`Backend`](super::Backend). Each operation waits for its result, and any new array is on
/// the same backend.
pub struct Array<T: Element> {
    pub(super) storage: ArrayStorage<T>,
    pub(super) len: usize,
}

impl<T: Element> Array<T> {
    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether the array has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Copies the elements into a vector.
    pub fn download(&self) -> Result<Vec<T>> {
        self.read(0, self.len)
    }

    fn read(&self, first: usize, len: usize) -> Result<Vec<T>> {
        let mut out = zeroed(len)?;
        match &self.storage {
            ArrayStorage::Host(values) => out.copy_from_slice(&values[first..][..len]),
            ArrayStorage::Device(gpu, array) => {
                gpu.engine().download(array, first, bytemuck::cast_slice_mut(&mut out)).map_err(Error)?
            }
        }
        Ok(out)
    }

    /// Evaluates a formula for each element `a`, whose index is `i`.
    ///
    /// Integers are computed exactly, as i64. It is an error if a step overflows or divides by zero, if the result does
    /// not fit `T`, or if the formula has a step that needs f32, such as `/` or `sin`.
    pub fn map(&self, formula: &str) -> Result<Self> {
        self.apply(formula, &[self])
    }

    /// Works like [`map`](Self::map), with `b` taken from another array of the same length on the same backend.
    pub fn map_with(&self, other: &Self, formula: &str) -> Result<Self> {
        if self.len != other.len {
            return Err(Error::invalid(format!(
                "the arrays must be of one length, not {} and {}",
                self.len, other.len
            )));
        }
        if self.location() != other.location() {
            let locations = format!("one array is on {} and the other on {}", self.location(), other.location());
            return Err(Error::invalid(format!("{locations}; download one, and upload it beside the other")));
        }
        self.apply(formula, &[self, other])
    }

    /// Converts the elements to another type. An integer becomes the nearest f32. Otherwise it is an error if `U` does
    /// not hold an element exactly, so round or clamp with [`map`](Self::map) first.
    pub fn convert<U: Element>(&self) -> Result<Array<U>> {
        self.apply("a", &[self])
    }

    fn apply<U: Element>(&self, formula: &str, inputs: &[&Self]) -> Result<Array<U>> {
        let map = Map::parse(formula, inputs.len(), T::TYPE, U::TYPE).map_err(Error)?;
        let (mut slices, mut arrays) = (Vec::new(), Vec::new());
        inputs.iter().for_each(|input| match &input.storage {
            ArrayStorage::Host(values) => slices.push(values.as_slice()),
            ArrayStorage::Device(_, array) => arrays.push(array),
        });
        let (storage, fault) = match &self.storage {
            ArrayStorage::Host(_) => {
                let mut out = zeroed(self.len)?;
                let fault = cpu::map::map(&map, &slices, &mut out);
                (ArrayStorage::Host(out), fault)
            }
            ArrayStorage::Device(gpu, _) => {
                let (out, fault) = gpu.engine().map(&map, &arrays).map_err(Error)?;
                (ArrayStorage::Device(gpu.clone(), out), fault)
            }
        };
        let Some(index) = fault else { return Ok(Array { storage, len: self.len }) };
        let elements = inputs.iter().map(|input| input.read(index, 1)).collect::<Result<Vec<_>>>()?;
        Err(Error(map.error_at(index, &elements.concat())))
    }

    /// Returns the sum, which is 0 for an empty array. A sum of integers is exact, or an error if it does not fit i64.
    pub fn sum(&self) -> Result<T::Sum> {
        let total = match &self.storage {
            ArrayStorage::Host(values) => cpu::arrays::sum(values),
            ArrayStorage::Device(gpu, array) => gpu.engine().sum(array).map_err(Error)?,
        };
        let key = if T::TYPE == Type::F32 { Ok((total.real as f32).key()) } else { i64::try_from(total.whole) };
        key.map(Number::from_key).map_err(|_| {
            Error::invalid(format!(
                "the sum, {}, overflows i64; scale the elements down, or use convert::<f32>()",
                total.whole
            ))
        })
    }

    /// Returns the least element, or `None` for an empty array. It is NaN if any element is.
    pub fn min(&self) -> Result<Option<T>> {
        self.extreme(Extreme::Min)
    }

    /// Returns the greatest element, or `None` for an empty array. It is NaN if any element is.
    pub fn max(&self) -> Result<Option<T>> {
        self.extreme(Extreme::Max)
    }

    fn extreme(&self, which: Extreme) -> Result<Option<T>> {
        let rank = match &self.storage {
            ArrayStorage::Host(values) => cpu::arrays::extreme(values, which),
            ArrayStorage::Device(gpu, array) => gpu.engine().extreme(array, which).map_err(Error)?,
        };
        Ok((self.len > 0).then(|| which.element(rank)))
    }

    /// Returns the prefix sums that include each element. It is an error if a sum of integers does not fit i64.
    pub fn inclusive_scan(&self) -> Result<Array<T::Sum>> {
        self.scan(Scan::Inclusive)
    }

    /// Returns the prefix sums that exclude each element. It is an error if a sum of integers does not fit i64.
    pub fn exclusive_scan(&self) -> Result<Array<T::Sum>> {
        self.scan(Scan::Exclusive)
    }

    fn scan(&self, kind: Scan) -> Result<Array<T::Sum>> {
        let storage = match &self.storage {
            ArrayStorage::Host(values) => {
                let mut sums = zeroed(self.len)?;
                cpu::arrays::scan(values, kind, &mut sums).map_err(Error)?;
                ArrayStorage::Host(sums)
            }
            ArrayStorage::Device(gpu, array) => {
                ArrayStorage::Device(gpu.clone(), gpu.engine().scan(array, kind).map_err(Error)?)
            }
        };
        Ok(Array { storage, len: self.len })
    }

    /// Counts the elements in each of `bins` equal parts of `range`. Those outside the range, and NaN, are left out.
    ///
    /// For integers the bins divide the whole numbers in the range, so `histogram(256, 0..=255)` has a bin for each
    /// byte.
    pub fn histogram(&self, bins: usize, range: RangeInclusive<T>) -> Result<Array<i64>> {
        let parts = Bins::new(bins, *range.start(), *range.end()).map_err(Error)?;
        let storage = match &self.storage {
            ArrayStorage::Host(values) => ArrayStorage::Host(cpu::arrays::histogram(values, &parts)),
            ArrayStorage::Device(gpu, array) => {
                ArrayStorage::Device(gpu.clone(), gpu.engine().histogram(array, &parts).map_err(Error)?)
            }
        };
        Ok(Array { storage, len: bins })
    }

    /// Returns the elements in ascending order. The sort is stable: -0.0 equals 0.0, and every NaN comes last.
    pub fn sort(&self) -> Result<Self> {
        self.sorted(SortOutput::Elements)
    }

    /// Returns the index that each element of [`sort`](Self::sort)'s result has in this array. The indices of equal
    /// elements ascend.
    pub fn argsort(&self) -> Result<Array<i64>> {
        self.sorted(SortOutput::Indices)
    }

    fn sorted<U: Element>(&self, wanted: SortOutput) -> Result<Array<U>> {
        let shape = AxisShape { outer: 1, len: self.len, inner: 1 };
        let job = AxisJob::new(AxisOperation::Sort(wanted), T::TYPE.into(), shape).map_err(Error)?;
        let storage = match &self.storage {
            ArrayStorage::Host(values) => {
                let (mut out, never) = (zeroed(self.len)?, AtomicBool::new(false));
                cpu::axis::run(&job, bytemuck::cast_slice(values), bytemuck::cast_slice_mut(&mut out), &never)
                    .map_err(Error)?;
                ArrayStorage::Host(out)
            }
            ArrayStorage::Device(gpu, array) => {
                ArrayStorage::Device(gpu.clone(), gpu.engine().run(&job, array, U::TYPE).map_err(Error)?)
            }
        };
        Ok(Array { storage, len: self.len })
    }

    fn location(&self) -> String {
        match &self.storage {
            ArrayStorage::Host(_) => "the CPU".to_owned(),
            ArrayStorage::Device(gpu, _) => format!("GPU {}", gpu.index),
        }
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} {} on {})", self.len, T::TYPE, self.location())
    }
}
