//! Checks views that have a `map` or a `color` formula. The simulated Xavier cannot run these checks.

use std::sync::Arc;

use super::labels::{assert_labelled, label_for};
use super::masks::frames_with_secrets;
use super::{ENCODINGS, FRAME, compare, fisheye, render, view};
use crate::backend::stats::{Decay, MotionState};
use crate::backend::{Backend, BoundFormula, Effects, Job};
use crate::formula::reference::evaluate;
use crate::formula::{Context, Formula, input};
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::testing::lenses::uneven_dual;
use crate::testing::pictures::{in_gamut, scene};

/// Parses a formula, and binds it to its default parameters at the time 1.5 and the frame number 7.
pub fn bind_formula(text: &str, context: Context, mapping: &Mapping) -> Option<BoundFormula> {
    let formula = Arc::new(Formula::parse(text, context).unwrap());
    let parameters: Vec<_> = formula.parameters.iter().map(|(_, default)| *default as f32).collect();
    Some(BoundFormula::new(formula, parameters, mapping, 1.5, 7))
}

pub fn a_map_of_positions_or_rays_gives_the_view_that_it_describes(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::aligned(PixelFormat::Nv12, FRAME), 1);
    let size = Size::new(300, 45);
    let mut flat = view(fisheye(FRAME, 230.0), FRAME, size, 90.0, [50.0, -10.0, 5.0]);
    let mut stretched = Mapping::whole_frame(FRAME, size);
    (flat.sampling.antialias, stretched.sampling.antialias) = (false, false);
    let elsewhere = Mapping { projection: stretched.projection, ..flat };
    for (text, expected) in [
        ("ray(x - (w-1)/2, y - (h-1)/2, w/2)", flat),
        ("source((x + 0.5) * sw/w - 0.5, (y + 0.5) * sh/h - 0.5)", stretched),
    ] {
        let effects = Effects { map: bind_formula(text, Context::MAP, &elsewhere), ..Effects::default() };
        for encoding in ENCODINGS {
            let picture =
                backend.render_with_effects(&mut frame, &Job { mapping: elsewhere, encoding }, &effects).unwrap();
            compare(&picture, &frame, &Job { mapping: expected, encoding }, text);
        }
    }
    // A map does not blend two lenses, so these views keep clear of the seam.
    let mut frame = in_gamut(frame);
    for (yaw, encoding) in [0.0, 170.0].into_iter().flat_map(|yaw| ENCODINGS.map(|encoding| (yaw, encoding))) {
        let mut mapping = view(uneven_dual(FRAME, 200.0, 1.25), FRAME, size, 90.0, [yaw, 0.0, 0.0]);
        mapping.sampling.antialias = false;
        let map = bind_formula("ray(x - (w-1)/2, y - (h-1)/2, w/2)", Context::MAP, &mapping);
        let (job, effects) = (Job { mapping, encoding }, Effects { map, ..Effects::default() });
        compare(&backend.render_with_effects(&mut frame, &job, &effects).unwrap(), &frame, &job, "two lenses");
    }
    for text in ["source(nan, 1)", "source(1e30, -inf)", "ray(0, 0, 0)", "ray(0, 0, -1)", "ray(nan, 0, 1)"] {
        let effects = Effects { map: bind_formula(text, Context::MAP, &flat), ..Effects::default() };
        let picture =
            backend.render_with_effects(&mut frame, &Job { mapping: flat, encoding: Encoding::Rgb }, &effects);
        assert!(picture.unwrap().bytes().iter().all(|&sample| sample == 0), "{text}");
    }
}

pub fn a_colour_formula_matches_the_reference(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 2);
    let size = Size::new(1100, 7);
    let mapping = view(fisheye(FRAME, 180.0), FRAME, size, 60.0, [0.0; 3]);
    let rgb = Job { mapping, encoding: Encoding::Rgb };
    let plain = render(backend, &mut frame, &[rgb]).remove(0).bytes().to_vec();
    for text in [
        "param gamma = 0.5; pixel ^ gamma",
        "1 - luma",
        "0.5 + sin(x/99 + y/9 + t)",
        "hsv(x/w + n/10, 1, y/h/4 + 0.5)",
        "sqrt(-1)",
    ] {
        let effects = Effects { color: bind_formula(text, Context::COLOR, &mapping), ..Effects::default() };
        let bound = effects.color.as_ref().unwrap();
        let pixel = |index: usize| {
            let values = evaluate(&bound.formula, &bound.parameters, |which| match which {
                input::X => (index % 1100) as f64,
                input::Y => (index / 1100) as f64,
                input::FIRST_UNIFORM.. => [1100.0, 7.0, 1.5, 7.0][which - input::FIRST_UNIFORM],
                channel => f64::from(plain[3 * index + channel - input::RED]) / 255.0,
            });
            [0, 1, 2].map(|channel| (values[channel % values.len()] * 255.0).round() as u8)
        };
        let expected: Vec<u8> = (0..size.pixels()).flat_map(pixel).collect();
        let picture = backend.render_with_effects(&mut frame, &rgb, &effects).unwrap();
        assert!(picture.bytes().iter().zip(&expected).all(|(a, b)| a.abs_diff(*b) <= 1), "{text}");
        let expected = Frame::new(Encoding::Rgb.layout(size), expected.into());
        for encoding in ENCODINGS {
            let picture = backend.render_with_effects(&mut frame, &Job { mapping, encoding }, &effects).unwrap();
            compare(&picture, &expected, &Job { mapping: Mapping::whole_frame(size, size), encoding }, text);
        }
    }
}

pub fn levels_and_stats_come_between_a_map_and_a_colour(backend: &mut dyn Backend) {
    let mut frame = crate::testing::pictures::paint(Layout::packed(PixelFormat::Grey, FRAME), |_, _, _| 51);
    let job = Job { mapping: Mapping::whole_frame(FRAME, Size::new(40, 16)), encoding: Encoding::Rgb };
    let effects = Effects {
        map: bind_formula("source(x - 10, y)", Context::MAP, &job.mapping),
        levels: Some(std::array::from_fn(|sample| (2 * sample).min(255) as u8)),
        color: bind_formula("1 - pixel", Context::COLOR, &job.mapping),
        label: None,
    };
    let picture = backend.render_with_effects(&mut frame, &job, &effects).unwrap();
    assert_eq!([picture.bytes()[3 * 9], picture.bytes()[3 * 10]], [255, 153]);
    let (map, mut motion_state) = (effects.map.as_ref(), MotionState::default());
    let stats = backend.collect_stats(&mut frame, &job.mapping, map, &mut motion_state, Decay::RESET).unwrap();
    assert!(stats.lumas.seen() == 30 * 16 && (stats.brightness() - 0.2).abs() < 0.002, "{stats:?}");
}

pub fn formulas_come_after_the_masks_and_before_the_label(backend: &mut dyn Backend) {
    let (layout, size) = (Layout::aligned(PixelFormat::Nv12, Size::new(96, 64)), Size::new(90, 50));
    let (mapping, label) = (Mapping::whole_frame(layout.size, size), label_for("door", size));
    let map = Effects { map: bind_formula("source(sw - x, y)", Context::MAP, &mapping), ..Effects::default() };
    let color = Effects { color: bind_formula("1 - pixel", Context::COLOR, &mapping), ..Effects::default() };
    for (effects, encoding) in [map, color].iter().flat_map(|effects| ENCODINGS.map(|encoding| (effects, encoding))) {
        let ([mut first, mut second], job) = (frames_with_secrets(layout, backend), Job { mapping, encoding });
        let plain = backend.render_with_effects(&mut first, &job, effects).unwrap();
        let labelled = Effects { label: Some(label.clone()), ..effects.clone() };
        assert_labelled(&backend.render_with_effects(&mut second, &job, &labelled).unwrap(), &plain, &label);
    }
}
