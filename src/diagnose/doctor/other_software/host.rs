//! Holds the facts about a machine that the checks of other software start from.

use std::collections::BTreeMap;
use std::path::Path;

use crate::os::IS_WINDOWS;
use crate::os::root::Root;

/// The inputs of the checks: a file system, environment variables, and whatever the probe learnt from the driver.
pub struct HostInfo<'a> {
    pub root: &'a Root,
    pub variables: &'a BTreeMap<String, String>,
    /// The value of `--python`: an interpreter, or the folder of a virtual or conda environment.
    pub python: Option<&'a Path>,
    /// The newest CUDA version that the driver supports. If it is `None`, it is inferred from files.
    pub driver_version: Option<(u32, u32)>,
    /// The GPU's compute capability. If it is `None`, it is inferred from files.
    pub capability: Option<(u32, u32)>,
}

impl HostInfo<'_> {
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(super) fn non_empty_variable(&self, name: &str) -> Option<&str> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    /// Returns the absolute paths in a list such as `PATH`.
    pub(super) fn folders(&self, name: &str) -> impl Iterator<Item = &Path> {
        self.variable(name)
            .unwrap_or_default()
            .split(if IS_WINDOWS { ';' } else { ':' })
            .map(Path::new)
            .filter(|folder| folder.is_absolute())
    }
}
