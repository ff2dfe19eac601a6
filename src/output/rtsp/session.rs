//! An RTSP session that publishes one stream over one connection, from ANNOUNCE to TEARDOWN (RFC 2326).

use std::io;
use std::time::{Duration, Instant};

use rtsp_types::StatusCode;
use rtsp_types::headers::{self, HeaderName};

use super::connection::{RtspConnection, RtspResponse};
use crate::base::url::{Login, Url};
use crate::media::audio::AudioPacket;
use crate::media::h264::rtp::{Packetizer, StreamParameters, random_name};
use crate::media::h264::{AccessUnit, FrameMeta};

/// The names of the video track and the sound track in the SDP. SETUP appends them to the stream's URI.
const TRACK_CONTROLS: [&str; 2] = ["streamid=0", "streamid=1"];
/// How long a response may take. MediaMTX delays its answer to a wrong password by several seconds.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(6);
/// How long the server may take to close the connection after TEARDOWN.
const TEARDOWN_TIMEOUT: Duration = Duration::from_millis(300);
/// The time between keep-alives. MediaMTX drops a publisher that is silent for 10 s, and go2rtc does so after 15 s.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(3);

pub struct RtspSession {
    /// The H.264 parameters that ANNOUNCE described to the server.
    pub parameters: StreamParameters,
    pub opened: Instant,
    connection: RtspConnection,
    /// The stream's URI, without the user and the password.
    uri: String,
    credentials: Option<Vec<u8>>,
    /// The answer to the server's latest authentication challenge, if it has sent one.
    login: Option<Login>,
    /// The session identifier that the server gave in its response to SETUP.
    id: Option<String>,
    /// The `CSeq` of the latest request.
    sequence: u64,
    /// The packetizer of the video, and that of the sound if there is any.
    tracks: Vec<Packetizer>,
    /// The name that the reports of both tracks share.
    name: String,
    last_picture: Option<FrameMeta>,
    /// Scratch space for the packets of one picture or one report.
    packets: Vec<u8>,
    next_keepalive: Instant,
}

impl RtspSession {
    /// Connects to the server and negotiates the session, after which it is ready for pictures.
    pub fn open(url: &Url, parameters: StreamParameters) -> io::Result<Self> {
        let (uri, sdp) = (format!("rtsp://{}{}", url.authority, url.target), parameters.sdp(TRACK_CONTROLS));
        let mut session = Self {
            parameters,
            opened: Instant::now(),
            connection: RtspConnection::connect(url)?,
            uri: uri.clone(),
            credentials: url.credentials(),
            login: None,
            id: None,
            sequence: 0,
            tracks: Vec::new(),
            name: random_name(),
            last_picture: None,
            packets: Vec::new(),
            next_keepalive: Instant::now(),
        };
        let content = format!("Content-Type: application/sdp\r\nContent-Length: {}\r\n", sdp.len());
        session.exchange("ANNOUNCE", &uri, &content, &sdp)?;
        let sound = session.parameters.sound;
        for (format, (control, [rtp, rtcp])) in
            [None].into_iter().chain(sound.map(Some)).zip(TRACK_CONTROLS.into_iter().zip([[0, 1], [2, 3]]))
        {
            let transport = format!("Transport: RTP/AVP/TCP;unicast;interleaved={rtp}-{rtcp};mode=record\r\n");
            let response = session.exchange("SETUP", &format!("{uri}/{control}"), &transport, "")?;
            // The typed headers of `rtsp_types` fail on any malformed parameter, even one that a publisher does not need.
            let id = header(&response, &headers::SESSION).and_then(|value| value.split(';').next());
            session.id = session.id.take().or(id.map(str::to_owned));
            let channels = header(&response, &headers::TRANSPORT).and_then(interleaved_channels);
            session.tracks.push(Packetizer::new(channels.unwrap_or([rtp, rtcp]), format));
        }
        session.exchange("RECORD", &uri, "Range: npt=0.000-\r\n", "")?;
        Ok(session)
    }

    pub fn send(&mut self, unit: &AccessUnit) -> io::Result<()> {
        self.packets.clear();
        self.tracks[0].write_picture(unit, &mut self.packets);
        self.last_picture = Some(unit.meta);
        self.connection.send(&self.packets)?;
        self.keep_alive()
    }

    /// Sends sound, if it is of the kind that the session has announced.
    pub fn send_sound(&mut self, packet: &AudioPacket) -> io::Result<()> {
        let Some(track) = self.tracks.get_mut(1).filter(|_| self.parameters.sound == Some(packet.format)) else {
            return Ok(());
        };
        self.packets.clear();
        track.write_sound(packet, &mut self.packets);
        self.connection.send(&self.packets)
    }

    /// Reads what the server has sent, and sends an RTCP report and a keep-alive request when they are due.
    pub fn keep_alive(&mut self) -> io::Result<()> {
        if let Some(response) = self.connection.response(Duration::ZERO)? {
            match response.status() {
                // The server sends a new challenge when its Digest nonce has expired.
                StatusCode::Unauthorized => self.log_in(&response)?,
                StatusCode::SessionNotFound => return Err(io::Error::other("the server has ended the session")),
                _ => {}
            }
        }
        if Instant::now() < self.next_keepalive {
            return Ok(());
        }
        self.next_keepalive = Instant::now() + KEEPALIVE_INTERVAL;
        self.packets.clear();
        if let Some(last) = &self.last_picture {
            self.tracks.iter().for_each(|track| track.write_sender_report(last, &self.name, &mut self.packets));
        }
        self.connection.send(&self.packets)?;
        // The usual keep-alive is GET_PARAMETER, but go2rtc does not answer that.
        self.request("OPTIONS", &self.uri.clone(), "", "")
    }

    /// Ends the session, and waits for the server to hang up. Closing a socket with unread data in it resets the
    /// connection, which would discard the last pictures that we sent.
    pub fn close(mut self) {
        let deadline = Instant::now() + TEARDOWN_TIMEOUT;
        if self.request("TEARDOWN", &self.uri.clone(), "", "").is_ok() {
            while let Some(left) = deadline.checked_duration_since(Instant::now())
                && self.connection.response(left).is_ok()
            {}
        }
    }

    /// Sends a request and returns its successful response. If the server asks for authentication, the request is
    /// repeated once with the credentials.
    fn exchange(&mut self, method: &str, uri: &str, headers: &str, body: &str) -> io::Result<RtspResponse> {
        let mut was_challenged = false;
        loop {
            self.request(method, uri, headers, body)?;
            let silent = || io::Error::other(format!("the server does not answer {method}; check it, and the port"));
            let response = self.connection.response(RESPONSE_TIMEOUT)?.ok_or_else(silent)?;
            let status = u16::from(response.status());
            let remedy = match status {
                200..300 => return Ok(response),
                401 if !was_challenged => {
                    was_challenged = true;
                    self.log_in(&response)?;
                    continue;
                }
                401 | 403 => "check the user and the password, and that they may publish",
                461 => "let it take RTSP over TCP",
                _ => "check that it lets this stream be published, and that nobody else publishes it",
            };
            return Err(io::Error::other(format!("the server answers {method} with {status}; {remedy}")));
        }
    }

    /// Prepares to answer the challenge in a 401 response with every later request.
    fn log_in(&mut self, response: &RtspResponse) -> io::Result<()> {
        let missing = || io::Error::other("the server asks for a password; write rtsp://USER:PASSWORD@HOST/PATH");
        let unknown =
            || io::Error::other("the server's kind of login is unknown; let it take Basic, or Digest with MD5");
        let challenges = header(response, &headers::WWW_AUTHENTICATE).unwrap_or_default();
        self.login = Some(Login::new(self.credentials.clone().ok_or_else(missing)?, challenges).ok_or_else(unknown)?);
        Ok(())
    }

    /// Sends a request, and does not wait for the response. Each line of `headers` ends in CRLF.
    ///
    /// The request builder of `rtsp_types` is not used, because it rewrites the URI and refuses an IPv6 zone.
    fn request(&mut self, method: &str, uri: &str, headers: &str, body: &str) -> io::Result<()> {
        self.sequence += 1;
        let mut text = format!("{method} {uri} RTSP/1.0\r\nCSeq: {}\r\nUser-Agent: warpline\r\n", self.sequence);
        text.extend(self.id.as_ref().map(|id| format!("Session: {id}\r\n")));
        if let Some(login) = &mut self.login {
            text += &format!("Authorization: {}\r\n", login.authorize(method, uri)?);
        }
        self.connection.send(format!("{text}{headers}\r\n{body}").as_bytes())
    }
}

/// Returns a header's value. The values of a repeated header are joined by commas.
fn header<'a>(response: &'a RtspResponse, name: &HeaderName) -> Option<&'a str> {
    response.header(name).map(|value| value.as_str())
}

/// Returns the RTP and RTCP channels in a `Transport` header. A server may choose others than those asked for.
fn interleaved_channels(transport: &str) -> Option<[u8; 2]> {
    let (rtp, rtcp) =
        transport.split([';', ',']).find_map(|part| part.trim().strip_prefix("interleaved="))?.split_once('-')?;
    Some([rtp.parse().ok()?, rtcp.parse().ok()?])
}
