//! Renders views with the prebuilt kernels: all of a frame's jobs become launches that share one wait.

use std::sync::Arc;

use super::binaries::Image;
use super::device_frame::DeviceFrame;
use super::driver::{Device, DeviceMemory, GpuWork, HostMemory, Span, Stream};
use super::formula_cache::FormulaCache;
use super::formula_loops::LoopSupervisor;
use super::frames::FrameUploader;
use super::growing_buffer::GrowingBuffer;
use super::jpeg_scratch::JpegScratch;
use super::kernels::Kernels;
use super::label_copies::LabelCopies;
use super::mask_painter::MaskPainter;
use super::memory_kind::MemoryKind;
use super::outputs::OutputPools;
use super::params::{BATCH_VIEWS, COORDINATE_BYTES, block_bytes};
use super::pyramid::{Pyramid, PyramidInput};
use super::view_batch::{ViewBatch, ViewOptions};
use crate::backend::Job;
use crate::backend::label::Labels;
use crate::backend::stats::LevelsTable;
use crate::base::error::{Error, Result};
use crate::media::frame::{Buffer, Colour, ContentId, Frame, Layout};
use crate::media::jpeg::{end_padding, header};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::Mapping;

/// The way in which a view's samples are found.
pub enum Route<'a> {
    /// The kernel computes each position in the frame from the view's geometry.
    Geometry,
    /// A buffer holds each pixel's position in the frame.
    Coordinates(&'a mut DeviceMemory),
    /// The view is taken by its geometry from this picture on the device, and the frame is ignored.
    DevicePicture(&'a mut DeviceMemory, Layout),
    /// The frame already is the finished 4:2:0 picture, and is only compressed to JPEG.
    Planes,
}

/// What is done to the views' samples once they have been taken, in this order.
#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    pub levels: Option<&'a LevelsTable>,
    pub labels: &'a Labels,
}

/// The pyramids of the pictures that views are taken from.
#[derive(Default)]
pub struct Pyramids {
    /// The frame's, in YCbCr.
    pub frame: Pyramid,
    /// An RGB frame's, for the views that stay RGB.
    pub rgb_frame: Pyramid,
    /// That of a `Route::DevicePicture`.
    device_picture: Pyramid,
}

/// One stream on one GPU, with the kernels and buffers that rendering needs. `effects.rs` and `stats.rs` add methods.
pub struct GpuRenderer {
    pub device: Arc<Device>,
    pub stream: Stream,
    pub kernels: Kernels,
    pub formulas: Arc<FormulaCache>,
    pub loops: LoopSupervisor,
    pub jpeg_scratch: JpegScratch,
    pub frames: FrameUploader,
    pub pyramids: Pyramids,
    pub labels: LabelCopies,
    pub outputs: OutputPools,
    /// The samples of the JPEG views that have short runs.
    pub sampled: GrowingBuffer,
    /// The output buffer of each job that is being rendered.
    buffers: Vec<Buffer>,
    /// An empty list that `render_one` reuses, so that it allocates nothing per frame.
    pictures: Vec<Picture>,
}

impl GpuRenderer {
    /// Loads the first of `images` that the driver accepts. The last `resident_frames` frames stay on the device.
    pub fn new(device: &Arc<Device>, images: &[Image], memory: MemoryKind, resident_frames: usize) -> Result<Self> {
        memory.check(&device.properties)?;
        let kernels = Kernels::load(device, images)?;
        let mut stream = Stream::new(device)?;
        Ok(Self {
            jpeg_scratch: JpegScratch::new(device, &mut stream)?,
            frames: FrameUploader::new(device, memory, resident_frames, MaskPainter::new(device, &kernels.module)?),
            pyramids: Pyramids::default(),
            labels: LabelCopies::default(),
            outputs: OutputPools::new(device),
            sampled: GrowingBuffer::default(),
            formulas: FormulaCache::new(device),
            loops: LoopSupervisor::default(),
            buffers: Vec::new(),
            pictures: Vec::new(),
            device: device.clone(),
            stream,
            kernels,
        })
    }

    /// Computes the positions in the frame that `Route::Geometry` samples.
    pub fn coordinates(&mut self, mapping: &Mapping) -> Result<DeviceMemory> {
        let mut memory =
            DeviceMemory::new(&self.device, mapping.size.pixels() * COORDINATE_BYTES, "a view's coordinates")?;
        self.stream.run(|work| {
            let views = ViewBatch::of_one(mapping, ViewOptions::default(), work.lend_device(&mut memory))?;
            self.kernels.map_coordinates(work, mapping.frame_size, &views)
        })?;
        Ok(memory)
    }

    /// Appends one picture for each job, in order, with the samples that `route` gives.
    pub fn render(
        &mut self,
        route: &mut Route,
        frame: &mut Frame,
        jobs: &[Job],
        finish: Finish,
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        self.outputs.begin_render();
        self.labels.update(&self.device, &mut self.stream, finish.labels)?;
        // The kernel reports the length of a JPEG that did not fit its buffer, so a second attempt has room.
        for _ in 0..2 {
            self.buffers.clear();
            for job in jobs {
                self.buffers.push(self.outputs.take(job)?);
            }
            self.launch_all(route, frame, jobs, finish).inspect_err(|_| self.forget_frames())?;
            self.buffers.iter().for_each(|buffer| end_padding::prefetch_start(buffer));
            let mut all_fit = true;
            for (index, (job, buffer)) in jobs.iter().zip(&self.buffers).enumerate() {
                let needed = header::LEN + self.jpeg_scratch.scan_len(index) + end_padding::MAX_PADDING;
                if matches!(job.encoding, Encoding::Jpeg { .. }) && needed > buffer.len() {
                    self.outputs.grow(job, needed);
                    all_fit = false;
                }
            }
            if all_fit {
                for (index, (job, mut buffer)) in jobs.iter().zip(self.buffers.drain(..)).enumerate() {
                    let len = match job.encoding {
                        Encoding::Jpeg { .. } => {
                            end_padding::pad(&mut buffer, header::LEN + self.jpeg_scratch.scan_len(index))
                        }
                        raw => raw.layout(job.mapping.size).byte_len(),
                    };
                    self.outputs.note_success(job);
                    pictures.push(Picture::new(job.mapping.size, job.encoding, buffer, len));
                }
                return Ok(());
            }
        }
        Err(Error::failed("the GPU gave two different results for one frame; run `warpline doctor`"))
    }

    /// Renders a single job.
    pub fn render_one(&mut self, mut route: Route, frame: &mut Frame, job: &Job, finish: Finish) -> Result<Picture> {
        let mut pictures = std::mem::take(&mut self.pictures);
        self.render(&mut route, frame, &[*job], finish, &mut pictures)?;
        self.pictures = pictures;
        self.pictures
            .pop()
            .ok_or_else(|| Error::failed("the GPU made no picture; this is a bug in warpline, please report it"))
    }

    /// Forgets what was derived from any frame. Call this after a failure, since it may not have been finished.
    pub fn forget_frames(&mut self) {
        self.frames.invalidate();
        self.pyramids = Pyramids::default();
    }

    /// Cleans up after a failed call, and makes its error fatal if the context is poisoned.
    pub fn after_failure(&mut self, error: Error) -> Error {
        let error = self.stream.fatal_if_lost(error);
        self.buffers.clear();
        error
    }

    /// Launches one kernel for each batch of neighbouring jobs that share a lens and an encoding, and waits for all.
    fn launch_all(
        &mut self,
        route: &mut Route,
        frame: &mut Frame,
        jobs: &[Job],
        Finish { levels, labels }: Finish,
    ) -> Result<()> {
        let Self {
            device,
            stream,
            kernels,
            jpeg_scratch,
            frames,
            pyramids,
            labels: label_copies,
            sampled,
            buffers,
            ..
        } = self;
        let (as_planes, mut content, mut pyramid) =
            (matches!(route, Route::Planes), frame.content, &mut pyramids.frame);
        stream.run(|work| {
            let (frame, coordinates) = match route {
                Route::DevicePicture(memory, layout) => {
                    (content, pyramid) = (ContentId::fresh(), &mut pyramids.device_picture);
                    (work.lend_copy(memory, layout, None)?, None)
                }
                Route::Coordinates(memory) => (frames.lend(work, frame)?, Some(work.lend_device(memory))),
                Route::Geometry | Route::Planes => (frames.lend(work, frame)?, None),
            };
            let keeps_rgb = |job: &Job| job.encoding.is_rgb() && frame.layout().colour == Colour::Rgb;
            let mut lent = [None, None];
            for (keeps, pyramid) in [(false, pyramid), (true, &mut pyramids.rgb_frame)] {
                let mut readers = jobs.iter().filter(|job| !as_planes && keeps_rgb(job) == keeps).peekable();
                if readers.peek().is_some() {
                    let mappings = readers.filter(|_| coordinates.is_none()).map(|job| &job.mapping);
                    let input = PyramidInput { frame, content, keeps_rgb: keeps };
                    lent[usize::from(keeps)] = Some(pyramid.lend(work, (device, kernels), input, mappings)?);
                }
            }
            let pyramid_of = |job: &Job| lent[usize::from(keeps_rgb(job))].as_ref();
            let options_of = |job: &Job| {
                let options =
                    pyramid_of(job).map(|lent| lent.options_for(&job.mapping, coordinates, kernels.small_views));
                options.unwrap_or_default()
            };
            let is_jpeg = |job: &Job| matches!(job.encoding, Encoding::Jpeg { .. });
            let sampled_jobs = jobs.iter().filter(|job| is_jpeg(job) && options_of(job).has_short_runs);
            let sampled_bytes = sampled_jobs.map(|job| block_bytes(job.mapping.size)).sum();
            let mut room = work.lend_device(sampled.at_least(device, sampled_bytes, "a view's samples")?);
            let mut scratch = jpeg_scratch.lend(work, jobs)?;
            let (mut outputs, mut labels) = (buffers.iter_mut(), labels.iter());
            let mut first_job = 0;
            let colour = |job: &Job| job.encoding.layout(job.mapping.size).colour;
            let groups = jobs
                .chunk_by(|a, b| (a.encoding, a.mapping.lens, colour(a)) == (b.encoding, b.mapping.lens, colour(b)));
            for batch in groups.flat_map(|jobs| jobs.chunks(BATCH_VIEWS)) {
                let Job { encoding, mapping } = &batch[0];
                let skip = if is_jpeg(&batch[0]) { header::LEN } else { 0 };
                let pyramid = pyramid_of(&batch[0]);
                let (mut views, mut sampled_first) = (ViewBatch::new(mapping), None);
                for (job, output) in batch.iter().zip(&mut outputs) {
                    let mut options = options_of(job);
                    if let Some(Some(label)) = labels.next() {
                        options.label = Some((label_copies.lend(work, label)?, colour(job)));
                    }
                    if is_jpeg(job) && options.has_short_runs {
                        sampled_first.get_or_insert_with(|| ViewBatch::new(mapping)).push(
                            &job.mapping,
                            options,
                            room,
                        )?;
                        options = ViewOptions { sampled: Some(room), ..ViewOptions::default() };
                        room = room.after(block_bytes(job.mapping.size));
                    }
                    views.push(&job.mapping, options, lend_output(work, output)?.after(skip))?;
                }
                if let Some((views, pyramid)) = sampled_first.as_ref().zip(pyramid) {
                    kernels.sample_for_jpeg(work, pyramid, views, levels, scratch.progress)?;
                }
                match (*encoding, pyramid) {
                    (Encoding::Jpeg { quality }, None) => {
                        kernels.encode_planes(work, &frame, &views, scratch.for_launch(quality, first_job))
                    }
                    (Encoding::Jpeg { quality }, Some(pyramid)) => {
                        kernels.warp_jpeg(work, pyramid, &views, levels, scratch.for_launch(quality, first_job))
                    }
                    (raw, Some(pyramid)) => kernels.warp_raw(work, pyramid, &views, levels, raw),
                    (_, None) => Err(Error::failed("planes can be encoded as they are only to JPEG")),
                }?;
                first_job += batch.len();
            }
            Ok(())
        })
    }
}

/// Lends a buffer from `OutputPools` for a kernel to write into.
fn lend_output<'w>(work: &mut GpuWork<'w, '_>, buffer: &'w mut Buffer) -> Result<Span<'w>> {
    let foreign = || Error::failed("the GPU cannot reach a view's buffer; this is a bug in warpline, please report it");
    if !buffer.is_on_device() {
        return work.lend_pinned(buffer.memory_as::<HostMemory>().ok_or_else(foreign)?);
    }
    let frame = buffer.memory_as::<DeviceFrame>().ok_or_else(foreign)?;
    frame.fetched = None;
    Ok(work.lend_device(&mut frame.memory))
}
