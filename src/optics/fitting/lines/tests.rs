//! Fits lenses to made-up rooms and to real photos, and compares them with the truth.

use std::f64::consts::TAU;

use super::rooms::PanelledRoom;
use super::*;
use crate::base::error::ErrorKind;
use crate::media::frame::Size;
use crate::optics::calibration::{LensSpec, inline_spec};
use crate::optics::geometry::points::distance;
use crate::optics::geometry::rays::angle_between;
use crate::optics::geometry::{Distortion, MAX_OCAM_TERMS, Rotation, ray_at};
use crate::testing::outside;

const SIZE: [usize; 2] = [480, 360];
const CIRCULAR: &str = "kb,fx=108,fy=115,cx=246,cy=176,k1=-0.03,limit=97";
const FULL_FRAME: &str = "kb,fx=190,fy=190,cx=232,cy=186,k1=0.03";

fn lens(spec: &str) -> Lens {
    LensSpec::parse(spec).unwrap().resolve(Size::new(SIZE[0] as u32, SIZE[1] as u32)).unwrap().lens
}

/// Returns a room's picture, through a lens that is turned by a yaw, a pitch and a roll.
fn photo(lens: &Lens, seed: u64, [yaw, pitch, roll]: [f64; 3], tiles: Option<[f64; 2]>) -> GreyImage {
    // `Lens::unproject` is slow, so its rays are tabled by the square of the radius on the image plane.
    let step = (400.0 / lens.focal[0]).powi(2) / 4000.0;
    let depth = |index: u32| {
        let radius = (step * f64::from(index)).sqrt().max(1e-6);
        lens.model.unproject([radius, 0.0], lens.max_angle).map(|[x, _, z]| radius * z / x)
    };
    let depths: Vec<f64> = (0..4000).map_while(depth).collect();
    let ray = |pixel: Point| {
        let [x, y] = [0, 1].map(|axis| (pixel[axis] - lens.centre[axis]) / lens.focal[axis]);
        let at = (x * x + y * y) / step;
        let pair = depths.get(at as usize..at as usize + 2)?;
        Some([x, y, pair[0] + at.fract() * (pair[1] - pair[0])])
    };
    let room = PanelledRoom { seed, rotation: Rotation::from_degrees(yaw, pitch, roll).0, tiles };
    GreyImage { width: SIZE[0], height: SIZE[1], values: room.draw(SIZE, &ray) }
}

/// Returns the worst angle in degrees between two lenses' rays for one pixel of the picture, out to the stated field.
fn error(truth: &Lens, fitted: &Lens, picture: &GreyImage) -> f64 {
    let fitted = Lens { max_angle: fitted.model.valid_angle(), ..*fitted };
    let angles = (0..=26).map(|ring| (STATED_FIELD * f64::from(ring) / 26.0).to_radians());
    let rays = angles.flat_map(|angle| (0..48).map(move |turn| ray_at(angle, TAU * f64::from(turn) / 48.0)));
    let seen = rays.filter_map(|ray| truth.project(ray).filter(|&at| picture.sample(at).is_some()).map(|at| (ray, at)));
    seen.map(|(ray, at)| fitted.unproject(at).map_or(180.0, |other| angle_between(ray, other).to_degrees()))
        .fold(0.0, f64::max)
}

/// Fits the pictures, and checks that the error is within both a limit and the reported uncertainty.
#[track_caller]
fn assert_fits(truth: &Lens, pictures: &[GreyImage], options: &LineOptions, limit: f64) -> LineFit {
    let fit = fit_lines(pictures, options).unwrap();
    let (error, spec) = (error(truth, &fit.lens, &pictures[0]), inline_spec(&fit.lens));
    assert!(
        error < limit.min(fit.uncertainty),
        "{spec} is {error}° off, and claims {}°: {:?}",
        fit.uncertainty,
        fit.notes
    );
    fit
}

/// Draws three dark bands along great circles, which are too few to fit a lens by themselves.
fn three_bands(lens: &Lens) -> (GreyImage, Vec<Vec<Point>>) {
    let turns = [[0.0, 35.0, 10.0], [0.0, -40.0, -25.0], [38.0, 0.0, 80.0]];
    let turns = turns.map(|[yaw, pitch, roll]| Rotation::from_degrees(yaw, pitch, roll));
    let picture = GreyImage::from_fn(SIZE[0], SIZE[1], |x, y| {
        let [x, y] = [(x as f64 - lens.centre[0]) / lens.focal[0], (y as f64 - lens.centre[1]) / lens.focal[1]];
        let ray = ray_at(x.hypot(y), y.atan2(x));
        (125.0 + turns.iter().map(|turn| 35.0 * (200.0 * turn.inverse().apply(ray)[1]).tanh()).sum::<f64>()) as f32
    });
    let mut random = fastrand::Rng::with_seed(1);
    let mut stroke = |turn: &Rotation| {
        let points = (-3..=3).map(|step| lens.project_unclipped(turn.apply(ray_at(0.25 * f64::from(step), 0.0))));
        points.map(|point| point.map(|value| value + 6.0 * random.f64() - 3.0)).collect()
    };
    (picture, turns.iter().map(&mut stroke).collect())
}

#[test]
fn a_room_gives_a_circular_lens_with_oblong_pixels_and_the_camera_s_tilt() {
    let truth = lens(CIRCULAR);
    let picture = photo(&truth, 1, [25.0, -20.0, 4.0], None);
    let fit = assert_fits(&truth, std::slice::from_ref(&picture), &LineOptions::default(), 0.5);
    assert!(fit.uncertainty < 1.5 && fit.scale == ScaleSource::RightAngles, "{fit:?}");
    assert!((fit.lens.max_angle.to_degrees() - 97.0).abs() < 2.0, "{:?}", fit.lens);
    let down = Rotation::from_degrees(25.0, -20.0, 4.0).0[1];
    for found in [fit.down, fit.likeliest_down()] {
        assert!(angle_between(found.unwrap(), down).to_degrees() < 0.5, "{found:?}");
    }
    assert_eq!(fit_lines(&[picture], &LineOptions::default()).unwrap().lens, fit.lens);
}

#[test]
fn two_pictures_from_a_ceiling_give_a_lens_that_fills_the_frame() {
    let truth = lens(FULL_FRAME);
    let pictures = [photo(&truth, 2, [0.0, -84.0, 30.0], None), photo(&truth, 3, [40.0, -50.0, 0.0], None)];
    let fit = assert_fits(&truth, &pictures, &LineOptions::default(), 0.5);
    assert!(fit.lens.unproject([479.0, 0.0]).is_some() && fit.edge_count > fit.edges.len());
    assert!(angle_between(fit.likeliest_down().unwrap(), Rotation::from_degrees(0.0, -84.0, 30.0).0[1]) < 0.01);
}

#[test]
fn more_frames_of_one_view_make_the_fit_no_surer() {
    let picture = photo(&lens(FULL_FRAME), 2, [20.0, -30.0, 0.0], None);
    let dimmed = |gain: f32| GreyImage { values: picture.values.iter().map(|value| gain * value).collect(), ..picture };
    let [one, three] = [&[1.0][..], &[0.9, 1.0, 1.1]].map(|gains| {
        fit_lines(&Vec::from_iter(gains.iter().map(|&gain| dimmed(gain))), &LineOptions::default()).unwrap()
    });
    assert!(
        (one.uncertainty - three.uncertainty).abs() < 0.15 && three.notes[0].contains("leaves 1 of 3"),
        "{three:?}"
    );
}

#[test]
fn square_tiles_give_the_scale_to_a_camera_that_faces_a_wall_and_oblong_ones_do_not_mislead() {
    let truth = lens("equisolid,fx=125,fy=125,cx=240,cy=180,limit=92");
    let fit =
        |tiles, limit| assert_fits(&truth, &[photo(&truth, 4, [0.0; 3], Some(tiles))], &LineOptions::default(), limit);
    assert_eq!(
        [fit([0.6, 0.6], 0.7).scale, fit([0.6, 0.8], 3.0).scale],
        [ScaleSource::RightAngles, ScaleSource::UsualLens]
    );
}

#[test]
fn a_stated_field_of_view_gives_the_scale_unless_the_edges_refute_it() {
    let truth = lens("stereographic,fov=190,radius=176");
    let stated = |fov| LineOptions { fov: Some(fov), ..LineOptions::default() };
    let fit = assert_fits(&truth, &[photo(&truth, 5, [0.0; 3], None)], &stated(190.0), 4.0);
    assert!(fit.notes.concat().contains("adds little"), "{:?}", fit.notes);
    let truth = lens("kb,fx=250,fy=250,k1=0.08");
    let fit = assert_fits(&truth, &[photo(&truth, 5, [0.0; 3], None)], &stated(103.2), 1.0);
    assert_eq!(fit.scale, ScaleSource::StatedFov);
    let fit = assert_fits(&truth, &[photo(&truth, 5, [35.0, -20.0, 0.0], None)], &stated(160.0), 1.0);
    assert!(fit.notes.concat().contains("the stated 160° is not used"), "{:?}", fit.notes);
}

#[test]
fn a_rectilinear_photo_stays_rectilinear() {
    let truth = lens("pinhole,fov=80");
    let fit = assert_fits(&truth, &[photo(&truth, 6, [35.0, -15.0, 0.0], None)], &LineOptions::default(), 1.0);
    assert!((fit.lens.model.radius(0.7, 0.0) / 0.7f64.tan() - 1.0).abs() < 0.01, "{:?}", fit.lens);
}

#[test]
fn an_ordinary_lens_that_faces_a_wall_needs_its_field_of_view() {
    let truth = lens("pinhole,fov=60");
    let pictures = [photo(&truth, 6, [0.0, 0.0, 10.0], None)];
    assert!(fit_lines(&pictures, &LineOptions::default()).unwrap_err().to_string().contains("--fov"));
    assert_fits(&truth, &pictures, &LineOptions { fov: Some(60.0), ..LineOptions::default() }, 3.0);
}

#[test]
fn black_bars_and_masks_are_no_edges_of_the_scene() {
    let truth = lens(FULL_FRAME);
    let room = photo(&truth, 7, [30.0, -10.0, 0.0], None);
    let is_black = |x, y| !(30..330).contains(&y) || (60..220).contains(&x) && (70..150).contains(&y);
    let picture = GreyImage::from_fn(SIZE[0], SIZE[1], |x, y| if is_black(x, y) { 0.0 } else { room.at(x, y) });
    let hidden = vec![vec![[60.0, 70.0], [220.0, 70.0], [220.0, 150.0], [60.0, 150.0]]];
    let fit = assert_fits(&truth, &[picture], &LineOptions { hidden, ..LineOptions::default() }, 0.7);
    let is_on_black = |&[x, y]: &Point| is_black(x as usize, y as usize + 2) || is_black(x as usize, y as usize - 2);
    assert_eq!(fit.edges.concat().iter().find(|point| is_on_black(point)), None);
}

#[test]
fn rough_traces_are_snapped_and_rescue_a_poor_scene() {
    let truth = lens("equidistant,fx=170,fy=170,cx=243,cy=177");
    let (picture, mut traces) = three_bands(&truth);
    let pictures = [picture];
    assert!(fit_lines(&pictures, &LineOptions::default()).unwrap_err().to_string().contains("trace a few"));
    traces[1] = vec![traces[1][0], traces[1][6]];
    traces.push(vec![[200.0, 180.0], [203.0, 180.0]]);
    let fit = assert_fits(&truth, &pictures, &LineOptions { traces, ..LineOptions::default() }, 1.0);
    assert_eq!(fit.notes.iter().filter(|note| note.contains("trace")).count(), 1, "{:?}", fit.notes);
    assert!(fit.notes[0].contains("trace 4 is left out"));
}

#[test]
fn traces_with_no_edge_under_them_are_used_as_drawn() {
    let truth = lens("equidistant,fx=170,fy=170");
    let stroke = |[pitch, roll]: [f64; 2]| {
        let turn = Rotation::from_degrees(0.0, 0.0, roll) * Rotation::from_degrees(0.0, pitch, 0.0);
        (-4..=4).map(|step| truth.project_unclipped(turn.apply(ray_at(0.2 * f64::from(step), 0.0)))).collect()
    };
    let traces = [[40.0, 0.0], [45.0, 90.0], [40.0, 180.0], [50.0, 270.0], [30.0, 45.0]].map(stroke).to_vec();
    let blank = GreyImage::from_fn(SIZE[0], SIZE[1], |_, _| 100.0);
    let fit = assert_fits(&truth, &[blank], &LineOptions { traces, ..LineOptions::default() }, 1.0);
    assert!(fit.notes[4].contains("no clear edge lies under trace 5"), "{:?}", fit.notes);
}

#[test]
fn scenes_without_enough_straight_edges_are_refused_with_a_remedy() {
    let draw = |shade: &dyn Fn(f64, f64) -> f64| {
        GreyImage::from_fn(SIZE[0], SIZE[1], |x, y| {
            (128.0 + 90.0 * shade(x as f64 - 240.0, y as f64 - 180.0).tanh()) as f32
        })
    };
    let mut random = fastrand::Rng::with_seed(8);
    let noise =
        GreyImage { values: (0..SIZE[0] * SIZE[1]).map(|_| 255.0 * random.f32()).collect(), ..draw(&|_, _| 0.0) };
    let clouds = noise.blurred(6.0);
    let discs =
        [(); 25].map(|()| ([480.0 * random.f64() - 240.0, 360.0 * random.f64() - 180.0], 20.0 + 120.0 * random.f64()));
    let scenes = [
        ("blank", draw(&|_, _| 0.0)),
        ("blobs", draw(&|x, y| f64::from(clouds.at((x + 240.0) as usize, (y + 180.0) as usize)) - 127.5)),
        ("spokes", draw(&|x, y| (8.0 * y.atan2(x)).sin() * x.hypot(y) / 8.0)),
        ("rings", draw(&|x, y| 6.0 * (x.hypot(y) / 7.0).sin())),
        (
            "discs",
            draw(&|x, y| discs.iter().map(|&(at, radius)| (distance([x, y], at) - radius).clamp(-1.0, 1.0)).product()),
        ),
        ("noise", noise),
    ];
    for (name, picture) in scenes {
        let error = fit_lines(&[picture], &LineOptions::default()).expect_err(name);
        assert!(error.kind() == ErrorKind::Failed && error.to_string().contains("checkerboard"), "{name}: {error}");
    }
}

#[test]
fn wrong_input_is_named() {
    let blank = |width| GreyImage::from_fn(width, 100, |_, _| 0.0);
    let usual = LineOptions::default;
    for (pictures, options, words) in [
        (vec![], usual(), "0 pictures"),
        (vec![blank(100), blank(101)], usual(), "differ in size"),
        (vec![blank(1)], usual(), "too small"),
        (vec![blank(100)], LineOptions { fov: Some(f64::NAN), ..usual() }, "fov: NaN"),
        (vec![blank(100)], LineOptions { start: Some(lens("dual")), ..usual() }, "one lens only"),
        (vec![blank(100)], LineOptions { traces: vec![vec![[0.0, f64::NAN]]], ..usual() }, "trace 1 leaves"),
        (vec![blank(100)], LineOptions { traces: vec![vec![]; 33], ..usual() }, "33 traces"),
    ] {
        let error = fit_lines(&pictures, &options).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn each_model_holds_the_fitted_lens_or_says_how_far_it_departs() {
    let truth = lens(CIRCULAR);
    let picture = photo(&truth, 1, [25.0, -20.0, 4.0], None);
    let scene = SceneEdges::gather(std::slice::from_ref(&picture), None, &[], &[]);
    let fit = search::straighten(&scene).unwrap();
    let kb = convert(&fit, &scene, LineOptions::default().model).lens;
    for (model, can_follow) in [
        (LensModel::Omni { xi: 0.0, distortion: Distortion::default() }, true),
        (LensModel::DoubleSphere { xi: 0.0, alpha: 0.0 }, true),
        (LensModel::Eucm { alpha: 0.0, beta: 1.0 }, true),
        (LensModel::Ocam([0.0; MAX_OCAM_TERMS]), true),
        (LensModel::EQUIDISTANT, false),
        (LensModel::Stereographic, false),
        (LensModel::Orthographic, false),
        (LensModel::Brown(Distortion::default()), false),
        (LensModel::Pinhole, false),
    ] {
        let converted = convert(&fit, &scene, model);
        let (read, departure) = (lens(&inline_spec(&converted.lens)), converted.error);
        assert_eq!(std::mem::discriminant(&read.model), std::mem::discriminant(&model));
        assert!(error(&kb, &read, &picture) < 1.1 * departure + 0.1, "{read:?} departs by more than {departure}°");
        assert!(
            !can_follow || departure < 0.2 && (read.max_angle - kb.max_angle).abs() < 0.02,
            "{read:?}: {departure}°"
        );
    }
}

#[test]
fn radtan_keeps_its_coefficients_for_a_fisheye_and_a_useless_model_is_refused() {
    let truth = lens(CIRCULAR);
    let pictures = [photo(&truth, 1, [25.0, -20.0, 4.0], None)];
    let with = |model| LineOptions { model, ..LineOptions::default() };
    let fit = assert_fits(&truth, &pictures, &with(LensModel::Brown(Distortion::default())), 5.0);
    assert!(fit.notes.concat().contains("the picture reaches 9"), "{:?}", fit.notes);
    assert!(fit_lines(&pictures, &with(LensModel::Pinhole)).unwrap_err().to_string().contains("use --model kb"));
}

#[test]
fn a_refused_frame_of_a_360_degree_camera_s_shape_is_pointed_to_its_lenses() {
    for (width, height, is_all_round) in [(200, 100, true), (100, 200, true), (180, 100, false)] {
        let error = fit_lines(&[GreyImage::from_fn(width, height, |_, _| 0.0)], &LineOptions::default()).unwrap_err();
        assert_eq!(error.to_string().contains("--lens dual"), is_all_round, "{error}");
    }
}

#[test]
fn chance_right_angles_in_a_waterfall_give_no_field_of_view() {
    let Some(samples) = outside::samples() else { return };
    let photo = image::open(samples.join("jpeg/exif_orientation_1.jpg")).unwrap().to_luma8();
    let level = |x, y| f32::from(photo.get_pixel(x as u32, y as u32)[0]);
    let picture = GreyImage::from_fn(photo.width() as usize, photo.height() as usize, level);
    assert!(fit_lines(&[picture], &LineOptions::default()).unwrap_err().to_string().contains("checkerboard"));
}

/// Fits one of the real photos that come with a calibration, if the samples are at hand.
fn assert_photo_fits(name: &str, reference: &str, limit: f64) {
    let Some(folder) = outside::samples().map(|samples| samples.join("photos")) else { return };
    let photo = image::open(folder.join(name)).unwrap().to_rgb8();
    let mean = |x, y| photo.get_pixel(x as u32, y as u32).0.into_iter().map(f32::from).sum::<f32>() / 3.0;
    let picture = GreyImage::from_fn(photo.width() as usize, photo.height() as usize, mean);
    let spec = LensSpec::parse_in(reference, &folder).unwrap();
    let truth = spec.resolve(Size::new(photo.width(), photo.height())).unwrap().lens;
    let fit = assert_fits(&truth, std::slice::from_ref(&picture), &LineOptions::default(), limit);
    eprintln!("{name}: {:.2}° off, {}° reported, {:?}", error(&truth, &fit.lens, &picture), fit.uncertainty, fit.scale);
}

#[test]
fn a_car_camera_s_photo_gives_its_calibration() {
    assert_photo_fits("surround_front.png", "surround_front.yaml", 1.5);
}

#[test]
#[ignore = "slow; it prints the figures in docs/guide/calibration.md"]
fn real_photos_give_their_calibrations() {
    for (name, reference, limit) in [
        ("surround_front.png", "surround_front.yaml", 1.5),
        (
            "hall_cam1.jpg",
            "kb,fx=991,fy=991,cx=1612,cy=1617,k1=0.03562009,k2=-0.02587979,k3=0.00564249,k4=-0.00107043",
            0.5,
        ),
        ("ds_checkerboard.jpg", "ds,fx=711.574,fy=711.237,cx=949.184,cy=518.806,xi=0.183212,alpha=0.808609", 1.5),
        ("ds_building.jpg", "ds_building.basalt.json", 3.0),
        ("ocam_lobby.jpg", "ocam_lobby.calib_results.txt", 1.5),
        (
            "aprilgrid.png",
            "kb,fx=461.587,fy=460.281,cx=366.286,cy=249.08,k1=-0.012523,k2=0.057837,k3=-0.084953,k4=0.043628",
            2.0,
        ),
    ] {
        assert_photo_fits(name, reference, limit);
    }
}

#[test]
#[ignore = "slow; it prints the figures in docs/guide/calibration.md"]
fn random_lenses_lie_within_their_uncertainty() {
    let (mut random, mut errors, mut claims, mut misses) = (fastrand::Rng::with_seed(9), Vec::new(), Vec::new(), 0);
    for seed in 0..100 {
        let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
        let fov = between(60.0, 220.0).to_radians();
        let model = LensModel::KannalaBrandt([between(-0.04, if fov < 1.7 { 0.3 } else { 0.07 }), 0.0, 0.0, 0.0]);
        let (is_circular, aspect) = (fov > 2.8, if seed % 3 == 0 { between(0.9, 1.1) } else { 1.0 });
        let focal = if is_circular { between(165.0, 230.0) } else { 240.0 } / model.radius(fov / 2.0, 0.0);
        let mut truth = Lens::new(model, [focal * aspect, focal], [between(225.0, 255.0), between(168.0, 192.0)]);
        truth.max_angle = if is_circular { fov / 2.0 } else { truth.max_angle };
        let picture = photo(&truth, seed, [between(0.0, 360.0), between(-90.0, 10.0), between(-10.0, 10.0)], None);
        let Ok(fit) = fit_lines(std::slice::from_ref(&picture), &LineOptions::default()) else { continue };
        let error = error(&truth, &fit.lens, &picture);
        misses += usize::from(error > fit.uncertainty);
        errors.push(error);
        claims.push(fit.uncertainty);
    }
    let count = errors.len();
    let [errors, claims] =
        [errors, claims].map(|all| [0.5, 0.95].map(|part| crate::base::statistics::quantile(all.clone(), part)));
    eprintln!(
        "{count} fitted, {misses} beyond their uncertainty; median and 95%: {errors:.2?}° off, {claims:?}° reported"
    );
    assert!(count >= 85 && misses <= count / 20 && errors[0] < 0.5);
}
