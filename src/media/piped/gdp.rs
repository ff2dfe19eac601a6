//! The GStreamer Data Protocol (GDP). Each packet has a fixed-size header, followed by a buffer, the caps that describe
//! the next buffers, or an event.

use std::io::{self, Read};

use super::{garbled, read_bytes};
use crate::base::error::{Error, Result};
use crate::media::codec::VideoPacket;
use crate::media::frame::{Colour, Layout, Matrix, PixelFormat, Plane, Range, Siting, Size};
use crate::media::video::VideoCodec;

const HEADER_BYTES: usize = 62;
const VERSION: u8 = 1;
const PAYLOAD_BUFFER: u16 = 1;
const PAYLOAD_CAPS: u16 = 2;
/// An event's payload type is 64 more than its type in GStreamer.
const PAYLOAD_STREAM_START: u16 = 64 + 10254;
const PAYLOAD_SEGMENT: u16 = 64 + 17934;
/// A timestamp with this value is unknown.
const NO_TIME: u64 = u64::MAX;

pub enum GdpPacket {
    /// A buffer, whose `len` bytes come next in the input. Its timestamp is in nanoseconds.
    Buffer {
        len: usize,
        pts: Option<u64>,
    },
    Caps(Caps),
    /// An event, such as the stream's tags, as text.
    Event(String),
}

/// Reads the next packet. The end of the input is reported as `UnexpectedEof`.
pub fn read_packet(input: &mut impl Read) -> io::Result<GdpPacket> {
    let mut header = [0; HEADER_BYTES];
    input.read_exact(&mut header)?;
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let (kind, len, pts) = (number(&header[4..6]) as u16, number(&header[6..10]) as usize, number(&header[10..18]));
    let mut text = || read_bytes(input, len).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match kind {
        _ if header[0] != VERSION => Err(garbled("nothing else may write to descriptor 3")),
        PAYLOAD_BUFFER => Ok(GdpPacket::Buffer { len, pts: Some(pts).filter(|pts| *pts != NO_TIME) }),
        PAYLOAD_CAPS => text().map(|text| GdpPacket::Caps(Caps(text))),
        _ => text().map(GdpPacket::Event),
    }
}

fn header(kind: u16, len: usize, pts: u64) -> Vec<u8> {
    let mut header =
        [&[VERSION, 0, 0, 0][..], &kind.to_be_bytes(), &(len as u32).to_be_bytes(), &pts.to_be_bytes()].concat();
    // The duration and the two offsets are unknown. So is the decoding time, which follows two bytes of flags.
    header.extend([[0xff; 24].as_slice(), &[0; 2], &[0xff; 8]].concat());
    header.resize(HEADER_BYTES, 0);
    header
}

/// Returns the packets that begin a stream of whole pictures in Annex B, whose timestamps are in nanoseconds.
pub fn stream_header(codec: VideoCodec) -> Vec<u8> {
    let name = if codec == VideoCodec::H264 { "h264" } else { "h265" };
    let caps = format!("video/x-{name}, stream-format=(string)byte-stream, alignment=(string)au");
    let start = "GstEventStreamStart, stream-id=(string)warpline, flags=(GstStreamFlags)GST_STREAM_FLAG_NONE;";
    let zeros = ["base", "offset", "start", "time", "position"].map(|field| format!("{field}=(guint64)0")).join(", ");
    let segment = format!(
        "GstEventSegment, segment=(GstSegment)\"GstSegment, flags=(GstSegmentFlags)GST_SEGMENT_FLAG_NONE, \
         rate=(double)1, applied-rate=(double)1, format=(GstFormat)time, {zeros}, \
         stop=(guint64){NO_TIME}, duration=(guint64){NO_TIME};\";"
    );
    let packets = [(PAYLOAD_STREAM_START, start), (PAYLOAD_CAPS, &caps), (PAYLOAD_SEGMENT, &segment)];
    packets.map(|(kind, text)| [&header(kind, text.len() + 1, NO_TIME), text.as_bytes(), &[0]].concat()).concat()
}

pub fn packet_header(packet: &VideoPacket) -> Vec<u8> {
    header(PAYLOAD_BUFFER, packet.data.len(), packet.pts.saturating_mul(1000))
}

/// The description of a stream, such as `video/x-raw, format=(string)I420, width=(int)64, ...`.
#[derive(Clone, Debug, Default)]
pub struct Caps(String);

impl Caps {
    pub fn media_type(&self) -> &str {
        self.0.split([',', ';', '\0']).next().unwrap_or_default()
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        let value = self.0.split(", ").find_map(|pair| pair.strip_prefix(name)?.strip_prefix("=("))?;
        Some(value.split_once(')')?.1.trim_matches(['"', ';', '\0']))
    }

    /// Returns the value of a field such as `framerate`, unless it is zero.
    pub fn fraction(&self, name: &str) -> Option<f64> {
        let term = |text: &str| text.parse::<u32>().ok().filter(|&term| term > 0).map(f64::from);
        let (numerator, denominator) = self.field(name)?.split_once('/')?;
        Some(term(numerator)? / term(denominator)?)
    }

    /// Returns whether the transfer function is HLG or PQ.
    pub fn is_hdr(&self) -> bool {
        let is_hdr = |name: &str| name.starts_with("bt2100") || matches!(name.split(':').nth(2), Some("14" | "15"));
        self.field("colorimetry").is_some_and(is_hdr)
    }

    /// Returns the layout of raw frames.
    pub fn layout(&self) -> Result<Layout> {
        let field = |name| self.field(name);
        let side = |name| field(name).and_then(|text| text.parse().ok()).unwrap_or(0);
        let size = Size::checked(side("width"), side("height")).map_err(|error| Error::failed(error.to_string()))?;
        let (width, rows) = (size.width as usize, (size.height as usize).next_multiple_of(2));
        let luma = Plane { offset: 0, stride: width.next_multiple_of(4) };
        let (offset, stride) = (luma.stride * rows, width.div_ceil(2).next_multiple_of(4));
        let layout = match field("format") {
            Some("NV12") => Layout::with_planes(PixelFormat::Nv12, size, &[luma, Plane { offset, ..luma }]),
            Some("GRAY8") => Layout::with_planes(PixelFormat::Grey, size, &[luma]),
            Some("I420") => {
                let planes = [luma, Plane { offset, stride }, Plane { offset: offset + stride * rows / 2, stride }];
                Layout::with_planes(PixelFormat::Yuv420, size, &planes)
            }
            _ => Err(Error::failed("GStreamer sends a format that was not asked for")),
        }?;
        // The colorimetry is either a name, or `range:matrix:transfer:primaries` as GStreamer's enum values.
        let colour = match field("colorimetry").unwrap_or("bt601").split(':').collect::<Vec<_>>()[..] {
            [range, matrix, ..] => Colour::Ycc(
                if ["3", "5", "6"].contains(&matrix) { Matrix::Bt709 } else { Matrix::Bt601 },
                if range == "1" { Range::Full } else { Range::Limited },
            ),
            _ if layout.format == PixelFormat::Grey => Colour::JFIF,
            ["bt601"] => Colour::VIDEO,
            _ => Colour::Ycc(Matrix::Bt709, Range::Limited),
        };
        let siting = match field("chroma-site") {
            Some("mpeg2") => Siting::Left,
            Some("cosited" | "dv") => Siting::TopLeft,
            _ => Siting::Centre,
        };
        Ok(layout.with_colour(colour).with_siting(siting))
    }
}
