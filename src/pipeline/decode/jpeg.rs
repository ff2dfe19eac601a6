//! Decodes JPEG packets on the GPU or the CPU. The CPU takes every packet that the GPU declines, and only the CPU
//! decides that one is damaged.

use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use super::decoder_choice::DecoderChoice;
use crate::backend::{Backend, JpegDecoder, Processor};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::media::codec::{Decoded, Decoder};
use crate::media::frame::{Frame, Pool};
use crate::media::jpeg::decode::prepare_packet;
use crate::media::packet::Packet;
use crate::media::pixel_aspect::jpeg_pixel_aspect;
use crate::pipeline::shared::SharedState;

/// The pool has a buffer for each worker, so this timeout is reached only if a buffer has been lost.
const BUFFER_TIMEOUT: Duration = Duration::from_secs(10);
/// After a failure on the GPU, such as a lack of memory, a worker leaves this many frames to the CPU.
const GPU_BACKOFF_FRAMES: u32 = 100;

/// Makes a decoder for each of `count` workers. Unless the settings name a `processor`, the faster one decodes.
pub fn jpeg_decoders(
    count: usize,
    backend: &dyn Backend,
    processor: Option<Processor>,
    pool: &Pool,
    shared: &Arc<SharedState>,
) -> Result<Vec<Box<dyn Decoder>>> {
    let mut gpus = if processor == Some(Processor::Cpu) { Vec::new() } else { backend.jpeg_decoders(count)? };
    let choice = (processor.is_none() && !gpus.is_empty()).then(Arc::default);
    let decoder = |_| -> Box<dyn Decoder> {
        Box::new(MjpegDecoder {
            pool: pool.clone(),
            gpu: gpus.pop(),
            choice: choice.clone(),
            shared: shared.clone(),
            is_warm: false,
            frames_until_gpu: 0,
            gpu_failures: 0,
        })
    };
    Ok((0..count).map(decoder).collect())
}

struct MjpegDecoder {
    /// The CPU decodes into these buffers.
    pool: Pool,
    gpu: Option<Box<dyn JpegDecoder>>,
    /// All workers share one choice. There is none if the settings have named the processor.
    choice: Option<Arc<Mutex<DecoderChoice>>>,
    shared: Arc<SharedState>,
    /// A worker's first frame pays for allocations, so only later ones are timed.
    is_warm: bool,
    frames_until_gpu: u32,
    gpu_failures: u64,
}

impl Decoder for MjpegDecoder {
    fn decode(&mut self, packet: &Packet) -> Result<Decoded> {
        let jpeg = match prepare_packet(packet) {
            Ok(jpeg) => jpeg,
            Err(error) => return Ok(Decoded::Damaged(error)),
        };
        let (layout, captured, start) = (jpeg.layout(), packet.captured, Instant::now());
        let pixel_aspect = jpeg_pixel_aspect(packet);
        self.frames_until_gpu = self.frames_until_gpu.saturating_sub(1);
        // A processor is chosen, and timed, only for a frame that the GPU could take.
        let mut chosen = None;
        if let (Some(gpu), Some(scan), 0) = (&mut self.gpu, jpeg.scan(), self.frames_until_gpu) {
            chosen = Some(self.choice.as_ref().map_or(Processor::Gpu, |choice| lock(choice).next()));
            match if chosen == Some(Processor::Gpu) { gpu.decode(scan) } else { Ok(None) } {
                Ok(Some(frame)) => {
                    self.record_time(Processor::Gpu, Some(start.elapsed()), layout.size.pixels());
                    self.shared.stats.gpu_decoded.add(1);
                    return Ok(Decoded::Frame(Frame { captured, pixel_aspect, ..frame }));
                }
                Ok(None) => {}
                Err(error) => {
                    self.back_off_from_gpu(&error);
                    chosen = None;
                }
            }
        }
        let mut buffer = self.pool.take(layout.byte_len(), BUFFER_TIMEOUT)?.ok_or_else(|| {
            Error::failed("no frame buffer came free for the JPEG decoder; this is a bug in warpline, please report it")
        })?;
        if let Err(error) = jpeg.decode_into(&mut buffer) {
            return Ok(Decoded::Damaged(error));
        }
        if chosen == Some(Processor::Gpu) {
            static FIRST: Once = Once::new();
            FIRST.call_once(|| log::info!("the GPU has left a flat or irregular JPEG frame to the CPU"));
        }
        if let Some(processor) = chosen {
            self.record_time(processor, (processor == Processor::Cpu).then(|| start.elapsed()), layout.size.pixels());
        }
        Ok(Decoded::Frame(Frame { captured, pixel_aspect, ..Frame::new(layout, buffer) }))
    }
}

impl MjpegDecoder {
    fn record_time(&mut self, processor: Processor, time: Option<Duration>, pixels: usize) {
        if let (Some(choice), true) = (&self.choice, std::mem::replace(&mut self.is_warm, true)) {
            lock(choice).record(processor, time, pixels);
        }
    }

    /// A failure that has poisoned the CUDA context needs no handling here: it ends the run at the next render.
    fn back_off_from_gpu(&mut self, error: &Error) {
        (self.frames_until_gpu, self.gpu_failures) = (GPU_BACKOFF_FRAMES, self.gpu_failures + 1);
        if self.gpu_failures.is_power_of_two() {
            log::warn!("a JPEG decoder moves from the GPU to the CPU for {GPU_BACKOFF_FRAMES} frames: {error}");
        }
    }
}
