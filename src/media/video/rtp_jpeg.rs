//! Rebuilds JPEG files from RTP (RFC 2435), with ONVIF's header extension for sides of more than 2040 pixels.

use super::rtp::{RtpPayload, packet_loss};
use crate::base::error::{Error, Result};
use crate::media::jpeg::header::{segment, write_huffman_tables};
use crate::media::jpeg::parse::marker;
use crate::media::jpeg::tables::{ZIGZAG, quantisers};

/// ONVIF marks its header extension with the JPEG start marker.
const ONVIF_EXTENSION: [u8; 2] = [0xff, marker::START];
/// Types from this one on have a header for restart markers.
const FIRST_RESTART_TYPE: u8 = 64;
/// Qualities from this one on have their quantisation tables in the packet.
const FIRST_EXPLICIT_QUALITY: u8 = 128;

#[derive(Default)]
pub struct JpegDepacketizer {
    /// The file so far and the length of its headers, or `None` while the start of a picture is awaited.
    file: Option<(Vec<u8>, usize)>,
    /// The latest quantisation tables, each after its DQT id byte. A camera need not repeat them.
    tables: Vec<u8>,
}

impl JpegDepacketizer {
    /// Takes a packet, whose whole bytes are `raw`. Returns the file or its loss once that is known.
    pub fn push(&mut self, packet: RtpPayload, raw: &[u8]) -> Option<Result<Vec<u8>>> {
        let was_lost = packet.follows_loss;
        self.file.take_if(|_| was_lost);
        if self.append(packet.data, raw).is_none() {
            let was_started = self.file.take().is_some();
            return (was_lost || was_started).then(|| Err(packet_loss()));
        }
        if !packet.is_marked {
            return was_lost.then(|| Err(packet_loss()));
        }
        let (mut file, _) = self.file.take()?;
        if file.is_empty() {
            return Some(Err(Error::failed("the camera sends a kind of JPEG that RFC 2435 does not define")));
        }
        if !file.ends_with(&[0xff, marker::END]) {
            file.extend([0xff, marker::END]);
        }
        Some(Ok(file))
    }

    /// Returns `None` if the payload is damaged, or does not continue the file.
    fn append(&mut self, payload: &[u8], raw: &[u8]) -> Option<()> {
        let (&[_, o0, o1, o2, kind, quality, width, height], mut data) = payload.split_first_chunk()?;
        let mut restart_interval = [0, 0];
        if kind >= FIRST_RESTART_TYPE {
            let (&[high, low, _, _], rest) = data.split_first_chunk()?;
            (restart_interval, data) = ([high, low], rest);
        }
        let offset = u32::from_be_bytes([0, o0, o1, o2]) as usize;
        if offset == 0 {
            data = self.read_tables(quality, data)?;
            let size = [height, width].map(|blocks| (u16::from(blocks) * 8).to_be_bytes()).concat();
            let headers =
                self.headers(kind % FIRST_RESTART_TYPE, extended_size(raw).unwrap_or(&size), restart_interval);
            let headers = headers.unwrap_or_default();
            self.file = Some((headers.clone(), headers.len()));
        }
        let (file, header_len) = self.file.as_mut()?;
        if *header_len > 0 {
            (file.len() - *header_len == offset).then(|| file.extend_from_slice(data))?;
        }
        Some(())
    }

    /// Updates the quantisation tables from a picture's first packet, and returns the data after them.
    fn read_tables<'a>(&mut self, quality: u8, data: &'a [u8]) -> Option<&'a [u8]> {
        if quality < FIRST_EXPLICIT_QUALITY {
            let tables = quantisers(quality.clamp(1, 99)).map(|table| ZIGZAG.map(|index| table[usize::from(index)]));
            self.tables = [&[0][..], &tables[0], &[1], &tables[1]].concat();
            return Some(data);
        }
        let (&[_, precisions, high, low], rest) = data.split_first_chunk()?;
        let (mut given, rest) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        if !given.is_empty() {
            self.tables.clear();
            for id in 0..2 {
                let is_wide = precisions >> id & 1;
                let (table, others) = given.split_at_checked(64 << is_wide)?;
                self.tables.push(is_wide << 4 | id);
                self.tables.extend_from_slice(table);
                // A camera that sends one table means it for chroma too.
                given = if others.is_empty() { given } else { others };
            }
        }
        Some(rest)
    }

    /// Returns everything before the scan's data, or `None` for an unknown type. `size` is the height and the width.
    fn headers(&self, kind: u8, size: &[u8], restart_interval: [u8; 2]) -> Option<Vec<u8>> {
        let luma_sampling = *[0x21, 0x22].get(usize::from(kind))?;
        let mut file = vec![0xff, marker::START];
        segment(&mut file, marker::QUANTISERS, |out| out.extend(&self.tables));
        let components = [3, 1, luma_sampling, 0, 2, 0x11, 1, 3, 0x11, 1];
        segment(&mut file, marker::BASELINE, |out| out.extend([&[8], size, &components].concat()));
        write_huffman_tables(&mut file);
        segment(&mut file, marker::RESTART_INTERVAL, |out| out.extend(restart_interval));
        segment(&mut file, marker::SCAN, |out| out.extend([3, 1, 0x00, 2, 0x11, 3, 0x11, 0, 63, 0]));
        Some(file)
    }
}

/// Returns the height and the width from the frame header in an RTP packet's ONVIF extension, if it has one.
fn extended_size(raw: &[u8]) -> Option<&[u8]> {
    let flags = *raw.first().filter(|flags| *flags & 0x10 != 0)?;
    // The extension follows the fixed header and the list of contributing sources.
    let extension = raw.get(12 + 4 * usize::from(flags & 0xf)..)?.strip_prefix(&ONVIF_EXTENSION)?;
    let (words, rest) = extension.split_first_chunk()?;
    let mut segments = rest.get(..4 * usize::from(u16::from_be_bytes(*words)))?;
    loop {
        segments = match segments {
            [0xff, marker::BASELINE, _, _, _precision, rest @ ..] => return rest.get(..4),
            [0xff, 0xff, ..] => &segments[1..],
            [0xff, _, high, low, ..] => segments.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..)?,
            _ => return None,
        };
    }
}
