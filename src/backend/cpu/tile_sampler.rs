//! Takes the samples of one tile, by the fastest way that suits its kind.

use std::array::from_fn;

use bytemuck::cast;

use super::exact::ExactTile;
use super::filter::{SamplePlaces, Taps, TilePositions};
use super::patch::{CHROMA_TILE, Patch, TILE};
use super::shares::{TileShares, blend, brighten};
use super::source::{SampleBlocks, SourceFrame};
use super::strip_output::TileSamples;
use super::tile::Tile;
use super::tiles::TileMap;
use super::wide::WideSampler;
use super::window::WindowSampler;
use crate::base::simd::Simd;
use crate::media::jpeg::encode::Mcu;
use crate::optics::geometry::{Footprint, SingleLens};

/// A frame, and where in it a view's tiles lie.
pub struct ViewSource<'a> {
    pub source: SourceFrame<'a>,
    pub map: &'a TileMap,
    /// A `map` formula's x and y for each pixel, which exact tiles use in place of the geometry.
    pub coordinates: Option<&'a [f32]>,
}

/// Takes the samples of one strip's tiles, and holds the scratch space for that.
pub struct TileSampler<'a> {
    view: &'a ViewSource<'a>,
    is_subsampled: bool,
    window: WindowSampler,
    wide: &'a mut WideSampler,
    places: (SamplePlaces<TILE>, SamplePlaces<CHROMA_TILE>),
    values: (SampleBlocks<TILE>, SampleBlocks<CHROMA_TILE>),
}

impl<'a> TileSampler<'a> {
    /// Prepares for a strip whose top lies `rows` pixels above the bottom of the view.
    pub fn new(view: &'a ViewSource<'a>, wide: &'a mut WideSampler, rows: usize, is_subsampled: bool) -> Self {
        let places = (SamplePlaces::new([TILE, rows]), SamplePlaces::new([TILE, rows]));
        let values = (SampleBlocks::ZERO, SampleBlocks::ZERO);
        Self { view, is_subsampled, window: WindowSampler::new(rows), wide, places, values }
    }

    /// Says how far the view's right and bottom edges lie from the next tile's corner.
    pub fn set_edges(&mut self, pixels: [usize; 2]) {
        self.places = (SamplePlaces::new(pixels), SamplePlaces::new(pixels));
        self.window.set_width(pixels[0]);
    }

    #[inline(always)]
    pub fn black(&self) -> TileSamples {
        TileSamples { mcu: Mcu::flat(self.view.source.black), green_and_blue: [[[0; TILE]; TILE]; 2] }
    }

    /// Multiplies each sample's distance from black by `gain`.
    #[inline(always)]
    pub fn brighten(&self, gain: f32, samples: &mut TileSamples) {
        let [first, others, _] = self.view.source.black;
        brighten(samples.mcu.luma.as_flattened_mut(), first, gain);
        if self.is_subsampled {
            brighten(samples.mcu.chroma.as_flattened_mut(), others, gain);
        } else {
            brighten(samples.green_and_blue.as_flattened_mut().as_flattened_mut(), others, gain);
        }
    }

    /// Draws the first of `tiles`, which starts at `corner`, over the samples in `out`.
    #[inline(always)]
    pub fn draw(
        &mut self,
        simd: impl Simd,
        lens: &SingleLens,
        tiles: &[Tile],
        corner: [usize; 2],
        out: &mut TileSamples,
    ) {
        match &tiles[0] {
            Tile::Unseen => {}
            Tile::Plain(patch) if self.draw_window(simd, patch, out) => {}
            // Without `move`, the arguments would be stored in memory for every tile, and not only for these.
            _ => simd.call(
                #[inline(always)]
                move || self.draw_other(simd, lens, tiles, corner, out),
            ),
        }
    }

    #[inline(always)]
    fn draw_window(&mut self, simd: impl Simd, patch: &Patch, out: &mut TileSamples) -> bool {
        match &self.view.source.planes {
            Some(planes) if self.is_subsampled => self.window.draw(simd, planes, patch, &mut out.mcu),
            _ => false,
        }
    }

    /// Draws a tile that the window alone cannot.
    #[inline(always)]
    fn draw_other(
        &mut self,
        simd: impl Simd,
        lens: &SingleLens,
        tiles: &[Tile],
        corner: [usize; 2],
        out: &mut TileSamples,
    ) {
        let map = self.view.map;
        match &tiles[0] {
            Tile::Unseen => {}
            Tile::Plain(patch) => {
                if corner[0].is_multiple_of(2 * TILE) {
                    self.prefetch(tiles.get(2..4).unwrap_or_default());
                }
                self.filter(simd, Geometry::Fitted(patch), &Footprint::BILINEAR, out);
            }
            Tile::Smooth(patch) => self.filter(simd, Geometry::Fitted(patch), &map.footprint(patch), out),
            Tile::Partial(index) => {
                let (tile, mut above, mut shares) = (map.partial(*index), self.black(), TileShares::NONE);
                let footprint = map.footprint(&tile.position);
                if !(footprint.is_bilinear() && self.draw_window(simd, &tile.position, &mut above)) {
                    self.filter(simd, Geometry::Fitted(&tile.position), &footprint, &mut above);
                }
                tile.shares(simd, lens, &self.places.0.offsets, &mut shares.pixels);
                tile.shares(simd, lens, &self.places.1.offsets, &mut shares.chroma);
                self.blend(out, &above, &shares);
            }
            Tile::Cached(index) => self.draw_exact(simd, map.cached(*index), out),
            Tile::Exact => {
                let mut tile = ExactTile::default();
                match self.view.coordinates {
                    Some(coordinates) => tile.look_up(map.mapping(), lens, coordinates, corner),
                    None => tile.trace(lens, corner, map.depth),
                }
                self.draw_exact(simd, &tile, out);
            }
        }
    }

    /// A tile reads too many rows for the hardware prefetcher to follow, so two later ones are prefetched together.
    #[inline(always)]
    fn prefetch(&self, tiles: &[Tile]) {
        if let [first, second] = tiles
            && let Some((first, second)) = first.patch().zip(second.patch())
        {
            let ([low, high], other) = (first.bounds(0.0), second.bounds(0.0));
            let low = [low[0].min(other[0][0]) as i32, low[1].min(other[0][1]) as i32];
            let high = [high[0].max(other[1][0]) as i32, high[1].max(other[1][1]) as i32];
            self.view.source.prefetch([low, high]);
        }
    }

    #[inline(always)]
    fn draw_exact(&mut self, simd: impl Simd, tile: &ExactTile, out: &mut TileSamples) {
        let mut above = self.black();
        self.filter(simd, Geometry::Exact(tile), &tile.footprint, &mut above);
        self.blend(out, &above, &tile.shares);
    }

    /// Takes all of a tile's samples through its filter, whatever the lens's share in them.
    #[inline(always)]
    fn filter(&mut self, simd: impl Simd, geometry: Geometry, footprint: &Footprint, out: &mut TileSamples) {
        let (at, chroma_at) = match geometry {
            Geometry::Fitted(patch) => {
                (TilePositions::Fitted(patch, &self.places.0), TilePositions::Fitted(patch, &self.places.1))
            }
            Geometry::Exact(ExactTile { pixels, chroma, seam, .. }) => (
                TilePositions::Exact(pixels, seam.as_ref().map(|seam| &seam.0)),
                TilePositions::Exact(chroma, seam.as_ref().map(|seam| &seam.1)),
            ),
        };
        let (source, values, wide, is_subsampled) =
            (&self.view.source, &mut self.values, &mut *self.wide, self.is_subsampled);
        simd.call(
            #[inline(always)]
            || {
                if is_subsampled {
                    let mut chroma = [[[0; CHROMA_TILE]; CHROMA_TILE]; 2];
                    source.shade(
                        simd,
                        Taps { at, footprint, wide },
                        &mut values.0,
                        0,
                        std::slice::from_mut(&mut out.mcu.luma),
                    );
                    source.shade(simd, Taps { at: chroma_at, footprint, wide }, &mut values.1, 1, &mut chroma);
                    out.mcu.chroma = from_fn(|y| cast([chroma[0][y], chroma[1][y]]));
                } else {
                    let mut rgb = [[[0; TILE]; TILE]; 3];
                    source.shade(simd, Taps { at, footprint, wide }, &mut values.0, 0, &mut rgb);
                    (out.mcu.luma, out.green_and_blue) = (rgb[0], [rgb[1], rgb[2]]);
                }
            },
        );
    }

    #[inline(always)]
    fn blend(&self, below: &mut TileSamples, above: &TileSamples, shares: &TileShares) {
        blend(below.mcu.luma.as_flattened_mut(), above.mcu.luma.as_flattened(), shares.pixels.as_flattened());
        if self.is_subsampled {
            let shares: [[[f32; CHROMA_TILE]; 2]; CHROMA_TILE] = from_fn(|y| [shares.chroma[y]; 2]);
            blend(
                below.mcu.chroma.as_flattened_mut(),
                above.mcu.chroma.as_flattened(),
                shares.as_flattened().as_flattened(),
            );
        } else {
            for (below, above) in below.green_and_blue.iter_mut().zip(&above.green_and_blue) {
                blend(below.as_flattened_mut(), above.as_flattened(), shares.pixels.as_flattened());
            }
        }
    }
}

/// What gives a tile's positions.
#[derive(Clone, Copy)]
enum Geometry<'a> {
    Fitted(&'a Patch),
    Exact(&'a ExactTile),
}
