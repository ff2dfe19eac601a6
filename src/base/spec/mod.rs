//! Parses specs: the `value,key=value` syntax of inputs, lenses, mounts, views and outputs.

pub mod json;
mod numbers;
mod words;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Component, Path};
use std::str::FromStr;

pub use numbers::{RATES, duration, integer, metres, number, quantity, rate};
use words::QUOTES;
pub use words::{SWITCH, choose, name_of, nearest, unknown, unquoted};

use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_KEYS, MAX_VALUE_BYTES};

/// A key's value, with the type that it has in TOML and JSON.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Text(String),
    Number(f64),
    Switch(bool),
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Switch(on) => on.fmt(f),
        }
    }
}

/// A parsed spec. Its user takes the keys that it knows, and `finish` refuses what is left.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    /// The text before the first pair. It is empty if the spec starts with a pair.
    pub value: String,
    pairs: Vec<(String, String)>,
    /// The keys that have been asked for, which the error for an unknown key lists.
    known: Vec<&'static str>,
    /// That error leaves these out.
    unadvised: &'static [&'static str],
}

impl Spec {
    /// Parses a spec whose value is a word.
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once(',').unwrap_or((text, "")) {
            (first, _) if first.contains('=') => Self::with_pairs("", text),
            (value, pairs) => Self::with_pairs(value.trim(), pairs),
        }
    }

    /// Parses a spec whose value may be a path or a URL. A path that exists is taken whole, commas
    /// included; otherwise the value runs up to the first `,key=`.
    pub fn parse_path(text: &str) -> Result<Self> {
        check_length(text)?;
        let commas = || text.match_indices(',').map(|(at, _)| at);
        let starts_pair = |&at: &usize| text[at + 1..].split_once('=').is_some_and(|(key, _)| is_key(key.trim()));
        let exists = |&end: &usize| Path::new(&text[..end]).exists();
        let ends = || commas().filter(starts_pair).chain([text.len()]);
        match ends().rev().find(exists) {
            Some(end) => Self::with_pairs(&text[..end], &text[end..]),
            None => {
                let end = ends().next().unwrap_or(text.len());
                Self::with_pairs(text[..end].trim(), &text[end..])
            }
        }
    }

    /// Builds a spec from pairs that are already split, as in a TOML table or a JSON object.
    pub fn from_pairs(value: &str, pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut spec = Self { value: value.to_owned(), ..Self::default() };
        for (key, value) in pairs {
            let key = key.trim().to_lowercase();
            if spec.pairs.len() == MAX_KEYS {
                return Err(Error::invalid(format!("there are too many keys; the limit is {MAX_KEYS}")));
            }
            if spec.pairs.iter().any(|(earlier, _)| *earlier == key) {
                return Err(Error::invalid(format!("`{key:.80}` is given twice; keep one")));
            }
            spec.pairs.push((key, value.trim().to_owned()));
        }
        Ok(spec)
    }

    /// Parses the comma-separated pairs in `text`.
    fn with_pairs(value: &str, text: &str) -> Result<Self> {
        let mut pairs: Vec<(String, String)> = Vec::new();
        let mut rest = text;
        while !rest.is_empty() && pairs.len() <= MAX_KEYS {
            let part;
            (part, rest) = split_first_pair(rest);
            if part.is_empty() {
                continue;
            }
            match (part.split_once('='), pairs.last()) {
                (Some((key, value)), _) => pairs.push((key.to_owned(), unquoted(value.trim()).to_owned())),
                (None, Some((key, first))) if number(first).is_ok() && part.starts_with(char::is_numeric) => {
                    let typed = format!("`{key:.80}={first:.80},{part:.80}`");
                    return Err(Error::invalid(match is_size_key(key) {
                        true => format!("{typed} has a comma; write WIDTHxHEIGHT, as in 1920x1080"),
                        false => format!("{typed} looks like a decimal comma; write {key:.80}={first:.80}.{part:.80}"),
                    }));
                }
                (None, _) => return Err(Error::invalid(format!("`{part:.80}` has no value; write it as NAME=VALUE"))),
            }
        }
        Self::from_pairs(value, pairs)
    }

    /// Removes a key from the spec, and returns its value.
    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.known.push(key);
        let at = self.pairs.iter().position(|(given, _)| given == key)?;
        Some(self.pairs.remove(at).1)
    }

    /// Takes a key and parses its value with `reader`. An error is prefixed with the key.
    pub fn read<T>(&mut self, key: &'static str, reader: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.text(key).map(|text| reader(&text).map_err(|error| error.about(key))).transpose()
    }

    pub fn parsed<T: FromStr<Err = Error>>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.read(key, str::parse)
    }

    /// Takes a key whose value is a finite number.
    pub fn number(&mut self, key: &'static str) -> Result<Option<f64>> {
        self.read(key, number)
    }

    /// Takes the key `fps`, whose value is a frame rate within `range`.
    pub fn fps(&mut self, range: RangeInclusive<f64>) -> Result<Option<f64>> {
        self.read("fps", |text| rate(text, range))
    }

    /// Takes a key whose value is a finite number above zero.
    pub fn positive(&mut self, key: &'static str) -> Result<Option<f64>> {
        match self.number(key)? {
            Some(value) if value <= 0.0 => Err(Error::invalid(format!("{key}: {value} must be above 0"))),
            value => Ok(value),
        }
    }

    /// Takes a key whose value is one of the words in `choices`.
    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.text(key).map(|text| choose(key, &text, choices)).transpose()
    }

    /// Takes every key of a pattern such as `ctrl.NAME`, and returns the names with their values, in order.
    pub fn family(&mut self, pattern: &'static str) -> Vec<(String, String)> {
        self.known.push(pattern);
        let prefix = pattern.trim_end_matches("NAME");
        let members = self.pairs.extract_if(.., |(key, _)| key.starts_with(prefix));
        members.map(|(key, value)| (key[prefix.len()..].to_owned(), value)).collect()
    }

    /// Returns the pairs that have not been taken.
    pub fn into_pairs(self) -> Vec<(String, String)> {
        self.pairs
    }

    /// Keeps keys that the caller would refuse out of the advice about an unknown key.
    #[must_use]
    pub fn without_advice_on(self, unadvised: &'static [&'static str]) -> Self {
        Self { unadvised, ..self }
    }

    /// Fails if a key has not been taken, and suggests the nearest known one.
    pub fn finish(self) -> Result<()> {
        match self.pairs.first() {
            Some((key, _)) => {
                Err(unknown("key", key, self.known.iter().copied().filter(|key| !self.unadvised.contains(key))))
            }
            None => Ok(()),
        }
    }
}

/// Splits at the first comma that is not inside a value's quotes or brackets, or inside a formula's braces.
fn split_first_pair(text: &str) -> (&str, &str) {
    let mut from = text.find([',', '=']).unwrap_or(text.len());
    let is_formula = ["map", "color"].iter().any(|key| text[..from].trim().eq_ignore_ascii_case(key));
    let has_blocks = is_formula && text.contains('}');
    let value = text[from..].strip_prefix('=').unwrap_or_default().trim_start();
    if let Some(len) = QUOTES.iter().find_map(|&quote| value.strip_prefix(quote)?.find(quote)) {
        from = text.len() - value.len() + len + 2;
    }
    let mut open = 0usize;
    let end = text[from..].find(|letter| {
        match letter {
            '(' | '[' => open += 1,
            ')' | ']' => open = open.saturating_sub(1),
            '{' if has_blocks => open += 1,
            '}' if has_blocks => open = open.saturating_sub(1),
            _ => {}
        }
        letter == ',' && open == 0
    });
    end.map_or((text.trim(), ""), |end| (text[..from + end].trim(), &text[from + end + 1..]))
}

/// Returns whether a path starts with a drive or a share, as only on Windows it can. `D://clips` is then no URL.
pub fn has_drive(text: &str) -> bool {
    matches!(Path::new(text.trim_start()).components().next(), Some(Component::Prefix(_)))
}

/// Returns whether a key's value is a width and a height.
pub fn is_size_key(key: &str) -> bool {
    ["size", "sub"].iter().any(|known| key.trim().eq_ignore_ascii_case(known))
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// Refuses a value longer than `MAX_VALUE_BYTES`. It is called first, since some parsers are slow on long text.
pub fn check_length(text: &str) -> Result<()> {
    match text.len() {
        len if len > MAX_VALUE_BYTES => {
            Err(Error::invalid(format!("a value of {len} bytes is too long; the limit is {MAX_VALUE_BYTES}")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_in_any_case_and_spacing() {
        let mut spec = Spec::parse("kb, FX = 3.5 ,k1=−2,").unwrap();
        assert_eq!(spec.value, "kb");
        assert_eq!((spec.number("fx"), spec.number("k1")), (Ok(Some(3.5)), Ok(Some(-2.0))));
        assert_eq!(spec.finish(), Ok(()));
    }

    #[test]
    fn brackets_and_quotes_keep_a_value_whole() {
        let mut spec = Spec::parse("a=f(x, g(y,z)) == 1,b= 'k=1, (' ,c=it's,d=f(1,e=2").unwrap();
        let values = ["a", "b", "c", "d"].map(|key| spec.text(key).unwrap());
        assert_eq!(values, ["f(x, g(y,z)) == 1", "k=1, (", "it's", "f(1,e=2"]);
    }

    #[test]
    fn an_unknown_key_names_the_nearest() {
        let mut spec = Spec::parse("ptich=3").unwrap();
        assert_eq!((spec.text("yaw"), spec.text("pitch")), (None, None));
        assert!(spec.finish().unwrap_err().to_string().contains("did you mean `pitch`"));
    }

    #[test]
    fn ambiguous_text_is_named() {
        assert!(Spec::parse("yaw=1,5").unwrap_err().to_string().contains("yaw=1.5"));
        assert!(Spec::parse("yaw=1,yaw=2").unwrap_err().to_string().contains("twice"));
        assert!(Spec::parse("segment=1,5min").unwrap_err().to_string().contains("segment=1.5min"));
        assert!(Spec::parse("size=640,480").unwrap_err().to_string().contains("WIDTHxHEIGHT"));
        assert!(integer("1.000", 1..=9999).unwrap_err().to_string().contains("thousands"));
        assert!(number("nan").is_err() && number("-inf").is_err());
    }

    #[test]
    fn a_time_has_one_grammar() {
        for text in ["90", "'90.0'", "90 S", "1.5min", "0.025h", "9e4ms"] {
            assert_eq!(duration(text, 0.0..=99.0).map(|time| time.as_millis()), Ok(90_000), "{text}");
        }
        assert!(["1m", "1M", "2min", "nan", "s"].iter().all(|text| duration(text, 0.0..=99.0).is_err()));
    }

    #[test]
    fn a_path_that_exists_is_taken_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = format!("{}/a,b=c.jpg", folder.path().display());
        std::fs::write(&path, "").unwrap();
        assert_eq!(Spec::parse_path(&path).unwrap().value, path);
        let mut spec = Spec::parse_path(&format!("{path},fps=2")).unwrap();
        assert_eq!((spec.value.clone(), spec.number("fps")), (path, Ok(Some(2.0))));
        assert_eq!(Spec::parse_path("new/a,b.jpg,view=x").unwrap().value, "new/a,b.jpg");
    }
}
