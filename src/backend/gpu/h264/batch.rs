//! Encodes pictures of many streams together, with shared launches and one wait.

use std::sync::Arc;
use std::time::Duration;

use super::kernels::H264Kernels;
use super::params::BATCH_PICTURES;
use super::stream::StreamEncoder;
use crate::backend::gpu::device_frame::DeviceFrame;
use crate::backend::gpu::driver::{Device, DeviceMemory, Module, Stream};
use crate::base::error::{Error, Result};
use crate::media::picture::Picture;

/// One picture to encode. It is packed NV12 in a `DeviceFrame`, with the colours of `Encoding::Nv12`.
pub struct EncodeJob {
    pub stream: Box<StreamEncoder>,
    pub picture: Arc<Picture>,
    pub time: Duration,
}

pub struct BatchEncoder {
    stream: Stream,
    kernels: H264Kernels,
    /// An atomic counter that numbers a kernel's thread blocks in the order in which they start.
    ticket: DeviceMemory,
}

impl BatchEncoder {
    pub fn new(device: &Arc<Device>, module: &Arc<Module>) -> Result<Self> {
        // Encoding takes longer than a wait would poll, so polling would only cost CPU time.
        let mut stream = Stream::new(device)?.without_polling();
        let mut ticket = DeviceMemory::new(device, size_of::<u32>(), "the encoder's ticket counter")?;
        stream.run(|work| {
            let span = work.lend_device(&mut ticket);
            work.clear(span)
        })?;
        Ok(Self { stream, kernels: H264Kernels::new(module)?, ticket })
    }

    /// After an error, none of the jobs' streams can be used again. The error is fatal if the context is poisoned.
    pub fn encode(&mut self, jobs: &mut [EncodeJob]) -> Result<()> {
        for job in jobs.iter_mut() {
            job.stream.begin_picture(job.picture.size, job.time)?;
        }
        self.finish_pictures(jobs)
    }

    /// A picture that is too large is coded again. Each attempt has more room or a coarser quantiser, so this ends.
    pub(super) fn finish_pictures(&mut self, jobs: &mut [EncodeJob]) -> Result<()> {
        while jobs.iter().any(|job| job.stream.is_pending()) {
            self.launch_pending(jobs)?;
            for job in jobs.iter_mut().filter(|job| job.stream.is_pending()) {
                job.stream.review_attempt()?;
            }
        }
        Ok(())
    }

    /// Runs the kernels that each stream needs next, and waits for them.
    pub(super) fn launch_pending(&mut self, jobs: &mut [EncodeJob]) -> Result<()> {
        let Self { stream, kernels, ticket } = self;
        let launched = stream.run(|work| {
            let ticket = work.lend_device(ticket);
            for jobs in jobs.chunks_mut(BATCH_PICTURES) {
                let mut pictures = [None; BATCH_PICTURES];
                for (slot, job) in pictures.iter_mut().zip(jobs) {
                    let frame = job.picture.buffer.memory_ref::<DeviceFrame>().ok_or_else(|| {
                        Error::failed(
                            "the picture to encode is not on the GPU; this is a bug in warpline, please report it",
                        )
                    })?;
                    let source = work.lend_shared(&frame.memory);
                    *slot = Some(job.stream.lend(work, source)?);
                }
                kernels.launch(work, ticket, &pictures)?;
            }
            Ok(())
        });
        launched.map_err(|error| self.stream.fatal_if_lost(error))
    }
}
