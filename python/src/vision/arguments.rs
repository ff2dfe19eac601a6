//! Turns the arguments that `warpline/_specs.py` has prepared into the types of `warpline::vision`.

use pyo3::prelude::*;
use warpline::vision::{Mount, Target, View};

use super::calls::exception;
use crate::tensor::Place;

/// A view's keys and values, as `view_keys` gives them.
pub type ViewKeys = Vec<(String, String)>;

pub fn view(keys: &[(String, String)]) -> View {
    keys.iter().fold(View::new(), |view, (key, value)| view.set(key, value))
}

pub fn mount(spec: Option<&str>) -> PyResult<Option<Mount>> {
    spec.map(Mount::parse).transpose().map_err(exception)
}

pub fn target(place: Place) -> Target {
    place.gpu().map_or(Target::Cpu, |gpu| Target::Cuda(gpu.index))
}
