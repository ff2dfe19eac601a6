//! Packs H.264 (RFC 6184), AAC (RFC 3640) and G.711 (RFC 3551) into RTP, and writes RTCP sender reports (RFC 3550).
//! Every packet is interleaved for an RTSP connection.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{BufMut, Bytes};

use super::{AccessUnit, CLOCK, FrameMeta, PPS, SPS, nal_type};
use crate::media::audio::{AudioCodec, AudioFormat, AudioPacket};
use crate::media::frame::Size;

const VIDEO_PAYLOAD_TYPE: u8 = 96;
const DYNAMIC_SOUND_PAYLOAD_TYPE: u8 = 97;
/// Servers pass packets on over UDP, so each must fit an Ethernet frame.
const MAX_PAYLOAD: usize = 1400;
/// The NAL unit type of a fragmentation unit, which carries one piece of a NAL unit that is too large for a packet.
const FU_A: u8 = 28;
// These are the types of RTCP packet.
const SENDER_REPORT: u8 = 200;
const SOURCE_DESCRIPTION: u8 = 202;
const GOODBYE: u8 = 203;
/// NTP time counts from 1900, and Unix time from 1970.
const SECONDS_1900_TO_1970: u64 = 2_208_988_800;

/// The picture size, the H.264 parameter sets and the sound's format, which a client must know before the first picture.
pub struct StreamParameters {
    size: Size,
    sps: Bytes,
    pps: Bytes,
    pub sound: Option<AudioFormat>,
}

impl StreamParameters {
    /// Reads the parameters from a keyframe. Returns `None` for any other picture.
    pub fn of(unit: &AccessUnit, sound: Option<AudioFormat>) -> Option<Self> {
        let find = |kind| unit.nals.iter().find(|nal| unit.is_key && nal_type(nal) == kind).cloned();
        Some(Self { size: unit.meta.size, sps: find(SPS)?, pps: find(PPS)?, sound })
    }

    /// Returns whether a session that announced these parameters can carry a stream with the `later` ones. Clients
    /// set up their decoders by the announced size and profile, and learn the rest from each keyframe.
    pub fn is_compatible_with(&self, later: &Self) -> bool {
        let profile = |parameters: &Self| parameters.sps.get(1).copied();
        self.size == later.size && profile(self) == profile(later) && self.sound == later.sound
    }

    /// Returns the session description (RFC 4566) for ANNOUNCE. It names the video track and the sound track.
    pub fn sdp(&self, controls: [&str; 2]) -> String {
        session_sdp("warpline", false) + &self.tracks_sdp(controls, "")
    }

    /// Returns the description for DESCRIBE, which also says that the stream is live and is played as a whole.
    pub fn sdp_for_playing(&self, title: &str, is_ipv6: bool, controls: [&str; 2], fps: f64) -> String {
        let rate = format!("a=framerate:{}\r\n", (fps * 100.0).round() / 100.0);
        session_sdp(title, is_ipv6) + "a=control:*\r\na=range:npt=0-\r\n" + &self.tracks_sdp(controls, &rate)
    }

    fn tracks_sdp(&self, [control, sound_control]: [&str; 2], of_video: &str) -> String {
        let profile: String = self.sps.iter().skip(1).take(3).map(|byte| format!("{byte:02X}")).collect();
        let [sps, pps] = [&self.sps, &self.pps].map(|nal| BASE64_STANDARD.encode(nal));
        format!(
            "m=video 0 RTP/AVP {VIDEO_PAYLOAD_TYPE}\r\na=rtpmap:{VIDEO_PAYLOAD_TYPE} H264/90000\r\n\
             a=fmtp:{VIDEO_PAYLOAD_TYPE} packetization-mode=1;sprop-parameter-sets={sps},{pps};profile-level-id={profile}\r\n\
             {of_video}a=control:{control}\r\n{}",
            self.sound.map(|format| format!("{}a=control:{sound_control}\r\n", sound_sdp(format))).unwrap_or_default()
        )
    }
}

/// The addresses are placeholders, but live555 opens its UDP sockets in their family.
fn session_sdp(title: &str, is_ipv6: bool) -> String {
    let (origin, destination) = if is_ipv6 { ("IP6 ::1", "IP6 ::") } else { ("IP4 127.0.0.1", "IP4 0.0.0.0") };
    format!("v=0\r\no=- 0 0 IN {origin}\r\ns={title}\r\nc=IN {destination}\r\nt=0 0\r\n")
}

/// G.711 in its usual form has payload types of its own, which some clients go by.
fn sound_payload_type(format: AudioFormat) -> u8 {
    match (format.codec, format.sample_rate, format.channels) {
        (AudioCodec::MuLaw, 8000, 1) => 0,
        (AudioCodec::ALaw, 8000, 1) => 8,
        _ => DYNAMIC_SOUND_PAYLOAD_TYPE,
    }
}

fn sound_sdp(format: AudioFormat) -> String {
    let (kind, AudioFormat { codec, sample_rate, channels }) = (sound_payload_type(format), format);
    let (name, parameters) = match codec {
        AudioCodec::ALaw => ("PCMA", String::new()),
        AudioCodec::MuLaw => ("PCMU", String::new()),
        AudioCodec::Aac(config) => {
            // Receivers go by `config`, so the profile is 1 for every stream, as ffmpeg writes it.
            let mode = "streamtype=5;profile-level-id=1;mode=AAC-hbr;sizelength=13;indexlength=3;indexdeltalength=3";
            ("MPEG4-GENERIC", format!("a=fmtp:{kind} {mode};config={}\r\n", hex::encode(config.to_bytes())))
        }
    };
    format!("m=audio 0 RTP/AVP {kind}\r\na=rtpmap:{kind} {name}/{sample_rate}/{channels}\r\n{parameters}")
}

/// The payload of one video packet, which is a whole NAL unit or a piece of one.
pub struct Fragment<'a> {
    /// The NAL unit's header, or the two bytes that stand for it in a piece.
    head: ([u8; 2], usize),
    body: &'a [u8],
    ends_picture: bool,
}

impl Fragment<'_> {
    pub fn byte_len(&self) -> usize {
        self.head.1 + self.body.len()
    }
}

/// Cuts a picture into the payloads of its packets.
pub fn fragments(unit: &AccessUnit) -> impl Iterator<Item = Fragment<'_>> {
    let last = unit.nals.iter().rposition(|nal| !nal.is_empty());
    let nals = unit.nals.iter().enumerate().filter_map(|(index, nal)| Some((index, nal.split_first()?)));
    nals.flat_map(move |(nal_index, (&header, body))| {
        let piece_len = if body.len() < MAX_PAYLOAD { MAX_PAYLOAD } else { MAX_PAYLOAD - 2 };
        let count = body.len().div_ceil(piece_len).max(1);
        (0..count).map(move |index| {
            let (starts, ends) = (index == 0, index + 1 == count);
            let of_piece = [header & 0xe0 | FU_A, u8::from(starts) << 7 | u8::from(ends) << 6 | header & 0x1f];
            Fragment {
                head: if count == 1 { ([header, 0], 1) } else { (of_piece, 2) },
                body: &body[index * piece_len..body.len().min((index + 1) * piece_len)],
                ends_picture: ends && Some(nal_index) == last,
            }
        })
    })
}

/// Splits what a `Packetizer` has written into its packets, each with its channel.
pub fn interleaved_packets(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[_, channel, high, low], rest) = bytes.split_first_chunk()?;
        let packet;
        (packet, bytes) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        Some((channel, packet))
    })
}

/// Makes the name (CNAME) that the reports of one session's tracks share.
pub fn random_name() -> String {
    format!("warpline-{:016x}", fastrand::u64(..))
}

/// Turns one track's pictures or sound into RTP packets, each with the `$` prefix that interleaves it on an RTSP connection.
pub struct Packetizer {
    /// The interleaved channel numbers for RTP and for RTCP.
    channels: [u8; 2],
    payload_type: u8,
    clock_rate: u32,
    /// The identifier of this stream. It and the next two fields start at random values, as RFC 3550 asks.
    ssrc: u32,
    sequence: u16,
    timestamp_offset: u32,
    /// The number of packets sent, and then of their payload bytes, for sender reports.
    packets: u32,
    octets: u32,
}

impl Packetizer {
    /// Makes the packetizer of a sound track, or with `None` that of the video track.
    pub fn new(channels: [u8; 2], sound: Option<AudioFormat>) -> Self {
        let (ssrc, sequence, timestamp_offset) = (fastrand::u32(..), fastrand::u16(..), fastrand::u32(..));
        let (payload_type, clock_rate) =
            sound.map_or((VIDEO_PAYLOAD_TYPE, CLOCK), |format| (sound_payload_type(format), format.sample_rate));
        Self { channels, payload_type, clock_rate, ssrc, sequence, timestamp_offset, packets: 0, octets: 0 }
    }

    pub fn ssrc(&self) -> u32 {
        self.ssrc
    }

    /// Returns the next packet's sequence number, and the RTP timestamp of a time on the pictures' clock.
    pub fn position(&self, time: Duration) -> (u16, u32) {
        (self.sequence, self.timestamp(time.as_secs_f64()))
    }

    /// Adds this many seconds to all later timestamps.
    pub fn shift_clock(&mut self, seconds: f64) {
        self.timestamp_offset = self.timestamp(seconds);
    }

    /// Appends a picture's packets to `out`. The last one has the marker bit.
    pub fn write_picture(&mut self, unit: &AccessUnit, out: &mut Vec<u8>) {
        fragments(unit).for_each(|fragment| self.write_fragments(unit.meta.time, &[fragment], out));
    }

    /// Appends some of the packets of the picture at this time.
    pub fn write_fragments(&mut self, time: Duration, fragments: &[Fragment], out: &mut Vec<u8>) {
        let timestamp = self.timestamp(time.as_secs_f64());
        out.reserve(fragments.iter().map(|fragment| 4 + 12 + fragment.byte_len()).sum());
        for Fragment { head: (head, head_len), body, ends_picture } in fragments {
            self.packet(timestamp, *ends_picture, &head[..*head_len], body, out);
        }
    }

    /// Appends the packets of some sound, whose time is on the pictures' clock.
    pub fn write_sound(&mut self, sound: &AudioPacket, out: &mut Vec<u8>) {
        let (timestamp, channels) = (self.timestamp(sound.time), sound.format.channels as usize);
        let pieces = sound.data.chunks((MAX_PAYLOAD - 4) / channels * channels);
        let (count, mut samples) = (pieces.len(), 0);
        // Each piece of an AAC frame states that 16 bits of header follow, and then the whole frame's size.
        let aac_header = (16 << 16 | (sound.data.len() as u32) << 3).to_be_bytes();
        for (index, piece) in pieces.enumerate() {
            if sound.format.aac_config().is_some() {
                self.packet(timestamp, index + 1 == count, &aac_header, piece, out);
            } else {
                self.packet(timestamp.wrapping_add(samples), false, &[], piece, out);
                samples += (piece.len() / channels) as u32;
            }
        }
    }

    /// Appends a sender report, which maps RTP timestamps to the wall-clock time of capture. It extrapolates from the
    /// `last` picture, so that the reports of both tracks agree.
    pub fn write_sender_report(&self, last: &FrameMeta, name: &str, out: &mut Vec<u8>) {
        let report = self.sender_info(last);
        self.compound(&[(SENDER_REPORT, report.as_flattened()), (SOURCE_DESCRIPTION, &cname_item(name))], out);
    }

    /// Appends the RTCP packet that ends the track. A sender's begins with its report too (RFC 3550, 6.1 and 6.4).
    pub fn write_goodbye(&self, last: &FrameMeta, name: &str, out: &mut Vec<u8>) {
        let (report, name) = (self.sender_info(last), cname_item(name));
        self.compound(&[(SENDER_REPORT, report.as_flattened()), (SOURCE_DESCRIPTION, &name), (GOODBYE, &[])], out);
    }

    fn sender_info(&self, last: &FrameMeta) -> [[u8; 4]; 5] {
        let since = last.captured.monotonic.elapsed();
        let wall = last.captured.wall.duration_since(UNIX_EPOCH).unwrap_or_default() + since;
        let seconds = (wall.as_secs() + SECONDS_1900_TO_1970) as u32;
        let fraction = ((u64::from(wall.subsec_nanos()) << 32) / 1_000_000_000) as u32;
        let words = [seconds, fraction, self.timestamp((last.time + since).as_secs_f64()), self.packets, self.octets];
        words.map(u32::to_be_bytes)
    }

    /// Appends one compound RTCP packet. Each part is its type, and the whole words that follow our SSRC in it.
    fn compound(&self, parts: &[(u8, &[u8])], out: &mut Vec<u8>) {
        out.put_slice(&[b'$', self.channels[1]]);
        out.put_u16(parts.iter().map(|(_, body)| 8 + body.len() as u16).sum());
        for &(kind, body) in parts {
            // The first byte has the version, and counts the sources that the part is about. Our reports are about none.
            out.put_slice(&[0x80 | u8::from(matches!(kind, SOURCE_DESCRIPTION | GOODBYE)), kind]);
            out.put_u16(1 + body.len() as u16 / 4);
            out.put_u32(self.ssrc);
            out.put_slice(body);
        }
    }

    /// Converts seconds to the track's clock, which wraps around.
    fn timestamp(&self, seconds: f64) -> u32 {
        self.timestamp_offset.wrapping_add((seconds * f64::from(self.clock_rate)).round() as i64 as u32)
    }

    fn packet(&mut self, timestamp: u32, is_marked: bool, head: &[u8], body: &[u8], out: &mut Vec<u8>) {
        let len = head.len() + body.len();
        out.put_slice(&[b'$', self.channels[0]]);
        out.put_u16(12 + len as u16);
        out.put_slice(&[0x80, u8::from(is_marked) << 7 | self.payload_type]);
        out.put_u16(self.sequence);
        out.put_u32(timestamp);
        out.put_u32(self.ssrc);
        out.put_slice(head);
        out.put_slice(body);
        self.sequence = self.sequence.wrapping_add(1);
        self.packets = self.packets.wrapping_add(1);
        self.octets = self.octets.wrapping_add(len as u32);
    }
}

/// Returns a list of source descriptions that holds only the name. At least one zero ends it, on a whole word.
fn cname_item(name: &str) -> Vec<u8> {
    let mut item = [&[1, name.len() as u8], name.as_bytes()].concat();
    item.resize((item.len() + 1).next_multiple_of(4), 0);
    item
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_around_the_packet_size_come_back_whole() {
        let meta = FrameMeta::generated(Duration::ZERO, Size::new(16, 16), 1.0);
        let nal = |len: usize| [0x65].into_iter().chain((1..len).map(|at| at as u8)).collect::<Bytes>();
        let unit = AccessUnit { nals: [1, 1400, 1401, 2797, 2798].map(nal).to_vec(), is_key: true, meta };
        let (mut out, mut nals, mut marks) = (Vec::new(), Vec::<Vec<u8>>::new(), Vec::new());
        Packetizer::new([0, 1], None).write_picture(&unit, &mut out);
        for (_, packet) in interleaved_packets(&out) {
            assert!(packet.len() <= 12 + MAX_PAYLOAD);
            marks.push(packet[1] >> 7);
            match &packet[12..] {
                [0x7c, 0x85, piece @ ..] => nals.push([&[0x65], piece].concat()),
                [0x7c, 0x05 | 0x45, piece @ ..] => nals.last_mut().unwrap().extend(piece),
                whole => nals.push(whole.to_vec()),
            }
        }
        assert_eq!(nals, unit.nals);
        assert_eq!(marks, [0, 0, 0, 0, 0, 0, 0, 0, 1]);
    }
}
