//! Parses numbers, frame rates and durations in the forms that people type.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::words::unquoted;
use crate::base::error::{Error, Result};

/// The range of valid frame rates, in frames a second.
pub const RATES: RangeInclusive<f64> = 1e-6..=1e6;

/// Parses a finite number, which may have spaces or quotes around it.
pub fn number(text: &str) -> Result<f64> {
    // Web pages and word processors turn a hyphen into a minus sign.
    let plain = text.trim().trim_matches(['"', '\'']).replace('−', "-");
    match plain.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(Error::invalid(format!("`{text:.80}` is not a finite number"))),
        Err(_) if plain.replacen(',', ".", 1).parse::<f64>().is_ok() => {
            Err(Error::invalid(format!("`{text:.80}` has a comma; write a decimal point and no thousands separator")))
        }
        Err(_) => Err(Error::invalid(format!("`{text:.80}` is not a number"))),
    }
}

/// Parses an integer within `range`. It accepts `30.0`, but refuses `30.000`, which may mean thirty thousand.
pub fn integer(text: &str, range: RangeInclusive<i64>) -> Result<i64> {
    let (min, max) = range.into_inner();
    match number(text)? {
        _ if unquoted(text.trim()).ends_with(".000") => {
            Err(Error::invalid(format!("`{text:.80}` may mean thousands; write it with no point")))
        }
        value if value.fract() == 0.0 && (min as f64..=max as f64).contains(&value) => Ok(value as i64),
        _ => Err(Error::invalid(format!("`{text:.80}` must be a whole number from {min} to {max}"))),
    }
}

/// Parses a frame rate, written as a number or as a ratio such as `30000/1001`.
pub fn rate(text: &str, range: RangeInclusive<f64>) -> Result<f64> {
    let (frames, seconds) = text.split_once('/').unwrap_or((text, "1"));
    match (number(frames)?, number(seconds)?) {
        (frames, seconds) if seconds > 0.0 && range.contains(&(frames / seconds)) => Ok(frames / seconds),
        _ => Err(Error::invalid(format!(
            "`{text:.80}` must be above 0: from {} to {} frames a second",
            range.start(),
            range.end()
        ))),
    }
}

/// Splits text such as `5min` into its number and its unit. The unit is in lower case, and may be empty.
pub fn quantity(text: &str) -> Result<(f64, String)> {
    let text = unquoted(text.trim());
    match text.trim_end_matches(char::is_alphabetic) {
        digits if digits.contains(char::is_numeric) => Ok((number(digits)?, text[digits.len()..].to_lowercase())),
        _ => Ok((number(text)?, String::new())),
    }
}

/// Parses a length such as `2.5`, `250cm` or `8ft`, and returns metres. A bare number and `range` are in metres.
pub fn metres(text: &str, range: RangeInclusive<f64>) -> Result<f64> {
    const UNITS: [(&str, f64); 5] = [("", 1000.0), ("m", 1000.0), ("cm", 10.0), ("mm", 1.0), ("ft", 304.8)];
    let (count, unit) = quantity(text)?;
    let in_metres = |millimetres: f64| if millimetres == 1000.0 { count } else { count * millimetres / 1000.0 };
    match UNITS.iter().find(|(name, _)| *name == unit).map(|(_, millimetres)| in_metres(*millimetres)) {
        Some(metres) if range.contains(&metres) => Ok(metres),
        Some(_) => {
            Err(Error::invalid(format!("`{text:.80}` must be from {} to {} metres", range.start(), range.end())))
        }
        None => Err(Error::invalid(format!("`{text:.80}` has no plain unit of length; write 2.5m, 250cm or 8ft"))),
    }
}

/// Parses a duration such as `90`, `500ms` or `7d`. A bare number and `range` are in seconds.
pub fn duration(text: &str, range: RangeInclusive<f64>) -> Result<Duration> {
    // `m` is left out, since it may be meant as months.
    const UNITS: [(&str, f64); 6] = [("", 1.0), ("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let (count, unit) = quantity(text)?;
    match UNITS.iter().find(|(name, _)| *name == unit).map(|(_, seconds)| count * seconds) {
        Some(seconds) if range.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        Some(_) => {
            Err(Error::invalid(format!("`{text:.80}` must be from {} to {} seconds", range.start(), range.end())))
        }
        None => Err(Error::invalid(format!("`{text:.80}` has no plain unit of time; write 30s, 5min, 12h or 7d"))),
    }
}
