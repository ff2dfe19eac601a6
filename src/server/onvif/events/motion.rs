//! Finds what a subscriber has not yet been told of each view's motion.
//!
//! Only the state that it last heard is kept, so a subscriber that stops pulling costs no memory. Motion that began
//! and ended between two pulls is still told.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Motion ends once a view has been quiet for this long, so that somebody who pauses makes one event.
const HOLD: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub struct MotionEvent {
    pub view: String,
    pub has_motion: bool,
    /// The property's operation: `Initialized`, `Changed` or `Deleted`.
    pub operation: &'static str,
    pub at: Instant,
}

/// What a subscriber has been told of one view.
struct Told {
    has_motion: bool,
    /// The view's latest motion that this covers.
    moved_at: Option<Instant>,
}

#[derive(Default)]
pub struct MotionReporter(BTreeMap<String, Told>);

impl MotionReporter {
    /// Returns the news about `views`, each of which comes with the time of its latest motion.
    pub fn news(&mut self, views: &[(String, Option<Instant>)], now: Instant) -> Vec<MotionEvent> {
        let event =
            |view: &str, has_motion, operation, at| MotionEvent { view: view.to_owned(), has_motion, operation, at };
        let gone = self.0.extract_if(.., |known, _| views.iter().all(|(view, _)| view != known));
        let mut events: Vec<_> = gone.map(|(view, _)| event(&view, false, "Deleted", now)).collect();
        for (view, moved_at) in views {
            let told = self.0.get(view);
            // A camera that is away has no reading, which must not bring old motion back when it returns.
            let moved_at = (*moved_at).max(told.and_then(|told| told.moved_at));
            let end = moved_at.map_or(now, |at| at + HOLD);
            let has_motion = end > now;
            match told {
                None => events.push(event(view, has_motion, "Initialized", now)),
                Some(told) => {
                    let has_begun = !told.has_motion && moved_at > told.moved_at;
                    events.extend(moved_at.filter(|_| has_begun).map(|at| event(view, true, "Changed", at)));
                    let has_ended = (has_begun || told.has_motion) && !has_motion;
                    events.extend(has_ended.then(|| event(view, false, "Changed", end)));
                }
            }
            self.0.insert(view.clone(), Told { has_motion, moved_at });
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spell_of_motion_is_told_once_however_seldom_the_subscriber_asks() {
        let (mut reporter, start) = (MotionReporter::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut news = |name: &str, moved: Option<u64>, now| -> String {
            let events = reporter.news(&[(name.to_owned(), moved.map(at))], at(now));
            let line = |one: &MotionEvent| {
                format!("{} {} {} {};", one.view, one.operation, one.has_motion, (one.at - start).as_secs())
            };
            events.iter().map(line).collect()
        };
        assert_eq!(news("a", None, 0), "a Initialized false 0;");
        assert_eq!(news("a", Some(1), 1), "a Changed true 1;");
        assert_eq!(news("a", Some(2), 4), "");
        assert_eq!(news("a", None, 6), "a Changed false 5;");
        assert_eq!(news("a", Some(2), 7), "");
        assert_eq!(news("a", Some(20), 60), "a Changed true 20;a Changed false 23;");
        assert_eq!(news("b", Some(60), 61), "a Deleted false 61;b Initialized true 61;");
    }
}
