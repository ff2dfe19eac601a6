//! Tests the detection of the image circle on synthetic frames.

use super::*;
use crate::media::frame::{Colour, Frame, Layout, PixelFormat};
use crate::testing::pictures::paint;

const SIZE: Size = Size::new(640, 480);
const CIRCLE: Circle = Circle { centre: [331.3, 236.6], radius: 221.4, aspect: 1.0 };

/// Draws a scene with dark patches inside a circle, with a noisy border and a timestamp. `light` is the scene's
/// brightness, from 0 to 1.
fn fisheye_frame(layout: Layout, circle: Circle, light: f64, seed: u64) -> Frame {
    let mut random = fastrand::Rng::with_seed(seed);
    paint(layout, |component, x, y| {
        let (u, v) = (f64::from(x), f64::from(y));
        let scene = light * (90.0 + 110.0 * (u * 0.021).sin() * (v * 0.017).cos()).max(0.0);
        let lettering = (8..200).contains(&x) && (8..28).contains(&y) && x % 7 < 4;
        let value = scene * (0.5 - circle.signed_distance([u, v])).clamp(0.0, 1.0) + 4.0 + 16.0 * random.f64();
        let value = if lettering { 255.0 } else { value };
        match layout.colour {
            Colour::Ycc(..) if component > 0 => 128,
            Colour::VIDEO => (16.0 + value * 219.0 / 255.0) as u8,
            _ => value as u8,
        }
    })
}

fn grey(circle: Circle, light: f64, seed: u64) -> Frame {
    fisheye_frame(Layout::packed(PixelFormat::Grey, SIZE), circle, light, seed)
}

fn found_in(frame: &Frame) -> Option<Circle> {
    let mut search = CircleSearch::default();
    search.offer(frame);
    search.circle().map(|found| found.rim)
}

#[track_caller]
fn assert_near(found: Option<Circle>, truth: Circle) {
    assert!(found.is_some_and(|found| found.distance(&truth) < 1.0), "{found:?} is not {truth:?}");
}

#[test]
fn the_circle_is_found_in_every_format_and_range() {
    for format in PixelFormat::ALL {
        let layout = Layout::aligned(format, SIZE);
        assert_near(found_in(&fisheye_frame(layout, CIRCLE, 1.0, 1)), CIRCLE);
        if format != PixelFormat::Rgb {
            assert_near(found_in(&fisheye_frame(layout.with_colour(Colour::VIDEO), CIRCLE, 1.0, 2)), CIRCLE);
        }
    }
}

#[test]
fn the_circle_is_found_off_centre_and_clipped() {
    let mut random = fastrand::Rng::with_seed(3);
    for seed in 0..30 {
        let centre = SIZE.centre().map(|at| at + 100.0 * (random.f64() - 0.5));
        let truth = Circle { centre, radius: 130.0 + 210.0 * random.f64(), aspect: 1.0 };
        let mut search = CircleSearch::default();
        search.offer(&grey(truth, 1.0, seed));
        assert_near(search.circle().map(|found| found.rim), truth);
        assert!(search.is_sure() && search.circle().unwrap().rim.aspect == 1.0, "{search:?}");
    }
}

#[test]
fn an_oval_is_found_off_centre_and_clipped() {
    let mut random = fastrand::Rng::with_seed(4);
    for (seed, aspect) in (0..).zip([0.5625, 0.667, 0.75, 0.818, 0.9375, 0.98, 1.02, 1.09, 1.333, 1.455, 1.8]) {
        for reach in [0.45, 0.62] {
            let centre = SIZE.centre().map(|at| at + 40.0 * (random.f64() - 0.5));
            let truth = Circle { centre, radius: reach * f64::min(640.0, 520.0 / aspect), aspect };
            assert_near(found_in(&grey(truth, 1.0, seed)), truth);
        }
    }
}

#[test]
fn a_stated_aspect_holds_unless_the_rim_shows_another() {
    for (stated, true_aspect) in [(0.7, 0.7), (0.7, 1.0), (1.2, 0.75)] {
        let frame = Frame { pixel_aspect: stated, ..grey(Circle { aspect: true_aspect, ..CIRCLE }, 1.0, 1) };
        assert_eq!(found_in(&frame).map(|found| found.aspect), Some(true_aspect));
    }
    let [fx, fy] = AutoLens { fov: None }.lens(None, SIZE, 0.5).focal;
    assert_eq!([fx, fy], [305.6, 152.8]);
}

#[test]
fn two_circles_are_not_taken_for_one_oval() {
    for size in [Size::new(640, 320), Size::new(320, 640)] {
        let lit = |x: u32, y: u32| (f64::from(x % 320) - 159.5).hypot(f64::from(y % 320) - 159.5) < 166.0;
        assert_eq!(
            found_in(&paint(Layout::packed(PixelFormat::Grey, size), |_, x, y| 150 * u8::from(lit(x, y)))),
            None
        );
    }
}

#[test]
fn a_mirror_inside_a_vignette_is_offered_with_a_doubt() {
    for (aspect, backdrop) in [(1.0, 25.0), (1.0, 220.0), (0.75, 50.0)] {
        let (vignette, mirror) =
            (Circle { centre: SIZE.centre(), radius: 300.0, aspect }, Circle { radius: 190.0, aspect, ..CIRCLE });
        let frame = paint(Layout::packed(PixelFormat::Grey, SIZE), |_, x, y| {
            let (u, v) = (f64::from(x), f64::from(y));
            let scene = 110.0 + 80.0 * (u * 0.05).sin() * (v * 0.04).cos();
            let seen = if mirror.signed_distance([u, v]) < 0.0 { scene } else { backdrop };
            (seen * (-vignette.signed_distance([u, v]) / 25.0).clamp(0.0, 1.0)) as u8
        });
        let mut search = CircleSearch::default();
        search.offer(&frame);
        assert_near(search.circle().and_then(|found| found.inner), mirror);
        let message = AutoLens { fov: None }.outcome(search.circle(), SIZE, 1.0);
        assert!(!search.is_sure() && message.contains("not sure") && message.contains("mirror"), "{message}");
    }
}

#[test]
fn a_dark_full_barred_or_tiny_frame_has_no_circle() {
    let layout = Layout::packed(PixelFormat::Grey, SIZE);
    assert_eq!(found_in(&grey(CIRCLE, 0.0, 1)), None);
    assert_eq!(found_in(&grey(Circle { radius: 900.0, ..CIRCLE }, 1.0, 1)), None);
    assert_eq!(found_in(&paint(layout, |_, x, _| if (80..560).contains(&x) { 150 } else { 0 })), None);
    assert_eq!(
        found_in(&paint(layout, |_, x, y| u8::from((90..550).contains(&x) && (20..460).contains(&y)) * 99)),
        None
    );
    for size in [Size::new(1, 1), Size::new(3000, 2), Size::new(24, 24)] {
        assert_eq!(found_in(&paint(Layout::packed(PixelFormat::Yuyv, size), |_, _, _| 0)), None);
    }
}

#[test]
fn a_dark_start_or_a_pool_of_light_gives_way_and_then_the_circle_holds_still() {
    for start in [grey(CIRCLE, 0.0, 1), grey(Circle { centre: [300.0, 200.0], radius: 110.0, aspect: 1.0 }, 1.0, 1)] {
        let (mut search, mut frame) = (CircleSearch::default(), start);
        for _ in 0..200 {
            frame.content = crate::media::frame::ContentId::fresh();
            search.offer(&frame);
        }
        let mut lit_frames: Vec<Frame> = (0..5).map(|seed| grey(CIRCLE, 1.0, seed)).collect();
        search.offer(&lit_frames[0]);
        let first = search.circle();
        assert_near(first.map(|found| found.rim), CIRCLE);
        for index in 1..600 {
            lit_frames[index % 5].content = crate::media::frame::ContentId::fresh();
            search.offer(&lit_frames[index % 5]);
            assert_eq!(search.circle(), first);
        }
        assert!(search.is_confirmed());
    }
}
