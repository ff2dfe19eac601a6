//! The two codecs, the kinds of their NAL units, and the two ways in which containers frame those.

use std::fmt;

use mp4_atom::{Atom, Avcc, Hvcc};

use crate::base::error::{Error, Result};

/// These bytes come before each NAL unit in an Annex B stream.
pub const START_CODE: [u8; 3] = [0, 0, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoCodec {
    H264,
    H265,
}

/// The role of a NAL unit, in terms that both codecs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NalKind {
    Vps,
    Sps,
    Pps,
    /// Supplemental information that comes before a picture's slices.
    Sei,
    Delimiter,
    Slice,
    Other,
}

impl VideoCodec {
    /// Returns the length of a NAL unit's header, in bytes.
    pub(super) fn header_len(self) -> usize {
        if self == Self::H264 { 1 } else { 2 }
    }

    pub(super) fn nal_type(self, nal: &[u8]) -> u8 {
        let first = nal.first().copied().unwrap_or_default();
        if self == Self::H264 { first & 0x1f } else { first >> 1 & 0x3f }
    }

    pub(super) fn kind(self, nal: &[u8]) -> NalKind {
        let is_base_layer =
            self == Self::H264 || matches!(nal, [first, second, ..] if first & 1 == 0 && second >> 3 == 0);
        match (self, self.nal_type(nal)) {
            _ if !is_base_layer || nal.len() <= self.header_len() => NalKind::Other,
            (Self::H264, 1 | 2 | 5) | (Self::H265, 0..=9 | 16..=21) => NalKind::Slice,
            (Self::H265, 32) => NalKind::Vps,
            (Self::H264, 7) | (Self::H265, 33) => NalKind::Sps,
            (Self::H264, 8) | (Self::H265, 34) => NalKind::Pps,
            (Self::H264, 6) | (Self::H265, 39) => NalKind::Sei,
            (Self::H264, 9) | (Self::H265, 35) => NalKind::Delimiter,
            _ => NalKind::Other,
        }
    }

    /// Returns whether a slice is the first of its picture. In both codecs, the first bit after the header says so.
    pub(super) fn is_first_slice(self, slice: &[u8]) -> bool {
        slice.get(self.header_len()).is_some_and(|byte| byte & 0x80 != 0)
    }

    /// Recognises the parameter set with which each codec's streams begin: H.264's SPS, or H.265's VPS. Neither is a
    /// valid NAL unit of the other codec.
    pub fn of_first_parameter_set(nal: &[u8]) -> Option<Self> {
        match nal {
            [0x40, 0x01, ..] => Some(Self::H265),
            [0x27 | 0x47 | 0x67, 44 | 66 | 77 | 88 | 100 | 110 | 122 | 244, ..] => Some(Self::H264),
            _ => None,
        }
    }
}

impl fmt::Display for VideoCodec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::H264 { "H.264" } else { "H.265" })
    }
}

/// Splits Annex B data into its NAL units, without their start codes.
pub fn nal_units(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts = memchr::memmem::find_iter(data, &START_CODE).peekable();
    let units = std::iter::from_fn(move || {
        let start = starts.next()? + START_CODE.len();
        let nal = &data[start..starts.peek().copied().unwrap_or(data.len())];
        // No NAL unit ends in a zero, so those belong to the next start code.
        Some(&nal[..nal.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)])
    });
    units.filter(|nal| !nal.is_empty())
}

/// Appends a NAL unit to Annex B data.
pub fn push_nal(data: &mut Vec<u8>, nal: &[u8]) {
    data.push(0);
    data.extend(START_CODE);
    data.extend_from_slice(nal);
}

/// How a container frames a track's NAL units, and the parameter sets that it keeps outside the track.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NalFraming {
    /// The size of the length before each NAL unit, or `None` if they have start codes.
    length_bytes: Option<usize>,
    /// The parameter sets, in Annex B.
    pub parameter_sets: Vec<u8>,
}

impl NalFraming {
    /// Reads a codec's private data, which is an `avcC` or `hvcC` record, Annex B parameter sets, or empty.
    pub fn parse(codec: VideoCodec, mut data: &[u8]) -> Result<Self> {
        if data.first() != Some(&1) {
            return Ok(Self { length_bytes: None, parameter_sets: data.to_vec() });
        }
        let framing = match codec {
            VideoCodec::H264 => Avcc::decode_body(&mut data).map(|record| Self::of_avcc(&record)),
            VideoCodec::H265 => Hvcc::decode_body(&mut data).map(|record| Self::of_hvcc(&record)),
        };
        framing.map_err(|error| Error::failed(format!("its {codec} configuration cannot be read: {error}")))
    }

    pub fn of_avcc(record: &Avcc) -> Self {
        Self::with_lengths(
            record.length_size,
            record.sequence_parameter_sets.iter().chain(&record.picture_parameter_sets),
        )
    }

    pub fn of_hvcc(record: &Hvcc) -> Self {
        Self::with_lengths(record.length_size_minus_one + 1, record.arrays.iter().flat_map(|array| &array.nalus))
    }

    fn with_lengths<'a>(length_bytes: u8, sets: impl Iterator<Item = &'a Vec<u8>>) -> Self {
        let mut parameter_sets = Vec::new();
        sets.for_each(|nal| push_nal(&mut parameter_sets, nal));
        Self { length_bytes: Some(usize::from(length_bytes).clamp(1, 4)), parameter_sets }
    }

    /// Converts one of the container's samples to Annex B.
    pub fn to_annex_b(&self, sample: Vec<u8>) -> Result<Vec<u8>> {
        let Some(length_bytes) = self.length_bytes else { return Ok(sample) };
        let (mut data, mut rest) = (Vec::with_capacity(sample.len()), &sample[..]);
        while let Some((length, after)) = rest.split_at_checked(length_bytes) {
            let len = length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
            let damaged = || Error::failed("a NAL unit is longer than the packet that holds it");
            let (nal, after) = after.split_at_checked(len).ok_or_else(damaged)?;
            if !nal.is_empty() {
                push_nal(&mut data, nal);
            }
            rest = after;
        }
        if data.is_empty() && !sample.is_empty() { Err(Error::failed("a packet holds only zeros")) } else { Ok(data) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_framings_give_the_same_nal_units() {
        let framing = NalFraming::parse(VideoCodec::H264, b"\x01\x42\0\x0a\xfd\xe1\0\x02\x67s\x01\0\x02\x68p").unwrap();
        assert!(nal_units(&framing.parameter_sets).eq([b"\x67s", b"\x68p"]));
        let converted = framing.to_annex_b(b"\0\x02\x06e\0\0\0\x02\x65i".to_vec()).unwrap();
        assert!(nal_units(&converted).eq(nal_units(b"junk\0\0\x01\x06e\0\0\0\0\x01\0\0\x01\x65i\0")));
        assert!(framing.to_annex_b(b"\0\x03\x65i".to_vec()).is_err());
        assert!(framing.to_annex_b(vec![0; 9]).is_err());
    }
}
