//! The frame's pyramid. Each level is built in blocks, and a block only once a view of the present frame reads it.

use bytemuck::{cast, cast_slice, pod_read_unaligned};
use rayon::prelude::*;

use super::sample::{BAND, SampleGrid};
use super::wanted::WantedLevels;
use crate::base::error::{Error, Result};
use crate::base::simd::{LANES, Level, Simd, Task};
use crate::media::frame::{Component, ContentId, Frame, Layout, try_resize};
use crate::optics::geometry::{HALVING_WEIGHTS, MAX_LEVEL};

/// The size of a block, in samples of its level.
const BLOCK_WIDTH: usize = 128;
const BLOCK_HEIGHT: usize = 16;
const BLOCK: usize = BLOCK_WIDTH * BLOCK_HEIGHT;
/// The levels are freed once this many frames have needed none.
const KEEP_FOR_FRAMES: u32 = 300;

/// One level of the pyramid, other than the frame itself.
#[derive(Default)]
pub struct PyramidLevel {
    pub bytes: Vec<u8>,
    /// The planes of the frame's components. Each is padded to whole blocks.
    pub parts: [Option<Component>; 3],
    /// Says for each block, in the order of `bytes`, whether all of it holds the present frame. A block at the edge of
    /// what a view reads may be made from missing ones, and is then made again for the next view.
    is_complete: Vec<bool>,
}

#[derive(Default)]
pub struct CpuPyramid {
    /// The levels from 1 on.
    levels: [PyramidLevel; MAX_LEVEL],
    /// The number of levels that are laid out for `frame`.
    depth: usize,
    frame: Option<(ContentId, Layout)>,
    frames_without_levels: u32,
}

impl CpuPyramid {
    /// Builds the blocks that are `wanted` and still missing, and returns the levels from 1 to the deepest wanted one.
    pub fn build(&mut self, simd: Level, frame: &Frame, wanted: &WantedLevels) -> Result<&[PyramidLevel]> {
        let identity = Some((frame.content, frame.layout));
        if wanted.depth == 0 {
            return Ok(&[]);
        }
        if std::mem::replace(&mut self.frame, identity) != identity {
            self.depth = 0;
        }
        self.frames_without_levels = 0;
        let parts = [0, 1, 2].map(|index| frame.layout.component(index));
        let mut former = FormerLevel { bytes: &frame.buffer, parts, is_complete: None };
        for (number, level) in (1..).zip(&mut self.levels[..wanted.depth]) {
            if number > self.depth {
                level.lay_out(former.parts)?;
                self.depth = number;
            }
            level.build(simd, &former, |area| wanted.includes(number, area))?;
            former = FormerLevel { bytes: &level.bytes, parts: level.parts, is_complete: Some(&level.is_complete) };
        }
        Ok(&self.levels[..wanted.depth])
    }

    /// Frees the levels if they have long been unused.
    pub fn end_frame(&mut self) {
        self.frames_without_levels += 1;
        if self.frames_without_levels > KEEP_FOR_FRAMES {
            *self = Self::default();
        }
    }
}

fn padded_len(part: &Component) -> usize {
    part.stride * (part.size.height as usize).next_multiple_of(BLOCK_HEIGHT)
}

/// The frame or level from which the next level is made.
struct FormerLevel<'a> {
    bytes: &'a [u8],
    parts: [Option<Component>; 3],
    /// The frame has no blocks.
    is_complete: Option<&'a [bool]>,
}

impl FormerLevel<'_> {
    /// Returns whether all blocks of `part` are complete that one block of the next level is made from.
    fn supports(&self, part: &Component, [column, row]: [usize; 2]) -> bool {
        let (columns, rows) = (part.stride / BLOCK_WIDTH, (part.size.height as usize).div_ceil(BLOCK_HEIGHT));
        let around = |index: usize, count: usize| (2 * index).saturating_sub(1)..(2 * index + 3).min(count);
        self.is_complete.is_none_or(|flags| {
            around(row, rows)
                .all(|row| !flags[part.offset / BLOCK + row * columns..][around(column, columns)].contains(&false))
        })
    }
}

impl PyramidLevel {
    /// Makes room for the halves of the `former` level's components, with no block built.
    fn lay_out(&mut self, former: [Option<Component>; 3]) -> Result<()> {
        let mut len = 0;
        self.parts = former.map(|part| {
            let half = part?.halved(len, (part?.size.width.div_ceil(2) as usize).next_multiple_of(BLOCK_WIDTH));
            len += padded_len(&half);
            Some(half)
        });
        self.is_complete.clear();
        try_resize(&mut self.is_complete, len / BLOCK, false)?;
        try_resize(&mut self.bytes, len, 0)
    }

    /// Builds the missing blocks whose area, given by two corners in the frame, `is_wanted`.
    fn build(
        &mut self,
        simd: Level,
        former: &FormerLevel,
        is_wanted: impl Fn([[f64; 2]; 2]) -> bool + Sync,
    ) -> Result<()> {
        for (from, to) in former.parts.into_iter().flatten().zip(self.parts.into_iter().flatten()) {
            let grid =
                SampleGrid::new(former.bytes, [from]).ok_or_else(|| Error::failed("a frame's buffer is too short"))?;
            let bands = self.bytes[to.offset..][..padded_len(&to)].par_chunks_mut(BLOCK_HEIGHT * to.stride);
            let flags = self.is_complete[to.offset / BLOCK..].par_chunks_mut(to.stride / BLOCK_WIDTH);
            bands.zip(flags).enumerate().for_each(|(row, (band, flags))| {
                for (column, is_complete) in flags.iter_mut().enumerate().filter(|(_, is_complete)| !**is_complete) {
                    let corner = [column * BLOCK_WIDTH, row * BLOCK_HEIGHT];
                    let in_frame =
                        |at: [usize; 2]| [0, 1].map(|axis| (at[axis] as f64 - to.shift[axis]) / to.scale[axis]);
                    if is_wanted([corner, [corner[0] + BLOCK_WIDTH - 1, corner[1] + BLOCK_HEIGHT - 1]].map(in_frame)) {
                        simd.run(HalveBlock { grid: &grid, corner, band, stride: to.stride });
                        *is_complete = former.supports(&from, [column, row]);
                    }
                }
            });
        }
        Ok(())
    }
}

/// Makes the block whose first sample is `corner`. `band` holds the rows of that block.
struct HalveBlock<'a> {
    grid: &'a SampleGrid<'a, 1>,
    corner: [usize; 2],
    band: &'a mut [u8],
    stride: usize,
}

/// Applies `HALVING_WEIGHTS`, which are symmetric, to eight values.
#[inline(always)]
fn weighted_sum<V: Simd>(v: V, values: &[V::Row]) -> V::Row {
    let mut sum = v.splat(0);
    for tap in 0..4 {
        sum = v.add(sum, v.scale(v.add(values[tap], values[7 - tap]), v.splat(HALVING_WEIGHTS[tap] << 9)));
    }
    sum
}

impl Task for HalveBlock<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, v: impl Simd) {
        const ROWS: usize = 2 * BLOCK_HEIGHT + 6;
        const BANDS: usize = 2 * BLOCK_WIDTH / BAND + 1;
        // The columns are filtered first, into 16ths of a level. The even ones and the odd ones are kept apart, starting
        // two of each before the block.
        let (mut split, mut columns) = ([[v.splat(0); ROWS]; 2], [[[v.splat(0); BANDS]; 2]; BLOCK_HEIGHT]);
        let [left, top] = self.corner.map(|at| 2 * at as i32);
        for band in 0..BANDS {
            let area = ([left - 4 + (band * BAND) as i32, top - 3], ROWS);
            let mut next_block = self.grid.lookahead(0, [area.0[0] + 2 * BLOCK_WIDTH as i32, top], [0, ROWS]);
            self.grid.read_band(
                v,
                0,
                area,
                #[inline(always)]
                |y, row| [split[0][y], split[1][y]] = v.split_bytes(row),
            );
            for (y, columns) in columns.iter_mut().enumerate() {
                (0..3).for_each(|_| next_block.next_row());
                columns[0][band] = weighted_sum(v, &split[0][2 * y..][..8]);
                columns[1][band] = weighted_sum(v, &split[1][2 * y..][..8]);
            }
        }
        for (out, columns) in self.band.chunks_mut(self.stride).zip(&columns) {
            let out = out[self.corner[0]..][..BLOCK_WIDTH].as_chunks_mut::<{ 2 * LANES }>().0;
            for (index, out) in out.iter_mut().enumerate() {
                let mut halves = [v.splat(0); 2];
                for (half, x) in halves.iter_mut().zip([2 * index * LANES, (2 * index + 1) * LANES]) {
                    let mut taps = [v.splat(0); 8];
                    for (column, tap) in (1..).zip(&mut taps) {
                        *tap =
                            pod_read_unaligned(&cast_slice(&columns[column % 2])[2 * (x + column / 2)..][..2 * LANES]);
                    }
                    *half = v.scale(weighted_sum(v, &taps), v.splat(1 << 11));
                }
                *out = cast(v.narrow(halves[0], halves[1]));
            }
        }
    }
}
