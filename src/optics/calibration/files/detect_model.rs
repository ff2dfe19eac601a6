//! Decides which lens model a calibration file uses, from the model that it names or else from its coefficients.

use super::fields::Fields;
use super::tree::normalise;
use crate::base::error::{Error, Result};
use crate::base::spec::{SWITCH, choose, name_of};

/// A lens model without its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelKind {
    Pinhole,
    Brown,
    Kb,
    Equisolid,
    Stereographic,
    Orthographic,
    Omni,
    DoubleSphere,
    Eucm,
    Ocam,
    RadialPoly,
    Equirect,
}

impl ModelKind {
    /// Returns whether the model has a list of distortion coefficients.
    pub fn has_terms(self) -> bool {
        matches!(self, Self::Brown | Self::Kb | Self::Omni)
    }
}

/// The names that a user can give with `model=`.
pub const MODEL_NAMES: [(&str, ModelKind); 18] = [
    ("kb", ModelKind::Kb),
    ("radtan", ModelKind::Brown),
    ("pinhole", ModelKind::Pinhole),
    ("omni", ModelKind::Omni),
    ("ds", ModelKind::DoubleSphere),
    ("eucm", ModelKind::Eucm),
    ("ocam", ModelKind::Ocam),
    ("equirect", ModelKind::Equirect),
    ("equisolid", ModelKind::Equisolid),
    ("stereographic", ModelKind::Stereographic),
    ("orthographic", ModelKind::Orthographic),
    ("radial_poly", ModelKind::RadialPoly),
    ("fisheye", ModelKind::Kb),
    ("equidistant", ModelKind::Kb),
    ("brown", ModelKind::Brown),
    ("plumb_bob", ModelKind::Brown),
    ("rational_polynomial", ModelKind::Brown),
    ("mei", ModelKind::Omni),
];

/// The names that calibration files use for each model, in normalised spelling.
const NAMES_IN_FILES: [(ModelKind, &str); 12] = [
    (ModelKind::Pinhole, "pinhole perspective none rectified"),
    (
        ModelKind::Brown,
        "radtan radtan4 radtan5 radtan8 plumbbob rationalpolynomial rational radialtangential brown \
                   brownconrady opencv opencvstandard fullopencv standard pinholefull",
    ),
    (
        ModelKind::Kb,
        "fisheye equidistant equidistant4 equi kb kb4 kb8 kannalabrandt kannalabrandt4 kannalabrandt8 \
                opencvfisheye",
    ),
    (ModelKind::Equisolid, "equisolid equisolidangle fisheyeequisolid"),
    (ModelKind::Stereographic, "stereographic"),
    (ModelKind::Orthographic, "orthographic"),
    (ModelKind::Omni, "omni mei omnidir omnidirectional omniradtan omninone ucm unified"),
    (ModelKind::DoubleSphere, "ds dsnone doublesphere"),
    (ModelKind::Eucm, "eucm eucmnone extendedunified"),
    (ModelKind::Ocam, "ocam ocamcalib scaramuzza"),
    (ModelKind::RadialPoly, "radialpoly"),
    (ModelKind::Equirect, "equirect equirectangular"),
];

/// The names of lens models that other tools have and warpline does not.
const UNSUPPORTED_MODELS: &str =
    "fov atan radialdivision division poly3 poly5 ptlens ftheta fisheye624 inversebrownconrady";

/// The keys that can name a model. The flag is true if the key can hold nothing else, so that an unknown value is an
/// error.
const MODEL_KEYS: [(&str, bool); 10] = [
    ("distortionmodel", true),
    ("distortiontype", true),
    ("modeltype", true),
    ("cameratype", false),
    ("cameramodel", false),
    ("model", false),
    ("type", false),
    ("lensmodel", false),
    ("lenstype", false),
    ("projectiontype", false),
];

/// One statement in the file about which model it uses.
struct ModelHint {
    kind: ModelKind,
    /// Whether the file only says "fisheye", which is also true of the omni, double sphere and similar models.
    vague: bool,
    /// The key and its value, for use in error messages.
    quote: String,
}

/// Collects every statement that the file makes about its model.
fn hints(fields: &Fields<'_>, notes: &mut Vec<String>) -> Result<Vec<ModelHint>> {
    let mut hints = Vec::new();
    // In a Gyroflow file, keys such as `camera_model` name the product, so only `distortion_model` is read.
    for &(name, strict) in if is_gyroflow(fields) { &MODEL_KEYS[..1] } else { &MODEL_KEYS } {
        for field in fields.each(name) {
            let word = normalise(field.node.text());
            let word = word.strip_prefix("pinhole").filter(|rest| !["", "full"].contains(rest)).unwrap_or(&word);
            let among = |words: &str| words.split_whitespace().any(|known| known == word);
            let quote = format!("`{}: {:.40}`", field.key, field.node.text().escape_debug().to_string());
            match NAMES_IN_FILES.iter().find(|(_, words)| among(words)) {
                Some(&(kind, _)) => hints.push(ModelHint { kind, vague: word == "fisheye", quote }),
                None if strict || among(UNSUPPORTED_MODELS) => {
                    return Err(Error::invalid(format!(
                        "{quote} is not a lens model that warpline has; calibrate with another, or, if it is one \
                         under another name, add model=kb, radtan, omni, ds or eucm"
                    )));
                }
                None if name != "type" => notes.push(format!("{quote} names no known lens model and was passed over")),
                None => {}
            }
        }
    }
    if let Some(field) = fields.get("fisheyemodel") {
        // OpenCV's Python binding writes every number, and so every flag, with a decimal point.
        let fisheye = match field.node.numbers().as_deref() {
            Ok(&[flag]) if flag == 0.0 || flag == 1.0 => flag == 1.0,
            _ => choose(field.key, field.node.text(), &SWITCH)?,
        };
        let quote = format!("`{}: {}`", field.key, field.node.text());
        hints.push(ModelHint { kind: if fisheye { ModelKind::Kb } else { ModelKind::Brown }, vague: fisheye, quote });
    }
    Ok(hints)
}

pub fn is_gyroflow(fields: &Fields<'_>) -> bool {
    fields.is_below("fisheyeparams") || fields.has("calibratorversion")
}

/// Returns whether coefficients look like k1 k2 p1 p2 and not like a fisheye's k1 to k4. The sign of that is strong
/// barrel distortion with tiny third and fourth terms.
pub fn looks_tangential(terms: &[f64]) -> bool {
    matches!(terms, [k1, _, p1, p2, ..] if *k1 < -0.15 && p1.abs().max(p2.abs()) < 0.003)
}

/// Returns the model that the file names, or else the one that its keys and numbers imply. A doubtful guess is added to
/// `notes`.
pub fn detect(fields: &Fields<'_>, notes: &mut Vec<String>) -> Result<ModelKind> {
    let mut hints = hints(fields, notes)?;
    // Most models build on a pinhole, so files say "pinhole" for them too. That word only breaks ties.
    let says_pinhole = hints.iter().any(|hint| hint.kind == ModelKind::Pinhole);
    hints.retain(|hint| hint.kind != ModelKind::Pinhole);
    let by_keys = match ["pol", "xi", "alpha", "beta"].map(|name| fields.has(name)) {
        [true, ..] => Some(ModelKind::Ocam),
        _ if fields.has("unprojection") => Some(ModelKind::Ocam),
        _ if fields.has("cxoffset") && !fields.has("fx") && !fields.has("cameramatrix") => Some(ModelKind::RadialPoly),
        [_, true, true, _] => Some(ModelKind::DoubleSphere),
        [_, true, ..] => Some(ModelKind::Omni),
        [_, _, true, true] => Some(ModelKind::Eucm),
        _ => None,
    };
    let is_wide = |kind| ![ModelKind::Kb, ModelKind::Brown].contains(&kind);
    if by_keys.is_some() || hints.iter().any(|hint| is_wide(hint.kind)) {
        hints.retain(|hint| !hint.vague && hint.kind != ModelKind::Brown);
    }
    if let Some(first) = hints.first() {
        if let Some(other) = hints.iter().find(|hint| hint.kind != first.kind) {
            let [one, two] = [first, other].map(|hint| name_of(hint.kind, &MODEL_NAMES));
            return Err(Error::invalid(format!(
                "{} and {} do not make one lens model; add model={one} or model={two}",
                first.quote, other.quote
            )));
        }
        return Ok(first.kind);
    }
    if let Some(kind) = by_keys.or(fields.is_below("fisheyeparams").then_some(ModelKind::Kb)) {
        return Ok(kind);
    }
    let bare_four = |tangential| {
        let (kind, meaning, other) = match tangential {
            true => (ModelKind::Brown, "k1 k2 p1 p2 of an ordinary lens", "kb if they are OpenCV's fisheye k1..k4"),
            false => (ModelKind::Kb, "OpenCV's fisheye k1..k4", "radtan if they are k1 k2 p1 p2"),
        };
        (
            kind,
            format!(
                "no distortion model is named, so the four coefficients were taken as {meaning}; add model={other}"
            ),
        )
    };
    let (kind, note) = match fields.numbers("distortion")? {
        Some(terms) if terms.len() == 4 => bare_four(says_pinhole || looks_tangential(&terms)),
        Some(_) => return Ok(ModelKind::Brown),
        None if ["p1", "p2", "k6", "radial"].iter().any(|name| fields.has(name)) => return Ok(ModelKind::Brown),
        None if fields.has("k4") => (
            ModelKind::Kb,
            "no model is named, so k1..k4 were taken as OpenCV's fisheye; add model=radtan if not".into(),
        ),
        None if fields.has("k1") && says_pinhole => return Ok(ModelKind::Brown),
        None if fields.has("k1") => {
            (ModelKind::Brown, "no model is named, so an ordinary lens was assumed; add model=kb for a fisheye".into())
        }
        None if fields.has("alpha") && !says_pinhole => {
            (ModelKind::Eucm, "`alpha` alone was taken as the unified model's; add model=pinhole if it is not".into())
        }
        None => {
            (ModelKind::Pinhole, "no distortion coefficients were found, so the lens was taken as a pinhole".into())
        }
    };
    notes.push(note);
    Ok(kind)
}
