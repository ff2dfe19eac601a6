//! Draws one strip of a view: a row of tiles, 16 pixels high.

use bytemuck::{Zeroable, cast_slice_mut};

use super::bytes::{ByteSampler, ByteSource, OVERRUN, WindowPlacement};
use super::filter;
use super::grid::{AREA, Pairs, RasterGrid, RealTile};
use super::number::{FilterFloat, RasterSample};
use super::plan::RasterPlan;
use super::tents::TapLattice;
use crate::backend::cpu::exact::{ExactTile, Seam};
use crate::backend::cpu::patch::{Block, Positions, TILE, offsets};
use crate::backend::cpu::tile::Tile;
use crate::backend::raster::Interpolation;
use crate::base::simd::{Simd, Task};
use crate::optics::geometry::{Footprint, SingleLens};

/// The window of the tile this far ahead is prefetched.
const PREFETCH_TILES: usize = 2;

/// The levels of a picture, each also as a source for the fast path if it suits that.
pub type RasterLevels<'a, T> = [(RasterGrid<'a, T>, Option<ByteSource<'a>>)];

/// The scratch space of one thread.
pub struct StripScratch<'a, T: RasterSample> {
    bytes: &'a mut ByteSampler,
    /// One lens's samples of a tile, interleaved.
    tile: Vec<T>,
    /// The channels of a tile, and those from the other side of a seam.
    channels: [Vec<RealTile<T>>; 2],
    positions: Positions<TILE>,
    pairs: Pairs<T>,
    lattice: TapLattice<T>,
}

impl<'a, T: RasterSample> StripScratch<'a, T> {
    pub fn new(bytes: &'a mut ByteSampler, channels: usize) -> Self {
        let tile = vec![T::zeroed(); AREA * channels + OVERRUN];
        let channels = [(); 2].map(|()| vec![[T::Real::zeroed(); AREA]; channels]);
        Self {
            bytes,
            tile,
            channels,
            positions: Positions::NOWHERE,
            pairs: [[[T::zeroed(); 2]; AREA]; 2],
            lattice: TapLattice::new(),
        }
    }
}

pub struct RasterStrip<'a, 'b, T: RasterSample> {
    pub plan: &'a RasterPlan,
    pub levels: &'a RasterLevels<'a, T>,
    pub scratch: &'a mut StripScratch<'b, T>,
    pub row: usize,
    /// The strip's rows of the view.
    pub out: &'a mut [T],
}

impl<T: RasterSample> Task for RasterStrip<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn run(mut self, v: impl Simd) {
        let (map, channels) = (&self.plan.map, self.levels[0].0.layout().channels());
        let (stride, top) = (map.mapping().size.width as usize * channels, map.lenses().count() - 1);
        let has_gain = map.lenses().any(|lens| lens.gain != 1.0);
        let is_plain_grey = self.levels[0].0.is_plain_grey() && self.plan.interpolation != Interpolation::Nearest;
        let rows = [0, top].map(|lens| (map.row(lens, self.row), self.plan.windows(lens, self.row)));
        for column in 0..rows[0].0.len() {
            // One lens makes most tiles alone, and those go straight to the view.
            let lens = usize::from(has_gain || !matches!(rows[1].0[column], Tile::Unseen));
            let (tiles, windows) = rows[lens];
            if let Some(Some(later)) = windows.get(column + PREFETCH_TILES)
                && let Some((grid, _)) = self.levels.get(usize::from(later.level))
            {
                grid.prefetch(later.corner, later.size);
            }
            let start = column * TILE * channels;
            let has_room = self.out.len() == TILE * stride && start + TILE * channels + OVERRUN <= stride;
            if T::IS_BYTE
                && has_room
                && let Some(patch) = tiles[column].patch()
                && let Some(window) = &windows[column]
                && let Some(source) = &self.levels[usize::from(window.level)].1
            {
                let footprint = matches!(tiles[column], Tile::Smooth(_)).then(|| map.footprint(patch));
                let out = (cast_slice_mut(&mut self.out[start..]), stride);
                self.scratch.bytes.draw(v, source, window, footprint.as_ref(), out);
            } else if is_plain_grey
                && !T::IS_BYTE
                && has_room
                && let Tile::Plain(patch) = &tiles[column]
            {
                let (StripScratch { positions, pairs, .. }, places) = (&mut *self.scratch, offsets::<TILE>(TILE));
                patch.fill(v, &places, &places, positions);
                self.levels[0].0.draw_grey(v, positions, pairs, &mut self.out[start..], stride);
            } else {
                v.call(
                    #[inline(always)]
                    || self.compose(v, column),
                );
            }
        }
    }
}

impl<T: RasterSample> RasterStrip<'_, '_, T> {
    /// Draws a tile by blending each lens over black.
    #[inline(always)]
    fn compose(&mut self, v: impl Simd, column: usize) {
        let (plan, channels) = (self.plan, self.levels[0].0.layout().channels());
        let (map, is_nearest) = (&plan.map, plan.interpolation == Interpolation::Nearest);
        let (stride, start) = (map.mapping().size.width as usize * channels, column * TILE * channels);
        let area = start..stride.min(start + TILE * channels);
        // A lens that makes the tile alone hides the one below it.
        let sole = (0..map.lenses().count()).rfind(|&lens| map.row(lens, self.row)[column].patch().is_some());
        if sole.is_none() {
            self.out.chunks_mut(stride).for_each(|row| row[area.clone()].fill(T::zeroed()));
        }
        for (index, lens) in map.lenses().enumerate().skip(sole.unwrap_or(0)) {
            let (tile, mut shares) = (&map.row(index, self.row)[column], [[1.0; TILE]; TILE]);
            if matches!(tile, Tile::Unseen) {
                continue;
            }
            self.sample(v, lens, (tile, column), plan.windows(index, self.row)[column].as_ref(), &mut shares);
            if lens.gain != 1.0 && !is_nearest {
                for sample in &mut self.scratch.tile {
                    *sample = T::from_real(sample.to_real() * (lens.gain as f32).into());
                }
            }
            let rows = self.out.chunks_mut(stride).zip(self.scratch.tile.chunks(TILE * channels));
            for ((below, above), shares) in rows.zip(&shares) {
                if tile.patch().is_some() {
                    below[area.clone()].copy_from_slice(&above[..area.len()]);
                } else {
                    blend(&mut below[area.clone()], above, shares, is_nearest);
                }
            }
        }
    }

    /// Takes one lens's samples of a tile. It also finds the lens's shares in them, unless it makes the tile alone.
    #[inline(always)]
    fn sample(
        &mut self,
        v: impl Simd,
        lens: &SingleLens,
        (tile, column): (&Tile, usize),
        window: Option<&WindowPlacement>,
        shares: &mut Block<f32, TILE>,
    ) {
        let (map, places) = (&self.plan.map, [offsets::<TILE>(TILE); 2]);
        let (mut fitted, mut traced);
        let (patch, exact) = match tile {
            Tile::Unseen => (None, None),
            Tile::Plain(patch) | Tile::Smooth(patch) => (Some(patch), None),
            Tile::Partial(index) => {
                map.partial(*index).shares(v, lens, &places, shares);
                (Some(&map.partial(*index).position), None)
            }
            Tile::Cached(index) => (None, Some(map.cached(*index))),
            Tile::Exact => {
                traced = ExactTile::default();
                traced.trace(lens, [column * TILE, self.row * TILE], map.depth);
                (None, Some(&traced))
            }
        };
        let (at, footprint, seam) = if let Some(patch) = patch {
            let footprint = if matches!(tile, Tile::Plain(_)) { Footprint::BILINEAR } else { map.footprint(patch) };
            if T::IS_BYTE
                && let Some((window, source)) = window.zip(self.levels[footprint.level].1.as_ref())
            {
                let out = (cast_slice_mut(&mut self.scratch.tile), TILE * source.channels);
                let footprint = Some(&footprint).filter(|footprint| !footprint.is_bilinear());
                return self.scratch.bytes.draw(v, source, window, footprint, out);
            }
            fitted = Positions::NOWHERE;
            patch.fill(v, &places[0], &places[1], &mut fitted);
            (&fitted, footprint, None)
        } else if let Some(tile) = exact {
            *shares = tile.shares.pixels;
            (&tile.pixels, tile.footprint, tile.seam.as_ref().map(|seam| &seam.0))
        } else {
            return;
        };
        self.read(v, at, &footprint, seam, window.is_some());
    }

    /// Takes a tile's samples at any positions. Where bytes would have a window, pixels share their taps as they
    /// do there, so all types get the same filter.
    #[inline(always)]
    fn read(
        &mut self,
        v: impl Simd,
        at: &Positions<TILE>,
        footprint: &Footprint,
        seam: Option<&Seam<TILE>>,
        has_window: bool,
    ) {
        let (grid, StripScratch { tile, channels, lattice, .. }) =
            (&self.levels[footprint.level].0, &mut *self.scratch);
        if self.plan.interpolation == Interpolation::Nearest {
            return grid.locate(v, [at.x.as_flattened(), at.y.as_flattened()], 1.0, [0.0; 2]).nearest(tile);
        }
        if has_window && footprint.tents.iter().any(|tent| tent.taps > 1) {
            v.call(
                #[inline(always)]
                || lattice.apply(v, grid, at, footprint, &mut channels[0]),
            );
        } else {
            for (at, out) in [at].into_iter().chain(seam.map(|seam| &seam.at)).zip(channels.iter_mut()) {
                filter::apply(v, grid, at, footprint, out);
            }
        }
        let [channels, others] = channels;
        if let Some(seam) = seam {
            for (values, others) in channels.iter_mut().zip(others) {
                for ((value, other), share) in values.iter_mut().zip(others).zip(seam.share.as_flattened()) {
                    *value = if *share > 0.0 { value.towards(*other, *share) } else { *value };
                }
            }
        }
        match channels.len() {
            1 => interleave(&channels[..1], tile),
            3 => interleave(&channels[..3], tile),
            4 => interleave(&channels[..4], tile),
            _ => interleave(channels, tile),
        }
    }
}

#[inline(always)]
fn interleave<T: RasterSample>(channels: &[RealTile<T>], out: &mut [T]) {
    for (index, pixel) in out[..AREA * channels.len()].chunks_exact_mut(channels.len()).enumerate() {
        for (out, channel) in pixel.iter_mut().zip(channels) {
            *out = T::from_real(channel[index % AREA]);
        }
    }
}

/// Mixes a row of a tile into the view. A sample without a share is not touched, since it may be NaN.
#[inline(always)]
fn blend<T: RasterSample>(below: &mut [T], above: &[T], shares: &[f32; TILE], is_nearest: bool) {
    let channels = above.len() / TILE;
    for ((below, above), &share) in below.chunks_exact_mut(channels).zip(above.chunks_exact(channels)).zip(shares) {
        if share >= if is_nearest { 0.5 } else { 1.0 } {
            below.copy_from_slice(above);
        } else if share > 0.0 && !is_nearest {
            for (below, above) in below.iter_mut().zip(above) {
                *below = T::from_real(below.to_real().towards(above.to_real(), share));
            }
        }
    }
}
