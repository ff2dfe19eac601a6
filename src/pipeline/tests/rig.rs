//! The fakes that the pipeline's tests share. The fake backend has no more buffers than the trait promises.

use std::sync::atomic::{AtomicUsize, Ordering};
pub use std::sync::{Arc, Mutex};
pub use std::time::{Duration, Instant};

use crate::backend::label::Labels;
use crate::backend::stats::{Decay, MotionState, ViewStats};
use crate::backend::{Backend, BoundFormula, CompiledFormula, Effects, FormulaCompiler, Job, PICTURES_IN_FLIGHT};
pub use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::base::sync::Flag;
use crate::capture::Source;
pub use crate::capture::{Capture, SourceInfo};
use crate::formula::Formula;
use crate::media::codec::{AccessUnitHandler, BatchHint, Encoder, EncoderFactory, StreamSpec};
use crate::media::frame::{Allocator, ContentId, Frame, Heap, Layout, Memory, PixelFormat, Pool, Size};
use crate::media::h264::{AccessUnit, FrameMeta};
use crate::media::picture::{Encoding, FrameInfo, Picture};
use crate::optics::calibration::LensSpec;
use crate::optics::geometry::Mapping;
use crate::optics::view::{Mount, View};
use crate::output::{Sink, VideoSink};
use crate::pipeline::shared::SharedState;
use crate::pipeline::{Attachment, Encoders, OutputSink, Pipeline, Scene};
pub use crate::pipeline::{Event, Flow, RenderedView, Subject, Subscription};

pub type Log<T> = Arc<Mutex<Vec<T>>>;
type Hook<T> = Arc<dyn Fn(T) -> Result<()> + Send + Sync>;

/// The fake backend has no memory for a view of this width.
pub const TOO_WIDE: u32 = 999;

struct ScriptedSource<F> {
    info: SourceInfo,
    calls: u64,
    script: F,
}

impl<F: FnMut(u64) -> Result<Capture> + Send> Source for ScriptedSource<F> {
    fn info(&self) -> SourceInfo {
        self.info
    }

    fn next(&mut self, _: &Pool) -> Result<Capture> {
        self.calls += 1;
        (self.script)(self.calls - 1)
    }
}

/// Memory that the CPU cannot read, as a GPU's is.
struct FakeDeviceMemory;

impl Memory for FakeDeviceMemory {
    fn bytes(&self) -> &[u8] {
        &[]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut []
    }

    fn is_on_device(&self) -> bool {
        true
    }
}

impl Allocator for FakeDeviceMemory {
    fn allocate(&self, _: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Self))
    }
}

/// Each picture is one byte, which is the width of its frame. NV12 pictures stay on the fake device.
struct FakeBackend {
    pool: Pool,
    device_pool: Pool,
    renders: Log<(ContentId, Vec<Job>)>,
    compile: Hook<()>,
}

impl Backend for FakeBackend {
    fn name(&self) -> &'static str {
        "test"
    }

    fn describe(&self) -> String {
        String::new()
    }

    fn allocator(&self) -> Arc<dyn Allocator> {
        Arc::new(Heap)
    }

    fn formula_compiler(&self) -> Option<Arc<dyn FormulaCompiler>> {
        Some(Arc::new(FakeCompiler(self.compile.clone())))
    }

    fn render_labelled(
        &mut self,
        frame: &mut Frame,
        jobs: &[Job],
        _: &Labels,
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        self.renders.lock().unwrap().push((frame.content, jobs.to_vec()));
        for job in jobs {
            if job.mapping.size.width == TOO_WIDE {
                return Err(Error::failed("out of memory"));
            }
            let pool = if job.encoding == Encoding::DeviceNv12 { &self.device_pool } else { &self.pool };
            let mut buffer = pool.take(1, Duration::from_secs(1))?.expect("too many pictures are held");
            buffer.fill(job.mapping.frame_size.width as u8);
            pictures.push(Picture::new(job.mapping.size, job.encoding, buffer, 1));
        }
        Ok(())
    }

    fn render_with_effects(&mut self, frame: &mut Frame, job: &Job, _: &Effects) -> Result<Picture> {
        let mut pictures = Vec::new();
        self.render(frame, &[*job], &mut pictures).map(|()| pictures.remove(0))
    }

    fn collect_stats(
        &mut self,
        _: &mut Frame,
        _: &Mapping,
        _: Option<&BoundFormula>,
        _: &mut MotionState,
        _: Decay,
    ) -> Result<ViewStats> {
        Err(Error::failed("no memory for statistics"))
    }
}

struct FakeCompiler(Hook<()>);

impl FormulaCompiler for FakeCompiler {
    fn compile(&self, _: &Arc<Formula>) -> Result<CompiledFormula> {
        (self.0)(()).map(|()| Box::new(()) as CompiledFormula)
    }
}

/// Calls a hook with the number of each picture, and then gives an empty keyframe for it.
#[derive(Clone)]
struct FakeEncoders {
    on_encode: Hook<usize>,
    pictures: Arc<AtomicUsize>,
}

impl EncoderFactory for FakeEncoders {
    fn input(&self) -> Encoding {
        Encoding::DeviceNv12
    }

    fn start(&self, _: StreamSpec, handler: AccessUnitHandler) -> Result<Box<dyn Encoder>> {
        Ok(Box::new((self.clone(), handler)))
    }
}

impl Encoder for (FakeEncoders, AccessUnitHandler) {
    fn input(&self) -> Encoding {
        Encoding::DeviceNv12
    }

    fn suits(&self, _: &FrameMeta) -> bool {
        true
    }

    fn encode(&mut self, picture: &Arc<Picture>, meta: FrameMeta, _: BatchHint, _: Duration) -> Result<()> {
        assert!(picture.is_on_device(), "the picture has left the device on its way to the encoder");
        (self.0.on_encode)(self.0.pictures.fetch_add(1, Ordering::Relaxed))?;
        (self.1)(&Arc::new(AccessUnit { nals: Vec::new(), is_key: true, meta }));
        Ok(())
    }

    fn pending(&self) -> usize {
        0
    }

    fn finish(self: Box<Self>, _: Duration) -> Result<()> {
        Ok(())
    }
}

/// What a sink has been given: each frame's number and byte, and the counts of lost ones.
#[derive(Clone, Default)]
pub struct Written {
    pub frames: Log<(u64, u8)>,
    losses: Log<u64>,
}

impl Written {
    pub fn indices(&self) -> Vec<u64> {
        self.frames.lock().unwrap().iter().map(|(index, _)| *index).collect()
    }

    pub fn len(&self) -> u64 {
        self.frames.lock().unwrap().len() as u64
    }

    pub fn lost(&self) -> u64 {
        self.losses.lock().unwrap().iter().sum()
    }
}

struct RecordingSink<F>(Written, F);

impl<F: FnMut(u64) -> Result<()> + Send> Sink for RecordingSink<F> {
    fn write(&mut self, picture: &Picture, frame: &FrameInfo) -> Result<()> {
        (self.1)(frame.index)?;
        self.0.frames.lock().unwrap().push((frame.index, picture.bytes()[0]));
        Ok(())
    }

    fn skipped(&mut self, pictures: u64) {
        self.0.losses.lock().unwrap().push(pictures);
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An access unit's number is its time in frames.
impl<F: FnMut(u64) -> Result<()> + Send> VideoSink for RecordingSink<F> {
    fn write(&mut self, unit: &AccessUnit) -> Result<()> {
        let index = (unit.meta.time.as_secs_f64() * unit.meta.fps).round() as u64;
        (self.1)(index).map(|()| self.0.frames.lock().unwrap().push((index, 0)))
    }

    fn lag(&self) -> Duration {
        Duration::from_secs(100)
    }

    fn skipped(&mut self, units: u64) {
        Sink::skipped(self, units);
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn scene(views: &[&str]) -> Scene {
    let mount = Mount::default();
    let view = |(index, text): (usize, &&str)| View::from_spec(Spec::parse(text).unwrap(), mount, index).unwrap();
    let views = views.iter().enumerate().map(view).collect();
    Scene { lens: LensSpec::parse("equidistant").unwrap(), mount, views, masks: Vec::new(), quality: 85 }
}

pub struct Rig {
    pub info: SourceInfo,
    pub flow: Flow,
    pub shared: Arc<SharedState>,
    /// Each call to the backend, with its frame and its jobs.
    pub renders: Log<(ContentId, Vec<Job>)>,
    pub on_compile: Hook<()>,
    pub on_encode: Hook<usize>,
    outputs: Vec<Attachment>,
}

impl Rig {
    /// The views are named `view1`, `view2` and so on.
    pub fn with_views(views: &[&str]) -> Self {
        Self {
            info: SourceInfo::default(),
            flow: Flow::default(),
            shared: Arc::new(SharedState::new(scene(views), None)),
            renders: Log::default(),
            on_compile: Arc::new(Ok),
            on_encode: Arc::new(|_| Ok(())),
            outputs: Vec::new(),
        }
    }

    pub fn new() -> Self {
        Self::with_views(&["yaw=0"])
    }

    pub fn live(mut self) -> Self {
        (self.info.live, self.flow.live) = (true, true);
        self
    }

    pub fn output(&mut self, fps: Option<f64>, on_write: impl FnMut(u64) -> Result<()> + Send + 'static) -> Written {
        self.attach("view1", fps, on_write, |sink| OutputSink::Pictures { sink, encoding: Encoding::Rgb, motion: None })
    }

    pub fn output_of(&mut self, view: &str) -> Written {
        self.attach(view, None, |_| Ok(()), |sink| OutputSink::Pictures { sink, encoding: Encoding::Rgb, motion: None })
    }

    pub fn recording(&mut self, view: &str, on_write: impl FnMut(u64) -> Result<()> + Send + 'static) -> Written {
        self.attach(view, None, on_write, |sink| OutputSink::Recording(sink))
    }

    fn attach<F>(
        &mut self,
        view: &str,
        fps: Option<f64>,
        on_write: F,
        wrap: impl FnOnce(Box<RecordingSink<F>>) -> OutputSink,
    ) -> Written {
        let written = Written::default();
        let sink = wrap(Box::new(RecordingSink(written.clone(), on_write)));
        self.outputs.push(Attachment { name: format!("output of {view}"), view: view.to_owned(), fps, sink });
        written
    }

    pub fn run(&mut self, script: impl FnMut(u64) -> Result<Capture> + Send + 'static) -> Result<()> {
        let views = self.shared.scene.get().views.len();
        let backend = FakeBackend {
            pool: Pool::new(Arc::new(Heap), views * PICTURES_IN_FLIGHT),
            device_pool: Pool::new(Arc::new(FakeDeviceMemory), 16),
            renders: self.renders.clone(),
            compile: self.on_compile.clone(),
        };
        let factory = Arc::new(FakeEncoders { on_encode: self.on_encode.clone(), pictures: Arc::default() });
        let pipeline = Pipeline {
            name: "script".to_owned(),
            source: Box::new(ScriptedSource { info: self.info, calls: 0, script }),
            jpeg_decoder: None,
            backend: Box::new(backend),
            encoders: Encoders::new(self.shared.clone(), factory, Default::default()),
            outputs: std::mem::take(&mut self.outputs),
            flow: self.flow,
        };
        let start = Instant::now();
        pipeline.run(&self.shared, &Flag::default(), || assert!(start.elapsed().as_secs() < 60, "the pipeline hangs"))
    }

    /// Runs a camera of some hundred frames a second for as long as `test` takes, and returns the run's result.
    pub fn run_during(&mut self, test: impl FnOnce(&SharedState)) -> Result<()> {
        let (shared, (end, ended)) = (self.shared.clone(), crossbeam_channel::bounded::<()>(0));
        let camera = move |_| match ended.recv_timeout(Duration::from_millis(2)) {
            Err(error) if error.is_timeout() => raw(8),
            _ => Ok(Capture::End),
        };
        std::thread::scope(|scope| {
            let (run, end) = (scope.spawn(|| self.run(camera)), end);
            test(&shared);
            drop(end);
            run.join().unwrap()
        })
    }
}

pub fn raw(width: u64) -> Result<Capture> {
    let layout = Layout::packed(PixelFormat::Grey, Size::new(width as u32, 1));
    Ok(Capture::Raw(Frame::new(layout, vec![0; layout.byte_len()].into())))
}

pub fn jpeg(width: u64, height: u32) -> Result<Capture> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width as u32, height).write_to(&mut bytes, image::ImageFormat::Jpeg).unwrap();
    Ok(Capture::Packet(bytes.into_inner().into()))
}

/// Returns a script of `count` raw frames.
pub fn clip(count: u64) -> impl FnMut(u64) -> Result<Capture> {
    move |index| if index < count { raw(8) } else { Ok(Capture::End) }
}

pub fn pause(milliseconds: u64) -> Result<()> {
    std::thread::sleep(Duration::from_millis(milliseconds));
    Ok(())
}

#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed().as_secs() < 30, "waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn watch(shared: &SharedState, view: &str) -> Subscription<RenderedView> {
    shared.watch(Subject::View(view.into()), Encoding::Rgb, None)
}

/// Blocks until a viewer has its next picture. Returns `None` once its view has failed or the run has ended.
pub fn next_picture(viewer: &Subscription<RenderedView>) -> Option<RenderedView> {
    if let Event::Item(view) = viewer.next_within(Duration::from_secs(30)).unwrap() { Some(view) } else { None }
}
