//! The open sessions, and all that ends one: TEARDOWN, silence, a closed connection, a revoked token or a change of sound.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::sleep;

use super::control::{ControlConnection, LastHeard};
use super::player::{PlayHistory, Player, Tracks};
use super::stats::RtspStats;
use super::task::OwnedTask;
use super::track::Track;
use super::uri::SOUND;
use crate::base::sync::lock;
use crate::media::audio::{AudioBus, AudioFormat};
use crate::pipeline::Subject;
use crate::server::access::{Connection, Grant, secret_bytes};

/// Clients are told to show a sign of life this often.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(60);
/// Some clients send their keep-alive only when the time is up, so it may be this late.
const TIMEOUT_GRACE: Duration = Duration::from_secs(5);
/// A client that has closed both its connection and its UDP port is given only this long.
const ABANDONED_TIMEOUT: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub struct Session {
    pub subject: Subject,
    /// The sound that the client has been told of, whether or not it has set that track up.
    pub offered_sound: Option<AudioFormat>,
    pub tracks: Tracks,
    pub history: Arc<PlayHistory>,
    pub player: Option<OwnedTask>,
    /// The session's connection. A UDP session may outlive it, and goes on with any other that names the session.
    control: Arc<ControlConnection>,
    last_request: LastHeard,
    _grant: Grant,
    _supervisor: OwnedTask,
}

impl Session {
    fn tracks(&self) -> impl Iterator<Item = &Arc<Track>> {
        self.tracks.iter().flatten()
    }

    fn is_carried_by(&self, control: &Arc<ControlConnection>) -> bool {
        self.tracks().any(|track| track.channels_on(control).is_some())
    }

    fn uses(&self, control: &Arc<ControlConnection>) -> bool {
        Arc::ptr_eq(&self.control, control) || self.is_carried_by(control)
    }

    fn has_timed_out(&self) -> bool {
        let udp = || self.tracks().filter_map(|track| track.udp());
        // A TCP reader shows that it is alive by reading. If it stops, its connection stalls and is closed.
        if self.player.is_some() && self.tracks().next().is_some() && udp().next().is_none() {
            return false;
        }
        let by_rtsp = self.last_request.get().max(self.control.last_heard.get());
        let last_heard = udp().map(|link| link.last_report.get()).fold(by_rtsp, Ord::max);
        let is_abandoned = self.control.is_closed() && udp().any(|link| link.has_failed_since(last_heard));
        last_heard.elapsed() > if is_abandoned { ABANDONED_TIMEOUT } else { SESSION_TIMEOUT + TIMEOUT_GRACE }
    }

    /// Returns whether the input now has sound that the client could get only in a new session.
    fn misses(&self, sound: Option<AudioFormat>) -> bool {
        let has_declined = self.offered_sound.is_some() && self.tracks[SOUND].is_none();
        self.player.is_some() && sound.is_some() && sound != self.offered_sound && !has_declined
    }
}

pub struct Sessions {
    by_id: Mutex<HashMap<String, Session>>,
    sound: Arc<AudioBus>,
    stats: Arc<RtspStats>,
}

impl Sessions {
    pub fn new(sound: Arc<AudioBus>, stats: Arc<RtspStats>) -> Arc<Self> {
        Arc::new(Self { by_id: Mutex::default(), sound, stats })
    }

    /// Opens a session with no tracks, and returns its id. It lasts no longer than the grant allows.
    pub fn open(
        self: &Arc<Self>,
        subject: Subject,
        offered_sound: Option<AudioFormat>,
        control: Arc<ControlConnection>,
        grant: Grant,
    ) -> String {
        let id = hex::encode_upper(secret_bytes::<8>());
        let session = Session {
            subject,
            offered_sound,
            tracks: Tracks::default(),
            history: Arc::new(PlayHistory::new()),
            player: None,
            control,
            last_request: LastHeard::now(),
            _supervisor: OwnedTask::spawn(self.clone().supervise(id.clone(), grant.connection.clone())),
            _grant: grant,
        };
        lock(&self.by_id).insert(id.clone(), session);
        self.stats.sessions.inc();
        id
    }

    /// Gives a request access to a session, and counts it as a keep-alive. Only the host that opened a session finds it.
    pub fn visit<T>(
        &self,
        id: &str,
        control: &Arc<ControlConnection>,
        visit: impl FnOnce(&mut Session) -> T,
    ) -> Option<T> {
        let mut sessions = lock(&self.by_id);
        let session = sessions.get_mut(id).filter(|session| session.control.has_same_host(control))?;
        session.last_request.touch();
        if !session.is_carried_by(&session.control) {
            session.control = control.clone();
        }
        Some(visit(session))
    }

    /// Runs a player once `may_start` has been told, and ends its session when the stream ends.
    pub fn spawn_player(self: &Arc<Self>, id: &str, player: Player, may_start: oneshot::Receiver<()>) -> OwnedTask {
        let (sessions, id) = (self.clone(), id.to_owned());
        OwnedTask::spawn(async move {
            let _ = may_start.await;
            player.play().await;
            sessions.end(&id);
        })
    }

    /// Forgets a session, which stops its tasks and closes its sockets.
    pub fn remove(&self, id: &str) -> Option<Session> {
        lock(&self.by_id).remove(id).inspect(|_| _ = self.stats.sessions.dec())
    }

    /// Ends a session from our side. Many clients ignore RTCP's goodbye, so its connection closes too if it has no other.
    fn end(&self, id: &str) {
        let Some(session) = self.remove(id) else { return };
        // A session that has never played must send no goodbye (RFC 3550, 6.3.7).
        if let Some(last) = session.history.latest() {
            session.tracks().for_each(|track| track.say_goodbye(&last, &session.history.name));
        }
        if !self.any_uses(&session.control) {
            session.control.hang_up.notify_one();
        }
    }

    pub fn any_uses(&self, control: &Arc<ControlConnection>) -> bool {
        lock(&self.by_id).values().any(|session| session.uses(control))
    }

    /// Ends the sessions whose packets go over a connection.
    pub fn remove_carried_by(&self, control: &Arc<ControlConnection>) {
        let removed = lock(&self.by_id).extract_if(|_, session| session.is_carried_by(control)).count();
        self.stats.sessions.dec_by(removed as i64);
    }

    /// Returns the `wanted` channels if they are free on a connection, and otherwise the first pair that is.
    pub fn free_channels(&self, control: &Arc<ControlConnection>, wanted: Option<[u8; 2]>) -> Option<[u8; 2]> {
        let sessions = lock(&self.by_id);
        let tracks = sessions.values().flat_map(Session::tracks);
        let taken: Vec<u8> = tracks.filter_map(|track| track.channels_on(control)).flatten().collect();
        let mut pairs = wanted.into_iter().chain((0..=u8::MAX).step_by(2).map(|rtp| [rtp, rtp + 1]));
        pairs.find(|[rtp, rtcp]| rtp != rtcp && !taken.contains(rtp) && !taken.contains(rtcp))
    }

    async fn supervise(self: Arc<Self>, id: String, connection: Arc<Connection>) {
        let check_often = async {
            while !self.is_over(&id) {
                sleep(CHECK_INTERVAL).await;
            }
        };
        tokio::select! {
            () = connection.must_close() => {}
            () = check_often => {}
        }
        self.end(&id);
    }

    /// Returns whether a session has timed out or is outdated, and if so counts or logs that.
    fn is_over(&self, id: &str) -> bool {
        let (sound, sessions) = (self.sound.format(), lock(&self.by_id));
        let Some(session) = sessions.get(id) else { return true };
        let (has_timed_out, misses_sound) = (session.has_timed_out(), session.misses(sound));
        if has_timed_out {
            self.stats.timeouts.inc();
            log::debug!("view {}: an RTSP session has timed out", session.subject);
        } else if misses_sound {
            log::info!("view {}: an RTSP reader is ended, so that it comes back for the new sound", session.subject);
        }
        has_timed_out || misses_sound
    }
}
