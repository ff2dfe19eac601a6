//! Finds out what an output's path leads to.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Returns the absolute path with all links and `..` resolved, whether or not the file exists yet.
pub fn resolve(path: &Path) -> PathBuf {
    fn walk(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => match fs::read_link(resolved.join(component)) {
                    Ok(target) if *links_left > 0 => {
                        *links_left -= 1;
                        walk(resolved, &target, links_left);
                    }
                    _ => resolved.push(component),
                },
            }
        }
    }
    let mut resolved = std::env::current_dir().unwrap_or_default();
    walk(&mut resolved, path, &mut 40);
    resolved
}
