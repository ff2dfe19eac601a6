//! An open input, which renders its views when the caller asks for a frame.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::{Error, ErrorKind, Result};
use super::frame::{Frame, view_index};
use super::picture::Picture;
use super::view::{SERVICE_KEYS, View};
use crate::backend::gpu::driver::CallersContext;
use crate::base::error as base;
use crate::media::frame;
use crate::media::picture::FrameInfo;
use crate::optics::calibration::LensTracker;
use crate::optics::geometry::Camera;
use crate::optics::view;
use crate::pipeline::{DirectRenderer, PullInput, Pulled, Scene};

/// An open input, as an iterator of frames. [`OpenOptions`](super::OpenOptions) makes one.
///
/// A file gives every frame and then ends. A camera gives its newest frame, and is reconnected if it is lost after
/// its first. An error ends the stream, unless it is [`ErrorKind::TimedOut`] or a view has failed, as with an endless
/// loop in its formula. Such a view costs that frame, and can be mended with [`Stream::steer`].
///
/// Dropping the stream stops its threads and child programs.
pub struct Stream {
    /// This is `None` once the stream has ended.
    stages: Option<StreamStages>,
    pub(super) scene: Arc<Scene>,
    lens: LensTracker,
    /// The lens as it lies on the latest frame.
    camera: Option<Camera>,
    /// The input as messages name it.
    name: String,
    is_live: bool,
    is_on_gpu: bool,
    /// The frames' wall-clock times mean something.
    is_dated: bool,
    next_index: u64,
    loans: Arc<()>,
}

pub(super) struct StreamStages {
    pub input: PullInput,
    pub renderer: DirectRenderer,
}

impl Stream {
    pub(super) fn new(stages: StreamStages, scene: Scene, name: String, is_live: bool, has_date: bool) -> Self {
        Self {
            is_on_gpu: stages.renderer.is_on_gpu(),
            stages: Some(stages),
            lens: LensTracker::new(scene.lens.clone()),
            scene: Arc::new(scene),
            camera: None,
            name,
            is_live,
            is_dated: is_live || has_date,
            next_index: 0,
            loans: Arc::default(),
        }
    }

    /// Returns whether the input is a camera, which has no end and does not wait for the caller.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Works like `next`, but fails with [`ErrorKind::TimedOut`] if no frame comes in time. That error says why, if the
    /// reason is known.
    pub fn next_within(&mut self, timeout: Duration) -> Result<Option<Frame>> {
        self.next_by(Instant::now().checked_add(timeout))
    }

    /// Gives a view the keys that are set in `changes`, from the next frame on. A key that is set to the empty text gets
    /// its default back. After an error, the view is as it was.
    pub fn steer(&mut self, name: &str, changes: &View) -> Result<()> {
        let (index, mount) = (view_index(&self.scene, name)?, self.scene.mount);
        let former = &self.scene.views[index];
        let spec = former.patched_spec(changes.checked_keys()?, false);
        let view = spec.and_then(|spec| view::View::from_spec(spec.without_advice_on(&SERVICE_KEYS), mount, 0));
        let view = view.and_then(|view| view.check_mount(mount).map(|()| view));
        let view = view.map_err(|error| Error::invalid(error.about(format_args!("view {name}"))))?;
        if (&view.formulas.map, &view.formulas.color) != (&former.formulas.map, &former.formulas.color) {
            view.log_warnings();
        }
        Arc::make_mut(&mut self.scene).views[index] = view;
        Ok(())
    }

    /// Returns the lens as it lies on the frames. Before the first frame it waits for that, and leaves it to be read.
    pub(super) fn camera_within(&mut self, timeout: Duration) -> Result<Camera> {
        let _context = self.callers_context();
        if self.camera.is_none()
            && let Some((info, frame, _)) = self.pull(Instant::now().checked_add(timeout))?
            && let Some(stages) = &mut self.stages
        {
            stages.input.put_back(info, frame);
        }
        self.camera.ok_or_else(|| Error::new(ErrorKind::Input, format!("{} has given no frame", self.name)))
    }

    /// Work on the GPU replaces this thread's current CUDA context. Dropping the result puts the caller's back.
    fn callers_context(&self) -> Option<CallersContext> {
        self.is_on_gpu.then(CallersContext::save)
    }

    fn next_by(&mut self, deadline: Option<Instant>) -> Result<Option<Frame>> {
        let _context = self.callers_context();
        let Some((info, mut frame, camera)) = self.pull(deadline)? else { return Ok(None) };
        let Some(StreamStages { input, renderer }) = &mut self.stages else { return Ok(None) };
        let pictures = renderer.render(&self.scene, &camera, &mut frame, info, input.reconnects());
        let pictures = match pictures {
            // The backend is still usable, so the stream stays open, and the caller can correct the view.
            Err(error) if error.kind() != base::ErrorKind::Fatal => return Err(Error::of(error)),
            pictures => pictures.map_err(Error::of),
        };
        let take = |picture| Picture::take(picture, &self.loans, self.scene.views.len(), self.is_on_gpu);
        let pictures = pictures.and_then(|pictures| pictures.into_iter().map(take).collect());
        let pictures = pictures.inspect_err(|_| self.stages = None)?;
        let skipped = info.index.saturating_sub(std::mem::replace(&mut self.next_index, info.index + 1));
        let (wall_time, scene) = (self.is_dated.then_some(info.captured.wall), self.scene.clone());
        Ok(Some(Frame { index: info.index, skipped, time: info.seconds, wall_time, scene, camera, pictures }))
    }

    /// Takes the next frame and places the lens on it. The input is closed at its end, and after a failure.
    fn pull(&mut self, deadline: Option<Instant>) -> Result<Option<(FrameInfo, frame::Frame, Camera)>> {
        let Some(StreamStages { input, .. }) = &mut self.stages else { return Ok(None) };
        let pulled = match input.next(deadline) {
            Ok(Pulled::TimedOut) => {
                let trouble = input.trouble().map_or_else(String::new, |trouble| format!(": {trouble}"));
                return Err(Error::new(ErrorKind::TimedOut, format!("{} gave no frame in time{trouble}", self.name)));
            }
            // A camera's later frames must not wait while the seam of a dual fisheye is fitted.
            Ok(Pulled::Frame(info, mut frame)) => {
                match self.lens.camera(&mut frame, !self.is_live || self.camera.is_none()) {
                    Ok(camera) => Ok(Some((info, frame, *self.camera.insert(camera)))),
                    Err(error) => Err(Error::of(error)),
                }
            }
            Ok(Pulled::End) => Ok(None),
            Err(error) => Err(Error::of_input(error)),
        };
        if !matches!(pulled, Ok(Some(_))) {
            self.stages = None;
        }
        pulled
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _context = self.callers_context();
        self.stages = None;
    }
}

impl Iterator for Stream {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Result<Frame>> {
        self.next_by(None).transpose()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({})", self.name)
    }
}
