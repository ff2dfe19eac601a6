//! Parses a calibration file's bytes into a tree. The syntax is detected from the content, and not from the file's
//! name.

mod decimal_commas;
mod lines;
pub mod npy;
mod npz;
mod xml;
mod yaml;

use super::tree::TreeNode;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CALIBRATION_ITEMS;
use crate::base::text::decode;

/// Returns the file's tree, and the name of its syntax.
pub fn parse(bytes: &[u8]) -> Result<(TreeNode, &'static str)> {
    match bytes {
        _ if bytes.starts_with(npz::MAGIC) => return Ok((npz::parse(bytes)?, "NumPy archive")),
        // A pickle starts with its protocol's number, or in the oldest one with a dictionary, a list or a NumPy class.
        [0x80, 2..=5, ..] | [b'(', b'd' | b'l', b'p', b'0' | b'1', ..] => return Err(npy::pickled()),
        _ if bytes.starts_with(b"cnumpy") || bytes.starts_with(b"(cnumpy") => return Err(npy::pickled()),
        _ => {}
    }
    // A legacy encoding differs from UTF-8 only in names and comments, so lossy decoding does no harm.
    let text = &decimal_commas::mark(&decode(bytes).replace('\u{a0}', " "));
    // Every value that the parsers keep follows one of these marks, so counting them bounds the tree's memory.
    let marks = text.matches(['\n', ',', ':', '?', '<', '[', '{']).count() + text.matches("- ").count();
    if marks > MAX_CALIBRATION_ITEMS {
        return Err(Error::invalid(format!(
            "it has too many lines, keys and items; the limit is {MAX_CALIBRATION_ITEMS}, so save the camera alone"
        )));
    }
    if text.contains('\0') {
        return Err(Error::invalid("this is not a text file; save the calibration as YAML, JSON or XML"));
    }
    let is_comment = |line: &str| line.starts_with(['#', ';']) || line.starts_with("//");
    let Some(first) = text.lines().map(str::trim).find(|line| !line.is_empty() && !is_comment(line)) else {
        return Err(Error::invalid("the file is empty"));
    };
    let assigns = first.find(['=', ':']).is_some_and(|at| first[at..].starts_with('='));
    if first.starts_with('<') {
        Ok((xml::parse(text.trim_start())?, "XML"))
    } else if lines::section(first).is_some() {
        Ok((lines::ini(text), "INI"))
    } else if first.starts_with(['{', '[']) {
        Ok((yaml::parse(text).map_err(|error| error.about("bad JSON"))?, "JSON"))
    } else if first.split_whitespace().all(|word| word.parse::<f64>().is_ok()) {
        Ok((lines::ocam(text)?, "text"))
    } else if assigns {
        Ok((lines::ini(text), "text"))
    } else {
        let is_mixed = text.contains("\n\t") && text.contains("\n ");
        let kind = if is_mixed { "bad YAML, indented with both tabs and spaces" } else { "bad YAML" };
        Ok((yaml::parse(text).map_err(|error| error.about(kind))?, "YAML"))
    }
}
