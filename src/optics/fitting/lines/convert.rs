//! Expresses the fitted lens in the model that the user asked for.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::adjust::Adjustment;
use super::radial::RadialLens;
use super::scene::SceneEdges;
use super::uncertainty::STATED_FIELD;
use crate::base::least_squares::minimise;
use crate::base::least_squares::regress;
use crate::optics::geometry::{Distortion, Lens, LensModel, MAX_OCAM_TERMS, Point, angle_of};

const STEPS: usize = 100;
/// A model that departs from the fitted lens by more degrees than this, within the stated field, gets a note.
pub const NOTABLE_DEPARTURE: f64 = 0.3;
/// Beyond the stated field, a model has lost the lens where it departs by this many degrees.
const LOST: f64 = 5.0;

/// A lens in the model that was asked for.
pub struct Converted {
    pub lens: Lens,
    /// The largest angle by which it departs from the fitted lens within the stated field, in degrees.
    pub error: f64,
    /// Says where the model falls short.
    pub notes: Vec<String>,
}

/// Returns the fitted lens in frame pixels, as a model of the same kind as `model`. It ends at the rim, if there is
/// one.
pub fn convert(fit: &Adjustment, scene: &SceneEdges, model: LensModel) -> Converted {
    let furthest =
        |points: &mut dyn Iterator<Item = Point>| points.map(|point| fit.lens.radius_of(point)).fold(0.0, f64::max);
    let seen = furthest(&mut fit.straight_lines().into_iter().flat_map(|line| line.ends()));
    let corner = furthest(&mut scene.area.corners().into_iter());
    let rim = scene.rim.map(|rim| furthest(&mut (0..72).map(|step| rim.point_at(TAU * f64::from(step) / 72.0))));
    let rim = rim.filter(|&rim| rim < corner);
    let curve = AngleCurve::of(&fit.lens, seen, rim.unwrap_or(corner));
    let (model, gain) = curve.closest(model);
    let round = |value: f64| (value * 100.0).round() / 100.0;
    let focal = fit.lens.focal().map(|focal| focal * gain * scene.area.step);
    let centre = scene.area.to_frame(fit.lens.centre()).map(round);
    let mut lens = match model {
        // OCamCalib's polynomial gives pixels.
        LensModel::Ocam(terms) => {
            Lens::new(LensModel::Ocam(terms.map(|term| term * focal[1])), [focal[0] / focal[1], 1.0], centre)
        }
        _ => Lens::new(model, focal.map(round), centre),
    };
    let limit = lens.max_angle;
    let angle_at = |radius: f64| model.unproject([radius / gain, 0.0], limit).map_or(limit, angle_of);
    if let Some(rim) = rim {
        lens.max_angle = round(angle_at(rim * fit.lens.scale()).to_degrees()).to_radians().min(limit);
    }
    let (error, mut notes) = (curve.departure((model, gain)), Vec::new());
    if error > NOTABLE_DEPARTURE {
        notes.push(format!("the model departs from the fitted lens by up to {error:.1}°; kb can follow it"));
    }
    let lost = curve.misses((model, gain)).find(|&[angle, miss]| angle > STATED_FIELD && miss > LOST);
    if let Some(([angle, _], [end, ..])) = lost.zip(curve.samples.last()) {
        notes.push(format!(
            "the model is over {LOST}° wrong from {angle:.0}° off the axis, and the picture reaches {:.0}°",
            end.to_degrees()
        ));
    }
    Converted { lens, error, notes }
}

/// The angle off the axis at each radius, out to the end of the picture.
struct AngleCurve {
    /// Each sample's angle, its radius in focal lengths, and how much it counts.
    samples: Vec<[f64; 3]>,
}

impl AngleCurve {
    /// Samples a lens out to the length of u `end`. Past `seen`, where no line vouches for the polynomial, the curve is
    /// kept from flattening or running away.
    fn of(lens: &RadialLens, seen: f64, end: f64) -> Self {
        let (step, mut angle, mut last_rise) = (end / STEPS as f64, 0.0, 0.0);
        let sample = |index: usize| {
            let radius = step * index as f64;
            let rise = (lens.angle_at(radius) - lens.angle_at(radius - step)).max(0.05 * step * lens.scale());
            let is_seen = radius <= seen || index == 1;
            last_rise = if is_seen { rise } else { rise.clamp(0.97 * last_rise, 1.01 * last_rise) };
            angle += last_rise;
            [angle, radius * lens.scale(), if is_seen { 1.0 } else { 0.1 }]
        };
        Self { samples: (1..=STEPS).map(sample).take_while(|sample| sample[0] < 0.95 * PI).collect() }
    }

    /// Returns each sample's angle, and how far a model with a factor on its focal length is from it, in degrees.
    fn misses(&self, (model, gain): (LensModel, f64)) -> impl Iterator<Item = [f64; 2]> {
        let limit = model.valid_angle();
        self.samples.iter().map(move |&[angle, radius, _]| {
            let own = model.unproject([radius / gain, 0.0], limit).map_or(limit, angle_of);
            [angle, (own - angle).abs()].map(f64::to_degrees)
        })
    }

    /// Returns a model's largest miss within the stated field.
    fn departure(&self, form: (LensModel, f64)) -> f64 {
        self.misses(form).take_while(|&[angle, _]| angle <= STATED_FIELD).map(|[_, miss]| miss).fold(0.0, f64::max)
    }

    /// Returns the closest model of a kind, with the factor on its focal length. Of the forms that are nearly the best
    /// within the stated field, it takes the first that reaches the picture's end without folding back.
    fn closest(&self, model: LensModel) -> (LensModel, f64) {
        let end = self.samples.last().map_or(0.0, |sample| sample[1]);
        let reaches = |(model, gain): &(LensModel, f64)| gain * model.radius(model.valid_angle(), 0.0) >= end;
        let forms = self.forms(model);
        let forms = Vec::from_iter(forms.into_iter().map(|form| (form, self.departure(form))));
        let Some(&(best, least)) = forms.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else { return (model, 1.0) };
        let good = forms.iter().filter(|(_, departure)| *departure <= least + NOTABLE_DEPARTURE);
        good.map(|&(form, _)| form).find(reaches).unwrap_or(best)
    }

    /// Returns fits of a model, each with the factor on its focal length, from the most coefficients to the fewest.
    fn forms(&self, model: LensModel) -> Vec<(LensModel, f64)> {
        let padded = |values: &[f64], index: usize| values.get(index).copied().unwrap_or(0.0);
        let radial =
            |k: &[f64]| Distortion { radial: std::array::from_fn(|at| padded(k, at)), ..Distortion::default() };
        let kannala_brandt = |k: &[f64]| LensModel::KannalaBrandt(std::array::from_fn(|at| padded(k, at)));
        match model {
            LensModel::KannalaBrandt(k) if k != [0.0; 4] => {
                (0..=4).rev().map(|count| self.fit(&vec![0.0; count], &kannala_brandt)).collect()
            }
            LensModel::Brown(_) => {
                // A polynomial in tan θ cannot follow a fisheye far, so it is also fitted to the stated field alone.
                let is_inner = |sample: &&[f64; 3]| sample[0].to_degrees() < STATED_FIELD + 2.0;
                let inner = Self { samples: self.samples.iter().filter(is_inner).copied().collect() };
                let tries = (0..=3).rev().flat_map(|count| [(self, count), (&inner, count)]);
                tries.map(|(curve, count)| curve.fit(&vec![0.0; count], &|k| LensModel::Brown(radial(k)))).collect()
            }
            LensModel::Omni { .. } => {
                let omni = |at: &[f64]| LensModel::Omni { xi: at[0].abs(), distortion: radial(&at[1..]) };
                vec![self.fit(&[1.0, 0.0, 0.0], &omni), self.fit(&[1.0], &omni)]
            }
            LensModel::DoubleSphere { .. } => {
                let sphere = |at: &[f64]| LensModel::DoubleSphere {
                    alpha: at[0].clamp(0.0, 1.0),
                    xi: padded(at, 1).clamp(-0.9, 0.9),
                };
                vec![self.fit(&[0.58, -0.2], &sphere), self.fit(&[0.6], &sphere)]
            }
            LensModel::Eucm { .. } => {
                let eucm = |at: &[f64]| LensModel::Eucm { alpha: at[0].clamp(0.0, 1.0), beta: padded(at, 1).exp() };
                vec![self.fit(&[0.6, 0.0], &eucm), self.fit(&[0.6], &eucm)]
            }
            LensModel::Ocam(_) => self.ocam().into_iter().collect(),
            _ => vec![self.fit(&[], &|_| model)],
        }
    }

    /// Fits a model's coefficients, with the factor on its focal length. Angles that the model cannot see are left out.
    fn fit(&self, start: &[f64], build: &dyn Fn(&[f64]) -> LensModel) -> (LensModel, f64) {
        let first = build(start);
        let limit = 0.9 * first.valid_angle();
        let residuals = |at: &[f64]| {
            let model = build(&at[1..]);
            let visible = self.samples.iter().filter(|sample| sample[0] < limit);
            let misses = visible.map(|&[angle, radius, weight]| weight * (at[0] * model.radius(angle, 0.0) - radius));
            // A narrow lens hardly tests the higher coefficients, so a slight pull keeps them small.
            misses.chain(at[1..].iter().zip(start).map(|(value, start)| 1e-3 * (value - start))).collect()
        };
        let best = minimise(&[&[1.0 / first.magnification()], start].concat(), &residuals);
        // The rounding keeps the spec short.
        let short: Vec<f64> = best[1..].iter().map(|value| (value * 1e7).round() / 1e7).collect();
        (build(&short), best[0])
    }

    /// Fits OCamCalib's polynomial in θ - π/2, held to pass through the centre.
    fn ocam(&self) -> Option<(LensModel, f64)> {
        const DEGREE: usize = 7;
        let powers =
            |angle: f64| -> [f64; DEGREE] { std::array::from_fn(|at| (angle - FRAC_PI_2).powi(at as i32 + 1)) };
        let row = |&[angle, radius, weight]: &[f64; 3]| {
            (std::array::from_fn::<_, DEGREE, _>(|at| weight * (powers(angle)[at] - powers(0.0)[at])), weight * radius)
        };
        // A slight pull to zero keeps the terms small for a narrow lens, which sees little of their range.
        let ridge = (0..DEGREE).map(|term| (std::array::from_fn(|at| if at == term { 1e-4 } else { 0.0 }), 0.0));
        let weights = regress(self.samples.iter().map(row).chain(ridge))?;
        let mut terms = [0.0; MAX_OCAM_TERMS];
        terms[1..=DEGREE].copy_from_slice(&weights);
        terms[0] = -powers(0.0).iter().zip(weights).map(|(power, weight)| power * weight).sum::<f64>();
        Some((LensModel::Ocam(terms), 1.0))
    }
}
