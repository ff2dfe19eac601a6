//! Tells a pipeline that has hung from one that only waits for its camera.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::stats::Stats;
use crate::base::sync::lock;

/// A pipeline that makes no progress for this long has hung. The systemd unit's watchdog waits as long.
const HANG_TIMEOUT: Duration = Duration::from_secs(30);

/// How many iterations the capture loop and the render loop had made at one moment.
#[derive(Clone, Copy)]
pub struct Progress {
    pub at: Instant,
    rounds: [u64; 2],
}

impl Progress {
    pub fn of(stats: &Stats) -> Self {
        Self { at: Instant::now(), rounds: [stats.capture_rounds.get(), stats.render_rounds.get()] }
    }

    /// Returns whether the capture loop and the render loop have both run since `earlier`.
    pub fn follows(self, earlier: Self) -> bool {
        self.rounds[0] > earlier.rounds[0] && self.rounds[1] > earlier.rounds[1]
    }
}

/// Remembers the last progress that a health check has seen. The checks update it, because a thread could hang too.
#[derive(Default)]
pub struct Liveness(Mutex<Option<Progress>>);

impl Liveness {
    /// Starts the timeout afresh, for a pause that is no hang, as when the driver compiles kernels.
    pub fn reset(&self) {
        *lock(&self.0) = None;
    }

    pub fn has_hung(&self, stats: &Stats) -> bool {
        let (mut seen, now) = (lock(&self.0), Progress::of(stats));
        seen.take_if(|earlier| now.follows(*earlier));
        seen.get_or_insert(now).at.elapsed() >= HANG_TIMEOUT
    }
}
