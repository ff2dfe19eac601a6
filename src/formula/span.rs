//! Spans of a formula's text, and error messages that point at one with a caret.

use crate::base::error::Error;

/// The maximum number of characters that an error quotes on each side of the span's start.
const MAX_QUOTED_CHARS: usize = 50;

/// A range of bytes in a formula's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextSpan {
    pub start: usize,
    pub end: usize,
}

impl TextSpan {
    /// Returns an error that gives the line and the column, and quotes the line with carets under this span.
    pub fn error(self, text: &str, message: &str) -> Error {
        Error::invalid(self.quote(text, message))
    }

    /// Formats `message` with the line and the column, and with the line of `text` that has carets under this span.
    pub fn quote(self, text: &str, message: &str) -> String {
        let (before, after) = text.split_at_checked(self.start).unwrap_or((text, ""));
        let plain = |letter: char| if letter.is_control() { ' ' } else { letter };
        let left: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().map(plain).collect();
        let shown: String = left[left.len().saturating_sub(MAX_QUOTED_CHARS)..].iter().collect();
        let right: String =
            after.lines().next().unwrap_or_default().chars().take(MAX_QUOTED_CHARS).map(plain).collect();
        let width = text.get(self.start..self.end).map_or(1, |word| word.chars().count()).min(right.chars().count());
        let (line, column) = (before.matches('\n').count() + 1, left.len() + 1);
        let (indent, carets) = (" ".repeat(shown.chars().count()), "^".repeat(width.max(1)));
        format!("line {line}, column {column}: {message}\n    {shown}{right}\n    {indent}{carets}")
    }
}
