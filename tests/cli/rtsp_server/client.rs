//! A minimal RTSP client, which reads what the server sends with the `rtsp-types` crate.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rtsp_types::{HeaderName, Message, ParseError};

pub const TCP: &str = "Transport: RTP/AVP/TCP";
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub struct RtspAnswer(rtsp_types::Response<Vec<u8>>);

impl RtspAnswer {
    pub fn status(&self) -> u16 {
        self.0.status().into()
    }

    pub fn header(&self, name: &'static str) -> &str {
        self.0.header(&HeaderName::from_static_str(name).unwrap()).map_or("", |value| value.as_str())
    }

    /// Returns the first value of a `key=value` in a header.
    pub fn parameter(&self, name: &'static str, key: &str) -> &str {
        let parts = self.header(name).split([';', ',']);
        parts.filter_map(|part| part.split_once('=')).find(|(found, _)| *found == key).expect(key).1
    }

    pub fn body(&self) -> &str {
        str::from_utf8(self.0.body()).unwrap()
    }
}

pub struct RtspReader {
    socket: TcpStream,
    received: Vec<u8>,
    /// The packets that came while a response was awaited, each with its channel.
    pub packets: VecDeque<(u8, Vec<u8>)>,
}

impl RtspReader {
    pub fn connect(address: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self { socket, received: Vec::new(), packets: VecDeque::new() }
    }

    /// Connects, and plays a stream's video on channel 0.
    pub fn play(address: &str, path: &str) -> Self {
        let mut reader = Self::connect(address);
        assert_eq!(
            [reader.ask("SETUP", path, &[TCP]), reader.ask("PLAY", path, &[])].map(|one| one.status()),
            [200; 2]
        );
        reader
    }

    pub fn send(&mut self, text: &str) {
        self.socket.write_all(text.as_bytes()).unwrap();
    }

    pub fn ask(&mut self, method: &str, path: &str, headers: &[&str]) -> RtspAnswer {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        self.send(&format!("{method} rtsp://camera{path} RTSP/1.0\r\nCSeq: 7\r\n{headers}\r\n"));
        self.answer()
    }

    pub fn answer(&mut self) -> RtspAnswer {
        loop {
            match self.message().expect("the connection has ended") {
                Message::Response(response) => return RtspAnswer(response),
                Message::Data(data) => self.packets.push_back((data.channel_id(), data.into_body())),
                Message::Request(_) => panic!("the server has sent a request"),
            }
        }
    }

    /// Returns the next packet and its channel, or `None` once the server has closed the connection.
    pub fn packet(&mut self) -> Option<(u8, Vec<u8>)> {
        self.packets.pop_front().or_else(|| match self.message()? {
            Message::Data(data) => Some((data.channel_id(), data.into_body())),
            other => panic!("{other:?} is no packet"),
        })
    }

    /// Reads until a picture ends on channel 0, and returns its RTP timestamp.
    pub fn picture(&mut self) -> u32 {
        let last = std::iter::from_fn(|| self.packet()).find(|(channel, rtp)| *channel == 0 && rtp[1] >= 0x80);
        word(&last.expect("the connection has ended").1, 4)
    }

    /// Reads until the server closes the connection, and returns the last packet.
    #[track_caller]
    pub fn await_end(mut self) -> Option<(u8, Vec<u8>)> {
        let start = Instant::now();
        std::iter::from_fn(|| self.packet()).inspect(|_| assert!(start.elapsed() < TIMEOUT, "it plays on")).last()
    }

    fn message(&mut self) -> Option<Message<Vec<u8>>> {
        loop {
            match Message::parse(&self.received) {
                Ok((message, len)) => {
                    self.received.drain(..len);
                    return Some(message);
                }
                Err(ParseError::Incomplete(_)) => {}
                Err(_) => panic!("this is not RTSP: {}", self.received.escape_ascii()),
            }
            let mut chunk = [0; 4096];
            match self.socket.read(&mut chunk) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("the server is silent"),
                Ok(0) | Err(_) => return None,
                Ok(len) => self.received.extend(&chunk[..len]),
            }
        }
    }
}

pub fn word(packet: &[u8], at: usize) -> u32 {
    u32::from_be_bytes(packet[at..][..4].try_into().unwrap())
}

pub fn sequence_number(packet: &[u8]) -> u16 {
    word(packet, 0) as u16
}

/// Returns the types of the parts of a compound RTCP packet, whose lengths must add up.
pub fn rtcp_types(mut packet: &[u8]) -> Vec<u8> {
    let next_part = || {
        let kind = *packet.get(1)?;
        packet = &packet[4 + 4 * usize::from(word(packet, 0) as u16)..];
        Some(kind)
    };
    std::iter::from_fn(next_part).collect()
}

/// Returns the Unix time of an RTP timestamp of the video, according to a sender report.
pub fn wall_time(report: &[u8], timestamp: u32) -> f64 {
    let reported = f64::from(word(report, 8)) - 2_208_988_800.0 + f64::from(word(report, 12)) / 2_f64.powi(32);
    reported + seconds_between(word(report, 16), timestamp)
}

pub fn seconds_between(earlier: u32, later: u32) -> f64 {
    f64::from(later.wrapping_sub(earlier) as i32) / 90_000.0
}
