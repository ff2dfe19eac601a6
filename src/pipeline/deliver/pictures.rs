//! Subscribers to rendered pictures: what each asks for, and which frames it is due.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::motion_gate::MotionGate;
use super::subscriber::{Capacity, Deliverable, Policy, Subscriber, Subscription};
use super::subscribers::Subscribers;
use crate::backend::PICTURES_IN_FLIGHT;
use crate::base::sync::lock;
use crate::media::codec::BatchHint;
use crate::media::picture::{Encoding, FrameInfo, Picture};
use crate::pipeline::state::scene::Subject;
use crate::pipeline::timing::FrameDecimator;

const MAX_QUEUED_BYTES: usize = 32 << 20;
/// Beside those in an output's queue, one picture is being written and one is being rendered.
const OUTPUT_QUEUE: Capacity = Capacity { items: PICTURES_IN_FLIGHT - 2, bytes: MAX_QUEUED_BYTES };
/// A viewer wants the lowest latency, so only the newest picture waits for it.
const VIEWER_QUEUE: Capacity = Capacity { items: 1, bytes: MAX_QUEUED_BYTES };
/// Four pictures absorb a brief stall of a live encoder. More would only add latency when the encoder is too slow.
const ENCODER_QUEUE: Capacity = Capacity { items: 4, bytes: MAX_QUEUED_BYTES };

/// A picture waits no longer than this for a viewer that has asked for a lower rate.
const MAX_VIEWER_WAIT: Duration = Duration::from_millis(500);

/// One picture of a view, as a subscriber gets it. All who want the same picture share its bytes.
#[derive(Clone)]
pub struct RenderedView {
    pub picture: Arc<Picture>,
    pub frame: FrameInfo,
    /// This is false for the "no signal" picture, and true for one that shows the camera's frame.
    pub signal: bool,
    pub rendered_at: Instant,
    pub batch: BatchHint,
}

impl Deliverable for RenderedView {
    type Request = PictureRequest;

    fn byte_len(&self) -> usize {
        self.picture.byte_len()
    }

    fn time(&self) -> Duration {
        Duration::try_from_secs_f64(self.frame.seconds).unwrap_or_default()
    }

    fn is_keyframe(&self) -> bool {
        true
    }
}

/// The pictures that a subscriber wants.
pub struct PictureRequest {
    pub subject: Subject,
    /// An encoder changes this when it is replaced by one that takes its pictures in another kind of memory.
    encoding: Mutex<Encoding>,
    /// The subscriber is an encoder that has failed, so the others must not wait for it to join their batch.
    has_encoder_failed: AtomicBool,
    /// The subscriber takes at most this many frames for each second of the input.
    fps: Option<f64>,
    /// The decimator is made with the first frame, which tells the input's rate.
    decimator: Mutex<Option<FrameDecimator>>,
    motion_gate: Option<Mutex<MotionGate>>,
}

impl PictureRequest {
    pub fn new(subject: Subject, encoding: Encoding, fps: Option<f64>) -> Self {
        let (encoding, has_encoder_failed) = (Mutex::new(encoding), AtomicBool::new(false));
        Self { subject, encoding, has_encoder_failed, fps, decimator: Mutex::default(), motion_gate: None }
    }

    pub fn encoding(&self) -> Encoding {
        *lock(&self.encoding)
    }

    /// Records that the subscriber's encoder has started, and takes its pictures in this encoding.
    pub fn encoder_started(&self, encoding: Encoding) {
        *lock(&self.encoding) = encoding;
        self.has_encoder_failed.store(false, Ordering::Relaxed);
    }

    pub fn encoder_failed(&self) {
        self.has_encoder_failed.store(true, Ordering::Relaxed);
    }

    /// Returns whether the subscriber is a working encoder on the GPU, which encodes a frame together with the others.
    pub fn joins_batches(&self) -> bool {
        self.encoding() == Encoding::DeviceNv12 && !self.has_encoder_failed.load(Ordering::Relaxed)
    }

    /// Asks only for frames with at least this much motion, and those just after.
    #[must_use]
    pub fn with_motion(self, threshold: Option<f64>) -> Self {
        Self { motion_gate: threshold.map(MotionGate::new).map(Mutex::new), ..self }
    }

    pub fn waits_for_motion(&self) -> bool {
        self.motion_gate.is_some()
    }

    /// Returns whether the subscriber may want this frame. It is asked once for each frame, in order, before the
    /// frame is decoded. A subscriber that waits for motion may want any frame.
    pub fn is_due(&self, frame: FrameInfo) -> bool {
        self.waits_for_motion() || self.is_within_rate(frame)
    }

    /// Returns whether the subscriber takes a frame that it is due. `motion` gives that frame's measured motion.
    pub fn takes(&self, frame: FrameInfo, motion: impl FnOnce() -> f64) -> bool {
        let Some(gate) = &self.motion_gate else { return true };
        if lock(gate).is_open(motion(), frame.seconds) {
            return self.is_within_rate(frame);
        }
        // A new decimator keeps the first frame of the next motion.
        *lock(&self.decimator) = None;
        false
    }

    /// Returns how many of a number of frames the subscriber would certainly have taken.
    pub fn share_of(&self, frames: u64, input_fps: f64) -> u64 {
        if self.waits_for_motion() { 0 } else { (frames as f64 * (self.rate(input_fps) / input_fps)) as u64 }
    }

    fn rate(&self, input_fps: f64) -> f64 {
        self.fps.map_or(input_fps, |fps| fps.min(input_fps))
    }

    fn is_within_rate(&self, frame: FrameInfo) -> bool {
        let Some(fps) = self.fps else { return true };
        lock(&self.decimator).get_or_insert_with(|| FrameDecimator::new(fps, frame.fps)).keeps(frame.seconds)
    }
}

pub type PictureSubscriber = Arc<Subscriber<RenderedView>>;

impl Subscriber<RenderedView> {
    /// A viewer is a subscriber that nobody waits for. Only viewers get the "no signal" picture.
    pub fn is_viewer(&self) -> bool {
        self.policy != Policy::Wait
    }

    /// Drops a picture that has waited too long for a viewer, and returns how many that has lost. At the full rate
    /// the next frame replaces it, but stalled viewers at different lower rates would each hold another one.
    pub fn discard_stale(&self) -> u64 {
        let is_slowed_viewer = self.request.fps.is_some() && self.capacity == VIEWER_QUEUE;
        if is_slowed_viewer { self.discard_oldest_if(|view| view.rendered_at.elapsed() > MAX_VIEWER_WAIT) } else { 0 }
    }

    /// Offers a picture, marked with the rate at which this subscriber gets them. Returns how many it has lost by that.
    pub fn deliver(&self, mut view: RenderedView) -> u64 {
        view.frame.fps = self.request.rate(view.frame.fps);
        self.offer(view)
    }
}

impl Subscribers<RenderedView> {
    pub fn subscribe_output(&self, request: PictureRequest) -> Subscription<RenderedView> {
        self.subscribe(request, Policy::Wait, OUTPUT_QUEUE)
    }

    pub fn subscribe_viewer(&self, request: PictureRequest) -> Subscription<RenderedView> {
        self.subscribe(request, Policy::NewestOnly, VIEWER_QUEUE)
    }

    pub fn subscribe_live_encoder(&self, request: PictureRequest) -> Subscription<RenderedView> {
        self.subscribe(request, Policy::NewestOnly, ENCODER_QUEUE)
    }
}
