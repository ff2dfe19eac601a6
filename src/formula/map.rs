//! Formulas that are applied to each element of one or two arrays. A type conversion is the formula `a` with different
//! input and output types.

use std::sync::Mutex;

use super::batch::LoopHalt;
use super::cpu::Evaluator;
use super::{Context, Formula, ValueKind, integer};
use crate::base::element::{Number, Type};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_GPU_LOOP_TIME;
use crate::base::simd::Level;
use crate::base::sync::lock;

/// The index of the input `i`, which is the element's position. The arrays `a` and `b` come before it.
pub const INDEX: usize = 2;

const ONE_ARRAY: &[&[&str]] = &[&["a"], &[], &["i"]];
const TWO_ARRAYS: &[&[&str]] = &[&["a"], &["b"], &["i"]];
/// The log gets no more than this many warnings about the formulas of arrays.
const MAX_LOGGED_WARNINGS: usize = 64;

/// An element-wise formula, with the element types of its input and its output.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub formula: Formula,
    pub from: Type,
    pub to: Type,
}

impl Map {
    /// Parses a formula over one or two `arrays`. For integer elements, it refuses operations that have no exact
    /// result.
    pub fn parse(text: &str, arrays: usize, from: Type, to: Type) -> Result<Self> {
        let (inputs, is_integer) = (if arrays == 1 { ONE_ARRAY } else { TWO_ARRAYS }, from != Type::F32);
        let formula = Formula::parse(text, Context { inputs, result_kinds: &[ValueKind::Number], is_integer })?;
        if is_integer {
            integer::check(&formula, from)?;
        }
        formula.warnings.iter().for_each(|warning| log_once(warning));
        Ok(Self { formula, from, to })
    }

    pub fn parameters(&self) -> Vec<f32> {
        self.formula.parameters.iter().map(|(_, value)| *value as f32).collect()
    }

    /// Returns the error that explains why the element at `index` has no result. `elements` holds each array's value
    /// there.
    pub fn error_at<T: Number>(&self, index: usize, elements: &[T]) -> Error {
        let (from, to) = (self.from, self.to);
        let mut inputs = [0, 0, index as i64];
        inputs.iter_mut().zip(elements).for_each(|(input, element)| *input = element.key());
        let error = match (from != Type::F32).then(|| integer::explain(&self.formula, &inputs)) {
            None if self.formula.has_loops() => self.float_loop_error(index, elements),
            Some(Ok(value)) if self.formula.has_loops() && T::from_key(value).key() == value => self.slow_loop_error(),
            None => Error::invalid(format!("this f32 is no {to}; round and clamp it with map() first")),
            Some(Err(error)) => error,
            Some(Ok(value)) if from == to => Error::invalid(format!(
                "the result, {value}, does not fit {to}; use clamp(), or first call convert::<i64>()"
            )),
            Some(Ok(_)) => Error::invalid(format!("this {from} does not fit {to}; clamp it with map() first")),
        };
        let values: Vec<_> =
            ["a", "b"].iter().zip(elements).map(|(name, value)| format!("{name} = {value:?}")).collect();
        error.about(format_args!("element {index} ({})", values.join(", ")))
    }

    /// Runs one element again, to find the loop that has not ended.
    fn float_loop_error<T: Number>(&self, index: usize, elements: &[T]) -> Error {
        let input = |input: usize| elements.get(input).map_or(index as f32, |element| element.to_f32());
        let mut evaluator = Evaluator::new(&self.formula, Level::best(), &self.parameters(), |_| None);
        match evaluator.run(1, &|| false, |which, row| row.fill(input(which))) {
            Err(LoopHalt::Overrun { culprit, .. }) => self.formula.overrun_error(culprit, "element"),
            _ => self.slow_loop_error(),
        }
    }

    /// Returns the error for an element that has failed on the GPU, although it has a result on the CPU.
    fn slow_loop_error(&self) -> Error {
        let limits = format!("{} iterations or {MAX_GPU_LOOP_TIME:?}", self.formula.max_iterations);
        self.formula.loop_error(0, &format!("on the GPU, the loops exceed {limits} for one element; shorten them"))
    }
}

/// Logs a warning, unless it has been logged before. A program may well map with the same formula in every frame.
fn log_once(warning: &str) {
    static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut logged = lock(&LOGGED);
    if logged.len() < MAX_LOGGED_WARNINGS && !logged.iter().any(|known| known == warning) {
        logged.push(warning.to_owned());
        drop(logged);
        log::warn!("an array's formula: {warning}");
    }
}
