//! The tile maps and picture buffers that are reused from frame to frame, even as the list of jobs changes.

use std::sync::Arc;
use std::time::Duration;

use super::tiles::TileMap;
use crate::backend::{Job, PICTURES_IN_FLIGHT};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VIEWS;
use crate::media::frame::{Buffer, Heap, Pool};
use crate::optics::geometry::Mapping;

/// Tile maps that the current frame does not need are kept up to this size in all, for views that skip frames.
const IDLE_MAP_BYTES: usize = 16 << 20;
/// A pool that has lent nothing for this many frames is freed.
const IDLE_POOL_FRAMES: u64 = 600;
/// The most pools that are kept in addition to those that the last frame used.
const IDLE_POOLS: usize = 16;
/// A pool has enough slots for every view to have the same size in three encodings. An unused slot holds no buffer.
const POOL_SLOTS: usize = PICTURES_IN_FLIGHT * MAX_VIEWS * 3;

/// The tile maps of recent views, the least recently used first.
#[derive(Default)]
pub struct TileMapCache(Vec<TileMap>);

impl TileMapCache {
    /// Returns the tile map for `mapping`. A missing one is built, if possible in the memory of a map that none of
    /// `jobs` needs.
    pub fn get(&mut self, mapping: &Mapping, jobs: &[Job]) -> Result<&TileMap> {
        let map = match self.0.iter().position(|map| map.mapping() == mapping) {
            Some(index) => self.0.remove(index),
            None => match self.evict_idle(jobs, IDLE_MAP_BYTES) {
                Some(map) => map.rebuilt(mapping)?,
                None => TileMap::new(mapping)?,
            },
        };
        self.0.push(map);
        Ok(&self.0[self.0.len() - 1])
    }

    /// Frees the maps of views that are gone. Its budget is larger than that of `get`, so that `get` has a map to
    /// reuse.
    pub fn trim(&mut self, jobs: &[Job]) {
        while self.evict_idle(jobs, 4 * IDLE_MAP_BYTES).is_some() {}
    }

    /// Removes the oldest map that none of `jobs` needs, if such maps take more than `budget` bytes in all.
    fn evict_idle(&mut self, jobs: &[Job], budget: usize) -> Option<TileMap> {
        let is_idle = |map: &TileMap| jobs.iter().all(|job| job.mapping != *map.mapping());
        // Each map counts for a minimum size, which bounds the number of maps too.
        let cost = |map: &TileMap| map.bytes().max(IDLE_MAP_BYTES / MAX_VIEWS);
        let idle: usize = self.0.iter().filter(|map| is_idle(map)).map(cost).sum();
        let oldest = self.0.iter().position(is_idle).filter(|_| idle > budget)?;
        Some(self.0.remove(oldest))
    }
}

/// A pool whose buffers all have one length.
struct SizedPool {
    len: usize,
    last_used: u64,
    pool: Pool,
}

/// Buffers for pictures, in one pool for each length, the least recently used first.
#[derive(Default)]
pub struct PicturePools {
    pools: Vec<SizedPool>,
    frame: u64,
}

impl PicturePools {
    /// Borrows a buffer of at least `len` bytes. It never waits for one to come back.
    pub fn take(&mut self, len: usize) -> Result<Buffer> {
        let pool = match self.pools.iter().position(|sized| sized.len == len) {
            Some(index) => self.pools.remove(index).pool,
            None => Pool::new(Arc::new(Heap), POOL_SLOTS),
        };
        let buffer = pool.take(len, Duration::ZERO);
        self.pools.push(SizedPool { len, last_used: self.frame, pool });
        buffer?.ok_or_else(|| Error::failed(format!("all {POOL_SLOTS} picture buffers are in use; use fewer views")))
    }

    /// Frees every buffer that is not on loan. The others are freed when their pictures are dropped.
    pub fn release_spare_memory(&mut self) {
        self.pools.drain(..).for_each(|sized| sized.pool.release_spare_memory());
    }

    /// Frees the pools of sizes that are no longer wanted.
    pub fn end_frame(&mut self) {
        let idle = self.pools.partition_point(|sized| sized.last_used < self.frame);
        let stale = self.pools.partition_point(|sized| sized.last_used + IDLE_POOL_FRAMES < self.frame);
        self.pools.drain(..stale.max(idle.saturating_sub(IDLE_POOLS)));
        self.frame += 1;
    }
}
