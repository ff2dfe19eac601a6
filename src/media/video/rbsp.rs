//! Reads the fields of a NAL unit. Every method returns `None` once the data has run out.

use h264_reader::rbsp::{BitRead, BitReader, ByteReader};

use super::nal::VideoCodec;

/// The crate wants a name for each field, for error messages that we do not show.
const FIELD: &str = "field";

pub struct FieldReader<'a>(BitReader<ByteReader<&'a [u8]>>);

impl<'a> FieldReader<'a> {
    /// Starts after the NAL unit's header. Emulation prevention bytes are skipped.
    pub fn new(codec: VideoCodec, nal: &'a [u8]) -> Self {
        Self(BitReader::new(ByteReader::without_skip(nal.get(codec.header_len()..).unwrap_or_default())))
    }

    /// Reads up to 32 bits.
    pub fn bits(&mut self, count: u32) -> Option<u32> {
        self.0.read(count, FIELD).ok()
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.0.read_bool(FIELD).ok()
    }

    /// Reads an unsigned Exp-Golomb code, which the standards call `ue(v)`.
    pub fn ue(&mut self) -> Option<u32> {
        self.0.read_ue(FIELD).ok()
    }

    pub fn skip_bits(&mut self, count: u32) -> Option<()> {
        self.0.skip(count, FIELD).ok()
    }

    /// Skips Exp-Golomb codes, which may be signed or unsigned.
    pub fn skip_codes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.ue().map(drop))
    }
}
