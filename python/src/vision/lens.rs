//! The native part of Python's `Lens`.

use std::path::PathBuf;

use pyo3::prelude::*;
use warpline::vision::internal::{PlacedLens, save_lens, standalone_spec};

use super::calls::briefly;
use super::points::map_rows;

#[pyclass(frozen, eq, module = "warpline._native")]
#[derive(PartialEq)]
pub struct Lens(pub warpline::vision::Lens);

#[pymethods]
impl Lens {
    #[new]
    fn new(py: Python, spec: &str) -> PyResult<Self> {
        briefly(py, || spec.parse()).map(Self)
    }

    #[getter]
    fn frame_size(&self) -> Option<(u32, u32)> {
        self.0.frame_size().map(Into::into)
    }

    fn standalone_spec(&self) -> Option<String> {
        standalone_spec(&self.0)
    }

    fn project<'py>(&self, rays: &Bound<'py, PyAny>, frame_size: [u32; 2]) -> PyResult<Bound<'py, PyAny>> {
        let lens = briefly(rays.py(), || PlacedLens::new(&self.0, frame_size))?;
        map_rows(rays, |ray| lens.project(ray))
    }

    fn unproject<'py>(&self, points: &Bound<'py, PyAny>, frame_size: [u32; 2]) -> PyResult<Bound<'py, PyAny>> {
        let lens = briefly(points.py(), || PlacedLens::new(&self.0, frame_size))?;
        map_rows(points, |point| lens.unproject(point))
    }

    fn save(&self, py: Python, path: PathBuf, frame_size: [u32; 2]) -> PyResult<()> {
        briefly(py, || save_lens(&self.0, frame_size, &path))
    }
}
