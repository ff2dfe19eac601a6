//! The `auto` lens: an equidistant fisheye that is placed on the image circle detected in the frames.

mod circle;
mod find;
mod inner_rim;
mod luma;
mod profile;
mod search;
#[cfg(test)]
mod tests;

use circle::Circle;
pub use luma::Luma;
pub use search::CircleSearch;
use search::FoundCircle;

use super::inline_spec;
use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::media::frame::Size;
use crate::optics::geometry::{Lens, LensModel};

/// The field of view in degrees that is assumed, since an image circle does not reveal the angle that it spans.
const DEFAULT_FOV: f64 = 180.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AutoLens {
    fov: Option<f64>,
}

impl AutoLens {
    pub fn from_spec(mut spec: Spec) -> Result<Self> {
        let fov = spec.positive("fov")?;
        spec.finish()?;
        match fov {
            Some(fov) if !(1.0..=360.0).contains(&fov) => {
                Err(Error::invalid(format!("fov: {fov} must be from 1 to 360")))
            }
            _ => Ok(Self { fov }),
        }
    }

    fn fov(self) -> f64 {
        self.fov.unwrap_or(DEFAULT_FOV)
    }

    /// Returns a message about the assumed field of view, unless the user gave one.
    pub fn notes(self) -> Vec<String> {
        let note = || {
            format!(
                "`auto` assumes an equidistant fisheye of {DEFAULT_FOV} degrees; if lines stay bent, give auto,fov=N or a calibration"
            )
        };
        self.fov.is_none().then(note).into_iter().collect()
    }

    /// Returns the lens for a detected circle. Without a circle, the image is taken to fill the frame, and `fov` spans
    /// the longer side.
    pub fn lens(self, circle: Option<FoundCircle>, size: Size, pixel_aspect: f64) -> Lens {
        let (model, fov) = (LensModel::EQUIDISTANT, self.fov().to_radians());
        match circle {
            Some(circle) => self.lens_within(circle.rim),
            None => {
                let focal = tenths(f64::from(size.width).max(f64::from(size.height) / pixel_aspect) / fov);
                let focal_y = if pixel_aspect == 1.0 { focal } else { tenths(focal * pixel_aspect) };
                Lens::new(model, [focal, focal_y], size.centre())
            }
        }
    }

    fn lens_within(self, rim: Circle) -> Lens {
        Lens::oval(LensModel::EQUIDISTANT, self.fov().to_radians(), rim.centre.map(tenths), rim.radii().map(tenths))
    }

    /// Returns a message that says what was found or assumed, with the spec that would give the same lens.
    pub fn outcome(self, circle: Option<FoundCircle>, size: Size, pixel_aspect: f64) -> String {
        let spec = inline_spec(&self.lens(circle, size, pixel_aspect));
        if let Some(inner) = circle.and_then(|circle| circle.inner) {
            let mirror = inline_spec(&self.lens_within(inner));
            return format!(
                "two circles show, so it is not sure which bounds the picture. The outer one is used, as with --lens \
                 {spec}; if that is only a vignette round a mirror, use --lens {mirror}, or calibrate the camera"
            );
        }
        if let Some(circle) = circle {
            let shape = if circle.rim.aspect == 1.0 { "" } else { ", squeezed into an oval" };
            return format!("found the image circle{shape}; to keep it, use --lens {spec}");
        }
        let hint = if size.width == 2 * size.height { "; a 360-degree camera needs `dual` or `equirect`" } else { "" };
        let fov = self.fov();
        format!(
            "no image circle shows, so {fov} degrees are assumed across the {size} frame, as with --lens {spec}{hint}"
        )
    }
}

/// Rounds a lens's number, so that the logged spec is short and still gives exactly that lens.
fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
