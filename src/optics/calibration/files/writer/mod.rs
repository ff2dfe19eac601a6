//! Writes a camera as a calibration file, in the layout of the tools that have its model.

mod document;

use std::path::Path;

use self::document::{Entries, Entry, entries};
use super::ocam;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Camera, Distortion, Lens, LensModel, Projection, Rotation, Shape};

const OPENCV: &str = "OpenCV";
const ROS: &str = "ROS";
const KALIBR: &str = "Kalibr";
const CAMODOCAL: &str = "camodocal";

/// The contents of a calibration file.
#[derive(Clone, Debug, PartialEq)]
pub struct CalibrationText {
    pub text: String,
    /// The other programs that read the file and have its model. They pass over its image circle and its limit.
    pub readers: Vec<&'static str>,
}

/// Returns the text of a calibration file: JSON or XML if the path's extension says so, and otherwise YAML.
pub fn write_calibration(camera: &Camera, path: &Path) -> Result<CalibrationText> {
    let (mut keys, mut readers) = model_keys(camera)?;
    let lens = &camera.lens;
    // An OCamCalib polynomial says nothing about the range that it was fitted to, so its limit is always stated.
    let is_limited = lens.max_angle < lens.model.valid_angle() || matches!(lens.model, LensModel::Ocam(_));
    let extras = [
        ("max_angle_degrees", is_limited.then(|| (lens.max_angle.to_degrees() * 1e9).round() / 1e9)),
        ("image_circle_radius", lens.circle),
    ];
    let own = if let [(_, Entry::Group(own))] = &mut keys[..] { own } else { &mut keys };
    own.extend(extras.into_iter().filter_map(|(key, value)| Some((key.to_owned(), Entry::Number(value?)))));

    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (text, able): (_, &[&str]) = match extension.as_str() {
        "yaml" | "yml" => (document::yaml(&keys), &[OPENCV, ROS, KALIBR, CAMODOCAL]),
        "json" => (document::json(&keys), &[OPENCV]),
        "xml" => (document::xml(&keys), &[OPENCV]),
        "npy" | "npz" | "pkl" | "mat" | "ini" | "toml" => {
            let cause = format!("a calibration is not written as .{extension}; name it .yaml, .json or .xml");
            return Err(Error::invalid(cause).about(path.display()));
        }
        // ROS chooses its parser by the extension.
        _ => (document::yaml(&keys), &[OPENCV, KALIBR, CAMODOCAL]),
    };
    readers.retain(|reader| able.contains(reader));
    Ok(CalibrationText { text, readers })
}

/// Returns the keys that describe the camera's model, and the programs that would understand all of them.
fn model_keys(camera: &Camera) -> Result<(Entries, Vec<&'static str>)> {
    let Camera { lens, frame_size: size, .. } = camera;
    let untyped = |what| Err(Error::invalid(format!("no calibration file holds {what}; keep its typed spec")));
    if lens.back.is_some() {
        return untyped("a dual fisheye");
    }
    let standard = |name, terms: &[f64], readers: &[&'static str]| {
        let readers = if lens.skew[1] == 0.0 { readers.to_vec() } else { Vec::new() };
        (camera_info(camera, name, terms), readers)
    };
    let wide = |name, leading: &[f64], terms: &[f64]| {
        let readers = if lens.skew == [0.0; 2] && terms.len() <= 4 { vec![KALIBR] } else { Vec::new() };
        (camchain(camera, name, leading, terms), readers)
    };
    Ok(match lens.model {
        LensModel::KannalaBrandt(terms) => standard("equidistant", &terms, &[OPENCV, ROS]),
        LensModel::Pinhole => standard("plumb_bob", &[0.0; 5], &[OPENCV, ROS]),
        LensModel::Brown(distortion) => match shortest(distortion, &[5, 8]) {
            terms if terms.len() == 5 => standard("plumb_bob", &terms, &[OPENCV, ROS]),
            terms if terms.len() == 8 => standard("rational_polynomial", &terms, &[OPENCV, ROS]),
            terms => standard("opencv", &terms, &[OPENCV]),
        },
        LensModel::Equisolid => standard("equisolid", &[], &[]),
        LensModel::Stereographic => standard("stereographic", &[], &[]),
        LensModel::Orthographic => standard("orthographic", &[], &[]),
        LensModel::Omni { xi, distortion } => wide("omni", &[xi], &shortest(distortion, &[4, 5, 8])),
        LensModel::DoubleSphere { xi, alpha } => wide("ds", &[xi, alpha], &[]),
        LensModel::Eucm { alpha, beta } => wide("eucm", &[alpha, beta], &[]),
        LensModel::Ocam(terms) => scaramuzza(lens, &terms, *size),
        LensModel::Equirect => return untyped("a panorama"),
    })
}

/// Returns the coefficients in OpenCV's order, cut to the first of `counts` that loses none.
fn shortest(distortion: Distortion, counts: &[usize]) -> Vec<f64> {
    let terms = distortion.to_opencv();
    let count = counts.iter().find(|&&count| terms[count..].iter().all(|term| *term == 0.0));
    terms[..count.copied().unwrap_or(terms.len())].to_vec()
}

fn unless_zero(key: &str, value: f64) -> Option<(String, Entry)> {
    (value != 0.0).then(|| (key.to_owned(), Entry::Number(value)))
}

/// The layout of ROS's camera_info, whose key names are those of OpenCV's samples too.
fn camera_info(camera: &Camera, model: &'static str, terms: &[f64]) -> Entries {
    let Lens { focal: [fx, fy], centre: [cx, cy], skew, .. } = camera.lens;
    let mut keys = entries([
        ("image_width", Entry::Whole(camera.frame_size.width)),
        ("image_height", Entry::Whole(camera.frame_size.height)),
        ("camera_name", Entry::Word("camera")),
        ("camera_matrix", Entry::Matrix(3, vec![fx, skew[0], cx, 0.0, fy, cy, 0.0, 0.0, 1.0])),
        ("distortion_model", Entry::Word(model)),
    ]);
    if !terms.is_empty() {
        keys.extend(entries([("distortion_coefficients", Entry::Matrix(1, terms.to_vec()))]));
    }
    // A single camera is rectified in place, at the scale that it has in its middle.
    let in_place = (Projection { shape: Shape::Flat, focal: [fx, fy], centre: [cx, cy] }, Rotation::IDENTITY);
    let (Projection { focal: [fx, fy], centre: [cx, cy], .. }, rotation) = camera.rectified.unwrap_or(in_place);
    keys.extend(entries([
        ("rectification_matrix", Entry::Matrix(3, rotation.inverse().0.concat())),
        ("projection_matrix", Entry::Matrix(3, vec![fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0])),
    ]));
    keys.extend(unless_zero("skew_y", skew[1]));
    keys
}

/// The layout of Kalibr's camchain, in which the model's own parameters lead the intrinsics.
fn camchain(camera: &Camera, model: &'static str, leading: &[f64], terms: &[f64]) -> Entries {
    let Lens { focal, centre, skew, .. } = camera.lens;
    let mut keys = entries([
        ("camera_model", Entry::Word(model)),
        ("intrinsics", Entry::Numbers([leading, &focal, &centre].concat())),
        ("distortion_model", Entry::Word(if terms.is_empty() { "none" } else { "radtan" })),
        ("distortion_coeffs", Entry::Numbers(terms.to_vec())),
        ("resolution", Entry::Wholes(vec![camera.frame_size.width, camera.frame_size.height])),
        ("rostopic", Entry::Word("/cam0/image_raw")),
    ]);
    keys.extend([unless_zero("skew", skew[0]), unless_zero("skew_y", skew[1])].into_iter().flatten());
    entries([("cam0", Entry::Group(keys))])
}

/// The layout in which camodocal and VINS keep an OCamCalib model. It has 5 direct terms and 20 inverse ones.
fn scaramuzza(lens: &Lens, terms: &[f64], size: Size) -> (Entries, Vec<&'static str>) {
    // The layout's affine matrix ends in 1, so fy moves into the polynomial.
    let scale = lens.focal[1];
    let count = terms.iter().rposition(|term| *term != 0.0).map_or(0, |last| last + 1).max(20);
    let inverse: Vec<f64> = terms[..count].iter().map(|term| term * scale).collect();
    let (direct, error) = ocam::fit_direct(&inverse, lens.max_angle, size);
    let numbered = |terms: &[f64]| {
        Entry::Group(terms.iter().enumerate().map(|(at, term)| (format!("p{at}"), Entry::Number(*term))).collect())
    };
    let affine = [
        ("ac", lens.focal[0] / scale),
        ("ad", lens.skew[0] / scale),
        ("ae", lens.skew[1] / scale),
        ("cx", lens.centre[0]),
        ("cy", lens.centre[1]),
    ];
    let keys = entries([
        ("model_type", Entry::Word("scaramuzza")),
        ("camera_name", Entry::Word("camera")),
        ("image_width", Entry::Whole(size.width)),
        ("image_height", Entry::Whole(size.height)),
        ("poly_parameters", numbered(&direct)),
        ("inv_poly_parameters", numbered(&inverse)),
        ("affine_parameters", Entry::Group(entries(affine.map(|(key, value)| (key, Entry::Number(value)))))),
    ]);
    (keys, if count == 20 && error <= 1.0 { vec![CAMODOCAL] } else { Vec::new() })
}
