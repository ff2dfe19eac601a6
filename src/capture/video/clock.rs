//! Turns a camera's timestamps into times that a recording can use.
//!
//! The camera's clock gives the spacing of the frames, which arrival times would blur. This machine's clock gives the
//! long-term rate, and bridges any jump in the camera's.

use std::collections::VecDeque;

/// A timestamp that leads its arrival by this many seconds more than the one before did is a jump.
const MAX_LEAP: f64 = 0.5;
/// Timestamps that differ by less than this stand still. ffmpeg counts in such steps when a camera's clock goes back.
const MIN_STEP: f64 = 0.001;
/// A frame that arrives no more than this much later than usual has not had a pause before it.
const MAX_JITTER: f64 = 0.25;
/// The rate is corrected after this many seconds, by the least delayed frame among them.
const WINDOW: f64 = 2.0;
/// An error is made up for over about this many seconds, and by no more than `MAX_CORRECTION` of the rate.
const SETTLING_TIME: f64 = 8.0;
const MAX_CORRECTION: f64 = 0.5;
/// A server's opening burst puts the times ahead of this machine's. That lead shrinks this slowly, which nobody can see.
const LEAD_DECAY: f64 = 0.001;
/// No codec reorders more pictures than this.
const REMEMBERED_STAMPS: usize = 17;

/// The picture with the highest timestamp so far.
#[derive(Clone, Copy)]
struct Anchor {
    stamp: f64,
    time: f64,
    arrival: f64,
}

pub struct CameraClock {
    /// The first picture gets at least this time.
    earliest: f64,
    /// Arrival times show the true rate only if nothing holds the reader back.
    follows_arrivals: bool,
    anchor: Option<Anchor>,
    recent_stamps: VecDeque<f64>,
    /// The latest regular step between two timestamps.
    period: Option<f64>,
    /// The seconds of our time for each second of the camera's.
    rate: f64,
    /// The start of the present window, and its least delay from a picture's time to its arrival.
    window: Option<(f64, f64)>,
    /// The least delay that is aimed for. It is negative after an opening burst.
    target_delay: Option<f64>,
}

impl CameraClock {
    pub fn new(earliest: f64, follows_arrivals: bool) -> Self {
        let recent_stamps = VecDeque::new();
        Self {
            earliest,
            follows_arrivals,
            anchor: None,
            recent_stamps,
            period: None,
            rate: 1.0,
            window: None,
            target_delay: None,
        }
    }

    /// Returns the time of a picture, given in decoding order. Up to `reorder_depth` earlier ones may be shown after it.
    pub fn place(&mut self, stamp: f64, arrival: f64, reorder_depth: u32) -> f64 {
        let later = self.recent_stamps.iter().filter(|recent| **recent > stamp).count();
        let is_reordered = (1..=reorder_depth as usize).contains(&later) && !self.recent_stamps.contains(&stamp);
        let time = match self.anchor {
            None if self.follows_arrivals => arrival.max(self.earliest),
            None => self.earliest,
            Some(anchor) if is_reordered && later < self.recent_stamps.len() => {
                self.remember(stamp);
                return anchor.time + (stamp - anchor.stamp) * self.rate;
            }
            Some(anchor) => anchor.time + self.step(anchor, stamp, arrival),
        };
        self.remember(stamp);
        self.anchor = Some(Anchor { stamp, time, arrival });
        if self.follows_arrivals {
            self.correct_rate(arrival, arrival - time);
        }
        time
    }

    /// Returns the time of any timestamp of this clock, such as one of the camera's sound, once a picture has come.
    pub fn time_of(&self, stamp: f64) -> Option<f64> {
        self.anchor.map(|anchor| anchor.time + (stamp - anchor.stamp) * self.rate)
    }

    pub fn latest(&self) -> Option<f64> {
        self.anchor.map(|anchor| anchor.time)
    }

    fn remember(&mut self, stamp: f64) {
        self.recent_stamps.push_front(stamp);
        self.recent_stamps.truncate(REMEMBERED_STAMPS);
    }

    fn step(&mut self, anchor: Anchor, stamp: f64, arrival: f64) -> f64 {
        let (step, waited) = (stamp - anchor.stamp, arrival - anchor.arrival);
        // Frames that were held up on the way also come faster than their timestamps, but are not ahead of the clock.
        let is_early = !self.follows_arrivals || anchor.time + step > arrival + MAX_LEAP;
        let leaps = is_early && step > waited + MAX_LEAP + self.period.map_or(1.0, |period| 4.0 * period);
        if step >= MIN_STEP && !leaps {
            self.period = Some(step);
            return step * self.rate;
        }
        self.recent_stamps.clear();
        let usual = self.period.filter(|period| !self.follows_arrivals || waited < period + MAX_JITTER);
        (usual.unwrap_or(waited) * self.rate).max(MIN_STEP)
    }

    fn correct_rate(&mut self, now: f64, delay: f64) {
        let (start, least) = self.window.get_or_insert((now, delay));
        *least = least.min(delay);
        if now - *start < WINDOW {
            return;
        }
        let elapsed = now - *start;
        let target = self.target_delay.map_or(*least, |target| target + LEAD_DECAY * elapsed).min(0.0);
        let correction = (*least - target) / SETTLING_TIME.max(2.0 * elapsed);
        self.rate = 1.0 + correction.clamp(-MAX_CORRECTION, MAX_CORRECTION);
        (self.window, self.target_delay) = (Some((now, delay)), Some(target));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the times of `count` frames at 10 a second, which arrive with up to 40 ms of jitter.
    fn times(count: u32, reorder_depth: u32, stamp: impl Fn(u32) -> f64, delay: impl Fn(u32) -> f64) -> Vec<f64> {
        let (mut clock, mut random, mut arrival) = (CameraClock::new(0.0, true), fastrand::Rng::with_seed(1), 0.0_f64);
        let place = |index| {
            arrival = arrival.max(f64::from(index) / 10.0 + delay(index) + random.f64() * 0.04);
            clock.place(stamp(index), arrival, reorder_depth)
        };
        (0..count).map(place).collect()
    }

    fn worst_step_error(times: &[f64]) -> f64 {
        times.windows(2).map(|pair| (pair[1] - pair[0] - 0.1).abs()).fold(0.0, f64::max)
    }

    #[test]
    fn jitter_stalls_bursts_and_jumps_leave_the_spacing_even() {
        let steady = |index: u32| f64::from(index) / 10.0;
        let cases = [
            ("jitter", times(300, 0, steady, |_| 0.0)),
            ("a stall", times(300, 0, steady, |index| if index == 100 { 3.0 } else { 0.0 })),
            ("an opening burst", times(300, 0, steady, |index| if index == 0 { 4.0 } else { 0.0 })),
            ("back", times(300, 2, |index| steady(index) - if index >= 30 { 5.0 } else { 0.0 }, |_| 0.0)),
            ("forward", times(300, 0, |index| steady(index) + if index >= 30 { 3600.0 } else { 0.0 }, |_| 0.0)),
        ];
        for (name, times) in cases {
            assert!(worst_step_error(&times) < 0.001, "{name}: {}", worst_step_error(&times));
        }
    }

    #[test]
    fn an_hour_lasts_an_hour_whatever_the_cameras_clock_makes_of_it() {
        for (speed, tolerance) in [(1.0, 0.05), (1.0005, 0.05), (0.999, 0.05), (1.05, 0.6), (0.9, 1.2), (0.0, 0.05)] {
            let times = times(36_001, 0, |index| f64::from(index) / 10.0 * speed, |_| 0.0);
            assert!((times[36_000] - times[0] - 3600.0).abs() < tolerance, "{speed}: {}", times[36_000] - times[0]);
            assert!(times.is_sorted());
        }
    }

    #[test]
    fn b_frames_keep_their_places_and_a_pause_is_kept() {
        let shown_as = |index: u32| if index == 0 { 0 } else { index + index % 2 * 2 - 1 };
        let mut reordered = times(301, 1, |index| f64::from(shown_as(index)) / 10.0, |_| 0.0);
        assert!(!reordered.is_sorted());
        reordered.sort_by(f64::total_cmp);
        assert!(worst_step_error(&reordered) < 0.001);
        let pause = |index: u32| if index >= 50 { 4.0 } else { 0.0 };
        let paused = times(100, 0, |index| f64::from(index) / 10.0 + pause(index), pause);
        assert!((paused[50] - paused[49] - 4.1).abs() < 0.02);
    }
}
