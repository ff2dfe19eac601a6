//! Reads and writes the times and durations of XML Schema.

use std::time::{Duration, SystemTime};

use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp, civil};

use crate::base::error::{Error, Result};

pub fn now() -> Timestamp {
    let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    after(Timestamp::UNIX_EPOCH, since_1970)
}

pub fn after(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Writes a time in UTC, in whole seconds, which is the form that all recorders read.
pub fn written(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Parses a time. One without a zone is taken as UTC.
pub fn date_time(text: &str) -> Result<Timestamp> {
    let without_zone = |_| text.parse::<civil::DateTime>().and_then(|time| Offset::UTC.to_timestamp(time));
    let time = text.parse().or_else(without_zone);
    time.map_err(|_| Error::invalid(format!("`{text:.80}` is not a time, as in 2027-01-31T12:00:00Z")))
}

/// Parses a duration that is not negative. Some clients write every unit, so zero years and months are taken too.
pub fn duration(text: &str) -> Result<Duration> {
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|signed| Duration::try_from(signed).ok());
    duration.ok_or_else(|| Error::invalid(format!("`{text:.80}` is not a duration, as in PT10S")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_clients_write_them() {
        for text in ["PT90S", "PT1M30S", "PT90.000S", "P0Y0M0DT0H1M30.000S", "PT00H01M30S"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert!(["", "90", "-PT1S", "P1M", "PT99999999999999999999S"].iter().all(|text| duration(text).is_err()));
        for text in ["2027-01-31T12:00:00Z", "2027-01-31T12:00:00.1234567", "2027-01-31T13:00:00+01:00"] {
            assert_eq!(date_time(text).map(written).as_deref(), Ok("2027-01-31T12:00:00Z"), "{text}");
        }
    }
}
