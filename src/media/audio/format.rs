//! The kinds of sound that outputs can carry, and one packet of it.

use std::fmt;

use bytes::Bytes;
use h264_reader::rbsp::{BitRead, BitReader};

/// The sample rates that AAC's headers name by their index.
const AAC_RATES: [u32; 13] = [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
pub const AAC_FRAME_SAMPLES: u32 = 1024;
pub const ADTS_HEADER_BYTES: usize = 7;
/// An ADTS header has 13 bits for a frame's length.
const MAX_ADTS_BYTES: usize = (1 << 13) - 1;
const LOW_COMPLEXITY: u8 = 2;
/// The object types of HE-AAC, whose configuration goes on to name the core codec's type.
const HIGH_EFFICIENCY: [u8; 2] = [5, 29];

/// An AAC stream that ADTS can describe, as MPEG-TS requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AacConfig {
    object_type: u8,
    rate_index: u8,
    channel_layout: u8,
}

impl AacConfig {
    /// Reads an AudioSpecificConfig (ISO 14496-3, 1.6.2.1). HE-AAC is described by its core, as in ADTS, and decoders
    /// find the rest in the frames.
    pub fn parse(config: &[u8]) -> Option<Self> {
        let mut fields = BitReader::new(config);
        let mut read = |bits| fields.read::<u8>(bits, "field").ok();
        let (mut object_type, rate_index, channel_layout) = (read(5)?, read(4)?, read(4)?);
        if HIGH_EFFICIENCY.contains(&object_type) {
            object_type = read(4).and(read(5))?;
        }
        let has_short_frames = read(1)? == 1;
        let is_known = (1..=4).contains(&object_type) && (1..=7).contains(&channel_layout) && !has_short_frames;
        (is_known && usize::from(rate_index) < AAC_RATES.len()).then_some(Self {
            object_type,
            rate_index,
            channel_layout,
        })
    }

    pub fn low_complexity(sample_rate: u32, channels: u32) -> Option<Self> {
        let rate_index = AAC_RATES.iter().position(|&rate| rate == sample_rate)? as u8;
        let channel_layout = match channels {
            1..=6 => channels as u8,
            8 => 7,
            _ => return None,
        };
        Some(Self { object_type: LOW_COMPLEXITY, rate_index, channel_layout })
    }

    /// Returns the AudioSpecificConfig.
    pub fn to_bytes(self) -> [u8; 2] {
        let [object_type, rate_index, layout] = [self.object_type, self.rate_index, self.channel_layout].map(u16::from);
        (object_type << 11 | rate_index << 7 | layout << 3).to_be_bytes()
    }

    /// Returns the ADTS header for a frame of `len` bytes, or `None` if no AAC frame is that long.
    pub fn adts_header(self, len: usize) -> Option<[u8; ADTS_HEADER_BYTES]> {
        let len = Some(len + ADTS_HEADER_BYTES).filter(|len| *len <= MAX_ADTS_BYTES)? as u64;
        let [object_type, rate_index, layout] = [self.object_type, self.rate_index, self.channel_layout].map(u64::from);
        // The first 16 bits are the sync word and say that there is no CRC. The last 13 say that the bitrate varies.
        let header = 0xfff1 << 40 | (object_type - 1) << 38 | rate_index << 34 | layout << 30 | len << 13 | 0x1ffc;
        header.to_be_bytes()[1..].try_into().ok()
    }

    pub fn format(self) -> AudioFormat {
        let channels = if self.channel_layout == 7 { 8 } else { self.channel_layout.into() };
        AudioFormat { codec: AudioCodec::Aac(self), sample_rate: AAC_RATES[usize::from(self.rate_index)], channels }
    }
}

/// Returns the length of the ADTS frame that starts with `header`, or `None` if that is no ADTS header.
pub fn adts_frame_len(header: &[u8]) -> Option<usize> {
    let &[0xff, sync, _, high, middle, low, _, ..] = header else { return None };
    let len = usize::from(high & 3) << 11 | usize::from(middle) << 3 | usize::from(low >> 5);
    (sync & 0xf6 == 0xf0 && len > ADTS_HEADER_BYTES + 2).then_some(len)
}

/// Removes an AAC frame's ADTS header, if it has one. MPEG-TS and some cameras leave them on.
pub fn without_adts_header(frame: Bytes) -> Bytes {
    if adts_frame_len(&frame) != Some(frame.len()) {
        return frame;
    }
    let has_crc = frame[1] & 1 == 0;
    frame.slice(ADTS_HEADER_BYTES + 2 * usize::from(has_crc)..)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AudioCodec {
    Aac(AacConfig),
    /// G.711 with the A-law, which RTP calls PCMA.
    ALaw,
    /// G.711 with the µ-law, which RTP calls PCMU.
    MuLaw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AudioFormat {
    pub codec: AudioCodec,
    pub sample_rate: u32,
    pub channels: u32,
}

impl AudioFormat {
    /// Describes G.711 sound. It returns `None` for a rate or a number of channels that could not be converted to AAC.
    pub fn g711(codec: AudioCodec, sample_rate: u32, channels: u32) -> Option<Self> {
        AacConfig::low_complexity(sample_rate, channels).map(|_| Self { codec, sample_rate, channels })
    }

    pub fn aac_config(self) -> Option<AacConfig> {
        if let AudioCodec::Aac(config) = self.codec { Some(config) } else { None }
    }
}

impl fmt::Display for AudioFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codec = if self.aac_config().is_some() { "AAC" } else { "G.711" };
        write!(f, "{codec} at {} Hz", self.sample_rate)
    }
}

/// One AAC frame without a header, or a run of G.711 samples.
#[derive(Clone, Debug, PartialEq)]
pub struct AudioPacket {
    pub format: AudioFormat,
    pub data: Bytes,
    /// The time of the first sample in seconds, on the same clock as the frames that it goes with.
    pub time: f64,
}

impl AudioPacket {
    /// Returns the number of samples in each channel.
    pub fn samples(&self) -> u32 {
        if self.format.aac_config().is_some() {
            AAC_FRAME_SAMPLES
        } else {
            self.data.len() as u32 / self.format.channels
        }
    }

    /// Returns the time just after the last sample.
    pub fn end(&self) -> f64 {
        self.time + f64::from(self.samples()) / f64::from(self.format.sample_rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn configurations_and_adts_headers_match_those_of_ffmpeg() {
        let config = AacConfig::parse(&[0x12, 0x10, 0x56, 0xe5, 0]).unwrap();
        assert_eq!((Some(config), config.to_bytes()), (AacConfig::low_complexity(44100, 2), [0x12, 0x10]));
        let header = config.adts_header(364).unwrap();
        assert_eq!(header, [0xff, 0xf1, 0x50, 0x80, 0x2e, 0x7f, 0xfc]);
        assert_eq!(without_adts_header([&header[..], &[1; 364]].concat().into()), [1; 364][..]);
        // This is HE-AAC at 44.1 kHz, whose core runs at half that rate.
        assert_eq!(AacConfig::parse(&[0x2b, 0x92, 0x08, 0]), AacConfig::low_complexity(22050, 2));
    }
}
