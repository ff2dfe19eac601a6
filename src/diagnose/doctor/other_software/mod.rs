//! Checks the machine's other CUDA software: toolkits, Numba and NVIDIA's Python packages.
//!
//! warpline needs none of it, so the worst result here is a warning. The checks only read files and run nothing, so a
//! mounted root file system gives the same answers as a live one.

mod compilers;
mod driver;
mod host;
mod numba;
mod nvvm_search;
mod python;
mod shell;
#[cfg(test)]
mod tests;
mod toolkit;
mod variables;
mod version;
mod windows_python;

use super::check::Check;
use driver::DriverInfo;
pub use host::HostInfo;
use nvvm_search::NvvmSearch;
use python::PythonEnv;

pub fn checks(host: &HostInfo) -> Vec<Check> {
    let driver = DriverInfo::read(host);
    let (python, python_check) = PythonEnv::find(host);
    let search = NvvmSearch::run(host, &python);
    [
        Some(python_check),
        variables::obsolete(host, &python),
        variables::toolkit_home(host, &python),
        Some(search.check_nvvm(host, &python, &driver)),
        search.unused_toolkits(host),
        numba::too_old(host, &python, &driver, &search),
        compilers::newer_than_driver(&python, &driver),
        compilers::shadowed_nvjitlink(host, &python),
        compilers::unsupported_gpu(&python, &driver),
        numba::default_target(&python, &driver),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Points to the way round all of these faults.
pub fn python_package() -> Check {
    Check::ok(
        "python-package",
        "warpline's own Python package runs ufuncs, trigonometry, scans and sorts with only the driver. In warpline's \
         source, run `pip install ./python`; docs/guide/python.md shows each job beside its Numba version",
    )
}
