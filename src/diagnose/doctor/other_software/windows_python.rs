//! Finds a Python environment and its package folders, as Windows lays them out.

use std::path::{Path, PathBuf};

use super::HostInfo;

const INTERPRETER: &str = "python.exe";

/// Picks the environment from `--python`, else the active one, else the first Python on `PATH`.
pub fn choose(host: &HostInfo) -> Option<PathBuf> {
    // The Microsoft Store's python.exe is only a link to the shop, with no library beside it.
    let is_python = |path: &PathBuf| interpreter_and_prefix(path).is_some();
    let on_path = |name: PathBuf| host.folders("PATH").map(|folder| folder.join(&name)).find(is_python);
    let Some(given) = host.python else {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(|name| host.folders(name));
        return active.map(Path::to_owned).find(is_python).or_else(|| on_path(INTERPRETER.into()));
    };
    let here = std::path::absolute(given).ok().filter(|path| path.exists());
    here.or_else(|| on_path(given.with_extension("exe"))).or_else(|| Some(given.to_owned()))
}

/// Returns the interpreter and the environment's folder, given either. A virtual environment has it in `Scripts`.
pub fn interpreter_and_prefix(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let choices = [path.to_owned(), path.join(INTERPRETER), path.join("Scripts").join(INTERPRETER)];
    let interpreter = choices.into_iter().find(|file| file.is_file())?;
    let prefix = interpreter.ancestors().skip(1).take(2).find(|folder| folder.join("Lib").is_dir())?.to_owned();
    Some((interpreter, prefix))
}

/// Lists the existing package folders of the environment at `prefix`, in the order in which Python searches them.
pub fn sites(host: &HostInfo, prefix: &Path) -> Vec<PathBuf> {
    let own = |prefix: &Path| prefix.join("Lib").join("site-packages");
    let shared = |base: &Path| user_site(host, base).into_iter().chain([own(base)]);
    let mut sites: Vec<PathBuf> = host.folders("PYTHONPATH").map(Path::to_owned).collect();
    if let Some(settings) = host.root.text(prefix.join("pyvenv.cfg")) {
        let pairs = || settings.lines().filter_map(|line| line.split_once('='));
        let setting = |name| pairs().find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim());
        let shares = setting("include-system-site-packages").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        sites.push(own(prefix));
        sites.extend(setting("home").filter(|_| shares).into_iter().flat_map(|home| shared(Path::new(home))));
    } else {
        sites.extend(shared(prefix));
    }
    sites.retain(|site| host.root.exists(site));
    sites
}

/// Returns the folder that `pip install --user` installs into. Its name has the version, as python311.dll does.
fn user_site(host: &HostInfo, base: &Path) -> Option<PathBuf> {
    let version = |name: &String| name.strip_prefix("python")?.strip_suffix(".dll")?.parse::<u32>().ok();
    let version = host.root.names(base).iter().filter_map(version).max()?;
    let site = host.folders("APPDATA").next()?.join(format!(r"Python\Python{version}\site-packages"));
    host.non_empty_variable("PYTHONNOUSERSITE").is_none().then_some(site)
}
