//! Runs `retina`'s asynchronous RTSP session from a plain thread, and explains its errors.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_core::Stream as _;
use retina::client::{
    Credentials, Described, InitialSequenceNumberPolicy, InitialTimestampPolicy, PacketItem, PlayOptions, Playing,
    Session, SessionGroup, SessionIdPolicy, SessionOptions, SetupOptions, Stream, Transport,
    UnassignedChannelDataPolicy,
};
use tokio::runtime::{Builder, Runtime};

use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::base::url::Url;
use crate::capture::POLL_INTERVAL;
use crate::capture::video::demuxer::{ReadError, ReadResult, ReaderContext, stopped};
use crate::os::child::FFMPEG;

/// The camera gets this long to answer TEARDOWN, which frees one of its few sessions at once.
const TEARDOWN_TIMEOUT: Duration = Duration::from_millis(400);
const LONGEST_KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const UNSUPPORTED_TRANSPORT: u16 = 461;

enum SessionStage {
    Described(Session<Described>),
    Playing(Session<Playing>),
    Closed,
}

pub struct CameraSession {
    stage: SessionStage,
    sdp: String,
    group: Arc<SessionGroup>,
    /// This is `None` only while the session is dropped.
    runtime: Option<Runtime>,
    context: ReaderContext,
}

/// Runs a future until it is ready or `timeout` has passed. It fails as soon as the reader is told to stop.
fn run<T>(
    runtime: &Option<Runtime>,
    context: &ReaderContext,
    timeout: Duration,
    work: impl Future<Output = T>,
) -> Result<Option<T>> {
    let (runtime, start) = (runtime.as_ref().ok_or_else(stopped)?, Instant::now());
    runtime.block_on(async {
        let mut work = pin!(work);
        while !context.stop.is_raised() {
            match tokio::time::timeout(POLL_INTERVAL, &mut work).await {
                Ok(result) => return Ok(Some(result)),
                Err(_) if start.elapsed() > timeout => return Ok(None),
                Err(_) => {}
            }
        }
        Err(stopped())
    })
}

/// Runs one request. The caller's own timeout ends a wait for a camera that does not answer.
fn request<T>(
    runtime: &Option<Runtime>,
    context: &ReaderContext,
    name: &str,
    work: impl Future<Output = T>,
) -> Result<T> {
    context.set_activity(format!("the camera does not answer {name}; check its address and port"), None);
    run(runtime, context, Duration::MAX, work)?.ok_or_else(stopped)
}

/// `retina`'s first keep-alive is OPTIONS, which some cameras do not count, and its second comes just as the session
/// expires. It has no setting for this, so the clock of the session's own runtime is put forward instead. OPTIONS then
/// goes out at once, and GET_PARAMETER follows in good time.
async fn hasten_first_keepalive() {
    tokio::time::pause();
    tokio::time::advance(LONGEST_KEEPALIVE_INTERVAL).await;
    tokio::time::resume();
}

impl CameraSession {
    /// Connects to the camera, logs in, and fetches the description of its streams.
    pub fn describe(url: &Url, context: &ReaderContext) -> ReadResult<Self> {
        let unsupported = |reason: &str| ReadError::Unsupported(Error::failed(reason));
        let address = url::Url::parse(&format!("rtsp://{}{}", url.authority, url.target));
        let address = address.map_err(|_| unsupported("its address is of an unusual form"))?;
        let login = url
            .credentials()
            .map(String::from_utf8)
            .transpose()
            .map_err(|_| unsupported("its password is not UTF-8"))?;
        let credentials = login.as_ref().and_then(|login| login.split_once(':'));
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            Error::failed(format!("cannot start the RTSP client: {error}; raise the limit on files"))
        })?;
        let group = Arc::new(SessionGroup::default());
        let options = SessionOptions::default()
            .creds(
                credentials
                    .map(|(username, password)| Credentials { username: username.into(), password: password.into() }),
            )
            .user_agent(format!("warpline/{}", env!("CARGO_PKG_VERSION")))
            .session_group(group.clone())
            .session_id(SessionIdPolicy::UseFirst)
            .unassigned_channel_data(UnassignedChannelDataPolicy::Ignore);
        let mut session = Self {
            stage: SessionStage::Closed,
            sdp: String::new(),
            group,
            runtime: Some(runtime),
            context: context.clone(),
        };
        let described = request(&session.runtime, context, "DESCRIBE", Session::describe(address, options))?;
        let described = described.map_err(|error| session.explain(&error))?;
        session.sdp = String::from_utf8_lossy(described.sdp()).into_owned();
        session.stage = SessionStage::Described(described);
        Ok(session)
    }

    pub fn sdp(&self) -> &str {
        &self.sdp
    }

    /// Lists the camera's streams, until they are played.
    pub fn streams(&self) -> &[Stream] {
        if let SessionStage::Described(session) = &self.stage { session.streams() } else { &[] }
    }

    /// Sets up the streams with these indices and starts them. Returns whether the sound is among them.
    pub fn play(&mut self, video: usize, sound: Option<usize>) -> ReadResult<bool> {
        let plan = self.context.plan.clone();
        let codec = self.streams().get(video).map(|stream| stream.encoding_name().to_uppercase()).unwrap_or_default();
        let mut is_udp = plan.keys.is_udp || lock(&plan.findings).refuses_tcp;
        let mut set_up = self.set_up(video, is_udp)?;
        if !is_udp && set_up.as_ref().is_err_and(|error| error.status_code() == Some(UNSUPPORTED_TRANSPORT)) {
            plan.note_refusal_of_tcp();
            if plan.falls_back_to(FFMPEG) {
                return Err(ReadError::Unsupported(Error::failed("UDP packets may come out of order")));
            }
            is_udp = true;
            set_up = self.set_up(video, is_udp)?;
        }
        set_up.map_err(|error| self.explain(&error))?;
        let sound = sound.map(|sound| self.set_up(sound, is_udp)).transpose()?;
        if let Some(Err(error)) = sound.as_ref().filter(|_| plan.sound.is_some()) {
            plan.warn(format!("its sound is left out, since the camera refuses it: {}", self.summary(error)));
        }
        let SessionStage::Described(session) = std::mem::replace(&mut self.stage, SessionStage::Closed) else {
            return Err(stopped().into());
        };
        // Many cameras announce a first timestamp or sequence number that their packets do not have.
        let options = PlayOptions::default()
            .initial_timestamp(InitialTimestampPolicy::Ignore)
            .initial_seq(InitialSequenceNumberPolicy::Ignore);
        let playing = request(&self.runtime, &self.context, "PLAY", session.play(options))?;
        self.stage = SessionStage::Playing(playing.map_err(|error| self.explain(&error))?);
        request(&self.runtime, &self.context, "PLAY", hasten_first_keepalive())?;
        let advice =
            if is_udp { "over UDP; check that no firewall blocks it" } else { "over TCP; check its stream's settings" };
        self.context.set_activity(format!("the camera has agreed to send {} {advice}", codec.escape_debug()), None);
        Ok(sound.is_some_and(|sound| sound.is_ok()))
    }

    fn set_up(&mut self, stream: usize, is_udp: bool) -> Result<Result<(), retina::Error>> {
        let SessionStage::Described(session) = &mut self.stage else { return Err(stopped()) };
        let transport = if is_udp { Transport::Udp(Default::default()) } else { Transport::Tcp(Default::default()) };
        request(
            &self.runtime,
            &self.context,
            "SETUP",
            session.setup(stream, SetupOptions::default().transport(transport)),
        )
    }

    /// Waits for the next packet. The outer `None` means that the timeout has passed, and the inner one that the
    /// stream has ended.
    pub fn next_within(&mut self, timeout: Duration) -> ReadResult<Option<Option<PacketItem>>> {
        let SessionStage::Playing(session) = &mut self.stage else { return Err(stopped().into()) };
        let item =
            run(&self.runtime, &self.context, timeout, poll_fn(|context| Pin::new(&mut *session).poll_next(context)))?;
        item.map(Option::transpose).transpose().map_err(|error| self.explain(&error))
    }

    /// Returns the first line of an error, without the connection's details and without secrets.
    fn summary(&self, error: &retina::Error) -> String {
        let line: String = error.to_string().lines().next().unwrap_or_default().chars().take(160).collect();
        self.context.plan.media.secrets().hide(&line.replace(char::is_control, " "))
    }

    /// Tells the camera's and the network's failures from those that another reader may get past. `retina` keeps the
    /// kind of its errors private, so that goes by their status and their first words.
    fn explain(&self, error: &retina::Error) -> ReadError {
        let summary = self.summary(error);
        let is_network = ["Unable to connect", "Error reading", "Error writing", "Error receiving"]
            .iter()
            .any(|start| summary.starts_with(start));
        let remedy = match error.status_code() {
            Some(401 | 403) if !summary.contains("Can't understand") => {
                "check the user and the password, as in rtsp://USER:PASSWORD@HOST/PATH"
            }
            Some(404) => "check the path",
            Some(453 | 503) => "check whether the camera has too many clients",
            _ if is_network => {
                return Error::failed(format!("{summary}; check the address, and that the camera is on")).into();
            }
            _ => {
                return ReadError::Unsupported(Error::failed(format!(
                    "warpline's RTSP client cannot follow the camera ({summary})"
                )));
            }
        };
        Error::failed(format!("the camera answers {}; {remedy}", error.status_code().unwrap_or_default())).into()
    }
}

impl Drop for CameraSession {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        // Dropping the session starts a task that sends TEARDOWN, so it must happen inside the runtime.
        runtime.block_on(async {
            self.stage = SessionStage::Closed;
            let _ = tokio::time::timeout(TEARDOWN_TIMEOUT, self.group.await_teardown()).await;
        });
        // A name lookup cannot be interrupted, so it is left to end by itself.
        runtime.shutdown_background();
    }
}
