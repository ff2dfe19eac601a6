//! Dewarps a picture of any channels and type, as `backend::raster` specifies, with `kernels/library/dewarp.cu`.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::binaries::{LibraryModule, library_module};
use super::driver::{CallersContext, DefaultStream, Device, DeviceMemory, Function, LaunchShape, Stream};
use super::params::{BATCH_VIEWS, BatchParams, LensParams, SourceParams, TILE, ViewParams, tiles_in};
use crate::backend::raster::{Interpolation, RasterLayout};
use crate::base::error::Result;
use crate::base::scalar::ScalarType;
use crate::optics::geometry::{MAX_LEVEL, Mapping};

static MODULE: LibraryModule = library_module!("dewarp");

const BLOCK_THREADS: u32 = TILE * TILE;
/// The rows of a level that one block makes.
const HALVED_ROWS: u32 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RasterLevel {
    origin: u64,
    strides: [i64; 3],
    size: [u32; 2],
}

/// The argument of every kernel of the module, which explains each field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RasterParams {
    batch: BatchParams,
    levels: [RasterLevel; MAX_LEVEL + 1],
    sample: u32,
    channels: u32,
    is_nearest: u32,
    level: u32,
}

/// One view of one picture, before it is known where their memory lies.
pub struct RasterJob {
    mapping: Mapping,
    interpolation: Interpolation,
    sample: ScalarType,
    /// The layouts of the picture and of the further levels that the view may read.
    levels: Vec<RasterLayout>,
}

impl RasterJob {
    pub fn new(
        mapping: &Mapping,
        interpolation: Interpolation,
        sample: ScalarType,
        layout: RasterLayout,
    ) -> Result<Self> {
        let (mapping, mut levels) = (interpolation.applied_to(mapping), vec![layout]);
        layout.check(layout.span(), &mapping, mapping.size.pixels() * layout.channels())?;
        for level in 0..mapping.pyramid_depth() {
            levels.push(levels[level].halved()?);
        }
        Ok(Self { mapping, interpolation, sample, levels })
    }

    /// Returns the bytes that the picture spans, that the further levels need, and that the view fills.
    pub fn bytes(&self) -> [usize; 3] {
        let (picture, scratch) = (&self.levels[0], self.levels[1..].iter().map(RasterLayout::span).sum());
        [picture.span(), scratch, self.mapping.size.pixels() * picture.channels()].map(|len| len * self.sample.bytes())
    }

    fn params(&self, [picture, mut scratch, out]: [u64; 3]) -> RasterParams {
        let (mut views, mut levels) = ([ViewParams::zeroed(); BATCH_VIEWS], [RasterLevel::zeroed(); MAX_LEVEL + 1]);
        views[0] = ViewParams::new(&self.mapping);
        (views[0].output, views[0].depth) = (out, self.levels.len() as u32 - 1);
        for (index, (level, layout)) in levels.iter_mut().zip(&self.levels).enumerate() {
            let origin = if index == 0 { picture + (layout.origin() * self.sample.bytes()) as u64 } else { scratch };
            let size = [layout.size().width, layout.size().height];
            *level = RasterLevel { origin, strides: layout.strides().map(|stride| stride as i64), size };
            scratch += if index == 0 { 0 } else { (layout.span() * self.sample.bytes()) as u64 };
        }
        let source = SourceParams::bounds_only(self.mapping.frame_size);
        RasterParams {
            batch: BatchParams::new(source, LensParams::new(&self.mapping), views),
            levels,
            sample: self.sample as u32,
            channels: self.levels[0].channels() as u32,
            is_nearest: (self.interpolation == Interpolation::Nearest).into(),
            level: 0,
        }
    }
}

pub struct RasterKernels {
    /// The kernels that halve a level and that draw a view: first for the types that f32 holds, and then for the others.
    functions: [[Function; 2]; 2],
}

impl RasterKernels {
    fn load(device: &Arc<Device>) -> Result<Self> {
        let module = MODULE.load(device)?;
        let narrow = [module.function(c"halve_raster")?, module.function(c"dewarp_raster")?];
        Ok(Self {
            functions: [narrow, [module.function(c"halve_wide_raster")?, module.function(c"dewarp_wide_raster")?]],
        })
    }

    pub fn load_for(stream: &DefaultStream) -> Result<Self> {
        let _context = CallersContext::save();
        Self::load(stream.device())
    }

    /// Queues a job on the stream that the kernels were loaded for.
    ///
    /// # Safety
    /// The addresses must hold the job's `bytes` and be aligned for its type. They and the kernels must stay valid until
    /// the job has run.
    pub unsafe fn queue(&self, stream: &DefaultStream, job: &RasterJob, addresses: [u64; 3]) -> Result<()> {
        // SAFETY: each argument is its kernel's, and the caller vouches for the memory.
        self.launches(job, addresses, |function, shape, params| unsafe {
            stream.launch_function(function, shape, params)
        })
    }

    /// Hands `launch` a job's launches in order. They touch only the job's `bytes` at the three `addresses`, which must
    /// be aligned for its type.
    fn launches<'a>(
        &'a self,
        job: &RasterJob,
        addresses: [u64; 3],
        mut launch: impl FnMut(&'a Function, LaunchShape, &RasterParams) -> Result<()>,
    ) -> Result<()> {
        let is_wide = job.sample.bytes() >= 4 && job.sample != ScalarType::F32;
        let ([halve, draw], mut params) = (&self.functions[usize::from(is_wide)], job.params(addresses));
        for (level, layout) in (0..).zip(&job.levels).skip(1) {
            let across = (layout.size().width * params.channels).div_ceil(BLOCK_THREADS);
            let blocks = u64::from(across) * u64::from(layout.size().height.div_ceil(HALVED_ROWS));
            params.level = level;
            launch(halve, LaunchShape { blocks, threads: BLOCK_THREADS }, &params)?;
        }
        launch(draw, LaunchShape { blocks: tiles_in(job.mapping.size).into(), threads: BLOCK_THREADS }, &params)
    }
}

/// Dewarps pictures that lie in the host's memory.
pub struct GpuDewarper {
    device: Arc<Device>,
    kernels: RasterKernels,
    stream: Stream,
    memory: [DeviceMemory; 3],
}

impl GpuDewarper {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let (kernels, stream, empty) = (RasterKernels::load(device)?, Stream::new(device)?, || memory(device, 0));
        Ok(Self { device: device.clone(), kernels, stream, memory: [empty()?, empty()?, empty()?] })
    }

    pub fn dewarp(&mut self, job: &RasterJob, picture: &[u8], out: &mut [u8]) -> Result<()> {
        let Self { device, kernels, stream, memory: buffers } = self;
        let (lengths, bytes) = (job.bytes(), job.sample.bytes());
        job.levels[0].check(picture.len() / bytes, &job.mapping, out.len() / bytes)?;
        for (buffer, len) in buffers.iter_mut().zip(lengths).filter(|(buffer, len)| buffer.len() < *len) {
            *buffer = memory(device, len)?;
        }
        stream.run(|work| {
            let spans = buffers.each_mut().map(|buffer| work.lend_device(buffer));
            let address = |index: usize| spans[index].address_for(lengths[index], "dewarping");
            work.upload(&picture[..lengths[0]], spans[0])?;
            // SAFETY: each argument is its kernel's, and touches only the spans, whose lengths have been checked.
            kernels.launches(job, [address(0)?, address(1)?, address(2)?], |function, shape, params| unsafe {
                work.launch(function, shape, params)
            })?;
            work.download(spans[2], out)
        })
    }
}

fn memory(device: &Arc<Device>, len: usize) -> Result<DeviceMemory> {
    DeviceMemory::new(device, len, "dewarping")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::raster::Raster;
    use crate::testing::outside::need;

    crate::testing::rasters::raster_tests!(need("gpu", Device::open(0).ok()).into_iter().map(|device| {
        let mut gpu = GpuDewarper::new(&device).unwrap();
        move |mapping: &Mapping, interpolation, Raster { bytes, sample, layout }: Raster, out: &mut [u8]| {
            gpu.dewarp(&RasterJob::new(mapping, interpolation, sample, layout).unwrap(), bytes, out).unwrap();
        }
    }));
}
