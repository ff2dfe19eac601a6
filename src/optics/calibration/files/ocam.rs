//! Reads Scaramuzza's OCamCalib model. A calibration defines it by the direct polynomial, from radius to ray. Rendering
//! needs the inverse polynomial, which is fitted here if the file's own is missing or wrong.

use std::f64::consts::{FRAC_PI_2, PI};

use super::fields::Fields;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::geometry::{Lens, LensModel, MAX_OCAM_TERMS};

/// A point on the lens's curve: an angle off the axis, and the radius in pixels at which that angle lands.
type Sample = (f64, f64);

pub fn lens(fields: &Fields<'_>, size: Option<Size>, notes: &mut Vec<String>) -> Result<Lens> {
    // The toolbox's z axis points backwards. Most programs that list the polynomial under another name turn it round.
    let backwards = |terms: Vec<f64>| terms.iter().map(|term| -term * terms[0].signum()).collect();
    let direct = fields.numbers("pol")?.or(fields.numbers("unprojection")?.map(backwards));
    let direct =
        direct.filter(|terms| terms.len() <= MAX_OCAM_TERMS && terms.first().is_some_and(|first| *first < 0.0));
    let direct = direct.ok_or_else(|| {
        Error::invalid(format!(
            "OCamCalib's direct polynomial must start below 0 and have at most {MAX_OCAM_TERMS} terms"
        ))
    })?;
    let centre = fields.centre()?;
    // OCamCalib's affine matrix [c d; e 1] acts on (row, column), but in the other layouts it acts on (x, y).
    let (focal, skew) = match fields.array("ocamaffine")? {
        Some([c, d, e]) => ([1.0, c], [e, d]),
        None if fields.has("pol") => ([fields.required("ac")?, 1.0], [fields.required("ad")?, fields.required("ae")?]),
        None if ["c", "d", "e"].iter().any(|name| fields.has(name)) => {
            ([fields.required("c")?, 1.0], [fields.required("d")?, fields.required("e")?])
        }
        None => ([1.0; 2], [0.0; 2]),
    };
    if focal[0] * focal[1] - skew[0] * skew[1] < 0.01 {
        return Err(Error::invalid("the affine parameters flatten or mirror the picture; usual ones are near 1, 0, 0"));
    }
    let half = size.map_or(centre, Size::centre);
    let curve = curve(&direct, half[0].hypot(half[1]));
    let inscribed = &curve[..curve.partition_point(|(_, radius)| *radius <= half[0].min(half[1]))];
    let given = fields.numbers("invpol")?.filter(|terms| terms.iter().any(|term| *term != 0.0));
    let placed = |inverse: &[f64]| {
        let model = LensModel::Ocam(std::array::from_fn(|at| inverse.get(at).copied().unwrap_or(0.0)));
        Lens { skew, ..Lens::new(model, focal, centre) }
    };
    let inverse = match given {
        // In a file that states how far it holds, as ours do, the inverse polynomial is the calibration.
        Some(terms) if terms.len() <= MAX_OCAM_TERMS && fields.has("maxangledegrees") => return Ok(placed(&terms)),
        Some(terms) if terms.len() <= MAX_OCAM_TERMS && max_error(&terms, inscribed) <= 1.0 => terms,
        given => {
            let fault = if given.is_some() { "does not match the direct one" } else { "is missing" };
            // The other layouts' inverse polynomials are only rough fits, with no fixed sign, so they are never read.
            notes.extend(fields.has("pol").then(|| format!("the inverse polynomial {fault}, so one was fitted")));
            let fits = (4..=18).map(|count| interpolate(&curve, count)).map(|terms| (max_error(&terms, &curve), terms));
            // All fits within 0.02 pixels tie, so the shortest wins. Further terms would only lose precision in f32.
            let best = fits.min_by(|a, b| a.0.max(0.02).total_cmp(&b.0.max(0.02)));
            best.map(|(_, terms)| terms).unwrap_or_default()
        }
    };
    // The inverse polynomial diverges past the range that it was fitted to, so the lens ends where its error passes 2
    // pixels.
    let last_accurate = curve.iter().take_while(|sample| max_error(&inverse, &[**sample]) <= 2.0).last();
    let lens = placed(&inverse);
    Ok(Lens { max_angle: lens.max_angle.min(last_accurate.map_or(0.0, |(angle, _)| *angle)), ..lens })
}

/// Returns the five terms of the direct polynomial that undoes an inverse one, within `max_angle` and a frame's
/// corners. Also returns its largest error, in pixels.
pub fn fit_direct(inverse: &[f64], max_angle: f64, size: Size) -> (Vec<f64>, f64) {
    let [x, y] = size.centre();
    let angles = (1..=500).map(|step| max_angle.min(0.9 * PI) * f64::from(step) / 500.0);
    let samples = angles.map(|angle| (angle, polynomial(inverse, angle - FRAC_PI_2)));
    let samples: Vec<Sample> = samples.take_while(|(_, radius)| *radius <= x.hypot(y)).collect();
    let node = |index: u32| samples.len() as f64 * (1.0 - (PI * (f64::from(index) + 0.5) / 5.0).cos()) / 2.0;
    let nodes = (0..5).filter_map(|index| samples.get(node(index) as usize));
    let direct = through(nodes.map(|(angle, radius)| (*radius, -radius / angle.tan())).collect());
    let undone: Vec<Sample> = samples.iter().map(|&(_, r)| (r.atan2(-polynomial(&direct, r)), r)).collect();
    (direct, max_error(inverse, &undone))
}

fn polynomial(terms: &[f64], at: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * at + term)
}

/// Samples the direct polynomial out to a radius of `reach`, or as far as its angle keeps growing.
fn curve(direct: &[f64], reach: f64) -> Vec<Sample> {
    const STEPS: u32 = 1000;
    let mut last = -1.0;
    (0..=STEPS)
        .map(|step| reach * f64::from(step) / f64::from(STEPS))
        .map(|radius| (radius.atan2(-polynomial(direct, radius)), radius))
        .take_while(|(angle, _)| std::mem::replace(&mut last, *angle) < *angle)
        .collect()
}

/// Returns the largest error of an inverse polynomial over the samples, in pixels.
fn max_error(inverse: &[f64], curve: &[Sample]) -> f64 {
    let errors = curve.iter().map(|(angle, radius)| (polynomial(inverse, angle - FRAC_PI_2) - radius).abs());
    errors.map(|error| if error.is_nan() { f64::INFINITY } else { error }).fold(0.0, f64::max)
}

/// Returns the polynomial through the samples nearest to `count` Chebyshev nodes, which is close to the best fit of its
/// degree.
fn interpolate(curve: &[Sample], count: u32) -> Vec<f64> {
    let Some(&(widest, _)) = curve.last() else { return Vec::new() };
    let node = |index: u32| widest * (1.0 - (PI * f64::from(index) / f64::from(count - 1)).cos()) / 2.0;
    let nearest = |wanted: f64| curve[curve.partition_point(|(angle, _)| *angle < wanted).min(curve.len() - 1)];
    through((0..count).map(node).map(nearest).map(|(angle, r)| (angle - FRAC_PI_2, r)).collect())
}

/// Returns the polynomial that passes through points, which are sorted by their first number.
fn through(mut nodes: Vec<(f64, f64)>) -> Vec<f64> {
    nodes.dedup();
    // This computes Newton's divided differences. The next loop expands them into ordinary coefficients.
    for order in 1..nodes.len() {
        for at in (order..nodes.len()).rev() {
            nodes[at].1 = (nodes[at].1 - nodes[at - 1].1) / (nodes[at].0 - nodes[at - order].0);
        }
    }
    let mut terms: Vec<f64> = Vec::new();
    for &(root, difference) in nodes.iter().rev() {
        terms.insert(0, difference);
        for at in 1..terms.len() {
            terms[at - 1] -= root * terms[at];
        }
    }
    terms
}
