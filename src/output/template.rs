//! Parses and fills in file name templates, which may hold `{view}`, `{n}` and `{time}`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::spec::choose;
use crate::os::fs::is_special;

/// This character stands for any digit in a name pattern. No real path can hold it.
pub const ANY_DIGIT: char = '\0';
/// `{n}` is padded with zeros to this many digits.
const INDEX_DIGITS: usize = 6;
const MAX_INDEX_DIGITS: usize = 12;

/// A piece of a template: literal text, or one of the placeholders.
#[derive(Clone, Debug, PartialEq)]
pub enum TemplatePart {
    Text(String),
    View,
    Index,
    Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// The folder that a relative name starts from. It is kept apart so that braces in it are not placeholders.
    base: PathBuf,
    parts: Vec<TemplatePart>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(counter) = printf_counter(text) {
            return Err(Error::invalid(format!("`{counter}` does not number the files; write {{n}} in its place")));
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| Error::invalid("a `{` is not closed; write {view}, {n} or {time}"))?;
            let placeholder = choose("placeholder", name, &[("view", 0), ("n", 1), ("time", 2)])?;
            parts.extend([
                TemplatePart::Text(before.to_owned()),
                [TemplatePart::View, TemplatePart::Index, TemplatePart::Time][placeholder].clone(),
            ]);
            rest = after;
        }
        parts.push(TemplatePart::Text(rest.to_owned()));
        Ok(Self { base: PathBuf::new(), parts })
    }

    pub fn relative_to(self, dir: &Path) -> Self {
        Self { base: dir.join(self.base), ..self }
    }

    pub fn has(&self, part: &TemplatePart) -> bool {
        self.parts.contains(part)
    }

    /// Returns true if the name changes from frame to frame.
    pub fn is_sequence(&self) -> bool {
        self.has(&TemplatePart::Index) || self.has(&TemplatePart::Time)
    }

    /// Returns the name for a frame, given its time in milliseconds since 1970.
    pub fn path(&self, view: &str, index: u64, millisecond: i64) -> PathBuf {
        self.fill(view, &format!("{index:0INDEX_DIGITS$}"), &utc(millisecond))
    }

    /// Returns the name with its placeholders left in, for messages.
    pub fn with_placeholders(&self) -> PathBuf {
        self.fill("{view}", "{n}", "{time}")
    }

    /// Returns patterns that match every name that a view's files can get, one for each width of `{n}`.
    pub fn patterns(&self, view: &str) -> impl Iterator<Item = PathBuf> {
        let digit = ANY_DIGIT.to_string();
        let time = utc(0).replace(|c: char| c.is_ascii_digit(), &digit);
        let max_digits = if self.has(&TemplatePart::Index) { MAX_INDEX_DIGITS } else { INDEX_DIGITS };
        (INDEX_DIGITS..=max_digits).map(move |digits| self.fill(view, &digit.repeat(digits), &time))
    }

    /// Returns the deepest folder that holds all of a view's files, or `None` for a pipe or a device.
    pub fn folder(&self, view: &str) -> Option<PathBuf> {
        let pattern = self.patterns(view).next().filter(|pattern| !is_special(pattern))?;
        pattern.ancestors().skip(1).find(|folder| !folder.to_string_lossy().contains(ANY_DIGIT)).map(Path::to_owned)
    }

    /// Returns the highest `{n}` among the existing names in a view's folder.
    pub fn highest_index(&self, view: &str) -> Option<u64> {
        // This byte marks the digits of `{n}` in a pattern, as `ANY_DIGIT` marks those of `{time}`.
        const INDEX_DIGIT: u8 = 1;
        let (folder, time) = (self.folder(view)?, utc(0).replace(|c: char| c.is_ascii_digit(), &ANY_DIGIT.to_string()));
        let pattern = |digits| {
            let path = self.fill(view, &char::from(INDEX_DIGIT).to_string().repeat(digits), &time);
            Some((path.strip_prefix(&folder).ok()?.iter().next()?.as_encoded_bytes().to_vec(), digits))
        };
        let patterns: Vec<_> = (INDEX_DIGITS..=MAX_INDEX_DIGITS).filter_map(pattern).collect();
        let index = |name: OsString| {
            let (pattern, digits) = patterns.iter().find(|(pattern, _)| pattern.len() == name.len())?;
            let pairs = pattern.iter().zip(name.as_encoded_bytes());
            let fits =
                pairs.clone().all(|(&wanted, got)| wanted == *got || (wanted <= INDEX_DIGIT && got.is_ascii_digit()));
            let index = pairs.filter(|(wanted, _)| **wanted == INDEX_DIGIT).take(*digits);
            fits.then(|| index.fold(0, |sum, (_, digit)| sum * 10 + u64::from(digit - b'0')))
        };
        fs::read_dir(Path::new(".").join(&folder)).ok()?.flatten().filter_map(|entry| index(entry.file_name())).max()
    }

    fn fill(&self, view: &str, index: &str, time: &str) -> PathBuf {
        let texts = self.parts.iter().map(|part| match part {
            TemplatePart::Text(text) => text,
            TemplatePart::View => view,
            TemplatePart::Index => index,
            TemplatePart::Time => time,
        });
        self.base.join(texts.collect::<String>())
    }
}

/// Finds a counter in ffmpeg's style, such as `%d` or `%04d`. Taken literally, it would make every frame replace the
/// one before.
fn printf_counter(text: &str) -> Option<&str> {
    text.match_indices('%').find_map(|(at, _)| {
        let rest = &text[at + 1..];
        let rest = rest.strip_prefix('0').map_or(rest, |width| width.trim_start_matches(|c: char| c.is_ascii_digit()));
        let after = rest.strip_prefix('d').filter(|after| !after.starts_with(char::is_alphanumeric))?;
        Some(&text[at..text.len() - after.len()])
    })
}

/// Formats a time in ISO 8601's basic form, which sorts by time and has no colon for FAT to refuse.
fn utc(millisecond: i64) -> String {
    let time = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(millisecond).unwrap_or_default());
    let (date, clock) = ((time.year(), time.month(), time.day()), (time.hour(), time.minute(), time.second()));
    format!(
        "{:04}{:02}{:02}T{:02}{:02}{:02}.{:03}Z",
        date.0,
        date.1,
        date.2,
        clock.0,
        clock.1,
        clock.2,
        time.millisecond()
    )
}
