//! Writes a file under a hidden temporary name, and renames it when it is complete.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::hash::hash;
use crate::os::fs::{is_name_of, rename, try_lock};

/// This many temporary names are tried, which limits the writers that can share one output at a time.
const MAX_NAMES: u32 = 100;

/// A temporary file, which is deleted unless it is published. An output uses the same temporary name every time, so a
/// file left by a killed run is removed at the next run's first picture. A file lock tells such a leftover from the
/// file of a running writer.
pub struct TempFile {
    pub file: File,
    /// The temporary name, until the file is published.
    path: Option<PathBuf>,
}

impl TempFile {
    /// Creates a temporary file in the folder of `output`, which is any name that identifies the output from one run to
    /// the next.
    pub fn beside(output: &Path) -> io::Result<Self> {
        let key = hash(output.file_name().unwrap_or_default().as_encoded_bytes());
        for number in 0..MAX_NAMES {
            let path = output.with_file_name(format!(".warpline-{key:016x}-{number}.tmp"));
            let create = || with_parent_folders(&path, || File::create_new(&path));
            let is_taken = |error: &io::Error| error.kind() == ErrorKind::AlreadyExists && !is_blocked(output);
            match create()
                .or_else(|error| if is_taken(&error) && remove_leftover(&path) { create() } else { Err(error) })
            {
                // Another writer may have taken the new file for a leftover before we locked it. Other lock errors
                // are harmless, since a file system without locks lets nobody remove leftovers.
                Ok(file) if matches!(try_lock(&file), Err(TryLockError::WouldBlock)) || !is_name_of(&path, &file) => {}
                Ok(file) => return Ok(Self { file, path: Some(path) }),
                Err(error) if is_taken(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("too many .warpline-*.tmp files are in its folder"))
    }

    /// Renames the file to `name`, replacing any file there.
    pub fn publish(mut self, name: &Path) -> io::Result<()> {
        self.path.iter().try_for_each(|path| with_parent_folders(name, || rename(path, name)))?;
        self.path = None;
        Ok(())
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

/// Returns true if the output's folder cannot be made because something else, such as a dangling link, has its name.
fn is_blocked(output: &Path) -> bool {
    !Path::new(".").join(output).with_file_name("").is_dir()
}

/// Removes a temporary file that no writer has locked. Returns true if it did.
fn remove_leftover(path: &Path) -> bool {
    let is_plain = path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
    let remove = |file: File| try_lock(&file).is_ok() && is_name_of(path, &file) && fs::remove_file(path).is_ok();
    is_plain && File::options().write(true).open(path).is_ok_and(remove)
}

/// Calls `create`. If the folder of `path` is missing, it makes that folder and calls `create` again.
pub fn with_parent_folders<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| create())
        }
        (made, _) => made,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_leftover_is_cleared_and_a_living_writer_is_not_disturbed() {
        let folder = tempfile::tempdir().unwrap();
        let (output, count) = (folder.path().join("a.jpg"), || fs::read_dir(folder.path()).unwrap().count());
        let start = |text: &str| {
            let mut temp = TempFile::beside(&output).unwrap();
            temp.file.write_all(text.as_bytes()).unwrap();
            temp
        };
        let leftover = start("").path.clone().unwrap();
        fs::write(leftover, "of a run that was killed").unwrap();
        let (first, second) = (start("first"), start("second"));
        assert_eq!(count(), 2);
        for (temp, text) in [(second, "second"), (first, "first")] {
            temp.publish(&output).unwrap();
            assert_eq!(fs::read_to_string(&output).unwrap(), text);
        }
        assert_eq!(count(), 1);
    }

    #[test]
    fn writers_of_one_name_never_publish_each_other_s_work() {
        let folder = tempfile::tempdir().unwrap();
        let write = |value: u8| {
            for _ in 0..2000 {
                let mut temp = TempFile::beside(&folder.path().join("a")).unwrap();
                let own = folder.path().join(value.to_string());
                temp.file.write_all(&[value]).and_then(|()| temp.publish(&own)).unwrap();
                assert_eq!(fs::read(&own).and_then(|bytes| fs::remove_file(&own).map(|()| bytes)).unwrap(), [value]);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|value| _ = scope.spawn(move || write(value))));
    }
}
