//! The kinds of tile, by how their samples find their positions in the frame.

use super::patch::Patch;

#[derive(Clone, Copy)]
pub enum Tile {
    /// The lens has no share in any sample.
    Unseen,
    /// The lens alone makes every sample, and the patch gives its position.
    Smooth(Patch),
    /// As `Smooth`, and each sample takes only one bilinear tap, so the fast path in `window` may draw the tile.
    Plain(Patch),
    /// The edge of the lens's picture may cross the tile. `TileMap::partial` returns its patches for this index.
    Partial(usize),
    /// The positions are computed sample by sample in every frame.
    Exact,
    /// An exact tile whose positions `TileMap::cached` returns for this index.
    Cached(usize),
}

impl Tile {
    /// Returns the patch of a tile that the lens makes alone.
    #[inline(always)]
    pub fn patch(&self) -> Option<&Patch> {
        match self {
            Self::Smooth(patch) | Self::Plain(patch) => Some(patch),
            _ => None,
        }
    }
}
