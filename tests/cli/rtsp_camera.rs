//! A mock RTSP camera on loopback, which misbehaves as real cameras do.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

const MAX_PAYLOAD: usize = 300;
const SSRC: u32 = 0x1234;
/// `Quirk::ShortSession` ends a session that has not been kept alive for this many seconds.
const SESSION_SECONDS: u64 = 4;
/// The picture that `Quirk::LosesAPacket` and `Quirk::TimeJumps` act on.
pub const UNLUCKY_PICTURE: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    None,
    /// The description's parameter sets are not H.264 at all.
    JunkSets,
    /// The description has no parameter sets, and names the wrong packetization mode.
    NoSets,
    SetsOnlyInDescription,
    /// The SPS has a stray byte after its end.
    LongSps,
    MarksEveryUnit,
    AnnouncesAnotherSsrc,
    /// Packets of an earlier session come before the answer to PLAY, and on a channel that was not set up.
    StalePackets,
    /// Only GET_PARAMETER keeps the session alive.
    ShortSession,
    Redirects,
    /// The description lacks the lines that must open it.
    BareDescription,
    BaseWithoutScheme,
    /// The description offers AAC whose parameters are incomplete.
    UnreadableSound,
    /// The camera sends nothing unless its sound is set up too.
    InsistsOnSound,
    /// The camera sends a tone in G.711 if its sound is set up.
    HasSound,
    AnnouncesH265,
    RefusesTcp,
    /// The camera refuses TCP, and each picture's UDP packets come in reverse.
    ReordersUdp,
    /// The timestamps jump by this many seconds.
    TimeJumps(i32),
    TimeWraps,
    TimeStands,
    /// The pictures are in the order I P B P B, and each has the timestamp at which it is shown.
    BFrames,
    LosesAPacket,
    /// The session begins this many pictures into the stream.
    StartsLate(usize),
    /// The camera agrees to play, and sends nothing.
    Silent,
}

/// What a camera sends: H.264 or H.265 with access unit delimiters, or one baseline JPEG over and over.
#[derive(Clone)]
pub enum Footage {
    H264(Vec<u8>),
    H265(Vec<u8>),
    Jpeg(Vec<u8>, usize),
}

/// An RTP packet before it has a sequence number and a timestamp.
#[derive(Clone)]
struct Payload {
    data: Vec<u8>,
    is_marked: bool,
    has_extension: bool,
}

fn find(bytes: &[u8], pattern: &[u8]) -> usize {
    memchr::memmem::find(bytes, pattern).unwrap()
}

impl Footage {
    /// Returns each picture's NAL units, without the delimiters.
    fn units(&self) -> Vec<Vec<Vec<u8>>> {
        let (stream, delimiter) = match self {
            Self::H264(stream) => (stream, 9),
            Self::H265(stream) => (stream, 35 << 1),
            Self::Jpeg(..) => return Vec::new(),
        };
        let starts: Vec<_> = memchr::memmem::find_iter(stream, b"\0\0\x01").chain([stream.len()]).collect();
        let mut pictures: Vec<Vec<Vec<u8>>> = Vec::new();
        for unit in starts.windows(2).map(|pair| &stream[pair[0] + 3..pair[1]]) {
            if unit[0] == delimiter {
                pictures.push(Vec::new());
            } else {
                pictures.last_mut().unwrap().push(unit.strip_suffix(&[0]).unwrap_or(unit).to_vec());
            }
        }
        pictures
    }

    fn payloads(&self, quirk: Quirk) -> Vec<Vec<Payload>> {
        if let Self::Jpeg(file, count) = self {
            return vec![jpeg_payloads(file); *count];
        }
        let picture = |mut units: Vec<Vec<u8>>| {
            units.retain(|unit| quirk != Quirk::SetsOnlyInDescription || !is_parameter_set(unit));
            units.iter_mut().filter(|unit| quirk == Quirk::LongSps && unit[0] & 31 == 7).for_each(|sps| sps.push(4));
            let mut payloads = Vec::new();
            for (place, unit) in (1..).zip(&units) {
                payloads.extend(self.fragments(unit).map(|data| Payload {
                    data,
                    is_marked: false,
                    has_extension: false,
                }));
                payloads.last_mut().unwrap().is_marked = place == units.len() || quirk == Quirk::MarksEveryUnit;
            }
            payloads
        };
        self.units().into_iter().map(picture).collect()
    }

    fn fragments(&self, unit: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let (header, kind) = match self {
            Self::H265(_) => (vec![49 << 1, unit[1]], unit[0] >> 1),
            _ => (vec![unit[0] & 0x60 | 28], unit[0] & 31),
        };
        let parts: Vec<_> = unit[header.len()..].chunks(MAX_PAYLOAD).collect();
        let fragment = |(index, part): (usize, &&[u8])| {
            let flags = u8::from(index == 0) << 7 | u8::from(index + 1 == parts.len()) << 6;
            [&header, &[flags | kind][..], part].concat()
        };
        if parts.len() < 2 { vec![unit.to_vec()] } else { parts.iter().enumerate().map(fragment).collect() }.into_iter()
    }

    fn describe(&self, quirk: Quirk) -> String {
        let sets = self.units().into_iter().take(1).flatten().filter(|unit| is_parameter_set(unit));
        let sets = sets.map(|unit| BASE64_STANDARD.encode(unit)).collect::<Vec<_>>().join(",");
        let h264 = |parameters: &str| format!("96\na=rtpmap:96 H264/90000\na=fmtp:96 packetization-mode={parameters}");
        let video = match (self, quirk) {
            (Self::Jpeg(..), _) => "26".to_owned(),
            (Self::H265(_), _) | (_, Quirk::AnnouncesH265) => "96\na=rtpmap:96 H265/90000".to_owned(),
            (_, Quirk::NoSets) => h264("0"),
            (_, Quirk::JunkSets) => h264("1;sprop-parameter-sets=/v7+/g==,/f39"),
            _ => h264(&format!("1;sprop-parameter-sets={sets}")),
        };
        let sound = match quirk {
            Quirk::HasSound | Quirk::InsistsOnSound => "m=audio 0 RTP/AVP 8\na=rtpmap:8 PCMA/8000\na=control:sound\n",
            Quirk::UnreadableSound => "m=audio 0 RTP/AVP 97\na=rtpmap:97 mpeg4-generic/8000\na=control:sound\n",
            _ => "",
        };
        let opening =
            if quirk == Quirk::BareDescription { "" } else { "v=0\no=- 0 0 IN IP4 127.0.0.1\ns=mock\nt=0 0\n" };
        format!("{opening}m=video 0 RTP/AVP {video}\na=control:video\n{sound}").replace('\n', "\r\n")
    }
}

fn is_parameter_set(unit: &[u8]) -> bool {
    matches!(unit[0] & 31, 7 | 8)
}

/// Cuts a 4:2:0 JPEG with one quantisation table as RFC 2435 says. Its size goes in ONVIF's header extension.
fn jpeg_payloads(file: &[u8]) -> Vec<Payload> {
    let (frame_header, table) = (&file[find(file, b"\xff\xc0")..][..19], &file[find(file, b"\xff\xdb") + 5..][..64]);
    let scan = &file[find(file, b"\xff\xda") + 14..];
    let payload = |(index, part): (usize, &[u8])| {
        let header = [((index * MAX_PAYLOAD) as u32).to_be_bytes(), [1, 255, 0, 0]].concat();
        let data = match index {
            0 => [b"\xff\xd8\0\x05\xff", frame_header, &header, &[0, 0, 0, 128], table, table, part].concat(),
            _ => [&header, part].concat(),
        };
        Payload { data, is_marked: (index + 1) * MAX_PAYLOAD >= scan.len(), has_extension: index == 0 }
    };
    scan.chunks(MAX_PAYLOAD).enumerate().map(payload).collect()
}

/// Each session plays the footage once, and then the camera hangs up.
pub struct RtspCamera {
    pub url: String,
    state: Arc<CameraState>,
}

struct CameraState {
    footage: Footage,
    quirk: Quirk,
    fps: f64,
    sessions: AtomicUsize,
    /// The camera sends no more than this many pictures of a session until the test raises the number.
    allowed: AtomicUsize,
}

impl RtspCamera {
    pub fn start(footage: &Footage, quirk: Quirk, fps: f64) -> Self {
        let (listener, allowed) = (TcpListener::bind("127.0.0.1:0").unwrap(), AtomicUsize::new(usize::MAX));
        let state = Arc::new(CameraState { footage: footage.clone(), quirk, fps, sessions: 0.into(), allowed });
        let camera = Self { url: format!("rtsp://{}/camera", listener.local_addr().unwrap()), state: state.clone() };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let session = Session { camera: state.clone(), socket, shared: Mutex::default() };
                std::thread::spawn(move || std::thread::scope(|scope| _ = session.answer_requests(scope)));
            }
        });
        camera
    }

    /// Returns how often a client has asked the camera to play.
    pub fn sessions(&self) -> usize {
        self.state.sessions.load(Ordering::Relaxed)
    }

    pub fn allow(&self, pictures: usize) {
        self.state.allowed.store(pictures, Ordering::Relaxed);
    }
}

struct Session {
    camera: Arc<CameraState>,
    socket: TcpStream,
    /// The lock is also held for each write, so that answers and packets do not mix.
    shared: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    udp: Option<UdpSocket>,
    has_sound: bool,
    kept_alive: Option<Instant>,
}

fn rtp(kind: u8, sequence: usize, stamp: u32, payload: &Payload) -> Vec<u8> {
    let flags = [0x80 | u8::from(payload.has_extension) << 4, kind | u8::from(payload.is_marked) << 7];
    [&flags[..], &(sequence as u16).to_be_bytes(), &stamp.to_be_bytes(), &SSRC.to_be_bytes(), &payload.data].concat()
}

impl Session {
    fn send(&self, channel: u8, packet: &[u8]) -> io::Result<()> {
        match &self.shared.lock().unwrap().udp {
            Some(udp) => udp.send(packet).map(drop),
            None => {
                (&self.socket).write_all(&[&[b'$', channel], &(packet.len() as u16).to_be_bytes(), packet].concat())
            }
        }
    }

    fn answer_requests<'s>(&'s self, scope: &'s std::thread::Scope<'s, '_>) -> io::Result<()> {
        let (mut reader, quirk) = (BufReader::new(&self.socket), self.camera.quirk);
        self.socket.set_nodelay(true)?;
        loop {
            // A client's receiver reports come between its requests, and are of no interest.
            if reader.fill_buf()?.starts_with(b"$") {
                let mut header = [0; 4];
                io::Read::read_exact(&mut reader, &mut header)?;
                io::Read::read_exact(&mut reader, &mut vec![0; u16::from_be_bytes([header[2], header[3]]).into()])?;
                continue;
            }
            let request: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(first) = request.first() else { return Ok(()) };
            let field = |name| request.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
            let (method, url) = (first.split(' ').next().unwrap(), first.split(' ').nth(1).unwrap_or_default());
            let (head, body) = self.answer(method, url, field("Transport:"))?;
            let answer = format!("RTSP/1.0 {head}\nCSeq: {}\nContent-Length: {}\n\n", field("CSeq:"), body.len());
            let state = self.shared.lock().unwrap();
            (&self.socket).write_all((answer.replace('\n', "\r\n") + &body).as_bytes())?;
            if method == "PLAY" && quirk != Quirk::Silent && (state.has_sound || quirk != Quirk::InsistsOnSound) {
                scope.spawn(|| self.play().and_then(|()| self.socket.shutdown(Shutdown::Write)));
            }
        }
    }

    /// Returns the status with any headers, and the body.
    fn answer(&self, method: &str, url: &str, transport: &str) -> io::Result<(String, String)> {
        let quirk = self.camera.quirk;
        let head = match method {
            "OPTIONS" => "200 OK\nPublic: DESCRIBE, SETUP, PLAY, GET_PARAMETER, TEARDOWN".to_owned(),
            "DESCRIBE" if quirk == Quirk::Redirects && !url.ends_with('2') => format!("302 Found\nLocation: {url}2"),
            "DESCRIBE" => {
                let base = if quirk == Quirk::BaseWithoutScheme { url.trim_start_matches("rtsp://") } else { url };
                let head = format!("200 OK\nContent-Type: application/sdp\nContent-Base: {base}/");
                return Ok((head, self.camera.footage.describe(quirk)));
            }
            "SETUP" => self.set_up(url, transport)?,
            "PLAY" | "GET_PARAMETER" => {
                self.shared.lock().unwrap().kept_alive = Some(Instant::now());
                self.camera.sessions.fetch_add(usize::from(method == "PLAY"), Ordering::Relaxed);
                if method == "PLAY" && quirk == Quirk::StalePackets {
                    self.send(0, b"\x80\xe0\xf0\0\0\0\0\x01\0\0\0\x02\x09\x30")?;
                }
                "200 OK\nSession: 5".to_owned()
            }
            _ => "200 OK".to_owned(),
        };
        Ok((head, String::new()))
    }

    fn set_up(&self, url: &str, transport: &str) -> io::Result<String> {
        let (quirk, mut state, mut transport) = (self.camera.quirk, self.shared.lock().unwrap(), transport.to_owned());
        if transport.contains("TCP") == matches!(quirk, Quirk::RefusesTcp | Quirk::ReordersUdp) {
            return Ok("461 Unsupported Transport".to_owned());
        }
        state.has_sound |= url.ends_with("sound");
        if let Some((_, ports)) = transport.split_once("client_port=") {
            let udp = state.udp.insert(UdpSocket::bind("127.0.0.1:0")?);
            udp.connect(format!("127.0.0.1:{}", ports.split('-').next().unwrap()))?;
            let port = u32::from(udp.local_addr()?.port());
            transport += &format!(";server_port={port}-{}", port + 1);
        }
        let timeout = if quirk == Quirk::ShortSession { SESSION_SECONDS } else { 60 };
        let ssrc = SSRC + u32::from(quirk == Quirk::AnnouncesAnotherSsrc);
        Ok(format!("200 OK\nSession: 5;timeout={timeout}\nTransport: {transport};ssrc={ssrc:08X}"))
    }

    fn timestamp(&self, index: usize) -> u32 {
        let ticks = |index: usize| (index as f64 * 90_000.0 / self.camera.fps) as u32;
        match self.camera.quirk {
            Quirk::TimeJumps(seconds) if index >= UNLUCKY_PICTURE => ticks(index).wrapping_add_signed(seconds * 90_000),
            Quirk::TimeWraps => ticks(index).wrapping_sub(ticks(UNLUCKY_PICTURE)),
            Quirk::TimeStands => 7,
            Quirk::BFrames if index > 0 => ticks(if index % 2 == 1 { index + 1 } else { index - 1 }),
            _ => ticks(index),
        }
    }

    fn play(&self) -> io::Result<()> {
        let CameraState { footage, quirk, fps, allowed, .. } = &*self.camera;
        let (kind, start, mut sequence) =
            (if matches!(footage, Footage::Jpeg(..)) { 26 } else { 96 }, Instant::now(), 0);
        let skipped = if let Quirk::StartsLate(count) = quirk { *count } else { 0 };
        for (index, payloads) in footage.payloads(*quirk).iter().skip(skipped).enumerate() {
            std::thread::sleep(Duration::from_secs_f64(index as f64 / fps).saturating_sub(start.elapsed()));
            while index >= allowed.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(5));
            }
            let state = self.shared.lock().unwrap();
            let (has_sound, idle) = (state.has_sound, state.kept_alive.unwrap().elapsed());
            drop(state);
            // The margin makes a keep-alive that comes just as the session expires too late every time.
            if *quirk == Quirk::ShortSession && idle.as_secs_f64() > SESSION_SECONDS as f64 - 0.3 {
                break;
            }
            let number = |(sequence, payload)| rtp(kind, sequence, self.timestamp(index), payload);
            let mut packets: Vec<_> = (sequence..).zip(payloads).map(number).collect();
            sequence += packets.len();
            match quirk {
                Quirk::LosesAPacket if index == UNLUCKY_PICTURE => _ = packets.remove(1),
                Quirk::ReordersUdp if index > 0 => packets.reverse(),
                Quirk::StalePackets => self.send(8, &packets[0])?,
                _ => {}
            }
            packets.iter().try_for_each(|packet| self.send(0, packet))?;
            if has_sound && *quirk == Quirk::HasSound {
                let data: Vec<_> =
                    [0xa0, 0x20].iter().flat_map(|&level| [level; 4]).cycle().take((8000.0 / fps) as usize).collect();
                let stamp = (index * data.len()) as u32;
                self.send(2, &rtp(8, index, stamp, &Payload { data, is_marked: false, has_extension: false }))?;
            }
        }
        Ok(())
    }
}
