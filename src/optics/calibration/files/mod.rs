//! Reads calibration files from many tools, and writes files that they read.
//!
//! `syntax` parses any format into one `tree`. `keys` and `fields` find a camera's values in it by what their keys
//! mean, `detect_model` picks the lens model, and `reader` builds the lens.

mod array_files;
mod camera_names;
mod detect_model;
mod fields;
mod keys;
mod nvdewarper;
mod ocam;
mod reader;
mod size_and_rectification;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod woodscape;
mod writer;

use std::path::Path;

use self::fields::Fields;
use self::nvdewarper::FrameDefaults;
use self::reader::CameraReader;
use self::size_and_rectification::is_height_first;
pub use self::writer::write_calibration;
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
    defaults: FrameDefaults,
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
    let path = spec.value.clone();
    spec.finish()?;
    let (tree, syntax) = if bytes.starts_with(syntax::npy::MAGIC) {
        let (tree, others) =
            array_files::gather(Path::new(&path), bytes, forced.is_some_and(|kind| !kind.has_terms()))?;
        (tree, others.iter().fold("NumPy array".to_owned(), |text, name| format!("{text}, with {name}")))
    } else {
        syntax::parse(bytes).map(|(tree, syntax)| (tree, syntax.to_owned()))?
    };
    let fields = Fields::of_camera(&tree, camera.as_deref())?;
    let mut reader = CameraReader { fields: &fields, forced, notes: Vec::new() };
    let mut stated_size = reader.size()?;
    let (lens, defaults) = reader.lens(given_size.or(stated_size))?;
    // The tools that name the camera take its size from the frames, and so does warpline.
    let is_trusted =
        lens.model == LensModel::Equirect || ["cameraname", "rostopic", "cxoffset"].iter().any(|key| fields.has(key));
    if let Some(stated) = stated_size.filter(|size| !is_trusted && is_height_first(*size, lens.centre)) {
        let turned = *stated_size.insert(Size::new(stated.height, stated.width));
        reader.notes.extend(given_size.is_none().then(|| {
            format!(
                "the size was read as {turned}, whose middle the centre is near; add size={stated} if that is meant"
            )
        }));
    }
    let size = given_size.or(stated_size);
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
        (_, Some(size)) if is_off_centre(defaults.apply(lens, size).centre, size) => {
            let [x, y] = defaults.apply(lens, size).centre;
            notes.push(format!(
                "the centre ({x:.0}, {y:.0}) is far from the middle of {size}; if that size is wrong, add size=WxH"
            ));
        }
        (_, None) => notes.push("no size is stated, so the frame's is assumed; add size=WxH if it was another".into()),
        _ => {}
    }
    Ok(Calibration { lens, defaults, given_circle, rectified, size, origin, notes })
}

/// Guesses which tool wrote the file. The name is only shown to the user, and does not affect how the file is read.
fn dialect(fields: &Fields<'_>) -> &'static str {
    let spelt = |name, key: &str| fields.get(name).is_some_and(|field| field.key.eq_ignore_ascii_case(key));
    let signs = [
        (fields.has("ocamaffine"), "OCamCalib"),
        (fields.is_surface(), "nvdewarper"),
        (fields.has("cxoffset"), "WoodScape"),
        (spelt("unprojection", "poly_radius_to_z"), "py-omnicalib"),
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
        let calibrated =
            Camera { lens: self.defaults.apply(self.lens, size), frame_size: size, rectified: self.rectified };
        let camera @ Camera { mut lens, .. } = calibrated.resized(frame);
        lens.circle = self.given_circle.or(lens.circle);
        if lens.model == LensModel::Equirect {
            lens.focal = [f64::from(frame.width) / 2.0, frame.height.into()].map(|side| side / std::f64::consts::PI);
            lens.centre = frame.centre();
        }
        Ok(Camera { lens, ..camera })
    }

    /// Returns a warning if the aspect ratio or the centre suggests that the calibration is not meant for frames of a
    /// size.
    pub fn warning_for(&self, frame: Size) -> Option<String> {
        if self.lens.model == LensModel::Equirect {
            return None;
        }
        let Some(size) = self.size else {
            let [x, y] = self.defaults.apply(self.lens, frame).centre;
            return is_off_centre([x, y], frame).then(|| {
                format!(
                    "the calibration states no size, and its centre ({x:.0}, {y:.0}) is far from the middle of a \
                     {frame} frame; if it was made at another size, add size=WxH"
                )
            });
        };
        stretch_warning(size, frame)
    }
}

/// Returns a warning if a lens that was measured on frames of one size is used on frames of another shape.
pub fn stretch_warning(size: Size, frame: Size) -> Option<String> {
    let [across, down] = size.scale_to(frame);
    ((across / down - 1.0).abs() > 0.005).then(|| {
        format!(
            "the calibration is for {size}, and a {frame} frame has another aspect ratio; it is stretched to fit, \
                 which is wrong if this mode crops the sensor: use the calibrated mode, or calibrate this one"
        )
    })
}

fn is_off_centre(centre: [f64; 2], size: Size) -> bool {
    let middle = size.centre();
    (0..2).any(|axis| (centre[axis] - middle[axis]).abs() > 0.25 * middle[axis])
}
