//! Hides the boxes that we do not need from `mp4_atom`, which would parse every one that it knows.
//!
//! A camera's odd metadata then cannot make it refuse a file, and a damaged `sgpd` cannot make it use up the memory.

use std::io;

use memchr::memmem;

const CONTAINERS: [&[u8; 4]; 7] = [b"trak", b"edts", b"mdia", b"minf", b"stbl", b"mvex", b"traf"];
const TABLES: [&[u8; 4]; 16] = [
    b"mvhd", b"tkhd", b"elst", b"mdhd", b"hdlr", b"stts", b"ctts", b"stsc", b"stsz", b"stco", b"co64", b"trex",
    b"mfhd", b"tfhd", b"tfdt", b"trun",
];
/// These are needed whole, and may hold boxes of any kind.
const DESCRIPTIONS: [&[u8; 4]; 2] = [b"stsd", b"dinf"];
/// The sample tables lie inside this many containers of the movie box.
const MAX_DEPTH: usize = 4;
const HEADER_BYTES: usize = 8;

/// Renames each unneeded box in the body of a `moov` or a `moof` to `free`.
pub fn hide_unneeded_boxes(body: &mut [u8]) -> io::Result<()> {
    hide_at_depth(body, 0).ok_or_else(|| io::Error::other("a box is damaged"))
}

fn hide_at_depth(mut boxes: &mut [u8], depth: usize) -> Option<()> {
    while let Some(&[a, b, c, d, ref kind @ ..]) = boxes.first_chunk::<HEADER_BYTES>() {
        // A length of zero means that the box is the last.
        let (len, kind) = (Some(u32::from_be_bytes([a, b, c, d]) as usize).filter(|len| *len > 0), *kind);
        let (whole, rest) = boxes.split_at_mut_checked(len.unwrap_or(boxes.len()))?;
        let (header, body) = whole.split_at_mut_checked(HEADER_BYTES)?;
        if CONTAINERS.contains(&&kind) && depth < MAX_DEPTH {
            hide_at_depth(body, depth + 1)?;
        } else if DESCRIPTIONS.contains(&&kind) {
            memmem::find(body, b"sgpd").is_none().then_some(())?;
        } else if !TABLES.contains(&&kind) {
            header[4..].copy_from_slice(b"free");
        }
        boxes = rest;
    }
    Some(())
}
