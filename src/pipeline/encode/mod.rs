//! Stage 4: encodes views as H.264. One encoder serves all who want a view at one rate, and runs only while
//! somebody does. It subscribes to the view's pictures like any output, and has subscribers of its own.

mod bitrate;
mod stream;
mod worker;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

pub use bitrate::stated_bitrate;
pub use worker::EncodeWorker;

use self::stream::EncodedStream;
use super::deliver::{PictureRequest, Policy, Subscription};
use super::shared::SharedState;
use super::state::scene::Subject;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_VIDEO_RATES;
use crate::base::sync::{lock, spawn, wait_for_threads};
use crate::media::codec::EncoderFactory;
use crate::media::h264::AccessUnit;
use crate::media::h264::encoder::H264Settings;

type VideoSubscription = Subscription<Arc<AccessUnit>>;

/// When a run ends, its live encoders have this long to leave.
const EXIT_GRACE: Duration = Duration::from_millis(500);

/// The encoders of all views.
pub struct Encoders {
    shared: Arc<SharedState>,
    factory: Arc<dyn EncoderFactory>,
    pub settings: H264Settings,
    /// Each stream belongs to its worker, and goes when that ends.
    streams: Mutex<Vec<Weak<EncodedStream>>>,
    live_threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Encoders {
    pub fn new(shared: Arc<SharedState>, factory: Arc<dyn EncoderFactory>, settings: H264Settings) -> Arc<Self> {
        Arc::new(Self { shared, factory, settings, streams: Mutex::default(), live_threads: Mutex::default() })
    }

    /// Subscribes to a view as live H.264, and starts an encoder if none is running. When a keyframe comes, a
    /// subscriber whose backlog is older than `max_lag` plus one keyframe interval drops it, and resumes there.
    pub fn subscribe(&self, subject: &Subject, fps: Option<f64>, max_lag: Duration) -> Result<VideoSubscription> {
        let policy = Policy::FromKeyframe { max_lag: max_lag + self.settings.keyframe_interval };
        let (subscription, new_worker) = self.join_or_create(subject, fps, policy);
        if let Some(worker) = new_worker {
            let thread = spawn("encoder", move || worker.run_live())?;
            let mut threads = lock(&self.live_threads);
            threads.retain(|thread| !thread.is_finished());
            threads.push(thread);
        }
        Ok(subscription)
    }

    /// Subscribes a network client, which may lower the settings' rate but not raise it. Each rate costs an encoder,
    /// so clients get only a few different ones.
    pub fn subscribe_client(
        &self,
        subject: &Subject,
        fps: Option<f64>,
        max_lag: Duration,
    ) -> Result<VideoSubscription> {
        let fps = fps.filter(|fps| self.settings.fps.is_none_or(|max| *fps < max));
        let mut lowered: Vec<_> = self.streams().iter().filter_map(Weak::upgrade).collect();
        lowered.retain(|stream| stream.subject == *subject && stream.fps != self.settings.fps);
        if fps.is_some() && lowered.len() >= MAX_VIDEO_RATES && lowered.iter().all(|stream| stream.fps != fps) {
            let rates: Vec<_> = lowered.iter().filter_map(|stream| stream.fps).collect();
            return Err(Error::failed(format!(
                "view {subject} is already encoded at {MAX_VIDEO_RATES} lowered rates; use one of {rates:?}, or no fps"
            )));
        }
        self.subscribe(subject, fps, max_lag)
    }

    /// Subscribes to every frame of a job. If that needs a new encoder, the caller must run the returned worker.
    pub(super) fn subscribe_lossless(
        &self,
        subject: &Subject,
        fps: Option<f64>,
    ) -> (VideoSubscription, Option<EncodeWorker>) {
        self.join_or_create(subject, fps, Policy::Wait)
    }

    /// Asks each running encoder of a view for a keyframe, and returns how many were asked.
    /// It fails if there are some, but none that can be asked.
    pub fn request_keyframe(&self, view: &str) -> Result<usize> {
        let mut streams: Vec<_> = self.streams().iter().filter_map(Weak::upgrade).collect();
        streams.retain(|stream| stream.subject.view() == Some(view));
        let is_encoded = !streams.is_empty();
        streams.retain(|stream| stream.takes_keyframe_requests.load(Ordering::Relaxed));
        if is_encoded && streams.is_empty() {
            return Err(Error::invalid(format!(
                "view {view} is encoded by another program, which cannot be asked for a keyframe; \
                 use encoder = cuda, or a shorter keyframe_interval"
            )));
        }
        streams.iter().for_each(|stream| stream.request_keyframe());
        Ok(streams.len())
    }

    /// Returns an error if the GPU has failed or hung under an encoder, which must end the run.
    pub(super) fn check_for_fatal_error(&self) -> Result<()> {
        self.shared.encoder_failure.get().cloned().map_or_else(|| self.factory.check_for_hang(), Err)
    }

    pub fn running(&self) -> usize {
        self.streams().len()
    }

    /// Gives the live encoders a moment to end once their pictures have. A thread that is still inside the GPU's driver
    /// when the process exits can crash it.
    pub(super) fn wait_for_live_encoders(&self) {
        wait_for_threads(&lock(&self.live_threads), EXIT_GRACE);
    }

    fn join_or_create(
        &self,
        subject: &Subject,
        fps: Option<f64>,
        policy: Policy,
    ) -> (VideoSubscription, Option<EncodeWorker>) {
        let (fps, is_lossless, mut streams) = (fps.or(self.settings.fps), policy == Policy::Wait, self.streams());
        let serves = |stream: &Arc<EncodedStream>| {
            stream.subject == *subject && stream.fps == fps && (stream.is_lossless || !is_lossless)
        };
        let masks_changed = self.shared.scene.snapshot().masks_changed;
        let mut candidates = streams.iter().filter_map(Weak::upgrade).filter(serves);
        if let Some(subscription) = candidates.find_map(|stream| stream.subscribe(policy, masks_changed)) {
            return (subscription, None);
        }
        let (stream, subscription) = EncodedStream::with_first_subscriber(subject.clone(), fps, policy);
        streams.push(Arc::downgrade(&stream));
        let request = PictureRequest::new(subject.clone(), self.factory.input(), fps);
        let renderer = &self.shared.subscribers;
        let pictures =
            if is_lossless { renderer.subscribe_output(request) } else { renderer.subscribe_live_encoder(request) };
        (
            subscription,
            Some(EncodeWorker::new(pictures, stream, self.factory.clone(), self.shared.clone(), self.settings.bitrate)),
        )
    }

    /// Locks the list of streams, and removes those that have gone.
    fn streams(&self) -> MutexGuard<'_, Vec<Weak<EncodedStream>>> {
        let mut streams = lock(&self.streams);
        streams.retain(|stream| stream.strong_count() > 0);
        streams
    }
}
