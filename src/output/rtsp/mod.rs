//! Publishes a view to an RTSP server, such as MediaMTX or go2rtc, and reconnects whenever that fails.

mod address;
mod connection;
mod session;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

pub use address::Address;

use self::session::RtspSession;
use super::VideoSink;
use crate::base::error::Result;
use crate::media::audio::{AudioCodecs, AudioFormat, AudioPacket};
use crate::media::h264::AccessUnit;
use crate::media::h264::rtp::StreamParameters;

/// The wait before reconnecting starts here, and doubles with each failure up to `MAX_BACKOFF`.
const MIN_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A session that has lasted this long counts as stable, which resets the backoff and clears the eviction alarm.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// A failure with a new cause is logged only if this long has passed since the last message.
const NEW_WARNING_INTERVAL: Duration = Duration::from_secs(30);
/// A failure that keeps its cause is logged again after this long.
const REPEAT_WARNING_INTERVAL: Duration = Duration::from_secs(600);
/// Losing this many sessions in quick succession raises an alarm: another program probably publishes the same name.
const EVICTION_THRESHOLD: u32 = 3;

/// The state and the counters of one publisher, which the metrics and the health check read.
#[derive(Default)]
pub struct Publication {
    pub view: String,
    /// The stream's URL, with its password hidden.
    pub url: String,
    /// This is 1 while a session is open, and otherwise 0.
    pub connected: AtomicU64,
    /// This is 1 from the loss of several sessions in a row until a session is stable, and otherwise 0.
    pub evicted: AtomicU64,
    /// The number of failed attempts to connect, and of lost sessions.
    pub failures: AtomicU64,
    /// The number of pictures that went to the server.
    pub sent: AtomicU64,
    /// The number of pictures that were dropped, because there was no session or the server was too slow.
    pub missed: AtomicU64,
}

impl Publication {
    fn alarm(&self) -> Option<String> {
        (self.evicted.load(Relaxed) == 1).then(|| {
            format!(
                "output `{}` is evicted again and again: the server takes the stream and soon ends it, as when \
                 another program publishes under the same name; give each its own name",
                self.url
            )
        })
    }
}

/// Returns a message for each publisher that keeps being evicted. Such a publisher is connected most of the time,
/// so its `connected` flag would not show the fault.
pub fn alarms(publications: &[Arc<Publication>]) -> Vec<String> {
    publications.iter().filter_map(|publication| publication.alarm()).collect()
}

/// The sink that sends one view's H.264 to one RTSP server. A failure drops pictures, but never ends the output.
pub struct Publisher {
    pub state: Arc<Publication>,
    address: Address,
    session: Option<RtspSession>,
    sound: Option<AudioFormat>,
    /// The number of sessions that have been lost since the last stable one.
    lost_sessions: u32,
    last_lost: Instant,
    backoff: Duration,
    retry_at: Instant,
    /// The latest failure that was logged, and when.
    last_warning: Option<(String, Instant)>,
    /// This is true if success has been logged since the latest logged failure.
    logged_success: bool,
}

impl Publisher {
    pub fn new(address: &Address, view: &str) -> Self {
        let address = address.of_view(view);
        let state = Arc::new(Publication { view: view.to_owned(), url: address.to_string(), ..Publication::default() });
        let (backoff, retry_at) = (MIN_BACKOFF, Instant::now());
        Self {
            state,
            address,
            session: None,
            sound: None,
            lost_sessions: 0,
            last_lost: retry_at,
            backoff,
            retry_at,
            last_warning: None,
            logged_success: false,
        }
    }

    /// Sends the picture, and returns whether it was sent. A session opens only at a keyframe, and is opened again
    /// if the size, the profile or the kind of sound changes.
    fn publish(&mut self, unit: &AccessUnit) -> io::Result<bool> {
        if let Some(parameters) = StreamParameters::of(unit, self.sound) {
            if let Some(outdated) = self.session.take_if(|session| !session.parameters.is_compatible_with(&parameters))
            {
                self.state.connected.store(0, Relaxed);
                outdated.close();
            }
            if self.session.is_none() && Instant::now() >= self.retry_at {
                self.session = Some(RtspSession::open(&self.address.0, parameters)?);
                self.state.connected.store(1, Relaxed);
            }
        }
        if self.session.as_ref().is_some_and(|session| session.opened.elapsed() > STABLE_AFTER) {
            (self.backoff, self.last_warning) = (MIN_BACKOFF, None);
            self.set_lost_sessions(0);
        }
        if self.session.is_some()
            && self.lost_sessions < EVICTION_THRESHOLD
            && !std::mem::replace(&mut self.logged_success, true)
        {
            log::info!("view {}: publishing to {}", self.state.view, self.address);
        }
        self.session.as_mut().map_or(Ok(false), |session| session.send(unit).map(|()| true))
    }

    fn set_lost_sessions(&mut self, count: u32) {
        self.lost_sessions = count;
        self.state.evicted.store(u64::from(count >= EVICTION_THRESHOLD), Relaxed);
    }

    /// Drops the session, logs the failure unless it is a recent repeat, and schedules the next attempt.
    fn fail(&mut self, error: &io::Error) {
        if self.session.take().is_some() {
            self.set_lost_sessions(self.lost_sessions.saturating_add(1));
            self.last_lost = Instant::now();
            // Forgetting the last message lifts the rate limit, so the alarm is logged as soon as it is raised.
            self.last_warning.take_if(|_| self.lost_sessions == EVICTION_THRESHOLD);
        } else if self.last_lost.elapsed() > STABLE_AFTER {
            // A server that is away or refuses us is another fault, which `connected` shows for as long as it lasts.
            self.set_lost_sessions(0);
        }
        self.state.connected.store(0, Relaxed);
        self.state.failures.fetch_add(1, Relaxed);
        let alarm = self.state.alarm();
        let level = if alarm.is_some() { log::Level::Error } else { log::Level::Warn };
        let message = alarm.unwrap_or_else(|| format!("output `{}`: {error}. It is tried again", self.address));
        let should_log = |(former, at): &(String, Instant)| {
            at.elapsed() > if *former == message { REPEAT_WARNING_INTERVAL } else { NEW_WARNING_INTERVAL }
        };
        if self.last_warning.as_ref().is_none_or(should_log) {
            log::log!(level, "{message}");
            (self.last_warning, self.logged_success) = (Some((message, Instant::now())), false);
        }
        self.retry_at = Instant::now() + self.backoff;
        self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
    }
}

impl VideoSink for Publisher {
    fn write(&mut self, unit: &AccessUnit) -> Result<()> {
        let was_sent = self.publish(unit).inspect_err(|error| self.fail(error)).unwrap_or(false);
        if was_sent { &self.state.sent } else { &self.state.missed }.fetch_add(1, Relaxed);
        Ok(())
    }

    fn sound_codecs(&self) -> Option<AudioCodecs> {
        Some(AudioCodecs::AacAndG711)
    }

    fn expect_sound(&mut self, format: Option<AudioFormat>) {
        self.sound = format;
    }

    fn write_sound(&mut self, packet: &AudioPacket) -> Result<()> {
        if let Some(Err(error)) = self.session.as_mut().map(|session| session.send_sound(packet)) {
            self.fail(&error);
        }
        Ok(())
    }

    fn lag(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn skipped(&mut self, units: u64) {
        self.state.missed.fetch_add(units, Relaxed);
    }

    fn awaits_keyframe(&self) -> bool {
        self.session.is_none() && Instant::now() >= self.retry_at
    }

    fn idle(&mut self) {
        if let Some(Err(error)) = self.session.as_mut().map(RtspSession::keep_alive) {
            self.fail(&error);
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.session.take().into_iter().for_each(RtspSession::close);
        self.state.connected.store(0, Relaxed);
        Ok(())
    }
}
