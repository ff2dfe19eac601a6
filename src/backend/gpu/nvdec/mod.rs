//! `decoder=nvdec`: decodes H.264 and H.265 on the GPU's video engines, into frames that stay on the device.
//!
//! One engine cannot go faster than about 200 4K frames a second, and large GPUs have several. For a job, each engine
//! therefore takes whole keyframe intervals in turn, and their frames are put back in order here.

#[cfg(test)]
mod tests;
mod worker;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use self::worker::{DecodedRun, NvdecWorker, PacketFeed};
use super::device_frame::{DeviceFrame, DeviceFrameAllocator};
use super::driver::{DecoderLimits, Device, Stream, VideoLibrary};
use crate::base::error::{Error, Result};
use crate::base::sync::{lock, spawn, wait_for_threads};
use crate::media::codec::{DecoderOutput, GpuVideoDecoders, VideoDecoder, VideoStream};
use crate::media::frame::{Colour, Frame, Layout, PixelFormat, Plane, Pool};
use crate::media::video::VideoFormat;

/// The pipeline holds fewer frames than this at once.
const FRAMES_IN_FLIGHT: usize = 8;
/// More engines than this would outrun the stages after them.
const MAX_WORKERS: usize = 4;
/// A worker that runs ahead keeps up to this many frames, which is a long keyframe interval.
const MAX_FRAMES_AHEAD: usize = 120;
/// The frames of all workers take no more than this share of the GPU's memory.
const MEMORY_SHARE: f64 = 0.1;
/// The driver pins this many bytes of the host's memory for each pixel of each worker's decoder, whatever its settings.
const HOST_BYTES_PER_PIXEL: usize = 9;
/// The workers' decoders take no more of the host's memory than this, which allows three for 4K.
const MAX_HOST_BYTES: usize = 240 << 20;
/// Workers get this long to leave the driver. One that is still inside when the process exits can crash it.
const STOP_GRACE: Duration = Duration::from_secs(1);

pub struct NvdecDecoders {
    device: Arc<Device>,
    /// The run is a job that goes as fast as it can, so it is worth decoding ahead on several engines.
    is_flat_out: bool,
    joined_frames: Pool,
    /// The stream on which frames are joined, once there have been any.
    stream: Mutex<Option<Stream>>,
}

impl NvdecDecoders {
    pub fn new(device: &Arc<Device>, is_flat_out: bool) -> Self {
        let joined_frames = frame_pool(device, FRAMES_IN_FLIGHT);
        Self { device: device.clone(), is_flat_out, joined_frames, stream: Mutex::default() }
    }

    /// Returns the GPU's limits for a format, or the reason why it cannot decode that format.
    pub fn check(&self, format: &VideoFormat) -> Result<DecoderLimits> {
        let (library, VideoFormat { codec, size, bit_depth, .. }) = (VideoLibrary::get(self.device.driver)?, *format);
        if format.chroma_format != 1 {
            return Err(Error::failed("it takes only 4:2:0 video"));
        }
        let limits = library.limits(&self.device, codec, bit_depth)?;
        let limits = limits.ok_or_else(|| Error::failed(format!("this GPU cannot decode {bit_depth}-bit {codec}")))?;
        let (DecoderLimits { min_size, max_size, .. }, sides) = (limits, [size.width, size.height]);
        let [across, down] = sides.map(|side| side.div_ceil(16));
        let is_too_large = size.width > max_size.width || size.height > max_size.height;
        if is_too_large
            || across * down > limits.max_macroblocks
            || size.width < min_size.width
            || size.height < min_size.height
        {
            return Err(Error::failed(format!("this GPU decodes {codec} from {min_size} to {max_size}, not {size}")));
        }
        Ok(limits)
    }
}

fn frame_pool(device: &Arc<Device>, frames: usize) -> Pool {
    Pool::new(Arc::new(DeviceFrameAllocator { device: device.clone(), purpose: "a decoded frame" }), frames)
}

impl GpuVideoDecoders for NvdecDecoders {
    fn start(&self, VideoStream { format, is_low_latency, packets }: VideoStream) -> Result<Box<dyn VideoDecoder>> {
        let engines = self.check(&format)?.engines;
        let layout = Layout::aligned(PixelFormat::Nv12, format.size).with_siting(format.siting);
        let layout = layout.with_colour(format.colour.apply_to(Colour::VIDEO));
        let affordable = (self.device.properties.memory_bytes as f64 * MEMORY_SHARE) as usize / layout.byte_len();
        let is_shared = self.is_flat_out && !is_low_latency;
        let fitting =
            (affordable / (4 * FRAMES_IN_FLIGHT)).min(MAX_HOST_BYTES / (HOST_BYTES_PER_PIXEL * format.size.pixels()));
        let workers = if is_shared { engines.min(fitting).clamp(1, MAX_WORKERS) } else { 1 };
        let frames = if workers > 1 { (affordable / workers).min(MAX_FRAMES_AHEAD) } else { FRAMES_IN_FLIGHT };
        log::debug!("NVDEC decodes on {workers} of {engines} engines, each with up to {frames} frames");

        let ((run_sender, runs), (stop, stopped)) = (crossbeam_channel::unbounded(), crossbeam_channel::bounded(0));
        let feed = Arc::new(Mutex::new(PacketFeed::new(packets, run_sender, stopped.clone(), workers > 1)));
        let start_worker = |_| {
            let (device, feed, stopped) = (self.device.clone(), feed.clone(), stopped.clone());
            let frames = frame_pool(&device, frames);
            spawn("nvdec", move || NvdecWorker { device, format, is_low_latency, layout, frames, stopped }.run(&feed))
        };
        let threads = (0..workers).map(start_worker).collect::<Result<_>>()?;
        Ok(Box::new(NvdecDecoder { runs, current: None, stop: Some(stop), threads }))
    }

    fn side_by_side(&self, frames: [&Frame; 2]) -> Result<Frame> {
        let lost = || Error::failed("a decoded frame is not on the GPU; this is a bug in warpline, please report it");
        let (half, whole) = (frames[0].layout, frames[0].layout.doubled_in_width()?);
        let mut buffer = self.joined_frames.take(whole.byte_len(), Duration::ZERO)?.ok_or_else(lost)?;
        let target = buffer.memory_as::<DeviceFrame>().ok_or_else(lost)?;
        target.fetched = None;
        let mut stream = lock(&self.stream);
        let new_stream = stream.take().map_or_else(|| Stream::new(&self.device), Ok)?;
        stream.insert(new_stream).run(|work| {
            let target = work.lend_device(&mut target.memory);
            for (side, frame) in frames.into_iter().enumerate() {
                let source = work.lend_shared(&frame.buffer.memory_ref::<DeviceFrame>().ok_or_else(lost)?.memory);
                for (index, (from, to)) in half.planes().iter().zip(whole.planes()).enumerate() {
                    let shape = half.format.plane_shape(index, half.size);
                    let to = Plane { offset: to.offset + side * shape.0, ..*to };
                    work.copy_rows((source, *from), (target, to), shape)?;
                }
            }
            Ok(())
        })?;
        Ok(Frame::new(whole, buffer))
    }
}

/// Collects the workers' frames in order.
struct NvdecDecoder {
    /// The output of each run of packets, in the order of the runs.
    runs: Receiver<DecodedRun>,
    current: Option<DecodedRun>,
    /// Nothing is sent on this channel. Dropping it tells the workers to stop.
    stop: Option<Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

impl VideoDecoder for NvdecDecoder {
    fn next(&mut self, timeout: Duration) -> Result<DecoderOutput> {
        let deadline = Instant::now() + timeout;
        loop {
            let Some(run) = &self.current else {
                match self.runs.recv_deadline(deadline) {
                    Ok(run) => self.current = Some(run),
                    Err(RecvTimeoutError::Timeout) => return Ok(DecoderOutput::Pending),
                    Err(RecvTimeoutError::Disconnected) => return Ok(DecoderOutput::End),
                }
                continue;
            };
            match run.recv_deadline(deadline) {
                Ok(Ok(DecoderOutput::End)) => self.current = None,
                Ok(output) => return output,
                Err(RecvTimeoutError::Timeout) => return Ok(DecoderOutput::Pending),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::failed("its thread has crashed; this is a bug in warpline, please report it"));
                }
            }
        }
    }
}

impl Drop for NvdecDecoder {
    fn drop(&mut self) {
        self.stop = None;
        wait_for_threads(&self.threads, STOP_GRACE);
    }
}
