//! Launches the kernels of `kernels/pyramid.cu` that make a level, after checking that each buffer is large enough.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};

use super::atlas::LentAtlas;
use super::driver::{Function, GpuWork, LaunchShape, LentFrame, Span};
use super::params::{PlaneParams, THREADS, unit_rows};
use crate::base::error::Result;
use crate::media::frame::{ColourTransform, Component, Size};

/// The side of the cells in which the pyramid is built or left out, in pixels of the frame.
const CELL: u32 = 64;
/// The samples that one warp makes.
const WARP_AREA: Size = Size::new(32, 16);

/// Returns the size of the buffer that says which levels are wanted in each cell of a frame.
pub fn wanted_bytes(frame: Size) -> usize {
    size_of::<u32>() * (frame.width.div_ceil(CELL) * frame.height.div_ceil(CELL)) as usize
}

/// The kernels' argument, field for field as in `kernels/pyramid.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PyramidParams {
    from: [PlaneParams; 3],
    to: [PlaneParams; 3],
    wanted: u64,
    frame_size: [u32; 2],
    first_warp: [u32; 2],
    zoom: [[u32; 2]; 3],
    level: u32,
    mixes: u32,
    matrix: [[f32; 4]; 3],
}

impl PyramidParams {
    /// Gives warps of their own to each of `parts`, which are the components to be made, and returns the launch's shape.
    fn share_out(&mut self, parts: impl Iterator<Item = Component>) -> LaunchShape {
        let mut warps = 0;
        self.first_warp = [u32::MAX; 2];
        for (index, part) in parts.enumerate() {
            if index > 0 {
                self.first_warp[index - 1] = warps;
            }
            self.zoom[index] = part.scale.map(|scale| (scale.recip() as u32).ilog2());
            warps += part.size.width.div_ceil(WARP_AREA.width) * part.size.height.div_ceil(WARP_AREA.height);
        }
        LaunchShape { blocks: warps.div_ceil(THREADS / 32).into(), threads: THREADS }
    }
}

pub struct PyramidKernels {
    pub copy: Function,
    pub halve: Function,
}

impl PyramidKernels {
    /// Copies a frame into `planes`, which must have the aligned layout of its planar format. It converts RGB if their
    /// colour spaces differ.
    pub fn copy<'w>(&'w self, work: &mut GpuWork<'w, '_>, frame: &LentFrame<'w>, planes: &LentFrame<'w>) -> Result<()> {
        let (from, to) = (frame.layout(), planes.layout());
        let (mixes, matrix) = (from.colour != to.colour, unit_rows(ColourTransform::between(from.colour, to.colour)));
        let mut params = PyramidParams { mixes: mixes.into(), matrix, ..Zeroable::zeroed() };
        for (index, (from, to)) in from.components().zip(to.components()).enumerate() {
            (params.from[index], params.to[index]) = (PlaneParams::new(frame, &from), PlaneParams::new(planes, &to));
        }
        let shape = params.share_out(to.components().take(if mixes { 1 } else { 3 }));
        // SAFETY: reads are clamped to the lent frame, and writes keep to the padded rows of the lent planes.
        unsafe { work.launch(&self.copy, shape, &params) }
    }

    /// Makes levels 1 to `depth` in the cells where they are `wanted`. The frame must have textures, and the atlas must
    /// have been laid out for it.
    pub fn halve<'w>(
        &'w self,
        work: &mut GpuWork<'w, '_>,
        frame: &LentFrame<'w>,
        atlas: &LentAtlas<'w>,
        wanted: Span<'w>,
        depth: usize,
    ) -> Result<()> {
        let size = frame.layout().size;
        let wanted = wanted.address_for(wanted_bytes(size), "the pyramid's cells")?;
        let mut params = PyramidParams { wanted, frame_size: [size.width, size.height], ..Zeroable::zeroed() };
        let mut parts = [0, 1, 2].map(|index| frame.layout().component(index));
        for level in 1..=depth {
            for (index, part) in parts.iter_mut().flatten().enumerate() {
                params.from[index] = PlaneParams::new(if level == 1 { frame } else { &atlas.memory }, part);
                *part = atlas.layout.halved(index, level, part);
                params.to[index] = PlaneParams::new(&atlas.memory, part);
            }
            params.level = level as u32;
            let shape = params.share_out(parts.into_iter().flatten());
            // SAFETY: reads are clamped to the aligned rows of the level before, and writes keep to this level's padded
            // rows, which `AtlasLayout` has put within the lent atlas.
            unsafe { work.launch(&self.halve, shape, &params) }?;
        }
        Ok(())
    }
}
