//! Tests that the calibrations that warpline writes are read back, by itself and by other programs.

use std::f64::consts::{PI, TAU};

use super::*;
use crate::optics::geometry::ray_at;
use crate::testing::lenses::{MODELS, random_lens};
use crate::testing::outside;

const SIZE: Size = Size::new(1000, 800);
const NAMES: [&str; 5] = ["a.yaml", "b.YML", "c.json", "d.xml", "e"];

#[test]
fn every_lens_is_read_back_from_every_syntax() {
    let mut random = fastrand::Rng::with_seed(5);
    for (round, kind) in (0..MODELS).cycle().take(2 * NAMES.len() * MODELS).enumerate() {
        let mut lens = random_lens(&mut random, kind, SIZE);
        lens.max_angle *= if random.bool() { 0.8 } else { 1.0 };
        lens.skew[1] += if random.bool() { 0.002 * lens.focal[1] } else { 0.0 };
        lens.focal[1] *= if random.bool() { 0.75 } else { 1.0 };
        let written = write_calibration(&Camera::new(lens, SIZE), Path::new(NAMES[round % NAMES.len()]));
        if lens.back.is_some() || lens.model == LensModel::Equirect {
            assert!(written.unwrap_err().to_string().contains("typed spec"));
            continue;
        }
        let text = written.unwrap().text;
        let file = read(&text, "").expect(&text);
        assert_eq!((file.size(), file.notes()), (Some(SIZE), &[][..]), "{text}");
        let again = file.resolve(SIZE).unwrap().lens;
        assert!((again.max_angle - lens.max_angle).abs() < 1e-9 && again.circle == lens.circle, "{text}");
        for _ in 0..20 {
            let ray = ray_at(PI * random.f64(), TAU * random.f64());
            let seen = |lens: Lens| lens.project(ray).map(|at| at.map(|value| (value * 1e4).round()));
            assert_eq!(seen(again), seen(lens), "{text}");
        }
        let doubled = file.resolve(Size::new(2000, 1600)).unwrap().lens;
        assert_eq!(doubled.circle, lens.circle.map(|radius| 2.0 * radius));
    }
}

#[test]
fn a_rectified_view_is_kept() {
    let camera = read(ROS, "").unwrap().resolve(Size::new(640, 480)).unwrap();
    let text = write_calibration(&camera, Path::new("a.yaml")).unwrap().text;
    assert_eq!(read(text, "").unwrap().resolve(camera.frame_size), Ok(camera));
}

#[test]
fn opencv_reads_the_files_and_projects_alike() {
    let Some(mut python) = outside::opencv() else { return };
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let (ray, mut expected) = ([0.3, -0.2, 1.0], Vec::new());
    python.args(["tests/oracles/opencv_storage.py", &format!("{ray:?}")]);
    for (kind, name) in [0, 1, 2, 6].into_iter().flat_map(|kind| NAMES.map(|name| (kind, name))) {
        let lens = Lens { skew: [0.0; 2], ..random_lens(&mut random, kind, SIZE) };
        let path = folder.path().join(format!("{kind}{name}"));
        let written = write_calibration(&Camera::new(lens, SIZE), &path).unwrap();
        assert!(written.readers.contains(&"OpenCV"));
        assert_eq!(written.readers.contains(&"ROS"), kind != 6 && NAMES[..2].contains(&name));
        std::fs::write(&path, written.text).unwrap();
        python.arg(path);
        expected.push(lens.project_unclipped(ray));
    }
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let landed: Vec<[f64; 2]> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(landed.len(), expected.len());
    for (theirs, ours) in landed.iter().zip(expected) {
        assert!((theirs[0] - ours[0]).hypot(theirs[1] - ours[1]) < 1e-6, "{theirs:?} is not {ours:?}");
    }
}
