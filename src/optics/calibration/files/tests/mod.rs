//! Tests how calibration files are read: their encodings, the user's overrides, refusals and rescaling.

mod dialects;
mod numpy;
mod samples;
mod written;

use super::*;
use crate::optics::geometry::Distortion;
use dialects::{OCAM, OTHER_LENSES, ROS, fixtures};

fn read(text: impl AsRef<[u8]>, keys: &str) -> Result<Calibration> {
    from_bytes(text.as_ref(), Spec::parse(keys)?)
}

fn brown(terms: &[f64]) -> Distortion {
    Distortion::from_opencv(std::array::from_fn(|at| terms.get(at).copied().unwrap_or(0.0)))
}

const K: &str = "K: [300, 0, 320, 0, 310, 240, 0, 0, 1]\n";

#[test]
fn how_a_file_was_saved_changes_nothing() {
    for text in fixtures().map(|(text, ..)| text).into_iter().chain(OTHER_LENSES) {
        let clean = read(text, "").unwrap();
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants = [
            format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
            text.replace('\n', "  \n\n"),
            text.to_uppercase().replace("<?XML VERSION", "<?xml version"),
            text.replace("640", "640."),
            format!("```yaml\n{text}\n```"),
            text.replace("\n    ", "\n\t"),
            text.replace("%YAML:1.0", "%YAML:1.0 # front"),
        ];
        for bytes in variants.map(String::into_bytes).into_iter().chain([wide]) {
            let found = read(&bytes, "").map(|found| (found.lens, found.size, found.rectified));
            assert_eq!(found, Ok((clean.lens, clean.size, clean.rectified)), "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn a_size_may_be_written_with_an_x() {
    for size in ["640x480", "'640 X 480'", "640×480", "[640,480]"] {
        let text = format!("{K}unused: [1,5, 2,5]\nresolution: {size}");
        assert_eq!(read(text, "").unwrap().size, Some(Size::new(640, 480)), "{size}");
    }
}

#[test]
fn a_size_whose_height_comes_first_is_turned_round() {
    let size =
        |text: &str| read(format!("{K}D: [0, 0, 0, 0, 0]\n{text}"), "").map(|found| (found.size, found.notes.len()));
    for text in ["resolution: [480, 640]", "width: 480\nheight: 640", "shape: [640, 480]"] {
        assert_eq!(size(text), Ok((Some(Size::new(640, 480)), 1)), "{text}");
    }
    assert_eq!(size("resolution: [480, 640, 3]"), Ok((Some(Size::new(640, 480)), 0)));
    assert_eq!(size("resolution: [540, 560]").unwrap().0, Some(Size::new(540, 560)));
    assert_eq!(size("resolution: [720, 1280]").unwrap().0, Some(Size::new(720, 1280)));
    assert_eq!(read(format!("{K}dim: [480, 640]"), "size=480x640").unwrap().size, Some(Size::new(480, 640)));
}

#[test]
fn a_flag_may_be_written_as_any_number_is() {
    for (flag, is_fisheye) in [("0.", false), ("1.", true), ("1.0e+00", true), ("[0.0]", false), ("True", true)] {
        let model = read(format!("{K}D: [0.1, 0, 0, 0]\nfisheye_model: {flag}"), "").unwrap().lens.model;
        assert_eq!(matches!(model, LensModel::KannalaBrandt(_)), is_fisheye, "{flag}");
    }
}

#[test]
fn what_is_assumed_is_said_and_can_be_overridden() {
    let bare = format!("{K}D: [0.1, 0.02, 0.003, 0.004]");
    assert!(read(&bare, "").unwrap().notes()[0].contains("model=radtan"));
    let forced = read(&bare, "model=radtan,size=640x480,radius=200").unwrap();
    assert_eq!(forced.lens.model, LensModel::Brown(brown(&[0.1, 0.02, 0.003, 0.004])));
    assert_eq!((forced.notes(), forced.given_circle), (&[][..], Some(200.0)));
    let warped = read(format!("{bare}\ndigital_lens: gopro_superview"), "model=kb").unwrap();
    assert!(warped.notes()[0].contains("gopro_superview"));
}

#[test]
fn a_camera_is_chosen_by_name() {
    let pair = "K1: [300,0,1,0,300,1,0,0,1]\nD1: [0,0,0,0,0]\nK2: [400,0,1,0,400,1,0,0,1]\nD2: [0.5,0,0,0,0]";
    assert!(read(pair, "").unwrap().notes()[0].contains("camera=2"));
    for name in ["2", "cam2", "Right"] {
        let lens = read(pair, &format!("camera={name}")).unwrap().lens;
        assert_eq!((lens.focal[0], lens.model), (400.0, LensModel::Brown(brown(&[0.5]))));
    }
    assert!(read(pair, "camera=3").unwrap_err().to_string().contains("1, 2"));
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let aliases: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (text, words) in [
        (format!("{K}distortion_model: equidistant\nD: [-0.36, 0.16, 0.0001, 0.0004, 0]"), "model=radtan"),
        (format!("{K}distortion_model: plumb_bob\nfisheye_model: 1"), "model=kb"),
        (format!("{K}distortion_model: fov\nD: [0.9]"), "fov"),
        (format!("{K}D: [0,0,0,0,0,0,0,0,0,0,0,0,0.1,0]"), "tilted"),
        (format!("{K}D: [0, 0, 0]"), "3 numbers"),
        (format!("{K}D: [0, .nan, 0, 0]"), "`D`"),
        (format!("{K}D: {{rows: 1, cols: 5, data: [0, 0, 0, 0]}}"), "1x5"),
        (format!("{K}{}", K.replace("300", "301")), "keep one"),
        (format!("{K}width: 640.5\nheight: 480"), "whole pixels"),
        ("K: [0, 0, 0, 0, 0, 0, 0, 0, 0]".into(), "calibrated"),
        ("fx: 300,5\ncx: 1\ncy: 1".into(), "comma"),
        (r#"{"fx": 300,5, "cx": 1, "cy": 1}"#.into(), "`300,5` looks like a decimal comma"),
        (format!("{K}D: [-0,28, 0,7, 0,1, 0,2]"), "`-0,28` looks like a decimal comma"),
        (format!("{K}D: [0,28\n0,7\n0,1\n0,2]"), "decimal comma"),
        (format!("{K}D: [0,3,0,07,0,1,0,2]"), "decimal comma"),
        ("fx = 9\ncx = 9\ncy = 9\ndist = np.array([[0,5, -0,1]])".into(), "decimal comma"),
        ("intrinsics: [0.1, 0.5, 300, 300, 320, 240]".into(), "model=ds"),
        ("camera_model: ds\nintrinsics: [300, 300, 320, 240, 2.1, 2.5]".into(), "order"),
        ("name: front".into(), "no calibration"),
        ("a: 1\nb: [1, 2}".into(), "line 2"),
        ("fx: 300\ncx: 1\ncy: 1\nfisheye_model: 0.5".into(), "fisheye_model"),
        ("poly_radius_to_z: [0, 1]\nprincipal_point: [9, 9]".into(), "polynomial"),
        ("PK\0\0".into(), "not a text file"),
        (format!("a: {}", "[".repeat(100) + &"]".repeat(100)), "too deeply"),
        ("<a>".repeat(100_000), "too deeply"),
        (format!("a0: &a0 x\n{aliases}"), "aliases"),
    ] {
        let message = read(&text, "").unwrap_err().to_string();
        assert!(message.contains(words), "{text:.200}: {message}");
    }
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len(MAX_CALIBRATION_BYTES + 1).unwrap();
    let spec = Spec::parse_path(large.path().to_str().unwrap()).unwrap();
    assert!(load(spec).unwrap_err().to_string().contains("too large"));
}

#[test]
fn another_size_is_rescaled_about_pixel_centres() {
    let calibration = read(ROS, "").unwrap();
    let camera = calibration.resolve(Size::new(1280, 960)).unwrap();
    assert_eq!((camera.lens.focal, camera.lens.centre), ([600.0, 620.0], [640.5, 480.5]));
    let (projection, rotation) = camera.rectified.unwrap();
    assert_eq!((projection.focal, projection.centre), ([400.0, 420.0], [660.5, 500.5]));
    assert_eq!(rotation.apply([1.0, 0.0, 0.0]), [0.0, -1.0, 0.0]);
    assert_eq!(calibration.warning_for(Size::new(1280, 960)), None);
    assert!(calibration.warning_for(Size::new(1280, 720)).unwrap().contains("aspect ratio"));
    let sizeless = read(K, "").unwrap();
    assert_eq!(sizeless.warning_for(Size::new(640, 480)), None);
    assert!(sizeless.warning_for(Size::new(1280, 960)).unwrap().contains("size=WxH"));
}

#[test]
fn ocam_follows_the_toolbox_s_cam2world() {
    let calibration = read(OCAM, "").unwrap();
    assert_eq!(calibration.size(), Some(Size::new(640, 480)));
    for [column, row] in [[400.0, 100.0], [30.0, 260.0], [330.0, 470.0]] {
        let (c, d, e, down, across): (f64, _, _, _, _) = (1.01, 0.02, -0.03, row - 238.0, column - 322.0);
        let [y, x] = [down - d * across, c * across - e * down].map(|value| value / (c - d * e));
        let radius = x.hypot(y);
        let landed = calibration.lens.project([x, y, 180.0 - 0.0018 * radius.powi(2) - 1e-6 * radius.powi(3)]).unwrap();
        assert!((landed[0] - column).hypot(landed[1] - row) < 0.05, "{landed:?}");
    }
}
