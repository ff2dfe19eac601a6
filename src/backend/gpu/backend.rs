//! The GPU's implementation of `Backend`, and how it is opened.

use std::sync::Arc;

use super::binaries::{self, Image};
use super::driver::{Device, DeviceMemory, HostMemory};
use super::effects::GpuEffectsScratch;
use super::encoders::CudaEncoders;
use super::h264::BatchEncoder;
use super::label_copies::LabelCopies;
use super::nvdec::NvdecDecoders;
use super::renderer::{Finish, GpuRenderer, Pyramids, Route};
use super::{MemoryKind, decode, memory_trial};
use crate::backend::label::Labels;
use crate::backend::stats::{Decay, MotionState, ViewStats};
use crate::backend::{Backend, BoundFormula, Effects, FormulaCompiler, Job, JpegDecoder, LoopLimits};
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::codec::{EncoderFactory, GpuVideoDecoders};
use crate::media::frame::{Allocator, Frame, Layout, Size};
use crate::media::h264::encoder::H264Settings;
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

/// The user's choices about the GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuOptions {
    /// The GPU's index, counted from 0.
    pub device: u32,
    /// How frames reach the GPU. `None` picks the best kind for the device.
    pub memory: Option<MemoryKind>,
    /// The number of frames whose copies stay on the device. At least one does; benchmarks ask for more.
    pub resident_frames: usize,
}

impl GpuOptions {
    /// Returns whether the options ask for something that rules out falling back to the CPU.
    pub fn requires_gpu(&self) -> bool {
        self.device > 0 || self.memory == Some(MemoryKind::Managed)
    }
}

/// Renders on an NVIDIA GPU. After any error that is not fatal, it is ready for the next call.
pub struct GpuBackend {
    pub(super) renderer: GpuRenderer,
    effects_scratch: GpuEffectsScratch,
    fallback: Option<String>,
    /// Unified memory was chosen automatically, and has not been timed yet.
    is_memory_untimed: bool,
}

impl GpuBackend {
    /// Opens the GPU. If unified memory is chosen automatically, it is tried first, and device memory is the fallback.
    /// The error is fatal only if that trial has left the GPU unusable to this process.
    pub fn open(options: &GpuOptions) -> Result<Self> {
        // A fatal error would tell the service that it is worth starting again with device memory.
        let not_fatal =
            |error: Error| if error.kind() == ErrorKind::Fatal { Error::failed(error.to_string()) } else { error };
        let mut backend = Self::open_without_trial(options).map_err(not_fatal)?;
        if options.memory.is_some() || backend.memory() == MemoryKind::Device {
            return Ok(backend);
        }
        let Err(error) = memory_trial::frames_arrive_intact(&mut backend.renderer) else {
            return Ok(Self { is_memory_untimed: true, ..backend });
        };
        let why = format!("{} memory failed its trial: {error}", backend.memory());
        // Opening again fails if the trial has poisoned the context, because only a new process recovers from that.
        drop(backend);
        let backend = Self::open_without_trial(&GpuOptions { memory: Some(MemoryKind::Device), ..*options });
        let backend = backend.map_err(|error| {
            error.about(format_args!("{why}; set memory = device to skip it. After that")).into_fatal()
        })?;
        log::warn!("{why}. Frames are copied to device memory instead; please report this");
        Ok(Self { fallback: Some(why), ..backend })
    }

    fn open_without_trial(options: &GpuOptions) -> Result<Self> {
        let device = Device::open(options.device)?;
        if let Some(stub) = &device.driver.skipped_stub {
            log::debug!("{} is a toolkit's stub, so {} is used", stub.display(), device.driver.path.display());
        }
        Self::with_images(&device, options, &binaries::candidates(device.properties.capability, device.driver.version))
    }

    pub(super) fn with_images(device: &Arc<Device>, options: &GpuOptions, images: &[Image]) -> Result<Self> {
        let memory = options.memory.unwrap_or_else(|| MemoryKind::best_for(&device.properties));
        let renderer = GpuRenderer::new(device, images, memory, options.resident_frames)?;
        Ok(Self { renderer, effects_scratch: GpuEffectsScratch::default(), fallback: None, is_memory_untimed: false })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.renderer.device
    }

    /// Makes an H.264 encoder for this backend's `Encoding::DeviceNv12` pictures.
    pub fn batch_encoder(&self) -> Result<BatchEncoder> {
        BatchEncoder::new(&self.renderer.device, &self.renderer.kernels.module)
    }

    pub fn memory(&self) -> MemoryKind {
        self.renderer.frames.kind()
    }

    pub fn kernel_image(&self) -> Image {
        self.renderer.kernels.image
    }

    /// Returns the reason why unified memory was given up for device memory, if it was.
    pub fn fallback(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    /// Times unified memory at the first large frame that lies in it. Only a fatal failure of the timing matters.
    fn time_memory_once(&mut self, frame: &Frame) -> Result<()> {
        let is_worth_timing = frame.layout.size.pixels() >= memory_trial::MIN_TIMED_PIXELS
            && frame.buffer.memory_ref::<HostMemory>().is_some();
        if !is_worth_timing || !std::mem::take(&mut self.is_memory_untimed) {
            return Ok(());
        }
        match memory_trial::choose_faster_memory(&mut self.renderer, frame.layout) {
            Err(error) if error.kind() != ErrorKind::Fatal => {
                log::warn!("managed memory is kept without having been timed: {error}");
                Ok(())
            }
            timed => timed,
        }
    }

    /// Computes the position in the frame of each pixel of a view, for use with `Route::Coordinates`.
    pub fn coordinates(&mut self, mapping: &Mapping) -> Result<DeviceMemory> {
        self.renderer.coordinates(mapping)
    }

    /// Works like `Backend::render`, but by any route, so that benchmarks and tests can compare the routes.
    pub fn render_by(
        &mut self,
        route: &mut Route,
        frame: &mut Frame,
        jobs: &[Job],
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        self.renderer
            .render(route, frame, jobs, Finish::default(), pictures)
            .map_err(|error| self.renderer.after_failure(error))
    }

    /// Runs a colour formula and leaves its picture in `scratch`, so that a benchmark can time the formula alone.
    pub fn paint(
        &mut self,
        scratch: &mut GpuEffectsScratch,
        color: &BoundFormula,
        size: Size,
        encoding: Encoding,
    ) -> Result<Layout> {
        self.renderer.run_color_formula(scratch, color, size, encoding)
    }
}

impl Backend for GpuBackend {
    fn name(&self) -> &'static str {
        "cuda"
    }

    fn describe(&self) -> String {
        let (name, driver) = (&self.device().properties.name, self.device().driver.version);
        format!("{name}, CUDA driver {driver}, {}, {} memory", self.kernel_image(), self.memory())
    }

    fn allocator(&self) -> Arc<dyn Allocator> {
        Arc::new(self.renderer.frames.allocator())
    }

    fn jpeg_decoders(&self, count: usize) -> Result<Vec<Box<dyn JpegDecoder>>> {
        decode::decoders(&self.renderer.device, &self.renderer.kernels.module, count)
    }

    fn video_decoders(&self, is_flat_out: bool) -> Option<Arc<dyn GpuVideoDecoders>> {
        Some(Arc::new(NvdecDecoders::new(&self.renderer.device, is_flat_out)))
    }

    fn h264_encoders(&self, settings: H264Settings) -> Option<Arc<dyn EncoderFactory>> {
        Some(Arc::new(CudaEncoders::new(&self.renderer.device, &self.renderer.kernels.module, settings)))
    }

    fn formula_compiler(&self) -> Option<Arc<dyn FormulaCompiler>> {
        Some(self.renderer.formulas.clone())
    }

    fn limit_loops(&mut self, limits: LoopLimits) {
        self.renderer.loops.limits = limits;
    }

    fn release_spare_memory(&mut self) {
        self.effects_scratch = GpuEffectsScratch::default();
        self.renderer.pyramids = Pyramids::default();
        self.renderer.sampled.0 = None;
        self.renderer.labels = LabelCopies::default();
        self.renderer.outputs.release_idle();
        self.renderer.jpeg_scratch.shrink();
    }

    fn render_labelled(
        &mut self,
        frame: &mut Frame,
        jobs: &[Job],
        labels: &Labels,
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        self.time_memory_once(frame)?;
        let rendered =
            self.renderer.render(&mut Route::Geometry, frame, jobs, Finish { levels: None, labels }, pictures);
        rendered.map_err(|error| self.renderer.after_failure(error))
    }

    fn render_with_effects(&mut self, frame: &mut Frame, job: &Job, effects: &Effects) -> Result<Picture> {
        self.time_memory_once(frame)?;
        let picture = self.renderer.render_with_effects(&mut self.effects_scratch, frame, job, effects);
        picture.map_err(|error| self.renderer.after_failure(error))
    }

    fn collect_stats(
        &mut self,
        frame: &mut Frame,
        mapping: &Mapping,
        map: Option<&BoundFormula>,
        state: &mut MotionState,
        decay: Decay,
    ) -> Result<ViewStats> {
        let stats = self.renderer.collect_stats(&mut self.effects_scratch, frame, mapping, map, state, decay);
        stats.map_err(|error| self.renderer.after_failure(error))
    }
}
