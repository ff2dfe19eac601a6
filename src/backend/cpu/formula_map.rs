//! The positions that a view's `map` formula gives, cached so that a still formula is evaluated only once.

use super::formula_pixels::{self, Evaluation};
use super::tiles::TileMap;
use crate::backend::BoundFormula;
use crate::base::error::Result;
use crate::media::frame::try_resize;
use crate::optics::geometry::Mapping;

/// The cache holds up to this many coordinates in all, which is enough for four views of 1080p.
const MAX_CACHED_COORDINATES: usize = 1 << 24;
/// Each map counts as at least this many coordinates, which bounds the number of maps too.
const MIN_MAP_COST: usize = 1 << 18;

/// A `map` formula's result for each pixel of one view.
pub struct FormulaMap {
    bound: BoundFormula,
    /// A map in which every tile is exact, so that each looks its positions up in `coordinates`.
    pub tiles: TileMap,
    /// An x and a y in the frame for each pixel, row by row.
    pub coordinates: Vec<f32>,
}

/// The maps that have been evaluated, the least recently used first.
#[derive(Default)]
pub struct FormulaMapCache(Vec<FormulaMap>);

impl FormulaMapCache {
    /// Returns the formula's map for this view, and evaluates it if it is not in the cache.
    pub fn get(&mut self, how: Evaluation, bound: &BoundFormula, mapping: &Mapping) -> Result<&FormulaMap> {
        let map = match self.0.iter().position(|map| map.bound == *bound && map.tiles.mapping() == mapping) {
            Some(index) => self.0.remove(index),
            None => {
                let len = 2 * mapping.size.pixels();
                // An animated formula misses the cache in every frame, so it takes over an evicted map's memory.
                let (tiles, coordinates) = self.make_room(len).map(|map| (map.tiles, map.coordinates)).unzip();
                let mut coordinates = coordinates.unwrap_or_default();
                try_resize(&mut coordinates, len, 0.0)?;
                let tiles = TileMap::all_exact(mapping, tiles)?;
                formula_pixels::positions(how, bound, mapping, &mut coordinates)?;
                FormulaMap { bound: bound.clone(), tiles, coordinates }
            }
        };
        self.0.push(map);
        Ok(&self.0[self.0.len() - 1])
    }

    /// Evicts the oldest maps until `len` more coordinates fit, and returns the last one evicted.
    fn make_room(&mut self, len: usize) -> Option<FormulaMap> {
        let cost = |map: &FormulaMap| map.coordinates.len().max(MIN_MAP_COST);
        let mut evicted = None;
        while !self.0.is_empty() && len + self.0.iter().map(cost).sum::<usize>() > MAX_CACHED_COORDINATES {
            evicted = Some(self.0.remove(0));
        }
        evicted
    }
}
