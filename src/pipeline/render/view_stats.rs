//! Follows views from frame to frame to find their auto levels, brightness and motion.

use std::collections::HashMap;
use std::time::Instant;

use crate::backend::stats::{Decay, Levels, LevelsTable, MotionState, downscale_for_stats};
use crate::backend::{Backend, BoundFormula};
use crate::base::error::Result;
use crate::base::sync::lock;
use crate::media::frame::Frame;
use crate::media::picture::FrameInfo;
use crate::optics::geometry::Mapping;
use crate::output::DEFAULT_MOTION;
use crate::pipeline::state::views::{Reading, ViewReports};

/// Two frames are not compared if they are further apart than both of these limits.
const MAX_GAP_SECONDS: f64 = 1.0;
const MAX_GAP_FRAMES: f64 = 3.0;

/// What a view looks at. When any of this changes, the difference between two frames is not motion.
#[derive(PartialEq)]
pub struct MeasuredArea {
    mapping: Mapping,
    map: Option<BoundFormula>,
    reconnects: u64,
    masks_changed: Option<Instant>,
}

impl MeasuredArea {
    pub fn new(mapping: Mapping, map: Option<BoundFormula>, reconnects: u64, masks_changed: Option<Instant>) -> Self {
        // A map is written in the view's own pixels, so its view cannot be measured at a smaller size.
        let mapping = if map.is_some() { mapping } else { downscale_for_stats(&mapping) };
        Self { mapping, map, reconnects, masks_changed }
    }
}

/// What is kept of one view from one measurement to the next.
#[derive(Default)]
struct ViewHistory {
    motion: MotionState,
    /// The last measurement's area, time in seconds and levels.
    last: Option<(MeasuredArea, f64, Levels)>,
    /// The present frame's reading, if the view's readings are wanted.
    reading: Option<Reading>,
    moved_at: Option<Instant>,
}

/// The histories of the views that have auto levels or are measured, by name.
#[derive(Default)]
pub struct ViewHistories(HashMap<String, ViewHistory>);

impl ViewHistories {
    /// Clears the last frame's readings, and forgets the views that `is_followed` does not accept.
    pub fn start_frame(&mut self, is_followed: impl Fn(&str) -> bool) {
        self.0.retain(|view, history| {
            history.reading = None;
            is_followed(view)
        });
    }

    /// Measures a view in the present frame. Its reading is reported only if `is_reported`.
    pub fn measure(
        &mut self,
        view: &str,
        area: MeasuredArea,
        is_reported: bool,
        backend: &mut dyn Backend,
        frame: &mut Frame,
        info: FrameInfo,
    ) -> Result<()> {
        // The name is copied only for a new view, so that a frame allocates nothing.
        let history = match self.0.get_mut(view) {
            Some(history) => history,
            None => self.0.entry(view.to_owned()).or_default(),
        };
        let last =
            history.last.take().map(|(former, seconds, levels)| (former == area, info.seconds - seconds, levels));
        let max_gap = MAX_GAP_SECONDS.max(MAX_GAP_FRAMES / info.fps);
        let decay = match last {
            Some((true, elapsed, _)) if (0.0..=max_gap).contains(&elapsed) => Decay::after(elapsed),
            _ => Decay::RESET,
        };
        let stats = backend.collect_stats(frame, &area.mapping, area.map.as_ref(), &mut history.motion, decay)?;
        let target = Levels::fitting(&stats.lumas);
        let levels = last.map_or(target, |(_, elapsed, levels)| levels.towards(target, elapsed));
        history.last = Some((area, info.seconds, levels));
        let motion = stats.motion();
        history.moved_at = (motion >= DEFAULT_MOTION).then(Instant::now).or(history.moved_at);
        history.reading =
            is_reported.then(|| Reading { brightness: stats.brightness(), motion, moved_at: history.moved_at });
        Ok(())
    }

    /// Returns the look-up table of a view's auto levels, as of its last measurement.
    pub fn levels(&self, view: &str) -> Option<LevelsTable> {
        self.0.get(view)?.last.as_ref().map(|(_, _, levels)| levels.table())
    }

    /// Returns a view's motion in the present frame, or 0 if it was not measured.
    pub fn motion(&self, view: &str) -> f64 {
        self.0.get(view).and_then(|history| history.reading).map_or(0.0, |reading| reading.motion)
    }

    /// Makes the present frame's readings known to the server.
    pub fn publish(&self, reports: &ViewReports) {
        let mut readings = lock(&reports.readings);
        readings.retain(|view, _| self.0.get(view).is_some_and(|history| history.reading.is_some()));
        for (view, reading) in self.0.iter().filter_map(|(view, history)| Some((view, history.reading?))) {
            match readings.get_mut(view) {
                Some(former) => *former = reading,
                None => _ = readings.insert(view.clone(), reading),
            }
        }
    }
}
