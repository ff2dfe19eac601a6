//! Decides when each touring view moves on, and to which of its presets.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::time::{Duration, Instant};

use super::saved::Pairs;
use crate::optics::view::View;

/// A touring view takes this long to reach the next preset, or as long as it stays there if that is less.
const MAX_GLIDE: Duration = Duration::from_secs(1);
/// After somebody has steered, a tour waits for this many of its stays, and at least for `MIN_PAUSE`.
const PAUSE_IN_STAYS: u32 = 3;
const MIN_PAUSE: Duration = Duration::from_secs(5);

struct Tour {
    dwell: Duration,
    next_move: Instant,
    last_preset: Option<String>,
    steps: usize,
}

/// A move that a tour asks for.
#[derive(Debug, PartialEq)]
pub struct TourStep {
    pub view: String,
    pub preset: String,
    pub glide: Duration,
    /// The tour has not yet been round its presets, so a problem with this one is news.
    pub is_first_round: bool,
}

/// The progress of each view's tour, by the view's name.
#[derive(Default)]
pub struct Tours(HashMap<String, Tour>);

impl Tours {
    /// Pauses a view's tour, because somebody steers the view until the time `until`.
    pub fn pause(&mut self, view: &View, until: Instant) {
        if let Some(tour) = self.tour_of(view, until) {
            tour.next_move = until + (tour.dwell * PAUSE_IN_STAYS).max(MIN_PAUSE);
        }
    }

    /// Returns the next move that is due, if any is. Presets are visited in the order of their names.
    pub fn next_step(
        &mut self,
        views: &[View],
        presets: &BTreeMap<String, BTreeMap<String, Pairs>>,
        now: Instant,
    ) -> Option<TourStep> {
        self.0.retain(|name, _| views.iter().any(|view| view.name == *name && view.tour.is_some()));
        views.iter().find_map(|view| {
            let tour = self.tour_of(view, now).filter(|tour| tour.next_move <= now)?;
            let presets = presets.get(&view.name)?;
            let after = tour.last_preset.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
            let preset = presets.range::<str, _>((after, Bound::Unbounded)).chain(presets).next()?.0.clone();
            let glide = tour.dwell.min(MAX_GLIDE);
            (tour.next_move, tour.last_preset) = (now + glide + tour.dwell, Some(preset.clone()));
            tour.steps += 1;
            Some(TourStep { view: view.name.clone(), preset, glide, is_first_round: tour.steps <= presets.len() })
        })
    }

    /// Returns a view's tour. One that is new or has a new dwell time starts at `now`.
    fn tour_of(&mut self, view: &View, now: Instant) -> Option<&mut Tour> {
        let dwell = view.tour?;
        if self.0.get(&view.name).is_none_or(|tour| tour.dwell != dwell) {
            self.0.insert(view.name.clone(), Tour { dwell, next_move: now, last_preset: None, steps: 0 });
        }
        self.0.get_mut(&view.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::spec::Spec;
    use crate::optics::view::Mount;

    #[test]
    fn a_tour_goes_round_its_presets_and_waits_for_whoever_steers() {
        let view = |spec| View::from_spec(Spec::parse(spec).unwrap(), Mount::default(), 0).unwrap();
        let views = [view("name=still"), view("name=empty,tour=1"), view("name=door,tour=4s")];
        let three: BTreeMap<_, _> = ["a", "b", "c"].map(|name| (name.to_owned(), Pairs::new())).into();
        let presets = ["still", "door"].map(|name| (name.to_owned(), three.clone())).into();
        let (mut tours, start, mut visits) = (Tours::default(), Instant::now(), Vec::new());
        for second in 0..=40 {
            let now = start + Duration::from_secs(second);
            if second == 17 {
                tours.pause(&views[2], now + Duration::from_secs(1));
            }
            let step = tours.next_step(&views, &presets, now);
            visits.extend(step.map(|step| format!("{second} {} {}", step.view, step.preset)));
        }
        assert_eq!(visits, ["0 door a", "5 door b", "10 door c", "15 door a", "30 door b", "35 door c", "40 door a"]);
    }
}
