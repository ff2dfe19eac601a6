//! The state that a running pipeline shares with those who watch and steer it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::deliver::{PictureRequest, RenderedView, Subscribers, Subscription};
use super::state::health::InputHealth;
use super::state::liveness::Liveness;
use super::state::movement::{Movement, Steered};
use super::state::scene::{Scene, SharedScene, Subject};
use super::state::stats::Stats;
use super::state::trial::TrialSlot;
use super::state::views::{Reading, ViewReports};
use crate::base::error::Error;
use crate::base::sync::lock;
use crate::capture::ASSUMED_FPS;
use crate::media::audio::AudioBus;
use crate::media::picture::Encoding;

/// A failed view counts against the health of the service for this long after somebody has asked for it.
const REFUSAL_MEMORY: Duration = Duration::from_secs(10);

/// While one of these exists, every view is measured as if it had `measure = true`.
pub struct MotionWatch {
    _count: Arc<()>,
}

pub struct SharedState {
    pub scene: SharedScene,
    /// Everybody who takes rendered pictures: outputs, viewers and encoders.
    pub(super) subscribers: Subscribers<RenderedView>,
    pub sound: Arc<AudioBus>,
    pub health: InputHealth,
    pub stats: Stats,
    pub liveness: Liveness,
    pub(super) views: ViewReports,
    /// The reason for each output that has ended while the run goes on.
    pub(super) ended_outputs: Arc<Mutex<Vec<String>>>,
    /// A live encoder leaves a fatal error here, since nobody collects its thread's result.
    pub(super) encoder_failure: OnceLock<Error>,
    pub trials: TrialSlot,
    /// Each `MotionWatch` holds a clone of this.
    motion_watches: Arc<()>,
}

impl SharedState {
    /// `fps` is the rate to expect until the input has told its own.
    pub fn new(scene: Scene, fps: Option<f64>) -> Self {
        Self {
            scene: SharedScene::new(scene),
            subscribers: Subscribers::default(),
            sound: Arc::default(),
            health: InputHealth::new(fps.unwrap_or(ASSUMED_FPS)),
            stats: Stats::default(),
            liveness: Liveness::default(),
            views: ViewReports::default(),
            ended_outputs: Arc::default(),
            encoder_failure: OnceLock::new(),
            trials: TrialSlot::default(),
            motion_watches: Arc::default(),
        }
    }

    /// Takes the bus on which the input publishes its sound.
    #[must_use]
    pub fn with_sound(self, sound: Arc<AudioBus>) -> Self {
        Self { sound, ..self }
    }

    /// Subscribes a viewer, who gets the newest picture of frames that come after this call. The subject is
    /// rendered for as long as the subscription exists.
    pub fn watch(&self, subject: Subject, encoding: Encoding, fps: Option<f64>) -> Subscription<RenderedView> {
        self.subscribers.subscribe_viewer(PictureRequest::new(subject, encoding, fps))
    }

    /// Counts the viewers of a view. A live encoder counts as one, however many clients it has.
    pub fn viewer_count(&self, view: &str) -> usize {
        self.subscribers.count(|subscriber| subscriber.is_viewer() && subscriber.request.subject.view() == Some(view))
    }

    /// Returns a view's brightness and motion, if it is measured and frames arrive.
    pub fn reading(&self, view: &str) -> Option<Reading> {
        self.views.reading(view).filter(|_| self.health.status().online)
    }

    pub fn watch_motion(&self) -> MotionWatch {
        MotionWatch { _count: self.motion_watches.clone() }
    }

    pub(super) fn is_motion_watched(&self) -> bool {
        Arc::strong_count(&self.motion_watches) > 1
    }

    /// Returns why a view cannot be rendered, if it cannot.
    pub fn view_error(&self, view: &str) -> Option<Error> {
        self.views.error(self.scene.get().view(view)?)
    }

    /// Lists the errors of the views that cannot be rendered and of the outputs that have ended.
    pub fn alarms(&self) -> Vec<String> {
        let scene = self.scene.get();
        let views = scene.views.iter().filter_map(|view| Some(self.views.error(view)?.to_string()));
        views.chain(lock(&self.ended_outputs).clone()).collect()
    }

    /// Returns whether every view has failed and somebody has just asked for one. A view is tried again only when it
    /// is asked for, so an older failure may be over, and must not keep a load balancer's clients away for ever.
    pub fn has_every_view_failed(&self) -> bool {
        let (scene, last_refusal) = (self.scene.get(), *lock(&self.views.last_refusal));
        let is_recent = last_refusal.is_some_and(|at| at.elapsed() < REFUSAL_MEMORY);
        is_recent && !scene.views.is_empty() && scene.views.iter().all(|view| self.views.error(view).is_some())
    }

    /// Sets the scene for the next frame, and ends the subscribers of views that are gone. Views that have changed go
    /// to their new aim by `movement`. So does the one that is `steered`, even if its target is the same as before.
    pub fn set_scene(&self, scene: Scene, movement: Movement, steered: Option<Steered>) {
        if scene.lens != self.scene.get().lens {
            self.health.expect_lens(scene.lens.clone());
        }
        let snapshot = self.scene.set(scene, movement, steered);
        self.subscribers.for_each(|subscriber| {
            if !snapshot.has(&subscriber.request.subject) {
                subscriber.end();
            }
        });
    }

    /// Returns whether frames must be decoded even though no subscriber is due a picture.
    pub(super) fn needs_every_frame(&self) -> bool {
        self.scene.is_measured()
            || self.is_motion_watched()
            || self.trials.is_pending()
            || self.health.is_lens_unfit()
            || self.health.awaits_lens()
    }
}
