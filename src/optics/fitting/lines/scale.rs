//! Settles what straightness leaves open: the lens's scale, and whether its pixels are square.

use super::adjust::Adjustment;
use super::radial::{ASPECT, SCALE};
use super::scene::SceneEdges;
use super::uncertainty::LensUncertainty;
use super::verdict;
use crate::base::error::Result;
use crate::optics::geometry::Point;

/// What fixed the lens's scale, and so its field of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleSource {
    RightAngles,
    StatedFov,
    UsualLens,
}

pub struct Settled {
    pub source: ScaleSource,
    /// The uncertainty of the lens, in degrees.
    pub uncertainty: f64,
    pub notes: Vec<String>,
}

/// Finishes a fit, with the field of view in degrees if the user states one. Fails if the scene says too little.
pub fn settle(fit: &mut Adjustment, scene: &SceneEdges, fov: Option<f64>) -> Result<Settled> {
    verdict::check_edges(fit)?;
    let doubt_of = |fit: &Adjustment| LensUncertainty::of(fit).ok_or_else(verdict::undecided);
    let mut doubt = doubt_of(fit)?;
    verdict::check_bend(fit, &doubt)?;
    let is_open = verdict::is_scale_open(fit, &doubt);
    if is_open {
        if fov.is_none() {
            return Err(verdict::needs_fov());
        }
        // Right angles that may be chance must not overrule the user.
        fit.axes.right_angles.clear();
        fit.axes.tilings.clear();
        fit.solve(20);
        doubt = doubt_of(fit)?;
    }
    let has_right_angles =
        !fit.axes.right_angles.is_empty() && doubt.deviation(SCALE) < 0.75 * fit.priors.scale_doubt(&fit.lens);
    let mut source = if has_right_angles { ScaleSource::RightAngles } else { ScaleSource::UsualLens };
    let mut notes = Vec::new();
    if let Some(fov) = fov {
        let ends = field_ends(scene, fit.lens.centre());
        let (seen, mut stated) = (fit.lens.angle_across(ends).to_degrees(), fit.clone());
        let cost = stated.solve(8);
        stated.priors.stated = Some((ends, fov.to_radians()));
        if stated.solve(40) > cost + 9.0 && !is_open {
            notes.push(format!("the stated {fov}° is not used, since the edges show a field of {seen:.0}°"));
        } else {
            let before = doubt.deviation(SCALE);
            (doubt, *fit) = (doubt_of(&stated)?, stated);
            // The ring at 90° is the same at every scale, so a field of about 180° says little about that.
            if doubt.deviation(SCALE) < 0.7 * before {
                source = ScaleSource::StatedFov;
            } else {
                notes.push(format!("the stated {fov}° agrees with the edges, and adds little to them"));
            }
        }
    }
    // Most pixels are square, so a small difference is more likely an error. The uncertainty still allows for it.
    // Without a rim to confirm it, one skewed wall can feign 3%.
    let least = if scene.rim.is_some() { (3.0 * doubt.deviation(ASPECT)).clamp(0.015, 0.035) } else { 0.035 };
    if fit.lens.terms[ASPECT].abs() < least {
        fit.priors.aspect = [0.0, 1e-6];
        fit.lens.terms[ASPECT] = 0.0;
        fit.solve(20);
    }
    let [width, height] = scene.area.size();
    let grid: Vec<Point> =
        (0..21 * 21).map(|at| [f64::from(at % 21) * width / 20.0, f64::from(at / 21) * height / 20.0]).collect();
    let uncertainty = doubt.degrees(&fit.lens, &grid).ok_or_else(verdict::undecided)?;
    verdict::check_uncertainty(fit, uncertainty)?;
    if source == ScaleSource::RightAngles && !fit.axes.tilings.is_empty() {
        notes.push("a grid of tiles or panes that looks square is taken to be so".to_owned());
    }
    let mut traced = fit.lines.iter().filter(|line| line.is_traced);
    if traced.any(|line| line.plane(&fit.lens).crookedness() > 100.0 * fit.noise * fit.noise) {
        notes.push("a traced edge stays bent; check that each one is straight in the world".to_owned());
    }
    notes.insert(0, source.describe().to_owned());
    Ok(Settled { source, uncertainty, notes })
}

/// Returns the pixels that a stated field of view lies between: across the rim, or along the picture's longer side.
fn field_ends(scene: &SceneEdges, [x, y]: Point) -> [Point; 2] {
    let [width, height] = scene.area.size();
    match scene.rim {
        Some(rim) => [0.0, std::f64::consts::PI].map(|azimuth| rim.point_at(azimuth)),
        None if width >= height => [[-0.5, y], [width - 0.5, y]],
        None => [[x, -0.5], [x, height - 0.5]],
    }
}

impl ScaleSource {
    fn describe(self) -> &'static str {
        match self {
            Self::RightAngles => "the scale comes from edges that meet at right angles",
            Self::StatedFov => "the scale comes from the stated field of view",
            Self::UsualLens => {
                "right angles say little here, so the scale is mostly that of a usual lens that bends lines as much"
            }
        }
    }
}
