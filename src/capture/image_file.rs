//! Loads a JPEG or PNG file, and applies its EXIF orientation.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder};

use super::feed::unreadable;
use super::orientation::{jpeg_orientation, upright};
use super::{Capture, POLL_INTERVAL};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_IMAGE_FILE_BYTES;
use crate::media::frame::{Frame, Layout, PixelFormat, Pool, Size};
use crate::media::jpeg::decode;
use crate::media::jpeg::split::Splitter;
use crate::media::pixel_aspect::{jpeg_pixel_aspect, png_pixel_aspect};

pub const JPEG_MAGIC: &[u8] = b"\xff\xd8\xff";
pub const PNG_MAGIC: &[u8] = b"\x89PNG\r\n\x1a\n";

/// An image file that has been loaded into memory.
pub enum LoadedImage {
    /// A JPEG that needs no rotation stays compressed, so that the pipeline can choose its decoder.
    Jpeg(Vec<u8>),
    /// A PNG, or a JPEG that had to be rotated or mirrored, is held decoded.
    Pixels(Frame),
}

impl LoadedImage {
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.display();
        let len = fs::metadata(path).map_err(|error| unreadable(&name, &error))?.len();
        if len > MAX_IMAGE_FILE_BYTES {
            return Err(Error::failed(format!(
                "{name} has {len} bytes; the limit for an image is {MAX_IMAGE_FILE_BYTES}"
            )));
        }
        let data = fs::read(path).map_err(|error| unreadable(&name, &error))?;
        let picture = match &data {
            data if data.starts_with(JPEG_MAGIC) => Self::from_jpeg(data),
            data if data.starts_with(PNG_MAGIC) => Self::from_png(data),
            data if data.is_empty() => Err(Error::failed("the file is empty")),
            _ => Err(Error::failed("this is neither a JPEG nor a PNG image; convert it to one")),
        };
        picture.map_err(|error| Error::failed(format!("{name}: {error}")))
    }

    fn from_jpeg(data: &[u8]) -> Result<Self> {
        // Walking the markers finds a cut-off file without decoding it, and drops what follows the picture.
        let mut splitter = Splitter::new(data.len());
        splitter.push(data);
        splitter.end();
        let jpeg = splitter.pop().unwrap_or_else(|| Err(Error::failed("the JPEG header is damaged")))?;
        let decoder = decode::prepare(&jpeg)?;
        let orientation = jpeg_orientation(&jpeg);
        if orientation == Orientation::NoTransforms {
            return Ok(Self::Jpeg(jpeg.to_vec()));
        }
        let layout = decoder.layout();
        let mut pixels = vec![0; layout.byte_len()];
        decoder.decode_into(&mut pixels)?;
        let frame = Frame { pixel_aspect: jpeg_pixel_aspect(&jpeg), ..Frame::new(layout, pixels.into()) };
        Ok(Self::Pixels(upright(frame, orientation)))
    }

    /// Decodes a PNG. Its alpha channel is dropped, as ffmpeg and OpenCV drop it.
    fn from_png(data: &[u8]) -> Result<Self> {
        let damaged = |error| Error::failed(format!("the PNG is damaged: {error}"));
        let mut decoder = PngDecoder::new(Cursor::new(data)).map_err(damaged)?;
        let (width, height) = decoder.dimensions();
        let size = Size::checked(width.into(), height.into())?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let (format, pixels) = match DynamicImage::from_decoder(decoder).map_err(damaged)? {
            image if image.color().has_color() => (PixelFormat::Rgb, image.into_rgb8().into_raw()),
            image => (PixelFormat::Grey, image.into_luma8().into_raw()),
        };
        let frame = Frame::new(Layout::packed(format, size), pixels.into());
        Ok(Self::Pixels(upright(Frame { pixel_aspect: png_pixel_aspect(data), ..frame }, orientation)))
    }

    /// Copies the image for the pipeline. Returns `Capture::Idle` if the pool has no free buffer.
    pub fn capture(&self, pool: &Pool) -> Result<Capture> {
        let frame = match self {
            Self::Jpeg(jpeg) => return Ok(Capture::Packet(jpeg.clone().into())),
            Self::Pixels(frame) => frame,
        };
        let layout = Layout::aligned(frame.layout.format, frame.layout.size).with_colour(frame.layout.colour);
        let Some(mut buffer) = pool.take(layout.byte_len(), POLL_INTERVAL)? else { return Ok(Capture::Idle) };
        for (to, from) in layout.rows().zip(frame.layout.rows()) {
            buffer[to].copy_from_slice(&frame.buffer[from]);
        }
        Ok(Capture::Raw(Frame {
            content: frame.content,
            pixel_aspect: frame.pixel_aspect,
            ..Frame::new(layout, buffer)
        }))
    }
}
