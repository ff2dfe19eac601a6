//! Rebuilds JPEG files from RTP (RFC 2435), with ONVIF's header extension for large pictures and other tables.

use std::ops::Range;

use super::rtp::{RtpPayload, packet_loss};
use crate::base::error::{Error, Result};
use crate::media::jpeg::header::{segment, write_huffman_tables};
use crate::media::jpeg::parse::marker;
use crate::media::jpeg::tables::{ZIGZAG, quantisers};

/// ONVIF marks its header extension with the JPEG start marker.
const ONVIF_EXTENSION: [u8; 2] = [0xff, marker::START];
/// These types are the first 64 with a header for restart markers.
const RESTART_TYPES: Range<u8> = 64..128;
/// Qualities from this one on have their quantisation tables in the packet.
const FIRST_EXPLICIT_QUALITY: u8 = 128;

#[derive(Default)]
pub struct JpegDepacketizer {
    /// The file so far and the length of its headers, or `None` while the start of a picture is awaited.
    file: Option<(Vec<u8>, usize)>,
    /// The latest quantisation tables, each after its DQT id byte. A camera need not repeat these, or the next two.
    quantisers: [Vec<u8>; 4],
    /// The latest Huffman tables from an extension, which replace the standard ones.
    huffman_tables: Vec<u8>,
    /// The body of the latest SOF segment.
    frame: Vec<u8>,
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
        let (mut kind, mut restart_interval) = (kind, [0, 0]);
        if RESTART_TYPES.contains(&kind) {
            let (&[high, low, _, _], rest) = data.split_first_chunk()?;
            (kind, restart_interval, data) = (kind - RESTART_TYPES.start, [high, low], rest);
        }
        let offset = u32::from_be_bytes([0, o0, o1, o2]) as usize;
        if offset == 0 {
            data = self.read_tables(quality, data)?;
            if [width, height] != [0, 0] {
                self.frame = frame_header(kind, [height, width]).unwrap_or_default();
            }
            let headers = self.headers(extension(raw).unwrap_or_default(), restart_interval).unwrap_or_default();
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
        // In ONVIF, quality 0 keeps the tables of the picture before.
        if quality == 0 && !self.quantisers[0].is_empty() {
            return Some(data);
        }
        if quality < FIRST_EXPLICIT_QUALITY {
            for (id, table) in (0..).zip(quantisers(quality.clamp(1, 99))) {
                self.set_quantisers(id, &ZIGZAG.map(|index| table[usize::from(index)]));
            }
            return Some(data);
        }
        let (&[_, precisions, high, low], rest) = data.split_first_chunk()?;
        let (mut given, rest) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        if !given.is_empty() {
            for id in 0..2 {
                let others = self.set_quantisers((precisions >> id & 1) << 4 | id, given)?;
                // A camera that sends one table means it for chroma too.
                given = if others.is_empty() { given } else { others };
            }
        }
        Some(rest)
    }

    /// Keeps the table at the start of `data`, and returns the rest. `id` has its precision and its number, as in DQT.
    fn set_quantisers<'a>(&mut self, id: u8, data: &'a [u8]) -> Option<&'a [u8]> {
        let (table, rest) = data.split_at_checked(if id >> 4 == 0 { 64 } else { 128 })?;
        *self.quantisers.get_mut(usize::from(id & 0xf))? = [&[id], table].concat();
        Some(rest)
    }

    /// Returns everything before the scan's data, or `None` if the frame's header is unknown. Each segment of ONVIF's
    /// `extension` takes the place of what RFC 2435 would derive.
    fn headers(&mut self, mut extension: &[u8], restart_interval: [u8; 2]) -> Option<Vec<u8>> {
        let (mut restart_interval, mut scan, mut huffman_tables) = (&restart_interval[..], None, Vec::new());
        while let Some((code, mut body)) = take_segment(&mut extension) {
            match code {
                marker::QUANTISERS => {
                    while let Some((&id, table)) = body.split_first() {
                        body = self.set_quantisers(id, table)?;
                    }
                }
                marker::HUFFMAN_TABLES => huffman_tables.extend_from_slice(body),
                marker::BASELINE => self.frame = body.to_vec(),
                marker::RESTART_INTERVAL => restart_interval = body,
                marker::SCAN => scan = Some(body.to_vec()),
                _ => {}
            }
        }
        if !huffman_tables.is_empty() {
            self.huffman_tables = huffman_tables;
        }
        let scan = scan.or_else(|| scan_header(&self.frame))?;
        let mut file = vec![0xff, marker::START];
        write_huffman_tables(&mut file);
        for (code, body) in [
            (marker::HUFFMAN_TABLES, &self.huffman_tables[..]),
            (marker::QUANTISERS, &self.quantisers.concat()),
            (marker::BASELINE, &self.frame),
            (marker::RESTART_INTERVAL, restart_interval),
            (marker::SCAN, &scan),
        ] {
            if !body.is_empty() {
                segment(&mut file, code, |out| out.extend(body));
            }
        }
        Some(file)
    }
}

/// Returns the body of the SOF segment for one of RFC 2435's two types. `blocks` is the height and the width, in eights.
fn frame_header(kind: u8, blocks: [u8; 2]) -> Option<Vec<u8>> {
    let luma_sampling = *[0x21, 0x22].get(usize::from(kind))?;
    let size = blocks.map(|count| (u16::from(count) * 8).to_be_bytes());
    Some([&[8], size.as_flattened(), &[3, 1, luma_sampling, 0, 2, 0x11, 1, 3, 0x11, 1]].concat())
}

/// Returns the body of the SOS segment for all of a frame's components. Only the first has the Huffman tables of luma.
fn scan_header(frame: &[u8]) -> Option<Vec<u8>> {
    let (&[_precision, _, _, _, _, count], components) = frame.split_first_chunk()?;
    let tables = std::iter::once(0x00).chain(std::iter::repeat(0x11));
    let selectors = components.chunks(3).zip(tables).flat_map(|(component, tables)| [component[0], tables]);
    Some([count].into_iter().chain(selectors).chain([0, 63, 0]).collect())
}

/// Returns the JPEG segments in an RTP packet's ONVIF extension, if it has one.
fn extension(raw: &[u8]) -> Option<&[u8]> {
    let flags = *raw.first().filter(|flags| *flags & 0x10 != 0)?;
    // The extension follows the fixed header and the list of contributing sources.
    let extension = raw.get(12 + 4 * usize::from(flags & 0xf)..)?.strip_prefix(&ONVIF_EXTENSION)?;
    let (words, rest) = extension.split_first_chunk()?;
    rest.get(..4 * usize::from(u16::from_be_bytes(*words)))
}

/// Removes the first segment and any fill bytes before it, and returns its marker and its body.
fn take_segment<'a>(segments: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    while let [0xff, 0xff, ..] = segments {
        *segments = &segments[1..];
    }
    let (&[0xff, code, high, low], rest) = segments.split_first_chunk()? else { return None };
    let body;
    (body, *segments) = rest.split_at_checked(usize::from(u16::from_be_bytes([high, low])).checked_sub(2)?)?;
    Some((code, body))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::media::jpeg::parse::Segments;

    /// Sends a picture in one packet, whose header has this type, quality, width and height.
    fn push(depacketizer: &mut JpegDepacketizer, header: [u8; 4], segments: &[(u8, &[u8])]) -> Result<Vec<u8>> {
        let mut extension = Vec::new();
        segments.iter().for_each(|(code, body)| segment(&mut extension, *code, |out| out.extend(*body)));
        extension.resize(extension.len().next_multiple_of(4), 0xff);
        let raw = [&[0x90; 12][..], &ONVIF_EXTENSION, &[0, (extension.len() / 4) as u8], &extension].concat();
        let data = &[&[0; 4][..], &header, b"scan"].concat();
        depacketizer.push(RtpPayload { data, time: 0.0, is_marked: true, follows_loss: false }, &raw).unwrap()
    }

    fn last_segment(file: &[u8], wanted: u8) -> &[u8] {
        let mut segments = Segments::new(file).unwrap();
        let all = std::iter::from_fn(|| segments.read().ok().filter(|(code, _)| *code != marker::END));
        all.filter(|(code, _)| *code == wanted).last().unwrap().1
    }

    #[test]
    fn onvifs_segments_take_precedence_and_all_but_the_restart_interval_last() {
        let tables = [&[0][..], &[7; 64], &[1], &[9; 64]].concat();
        let (grey, huffman) = ([8, 0, 16, 0x10, 0, 1, 5, 0x11, 0], [&[0, 1][..], &[0; 16]].concat());
        let lasting =
            [(marker::QUANTISERS, &tables[..]), (marker::BASELINE, &grey), (marker::HUFFMAN_TABLES, &huffman)];
        let all = [&lasting[..], &[(marker::RESTART_INTERVAL, &[0, 3])]].concat();
        let mut depacketizer = JpegDepacketizer::default();
        for (segments, restart_interval) in [(&all[..], [0, 3]), (&[], [0, 0])] {
            let file = push(&mut depacketizer, [1, 0, 0, 0], segments).unwrap();
            lasting.iter().for_each(|(code, body)| assert_eq!(last_segment(&file, *code), *body));
            assert_eq!(last_segment(&file, marker::RESTART_INTERVAL), restart_interval);
            assert_eq!(last_segment(&file, marker::SCAN), [1, 5, 0, 0, 63, 0]);
        }
    }

    #[test]
    fn only_the_two_fixed_types_are_taken() {
        let file = push(&mut JpegDepacketizer::default(), [0, 50, 2, 1], &[]).unwrap();
        assert_eq!(last_segment(&file, marker::BASELINE), [8, 0, 8, 0, 16, 3, 1, 0x21, 0, 2, 0x11, 1, 3, 0x11, 1]);
        // At quality 50 the tables are those of T.81, annex K, in zigzag order.
        assert_eq!(last_segment(&file, marker::QUANTISERS)[..5], [0, 16, 11, 12, 14]);
        for kind in [2, 128, 129] {
            assert!(push(&mut JpegDepacketizer::default(), [kind, 50, 2, 1], &[]).is_err(), "{kind}");
        }
    }
}
