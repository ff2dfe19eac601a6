//! Writes fragmented MP4 with an H.264 track and perhaps an AAC one (ISO 14496-12). A file plays up to its last whole
//! fragment.
//!
//! A file is a header and then fragments, each an index (`moof`) and its samples (`mdat`).

use std::time::{Duration, SystemTime};

use bytes::Bytes;

pub use super::mp4_header::SECONDS_1904_TO_1970;
use super::mp4_header::{Movie, SOUND_TRACK, VIDEO_TRACK, header};
use super::{AccessUnit, CLOCK, FrameMeta, PPS, SPS, nal_type, ticks};
use crate::media::audio::{AacConfig, AudioPacket};

/// A fragment ends after one second, which bounds what a power cut can lose.
const MAX_FRAGMENT_TICKS: u64 = CLOCK as u64;
/// A fragment also ends at this size, which keeps a box's size well within its 32 bits.
const MAX_FRAGMENT_BYTES: usize = 64 << 20;
/// The flags of a sample that depends on no other.
const KEYFRAME: u32 = 0x0200_0000;
/// The flags of a sample that depends on others, and at which decoding cannot start.
const DELTA_FRAME: u32 = 0x0101_0000;
/// With this `tfhd` flag, offsets count from the fragment's start, so a fragment is valid anywhere in a file.
const DEFAULT_BASE_IS_MOOF: u32 = 0x2_0000;
/// These `trun` flags announce a data offset, and a duration, a size and flags for each sample.
const TRUN_FIELDS: u32 = 0x701;
/// Version 1 of `tfdt` has a time of 64 bits.
const VERSION_1: u32 = 1 << 24;

/// A picture or a frame of sound that waits for its fragment to end.
struct PendingSample {
    /// The sample's timestamp, in its track's ticks.
    tick: u64,
    len: u32,
    is_key: bool,
}

/// One track's part of the open fragment.
#[derive(Default)]
struct PendingTrack {
    samples: Vec<PendingSample>,
    data: Vec<u8>,
}

impl PendingTrack {
    /// Returns the length of the track's `traf` box, which an empty track does not have.
    fn index_len(&self) -> u32 {
        if self.samples.is_empty() { 0 } else { 64 + 12 * self.samples.len() as u32 }
    }

    /// Appends the `traf` box. The last sample lasts until the tick `end`, and the data lies at `offset` in the fragment.
    fn write_index(&self, track: u32, end: u64, offset: u32, out: &mut Vec<u8>) {
        let Some(first) = self.samples.first() else { return };
        // `traf` encloses the boxes after it.
        write_box(self.index_len(), b"traf", &[], out);
        write_box(16, b"tfhd", &[DEFAULT_BASE_IS_MOOF, track], out);
        write_box(20, b"tfdt", &[VERSION_1, (first.tick >> 32) as u32, first.tick as u32], out);
        write_box(self.index_len() - 44, b"trun", &[TRUN_FIELDS, self.samples.len() as u32, offset], out);
        let ends = self.samples.iter().skip(1).map(|sample| sample.tick).chain([end]);
        let row = |(sample, end): (&PendingSample, u64)| {
            let duration = end.saturating_sub(sample.tick).clamp(1, i32::MAX as u64) as u32;
            [duration, sample.len, if sample.is_key { KEYFRAME } else { DELTA_FRAME }]
        };
        out.extend(self.samples.iter().zip(ends).flat_map(row).flat_map(u32::to_be_bytes));
    }
}

/// Appends a box's size, its type and its first words.
fn write_box(len: u32, kind: &[u8; 4], words: &[u32], out: &mut Vec<u8>) {
    out.extend([len, u32::from_be_bytes(*kind)].iter().chain(words).flat_map(|word| word.to_be_bytes()));
}

/// Collects samples into fragments. A fragment ends before each keyframe, and when it reaches its limits.
#[derive(Default)]
pub struct Mp4Muxer {
    sound_config: Option<AacConfig>,
    date: Option<SystemTime>,
    /// The first picture, whose timestamp becomes time zero in the file.
    first: Option<FrameMeta>,
    header: Vec<u8>,
    /// The first picture's SPS and PPS, which the header holds.
    parameter_sets: Vec<Bytes>,
    /// A picture has brought other parameter sets, so from then on every keyframe carries its own. ISO 14496-15
    /// allows that only in `avc3` tracks, but the header has been written by then, and fewer players take `avc3`.
    repeats_sets: bool,
    video: PendingTrack,
    sound: PendingTrack,
    /// The number of sound samples before the first picture, which the header's edit list hides.
    sound_lead: u32,
    /// The tick at which the sound so far ends.
    sound_end: u64,
    /// One frame period in ticks. It is the duration of a picture whose successor is not known.
    period: u64,
    fragments: u32,
}

impl Mp4Muxer {
    /// Makes a file with a track for sound of this kind, and with the date of its first picture.
    pub fn new(sound_config: Option<AacConfig>, date: Option<SystemTime>) -> Self {
        Self { sound_config, date, ..Self::default() }
    }

    /// Returns the bytes that a file starts with. They are empty until the first fragment has been written.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// Buffers the picture. If it starts a new fragment, the finished one is appended to `out`.
    pub fn write(&mut self, unit: &AccessUnit, out: &mut Vec<u8>) {
        let is_set = |nal: &Bytes| [SPS, PPS].contains(&nal_type(nal));
        let sets = || unit.nals.iter().filter(|nal| is_set(nal));
        if self.first.is_none() {
            self.parameter_sets = sets().cloned().collect();
        }
        self.repeats_sets |= sets().next().is_some() && sets().ne(&self.parameter_sets);
        let tick = ticks(unit.meta.time.saturating_sub(self.first.get_or_insert(unit.meta).time));
        let is_full = |first: &PendingSample| {
            tick >= first.tick + MAX_FRAGMENT_TICKS || self.video.data.len() > MAX_FRAGMENT_BYTES
        };
        if unit.is_key || self.video.samples.first().is_some_and(is_full) {
            self.end_fragment(tick, out);
        }
        let PendingTrack { samples, data } = &mut self.video;
        let before = data.len();
        for nal in unit.nals.iter().filter(|nal| self.repeats_sets || !is_set(nal)) {
            data.extend((nal.len() as u32).to_be_bytes());
            data.extend_from_slice(nal);
        }
        samples.push(PendingSample { tick, len: (data.len() - before) as u32, is_key: unit.is_key });
        self.period = (f64::from(CLOCK) / unit.meta.fps).round() as u64;
    }

    /// Buffers a frame of sound, whose time is on the pictures' clock. It must follow the first picture in the calls.
    pub fn write_sound(&mut self, packet: &AudioPacket) {
        let Some(first) = self.first else { return };
        let position = ((packet.time - first.time.as_secs_f64()) * f64::from(packet.format.sample_rate)).round() as i64;
        if self.header.is_empty() && self.sound.samples.is_empty() {
            self.sound_lead = (-position).max(0) as u32;
        }
        let tick = (position + i64::from(self.sound_lead)).max(0) as u64;
        // Rounding must not put a gap of one sample between frames that follow each other.
        let tick = if tick.abs_diff(self.sound_end) <= 1 { self.sound_end } else { tick };
        self.sound.samples.push(PendingSample { tick, len: packet.data.len() as u32, is_key: true });
        self.sound.data.extend_from_slice(&packet.data);
        self.sound_end = tick + u64::from(packet.samples());
    }

    /// Appends the buffered samples as a fragment. The last picture is shown `until` a timestamp, or else for one period.
    pub fn flush(&mut self, until: Option<Duration>, out: &mut Vec<u8>) {
        let usual = self.video.samples.last().map_or(0, |last| last.tick.saturating_add(self.period));
        self.end_fragment(
            until.zip(self.first).map_or(usual, |(until, first)| ticks(until.saturating_sub(first.time))),
            out,
        );
    }

    /// Drops the buffered samples.
    pub fn discard(&mut self) {
        for PendingTrack { samples, data } in [&mut self.video, &mut self.sound] {
            samples.clear();
            data.clear();
        }
    }

    /// Appends the buffered samples as a fragment whose pictures last until the tick `end`. After the first fragment, it
    /// allocates nothing.
    fn end_fragment(&mut self, end: u64, out: &mut Vec<u8>) {
        let (Self { video, sound, .. }, Some(first)) = (&*self, self.first) else { return };
        if video.samples.is_empty() && sound.samples.is_empty() {
            return;
        }
        let index_len = 24 + video.index_len() + sound.index_len();
        // `moof` encloses everything up to `mdat`.
        write_box(index_len, b"moof", &[], out);
        write_box(16, b"mfhd", &[0, self.fragments.wrapping_add(1)], out);
        video.write_index(VIDEO_TRACK, end, index_len + 8, out);
        sound.write_index(SOUND_TRACK, self.sound_end, index_len + 8 + video.data.len() as u32, out);
        write_box((video.data.len() + sound.data.len()) as u32 + 8, b"mdat", &[], out);
        out.extend_from_slice(&video.data);
        out.extend_from_slice(&sound.data);
        if self.header.is_empty() {
            let sound = self.sound_config.map(|config| (config, self.sound_lead));
            self.header =
                header(Movie { size: first.size, parameter_sets: &self.parameter_sets, sound, date: self.date });
        }
        self.fragments = self.fragments.wrapping_add(1);
        self.discard();
    }
}
