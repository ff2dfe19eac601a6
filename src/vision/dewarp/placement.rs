//! Places a lens that must look at a picture, and tells quickly whether a later picture comes from the same camera.

use std::array::from_fn;
use std::f64::consts::TAU;

use bytemuck::pod_read_unaligned;

use crate::backend::raster::{Raster, with_sample_type};
use crate::base::scalar::ScalarType;
use crate::media::frame::{Frame, Layout, PixelFormat, Size, try_vec};
use crate::optics::geometry::Camera;
use crate::vision::error::{Error, Result};
use crate::vision::lens::Lens;

/// The outline is probed along this many lines from the frame's edge to its middle.
const RAYS: usize = 32;
/// Each line has up to this many probes, and is then followed pixel by pixel.
const PROBES: usize = 128;
/// A pixel is lit if it has this share of white.
const LIT: f64 = 0.1;
/// One in this many samples may be brighter than white, so that hot pixels and glints do not count.
const SAMPLES_PER_OUTLIER: usize = 200;
/// A picture has another range of samples if its white is this many times as bright.
const OTHER_RANGE: f64 = 4.0;
/// The outline has moved along a line if both of its ends have, by this many pixels.
const LEAST_SHIFT: i32 = 2;

/// Where a lens lies on the pictures of one camera.
#[derive(Clone, Copy)]
pub struct FoundLens {
    pub camera: Camera,
    sample: ScalarType,
    white: f64,
    /// The distance in pixels from the middle to the outermost lit pixel of each line, or 0 if it has none.
    outline: [i32; RAYS],
}

impl FoundLens {
    pub fn find(lens: &Lens, picture: Raster) -> Result<Self> {
        let (size, channels) = (picture.layout.size(), used_channels(picture));
        let index = |index: usize| {
            let pixel = (index / channels) as u32;
            picture.layout.index([pixel % size.width, pixel / size.width].map(|at| at as i32), index % channels)
        };
        let values = (0..size.pixels() * channels).map(|at| value(picture, index(at)));
        let white = white(picture, 256);
        let mut bytes = try_vec(0, size.pixels() * channels).map_err(Error::of)?;
        bytes.iter_mut().zip(values).for_each(|(byte, value)| *byte = (value * (255.0 / white) + 0.5) as u8);
        let layout = Layout::packed(if channels == 3 { PixelFormat::Rgb } else { PixelFormat::Grey }, size);
        let camera = lens.camera_on(Frame::new(layout, bytes.into()))?;
        Ok(Self { camera, sample: picture.sample, white, outline: outline(picture, white) })
    }

    /// Returns whether the picture had too little light to tell its camera from any other.
    pub fn is_unlit(&self) -> bool {
        self.outline.iter().filter(|distance| **distance > 0).count() <= RAYS / 4
    }

    pub fn is_for(&self, size: Size, sample: ScalarType) -> bool {
        self.camera.frame_size == size && self.sample == sample
    }

    /// Returns whether the lit part of a picture ends where it did. Dark things at the rim may move some of it.
    pub fn fits(&self, picture: Raster) -> bool {
        let size = picture.layout.size();
        if !self.is_for(size, picture.sample) || white(picture, 16) > OTHER_RANGE * self.white {
            return false;
        }
        let now = outline(picture, self.white);
        let growth = |ray: usize| now[ray % RAYS] - self.outline[ray % RAYS];
        // Exposure makes a soft rim grow or shrink a little on all sides. Only a shift does both at opposite ends of a
        // line, so that can be held to a tighter limit.
        let most_growth = (size.width.min(size.height) / 100).max(2) as i32;
        let has_changed = |ray: &usize| {
            let (here, opposite) = (growth(*ray), growth(ray + RAYS / 2));
            here.abs() > most_growth || (here.max(opposite) >= LEAST_SHIFT && here.min(opposite) <= -LEAST_SHIFT)
        };
        (0..RAYS).filter(has_changed).count() <= RAYS / 4
    }
}

/// Returns the value that counts as white, judged from a grid of `side` by `side` pixels.
fn white(picture: Raster, side: u32) -> f64 {
    // Other types have no fixed range: a sensor may fill 12 of 16 bits, and floats may reach 1 or 255.
    if picture.sample == ScalarType::U8 {
        return 255.0;
    }
    let size = picture.layout.size();
    let place = |cell: u32, length: u32| ((2 * cell + 1) * length / (2 * side)) as i32;
    let brightest = |cell: u32| {
        let pixel = [place(cell % side, size.width), place(cell / side, size.height)];
        let values = (0..used_channels(picture)).map(|channel| value(picture, picture.layout.index(pixel, channel)));
        values.filter(|value| value.is_finite()).fold(f64::from(f32::MIN_POSITIVE), f64::max)
    };
    let mut values: Vec<f64> = (0..side * side).map(brightest).collect();
    let outliers = values.len() / SAMPLES_PER_OUTLIER;
    *values.select_nth_unstable_by(outliers, |a, b| b.total_cmp(a)).1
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

fn outline(picture: Raster, white: f64) -> [i32; RAYS] {
    let centre = picture.layout.size().centre();
    from_fn(|ray| {
        let (down, across) = ((ray as f64 + 0.5) * TAU / RAYS as f64).sin_cos();
        let length = (centre[0] / across.abs()).min(centre[1] / down.abs());
        let is_lit = |distance: &i32| {
            let distance = f64::from(*distance);
            let pixel = [centre[0] + distance * across, centre[1] + distance * down].map(|at| (at + 0.5) as i32);
            (0..used_channels(picture))
                .any(|channel| value(picture, picture.layout.index(pixel, channel)) > LIT * white)
        };
        let (edge, step) = (length as i32, length as usize / PROBES + 1);
        let Some(probe) = (0..=edge).rev().step_by(step).find(is_lit) else { return 0 };
        (probe..=edge).take(step).take_while(is_lit).last().unwrap_or(probe)
    })
}
