//! Parses the line-based syntaxes: INI, pasted Python assignments, and OCamCalib's results.

use super::super::tree::TreeNode;
use crate::base::error::{Error, Result};

/// Yields the trimmed lines that are not empty, without their comments.
fn content_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(without_comment).map(str::trim).filter(|line| !line.is_empty())
}

/// A semicolon starts a comment, unless it parts the numbers of a list, as in GLib's `0.1;0.2` and MATLAB's `[1; 2]`.
fn without_comment(line: &str) -> &str {
    let line = line.split('#').next().unwrap_or(line);
    let is_numbers = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || " .,+-−eE]\"'".contains(letter));
    let starts_comment = |&at: &usize| {
        let (before, next) = (&line[..at], line[at + 1..].split(';').next().unwrap_or_default());
        let number_follows = next.contains(|letter: char| letter.is_ascii_digit()) && is_numbers(next);
        match (before.ends_with(char::is_whitespace), is_glib_list(before)) {
            (false, true) => false,
            (true, false) => true,
            _ => !number_follows || before.is_empty(),
        }
    };
    &line[..line.match_indices(';').map(|(at, _)| at).find(starts_comment).unwrap_or(line.len())]
}

/// Returns whether a line sets one of nvdewarper's lists, which are always parted by semicolons.
fn is_glib_list(line: &str) -> bool {
    let starts = |key: &&str| line.trim_start().get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key));
    ["distortion", "focal-length"].iter().any(starts)
}

/// Returns the name in a `[section]` line, or `None` for any other line.
pub fn section(line: &str) -> Option<&str> {
    let name = content_lines(line).next()?.strip_prefix('[')?.strip_suffix(']')?.trim();
    // NumPy prints a row of numbers in brackets too, and that is not a section.
    let is_row = name.split_whitespace().all(|word| word.parse::<f64>().is_ok()) && name.contains(['.', ' ']);
    (!is_row && !name.contains(['[', '{', ','])).then_some(name)
}

/// Parses `key = value` lines, and ROS's form, in which a key has a line of its own with rows of numbers below it.
pub fn ini(text: &str) -> TreeNode {
    let mut sections = vec![(String::new(), Vec::<(String, String)>::new())];
    for line in content_lines(text) {
        if let Some(name) = section(line) {
            sections.push((name.to_owned(), Vec::new()));
        } else if let Some((_, pairs)) = sections.last_mut() {
            match (line.split_once(['=', ':']), pairs.last_mut()) {
                (Some((key, value)), _) if line.starts_with(char::is_alphabetic) => {
                    pairs.push((key.to_owned(), value.to_owned()));
                }
                (_, Some((_, value))) if !line.starts_with(char::is_alphabetic) => value.extend([" ", line]),
                _ => pairs.push((line.to_owned(), String::new())),
            }
        }
    }
    let keys =
        |pairs: Vec<(String, String)>| pairs.into_iter().map(|(key, value)| (key, strip_brackets(&value))).collect();
    TreeNode::Map(sections.into_iter().map(|(name, pairs)| (name, TreeNode::Map(keys(pairs)))).collect())
}

/// Strips the brackets and commas from a value such as `np.array([[1, 2]])`. A lone `1,5` keeps its comma, so that it
/// is refused later.
fn strip_brackets(value: &str) -> TreeNode {
    let value = value.split("dtype").next().unwrap_or(value).replace(';', " ");
    match value.find(['[', '(']) {
        Some(start) => TreeNode::Text(value[start..].replace(['[', ']', '(', ')', ','], " ")),
        None => TreeNode::Text(value.replace(", ", " ").trim().trim_matches(['"', '\'']).to_owned()),
    }
}

/// Parses OCamCalib's `calib_results.txt`. That format gives the row before the column, and the height before the
/// width.
pub fn ocam(text: &str) -> Result<TreeNode> {
    let rows: Vec<Vec<&str>> = content_lines(text).map(|line| line.split_whitespace().collect()).collect();
    let rows: Vec<&[&str]> = rows.iter().map(Vec::as_slice).collect();
    let (direct, inverse, [row, column, c, d, e, height, width]) = match rows[..] {
        [direct, inverse, &[row, column], &[c, d, e], &[height, width]] => {
            (direct, inverse, [row, column, c, d, e, height, width])
        }
        [direct, &[row, column], &[c, d, e], &[height, width]] => {
            (direct, &["0"][..], [row, column, c, d, e, height, width])
        }
        _ => {
            return Err(Error::invalid(
                "bare numbers are read as OCamCalib's results, whose lines are: polynomial, inverse polynomial, \
                 centre, c d e, size; these are not, so name them, as in `K: [...]` and `D: [...]`",
            ));
        }
    };
    let counted = |row: &[&str]| match row {
        [count, terms @ ..] if count.parse() == Ok(terms.len() as f64) => Ok(terms.join(" ")),
        _ => Err(Error::invalid("an OCamCalib polynomial does not have as many terms as its first number says")),
    };
    let pairs = [
        ("pol", counted(direct)?),
        ("invpol", counted(inverse)?),
        ("cx", column.to_owned()),
        ("cy", row.to_owned()),
        ("ocam affine", [c, d, e].join(" ")),
        ("width", width.to_owned()),
        ("height", height.to_owned()),
    ];
    Ok(TreeNode::Map(pairs.map(|(key, value)| (key.to_owned(), TreeNode::Text(value))).into()))
}
