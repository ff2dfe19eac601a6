//! Tests that privacy masks hold in every picture that the whole program makes.

use image::{Rgb, RgbImage};

use crate::outside::ffmpeg;
use crate::rig::Rig;
use crate::served::{Served, eventually};

const MASK: &str = "masks.window.points = [[0.25, 0.25], [0.75, 0.25], [0.75, 0.75], [0.25, 0.75]]";

/// Returns three frames of a still 64x64 scene. What lies under `MASK` follows from `secret`, and changes in each frame.
fn clip(secret: u64) -> Vec<u8> {
    let (mut bytes, mut hidden) = (b"YUV4MPEG2 W64 H64 F10:1 C420jpeg\n".to_vec(), fastrand::Rng::with_seed(secret));
    for _ in 0..3 {
        bytes.extend(b"FRAME\n");
        for side in [64, 32, 32] {
            let is_masked = |at: u32| (side / 4..3 * side / 4).contains(&at);
            let sample = |(x, y)| if is_masked(x) && is_masked(y) { hidden.u8(..) } else { (40 + 2 * x + y) as u8 };
            bytes.extend((0..side * side).map(|index| (index % side, index / side)).map(sample));
        }
    }
    bytes
}

/// Asserts that each output's files are the same for two secrets with the mask, and are not without it.
fn assert_hidden(rig: &Rig, views: &[&str], outputs: &[&str]) {
    rig.write("masked.toml", MASK);
    rig.write("open.toml", "");
    let run = |settings: &str, secret| {
        rig.write("clip.y4m", clip(secret));
        let folder = format!("{settings}{secret}");
        let views: String = views.iter().map(|view| format!(" --view size=32x32,{view}")).collect();
        let outputs: String = outputs.iter().map(|output| format!(" -o {folder}/{{view}}{output}")).collect();
        rig.run(&format!("run -c {settings}.toml -i clip.y4m --lens equidistant {views} {outputs}")).expect(0, "");
        rig.list(&folder).into_iter().map(|name| (rig.read(&format!("{folder}/{name}")), name)).collect::<Vec<_>>()
    };
    let (masked, open) = ([1, 2].map(|secret| run("masked", secret)), [1, 2].map(|secret| run("open", secret)));
    assert!(masked[0].len() >= views.len() * outputs.len() && masked[0].len() == masked[1].len());
    masked[0].iter().zip(&masked[1]).for_each(|(a, b)| assert!(a == b, "{} shows what is masked", a.1));
    open[0].iter().zip(&open[1]).for_each(|(a, b)| assert!(a != b, "{} does not look at the mask", a.1));
}

#[test]
fn inputs_that_differ_only_under_a_mask_give_the_same_files() {
    let projections = ["source", "cylindrical", "equirect", "stereographic", "fisheye", "polar", "rectified"];
    let projections = projections.map(|name| format!("projection={name}"));
    let others = ["fov=120", "sampling=bicubic,yaw=30", "antialias=off", "levels=auto,fov=120"];
    let views: Vec<&str> = projections.iter().map(String::as_str).chain(others).collect();
    assert_hidden(&Rig::new(), &views, &[".y4m", ".mjpeg", "-{n}.png"]);
}

#[test]
fn formulas_read_the_masked_frame() {
    assert_hidden(&Rig::for_formulas(), &["map=source(2*y,2*x)", "color=fract(9*pixel)"], &[".mjpeg", "-{n}.png"]);
}

#[test]
fn recordings_are_masked() {
    if ffmpeg().is_some() {
        assert_hidden(&Rig::new(), &["projection=source"], &[".mp4", ".ts"]);
    }
}

#[test]
fn what_moves_under_a_mask_is_not_motion() {
    let rig = Rig::new();
    rig.write("clip.y4m", clip(1));
    rig.write("masked.toml", MASK);
    let run = "run -i clip.y4m --lens equidistant --view projection=source";
    rig.run(&format!("{run} -o open/{{n}}.jpg,motion=true")).expect(0, "");
    rig.run(&format!("{run} -c masked.toml -o masked/{{n}}.jpg,motion=true")).expect(0, "");
    assert_eq!((rig.list("open").len(), rig.list("masked").len()), (2, 0));
}

#[test]
fn a_still_gets_its_pixels_back_when_a_mask_moves_or_goes_and_that_is_not_motion() {
    let rig = Rig::new();
    // On a GPU, a JPEG is decoded into device memory and a PNG is not.
    for still in ["still.png", "still.jpg"] {
        RgbImage::from_pixel(64, 64, Rgb([240; 3])).save(rig.path(still)).unwrap();
        rig.write("masked.toml", "masks.a.points = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]");
        let arguments = "--lens equidistant --view name=v,projection=source -o moved/{n}.jpg,motion=true";
        let served = Served::start(&rig, &format!("run -c masked.toml -i {still} {arguments}"));
        let halves = |path| {
            let picture = served.get(path).picture();
            [16, 48].map(|x| (u32::from(picture.get_pixel(x, 32)[1]) + 4) / 8 * 8)
        };
        let shown = || ["/source/snapshot.jpg", "/views/v/snapshot.jpg"].map(halves);
        assert_eq!(shown(), [[128, 240]; 2], "{still}");
        let moved = r#"{"points": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}"#;
        assert_eq!(served.request("PUT", "/api/masks/a", &[], moved).status, 200);
        eventually("the mask to move", || (shown() == [[240, 128]; 2]).then_some(()));
        assert_eq!(served.request("DELETE", "/api/masks/a", &[], "").status, 200);
        eventually("the mask to go", || (shown() == [[240, 240]; 2]).then_some(()));
        assert!(rig.list("moved").is_empty());
    }
}
