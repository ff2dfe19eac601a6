//! Checks a backend's anti-aliasing and its pyramid, in views that shrink the frame.

use std::f64::consts::{PI, TAU};

use super::filters::greys;
use super::{check, check_each_encoding, fisheye, misaligned_layout, render, view};
use crate::backend::{Backend, Job};
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::{Mapping, Point, Projection, Rotation, Sampling, Shape};
use crate::testing::lenses::{dual, equirect, uneven_dual};
use crate::testing::pictures::{noise, paint, scene};

const PLATE: Size = Size::new(480, 480);

/// Returns rings that get finer outwards, and reach 0.4 cycles per pixel at a radius of 240.
fn zone_plate() -> Frame {
    paint(Layout::aligned(PixelFormat::Grey, PLATE), |_, x, y| {
        let square = (f64::from(x) - 239.5).powi(2) + (f64::from(y) - 239.5).powi(2);
        (128.0 + 100.0 * (PI * square / 600.0).cos()).round() as u8
    })
}

pub fn shrunk_views_match_the_reference_in_every_format(backend: &mut dyn Backend) {
    let size = Size::new(403, 331);
    let lens = fisheye(size, 190.0);
    let panorama = |lens, side: u32| {
        let view = Size::new(2 * side, side);
        Mapping::new(
            view,
            Projection::new(Shape::Sphere, view, TAU),
            Rotation::from_degrees(20.0, 50.0, 0.0),
            lens,
            size,
        )
    };
    let mappings = [
        view(lens, size, Size::new(96, 54), 90.0, [30.0, 10.0, 25.0]),
        view(lens, size, Size::new(52, 36), 100.0, [60.0, 0.0, -40.0]),
        Mapping::whole_frame(size, Size::new(50, 40)),
        Mapping::whole_frame(size, Size::new(18, 120)),
        Mapping::whole_frame(size, Size::new(6, 4)),
        panorama(lens, 48),
        panorama(dual(size, 200.0), 40),
        panorama(equirect(size), 24),
        panorama(uneven_dual(size, 200.0, 0.9), 40),
    ];
    assert_eq!(mappings.map(|mapping| mapping.pyramid_depth()), [0, 1, 2, 1, 5, 2, 1, 3, 1]);
    for (turn, format) in PixelFormat::ALL.into_iter().enumerate() {
        let layout = if turn % 3 == 2 { misaligned_layout(format, size) } else { Layout::aligned(format, size) };
        let mut frame = scene(layout, turn as u64);
        let jobs = mappings.map(|mapping| Job { mapping, encoding: Encoding::Yuv420 });
        check(backend, &mut frame, &jobs);
        check_each_encoding(backend, &mut frame, mappings[turn]);
    }
}

/// The pyramid is built only where views read it, so anywhere else it still holds the last frame.
pub fn views_that_share_a_pyramid_get_what_each_would_alone(backend: &mut dyn Backend) {
    let size = Size::new(1200, 900);
    let layout = Layout::aligned(PixelFormat::Nv12, size);
    let job = |fov: f64, yaw: f64, pitch: f64| Job {
        mapping: view(fisheye(size, 120.0), size, Size::new(20, 20), fov, [yaw, pitch, 30.0]),
        encoding: Encoding::Yuv420,
    };
    let jobs = [job(20.0, -30.0, 0.0), job(20.0, -12.0, 9.0), job(11.0, 25.0, 25.0), job(38.0, 20.0, -15.0)];
    let everything = Job { mapping: Mapping::whole_frame(size, Size::new(36, 27)), encoding: Encoding::Yuv420 };
    assert_eq!(jobs.map(|job| job.mapping.pyramid_depth()), [2, 2, 1, 3]);
    let expected = render(backend, &mut noise(layout, 1), &[&[everything], &jobs[..]].concat()).split_off(1);
    for order in [[0, 1, 2, 3], [3, 2, 1, 0]] {
        render(backend, &mut paint(layout, |_, _, _| 0), &[everything]);
        // After a frame without it, the large view no longer counts as wanted.
        render(backend, &mut paint(layout, |_, _, _| 0), &jobs[order[0]..][..1]);
        let mut frame = noise(layout, 1);
        for index in order {
            assert!(
                render(backend, &mut frame, &[jobs[index]])[0].bytes() == expected[index].bytes(),
                "view {index} of {order:?}"
            );
        }
    }
}

pub fn a_shrunk_zone_plate_shows_no_false_rings(backend: &mut dyn Backend) {
    let mut frame = zone_plate();
    for side in [160, 96, 60] {
        let filtered = Mapping::whole_frame(PLATE, Size::new(side, side));
        let plain = Mapping { sampling: Sampling { bicubic: false, antialias: false }, ..filtered };
        let [clean, aliased] = [filtered, plain].map(|mapping| {
            // Rings of 0.8 cycles or more per pixel of the view are too fine to show, so they must come out an even
            // grey.
            let too_fine = |index: u32| {
                let [x, y] = mapping.source([index % side, index / side].map(f64::from)).unwrap();
                (f64::from(side)..232.0).contains(&(x - 239.5).hypot(y - 239.5))
            };
            let greys = (0..).zip(greys(backend, &mut frame, mapping)).filter(|(index, _)| too_fine(*index));
            let squares: Vec<f64> = greys.map(|(_, grey)| (grey - 128.0).powi(2)).collect();
            (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
        });
        assert!(clean < 4.0 && aliased > 40.0, "at {side}: {clean} filtered, {aliased} not");
    }
}

/// Averages the bilinearly interpolated frame round a pixel of the view, at a grid of points that reaches `radius` pixels
/// each way. `weight` weighs them along each axis.
fn supersampled(frame: &Frame, mapping: &Mapping, pixel: Point, radius: f64, weight: impl Fn(f64) -> f64) -> f64 {
    const POINTS: i32 = 24;
    let offsets = || (0..POINTS).map(|index| radius * (f64::from(2 * index + 1) / f64::from(POINTS) - 1.0));
    let (mut sum, mut total) = (0.0, 0.0);
    for (across, down) in offsets().flat_map(|across| offsets().map(move |down| (across, down))) {
        let [x, y] = mapping.source([pixel[0] + across, pixel[1] + down]).unwrap();
        let at = |right: usize, below: usize| f64::from(frame.buffer[(y as usize + below) * 480 + x as usize + right]);
        let row = |below| at(0, below) + (at(1, below) - at(0, below)) * x.fract();
        sum += weight(across) * weight(down) * (row(0) + (row(1) - row(0)) * y.fract());
        total += weight(across) * weight(down);
    }
    sum / total
}

/// The truth is the mean over each pixel's area. A tent that is sampled finely is the yardstick for the error.
pub fn a_shrunk_zone_plate_is_as_sharp_as_a_full_tent_makes_it(backend: &mut dyn Backend) {
    let (mut frame, size) = (zone_plate(), Size::new(30, 30));
    for (scale, roll) in
        [(2.0, 0.0), (2.6, 30.0), (3.25, 10.0), (3.4, 45.0), (4.0, 0.0), (5.5, 20.0), (6.8, 0.0), (9.0, 45.0)]
    {
        let mut mapping =
            Mapping { rotation: Rotation::from_degrees(0.0, 0.0, roll), ..Mapping::whole_frame(PLATE, size) };
        mapping.projection.focal = mapping.lens.focal.map(|focal| focal / scale);
        // The plate's centre lies in a corner of the view where that fits, so that the view shows finer rings.
        mapping.projection.centre = [if scale < 5.0 { 0.0 } else { 14.5 }; 2];
        let (mut ours, mut tent) = (0.0, 0.0);
        for (index, grey) in (0..).zip(greys(backend, &mut frame, mapping)) {
            let pixel = [index % 30, index / 30].map(f64::from);
            let truth = supersampled(&frame, &mapping, pixel, 0.5, |_| 1.0);
            ours += (grey - truth).powi(2);
            tent += (supersampled(&frame, &mapping, pixel, 1.0, |offset| 1.0 - offset.abs()) - truth).powi(2);
        }
        assert!(ours < 1.05 * tent, "at a scale of {scale}, the squared error is {ours:.0} against {tent:.0}");
    }
}

/// Stripes of one frequency in the view must keep their contrast on both sides of every change of taps or level.
pub fn no_seam_shows_where_the_filter_changes(backend: &mut dyn Backend) {
    let (size, view_size) = (Size::new(288, 288), Size::new(28, 28));
    let mut contrast = |scale: f64, cycles: f64| {
        let mut mapping = Mapping::whole_frame(size, view_size);
        mapping.projection.focal = mapping.lens.focal.map(|focal| focal / scale);
        let wave = |x: f64| (TAU * cycles * x / scale).sin();
        let mut frame =
            paint(Layout::aligned(PixelFormat::Grey, size), |_, x, _| (128.0 + 100.0 * wave(x.into())).round() as u8);
        let (mut product, mut square) = (0.0, 0.0);
        for (index, grey) in (0..).zip(greys(backend, &mut frame, mapping)) {
            let expected = wave(mapping.source([index % 28, index / 28].map(f64::from)).unwrap()[0]);
            (product, square) = (product + (grey - 128.0) * expected, square + expected * expected);
        }
        product / square
    };
    for change in [2.214, 3.321, 4.428, 6.642, 8.856] {
        for cycles in [0.15, 0.3, 0.4] {
            let [below, above] = [0.998, 1.002].map(|side| contrast(change * side, cycles));
            assert!(
                below > 50.0 && (below - above).abs() < 6.0,
                "{below:.1} and {above:.1} of 100 at {change} for {cycles}"
            );
        }
    }
}
