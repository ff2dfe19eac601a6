//! Reads H.264 pictures from the FLV that an encoder process writes. FLV states each picture's length. A bare H.264
//! stream shows the end of a picture only when the next begins, which would add a frame of latency.

use std::io::{self, ErrorKind, Read};

use bytes::Bytes;

use super::chunks::ChunkPool;
use super::{DELIMITER, IDR, PPS, SPS, nal_type};

const VIDEO_TAG: u8 = 9;

/// Splits an FLV stream into pictures. In the steady state it allocates nothing.
pub struct FlvReader<R> {
    input: R,
    has_started: bool,
    /// The latest SPS and PPS, which are put in front of each keyframe.
    parameter_sets: [Option<Bytes>; 2],
    /// The width of each NAL unit's length prefix, as the stream's configuration record gives it.
    length_bytes: usize,
    chunks: ChunkPool,
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its output is not H.264 in FLV")
}

fn take(bytes: &mut Bytes, count: usize) -> io::Result<Bytes> {
    if count <= bytes.len() { Ok(bytes.split_to(count)) } else { Err(damaged()) }
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// Takes a length prefix of `width` bytes, and returns that many of the bytes after it.
fn take_sized(bytes: &mut Bytes, width: usize) -> io::Result<Bytes> {
    let len = big_endian(&take(bytes, width)?);
    take(bytes, len)
}

impl<R: Read> FlvReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, has_started: false, parameter_sets: [None, None], length_bytes: 4, chunks: ChunkPool::default() }
    }

    fn read(&mut self, count: usize) -> io::Result<Bytes> {
        let chunk = self.chunks.with_room_for(count);
        chunk.resize(count, 0);
        self.input.read_exact(chunk).map(|()| chunk.split().freeze())
    }

    /// Fills `nals` with the next picture's NAL units, and returns whether it is a keyframe. The end of the stream
    /// is reported as `UnexpectedEof`.
    pub fn read_picture(&mut self, nals: &mut Vec<Bytes>) -> io::Result<bool> {
        if !std::mem::replace(&mut self.has_started, true) && !self.read(9)?.starts_with(b"FLV\x01") {
            return Err(damaged());
        }
        loop {
            // Four bytes repeat the size of the previous tag, and eleven are this tag's header.
            let head = self.read(4 + 11)?;
            let mut body = self.read(big_endian(&head[5..8]))?;
            if head[4] != VIDEO_TAG {
                continue;
            }
            // An AVC packet of type 0 is the configuration record, with the SPS and the PPS. Type 1 holds NAL units.
            let packet = take(&mut body, 5)?[1];
            nals.clear();
            if packet == 0 {
                self.length_bytes = usize::from(take(&mut body, 5)?[4] & 3) + 1;
                for mask in [0x1f, 0xff] {
                    for _ in 0..take(&mut body, 1)?[0] & mask {
                        nals.push(take_sized(&mut body, 2)?);
                    }
                }
            }
            while packet == 1 && !body.is_empty() {
                nals.push(take_sized(&mut body, self.length_bytes)?);
            }
            nals.retain(|nal| match nal_type(nal) {
                kind @ (SPS | PPS) => {
                    let set = &mut self.parameter_sets[usize::from(kind - SPS)];
                    // The set is copied, since a slice that is kept for good would stop its buffer from being reused.
                    *set = set.take().filter(|set| set == nal).or_else(|| Some(Bytes::copy_from_slice(nal)));
                    false
                }
                kind => kind != DELIMITER && kind != 0,
            });
            if nals.iter().any(|nal| nal_type(nal) == IDR) {
                let [Some(sps), Some(pps)] = self.parameter_sets.clone() else { return Err(damaged()) };
                nals.splice(..0, [sps, pps]);
                return Ok(true);
            }
            if nals.iter().any(|nal| nal_type(nal) < IDR) {
                return Ok(false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_frames_get_their_headers_and_damage_is_an_error() {
        let tag =
            |kind: u8, body: &[u8]| [&[0, 0, 0, 0, kind, 0, 0, body.len() as u8, 0, 0, 0, 0, 0, 0, 0], body].concat();
        let stream = [
            b"FLV\x01\x01\0\0\0\x09".to_vec(),
            tag(18, b"metadata"),
            tag(9, b"\x17\0\0\0\0\x01abc\xfd\xe1\0\x02\x67s\x01\0\x02\x68p"),
            tag(9, b"\x17\x01\0\0\0\0\x02\x09\x10\0\x02\x65i"),
            tag(9, b"\x27\x01\0\0\0\0\x02\x41d"),
        ]
        .concat();
        let pictures = |bytes: &[u8]| {
            let (mut reader, mut nals) = (FlvReader::new(bytes), Vec::new());
            std::iter::from_fn(|| reader.read_picture(&mut nals).ok().map(|is_key| (nals.concat(), is_key)))
                .collect::<Vec<_>>()
        };
        assert_eq!(pictures(&stream), [(b"\x67s\x68p\x65i".to_vec(), true), (b"\x41d".to_vec(), false)]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut damaged = stream.clone();
            damaged[random.usize(..stream.len())] = random.u8(..);
            assert!(pictures(&damaged).len() <= 2);
        }
    }
}
