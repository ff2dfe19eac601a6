//! Loads the prebuilt kernels, and launches those that warp and encode after checking each buffer's size.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::array_kernels::ArrayKernels;
use super::binaries::{Image, load_first};
use super::driver::{Device, Function, GpuWork, LaunchShape, LentFrame, Module, Span};
use super::lent_pyramid::LentPyramid;
use super::params::{COORDINATE_BYTES, Form, JpegParams, JpegTables, SourceParams, THREADS, Tickets, block_bytes};
use super::pyramid_kernels::{PyramidKernels, wanted_bytes};
use super::small_views::SmallViews;
use super::stats_kernel::StatsKernel;
use super::view_batch::{ViewBatch, ViewOptions};
use crate::backend::stats::LevelsTable;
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
    pyramid_plan: Function,
    pub pyramid: PyramidKernels,
    pub stats: StatsKernel,
    pub small_views: SmallViews,
    /// Whether each thread block of a JPEG launch takes its part of the picture from an atomic counter. A block waits
    /// for those with earlier parts, and the counter makes certain that they have started. Without it we rely on blocks
    /// starting in index order, as the scans in NVIDIA's CUB do, though CUDA does not promise it. On a discrete GPU,
    /// the atomic operations would take a tenth of the kernel's run time, so only integrated GPUs use the counter.
    pub draws_tickets: bool,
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
        load_first(device, images, |image| Self::load_image(device, image))
    }

    fn load_image(device: &Arc<Device>, image: Image) -> Result<Self> {
        let module = Module::load_directly(device, &image.bytes()?)?;
        Ok(Self {
            image,
            arrays: ArrayKernels::new(device, &module),
            warp_jpeg: module.function(c"warp_jpeg")?,
            encode_planes: module.function(c"encode_planes")?,
            warp_yuv420: module.function(c"warp_yuv420")?,
            warp_rgb: module.function(c"warp_rgb")?,
            map_coordinates: module.function(c"map_coordinates")?,
            project_rays: module.function(c"project_rays")?,
            pyramid_plan: module.function(c"pyramid_plan")?,
            pyramid: PyramidKernels {
                copy: module.function(c"pyramid_copy")?,
                halve: module.function(c"pyramid_halve")?,
            },
            stats: StatsKernel(module.function(c"view_stats")?),
            small_views: SmallViews::for_device(device),
            draws_tickets: device.properties.integrated,
            module,
        })
    }

    /// Warps and compresses each view, and writes its JPEG scan and end marker.
    pub fn warp_jpeg<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        pyramid: &LentPyramid<'w>,
        views: &ViewBatch<'w>,
        levels: Option<&LevelsTable>,
        scratch: JpegSpans<'w>,
    ) -> Result<()> {
        let threads = self.small_views.threads(views.runs());
        self.launch_jpeg(&self.warp_jpeg, threads, work, pyramid.source(Colour::JFIF, levels), views, scratch)
    }

    /// Samples views for a later `warp_jpeg`, which takes each output as `ViewOptions::sampled`. `progress` is as in
    /// `JpegSpans`.
    pub fn sample_for_jpeg<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        pyramid: &LentPyramid<'w>,
        views: &ViewBatch<'w>,
        levels: Option<&LevelsTable>,
        progress: Span<'w>,
    ) -> Result<()> {
        let (mut batch, mut shape) = views.batch(pyramid.source(Colour::JFIF, levels), block_bytes)?;
        let blocks = self.small_views.blocks();
        shape.threads = self.small_views.threads(views.runs());
        if blocks < views.runs() {
            let counter = progress.address_for(progress_bytes(0), "the counter of runs")?;
            (batch.tickets, shape.blocks) = (Tickets { counter, runs: views.runs(), first: blocks }, blocks.into());
        }
        batch.views.iter_mut().for_each(|view| view.form = Form::Blocks as u32);
        // SAFETY: the frame is read through textures, and each output holds all of its view's tiles.
        unsafe { work.launch(&self.warp_yuv420, shape, &batch) }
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
            || views.sizes().any(|size| size != layout.size)
        {
            return Err(Error::failed(
                "planes are encoded as they are only if 4:2:0, full range and of the view's size",
            ));
        }
        self.launch_jpeg(&self.encode_planes, THREADS, work, SourceParams::planes_only(frame), views, scratch)
    }

    /// Writes each view as RGB or as 4:2:0 planes, as `encoding` says. All get the colour space of the first view.
    pub fn warp_raw<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        pyramid: &LentPyramid<'w>,
        views: &ViewBatch<'w>,
        levels: Option<&LevelsTable>,
        encoding: Encoding,
    ) -> Result<()> {
        let function = if encoding.is_rgb() { &self.warp_rgb } else { &self.warp_yuv420 };
        let first_size = views.sizes().next().unwrap_or(pyramid.base.layout().size);
        let source = pyramid.source(encoding.layout(first_size).colour, levels);
        let (mut batch, mut shape) = views.batch(source, |size| encoding.layout(size).byte_len())?;
        if !encoding.is_rgb() {
            shape.threads = self.small_views.threads(views.runs());
        }
        let form = if matches!(encoding, Encoding::Nv12 | Encoding::DeviceNv12) { Form::Nv12 } else { Form::Planes };
        batch.views.iter_mut().for_each(|view| view.form = form as u32);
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
        let views =
            ViewBatch::of_one(mapping, ViewOptions { coordinates: Some(rays), ..ViewOptions::default() }, positions)?;
        let (batch, shape) =
            views.batch(SourceParams::bounds_only(mapping.frame_size), |size| size.pixels() * COORDINATE_BYTES)?;
        // SAFETY: this kernel reads a ray and writes a pair for every pixel, and both buffers hold that many.
        unsafe { work.launch(&self.project_rays, shape, &batch) }
    }

    /// Marks the cells of the frame in which the views read its pyramid. Each view's output is the buffer of those marks.
    pub fn plan_pyramid<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame_size: Size,
        views: &ViewBatch<'w>,
    ) -> Result<()> {
        let (batch, shape) = views.batch(SourceParams::bounds_only(frame_size), |_| wanted_bytes(frame_size))?;
        // SAFETY: this kernel reads no frame, and each output holds a word for every cell.
        unsafe { work.launch(&self.pyramid_plan, shape, &batch) }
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

    fn launch_jpeg<'w>(
        &self,
        function: &'w Function,
        threads: u32,
        work: &mut GpuWork<'w, '_>,
        source: SourceParams,
        views: &ViewBatch<'w>,
        scratch: JpegSpans<'w>,
    ) -> Result<()> {
        let (mut batch, shape) = views.batch(source, |_| 0)?;
        let counter = scratch.progress.address_for(progress_bytes(views.runs()), "the encoder's progress")?;
        batch.jpeg = JpegParams {
            tables: scratch.tables.address_for(size_of::<JpegTables>(), "the JPEG tables")?,
            progress: counter + size_of::<u64>() as u64,
            lengths: scratch.lengths.address_for(views.sizes().count() * size_of::<u32>(), "the scans' lengths")?,
            epoch: scratch.epoch,
            padding: 0,
        };
        batch.tickets = Tickets { counter: if self.draws_tickets { counter } else { 0 }, runs: views.runs(), first: 0 };
        // SAFETY: reads are clamped to the lent frame, the scratch is checked above, and the kernel leaves out any
        // part of a JPEG that would not fit in the view's output buffer.
        unsafe { work.launch(function, LaunchShape { threads, ..shape }, &batch) }
    }
}
