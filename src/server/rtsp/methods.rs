//! Answers the requests of one connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::context::RtspContext;
use super::control::ControlConnection;
use super::login::ConnectionLogin;
use super::player::Player;
use super::request::Request;
use super::response::{Outcome, Response, Status};
use super::session::{SESSION_TIMEOUT, Session};
use super::task::OwnedTask;
use super::track::{Link, Track};
use super::transport::Transport;
use super::udp::UdpLink;
use super::uri::{SOUND, StreamUri, TRACK_CONTROLS, VIDEO};
use crate::media::audio::AudioFormat;
use crate::media::h264::rtp::StreamParameters;
use crate::pipeline::Subject;
use crate::server::access::{Connection, Grant};

const METHODS: &str = "OPTIONS, DESCRIBE, SETUP, PLAY, PAUSE, TEARDOWN, GET_PARAMETER, SET_PARAMETER";
const METHODS_WHILE_PLAYING: &str = "OPTIONS, DESCRIBE, PLAY, PAUSE, TEARDOWN, GET_PARAMETER, SET_PARAMETER";
/// The encoder that DESCRIBE has started waits this long for a PLAY.
pub const MAX_WAIT_FOR_PLAY: Duration = Duration::from_secs(5);

pub struct RtspClient {
    server: Arc<RtspContext>,
    control: Arc<ControlConnection>,
    login: ConnectionLogin,
    /// The stream that was last described, and the sound that it was said to have.
    described: Option<(Subject, Option<AudioFormat>)>,
    /// This keeps that stream's encoder running.
    encoder_hold: Option<OwnedTask>,
    /// The session that was last set up. A client that sends requests ahead cannot name it yet.
    latest_session: Option<String>,
}

impl RtspClient {
    pub fn new(server: Arc<RtspContext>, control: Arc<ControlConnection>, connection: Arc<Connection>) -> Self {
        let login = ConnectionLogin::new(connection);
        Self { server, control, login, described: None, encoder_hold: None, latest_session: None }
    }

    pub async fn answer(&mut self, request: &Request) -> Response {
        self.server.stats.requests.inc();
        self.route(request).await.unwrap_or_else(|refusal| {
            log::debug!("an RTSP request is refused with {}: {:?}", refusal.status.0, refusal.body.trim_end());
            refusal
        })
    }

    async fn route(&mut self, request: &Request) -> Outcome {
        if request.version != "RTSP/1.0" {
            return Err(Response::refusal(Status::UNSUPPORTED_VERSION, "only RTSP/1.0 is served"));
        }
        // An ONVIF client asks for a backchannel in this way, and then tries again without.
        if let required @ [_, ..] = request.list("Require").as_slice() {
            let refusal = Response::refusal(Status::UNSUPPORTED_OPTION, "no extension is served; leave out Require");
            return Err(refusal.with("Unsupported", required.join(", ")));
        }
        match request.method.as_str() {
            "OPTIONS" => Ok(self.keep_alive(request)?.with("Public", METHODS)),
            // RFC 2326 would refuse an unknown parameter with 451, but some clients put one in their keep-alives.
            "GET_PARAMETER" | "SET_PARAMETER" => self.keep_alive(request),
            "DESCRIBE" => self.describe(request).await,
            "SETUP" => self.set_up(request).await,
            "PLAY" => self.play(request).await,
            "PAUSE" => self.pause(request).await,
            "TEARDOWN" => self.tear_down(request).await,
            "ANNOUNCE" | "RECORD" => {
                let refusal =
                    Response::refusal(Status::METHOD_NOT_ALLOWED, "streams can be read here, but not published");
                Err(refusal.with("Allow", METHODS))
            }
            _ => Err(Response::refusal(Status::NOT_IMPLEMENTED, "the method is unknown").with("Public", METHODS)),
        }
    }

    /// A keep-alive needs no login. It shows nothing, and only a session's own client knows its id.
    fn keep_alive(&self, request: &Request) -> Outcome {
        let Some(id) = request.session() else { return Ok(Response::ok()) };
        self.visit(id, |_| confirm(id))
    }

    async fn describe(&mut self, request: &Request) -> Outcome {
        let (_grant, uri) = (self.authorize(request).await?, StreamUri::of(&request.uri));
        let feeds = &self.server.feeds;
        let subject = uri.subject(&feeds.pipeline.scene.get())?;
        let feed = feeds.open(&subject).await?;
        let parameters = StreamParameters::of(&feed.first, feeds.pipeline.sound.format())
            .ok_or_else(|| Response::refusal(Status::UNAVAILABLE, "the encoder's keyframe has no parameter sets"))?;
        let is_ipv6 = self.control.endpoints.is_some_and(|ends| ends.peer.is_ipv6());
        let sdp = parameters.sdp_for_playing(&subject.to_string(), is_ipv6, TRACK_CONTROLS, feed.first.meta.fps);
        let own_address = || self.control.endpoints.map(|ends| ends.local.to_string());
        let authority = uri.authority.map(str::to_owned).or_else(own_address).unwrap_or_default();
        let response = Response::ok().with("Content-Base", format!("rtsp://{authority}/{subject}/"));
        self.described = Some((subject, parameters.sound));
        self.encoder_hold = Some(OwnedTask::spawn(async move {
            tokio::time::sleep(MAX_WAIT_FOR_PLAY).await;
            drop(feed);
        }));
        Ok(response.with_body("application/sdp", sdp))
    }

    async fn set_up(&mut self, request: &Request) -> Outcome {
        let (grant, uri) = (self.authorize(request).await?, StreamUri::of(&request.uri));
        let pipeline = &self.server.feeds.pipeline;
        let (subject, index) = (uri.subject(&pipeline.scene.get())?, uri.track.unwrap_or(VIDEO));
        let described = self.described.as_ref().filter(|(described, _)| *described == subject);
        let offered_sound = described.map_or_else(|| pipeline.sound.format(), |(_, sound)| *sound);
        let no_sound =
            || Response::refusal(Status::NOT_FOUND, "the input has no sound, or the setting `audio` drops it");
        let sound = if index == SOUND { Some(offered_sound.ok_or_else(no_sound)?) } else { None };

        let joined = self.session_to_join(request, &subject, index)?;
        if joined.is_none() {
            grant.start_stream().map_err(|error| Response::refusal(Status::UNAVAILABLE, error))?;
        }
        // A track that is set up again may want the channels that it has, and stays as it was if that is refused.
        let swap_track = |track| {
            let swap = |session: &mut Session| std::mem::replace(&mut session.tracks[index], track);
            self.visit(joined.as_ref()?, swap).ok()?
        };
        let former = swap_track(None);
        let link = self.link(request, &grant).inspect_err(|_| drop(swap_track(former)))?;
        let track = Arc::new(Track::new(request.uri.clone(), link, sound));
        let id =
            joined.unwrap_or_else(|| self.server.sessions.open(subject, offered_sound, self.control.clone(), grant));
        let response = confirm(&id).with("Transport", track.transport());
        self.visit(&id, |session| {
            session.offered_sound = sound.or(session.offered_sound);
            session.tracks[index] = Some(track);
        })?;
        self.latest_session = Some(id);
        Ok(response)
    }

    /// Returns the session to which a SETUP adds its track, or `None` if it opens a new one.
    fn session_to_join(&self, request: &Request, subject: &Subject, index: usize) -> Outcome<Option<String>> {
        let Some(id) = request.session() else {
            let lacks_track = |session: &mut Session| {
                session.subject == *subject && session.player.is_none() && session.tracks[index].is_none()
            };
            return Ok(self.latest_session.clone().filter(|id| self.visit(id, lacks_track).unwrap_or(false)));
        };
        match self.visit(id, |session| (session.subject == *subject, session.player.is_some()))? {
            (false, _) => {
                Err(Response::refusal(Status::NO_AGGREGATE, "the session is for another stream; leave it out"))
            }
            (true, true) => Err(Response::refusal(Status::WRONG_STATE, "the session is playing; PAUSE it first")
                .with("Allow", METHODS_WHILE_PLAYING)),
            (true, false) => Ok(Some(id.to_owned())),
        }
    }

    /// Opens the first of the offered transports that can be served.
    fn link(&self, request: &Request, grant: &Grant) -> Outcome<Link> {
        let control = &self.control;
        let open = |transport| match transport {
            Transport::Tcp(wanted) => Some(Link::Tcp {
                control: control.clone(),
                channels: self.server.sessions.free_channels(control, wanted)?,
            }),
            Transport::Udp(client_ports) => {
                let sockets = UdpLink::open(control.endpoints?, client_ports, grant.reserve_sockets(2)?);
                let sockets = sockets.inspect_err(|error| log::debug!("cannot open UDP ports: {error}")).ok()?;
                Some(Link::Udp { sockets, client_ports })
            }
        };
        request.list("Transport").into_iter().filter_map(Transport::parse).find_map(open).ok_or_else(|| {
            let reason = "no offered transport can be served; use RTP/AVP/TCP, or unicast UDP while ports are free";
            Response::refusal(Status::UNSUPPORTED_TRANSPORT, reason)
        })
    }

    /// This, PAUSE and TEARDOWN act on the whole session even if they name a track, since a client that ignores the
    /// session's control URI sends them to each track in turn. A `Range` is ignored, because the stream is live.
    async fn play(&mut self, request: &Request) -> Outcome {
        let (_grant, id) = (self.authorize(request).await?, self.session_of(request)?);
        // Some clients repeat PLAY as a keep-alive.
        let Some(subject) = self.visit(&id, |session| session.player.is_none().then(|| session.subject.clone()))?
        else {
            return Ok(confirm(&id));
        };
        // A new subscription starts at the latest keyframe, whereas that of DESCRIBE may be seconds behind.
        let feed = self.server.feeds.open(&subject).await?;
        self.encoder_hold = None;
        let RtspContext { feeds, sessions, stats, .. } = &*self.server;
        self.visit(&id, |session| {
            let (tracks, history) = (session.tracks.clone(), session.history.clone());
            let player = Player::new(feed, tracks, history, &feeds.pipeline.sound, stats.clone());
            let ([range, rtp_info], (on_sent, sent)) = (player.start_headers(), oneshot::channel());
            session.player = Some(sessions.spawn_player(&id, player, sent));
            let mut response = confirm(&id).with("Range", range).with("RTP-Info", rtp_info);
            response.on_sent = Some(on_sent);
            response
        })
    }

    async fn pause(&mut self, request: &Request) -> Outcome {
        let (_grant, id) = (self.authorize(request).await?, self.session_of(request)?);
        self.visit(&id, |session| session.player = None).map(|()| confirm(&id))
    }

    async fn tear_down(&mut self, request: &Request) -> Outcome {
        let (_grant, id) = (self.authorize(request).await?, self.session_of(request)?);
        self.visit(&id, |_| ())?;
        self.server.sessions.remove(&id);
        self.encoder_hold = None;
        Ok(Response::ok())
    }

    async fn authorize(&mut self, request: &Request) -> Outcome<Grant> {
        self.login.authorize(&self.server.gate, request).await.inspect_err(|_| _ = self.server.stats.denied.inc())
    }

    fn session_of(&self, request: &Request) -> Outcome<String> {
        request.session().map(str::to_owned).or_else(|| self.latest_session.clone()).ok_or_else(no_such_session)
    }

    fn visit<T>(&self, id: &str, visit: impl FnOnce(&mut Session) -> T) -> Outcome<T> {
        self.server.sessions.visit(id, &self.control, visit).ok_or_else(no_such_session)
    }
}

fn confirm(session: &str) -> Response {
    Response::ok().with("Session", format!("{session};timeout={}", SESSION_TIMEOUT.as_secs()))
}

fn no_such_session() -> Response {
    Response::refusal(Status::SESSION_NOT_FOUND, "the session is unknown or has ended; begin again with SETUP")
}
