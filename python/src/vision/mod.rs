//! Lenses, calibration, dewarping and streams, on top of `warpline::vision`.

mod arguments;
mod calibrate;
mod calls;
mod dewarp;
mod lens;
mod locate;
mod points;
mod stream;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<lens::Lens>()?;
    module.add_class::<locate::AimedViews>()?;
    module.add_class::<locate::Locator>()?;
    module.add_class::<stream::Stream>()?;
    module.add_function(wrap_pyfunction!(calibrate::calibrate, module)?)?;
    module.add_function(wrap_pyfunction!(dewarp::dewarp, module)?)?;
    Ok(())
}
