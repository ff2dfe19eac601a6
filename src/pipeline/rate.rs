//! Measures the frame rate, since cameras often state none or a wrong one, and a file's may vary.

use crate::capture::ASSUMED_FPS;
use crate::media::h264::encoder::is_similar_rate;

/// The rate is measured over at least this many seconds. The margin keeps jitter from adding a frame to the window.
const WINDOW: f64 = 0.95;

/// Gives the stated rate for as long as the frames roughly keep to it, and otherwise the measured one. The result changes
/// rarely, since each change restarts an encoder child.
#[derive(Default)]
pub struct RateEstimator {
    /// The rate that the source stated last. A new statement is believed.
    stated: Option<f64>,
    measured: Option<f64>,
    /// The time of the window's first frame, and the number of frames since then.
    window: Option<(f64, u32)>,
    /// The rate of the window before, if it differed from the rate in use.
    doubt: Option<f64>,
}

impl RateEstimator {
    /// Counts a frame, and returns the rate. A live rate must differ in two windows in a row, since a stall on the
    /// network spoils one.
    pub fn update(&mut self, seconds: f64, stated: Option<f64>, is_live: bool) -> Option<f64> {
        if stated.is_some() && stated != self.stated {
            *self = Self { stated, ..Self::default() };
        }
        let (start, frames) = self.window.map_or((seconds, 0), |(start, frames)| (start, frames + 1));
        self.window = Some((start.min(seconds), frames));
        let current = self.measured.or(self.stated);
        if seconds - start < WINDOW {
            return current;
        }
        let rate = f64::from(frames) / (seconds - start);
        let is_confirmed = self.doubt.is_some_and(|earlier| is_similar_rate(earlier, rate)) || (!is_live && frames > 1);
        let differs = current.is_none_or(|current| !is_similar_rate(current, rate));
        (self.window, self.doubt) = (Some((seconds, 0)), differs.then_some(rate));
        if current.is_none() {
            // An assumed rate that proves right is kept, so that a header written with it stays true.
            self.measured = Some(if is_similar_rate(ASSUMED_FPS, rate) { ASSUMED_FPS } else { rate });
        } else if differs && is_confirmed {
            self.measured = self.stated.filter(|stated| is_similar_rate(*stated, rate)).or(Some(rate));
        }
        self.measured.or(self.stated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the different rates that are given for frames with these runs of (count, interval).
    fn rates(stated: Option<f64>, is_live: bool, runs: &[(usize, f64)]) -> Vec<Option<f64>> {
        let (mut estimator, mut time) = (RateEstimator::default(), 0.0);
        let intervals = runs.iter().flat_map(|&(count, interval)| std::iter::repeat_n(interval, count));
        let mut rates: Vec<_> = intervals
            .map(|interval| {
                time += interval;
                estimator.update(time, stated, is_live).map(f64::round)
            })
            .collect();
        rates.dedup();
        rates
    }

    #[test]
    fn a_missing_or_wrong_rate_is_measured_and_a_stall_or_a_pause_changes_nothing() {
        assert_eq!(rates(None, true, &[(20, 0.5)]), [None, Some(2.0)]);
        assert_eq!(rates(Some(30.0), true, &[(9, 1.0), (200, 1.0 / 29.0)]), [Some(30.0), Some(1.0), Some(30.0)]);
        assert_eq!(rates(Some(25.0), true, &[(60, 0.04), (1, 2.0), (49, 0.0), (100, 0.04)]), [Some(25.0)]);
        assert_eq!(rates(Some(25.0), false, &[(25, 0.04), (1, 60.0), (100, 0.04)]), [Some(25.0)]);
        assert_eq!(rates(Some(25.0), false, &[(49, 0.04), (20, 0.2)]), [Some(25.0), Some(5.0)]);
    }
}
