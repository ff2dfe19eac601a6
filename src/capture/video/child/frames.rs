//! Reads a child's raw frames straight into the pool's buffers.

use std::io::{self, Read};

use super::process::{ChildOutput, ChildProcess};
use crate::base::error::{Error, Result};
use crate::base::sync::Flag;
use crate::capture::POLL_INTERVAL;
use crate::capture::video::demuxer::stopped;
use crate::media::frame::{Buffer, Frame, Layout, PixelFormat, Pool, Size};
use crate::media::piped::gdp::Caps;
use crate::media::piped::nut::{NutFrame, NutReader};

/// The outer error is the pool's or a wrong format, and the inner one is the pipe's, which the child may explain.
pub type FrameRead = Result<io::Result<Frame>>;

fn take_buffer(pool: &Pool, len: usize, stop: &Flag) -> Result<Buffer> {
    while !stop.is_raised() {
        if let Some(buffer) = pool.take(len, POLL_INTERVAL)? {
            return Ok(buffer);
        }
    }
    Err(stopped())
}

/// Reads the pixels of a frame whose NUT header has just been read. `track` is the input's track that it comes from.
pub fn read_nut_frame(
    reader: &mut NutReader<ChildOutput>,
    header: &NutFrame,
    child: &ChildProcess,
    track: usize,
    pool: &Pool,
    stop: &Flag,
) -> FrameRead {
    let stream = &reader.streams[header.stream];
    let [width, height, aspect_width, aspect_height] = stream.fields;
    let size = Size::checked(width, height).map_err(|error| Error::failed(error.to_string()))?;
    let fits = |format: &PixelFormat| Layout::packed(*format, size).byte_len() == header.elided.len() + header.len;
    let format = match &stream.fourcc[..] {
        b"I420" => Some(PixelFormat::Yuv420),
        b"Y42B" => Some(PixelFormat::Yuv422),
        b"444P" => Some(PixelFormat::Yuv444),
        _ => None,
    };
    let format = format.filter(fits).ok_or_else(|| Error::failed("ffmpeg sends a format that was not asked for"))?;
    let (colour, siting) = child.with_facts(|log| log.frame_colour(track));
    let layout = Layout::aligned(format, size).with_colour(colour).with_siting(siting);
    let pixel_aspect =
        if aspect_width.min(aspect_height) > 0 { aspect_width as f64 / aspect_height as f64 } else { 1.0 };

    let (mut buffer, mut input) = (take_buffer(pool, layout.byte_len(), stop)?, header.elided.chain(&mut reader.input));
    let mut rows = layout.rows().peekable();
    while let Some(mut span) = rows.next() {
        // Rows with no padding between them are read in one piece, which bypasses the reader's own buffer.
        while let Some(row) = rows.next_if(|row| row.start == span.end) {
            span.end = row.end;
        }
        if let Err(error) = input.read_exact(&mut buffer[span]) {
            return Ok(Err(error));
        }
    }
    Ok(Ok(Frame { time: Some(header.time), pixel_aspect, ..Frame::new(layout, buffer) }))
}

/// Reads the `len` bytes of a frame whose GDP header has just been read. `size` is what the stream's headers say.
pub fn read_gdp_frame(
    input: &mut ChildOutput,
    caps: &Caps,
    size: Option<Size>,
    len: usize,
    pool: &Pool,
    stop: &Flag,
) -> FrameRead {
    let mut layout = caps.layout()?;
    // GStreamer pads to an even height, so one extra row is allowed. Any more means that the rows are longer than the
    // caps imply, which would shear the picture.
    if len.checked_sub(layout.byte_len()).is_none_or(|rest| rest >= layout.size.width as usize + 8) {
        return Err(Error::failed(format!(
            "GStreamer's frame of {len} bytes does not match its format; use a width that is a multiple of 64"
        )));
    }
    let (mut buffer, pixel_aspect) =
        (take_buffer(pool, len, stop)?, caps.fraction("pixel-aspect-ratio").unwrap_or(1.0));
    let read = input.read_exact(&mut buffer[..len]);
    // GStreamer's software decoders crop the left edge only in steps of 32 pixels, and leave the rest to us.
    if let Some(size) = size.filter(|size| size.height == layout.size.height && size.width < layout.size.width) {
        let uncropped = layout;
        layout.size = size;
        for (row, kept) in uncropped.rows().zip(layout.rows()) {
            buffer.copy_within(row.end - kept.len()..row.end, row.start);
        }
    }
    Ok(read.map(|()| Frame { pixel_aspect, ..Frame::new(layout, buffer) }))
}
