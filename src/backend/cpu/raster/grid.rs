//! Reads a picture of any type and layout at the positions of a tile.
#![allow(unsafe_code)]

use bytemuck::{Zeroable, cast};

use super::number::{FilterFloat, RasterSample};
use crate::backend::cpu::patch::{Positions, TILE};
use crate::backend::raster::RasterLayout;
use crate::base::simd::{Simd, prefetch};

/// The number of pixels in a tile.
pub const AREA: usize = TILE * TILE;

/// Up to this many channels are read together.
pub const GROUP: usize = 4;
const CACHE_LINE: usize = 64;

/// One channel of a tile, row by row.
pub type RealTile<T> = [<T as RasterSample>::Real; AREA];

/// The upper and the lower two samples of the cell of each pixel of a tile.
pub type Pairs<T> = [[[T; 2]; AREA]; 2];

/// A picture, or one level of its pyramid.
#[derive(Clone, Copy)]
pub struct RasterGrid<'a, T> {
    samples: &'a [T],
    layout: RasterLayout,
}

/// The cell of a grid in which each of some positions lies, and where in that cell. Only `locate` makes them.
pub struct RasterCells<'a, T> {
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

    /// A tile reads too many rows for the hardware prefetcher to follow, so this asks for the area of a later one.
    #[inline(always)]
    pub fn prefetch(&self, corner: [i32; 2], [width, height]: [u8; 2]) {
        let [across, down, _] = self.layout.strides();
        if !(1..=GROUP as isize).contains(&across) {
            return;
        }
        let len = usize::from(width) * across as usize * size_of::<T>();
        let mut row = self.samples.as_ptr().wrapping_add(self.layout.index(corner, 0));
        for _ in 0..height {
            let mut offset = 0;
            while offset < len {
                prefetch(row.cast::<u8>().wrapping_add(offset));
                offset += CACHE_LINE;
            }
            prefetch(row.cast::<u8>().wrapping_add(len));
            row = row.wrapping_offset(down);
        }
    }

    /// Returns whether `draw_grey` can read this grid: it has one channel, its pixels lie side by side, its rows run
    /// forwards, and 32 bits can index it.
    pub fn is_plain_grey(&self) -> bool {
        let [across, down, _] = self.layout.strides();
        self.layout.channels() == 1 && across == 1 && down > 0 && u32::try_from(self.layout.span()).is_ok()
    }

    /// Writes a tile of bilinear samples straight into the rows of a view. It gives the results of `locate` and
    /// `bilinear` in far fewer passes. `pairs` is scratch space.
    #[inline(always)]
    pub fn draw_grey(
        &self,
        v: impl Simd,
        at: &mut Positions<TILE>,
        pairs: &mut Pairs<T>,
        out: &mut [T],
        stride: usize,
    ) {
        assert!(self.is_plain_grey());
        let (size, down) = (self.layout.size(), self.layout.strides()[1] as usize);
        let [xs, ys] = [&mut at.x, &mut at.y].map(|axis| axis.as_flattened_mut());
        let mut indices = [[0; 8]; AREA / 8];
        for ((indices, x), y) in indices.iter_mut().zip(xs.as_chunks_mut::<8>().0).zip(ys.as_chunks_mut::<8>().0) {
            for (at, side, step) in [(x, size.width, 1), (y, size.height, down as u32)] {
                let found = v.locate(cast(*at), (side - 1) as f32, side as i32 - 2, step, *indices);
                (*indices, *at) = (found.0, cast(found.1));
            }
        }
        let [upper, lower] = pairs;
        for ((upper, lower), index) in upper.iter_mut().zip(lower.iter_mut()).zip(indices.as_flattened()) {
            // SAFETY: both sides are at least 2, since neither stride is 0, so `locate` gives cells inside the picture.
            let pair = |index: usize| unsafe { self.samples.as_ptr().add(index).cast::<[T; 2]>().read() };
            (*upper, *lower) = (pair(*index as usize), pair(*index as usize + down));
        }
        let mut tile = [T::zeroed(); AREA];
        for (index, out) in tile.iter_mut().enumerate() {
            let row = |[left, right]: [T; 2]| left.to_real().towards(right.to_real(), xs[index]);
            *out = T::from_real(row(upper[index]).towards(row(lower[index]), ys[index]));
        }
        for (index, row) in tile.as_chunks::<TILE>().0.iter().enumerate() {
            out[index * stride..][..TILE].copy_from_slice(row);
        }
    }

    /// Finds the cells of `at * scale + shift`, with the edge repeated. NaN counts as 0.
    #[inline(always)]
    pub fn locate(&'a self, v: impl Simd, at: [&[f32]; 2], scale: f32, shift: [f32; 2]) -> RasterCells<'a, T> {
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
        RasterCells { grid: self, indices, fractions }
    }
}

impl<T: RasterSample> RasterCells<'_, T> {
    /// Interpolates bilinearly in each cell, for up to `GROUP` channels from `first` on.
    #[inline(always)]
    pub fn bilinear(&self, first: usize, out: &mut [RealTile<T>]) {
        let layout = &self.grid.layout;
        let [across, _, deep] = layout.strides();
        assert!(first + out.len() <= layout.channels());
        if out.len() > 1 {
            let mut pixels = [[T::Real::zeroed(); GROUP]; AREA];
            if self.bilinear_pixels(first, &mut pixels) {
                for (channel, out) in out.iter_mut().take(GROUP).enumerate() {
                    out.iter_mut().zip(&pixels).for_each(|(out, pixel)| *out = pixel[channel]);
                }
                return;
            }
        }
        if let ([out], 1, 1) = (&mut *out, across, layout.channels()) {
            // SAFETY: the stride is 1.
            return unsafe { self.interpolate_grey(out) };
        }
        for (channel, out) in (first..).zip(out) {
            // SAFETY: the channel exists, and only it is read.
            unsafe { self.interpolate::<1>(channel as isize * deep, out.as_chunks_mut().0) };
        }
    }

    /// Interpolates the channels from `first` on as one vector, whose last lanes may be of no use. Returns false, with
    /// nothing done, if the channels do not lie side by side or a vector would reach past the picture's end.
    #[inline(always)]
    pub fn bilinear_pixels(&self, first: usize, out: &mut [[T::Real; GROUP]]) -> bool {
        let RasterGrid { samples, layout } = self.grid;
        let [across, down, deep] = layout.strides();
        assert!(first < layout.channels());
        let room = samples.len() as isize - (across.max(0) + down.max(0) + (first + GROUP) as isize);
        let fits = deep == 1 && self.indices.iter().fold(true, |fits, index| fits & (*index <= room));
        if fits {
            // SAFETY: the first channel exists, and the test of `room` covers what is read beyond it.
            unsafe { self.interpolate(first as isize, out) };
        }
        fits
    }

    /// Interpolates a picture whose samples lie side by side. Fetching them in pairs first lets the rest vectorise.
    ///
    /// # Safety
    /// The horizontal stride must be 1, so that the samples of a row are contiguous.
    #[inline(always)]
    unsafe fn interpolate_grey(&self, out: &mut RealTile<T>) {
        let ([_, down, _], [xs, ys]) = (self.grid.layout.strides(), &self.fractions);
        let (mut upper, mut lower) = ([[T::zeroed(); 2]; AREA], [[T::zeroed(); 2]; AREA]);
        for ((upper, lower), index) in upper.iter_mut().zip(&mut lower).zip(&self.indices) {
            // SAFETY: `locate` gives cells that end inside the picture, and the caller has checked the stride across.
            let pair = |index: isize| unsafe { self.grid.samples.as_ptr().offset(index).cast::<[T; 2]>().read() };
            (*upper, *lower) = (pair(*index), pair(index + down));
        }
        for (index, out) in out.iter_mut().enumerate() {
            let row = |[left, right]: [T; 2]| left.to_real().towards(right.to_real(), xs[index]);
            *out = row(upper[index]).towards(row(lower[index]), ys[index]);
        }
    }

    /// # Safety
    /// The `N` samples from `start` after any cell's corners must lie in the grid's slice. The corners themselves do,
    /// because `locate` gives cells that end inside the picture, or that are one sample wide where the stride is 0.
    #[inline(always)]
    unsafe fn interpolate<const N: usize>(&self, start: isize, out: &mut [[T::Real; N]]) {
        let ([across, down, _], samples) = (self.grid.layout.strides(), self.grid.samples.as_ptr());
        let [xs, ys] = &self.fractions;
        for (out, (index, (&x, &y))) in out.iter_mut().zip(self.indices.iter().zip(xs.iter().zip(ys))) {
            // SAFETY: the caller vouches for it.
            let at = |offset: isize| unsafe { samples.offset(start + index + offset).cast::<[T; N]>().read() };
            let (a, b, c, d) = (at(0), at(across), at(down), at(down + across));
            for (lane, out) in out.iter_mut().enumerate() {
                let upper = a[lane].to_real().towards(b[lane].to_real(), x);
                *out = upper.towards(c[lane].to_real().towards(d[lane].to_real(), x), y);
            }
            // This keeps the compiler from vectorising across pixels, which gathers each lane and is slower.
            std::hint::black_box(());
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
