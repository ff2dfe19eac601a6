//! A source for MJPEG streams and JPEG snapshots over HTTP. A thread does the network I/O, because a DNS lookup cannot
//! be interrupted.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::http_client::{CameraClient, CameraResponse};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MJPEG_FRAME_BYTES;
use crate::base::sync::{lock, spawn};
use crate::base::url::Url;
use crate::capture::video::{VideoPlan, VideoSource};
use crate::capture::{Capture, POLL_INTERVAL, Source, SourceInfo};
use crate::media::frame::Pool;
use crate::media::jpeg::split::Splitter;

/// How an `http://` input is to be read.
#[derive(Clone)]
pub struct HttpCamera {
    pub url: Url,
    /// A URL that serves single snapshots is fetched once in this time.
    pub interval: Duration,
    pub timeout: Duration,
    /// The user has named a decoder, which then reads even JPEGs.
    pub prefers_child: bool,
}

/// A message from the fetching thread to the source.
enum FetchEvent {
    Captured(Capture),
    Failed(Error),
    /// The URL serves single snapshots, so the frame rate is the one at which they are fetched.
    Snapshots(f64),
    /// The response needs ffmpeg or GStreamer, for the given reason.
    NeedsChild {
        reason: &'static str,
        is_multipart: bool,
    },
}

/// A source that receives JPEGs from its fetching thread, or hands the URL to a decoding child if it serves anything
/// else.
pub struct HttpSource {
    events: Receiver<FetchEvent>,
    /// Nothing is sent on this channel. Dropping it tells the fetching thread to stop.
    _stop: Sender<()>,
    plan: Result<Arc<VideoPlan>>,
    child: Option<VideoSource>,
    fps: Option<f64>,
}

impl HttpSource {
    /// Starts the fetching thread. `plan` is needed only if the URL serves something other than JPEGs.
    pub fn open(camera: HttpCamera, plan: Result<Arc<VideoPlan>>) -> Result<Self> {
        let ((sender, events), (stop, stopped)) = (bounded(1), bounded(0));
        let fetcher = Fetcher { camera, events: sender, stopped };
        spawn("http input", move || {
            let _ = fetcher.events.send(fetcher.fetch().unwrap_or_else(|error| FetchEvent::Failed(explain(&error))));
        })?;
        Ok(Self { events, _stop: stop, plan, child: None, fps: None })
    }
}

impl Source for HttpSource {
    fn info(&self) -> SourceInfo {
        self.child.as_ref().map_or(SourceInfo { live: true, fps: self.fps, ..SourceInfo::default() }, VideoSource::info)
    }

    fn next(&mut self, pool: &Pool) -> Result<Capture> {
        if let Some(child) = &mut self.child {
            return child.next(pool);
        }
        match self.events.recv_timeout(POLL_INTERVAL) {
            Ok(FetchEvent::Captured(capture)) => Ok(capture),
            Ok(FetchEvent::Failed(error)) => Err(error),
            Ok(FetchEvent::Snapshots(fps)) => {
                self.fps = Some(fps);
                Ok(Capture::Idle)
            }
            Ok(FetchEvent::NeedsChild { reason, is_multipart }) => {
                let plan = self.plan.clone().map_err(|error| error.about(reason))?;
                lock(&plan.findings).is_multipart = is_multipart;
                self.child = Some(VideoSource::live(plan)?);
                Ok(Capture::Idle)
            }
            Err(RecvTimeoutError::Timeout) => Ok(Capture::Idle),
            Err(RecvTimeoutError::Disconnected) => Ok(Capture::End),
        }
    }

    fn describe_wait(&self) -> String {
        self.child
            .as_ref()
            .map_or_else(|| "the server answers, but sends no JPEG".to_owned(), VideoSource::describe_wait)
    }
}

/// The state of the fetching thread.
struct Fetcher {
    camera: HttpCamera,
    events: Sender<FetchEvent>,
    stopped: Receiver<()>,
}

impl Fetcher {
    /// Sends frames for as long as they come, and returns the event that ends the stream.
    fn fetch(&self) -> io::Result<FetchEvent> {
        let HttpCamera { url, interval, timeout, .. } = self.camera.clone();
        let (mut client, mut is_first) = (CameraClient::new(url, timeout), true);
        loop {
            let due = Instant::now() + interval;
            let mut response = client.get()?;
            if let Some(event) = self.check_response(&response) {
                return Ok(event);
            }
            let is_multipart = response.header_contains("content-type", "multipart");
            if std::mem::take(&mut is_first) && !is_multipart {
                let _ = self.events.send(FetchEvent::Snapshots(interval.as_secs_f64().recip()));
            }
            if !self.relay(&mut response)? || is_multipart || !self.runs_until(due) {
                return Ok(FetchEvent::Captured(Capture::End));
            }
        }
    }

    /// Returns the event that ends the stream if the response holds neither MJPEG nor a JPEG.
    fn check_response(&self, response: &CameraResponse) -> Option<FetchEvent> {
        let failed =
            |advice: &str| FetchEvent::Failed(Error::failed(format!("the server answers {}{advice}", response.status)));
        let has_type = |word| response.header_contains("content-type", word);
        let needs_child = |reason| FetchEvent::NeedsChild { reason, is_multipart: has_type("multipart") };
        Some(match response.status {
            200 if self.camera.prefers_child => needs_child("decoder= is set"),
            200 if has_type("multipart") || has_type("jpeg") || has_type("jpg") => return None,
            200 if has_type("text/html") => {
                failed(" with a web page; give the address of the stream that the page shows")
            }
            200 => needs_child("the answer is not MJPEG"),
            _ if response.is_redirect() => needs_child("the server redirects to another scheme"),
            401 | 403 => failed("; check the user and the password, as in http://USER:PASSWORD@HOST/PATH"),
            404 => failed("; check the path"),
            _ => failed("; see its own log, and whether it has too many clients"),
        })
    }

    /// Sends each JPEG in the response's body, and returns whether there was any. Cameras often get the multipart
    /// boundaries and lengths wrong, so the body is split by JPEG markers alone.
    fn relay(&self, response: &mut CameraResponse) -> io::Result<bool> {
        let (mut splitter, mut bytes, mut sent_any) = (Splitter::new(MAX_MJPEG_FRAME_BYTES), vec![0; 1 << 16], false);
        let mut ended = false;
        while !ended && self.runs_until(Instant::now()) {
            match response.read(&mut bytes) {
                Ok(0) => {
                    splitter.end();
                    ended = true;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                count => splitter.push(&bytes[..count?]),
            }
            while let Some(frame) = splitter.pop() {
                sent_any =
                    self.events.send(FetchEvent::Captured(frame.map_or_else(Capture::Bad, Capture::Packet))).is_ok();
            }
        }
        Ok(sent_any)
    }

    /// Sleeps until `time` and returns true, or returns false as soon as the source is dropped.
    fn runs_until(&self, time: Instant) -> bool {
        self.stopped.recv_deadline(time) == Err(RecvTimeoutError::Timeout)
    }
}

/// Adds a remedy to a network error.
fn explain(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            Error::failed("the server is silent; check the camera and the network")
        }
        _ => Error::failed(format!("{error}; check the address, and that the camera is on")),
    }
}
