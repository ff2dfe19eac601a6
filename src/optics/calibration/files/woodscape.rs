//! Reads WoodScape's `radial_poly` model, in which the radius in pixels is k1 θ + k2 θ² + k3 θ³ + k4 θ⁴.

use std::f64::consts::FRAC_PI_2;

use super::fields::Fields;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Lens, LensModel, MAX_OCAM_TERMS};

const TERMS: [&str; 6] = ["k1", "k2", "k3", "k4", "k5", "k6"];

pub fn lens(fields: &Fields<'_>, size: Option<Size>) -> Result<Lens> {
    let size = size.ok_or_else(|| Error::invalid("the centre is given from the frame's middle; add size=WxH"))?;
    let order = fields.number("polyorder")?.unwrap_or(0.0);
    if order > TERMS.len() as f64 {
        return Err(fields.error("polyorder", format!("{order} is too high; the most is {}", TERMS.len())));
    }
    if fields.required("k1")? < 2.0 {
        return Err(fields.error("k1", "in this model it is the focal length, and must be in pixels"));
    }
    // OCamCalib's polynomial is in powers of θ - π/2. Horner's rule expands this one about that angle, exactly.
    let mut terms = [0.0; MAX_OCAM_TERMS];
    for (index, name) in TERMS.iter().enumerate().rev() {
        terms[0] += if (index as f64) < order { fields.required(name)? } else { fields.number(name)?.unwrap_or(0.0) };
        terms = std::array::from_fn(|at| FRAC_PI_2 * terms[at] + at.checked_sub(1).map_or(0.0, |lower| terms[lower]));
    }
    let aspect = fields.number("aspectratio")?.unwrap_or(1.0);
    if !(0.1..=10.0).contains(&aspect) {
        return Err(fields.error("aspectratio", format!("{aspect} is no pixel's aspect; the usual one is 1")));
    }
    let [x, y] = size.centre();
    let centre = [x + fields.required("cxoffset")?, y + fields.required("cyoffset")?];
    Ok(Lens::new(LensModel::Ocam(terms), [1.0, aspect], centre))
}
