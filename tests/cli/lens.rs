//! Tests `warpline lens`, and how `run` and `check` determine the lens.

use image::imageops::FilterType;
use image::{GrayImage, Luma};
use serde_json::{Value, json};

use crate::rig::Rig;

const CALIBRATION: &str = "\
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [200, 0, 320, 0, 200, 240, 0, 0, 1]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [0.01, 0, 0, 0]}
";

fn report(rig: &Rig, arguments: &str) -> Value {
    serde_json::from_slice(&rig.run(&format!("lens --json {arguments}")).expect(0, "").stdout).unwrap()
}

fn save_disc(rig: &Rig, name: &str, radius: f64) {
    let lit = |x: u32, y: u32| (f64::from(x) - 170.0).hypot(f64::from(y) - 115.0) < radius;
    let disc = GrayImage::from_fn(320, 240, |x, y| Luma([if lit(x, y) { 120 + (x ^ y) as u8 % 64 } else { 0 }]));
    disc.save(rig.path(name)).unwrap();
}

#[test]
fn the_field_of_view_ends_at_the_frame_or_the_circle() {
    let fov = |arguments| report(&Rig::new(), arguments)["fov"].clone();
    assert_eq!(
        fov("pinhole,fov=90 --size 400x300"),
        json!({"horizontal": 90.0, "vertical": 73.74, "diagonal": 102.68})
    );
    assert_eq!(
        fov("equidistant,fov=200,radius=200 --size 800x300"),
        json!({"horizontal": 200.0, "vertical": 150.0, "diagonal": 200.0})
    );
    assert_eq!(fov("equirect"), json!({"horizontal": 360.0, "vertical": 180.0, "diagonal": 360.0}));
}

#[test]
fn the_text_says_where_a_polynomial_turns_back_and_what_was_assumed() {
    let outcome = Rig::new().run("lens kb,fx=991,k1=0.03562009,k2=-0.02587979,k3=0.00564249,k4=-0.00107043");
    let text = String::from_utf8(outcome.expect(0, "").stdout).unwrap();
    for words in ["107.7°", "1920x1080 frame is assumed", "kb,fx=991,fy=991,cx=959.5,cy=539.5,k1=0.03562009"] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn the_spec_that_auto_prints_gives_the_same_picture() {
    let rig = Rig::new();
    save_disc(&rig, "disc.png", 110.0);
    let found = report(&rig, "auto -i disc.png");
    let near = |key: &str, truth: f64| (found[key].as_f64().unwrap() - truth).abs() < 0.5;
    assert!(near("cx", 170.0) && near("cy", 115.0), "{found}");
    let (spec, run) = (found["spec"].as_str().unwrap(), "run -i disc.png --view size=64x48,yaw=50");
    rig.run(&format!("{run} -o auto.png")).expect(0, spec);
    rig.run(&format!("{run} -o kept.png --lens {spec}")).expect(0, "");
    assert_eq!(rig.read("auto.png"), rig.read("kept.png"));
}

/// Returns a Y4M frame of a fisheye whose brightness depends on the direction. It is 240 high, and round if shown with
/// the aspect that it states.
fn squeezed_clip(width: u32) -> Vec<u8> {
    let header = format!("YUV4MPEG2 W{width} H240 F5:1 A240:{width} Cmono XCOLORRANGE=FULL\nFRAME\n");
    let picture = GrayImage::from_fn(width, 240, |x, y| {
        let [u, v] = [(x, width), (y, 240)].map(|(at, side)| f64::from(2 * at + 1) / f64::from(side) - 1.0);
        Luma([if u.hypot(v) < 1.0 { (140.0 + 100.0 * (9.0 * u).sin() * (9.0 * v).cos()) as u8 } else { 0 }])
    });
    [header.into_bytes(), picture.into_raw()].concat()
}

#[test]
fn a_stated_pixel_aspect_gives_the_view_that_square_pixels_give() {
    let rig = Rig::new();
    rig.write("round.y4m", squeezed_clip(240));
    rig.write("wide.y4m", squeezed_clip(320));
    let mut inputs = vec!["wide.y4m"];
    for name in ["wide.mp4", "wide.png", "wide.jpg"] {
        let Some(mut ffmpeg) = crate::outside::ffmpeg() else { break };
        assert!(
            ffmpeg.args(["-v", "error", "-i"]).args([rig.path("wide.y4m"), rig.path(name)]).status().unwrap().success()
        );
        inputs.push(name);
    }
    let view = |input: &str, lens: &str| {
        rig.run(&format!("run -i {input} --lens {lens} --frames 1 --view size=64x48,pitch=30 -o o.png")).expect(0, "");
        rig.picture("o.png")
    };
    for lens in ["auto", "equisolid,fov=190", "pinhole,fov=150"] {
        let round = view("round.y4m", lens);
        for input in &inputs {
            let printed = report(&rig, &format!("{lens} -i {input}"));
            let wide = view(input, lens);
            let error: u32 = round.iter().zip(wide.iter()).map(|(a, b)| u32::from(a.abs_diff(*b))).sum();
            assert!(error < 3 * round.len() as u32, "{input} with {lens}: {error}");
            assert_eq!(wide, view(input, printed["spec"].as_str().unwrap()), "{printed}");
        }
    }
    rig.write("front.yaml", CALIBRATION.replace("640", "320").replace("480", "240"));
    for lens in ["front.yaml", "kb,fx=200"] {
        assert_eq!(report(&rig, &format!("{lens} -i wide.y4m"))["fy"], 200.0);
    }
    rig.run("run -i wide.y4m --lens kb,fx=200 --view size=8x8 -o o.png").expect(0, "but the lens is round");
}

#[test]
fn the_printed_spec_keeps_a_file_s_rectified_view() {
    let rig = Rig::new();
    save_disc(&rig, "disc.png", 110.0);
    let rectified =
        "R: [0.9950, 0, 0.0998, 0, 1, 0, -0.0998, 0, 0.9950]\nP: [90, 0, 300, 0, 0, 95, 250, 0, 0, 0, 1, 0]";
    rig.write("front.yaml", format!("{CALIBRATION}{rectified}"));
    let printed = report(&rig, "front.yaml -i disc.png");
    for (lens, name) in [("front.yaml", "file.png"), (printed["spec"].as_str().unwrap(), "typed.png")] {
        rig.run(&format!("run -i disc.png --lens {lens} --view projection=rectified -o {name}")).expect(0, "");
    }
    assert_eq!(rig.read("file.png"), rig.read("typed.png"));
}

#[test]
fn auto_says_what_it_assumes_of_a_full_frame() {
    let rig = Rig::new();
    save_disc(&rig, "full.png", 999.0);
    rig.run("run -i full.png --lens auto,fov=120 --view size=8x8 -o o.png").expect(0, "120 degrees are assumed");
}

#[test]
fn a_calibration_lies_beside_the_settings_that_name_it() {
    let rig = Rig::new();
    rig.write("site/front.yaml", CALIBRATION);
    rig.write("site/warpline.toml", "lens = 'front.yaml'");
    rig.write("elsewhere/saved.toml", rig.run("check -c site/warpline.toml").expect(0, "").stdout);
    rig.run("check -c elsewhere/saved.toml").expect(0, "");
    assert_eq!(report(&rig, "site/front.yaml")["spec"], "kb,fx=200,fy=200,cx=320,cy=240,k1=0.01");
    assert_eq!(report(&rig, "site/front.yaml --size 1280x960")["cx"], 640.5);
}

#[test]
fn a_wrong_lens_is_status_2() {
    for (arguments, words) in [
        ("lens missing.yaml", "missing.yaml"),
        ("check --lens missing.yaml,camera=cam1", "missing.yaml"),
        ("lens equisold,fov=190.5", "did you mean `equisolid`"),
        ("run --lens atuo", "did you mean `auto`"),
        ("lens auto", "-i IMAGE"),
        ("lens auto,fov=400", "fov"),
        ("lens equirect --size 0x4", "--size"),
    ] {
        Rig::new().run(arguments).expect(2, words);
    }
}

#[test]
fn auto_comes_near_the_calibrated_centres_of_real_photos() {
    let Some(samples) = crate::outside::samples() else { return };
    let rig = Rig::new();
    for (name, centre, within) in
        [("hall_cam1.jpg", [1612.0, 1617.0], 6.0), ("surround_front.png", [496.6, 331.2], 25.0)]
    {
        rig.write(name, std::fs::read(samples.join("photos").join(name)).unwrap());
        let found = report(&rig, &format!("auto -i {name}"));
        let miss = |key: &str, axis: usize| found[key].as_f64().unwrap() - centre[axis];
        assert!(miss("cx", 0).hypot(miss("cy", 1)) < within, "{found}");
    }
}

#[test]
fn auto_finds_the_circles_of_real_photos_again_in_a_squeezed_sub_stream() {
    let Some(samples) = crate::outside::samples() else { return };
    let rig = Rig::new();
    for name in ["photos/ds_building.jpg", "photos/ocam_lobby.jpg", "checkerboard/0.jpg"] {
        rig.write("whole.jpg", std::fs::read(samples.join(name)).unwrap());
        let (whole, photo) = (report(&rig, "auto -i whole.jpg"), image::open(rig.path("whole.jpg")).unwrap());
        assert!(whole["fx"] == whole["fy"] && whole["notes"].to_string().contains("found the image"), "{whole}");
        for (width, height) in [(704, 576), (640, 360)] {
            photo.resize_exact(width, height, FilterType::Triangle).save(rig.path("sub.png")).unwrap();
            let sub = report(&rig, "auto -i sub.png");
            for (key, side) in [("fx", "width"), ("cx", "width"), ("fy", "height"), ("cy", "height")] {
                let [ours, truth] =
                    [&sub, &whole].map(|lens| lens[key].as_f64().unwrap() / lens[side].as_f64().unwrap());
                assert!((ours / truth - 1.0).abs() < 0.025, "{name}: {key} in {sub}");
            }
        }
    }
}
