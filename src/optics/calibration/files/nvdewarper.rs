//! Reads the lens from a surface in the settings of DeepStream's nvdewarper. Such a file does not know the camera's
//! frame size: its `width` and `height` are those of the view.

use super::detect_model::ModelKind;
use super::fields::Fields;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Distortion, Lens, LensModel};

/// The parts of a lens that a file leaves to the frame's size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameDefaults {
    /// Whether the centre's x and y are the frame's middle.
    is_centred: [bool; 2],
    /// The angle in degrees that the frame's height spans, if that sets the focal length.
    fov: Option<f64>,
}

impl FrameDefaults {
    pub fn apply(self, lens: Lens, size: Size) -> Lens {
        let centre = [0, 1].map(|axis| if self.is_centred[axis] { size.centre()[axis] } else { lens.centre[axis] });
        // nvdewarper measures between the middles of the outer pixels, except at exactly 180°.
        let height = |fov: f64| (f64::from(size.height) - f64::from(u8::from(fov != 180.0))).max(1.0);
        let focal = self.fov.map(|fov| [height(fov) / 2.0 / lens.model.radius(fov.to_radians() / 2.0, 0.0); 2]);
        Lens { centre, focal: focal.unwrap_or(lens.focal), ..lens }
    }
}

pub fn lens(fields: &Fields<'_>, forced: Option<ModelKind>, notes: &mut Vec<String>) -> Result<(Lens, FrameDefaults)> {
    notes.push("only the lens is read from nvdewarper's settings; give its surfaces as views".into());
    let terms = fields.numbers("distortion")?.unwrap_or_default();
    let term = |at: usize| terms.get(at).copied().unwrap_or(0.0);
    let (model, count) = match forced.map_or_else(|| source_kind(fields), Ok)? {
        ModelKind::Kb => (LensModel::KannalaBrandt([0, 1, 2, 3].map(term)), 4),
        // Unlike OpenCV, nvdewarper lists all three radial terms first.
        ModelKind::Brown => {
            let (radial, tangential) = ([term(0), term(1), term(2), 0.0, 0.0, 0.0], [term(3), term(4)]);
            (LensModel::Brown(Distortion { radial, tangential, ..Distortion::default() }), 5)
        }
        ModelKind::Equirect => {
            notes.push("the frame is taken to be a whole panorama of 360 by 180 degrees".into());
            return Ok((Lens::new(LensModel::Equirect, [1.0; 2], [0.0; 2]), FrameDefaults::default()));
        }
        _ => return Err(Error::invalid("nvdewarper's lenses are model=kb, model=radtan and model=equirect")),
    };
    if terms.iter().skip(count).any(|term| *term != 0.0) {
        return Err(fields.error("distortion", format!("this lens has {count} coefficients, and there are more")));
    }
    // For nvdewarper, each of these is not given if it is 0.
    let centre = [fields.number("srcx0")?, fields.number("srcy0")?].map(Option::unwrap_or_default);
    let (focal, fov) = match fields.numbers("focallength")?.unwrap_or_default()[..] {
        [] | [0.0] | [0.0, _] => ([1.0; 2], Some(checked_fov(fields, model)?)),
        [both] | [both, 0.0] if both >= 2.0 => ([both; 2], None),
        [fx, fy] if fx.min(fy) >= 2.0 => ([fx, fy], None),
        _ => return Err(fields.error("focallength", "it must be one or two numbers of pixels")),
    };
    Ok((Lens::new(model, focal, centre), FrameDefaults { is_centred: centre.map(|at| at == 0.0), fov }))
}

/// Each of nvdewarper's projection types stands for a kind of lens and a kind of view. This returns the lens's.
fn source_kind(fields: &Fields<'_>) -> Result<ModelKind> {
    let number = fields.required("projectiontype")?;
    match if number.fract() == 0.0 { number as i64 } else { 0 } {
        1 | 2 | 4..=8 => Ok(ModelKind::Kb),
        3 | 9 | 10 => Ok(ModelKind::Brown),
        11..=18 => Ok(ModelKind::Equirect),
        _ => Err(fields.error("projectiontype", format!("{number} is not one of nvdewarper's, which are 1 to 18"))),
    }
}

fn checked_fov(fields: &Fields<'_>, model: LensModel) -> Result<f64> {
    let widest = 2.0 * model.valid_angle().to_degrees();
    match fields.number("srcfov")? {
        Some(fov) if (1.0..=widest).contains(&fov) => Ok(fov),
        Some(fov) => Err(fields.error("srcfov", format!("{fov} must be from 1 to {widest:.0} degrees for this lens"))),
        None => Err(Error::invalid("the surface has neither `focal-length` nor `src-fov`, and the lens needs one")),
    }
}
