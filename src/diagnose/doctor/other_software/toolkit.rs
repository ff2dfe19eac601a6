//! Finds CUDA toolkits on disk, and the two parts of a toolkit that Numba needs: libNVVM and libdevice.

use std::path::{Path, PathBuf};

use super::HostInfo;
use super::shell;
use super::version::MajorMinor;
use crate::os::IS_WINDOWS;
use crate::os::root::Root;

pub const DEFAULT_HOME: &str = "/usr/local/cuda";
pub const NVVM_FOLDER: &str = if IS_WINDOWS { r"nvvm\bin" } else { "nvvm/lib64" };
pub const LIBDEVICE_FOLDER: &str = if IS_WINDOWS { r"nvvm\libdevice" } else { "nvvm/libdevice" };
/// A CUDA toolkit's folder is named with this prefix and its version, as in `cuda-12.4` or `v12.4`.
const VERSION_PREFIX: &str = if IS_WINDOWS { "v" } else { "cuda-" };

/// Returns the libNVVM library in `folder`, if there is one.
pub fn nvvm_in(root: &Root, folder: &Path) -> Option<PathBuf> {
    if IS_WINDOWS {
        // CUDA 13 has moved its libraries into a subfolder.
        let is_nvvm = |name: &str| name.starts_with("nvvm64") && name.ends_with(".dll");
        return last_file(root, folder, is_nvvm).or_else(|| last_file(root, &folder.join("x64"), is_nvvm));
    }
    last_file(root, folder, |name| name.starts_with("libnvvm.so"))
}

/// Returns the libdevice file in `folder`. A `libdevice.compute_NN` file, which an old Numba needs, sorts after
/// `libdevice.10.bc` and so is preferred.
pub fn libdevice_in(root: &Root, folder: &Path) -> Option<PathBuf> {
    last_file(root, folder, |name| name.starts_with("libdevice") && name.ends_with(".bc"))
}

fn last_file(root: &Root, folder: &Path, wanted: impl Fn(&str) -> bool) -> Option<PathBuf> {
    root.names(folder).iter().filter(|name| wanted(name)).map(|name| folder.join(name)).rfind(|file| root.exists(file))
}

/// Names whichever of libNVVM and libdevice is missing, or returns `None` if both were found.
pub fn missing_parts(nvvm: Option<&PathBuf>, libdevice: Option<&PathBuf>) -> Option<&'static str> {
    match (nvvm, libdevice) {
        (Some(_), Some(_)) => None,
        (None, Some(_)) => Some("libNVVM"),
        (Some(_), None) => Some("libdevice"),
        (None, None) => Some("libNVVM or libdevice"),
    }
}

/// Names the parts that the toolkit at `home` lacks, or returns `None` if it is complete.
pub fn missing_parts_in(root: &Root, home: &Path) -> Option<&'static str> {
    missing_parts(
        nvvm_in(root, &home.join(NVVM_FOLDER)).as_ref(),
        libdevice_in(root, &home.join(LIBDEVICE_FOLDER)).as_ref(),
    )
}

/// Lists the complete toolkits, with symbolic links resolved. The default one is first, then the rest from the newest
/// down.
pub fn installed(host: &HostInfo) -> Vec<PathBuf> {
    let root = host.root;
    let in_folder = |folder: &'static str| {
        let names = root.names(folder).into_iter().filter(|name| name.starts_with("cuda"));
        names.map(move |name| Path::new(folder).join(name))
    };
    let usual = ["/usr/local", "/opt", "/usr/lib"].into_iter().flat_map(in_folder);
    let on_windows = host.folders("PROGRAMFILES").map(|folder| folder.join(r"NVIDIA GPU Computing Toolkit\CUDA"));
    let usual =
        usual.chain(on_windows.flat_map(|folder| root.names(&folder).into_iter().map(move |name| folder.join(name))));
    let set = ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(|name| host.folders(name));
    // A variable often names a toolkit's bin or lib64 instead of the toolkit.
    let named = set.chain(host.folders("PATH")).flat_map(|folder| folder.ancestors().take(3)).map(Path::to_owned);
    let mut homes: Vec<PathBuf> = usual.chain(named).filter_map(|home| root.resolve(home)).collect();
    homes.retain(|home| missing_parts_in(root, home).is_none());
    let default = root.resolve(DEFAULT_HOME);
    homes.sort_by_cached_key(|home| {
        let version = home.file_name().and_then(|name| MajorMinor::parse(name.to_str()?.strip_prefix(VERSION_PREFIX)?));
        std::cmp::Reverse((default.as_ref() == Some(home), version, home.clone()))
    });
    homes.dedup();
    homes
}

/// Returns the command that selects a toolkit. It sets both variables, since programs disagree on which one has
/// priority.
pub fn export(home: &Path) -> String {
    shell::export([("CUDA_HOME", home.as_os_str()), ("CUDA_PATH", home.as_os_str())])
}
