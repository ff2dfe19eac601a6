//! Writes the marker segments that come before the scan in warpline's JPEGs.

use super::tables::{AC_TABLES, DC_TABLES, ZIGZAG, quantisers};
use crate::media::frame::Size;

/// The length of every header that `write` makes.
pub const LEN: usize = 613;

/// Appends the header of a baseline 4:2:0 JFIF file with a restart marker every `restart_interval` MCUs.
pub fn write(out: &mut Vec<u8>, size: Size, quality: u8, restart_interval: u16) {
    out.extend([0xff, 0xd8]);
    segment(out, 0xe0, |out| out.extend(b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"));
    segment(out, 0xdb, |out| {
        for (id, table) in (0..).zip(quantisers(quality)) {
            out.push(id);
            out.extend(ZIGZAG.map(|index| table[usize::from(index)]));
        }
    });
    segment(out, 0xc0, |out| {
        out.push(8);
        out.extend((size.height as u16).to_be_bytes());
        out.extend((size.width as u16).to_be_bytes());
        out.extend([3, 1, 0x22, 0, 2, 0x11, 1, 3, 0x11, 1]);
    });
    write_huffman_tables(out);
    segment(out, 0xdd, |out| out.extend(restart_interval.to_be_bytes()));
    segment(out, 0xda, |out| out.extend([3, 1, 0x00, 2, 0x11, 3, 0x11, 0, 63, 0]));
}

/// Appends one DHT segment with the four standard tables.
pub fn write_huffman_tables(out: &mut Vec<u8>) {
    segment(out, 0xc4, |out| {
        for (id, table) in [(0x00, DC_TABLES[0]), (0x10, AC_TABLES[0]), (0x01, DC_TABLES[1]), (0x11, AC_TABLES[1])] {
            out.push(id);
            out.extend(table.counts);
            out.extend(table.symbols);
        }
    });
}

/// Appends a marker segment: the marker, the length, and what `body` writes.
pub fn segment(out: &mut Vec<u8>, marker: u8, body: impl FnOnce(&mut Vec<u8>)) {
    out.extend([0xff, marker, 0, 0]);
    let start = out.len() - 2;
    body(out);
    let len = (out.len() - start) as u16;
    out[start..start + 2].copy_from_slice(&len.to_be_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_header_has_the_stated_length() {
        let mut out = Vec::new();
        write(&mut out, Size::new(1920, 1080), 85, 16);
        assert_eq!(out.len(), LEN);
    }
}
