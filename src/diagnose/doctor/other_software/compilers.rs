//! Checks NVIDIA's run-time compilers in a Python environment: nvJitLink, NVRTC and NVVM.

use std::path::{Path, PathBuf};

use super::HostInfo;
use super::driver::DriverInfo;
use super::python::{PythonEnv, PythonPackage};
use super::shell::quote;
use super::version::MajorMinor;
use crate::diagnose::doctor::check::Check;
use crate::os::IS_WINDOWS;

/// The pip packages that hold a compiler. From CUDA 13 on, their names have no `-cuNN` suffix.
const WHEELS: [&str; 9] = [
    "nvidia-nvjitlink-cu12",
    "nvidia-nvjitlink",
    "nvidia-cuda-nvrtc-cu11",
    "nvidia-cuda-nvrtc-cu12",
    "nvidia-cuda-nvrtc",
    "nvidia-cuda-nvcc-cu11",
    "nvidia-cuda-nvcc-cu12",
    "nvidia-cuda-nvcc",
    "nvidia-nvvm",
];
/// The conda packages that hold a compiler.
const CONDA: [&str; 4] = ["libnvjitlink", "cuda-nvrtc", "cuda-nvvm-impl", "cudatoolkit"];

fn installed(python: &PythonEnv) -> Vec<&PythonPackage> {
    let conda = python.conda_packages.iter().filter(|package| CONDA.contains(&package.name.as_str()));
    WHEELS.iter().filter_map(|name| python.package(name)).chain(conda).collect()
}

fn labels(packages: &[&PythonPackage]) -> String {
    packages.iter().map(|package| package.label.as_str()).collect::<Vec<_>>().join(", ")
}

/// Warns of compilers that are newer than the driver, which may be unable to load their output.
pub fn newer_than_driver(python: &PythonEnv, driver: &DriverInfo) -> Option<Check> {
    const NAME: &str = "cuda-compilers";
    let all = Some(installed(python)).filter(|all| !all.is_empty())?;
    let Some(cuda) = driver.cuda else {
        return Some(Check::ok(NAME, format!("{}: not compared, as the driver's CUDA is unknown", labels(&all))));
    };
    let driver_cuda = match &driver.inferred_from {
        Some(source) => format!("the driver's CUDA (likely {cuda}, going by {source})"),
        None => format!("the driver's CUDA {cuda}"),
    };
    let newer: Vec<&PythonPackage> = all.iter().copied().filter(|package| package.version > cuda).collect();
    if newer.is_empty() {
        return Some(Check::ok(NAME, format!("{}: no newer than {driver_cuda}", labels(&all))));
    }
    let effect = if newer.iter().any(|package| package.version.0 > cuda.0) {
        "It cannot load what a later major release compiles: the likely cause of errors 200, 218 and 222"
    } else {
        "It loads their cubins but not their PTX: the likely cause of CUDA_ERROR_UNSUPPORTED_PTX_VERSION (222)"
    };
    let cause = format!("{}: newer than {driver_cuda}. {effect}", labels(&newer));
    Some(Check::warn(NAME, cause, downgrade(python, driver, &newer, cuda)))
}

/// Warns if CUDA 13 compilers are installed for a GPU that CUDA 13 does not support.
pub fn unsupported_gpu(python: &PythonEnv, driver: &DriverInfo) -> Option<Check> {
    let gpu = driver.capability.filter(|gpu| *gpu < MajorMinor(7, 5))?;
    let mut packages = installed(python);
    packages.retain(|package| package.version.0 >= 13);
    let cause = format!("{}: CUDA 13 compiles for capability 7.5 and up, and this GPU has {gpu}", labels(&packages));
    let last = MajorMinor(12, 9);
    let fix = downgrade(python, driver, &packages, driver.cuda.map_or(last, |cuda| cuda.min(last)));
    (!packages.is_empty()).then(|| Check::warn("cuda-13-gpu", cause, fix))
}

/// Returns the pip and conda commands that replace `packages` with releases for CUDA `cuda` or older.
fn downgrade(python: &PythonEnv, driver: &DriverInfo, packages: &[&PythonPackage], cuda: MajorMinor) -> String {
    let (wheels, conda): (Vec<&PythonPackage>, Vec<_>) =
        packages.iter().partition(|one| WHEELS.contains(&one.name.as_str()));
    let (mut remove, mut add, mut commands) = (Vec::new(), Vec::new(), Vec::new());
    for wheel in wheels {
        // A Jetson's compilers come with JetPack, so there the wheel is only removed.
        let replacement = wheel_for(&wheel.name, cuda).filter(|_| !driver.jetson);
        if replacement.as_ref() != Some(&wheel.name) {
            remove.push(wheel.name.as_str());
        }
        // The command sets an upper bound instead of an exact version, since not every minor release was published.
        add.extend(replacement.map(|name| format!("'{name}<{}.{}'", cuda.0, cuda.1 + 1)));
    }
    add.dedup();
    if !remove.is_empty() {
        commands.push(format!("{} uninstall {}", python.pip(), remove.join(" ")));
    }
    if !add.is_empty() {
        commands.push(format!("{} install {}", python.pip(), add.join(" ")));
    }
    if let Some(prefix) = python.conda.as_ref().filter(|_| !conda.is_empty()) {
        commands.push(format!("conda install -p {} -c conda-forge 'cuda-version<={cuda}'", quote(prefix)));
    }
    // The PowerShell that comes with Windows has no `&&`.
    commands.join(if IS_WINDOWS { "; " } else { " && " })
}

/// Returns the name of the wheel that holds the same library for another CUDA version, if there is one.
fn wheel_for(name: &str, cuda: MajorMinor) -> Option<String> {
    let family = name.trim_end_matches("-cu11").trim_end_matches("-cu12");
    match (family, cuda.0) {
        (_, 13..) => Some(family.into()),
        (_, ..11) | ("nvidia-nvjitlink", 11) => None,
        ("nvidia-nvvm", major) => Some(format!("nvidia-cuda-nvcc-cu{major}")),
        (_, major) => Some(format!("{family}-cu{major}")),
    }
}

/// Warns of a second copy of nvJitLink that can be loaded instead of the environment's own. Only `LD_LIBRARY_PATH` is
/// searched, since the loader tries its other folders after a package's own.
pub fn shadowed_nvjitlink(host: &HostInfo, python: &PythonEnv) -> Option<Check> {
    let wheels =
        python.sites.iter().flat_map(|site| ["nvidia/nvjitlink/lib", "nvidia/cu13/lib"].map(|lib| site.join(lib)));
    let own: Vec<PathBuf> = wheels.chain(python.conda.iter().map(|prefix| prefix.join("lib"))).collect();
    ["libnvJitLink.so.12", "libnvJitLink.so.13"].into_iter().find_map(|name| {
        let copy = |folder: &Path| host.root.resolve(folder.join(name));
        let ours = own.iter().find(|folder| copy(folder).is_some())?;
        let first =
            host.folders("LD_LIBRARY_PATH").find_map(copy).filter(|first| Some(first) != copy(ours).as_ref())?;
        let cause = format!(
            "{} on LD_LIBRARY_PATH can be loaded instead of the copy in {}: if they differ, the likely cause of \
             \"undefined symbol: __nvJitLink...\"",
            first.display(),
            ours.display()
        );
        let fix = format!("export LD_LIBRARY_PATH={}:\"$LD_LIBRARY_PATH\"", quote(ours));
        Some(Check::warn("nvjitlink-copies", cause, fix))
    })
}
