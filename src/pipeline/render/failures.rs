//! Remembers which views have failed, reports them, and spaces out the attempts to render them again.
//!
//! Each function takes the view as an `Option`, in which `None` stands for the preview of the source.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::error::Error;
use crate::base::sync::lock;
use crate::optics::view::View;
use crate::pipeline::shared::SharedState;
use crate::pipeline::state::scene::Scene;
use crate::pipeline::state::views::fails_alike;
use crate::pipeline::timing::Backoff;

/// An attempt that fails takes time from the other views, so attempts become rare.
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// A view that keeps failing is logged again after this long.
const LOG_INTERVAL: Duration = Duration::from_secs(600);

/// The steps that a view goes through, in order. Only the success of the step that failed, or of a later one, shows
/// that a view works again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RenderStep {
    Mask,
    Compile,
    Measure,
    Draw,
}

struct ViewFailure {
    /// The view as it was when it first failed.
    view: Option<View>,
    step: RenderStep,
    error: Error,
    backoff: Backoff,
    logged_at: Option<Instant>,
}

pub struct ViewFailures {
    failures: Vec<ViewFailure>,
    shared: Arc<SharedState>,
}

impl ViewFailures {
    pub fn new(shared: Arc<SharedState>) -> Self {
        Self { failures: Vec::new(), shared }
    }

    pub fn contains(&self, view: Option<&View>) -> bool {
        self.index_of(view).is_some()
    }

    /// Returns the error of a view that has failed and is not yet due another attempt.
    pub fn current(&self, view: Option<&View>) -> Option<&Error> {
        let failure = &self.failures[self.index_of(view)?];
        failure.backoff.is_waiting().then_some(&failure.error)
    }

    /// Records a failed attempt, and returns its error with the view's name in front.
    pub fn record(&mut self, view: Option<&View>, step: RenderStep, error: &Error) -> Error {
        if let Some(error) = self.current(view) {
            return error.clone();
        }
        let error = error.clone().about(describe(view));
        let (mut backoff, mut logged_at) = match self.index_of(view).map(|index| self.failures.swap_remove(index)) {
            Some(former) => (former.backoff, former.logged_at),
            None => (Backoff::new(FIRST_RETRY_DELAY, MAX_RETRY_DELAY), None),
        };
        // Each attempt at a loop that is too long would stall the other views for seconds.
        if error.is_from_loop() {
            backoff = Backoff::new(MAX_RETRY_DELAY, MAX_RETRY_DELAY);
        }
        backoff.fail();
        if logged_at.is_none_or(|at| at.elapsed() > LOG_INTERVAL) {
            let reach = match step {
                RenderStep::Mask => "No picture goes out",
                _ if error.is_from_loop() => {
                    "Each attempt stalls the other views, so it is tried once a minute, or when its formula changes"
                }
                _ => "No other view is affected",
            };
            // An error that quotes a formula ends with a line of carets.
            let separator = if error.to_string().ends_with('^') { "\n" } else { ". " };
            log::error!("{error}{separator}{reach}");
            logged_at = Some(Instant::now());
        }
        self.failures.push(ViewFailure { view: view.cloned(), step, error: error.clone(), backoff, logged_at });
        self.shared.stats.view_failures.add(1);
        self.publish();
        error
    }

    /// Records that a step has worked. That does not undo a failure of the same frame in another encoding.
    pub fn record_success(&mut self, view: Option<&View>, step: RenderStep) {
        let is_mended = |index: &usize| self.failures[*index].step <= step && self.current(view).is_none();
        if let Some(index) = self.index_of(view).filter(is_mended) {
            log::info!("{} is rendered again", describe(view));
            self.failures.swap_remove(index);
            self.publish();
        }
    }

    /// Forgets the failures of views that are gone or may have been mended, so that those are tried at once.
    pub fn forget_changed(&mut self, scene: &Scene) {
        let is_unchanged = |failed: &View| scene.views.iter().any(|view| fails_alike(failed, view));
        self.failures.retain(|failure| failure.view.as_ref().is_none_or(is_unchanged));
        self.publish();
    }

    /// Forgets every failure, after a change that may have mended any view.
    pub fn forget_all(&mut self) {
        self.failures.clear();
        self.publish();
    }

    fn index_of(&self, view: Option<&View>) -> Option<usize> {
        let name = view.map(|view| &view.name);
        self.failures.iter().position(|failure| failure.view.as_ref().map(|view| &view.name) == name)
    }

    fn publish(&self) {
        let of_view = |failure: &ViewFailure| Some((failure.view.clone()?, failure.error.clone()));
        *lock(&self.shared.views.errors) = self.failures.iter().filter_map(of_view).collect();
    }
}

fn describe(view: Option<&View>) -> String {
    view.map_or_else(|| "the source's preview".to_owned(), |view| format!("view {}", view.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::LoopLimits;
    use crate::formula::{Context, Formula};
    use crate::optics::calibration::LensSpec;
    use crate::optics::view::Mount;

    #[test]
    fn a_loop_that_took_too_long_is_not_tried_again_soon() {
        let late = LoopLimits::late_error(&Formula::parse("while 1 { } 1", Context::COLOR).unwrap(), Duration::ZERO);
        let failures = [Error::failed("no memory"), late.about("color")].map(|error| {
            let (lens, mount) = (LensSpec::parse("equidistant").unwrap(), Mount::default());
            let scene = Scene { lens, mount, views: Vec::new(), masks: Vec::new(), quality: 85 };
            let mut failures = ViewFailures::new(Arc::new(SharedState::new(scene, None)));
            failures.record(None, RenderStep::Draw, &error);
            failures
        });
        std::thread::sleep(FIRST_RETRY_DELAY);
        assert_eq!(failures.map(|failures| failures.current(None).is_some()), [false, true]);
    }
}
