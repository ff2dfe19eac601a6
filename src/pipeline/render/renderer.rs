//! The render stage's loop, and the steps that take one frame to its subscribers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backpressure::Backpressure;
use super::batch::{RenderBatch, ViewResult};
use super::failures::{RenderStep, ViewFailures};
use super::formulas::{CompiledFormulas, FormulaStatus};
use super::labels::ViewLabels;
use super::large_views::LargeViews;
use super::lens::LensPlacement;
use super::masks::FrameMasks;
use super::no_signal::NoSignal;
use super::picture_pool::PicturePool;
use super::view_stats::{MeasuredArea, ViewHistories};
use super::{formula_warnings, trial};
use crate::backend::{Backend, Effects, Job, LoopLimits};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_SERVICE_LOOP_TIME;
use crate::base::sync::{Flag, lock};
use crate::media::codec::BatchHint;
use crate::media::frame::{Frame, Size};
use crate::media::picture::{Encoding, FrameInfo};
use crate::optics::geometry::Camera;
use crate::optics::view::View;
use crate::pipeline::decode::{DecodeQueue, ReadyFrame};
use crate::pipeline::deliver::{PictureSubscriber, RenderedView};
use crate::pipeline::flow::Flow;
use crate::pipeline::shared::SharedState;
use crate::pipeline::state::scene::SceneSnapshot;

/// A job that waits for a formula looks this often whether it has been compiled.
const COMPILE_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// A live encoder on the GPU waits this long for the other views of its frame. They normally come within microseconds.
const LIVE_BATCH_WAIT: Duration = Duration::from_millis(5);
/// A job's encoder waits longer, since only its throughput matters, and a late view soon holds the job up anyway.
const LOSSLESS_BATCH_WAIT: Duration = Duration::from_millis(200);

/// Says whether a view can be rendered from the present frame.
enum Readiness {
    Ready,
    Compiling,
    Failed(Error),
}

/// What all views of one frame have in common.
struct FrameContext<'a> {
    snapshot: &'a SceneSnapshot,
    camera: Camera,
    info: FrameInfo,
    start: Instant,
}

pub struct Renderer {
    backend: Box<dyn Backend>,
    shared: Arc<SharedState>,
    flow: Flow,
    /// The snapshot that the formulas and the failures were last brought in line with.
    snapshot: Arc<SceneSnapshot>,
    lens: LensPlacement,
    /// The latest frame's size, which is unknown for a packet that nobody wanted decoded.
    frame_size: Option<Size>,
    formulas: CompiledFormulas,
    failures: ViewFailures,
    large_views: LargeViews,
    histories: ViewHistories,
    labels: ViewLabels,
    batch: RenderBatch,
    pool: PicturePool,
    no_signal: NoSignal,
}

impl Renderer {
    pub fn new(backend: Box<dyn Backend>, shared: Arc<SharedState>, flow: Flow) -> Result<Self> {
        let (snapshot, mut formulas) = (shared.scene.snapshot(), CompiledFormulas::start(backend.formula_compiler())?);
        formulas.follow(&snapshot.scene);
        formula_warnings::log_new(&snapshot.scene, None);
        Ok(Self {
            backend,
            failures: ViewFailures::new(shared.clone()),
            shared,
            flow,
            lens: LensPlacement::new(&snapshot.scene.lens, !flow.is_endless()),
            snapshot,
            frame_size: None,
            formulas,
            large_views: LargeViews::default(),
            histories: ViewHistories::default(),
            labels: ViewLabels::new(flow),
            batch: RenderBatch::default(),
            pool: PicturePool::default(),
            no_signal: NoSignal::default(),
        })
    }

    pub fn run(mut self, mut frames: DecodeQueue, stop: &Flag) -> Result<()> {
        // All views wait while one is rendered. A job can afford that, since its outputs must be whole anyway.
        let time = self.flow.is_service().then_some(MAX_SERVICE_LOOP_TIME);
        self.backend.limit_loops(LoopLimits { time, stop: stop.clone() });
        // A still picture is captured and decoded once, and kept here for its repeats.
        let (mut still, mut backpressure) = (None, Backpressure::new(self.flow.live));
        let mut masks = FrameMasks::default();
        while !stop.is_raised() && !frames.has_ended() {
            self.shared.stats.render_rounds.add(1);
            if !backpressure.wait_for_room(&self.shared) {
                self.housekeeping()?;
                continue;
            }
            let next = frames.next()?;
            self.housekeeping()?;
            let Some(ReadyFrame { info, mut subscribers, frame }) = next else {
                self.handle_outage()?;
                continue;
            };
            let mut frame = frame.or(still.take());
            self.frame_size = frame.as_ref().map(|frame| frame.layout.size);
            if let Some(frame) = &mut frame {
                self.wait_for_formulas_of_job(&subscribers, stop);
                self.render_frame(frame, frames.repeats(), &mut masks, info, &mut subscribers)?;
            }
            frames.recycle(subscribers);
            self.shared
                .subscribers
                .for_each(|subscriber| _ = self.shared.stats.skipped.add(subscriber.discard_stale()));
            still = frame.filter(|_| frames.repeats());
            if self.shared.health.is_lens_unfit() {
                self.shared.stats.bad.add(1);
                self.handle_outage()?;
            } else {
                self.shared.stats.frames.add(1);
                self.shared.health.count_frame(info.fps, self.lens.camera);
            }
        }
        Ok(())
    }

    /// Does what is due between frames. This is the only place where the renderer takes a snapshot of the scene.
    fn housekeeping(&mut self) -> Result<()> {
        self.pool.reclaim();
        let snapshot = self.shared.scene.snapshot();
        if !Arc::ptr_eq(&snapshot, &self.snapshot) {
            self.formulas.follow(&snapshot.scene);
            formula_warnings::log_new(&snapshot.scene, Some(&self.snapshot.scene));
            self.failures.forget_changed(&snapshot.scene);
            if snapshot.masks_changed != self.snapshot.masks_changed {
                self.failures.forget_all();
            }
            self.large_views.forget_changed(&snapshot.scene);
            self.labels.forget_changed(&snapshot);
            self.snapshot = snapshot;
        }
        // A refused formula or a lack of memory is reported at once, even if nobody watches its view.
        for view in &self.snapshot.clone().scene.views {
            if !self.failures.contains(Some(view)) {
                self.readiness(Some(view))?;
            }
        }
        trial::run_if_ready(&self.shared, self.backend.as_mut(), &mut self.formulas, self.frame_size)
    }

    fn readiness(&mut self, view: Option<&View>) -> Result<Readiness> {
        if let Some(error) = self.failures.current(view) {
            return Ok(Readiness::Failed(error.clone()));
        }
        // The check allows for many pictures in flight, which a job may not need, so only a service makes it.
        let checked = view.filter(|_| self.flow.is_service()).map_or(Ok(()), |view| self.large_views.check(view));
        if let Err(error) = checked {
            return Ok(Readiness::Failed(self.failures.record(view, RenderStep::Draw, &error)));
        }
        Ok(match view.map_or(FormulaStatus::Ready, |view| self.formulas.status(view)) {
            FormulaStatus::Ready => Readiness::Ready,
            FormulaStatus::Compiling => Readiness::Compiling,
            FormulaStatus::Refused(error) if error.kind() == ErrorKind::Fatal => return Err(error),
            FormulaStatus::Refused(error) => Readiness::Failed(self.failures.record(view, RenderStep::Compile, &error)),
        })
    }

    /// Ends the run if no frame has come for too long, and otherwise shows viewers why none comes.
    fn handle_outage(&mut self) -> Result<()> {
        let status = self.shared.health.status();
        // The pause that `fps` asks for between two frames is not silence.
        let silence = status.quiet_for.as_secs_f64() - self.flow.fps.map_or(0.0, f64::recip);
        if let Some(limit) = self.flow.exit_after.filter(|limit| silence > limit.as_secs_f64()) {
            let cause = status.trouble.map_or_else(String::new, |cause| format!(": {cause}"));
            return Err(Error::failed(format!(
                "no frame has come for {limit:?}, the limit that exit_after sets{cause}"
            )));
        }
        status.trouble.map_or(Ok(()), |cause| self.no_signal.send(&cause, &self.shared, self.backend.as_mut()))
    }

    /// A job's outputs must get every frame, so the job waits until their formulas are compiled. A service waits
    /// only before the first frame of a file.
    fn wait_for_formulas_of_job(&mut self, subscribers: &[PictureSubscriber], stop: &Flag) {
        let may_wait = !self.flow.is_service() || (!self.flow.live && self.shared.stats.frames.get() == 0);
        let outputs = subscribers.iter().filter(|subscriber| !subscriber.is_viewer() && may_wait);
        for view in outputs.filter_map(|output| self.snapshot.view(&output.request.subject)) {
            while self.formulas.status(view) == FormulaStatus::Compiling && !stop.is_raised() {
                self.shared.stats.render_rounds.add(1);
                std::thread::sleep(COMPILE_POLL_INTERVAL);
            }
        }
    }

    fn render_frame(
        &mut self,
        frame: &mut Frame,
        is_kept: bool,
        masks: &mut FrameMasks,
        info: FrameInfo,
        subscribers: &mut Vec<PictureSubscriber>,
    ) -> Result<()> {
        let (snapshot, start) = (self.snapshot.clone(), Instant::now());
        let Some(camera) = self.lens.place(&snapshot.scene.lens, frame, &self.shared.health)? else { return Ok(()) };
        let context = FrameContext { snapshot: &snapshot, camera, info, start };
        self.labels.start_frame(info);
        let frame =
            match masks.apply(&snapshot.scene.masks, frame, is_kept).isolate_view_error(self.backend.as_mut())? {
                Ok(frame) => frame,
                Err(error) => {
                    self.withhold_frame(&error.about("cannot apply the masks"), subscribers);
                    return Ok(());
                }
            };
        self.measure_views(&context, frame, subscribers)?;
        self.collect_jobs(&context, subscribers)?;
        let pictures = self.batch.render(self.backend.as_mut(), frame, &mut self.pool)?;
        if pictures > 0 {
            self.shared.stats.render.record_since(start);
            self.shared.stats.latency.record_since(info.captured.monotonic);
            self.shared.stats.pictures.add(pictures);
        }
        self.deliver(&context);
        Ok(())
    }

    /// Fails every view that somebody is due, and measures none.
    fn withhold_frame(&mut self, error: &Error, due: &[PictureSubscriber]) {
        for subscriber in due {
            let error = self.failures.record(self.snapshot.view(&subscriber.request.subject), RenderStep::Mask, error);
            report_failure(subscriber, &error, true, self.flow, &self.shared);
        }
        self.histories.start_frame(|_| false);
        self.histories.publish(&self.shared.views);
    }

    /// Collects statistics of each view that is measured, and of each with auto levels that somebody is due.
    fn measure_views(&mut self, context: &FrameContext, frame: &mut Frame, due: &[PictureSubscriber]) -> Result<()> {
        let FrameContext { snapshot, camera, info, start } = context;
        let subscribers_of = |view: &View| {
            let is_its = |subscriber: &&PictureSubscriber| subscriber.request.subject.view() == Some(&view.name);
            let mut subscribers = due.iter().filter(is_its).peekable();
            (subscribers.peek().is_some(), subscribers.any(|subscriber| subscriber.request.waits_for_motion()))
        };
        let is_watched = self.shared.is_motion_watched();
        let is_measured = |view: &View| view.measure || is_watched || subscribers_of(view).1;
        self.histories
            .start_frame(|name| snapshot.scene.view(name).is_some_and(|view| view.levels || is_measured(view)));
        for view in &snapshot.scene.views {
            let is_needed = is_measured(view) || (view.levels && subscribers_of(view).0);
            if is_needed && matches!(self.readiness(Some(view))?, Readiness::Ready) {
                let (mapping, effects) = snapshot.plan_view(view, camera, *start, *info);
                let area =
                    MeasuredArea::new(mapping, effects.map, self.shared.stats.reconnects.get(), snapshot.masks_changed);
                let backend = self.backend.as_mut();
                let measured = self.histories.measure(&view.name, area, is_measured(view), backend, frame, *info);
                match measured.isolate_view_error(backend)? {
                    Ok(()) => self.failures.record_success(Some(view), RenderStep::Measure),
                    Err(error) => _ = self.failures.record(Some(view), RenderStep::Measure, &error),
                }
            }
        }
        self.histories.publish(&self.shared.views);
        Ok(())
    }

    /// Moves the subscribers that take this frame into the batch, each with its job.
    fn collect_jobs(&mut self, context: &FrameContext, due: &mut Vec<PictureSubscriber>) -> Result<()> {
        let FrameContext { snapshot, camera, info, start } = context;
        let mut is_dropped = false;
        for subscriber in due.drain(..) {
            let request = &subscriber.request;
            if !snapshot.has(&request.subject) {
                subscriber.end();
                continue;
            }
            let view = snapshot.view(&request.subject);
            let motion = || view.map_or(0.0, |view| self.histories.motion(&view.name));
            let takes_frame = request.takes(*info, motion);
            match self.readiness(view)? {
                Readiness::Failed(error) => report_failure(&subscriber, &error, takes_frame, self.flow, &self.shared),
                _ if !takes_frame => {}
                Readiness::Compiling => subscriber.add_losses(1),
                Readiness::Ready if !subscriber.has_room() => {
                    subscriber.add_losses(1);
                    is_dropped = true;
                }
                Readiness::Ready => {
                    let (mapping, mut effects) = snapshot.plan(&request.subject, camera, *start, *info);
                    effects.levels = view.filter(|view| view.levels).and_then(|view| self.histories.levels(&view.name));
                    let encoding = match request.encoding() {
                        Encoding::Jpeg { .. } => Encoding::Jpeg { quality: snapshot.scene.quality },
                        raw => raw,
                    };
                    let label = view.and_then(|view| view.label.as_ref());
                    match label.map(|label| self.labels.image(&request.subject, label, mapping.size)).transpose() {
                        Ok(label) => {
                            self.batch.add(subscriber, Job { mapping, encoding }, Effects { label, ..effects })
                        }
                        Err(error) => {
                            let error = self.failures.record(view, RenderStep::Draw, &error.about("label"));
                            report_failure(&subscriber, &error, true, self.flow, &self.shared);
                        }
                    }
                }
            }
        }
        self.shared.stats.dropped.add(is_dropped.into());
        Ok(())
    }

    /// Gives each subscriber of the batch its picture, or the reason why there is none.
    fn deliver(&mut self, FrameContext { snapshot, info, .. }: &FrameContext) {
        // Failures are recorded first, so that a success in another encoding does not count as a recovery.
        for (subscriber, result) in self.batch.results() {
            if let Err(error) = result {
                let error = self.failures.record(snapshot.view(&subscriber.request.subject), RenderStep::Draw, error);
                report_failure(subscriber, &error, true, self.flow, &self.shared);
            }
        }
        let (rendered_at, frame) = (Instant::now(), self.shared.stats.render_rounds.get());
        let batched = self.batch.results().filter(|(to, result)| result.is_ok() && to.request.joins_batches());
        let pictures = batched.count();
        for (subscriber, result) in self.batch.results() {
            if let Ok(picture) = result {
                self.failures.record_success(snapshot.view(&subscriber.request.subject), RenderStep::Draw);
                let max_wait = if subscriber.is_viewer() { LIVE_BATCH_WAIT } else { LOSSLESS_BATCH_WAIT };
                let batch = BatchHint { frame, pictures, max_wait };
                let view = RenderedView { picture: picture.clone(), frame: *info, signal: true, rendered_at, batch };
                self.shared.stats.skipped.add(subscriber.deliver(view));
            }
        }
        self.batch.clear();
    }
}

/// Tells a subscriber that its view has failed. A service's output only counts the loss, and goes on when the view
/// does. A job's output ends, since it could never be whole.
fn report_failure(subscriber: &PictureSubscriber, error: &Error, takes_frame: bool, flow: Flow, shared: &SharedState) {
    *lock(&shared.views.last_refusal) = Some(Instant::now());
    if subscriber.is_viewer() || flow.is_service() {
        subscriber.add_losses(takes_frame.into());
    }
    if subscriber.is_viewer() {
        subscriber.fail(error);
    } else if !flow.is_service() {
        subscriber.fail(error);
        subscriber.end();
    }
}

/// However the renderer ends, its subscribers must not be left waiting.
impl Drop for Renderer {
    fn drop(&mut self) {
        self.shared.subscribers.end();
    }
}
