//! Tests the labels that the whole program draws.

use image::RgbImage;

use crate::outside::ffmpeg;
use crate::rig::{Outcome, Rig};
use crate::served::Served;

/// Returns a clip of one grey, at two frames a second.
fn still_clip(frames: usize) -> Vec<u8> {
    let frame = [b"FRAME\n".as_slice(), &[100; 32 * 32], &[128; 2 * 16 * 16]].concat();
    [b"YUV4MPEG2 W32 H32 F2:1 C420jpeg XCOLORRANGE=FULL\n".to_vec(), frame.repeat(frames)].concat()
}

/// Runs one 320x48 view with this label in a time zone. The view takes further `keys`.
fn run(rig: &Rig, zone: &str, label: &str, keys: &str, arguments: &str) -> Outcome {
    let view = format!("name=door,projection=source,size=320x48,label=\"{label}\"{keys}");
    Outcome::of(rig.command(&format!("run --lens equidistant {arguments}")).args(["--view", &view]).env("TZ", zone))
}

fn pictures(rig: &Rig, folder: &str) -> Vec<RgbImage> {
    rig.list(folder).iter().map(|name| rig.picture(&format!("{folder}/{name}"))).collect()
}

#[test]
fn the_time_is_the_frames_own_in_the_local_zone() {
    let (rig, Some(mut ffmpeg)) = (Rig::new(), ffmpeg()) else { return };
    rig.write("clip.y4m", still_clip(4));
    let encode = "-v error -i clip.y4m -c:v libx264 -metadata creation_time=2024-02-29T23:59:59Z dated.mp4";
    Outcome::of(ffmpeg.current_dir(rig.path("")).args(encode.split(' '))).expect(0, "");
    let shown = |zone, label| {
        run(&rig, zone, label, "", "-i dated.mp4 -o out/{n}.png").expect(0, "");
        pictures(&rig, "out")
    };
    let (utc, india) = (shown("UTC0", "{view} {time}"), shown("IST-5:30", "{view} {time}"));
    assert!(utc[0] == utc[1] && utc[1] != utc[2] && utc[2] == utc[3]);
    assert!(utc[0] == shown("UTC0", "door 2024-02-29 23:59:59 UTC")[0]);
    assert!(india[2] == shown("UTC0", "door 2024-03-01 05:30:00 +05:30")[2]);
}

#[test]
fn an_undated_file_counts_its_own_seconds_and_a_ticking_label_is_not_motion() {
    let rig = Rig::new();
    rig.write("clip.y4m", still_clip(9));
    run(&rig, "UTC0", "{time}", "", "-i clip.y4m -o all/{n}.png -o moved/{n}.jpg,motion=0.0001").expect(0, "");
    let mut shown = pictures(&rig, "all");
    shown.dedup();
    assert_eq!((shown.len(), rig.list("moved").len()), (5, 0));
}

#[test]
fn a_label_is_white_on_black_in_every_output_whatever_a_formula_does() {
    let (rig, Some(_)) = (Rig::for_formulas(), ffmpeg()) else { return };
    rig.write("clip.y4m", still_clip(2));
    let outputs = ["out.png", "out.jpg", "out.y4m", "out.mp4"];
    let arguments = format!("-i clip.y4m --bitrate 500k -o {}", outputs.join(" -o "));
    run(&rig, "UTC0", "Вход №1 Ωμέγα", ",levels=auto,color=rgb(1,0,0)", &arguments).expect(0, "");
    let exact = rig.picture("out.png");
    assert_eq!([exact.get_pixel(0, 0).0, exact.get_pixel(0, 16).0], [[0; 3], [255, 0, 0]]);
    assert!(exact.pixels().filter(|pixel| pixel.0.iter().all(|&sample| sample > 200)).count() > 100);
    for output in outputs {
        let decode = format!("-v error -i {output} -frames:v 1 -f rawvideo -pix_fmt rgb24 -");
        let decoded =
            Outcome::of(ffmpeg().unwrap().current_dir(rig.path("")).args(decode.split(' '))).expect(0, "").stdout;
        let decoded = RgbImage::from_raw(320, 48, decoded).unwrap();
        let error = |(x, y)| u32::from(decoded.get_pixel(x, y)[1].abs_diff(exact.get_pixel(x, y)[1]));
        let mean = (0..96 * 14).map(|index| (index % 96, index / 96)).map(error).sum::<u32>() / (96 * 14);
        assert!(mean < 6, "{output} is off by {mean}");
    }
}

#[test]
fn what_cannot_be_shown_is_refused_or_reported() {
    let rig = Rig::new();
    rig.write("clip.y4m", still_clip(1));
    let with = |label: &str| run(&rig, "UTC0", label, "", "-i clip.y4m -o out.png");
    with("{name}").expect(2, "unknown placeholder `name`");
    with("玄関").expect(2, "Latin, Greek and Cyrillic");
    assert!(!with(&"word ".repeat(40)).expect(0, "").stderr.contains("cut short"));
    with(&"x".repeat(256)).expect(0, "view door: the label is cut short at 320x48");
}

#[test]
fn a_sub_stream_has_the_masks_and_a_label_of_its_own_size() {
    let (rig, Some(mut ffmpeg)) = (Rig::new(), ffmpeg()) else { return };
    rig.write("clip.y4m", still_clip(1));
    rig.write("masked.toml", "masks.a.points = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]");
    let view = "name=door,projection=source,size=1920x1080,sub=160x90,label={view}";
    let input = "-i clip.y4m --loop --fps 20 --lens equidistant --rtsp-listen 127.0.0.1:0";
    let served = Served::start(&rig, &format!("run -c masked.toml {input} --view {view}"));
    let address = served.get("/api/views").json()[0]["addresses"]["rtsp_sub"].as_str().unwrap().to_owned();
    let grab =
        format!("-v error -rtsp_transport tcp -analyzeduration 0 -probesize 32 -i {address} -frames:v 1 sub.png");
    Outcome::of(ffmpeg.current_dir(rig.path("")).args(grab.split(' '))).expect(0, "");
    let picture = rig.picture("sub.png");
    let brightest = (0..48 * 16).map(|index| picture.get_pixel(index % 48, index / 48)[1]).max();
    for (x, y, expected) in [(1, 1, 0), (8, 24, 100), (140, 60, 128)] {
        assert!(picture.get_pixel(x, y)[1].abs_diff(expected) < 12, "{:?} at {x},{y}", picture.get_pixel(x, y));
    }
    assert!(brightest > Some(200));
}
