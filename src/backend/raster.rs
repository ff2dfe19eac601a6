//! Describes the pictures that the library dewarps: any number of channels of one type, with any strides.
//!
//! Each channel is sampled as the module above says, with 0 for black and no conversion of colour. Integers are rounded
//! and clamped to their type, and floats are neither. With `Interpolation::Nearest` each pixel is a copy of one of the
//! frame's, from the lens that has the larger share in it.

use crate::base::error::{Error, Result};
use crate::base::scalar::ScalarType;
use crate::media::frame::Size;
use crate::optics::geometry::{Mapping, Sampling};

/// The most channels of a picture. More than this usually means that its axes are in the wrong order.
const MAX_CHANNELS: usize = 512;

/// Evaluates an expression in which a name stands for the Rust type of a `ScalarType`.
macro_rules! with_sample_type {
    ($sample:expr, |$name:ident| $body:expr) => {
        with_sample_type!($sample, $name, $body; U8 u8 I8 i8 U16 u16 I16 i16 U32 u32 I32 i32 U64 u64 I64 i64 F32 f32 F64 f64)
    };
    ($sample:expr, $name:ident, $body:expr; $($variant:ident $type:ident)+) => {
        match $sample {$(
            $crate::base::scalar::ScalarType::$variant => {
                type $name = $type;
                $body
            }
        )+}
    };
}
pub(crate) use with_sample_type;

/// A picture in the host's memory.
#[derive(Clone, Copy)]
pub struct Raster<'a> {
    /// The memory from its lowest sample on.
    pub bytes: &'a [u8],
    pub sample: ScalarType,
    pub layout: RasterLayout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The filters that the mapping's `Sampling` chooses.
    Filtered,
    Nearest,
}

impl Interpolation {
    /// Returns the mapping without the filters that this interpolation has no use for.
    pub fn applied_to(self, mapping: &Mapping) -> Mapping {
        let unfiltered = Sampling { bicubic: false, antialias: false };
        Mapping { sampling: if self == Self::Nearest { unfiltered } else { mapping.sampling }, ..*mapping }
    }
}

/// Says where the samples of a picture lie in the shortest run of memory that holds them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RasterLayout {
    size: Size,
    channels: usize,
    strides: [isize; 3],
    origin: usize,
    span: usize,
}

impl RasterLayout {
    /// `strides` are the distances in samples from one pixel, one row and one channel to the next. They may be negative
    /// or zero.
    pub fn new(size: Size, channels: usize, mut strides: [isize; 3]) -> Result<Self> {
        if !(1..=MAX_CHANNELS).contains(&channels) {
            return Err(Error::invalid(format!(
                "a picture has 1 to {MAX_CHANNELS} channels, not {channels}; its axes must be height, width and channels"
            )));
        }
        let (mut origin, mut span) = (0, 1);
        for (stride, count) in strides.iter_mut().zip([size.width as usize, size.height as usize, channels]) {
            // An axis of one sample can have any stride. With 0, that sample is its own neighbour.
            *stride = if count > 1 { *stride } else { 0 };
            let reach = stride.unsigned_abs() as u128 * (count as u128 - 1);
            (origin, span) = (origin + if *stride < 0 { reach } else { 0 }, span + reach);
        }
        let span = isize::try_from(span).map_err(|_| Error::invalid("the picture's strides exceed all memory"))?;
        Ok(Self { size, channels, strides, origin: origin as usize, span: span as usize })
    }

    /// Returns the layout of interleaved pixels with no gaps.
    pub fn packed(size: Size, channels: usize) -> Result<Self> {
        Self::new(size, channels, [channels as isize, channels.wrapping_mul(size.width as usize) as isize, 1])
    }

    /// Returns the layout of the next level of the pyramid.
    pub fn halved(&self) -> Result<Self> {
        Self::packed(Size::new(self.size.width.div_ceil(2), self.size.height.div_ceil(2)), self.channels)
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn strides(&self) -> [isize; 3] {
        self.strides
    }

    /// Returns the index of the top left pixel's first channel.
    pub fn origin(&self) -> usize {
        self.origin
    }

    /// Returns the number of samples from the lowest in memory to the highest.
    pub fn span(&self) -> usize {
        self.span
    }

    /// Returns the index of a sample, with the edge repeated.
    #[inline(always)]
    pub fn index(&self, [x, y]: [i32; 2], channel: usize) -> usize {
        let inside = |at: i32, side: u32| at.min(side as i32 - 1).max(0) as isize;
        let [across, down, deep] = self.strides;
        let pixel = inside(x, self.size.width) * across + inside(y, self.size.height) * down;
        self.origin.wrapping_add_signed(pixel + channel as isize * deep)
    }

    /// Fails unless `len` samples hold this picture, it is the frame of `mapping`, and `out_len` samples are its view.
    pub fn check(&self, len: usize, mapping: &Mapping, out_len: usize) -> Result<()> {
        let view = mapping.size.width as usize * mapping.size.height as usize * self.channels;
        if out_len != view {
            let (size, channels) = (mapping.size, self.channels);
            return Err(Error::invalid(format!(
                "a view of {size} with {channels} channels takes {view} samples, not {out_len}"
            )));
        }
        if self.size != mapping.frame_size || len < self.span {
            return Err(Error::invalid(format!(
                "{len} samples of {} are no frame of {}",
                self.size, mapping.frame_size
            )));
        }
        Ok(())
    }
}
