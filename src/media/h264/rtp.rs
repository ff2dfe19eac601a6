//! Packs H.264 (RFC 6184), AAC (RFC 3640) and G.711 (RFC 3551) into RTP, and writes RTCP sender reports (RFC 3550).
//! Every packet is interleaved for an RTSP connection.

use std::time::UNIX_EPOCH;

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
/// NTP time counts from 1900, and Unix time from 1970.
const SECONDS_1900_TO_1970: u64 = 2_208_988_800;

/// The picture size the H.264 parameter sets and the sound's format, which a client must know before the first picture.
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
    pub fn sdp(&self, [control, sound_control]: [&str; 2]) -> String {
        let profile: String = self.sps.iter().skip(1).take(3).map(|byte| format!("{byte:02X}")).collect();
        let [sps, pps] = [&self.sps, &self.pps].map(|nal| BASE64_STANDARD.encode(nal));
        format!(
            "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=warpline\r\nc=IN IP4 0.0.0.0\r\nt=0 0\r\n\
             m=video 0 RTP/AVP {VIDEO_PAYLOAD_TYPE}\r\na=rtpmap:{VIDEO_PAYLOAD_TYPE} H264/90000\r\n\
             a=fmtp:{VIDEO_PAYLOAD_TYPE} packetization-mode=1;sprop-parameter-sets={sps},{pps};profile-level-id={profile}\r\n\
             a=control:{control}\r\n{}",
            self.sound.map(|format| format!("{}a=control:{sound_control}\r\n", sound_sdp(format))).unwrap_or_default()
        )
    }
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
            let mode = "streamtype=5;profile-level-id=1;mode=AAC-hbr;sizelength=13;indexlength=3;indexdeltalength=3";
            ("MPEG4-GENERIC", format!("a=fmtp:{kind} {mode};config={}\r\n", hex::encode(config.to_bytes())))
        }
    };
    format!("m=audio 0 RTP/AVP {kind}\r\na=rtpmap:{kind} {name}/{sample_rate}/{channels}\r\n{parameters}")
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

    /// Appends a picture's packets to `out`. The last one has the marker bit.
    pub fn write_picture(&mut self, unit: &AccessUnit, out: &mut Vec<u8>) {
        let timestamp = self.timestamp(unit.meta.time.as_secs_f64());
        let mut nals = unit.nals.iter().filter_map(|nal| nal.split_first()).peekable();
        while let Some((&header, body)) = nals.next() {
            let is_last = nals.peek().is_none();
            if body.len() < MAX_PAYLOAD {
                self.packet(timestamp, is_last, &[header], body, out);
                continue;
            }
            let pieces = body.chunks(MAX_PAYLOAD - 2);
            let count = pieces.len();
            for (index, piece) in pieces.enumerate() {
                let (starts, ends) = (index == 0, index + 1 == count);
                let head = [header & 0xe0 | FU_A, u8::from(starts) << 7 | u8::from(ends) << 6 | header & 0x1f];
                self.packet(timestamp, is_last && ends, &head, piece, out);
            }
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
    pub fn write_sender_report(&self, last: &FrameMeta, out: &mut Vec<u8>) {
        let since = last.captured.monotonic.elapsed();
        let wall = last.captured.wall.duration_since(UNIX_EPOCH).unwrap_or_default() + since;
        // The prefix announces 28 bytes. The RTCP header has version 2, type 200, and a length of 6 more words.
        out.put_slice(&[b'$', self.channels[1], 0, 28, 0x80, 200, 0, 6]);
        let seconds = (wall.as_secs() + SECONDS_1900_TO_1970) as u32;
        let fraction = ((u64::from(wall.subsec_nanos()) << 32) / 1_000_000_000) as u32;
        for word in
            [self.ssrc, seconds, fraction, self.timestamp((last.time + since).as_secs_f64()), self.packets, self.octets]
        {
            out.put_u32(word);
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn units_around_the_packet_size_come_back_whole() {
        let meta = FrameMeta::generated(Duration::ZERO, Size::new(16, 16), 1.0);
        let nal = |len: usize| [0x65].into_iter().chain((1..len).map(|at| at as u8)).collect::<Bytes>();
        let unit = AccessUnit { nals: [1, 1400, 1401, 2797, 2798].map(nal).to_vec(), is_key: true, meta };
        let (mut out, mut nals, mut marks) = (Vec::new(), Vec::<Vec<u8>>::new(), Vec::new());
        Packetizer::new([0, 1], None).write_picture(&unit, &mut out);
        let mut rest = &out[..];
        while let [b'$', 0, high, low, after @ ..] = rest {
            let packet;
            (packet, rest) = after.split_at(u16::from_be_bytes([*high, *low]).into());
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
