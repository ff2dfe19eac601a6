//! Reads and applies EXIF orientation. Frames keep their colour space, so that rotating them loses nothing.

use image::metadata::Orientation;

use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::jpeg::parse::{Segments, marker};

/// Returns the orientation in a JPEG's EXIF data. A missing or unreadable tag counts as upright.
pub fn jpeg_orientation(jpeg: &[u8]) -> Orientation {
    let Ok(mut segments) = Segments::new(jpeg) else { return Orientation::NoTransforms };
    std::iter::from_fn(|| segments.read().ok())
        .take_while(|(code, _)| *code != marker::SCAN)
        .filter_map(|(code, body)| body.strip_prefix(b"Exif\0\0").filter(|_| code == marker::EXIF))
        .find_map(Orientation::from_exif_chunk)
        .unwrap_or(Orientation::NoTransforms)
}

/// Rotates and mirrors a frame as `orientation` asks.
pub fn upright(frame: Frame, orientation: Orientation) -> Frame {
    // A position in the upright picture maps to the stored one by swapping the axes and then mirroring them.
    let (swap, mirror_x, mirror_y) = match orientation {
        Orientation::NoTransforms => return frame,
        Orientation::FlipHorizontal => (false, true, false),
        Orientation::Rotate180 => (false, true, true),
        Orientation::FlipVertical => (false, false, true),
        Orientation::Rotate90FlipH => (true, false, false),
        Orientation::Rotate90 => (true, false, true),
        Orientation::Rotate270FlipH => (true, true, true),
        Orientation::Rotate270 => (true, true, false),
    };
    let Size { width, height } = frame.layout.size;
    // Two cases need full-resolution chroma. Mirroring a side of odd length changes which pixels share a chroma sample,
    // and transposing 4:2:2 would give 4:4:0, which is not one of our formats.
    let (shifts_x, shifts_y) = (mirror_x && width % 2 == 1, mirror_y && height % 2 == 1);
    let format = match frame.layout.format {
        PixelFormat::Yuv420 if shifts_x || shifts_y => PixelFormat::Yuv444,
        PixelFormat::Yuv422 if shifts_x || swap => PixelFormat::Yuv444,
        format => format,
    };
    let size = if swap { Size::new(height, width) } else { frame.layout.size };
    let layout = Layout::packed(format, size).with_colour(frame.layout.colour);
    let (stored, mut pixels) = (&frame.buffer[..], vec![0; layout.byte_len()]);
    for (to, from) in (0..3).filter_map(|index| layout.component(index).zip(frame.layout.component(index))) {
        let [to_shift, from_shift] = [to, from].map(|part| part.scale.map(|scale| u32::from(scale < 1.0)));
        for y in 0..to.size.height {
            for x in 0..to.size.width {
                let (u, v) = (x << to_shift[0], y << to_shift[1]);
                let (u, v) = if swap { (v, u) } else { (u, v) };
                let u = (if mirror_x { width - 1 - u } else { u }) >> from_shift[0];
                let v = (if mirror_y { height - 1 - v } else { v }) >> from_shift[1];
                pixels[to.offset + y as usize * to.stride + x as usize * to.step] =
                    stored[from.offset + v as usize * from.stride + u as usize * from.step];
            }
        }
    }
    let pixel_aspect = if swap { frame.pixel_aspect.recip() } else { frame.pixel_aspect };
    Frame { pixel_aspect, ..Frame::new(layout, pixels.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_bytes_do_not_hide_the_orientation() {
        let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x03\0\0\0\0\0\0";
        for stray in [&b""[..], b"\0\0", b"\xff\xff"] {
            assert_eq!(jpeg_orientation(&[b"\xff\xd8", stray, exif, b"\xff\xd9"].concat()), Orientation::Rotate180);
        }
    }
}
