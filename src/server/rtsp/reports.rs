//! Decides when a session's sender reports are due.

use std::time::Duration;

use tokio::time::Instant;

use crate::media::h264::FrameMeta;

/// The first report comes before any packet. MediaMTX ignores such a one, so the next follow soon, at doubling intervals.
const FIRST_INTERVAL: Duration = Duration::from_millis(25);
const MAX_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ReportSchedule {
    /// When the latest report was sent, and whether its picture showed the camera's frame.
    latest: Option<(Instant, bool)>,
    interval: Duration,
}

impl ReportSchedule {
    /// Returns whether a report goes before this picture. A camera that has come back has a new clock, so it gets one.
    pub fn is_due(&mut self, picture: &FrameMeta) -> bool {
        if self.latest.is_some_and(|(sent, had_signal)| had_signal == picture.signal && sent.elapsed() < self.interval)
        {
            return false;
        }
        self.latest = Some((Instant::now(), picture.signal));
        self.interval = (self.interval * 2).clamp(FIRST_INTERVAL, MAX_INTERVAL);
        true
    }
}
