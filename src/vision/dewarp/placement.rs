//! Places a lens that must look at a picture, and tells quickly whether a later picture comes from the same camera.

use std::array::from_fn;
use std::f64::consts::TAU;

use bytemuck::pod_read_unaligned;

use crate::backend::raster::{Raster, SampleType, with_sample_type};
use crate::media::frame::{Frame, Layout, PixelFormat, try_vec};
use crate::optics::geometry::Camera;
use crate::vision::error::{Error, Result};
use crate::vision::lens::Lens;

/// The outline is probed along this many lines from the frame's edge to its middle.
const RAYS: usize = 32;
/// Each line has this many probes.
const PROBES: usize = 128;
/// A pixel is lit if it has this share of white.
const LIT: f64 = 0.1;

/// Where a lens lies on the pictures of one camera.
#[derive(Clone, Copy)]
pub struct FoundLens {
    pub camera: Camera,
    white: f64,
    /// The first lit probe of each line.
    outline: [usize; RAYS],
}

impl FoundLens {
    pub fn find(lens: &Lens, picture: Raster) -> Result<Self> {
        let (size, channels) = (picture.layout.size(), used_channels(picture));
        let index = |index: usize| {
            let pixel = (index / channels) as u32;
            picture.layout.index([pixel % size.width, pixel / size.width].map(|at| at as i32), index % channels)
        };
        let values = || (0..size.pixels() * channels).map(|at| value(picture, index(at)));
        // Other types have no fixed range: a sensor may fill 12 of 16 bits, and floats may reach 1 or 255.
        let brightest = || values().filter(|value| value.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
        let white = if picture.sample == SampleType::U8 { 255.0 } else { brightest() };
        let mut bytes = try_vec(0, size.pixels() * channels).map_err(Error::of)?;
        bytes.iter_mut().zip(values()).for_each(|(byte, value)| *byte = (value * (255.0 / white) + 0.5) as u8);
        let layout = Layout::packed(if channels == 3 { PixelFormat::Rgb } else { PixelFormat::Grey }, size);
        Ok(Self { camera: lens.camera_on(&Frame::new(layout, bytes.into()))?, white, outline: outline(picture, white) })
    }

    /// Returns whether the lit part of a picture ends where it did. Dark things at the rim may move some of it.
    pub fn fits(&self, picture: Raster) -> bool {
        let pairs = outline(picture, self.white).into_iter().zip(self.outline);
        pairs.filter(|(now, before)| now.abs_diff(*before) > 1).count() <= RAYS / 4
    }
}

/// A fourth or a second channel is usually alpha, which says nothing of the lens.
fn used_channels(picture: Raster) -> usize {
    if picture.layout.channels() >= 3 { 3 } else { 1 }
}

#[allow(clippy::unnecessary_cast, clippy::cast_lossless, reason = "the cast serves every type")]
fn value(picture: Raster, index: usize) -> f64 {
    with_sample_type!(picture.sample, |T| {
        let bytes = picture.bytes.get(index * size_of::<T>()..(index + 1) * size_of::<T>());
        bytes.map_or(0.0, |bytes| pod_read_unaligned::<T>(bytes) as f64)
    })
}

fn outline(picture: Raster, white: f64) -> [usize; RAYS] {
    let centre = picture.layout.size().centre();
    from_fn(|ray| {
        let (down, across) = ((ray as f64 + 0.5) * TAU / RAYS as f64).sin_cos();
        let length = (centre[0] / across.abs()).min(centre[1] / down.abs());
        let is_lit = |probe: &usize| {
            let distance = length * (1.0 - *probe as f64 / PROBES as f64);
            let pixel = [centre[0] + distance * across, centre[1] + distance * down].map(|at| at as i32);
            (0..used_channels(picture))
                .any(|channel| value(picture, picture.layout.index(pixel, channel)) > LIT * white)
        };
        (0..PROBES).find(is_lit).unwrap_or(PROBES)
    })
}
