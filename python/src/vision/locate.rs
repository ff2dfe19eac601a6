//! Finds the places that the pixels of a view show.

use pyo3::prelude::*;
use warpline::vision::{Location, internal};

use super::arguments::{self, ViewKeys};
use super::calls::{briefly, exception};
use super::lens::Lens;
use super::points::map_rows;

/// The views of a stream as they are aimed at one moment.
#[pyclass(frozen, module = "warpline._native")]
pub struct AimedViews(pub internal::AimedViews);

#[pymethods]
impl AimedViews {
    fn locator(&self, name: &str) -> PyResult<Locator> {
        self.0.locator(name).map(Locator).map_err(exception)
    }
}

#[pyclass(frozen, module = "warpline._native")]
pub struct Locator(internal::Locator);

/// Lays a location out as `frame`, `ray`, `yaw`, `pitch` and `floor`, with NaN for what it lacks.
fn row(Location { frame, ray: [x, y, z], yaw, pitch, floor, .. }: Location) -> [f64; 9] {
    let [[column, line], [right, forward]] = [frame, floor].map(|point| point.unwrap_or([f64::NAN; 2]));
    [column, line, x, y, z, yaw, pitch, right, forward]
}

#[pymethods]
impl Locator {
    #[new]
    fn new(py: Python, view: ViewKeys, lens: &Lens, mount: Option<&str>, frame_size: [u32; 2]) -> PyResult<Self> {
        let (view, mount) = (arguments::view(&view), arguments::mount(mount)?.unwrap_or_default());
        briefly(py, || internal::Locator::new(&view, &lens.0, &mount, frame_size)).map(Self)
    }

    fn one(&self, x: f64, y: f64) -> PyResult<[f64; 9]> {
        self.0.locate([x, y]).map(row).map_err(exception)
    }

    fn many<'py>(&self, pixels: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        map_rows(pixels, |pixel| self.0.locate(pixel).ok().map(row))
    }
}
