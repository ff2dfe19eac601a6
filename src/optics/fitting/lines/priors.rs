//! What is known of a lens before any line is measured.

use super::area::WorkingArea;
use super::radial::{ASPECT, BEND, RadialLens, SCALE};
use super::rim::ImageRim;
use crate::optics::geometry::Point;
use crate::optics::geometry::points::distance;

/// The number of residuals that the priors add.
pub const PRIOR_ROWS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct LensPriors {
    /// The unit of the lenses' u, in pixels.
    pub unit: f64,
    pub centre: Point,
    /// The standard deviations of the centre, in pixels.
    pub centre_doubt: [f64; 2],
    /// The expected ln(fx/fy), and its standard deviation.
    pub aspect: [f64; 2],
    /// Two pixels on opposite sides of the picture, and the angle that the user says lies between them.
    pub stated: Option<([Point; 2], f64)>,
}

impl LensPriors {
    pub fn new(area: WorkingArea, rim: Option<&ImageRim>) -> Self {
        let corner = area.size()[0].hypot(area.size()[1]) / 2.0;
        let Some(rim) = rim else {
            let centre_doubt = [0.04 * corner; 2];
            return Self { unit: corner, centre: area.middle(), centre_doubt, aspect: [0.0, 0.05], stated: None };
        };
        // The stop that draws the rim is not exactly on the optical axis.
        let centre_doubt = [0, 1].map(|axis| rim.doubt[axis].hypot(0.012 * rim.radius()));
        let aspect = [(rim.radii[0] / rim.radii[1]).ln(), rim.doubt[2].hypot(0.008)];
        Self { unit: rim.radius().min(corner), centre: rim.centre, centre_doubt, aspect, stated: None }
    }

    /// Returns these priors with less trust in a rim whose centre is not where the lines put it. That rim was misread,
    /// as happens where the scene beside it is dark, so its shape is doubtful too.
    #[must_use]
    pub fn checked_against(self, lens: &RadialLens, area: WorkingArea) -> Self {
        match distance(lens.centre(), self.centre) / self.unit {
            miss if miss > 0.08 => Self { unit: self.unit, ..Self::new(area, None) },
            miss => Self { aspect: [self.aspect[0], self.aspect[1].max(0.5 * miss)], ..self },
        }
    }

    /// Returns the most usual lens that has this centre, ln(fx/fy) and d₁.
    pub fn usual_lens(&self, centre: Point, aspect: f64, bend: f64) -> RadialLens {
        let scale = usual_scale(bend).0;
        let [second, third] = usual_higher_terms(bend, scale);
        let [x, y] = centre.map(|value| value / self.unit);
        RadialLens::new(self.unit, [x, y, aspect, bend, second, third, 0.0, scale.ln()])
    }

    /// Returns the standard deviation of ln s among the lenses that bend lines as this one does.
    pub fn scale_doubt(&self, lens: &RadialLens) -> f64 {
        usual_scale(lens.terms[BEND]).1
    }

    /// Returns by how many standard deviations a lens departs from each expectation.
    pub fn residuals(&self, lens: &RadialLens) -> [f64; PRIOR_ROWS] {
        let (terms, centre) = (lens.terms, lens.centre());
        let (scale, scale_doubt) = usual_scale(terms[BEND]);
        // Over a wide field, the higher terms hint at which kind of fisheye it is, and so at its scale.
        let width = 1.0 - 1.0 / (1.0 + (terms[BEND] / 0.3).powi(4));
        let [second, third] = usual_higher_terms(terms[BEND], scale * (lens.scale() / scale).powf(width));
        // For a lens that bends little, the usual scale is only a guess, which a stated field of view replaces.
        let scale_doubt = if self.stated.is_some() && scale_doubt > 0.15 { 2.0 } else { scale_doubt };
        let stated = |(ends, angle)| (lens.angle_across(ends) / angle - 1.0) / 0.02;
        [
            heavy_tailed((centre[0] - self.centre[0]) / self.centre_doubt[0]),
            heavy_tailed((centre[1] - self.centre[1]) / self.centre_doubt[1]),
            heavy_tailed((terms[ASPECT] - self.aspect[0]) / self.aspect[1]),
            (terms[BEND + 1] - second) / (0.014 * scale.powi(4)),
            (terms[BEND + 2] - third) / (0.007 * scale.powi(6)),
            heavy_tailed(terms[BEND + 3] / (0.01 + 0.1 * terms[BEND].powi(2))),
            (terms[SCALE] - scale.ln()) / scale_doubt,
            self.stated.map_or(0.0, stated),
        ]
    }
}

/// Returns the usual s for a d₁, and the standard deviation of its logarithm.
///
/// d₁/s² is 1/4 for a stereographic lens, 1/3 for an equidistant one and 3/8 for an equisolid one, and real fisheyes
/// lie in that range. A lens that bends little may have any focal length, and is taken to span about 70 degrees.
pub fn usual_scale(bend: f64) -> (f64, f64) {
    let bend = bend.max(0.0);
    let scale = ((bend.powi(4) + 0.16f64.powi(4)).powf(0.25) * 3.0).sqrt();
    (scale, 0.055 + 0.4 / (1.0 + (bend / 0.17).powi(4)))
}

/// Returns d₂ and d₃ on a curve that passes close to the pinhole and to each of the ideal fisheyes.
fn usual_higher_terms(bend: f64, scale: f64) -> [f64; 2] {
    let shape = (bend / (scale * scale)).clamp(0.0, 0.6);
    let second = 0.82 * shape * (shape - 0.25);
    [second * scale.powi(4), 4.4 * second * second * scale.powi(6)]
}

/// Shrinks a residual so that its square follows Student's t with 4 degrees of freedom. Strong evidence can then
/// overrule the expectation, as for a cropped picture.
fn heavy_tailed(residual: f64) -> f64 {
    (5.0 * (residual * residual / 5.0).ln_1p()).sqrt().copysign(residual)
}
