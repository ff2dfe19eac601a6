//! Checks the environment variables that tell Numba where the CUDA toolkit is.

use std::path::Path;

use super::python::PythonEnv;
use super::shell::{quote, unset};
use super::version::MajorMinor;
use super::{HostInfo, toolkit};
use crate::diagnose::doctor::check::Check;
use crate::os::IS_WINDOWS;

/// The first Numba release that ignores the `NUMBAPRO_*` variables.
pub const IGNORES_NUMBAPRO: MajorMinor = MajorMinor(0, 46);
/// The first Numba release that reads `CUDA_HOME`.
pub const READS_CUDA_HOME: MajorMinor = MajorMinor(0, 44);
/// The first Numba release that reads `CUDA_PATH`.
pub const READS_CUDA_PATH: MajorMinor = MajorMinor(0, 47);

/// Warns of `NUMBAPRO_*` variables, unless the installed Numba is old enough to read them.
pub fn obsolete(host: &HostInfo, python: &PythonEnv) -> Option<Check> {
    const NAME: &str = "numbapro-variables";
    let names: Vec<String> = host.variables.keys().filter(|name| name.starts_with("NUMBAPRO_")).map(quote).collect();
    if names.is_empty() {
        return None;
    }
    let list = names.join(", ");
    if python.numba_before(IGNORES_NUMBAPRO) {
        return Some(Check::ok(NAME, format!("{list}: read by this Numba, but ignored from {IGNORES_NUMBAPRO} on")));
    }
    let cause = format!("{list}: obsolete; Numba ignores NUMBAPRO_* from {IGNORES_NUMBAPRO} on and reads CUDA_HOME");
    let profile = if IS_WINDOWS { "the system's environment variables" } else { "~/.bashrc" };
    Some(Check::warn(NAME, cause, format!("{}  # and remove from {profile}", unset(&names))))
}

/// Returns the name and value of the toolkit variable that Numba uses. A variable counts as set even if it is empty.
pub fn variable_in_use<'a>(host: &'a HostInfo, python: &PythonEnv) -> Option<(&'static str, &'a str)> {
    let order = [("CUDA_HOME", READS_CUDA_HOME), ("CUDA_PATH", READS_CUDA_PATH)];
    let mut read = order.into_iter().filter(|(_, since)| !python.numba_before(*since));
    read.find_map(|(name, _)| Some((name, host.variable(name)?)))
}

/// Checks that the variable in use names a complete toolkit, and that `CUDA_HOME` and `CUDA_PATH` agree.
pub fn toolkit_home(host: &HostInfo, python: &PythonEnv) -> Option<Check> {
    const NAME: &str = "cuda-home";
    let root = host.root;
    // If Numba is too old to read the variable, the `libnvvm` check reports that instead.
    let (name, value) = variable_in_use(host, python)?;
    let home = Path::new(value);
    let overridden = host.non_empty_variable("CUDA_PATH").filter(|other| root.resolve(other) != root.resolve(home));
    let setting = match overridden {
        Some(other) => format!("{name}={} wins over CUDA_PATH={} in Numba", quote(value), quote(other)),
        None => format!("{name}={} is the toolkit variable in force", quote(value)),
    };
    let fault = if value.is_empty() {
        Some("it is empty, which still counts as set".into())
    } else if !home.is_absolute() {
        Some("it is not an absolute path".into())
    } else if !root.exists(home) {
        Some("that folder does not exist".into())
    } else {
        toolkit::missing_parts_in(root, home).map(|parts| format!("no {parts} lies under its nvvm folder"))
    };
    Some(match fault {
        Some(fault) => {
            let toolkits = toolkit::installed(host);
            let intended = overridden.and_then(|other| root.resolve(other)).filter(|other| toolkits.contains(other));
            let fix = intended.as_ref().or(toolkits.first()).map(|home| toolkit::export(home));
            let fix = fix.unwrap_or_else(|| unset(&["CUDA_HOME", "CUDA_PATH"]));
            Check::warn(NAME, format!("{setting}, but {fault}"), fix)
        }
        None if overridden.is_some() => {
            let cause = format!("{setting}, while cuda-pathfinder 1.5 and later prefer CUDA_PATH; toolkits may mix");
            Check::warn(NAME, cause, toolkit::export(home))
        }
        None => Check::ok(NAME, format!("{setting}; libNVVM and libdevice lie under it")),
    })
}
