//! Prints keys and values as YAML, JSON or XML, in the subset of each that OpenCV's FileStorage reads too.

pub type Entries = Vec<(String, Entry)>;

#[derive(Clone, Debug)]
pub enum Entry {
    /// A word that needs no quotes or escapes.
    Word(&'static str),
    Whole(u32),
    Number(f64),
    Wholes(Vec<u32>),
    Numbers(Vec<f64>),
    /// A matrix with this many rows.
    Matrix(usize, Vec<f64>),
    Group(Entries),
}

pub fn entries<const N: usize>(pairs: [(&str, Entry); N]) -> Entries {
    pairs.into_iter().map(|(key, entry)| (key.to_owned(), entry)).collect()
}

/// Prints all of a number's digits. YAML 1.1 takes it for a word unless it has a point, and a sign in its exponent.
fn decimal(value: f64) -> String {
    let text = format!("{:?}", value + 0.0);
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    let (point, sign) =
        (if digits.contains('.') { "" } else { ".0" }, if exponent.starts_with('-') { "" } else { "+" });
    format!("{digits}{point}e{sign}{exponent}")
}

/// An entry, reduced to what every syntax has.
enum Printed {
    Word(&'static str),
    Number(String),
    List(Vec<String>),
    Keys { entries: Entries, is_matrix: bool },
}

impl Entry {
    fn printed(&self) -> Printed {
        match self {
            Self::Word(word) => Printed::Word(word),
            Self::Whole(value) => Printed::Number(value.to_string()),
            Self::Number(value) => Printed::Number(decimal(*value)),
            Self::Wholes(values) => Printed::List(values.iter().map(u32::to_string).collect()),
            Self::Numbers(values) => Printed::List(values.iter().copied().map(decimal).collect()),
            Self::Matrix(rows, values) => {
                let [rows, cols] = [*rows, values.len() / rows].map(|side| Self::Whole(side as u32));
                let data = Self::Numbers(values.clone());
                let entries = entries([("rows", rows), ("cols", cols), ("dt", Self::Word("d")), ("data", data)]);
                Printed::Keys { entries, is_matrix: true }
            }
            Self::Group(entries) => Printed::Keys { entries: entries.clone(), is_matrix: false },
        }
    }
}

/// OpenCV needs a `%YAML` line. Its own `%YAML:1.0` and `!!opencv-matrix` would stop other parsers, so neither is used.
pub fn yaml(entries: &Entries) -> String {
    fn lines(entries: &Entries, margin: &str) -> String {
        let line = |(key, entry): &(String, Entry)| match entry.printed() {
            Printed::Word(word) => format!("{margin}{key}: {word}\n"),
            Printed::Number(number) => format!("{margin}{key}: {number}\n"),
            Printed::List(items) => format!("{margin}{key}: [{}]\n", items.join(", ")),
            Printed::Keys { entries, .. } => format!("{margin}{key}:\n{}", lines(&entries, &format!("{margin}  "))),
        };
        entries.iter().map(line).collect()
    }
    format!("%YAML 1.1\n---\n{}", lines(entries, ""))
}

pub fn json(entries: &Entries) -> String {
    fn object(entries: &Entries, is_matrix: bool, margin: &str) -> String {
        let inner = format!("{margin}  ");
        let value = |entry: &Entry| match entry.printed() {
            Printed::Word(word) => format!("\"{word}\""),
            Printed::Number(number) => number,
            Printed::List(items) => format!("[{}]", items.join(", ")),
            Printed::Keys { entries, is_matrix } => object(&entries, is_matrix, &inner),
        };
        let tag = is_matrix.then(|| format!("{inner}\"type_id\": \"opencv-matrix\""));
        let members = entries.iter().map(|(key, entry)| format!("{inner}\"{key}\": {}", value(entry)));
        format!("{{\n{}\n{margin}}}", tag.into_iter().chain(members).collect::<Vec<_>>().join(",\n"))
    }
    object(entries, false, "") + "\n"
}

pub fn xml(entries: &Entries) -> String {
    fn elements(entries: &Entries, margin: &str) -> String {
        let element = |(key, entry): &(String, Entry)| {
            let (tag, content) = match entry.printed() {
                Printed::Word(word) => ("", format!("\"{word}\"")),
                Printed::Number(number) => ("", number),
                Printed::List(items) => ("", items.join(" ")),
                Printed::Keys { entries, is_matrix } => (
                    if is_matrix { " type_id=\"opencv-matrix\"" } else { "" },
                    format!("\n{}{margin}", elements(&entries, &format!("{margin}  "))),
                ),
            };
            format!("{margin}<{key}{tag}>{content}</{key}>\n")
        };
        entries.iter().map(element).collect()
    }
    format!("<?xml version=\"1.0\"?>\n<opencv_storage>\n{}</opencv_storage>\n", elements(entries, ""))
}
