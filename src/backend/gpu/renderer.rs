//! Renders views with the prebuilt kernels: all of a frame's jobs become launches that share one wait.

use std::sync::Arc;

use super::binaries::Image;
use super::device_frame::DeviceFrame;
use super::driver::{Device, DeviceMemory, GpuWork, HostMemory, Span, Stream};
use super::formula_cache::FormulaCache;
use super::frames::FrameUploader;
use super::jpeg_scratch::JpegScratch;
use super::kernels::{Kernels, ViewBatch};
use super::memory_kind::MemoryKind;
use super::outputs::OutputPools;
use super::params::{BATCH_VIEWS, COORDINATE_BYTES};
use crate::backend::Job;
use crate::base::error::{Error, ErrorKind, Result};
use crate::media::frame::{Buffer, Frame, Layout};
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

/// One stream on one GPU, with the kernels and buffers that rendering needs. `effects.rs` and `stats.rs` add methods.
pub struct GpuRenderer {
    pub device: Arc<Device>,
    pub stream: Stream,
    pub kernels: Kernels,
    pub formulas: Arc<FormulaCache>,
    pub jpeg_scratch: JpegScratch,
    pub frames: FrameUploader,
    pub outputs: OutputPools,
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
            frames: FrameUploader::new(device, memory, resident_frames),
            outputs: OutputPools::new(device),
            formulas: FormulaCache::new(device),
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
            let mut views = ViewBatch::new(mapping);
            views.push(mapping, None, work.lend_device(&mut memory))?;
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
        pictures: &mut Vec<Picture>,
    ) -> Result<()> {
        self.outputs.begin_render();
        // The kernel reports the length of a JPEG that did not fit its buffer, so a second attempt has room.
        for _ in 0..2 {
            self.buffers.clear();
            for job in jobs {
                self.buffers.push(self.outputs.take(job)?);
            }
            self.launch_all(route, frame, jobs).inspect_err(|_| self.frames.invalidate())?;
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
    pub fn render_one(&mut self, mut route: Route, frame: &mut Frame, job: &Job) -> Result<Picture> {
        let mut pictures = std::mem::take(&mut self.pictures);
        self.render(&mut route, frame, &[*job], &mut pictures)?;
        self.pictures = pictures;
        self.pictures
            .pop()
            .ok_or_else(|| Error::failed("the GPU made no picture; this is a bug in warpline, please report it"))
    }

    /// Cleans up after a failed call, and makes its error fatal if the context is poisoned.
    ///
    /// The status alone does not always tell, since drivers also use "unknown error" and newer codes for a
    /// poisoned context. But in such a context even waiting for an idle stream fails.
    pub fn after_failure(&mut self, error: Error) -> Error {
        let probe = self.stream.run(|_| Ok(()));
        self.buffers.clear();
        match probe {
            Err(lost) if error.kind() != ErrorKind::Fatal => {
                lost.about(format_args!("{error}. After that")).into_fatal()
            }
            _ => error,
        }
    }

    /// Launches one kernel for each batch of neighbouring jobs that share a lens and an encoding, and waits for all.
    fn launch_all(&mut self, route: &mut Route, frame: &mut Frame, jobs: &[Job]) -> Result<()> {
        let Self { stream, kernels, jpeg_scratch, frames, buffers, .. } = self;
        let as_planes = matches!(route, Route::Planes);
        stream.run(|work| {
            let (frame, coordinates) = match route {
                Route::DevicePicture(memory, layout) => (work.lend_copy(memory, layout, None)?, None),
                Route::Coordinates(memory) => (frames.lend(work, frame)?, Some(work.lend_device(memory))),
                Route::Geometry | Route::Planes => (frames.lend(work, frame)?, None),
            };
            let mut scratch = jpeg_scratch.lend(work, jobs)?;
            let mut outputs = buffers.iter_mut();
            let mut first_job = 0;
            let colour = |job: &Job| job.encoding.layout(job.mapping.size).colour;
            let groups = jobs
                .chunk_by(|a, b| (a.encoding, a.mapping.lens, colour(a)) == (b.encoding, b.mapping.lens, colour(b)));
            for batch in groups.flat_map(|jobs| jobs.chunks(BATCH_VIEWS)) {
                let Job { encoding, mapping } = &batch[0];
                let skip = if matches!(encoding, Encoding::Jpeg { .. }) { header::LEN } else { 0 };
                let mut views = ViewBatch::new(mapping);
                for (job, output) in batch.iter().zip(&mut outputs) {
                    views.push(&job.mapping, coordinates, lend_output(work, output)?.after(skip))?;
                }
                match *encoding {
                    Encoding::Jpeg { quality } if as_planes => {
                        kernels.encode_planes(work, &frame, &views, scratch.for_launch(quality, first_job))
                    }
                    Encoding::Jpeg { quality } => {
                        kernels.warp_jpeg(work, &frame, &views, scratch.for_launch(quality, first_job))
                    }
                    raw => kernels.warp_raw(work, &frame, &views, raw),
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
