//! Writes a lens as an inline spec, so that a user can keep a lens that was detected or read from a file.

use super::lens_model_keys::{BACK_ANGLE_KEYS, DISTORTION_KEYS, FISHEYE_KEYS, POLYNOMIAL_KEYS};
use super::rectified_keys;
use crate::optics::geometry::{BackAdjustment, Camera, Distortion, Lens, LensModel, Rotation};

type Pairs = Vec<(&'static str, f64)>;

/// Returns the inline spec that gives this camera again: its lens, and its rectified view.
pub fn camera_spec(camera: &Camera) -> String {
    let lens = &camera.lens;
    // Without these keys, the rectified view has the lens's own camera matrix.
    let usual = (lens.focal.map(|focal| focal * lens.model.magnification()), lens.centre, Rotation::IDENTITY);
    let rectified = camera.rectified.filter(|(view, rotation)| (view.focal, view.centre, *rotation) != usual);
    with_pairs(inline_spec(lens), rectified.map(rectified_keys::pairs).unwrap_or_default())
}

/// Returns the inline spec that gives this lens again, on a frame of any size.
pub fn inline_spec(lens: &Lens) -> String {
    let (name, parameters) = name_and_parameters(lens);
    let mut pairs = Pairs::new();
    let is_unlimited = lens.max_angle == lens.model.valid_angle();
    let radial = matches!(name, "equidistant" | "equisolid" | "stereographic" | "orthographic" | "dual");
    let spans_circle = radial && !is_unlimited && lens.circle.is_none();
    if spans_circle {
        let [radius, radius_y] = lens.focal.map(|focal| round_off(focal * lens.model.radius(lens.max_angle, 0.0)));
        pairs.extend([("fov", round_off(2.0 * lens.max_angle.to_degrees())), ("radius", radius)]);
        pairs.extend((radius_y != radius).then_some(("radius_y", radius_y)));
    } else {
        pairs.extend([("fx", lens.focal[0]), ("fy", lens.focal[1])]);
    }
    pairs.extend([("cx", lens.centre[0]), ("cy", lens.centre[1])]);
    pairs.extend(back_pairs(lens));
    pairs.extend(nonzero(["skew", "skew_y"], lens.skew));
    pairs.extend(parameters);
    pairs.extend(lens.circle.map(|radius| ("radius", radius)));
    pairs.extend((!is_unlimited && !spans_circle).then(|| ("limit", round_off(lens.max_angle.to_degrees()))));
    with_pairs(name.to_owned(), pairs) + ending(lens)
}

/// Returns the keys and values that describe a lens's rear lens, if it has one.
fn back_pairs(lens: &Lens) -> Pairs {
    let Some(back) = lens.back else { return Vec::new() };
    let BackAdjustment { angles, scale, gain } = back.adjustment;
    let angles = BACK_ANGLE_KEYS.into_iter().zip(angles).filter(|(_, angle)| *angle != 0.0);
    let factors = [("back_scale", scale), ("back_gain", gain)].into_iter().filter(|(_, factor)| *factor != 1.0);
    [("back_cx", back.centre[0]), ("back_cy", back.centre[1])].into_iter().chain(angles).chain(factors).collect()
}

/// Returns the key that ends the spec of an adjusted pair, so that no fit changes the numbers that it leaves out.
fn ending(lens: &Lens) -> &'static str {
    if lens.back.is_some_and(|back| back.adjustment != BackAdjustment::NONE) { ",fit=false" } else { "" }
}

fn with_pairs(start: String, pairs: Pairs) -> String {
    pairs.into_iter().fold(start, |text, (key, value)| match value.abs() {
        size if size > 0.0 && size < 1e-4 => format!("{text},{key}={value:e}"),
        _ => format!("{text},{key}={value}"),
    })
}

/// Returns `camera_spec` with the frame's size, so that the lens stays right when the camera's resolution changes.
pub fn lasting_spec(camera: &Camera, is_guessed: bool) -> String {
    format!("{},size={}{}", camera_spec(camera), camera.frame_size, if is_guessed { ",guessed=true" } else { "" })
}

/// Returns the name of the lens's model, which is the first word of its spec.
pub fn model_name(lens: &Lens) -> &'static str {
    name_and_parameters(lens).0
}

/// Returns the name of the lens's model, and the keys and values of that model's own parameters.
fn name_and_parameters(lens: &Lens) -> (&'static str, Pairs) {
    let distorted = |distortion: Distortion| nonzero(DISTORTION_KEYS, distortion.to_opencv());
    match lens.model {
        LensModel::KannalaBrandt(k) if lens.back.is_some() => ("dual", nonzero(FISHEYE_KEYS, k)),
        LensModel::KannalaBrandt(k) if k == [0.0; 4] => ("equidistant", Pairs::new()),
        LensModel::KannalaBrandt(k) => ("kb", nonzero(FISHEYE_KEYS, k)),
        LensModel::Pinhole => ("pinhole", Pairs::new()),
        LensModel::Equisolid => ("equisolid", Pairs::new()),
        LensModel::Stereographic => ("stereographic", Pairs::new()),
        LensModel::Orthographic => ("orthographic", Pairs::new()),
        LensModel::Brown(distortion) => ("radtan", distorted(distortion)),
        LensModel::Omni { xi, distortion } => ("omni", [vec![("xi", xi)], distorted(distortion)].concat()),
        LensModel::DoubleSphere { xi, alpha } => ("ds", vec![("xi", xi), ("alpha", alpha)]),
        LensModel::Eucm { alpha, beta } => ("eucm", vec![("alpha", alpha), ("beta", beta)]),
        LensModel::Ocam(terms) => ("ocam", nonzero(POLYNOMIAL_KEYS, terms)),
        LensModel::Equirect => ("equirect", Pairs::new()),
    }
}

fn nonzero<const N: usize>(keys: [&'static str; N], values: [f64; N]) -> Pairs {
    keys.into_iter().zip(values).filter(|(_, value)| *value != 0.0).collect()
}

/// Rounds to nine decimals, so that a number that a user typed is printed without the error of converting it.
fn round_off(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{PI, TAU};

    use super::super::LensSpec;
    use super::*;
    use crate::media::frame::Size;
    use crate::optics::geometry::ray_at;
    use crate::testing::lenses::{MODELS, random_lens};

    fn read(text: &str) -> Lens {
        LensSpec::parse(text).and_then(|spec| spec.resolve(Size::new(64, 48))).expect(text).lens
    }

    #[test]
    fn every_lens_s_spec_gives_that_lens_again() {
        let mut random = fastrand::Rng::with_seed(4);
        for kind in (0..MODELS).cycle().take(8 * MODELS) {
            let lens = random_lens(&mut random, kind, Size::new(1000, 800));
            let (text, rounded) = (inline_spec(&lens), |value: f64| (value * 1e4).round());
            let again = read(&text);
            assert_eq!((again.model, again.skew, again.circle), (lens.model, lens.skew, lens.circle), "{text}");
            assert!((again.max_angle - lens.max_angle).abs() < 1e-9, "{text}");
            for _ in 0..20 {
                let ray = ray_at(PI * random.f64(), TAU * random.f64());
                let seen = |lens: Lens| {
                    (lens.project(ray).map(|at| at.map(rounded)), lens.back.map(|back| rounded(back.half_blend)))
                };
                assert_eq!(seen(again), seen(lens), "{text}");
            }
        }
    }

    #[test]
    fn typed_numbers_come_back_as_typed() {
        for text in [
            "equisolid,fov=190,radius=470.3,cx=1,cy=2",
            "equidistant,fov=185,radius=320.1,radius_y=299.7,cx=1,cy=2",
            "kb,fx=300,fy=301,cx=0,cy=2,skew=0.5,k2=1e-7",
            "pinhole,fx=9,fy=9,cx=1,cy=2,rect_fx=8,rect_fy=7,rect_cx=3,rect_cy=4,r11=0.8,r12=-0.6,r21=0.6,r22=0.8",
        ] {
            assert_eq!(camera_spec(&LensSpec::parse(text).unwrap().resolve(Size::new(64, 48)).unwrap()), text);
        }
    }
}
