//! Checks a backend's blending at seams, and its filters.

use super::{FRAME, check_each_encoding, fisheye, render, view};
use crate::backend::stats::{Decay, MotionState};
use crate::backend::{Backend, Job};
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::{Mapping, Sampling};
use crate::testing::lenses::{dual, equirect, uneven_dual};
use crate::testing::pictures::{in_gamut, paint, psnr, scene};

/// Renders a view of a grey frame, and returns the value of each pixel.
pub(super) fn greys(backend: &mut dyn Backend, frame: &mut Frame, mapping: Mapping) -> Vec<f64> {
    let picture = render(backend, frame, &[Job { mapping, encoding: Encoding::Rgb }]).remove(0);
    picture.bytes().iter().step_by(3).map(|&grey| grey.into()).collect()
}

pub fn seams_match_the_reference(backend: &mut dyn Backend) {
    let size = Size::new(100, 40);
    for mapping in [
        view(dual(FRAME, 200.0), FRAME, size, 40.0, [90.0, 0.0, 0.0]),
        view(equirect(FRAME), FRAME, size, 3.0, [180.0, 0.0, 0.0]),
    ] {
        check_each_encoding(backend, &mut in_gamut(scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 1)), mapping);
        let mut halves = paint(Layout::aligned(PixelFormat::Grey, FRAME), |_, x, _| if x < 161 { 50 } else { 200 });
        let row = &greys(backend, &mut halves, mapping)[2000..2100];
        assert_eq!((row[0], row[99]), (200.0, 50.0));
        assert!(row.windows(2).all(|pair| (0.0..6.0).contains(&(pair[0] - pair[1]))), "a step at the seam: {row:?}");
    }
}

pub fn a_rear_lens_has_its_own_pose_scale_and_gain(backend: &mut dyn Backend) {
    let size = Size::new(100, 40);
    for (format, gain, fov, yaw, bicubic) in [
        (PixelFormat::Yuv420, 1.25, 40.0, 90.0, false),
        (PixelFormat::Nv12, 0.8, 40.0, -100.0, true),
        (PixelFormat::Rgb, 1.25, 30.0, 180.0, false),
    ] {
        let mut mapping = view(uneven_dual(FRAME, 200.0, gain), FRAME, size, fov, [yaw, 10.0, 0.0]);
        mapping.sampling.bicubic = bicubic;
        check_each_encoding(backend, &mut in_gamut(scene(Layout::aligned(format, FRAME), 1)), mapping);
    }
    // The gain evens out two halves that differ, so neither the seam nor the measured brightness shows them.
    let mut halves = paint(Layout::aligned(PixelFormat::Grey, FRAME), |_, x, _| if x < 161 { 160 } else { 200 });
    for yaw in [-90.0, 90.0] {
        let mapping = view(uneven_dual(FRAME, 200.0, 1.25), FRAME, size, 40.0, [yaw, 0.0, 0.0]);
        assert!(greys(backend, &mut halves, mapping).iter().all(|grey| (grey - 200.0).abs() <= 1.0), "{yaw}");
        let stats = backend.collect_stats(&mut halves, &mapping, None, &mut MotionState::default(), Decay::RESET);
        assert!((stats.unwrap().brightness() * 255.0 - 200.0).abs() < 2.0, "{yaw}");
    }
}

pub fn bicubic_matches_the_reference_and_is_sharper(backend: &mut dyn Backend) {
    let bilinear = view(fisheye(FRAME, 180.0), FRAME, Size::new(96, 64), 25.0, [20.0, 10.0, 5.0]);
    let bicubic = Mapping { sampling: Sampling { bicubic: true, antialias: true }, ..bilinear };
    for format in [PixelFormat::Yuv420, PixelFormat::Uyvy, PixelFormat::Rgb] {
        check_each_encoding(backend, &mut scene(Layout::aligned(format, FRAME), 2), bicubic);
    }
    let wave = |x: f64| 128.0 + 100.0 * (x * 1.1).sin();
    let mut frame = paint(Layout::aligned(PixelFormat::Grey, FRAME), |_, x, _| wave(x.into()).round() as u8);
    let [soft, sharp] = [bilinear, bicubic].map(|mapping| {
        let truth = |index: u32| wave(mapping.source([index % 96, index / 96].map(f64::from)).unwrap()[0]);
        (0..).zip(greys(backend, &mut frame, mapping)).map(|(index, grey)| (grey - truth(index)).abs()).sum::<f64>()
    });
    assert!(sharp < soft / 3.0, "{sharp} against {soft}");
}

/// The crate's triangle filter is a tent that reaches one output pixel each way.
pub fn filters_agree_with_the_image_crate(backend: &mut dyn Backend) {
    use image::imageops::{FilterType, resize};
    let size = Size::new(420, 300);
    let mut frame = scene(Layout::packed(PixelFormat::Grey, size), 3);
    let source = image::GrayImage::from_raw(size.width, size.height, frame.buffer.to_vec()).unwrap();
    for (width, height) in [(560, 400), (210, 150), (140, 100), (105, 50), (84, 60), (42, 30), (21, 15)] {
        let sampling = Sampling { bicubic: true, antialias: true };
        let ours =
            greys(backend, &mut frame, Mapping { sampling, ..Mapping::whole_frame(size, Size::new(width, height)) });
        let theirs = resize(
            &source,
            width,
            height,
            if width > size.width { FilterType::CatmullRom } else { FilterType::Triangle },
        );
        // The crate leaves out what lies past the edge, where we repeat the edge.
        let inner =
            theirs.enumerate_pixels().filter(|(x, y, _)| (2..width - 2).contains(x) && (2..height - 2).contains(y));
        let (ours, theirs): (Vec<u8>, Vec<u8>) =
            inner.map(|(x, y, grey)| (ours[(y * width + x) as usize] as u8, grey[0])).unzip();
        assert!(psnr(&ours, &theirs) > 45.0, "{:.1} dB at {width}x{height}", psnr(&ours, &theirs));
    }
}
