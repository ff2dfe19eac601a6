//! The checks that every backend must pass. `conformance_tests!` makes a test of each.
//!
//! The tolerances allow for a texture unit's 8-bit weights, and for f32 geometry that occasionally puts a sample on the
//! other side of an edge.

mod filters;
pub mod formulas;
mod labels;
mod loops;
mod masks;
mod peers;
mod shrinking;
mod stats;

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
pub use filters::*;
pub use formulas::*;
pub use labels::*;
pub use loops::*;
pub use masks::*;
pub use peers::*;
pub use shrinking::*;
pub use stats::*;

use super::lenses::random_mapping;
use super::pictures::{in_gamut, noise, psnr, scene};
use super::reference;
use crate::backend::{Backend, Job, PICTURES_IN_FLIGHT};
use crate::media::frame::{
    Colour, ColourTransform, Frame, Layout, Matrix, PixelFormat, Plane, Pool, Range, Siting, Size,
};
use crate::media::picture::{Encoding, Picture};
use crate::optics::geometry::{Lens, LensModel, Mapping, Projection, Rotation};

/// Declares one test for each check. Each test runs on all the backends that the expression yields, which may be none.
macro_rules! conformance_tests {
    ($backends:expr) => {
        $crate::testing::conformance::conformance_tests!(
            $backends;
            every_format_and_colour_matches_the_reference,
            views_of_any_size_match_the_reference,
            frames_of_any_size_match_the_reference,
            rays_past_90_degrees_match_the_reference,
            edges_match_the_reference,
            random_views_match_the_reference,
            nv12_matches_the_reference_in_either_matrix,
            seams_match_the_reference,
            a_rear_lens_has_its_own_pose_scale_and_gain,
            bicubic_matches_the_reference_and_is_sharper,
            filters_agree_with_the_image_crate,
            shrunk_views_match_the_reference_in_every_format,
            views_that_share_a_pyramid_get_what_each_would_alone,
            a_shrunk_zone_plate_shows_no_false_rings,
            a_shrunk_zone_plate_is_as_sharp_as_a_full_tent_makes_it,
            no_seam_shows_where_the_filter_changes,
            levels_match_the_reference,
            levels_put_no_bright_fringe_round_a_colourful_stripe,
            stats_count_what_the_lens_sees_and_nothing_else,
            a_moved_thing_is_motion_and_noise_is_not,
            masked_frames_give_the_pictures_of_frames_that_were_grey_there,
            every_way_to_read_a_frame_applies_its_masks,
            masks_that_do_not_fit_give_no_picture,
            labels_replace_their_corner_in_every_encoding,
            a_label_follows_its_text_and_comes_after_the_levels,
            many_jobs_come_back_in_order,
            jobs_and_frames_may_change_between_calls,
            noise_at_quality_100_is_whole,
            jpegs_decode_without_a_warning,
            jpegs_are_as_good_as_libjpeg_turbos,
            views_agree_with_opencv,
            views_agree_with_v360
        );
    };
    ($backends:expr; $($check:ident),+) => {$(
        #[test]
        fn $check() {
            for mut backend in $backends {
                $crate::testing::conformance::$check(&mut backend);
            }
        }
    )+};
}
pub(crate) use conformance_tests;

const BEST_JPEG: Encoding = Encoding::Jpeg { quality: 100 };
const ENCODINGS: [Encoding; 3] = [Encoding::Yuv420, Encoding::Rgb, BEST_JPEG];
const FRAME: Size = Size::new(322, 242);

/// Returns an equidistant lens of `fov` degrees, whose image circle spans the frame's shorter dimension.
pub fn fisheye(frame: Size, fov: f64) -> Lens {
    Lens::ideal(
        LensModel::EQUIDISTANT,
        fov.to_radians(),
        frame.centre(),
        f64::from(frame.width.min(frame.height)) / 2.0,
    )
}

/// Returns the mapping of a flat view. The angles are in degrees.
pub fn view(lens: Lens, frame_size: Size, size: Size, fov: f64, [yaw, pitch, roll]: [f64; 3]) -> Mapping {
    let (projection, rotation) = (Projection::flat(size, fov.to_radians()), Rotation::from_degrees(yaw, pitch, roll));
    Mapping::new(size, projection, rotation, lens, frame_size)
}

/// Returns a misaligned layout, whose planes start at odd offsets and have odd strides that differ from each other.
pub fn misaligned_layout(format: PixelFormat, size: Size) -> Layout {
    let mut end = 0;
    let plane = |index| {
        let (row_bytes, rows) = format.plane_shape(index, size);
        let plane = Plane { offset: (end + 2) | 1, stride: (row_bytes + 2 * index + 2) | 1 };
        end = plane.offset + plane.stride * rows;
        plane
    };
    Layout::with_planes(format, size, &(0..format.plane_count()).map(plane).collect::<Vec<_>>()).unwrap()
}

pub fn render(backend: &mut dyn Backend, frame: &mut Frame, jobs: &[Job]) -> Vec<Picture> {
    let mut pictures = Vec::new();
    backend.render(frame, jobs, &mut pictures).unwrap();
    assert_eq!(pictures.len(), jobs.len());
    pictures
}

/// Renders the jobs in one call, and compares each picture with the reference renderer's.
fn check(backend: &mut dyn Backend, frame: &mut Frame, jobs: &[Job]) {
    for (picture, job) in render(backend, frame, jobs).iter().zip(jobs) {
        compare(picture, frame, job, &backend.describe());
    }
}

fn check_each_encoding(backend: &mut dyn Backend, frame: &mut Frame, mapping: Mapping) {
    check(backend, frame, &ENCODINGS.map(|encoding| Job { mapping, encoding }));
}

/// Returns the further levels by which a sample may differ from the reference. The backends let neighbouring samples share
/// their taps, which moves those a little where the scale changes much within a tile.
pub fn allowance(mapping: &Mapping) -> u8 {
    if mapping.sampling.antialias && mapping.projection.focal[0].min(mapping.projection.focal[1]) < 64.0 {
        3
    } else {
        0
    }
}

/// Asserts that a picture is close to what the reference renderer makes of the job. A JPEG must have quality 100.
fn compare(picture: &Picture, frame: &Frame, job: &Job, backend: &str) {
    compare_samples(picture, reference::render(frame, job), job, &format!("{backend}, from {:?}", frame.layout));
}

fn compare_samples(picture: &Picture, expected: Vec<u8>, job: &Job, context: &str) {
    let size = job.mapping.size;
    assert_eq!((picture.size, picture.encoding), (size, job.encoding));
    let (actual, expected, tolerance) = match job.encoding {
        // Decoders do not smooth chroma that is only one or two samples wide.
        Encoding::Jpeg { .. } => (decode(picture), to_rgb(&expected, size, if size.width > 4 { 0.25 } else { 0.0 }), 8),
        _ => (picture.bytes().to_vec(), expected, 4),
    };
    let (decibels, tolerance) = (psnr(&actual, &expected), tolerance + allowance(&job.mapping));
    let outliers = actual.iter().zip(&expected).filter(|(a, b)| a.abs_diff(**b) > tolerance).count();
    assert!(
        decibels >= 45.0 && outliers <= actual.len() / 5000,
        "{decibels:.1} dB and {outliers} outliers for {job:?}: {context}"
    );
}

fn decode(picture: &Picture) -> Vec<u8> {
    assert!(picture.bytes().ends_with(&[0xff, 0xd9]));
    let image = image::load_from_memory_with_format(picture.bytes(), image::ImageFormat::Jpeg).unwrap();
    assert_eq!(Size::new(image.width(), image.height()), picture.size);
    image.into_rgb8().into_raw()
}

/// Converts JFIF 4:2:0 samples to RGB as a JPEG decoder would. Along each axis, the fraction `blend` of a pixel's
/// chroma comes from the second nearest sample. Decoders use a quarter by default, and 0 with smoothing off.
fn to_rgb(samples: &[u8], size: Size, blend: f64) -> Vec<u8> {
    let (layout, colour) = (BEST_JPEG.layout(size), ColourTransform::between(Colour::JFIF, Colour::Rgb));
    let chroma = |index, x: u32, y: u32| {
        let part = layout.component(index).unwrap();
        let taps = |at: u32, side: u32| {
            let next = if at % 2 == 1 { (at / 2 + 1).min(side - 1) } else { (at / 2).saturating_sub(1) };
            [(at as usize / 2, 1.0 - blend), (next as usize, blend)]
        };
        let row = |y: usize| -> f64 {
            let sample = |&(x, weight): &(usize, f64)| weight * f64::from(samples[part.offset + y * part.stride + x]);
            taps(x, part.size.width).iter().map(sample).sum()
        };
        taps(y, part.size.height).iter().map(|&(y, weight)| weight * row(y)).sum()
    };
    let pixel = |index: u32| {
        let (x, y) = (index % size.width, index / size.width);
        colour
            .apply([samples[index as usize].into(), chroma(1, x, y), chroma(2, x, y)])
            .map(|value| value.round() as u8)
    };
    (0..size.width * size.height).flat_map(pixel).collect()
}

pub fn every_format_and_colour_matches_the_reference(backend: &mut dyn Backend) {
    let colours = [Matrix::Bt601, Matrix::Bt709]
        .map(|matrix| [Range::Full, Range::Limited].map(|range| Colour::Ycc(matrix, range)));
    let (even, odd) = (Size::new(96, 80), Size::new(97, 81));
    for format in PixelFormat::ALL {
        let colours = if format == PixelFormat::Rgb { &[Colour::Rgb] } else { colours.as_flattened() };
        for (turn, &colour) in colours.iter().enumerate() {
            let layouts = [Layout::packed(format, odd), Layout::aligned(format, even), misaligned_layout(format, odd)];
            for (index, layout) in layouts.into_iter().enumerate() {
                let siting = [Siting::Centre, Siting::Left, Siting::TopLeft][(turn + index) % 3];
                let mut frame = scene(layout.with_colour(colour).with_siting(siting), 1);
                let mapping =
                    view(fisheye(layout.size, 190.0), layout.size, Size::new(75, 53), 80.0, [62.0, -15.0, 10.0]);
                check_each_encoding(backend, &mut frame, mapping);
            }
        }
    }
}

pub fn views_of_any_size_match_the_reference(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::packed(PixelFormat::Yuv420, FRAME), 2);
    for (width, height) in [(1, 1), (2, 2), (1, 40), (16, 16), (17, 17), (33, 9), (31, 47), (4099, 3), (3, 2051)] {
        let size = Size::new(width, height);
        let fov = 70.0 * f64::from(width) / f64::from(width.max(height));
        check_each_encoding(backend, &mut frame, view(fisheye(FRAME, 180.0), FRAME, size, fov, [10.0, 5.0, 20.0]));
    }
}

pub fn nv12_matches_the_reference_in_either_matrix(backend: &mut dyn Backend) {
    let job = |(width, height)| {
        let mapping = view(fisheye(FRAME, 180.0), FRAME, Size::new(width, height), 4.0, [10.0, 5.0, 20.0]);
        Job { mapping, encoding: Encoding::Nv12 }
    };
    check(
        backend,
        &mut scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 2),
        &[(33, 9), (18, 578), (64, 48)].map(job),
    );
}

pub fn frames_of_any_size_match_the_reference(backend: &mut dyn Backend) {
    for format in PixelFormat::ALL {
        for (width, height) in [(1, 1), (2, 2), (1, 7), (7, 1), (3, 3), (5, 4)] {
            let size = Size::new(width, height);
            // The view covers the whole frame, and some black around it.
            let lens = Lens::new(LensModel::Pinhole, [width.into(), height.into()], size.centre());
            let mapping = view(lens, size, Size::new(40, 40), 61.0, [1.0, 1.0, 2.0]);
            check_each_encoding(backend, &mut noise(Layout::packed(format, size), 3), mapping);
        }
    }
}

pub fn rays_past_90_degrees_match_the_reference(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::packed(PixelFormat::Nv12, FRAME), 4);
    for (fov, angles) in [(220.0, [95.0, 0.0, 0.0]), (220.0, [0.0, -100.0, 30.0]), (350.0, [180.0, 1.0, 0.0])] {
        let mapping = view(fisheye(FRAME, fov), FRAME, Size::new(160, 120), 60.0, angles);
        let lit_from_behind = |pixel| mapping.ray(pixel)[2] < 0.0 && mapping.source(pixel).is_some();
        assert!([[80.0, 60.0], [0.0, 0.0]].into_iter().any(lit_from_behind));
        check_each_encoding(backend, &mut frame, mapping);
    }
}

pub fn edges_match_the_reference(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::packed(PixelFormat::Yuyv, FRAME).with_colour(Colour::VIDEO), 5);
    let calibrated = |k| Lens::new(LensModel::KannalaBrandt(k), [150.0, 152.0], [158.3, 123.1]);
    for (lens, angles) in [
        (fisheye(FRAME, 120.0), [0.0; 3]),
        (calibrated([0.0; 4]), [5.0, 3.0, 12.0]),
        (Lens { circle: Some(100.0), ..calibrated([0.0; 4]) }, [20.0, 0.0, 0.0]),
        (calibrated([-0.23462, 0.92107, -2.50476, 1.02045]), [10.0, 0.0, 0.0]),
        (Lens::new(LensModel::Pinhole, [200.0; 2], FRAME.centre()), [50.0, 10.0, 0.0]),
        (fisheye(FRAME, 120.0), [180.0, 0.0, 0.0]),
    ] {
        let mapping = view(lens, FRAME, Size::new(240, 180), 135.0, angles);
        assert!([[0.0, 0.0], [239.0, 0.0]].into_iter().any(|corner| mapping.source(corner).is_none()));
        check_each_encoding(backend, &mut frame, mapping);
    }
}

pub fn random_views_match_the_reference(backend: &mut dyn Backend) {
    let mut random = Rng::with_seed(6);
    for turn in 0..72 {
        let size = Size::new(random.u32(40..300), random.u32(40..300));
        let mut frame = scene(misaligned_layout(PixelFormat::ALL[turn % 8], size), turn as u64);
        let job = Job { mapping: random_mapping(&mut random, size, 120), encoding: ENCODINGS[turn % 3] };
        if job.mapping.lens.back.is_some() && job.encoding == Encoding::Rgb {
            frame = in_gamut(frame);
        }
        check(backend, &mut frame, &[job]);
    }
}

/// Returns jobs that each look in a different direction, and whose sizes repeat.
fn varied_jobs(frame: Size, count: u32) -> Vec<Job> {
    let job = |i: u32| {
        let (size, angles) = (Size::new(40 + i % 4 * 9, 30 + i % 2), [f64::from(i) * 3.0 - 50.0, 10.0, 0.0]);
        Job { mapping: view(fisheye(frame, 190.0), frame, size, 50.0, angles), encoding: ENCODINGS[i as usize % 3] }
    };
    (0..count).map(job).collect()
}

pub fn many_jobs_come_back_in_order(backend: &mut dyn Backend) {
    let mut frame = scene(Layout::aligned(PixelFormat::Yuv420, FRAME), 7);
    let before = frame.buffer.to_vec();
    check(backend, &mut frame, &varied_jobs(FRAME, 41));
    assert!(*frame.buffer == *before, "the frame has changed");
}

pub fn jobs_and_frames_may_change_between_calls(backend: &mut dyn Backend) {
    let mut random = Rng::with_seed(8);
    // Each picture is checked just before it is dropped, which catches a backend that reuses its buffer too soon.
    let mut held = VecDeque::new();
    for turn in 0..30 {
        let size = [FRAME, Size::new(101, 77), Size::new(200, 260)][turn / 4 % 3];
        let layout = Layout::aligned(PixelFormat::ALL[turn / 3 % 8], size);
        let mut frame = scene(layout, turn as u64);
        if turn % 2 == 0 {
            let pool = Pool::new(backend.allocator(), 1);
            let mut buffer = pool.take(layout.byte_len(), Duration::ZERO).unwrap().unwrap();
            buffer[..layout.byte_len()].copy_from_slice(&frame.buffer);
            frame = Frame::new(layout, buffer);
        }
        let mut jobs = varied_jobs(size, 7);
        random.shuffle(&mut jobs);
        jobs.truncate(random.usize(..=7));
        held.push_back((render(backend, &mut frame, &jobs), frame, jobs));
        if held.len() == PICTURES_IN_FLIGHT {
            let (pictures, frame, jobs) = held.pop_front().unwrap();
            pictures.iter().zip(&jobs).for_each(|(picture, job)| compare(picture, &frame, job, &backend.describe()));
        }
    }
}

/// Returns a frame of noise, and the view that copies it pixel for pixel. That is the worst case for a JPEG's length.
fn noise_view() -> (Frame, Mapping) {
    let size = Size::new(400, 208);
    let lens = Lens::new(LensModel::Pinhole, [200.0; 2], size.centre());
    (noise(Layout::packed(PixelFormat::Yuv420, size), 9), view(lens, size, size, 90.0, [0.0; 3]))
}

pub fn noise_at_quality_100_is_whole(backend: &mut dyn Backend) {
    let (mut frame, mapping) = noise_view();
    let job = Job { mapping, encoding: BEST_JPEG };
    let picture = render(backend, &mut frame, &[job]).remove(0);
    assert!(picture.bytes().len() > frame.layout.byte_len(), "noise does not compress");
    compare(&picture, &frame, &job, &backend.describe());
}
