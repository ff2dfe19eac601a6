//! The text that is drawn on a view.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_LABEL;
use crate::base::spec::choose;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Letter(char),
    View,
    Time,
}

/// A view's `label`: text in which `{view}` and `{time}` stand for the view's name and the frame's time.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    written: Arc<str>,
    parts: Arc<[Part]>,
}

impl Label {
    /// The characters that a label may hold. `scripts/make-font.sh` reads this list, and puts them in the built-in font.
    pub const CHARACTERS: [RangeInclusive<char>; 17] = [
        // Latin, with its extensions, the phonetic letters and the modifier letters.
        '\u{20}'..='\u{7e}',
        '\u{a0}'..='\u{ac}',
        '\u{ae}'..='\u{2ff}',
        '\u{1e00}'..='\u{1eff}',
        // Modern Greek.
        '\u{37e}'..='\u{37e}',
        '\u{384}'..='\u{38a}',
        '\u{38c}'..='\u{38c}',
        '\u{38e}'..='\u{3a1}',
        '\u{3a3}'..='\u{3ce}',
        // Cyrillic.
        '\u{400}'..='\u{482}',
        '\u{48a}'..='\u{52f}',
        // Punctuation, currency signs, the numero and trade mark signs, and arrows.
        '\u{2010}'..='\u{2027}',
        '\u{202f}'..='\u{203a}',
        '\u{20a0}'..='\u{20bf}',
        '\u{2116}'..='\u{2116}',
        '\u{2122}'..='\u{2122}',
        '\u{2190}'..='\u{2193}',
    ];

    pub fn parse(text: &str) -> Result<Self> {
        let length = text.chars().count();
        if length > MAX_LABEL {
            return Err(Error::invalid(format!("{length} characters are too many; the limit is {MAX_LABEL}")));
        }
        text.chars().try_for_each(check_character)?;
        let (mut parts, mut letters) = (Vec::new(), text.chars());
        while let Some(letter) = letters.next() {
            let rest = letters.as_str();
            parts.push(match letter {
                '{' | '}' if rest.starts_with(letter) => {
                    letters.next();
                    Part::Letter(letter)
                }
                '{' => {
                    let (name, after) = rest.split_once('}').ok_or_else(|| lone_brace("a `{` is not closed"))?;
                    letters = after.chars();
                    choose("placeholder", name, &[("view", Part::View), ("time", Part::Time)])?
                }
                '}' => return Err(lone_brace("a `}` closes nothing")),
                _ => Part::Letter(letter),
            });
        }
        Ok(Self { written: text.into(), parts: parts.into() })
    }

    /// Replaces `text` with the label as it is shown.
    pub fn fill_in(&self, view: &str, time: impl fmt::Display, text: &mut String) {
        text.clear();
        for part in &*self.parts {
            match part {
                Part::Letter(letter) => text.push(*letter),
                Part::View => text.push_str(view),
                // Writing to a string cannot fail.
                Part::Time => _ = write!(text, "{time}"),
            }
        }
    }
}

/// Prints the label as it was written.
impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

fn lone_brace(fault: &str) -> Error {
    Error::invalid(format!("{fault}; write {{view}} or {{time}}, or double a brace to show it"))
}

fn check_character(letter: char) -> Result<()> {
    let remedy = match letter {
        _ if Label::CHARACTERS.iter().any(|range| range.contains(&letter)) => return Ok(()),
        '\n' | '\r' | '\t' => "write a space, since a label is broken into lines by itself",
        '\u{300}'..='\u{36f}' => "write the letter and its accent as one character (Unicode's form NFC)",
        _ => "a label takes Latin, Greek and Cyrillic letters, digits and punctuation",
    };
    Err(Error::invalid(format!("{letter:?} (U+{:04X}) cannot be drawn; {remedy}", u32::from(letter))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_in_and_doubled_braces_are_shown() {
        for (written, shown) in [
            ("{view} {time}", "door 12:00"),
            ("{{{ View }}} {{time}} }}", "{door} {time} }"),
            ("Cổng số 2 – Είσοδος «Двір» №3", "Cổng số 2 – Είσοδος «Двір» №3"),
        ] {
            let (label, mut text) = (Label::parse(written).unwrap(), "former".to_owned());
            label.fill_in("door", "12:00", &mut text);
            assert_eq!((label.to_string().as_str(), text.as_str()), (written, shown));
        }
    }

    #[test]
    fn what_cannot_be_drawn_is_refused_with_a_remedy() {
        for (written, words) in [
            ("{tmie}", "did you mean `time`?"),
            ("{}", "view, time"),
            ("a {view", "not closed"),
            ("a} {view}", "double a brace"),
            ("玄関", "'玄' (U+7384) cannot be drawn; a label takes Latin"),
            ("e\u{301}", "one character"),
            ("a\nb", "'\\n' (U+000A)"),
            ("a\u{202e}b", "U+202E"),
            (&"é".repeat(MAX_LABEL + 1), "too many"),
        ] {
            let error = Label::parse(written).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
