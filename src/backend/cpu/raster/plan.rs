//! What is known of a view before there is a picture, and is kept while the view stands still.

use rayon::prelude::*;

use super::bytes::WindowPlacement;
use crate::backend::cpu::patch::TILE;
use crate::backend::cpu::tile::Tile;
use crate::backend::cpu::tiles::TileMap;
use crate::backend::raster::Interpolation;
use crate::base::error::Result;
use crate::media::frame::try_vec;
use crate::optics::geometry::{Footprint, Mapping};

pub struct RasterPlan {
    pub(super) map: TileMap,
    pub(super) interpolation: Interpolation,
    /// The window of each tile that can have one, in the order of the map's tiles.
    windows: Vec<Option<WindowPlacement>>,
}

impl RasterPlan {
    /// Plans a view on the threads of the present pool.
    pub(super) fn new(mapping: &Mapping, interpolation: Interpolation) -> Result<Self> {
        let map = TileMap::new(&interpolation.applied_to(mapping))?;
        let (columns, rows) = (map.row(0, 0).len(), (mapping.size.height as usize).div_ceil(TILE));
        let mut windows = try_vec(None, map.lenses().count() * rows * columns)?;
        windows.par_chunks_mut(columns).enumerate().for_each(|(index, windows)| {
            for (window, tile) in windows.iter_mut().zip(map.row(index / rows, index % rows)) {
                let filtered = |patch| WindowPlacement::new(patch, &map.footprint(patch));
                *window = match tile {
                    Tile::Plain(patch) => WindowPlacement::new(patch, &Footprint::BILINEAR),
                    Tile::Smooth(patch) => filtered(patch),
                    Tile::Partial(index) => filtered(&map.partial(*index).position),
                    Tile::Unseen | Tile::Exact | Tile::Cached(_) => None,
                };
            }
        });
        Ok(Self { map, interpolation, windows })
    }

    /// Returns the windows of one lens's tiles, from the start of a row to the end of the view.
    pub(super) fn windows(&self, lens: usize, row: usize) -> &[Option<WindowPlacement>] {
        let count = self.windows.len() / self.map.lenses().count();
        &self.windows[lens * count..][..count][row * self.map.row(0, 0).len()..]
    }

    /// Returns the memory that the plan occupies.
    pub fn bytes(&self) -> usize {
        self.map.bytes() + size_of_val(&self.windows[..])
    }
}
