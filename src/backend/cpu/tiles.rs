//! The map of a view's tiles, which says how each finds its positions in the frame, so that no map of every pixel is needed.

use rayon::prelude::*;

use super::classify::{Band, EdgeTile, LARGEST_SQUARE, classify_edge};
use super::exact::ExactTile;
use super::patch::{Patch, TILE};
use super::shares::PartialTile;
use super::tile::Tile;
use super::wanted::WantedLevels;
use crate::base::error::Result;
use crate::media::frame::{ensure_capacity, try_resize};
use crate::optics::geometry::{Footprint, Mapping, SingleLens};

/// The most exact tiles of one view whose positions are cached, at 8 KiB each. It is several times what the joint and the
/// poles of a panorama need at 1080p.
const MAX_CACHED_TILES: usize = 1024;

/// The tiles of one view, row by row. Those of a second lens follow those of the first.
pub struct TileMap {
    mapping: Mapping,
    lenses: (SingleLens, Option<SingleLens>),
    /// The view's `pyramid_depth`.
    pub depth: usize,
    pub wanted: WantedLevels,
    tiles: Vec<Tile>,
    partial: Vec<PartialTile>,
    /// The positions of cached exact tiles, each with the index of its tile.
    cached: Vec<(usize, ExactTile)>,
    /// The most bytes that `partial` and `cached` have filled. The rest of their capacity takes only address space.
    peak_bytes: usize,
}

impl TileMap {
    fn empty(mapping: &Mapping, tiles: Vec<Tile>) -> Self {
        let (lenses, wanted) = ((SingleLens::both(mapping).0, None), WantedLevels::default());
        Self {
            mapping: *mapping,
            lenses,
            depth: 0,
            wanted,
            tiles,
            partial: Vec::new(),
            cached: Vec::new(),
            peak_bytes: 0,
        }
    }

    pub fn new(mapping: &Mapping) -> Result<Self> {
        Self::empty(mapping, Vec::new()).rebuilt(mapping)
    }

    /// Returns the map of a view whose positions come from a formula. It takes over the memory of `recycled`.
    pub fn all_exact(mapping: &Mapping, recycled: Option<Self>) -> Result<Self> {
        let mut tiles = recycled.map(|map| map.tiles).unwrap_or_default();
        tiles.clear();
        let mut map = Self::empty(mapping, tiles);
        // The positions replace the geometry, so two lenses need drawing in turn only if they differ in their gain.
        let (first, second) = SingleLens::both(mapping);
        map.lenses =
            if first.gain == 1.0 { (SingleLens { mapping: *mapping, ..first }, None) } else { (first, second) };
        let total = tile_count(mapping) * map.lenses().count();
        try_resize(&mut map.tiles, total, Tile::Exact)?;
        Ok(map)
    }

    /// Turns this into the map of another view, reusing its memory.
    pub fn rebuilt(mut self, mapping: &Mapping) -> Result<Self> {
        (self.mapping, self.lenses, self.depth) = (*mapping, SingleLens::both(mapping), mapping.pyramid_depth());
        let (columns, count) = (self.columns(), tile_count(mapping));
        let total = count * self.lenses().count();
        try_resize(&mut self.tiles, total, Tile::Unseen)?;
        // These are reserved in full, so that a view that moves onto the lens's edge allocates nothing.
        ensure_capacity(&mut self.partial, total)?;
        ensure_capacity(&mut self.cached, MAX_CACHED_TILES.min(total))?;
        self.wanted.reset(mapping.frame_size, self.depth > 0)?;
        for (lens, tiles) in SingleLens::each(mapping).zip(self.tiles.chunks_mut(count)) {
            tiles.par_chunks_mut(LARGEST_SQUARE * columns).enumerate().for_each(|(index, tiles)| {
                Band { lens: &lens, top: index * LARGEST_SQUARE * TILE, columns, tiles }.classify();
            });
        }
        self.fit_edge_tiles();
        self.cache_exact_tiles();
        self.peak_bytes = self.peak_bytes.max(size_of_val(&self.partial[..]) + size_of_val(&self.cached[..]));
        if self.depth > 0 {
            self.mark_wanted_levels();
        }
        Ok(self)
    }

    /// Returns the lens and the first pixel of a tile.
    fn place(&self, index: usize) -> (&SingleLens, [usize; 2]) {
        let (count, columns) = (tile_count(&self.mapping), self.columns());
        let lens = self.lenses.1.as_ref().filter(|_| index >= count).unwrap_or(&self.lenses.0);
        (lens, [index % count % columns * TILE, index % count / columns * TILE])
    }

    fn fit_edge_tiles(&mut self) {
        self.partial.clear();
        for index in 0..self.tiles.len() {
            if matches!(self.tiles[index], Tile::Exact) {
                let (lens, corner) = self.place(index);
                self.tiles[index] = match classify_edge(lens, corner) {
                    EdgeTile::Unseen => Tile::Unseen,
                    EdgeTile::Exact => Tile::Exact,
                    EdgeTile::Partial(tile) => {
                        self.partial.push(tile);
                        Tile::Partial(self.partial.len() - 1)
                    }
                };
            }
        }
    }

    /// Traces exact tiles in batches. One that proves to be unseen frees its slot for the next batch.
    fn cache_exact_tiles(&mut self) {
        let (mut cached, mut next) = (std::mem::take(&mut self.cached), 0);
        cached.clear();
        while cached.len() < MAX_CACHED_TILES && next < self.tiles.len() {
            let traced = cached.len();
            while cached.len() < MAX_CACHED_TILES && next < self.tiles.len() {
                if matches!(self.tiles[next], Tile::Exact) {
                    cached.push((next, ExactTile::default()));
                }
                next += 1;
            }
            self.peak_bytes = self.peak_bytes.max(size_of_val(&cached[..]));
            cached[traced..].par_iter_mut().for_each(|(index, tile)| {
                let (lens, corner) = self.place(*index);
                tile.trace(lens, corner, self.depth);
            });
            let mut slot = 0;
            cached.retain(|(index, tile)| {
                let keep = slot < traced || tile.sources().next().is_some();
                self.tiles[*index] = if keep { Tile::Cached(slot) } else { Tile::Unseen };
                slot += usize::from(keep);
                keep
            });
        }
        self.cached = cached;
    }

    fn mark_wanted_levels(&mut self) {
        let mut wanted = std::mem::take(&mut self.wanted);
        for tile in &self.tiles {
            let mut mark_patch = |patch: &Patch| wanted.mark(&self.footprint(patch), patch.bounds(0.0));
            match tile {
                Tile::Unseen | Tile::Plain(_) => {}
                Tile::Smooth(patch) => mark_patch(patch),
                Tile::Partial(index) => mark_patch(&self.partial[*index].position),
                Tile::Cached(index) => {
                    let tile = self.cached(*index);
                    tile.sources().for_each(|point| wanted.mark(&tile.footprint, [point.map(f64::from); 2]));
                }
                // A tile that is not cached may read anything.
                Tile::Exact => {
                    let everywhere = [[0.0; 2], [f64::INFINITY; 2]];
                    wanted.mark(&Footprint { level: self.depth, ..Footprint::BILINEAR }, everywhere);
                    break;
                }
            }
        }
        self.wanted = wanted;
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    /// Yields the lenses in the order in which they are drawn.
    pub fn lenses(&self) -> impl Iterator<Item = &SingleLens> {
        std::iter::once(&self.lenses.0).chain(&self.lenses.1)
    }

    /// Returns one row of the tiles of the lens with this index.
    pub fn row(&self, lens: usize, row: usize) -> &[Tile] {
        &self.tiles[lens * tile_count(&self.mapping) + row * self.columns()..][..self.columns()]
    }

    #[inline(always)]
    pub fn footprint(&self, patch: &Patch) -> Footprint {
        Footprint::new(self.mapping.sampling, patch.slopes(), self.depth)
    }

    pub fn partial(&self, index: usize) -> &PartialTile {
        &self.partial[index]
    }

    pub fn cached(&self, index: usize) -> &ExactTile {
        &self.cached[index].1
    }

    /// Returns the number of bytes of memory that the map occupies.
    pub fn bytes(&self) -> usize {
        self.tiles.capacity() * size_of::<Tile>() + self.peak_bytes
    }

    fn columns(&self) -> usize {
        (self.mapping.size.width as usize).div_ceil(TILE)
    }
}

fn tile_count(mapping: &Mapping) -> usize {
    (mapping.size.width as usize).div_ceil(TILE) * (mapping.size.height as usize).div_ceil(TILE)
}
