//! Generates lenses and views of every kind for tests, from a seeded random source.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fastrand::Rng;

use crate::media::frame::Size;
use crate::optics::geometry::{
    BackAdjustment, Distortion, Lens, LensModel, MAX_OCAM_TERMS, Mapping, Projection, Rotation, Sampling, Shape,
};

/// The number of kinds of lens that `random_lens` makes.
pub const MODELS: usize = 13;

/// Returns a plausible lens of a `kind` below `MODELS`. Most kinds are off centre, and may have skew or an image
/// circle.
pub fn random_lens(random: &mut Rng, kind: usize, frame: Size) -> Lens {
    let (has_circle, has_skew) = (random.bool(), random.bool());
    let mut within = |low: f64, high: f64| low + (high - low) * random.f64();
    let side = f64::from(frame.width.min(frame.height));
    let centre = frame.centre().map(|at| at + side * within(-0.1, 0.1));
    let focal = [side * within(0.25, 0.6); 2].map(|focal| focal * within(0.95, 1.05));
    let sizes = [0.2, 0.05, 1e-3, 1e-3, 0.01, 0.05, 0.01, 0.0, 1e-3, 1e-4, 1e-3, 1e-4];
    let distortion = Distortion::from_opencv(sizes.map(|size| within(-size, size)));
    let (fov, radius) = (within(0.3, 1.0), side * within(0.4, 0.7));
    let ideal = |model, widest: f64| Lens::ideal(model, fov * widest.to_radians(), centre, radius);
    let calibrated = |model| Lens::new(model, focal, centre);
    let mut lens = match kind {
        0 => calibrated(LensModel::Pinhole),
        1 => ideal(LensModel::EQUIDISTANT, 360.0),
        2 => calibrated(LensModel::KannalaBrandt([0.1, 0.03, 0.01, 0.002].map(|k| within(-k, k)))),
        3 => ideal(LensModel::Equisolid, 360.0),
        4 => ideal(LensModel::Stereographic, 300.0),
        5 => ideal(LensModel::Orthographic, 180.0),
        6 => calibrated(LensModel::Brown(distortion)),
        7 => calibrated(LensModel::Omni { xi: within(0.5, 2.0), distortion }),
        8 => calibrated(LensModel::DoubleSphere { xi: within(-0.3, 0.3), alpha: within(0.4, 0.7) }),
        9 => calibrated(LensModel::Eucm { alpha: within(0.4, 0.7), beta: within(0.8, 1.3) }),
        10 => {
            let (mut terms, bend) = ([0.0; MAX_OCAM_TERMS], within(-0.15, 0.15));
            terms[..3].copy_from_slice(&[FRAC_PI_2 * (1.0 - bend * FRAC_PI_2), 1.0, bend].map(|term| term * focal[0]));
            Lens { skew: [2e-3, -1e-3], ..Lens::new(LensModel::Ocam(terms), [1.001, 1.0], centre) }
        }
        11 => return equirect(frame),
        _ => return dual(frame, within(175.0, 220.0)),
    };
    lens.skew[0] += if has_skew { lens.focal[0] * within(-0.01, 0.01) } else { 0.0 };
    lens.circle = has_circle.then_some(side * within(0.2, 0.7));
    lens
}

/// Returns the lens of a 360° panorama that fills the frame.
pub fn equirect(frame: Size) -> Lens {
    Lens::new(LensModel::Equirect, [f64::from(frame.width) / TAU, f64::from(frame.height) / PI], frame.centre())
}

/// Returns a dual fisheye of `fov` degrees for each lens, whose front lens is in the frame's right half.
pub fn dual(frame: Size, fov: f64) -> Lens {
    let ([x, y], quarter) = (frame.centre(), f64::from(frame.width) / 4.0);
    let radius = quarter.min(f64::from(frame.height) / 2.0);
    Lens::ideal(LensModel::EQUIDISTANT, fov.to_radians(), [x + quarter, y], radius).with_back([x - quarter, y])
}

/// Returns a dual fisheye whose rear lens is turned by a few degrees, is a little smaller, and has a `gain`.
pub fn uneven_dual(frame: Size, fov: f64, gain: f64) -> Lens {
    let pair = dual(frame, fov);
    let adjustment = BackAdjustment { angles: [2.0, -1.5, 3.0], scale: 0.98, gain };
    pair.with_adjusted_back(pair.back.unwrap().centre, adjustment)
}

/// Returns a random view through a random lens. Neither side of the view is longer than `largest`.
pub fn random_mapping(random: &mut Rng, frame: Size, largest: u32) -> Mapping {
    let size = Size::new(random.u32(1..=largest), random.u32(1..=largest));
    let kind = random.usize(..MODELS);
    let lens = random_lens(random, kind, frame);
    let curved = [Shape::Cylinder, Shape::Sphere, Shape::Stereographic, Shape::Equidistant];
    let (shape, widest) = if random.bool() { (Shape::Flat, 170.0) } else { (curved[random.usize(..4)], 340.0) };
    let sampling = Sampling { bicubic: random.u8(..3) == 0, antialias: random.bool() };
    let mut within = |low: f64, high: f64| low + (high - low) * random.f64();
    let projection = Projection::new(shape, size, within(5.0, widest).to_radians());
    let rotation = Rotation::from_degrees(within(-110.0, 110.0), within(-70.0, 70.0), within(-180.0, 180.0));
    Mapping { size, projection, rotation, lens, frame_size: frame, sampling }
}
