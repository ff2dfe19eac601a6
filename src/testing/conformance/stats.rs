//! Checks a backend's auto levels, and its measurements of brightness and motion.

use fastrand::Rng;

use super::{ENCODINGS, FRAME, compare_samples, fisheye, render, view};
use crate::backend::stats::{Decay, MotionState};
use crate::backend::{Backend, Effects, Job};
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::Mapping;
use crate::testing::pictures::{in_gamut, paint, psnr, scene};
use crate::testing::reference;

/// Returns a view of which about half lies outside the lens's field of view.
fn half_black_view(size: Size) -> Mapping {
    let mut mapping = view(fisheye(FRAME, 150.0), FRAME, size, 100.0, [70.0, 10.0, 0.0]);
    mapping.sampling.antialias = false;
    mapping
}

pub fn levels_match_the_reference(backend: &mut dyn Backend) {
    let mut frame = in_gamut(scene(Layout::aligned(PixelFormat::Nv12, FRAME), 3));
    let table = std::array::from_fn(|sample| (255.0 * (sample as f64 / 255.0).powf(0.7)) as u8);
    let effects = Effects { levels: Some(table), ..Effects::default() };
    for size in [Size::new(1, 1), Size::new(131, 45), Size::new(64, 32)] {
        let mapping = half_black_view(size);
        let plain = render(backend, &mut frame, &[Job { mapping, encoding: Encoding::Rgb }]).remove(0);
        let expected: Vec<u8> = plain.bytes().iter().map(|&sample| table[usize::from(sample)]).collect();
        for job in ENCODINGS.map(|encoding| Job { mapping, encoding }) {
            let picture = backend.render_with_effects(&mut frame, &job, &effects).unwrap();
            if job.encoding == Encoding::Rgb {
                assert!(picture.bytes() == expected, "{size}");
                continue;
            }
            compare_samples(&picture, reference::render_with_levels(&frame, &job, Some(&table)), &job, "levels");
            if job.encoding == Encoding::Yuv420 {
                // The pixels that share their chroma are not told apart, but that changes little.
                let rgb = Frame::new(Encoding::Rgb.layout(size), expected.clone().into());
                let through_rgb = reference::render(&rgb, &Job { mapping: Mapping::whole_frame(size, size), ..job });
                assert!(psnr(picture.bytes(), &through_rgb) > 40.0, "{size}");
            }
        }
    }
}

pub fn levels_put_no_bright_fringe_round_a_colourful_stripe(backend: &mut dyn Backend) {
    let size = Size::new(32, 16);
    let is_red = |x: u32| (11..21).contains(&x);
    let mut frame = paint(
        Layout::packed(PixelFormat::Rgb, size),
        |component, x, _| if component == 0 && is_red(x) { 40 } else { 0 },
    );
    let effects =
        Effects { levels: Some(std::array::from_fn(|sample| (6 * sample).min(255) as u8)), ..Effects::default() };
    let job = Job { mapping: Mapping::whole_frame(size, size), encoding: Encoding::Yuv420 };
    let picture = backend.render_with_effects(&mut frame, &job, &effects).unwrap();
    // In limited range, black is 16 and a red of 240 has a luma of 78.
    let row = &picture.bytes()[..32];
    assert!((0..).zip(row).all(|(x, luma)| luma.abs_diff(if is_red(x) { 78 } else { 16 }) <= 4), "{row:?}");
}

pub fn stats_count_what_the_lens_sees_and_nothing_else(backend: &mut dyn Backend) {
    let layout = Layout::packed(PixelFormat::Rgb, FRAME);
    for (mut frame, size) in [(scene(layout, 4), Size::new(131, 45)), (paint(layout, |_, _, _| 0), Size::new(50, 67))] {
        let mapping = half_black_view(size);
        let pixels = reference::render(&frame, &Job { mapping, encoding: Encoding::Rgb });
        let seen = |index: u32| mapping.source([index % size.width, index / size.width].map(f64::from)).is_some();
        let luma =
            |rgb: &[u8]| (0.299 * f64::from(rgb[0]) + 0.587 * f64::from(rgb[1]) + 0.114 * f64::from(rgb[2])) / 255.0;
        let lumas: Vec<f64> =
            pixels.chunks(3).zip(0..).filter(|(_, index)| seen(*index)).map(|(rgb, _)| luma(rgb)).collect();
        assert!((size.pixels() / 4..size.pixels() * 3 / 4).contains(&lumas.len()));

        let stats = backend.collect_stats(&mut frame, &mapping, None, &mut MotionState::default(), Decay(9)).unwrap();
        assert_eq!(stats.lumas.0[255], size.pixels() as i64);
        for (level, &count) in stats.lumas.0[..255].iter().enumerate() {
            let within = |slack: f64| lumas.iter().filter(|luma| **luma * 254.0 < level as f64 + slack).count() as i64;
            assert!((within(-0.5) - 3..=within(1.5) + 3).contains(&count), "{count} up to {level}");
        }
        assert!((stats.brightness() - lumas.iter().sum::<f64>() / lumas.len() as f64).abs() < 0.002);
        assert_eq!(stats.motion(), 0.0);
    }
}

pub fn a_moved_thing_is_motion_and_noise_is_not(backend: &mut dyn Backend) {
    let (size, mut random, mut motion_state) = (Size::new(160, 80), Rng::with_seed(5), MotionState::default());
    let mapping = Mapping::whole_frame(size, size);
    let mut motion = |left: u32, decay: Decay| {
        let mut frame = paint(Layout::packed(PixelFormat::Grey, size), |_, x, y| {
            random.u8(40..100) + if (left..left + 16).contains(&x) && (8..24).contains(&y) { 60 } else { 0 }
        });
        backend.collect_stats(&mut frame, &mapping, None, &mut motion_state, decay).unwrap().motion()
    };
    let next = Decay::after(1.0 / 30.0);
    let found = [(0, next), (0, next), (0, next), (32, next), (32, next), (64, Decay::RESET), (64, next)];
    // When the square moves, it leaves four of the 200 cells and enters four others, which is a motion of 0.04.
    assert_eq!(found.map(|(left, decay)| motion(left, decay)), [0.0, 0.0, 0.0, 0.04, 0.0, 0.0, 0.0]);
}
