//! A rendered view, and the encodings in which a backend can deliver one.

use super::frame::{Buffer, Colour, Layout, Matrix, PixelFormat, Range, Size, Timestamp};

/// The form in which a view is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// A complete baseline JFIF file, 4:2:0, at a quality from 1 to 100.
    Jpeg { quality: u8 },
    /// Packed planar 4:2:0, limited range, BT.601, chroma centred.
    Yuv420,
    /// Like `Yuv420` with the chroma interleaved, but BT.709 above 576 rows, which players assume without a tag.
    Nv12,
    /// `Nv12` that stays in GPU memory, for the GPU's encoder. Only the CUDA backend makes it.
    DeviceNv12,
    /// Packed 8-bit RGB.
    Rgb,
    /// `Rgb` that stays in GPU memory, for a library's caller. Only the CUDA backend makes it.
    DeviceRgb,
}

impl Encoding {
    /// Returns the layout of the samples that this encoding holds or compresses.
    pub fn layout(self, size: Size) -> Layout {
        match self {
            Self::Jpeg { .. } => Layout::packed(PixelFormat::Yuv420, size),
            Self::Yuv420 => Layout::packed(PixelFormat::Yuv420, size).with_colour(Colour::VIDEO),
            Self::Nv12 | Self::DeviceNv12 => {
                let matrix = if size.height > 576 { Matrix::Bt709 } else { Matrix::Bt601 };
                Layout::packed(PixelFormat::Nv12, size).with_colour(Colour::Ycc(matrix, Range::Limited))
            }
            Self::Rgb | Self::DeviceRgb => Layout::packed(PixelFormat::Rgb, size),
        }
    }

    pub fn is_rgb(self) -> bool {
        matches!(self, Self::Rgb | Self::DeviceRgb)
    }
}

/// The frame that a picture shows: its number and its time.
#[derive(Clone, Copy, Debug)]
pub struct FrameInfo {
    /// The frame's place in the input, from 0.
    pub index: u64,
    pub captured: Timestamp,
    /// The time since the start, on the clock if the input is live, and otherwise in the recording.
    pub seconds: f64,
    /// `seconds` comes from the source's own clock, which its sound shares.
    pub has_source_time: bool,
    /// The rate at which frames reach whoever is given this one.
    pub fps: f64,
}

impl FrameInfo {
    /// Describes something that has no place on the input's timeline, such as the "no signal" picture.
    pub fn untimed(index: u64, captured: Timestamp, fps: f64) -> Self {
        Self { index, captured, seconds: 0.0, has_source_time: false, fps }
    }
}

/// A rendered view, in the memory where the backend left it.
pub struct Picture {
    pub size: Size,
    pub encoding: Encoding,
    /// An encoder on the GPU finds the picture's device memory through this buffer.
    pub buffer: Buffer,
    len: usize,
}

impl Picture {
    /// Makes a picture that fills the first `len` bytes of `buffer`.
    pub fn new(size: Size, encoding: Encoding, buffer: Buffer, len: usize) -> Self {
        Self { size, encoding, len: if buffer.is_on_device() { len } else { len.min(buffer.len()) }, buffer }
    }

    /// Returns the picture's bytes, or none if it lies on the device.
    pub fn bytes(&self) -> &[u8] {
        self.buffer.get(..self.len).unwrap_or_default()
    }

    pub fn byte_len(&self) -> usize {
        self.len
    }

    pub fn is_on_device(&self) -> bool {
        self.buffer.is_on_device()
    }

    /// Copies the picture into a buffer of at least `byte_len` bytes.
    pub fn copy_into(&self, mut buffer: Buffer) -> Self {
        let bytes = self.bytes();
        buffer[..bytes.len()].copy_from_slice(bytes);
        Self::new(self.size, self.encoding, buffer, bytes.len())
    }

    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }

    /// Takes the buffer out, and leaves a picture of no bytes.
    pub fn take_buffer(&mut self) -> Buffer {
        self.len = 0;
        std::mem::take(&mut self.buffer)
    }
}
