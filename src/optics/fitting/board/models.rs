//! The lens models that can be fitted to a board, and the parameters that each leaves free.
//!
//! A list of parameters starts with fx, fy, cx and cy, and goes on with the model's own.

use std::f64::consts::{FRAC_PI_2, TAU};

use crate::base::error::Result;
use crate::base::spec::choose;
use crate::optics::geometry::{Distortion, Lens, LensModel, MAX_OCAM_TERMS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoardModel {
    KannalaBrandt,
    Equidistant,
    Equisolid,
    Stereographic,
    Orthographic,
    Pinhole,
    Radtan,
    Omni,
    DoubleSphere,
    Eucm,
    /// This is fitted as `KannalaBrandt`, whose polynomial it can hold exactly.
    Ocam,
}

pub const BOARD_MODELS: [(&str, BoardModel); 11] = [
    ("kb", BoardModel::KannalaBrandt),
    ("equidistant", BoardModel::Equidistant),
    ("equisolid", BoardModel::Equisolid),
    ("stereographic", BoardModel::Stereographic),
    ("orthographic", BoardModel::Orthographic),
    ("pinhole", BoardModel::Pinhole),
    ("radtan", BoardModel::Radtan),
    ("omni", BoardModel::Omni),
    ("ds", BoardModel::DoubleSphere),
    ("eucm", BoardModel::Eucm),
    ("ocam", BoardModel::Ocam),
];

impl BoardModel {
    pub fn parse(name: &str) -> Result<Self> {
        choose("lens model", name.trim(), &BOARD_MODELS)
    }

    /// Returns values of the model's own parameters from which to search. Some models have several valleys.
    pub(super) fn starts(self) -> &'static [&'static [f64]] {
        match self {
            Self::KannalaBrandt | Self::Ocam => &[&[0.0; 4]],
            Self::Radtan => &[&[0.0; 5]],
            Self::Omni => &[&[1.0, 0.0, 0.0, 0.0, 0.0], &[2.0, 0.0, 0.0, 0.0, 0.0]],
            Self::DoubleSphere => &[&[-0.2, 0.55], &[0.5, 0.7], &[0.1, 0.1]],
            Self::Eucm => &[&[0.6, 1.0], &[0.1, 1.0]],
            _ => &[&[]],
        }
    }

    /// Returns whether the model ends at 90° off the axis, whatever its parameters.
    pub(super) fn is_for_half_a_sphere(self) -> bool {
        matches!(self, Self::Orthographic | Self::Pinhole | Self::Radtan)
    }

    /// Returns the lens with these parameters, without the slow search for the angle at which it ends. A coefficient
    /// that the list stops short of is zero.
    pub(super) fn lens(self, parameters: &[f64]) -> Lens {
        let [fx, fy, cx, cy, a, b, c, d, e] = std::array::from_fn(|index| parameters.get(index).map_or(0.0, |v| *v));
        let distortion = |[k1, k2, k3]: [f64; 3], tangential| Distortion {
            radial: [k1, k2, k3, 0.0, 0.0, 0.0],
            tangential,
            ..Distortion::default()
        };
        let model = match self {
            Self::KannalaBrandt | Self::Equidistant | Self::Ocam => LensModel::KannalaBrandt([a, b, c, d]),
            Self::Equisolid => LensModel::Equisolid,
            Self::Stereographic => LensModel::Stereographic,
            Self::Orthographic => LensModel::Orthographic,
            Self::Pinhole => LensModel::Pinhole,
            Self::Radtan => LensModel::Brown(distortion([a, b, e], [c, d])),
            Self::Omni => LensModel::Omni { xi: a.clamp(0.0, 20.0), distortion: distortion([b, c, 0.0], [d, e]) },
            Self::DoubleSphere => LensModel::DoubleSphere { xi: a.clamp(-0.9, 20.0), alpha: b.clamp(0.0, 1.0) },
            Self::Eucm => LensModel::Eucm { alpha: a.clamp(0.0, 1.0), beta: b.clamp(0.01, 100.0) },
        };
        Lens { model, focal: [fx, fy], ..Lens::ideal(LensModel::EQUIDISTANT, TAU, [cx, cy], 1.0) }
    }

    /// Returns the lens to hand to the user, with no more digits than matter.
    pub(super) fn finished_lens(self, parameters: &[f64]) -> Lens {
        let rounded = |value: f64, digits: usize| format!("{value:.digits$e}").parse().unwrap_or(value);
        let Lens { model, focal: [fx, fy], centre, .. } =
            self.lens(&Vec::from_iter(parameters.iter().map(|&v| rounded(v, 6))));
        let (Self::Ocam, LensModel::KannalaBrandt([k1, k2, k3, k4])) = (self, model) else {
            return Lens::new(model, [fx, fy], centre);
        };
        // Horner's rule turns the polynomial in θ into one in θ - π/2.
        let mut terms = [0.0; MAX_OCAM_TERMS];
        for next in [k4, 0.0, k3, 0.0, k2, 0.0, k1, 0.0, 1.0, 0.0] {
            let lower = |power: usize| if power == 0 { next * fy } else { terms[power - 1] };
            terms = std::array::from_fn(|power| terms[power] * FRAC_PI_2 + lower(power));
        }
        Lens::new(LensModel::Ocam(terms.map(|term| rounded(term, 11))), [rounded(fx / fy, 7), 1.0], centre)
    }
}
