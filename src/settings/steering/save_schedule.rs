//! Decides when a recorder's moves are saved. One that tracks people moves a view all day, which must not wear the disk.

use std::time::{Duration, Instant};

/// A move is saved once every view has stood still for this long.
const SETTLE_TIME: Duration = Duration::from_millis(500);
/// Moves are saved no more often than this on average, after a first `BURST` of saves.
const INTERVAL: Duration = Duration::from_secs(60);
const BURST: u32 = 5;

#[derive(Default)]
pub struct SaveSchedule {
    /// The time from which the unsaved moves may be saved, if there are any.
    due: Option<Instant>,
    /// Each save puts this time forward by `INTERVAL`. It may run ahead of the clock by the length of a burst.
    spent_until: Option<Instant>,
}

impl SaveSchedule {
    /// Records a move that ends at the time `end`.
    pub fn moved(&mut self, end: Instant) {
        self.due = Some(end + SETTLE_TIME);
    }

    /// Returns whether to save now, and if so counts that save.
    pub fn take_due(&mut self, now: Instant) -> bool {
        let spent_until = self.spent_until.map_or(now, |until| until.max(now));
        let is_due = self.due.is_some_and(|due| due <= now) && spent_until <= now + INTERVAL * (BURST - 1);
        if is_due {
            (self.due, self.spent_until) = (None, Some(spent_until + INTERVAL));
        }
        is_due
    }

    /// Returns whether any move is unsaved, and forgets it.
    pub fn take_unsaved(&mut self) -> bool {
        self.due.take().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_tracking_is_saved_once_a_minute_and_its_last_move_is_not_lost() {
        let (mut schedule, start, mut saves) = (SaveSchedule::default(), Instant::now(), Vec::new());
        for second in 0..90_000 {
            let now = start + Duration::from_secs(second);
            if second % 2 == 0 && second < 86_400 {
                schedule.moved(now);
            }
            saves.extend(schedule.take_due(now).then_some(second));
        }
        assert_eq!((&saves[..7], saves.len()), (&[1, 3, 5, 7, 9, 61, 121][..], 1445));
        assert!(saves.last() > Some(&86_398) && !schedule.take_unsaved());
    }
}
