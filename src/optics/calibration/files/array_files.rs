//! Gathers a calibration that NumPy has saved as one file for each array, such as `K.npy` with `D.npy` beside it.

use std::path::{Path, PathBuf};

use super::keys::meaning;
use super::syntax::npy;
use super::tree::{TreeNode, normalise};
use crate::base::error::{Error, Result};
use crate::base::text::read_at_most;

/// The most entries of a folder that are looked at.
const MAX_NEIGHBOURS: usize = 100_000;

/// Returns a tree of the array at `path`, whose bytes are given, and of those that belong with it. Also returns the
/// names of the other files. A missing file of coefficients is an error, unless `may_lack_terms`.
pub fn gather(path: &Path, bytes: &[u8], may_lack_terms: bool) -> Result<(TreeNode, Vec<String>)> {
    let array = npy::parse(bytes)?;
    let is_matrix = match array.numbers()?[..] {
        [fx, fy, cx, cy] => fx.min(fy).min(cx).min(cy) >= 10.0,
        ref numbers => numbers.len() == 9,
    };
    let (role, other) = if is_matrix { ("cameramatrix", "distortion") } else { ("distortion", "cameramatrix") };
    let neighbours = neighbours(path);
    let (mut arrays, mut names) = (vec![(file_key(role), array)], Vec::new());
    for wanted in [other, "resolution"] {
        let found: Vec<&PathBuf> = neighbours.iter().filter(|next| are_pair((path, role), (next, wanted))).collect();
        match found[..] {
            [only] => {
                arrays.push((file_key(wanted), read(only).map_err(|error| error.about(name(only)))?));
                names.push(name(only));
            }
            [one, two, ..] => {
                let [one, two] = [one, two].map(|path| name(path));
                return Err(Error::invalid(format!("both {one} and {two} could belong with it; move one away")));
            }
            [] if wanted == "distortion" && !may_lack_terms => {
                return Err(Error::invalid(
                    "it is a camera matrix, and no distortion coefficients lie beside it; name the two files alike, \
                     as K.npy and D.npy or left_mtx.npy and left_dist.npy, or add model=pinhole to go without",
                ));
            }
            [] if wanted == "cameramatrix" => {
                return Err(Error::invalid("it is not a 3x3 camera matrix, and none lies beside it; name K.npy"));
            }
            [] => {}
        }
    }
    Ok((TreeNode::Map(arrays), names))
}

/// Returns the key by which messages call an array.
fn file_key(role: &str) -> String {
    role.replace("cameramatrix", "camera matrix")
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read(path: &Path) -> Result<TreeNode> {
    let bytes =
        read_at_most(path, npy::MAX_BYTES).map_err(|error| Error::invalid(format!("it cannot be read: {error}")))?;
    npy::parse(&bytes.ok_or_else(npy::too_large)?)
}

/// Lists the `.npy` files in the same folder, by name.
fn neighbours(path: &Path) -> Vec<PathBuf> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let all = std::fs::read_dir(folder).into_iter().flatten().take(MAX_NEIGHBOURS).flatten().map(|entry| entry.path());
    let is_array =
        |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("npy")) && path.is_file();
    let mut arrays: Vec<PathBuf> = all.filter(is_array).collect();
    arrays.sort();
    arrays
}

/// Returns whether two files' names are the same but for one part, which in each spells its role.
fn are_pair(one: (&Path, &str), other: (&Path, &str)) -> bool {
    let [a, b] = [one, other].map(|(path, _)| -> Vec<char> {
        normalise(&path.file_stem().unwrap_or_default().to_string_lossy()).chars().collect()
    });
    let before = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let after = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    let spells = |stem: &[char], role: &str, (start, end): (usize, usize)| {
        let part: String = stem.get(start..stem.len() - end).unwrap_or_default().iter().collect();
        part.len() <= 32 && matches!(meaning(&part, false), Some((key, None)) if key.name == role)
    };
    let mut cuts = (0..=before).flat_map(|start| (0..=after).map(move |end| (start, end)));
    cuts.any(|cut| spells(&a, one.1, cut) && spells(&b, other.1, cut))
}
