//! Builds a lens from the values of one camera in a calibration file.

use super::detect_model::{self, MODEL_NAMES, ModelKind};
use super::fields::Fields;
use super::nvdewarper::{self, FrameDefaults};
use super::tree::TreeNode;
use super::{ocam, woodscape};
use crate::base::error::{Error, Result};
use crate::base::spec::{name_of, number};
use crate::media::frame::Size;
use crate::optics::geometry::{Distortion, Lens, LensModel};

const BROWN_TERMS: [&str; 12] = ["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4"];

/// Interprets one camera's values, and collects notes for the user about what it assumes.
pub struct CameraReader<'a> {
    pub fields: &'a Fields<'a>,
    /// The model that the user chose with `model=`, which overrides the file's.
    pub forced: Option<ModelKind>,
    pub notes: Vec<String>,
}

/// The contents of a camera matrix, or of a list of intrinsics.
struct Intrinsics {
    focal: [f64; 2],
    centre: [f64; 2],
    skew: f64,
    /// The model's own parameters, such as xi, which Kalibr lists before fx, fy, cx and cy.
    leading: Vec<f64>,
}

impl CameraReader<'_> {
    /// Returns the lens, and the parts of it that only the frame's size decides.
    pub fn lens(&mut self, size: Option<Size>) -> Result<(Lens, FrameDefaults)> {
        let (mut lens, defaults) = match self.fields.is_surface() {
            true => nvdewarper::lens(self.fields, self.forced, &mut self.notes)?,
            false => (self.calibrated_lens(size)?, FrameDefaults::default()),
        };
        if let Some(limit) = self.fields.number("maxangledegrees")? {
            lens.max_angle = lens.max_angle.min(limit.to_radians());
        }
        lens.circle = self.fields.number("imagecircleradius")?.filter(|radius| *radius >= 1.0);
        if matches!(lens.model, LensModel::Ocam(terms) if terms[0] == 0.0 || terms.iter().any(|term| term.abs() > 1e9))
        {
            return Err(Error::invalid("the polynomial's terms are not those of any lens; check them"));
        }
        if lens.max_angle < 1f64.to_radians() {
            return Err(Error::invalid("with these numbers the lens sees less than a degree; check them"));
        }
        Ok((lens, defaults))
    }

    fn calibrated_lens(&mut self, size: Option<Size>) -> Result<Lens> {
        let kind = match self.forced {
            Some(kind) => kind,
            None => detect_model::detect(self.fields, &mut self.notes)?,
        };
        self.check_extras(kind)?;
        Ok(match kind {
            ModelKind::Equirect => Lens::new(LensModel::Equirect, [1.0; 2], [0.0; 2]),
            ModelKind::Ocam => ocam::lens(self.fields, size, &mut self.notes)?,
            ModelKind::RadialPoly => woodscape::lens(self.fields, size)?,
            _ => {
                let Intrinsics { focal, centre, skew, leading } = self.intrinsics()?;
                if let Some(value) = focal.iter().find(|value| **value < 2.0) {
                    return Err(Error::invalid(format!(
                        "the focal length is {value}, and must be in pixels; was the camera calibrated?"
                    )));
                }
                let skew = [skew, self.fields.number("skewy")?.unwrap_or(0.0)];
                if skew[0] * skew[1] >= focal[0] * focal[1] {
                    return Err(self.fields.error("skewy", "with the skew, it flattens or mirrors the picture"));
                }
                Lens { skew, ..Lens::new(self.model(kind, &leading)?, focal, centre) }
            }
        })
    }

    /// Handles a feature of the file that warpline cannot apply. It is an error, unless the user has accepted the loss
    /// by giving `model=`; then it is a note.
    fn unsupported(&mut self, what: &str, kind: ModelKind) -> Result<()> {
        if self.forced.is_none() {
            let name = name_of(kind, &MODEL_NAMES);
            return Err(Error::invalid(format!("{what}, which warpline cannot apply; add model={name} to go without")));
        }
        self.notes.push(format!("{what}, which is left out, so straight lines may bend"));
        Ok(())
    }

    /// Looks for warps that the file applies beside the lens model: a digital lens, a stretch or a crop.
    fn check_extras(&mut self, kind: ModelKind) -> Result<()> {
        let fields = self.fields;
        if let Some(field) = fields.get("digitallens") {
            let name = field.node.text().escape_debug().to_string();
            self.unsupported(&format!("the camera warps its picture further (`digital_lens: {name:.40}`)"), kind)?;
        }
        for name in ["inputhorizontalstretch", "inputverticalstretch"] {
            // Gyroflow treats a stretch of 0 as 1, so both mean no stretch.
            if let Some((field, by)) = fields.get(name).zip(fields.number(name)?.filter(|by| ![0.0, 1.0].contains(by)))
            {
                self.unsupported(&format!("the picture is stretched first (`{}: {by}`)", field.key), kind)?;
            }
        }
        if fields.get("roi").is_some_and(|roi| ["xoffset", "yoffset"].iter().any(|name| is_set(roi.node.get(name)))) {
            self.unsupported("the picture is a region of the sensor (`roi`)", kind)?;
        }
        Ok(())
    }

    fn intrinsics(&mut self) -> Result<Intrinsics> {
        let fields = self.fields;
        let matrix = fields.numbers("cameramatrix")?.filter(|_| fields.owns("cameramatrix") || !fields.owns("fx"));
        let Some(matrix) = matrix else {
            let fx = fields.required("fx")?;
            let fy = fields.number("fy")?.unwrap_or_else(|| {
                self.notes.push("`fy` is missing and was taken to equal `fx`".into());
                fx
            });
            let (centre, skew) = (fields.centre()?, fields.number("skew")?.unwrap_or(0.0));
            return Ok(Intrinsics { focal: [fx, fy], centre, skew, leading: Vec::new() });
        };
        let (focal, centre, skew, leading) = match matrix[..] {
            [fx, skew, cx, 0.0, fy, cy, 0.0, 0.0, 1.0] => ([fx, fy], [cx, cy], skew, &[][..]),
            [fx, 0.0, 0.0, skew, fy, 0.0, cx, cy, 1.0] => {
                self.notes.push(
                    "the camera matrix was read column by column; if it is MATLAB's, which counts pixels from 1, \
                     subtract 1 from its cx and cy"
                        .into(),
                );
                ([fx, fy], [cx, cy], skew, &[][..])
            }
            [ref leading @ .., fx, fy, cx, cy] if leading.len() <= 2 => {
                ([fx, fy], [cx, cy], fields.number("skew")?.unwrap_or(0.0), leading)
            }
            _ => {
                let cause = format!(
                    "its {} numbers are neither [fx s cx 0 fy cy 0 0 1] nor [fx fy cx cy]; was the camera calibrated?",
                    matrix.len()
                );
                return Err(fields.error("cameramatrix", cause));
            }
        };
        for (name, value) in [("fx", focal[0]), ("fy", focal[1]), ("cx", centre[0]), ("cy", centre[1])] {
            if let Some(other) = fields.number(name)?.filter(|other| fields.owns(name) && (other - value).abs() > 0.5) {
                self.notes.push(format!("`{name}` is {other}, but the camera matrix, which was used, has {value}"));
            }
        }
        Ok(Intrinsics { focal, centre, skew, leading: leading.to_vec() })
    }

    fn model(&mut self, kind: ModelKind, leading: &[f64]) -> Result<LensModel> {
        let fields = self.fields;
        let model = match (kind, leading) {
            (ModelKind::Kb, []) => return self.fisheye_terms().map(LensModel::KannalaBrandt),
            (ModelKind::Brown, []) => return self.brown_terms(kind).map(LensModel::Brown),
            (ModelKind::Pinhole, []) => LensModel::Pinhole,
            (ModelKind::Equisolid, []) => LensModel::Equisolid,
            (ModelKind::Stereographic, []) => LensModel::Stereographic,
            (ModelKind::Orthographic, []) => LensModel::Orthographic,
            // Basalt's unified model equals the enhanced unified model with a beta of 1.
            (ModelKind::Omni | ModelKind::Eucm, [])
                if fields.has("alpha") && !fields.has("xi") && !fields.has("beta") =>
            {
                LensModel::Eucm { alpha: fields.required("alpha")?, beta: 1.0 }
            }
            (ModelKind::Omni, []) => {
                LensModel::Omni { xi: fields.required("xi")?, distortion: self.brown_terms(kind)? }
            }
            (ModelKind::Omni, &[xi]) => LensModel::Omni { xi, distortion: self.brown_terms(kind)? },
            (ModelKind::DoubleSphere, []) => {
                LensModel::DoubleSphere { xi: fields.required("xi")?, alpha: fields.required("alpha")? }
            }
            (ModelKind::DoubleSphere, &[xi, alpha]) => LensModel::DoubleSphere { xi, alpha },
            (ModelKind::Eucm, []) => {
                LensModel::Eucm { alpha: fields.required("alpha")?, beta: fields.required("beta")? }
            }
            (ModelKind::Eucm, &[alpha, beta]) => LensModel::Eucm { alpha, beta },
            _ => {
                let cause = format!(
                    "its {} numbers do not suit the {} model; model=omni takes 5, model=ds and model=eucm 6, others 4",
                    leading.len() + 4,
                    name_of(kind, &MODEL_NAMES)
                );
                return Err(fields.error("cameramatrix", cause));
            }
        };
        match model {
            LensModel::DoubleSphere { alpha, .. } | LensModel::Eucm { alpha, .. } if !(0.0..=1.0).contains(&alpha) => {
                return Err(Error::invalid(format!("alpha is {alpha}, not from 0 to 1; are the numbers in order?")));
            }
            LensModel::DoubleSphere { xi, .. } | LensModel::Omni { xi, .. } if xi <= -1.0 || xi > 50.0 => {
                return Err(Error::invalid(format!("xi is {xi}, which no lens has; are the numbers in order?")));
            }
            LensModel::Eucm { beta, .. } if beta <= 0.0 => {
                return Err(Error::invalid(format!("beta is {beta}, and must be above 0")));
            }
            LensModel::Omni { .. } => {}
            _ if self.listed_terms()?.iter().any(|term| *term != 0.0) => {
                self.unsupported("there are distortion coefficients beside a model that has none", kind)?;
            }
            _ => {}
        }
        Ok(model)
    }

    /// Reads coefficients that each have a key of their own. A missing one is zero.
    fn named_terms<const N: usize>(&self, names: [&str; N]) -> Result<[f64; N]> {
        let mut terms = [0.0; N];
        for (term, name) in terms.iter_mut().zip(names) {
            *term = self.fields.number(name)?.unwrap_or(0.0);
        }
        Ok(terms)
    }

    /// Returns the distortion coefficients in OpenCV's order, whether the file has one list, radial and tangential
    /// lists, or a key for each.
    fn listed_terms(&self) -> Result<Vec<f64>> {
        if let Some(terms) = self.fields.numbers("distortion")? {
            return Ok(terms);
        }
        let Some(radial) = self.fields.numbers("radial")? else { return Ok(self.named_terms(BROWN_TERMS)?.to_vec()) };
        let (first, rest) = radial.split_at(radial.len().min(2));
        Ok([first, &self.fields.array("tangential")?.unwrap_or([0.0; 2]), rest].concat())
    }

    fn note_if_no_terms(&mut self) {
        if !["distortion", "radial", "k1", "k2"].iter().any(|name| self.fields.has(name)) {
            self.notes.push("no distortion coefficients were found, so all were taken as 0".into());
        }
    }

    fn brown_terms(&mut self, kind: ModelKind) -> Result<Distortion> {
        self.note_if_no_terms();
        let mut terms = self.listed_terms()?;
        if ![2, 4, 5, 8, 12, 14].contains(&terms.len()) {
            let cause = format!("it holds {} numbers, where OpenCV has 4, 5, 8, 12 or 14", terms.len());
            return Err(self.fields.error("distortion", cause));
        }
        if terms.iter().skip(12).any(|term| *term != 0.0) {
            self.unsupported("the sensor is tilted (coefficients 13 and 14)", kind)?;
        }
        terms.resize(12, 0.0);
        Ok(Distortion::from_opencv(std::array::from_fn(|at| terms[at])))
    }

    fn fisheye_terms(&mut self) -> Result<[f64; 4]> {
        self.note_if_no_terms();
        let fields = self.fields;
        let Some(terms) = fields.numbers("distortion")?.or(fields.numbers("radial")?) else {
            // camodocal counts the fixed coefficient 1 of θ as k1, so its k2 to k5 are OpenCV's k1 to k4.
            let from_k2 = match fields.number("k1")? {
                None => fields.has("k2"),
                Some(k1) => k1 == 1.0 && fields.has("k5"),
            };
            let [k1, k2, k3, k4, k5, k6, p1, p2] =
                self.named_terms(["k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2"])?;
            if [p1, p2, k6] != [0.0; 3] || (!from_k2 && k5 != 0.0) {
                self.unsupported("the fisheye has terms beyond k1..k4", ModelKind::Kb)?;
            }
            return Ok(if from_k2 { [k2, k3, k4, k5] } else { [k1, k2, k3, k4] });
        };
        let Some((&four, extra)) = terms.split_first_chunk::<4>() else {
            return Err(fields.error("distortion", format!("it holds {} numbers, where a fisheye has 4", terms.len())));
        };
        if !extra.is_empty() {
            let count = terms.len();
            if self.forced.is_none()
                && (detect_model::looks_tangential(&terms) || extra.iter().any(|term| *term != 0.0))
            {
                return Err(Error::invalid(format!(
                    "the model is said to be equidistant (fisheye), which has 4 coefficients, but there are {count} \
                     that look like plumb_bob's; add model=radtan to read them so, or model=kb to use the first four"
                )));
            }
            self.notes.push(format!(
                "a fisheye has 4 coefficients, so the first four of {count} were used; add model=radtan if they are \
                 k1 k2 p1 p2 k3"
            ));
        }
        Ok(four)
    }
}

fn is_set(node: Option<&TreeNode>) -> bool {
    node.is_some_and(|node| number(node.text()).is_ok_and(|value| value != 0.0))
}
