//! What makes a view a camera of its own: its sub-stream, its bitrate, and who may change the masks over it.

use image::imageops::{FilterType, resize};

use crate::outside;
use crate::rig::Rig;
use crate::served::{CLIP, Served, with_clip};

#[test]
fn a_sub_stream_shows_its_whole_view_wherever_that_is_aimed() {
    let rig = Rig::new();
    rig.run("-i demo,size=256x256 --view projection=source -o demo.png --backend cpu").expect(0, "");
    let input = "-i demo.png --lens equidistant --fps 5 --backend cpu";
    let served = Served::start(&rig, &format!("{input} --view name=a,size=192x108,sub=64x48"));
    let mut former = None;
    for aim in [r#"{"yaw": -40}"#, r#"{"yaw": 40, "fov": 60}"#, r#"{"projection": "cylindrical", "size": "192x108"}"#] {
        assert_eq!(served.request("PATCH", "/api/views/a", &[], aim).status, 200);
        let sub = served.get("/views/a/sub/snapshot.jpg").picture();
        let difference = |other: &image::RgbImage| {
            assert_eq!(other.dimensions(), sub.dimensions());
            other.iter().zip(sub.iter()).map(|(a, b)| usize::from(a.abs_diff(*b))).sum::<usize>() / sub.len()
        };
        let shrunk = resize(&served.get("/views/a/snapshot.jpg").picture(), 64, 48, FilterType::Triangle);
        assert!(difference(&shrunk) < 12, "{aim}: {}", difference(&shrunk));
        assert!(former.replace(shrunk).is_none_or(|former| difference(&former) > 24), "{aim}");
    }
    let stream = served.get("/views/a/sub/stream");
    assert_eq!(served.request("PATCH", "/api/views/a", &[], r#"{"sub": null}"#).status, 200);
    stream.await_end();
    assert!(served.get("/views/a/sub/snapshot.jpg").text().contains("has no sub-stream"));
    assert!(served.request("PATCH", "/api/views/a", &[], r#"{"sub": [65, 48]}"#).text().contains("66x48"));
}

#[test]
fn each_view_s_video_has_its_own_bitrate() {
    let Some(_) = outside::ffmpeg() else { return };
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(19));
    let frame = |_| b"FRAME\n".iter().copied().chain((0..32 * 32).map(|_| random.u8(64..192))).collect::<Vec<_>>();
    rig.write("noise.y4m", [b"YUV4MPEG2 W32 H32 F10:1 Cmono\n".to_vec(), (0..40).flat_map(frame).collect()].concat());
    // With the simulated Xavier, `auto` is our own encoder.
    for encoder in ["auto", "x264"] {
        let views = "--view name=own,projection=source,bitrate=15k --view name=shared,projection=source";
        let run = format!("-i noise.y4m --lens equidistant --encoder {encoder} --bitrate 60k {views} -o {{view}}.mp4");
        rig.run(&run).expect(0, "");
        let [own, shared] = ["own.mp4", "shared.mp4"].map(|name| rig.read(name).len() * 8 / 4 / 1000);
        assert!((8..28).contains(&own) && (35..85).contains(&shared), "{encoder}: {own} and {shared} kbit/s");
    }
}

#[test]
fn only_the_steering_token_changes_masks_and_they_hold_from_the_first_frame_after_a_kill() {
    let rig = with_clip();
    rig.write("steer", "boss");
    rig.write("watch", "guest");
    let settings = "--view name=a,projection=source --state-file state.json";
    let served = Served::start(&rig, &format!("{CLIP} {settings} --token-file steer --watch-token-file watch"));
    let whole = r#"{"points": [[0, 0], [1, 0], [1, 1], [0, 1]]}"#;
    let ask = |method, token: &str| served.request(method, &format!("/api/masks/all?token={token}"), &[], whole).status;
    assert_eq!([ask("PUT", ""), ask("PUT", "guest"), ask("GET", "guest")], [401, 403, 404]);
    assert_eq!([ask("PUT", "boss"), ask("DELETE", "guest"), ask("GET", "guest")], [200, 403, 200]);
    drop(served);
    rig.run(&format!("-i clip.y4m --lens equidistant {settings} --frames 1 -o first.png")).expect(0, "");
    assert!(rig.picture("first.png").iter().all(|sample| sample.abs_diff(128) < 4));
}

#[test]
fn an_emptied_settings_file_lifts_no_mask_and_a_removed_one_is_logged() {
    let (rig, input) = (with_clip(), "input = 'clip.y4m'\nloop = true\n");
    rig.write("a.toml", format!("{input}masks.window.points = [[0, 0], [1, 0], [0, 1]]"));
    let served = Served::start(&rig, "-c a.toml --lens equidistant --view size=16x16");
    rig.write("a.toml", "");
    assert!(served.reload().contains("the new input's masks"), "{}", served.log());
    assert_eq!(served.get("/api/masks/window").status, 200);
    rig.write("a.toml", input);
    served.reload();
    assert!(served.log().contains("mask window is no longer") && served.get("/api/masks/window").status == 404);
}
