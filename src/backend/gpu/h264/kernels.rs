//! Launches the H.264 kernels, after checking the size of each picture's buffers.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::params::{BATCH_PICTURES, Divisor, PictureBatch, PictureParams, PictureReport, WARPS};
use crate::backend::gpu::driver::{Function, GpuWork, LaunchShape, Module, Span};
use crate::base::error::Result;
use crate::media::picture::Encoding;

/// The kernels that a picture needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EncodeSteps {
    /// Deblocking and interpolation turn the previous picture into the reference. They run with the next picture, so
    /// that they add no latency, and so that a picture can be coded again from an unchanged reference.
    pub deblocks: bool,
    pub interpolates: bool,
    /// The source is read, which only a picture's first attempt does.
    pub reads_source: bool,
    pub codes: bool,
}

struct EncodeKernel {
    name: &'static CStr,
    is_needed: fn(EncodeSteps) -> bool,
    threads_per_block: u32,
    /// Returns the number of threads that a picture needs.
    threads: fn(&PictureParams) -> u32,
}

impl EncodeKernel {
    const fn new(
        name: &'static CStr,
        is_needed: fn(EncodeSteps) -> bool,
        warps: u32,
        threads: fn(&PictureParams) -> u32,
    ) -> Self {
        Self { name, is_needed, threads_per_block: 32 * warps, threads }
    }
}

/// The kernels run in this order.
const KERNELS: [EncodeKernel; 9] = [
    EncodeKernel::new(c"h264_deblock", |steps| steps.deblocks, WARPS, PictureParams::corners),
    EncodeKernel::new(c"h264_interpolate", |steps| steps.interpolates, WARPS, PictureParams::reference_strips),
    EncodeKernel::new(c"h264_background", |steps| steps.reads_source, WARPS, |picture| 32 * picture.macroblocks()),
    EncodeKernel::new(c"h264_search", |steps| steps.codes, WARPS, |picture| 32 * picture.macroblocks()),
    EncodeKernel::new(c"h264_decide", |steps| steps.codes, 1, |picture| 32 * picture.rows()),
    EncodeKernel::new(c"h264_find_skips", |steps| steps.codes, 1, |picture| 32 * picture.runs()),
    EncodeKernel::new(c"h264_write_runs", |steps| steps.codes, 1, |picture| 32 * picture.runs()),
    EncodeKernel::new(c"h264_join_runs", |steps| steps.codes, 1, |picture| 32 * picture.runs()),
    EncodeKernel::new(c"h264_escape", |steps| steps.codes, 1, |picture| 32 * picture.runs()),
];

/// A picture whose buffers are lent to the GPU.
#[derive(Clone, Copy)]
pub struct LentPicture<'work> {
    params: PictureParams,
    steps: EncodeSteps,
    _spans: PhantomData<Span<'work>>,
}

impl<'work> LentPicture<'work> {
    /// `memory` must have been cleared once, and written only by these kernels since. `output` receives the report and
    /// the NAL unit.
    pub fn new(
        mut params: PictureParams,
        steps: EncodeSteps,
        source: Span<'work>,
        memory: Span<'work>,
        output: Span<'work>,
    ) -> Result<Self> {
        params.source = source.address_for(Encoding::Nv12.layout(params.size()).byte_len(), "a picture to encode")?;
        params.memory = memory.address_for(params.memory_bytes(), "the H.264 encoder")?;
        params.report = output.address_for(size_of::<PictureReport>(), "an encoded picture")?;
        params.capacity = output.after(size_of::<PictureReport>()).len().try_into().unwrap_or(u32::MAX);
        Ok(Self { params, steps, _spans: PhantomData })
    }
}

pub struct H264Kernels(Vec<Function>);

impl H264Kernels {
    pub fn new(module: &Arc<Module>) -> Result<Self> {
        KERNELS.iter().map(|kernel| module.function(kernel.name)).collect::<Result<_>>().map(Self)
    }

    /// Launches each kernel once, for those of `pictures` that need it. `ticket` is a word that is 0 between launches.
    pub fn launch<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        ticket: Span<'w>,
        pictures: &[Option<LentPicture<'w>>; BATCH_PICTURES],
    ) -> Result<()> {
        for (kernel, function) in KERNELS.iter().zip(&self.0) {
            let (mut batch, mut count, mut blocks_each) = (PictureBatch::zeroed(), 0, 0);
            let needing = pictures.iter().flatten().filter(|picture| (kernel.is_needed)(picture.steps));
            for (slot, picture) in batch.pictures.iter_mut().zip(needing) {
                *slot = picture.params;
                count += 1;
                blocks_each = blocks_each.max((kernel.threads)(slot).div_ceil(kernel.threads_per_block));
            }
            if count == 0 {
                continue;
            }
            batch.ticket = ticket.address_for(size_of::<u32>(), "the encoder's ticket counter")?;
            (batch.count, batch.blocks) = (Divisor::new(count), count * blocks_each);
            let shape = LaunchShape { blocks: batch.blocks.into(), threads: kernel.threads_per_block };
            // SAFETY: `LentPicture::new` has checked each buffer against the layout that the kernels follow. They clamp
            // every position to its plane, and write no NAL unit past its capacity.
            unsafe { work.launch(function, shape, &batch) }?;
        }
        Ok(())
    }
}
