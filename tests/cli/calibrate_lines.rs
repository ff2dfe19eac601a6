//! Tests `warpline calibrate` without a board.

use std::sync::LazyLock;

use image::GrayImage;
use serde_json::Value;

use crate::rig::Rig;

#[path = "../../src/optics/fitting/lines/rooms.rs"]
mod rooms;

/// The photo is taken through an equidistant lens with this focal length and centre, which looks down by `PITCH`.
const FOCAL: f64 = 112.0;
const CENTRE: [f64; 2] = [244.0, 177.0];
const PITCH: f64 = -20.0;

static PHOTO: LazyLock<GrayImage> = LazyLock::new(|| {
    let [(sp, cp), (sy, cy)] = [PITCH, 30.0].map(|degrees| degrees.to_radians().sin_cos());
    let rotation = [[cy, sy * sp, sy * cp], [0.0, cp, -sp], [-sy, cy * sp, cy * cp]];
    let ray = |pixel: [f64; 2]| {
        let [x, y] = [0, 1].map(|axis| (pixel[axis] - CENTRE[axis]) / FOCAL);
        let angle = x.hypot(y).max(1e-9);
        (angle < 1.6).then(|| [x, y, angle / angle.tan()])
    };
    let values = rooms::PanelledRoom { seed: 1, rotation, tiles: None }.draw([480, 360], &ray);
    GrayImage::from_vec(480, 360, values.into_iter().map(|value| value as u8).collect()).unwrap()
});

fn with_photo() -> Rig {
    let rig = Rig::new();
    PHOTO.save(rig.path("room.png")).unwrap();
    rig
}

fn report(rig: &Rig, arguments: &str) -> Value {
    serde_json::from_slice(&rig.run(&format!("{arguments} --json")).expect(0, "").stdout).unwrap()
}

/// Returns the number that follows a key in a spec.
fn key_in(spec: &str, key: &str) -> f64 {
    spec.split([',', ' ']).find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')?.parse().ok()).expect(spec)
}

#[test]
fn a_room_gives_a_lens_file_and_a_mount() {
    let rig = with_photo();
    let fit = report(&rig, "calibrate room.png -o lens.yaml");
    let read = report(&rig, "lens lens.yaml");
    for (key, truth) in [("fx", FOCAL), ("fy", FOCAL), ("cx", CENTRE[0]), ("cy", CENTRE[1])] {
        assert!((fit[key].as_f64().unwrap() - truth).abs() < 1.5, "{fit}");
        assert!((key_in(read["spec"].as_str().unwrap(), key) - truth).abs() < 1.5, "{read}");
    }
    assert!(fit["model"] == "kb" && fit["scale"] == "right_angles" && fit["uncertainty"].as_f64() < Some(2.0), "{fit}");
    let mount = fit["mount"].as_str().unwrap();
    assert!(mount.starts_with("wall,") && (key_in(mount, "pitch") - PITCH).abs() < 0.5, "{fit}");
    assert!(fit["notes"].to_string().contains("upside down"), "{fit}");
}

#[test]
fn a_clip_s_blank_start_is_passed_over() {
    let (rig, black) = (Rig::new(), vec![0; PHOTO.len()]);
    let header = b"YUV4MPEG2 W480 H360 F1:1 Cmono XCOLORRANGE=FULL\n";
    rig.write("fade.y4m", [&header[..], b"FRAME\n", &black, b"FRAME\n", PHOTO.as_raw()].concat());
    let fit = report(&rig, "calibrate fade.y4m");
    assert!(fit["pictures"].as_array().unwrap().len() == 1 && fit["notes"].to_string().contains("blank"), "{fit}");
    assert!((key_in(fit["mount"].as_str().unwrap(), "pitch") - PITCH).abs() < 0.5, "{fit}");
}

#[test]
fn a_rough_mount_is_levelled_and_keeps_its_height() {
    let rig = Rig::new();
    image::imageops::rotate180(&*PHOTO).save(rig.path("room.png")).unwrap();
    let outcome = rig.run("calibrate room.png --model eucm --mount wall,roll=180,height=3").expect(0, "");
    let text = String::from_utf8(outcome.stdout).unwrap();
    let mount = text.lines().find(|line| line.starts_with("mount")).expect(&text);
    assert!((key_in(mount, "pitch") - PITCH).abs() < 0.5 && key_in(mount, "roll").abs() > 179.5, "{text}");
    assert!(mount.contains("height=3") && text.contains("eucm,fx=") && text.contains("95% sure"), "{text}");
}

#[test]
fn a_bare_scene_and_wrong_flags_are_refused_and_write_nothing() {
    let rig = Rig::new();
    GrayImage::new(320, 240).save(rig.path("night.png")).unwrap();
    for (flags, status, words) in [
        ("", 1, "night.png: too few straight edges"),
        ("--trace 1,2,3", 2, "--trace: `1,2,3` is no row of pixels"),
        ("--trace 1,2,900,4", 2, "trace 1 leaves the 320x240 frame"),
        ("--fov 3", 2, "from 10 to 300 degrees"),
        ("--mount celing", 2, "--mount"),
        ("--model kbb", 2, "--model"),
    ] {
        rig.run(&format!("calibrate night.png -o lens.yaml {flags}")).expect(status, words);
    }
    assert!(!rig.path("lens.yaml").exists());
}
