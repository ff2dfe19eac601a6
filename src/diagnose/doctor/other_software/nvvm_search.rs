//! Repeats Numba's search for libNVVM and libdevice, to predict what it finds. As in Numba, the first location that
//! applies ends the search, even if the files are not there.

use std::path::{Path, PathBuf};

use super::driver::DriverInfo;
use super::python::PythonEnv;
use super::shell::{export, quote};
use super::variables::{self, IGNORES_NUMBAPRO, READS_CUDA_HOME, READS_CUDA_PATH};
use super::version::MajorMinor;
use super::{HostInfo, toolkit};
use crate::diagnose::doctor::check::Check;
use crate::os::IS_WINDOWS;
use crate::os::root::Root;

/// The outcome of the search.
#[derive(Default)]
pub struct NvvmSearch {
    /// A description of the location at which the search ended, or `None` if no location applied.
    location: Option<String>,
    nvvm: Option<PathBuf>,
    pub libdevice: Option<PathBuf>,
    /// The location is a conda environment or a wheel, which `CUDA_HOME` and `CUDA_PATH` cannot override.
    packaged: bool,
    /// Every complete toolkit on the machine, best first, whether or not the search reached it.
    pub toolkits: Vec<PathBuf>,
}

impl NvvmSearch {
    /// Tries the locations in Numba's order.
    pub fn run(host: &HostInfo, python: &PythonEnv) -> Self {
        let root = host.root;
        let in_home = |location: &str, home: &str| {
            let home = Path::new(home);
            let found =
                Self::at(root, location, &home.join(toolkit::NVVM_FOLDER), &home.join(toolkit::LIBDEVICE_FOLDER));
            if home.is_absolute() { found } else { Self { location: found.location, ..Self::default() } }
        };
        let default = root.exists(toolkit::DEFAULT_HOME) && !python.numba_before(READS_CUDA_HOME);
        let mut search = Self::by_numbapro(host, python)
            .or_else(|| Self::in_packages(root, python))
            .or_else(|| variables::variable_in_use(host, python).map(|(name, home)| in_home(name, home)))
            .or_else(|| default.then(|| in_home(toolkit::DEFAULT_HOME, toolkit::DEFAULT_HOME)))
            .or_else(|| Self::in_debian(root, python))
            .unwrap_or_default();
        // As a last resort, Numba asks the dynamic loader for libNVVM.
        let by_loader = || host.folders("LD_LIBRARY_PATH").find_map(|folder| toolkit::nvvm_in(root, folder));
        search.nvvm = search.nvvm.or_else(by_loader);
        Self { toolkits: toolkit::installed(host), ..search }
    }

    fn at(root: &Root, location: &str, nvvm: &Path, libdevice: &Path) -> Self {
        let (nvvm, libdevice) = (toolkit::nvvm_in(root, nvvm), toolkit::libdevice_in(root, libdevice));
        Self { location: Some(location.into()), nvvm, libdevice, ..Self::default() }
    }

    fn by_numbapro(host: &HostInfo, python: &PythonEnv) -> Option<Self> {
        let path =
            |name| host.non_empty_variable(name).filter(|_| python.numba_before(IGNORES_NUMBAPRO)).map(Path::new);
        let (nvvm, libdevice) = (path("NUMBAPRO_NVVM")?, path("NUMBAPRO_LIBDEVICE")?);
        let is_file = host.root.locate(nvvm).is_some_and(|file| file.is_file());
        Some(Self::at(host.root, "NUMBAPRO_*", if is_file { nvvm.parent()? } else { nvvm }, libdevice))
    }

    fn in_packages(root: &Root, python: &PythonEnv) -> Option<Self> {
        const CONDA: &[(&str, &str)] = match IS_WINDOWS {
            true => &[(r"Library\bin", r"Library\bin"), (r"Library\nvvm\bin", r"Library\nvvm\libdevice")],
            false => &[("lib", "lib"), (toolkit::NVVM_FOLDER, toolkit::LIBDEVICE_FOLDER)],
        };
        const WHEELS: &[(&str, &str)] = match IS_WINDOWS {
            true => {
                &[(r"cuda_nvcc\nvvm\bin", r"cuda_nvcc\nvvm\libdevice"), (r"cu13\bin\x86_64", r"cu13\nvvm\libdevice")]
            }
            false => &[("cuda_nvcc/nvvm/lib64", "cuda_nvcc/nvvm/libdevice"), ("cu13/lib", "cu13/nvvm/libdevice")],
        };
        let conda = python.conda.iter().map(|prefix| ("the conda environment", prefix.clone(), CONDA));
        // Numba's built-in CUDA target does not look in wheels.
        let sites = python.sites.iter().filter(|_| python.package("numba-cuda").is_some());
        let mut locations = conda.chain(sites.map(|site| ("NVIDIA's wheels", site.join("nvidia"), WHEELS)));
        let found = locations.find_map(|(location, base, layouts)| {
            let mut tries = layouts
                .iter()
                .map(|(nvvm, libdevice)| Self::at(root, location, &base.join(nvvm), &base.join(libdevice)));
            tries.find(|found| found.nvvm.is_some())
        });
        Some(Self { packaged: true, ..found? })
    }

    fn in_debian(root: &Root, python: &PythonEnv) -> Option<Self> {
        let libdevice = Path::new("/usr/lib/nvidia-cuda-toolkit/libdevice");
        let folders = ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"].map(Path::new);
        let nvvm = folders.into_iter().find(|folder| toolkit::nvvm_in(root, folder).is_some())?;
        (!python.numba_before(READS_CUDA_HOME)).then(|| Self::at(root, "the distribution's toolkit", nvvm, libdevice))
    }

    /// Reports where Numba finds both parts, or else why it does not and how to fix that.
    pub fn check_nvvm(&self, host: &HostInfo, python: &PythonEnv, driver: &DriverInfo) -> Check {
        const NAME: &str = "libnvvm";
        let location = self.location.as_deref().unwrap_or("no toolkit");
        if let (Some(nvvm), Some(libdevice)) = (&self.nvvm, &self.libdevice) {
            return Check::ok(NAME, format!("through {location}: {}, {}", nvvm.display(), libdevice.display()));
        }
        let parts = toolkit::missing_parts(self.nvvm.as_ref(), self.libdevice.as_ref()).unwrap_or_default();
        if !python.has_numba() {
            return Check::ok(NAME, format!("no {parts} on the search path, and no Numba that needs it"));
        }
        let reason = match &self.location {
            Some(location) => format!("its search ends at {location}"),
            None if python.numba_before(READS_CUDA_HOME) => {
                format!("before {READS_CUDA_HOME} it reads NUMBAPRO_NVVM and NUMBAPRO_LIBDEVICE, not CUDA_HOME")
            }
            None if host.variable("CUDA_PATH").is_some() => format!("it reads CUDA_PATH only from {READS_CUDA_PATH}"),
            None if self.toolkits.is_empty() => "no CUDA toolkit was found, and the driver does not hold them".into(),
            None if IS_WINDOWS => "CUDA_HOME and CUDA_PATH are unset in this process".into(),
            None => {
                format!("CUDA_HOME and CUDA_PATH are unset in this process, and {} is absent", toolkit::DEFAULT_HOME)
            }
        };
        let symptom = if self.nvvm.is_none() { "libNVVM cannot be found" } else { "Missing libdevice file" };
        let cause = format!("Numba likely finds no {parts} (\"{symptom}\"): {reason}");
        Check::warn(NAME, cause, self.remedy(host, python, driver))
    }

    /// Returns the command that points Numba at an installed toolkit, or that installs the missing parts.
    fn remedy(&self, host: &HostInfo, python: &PythonEnv, driver: &DriverInfo) -> String {
        match (self.toolkits.first().filter(|_| !self.packaged), &python.conda) {
            (Some(home), _) if python.numba_before(READS_CUDA_HOME) || Self::by_numbapro(host, python).is_some() => {
                let nvvm = toolkit::nvvm_in(host.root, &home.join(toolkit::NVVM_FOLDER)).unwrap_or_default();
                let libdevice = home.join(toolkit::LIBDEVICE_FOLDER);
                export([("NUMBAPRO_NVVM", nvvm.as_os_str()), ("NUMBAPRO_LIBDEVICE", libdevice.as_os_str())])
            }
            (Some(home), _) => toolkit::export(home),
            (None, Some(prefix)) if self.packaged || !driver.jetson => {
                let packages = match driver.cuda {
                    Some(cuda) if cuda < MajorMinor(12, 0) => format!("'cudatoolkit<={cuda}'"),
                    Some(cuda) => format!("cuda-nvcc cuda-nvrtc 'cuda-version<={cuda}'"),
                    None => "cuda-nvcc cuda-nvrtc".into(),
                };
                format!("conda install -p {} -c conda-forge {packages}", quote(prefix))
            }
            (None, None) if self.packaged => {
                let wheel = python.package("nvidia-cuda-nvcc-cu12").or(python.package("nvidia-nvvm"));
                let wheel = wheel.map_or("nvidia-cuda-nvcc-cu12".into(), |wheel| wheel.label.replace(' ', "=="));
                format!("{} install --force-reinstall {}", python.pip(), quote(wheel))
            }
            (None, _) => match driver.cuda {
                Some(MajorMinor(major, minor)) if driver.jetson => {
                    format!("sudo apt install cuda-toolkit-{major}-{minor}")
                }
                _ if driver.jetson => "sudo apt install nvidia-jetpack".into(),
                _ if IS_WINDOWS => "install the toolkit from https://developer.nvidia.com/cuda-downloads".into(),
                _ => "sudo apt install nvidia-cuda-toolkit".into(),
            },
        }
    }

    /// Lists the toolkits. Spare ones are normal, so it warns only if the search finds no libdevice and nothing points
    /// to any toolkit.
    pub fn unused_toolkits(&self, host: &HostInfo) -> Option<Check> {
        const NAME: &str = "toolkits";
        let best = self.toolkits.first()?;
        let set = ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(|name| host.folders(name));
        let pointed: Vec<_> =
            set.chain([Path::new(toolkit::DEFAULT_HOME)]).filter_map(|at| host.root.resolve(at)).collect();
        let used = self.libdevice.as_ref().and_then(|file| host.root.resolve(file));
        let named = |home: &PathBuf| pointed.contains(home) || used.as_ref().is_some_and(|file| file.starts_with(home));
        let list = self
            .toolkits
            .iter()
            .map(|home| format!("{}{}", home.display(), if named(home) { "" } else { " (nothing points to it)" }));
        let list = list.collect::<Vec<_>>().join(", ");
        if used.is_some() || self.toolkits.iter().any(named) {
            return Some(Check::ok(NAME, list));
        }
        let cause = format!("{list}; if a profile sets CUDA_HOME, this shell or IDE likely started before that");
        Some(Check::warn(NAME, cause, toolkit::export(best)))
    }
}
