//! Tests the fit of a seam on drawn frames, whose lenses are known.

use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use super::matching::SeamMatch;
use super::solve::{misses, with_max_angle};
use super::*;
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::optics::geometry::{BackAdjustment, LensModel, Ray, angle_of, ray_at};
use crate::testing::lenses::dual;
use crate::testing::pictures::paint;

const FRAME: Size = Size::new(640, 320);
const ALL: SeamUnknowns = SeamUnknowns { angles: [true; 3], fov: true, scale: true, centres: [true; 2], gain: true };

/// Returns the brightness of a world of random patches about 3 degrees wide.
fn patches(ray: Ray) -> f64 {
    let cell = ray.map(|part| (part * 20.0).floor());
    let random = |corner: usize| {
        let hash = (0..3).fold(0, |hash, axis| hash * 131 + (cell[axis] + 40.0) as u64 + (corner >> axis & 1) as u64);
        let share = |axis: usize| (ray[axis] * 20.0 - cell[axis] - 1.0 + (corner >> axis & 1) as f64).abs();
        fastrand::Rng::with_seed(hash).f64() * share(0) * share(1) * share(2)
    };
    40.0 + 150.0 * (0..8).map(random).sum::<f64>()
}

/// Draws the outer part of each lens's image, with noise and with darkening towards the rim. `world` gets each ray, and
/// whether the rear lens sees it.
fn photo(pair: &Lens, world: impl Fn(Ray, bool) -> f64) -> Frame {
    let (back, mut noise) = (pair.back.unwrap(), fastrand::Rng::with_seed(2));
    paint(Layout::packed(PixelFormat::Grey, FRAME), |_, x, y| {
        let is_back = pair.is_in_back_image([x.into(), y.into()]);
        let lens = if is_back { pair.back_alone().unwrap() } else { *pair };
        let (x, y) = (f64::from(x) - lens.centre[0], f64::from(y) - lens.centre[1]);
        let angle = x.hypot(y) / lens.focal[0];
        if !(1.2..lens.max_angle).contains(&angle) {
            return 0;
        }
        let own = ray_at(angle, y.atan2(x));
        let (ray, gain) = if is_back { (back.rotation.inverse().apply(own), back.adjustment.gain) } else { (own, 1.0) };
        (world(ray, is_back) / gain * (1.0 - 0.02 * angle.powi(4)) + 4.0 * (noise.f64() - 0.5)).round() as u8
    })
}

/// Returns a camera whose every number is a little off those of `dual(FRAME, 195.0)`.
fn true_pair() -> Lens {
    Lens::ideal(LensModel::EQUIDISTANT, 201f64.to_radians(), [478.0, 160.5], 160.0)
        .with_adjusted_back([158.0, 158.5], BackAdjustment { angles: [1.2, -0.8, 1.5], scale: 1.0, gain: 1.15 })
}

/// Returns the most degrees by which a pair of lenses sees one thing on the true pair's seam in two places.
fn worst_miss(pair: &Lens, truth: &Lens) -> f64 {
    let halves = strip::HalfOfPair::both(truth);
    let on_seam = |step: u32| SeamMatch {
        points: [0, 1].map(|half| halves[half].project(ray_at(TAU / 4.0, TAU * f64::from(step) / 24.0)).unwrap()),
        firmness: [[1.0, 0.0], [0.0, 1.0]],
        brightness: [0.0; 2],
    };
    misses(pair, &(0..24).map(on_seam).collect::<Vec<_>>()).into_iter().fold(0.0, f64::max)
}

#[test]
fn the_pose_the_field_of_view_and_the_gain_are_found_despite_something_near() {
    // A fifth of the seam shows something so near that it has a parallax of 1.5 degrees.
    let world = |ray: Ray, is_back| match is_back && ray[1] > 0.8 {
        true => patches(ray_at(angle_of(ray) + 1.5f64.to_radians(), ray[1].atan2(ray[0]))),
        false => patches(ray),
    };
    let (truth, start) = (true_pair(), dual(FRAME, 195.0));
    let fit = fit_seam(&photo(&truth, world), &start, ALL).unwrap();
    let adjustment = fit.pair.back.unwrap().adjustment;
    assert!(worst_miss(&start, &truth) > 5.0 && worst_miss(&fit.pair, &truth) < 0.15, "{fit:?}");
    assert!((2.0 * fit.pair.max_angle.to_degrees() - 201.0).abs() < 0.15, "{fit:?}");
    assert!(adjustment.angles.iter().zip([1.2, -0.8, 1.5]).all(|(found, truth)| (found - truth).abs() < 0.15));
    assert!((adjustment.gain - 1.15).abs() < 0.01 && adjustment.scale == 1.0, "{fit:?}");
}

#[test]
fn what_is_known_stays_and_a_pair_that_fits_is_left_alone() {
    let (truth, frame) = (true_pair(), photo(&true_pair(), |ray, _| patches(ray)));
    let start = with_max_angle(&truth, 99f64.to_radians())
        .with_adjusted_back([158.0, 158.5], BackAdjustment { angles: [0.0, -0.8, 0.0], ..BackAdjustment::NONE });
    let unknowns = SeamUnknowns { angles: [true, false, true], fov: false, centres: [false; 2], gain: false, ..ALL };
    let fitted = fit_seam(&frame, &start, unknowns).unwrap().pair;
    let back = fitted.back.unwrap();
    assert_eq!(Lens { back: start.back, ..fitted }, start);
    assert_eq!((back.centre, back.adjustment.angles[1], back.adjustment.gain), ([158.0, 158.5], -0.8, 1.0));
    assert!(worst_miss(&fitted, &truth) < 0.2, "{fitted:?}");
    assert_eq!(fit_seam(&frame, &truth, SeamUnknowns { gain: false, ..ALL }).unwrap().pair, truth);
}

#[test]
fn an_overlap_that_shows_too_little_gives_no_fit() {
    let fit = |world: &dyn Fn(Ray, bool) -> f64| fit_seam(&photo(&true_pair(), world), &dual(FRAME, 195.0), ALL);
    assert!(fit(&|_, _| 120.0).is_none(), "a blank seam");
    assert!(fit(&|[x, y, z], is_back| patches(if is_back { [y, z, x] } else { [x, y, z] })).is_none(), "two scenes");
    assert!(fit(&|ray, _| if ray[0] > 0.8 { patches(ray) } else { 120.0 }).is_none(), "detail on one side");
    assert!(fit(&|[x, y, _], _| patches(ray_at(1.0, y.atan2(x)))).is_none(), "only edges that cross the seam");
    for size in [Size::new(1, 1), Size::new(40, 20)] {
        let frame = crate::testing::pictures::noise(Layout::packed(PixelFormat::Rgb, size), 1);
        assert!(fit_seam(&frame, &dual(size, 195.0), ALL).is_none(), "{size}");
    }
}

#[test]
fn a_search_tries_again_after_a_blank_frame_and_can_do_so_on_another_thread() {
    let mut search = SeamSearch::new(dual(FRAME, 195.0), ALL);
    let mut blank = paint(Layout::packed(PixelFormat::Grey, FRAME), |_, _, _| 0);
    assert!(matches!(search.offer(&mut blank, true), Ok(Some(None))));
    assert!((0..9).all(|_| search.offer(&mut blank, true).unwrap().is_none()), "the same picture is tried again");
    let (mut frame, start) = (photo(&true_pair(), |ray, _| patches(ray)), Instant::now());
    let mut offer = || search.offer(&mut frame, false).unwrap();
    assert!((0..4).all(|_| offer().is_none()), "the fourth new frame only starts an attempt");
    let fit = loop {
        if let Some(fit) = offer() {
            break fit;
        }
        assert!(start.elapsed() < Duration::from_secs(300));
        std::thread::sleep(Duration::from_millis(10));
    };
    assert!(worst_miss(&fit.unwrap().pair, &true_pair()) < 0.15);
}
