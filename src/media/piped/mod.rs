//! The containers in which timed packets and frames pass to and from child programs.
//!
//! Each states a packet's length before its bytes, so the reader never has to wait for the next packet. ffmpeg reads
//! IVF and writes NUT, and GStreamer reads and writes GDP.

pub mod gdp;
pub mod ivf;
pub mod nut;

use std::io::{self, ErrorKind, Read};

use crate::base::limits::MAX_VIDEO_PACKET_BYTES;

fn garbled(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("its output is garbled ({what})"))
}

/// Reads a compressed packet or a header. The memory grows with the bytes that really come.
pub fn read_bytes(input: &mut impl Read, len: usize) -> io::Result<Vec<u8>> {
    if len > MAX_VIDEO_PACKET_BYTES {
        return Err(io::Error::other(format!("a packet has {len} bytes, and the limit is {MAX_VIDEO_PACKET_BYTES}")));
    }
    let mut bytes = Vec::with_capacity(len.min(1 << 20));
    if input.take(len as u64).read_to_end(&mut bytes)? < len { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
}
