//! Loads photos so that all of them show the sensor the same way up.
//!
//! A camera that is turned records that in the photo's EXIF tag, and warpline turns its inputs upright. But a lens
//! turns with its sensor, so here each photo is turned as most of the set are.

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageReader};

use super::inputs::{Photo, name_some};
use crate::base::error::Result;
use crate::media::grey::GreyImage;

pub struct PhotoSet<'a> {
    inputs: &'a [Photo],
    orientations: Vec<Orientation>,
    usual: Orientation,
}

impl<'a> PhotoSet<'a> {
    pub fn new(inputs: &'a [Photo]) -> Self {
        let orientations: Vec<Orientation> = inputs.iter().map(orientation_of).collect();
        let usual = most_common(&orientations).unwrap_or(Orientation::NoTransforms);
        Self { inputs, orientations, usual }
    }

    /// Names the photos that are not turned as their tags ask.
    pub fn note(&self) -> Option<String> {
        let turned = self.inputs.iter().zip(&self.orientations).filter(|(_, own)| **own != self.usual);
        let names: Vec<String> = turned.map(|(input, _)| input.to_string()).collect();
        (!names.is_empty())
            .then(|| format!("taken with the camera turned, and turned back to match the rest: {}", name_some(&names)))
    }

    pub fn load(&self, index: usize) -> Result<GreyImage> {
        let grey = match &self.inputs[index] {
            Photo::File(input) => GreyImage::of(&input.first_frame()?),
            Photo::Pixels { size, grey, .. } => {
                let (width, height) = (size.width as usize, size.height as usize);
                GreyImage { width, height, values: grey.iter().copied().map(f32::from).collect() }
            }
        };
        let undo = match self.orientations[index] {
            own if own == self.usual => return Ok(grey),
            Orientation::Rotate90 => Orientation::Rotate270,
            Orientation::Rotate270 => Orientation::Rotate90,
            own => own,
        };
        let level = |x: u32, y: u32| [grey.at(x as usize, y as usize).round() as u8].into();
        let mut picture = DynamicImage::from(GrayImage::from_fn(grey.width as u32, grey.height as u32, level));
        picture.apply_orientation(undo);
        picture.apply_orientation(self.usual);
        let (width, height) = (picture.width() as usize, picture.height() as usize);
        Ok(GreyImage { width, height, values: picture.as_bytes().iter().copied().map(f32::from).collect() })
    }
}

fn orientation_of(input: &Photo) -> Orientation {
    let read =
        || ImageReader::open(input.path()?).ok()?.with_guessed_format().ok()?.into_decoder().ok()?.orientation().ok();
    read().unwrap_or(Orientation::NoTransforms)
}

/// Returns the value that occurs most often. Of several such, it returns the first.
pub fn most_common<T: Copy + PartialEq>(values: &[T]) -> Option<T> {
    values.iter().rev().copied().max_by_key(|value| values.iter().filter(|other| *other == value).count())
}
