//! Reads calibration files from many tools, and writes files that they read.
//!
//! `syntax` parses any format into one `tree`. `keys` and `fields` find a camera's values in it by what their keys
//! mean, `detect_model` picks the lens model, and `reader` builds the lens.

mod detect_model;
mod fields;
mod keys;
mod ocam;
mod reader;
mod size_and_rectification;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod writer;

use std::path::Path;

use self::fields::Fields;
use self::reader::CameraReader;
pub use self::writer::{CalibrationText, write_calibration};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CALIBRATION_BYTES;
use crate::base::spec::Spec;
use crate::base::text::read_at_most;
use crate::media::frame::Size;
use crate::optics::geometry::{Camera, Lens, LensModel, Projection, Rotation};

/// One camera from a calibration file, at the frame size at which it was calibrated.
#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    lens: Lens,
    /// The radius that the user gave the image circle. Unlike the file's own, it is in the frame's pixels.
    given_circle: Option<f64>,
    rectified: Option<(Projection, Rotation)>,
    size: Option<Size>,
    origin: String,
    notes: Vec<String>,
}

/// Reads the calibration file that the spec's value names. The spec's keys can choose a camera and override the file.
pub fn load(spec: Spec) -> Result<Calibration> {
    let path = spec.value.clone();
    let calibration = match read_at_most(Path::new(&path), MAX_CALIBRATION_BYTES) {
        Err(error) => Err(Error::invalid(format!("the calibration cannot be read: {error}"))),
        Ok(None) => {
            Err(Error::invalid(format!("too large for a calibration; the limit is {MAX_CALIBRATION_BYTES} bytes")))
        }
        Ok(Some(bytes)) => from_bytes(&bytes, spec),
    };
    calibration.map_err(|error| error.about(path))
}

fn from_bytes(bytes: &[u8], mut spec: Spec) -> Result<Calibration> {
    let (camera, forced) = (spec.text("camera"), spec.choice("model", &detect_model::MODEL_NAMES)?);
    let (given_circle, given_size) = (spec.positive("radius")?, spec.parsed::<Size>("size")?);
    spec.finish()?;
    let (tree, syntax) = syntax::parse(bytes)?;
    let fields = Fields::of_camera(&tree, camera.as_deref())?;
    let mut reader = CameraReader { fields: &fields, forced, notes: Vec::new() };
    let stated_size = reader.size()?;
    let size = given_size.or(stated_size);
    let lens = reader.lens(size)?;
    let rectified = reader.rectified()?;

    let mut notes = reader.notes;
    let mut origin = format!("{} {syntax}", dialect(&fields));
    if fields.cameras.len() > 1 {
        let (name, all) = (&fields.cameras[fields.index], fields.cameras.join(", "));
        origin += &format!(", camera {name}");
        if camera.is_none() {
            notes.push(format!(
                "the first of the cameras {all} was read; add camera={} for the next",
                fields.cameras[1]
            ));
        }
    }
    match (stated_size, size) {
        _ if lens.model == LensModel::Equirect => {}
        (Some(stated), Some(size)) if stated != size => {
            notes.push(format!("size={size} replaces the {stated} that the file states"));
        }
        (_, Some(size)) if is_off_centre(lens.centre, size) => {
            let [x, y] = lens.centre;
            notes.push(format!(
                "the centre ({x:.0}, {y:.0}) is far from the middle of {size}; if that size is wrong, add size=WxH"
            ));
        }
        (_, None) => notes.push("no size is stated, so the frame's is assumed; add size=WxH if it was another".into()),
        _ => {}
    }
    Ok(Calibration { lens, given_circle, rectified, size, origin, notes })
}

/// Guesses which tool wrote the file. The name is only shown to the user, and does not affect how the file is read.
fn dialect(fields: &Fields<'_>) -> &'static str {
    let spelt = |name, key: &str| fields.get(name).is_some_and(|field| field.key.eq_ignore_ascii_case(key));
    let signs = [
        (fields.has("ocamaffine"), "OCamCalib"),
        (detect_model::is_gyroflow(fields), "Gyroflow"),
        (fields.has("modeltype") && fields.has("cx"), "camodocal"),
        (spelt("cameramatrix", "intrinsics"), "Kalibr"),
        (fields.has("cameratype") && fields.has("fx") && fields.has("resolution"), "Basalt"),
        (fields.has("model") && fields.has("fx"), "stella_vslam"),
        (fields.get("cameramatrix").is_some_and(|field| field.node.get("dt").is_some()), "OpenCV"),
        (fields.has("projection") || fields.has("distortionmodel"), "ROS camera_info"),
    ];
    signs.iter().find(|(seen, _)| *seen).map_or("plain", |(_, name)| name)
}

impl Calibration {
    pub fn size(&self) -> Option<Size> {
        self.size
    }

    /// Returns messages that tell the user what was assumed or ignored, and how to override it.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Describes the tool and the syntax of the file, and which camera was read if it has several.
    pub fn origin(&self) -> String {
        self.origin.clone()
    }

    /// Returns the camera for frames of a size. If that differs from the calibrated size, the intrinsics are scaled so
    /// that the edges of the two frames coincide.
    pub fn resolve(&self, frame: Size) -> Result<Camera> {
        let size = self.size.unwrap_or(frame);
        let scale = size.scale_to(frame);
        let scaled = |pair: [f64; 2]| [pair[0] * scale[0], pair[1] * scale[1]];
        let mut lens = Lens { focal: scaled(self.lens.focal), skew: scaled(self.lens.skew), ..self.lens };
        lens.circle = self.given_circle.or(lens.circle.map(|radius| radius * scale[0].max(scale[1])));
        if lens.model == LensModel::Equirect {
            lens.focal = [f64::from(frame.width) / 2.0, frame.height.into()].map(|side| side / std::f64::consts::PI);
            lens.centre = frame.centre();
        } else if size != frame {
            lens.centre = scaled(lens.centre.map(|at| at + 0.5)).map(|at| at - 0.5);
        }
        let rectified = self.rectified.map(|(projection, rotation)| (projection.resized(size, frame), rotation));
        Ok(Camera { lens, frame_size: frame, rectified })
    }

    /// Returns a warning if the aspect ratio or the centre suggests that the calibration is not meant for frames of a
    /// size.
    pub fn warning_for(&self, frame: Size) -> Option<String> {
        if self.lens.model == LensModel::Equirect {
            return None;
        }
        let Some(size) = self.size else {
            let [x, y] = self.lens.centre;
            return is_off_centre([x, y], frame).then(|| {
                format!(
                    "the calibration states no size, and its centre ({x:.0}, {y:.0}) is far from the middle of a \
                     {frame} frame; if it was made at another size, add size=WxH"
                )
            });
        };
        let [across, down] = size.scale_to(frame);
        ((across / down - 1.0).abs() > 0.005).then(|| {
            format!(
                "the calibration is for {size}, and a {frame} frame has another aspect ratio; it is stretched to fit, \
                 which is wrong if this mode crops the sensor: use the calibrated mode, or calibrate this one"
            )
        })
    }
}

fn is_off_centre(centre: [f64; 2], size: Size) -> bool {
    let middle = size.centre();
    (0..2).any(|axis| (centre[axis] - middle[axis]).abs() > 0.25 * middle[axis])
}
