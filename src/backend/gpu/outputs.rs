//! Pools of buffers for finished pictures. Kernels write into them, and outputs read those without a copy. The
//! buffers are pinned, except that pictures for the GPU's encoder or for a detector lie in device memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::device_frame::DeviceFrameAllocator;
use super::driver::{Device, Sharing};
use super::frames::HostAllocator;
use super::params::RUN_TILES;
use crate::backend::{Job, PICTURES_IN_FLIGHT};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VIEWS;
use crate::media::frame::{Buffer, Pool, Size};
use crate::media::jpeg::header;
use crate::media::picture::Encoding;

/// A pool is freed once this many renders have passed without a job that uses it.
const KEEP_FOR_RENDERS: u64 = 300;
/// When memory is short, a pool is freed unless a picture was finished in it this recently.
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// Pictures on the device cannot be copied away when encoders lag, so their pool has this many buffers for each view.
/// That covers the full queues of several encoders at different rates. A buffer is allocated only when it is needed.
const DEVICE_PICTURES_PER_VIEW: usize = 32;

/// The pool that all jobs with one size and encoding share.
struct OutputPool {
    size: Size,
    encoding: Encoding,
    /// The JPEG header that each buffer starts with. It is empty for raw encodings.
    header: Vec<u8>,
    /// The number of bytes that each buffer must hold.
    capacity: usize,
    pool: Pool,
    /// The value of `OutputPools::renders` when a job last used this pool.
    last_used: u64,
    /// When a picture was last finished in this pool, unless the pool has failed to give a buffer since.
    last_success: Option<Instant>,
}

pub struct OutputPools {
    allocator: Arc<HostAllocator>,
    device_allocator: Arc<DeviceFrameAllocator>,
    pools: Vec<OutputPool>,
    /// The number of renders so far.
    renders: u64,
}

impl OutputPools {
    pub fn new(device: &Arc<Device>) -> Self {
        let allocator = HostAllocator { device: device.clone(), sharing: Sharing::Pinned, purpose: "a finished view" };
        let device_allocator = Arc::new(DeviceFrameAllocator { device: device.clone(), purpose: "a view on the GPU" });
        Self { allocator: Arc::new(allocator), device_allocator, pools: Vec::new(), renders: 0 }
    }

    /// Counts one render, and frees the pools that have long been unused.
    pub fn begin_render(&mut self) {
        self.renders += 1;
        self.pools.retain(|entry| self.renders - entry.last_used <= KEEP_FOR_RENDERS);
    }

    /// Returns a buffer for the job's picture. For a JPEG, the header is already written.
    pub fn take(&mut self, job: &Job) -> Result<Buffer> {
        let entry = self.pool_for(job);
        let taken = entry.pool.take(entry.capacity, Duration::ZERO).inspect_err(|_| entry.last_success = None);
        let mut buffer = taken?.ok_or_else(|| {
            Error::failed(format!("all buffers for {} views are held by outputs that do not finish", entry.size))
        })?;
        buffer[..entry.header.len()].copy_from_slice(&entry.header);
        Ok(buffer)
    }

    /// Makes the job's later buffers hold `needed` bytes, with some to spare.
    pub fn grow(&mut self, job: &Job, needed: usize) {
        let entry = self.pool_for(job);
        entry.capacity = entry.capacity.max(needed + needed / 4);
    }

    /// Records that a picture was finished for the job, so that `release_idle` leaves its pool alone.
    pub fn note_success(&mut self, job: &Job) {
        self.pool_for(job).last_success = Some(Instant::now());
    }

    /// Frees the pools of views that have failed or stopped.
    /// Working views keep theirs, since allocating pinned memory again would delay their frames.
    pub fn release_idle(&mut self) {
        let is_idle = |entry: &mut OutputPool| entry.last_success.is_none_or(|time| time.elapsed() >= IDLE_AFTER);
        // A picture that is still in use would keep its whole pool alive, so the spare buffers are freed first.
        self.pools.extract_if(.., is_idle).for_each(|idle| idle.pool.release_spare_memory());
    }

    /// Returns the job's pool, which is created on first use.
    fn pool_for(&mut self, job: &Job) -> &mut OutputPool {
        let (size, encoding) = (job.mapping.size, job.encoding);
        let found = self.pools.iter().position(|entry| (entry.size, entry.encoding) == (size, encoding));
        let index = found.unwrap_or_else(|| {
            let mut header = Vec::new();
            let mut capacity = encoding.layout(size).byte_len();
            if let Encoding::Jpeg { quality } = encoding {
                header::write(&mut header, size, quality, RUN_TILES as u16);
                // This is three times what a photograph needs. The worst case is ten times more, which `grow` handles.
                capacity = header::LEN + size.pixels() / 2;
            }
            let pool = match encoding {
                Encoding::DeviceNv12 | Encoding::DeviceRgb => {
                    Pool::new(self.device_allocator.clone(), MAX_VIEWS * DEVICE_PICTURES_PER_VIEW)
                }
                _ => Pool::new(self.allocator.clone(), MAX_VIEWS * PICTURES_IN_FLIGHT),
            };
            self.pools.push(OutputPool { size, encoding, header, capacity, pool, last_used: 0, last_success: None });
            self.pools.len() - 1
        });
        self.pools[index].last_used = self.renders;
        &mut self.pools[index]
    }
}
