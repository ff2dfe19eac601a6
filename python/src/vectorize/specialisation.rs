//! A function compiled for one list of argument types, and the errors that it can raise.

use pyo3::exceptions::{PyOverflowError, PyRuntimeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};
use smallvec::SmallVec;

use super::arguments::Arguments;
use crate::dtype::DType;
use crate::elementwise::{Input, Kernel, Program, ProgramTuple, Stop, StopCause};
use crate::tensor::describe_shape;

#[pyclass(frozen, module = "warpline._native")]
pub struct Specialisation {
    pub kernel: Kernel,
    /// The class and the message of each error that the function raises.
    failures: Vec<(Py<PyType>, String)>,
    /// For each Python integer that meets a narrower type: its argument, the lowest and highest value, and a message.
    ranges: Vec<(usize, i128, i128, String)>,
    endless_message: String,
}

#[pymethods]
impl Specialisation {
    #[new]
    fn new(
        program: ProgramTuple,
        failures: Vec<(Py<PyType>, String)>,
        ranges: Vec<(usize, i128, i128, String)>,
        max_iterations: u32,
        endless_message: String,
    ) -> PyResult<Self> {
        Ok(Self { kernel: Kernel::new(Program::parse(program)?, max_iterations), failures, ranges, endless_message })
    }
}

/// Returns whether every global and closure variable that the compiler read is still the same object.
fn is_current(captures: &Bound<PyTuple>) -> PyResult<bool> {
    for capture in captures {
        let (holder, key, value): (Bound<PyAny>, Bound<PyAny>, Bound<PyAny>) = capture.extract()?;
        let now = match holder.cast::<PyDict>() {
            Ok(names) => names.get_item(key)?,
            Err(_) => holder.getattr(intern!(holder.py(), "cell_contents")).ok(),
        };
        if !now.is_some_and(|now| now.is(&value)) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Specialisation {
    /// Returns the specialisation for these types from the cache, or has `specialise` compile it.
    pub fn find<'py>(
        cache: &Bound<'py, PyDict>,
        specialise: &Bound<'py, PyAny>,
        arguments: &Arguments,
        out: Option<DType>,
    ) -> PyResult<Bound<'py, Self>> {
        let codes =
            arguments.types.iter().map(|argument| argument.code()).chain([out.map_or(u8::MAX, |dtype| dtype as u8)]);
        let key = PyBytes::new(cache.py(), &codes.collect::<SmallVec<[u8; 16]>>());
        if let Some(entry) = cache.get_item(&key)? {
            let (found, captures): (Bound<Self>, Bound<PyTuple>) = entry.extract()?;
            if is_current(&captures)? {
                return Ok(found);
            }
        }
        let names: Vec<&str> = arguments.types.iter().map(|argument| argument.name()).collect();
        let entry = specialise.call1((names, out.map(DType::name)))?;
        cache.set_item(key, &entry)?;
        Ok(entry.get_item(0)?.cast_into()?)
    }

    /// Fails, as NumPy does, if a Python integer does not fit the type that it meets.
    pub fn check_ranges(&self, inputs: &[Input]) -> PyResult<()> {
        for (argument, low, high, message) in &self.ranges {
            if let Some(&Input::Scalar(DType::Int64, bits)) = inputs.get(*argument)
                && !(low..=high).contains(&&i128::from(bits as i64))
            {
                return Err(PyOverflowError::new_err(format!("{message} (the argument is {})", bits as i64)));
            }
        }
        Ok(())
    }

    /// Returns the exception for an element that has no result.
    pub fn error(&self, py: Python, stop: Stop, shape: &[usize]) -> PyErr {
        let (mut position, mut rest) = (shape.to_vec(), stop.index);
        position.iter_mut().rev().for_each(|len| (*len, rest) = (rest % *len, rest / *len));
        let place = if shape.is_empty() { String::new() } else { format!("at index {}: ", describe_shape(&position)) };
        let failure = match stop.cause {
            StopCause::Failure(failure) => self.failures.get(usize::from(failure)),
            StopCause::TooManyIterations => None,
        };
        match failure {
            Some((class, message)) => PyErr::from_type(class.bind(py).clone(), format!("{place}{message}")),
            None => PyRuntimeError::new_err(format!("{place}{}", self.endless_message)),
        }
    }
}
