//! Builds the `ftyp` and `moov` boxes with which a fragmented MP4 file begins (ISO 14496-12, -14 and -15).
//!
//! Most boxes are written here as 32-bit words, of which the first holds the box's version and flags.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use super::{CLOCK, PPS, SPS, nal_type};
use crate::media::audio::AacConfig;
use crate::media::frame::Size;

/// MP4 counts dates from 1904, and Unix from 1970.
pub const SECONDS_1904_TO_1970: u64 = 2_082_844_800;
pub const VIDEO_TRACK: u32 = 1;
pub const SOUND_TRACK: u32 = 2;
/// The number 1 in 16.16 fixed point.
const FIXED_ONE: u32 = 0x1_0000;
const IDENTITY_MATRIX: [u32; 9] = [FIXED_ONE, 0, 0, 0, FIXED_ONE, 0, 0, 0, 0x4000_0000];
/// A volume of 1 in 8.8 fixed point, in the upper half of a word.
const FULL_VOLUME: u32 = 0x0100_0000;
const UNDETERMINED_LANGUAGE: u32 = 0x55c4_0000;

/// What the header says about a file.
pub struct Movie<'a> {
    pub size: Size,
    pub parameter_sets: &'a [Bytes],
    /// The sound's configuration, and the number of its samples that come before the first picture.
    pub sound: Option<(AacConfig, u32)>,
    pub date: Option<SystemTime>,
}

/// Returns a box: its size, its type, and then `parts`.
fn mp4_box(kind: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 8).to_be_bytes(), kind, &*body].concat()
}

fn be_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_be_bytes()).collect()
}

/// Returns a box that holds only 32-bit words.
fn word_box(kind: &[u8; 4], words: &[u32]) -> Vec<u8> {
    mp4_box(kind, &[&be_bytes(words)])
}

/// Returns the boxes that come before the first fragment. They describe the tracks, and list no samples.
pub fn header(Movie { size, parameter_sets, sound, date }: Movie) -> Vec<u8> {
    let since_1970 = date.and_then(|date| date.duration_since(UNIX_EPOCH).ok());
    let date = since_1970.and_then(|since| u32::try_from(since.as_secs() + SECONDS_1904_TO_1970).ok()).unwrap_or(0);
    let video = media(CLOCK, b"vide", &word_box(b"vmhd", &[1, 0, 0]), &video_entry(size, parameter_sets));
    let mut tracks = mp4_box(b"trak", &[&track_header(VIDEO_TRACK, 0, size), &video]);
    if let Some((config, lead)) = sound {
        // The one edit has no set length, and starts where the first picture does.
        let edit =
            if lead > 0 { mp4_box(b"edts", &[&word_box(b"elst", &[0, 1, 0, lead, FIXED_ONE])]) } else { Vec::new() };
        let sound = media(config.format().sample_rate, b"soun", &word_box(b"smhd", &[0, 0]), &sound_entry(config));
        tracks.extend(mp4_box(b"trak", &[&track_header(SOUND_TRACK, FULL_VOLUME, Size::new(0, 0)), &edit, &sound]));
    }
    let last_track = if sound.is_some() { SOUND_TRACK } else { VIDEO_TRACK };
    let defaults: Vec<_> = (VIDEO_TRACK..=last_track).flat_map(|id| word_box(b"trex", &[0, id, 1, 0, 0, 0])).collect();
    // After the version and two dates come the time scale, the duration, the speed and the volume.
    let movie =
        [&[0, date, date, CLOCK, 0, FIXED_ONE, FULL_VOLUME, 0, 0][..], &IDENTITY_MATRIX, &[0; 6], &[last_track + 1]];
    let movie = mp4_box(b"moov", &[&word_box(b"mvhd", &movie.concat()), &tracks, &mp4_box(b"mvex", &[&defaults])]);
    [mp4_box(b"ftyp", &[b"iso5\0\0\x02\0iso5iso6mp41"]), movie].concat()
}

fn track_header(id: u32, volume: u32, size: Size) -> Vec<u8> {
    // The flags 3 mean that the track is enabled and part of the movie. Its size is in 16.16 fixed point.
    let words = [&[3, 0, 0, id, 0, 0, 0, 0, 0, volume][..], &IDENTITY_MATRIX, &[size.width << 16, size.height << 16]];
    word_box(b"tkhd", &words.concat())
}

/// Returns a track's `mdia` box.
fn media(time_scale: u32, handler: &[u8; 4], media_header: &[u8], sample_entry: &[u8]) -> Vec<u8> {
    let no_samples =
        [(b"stts", 2), (b"stsc", 2), (b"stsz", 3), (b"stco", 2)].map(|(kind, words)| word_box(kind, &[0; 3][..words]));
    let samples = mp4_box(b"stbl", &[&mp4_box(b"stsd", &[&be_bytes(&[0, 1]), sample_entry]), &no_samples.concat()]);
    let in_this_file = mp4_box(b"dinf", &[&mp4_box(b"dref", &[&be_bytes(&[0, 1]), &word_box(b"url ", &[1])])]);
    let boxes = [
        // The words are the version, two dates, the time scale, the duration and the language.
        word_box(b"mdhd", &[0, 0, 0, time_scale, 0, UNDETERMINED_LANGUAGE]),
        mp4_box(b"hdlr", &[&[0; 8], handler, &[0; 12], b"warpline\0"]),
        mp4_box(b"minf", &[media_header, &in_this_file, &samples]),
    ];
    mp4_box(b"mdia", &[&boxes.concat()])
}

/// Returns the `mp4a` box, which describes the AAC stream to a player's decoder.
fn sound_entry(config: AacConfig) -> Vec<u8> {
    let format = config.format();
    // Each descriptor is a tag and a length: the stream, its decoder (MPEG-4 audio), the configuration, and the sync layer.
    let descriptors = [&[3, 25, 0, 0, 0, 4, 17, 0x40, 0x15][..], &[0; 11], &[5, 2], &config.to_bytes(), &[6, 1, 2]];
    // The samples have 16 bits. A rate that does not fit its 16.16 field is left to the configuration.
    let rate = u16::try_from(format.sample_rate).map_or(0, |rate| u32::from(rate) << 16);
    let sound = be_bytes(&[0, 1, 0, 0, format.channels << 16 | 16, 0, rate]);
    mp4_box(b"mp4a", &[&sound, &mp4_box(b"esds", &[&[0; 4], &descriptors.concat()])])
}

/// Returns the `avc1` box, which describes the H.264 stream to a player's decoder.
fn video_entry(size: Size, sets: &[Bytes]) -> Vec<u8> {
    const DPI: u32 = 72 << 16;
    let first = |kind: u8| sets.iter().find(|nal| nal_type(nal) == kind).map_or(&[][..], |nal| nal);
    let (sps, pps) = (first(SPS), first(PPS));
    let (profile, sized) = (sps.get(1..4).unwrap_or(&[0; 3]), |nal: &[u8]| (nal.len() as u16).to_be_bytes());
    // The High profiles also state the chroma format and the bit depths, which for us are 4:2:0 and 8.
    let chroma: &[u8] = if profile[0] >= 100 { &[0xfd, 0xf8, 0xf8, 0] } else { &[] };
    // 0xff says that NAL units have 4-byte lengths, and 0xe1 that one SPS follows.
    let decoder = mp4_box(b"avcC", &[&[1], profile, &[0xff, 0xe1], &sized(sps), sps, &[1], &sized(pps), pps, chroma]);
    let picture = be_bytes(&[0, 1, 0, 0, 0, 0, size.width << 16 | size.height, DPI, DPI, 0]);
    // Each sample holds one frame, the compressor has no name, and the depth is 24 bits.
    mp4_box(b"avc1", &[&picture, &[0, 1], &[0; 32], &[0, 24, 0xff, 0xff], &decoder])
}
