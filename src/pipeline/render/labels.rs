//! Keeps the label of each view and sub-stream up to date with the frames' times.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::backend::label::{LabelImage, LabelPainter};
use crate::base::error::Result;
use crate::media::frame::Size;
use crate::media::picture::FrameInfo;
use crate::optics::view::Label;
use crate::pipeline::flow::Flow;
use crate::pipeline::state::scene::{SceneSnapshot, Subject};

/// The machine's time zone, from `TZ` or `/etc/localtime`.
static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    TimeZone::try_system().unwrap_or_else(|error| {
        log::info!("labels show the time in UTC, since the local time zone is unknown: {error}");
        TimeZone::UTC
    })
});

struct ShownLabel {
    subject: Subject,
    label: Label,
    size: Size,
    /// The time that the painter's image shows, in seconds since 1970.
    second: i64,
    painter: LabelPainter,
}

pub struct ViewLabels {
    shown: Vec<ShownLabel>,
    /// The input is a recording that a job reads at its own pace, so the clock says nothing about its frames.
    follows_recording: bool,
    /// The date at which that recording starts: its own, or else that of the run.
    recording_start: Option<SystemTime>,
    /// The present frame's time.
    time: SystemTime,
    /// This string is reused, so that a new second allocates nothing.
    text: String,
}

impl ViewLabels {
    pub fn new(flow: Flow) -> Self {
        let (follows_recording, time) = (!flow.live && !flow.is_service(), SystemTime::UNIX_EPOCH);
        Self { shown: Vec::new(), follows_recording, recording_start: None, time, text: String::new() }
    }

    pub fn start_frame(&mut self, frame: FrameInfo) {
        self.time = frame.captured.wall;
        if self.follows_recording {
            let position = Duration::try_from_secs_f64(frame.seconds).unwrap_or_default();
            self.recording_start = self.recording_start.or(self.time.checked_sub(position));
            self.time = self.recording_start.and_then(|start| start.checked_add(position)).unwrap_or(self.time);
        }
    }

    /// Forgets the labels that the scene no longer has.
    pub fn forget_changed(&mut self, snapshot: &SceneSnapshot) {
        self.shown.retain(|ShownLabel { subject, label, .. }| {
            snapshot.has(subject) && snapshot.view(subject).is_some_and(|view| view.label.as_ref() == Some(label))
        });
    }

    /// Returns the label as it appears on the present frame's picture of a subject.
    pub fn image(&mut self, subject: &Subject, label: &Label, size: Size) -> Result<Arc<LabelImage>> {
        self.shown.retain(|shown| shown.subject != *subject || (shown.size, &shown.label) == (size, label));
        let time = Timestamp::try_from(self.time).unwrap_or_default();
        let (second, view) = (time.as_second(), subject.view().unwrap_or_default());
        let shown = self.shown.iter_mut().find(|shown| shown.subject == *subject);
        if let Some(shown) = shown.as_ref().filter(|shown| shown.second == second) {
            return Ok(shown.painter.image().clone());
        }
        label.fill_in(view, fmt::from_fn(|f| write_time(f, time, &LOCAL_ZONE)), &mut self.text);
        if let Some(shown) = shown {
            shown.painter.set_text(&self.text)?;
            shown.second = second;
            return Ok(shown.painter.image().clone());
        }
        let painter = LabelPainter::new(&self.text, size)?;
        if painter.is_cut() {
            log::warn!("view {subject}: the label is cut short at {size}; shorten it, or make the picture larger");
        }
        let image = painter.image().clone();
        self.shown.push(ShownLabel { subject: subject.clone(), label: label.clone(), size, second, painter });
        Ok(image)
    }
}

/// Writes a time with its offset from UTC, which tells apart the two hours that the end of summer time gives one name.
fn write_time(f: &mut fmt::Formatter, time: Timestamp, zone: &TimeZone) -> fmt::Result {
    let offset = zone.to_offset(time);
    let (local, minutes) = (offset.to_datetime(time), offset.seconds().abs() / 60);
    write!(f, "{} {:.0} ", local.date(), local.time())?;
    match offset {
        Offset::UTC => f.write_str("UTC"),
        _ => write!(f, "{}{:02}:{:02}", if offset.is_negative() { '-' } else { '+' }, minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_states_its_offset_and_is_never_rounded_up() {
        for (zone, time, shown) in [
            ("UTC0", "2024-02-29T23:59:59.999Z", "2024-02-29 23:59:59 UTC"),
            ("CET-1CEST,M3.5.0,M10.5.0/3", "2024-10-27T00:30:00Z", "2024-10-27 02:30:00 +02:00"),
            ("CET-1CEST,M3.5.0,M10.5.0/3", "2024-10-27T01:30:00Z", "2024-10-27 02:30:00 +01:00"),
            ("NST3:30", "2025-01-01T00:00:00Z", "2024-12-31 20:30:00 -03:30"),
        ] {
            let (zone, time) = (TimeZone::posix(zone).unwrap(), time.parse().unwrap());
            assert_eq!(fmt::from_fn(|f| write_time(f, time, &zone)).to_string(), shown);
        }
    }
}
