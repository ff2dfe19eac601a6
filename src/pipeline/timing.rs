//! Decides when things are due: frames that are thinned out or paced to a rate, and retries after a failure.

use std::time::{Duration, Instant};

/// Lowers the rate by leaving frames out. It keeps the first frame of each period, so that the rate does not drift.
#[derive(Debug)]
pub struct FrameDecimator {
    fps: f64,
    /// Half of a source frame's duration, in seconds. It is added to each timestamp, so that jitter cannot move a frame
    /// into the neighbouring output period.
    slack: f64,
    first: Option<f64>,
    last_period: f64,
}

impl FrameDecimator {
    pub fn new(fps: f64, source_fps: f64) -> Self {
        Self { fps, slack: 0.5 / source_fps.max(fps), first: None, last_period: -1.0 }
    }

    pub fn keeps(&mut self, seconds: f64) -> bool {
        let elapsed = seconds - *self.first.get_or_insert(seconds);
        let period = ((elapsed + self.slack) * self.fps).floor();
        period > std::mem::replace(&mut self.last_period, period)
    }
}

/// Holds a source that could go faster to the times of its frames.
#[derive(Debug, Default)]
pub struct Pacer {
    last: Option<Instant>,
}

impl Pacer {
    /// Returns when the frame that is ready `now` may go, which is `seconds` after the one before. A short delay is made
    /// up for, but a long one is not, since that would cause a burst.
    pub fn due(&mut self, now: Instant, seconds: f64) -> Instant {
        let step = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let is_recent = |next: &Instant| now.saturating_duration_since(*next) <= step.max(Duration::from_millis(20));
        *self.last.insert(self.last.and_then(|last| last.checked_add(step)).filter(is_recent).unwrap_or(now))
    }
}

/// Spaces out retries. The delay doubles with each failure, up to a limit.
#[derive(Debug)]
pub struct Backoff {
    first_delay: Duration,
    max_delay: Duration,
    next_delay: Duration,
    retry_at: Instant,
}

impl Backoff {
    pub fn new(first_delay: Duration, max_delay: Duration) -> Self {
        Self { first_delay, max_delay, next_delay: first_delay, retry_at: Instant::now() }
    }

    pub fn fail(&mut self) {
        self.retry_at = Instant::now() + self.next_delay;
        self.next_delay = (self.next_delay * 2).min(self.max_delay);
    }

    pub fn reset(&mut self) {
        self.next_delay = self.first_delay;
    }

    pub fn is_waiting(&self) -> bool {
        Instant::now() < self.retry_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_holds_the_rate_through_six_milliseconds_of_jitter() {
        let mut random = fastrand::Rng::with_seed(1);
        for (fps, expected) in [(0.5, 50), (10.0, 1000), (25.0, 2500), (30.0, 3000), (60.0, 3000)] {
            let mut decimator = FrameDecimator::new(fps, 30.0);
            let kept =
                (0..3000).filter(|&index| decimator.keeps(f64::from(index) / 30.0 + random.f64() * 0.006)).count();
            assert_eq!(kept, expected, "{fps}");
        }
    }

    #[test]
    fn pacing_neither_drifts_nor_bursts() {
        let (start, mut pacer) = (Instant::now(), Pacer::default());
        let due = [0, 10, 510, 520, 5000, 5001]
            .map(|ms| (pacer.due(start + Duration::from_millis(ms), 0.25) - start).as_millis());
        assert_eq!(due, [0, 250, 500, 750, 5000, 5250]);
    }
}
