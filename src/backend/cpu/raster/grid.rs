//! Reads a picture of any type and layout at the positions of a tile.
#![allow(unsafe_code)]

use bytemuck::cast;

use super::number::{RasterSample, Real};
use crate::backend::cpu::patch::TILE;
use crate::backend::raster::RasterLayout;
use crate::base::simd::Simd;

/// The number of pixels in a tile.
pub const AREA: usize = TILE * TILE;

/// A picture, or one level of its pyramid.
#[derive(Clone, Copy)]
pub struct RasterGrid<'a, T> {
    samples: &'a [T],
    layout: RasterLayout,
}

/// The cell of a grid in which each of some positions lies, and where in that cell. Only `locate` makes them.
pub struct GridCells<'a, T> {
    grid: &'a RasterGrid<'a, T>,
    /// The index of the first channel of each cell's top left pixel.
    indices: [isize; AREA],
    fractions: [[f32; AREA]; 2],
}

impl<'a, T: RasterSample> RasterGrid<'a, T> {
    /// Returns `None` if `samples` is too short.
    pub fn new(samples: &'a [T], layout: RasterLayout) -> Option<Self> {
        (samples.len() >= layout.span()).then_some(Self { samples, layout })
    }

    pub fn samples(&self) -> &'a [T] {
        self.samples
    }

    pub fn layout(&self) -> &RasterLayout {
        &self.layout
    }

    /// Finds the cells of `at * scale + shift`, with the edge repeated. NaN counts as 0.
    #[inline(always)]
    pub fn locate(&'a self, v: impl Simd, at: [&[f32]; 2], scale: f32, shift: [f32; 2]) -> GridCells<'a, T> {
        let (size, mut cells, mut fractions) = (self.layout.size(), [[0; AREA]; 2], [[0.0; AREA]; 2]);
        for (axis, side) in [size.width, size.height].into_iter().enumerate() {
            let outputs = cells[axis].as_chunks_mut::<8>().0.iter_mut().zip(fractions[axis].as_chunks_mut::<8>().0);
            for ((cells, fractions), at) in outputs.zip(at[axis].as_chunks::<8>().0) {
                let at = v.mul_add(cast(*at), v.splat_f32(scale), v.splat_f32(shift[axis]));
                let found = v.locate(at, (side - 1) as f32, side.saturating_sub(2) as i32, 1, [0; 8]);
                (*cells, *fractions) = (found.0, cast(found.1));
            }
        }
        let ([across, down, _], mut indices) = (self.layout.strides(), [self.layout.origin() as isize; AREA]);
        for (index, (x, y)) in indices.iter_mut().zip(cells[0].iter().zip(&cells[1])) {
            *index += *x as isize * across + *y as isize * down;
        }
        GridCells { grid: self, indices, fractions }
    }
}

impl<T: RasterSample> GridCells<'_, T> {
    /// Interpolates one channel bilinearly in each cell.
    #[inline(always)]
    pub fn bilinear(&self, channel: usize, out: &mut [T::Real; AREA]) {
        let RasterGrid { samples, layout } = self.grid;
        let [across, down, deep] = layout.strides();
        let start = channel.min(layout.channels() - 1) as isize * deep;
        for (out, (index, (x, y))) in
            out.iter_mut().zip(self.indices.iter().zip(self.fractions[0].iter().zip(&self.fractions[1])))
        {
            // SAFETY: `locate` gives cells that end inside the picture, or that are one sample wide where the stride is
            // 0. The channel exists, and `RasterGrid::new` has checked that the slice holds the whole picture.
            let at = |offset: isize| unsafe { samples.get_unchecked((start + index + offset) as usize) }.to_real();
            *out = at(0).towards(at(across), *x).towards(at(down).towards(at(down + across), *x), *y);
        }
    }

    /// Copies the pixel that is nearest to each position into `out`, which is interleaved.
    #[inline(always)]
    pub fn nearest(&self, out: &mut [T]) {
        let RasterGrid { samples, layout } = self.grid;
        let ([across, down, deep], mut indices) = (layout.strides(), self.indices);
        for (index, (x, y)) in indices.iter_mut().zip(self.fractions[0].iter().zip(&self.fractions[1])) {
            *index += if *x >= 0.5 { across } else { 0 } + if *y >= 0.5 { down } else { 0 };
        }
        for channel in 0..layout.channels() {
            for (pixel, index) in out.chunks_exact_mut(layout.channels()).zip(&indices) {
                pixel[channel] = samples[(index + channel as isize * deep) as usize];
            }
        }
    }
}
