//! Refuses a scene that says too little about the lens.

use super::adjust::Adjustment;
use super::convert::NOTABLE_DEPARTURE;
use super::radial::{BEND, SCALE};
use super::uncertainty::LensUncertainty;
use crate::base::error::{Error, Result};

/// The length from which an edge counts as long, in working pixels. Leaves and clouds have many shorter ones.
const LONG: f64 = 70.0;
/// The fewest long straight edges. One that the user traced counts twice.
const MIN_EDGES: f64 = 6.0;
/// The most that a straight edge is crooked. Unlike the fit's own limit, it does not grow when every edge is curved.
const MAX_CROOKEDNESS: f64 = 22.0;
/// The largest uncertainty of a lens that is still of use, in degrees.
const MAX_UNCERTAINTY: f64 = 10.0;
/// A lens whose d₁ is below this bends lines so little that its bend says nothing of its scale.
const ORDINARY_BEND: f64 = 0.25;
/// Right angles must fix such a lens's focal length to this share, as a standard deviation. A limit in degrees would
/// not do, since a narrow lens may be wrong by half and still be only a few degrees off.
const MAX_SCALE_DOUBT: f64 = 0.06;
/// Edges that are this many times rougher than their tolerances are rocks or streaks, whose right angles are chance.
const MAX_ROUGHNESS: f64 = 1.5;
const REMEDY: &str = "add pictures that show walls, doors or tiles, trace a few straight edges, or use a checkerboard";

pub fn too_few(count: usize) -> Error {
    Error::failed(format!("too few straight edges to fit a lens ({count} long ones, of {MIN_EDGES} needed); {REMEDY}"))
}

pub fn undecided() -> Error {
    Error::failed(format!("too few straight edges pass far from the centre, where a lens bends them; {REMEDY}"))
}

/// Fails unless there are some long straight edges, and too many to be curves that this lens happens to straighten.
pub fn check_edges(fit: &Adjustment) -> Result<()> {
    let (mut count, mut straight, mut all) = (0.0, 0.0, 0.0);
    for (line, plane) in fit.lines.iter().zip(fit.planes()).filter(|(line, _)| line.length >= LONG || line.is_traced) {
        let worth = if line.is_traced { 2.0 } else { line.weight };
        all += worth * line.length;
        if line.is_traced || plane.crookedness() < MAX_CROOKEDNESS {
            (count, straight) = (count + worth, straight + worth * line.length);
        }
    }
    if count < MIN_EDGES {
        return Err(too_few(count as usize));
    }
    if straight < 0.55 * all && fit.lines.iter().filter(|line| line.is_traced).count() < 3 {
        return Err(Error::failed(format!(
            "too few straight edges: no one lens straightens most of the long ones; {REMEDY}"
        )));
    }
    Ok(())
}

/// Fails unless the edges show how strongly the lens bends them. Those that point at the centre do not.
pub fn check_bend(fit: &Adjustment, doubt: &LensUncertainty) -> Result<()> {
    let bend = fit.lens.terms[BEND];
    if doubt.deviation(BEND) < 0.06 + 0.1 * bend && (-0.3..4.0).contains(&bend) { Ok(()) } else { Err(undecided()) }
}

/// Returns whether the lens bends lines too little to suggest a scale, and no right angles to be trusted give one.
pub fn is_scale_open(fit: &Adjustment, doubt: &LensUncertainty) -> bool {
    fit.lens.terms[BEND] < ORDINARY_BEND && (doubt.deviation(SCALE) > MAX_SCALE_DOUBT || fit.noise > MAX_ROUGHNESS)
}

pub fn needs_fov() -> Error {
    Error::failed(
        "the edges are nearly straight already, as through an ordinary lens, and too few clean ones meet at right \
         angles to show the field of view; state that with `warpline calibrate --fov`, or use a checkerboard",
    )
}

/// Fails if the model that was asked for departs so far from the fitted lens that it is of no use.
pub fn check_model(uncertainty: f64, departure: f64) -> Result<()> {
    if uncertainty + departure <= MAX_UNCERTAINTY || departure <= NOTABLE_DEPARTURE {
        return Ok(());
    }
    Err(Error::failed(format!(
        "this model cannot describe the lens: it departs from it by up to {departure:.1}°, which leaves it {:.0}° \
         uncertain; use --model kb",
        uncertainty + departure
    )))
}

pub fn check_uncertainty(fit: &Adjustment, degrees: f64) -> Result<()> {
    if degrees <= MAX_UNCERTAINTY {
        return Ok(());
    }
    if fit.lens.terms[BEND] < ORDINARY_BEND && fit.priors.stated.is_none() {
        return Err(needs_fov());
    }
    Err(Error::failed(format!("too few straight edges: they leave the lens {degrees:.0}° uncertain; {REMEDY}")))
}
