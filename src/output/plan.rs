//! Decides which view goes to which output, and refuses what would lose data.

use std::fs;
use std::path::{Path, PathBuf};

use super::paths::resolve;
use super::spec::Output;
use super::target::{Format, Target};
use super::template::ANY_DIGIT;
use crate::base::error::{Error, Result};
use crate::base::spec::unknown;
use crate::os::IS_WINDOWS;
use crate::os::fs::{FileId, is_device};

/// Returns the pairs of an output's index and a view's index that are to be written. It fails if two would share a
/// destination, or if one would overwrite the input. With no `input`, it protects the file on standard input.
pub fn plan(outputs: &[Output], views: &[&str], input: Option<&Path>) -> Result<Vec<(usize, usize)>> {
    let inputs = input_files(input.unwrap_or(Path::new("/dev/stdin")));
    let mut planned: Vec<((usize, usize), FileClaim)> = Vec::new();
    for (index, output) in outputs.iter().enumerate() {
        let refuse = |error: Error| Err(error.about(format_args!("output `{output}`")));
        if let Some(name) = output.view.as_deref().filter(|name| !views.contains(name)) {
            return refuse(unknown("view", name, views.iter().copied()));
        }
        for (view, name) in
            views.iter().enumerate().filter(|(_, name)| output.view.as_deref().is_none_or(|only| only == **name))
        {
            let claim = FileClaim::of_output(&output.target, name);
            if let Some((path, _)) = inputs.iter().find(|(_, input)| input.overlaps(&claim)) {
                return refuse(Error::invalid(format!(
                    "it would overwrite the input {}; write to another name or folder",
                    path.display()
                )));
            }
            if let Some(&((other, other_view), _)) = planned.iter().find(|(_, earlier)| earlier.overlaps(&claim)) {
                let both = format!("views `{}` and `{name}` would both go to", views[other_view]);
                return refuse(Error::invalid(match &output.target {
                    _ if other != index => format!(
                        "output `{}` writes to the same place; give each its own name, or use {{view}} and view=NAME",
                        outputs[other]
                    ),
                    Target::Stdout => {
                        format!("{both} standard output; pick one with view=NAME, or write files with {{view}}")
                    }
                    Target::Rtsp(_) => {
                        format!("{both} one stream; put {{view}} in the URL, or pick one with view=NAME")
                    }
                    Target::Files(_) => {
                        format!(
                            "{both} one file; put {{view}} in the name, as in {{view}}-{{n}}.jpg, or pick one with view=NAME"
                        )
                    }
                }));
            }
            planned.push(((index, view), claim));
        }
    }
    Ok(planned.into_iter().map(|(pair, _)| pair).collect())
}

/// The files that an input reads or an output writes.
#[derive(Default)]
struct FileClaim {
    /// Their names, in which `ANY_DIGIT` is a wildcard.
    patterns: Vec<PathBuf>,
    /// The identities of those that exist, which reveal hard links. The list is sorted for a binary search.
    ids: Vec<FileId>,
}

impl FileClaim {
    fn of_output(target: &Target, view: &str) -> Self {
        if let Target::Rtsp(address) = target {
            return Self { patterns: vec![address.of_view(view).stream().into()], ids: Vec::new() };
        }
        let Target::Files(template) = target else {
            return Self {
                patterns: vec!["-".into()],
                ids: FileId::of_file_or_pipe(Path::new("/dev/stdout")).into_iter().collect(),
            };
        };
        let patterns: Vec<PathBuf> = template.patterns(view).map(|pattern| resolve(&pattern)).collect();
        let existing = match patterns.first().and_then(|pattern| pattern.parent()) {
            Some(folder) if template.is_sequence() => entries(folder),
            // Any number of outputs may share /dev/null.
            _ if patterns.iter().all(|path| is_device(path)) => return Self::default(),
            _ => template.patterns(view).collect(),
        };
        let is_ours =
            |path: &&PathBuf| !template.is_sequence() || patterns.iter().any(|pattern| may_be_equal(pattern, path));
        let mut ids: Vec<_> =
            existing.iter().filter(is_ours).filter_map(|path| FileId::of_file_or_pipe(path)).collect();
        ids.sort_unstable();
        Self { patterns, ids }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.ids.iter().any(|id| other.ids.binary_search(id).is_ok())
            || self.patterns.iter().any(|ours| other.patterns.iter().any(|theirs| may_be_equal(ours, theirs)))
    }
}

fn input_files(input: &Path) -> Vec<(PathBuf, FileClaim)> {
    let mut files = if input.is_dir() { entries(input) } else { vec![input.to_owned()] };
    // Only the images in an input folder are read, so an earlier recording in it may be replaced.
    files.retain(|path| path == input || !Format::of_name(path).is_some_and(Format::is_stream));
    let claim = |path: &Path| FileClaim {
        patterns: vec![resolve(path)],
        ids: FileId::of_file_or_pipe(path).into_iter().collect(),
    };
    files.into_iter().map(|path| (path.clone(), claim(&path))).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Returns true if some file name matches both patterns.
fn may_be_equal(a: &Path, b: &Path) -> bool {
    let (a, b) = (a.as_os_str().as_encoded_bytes(), b.as_os_str().as_encoded_bytes());
    let covers = |wild: u8, digit: u8| wild == ANY_DIGIT as u8 && digit.is_ascii_digit();
    let is_same = |a: u8, b: u8| a == b || (IS_WINDOWS && a.eq_ignore_ascii_case(&b));
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| is_same(a, b) || covers(a, b) || covers(b, a))
}
