//! Tests video files, GStreamer pipelines and CSI cameras as inputs, with the real ffmpeg and GStreamer and
//! with stub scripts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::clips::child_decoders;
use crate::outside;
use crate::rig::{Outcome, Rig, grey_clip, mjpeg_pictures, shown_frames};
use crate::signals::{Running, wait_until};

pub const PLAIN: &str = "--backend cpu --lens pinhole,fov=90 --view fov=60,size=16x16";

fn ffmpeg(rig: &Rig, arguments: &str) -> Option<()> {
    outside::ffmpeg().map(|_| _ = rig.ffmpeg(arguments))
}

/// Returns a warpline command whose `PATH` holds only stubs, with `script` standing in for `program`.
pub fn with_stand_in(rig: &Rig, program: &str, script: &str, arguments: &str) -> Command {
    // `cp` writes the executable, because a fork in another test could inherit our open file and make running
    // it fail.
    rig.write("bin/script", format!("#!/bin/sh\nPATH='{}'\n{script}\n", std::env::var("PATH").unwrap()));
    let path = rig.path(&format!("bin/{program}"));
    Outcome::of(Command::new("cp").arg(rig.path("bin/script")).arg(&path)).expect(0, "");
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = rig.command(&format!("{PLAIN} {arguments}"));
    command.env("PATH", rig.path("bin"));
    command
}

/// Returns whether warpline runs under an emulator, which could not be found on the `PATH` that these tests
/// set.
fn is_emulated() -> bool {
    std::env::var_os("WARPLINE_TEST_RUNNER").is_some()
}

#[test]
fn a_file_of_any_name_loses_no_frame_and_loops() {
    let (rig, name) = (Rig::new(), "-concat:a b ! $(c) %d'\".mp4");
    rig.write("clip.y4m", grey_clip(6));
    // The clip has gaps in its timestamps, which the decoder must not fill with repeated frames.
    let Some(()) = ffmpeg(&rig, "-i clip.y4m -vf setpts=N*N -vsync vfr -pix_fmt yuvj420p -qp 1 a.mp4") else { return };
    fs::rename(rig.path("a.mp4"), rig.path(name)).unwrap();
    for decoder in child_decoders() {
        let frames = |more| {
            let mut command = rig.command(&format!("{PLAIN} -o - {more} -i"));
            shown_frames(&Outcome::of(command.arg(format!("{name},decoder={decoder}"))).expect(0, "0 bad").stdout)
        };
        assert_eq!(frames(""), [0, 1, 2, 3, 4, 5], "{decoder}");
        assert_eq!(frames("--loop --frames 8"), [0, 1, 2, 3, 4, 5, 0, 1], "{decoder}");
    }
}

#[test]
fn colour_odd_sizes_rotation_and_rate_come_through() {
    let rig = Rig::new();
    let card = image::RgbImage::from_fn(67, 45, |x, _| if x < 33 { [40, 200, 60] } else { [200, 40, 60] }.into());
    card.save(rig.path("card.png")).unwrap();
    for ffmpeg_arguments in [
        "-r 12 -i card.png -vf scale=66:44:out_color_matrix=bt709,format=yuv420p -colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv hd.mp4",
        "-r 12 -i card.png -pix_fmt yuv420p -c:v ffv1 odd.mkv",
        "-i hd.mp4 -c copy -metadata:s:v rotate=270 turned.mp4",
    ] {
        let Some(()) = ffmpeg(&rig, ffmpeg_arguments) else { return };
    }
    for decoder in child_decoders() {
        for (name, size) in [("hd.mp4", (66, 44)), ("odd.mkv", (67, 45)), ("turned.mp4", (44, 66))] {
            let view = "--backend cpu --lens pinhole,fov=90 --view projection=source";
            rig.run(&format!("-i {name},decoder={decoder} {view} -o a.png -o a.y4m")).expect(0, "1 frame,");
            let picture = rig.picture("a.png");
            assert_eq!(picture.dimensions(), size, "{decoder} {name}");
            for (ours, wanted) in [((5, 5), (5, 5)), ((size.0 - 5, size.1 - 5), (60, 40))] {
                let (ours, wanted) = (picture.get_pixel(ours.0, ours.1).0, card.get_pixel(wanted.0, wanted.1).0);
                assert!((0..3).all(|at| ours[at].abs_diff(wanted[at]) <= 4), "{decoder} {name}: {ours:?}");
            }
            assert!(String::from_utf8_lossy(&rig.read("a.y4m")[..60]).contains(" F12:1 "), "{decoder} {name}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_decoded_fails_in_the_decoders_words() {
    let rig = Rig::new();
    let Some(()) = ffmpeg(&rig, "-f lavfi -i sine=d=0.1 sound.wav") else { return };
    rig.write("junk.mp4", [7; 5000]);
    rig.run("-i sound.wav -o a.jpg").expect(1, "holds no video");
    rig.run("-i junk.mp4 -o a.jpg").expect(1, "Invalid data");
    if outside::gstreamer().is_some() {
        rig.run("-i junk.mp4,decoder=gstreamer -o a.jpg").expect(1, "junk.mp4: gst-launch-1.0 ended");
        ffmpeg(&rig, "-f lavfi -i sine=d=0.05 short.m4a");
        rig.run("-i short.m4a,decoder=gstreamer -o a.jpg").expect(1, "holds no video");
        rig.run("-i gst:nvnothing,live=no -o a.jpg").expect(1, "`nvnothing`; install nvidia-l4t-gstreamer");
    }
    assert!(!rig.path("a.jpg").exists());
}

#[test]
fn a_pipeline_that_ends_loses_no_frame() {
    let (rig, Some(_)) = (Rig::new(), outside::gstreamer()) else { return };
    let pipeline = "gst:videotestsrc num-buffers=7 ! 'video/x-raw, format=RGB, width=35, height=21' ! appsink";
    let outcome = Outcome::of(rig.command(&format!("{PLAIN} -o - -i")).arg(pipeline)).expect(0, "0 bad");
    assert_eq!(mjpeg_pictures(&outcome.stdout).len(), 7);
}

#[test]
fn a_missing_program_is_named_with_its_package() {
    let rig = Rig::new();
    rig.write("a.mp4", "video");
    for (input, package) in [("a.mp4", "package ffmpeg"), ("csi://0", "package gstreamer1.0-tools")] {
        if !is_emulated() {
            Outcome::of(rig.command(&format!("-i {input} -o a.jpg")).env("PATH", rig.path(""))).expect(1, package);
        }
    }
}

#[test]
fn the_jetson_pipelines_survive_nvidias_chatter() {
    let (rig, Some(_), false) = (Rig::new(), outside::gstreamer(), is_emulated()) else { return };
    rig.write("a.mp4", "video");
    let script = "echo \"$* ${NOTIFY_SOCKET:-alone}\" >arguments_seen; yes 'Opening in BLOCKING MODE' | head -n 9000
        exec gst-launch-1.0 videotestsrc pattern=white ! video/x-raw,format=NV12,width=34,height=21 ! gdppay ! fdsink fd=3";
    for (input, pipeline) in [
        (
            "csi://1,size=640x480,fps=30",
            "nvarguscamerasrc sensor-id=1 ! video/x-raw(memory:NVMM),format=NV12,width=640,height=480,framerate=30/1 ! nvvidconv",
        ),
        ("a.mp4,decoder=jetson", "decodebin caps=video/x-raw(memory:NVMM) ! nvvidconv ! video/x-raw,format=I420"),
    ] {
        let mut command = with_stand_in(&rig, "gst-launch-1.0", script, &format!("-i {input} --frames 2 -o a.png"));
        Outcome::of(command.env("NOTIFY_SOCKET", rig.path("notify"))).expect(0, "0 bad");
        let arguments_seen = String::from_utf8(rig.read("arguments_seen")).unwrap();
        assert!(
            arguments_seen.contains(pipeline) && arguments_seen.ends_with("fdsink fd=3 sync=false alone\n"),
            "{arguments_seen}"
        );
        assert!(rig.picture("a.png").iter().all(|&sample| sample > 250));
    }
}

#[test]
fn a_software_decoder_never_reaches_nvvidconv() {
    let (rig, Some(_), false) = (Rig::new(), outside::gstreamer(), is_emulated()) else { return };
    rig.write("clip.y4m", grey_clip(3));
    let Some(()) = ffmpeg(&rig, "-i clip.y4m -c:v mpeg4 a.mp4") else { return };
    // This imitates nvvidconv, which fails if both its input and its output are in ordinary memory.
    let script = r#"exec timeout 30 gst-launch-1.0 $(echo "$*" | sed 's/nvvidconv/identity error-after=1/')"#;
    let mut command = with_stand_in(&rig, "gst-launch-1.0", script, "-i a.mp4,decoder=jetson -o a.mjpeg");
    Outcome::of(&mut command).expect(1, "holds no video in a format that this decoder takes");
}

#[test]
fn a_csi_camera_without_a_size_is_warned_of() {
    let (rig, Some(_), false) = (Rig::new(), outside::gstreamer(), is_emulated()) else { return };
    let script = "exec gst-launch-1.0 videotestsrc ! video/x-raw,format=I420 ! gdppay ! fdsink fd=3";
    for (input, warnings) in [("csi://1", 1), ("csi://1,size=320x240", 0)] {
        let mut command = with_stand_in(&rig, "gst-launch-1.0", script, &format!("-i {input} --frames 1 -o a.jpg"));
        let log = Outcome::of(&mut command).expect(0, "0 bad").stderr;
        assert_eq!(log.matches("as in csi://1,size=").count(), warnings, "{log}");
    }
}

#[test]
fn gstreamer_takes_over_from_the_ffmpeg_of_jetpack_4() {
    let (rig, Some(_), false) = (Rig::new(), outside::gstreamer(), is_emulated()) else { return };
    rig.write("clip.y4m", grey_clip(3));
    let Some(()) = ffmpeg(&rig, "-i clip.y4m a.mp4") else { return };
    let script = r#"echo 'Invalid loglevel "level+info". Possible levels are numbers or:' >&2
        printf '"%s"\n' quiet panic fatal error warning info verbose debug trace >&2; exit 1"#;
    with_stand_in(&rig, "gst-launch-1.0", "exec gst-launch-1.0 \"$@\"", "");
    Outcome::of(&mut with_stand_in(&rig, "ffmpeg", script, "-i a.mp4 -o a.mjpeg")).expect(0, "3 frames");
    Outcome::of(&mut with_stand_in(&rig, "ffmpeg", script, "-i a.mp4,decoder=ffmpeg -o a.mjpeg"))
        .expect(1, "older than version 4; use decoder=gstreamer");
}

#[test]
fn a_child_dies_with_a_killed_service() {
    let (rig, false) = (Rig::new(), is_emulated()) else { return };
    let script = "echo $$ >part; mv part pid; exec sleep 100";
    let service = Running::start(&mut with_stand_in(&rig, "gst-launch-1.0", script, "-i csi://0 -o a.jpg"));
    wait_until(30, || rig.path("pid").exists());
    let stat = format!("/proc/{}/stat", String::from_utf8(rig.read("pid")).unwrap().trim());
    let is_alive = || fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(is_alive());
    drop(service);
    wait_until(10, || !is_alive());
}

#[test]
fn a_password_is_never_repeated() {
    let (rig, url) = (Rig::new(), "rtsp://me:hunter2@127.0.0.1/a");
    rig.write("unquoted.toml", format!("input = {url}"));
    let check = rig.run(&format!("check -i {url}")).expect(0, "");
    assert!(String::from_utf8(check.stdout).unwrap().contains("rtsp://me:***@127.0.0.1/a"));
    let mut outcomes = vec![rig.run(url).expect(2, "me:***"), rig.run("-c unquoted.toml").expect(2, "me:***")];
    if !is_emulated() {
        // ffmpeg reads a camera over UDP, so it is given the password.
        let script = "echo \"$*\" >arguments_seen; cat; echo hunter2 is wrong; exit 1";
        let mut command = with_stand_in(&rig, "ffmpeg", script, &format!("-i {url},live=no,transport=udp -o a.jpg"));
        outcomes.push(Outcome::of(command.env("RUST_LOG", "trace")).expect(1, "*** is wrong"));
        assert!(!String::from_utf8(rig.read("arguments_seen")).unwrap().contains("hunter2"));
    }
    assert!(outcomes.iter().all(|outcome| !outcome.stderr.contains("hunter2")));
}
