//! Where each sample of a frame lies in its buffer.

use super::{Colour, Size};
use crate::base::error::{Error, Result};

/// A GPU's texture units need planes and rows to start at multiples of these numbers of bytes.
const PLANE_ALIGNMENT: usize = 512;
const ROW_ALIGNMENT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PixelFormat {
    Yuv420,
    Yuv422,
    Yuv444,
    Nv12,
    Yuyv,
    Uyvy,
    Grey,
    Rgb,
}

impl PixelFormat {
    #[cfg(test)]
    pub const ALL: [Self; 8] =
        [Self::Yuv420, Self::Yuv422, Self::Yuv444, Self::Nv12, Self::Yuyv, Self::Uyvy, Self::Grey, Self::Rgb];

    pub fn name(self) -> &'static str {
        match self {
            Self::Yuv420 => "yuv420",
            Self::Yuv422 => "yuv422",
            Self::Yuv444 => "yuv444",
            Self::Nv12 => "nv12",
            Self::Yuyv => "yuyv",
            Self::Uyvy => "uyvy",
            Self::Grey => "grey",
            Self::Rgb => "rgb",
        }
    }

    pub fn plane_count(self) -> usize {
        match self {
            Self::Yuv420 | Self::Yuv422 | Self::Yuv444 => 3,
            Self::Nv12 => 2,
            Self::Yuyv | Self::Uyvy | Self::Grey | Self::Rgb => 1,
        }
    }

    /// Returns the format that has the same samples, with each component in a plane of its own.
    pub fn planar(self) -> Self {
        match self {
            Self::Yuv420 | Self::Nv12 => Self::Yuv420,
            Self::Yuv422 | Self::Yuyv | Self::Uyvy => Self::Yuv422,
            Self::Yuv444 | Self::Rgb => Self::Yuv444,
            Self::Grey => Self::Grey,
        }
    }

    /// Returns the number of pixels across and down that share one chroma sample.
    pub fn subsampling(self) -> [u32; 2] {
        match self {
            Self::Yuv420 | Self::Nv12 => [2, 2],
            Self::Yuv422 | Self::Yuyv | Self::Uyvy => [2, 1],
            Self::Yuv444 | Self::Grey | Self::Rgb => [1, 1],
        }
    }

    fn chroma_size(self, size: Size) -> Size {
        let [across, down] = self.subsampling();
        Size::new(size.width.div_ceil(across), size.height.div_ceil(down))
    }

    /// Returns the number of bytes in a row of one plane, without padding, and the number of its rows.
    pub fn plane_shape(self, plane: usize, size: Size) -> (usize, usize) {
        let chroma = self.chroma_size(size);
        let (row_bytes, rows) = match (self, plane) {
            (Self::Yuyv | Self::Uyvy, _) => (4 * chroma.width, size.height),
            (Self::Rgb, _) => (3 * size.width, size.height),
            (_, 0) => (size.width, size.height),
            (Self::Nv12, _) => (2 * chroma.width, chroma.height),
            _ => (chroma.width, chroma.height),
        };
        (row_bytes as usize, rows as usize)
    }
}

/// Where a chroma sample lies among the luma samples that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Siting {
    /// Chroma lies in the middle, as in JPEG and MPEG-1.
    Centre,
    /// Chroma lies in the left column, midway down, as in MPEG-2, H.264 and packed 4:2:2.
    Left,
    /// Chroma lies on the top left luma sample.
    TopLeft,
}

/// Where a plane starts in its buffer, and the distance from one row to the next, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Plane {
    pub offset: usize,
    pub stride: usize,
}

/// One of Y, Cb and Cr (or R, G and B). Sample (x, y) is the byte at `offset + y * stride + x * step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Component {
    pub offset: usize,
    pub stride: usize,
    pub step: usize,
    pub size: Size,
    /// A position in the frame is `position * scale + shift` in this component's samples.
    pub scale: [f64; 2],
    pub shift: [f64; 2],
}

impl Component {
    /// Returns this component at half its size, in a plane of its own at `offset` whose rows are `stride` bytes apart.
    #[must_use]
    pub fn halved(&self, offset: usize, stride: usize) -> Self {
        let size = Size::new(self.size.width.div_ceil(2), self.size.height.div_ceil(2));
        let (scale, shift) = (self.scale.map(|scale| scale / 2.0), self.shift.map(|shift| (shift - 0.5) / 2.0));
        Self { offset, stride, step: 1, size, scale, shift }
    }

    /// Returns whether a sample spans more than one pixel of the frame.
    pub fn is_subsampled(&self) -> bool {
        self.scale[0] < 1.0
    }
}

/// Describes a frame's samples: their format and colour space, and where they lie in the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub format: PixelFormat,
    pub size: Size,
    pub colour: Colour,
    pub siting: Siting,
    planes: [Plane; 3],
}

impl Layout {
    /// Returns a layout with rows and planes back to back, as in a file. Its colour space is JFIF's, or RGB for that
    /// format.
    pub fn packed(format: PixelFormat, size: Size) -> Self {
        Self::with_alignment(format, size, 1, 1)
    }

    /// Returns a layout that is padded so that a GPU's texture units can read it. Sources that are free to choose use
    /// this.
    pub fn aligned(format: PixelFormat, size: Size) -> Self {
        Self::with_alignment(format, size, PLANE_ALIGNMENT, ROW_ALIGNMENT)
    }

    /// Returns a layout with its planes where a camera or a decoder has put them, after checking that the rows fit.
    pub fn with_planes(format: PixelFormat, size: Size, planes: &[Plane]) -> Result<Self> {
        let mut layout = Self::packed(format, size);
        if planes.len() != format.plane_count() {
            let (name, wanted) = (format.name(), format.plane_count());
            return Err(Error::failed(format!("{name} has {wanted} planes, not {}", planes.len())));
        }
        for (index, plane) in planes.iter().enumerate() {
            let (row_bytes, rows) = format.plane_shape(index, size);
            let end = plane.stride.checked_mul(rows).and_then(|bytes| bytes.checked_add(plane.offset));
            if plane.stride < row_bytes || end.is_none_or(|end| end > i32::MAX as usize) {
                return Err(Error::failed(format!(
                    "a stride of {} bytes at offset {} does not fit {size} {}, whose rows have {row_bytes} bytes",
                    plane.stride,
                    plane.offset,
                    format.name()
                )));
            }
            layout.planes[index] = *plane;
        }
        Ok(layout)
    }

    fn with_alignment(format: PixelFormat, size: Size, plane_alignment: usize, row_alignment: usize) -> Self {
        let mut planes = [Plane::default(); 3];
        let mut end = 0usize;
        for (index, plane) in planes.iter_mut().enumerate().take(format.plane_count()) {
            let (row_bytes, rows) = format.plane_shape(index, size);
            *plane = Plane {
                offset: end.next_multiple_of(plane_alignment),
                stride: row_bytes.next_multiple_of(row_alignment),
            };
            end = plane.offset + plane.stride * rows;
        }
        let colour = if format == PixelFormat::Rgb { Colour::Rgb } else { Colour::JFIF };
        Self { format, size, colour, siting: Siting::Centre, planes }
    }

    #[must_use]
    pub fn with_colour(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    #[must_use]
    pub fn with_siting(self, siting: Siting) -> Self {
        Self { siting, ..self }
    }

    /// Returns the aligned layout of a frame that holds two frames of this layout side by side.
    pub fn doubled_in_width(self) -> Result<Self> {
        if !self.size.width.is_multiple_of(2) {
            return Err(Error::failed(format!("frames of {} cannot be joined, since their width is odd", self.size)));
        }
        let size = Size::checked(2 * u64::from(self.size.width), self.size.height.into())?;
        Ok(Self::aligned(self.format, size).with_colour(self.colour).with_siting(self.siting))
    }

    pub fn planes(&self) -> &[Plane] {
        &self.planes[..self.format.plane_count()]
    }

    /// Returns the number of bytes that a buffer needs to hold the frame.
    pub fn byte_len(&self) -> usize {
        let end =
            |(index, plane): (usize, &Plane)| plane.offset + plane.stride * self.format.plane_shape(index, self.size).1;
        self.planes().iter().enumerate().map(end).max().unwrap_or(0)
    }

    /// Yields the byte range of every row of every plane, in file order and without the padding.
    pub fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> + '_ {
        self.planes().iter().enumerate().flat_map(|(index, plane)| {
            let (row_bytes, rows) = self.format.plane_shape(index, self.size);
            (0..rows).map(move |row| plane.offset + row * plane.stride).map(move |start| start..start + row_bytes)
        })
    }

    /// Yields the components that the frame has.
    pub fn components(&self) -> impl Iterator<Item = Component> + '_ {
        (0..3).filter_map(|index| self.component(index))
    }

    /// Returns component 0, 1 or 2. A grey frame has only the first, and its chroma counts as 128.
    pub fn component(&self, index: usize) -> Option<Component> {
        let (plane, first_byte, step) = match (self.format, index) {
            (_, 3..) | (PixelFormat::Grey, 1..) => return None,
            (PixelFormat::Nv12, 1..) => (1, index - 1, 2),
            (PixelFormat::Yuyv, 0) => (0, 0, 2),
            (PixelFormat::Yuyv, _) => (0, 2 * index - 1, 4),
            (PixelFormat::Uyvy, 0) => (0, 1, 2),
            (PixelFormat::Uyvy, _) => (0, 2 * index - 2, 4),
            (PixelFormat::Rgb, _) => (0, index, 3),
            _ => (index, 0, 1),
        };
        let (size, subsampling) = if index == 0 {
            (self.size, [1, 1])
        } else {
            (self.format.chroma_size(self.size), self.format.subsampling())
        };
        let scale = subsampling.map(|factor| 1.0 / f64::from(factor));
        let centred = [self.siting == Siting::Centre, self.siting != Siting::TopLeft];
        let shift = [0, 1].map(|axis| if centred[axis] { (scale[axis] - 1.0) / 2.0 } else { 0.0 });
        let Plane { offset, stride } = self.planes[plane];
        Some(Component { offset: offset + first_byte, stride, step, size, scale, shift })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_sizes_round_chroma_up() {
        let size = Size::new(5, 3);
        assert_eq!(Layout::packed(PixelFormat::Yuv420, size).byte_len(), 15 + 2 * 6);
        assert_eq!(Layout::packed(PixelFormat::Nv12, size).byte_len(), 15 + 2 * 6);
        assert_eq!(Layout::packed(PixelFormat::Uyvy, size).byte_len(), 12 * 3);
    }

    #[test]
    fn centred_chroma_lies_between_its_luma_samples() {
        let chroma = Layout::packed(PixelFormat::Yuv420, Size::new(4, 4)).component(1).unwrap();
        assert_eq!(0.5 * chroma.scale[0] + chroma.shift[0], 0.0);
        assert_eq!(2.5 * chroma.scale[1] + chroma.shift[1], 1.0);
    }

    #[test]
    fn a_short_stride_is_refused() {
        let error = Layout::with_planes(PixelFormat::Yuyv, Size::new(8, 8), &[Plane { offset: 0, stride: 15 }]);
        assert!(error.unwrap_err().to_string().contains("16 bytes"));
    }
}
