//! Reads the TOML settings file into a layer, and tolerates the slips that can mean only one thing.

use std::path::Path;

use toml::{Table, Value};

use super::layer::{KEYS, LIST_KEYS, Layer, Origin, Presets, ViewTable};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_PRESETS, MAX_SETTINGS_BYTES, MAX_VIEWS};
use crate::base::spec::{Spec, check_length, is_size_key, unknown};
use crate::base::text;
use crate::base::url::redact;
use crate::optics::mask::{Mask, check_new_mask};
use crate::optics::view::{PARAMETER_PREFIX, check_name, check_preset_name, read_preset};
use crate::os::IS_WINDOWS;

pub fn read(path: &Path) -> Result<Layer> {
    let bytes = read_bytes(path, "settings", MAX_SETTINGS_BYTES)?;
    parse(&bytes, path).map_err(|error| error.about(path.display()))
}

/// Reads a file of at most `limit` bytes. `kind` says in an error what sort of file it is.
pub(super) fn read_bytes(path: &Path, kind: &str, limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let bytes = text::read_at_most(path, limit).map_err(|error| {
        Error::invalid(format!("cannot read the {kind} file {name}: {error}; check the path and its owner"))
    })?;
    bytes.ok_or_else(|| Error::invalid(format!("{name} is too long for a {kind} file; the limit is {limit} bytes")))
}

pub(super) fn parse(bytes: &[u8], path: &Path) -> Result<Layer> {
    let text = repair(&decode(bytes)?);
    let mut table: Table = text.parse().map_err(|error| syntax_error(&text, &error))?;
    let setup = take(&mut table, "setup");
    let mut layer = read_table(table, path)?;
    if let Some(setup) = setup {
        put_setup(&mut layer, setup, path).map_err(|error| error.about("setup"))?;
    }
    Ok(layer)
}

/// Removes a key that may be written in any letter case, and leaves the others in their order.
fn take(table: &mut Table, key: &str) -> Option<Value> {
    let (written, value) = table.iter().find(|(written, _)| written.eq_ignore_ascii_case(key))?;
    let (written, value) = (written.clone(), value.clone());
    table.retain(|other, _| other != written);
    Some(value)
}

/// Lets the `[setup]` table, which the page writes, take the place of the same settings in the rest of the file. That is
/// how it can be pasted at the end of any file. A mask stays unless it has a namesake, since it is safer to hide too much.
fn put_setup(layer: &mut Layer, setup: Value, path: &Path) -> Result<()> {
    const ALLOWED: [&str; 4] = ["lens", "mount", "views", "masks"];
    let Value::Table(table) = setup else { return Err(Error::invalid("is a table, headed [setup]")) };
    if let Some(key) = table.keys().find(|key| !ALLOWED.contains(&key.to_lowercase().as_str())) {
        return Err(Error::invalid(format!(
            "`{key:.80}` does not belong in this table; move [setup] to the end of the file"
        )));
    }
    let (setup, mut replaced) = (read_table(table, path)?, Vec::new());
    for (key, value) in setup.values {
        replaced.extend(layer.values.insert(key, value).map(|_| key));
    }
    if !setup.views.is_empty() {
        replaced.extend(["layout", "view"].into_iter().filter(|key| layer.values.remove(key).is_some()));
        replaced.extend((!layer.views.is_empty()).then_some("views"));
        (layer.views, layer.presets) = (setup.views, setup.presets);
    }
    layer.masks.retain(|mask| setup.masks.iter().all(|new| !new.name.eq_ignore_ascii_case(&mask.name)));
    for mask in setup.masks {
        check_new_mask(&layer.masks, &mask.name)?;
        layer.masks.push(mask);
    }
    if !replaced.is_empty() {
        log::warn!("{}: [setup] replaces these, which you can delete: {}", path.display(), replaced.join(", "));
    }
    Ok(())
}

fn read_table(table: Table, path: &Path) -> Result<Layer> {
    let mut layer = Layer::new(Origin::File(path.to_owned()));
    for (written, value) in table {
        let word = written.trim().to_lowercase().replace('-', "_");
        match (KEYS.into_iter().find(|key| *key == word), value) {
            (None, value) if word == "views" => add_views(&mut layer, value)?,
            (None, value) if word == "masks" => add_masks(&mut layer.masks, value)?,
            (None, _) => return Err(unknown("key", &written, KEYS.into_iter().chain(["views", "masks"]))),
            (Some("view"), Value::Table(_)) => return Err(Error::invalid("a view's table is headed [views.NAME]")),
            (Some(key), value) => {
                let texts = match value {
                    Value::Array(items) if LIST_KEYS.contains(&key) => items.into_iter().map(scalar).collect(),
                    value => scalar(value).map(|text| vec![text]),
                };
                if layer.values.insert(key, texts.map_err(|error| error.about(key))?).is_some() {
                    return Err(Error::invalid(format!("`{key}` is given twice; keep one")));
                }
            }
        }
    }
    Ok(layer)
}

fn add_views(Layer { views, presets, .. }: &mut Layer, tables: Value) -> Result<()> {
    let not_a_table = || Error::invalid("views: each view is a table of its own, headed [views.NAME]");
    let Value::Table(tables) = tables else { return Err(not_a_table()) };
    if tables.len() > MAX_VIEWS {
        return Err(Error::invalid(format!("{} views are too many; the limit is {MAX_VIEWS}", tables.len())));
    }
    for (name, table) in tables {
        let Value::Table(mut table) = table else { return Err(not_a_table()) };
        check_name(&name).map_err(|error| error.about("views"))?;
        if views.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&name)) {
            return Err(Error::invalid(format!("two views are named `{name}`; give one another name")));
        }
        if let Some(given) = take(&mut table, "presets") {
            presets.push((
                name.clone(),
                read_presets(given).map_err(|error| error.about(format!("views.{name}.presets")))?,
            ));
        }
        let pairs = view_pairs(table).map_err(|error| error.about(format!("views.{name}")))?;
        views.push(ViewTable { name, pairs });
    }
    Ok(())
}

fn read_presets(tables: Value) -> Result<Presets> {
    let not_a_table =
        || Error::invalid("is a table with a line for each preset, as in door = { yaw = 30, pitch = -20 }");
    let Value::Table(tables) = tables else { return Err(not_a_table()) };
    if tables.len() > MAX_PRESETS {
        return Err(Error::invalid(format!("a view has at most {MAX_PRESETS} presets")));
    }
    let preset = |(name, keys): (String, Value)| {
        let Value::Table(keys) = keys else { return Err(not_a_table()) };
        check_preset_name(&name)?;
        view_pairs(keys).and_then(read_preset).map_err(|error| error.about(&name)).map(|keys| (name, keys))
    };
    tables.into_iter().map(preset).collect()
}

fn add_masks(masks: &mut Vec<Mask>, tables: Value) -> Result<()> {
    let not_a_table = || Error::invalid("masks: each mask is a table of its own, headed [masks.NAME]");
    let Value::Table(tables) = tables else { return Err(not_a_table()) };
    for (name, table) in tables {
        let Ok(serde_json::Value::Object(keys)) = serde_json::to_value(table) else { return Err(not_a_table()) };
        check_new_mask(masks, &name)?;
        masks.push(Mask::from_keys(&name, keys).map_err(|error| error.about(format!("masks.{name:.80}")))?);
    }
    Ok(())
}

/// Turns a view's table into text pairs. A size may be `[WIDTH, HEIGHT]`, and parameters may be a table of their own.
fn view_pairs(table: Table) -> Result<Vec<(String, String)>> {
    let pair = |(key, value): (String, Value)| match value.as_array().map(Vec::as_slice) {
        Some([width, height]) if is_size_key(&key) => {
            Ok((key, format!("{}x{}", scalar(width.clone())?, scalar(height.clone())?)))
        }
        _ => scalar(value).map_err(|error| error.about(&key)).map(|text| (key, text)),
    };
    let flatten_parameters = |(key, value): (String, Value)| match value {
        Value::Table(values) if ["param", "params"].contains(&key.to_lowercase().as_str()) => {
            values.into_iter().map(|(name, value)| (format!("{PARAMETER_PREFIX}{name}"), value)).collect()
        }
        value => vec![(key, value)],
    };
    Ok(Spec::from_pairs("", table.into_iter().flat_map(flatten_parameters).map(pair).collect::<Result<Vec<_>>>()?)?
        .into_pairs())
}

/// Turns a single value into text, so that `30`, `30.0` and `"30"` all go through the same parser as a flag.
fn scalar(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Table(_) => {
            Err(Error::invalid(format!("takes one value, written as for the flag, not a whole {}", value.type_str())))
        }
        other => Ok(other.to_string()),
    }
}

/// Decodes a text file, and refuses one that holds invalid bytes or NUL.
pub(super) fn decode(bytes: &[u8]) -> Result<String> {
    let text = text::decode(bytes);
    match text.lines().position(|line| line.contains(['\0', char::REPLACEMENT_CHARACTER])) {
        Some(at) => Err(Error::invalid(format!("line {} is not UTF-8 text; save the file as UTF-8", at + 1))),
        None => Ok(text),
    }
}

/// Quotes a bare value that TOML would refuse or misread, so that the setting's own parser judges it. TOML refuses
/// `True`, `NaN`, `−30`, `30000/1001`, `1920 X 1080` and `1,5`, and it reads `1.000` as 1 where 1000 may be meant.
fn quote_if_misread(word: &str) -> Option<String> {
    let is_switch = ["true", "false"].iter().any(|switch| word.eq_ignore_ascii_case(switch));
    let is_numeric = word.contains(|letter: char| letter.is_ascii_digit())
        && word.chars().all(|letter| letter.is_ascii_digit() || ".,/:xX×-− ".contains(letter));
    let is_misread = || word.ends_with(".000") || format!("a = {word}").parse::<Table>().is_err();
    let is_plain = word.len() < 64 && (is_switch || is_numeric || word.parse::<f64>().is_ok());
    (is_plain && is_misread()).then(|| format!("\"{}\"", word.to_lowercase()))
}

/// Repairs what TOML forbids although it can mean only one thing: pasted no-break spaces, and bare values.
fn repair(text: &str) -> String {
    let repair_line = |line: &str| match line.split_once('=') {
        Some((key, value)) if !key.contains(['"', '\'', '#']) => {
            let word = value.split('#').next().unwrap_or_default().trim();
            let repaired = match word.strip_prefix('[').and_then(|list| list.strip_suffix(']')?.split_once(',')) {
                // A token is never quoted for the user, since that would lower its case and drop what follows a `#`.
                _ if key.to_lowercase().contains("token") => None,
                Some((width, height)) if is_size_key(key) => {
                    quote_if_misread(&format!("{width} x{}", height.trim_end_matches([',', ' '])))
                }
                _ => quote_if_misread(word),
            };
            format!("{} = {}\n", key.trim(), repaired.as_deref().unwrap_or(value.trim()))
        }
        _ => format!("{}\n", line.trim()),
    };
    // Lines inside a multi-line string stay as they are. `open` holds the quotes that began the string.
    let mut open = None;
    let repair_outside_strings = |line: &str| {
        let was_open = open.is_some();
        if was_open || !line.trim_start().starts_with('#') {
            let is_odd =
                |quotes: &&str| open.is_none_or(|open| open == *quotes) && line.matches(quotes).count() % 2 == 1;
            open = open.xor(["\"\"\"", "'''"].into_iter().find(is_odd));
        }
        if was_open || open.is_some() { format!("{line}\n") } else { repair_line(line) }
    };
    text.lines().map(repair_outside_strings).collect()
}

/// Describes a TOML syntax error by its line, with secrets hidden and with advice for the usual mistakes.
fn syntax_error(text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let number = before.matches('\n').count();
    let line = text.lines().nth(number).filter(|line| check_length(line).is_ok()).unwrap_or("…");
    let line: String = redact(line).chars().take(120).collect();
    let value = line.split_once('=').map_or("", |(_, value)| value.split('#').next().unwrap_or_default().trim());
    let advice = if line.trim() == "[setup]" {
        "; delete the older [setup], with all its tables"
    } else if value.replacen(',', ".", 1).parse::<f64>().is_ok() && value.contains(',') {
        "; write a decimal point, not a comma"
    } else if value.starts_with('"') && value.contains('\\') {
        match IS_WINDOWS {
            true => "; a path with backslashes needs single quotes",
            false => "; a backslash needs single quotes, and paths here have forward slashes",
        }
    } else if !value.is_empty() && !value.starts_with(['"', '\'', '[', '{']) && value.parse::<f64>().is_err() {
        "; text goes in straight quotes, as in size = \"1920x1080\""
    } else {
        ""
    };
    // The line is cut off after the word `token`, since a secret may follow.
    let line = line.to_ascii_lowercase().find("token").map_or(line.clone(), |at| format!("{}token…", &line[..at]));
    Error::invalid(format!("line {}, `{line}`: {}{advice}", number + 1, error.message().trim().replace('\n', ": ")))
}
