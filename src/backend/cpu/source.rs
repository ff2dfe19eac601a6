//! Samples a frame and converts the samples to the colour space of an output.

use std::array::{from_fn, from_mut};

use super::filter::Taps;
use super::fixed::round;
use super::patch::{Block, TILE};
use super::pyramid::PyramidLevel;
use super::sample::SampleGrid;
use super::window::WindowPlanes;
use crate::base::error::{Error, Result};
use crate::base::simd::Simd;
use crate::media::frame::{Colour, ColourTransform, Component, Frame};
use crate::optics::geometry::MAX_LEVEL;

/// The frame's second and third components: Cb and Cr, or green and blue.
enum OtherComponents<'a> {
    /// A grey frame has neither.
    Absent,
    /// The two differ only in their offset, so one set of addresses and weights serves both.
    SharedGrid(SampleGrid<'a, 2>),
    /// The two lie in planes with different strides.
    SeparateGrids([SampleGrid<'a, 1>; 2]),
}

/// The components of the frame, or of one level of its pyramid.
struct LevelGrids<'a> {
    first: SampleGrid<'a, 1>,
    others: OtherComponents<'a>,
}

impl<'a> LevelGrids<'a> {
    /// Returns `None` if the components do not fit in `bytes`.
    fn new(bytes: &'a [u8], [first, second, third]: [Option<Component>; 3]) -> Option<Self> {
        let single = |part| SampleGrid::new(bytes, [part]);
        let others = match second.zip(third) {
            Some((second, third)) => match SampleGrid::new(bytes, [second, third]) {
                Some(grid) => OtherComponents::SharedGrid(grid),
                None => OtherComponents::SeparateGrids([single(second)?, single(third)?]),
            },
            None => OtherComponents::Absent,
        };
        Some(Self { first: single(first?)?, others })
    }
}

/// A frame that is ready to be sampled for an output of one colour space.
pub struct SourceFrame<'a> {
    frame: LevelGrids<'a>,
    /// The levels of the pyramid from 1 on, as far as the view reads them.
    levels: [Option<LevelGrids<'a>>; MAX_LEVEL],
    has_subsampled_chroma: bool,
    /// True if all components share one plane, so that prefetching the first brings in the others.
    interleaved: bool,
    /// The rows of the `ColourTransform` from the frame's colour space to the output's.
    rows: [[f32; 4]; 3],
    /// Black in the output's colour space.
    pub black: [u8; 3],
    /// The planes for the fast path in `window`, if it can read this frame.
    pub planes: Option<WindowPlanes<'a>>,
}

/// Scratch space for the three components of a tile, before their colour is converted.
#[repr(align(32))]
pub struct SampleBlocks<const N: usize>([Block<f32, N>; 3]);

impl<const N: usize> SampleBlocks<N> {
    pub const ZERO: Self = Self([[[0.0; N]; N]; 3]);
}

impl<'a> SourceFrame<'a> {
    pub fn new(frame: &'a Frame, colour: Colour) -> Result<Self> {
        let (layout, bytes) = (&frame.layout, &*frame.buffer);
        let grids = LevelGrids::new(bytes, from_fn(|index| layout.component(index))).ok_or_else(|| {
            let (size, format, wanted) = (layout.size, layout.format.name(), layout.byte_len());
            Error::failed(format!("a {size} {format} frame needs {wanted} bytes, but its buffer has {}", bytes.len()))
        })?;
        let mut rows = ColourTransform::between(layout.colour, colour).rows;
        if matches!(grids.others, OtherComponents::Absent) {
            rows = rows.map(|[a, b, c, offset]| [a, 0.0, 0.0, offset + 128.0 * (b + c)]);
        }
        Ok(Self {
            frame: grids,
            levels: Default::default(),
            has_subsampled_chroma: layout.component(1).is_some_and(|part| part.is_subsampled()),
            interleaved: layout.planes().len() == 1,
            rows: rows.map(|row| row.map(|term| term as f32)),
            black: colour.black(),
            planes: WindowPlanes::new(bytes, layout, &rows),
        })
    }

    pub fn add_levels(&mut self, levels: &'a [PyramidLevel]) {
        self.levels = from_fn(|index| levels.get(index).and_then(|level| LevelGrids::new(&level.bytes, level.parts)));
    }

    /// Prefetches a box of the frame, given by its low and high corners, into the processor's cache.
    #[inline(always)]
    pub fn prefetch(&self, bounds: [[i32; 2]; 2]) {
        self.frame.first.prefetch(bounds);
        match &self.frame.others {
            OtherComponents::SharedGrid(grid) if !self.interleaved => grid.prefetch(bounds),
            OtherComponents::SeparateGrids(grids) => grids.iter().for_each(|grid| grid.prefetch(bounds)),
            _ => {}
        }
    }

    #[inline(always)]
    fn level(&self, level: usize) -> &LevelGrids<'a> {
        level.checked_sub(1).and_then(|index| self.levels[index].as_ref()).unwrap_or(&self.frame)
    }

    /// Computes `out.len()` components of a tile's output, starting with component `from`. It samples only those
    /// components of the frame that they depend on.
    #[inline(always)]
    pub fn shade<const N: usize>(
        &self,
        simd: impl Simd,
        mut taps: Taps<N>,
        SampleBlocks(samples): &mut SampleBlocks<N>,
        from: usize,
        out: &mut [Block<u8, N>],
    ) {
        let rows = &self.rows[from..][..out.len()];
        let [first, others @ ..] = samples;
        if rows.iter().any(|row| row[0] != 0.0) {
            taps.read(simd, &self.level(taps.footprint.level).first, from_mut(first));
        }
        if rows.iter().any(|row| row[1] != 0.0 || row[2] != 0.0) {
            let footprint = if self.has_subsampled_chroma && N == TILE {
                taps.footprint.for_upsampled_chroma()
            } else {
                *taps.footprint
            };
            let mut taps = Taps { footprint: &footprint, ..taps };
            match &self.level(footprint.level).others {
                OtherComponents::Absent => {}
                OtherComponents::SharedGrid(grid) => taps.read(simd, grid, others),
                OtherComponents::SeparateGrids(grids) => {
                    taps.read(simd, &grids[0], from_mut(&mut others[0]));
                    taps.read(simd, &grids[1], from_mut(&mut others[1]));
                }
            }
        }
        for ((component, row), out) in (from..).zip(rows).zip(out) {
            let out = out.as_flattened_mut().iter_mut();
            if (0..3).all(|other| other == component || row[other] == 0.0) {
                for (out, sample) in out.zip(samples[component].as_flattened()) {
                    *out = round(row[component] * sample + row[3]);
                }
            } else {
                let [a, b, c] = from_fn(|index| samples[index].as_flattened());
                for (((out, a), b), c) in out.zip(a).zip(b).zip(c) {
                    *out = round(row[0] * a + row[1] * b + row[2] * c + row[3]);
                }
            }
        }
    }
}
