//! Tests `warpline calibrate --board` and `warpline board`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::LazyLock;
use std::time::Duration;

use image::{GrayImage, imageops};
use serde_json::Value;

use crate::outside;
use crate::rig::{Outcome, Rig};
use crate::signals::Running;

/// The photos are taken through an equidistant lens with this focal length and centre.
const FOCAL: f64 = 170.0;
const CENTRE: [f64; 2] = [247.0, 175.0];

/// Eight photos of a 7x6 board, all round the middle of the frame and tilted in different ways.
static PHOTOS: LazyLock<Vec<GrayImage>> = LazyLock::new(|| (0..8).map(photo).collect());

fn photo(number: u8) -> GrayImage {
    let turn = |[a, b]: [f64; 2], (sin, cos): (f64, f64)| [a * cos - b * sin, a * sin + b * cos];
    let step = f64::from(number);
    let [round, outwards, tilt] = [0.8 * step, 0.3 + 0.25 * (step % 2.0), 0.35 * (step % 3.0 - 1.0)].map(f64::sin_cos);
    let is_black = |[x, y]: [f64; 2]| {
        let ([x, y], radius) = (turn([x, y], round), x.hypot(y));
        let (sin, cos) = (radius / FOCAL).sin_cos();
        let [x, z] = turn([x * sin / radius, cos], outwards);
        let ([y, z], [eye_y, eye_z]) = (turn([y * sin / radius, z], tilt), turn([0.0, -7.5], tilt));
        let [column, row] = [4.0 - x * eye_z / z, 3.5 + eye_y - y * eye_z / z];
        z > 0.0
            && (0.0..8.0).contains(&column)
            && (0.0..7.0).contains(&row)
            && (column as u8 + row as u8).is_multiple_of(2)
    };
    GrayImage::from_fn(480, 360, |x, y| {
        let shifts = [[-0.4, -0.2], [-0.2, 0.2], [0.0, -0.4], [0.2, 0.0], [0.4, 0.4]];
        let black =
            shifts.iter().filter(|[a, b]| is_black([f64::from(x) + a - CENTRE[0], f64::from(y) + b - CENTRE[1]]));
        [220 - 38 * black.count() as u8].into()
    })
}

fn jpeg(picture: &GrayImage) -> Vec<u8> {
    let mut file = Vec::new();
    image::codecs::jpeg::JpegEncoder::new_with_quality(&mut file, 92).encode_image(picture).unwrap();
    file
}

fn with_photos() -> Rig {
    let rig = Rig::new();
    PHOTOS.iter().enumerate().for_each(|(number, photo)| rig.write(&format!("in/{number}.jpg"), jpeg(photo)));
    rig
}

fn json_of(outcome: Outcome) -> Value {
    serde_json::from_slice(&outcome.expect(0, "").stdout).unwrap()
}

#[track_caller]
fn assert_true_lens(report: &Value) {
    for (key, truth) in [("fx", FOCAL), ("fy", FOCAL), ("cx", CENTRE[0]), ("cy", CENTRE[1])] {
        assert!((report[key].as_f64().unwrap() - truth).abs() < 0.5, "{key}: {report:#}");
    }
}

/// Returns the RMS errors that OpenCV finds, with its own corners, when it reads our file and projects through it.
fn errors_by_opencv(rig: &Rig, file: &str, photos: impl Iterator<Item = std::path::PathBuf>) -> Option<Vec<f64>> {
    let mut python = outside::opencv()?;
    python.args(["tests/oracles/opencv_board.py", "7", "6"]).arg(rig.path(file)).args(photos);
    Some(serde_json::from_value(json_of(Outcome::of(&mut python))).unwrap())
}

#[test]
fn photos_give_a_lens_that_warpline_and_opencv_read() {
    let rig = with_photos();
    let text = String::from_utf8(rig.run("calibrate in --board 6x7").expect(0, "").stdout).unwrap();
    assert!(["7.jpg   42 corners", "####", "uncertainty", "kb,fx="].iter().all(|words| text.contains(words)), "{text}");
    assert_eq!(rig.list("."), ["in"]);
    for file in ["lens.yaml", "lens.json", "lens"] {
        let report = json_of(rig.run(&format!("calibrate in/*.jpg --board 7x6 --json -o {file} --coverage seen.png")));
        assert_true_lens(&report);
        assert_eq!(json_of(rig.run(&format!("lens {file} --json")))["spec"], report["spec"]);
    }
    assert_eq!(rig.picture("seen.png").dimensions(), (480, 360));
    let Some(errors) = errors_by_opencv(&rig, "lens.yaml", (0..4).map(|n| rig.path(&format!("in/{n}.jpg")))) else {
        return;
    };
    assert!(errors.len() >= 2 && errors.iter().all(|&error| error < 0.25), "{errors:?}");
}

#[test]
fn each_odd_file_is_mended_or_left_out_by_name() {
    let rig = with_photos();
    let turned = jpeg(&PHOTOS[5]);
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    rig.write("in/5.jpg", [&turned[..2], exif, &turned[2..]].concat());
    rig.write("in/again.jpg", rig.read("in/2.jpg"));
    rig.write("in/cut.jpg", &turned[..900]);
    rig.write("in/empty.jpg", jpeg(&GrayImage::new(480, 360)));
    rig.write("in/small.jpg", jpeg(&imageops::crop_imm(&PHOTOS[0], 0, 0, 470, 350).to_image()));
    rig.write("in/notes.txt", "taken on Monday");
    let report = json_of(rig.run("calibrate in --board 7x6 --json"));
    assert_true_lens(&report);
    let photos = report["photos"].as_array().unwrap();
    for (name, status) in
        [("5", "used"), ("again", "duplicate"), ("cut", "unreadable"), ("empty", "no_board"), ("small", "other_size")]
    {
        let photo = photos.iter().find(|photo| photo["name"] == format!("in/{name}.jpg")).unwrap();
        assert_eq!(photo["status"], status, "{photo}");
    }
    assert!(
        ["in/notes.txt", "turned back to match the rest: in/5.jpg"]
            .iter()
            .all(|n| report["notes"].to_string().contains(n))
    );
}

#[test]
fn a_refusal_names_its_cause_and_leaves_no_file() {
    let rig = with_photos();
    for (arguments, status, words) in [
        ("in --board 8x7", 1, "not the squares: give --board 7x6"),
        ("in --board 5x4", 1, "has 7x6 inner corners"),
        ("in/0.jpg in/1.jpg --board 7x6", 1, "too few pictures"),
        ("in/0.jpg in/0.jpg in/0.jpg in/0.jpg --board 7x6", 1, "too alike"),
        ("in/*.png --board 7x6", 1, "matches no JPEG"),
        ("absent --board 7x6", 1, "cannot read absent"),
        ("in --board 7", 2, "inner corners across and down"),
        ("in --board 7x6 --model dual", 2, "--model"),
        ("in --board 7x6 --fov 180", 2, "cannot be used with"),
    ] {
        let outcome = rig.run(&format!("calibrate {arguments} -o lens.yaml --coverage seen.png")).expect(status, words);
        assert!(outcome.stdout.is_empty() && rig.list(".") == ["in"], "{arguments}");
    }
    rig.run("calibrate in --board 7x6 -o in/0.jpg").expect(2, "names a picture");
    rig.run("calibrate in --board 7x6 -o absent/lens.yaml").expect(1, "make its folder first");
}

#[test]
fn a_clip_gives_its_sharp_and_varied_frames() {
    let rig = Rig::new();
    let frames = PHOTOS.iter().flat_map(|photo| [jpeg(&imageops::fast_blur(photo, 2.0)), jpeg(photo)]);
    rig.write("clip.mjpeg", Vec::from_iter(frames).concat());
    let report = json_of(rig.run("calibrate clip.mjpeg --board 7x6 --json"));
    assert_true_lens(&report);
    let names = report["photos"].as_array().unwrap().iter().map(|photo| photo["name"].as_str().unwrap().to_owned());
    assert_eq!(Vec::from_iter(names), Vec::from_iter((1..=8).map(|view| format!("clip.mjpeg frame {}", 2 * view))));
}

#[test]
fn a_camera_is_guided_and_ctrl_c_fits_what_there_is() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, frames) = (listener.local_addr().unwrap(), Vec::from_iter(PHOTOS.iter().map(jpeg)));
    std::thread::spawn(move || {
        let (mut socket, mut random) = (listener.accept().unwrap().0, fastrand::Rng::with_seed(1));
        let mut next = b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n".to_vec();
        while socket.write_all(&next).is_ok() {
            next = [b"--b\r\nContent-Type: image/jpeg\r\n\r\n", &frames[random.usize(..8)][..], b"\r\n"].concat();
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let rig = Rig::new();
    let mut running =
        Running::start(&mut rig.command(&format!("calibrate http://{address}/ --board 7x6 -o lens.json")));
    let mut log = BufReader::new(running.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.find(|line| line.starts_with("views: 8,")).unwrap().contains("hold the board at the"));
    let kill = format!("kill -s INT {}", running.0.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(running.0.wait().unwrap().success());
    assert_true_lens(&json_of(rig.run("lens lens.json --json")));
}

#[test]
fn an_output_never_replaces_a_photo_of_a_folder_or_a_pattern() {
    let rig = Rig::new();
    rig.write("in/0.png", "a photo");
    for input in ["in", "in/*.png", "in/0.png"] {
        rig.run(&format!("calibrate {input} --board 7x6 --coverage ./in/0.png")).expect(2, "is also an input");
    }
    rig.run("calibrate in -o -").expect(2, "`-` names no file");
    assert_eq!(rig.read("in/0.png"), b"a photo");
}

#[test]
fn the_printed_board_has_the_size_that_was_asked_for() {
    let rig = Rig::new();
    rig.run("board 5x8 --paper letter -o board.png").expect(0, "");
    assert_eq!(image::image_dimensions(rig.path("board.png")).unwrap(), (2794, 2159));
    rig.run("calibrate board.png --board 5x8").expect(1, "board.png   40 corners");
    for (file, square) in [("board.pdf", " 23 23 re"), ("board.svg", "h23v23")] {
        rig.run(&format!("board -o {file}")).expect(0, "");
        let text = String::from_utf8(rig.read(file)).unwrap();
        assert!(text.matches(square).count() == 35 && text.contains("--board 9x6"), "{text}");
    }
    rig.run("board -o board.doc").expect(2, ".pdf, .svg or .png");
    rig.run("board 90x90 -o board.pdf").expect(2, "fewer corners");
}

#[test]
fn real_photos_agree_with_their_reference_fit_and_with_opencv() {
    let Some(folder) = outside::samples().map(|samples| samples.join("checkerboard")) else { return };
    let rig = Rig::new();
    let report = json_of(Outcome::of(rig.command("calibrate --board 7x6 --json -o lens.yaml").arg(&folder)));
    assert!(report["corners"] == 420 && report["rms"].as_f64().unwrap() < 0.35, "{report:#}");
    // These are fitted to OpenCV's corners. 0.7 px of focal length is 0.17° at the outermost corner.
    for (key, reference) in [("fx", 349.90), ("fy", 348.17), ("cx", 604.68), ("cy", 531.18)] {
        assert!((report[key].as_f64().unwrap() - reference).abs() < 0.7, "{key}: {report:#}");
    }
    let photos = [1, 3, 8].into_iter().map(|number| folder.join(format!("{number}.jpg")));
    let Some(errors) = errors_by_opencv(&rig, "lens.yaml", photos) else { return };
    assert!(errors.len() == 3 && errors.iter().all(|&error| error < 0.5), "{errors:?}");
}
