//! `encoder = cuda`: the pipeline's `Encoder` on top of `h264`.
//!
//! Each view has an encoder on a thread of its own. They all hand their pictures to one `Batcher`, so that the views
//! of a frame share launches and one wait.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::batcher::Batcher;
use super::device_frame::{DeviceFrame, DeviceFrameAllocator};
use super::driver::{Device, Module};
use super::h264::{BatchEncoder, EncodeJob, StreamEncoder};
use crate::base::error::{Error, Result};
use crate::media::codec::{AccessUnitHandler, BatchHint, Encoder, EncoderFactory, StreamSpec};
use crate::media::frame::{Allocator, Buffer};
use crate::media::h264::encoder::H264Settings;
use crate::media::h264::{AccessUnitPool, FrameMeta};
use crate::media::picture::{Encoding, Picture};

/// A batch that takes this long has hung. The largest take well under a second on the slowest GPU.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

pub struct CudaEncoders {
    device: Arc<Device>,
    settings: H264Settings,
    batcher: Arc<Batcher<EncodeJob>>,
}

impl CudaEncoders {
    pub fn new(device: &Arc<Device>, module: &Arc<Module>, settings: H264Settings) -> Self {
        let (own_device, module, mut encoder) = (device.clone(), module.clone(), None);
        // The encoder is made with the first batch, so that a run without H.264 pays nothing for it.
        let encode = move |jobs: &mut [EncodeJob]| match &mut encoder {
            Some(encoder) => BatchEncoder::encode(encoder, jobs),
            None => encoder.insert(BatchEncoder::new(&own_device, &module)?).encode(jobs),
        };
        Self { device: device.clone(), settings, batcher: Arc::new(Batcher::new(Box::new(encode))) }
    }
}

impl EncoderFactory for CudaEncoders {
    fn input(&self) -> Encoding {
        Encoding::DeviceNv12
    }

    fn start(&self, stream: StreamSpec, handler: AccessUnitHandler) -> Result<Box<dyn Encoder>> {
        let StreamSpec { view, size, fps, bitrate } = stream;
        let settings = H264Settings { bitrate, ..self.settings };
        Ok(Box::new(CudaEncoder {
            view: view.to_owned(),
            stream: Some(Box::new(StreamEncoder::new(&self.device, &settings, size, fps)?)),
            device: self.device.clone(),
            batcher: self.batcher.clone(),
            handler,
            units: AccessUnitPool::default(),
            nals: Vec::new(),
        }))
    }

    fn check_for_hang(&self) -> Result<()> {
        if self.batcher.busy_for() < HANG_TIMEOUT {
            return Ok(());
        }
        let message = format!(
            "the GPU has not finished encoding a frame within {HANG_TIMEOUT:?}; `dmesg` may say more, and \
             encoder = x264 does without it"
        );
        Err(Error::failed(message).into_fatal())
    }
}

struct CudaEncoder {
    view: String,
    /// The stream is away while its picture is in a batch, and does not come back from one that fails.
    stream: Option<Box<StreamEncoder>>,
    device: Arc<Device>,
    batcher: Arc<Batcher<EncodeJob>>,
    handler: AccessUnitHandler,
    units: AccessUnitPool,
    /// An empty list that each picture reuses.
    nals: Vec<Bytes>,
}

impl CudaEncoder {
    fn upload(&self, picture: &Picture) -> Result<Arc<Picture>> {
        let allocator = DeviceFrameAllocator { device: self.device.clone(), purpose: "a view to encode" };
        let mut buffer = Buffer::from(allocator.allocate(picture.byte_len())?);
        buffer.memory_as::<DeviceFrame>().map_or(Ok(()), |frame| frame.upload(picture.bytes()))?;
        Ok(Arc::new(Picture::new(picture.size, Encoding::DeviceNv12, buffer, picture.byte_len())))
    }
}

impl Encoder for CudaEncoder {
    fn input(&self) -> Encoding {
        Encoding::DeviceNv12
    }

    fn suits(&self, next: &FrameMeta) -> bool {
        self.stream.as_ref().is_some_and(|stream| stream.suits(next.size, next.fps))
    }

    /// A wait for the GPU cannot be cut short, so `check_for_hang` takes the place of the timeout.
    fn encode(&mut self, picture: &Arc<Picture>, meta: FrameMeta, batch: BatchHint, _: Duration) -> Result<()> {
        let stream = self.stream.take().ok_or_else(|| {
            Error::failed("an encoder was used after it had failed; this is a bug in warpline, please report it")
        })?;
        let picture = if picture.is_on_device() { picture.clone() } else { self.upload(picture)? };
        self.units.reclaim();
        let EncodeJob { stream, .. } = self.batcher.submit(EncodeJob { stream, picture, time: meta.time }, batch)?;
        let stream = self.stream.insert(stream);
        if let Some(warning) = stream.take_warning() {
            log::warn!("view {}: {warning}", self.view);
        }
        let is_key = stream.append_nals(&mut self.nals);
        (self.handler)(&self.units.share(&mut self.nals, is_key, meta));
        Ok(())
    }

    fn takes_keyframe_requests(&self) -> bool {
        true
    }

    fn request_keyframe(&mut self) {
        self.stream.iter_mut().for_each(|stream| stream.request_keyframe());
    }

    /// Only a picture that has failed has gone in without coming out.
    fn pending(&self) -> usize {
        self.stream.is_none().into()
    }

    fn finish(self: Box<Self>, _: Duration) -> Result<()> {
        Ok(())
    }
}
