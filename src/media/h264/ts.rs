//! Writes MPEG-TS with an H.264 stream and perhaps an AAC one (ISO 13818-1). A file plays wherever it is cut off.

use std::time::Duration;

use super::{AccessUnit, CLOCK, ticks};
use crate::media::audio::AudioPacket;

const PACKET_BYTES: usize = 188;
const PAYLOAD_BYTES: usize = PACKET_BYTES - 4;
/// A picture is shown this many ticks after the stream's clock (the PCR) has announced it.
const PTS_DELAY: u64 = 9_000;
/// With sound the delay is longer, since a converter may deliver sound half a second after its picture.
const PTS_DELAY_WITH_SOUND: u64 = 63_000;
/// Two PCRs may be at most 0.1 s apart (clause 2.7.2). GStreamer shortens any gap of over 0.5 s, and so plays too fast.
const MAX_PCR_INTERVAL: u64 = 9_000;
/// A longer pause between pictures than this is marked as a discontinuity, since its PCRs would outweigh the pictures.
const MAX_FILLED_GAP: u64 = 10 * CLOCK as u64;
// These are the flags of an adaptation field.
const DISCONTINUITY: u8 = 0x80;
const RANDOM_ACCESS: u8 = 0x40;
const HAS_PCR: u8 = 0x10;
const PMT_PID: u16 = 0x1000;
const VIDEO_PID: u16 = 0x100;
/// The program association table, without its CRC. It says that program 1 has its map at `PMT_PID`.
const PAT: [u8; 12] = [0x00, 0xb0, 13, 0, 1, 0xc1, 0, 0, 0, 1, 0xf0, 0x00];
const SOUND_PID: u16 = 0x101;
/// The program map table, without its CRC. It says that `VIDEO_PID` carries H.264 and the PCR.
const PMT: [u8; 17] = [0x02, 0xb0, 18, 0, 1, 0xc1, 0, 0, 0xe1, 0x00, 0xf0, 0, 0x1b, 0xe1, 0x00, 0xf0, 0];
/// The same table in its second version, which adds that `SOUND_PID` carries AAC in ADTS.
const PMT_WITH_SOUND: [u8; 22] =
    [0x02, 0xb0, 23, 0, 1, 0xc3, 0, 0, 0xe1, 0x00, 0xf0, 0, 0x1b, 0xe1, 0x00, 0xf0, 0, 0x0f, 0xe1, 0x01, 0xf0, 0];

/// Turns pictures into transport packets. It buffers nothing, so it adds no latency.
#[derive(Default)]
pub struct TsMuxer {
    /// The next keyframe's tables list a stream of sound.
    pub has_sound: bool,
    /// The timestamp of the first picture, which becomes time zero in the stream, and the delay of every timestamp.
    start: Option<(Duration, u64)>,
    /// The latest PCR, before it wraps around.
    pcr: u64,
    /// The continuity counters of the PAT, the PMT, the video and the sound.
    continuity: [u8; 4],
    /// Scratch space in which a table or a picture's PES packet is assembled.
    scratch: Vec<u8>,
}

impl TsMuxer {
    /// Appends a picture's packets to `out`. The tables go before each keyframe, so that a reader can start there.
    pub fn write(&mut self, unit: &AccessUnit, out: &mut Vec<u8>) {
        let (start, delay) =
            *self.start.get_or_insert((unit.meta.time, if self.has_sound { PTS_DELAY_WITH_SOUND } else { PTS_DELAY }));
        let pcr = ticks(unit.meta.time.saturating_sub(start));
        let is_continuous = self.advance_clock(pcr, out);
        let mut buffer = std::mem::take(&mut self.scratch);
        if unit.is_key {
            for (counter, pid, table) in
                [(0, 0, PAT.as_slice()), (1, PMT_PID, if self.has_sound { &PMT_WITH_SOUND } else { &PMT })]
            {
                buffer.extend([&[0], table, &crc(table).to_be_bytes()].into_iter().flatten());
                buffer.resize(PAYLOAD_BYTES, 0xff);
                self.packets(counter, pid, &[], &buffer, out);
                buffer.clear();
            }
        }
        begin_pes(0xe0, pcr + delay, &mut buffer);
        // MPEG-TS requires an access unit delimiter at the start of each picture.
        for nal in [[0x09, 0xf0].as_slice()].into_iter().chain(unit.nals.iter().map(|nal| &**nal)) {
            buffer.extend([0, 0, 0, 1]);
            buffer.extend(nal);
        }
        end_pes(&mut buffer);
        let flags = if unit.is_key { RANDOM_ACCESS } else { 0 } | if is_continuous { 0 } else { DISCONTINUITY };
        self.packets(2, VIDEO_PID, &pcr_field(flags, pcr), &buffer, out);
        buffer.clear();
        self.scratch = buffer;
    }

    /// Appends a frame of AAC, whose time is on the pictures' clock. It appends nothing before the first picture.
    pub fn write_sound(&mut self, packet: &AudioPacket, out: &mut Vec<u8>) {
        let header = packet.format.aac_config().and_then(|config| config.adts_header(packet.data.len()));
        let (Some((start, delay)), Some(header), true) = (self.start, header, self.has_sound) else { return };
        let mut buffer = std::mem::take(&mut self.scratch);
        let elapsed = ((packet.time - start.as_secs_f64()) * f64::from(CLOCK)).round() as i64;
        begin_pes(0xc0, delay.saturating_add_signed(elapsed), &mut buffer);
        buffer.extend(header.iter().chain(&packet.data));
        end_pes(&mut buffer);
        self.packets(3, SOUND_PID, &[], &buffer, out);
        buffer.clear();
        self.scratch = buffer;
    }

    /// Appends packets that hold only a PCR, up to the next picture's. Returns false if the gap is too long for that.
    fn advance_clock(&mut self, pcr: u64, out: &mut Vec<u8>) -> bool {
        let previous = std::mem::replace(&mut self.pcr, pcr);
        if pcr.saturating_sub(previous) > MAX_FILLED_GAP {
            return false;
        }
        for between in (previous..pcr).step_by(MAX_PCR_INTERVAL as usize).skip(1) {
            let (end, [high, low]) = (out.len() + PACKET_BYTES, VIDEO_PID.to_be_bytes());
            // A packet without a payload repeats the continuity counter of the one before it.
            out.extend([0x47, high, low, 0x20 | ((self.continuity[2] + 15) % 16), PAYLOAD_BYTES as u8 - 1]);
            out.extend(pcr_field(0, between));
            out.resize(end, 0xff);
        }
        true
    }

    /// Splits `payload` into packets, and pads the last. `field` is the first packet's adaptation field.
    fn packets(&mut self, counter: usize, pid: u16, mut field: &[u8], mut payload: &[u8], out: &mut Vec<u8>) {
        let mut starts = 0x4000;
        while !payload.is_empty() {
            let room = PAYLOAD_BYTES - if field.is_empty() { 0 } else { 1 + field.len() };
            let (now, later) = payload.split_at(room.min(payload.len()));
            let (spare, count) = (PAYLOAD_BYTES - now.len(), self.continuity[counter]);
            self.continuity[counter] = (count + 1) % 16;
            out.push(0x47);
            out.extend((starts | pid).to_be_bytes());
            out.push(count | if spare > 0 { 0x30 } else { 0x10 });
            if spare > 0 {
                out.push(spare as u8 - 1);
                let flags = if field.is_empty() { &[0] } else { field };
                out.extend(flags.iter().copied().chain(std::iter::repeat(0xff)).take(spare - 1));
            }
            out.extend(now);
            (starts, field, payload) = (0, &[], later);
        }
    }
}

/// Returns an adaptation field with these flags and a PCR, without its length.
fn pcr_field(flags: u8, pcr: u64) -> [u8; 7] {
    let [_, field @ ..] = (u64::from(flags | HAS_PCR) << 48 | (pcr & 0x1_ffff_ffff) << 15 | 0x7e00).to_be_bytes();
    field
}

/// Appends a PES header, which names the first video (0xe0) or audio (0xc0) stream and announces a PTS of five bytes.
fn begin_pes(stream: u8, pts: u64, buffer: &mut Vec<u8>) {
    // The PCR and the PTS have 33 bits, and wrap around after 26 hours.
    let pts_field = 0x21_0001_0001 | (pts >> 30 & 7) << 33 | (pts >> 15 & 0x7fff) << 17 | (pts & 0x7fff) << 1;
    buffer.extend([0, 0, 1, stream, 0, 0, 0x84, 0x80, 5]);
    buffer.extend(&pts_field.to_be_bytes()[3..]);
}

/// Fills in a PES packet's length, which lets a reader see its end without waiting for the next. 0 means unknown.
fn end_pes(buffer: &mut [u8]) {
    let length = u16::try_from(buffer.len() - 6).unwrap_or(0);
    buffer[4..6].copy_from_slice(&length.to_be_bytes());
}

/// Computes the CRC-32/MPEG-2 that ends each table.
fn crc(bytes: &[u8]) -> u32 {
    let shift = |sum: u32, _| sum << 1 ^ if sum >> 31 == 1 { 0x04c1_1db7 } else { 0 };
    bytes.iter().fold(u32::MAX, |sum, &byte| (0..8).fold(sum ^ u32::from(byte) << 24, shift))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::frame::Size;
    use crate::media::h264::FrameMeta;

    #[test]
    fn the_clock_is_stated_every_tenth_of_a_second_and_a_long_gap_is_marked() {
        let (mut muxer, mut out) = (TsMuxer::default(), Vec::new());
        for millis in [0, 100, 350, 60_000] {
            let meta = FrameMeta::generated(Duration::from_millis(millis), Size::new(2, 2), 1.0);
            muxer.write(&AccessUnit { nals: vec![vec![0x41].into()], is_key: false, meta }, &mut out);
        }
        // Each row is a packet's payload flags with its counter, its adaptation flags, and its PCR in milliseconds.
        let row =
            |packet: &[u8]| (packet[3], packet[5], (u64::from_be_bytes(packet[6..14].try_into().unwrap()) >> 31) / 90);
        assert_eq!(
            out.chunks(PACKET_BYTES).map(row).collect::<Vec<_>>(),
            [
                (0x30, 0x10, 0),
                (0x31, 0x10, 100),
                (0x21, 0x10, 200),
                (0x21, 0x10, 300),
                (0x32, 0x10, 350),
                (0x33, 0x90, 60_000)
            ]
        );
    }

    #[test]
    fn a_picture_of_any_length_fills_whole_packets_and_comes_out_again() {
        // This is the standard check value of CRC-32/MPEG-2.
        assert_eq!(crc(b"123456789"), 0x0376_e6e7);
        for len in 1..600 {
            let meta = FrameMeta::generated(Duration::ZERO, Size::new(2, 2), 1.0);
            let (nal, mut out) = (vec![0x41; len], Vec::new());
            TsMuxer::default().write(&AccessUnit { nals: vec![nal.clone().into()], is_key: false, meta }, &mut out);
            let payload =
                |packet: &[u8]| packet[if packet[3] & 0x20 == 0 { 4 } else { 5 + usize::from(packet[4]) }..].to_vec();
            assert_eq!(
                (out.len() % PACKET_BYTES, &out.chunks(PACKET_BYTES).flat_map(payload).collect::<Vec<_>>()[24..]),
                (0, &*nal)
            );
        }
    }
}
