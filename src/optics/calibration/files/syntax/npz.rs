//! Parses NumPy's `.npz` format, which is a zip archive of `.npy` files.

use std::io::Read;

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};

use super::super::keys::meaning;
use super::super::tree::{TreeNode, normalise};
use super::npy;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CALIBRATION_CAMERAS;

pub const MAGIC: &[u8] = b"PK\x03\x04";
const MAX_ARRAYS: usize = 4 * MAX_CALIBRATION_CAMERAS;

pub fn parse(bytes: &[u8]) -> Result<TreeNode> {
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut arrays = Vec::new();
    for (index, record) in archive.entries().enumerate() {
        if index == MAX_ARRAYS {
            return Err(Error::invalid(format!("it holds more than {MAX_ARRAYS} arrays; save the camera alone")));
        }
        let record = record.map_err(damaged)?;
        let path = String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
        if path.ends_with(".pkl") {
            return Err(npy::pickled());
        }
        let Some(name) = path.rsplit('/').next().and_then(|name| name.strip_suffix(".npy")) else { continue };
        let entry = archive.get_entry(record.wayfinder()).map_err(damaged)?;
        let array = match record.compression_method() {
            _ if record.uncompressed_size_hint() > npy::MAX_BYTES => Err(npy::too_large()),
            CompressionMethod::STORE => read_array(entry.verifying_reader(entry.data())),
            CompressionMethod::DEFLATE => read_array(entry.verifying_reader(DeflateDecoder::new(entry.data()))),
            _ => Err(Error::invalid("it is compressed as NumPy never does; save it with np.savez")),
        };
        // The same file often holds maps, corners and pickled poses, and those need not be readable.
        let is_needed = [true, false].iter().any(|is_scalar| meaning(&normalise(name), *is_scalar).is_some());
        match array {
            Ok(array) => arrays.push((name.to_owned(), array)),
            Err(error) if is_needed || name == "arr_0" => {
                return Err(error.about(format!("`{:.40}`", name.escape_debug().to_string())));
            }
            Err(_) => {}
        }
    }
    name_by_shape(&mut arrays);
    Ok(TreeNode::Map(arrays))
}

fn read_array(reader: impl Read) -> Result<TreeNode> {
    let mut bytes = Vec::new();
    reader.take(npy::MAX_BYTES + 1).read_to_end(&mut bytes).map_err(damaged)?;
    npy::parse(&bytes)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the .npz archive is damaged ({cause}); save it again"))
}

/// Finds the camera matrix and the coefficients where their names are unknown, as `arr_0` and `arr_1` are. An array is
/// renamed only if it is the one candidate.
fn name_by_shape(arrays: &mut [(String, TreeNode)]) {
    type Suits = fn(&str, &[f64]) -> bool;
    let is_matrix: Suits = |_, numbers| matches!(numbers, [fx, _, _, 0.0, _, _, 0.0, 0.0, 1.0] if *fx >= 2.0);
    let is_terms: Suits = |name, numbers| {
        [4, 5, 8, 12, 14].contains(&numbers.len())
            && numbers[2..4].iter().all(|term| term.abs() < 10.0)
            && ["arr", "dist", "coef"].iter().any(|word| name.contains(word))
    };
    for (role, suits) in [("cameramatrix", is_matrix), ("distortion", is_terms)] {
        let has_role = |name: &str| meaning(&normalise(name), false).is_some_and(|(key, _)| key.name == role);
        if arrays.iter().any(|(name, _)| has_role(name)) {
            continue;
        }
        let mut candidates =
            arrays.iter_mut().filter(|(name, array)| array.numbers().is_ok_and(|all| suits(&normalise(name), &all)));
        if let (Some((name, _)), None) = (candidates.next(), candidates.next()) {
            role.clone_into(name);
        }
    }
}
