//! Writes the headers of IVF, the simplest container from which ffmpeg takes whole pictures with timestamps.

use crate::media::codec::VideoPacket;

/// Timestamps count microseconds.
const TICKS_PER_SECOND: u32 = 1_000_000;

/// Returns the file's header. It leaves the size open, and ffmpeg is told the real codec on its command line.
pub fn file_header() -> Vec<u8> {
    [&b"DKIF\0\0\x20\0H264\0\0\0\0"[..], &TICKS_PER_SECOND.to_le_bytes(), &1_u32.to_le_bytes(), &[0; 8]].concat()
}

pub fn packet_header(packet: &VideoPacket) -> Vec<u8> {
    [&(packet.data.len() as u32).to_le_bytes()[..], &packet.pts.to_le_bytes()].concat()
}
