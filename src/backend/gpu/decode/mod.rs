//! Decodes a camera's JPEG frames on the GPU, into the planes that the warp reads.

mod launch;
mod slices;
mod tables;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use launch::{DecodeKernels, DecodeSpans, PackedScan};
use slices::Slice;

use super::device_frame::{DeviceFrame, DeviceFrameAllocator};
use super::driver::{Device, DeviceMemory, HostMemory, Module, Sharing, Stream};
use crate::backend::JpegDecoder;
use crate::base::error::Result;
use crate::media::frame::{Frame, Memory, Pool};
use crate::media::jpeg::parse::PlanarScan;

/// A longer scan is left to the CPU. That keeps the kernels' worst case far below a display watchdog's timeout.
const MAX_SCAN_BYTES: usize = 16 << 20;
/// The pool has one frame for each decoder, and two more: the one being rendered and a still picture that is kept.
const SPARE_FRAMES: usize = 2;

/// Creates `count` decoders that can work at the same time.
pub fn decoders(device: &Arc<Device>, module: &Arc<Module>, count: usize) -> Result<Vec<Box<dyn JpegDecoder>>> {
    let allocator = DeviceFrameAllocator { device: device.clone(), purpose: "a decoded frame" };
    let frames = Pool::new(Arc::new(allocator), count + SPARE_FRAMES);
    let decoder = |_| -> Result<Box<dyn JpegDecoder>> {
        let (device, frames, kernels) = (device.clone(), frames.clone(), DecodeKernels::new(module)?);
        Ok(Box::new(GpuDecoder { device, frames, kernels, scratch: None, slices: Vec::new() }))
    };
    (0..count).map(decoder).collect()
}

struct GpuDecoder {
    device: Arc<Device>,
    frames: Pool,
    kernels: DecodeKernels,
    /// These are allocated for the first frame, so that a camera without JPEG costs nothing.
    scratch: Option<DecodeScratch>,
    slices: Vec<Slice>,
}

/// The stream and buffers with which one decoder works.
struct DecodeScratch {
    stream: Stream,
    /// The upload, as `PackedScan::pack` writes it on the host.
    packed: HostMemory,
    /// The upload's copy on the device.
    upload: DeviceMemory,
    /// The position in the scan at which each 8x8 block starts.
    starts: DeviceMemory,
    /// A word that the kernels set if they cannot decode the scan.
    fault: HostMemory,
}

impl DecodeScratch {
    fn new(device: &Arc<Device>, scan: &PlanarScan) -> Result<Self> {
        // Frames vary in length, and allocating again stalls the whole GPU, so there is room to spare.
        let len = 2 * PackedScan::max_len(scan);
        Ok(Self {
            stream: Stream::new(device)?,
            packed: HostMemory::new(device, Sharing::Pinned, len, "a JPEG's scan")?,
            upload: DeviceMemory::new(device, len, "a JPEG's scan")?,
            starts: DeviceMemory::new(device, launch::starts_bytes(scan), "a JPEG's blocks")?,
            fault: HostMemory::new(device, Sharing::Pinned, size_of::<u32>(), "the decoder's verdict")?,
        })
    }

    /// Returns whether the buffers are large enough for `scan`, but not wastefully large.
    fn fits(&self, scan: &PlanarScan) -> bool {
        let fits = |memory: &DeviceMemory, needed: usize| (needed..=8 * needed.max(1 << 20)).contains(&memory.len());
        fits(&self.upload, PackedScan::max_len(scan)) && fits(&self.starts, launch::starts_bytes(scan))
    }
}

impl JpegDecoder for GpuDecoder {
    fn decode(&mut self, scan: &PlanarScan) -> Result<Option<Frame>> {
        if scan.data.len() > MAX_SCAN_BYTES {
            return Ok(None);
        }
        let scratch = self.scratch.take().filter(|scratch| scratch.fits(scan));
        let DecodeScratch { stream, packed, upload: on_gpu, starts, fault } =
            self.scratch.insert(scratch.map_or_else(|| DecodeScratch::new(&self.device, scan), Ok)?);
        let Some(upload) = PackedScan::pack(scan, packed.bytes_mut(), &mut self.slices) else { return Ok(None) };
        let Some(mut buffer) = self.frames.take(scan.layout.byte_len(), Duration::ZERO)? else { return Ok(None) };
        let Some(frame) = buffer.memory_as::<DeviceFrame>() else { return Ok(None) };
        frame.fetched = None;
        fault.bytes_mut()[0] = 0;
        stream.run(|work| {
            let spans = DecodeSpans {
                upload: work.lend_device(on_gpu),
                starts: work.lend_device(starts),
                fault: work.lend_pinned(fault)?,
                frame: work.lend_device(&mut frame.memory),
            };
            work.upload(&packed.bytes()[..upload.len()], spans.upload)?;
            self.kernels.decode(work, scan, upload, &spans)
        })?;
        Ok((fault.bytes()[0] == 0).then(|| Frame::new(scan.layout, buffer)))
    }
}
