//! Maps V4L2's pixel formats to ours, and works out a frame's layout and colour from the driver's description.

use std::fmt;
use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::media::frame::{self, Colour, Frame, Layout, Matrix, PixelFormat, Plane, Size};
use crate::os::v4l2::{PerPlane, abi};

const PAGE_BYTES: usize = 4096;

/// V4L2's four-character code for a pixel format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fourcc(pub u32);

/// The form in which a camera delivers its frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CameraEncoding {
    Raw(PixelFormat),
    /// Grey with 16 bits a sample, of which the upper 8 are used.
    Grey16,
    Jpeg,
}

/// The formats that we can read, in the order of their cost to process, cheapest first.
const READABLE: [(&[u8; 4], CameraEncoding); 11] = [
    (b"NV12", CameraEncoding::Raw(PixelFormat::Nv12)),
    (b"NM12", CameraEncoding::Raw(PixelFormat::Nv12)),
    (b"UYVY", CameraEncoding::Raw(PixelFormat::Uyvy)),
    (b"YUYV", CameraEncoding::Raw(PixelFormat::Yuyv)),
    (b"YU12", CameraEncoding::Raw(PixelFormat::Yuv420)),
    (b"YM12", CameraEncoding::Raw(PixelFormat::Yuv420)),
    (b"RGB3", CameraEncoding::Raw(PixelFormat::Rgb)),
    (b"GREY", CameraEncoding::Raw(PixelFormat::Grey)),
    (b"Y16 ", CameraEncoding::Grey16),
    (b"MJPG", CameraEncoding::Jpeg),
    (b"JPEG", CameraEncoding::Jpeg),
];

impl CameraEncoding {
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw(format) => format.name(),
            Self::Grey16 => "y16",
            Self::Jpeg => "mjpeg",
        }
    }

    /// Returns the pixel format and the size of an 8-bit frame that takes the same bytes as a raw one of `size`.
    pub fn as_stored(self, size: Size) -> Option<(PixelFormat, Size)> {
        match self {
            Self::Raw(format) => Some((format, size)),
            Self::Grey16 => Some((PixelFormat::Grey, Size::new(2 * size.width, size.height))),
            Self::Jpeg => None,
        }
    }
}

impl Fourcc {
    pub const fn new(code: &[u8; 4]) -> Self {
        Self(u32::from_le_bytes(*code))
    }

    /// Returns the format's position in `READABLE`, where lower is better, or `None` if we cannot read it.
    pub fn cost(self) -> Option<usize> {
        READABLE.iter().position(|(code, _)| Self::new(code) == self)
    }

    pub fn encoding(self) -> Option<CameraEncoding> {
        self.cost().map(|index| READABLE[index].1)
    }

    /// Recognises the Bayer codes that Tegra uses, since some kernels leave the word out of their descriptions.
    pub fn is_bayer(self) -> bool {
        matches!(
            self.0.to_le_bytes(),
            [b'R', b'G', b'1', _] | [b'G', b'B' | b'R', b'1', _] | [b'B', b'G' | b'A', b'1', _]
        )
    }
}

/// Shows the name that the `format=` key takes, or the four characters if we cannot read the format.
impl fmt::Display for Fourcc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = || self.0.to_le_bytes().map(|byte| byte & 0x7f).trim_ascii().escape_ascii().to_string();
        f.pad(&self.encoding().map_or_else(code, |encoding| encoding.name().into()))
    }
}

/// A contiguous block of memory that the driver fills. It may hold several of a picture's planes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryPlane {
    pub stride: usize,
    pub len: usize,
}

/// The format that the driver says it will deliver. The plain numbers are V4L2's constants.
#[derive(Clone, Debug)]
pub struct DriverFormat {
    pub fourcc: Fourcc,
    pub size: Size,
    pub planes: Vec<MemoryPlane>,
    pub field: u32,
    pub colourspace: u32,
    pub encoding: u32,
    pub quantisation: u32,
}

impl DriverFormat {
    /// Places the memory planes one after another in one of the pool's buffers. Each takes whole pages, which DMA
    /// engines prefer.
    pub fn plane_ranges(&self) -> PerPlane<Range<usize>> {
        let place = |end: &mut usize, plane: &MemoryPlane| {
            let start = std::mem::replace(end, *end + plane.len.next_multiple_of(PAGE_BYTES));
            Some(start..*end)
        };
        self.planes.iter().scan(0, place).collect()
    }

    /// Describes what is wrong with the picture if the driver does not weave an interlaced signal's fields into frames.
    pub fn field_fault(&self) -> Option<&'static str> {
        match self.field {
            abi::FIELD_TOP | abi::FIELD_BOTTOM | abi::FIELD_ALTERNATE => {
                Some("one field at a time, at half the height")
            }
            abi::FIELD_SEQ_TB | abi::FIELD_SEQ_BT => Some("its two fields one above the other"),
            _ => None,
        }
    }

    /// Works out the colour matrix and range. The defaults are those of `videodev2.h`, except that grey is taken as
    /// full range, which is what sensors give.
    fn colour(&self, pixels: PixelFormat) -> Colour {
        use abi::*;
        let matrix = match (self.encoding, self.colourspace) {
            // BT.2020 and SMPTE 240M are nearer to BT.709 than to BT.601.
            (YCBCR_ENC_DEFAULT, COLORSPACE_REC709 | COLORSPACE_DCI_P3 | COLORSPACE_BT2020 | COLORSPACE_SMPTE240M) => {
                Matrix::Bt709
            }
            (YCBCR_ENC_DEFAULT | YCBCR_ENC_601 | YCBCR_ENC_XV601 | YCBCR_ENC_SYCC, _) => Matrix::Bt601,
            _ => Matrix::Bt709,
        };
        let range = match self.quantisation {
            QUANTIZATION_FULL_RANGE => frame::Range::Full,
            QUANTIZATION_LIM_RANGE => frame::Range::Limited,
            _ if self.colourspace == COLORSPACE_JPEG || pixels == PixelFormat::Grey => frame::Range::Full,
            _ => frame::Range::Limited,
        };
        if pixels == PixelFormat::Rgb { Colour::Rgb } else { Colour::Ycc(matrix, range) }
    }

    /// Lays out a frame, given the bytes that the driver has `used` in each of `plane_ranges`. It fails if those are
    /// too few for the picture.
    pub fn layout(&self, (pixels, size): (PixelFormat, Size), used: &[Range<usize>]) -> Result<Layout> {
        let (mut planes, plane_ranges) = (PerPlane::new(), self.plane_ranges());
        let (mut offset, mut stride, mut end) = (0, 0, 0);
        for index in 0..pixels.plane_count() {
            let (row_bytes, rows) = pixels.plane_shape(index, size);
            if let (Some(plane), Some(place)) = (self.planes.get(index), plane_ranges.get(index)) {
                let used = used.get(index).cloned().unwrap_or_default();
                (offset, end) = (place.start + used.start, place.end.min(place.start + used.end));
                stride = if plane.stride == 0 { row_bytes } else { plane.stride };
            } else if index == 1 && pixels == PixelFormat::Yuv420 {
                stride /= 2;
            }
            planes.push(Plane { offset, stride });
            offset += stride * rows;
            if offset > end {
                return Err(Error::failed(format!("the camera sent only part of a {} frame", self.size)));
            }
        }
        Ok(Layout::with_planes(pixels, size, &planes)?.with_colour(self.colour(pixels)))
    }
}

/// Turns a frame of little-endian 16-bit samples, laid out as 8-bit grey of twice the width, into 8-bit grey in place.
pub fn narrow_to_8_bits(frame: &mut Frame) {
    for row in frame.layout.rows() {
        let row = &mut frame.buffer[row];
        (0..row.len() / 2).for_each(|x| row[x] = row[2 * x + 1]);
    }
    frame.layout.size.width /= 2;
}
