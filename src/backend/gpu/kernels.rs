//! Loads the prebuilt kernels, and launches those that warp and encode after checking each buffer's size.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Zeroable;

use super::array_kernels::ArrayKernels;
use super::binaries::Image;
use super::driver::{Device, Function, GpuWork, LaunchShape, LentFrame, Module, Span};
use super::levels_kernels::LevelsKernels;
use super::params::{
    BATCH_VIEWS, BatchParams, COORDINATE_BYTES, JpegParams, JpegTables, LensParams, SourceParams, THREADS, ViewParams,
    runs_in,
};
use crate::base::error::{Error, Result};
use crate::media::frame::{Colour, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;

/// The prebuilt kernels, loaded on one GPU.
pub struct Kernels {
    pub image: Image,
    pub module: Arc<Module>,
    pub arrays: ArrayKernels,
    warp_jpeg: Function,
    encode_planes: Function,
    warp_yuv420: Function,
    warp_rgb: Function,
    map_coordinates: Function,
    project_rays: Function,
    pub levels: LevelsKernels,
}

/// The views of one launch, with their output buffers. There are at most `BATCH_VIEWS`, all through one lens.
pub struct ViewBatch<'work> {
    lens: LensParams,
    params: [ViewParams; BATCH_VIEWS],
    outputs: [Option<(Size, Span<'work>)>; BATCH_VIEWS],
    count: usize,
    /// The number of runs of tiles in all the views together. Each run takes one block of threads.
    runs: u32,
}

impl<'work> ViewBatch<'work> {
    /// Starts an empty batch of views through the lens of `mapping`.
    pub fn new(mapping: &Mapping) -> Self {
        let lens = LensParams::new(mapping);
        Self { lens, params: Zeroable::zeroed(), outputs: [None; BATCH_VIEWS], count: 0, runs: 0 }
    }

    /// Adds a view. If `coordinates` is given, the frame is sampled there and the view's geometry is ignored.
    pub fn push(&mut self, mapping: &Mapping, coordinates: Option<Span<'work>>, output: Span<'work>) -> Result<()> {
        let Some(params) = self.params.get_mut(self.count) else {
            return Err(Error::failed(format!("one launch takes at most {BATCH_VIEWS} views")));
        };
        *params = ViewParams::new(mapping);
        if let Some(span) = coordinates {
            params.coordinates = span.address_for(mapping.size.pixels() * COORDINATE_BYTES, "a view's coordinates")?;
        }
        self.runs += runs_in(mapping.size);
        params.end_run = self.runs;
        self.outputs[self.count] = Some((mapping.size, output));
        self.count += 1;
        Ok(())
    }

    /// Builds the kernel's argument and launch shape. It fails if an output is smaller than `needed` says.
    fn batch(&self, source: SourceParams, needed: impl Fn(Size) -> usize) -> Result<(BatchParams, LaunchShape)> {
        let mut batch = BatchParams { source, lens: self.lens, jpeg: Zeroable::zeroed(), views: self.params };
        for (view, (size, output)) in batch.views.iter_mut().zip(self.outputs.iter().flatten()) {
            view.output = output.address_for(needed(*size), "a view")?;
            view.capacity = output.len().try_into().unwrap_or(u32::MAX);
        }
        Ok((batch, LaunchShape { blocks: self.runs.into(), threads: THREADS }))
    }
}

/// The working memory of one JPEG launch.
#[derive(Clone, Copy)]
pub struct JpegSpans<'work> {
    /// Holds the `JpegTables` for the launch's quality.
    pub tables: Span<'work>,
    /// Holds `progress_bytes` bytes. It must have been cleared once, and each launch since must have had its own
    /// `epoch`.
    pub progress: Span<'work>,
    pub epoch: u32,
    /// Receives a `u32` for each view: the length of its scan, whether that fitted or not.
    pub lengths: Span<'work>,
}

/// Returns the size of the progress buffer, which holds a ticket counter and then one word for each run.
pub fn progress_bytes(runs: u32) -> usize {
    size_of::<u64>() * (1 + runs as usize)
}

impl Kernels {
    /// Loads the first of `images` that the driver takes.
    pub fn load(device: &Arc<Device>, images: &[Image]) -> Result<Self> {
        let (name, capability) = (&device.properties.name, device.properties.capability);
        let mut refusals = Vec::new();
        for image in images {
            if let Some(refusal) = refusals.last() {
                log::warn!("{refusal}; trying the {image}");
            }
            if image.is_ptx() {
                log::info!("the driver is compiling the {image}, which is slow only until it has cached the result");
            }
            match Self::load_image(device, *image) {
                Ok(kernels) => return Ok(kernels),
                Err(error) => refusals.push(format!("the {image} was refused: {error}")),
            }
        }
        let cause = if images.is_empty() { "the oldest supported is 5.3".to_owned() } else { refusals.join("; ") };
        Err(Error::failed(format!("no kernel for this GPU ({name}, compute capability {capability}): {cause}")))
    }

    fn load_image(device: &Arc<Device>, image: Image) -> Result<Self> {
        let module = Module::load_directly(device, image.bytes)?;
        Ok(Self {
            image,
            arrays: ArrayKernels::new(device, &module),
            warp_jpeg: module.function(c"warp_jpeg")?,
            encode_planes: module.function(c"encode_planes")?,
            warp_yuv420: module.function(c"warp_yuv420")?,
            warp_rgb: module.function(c"warp_rgb")?,
            map_coordinates: module.function(c"map_coordinates")?,
            project_rays: module.function(c"project_rays")?,
            levels: LevelsKernels {
                cell_stats: module.function(c"cell_stats")?,
                look_up: module.function(c"look_up")?,
            },
            module,
        })
    }

    /// Warps and compresses each view, and writes its JPEG scan and end marker.
    pub fn warp_jpeg<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame: &LentFrame<'w>,
        views: &ViewBatch<'w>,
        scratch: JpegSpans<'w>,
    ) -> Result<()> {
        launch_jpeg(&self.warp_jpeg, work, frame, views, scratch)
    }

    /// Works like `warp_jpeg` without the warp, for a frame that already is the finished picture.
    pub fn encode_planes<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame: &LentFrame<'w>,
        views: &ViewBatch<'w>,
        scratch: JpegSpans<'w>,
    ) -> Result<()> {
        let layout = frame.layout();
        if !matches!(layout.format, PixelFormat::Yuv420 | PixelFormat::Nv12)
            || layout.colour != Colour::JFIF
            || views.outputs.iter().flatten().any(|(size, _)| *size != layout.size)
        {
            return Err(Error::failed(
                "planes are encoded as they are only if 4:2:0, full range and of the view's size",
            ));
        }
        launch_jpeg(&self.encode_planes, work, frame, views, scratch)
    }

    /// Writes each view as RGB or as 4:2:0 planes, as `encoding` says. All get the colour space of the first view.
    pub fn warp_raw<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame: &LentFrame<'w>,
        views: &ViewBatch<'w>,
        encoding: Encoding,
    ) -> Result<()> {
        let function = if encoding == Encoding::Rgb { &self.warp_rgb } else { &self.warp_yuv420 };
        let first_size = views.outputs[0].map_or(frame.layout().size, |(size, _)| size);
        let source = SourceParams::new(frame, encoding.layout(first_size).colour);
        let (mut batch, shape) = views.batch(source, |size| encoding.layout(size).byte_len())?;
        let is_interleaved = matches!(encoding, Encoding::Nv12 | Encoding::DeviceNv12);
        batch.views.iter_mut().for_each(|view| view.interleaved = is_interleaved.into());
        // SAFETY: reads are clamped to the lent frame, and each output holds the packed picture.
        unsafe { work.launch(function, shape, &batch) }
    }

    /// Writes the position in the frame at which each pixel's ray lands.
    pub fn project_rays<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        mapping: &Mapping,
        rays: Span<'w>,
        positions: Span<'w>,
    ) -> Result<()> {
        rays.address_for(mapping.size.pixels() * size_of::<[f32; 3]>(), "a view's rays")?;
        let mut views = ViewBatch::new(mapping);
        views.push(mapping, Some(rays), positions)?;
        let (batch, shape) =
            views.batch(SourceParams::bounds_only(mapping.frame_size), |size| size.pixels() * COORDINATE_BYTES)?;
        // SAFETY: this kernel reads a ray and writes a pair for every pixel, and both buffers hold that many.
        unsafe { work.launch(&self.project_rays, shape, &batch) }
    }

    /// Writes the position in the frame that each pixel of each view shows.
    pub fn map_coordinates<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame_size: Size,
        views: &ViewBatch<'w>,
    ) -> Result<()> {
        let (batch, shape) =
            views.batch(SourceParams::bounds_only(frame_size), |size| size.pixels() * COORDINATE_BYTES)?;
        // SAFETY: this kernel reads no frame, and each output holds a pair for every pixel.
        unsafe { work.launch(&self.map_coordinates, shape, &batch) }
    }
}

fn launch_jpeg<'w>(
    function: &'w Function,
    work: &mut GpuWork<'w, '_>,
    frame: &LentFrame<'w>,
    views: &ViewBatch<'w>,
    scratch: JpegSpans<'w>,
) -> Result<()> {
    let (mut batch, shape) = views.batch(SourceParams::new(frame, Colour::JFIF), |_| 0)?;
    let ticket = scratch.progress.address_for(progress_bytes(views.runs), "the encoder's progress")?;
    batch.jpeg = JpegParams {
        tables: scratch.tables.address_for(size_of::<JpegTables>(), "the JPEG tables")?,
        ticket,
        progress: ticket + size_of::<u64>() as u64,
        lengths: scratch.lengths.address_for(views.count * size_of::<u32>(), "the scans' lengths")?,
        epoch: scratch.epoch,
        runs: views.runs,
    };
    // SAFETY: reads are clamped to the lent frame, the scratch is checked above, and the kernel writes
    // no segment that would pass a view's capacity.
    unsafe { work.launch(function, shape, &batch) }
}
