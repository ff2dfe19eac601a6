//! The scene is the lens, the mount, the masks and the views. It may change while frames flow, so each frame takes a snapshot.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::movement::{Movement, Steered, Transition};
use crate::backend::{BoundFormula, Effects};
use crate::base::sync::lock;
use crate::formula::Formula;
use crate::media::frame::Size;
use crate::media::picture::FrameInfo;
use crate::optics::calibration::LensSpec;
use crate::optics::geometry::{Camera, Mapping};
use crate::optics::mask::Mask;
use crate::optics::view::{Mount, View};

/// What a picture shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The scene's view of this name.
    View(String),
    /// The sub-stream of the view of this name.
    Sub(String),
    /// The camera's own frame, scaled down so that its longer side has at most this many pixels.
    Frame(u32),
}

impl Subject {
    /// The frame as `/source/` shows it.
    pub const PREVIEW: Self = Self::Frame(960);

    /// Returns the view's name, unless this is the frame.
    pub fn view(&self) -> Option<&str> {
        match self {
            Self::View(name) | Self::Sub(name) => Some(name),
            Self::Frame(_) => None,
        }
    }
}

/// A subject is written as in the path of its RTSP stream.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::View(name) => f.write_str(name),
            Self::Sub(name) => write!(f, "{name}/sub"),
            Self::Frame(_) => f.write_str("source"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    pub lens: LensSpec,
    pub mount: Mount,
    pub views: Vec<View>,
    pub masks: Vec<Mask>,
    /// Every JPEG is made at this quality.
    pub quality: u8,
}

impl Scene {
    pub fn view(&self, name: &str) -> Option<&View> {
        self.views.iter().find(|view| view.name == name)
    }

    /// Returns a view's geometry, and its formulas as they apply to the frame with this time and number.
    pub fn plan(&self, view: &View, camera: &Camera, seconds: f64, index: u64) -> (Mapping, Effects) {
        with_formulas(view, view.mapping(self.mount, camera), seconds, index)
    }
}

fn with_formulas(view: &View, mapping: Mapping, seconds: f64, index: u64) -> (Mapping, Effects) {
    let formulas = &view.formulas;
    let bind = |formula: &Arc<Formula>| {
        BoundFormula::new(formula.clone(), formulas.arguments(formula), &mapping, seconds, index)
    };
    let (map, color) = (formulas.map.as_ref().map(bind), formulas.color.as_ref().map(bind));
    (mapping, Effects { map, color, ..Effects::default() })
}

/// Returns whether two states of a view agree in all that a movement changes.
fn has_same_target(a: &View, b: &View) -> bool {
    let angles = |view: &View| [view.yaw, view.pitch, view.roll, view.fov, view.shift, view.vfov];
    (angles(a), a.ground, a.projection, &a.formulas) == (angles(b), b.ground, b.projection, &b.formulas)
}

/// One state of the scene, which never changes. All views of a frame are rendered from the same snapshot.
pub struct SceneSnapshot {
    pub scene: Arc<Scene>,
    /// The time of the last change to the masks. A picture of an earlier frame may show what is hidden now.
    pub masks_changed: Option<Instant>,
    transitions: Vec<Transition>,
}

impl SceneSnapshot {
    pub fn has(&self, subject: &Subject) -> bool {
        match subject {
            Subject::View(name) => self.scene.view(name).is_some(),
            Subject::Sub(name) => self.scene.view(name).is_some_and(|view| view.sub.is_some()),
            Subject::Frame(_) => true,
        }
    }

    /// Returns the view that a subject names, or `None` for the frame.
    pub fn view(&self, subject: &Subject) -> Option<&View> {
        self.scene.view(subject.view()?)
    }

    /// Returns the geometry and the formulas of a subject for one frame. A view that is moving is aimed as it
    /// stands at `now`.
    pub fn plan(&self, subject: &Subject, camera: &Camera, now: Instant, frame: FrameInfo) -> (Mapping, Effects) {
        let size = camera.frame_size;
        let shown = || self.size(subject, size).unwrap_or(size);
        match (subject, self.view(subject)) {
            (Subject::Sub(_), Some(view)) => {
                let view = self.view_at(view, now);
                with_formulas(&view, view.sub_mapping(self.scene.mount, camera), frame.seconds, frame.index)
            }
            (_, Some(view)) => self.plan_view(view, camera, now, frame),
            (_, None) => (Mapping::whole_frame(size, shown()), Effects::default()),
        }
    }

    /// Does the same as `plan` for one of the scene's views at its full size.
    pub fn plan_view(&self, view: &View, camera: &Camera, now: Instant, frame: FrameInfo) -> (Mapping, Effects) {
        self.scene.plan(&self.view_at(view, now), camera, frame.seconds, frame.index)
    }

    /// Returns the size of a subject's pictures, unless it is gone.
    pub fn size(&self, subject: &Subject, frame_size: Size) -> Option<Size> {
        match subject {
            Subject::View(name) => Some(self.scene.view(name)?.size.unwrap_or(frame_size)),
            Subject::Sub(name) => self.scene.view(name)?.sub,
            Subject::Frame(side) => Some(frame_size.shrunk_to(*side)),
        }
    }

    /// Returns one of the scene's views as it stands at `now`.
    pub fn view_at<'a>(&self, view: &'a View, now: Instant) -> Cow<'a, View> {
        let moving = self.transition(&view.name).and_then(|transition| transition.view_at(view, now));
        moving.map_or(Cow::Borrowed(view), Cow::Owned)
    }

    /// Returns what is left of a view's movement at `now`, or `None` if the view stands still.
    pub fn movement(&self, view: &str, now: Instant) -> Option<Movement> {
        let Transition { start, movement, .. } = *self.transition(view)?;
        let left = |time: Duration| (start + time).saturating_duration_since(now);
        Some(Movement::new(left(movement.glide), movement.velocity, left(movement.timeout)))
            .filter(|rest| *rest != Movement::JUMP)
    }

    fn transition(&self, view: &str) -> Option<&Transition> {
        self.transitions.iter().find(|transition| transition.from.name == view)
    }

    /// Returns the snapshot that follows this one. A view keeps moving as it did, unless it has a new target or is the
    /// one that is `steered`.
    fn followed_by(&self, scene: Scene, movement: Movement, steered: Option<Steered>) -> Self {
        let start = steered.map_or_else(Instant::now, |steered| steered.at);
        let transition = |view: &View| match self.scene.view(&view.name)? {
            former if has_same_target(former, view) && steered.is_none_or(|steered| steered.view != view.name) => {
                self.transition(&view.name).cloned()
            }
            _ if movement == Movement::JUMP => None,
            former => Some(Transition { from: self.view_at(former, start).into_owned(), start, movement }),
        };
        let masks_changed = if scene.masks == self.scene.masks { self.masks_changed } else { Some(start) };
        Self { transitions: scene.views.iter().filter_map(transition).collect(), masks_changed, scene: Arc::new(scene) }
    }
}

/// Holds the current snapshot. The lock is held only while the snapshot is fetched or replaced.
pub struct SharedScene(Mutex<Arc<SceneSnapshot>>);

impl SharedScene {
    pub fn new(scene: Scene) -> Self {
        Self(Mutex::new(Arc::new(SceneSnapshot {
            scene: Arc::new(scene),
            masks_changed: None,
            transitions: Vec::new(),
        })))
    }

    pub fn snapshot(&self) -> Arc<SceneSnapshot> {
        lock(&self.0).clone()
    }

    /// Returns the scene with its views as they will be once they have stopped moving.
    pub fn get(&self) -> Arc<Scene> {
        lock(&self.0).scene.clone()
    }

    /// Returns whether some view is measured, and so needs every frame even if nobody watches it.
    pub fn is_measured(&self) -> bool {
        self.get().views.iter().any(|view| view.measure)
    }

    pub(in crate::pipeline) fn set(
        &self,
        scene: Scene,
        movement: Movement,
        steered: Option<Steered>,
    ) -> Arc<SceneSnapshot> {
        let mut current = lock(&self.0);
        *current = Arc::new(current.followed_by(scene, movement, steered));
        current.clone()
    }
}
