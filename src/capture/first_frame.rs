//! Reads a single frame, for commands that inspect an input without running the pipeline.

use std::sync::Arc;

use super::{Capture, Source};
use crate::base::error::{Error, Result};
use crate::media::frame::{Frame, Heap, Pool};
use crate::media::packet::Packet;
use crate::media::pixel_aspect::jpeg_pixel_aspect;

/// Returns a source's first frame, which is decoded on the CPU if it is compressed.
pub fn first_frame_of(mut source: Box<dyn Source>) -> Result<Frame> {
    let pool = Pool::new(Arc::new(Heap), 1);
    loop {
        match source.next(&pool)? {
            Capture::Raw(frame) => return Ok(frame),
            Capture::Packet(packet) => return decode_on_host(&packet),
            Capture::Bad(error) | Capture::Absent(error) => return Err(error),
            Capture::Idle | Capture::Skipped | Capture::Waiting(_) => {}
            Capture::End => return Err(Error::failed("the input has no frame")),
        }
    }
}

pub fn decode_on_host(packet: &Packet) -> Result<Frame> {
    let decoder = crate::media::jpeg::decode::prepare_packet(packet)?;
    let (layout, mut bytes) = (decoder.layout(), vec![0; decoder.layout().byte_len()]);
    decoder.decode_into(&mut bytes)?;
    Ok(Frame { time: packet.time, pixel_aspect: jpeg_pixel_aspect(packet), ..Frame::new(layout, bytes.into()) })
}
