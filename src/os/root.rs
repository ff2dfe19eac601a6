//! Reads a root file system: this machine's, or another one that is mounted or unpacked in a folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

/// A root file system. Its methods take and return paths as a system that had booted from it would write them, except
/// for the result of `locate`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root(PathBuf);

impl Root {
    /// Returns the running system's own root.
    pub fn live() -> Self {
        Self("/".into())
    }

    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    pub fn is_live(&self) -> bool {
        self.0 == Path::new("/")
    }

    /// Follows the links in a path, or returns `None` if it does not exist. An absolute link stays inside this root.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        const MAX_LINKS: usize = 40;
        // Windows has no single root. A path without a drive is one of Linux's, and must not lead to the present drive.
        if super::IS_WINDOWS {
            return Some(path.as_ref().components().collect::<PathBuf>())
                .filter(|path| path.is_absolute() && path.exists());
        }
        let parts = |path: &Path| -> Vec<OsString> {
            let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
            named.rev().map(|part| part.as_os_str().to_owned()).collect()
        };
        let (mut left, mut found, mut links) = (parts(path.as_ref()), PathBuf::new(), 0);
        while let Some(part) = left.pop() {
            if part == ".." {
                found.pop();
                continue;
            }
            let next = self.0.join(&found).join(&part);
            if !next.symlink_metadata().ok()?.is_symlink() {
                found.push(part);
                continue;
            }
            let target = fs::read_link(next).ok().filter(|_| links < MAX_LINKS)?;
            links += 1;
            if target.is_absolute() {
                found.clear();
            }
            left.extend(parts(&target));
        }
        Some(Path::new("/").join(found))
    }

    /// Returns the path at which this process can open the file, if it exists.
    pub fn locate(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = self.resolve(path)?;
        Some(self.0.join(path.strip_prefix("/").unwrap_or(&path)))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.resolve(path).is_some()
    }

    /// Reads a regular file's first MiB, without the spaces and NULs around it.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        let mut bytes = Vec::new();
        let file = File::open(self.locate(path).filter(|path| path.is_file())?).ok()?;
        file.take(1 << 20).read_to_end(&mut bytes).ok()?;
        let padding = |c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}';
        Some(String::from_utf8_lossy(&bytes).trim_matches(padding).to_owned())
    }

    /// Returns the sorted names in a folder. The list is empty if the folder cannot be read.
    pub fn names(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = self.locate(folder).and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
        let mut names: Vec<String> =
            entries.flatten().map(|entry| entry.file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_stay_inside_the_root() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("etc")).unwrap();
        fs::write(folder.path().join("etc/passwd"), "inside\n\0").unwrap();
        symlink("/etc", folder.path().join("absolute")).unwrap();
        symlink("../../../../etc", folder.path().join("climbing")).unwrap();
        symlink("loop", folder.path().join("loop")).unwrap();
        let root = Root::at(folder.path());
        assert_eq!(root.text("/absolute/passwd").as_deref(), Some("inside"));
        assert_eq!(root.resolve("/climbing/passwd"), Some("/etc/passwd".into()));
        assert_eq!((root.resolve("/loop"), root.names("/absolute")), (None, vec!["passwd".to_owned()]));
    }
}
