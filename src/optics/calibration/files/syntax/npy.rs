//! Parses one array in NumPy's `.npy` format.

use super::super::tree::TreeNode;
use crate::base::error::{Error, Result};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The most elements that are read from an array. No part of a calibration has nearly as many.
const MAX_ELEMENTS: usize = 256;
/// No array of that many elements takes more bytes, with its header.
pub const MAX_BYTES: u64 = 16 << 10;

/// Returns the array's elements as a flat list, row by row.
pub fn parse(bytes: &[u8]) -> Result<TreeNode> {
    let damaged = || Error::invalid("the NumPy array is damaged or cut off; save it again");
    let (header, data) = split_header(bytes).ok_or_else(damaged)?;
    let value = |key: &str| Some(header.split_once(key)?.1.trim_start_matches(['\'', '"', ':', ' ']));
    let descr = value("descr").and_then(|rest| rest.split(['\'', '"']).next()).ok_or_else(damaged)?;
    let kind = ElementKind::parse(descr)?;
    let is_fortran = value("fortran_order").ok_or_else(damaged)?.starts_with("True");
    let sides = value("shape").and_then(|rest| rest.strip_prefix('(')?.split(')').next()).ok_or_else(damaged)?;
    // Python 2 wrote an L after each side.
    let sides = sides.split([',', ' ', 'L']).filter(|side| !side.is_empty()).map(|side| side.parse().ok());
    let shape: Vec<usize> = sides.collect::<Option<_>>().ok_or_else(damaged)?;
    let count = shape.iter().try_fold(1usize, |count, side| count.checked_mul(*side));
    let count = count.filter(|count| *count <= MAX_ELEMENTS).ok_or_else(too_large)?;
    let element = |index: usize| {
        let stored = if is_fortran { column_major(index, &shape) } else { index };
        let bytes = data.chunks_exact(kind.len).nth(stored).ok_or_else(damaged)?;
        Ok(TreeNode::Text(kind.text(bytes)))
    };
    match (0..count).map(element).collect::<Result<Vec<_>>>()? {
        mut elements if elements.len() == 1 => Ok(elements.remove(0)),
        elements => Ok(TreeNode::List(elements)),
    }
}

pub fn too_large() -> Error {
    Error::invalid(format!("the array has more than {MAX_ELEMENTS} elements, so it is no part of a calibration"))
}

/// Returns the error for pickled data, which is a program for Python to run.
pub fn pickled() -> Error {
    Error::invalid(
        "this is a Python pickle, which cannot be read without running it; load it in Python, and save plain arrays \
         with np.savez(\"camera.npz\", K=K, D=D)",
    )
}

/// Splits a file into its header, which is a Python dictionary, and its data.
fn split_header(bytes: &[u8]) -> Option<(std::borrow::Cow<'_, str>, &[u8])> {
    let (len, rest) = match *bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(len as usize).filter(|_| u64::from(len) < MAX_BYTES)?;
    Some((String::from_utf8_lossy(header), data))
}

/// Converts an element's place in C's order, where the last axis runs fastest, to its place in Fortran's.
fn column_major(mut index: usize, shape: &[usize]) -> usize {
    shape.iter().rev().fold(0, |stored, side| {
        let along = index % side;
        index /= side;
        stored * side + along
    })
}

/// A NumPy dtype, such as `<f8`.
struct ElementKind {
    letter: char,
    /// The bytes in one element.
    len: usize,
    is_big_endian: bool,
}

impl ElementKind {
    fn parse(descr: &str) -> Result<Self> {
        let mut letters = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let (letter, count) = (letters.next().unwrap_or_default(), letters.as_str().parse().unwrap_or(0usize));
        let len = match (letter, count) {
            ('O', _) => return Err(pickled()),
            ('f', 4 | 8) | ('i' | 'u', 1 | 2 | 4 | 8) | ('b', 1) | ('S', 1..=MAX_ELEMENTS) => count,
            ('U', 1..=MAX_ELEMENTS) => 4 * count,
            _ => {
                let descr = descr.escape_debug().to_string();
                return Err(Error::invalid(format!("the dtype `{descr:.20}` is not read; save the array as float64")));
            }
        };
        Ok(Self { letter, len, is_big_endian: descr.starts_with('>') })
    }

    fn text(&self, bytes: &[u8]) -> String {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = |bytes: &[u8]| match self.is_big_endian {
            true => bytes.iter().fold(0, push),
            false => bytes.iter().rev().fold(0, push),
        };
        let word = |width| {
            let codes = bytes.chunks(width).map(bits).take_while(|code| *code != 0);
            codes.filter_map(|code| char::from_u32(code as u32)).collect()
        };
        match (self.letter, self.len) {
            ('S', _) => word(1),
            ('U', _) => word(4),
            ('f', 4) => format!("{:?}", f32::from_bits(bits(bytes) as u32)),
            ('f', _) => format!("{:?}", f64::from_bits(bits(bytes))),
            ('i', len) => ((bits(bytes) << (64 - 8 * len)) as i64 >> (64 - 8 * len)).to_string(),
            _ => bits(bytes).to_string(),
        }
    }
}
