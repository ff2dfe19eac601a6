//! The name of each lens model in a spec, and the keys that hold its parameters.
//!
//! The models' maths is in `geometry/lens_models.rs`.

use std::ops::RangeInclusive;

use crate::base::error::{Error, Result};
use crate::base::spec::Spec;
use crate::optics::geometry::{Distortion, LensModel, MAX_OCAM_TERMS};

pub const FISHEYE_KEYS: [&str; 4] = ["k1", "k2", "k3", "k4"];
pub const BACK_ANGLE_KEYS: [&str; 3] = ["back_yaw", "back_pitch", "back_roll"];
/// The keys of the Brown-Conrady coefficients, in OpenCV's order.
pub const DISTORTION_KEYS: [&str; 12] = ["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4"];
pub const POLYNOMIAL_KEYS: [&str; MAX_OCAM_TERMS] = [
    "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9", "a10", "a11", "a12", "a13", "a14", "a15", "a16", "a17",
    "a18", "a19", "a20", "a21", "a22", "a23",
];
/// The range of a coefficient. It is far wider than any real calibration needs, and well within single precision.
const COEFFICIENT_RANGE: RangeInclusive<f64> = -1e9..=1e9;

/// A group of models that treat `fov` alike: the family decides what `fov` spans, and what is assumed without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// An ideal fisheye. `fov` spans the image circle, and has a default.
    Fisheye,
    /// Two fisheyes back to back. `fov` spans each image circle, and has a default.
    Dual,
    /// A calibrated fisheye. It needs `fx`, or a `fov` that spans the image circle.
    Calibrated,
    /// A pinhole. It needs `fx`, or a `fov` that spans the frame's width.
    Pinhole,
    /// A pinhole with distortion. `fov` spans the frame's width, and has a default.
    Distorted,
    /// An equirectangular frame. `fov` spans the frame's width, and is 360° by default.
    Panorama,
    /// OCamCalib's polynomial. Its coefficients are in pixels, so it takes no `fov`.
    Polynomial,
}

/// A parsed model, or the name of a required key that is missing. The caller reports a missing key only after it has
/// checked for misspelt ones.
type ModelOrMissingKey = std::result::Result<LensModel, &'static str>;
type ParseModel = fn(&mut Spec) -> Result<ModelOrMissingKey>;

/// Each model's name, the function that reads its keys from a spec, and its family.
pub const MODELS: [(&str, (ParseModel, Family)); 13] = [
    ("equidistant", (|_| Ok(Ok(LensModel::EQUIDISTANT)), Family::Fisheye)),
    ("equisolid", (|_| Ok(Ok(LensModel::Equisolid)), Family::Fisheye)),
    ("stereographic", (|_| Ok(Ok(LensModel::Stereographic)), Family::Fisheye)),
    ("orthographic", (|_| Ok(Ok(LensModel::Orthographic)), Family::Fisheye)),
    ("pinhole", (|_| Ok(Ok(LensModel::Pinhole)), Family::Pinhole)),
    ("kb", (kannala_brandt, Family::Calibrated)),
    ("radtan", (|spec| Ok(Ok(LensModel::Brown(distortion(spec)?))), Family::Distorted)),
    ("omni", (omni, Family::Calibrated)),
    ("ds", (double_sphere, Family::Calibrated)),
    ("eucm", (eucm, Family::Calibrated)),
    ("ocam", (ocam, Family::Polynomial)),
    ("equirect", (|_| Ok(Ok(LensModel::Equirect)), Family::Panorama)),
    ("dual", (kannala_brandt, Family::Dual)),
];

fn kannala_brandt(spec: &mut Spec) -> Result<ModelOrMissingKey> {
    Ok(Ok(LensModel::KannalaBrandt(coefficients(spec, FISHEYE_KEYS)?)))
}

fn distortion(spec: &mut Spec) -> Result<Distortion> {
    coefficients(spec, DISTORTION_KEYS).map(Distortion::from_opencv)
}

fn omni(spec: &mut Spec) -> Result<ModelOrMissingKey> {
    let (xi, distortion) = (number_in(spec, "xi", -0.999..=100.0)?, distortion(spec)?);
    Ok(xi.map(|xi| LensModel::Omni { xi, distortion }))
}

fn double_sphere(spec: &mut Spec) -> Result<ModelOrMissingKey> {
    let (xi, alpha) = (number_in(spec, "xi", -0.999..=100.0)?, number_in(spec, "alpha", 0.0..=1.0)?);
    Ok(xi.and_then(|xi| Ok(LensModel::DoubleSphere { xi, alpha: alpha? })))
}

fn eucm(spec: &mut Spec) -> Result<ModelOrMissingKey> {
    let (alpha, beta) = (number_in(spec, "alpha", 0.0..=1.0)?, number_in(spec, "beta", 0.001..=1000.0)?);
    Ok(alpha.and_then(|alpha| Ok(LensModel::Eucm { alpha, beta: beta? })))
}

fn ocam(spec: &mut Spec) -> Result<ModelOrMissingKey> {
    let terms = coefficients(spec, POLYNOMIAL_KEYS)?;
    Ok(if terms[0] == 0.0 { Err("a0") } else { Ok(LensModel::Ocam(terms)) })
}

/// Reads one coefficient for each key. A coefficient that the spec leaves out is zero.
fn coefficients<const N: usize>(spec: &mut Spec, keys: [&'static str; N]) -> Result<[f64; N]> {
    let mut values = [0.0; N];
    for (value, key) in values.iter_mut().zip(keys) {
        *value = number_in(spec, key, COEFFICIENT_RANGE)?.unwrap_or(0.0);
    }
    Ok(values)
}

/// Reads a number that must lie in `range`. If the spec leaves it out, the inner result is an error that holds the key.
fn number_in(spec: &mut Spec, key: &'static str, range: RangeInclusive<f64>) -> Result<Result<f64, &'static str>> {
    match spec.number(key)? {
        Some(value) if !range.contains(&value) => {
            Err(Error::invalid(format!("{key}: {value:?} must be from {} to {}", range.start(), range.end())))
        }
        value => Ok(value.ok_or(key)),
    }
}
