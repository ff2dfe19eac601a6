//! A borrowed picture of interleaved pixels.

use std::fmt;

use crate::backend::raster::{Raster, RasterLayout};
use crate::base::scalar::ScalarType;
use crate::vision::error::{Error, Result};
use crate::vision::lens::checked_size;

/// A type that a picture's samples can have: `u8`, `u16` or `f32`.
pub trait Sample: sealed::SealedSample {}

mod sealed {
    pub trait SealedSample: bytemuck::Pod {
        const TYPE: super::ScalarType;
    }
}

macro_rules! samples {
    ($($sample:ty = $name:ident),+) => {$(
        impl Sample for $sample {}
        impl sealed::SealedSample for $sample {
            const TYPE: ScalarType = ScalarType::$name;
        }
    )+};
}
samples!(u8 = U8, u16 = U16, f32 = F32);

/// A picture to dewarp, row by row, with each pixel's channels together and in any order.
#[derive(Clone, Copy)]
pub struct Image<'a, T> {
    samples: &'a [T],
    layout: RasterLayout,
}

impl<'a, T: Sample> Image<'a, T> {
    /// Borrows a picture whose rows have no gaps between them.
    pub fn new(samples: &'a [T], size: [u32; 2], channels: usize) -> Result<Self> {
        let layout = RasterLayout::packed(checked_size(size)?, channels).map_err(Error::of)?;
        Self::checked(samples, layout, samples.len() == layout.span())
    }

    /// Borrows a picture whose rows start `stride` samples apart, such as a part of a larger one.
    pub fn with_stride(samples: &'a [T], size: [u32; 2], channels: usize, stride: usize) -> Result<Self> {
        let strides = [channels, stride, 1].map(|stride| stride.try_into().unwrap_or(isize::MAX));
        let layout = RasterLayout::new(checked_size(size)?, channels, strides).map_err(Error::of)?;
        let row = size[0] as usize * channels;
        if stride < row {
            return Err(Error::invalid(format!("a stride of {stride} is less than the {row} samples of a row")));
        }
        Self::checked(samples, layout, samples.len() >= layout.span())
    }

    fn checked(samples: &'a [T], layout: RasterLayout, fits: bool) -> Result<Self> {
        let (size, channels, needed, len) = (layout.size(), layout.channels(), layout.span(), samples.len());
        let wrong = || format!("a picture of {size} with {channels} channels takes {needed} samples, not {len}");
        fits.then_some(Self { samples, layout }).ok_or_else(|| Error::invalid(wrong()))
    }

    pub(super) fn raster(&self) -> Raster<'a> {
        Raster { bytes: bytemuck::cast_slice(self.samples), sample: T::TYPE, layout: self.layout }
    }
}

impl<T> fmt::Debug for Image<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {} channels)", self.layout.size(), self.layout.channels())
    }
}
