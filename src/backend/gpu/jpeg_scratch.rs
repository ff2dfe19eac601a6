//! The working memory of the JPEG encoder's kernels, which is kept from frame to frame.

use std::sync::Arc;

use super::driver::{Device, DeviceMemory, GpuWork, HostMemory, Sharing, Span, Stream};
use super::kernels::{JpegSpans, progress_bytes};
use super::params::{JpegTables, runs_in};
use crate::backend::Job;
use crate::base::error::Result;
use crate::media::frame::Memory;

/// The progress words are cleared once the epoch passes this, because they have room for only 31 bits of it.
const LAST_EPOCH: u32 = 1 << 30;

pub struct JpegScratch {
    device: Arc<Device>,
    /// One `JpegTables` for each quality from 1 to 100.
    tables: DeviceMemory,
    /// The words through which blocks of threads learn where their bytes go; see `kernels/lookback.cuh`.
    progress: DeviceMemory,
    /// The length of each job's scan as a `u32`, written by the kernel.
    lengths: HostMemory,
    /// The number of the latest launch, which tells its progress words from older ones. 0 means that `progress` must be
    /// cleared first.
    epoch: u32,
}

/// The scratch while it is lent to the GPU.
pub struct LentJpegScratch<'work> {
    tables: Span<'work>,
    pub progress: Span<'work>,
    lengths: Span<'work>,
    epoch: &'work mut u32,
}

impl JpegScratch {
    pub fn new(device: &Arc<Device>, stream: &mut Stream) -> Result<Self> {
        let all_tables: Vec<JpegTables> = (1..=100).map(JpegTables::new).collect();
        let bytes = bytemuck::cast_slice(&all_tables);
        let mut tables = DeviceMemory::new(device, bytes.len(), "the JPEG tables")?;
        stream.run(|work| {
            let span = work.lend_device(&mut tables);
            work.upload(bytes, span)
        })?;
        Ok(Self {
            device: device.clone(),
            tables,
            progress: progress(device, 0)?,
            lengths: lengths(device, 0)?,
            epoch: 0,
        })
    }

    /// Grows the scratch to fit `jobs`, and lends it to `work`.
    pub fn lend<'w>(&'w mut self, work: &mut GpuWork<'w, '_>, jobs: &[Job]) -> Result<LentJpegScratch<'w>> {
        let runs = jobs.iter().map(|job| runs_in(job.mapping.size)).sum();
        if self.progress.len() < progress_bytes(runs) {
            (self.progress, self.epoch) = (progress(&self.device, runs)?, 0);
        }
        if self.lengths.bytes().len() < jobs.len() * size_of::<u32>() {
            self.lengths = lengths(&self.device, jobs.len())?;
        }
        let progress = work.lend_device(&mut self.progress);
        if self.epoch == 0 || self.epoch > LAST_EPOCH {
            work.clear(progress)?;
            self.epoch = 0;
        }
        let (tables, lengths) = (work.lend_device(&mut self.tables), work.lend_pinned(&mut self.lengths)?);
        Ok(LentJpegScratch { tables, progress, lengths, epoch: &mut self.epoch })
    }

    /// Frees the part of the scratch that grows with the views. If even the smallest replacement cannot be
    /// allocated, the scratch stays as it is.
    pub fn shrink(&mut self) {
        if self.progress.len() > progress_bytes(0)
            && let Ok(smallest) = progress(&self.device, 0)
        {
            (self.progress, self.epoch) = (smallest, 0);
        }
    }

    /// Returns the length in bytes of the scan of the job at `index`, even if that did not fit its buffer.
    pub fn scan_len(&self, index: usize) -> usize {
        self.lengths.bytes().as_chunks().0.get(index).map_or(0, |bytes| u32::from_ne_bytes(*bytes) as usize)
    }

    #[cfg(test)]
    pub fn skip_to_last_epoch(&mut self) {
        self.epoch = LAST_EPOCH;
    }
}

impl<'work> LentJpegScratch<'work> {
    /// Starts a new epoch, and returns the spans for a launch whose first view is the job at `first_job`.
    pub fn for_launch(&mut self, quality: u8, first_job: usize) -> JpegSpans<'work> {
        *self.epoch += 1;
        JpegSpans {
            tables: self.tables.after(usize::from(quality.clamp(1, 100) - 1) * size_of::<JpegTables>()),
            progress: self.progress,
            epoch: *self.epoch,
            lengths: self.lengths.after(first_job * size_of::<u32>()),
        }
    }
}

fn progress(device: &Arc<Device>, runs: u32) -> Result<DeviceMemory> {
    DeviceMemory::new(device, progress_bytes(runs), "the encoder's progress")
}

fn lengths(device: &Arc<Device>, jobs: usize) -> Result<HostMemory> {
    HostMemory::new(device, Sharing::Pinned, jobs * size_of::<u32>(), "the scans' lengths")
}
