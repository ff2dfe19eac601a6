//! The checks that both backends' dewarping of interleaved pictures must pass.

use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;

use super::lenses::{dual, equirect, random_mapping, uneven_dual};
use super::pictures::scene;
use super::{reference, scaled_rounds};
use crate::backend::Job;
use crate::backend::raster::{Interpolation, Raster, RasterLayout, with_sample_type};
use crate::base::scalar::ScalarType;
use crate::media::frame::{Frame, Layout, PixelFormat, Size};
use crate::media::picture::Encoding;
use crate::optics::geometry::{Lens, LensModel, Mapping, Projection, Rotation, Sampling, Shape, SingleLens};

/// Fills the last argument with a view of the picture before it.
pub type Dewarp<'a> = &'a mut dyn FnMut(&Mapping, Interpolation, Raster, &mut [u8]);

/// Declares one test for each check. Each runs on all the closures that the expression yields, which may be none.
macro_rules! raster_tests {
    ($backends:expr) => {
        $crate::testing::rasters::raster_tests!(
            $backends;
            random_pictures_match_the_reference,
            shrunk_pictures_match_the_reference,
            seams_match_the_reference,
            nearest_copies_the_nearest_pixel,
            flat_pictures_stay_flat_at_the_ends_of_their_range
        );
    };
    ($backends:expr; $($check:ident),+) => {$(
        #[test]
        fn $check() {
            for mut backend in $backends {
                $crate::testing::rasters::$check(&mut backend);
            }
        }
    )+};
}
pub(crate) use raster_tests;

/// Each type, and the factor by which bytes are stretched over much of its range.
const TYPES: [(ScalarType, f64); 10] = [
    (ScalarType::U8, 1.0),
    (ScalarType::I8, -0.5),
    (ScalarType::U16, 257.0),
    (ScalarType::I16, -128.0),
    (ScalarType::U32, 1.6e7),
    (ScalarType::I32, -8e6),
    (ScalarType::U64, 7e16),
    (ScalarType::I64, -3e16),
    (ScalarType::F32, -1e-3),
    (ScalarType::F64, 1e100),
];

/// Dewarps `value(x, y, channel)` as samples of a type, in a random layout.
#[allow(clippy::unnecessary_cast, reason = "the casts serve every type")]
fn dewarped(
    (dewarp, random): (Dewarp, &mut Rng),
    (mapping, interpolation): (&Mapping, Interpolation),
    (sample, channels): (ScalarType, usize),
    value: impl Fn(u32, u32, usize) -> f64,
) -> Vec<f64> {
    let (size, count) = (mapping.frame_size, channels as isize);
    let (width, height) = (size.width as isize, size.height as isize);
    let strides = match random.u8(..10) {
        0 => [count, count * width + 5, -1],
        1 => [count + 1, -(count + 1) * width, 1],
        2 => [1, width, width * height],
        3 => [-count, count * width, 1],
        _ => [count, count * width, 1],
    };
    let layout = RasterLayout::new(size, channels, strides).unwrap();
    with_sample_type!(sample, |T| {
        let (mut picture, mut out) = (vec![T::MAX; layout.span()], vec![77 as T; mapping.size.pixels() * channels]);
        for index in 0..size.pixels() * channels {
            let (x, y) = ((index / channels) as u32 % size.width, (index / channels) as u32 / size.width);
            picture[layout.index([x as i32, y as i32], index % channels)] = value(x, y, index % channels) as T;
        }
        dewarp(
            mapping,
            interpolation,
            Raster { bytes: cast_slice(&picture), sample, layout },
            cast_slice_mut(&mut out),
        );
        out.into_iter().map(|sample| sample as f64).collect()
    })
}

/// Compares pictures of several types and channels with the reference's view of an RGB frame.
fn assert_matches(dewarp: Dewarp, random: &mut Rng, mapping: &Mapping) {
    let frame: Frame = scene(Layout::packed(PixelFormat::Rgb, mapping.frame_size), random.u64(..));
    let expected = reference::render(&frame, &Job { mapping: *mapping, encoding: Encoding::Rgb });
    let formats = [(TYPES[0], 1), (TYPES[0], random.usize(2..=4)), (TYPES[random.usize(..10)], random.usize(1..=6))];
    for ((sample, factor), channels) in formats {
        let byte = |x, y, channel: usize| frame.buffer[3 * (y * mapping.frame_size.width + x) as usize + channel % 3];
        let value = |x, y, channel| f64::from(byte(x, y, channel)) * factor;
        let found = dewarped((dewarp, random), (mapping, Interpolation::Filtered), (sample, channels), value);
        let error = |(index, found): (usize, &f64)| {
            (found / factor).clamp(0.0, 255.0) - f64::from(expected[index / channels * 3 + index % channels % 3])
        };
        let (errors, slack): (Vec<_>, _) =
            (found.iter().enumerate().map(error).collect(), f64::from(u8::from(sample == ScalarType::I8)));
        // The geometry is in f32, which now and then puts a pixel on the other side of an edge.
        let wrong = errors.iter().filter(|error| error.is_nan() || error.abs() > 2.0 + 2.0 * slack).count();
        let bias = errors.iter().filter(|error| error.abs() < 5.0).sum::<f64>() / (errors.len() + 50) as f64;
        let about = format!("{wrong} wrong, bias {bias}, {channels} of {sample:?}, {mapping:?}");
        assert!(wrong <= channels + errors.len() / 1000 && bias.abs() < 0.2 + slack, "{about}");
    }
}

fn fisheye(frame: Size) -> Lens {
    Lens::ideal(LensModel::EQUIDISTANT, 190f64.to_radians(), frame.centre(), f64::from(frame.height) / 2.0)
}

fn view(lens: Lens, frame: Size, size: Size, (shape, fov): (Shape, f64), [yaw, pitch]: [f64; 2]) -> Mapping {
    let projection = Projection::new(shape, size, fov.to_radians());
    Mapping::new(size, projection, Rotation::from_degrees(yaw, pitch, 17.0), lens, frame)
}

pub fn random_pictures_match_the_reference(dewarp: Dewarp) {
    let mut random = Rng::with_seed(1);
    for round in 0..scaled_rounds(60) {
        let longest = if round % 8 == 7 { 3 } else { 150 };
        let frame = Size::new(random.u32(1..=longest), random.u32(1..=longest));
        let mapping = random_mapping(&mut random, frame, 90);
        assert_matches(dewarp, &mut random, &mapping);
    }
    let frame = Size::new(161, 121);
    for bicubic in [false, true] {
        let mapping = view(fisheye(frame), frame, Size::new(200, 70), (Shape::Flat, 80.0), [60.0, 10.0]);
        assert_matches(dewarp, &mut random, &Mapping { sampling: Sampling { bicubic, antialias: true }, ..mapping });
    }
}

pub fn shrunk_pictures_match_the_reference(dewarp: Dewarp) {
    let (mut random, frame, size) = (Rng::with_seed(2), Size::new(701, 531), Size::new(70, 40));
    for scale in [1.6, 2.7, 4.0, 7.5].into_iter().take(scaled_rounds(16) as usize) {
        let lens = Lens::new(LensModel::Pinhole, [2000.0; 2], frame.centre());
        let fov = 2.0 * (35.0 * scale / 2000f64).atan().to_degrees();
        assert_matches(dewarp, &mut random, &view(lens, frame, size, (Shape::Flat, fov), [3.0, -2.0]));
    }
    assert_matches(dewarp, &mut random, &Mapping::whole_frame(frame, Size::new(100, 30)));
}

pub fn seams_match_the_reference(dewarp: Dewarp) {
    let (mut random, frame, size) = (Rng::with_seed(3), Size::new(240, 120), Size::new(150, 70));
    for (lens, yaw) in [(equirect(frame), 180.0), (dual(frame, 195.0), 90.0), (uneven_dual(frame, 200.0, 0.8), -120.0)]
    {
        assert_matches(dewarp, &mut random, &view(lens, frame, size, (Shape::Flat, 100.0), [yaw, 20.0]));
    }
}

pub fn nearest_copies_the_nearest_pixel(dewarp: Dewarp) {
    let (mut random, frame) = (Rng::with_seed(4), Size::new(120, 60));
    for (sample, lens) in
        TYPES.map(|pair| pair.0).into_iter().zip([fisheye(frame), uneven_dual(frame, 200.0, 0.8)].iter().cycle())
    {
        let mapping = view(*lens, frame, Size::new(50, 37), (Shape::Sphere, 290.0), [40.0, 5.0]);
        let place = |x: u32, y: u32, channel: usize| f64::from([x, y][channel] + 1);
        let found = dewarped((dewarp, &mut random), (&mapping, Interpolation::Nearest), (sample, 2), place);
        let (lenses, mut wrong): (Vec<_>, _) = (SingleLens::each(&mapping).collect(), 0);
        for (index, found) in found.chunks(2).enumerate() {
            let sources = lenses.iter().filter_map(|lens| lens.source([index % 50, index / 50].map(|at| at as f64)));
            let expected = sources.rev().find(|source| source.1 >= 0.5).map_or([-1.0; 2], |source| source.0);
            assert!(found.iter().all(|at| at.fract() == 0.0));
            wrong += usize::from((0..2).any(|axis| (found[axis] - 1.0 - expected[axis]).abs() > 0.53));
        }
        assert!(wrong <= 1, "{wrong} wrong in {sample:?}");
    }
}

pub fn flat_pictures_stay_flat_at_the_ends_of_their_range(dewarp: Dewarp) {
    let (mut random, frame) = (Rng::with_seed(5), Size::new(150, 150));
    let ends = [255.0, -128.0, 65535.0, 32767.0, 4_294_967_295.0, -2_147_483_648.0, 2f64.powi(64), -(2f64.powi(63))];
    for ((sample, _), end) in TYPES.into_iter().zip(ends.into_iter().chain([f64::from(-1.7e30f32), 0.1])) {
        for (side, bicubic) in [(7, false), (36, false), (100, true)] {
            let mapping = view(fisheye(frame), frame, Size::new(side, side), (Shape::Flat, 90.0), [10.0, 10.0]);
            let mapping = Mapping { sampling: Sampling { bicubic, antialias: true }, ..mapping };
            let found =
                dewarped((dewarp, &mut random), (&mapping, Interpolation::Filtered), (sample, 1), |_, _, _| end);
            assert!(found.iter().all(|found| *found == end), "{sample:?} at {side}");
        }
    }
}
