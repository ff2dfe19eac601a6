//! Fuzz targets for the readers of streams. A reader must reach the end of any input, and must not return more data
//! than it was given.

use std::sync::Arc;

use super::as_file;
use crate::base::error::{Error, Result};
use crate::capture::{Capture, Input, OpenOptions};
use crate::media::frame::{Allocator, Heap, Memory, Pool};
use crate::media::h264::flv;
use crate::media::jpeg::split::Splitter;

/// An allocator that refuses large buffers, so that a header that claims a huge frame fails at once.
struct SmallHeap;

impl Allocator for SmallHeap {
    fn allocate(&self, len: usize) -> Result<Box<dyn Memory>> {
        if len > 1 << 18 { Err(Error::failed("out of memory")) } else { Heap.allocate(len) }
    }
}

pub fn y4m(bytes: &[u8]) -> bool {
    // A file without the Y4M signature might be handed to ffmpeg, which is not under test.
    if !bytes.starts_with(b"YUV4MPEG2") {
        return false;
    }
    as_file(bytes, |path| {
        let Ok(mut source) = Input::parse(&path.to_string_lossy()).unwrap().open(&OpenOptions::default()) else {
            return false;
        };
        let (pool, mut samples) = (Pool::new(Arc::new(SmallHeap), 1), 0);
        for _ in 0..bytes.len() {
            match source.next(&pool) {
                Ok(Capture::Raw(frame)) => {
                    samples += frame.layout.rows().map(|row| frame.buffer[row].len()).sum::<usize>()
                }
                Ok(Capture::End) | Err(_) => return samples > 0,
                Ok(_) => {}
            }
            assert!(samples < bytes.len());
        }
        panic!("the reader does not advance");
    })
}

/// Checks that an MJPEG stream splits into the same frames, whatever the size of the chunks in which it arrives.
pub fn mjpeg(bytes: &[u8]) -> bool {
    let split = |max_frame_bytes: usize, chunk: usize| {
        let (mut splitter, mut frames) = (Splitter::new(max_frame_bytes), Vec::new());
        for part in bytes.chunks(chunk).map(Some).chain([None]) {
            match part {
                Some(part) => splitter.push(part),
                None => splitter.end(),
            }
            frames.extend(std::iter::from_fn(|| splitter.pop()).map(|frame| frame.ok().map(|file| file.to_vec())));
        }
        frames
    };
    let (frames, chunk) = (split(1 << 20, 1 << 20), 1 + bytes.len() % 67);
    assert!(frames == split(1 << 20, chunk), "in chunks of {chunk}");
    assert!(frames.iter().flatten().all(|frame| frame.starts_with(b"\xff\xd8") && frame.ends_with(b"\xff\xd9")));
    assert!(frames.iter().flatten().map(Vec::len).sum::<usize>() <= bytes.len());
    assert!(split(300, chunk).iter().flatten().all(|frame| frame.len() <= 300));
    frames.iter().any(Option::is_some)
}

pub fn flv(bytes: &[u8]) -> bool {
    let (mut reader, mut nals, mut pictures) = (flv::FlvReader::new(bytes), Vec::new(), 0);
    while reader.read_picture(&mut nals).is_ok() {
        assert!(!nals.is_empty() && nals.iter().all(|nal| !nal.is_empty()));
        pictures += 1;
    }
    pictures > 0
}
