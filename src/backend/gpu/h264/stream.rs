//! The state of one H.264 stream: its memory on the GPU, its rate control, and its last coded picture.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::headers::{self, PictureNumbers};
use super::kernels::{EncodeSteps, LentPicture};
use super::level::H264Level;
use super::params::{PictureParams, PictureReport};
use super::plan::PicturePlan;
use super::rate_control::RateControl;
use super::scene::SceneMeasures;
use crate::backend::gpu::driver::{Device, DeviceMemory, GpuWork, HostMemory, Sharing, Span};
use crate::base::error::{Error, Result};
use crate::media::frame::{Memory, Size};
use crate::media::h264::chunks::ChunkPool;
use crate::media::h264::encoder::{H264Settings, default_bitrate, is_similar_rate};

const REPORT_BYTES: usize = size_of::<PictureReport>();

pub struct StreamEncoder {
    device: Arc<Device>,
    settings: H264Settings,
    /// The rate for which the level and the default bitrate were chosen.
    fps: f64,
    level: H264Level,
    parameter_sets: [Bytes; 2],
    params: PictureParams,
    pub(super) memory: DeviceMemory,
    is_memory_cleared: bool,
    /// The kernels write a `PictureReport` and a NAL unit here.
    output: HostMemory,
    rate_control: RateControl,
    pub(super) plan: PicturePlan,
    /// The kernels that the present picture still needs.
    pub(super) steps: EncodeSteps,
    numbers: PictureNumbers,
    /// NAL units are copied here, so that the pinned buffer is free for the next picture.
    chunks: ChunkPool,
}

fn bitrate(settings: &H264Settings, size: Size, fps: f64) -> f64 {
    settings.bitrate.map_or(default_bitrate(size, fps), f64::from)
}

fn output_buffer(device: &Arc<Device>, nal_bytes: usize) -> Result<HostMemory> {
    HostMemory::new(device, Sharing::Pinned, REPORT_BYTES + nal_bytes, "an encoded picture")
}

impl StreamEncoder {
    /// `fps` is only the expected rate: rate control and the keyframe interval follow each picture's time.
    pub fn new(device: &Arc<Device>, settings: &H264Settings, size: Size, fps: f64) -> Result<Self> {
        let (bitrate, params) = (bitrate(settings, size, fps), PictureParams::new(size));
        let level = H264Level::for_stream(size, fps, bitrate);
        Ok(Self {
            device: device.clone(),
            settings: *settings,
            fps,
            level,
            parameter_sets: [headers::sequence_parameter_set(size, level), headers::picture_parameter_set()],
            params,
            memory: DeviceMemory::new(device, params.memory_bytes(), "the H.264 encoder")?,
            is_memory_cleared: false,
            // This holds any picture at the default bitrate, and grows when a picture needs more.
            output: output_buffer(device, size.pixels() / 3)?,
            rate_control: RateControl::new(bitrate, settings.keyframe_interval, size, fps, level),
            plan: PicturePlan::default(),
            steps: EncodeSteps::default(),
            numbers: PictureNumbers::default(),
            chunks: ChunkPool::default(),
        })
    }

    /// Returns whether this stream can go on with pictures of this size and rate. Its level must stay true, and a
    /// bitrate that follows from the rate must stay close to it.
    pub fn suits(&self, size: Size, fps: f64) -> bool {
        size == self.params.size()
            && H264Level::for_stream(size, fps, bitrate(&self.settings, size, self.fps)).idc <= self.level.idc
            && (self.settings.bitrate.is_some() || is_similar_rate(self.fps, fps))
    }

    /// Makes the next picture a keyframe.
    pub fn request_keyframe(&mut self) {
        self.rate_control.request_keyframe();
    }

    /// Appends the NAL units of the picture that was last encoded, and returns whether it is a keyframe.
    pub fn append_nals(&mut self, nals: &mut Vec<Bytes>) -> bool {
        let end = REPORT_BYTES + self.report().bytes as usize;
        let nal = self.output.bytes().get(REPORT_BYTES..end).unwrap_or_default();
        let chunk = self.chunks.with_room_for(nal.len());
        chunk.extend_from_slice(nal);
        if self.plan.is_key {
            nals.extend_from_slice(&self.parameter_sets);
        }
        nals.push(chunk.split().freeze());
        self.plan.is_key
    }

    /// Returns why the stream cannot keep to its bitrate, once each time that this begins.
    pub fn take_warning(&mut self) -> Option<String> {
        self.rate_control.take_warning()
    }

    pub(super) fn begin_picture(&mut self, size: Size, time: Duration) -> Result<()> {
        if size != self.params.size() {
            return Err(Error::failed(format!("an encoder for {} was given a picture of {size}", self.params.size())));
        }
        let previous = std::mem::replace(&mut self.plan, self.rate_control.begin_picture(time));
        self.numbers = self.numbers.next(previous, self.plan.is_key);
        let is_new_reference = previous.is_reference && !self.plan.is_key;
        self.steps =
            EncodeSteps { deblocks: is_new_reference, interpolates: is_new_reference, reads_source: true, codes: true };
        Ok(())
    }

    pub(super) fn is_pending(&self) -> bool {
        self.steps.codes
    }

    /// Lends the stream's buffers to `work`, for the kernels that it needs next.
    pub(super) fn lend<'w>(&'w mut self, work: &mut GpuWork<'w, '_>, source: Span<'w>) -> Result<LentPicture<'w>> {
        let PicturePlan { is_key, qp, still_qp, change_qp, lambda, has_background, is_reference, distance } = self.plan;
        let mut params = self.params;
        (params.qp, params.still_qp, params.change_qp, params.lambda) = (qp, still_qp, change_qp, lambda);
        (params.is_key, params.has_background) = (is_key.into(), has_background.into());
        (params.is_reference, params.distance) = (is_reference.into(), distance);
        (params.header, params.header_bits) = headers::slice_header(self.numbers, self.plan).into_words();
        let memory = work.lend_device(&mut self.memory);
        if !std::mem::replace(&mut self.is_memory_cleared, true) {
            work.clear(memory)?;
        }
        LentPicture::new(params, self.steps, source, memory, work.lend_pinned(&mut self.output)?)
    }

    /// Accepts the picture that the kernels have just coded, or prepares to code it again.
    pub(super) fn review_attempt(&mut self) -> Result<()> {
        let report = self.report();
        let nal_bytes = report.bytes as usize;
        // The bitrate counts the parameter sets too, and the four bytes that a container puts before each NAL unit.
        let parameter_bytes = self.parameter_sets.iter().filter(|_| self.plan.is_key).map(|nal| 4 + nal.len());
        let bits = 8.0 * (4 + nal_bytes + parameter_bytes.sum::<usize>()) as f64;
        self.steps = EncodeSteps { codes: true, ..EncodeSteps::default() };
        if let Some(plan) = self.rate_control.review(bits, report.has_oversized != 0) {
            self.plan = plan;
        } else if REPORT_BYTES + nal_bytes > self.output.bytes().len() {
            self.output = output_buffer(&self.device, nal_bytes + nal_bytes / 2)?;
        } else {
            let moving_share = f64::from(report.moving) / f64::from(self.params.macroblocks());
            let noise_qp = f64::from(report.noise_qp) / f64::from(self.params.runs());
            self.rate_control.accept(bits, SceneMeasures { moving_share, noise_qp });
            self.steps.codes = false;
        }
        Ok(())
    }

    fn report(&self) -> PictureReport {
        bytemuck::pod_read_unaligned(&self.output.bytes()[..REPORT_BYTES])
    }
}
