//! Checks the CPU backend against the reference renderer, at every SIMD level.

use fastrand::Rng;

use super::exact::ExactTile;
use super::patch::{TILE, offsets};
use super::shares::TileShares;
use super::source::SourceFrame;
use super::tile::Tile;
use super::tiles::TileMap;
use super::*;
use crate::base::simd::Portable;
use crate::media::frame::{Colour, Layout, PixelFormat, Size};
use crate::media::jpeg::encode::Mcu;
use crate::optics::geometry::{Lens, LensModel, Mapping, Rotation};
use crate::testing::conformance::{allowance, conformance_tests, fisheye, render, view};
use crate::testing::lenses::random_mapping;
use crate::testing::pictures::{noise, psnr, scene};
use crate::testing::{reference, scaled_rounds};

const UHD: Size = Size::new(3840, 2160);
const FULL_HD: Size = Size::new(1920, 1080);

fn backends() -> impl Iterator<Item = CpuBackend> {
    Level::available().into_iter().map(|level| CpuBackend::with_level(level).unwrap())
}

conformance_tests!(backends());
conformance_tests!(
    backends();
    a_map_of_positions_or_rays_gives_the_view_that_it_describes,
    a_colour_formula_matches_the_reference,
    loops_give_each_pixel_its_own_result,
    an_endless_loop_fails_its_picture_and_is_named,
    slow_loops_end_at_the_time_limit_or_on_request,
    formulas_come_after_the_masks_and_before_the_label,
    levels_and_stats_come_between_a_map_and_a_colour
);

/// Checks every pixel's position and share against the geometry, and counts the unseen, smooth, exact, cached and partial
/// tiles.
fn check_positions(mapping: &Mapping) -> [usize; 5] {
    let (width, height) = (mapping.size.width as usize, mapping.size.height as usize);
    let (map, whole) = (TileMap::new(mapping).unwrap(), [offsets(TILE); 2]);
    let mut counts = [0; 5];
    for (index, lens) in map.lenses().enumerate() {
        for (left, top) in
            (0..height).step_by(TILE).flat_map(|top| (0..width).step_by(TILE).map(move |left| (left, top)))
        {
            let (mut at, mut slack) = (ExactTile::default(), 1.0);
            let mut fill = |patch: &patch::Patch| {
                patch.fill(Portable, &whole[0], &whole[1], &mut at.pixels);
                slack = mapping.sampling.slack(patch.slopes());
            };
            let kind = match &map.row(index, top / TILE)[left / TILE] {
                Tile::Unseen => 0,
                Tile::Smooth(patch) | Tile::Plain(patch) => {
                    fill(patch);
                    at.shares = TileShares { pixels: [[1.0; TILE]; TILE], ..TileShares::NONE };
                    1
                }
                Tile::Exact => {
                    at.trace(lens, [left, top], map.depth);
                    2
                }
                Tile::Cached(index) => {
                    at = map.cached(*index).clone();
                    3
                }
                Tile::Partial(index) => {
                    fill(&map.partial(*index).position);
                    map.partial(*index).shares(Portable, lens, &whole, &mut at.shares.pixels);
                    4
                }
            };
            counts[kind] += 1;
            for (x, y) in (0..TILE.min(height - top)).flat_map(|y| (0..TILE.min(width - left)).map(move |x| (x, y))) {
                let (ours, share) =
                    ([at.pixels.x[y][x], at.pixels.y[y][x]].map(f64::from), f64::from(at.shares.pixels[y][x]));
                let pixel = [(left + x) as f64, (top + y) as f64];
                let is_right_at = |nudge: [f64; 2]| {
                    let exact = lens.source([pixel[0] + nudge[0], pixel[1] + nudge[1]]);
                    (exact.map_or(0.0, |(_, share)| share) - share).abs() < 0.01
                };
                // Only a patch may move an edge, and by no more than it may move a position.
                let nudges = [[0.0; 2], [0.05, 0.0], [-0.05, 0.0], [0.0, 0.05], [0.0, -0.05]];
                let has_its_share = nudges[..if kind == 4 { 5 } else { 1 }].iter().copied().any(is_right_at);
                let is_near =
                    |(exact, _): ([f64; 2], f64)| (ours[0] - exact[0]).hypot(ours[1] - exact[1]) <= 0.05 * slack;
                let exact = lens.source(pixel);
                assert!(
                    has_its_share && (share == 0.0 || exact.is_none_or(is_near)),
                    "{ours:?} and {share}, not {exact:?}, at {pixel:?} of {lens:?}"
                );
            }
        }
    }
    counts
}

#[test]
fn positions_and_edges_are_within_a_twentieth_of_a_pixel() {
    let mut random = Rng::with_seed(1);
    let mut counts = [0; 5];
    let turns = scaled_rounds(300) as usize;
    for turn in 0..turns {
        let frame = [Size::new(320, 240), FULL_HD, UHD, Size::new(32_768, 8192)][turn % 4];
        let found = check_positions(&random_mapping(&mut random, frame, 400));
        counts = std::array::from_fn(|kind| counts[kind] + found[kind]);
    }
    assert!([0, 1, 3, 4].iter().all(|&kind| counts[kind] > turns), "{counts:?}");
}

#[test]
fn a_limit_that_falls_between_the_nodes_is_found() {
    let (frame, size) = (Size::new(400, 400), Size::new(96, 96));
    let mut random = Rng::with_seed(2);
    for _ in 0..40 {
        let [yaw, pitch] = [random.f64(), random.f64()].map(|part| 20.0 * part - 10.0);
        // The lenses see a tiny spot, limited by angle or by an image circle, or all but a tiny spot straight behind.
        let speck = Lens { max_angle: 0.02, ..fisheye(frame, 180.0) };
        check_positions(&view(speck, frame, size, 60.0, [yaw, pitch, 0.0]));
        check_positions(&view(
            Lens { circle: Some(2.0), ..fisheye(frame, 180.0) },
            frame,
            size,
            60.0,
            [yaw, pitch, 0.0],
        ));
        check_positions(&view(fisheye(frame, 358.0), frame, size, 60.0, [180.0 + yaw, pitch, 0.0]));
    }
}

#[test]
fn no_ordinary_view_needs_exact_geometry() {
    let counts = |lens, yaw| check_positions(&view(lens, UHD, FULL_HD, 90.0, [yaw, 0.0, 0.0]));
    assert_eq!(counts(fisheye(UHD, 190.0), 30.0), [0, 120 * 68, 0, 0, 0]);
    let [unseen, smooth, exact, cached, partial] = counts(fisheye(UHD, 190.0), 80.0);
    assert!(unseen > 1000 && smooth > 4000 && exact + cached == 0 && partial < 200, "{unseen} {smooth} {partial}");
    assert_eq!(counts(crate::testing::lenses::dual(UHD, 200.0), 90.0)[2..4], [0, 0]);
}

#[test]
fn a_view_wants_the_pyramid_only_where_it_shrinks_the_frame() {
    let wanted = |size| TileMap::new(&view(fisheye(UHD, 120.0), UHD, size, 40.0, [30.0, 0.0, 0.0])).unwrap().wanted;
    assert_eq!([FULL_HD, Size::new(160, 90), Size::new(80, 45)].map(|size| wanted(size).depth), [0, 1, 2]);
    let small = wanted(Size::new(160, 90));
    assert_eq!([2460.0, 1800.0].map(|x| small.includes(1, [[x, 1080.0]; 2])), [true, false]);
}

#[test]
fn exact_tiles_past_those_that_are_kept_are_drawn_too() {
    // A few columns span a very wide frame, so that no patch is close enough.
    let (frame_size, size) = (Size::new(32_768, 8), Size::new(64, 6000));
    let lens = Lens::new(LensModel::EQUIDISTANT, [9000.0, 4.0], frame_size.centre());
    let mut mapping = view(lens, frame_size, size, 90.0, [5.0, 0.0, 0.0]);
    mapping.projection.focal[1] = 4000.0;
    let job = Job { mapping, encoding: Encoding::Yuv420 };
    assert!(check_positions(&job.mapping)[2] > 100);
    let mut frame = scene(Layout::packed(PixelFormat::Yuv420, frame_size), 3);
    let picture = render(&mut CpuBackend::new().unwrap(), &mut frame, &[job]).remove(0);
    let decibels = psnr(picture.bytes(), &reference::render(&frame, &job));
    assert!(decibels > 52.0, "{decibels} dB");
}

#[test]
fn no_sample_is_more_than_three_levels_from_the_reference() {
    let mut random = Rng::with_seed(4);
    let (size, mut backends) = (Size::new(301, 255), backends().collect::<Vec<_>>());
    for format in PixelFormat::ALL {
        let mut frame = scene(Layout::packed(format, size), 4);
        for encoding in [Encoding::Yuv420, Encoding::Rgb].repeat(3) {
            let job = Job { mapping: random_mapping(&mut random, size, 200), encoding };
            let expected = reference::render(&frame, &job);
            for backend in &mut backends {
                let picture = render(backend, &mut frame, &[job]).remove(0);
                let worst = picture.bytes().iter().zip(&expected).map(|(a, b)| a.abs_diff(*b)).max();
                assert!(
                    worst <= Some(3 + allowance(&job.mapping)) && psnr(picture.bytes(), &expected) > 55.0,
                    "{worst:?} for {job:?}"
                );
            }
        }
    }
}

#[test]
fn windows_draw_a_turned_view_to_within_two_levels_on_noise() {
    let (frame_size, size, mut random) = (Size::new(402, 330), Size::new(171, 139), Rng::with_seed(6));
    let formats = [PixelFormat::Yuv420, PixelFormat::Yuv422, PixelFormat::Nv12, PixelFormat::Yuyv, PixelFormat::Uyvy];
    let mut backends: Vec<_> = backends().collect();
    for (format, colour) in formats.into_iter().flat_map(|format| [(format, Colour::JFIF), (format, Colour::VIDEO)]) {
        let mut frame = noise(Layout::packed(format, frame_size).with_colour(colour), 7);
        for scale in [0.3, 1.0, 1.3, 1.49] {
            // The patches of a pinhole's picture are exact, so any difference is the sampler's.
            let mut mapping = Mapping::whole_frame(frame_size, size);
            mapping.projection.focal = mapping.lens.focal.map(|focal| focal / scale);
            mapping.rotation = Rotation::from_degrees(0.0, 0.0, 360.0 * random.f64());
            let (job, map) = (Job { mapping, encoding: Encoding::Yuv420 }, TileMap::new(&mapping).unwrap());
            let expected = reference::render(&frame, &job);
            for backend in &mut backends {
                let picture = render(backend, &mut frame, &[job]).remove(0);
                let worst = picture.bytes().iter().zip(&expected).map(|(a, b)| a.abs_diff(*b)).max();
                assert!(worst <= Some(2) && psnr(picture.bytes(), &expected) > 53.0, "{worst:?} for {job:?}");
            }
            let planes = SourceFrame::new(&frame, Colour::VIDEO).unwrap().planes.unwrap();
            let (mut window_sampler, mut mcu) = (window::WindowSampler::new(TILE), Mcu::flat([0; 3]));
            let patches = map.row(0, 4).iter().filter_map(Tile::patch);
            let drawn = patches.filter(|patch| window_sampler.draw(Portable, &planes, patch, &mut mcu)).count();
            assert!(scale > 1.3 || drawn == 11, "{drawn} windows for {job:?}");
        }
    }
}

#[test]
fn a_view_that_moves_is_never_drawn_from_an_old_map_and_reuses_its_buffer() {
    let size = Size::new(200, 200);
    let (mut backend, mut frame) = (CpuBackend::new().unwrap(), scene(Layout::packed(PixelFormat::Grey, size), 5));
    let mut addresses = std::collections::HashSet::new();
    for step in 0..200 {
        let mapping = view(fisheye(size, 180.0), size, Size::new(48, 32), 60.0, [f64::from(step), 0.0, 0.0]);
        let job = Job { mapping, encoding: Encoding::Yuv420 };
        let picture = render(&mut backend, &mut frame, &[job]).remove(0);
        assert!(psnr(picture.bytes(), &reference::render(&frame, &job)) > 55.0);
        addresses.insert(picture.bytes().as_ptr());
    }
    assert_eq!(addresses.len(), 1);
}

#[test]
fn a_view_that_cannot_get_its_memory_fails_and_leaves_the_others_as_they_were() {
    let size = Size::new(200, 200);
    let (mut backend, mut frame) = (CpuBackend::new().unwrap(), scene(Layout::packed(PixelFormat::Yuv420, size), 5));
    let small = view(fisheye(size, 180.0), size, Size::new(48, 32), 60.0, [0.0; 3]);
    // No address space holds a view of this size.
    let huge = Mapping { size: Size::new(1 << 28, 1 << 28), ..small };
    let levels = Effects { levels: Some([0; 256]), ..Effects::default() };
    for encoding in [Encoding::Jpeg { quality: 85 }, Encoding::Yuv420, Encoding::Nv12, Encoding::Rgb] {
        let [good, bad] = [small, huge].map(|mapping| Job { mapping, encoding });
        let before = render(&mut backend, &mut frame, &[good]).remove(0);
        let errors = [
            backend.render(&mut frame, &[bad], &mut Vec::new()).err(),
            backend.render_with_effects(&mut frame, &bad, &levels).err(),
            backend.collect_stats(&mut frame, &huge, None, &mut MotionState::default(), Decay::RESET).err(),
        ];
        for error in errors {
            assert!(error.unwrap().to_string().contains("out of memory"));
        }
        assert_eq!(render(&mut backend, &mut frame, &[good])[0].bytes(), before.bytes());
        backend.release_spare_memory();
        assert_eq!(render(&mut backend, &mut frame, &[good])[0].bytes(), before.bytes());
    }
}

#[test]
fn a_buffer_that_is_too_short_is_an_error() {
    let size = Size::new(8, 8);
    for format in PixelFormat::ALL {
        let layout = Layout::packed(format, size);
        let mut frame = Frame::new(layout, vec![0; layout.byte_len() - 1].into());
        let job = Job { mapping: view(fisheye(size, 180.0), size, size, 90.0, [0.0; 3]), encoding: Encoding::Rgb };
        let error = CpuBackend::new().unwrap().render(&mut frame, &[job], &mut Vec::new()).unwrap_err();
        assert!(error.to_string().contains(&format!("needs {} bytes", layout.byte_len())), "{error}");
    }
}
