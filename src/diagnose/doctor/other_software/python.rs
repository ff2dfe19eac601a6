//! Finds a Python environment, and lists its packages from their metadata on disk.

use std::path::{Path, PathBuf};

use super::shell::program;
use super::version::MajorMinor;
use super::{HostInfo, windows_python};
use crate::diagnose::doctor::check::Check;
use crate::os::IS_WINDOWS;
use crate::os::root::Root;

const PYTHON: &str = if IS_WINDOWS { "python" } else { "python3" };

pub struct PythonPackage {
    /// The normalised name, in lower case and with hyphens.
    pub name: String,
    pub version: MajorMinor,
    /// The name and the full version, for messages.
    pub label: String,
}

/// A Python environment. The default value, with no packages, stands for a machine without Python.
#[derive(Default)]
pub struct PythonEnv {
    interpreter: PathBuf,
    /// The folders that the interpreter imports packages from, in its search order.
    pub sites: Vec<PathBuf>,
    packages: Vec<PythonPackage>,
    /// The environment's root folder, if it is a conda environment.
    pub conda: Option<PathBuf>,
    pub conda_packages: Vec<PythonPackage>,
}

impl PythonEnv {
    /// Picks the environment from `--python`, else the active one, else `python3` on `PATH`. Returns it with a check
    /// that says which one was picked.
    pub fn find(host: &HostInfo) -> (Self, Check) {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| host.non_empty_variable(name));
        let active = active.map(PathBuf::from).find(|folder| host.root.exists(folder.join("bin")));
        let chosen = match IS_WINDOWS {
            true => windows_python::choose(host),
            false => host.python.map(|path| resolve_argument(host, path)).or(active),
        };
        let Some(path) = chosen.or_else(|| on_path(host, Path::new("python3"))).or_else(|| system_prefix(host)) else {
            return (Self::default(), Check::ok("python", "none found"));
        };
        let Some(python) = Self::read(host, &path) else {
            let cause = format!("{} leads to no Python environment, so no packages were checked", path.display());
            let fix = format!(r#"warpline doctor --python "$({PYTHON} -c 'import sys; print(sys.executable)')""#);
            return (Self::default(), Check::warn("python", cause, fix));
        };
        let names = ["numba", "numba-cuda", "cuda-cccl", "cuda-pathfinder"];
        let labels: Vec<&str> = names.iter().filter_map(|name| Some(python.package(name)?.label.as_str())).collect();
        let holds = if labels.is_empty() { "no Numba".into() } else { labels.join(", ") };
        let check = Check::ok("python", format!("{}: {holds}", path.display()));
        (python, check)
    }

    fn read(host: &HostInfo, path: &Path) -> Option<Self> {
        let root = host.root;
        let (interpreter, prefix) = if IS_WINDOWS {
            windows_python::interpreter_and_prefix(path)?
        } else if root.locate(path)?.is_dir() {
            let named = ["bin/python3", "bin/python"].map(|name| path.join(name));
            (named.iter().find(|file| root.exists(file)).unwrap_or(&named[0]).clone(), path.to_owned())
        } else {
            // A virtual environment's interpreter is a link to the base Python, so look for pyvenv.cfg before following
            // it.
            let venv = path.ancestors().nth(2).filter(|folder| root.exists(folder.join("pyvenv.cfg")));
            let real = root.resolve(path)?;
            (path.to_owned(), venv.or(real.ancestors().nth(2))?.to_owned())
        };
        let sites = match IS_WINDOWS {
            true => windows_python::sites(host, &prefix),
            false => sites(host, &prefix, &library_name(root, &interpreter, &prefix)?),
        };
        let in_site = |site| root.names(site).into_iter().filter_map(move |entry| read_package(root, site, &entry));
        let packages = sites.iter().map(PathBuf::as_path).flat_map(in_site).collect();
        let records = prefix.join("conda-meta");
        let conda_packages = root.names(&records).iter().filter_map(|record| conda_record(record)).collect();
        Some(Self { interpreter, sites, packages, conda: root.exists(records).then_some(prefix), conda_packages })
    }

    /// Returns the copy of a package that `import` would find first.
    pub fn package(&self, name: &str) -> Option<&PythonPackage> {
        self.packages.iter().find(|package| package.name == name)
    }

    pub fn has_numba(&self) -> bool {
        self.package("numba").or(self.package("numba-cuda")).is_some()
    }

    /// Returns whether a Numba older than `version` is installed.
    pub fn numba_before(&self, version: MajorMinor) -> bool {
        self.package("numba").is_some_and(|numba| numba.version < version)
    }

    /// Returns the shell command that runs this environment's pip.
    pub fn pip(&self) -> String {
        format!("{} -m pip", program(&self.interpreter))
    }
}

impl PythonPackage {
    fn new(name: &str, version: &str) -> Option<Self> {
        let name = name.to_lowercase().replace(['_', '.'], "-");
        Some(Self { label: format!("{name} {version}"), name, version: MajorMinor::parse(version)? })
    }
}

/// Resolves `--python` to a path inside the root. The user may have given a command, a relative path, or this machine's
/// path to something under `--root`.
fn resolve_argument(host: &HostInfo, path: &Path) -> PathBuf {
    let root = host.root;
    let here = std::path::absolute(path).ok();
    let top = root.locate("/").and_then(|top| std::path::absolute(top).ok());
    let inside = here.zip(top).and_then(|(here, top)| Some(Path::new("/").join(here.strip_prefix(top).ok()?)));
    let from_top = (!root.is_live()).then(|| Path::new("/").join(path));
    let at_home = host.variable("HOME").and_then(|home| Some(Path::new(home).join(path.strip_prefix("~").ok()?)));
    let found = [inside, from_top, at_home].into_iter().flatten().find(|path| root.exists(path));
    found.or_else(|| on_path(host, path)).unwrap_or_else(|| path.to_owned())
}

fn on_path(host: &HostInfo, command: &Path) -> Option<PathBuf> {
    let folders = host.folders("PATH").chain(["/usr/local/bin", "/usr/bin"].map(Path::new));
    folders.map(|folder| folder.join(command)).find(|file| host.root.exists(file))
}

/// Falls back to /usr on a mounted root, because a partial copy of a file system may hold packages but no interpreter.
fn system_prefix(host: &HostInfo) -> Option<PathBuf> {
    newest_library(host.root, Path::new("/usr")).filter(|_| !host.root.is_live()).map(|_| "/usr".into())
}

/// Returns the name of the interpreter's folder under `lib`, such as `python3.8`.
fn library_name(root: &Root, interpreter: &Path, prefix: &Path) -> Option<String> {
    let real = root
        .resolve(interpreter)
        .and_then(|real| MajorMinor::parse(real.file_name()?.to_str()?.strip_prefix("python")?));
    let own = real.filter(|version| version.1 > 0).map(|version| format!("python{version}"));
    own.or_else(|| newest_library(root, prefix))
}

fn newest_library(root: &Root, prefix: &Path) -> Option<String> {
    let names = ["lib", "lib64", "local/lib"].into_iter().flat_map(|lib| root.names(prefix.join(lib)));
    names.filter_map(|name| Some((MajorMinor::parse(name.strip_prefix("python")?)?, name))).max().map(|(_, name)| name)
}

/// Lists the existing package folders of the environment at `prefix`, in the order in which Python searches them.
fn sites(host: &HostInfo, prefix: &Path, library: &str) -> Vec<PathBuf> {
    let under = |prefix: &Path| {
        let shared = library.split('.').next().unwrap_or(library);
        let libraries = ["local/lib", "local/lib64", "lib", "lib64"].map(|lib| prefix.join(lib));
        let folders = libraries.into_iter().flat_map(|lib| [lib.join(library), lib.join(shared)]);
        folders.flat_map(|folder| [folder.join("site-packages"), folder.join("dist-packages")]).collect::<Vec<_>>()
    };
    let user = || user_bases(host).into_iter().flat_map(|base| under(&base));
    let mut sites: Vec<PathBuf> = host.folders("PYTHONPATH").map(Path::to_owned).collect();
    if let Some(settings) = host.root.text(prefix.join("pyvenv.cfg")) {
        let pairs = || settings.lines().filter_map(|line| line.split_once('='));
        let setting = |name| pairs().find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim());
        sites.extend(under(prefix));
        if setting("include-system-site-packages").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            let base = setting("home").and_then(|home| Path::new(home).parent());
            sites.extend(user().chain(under(base.unwrap_or(Path::new("/usr")))));
        }
    } else {
        sites.extend(user().chain(under(prefix)));
    }
    sites.retain(|site| host.root.exists(site));
    sites
}

/// Returns the folders that `pip install --user` installs into. On a mounted root the user may be unknown, and then
/// every user's folder is returned.
fn user_bases(host: &HostInfo) -> Vec<PathBuf> {
    let root = host.root;
    if host.non_empty_variable("PYTHONNOUSERSITE").is_some() {
        return Vec::new();
    }
    let own = host.non_empty_variable("PYTHONUSERBASE").map(PathBuf::from);
    let own = own.or_else(|| Some(Path::new(host.variable("HOME")?).join(".local"))).filter(|base| root.exists(base));
    if own.is_some() || root.is_live() {
        return own.into_iter().collect();
    }
    let homes = root.names("/home").into_iter().map(|user| Path::new("/home").join(user));
    homes.chain(["/root".into()]).map(|home| home.join(".local")).collect()
}

/// Reads a package's name and version from an entry of a site folder: `numba_cuda-0.20.1.dist-info`,
/// `numba-0.34.0-py3.6.egg-info`, or a `numba.egg-info` that has the version inside.
fn read_package(root: &Root, site: &Path, entry: &str) -> Option<PythonPackage> {
    let stem = [".dist-info", ".egg-info", ".egg"].iter().find_map(|suffix| entry.strip_suffix(suffix))?;
    let mut parts = stem.split('-');
    let name = parts.next()?;
    if let Some(version) = parts.next() {
        return PythonPackage::new(name, version);
    }
    let metadata = root.text(site.join(entry).join("PKG-INFO")).or_else(|| root.text(site.join(entry)))?;
    PythonPackage::new(name, metadata.lines().find_map(|line| line.strip_prefix("Version:"))?.trim())
}

/// Reads a package's name and version from a conda record's file name, such as `cuda-nvrtc-12.9.86-h5888daf_0.json`.
fn conda_record(record: &str) -> Option<PythonPackage> {
    let (rest, _build) = record.strip_suffix(".json")?.rsplit_once('-')?;
    let (name, version) = rest.rsplit_once('-')?;
    PythonPackage::new(name, version)
}
