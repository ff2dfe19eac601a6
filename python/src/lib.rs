//! The native module of the Python package, `warpline._native`.

// The modules are listed from the top layer to the bottom one, and each imports only from the groups below its own.

// These hold the functions that Python calls.
mod reductions;
mod vectorize;
mod vision;

// Python's arrays become tensors, and tensors become Python's arrays.
mod interop;

// Programs from the package's compiler run for each element. Strided copies are such programs too.
mod elementwise;

// Tensors and their memory.
mod tensor;

// Every layer uses these.
mod dtype;
mod error;
mod logging;
mod maths;
mod threads;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    error::register(module)?;
    interop::register(module)?;
    reductions::register(module)?;
    vectorize::register(module)?;
    vision::register(module)?;
    logging::install();
    Ok(())
}
