//! Tests how warpline drives a Jetson's GStreamer elements, with scripts that stand in for them.

use std::process::Command;

use crate::clips::rig_with_ffmpeg;
use crate::inputs::with_stand_in;
use crate::outside::{self, need};
use crate::rig::{Outcome, Rig};
use crate::rtsp_camera::{Quirk, RtspCamera};
use crate::served::{Served, eventually};

/// Runs the real GStreamer, with software elements in place of the Jetson's decoder.
const WORKS: &str =
    r#"set -f; exec gst-launch-1.0 $(echo "$*" | sed 's/nvv4l2decoder[^!]*/avdec_h264 /; s/nvvidconv/videoconvert/')"#;

pub fn rig() -> Option<Rig> {
    need("namespaces", Command::new("unshare").args(["-rm", "true"]).status().ok().filter(|status| status.success()))?;
    outside::gstreamer().and(rig_with_ffmpeg())
}

/// Returns a command that takes the machine for a stock Jetson, which has GStreamer and no ffmpeg. `hardware` runs in
/// place of any pipeline that has one of NVIDIA's elements.
pub fn on_a_jetson(rig: &Rig, hardware: &str, arguments: &str) -> Command {
    rig.write("etc/nv_tegra_release", "# R35 (release), REVISION: 4.1, GCID: 1, BOARD: t186ref\n");
    let script =
        format!("echo \"$*\" >>pipelines\ncase \"$*\" in *' nv'*) {hardware} ;; esac; exec gst-launch-1.0 \"$@\"");
    let inner = with_stand_in(rig, "gst-launch-1.0", &script, arguments);
    // The libraries of the real GStreamer are found through these two.
    let enter =
        "cp -an /etc/ld.so.cache /etc/alternatives etc || true; mount --bind etc /etc; PATH=$PWD/bin exec \"$@\"";
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-ec", enter, "sh"]).arg(inner.get_program()).args(inner.get_args());
    command.current_dir(rig.path(""));
    command
}

fn pipelines_with(rig: &Rig, words: &str) -> usize {
    std::fs::read_to_string(rig.path("pipelines")).unwrap_or_default().matches(words).count()
}

#[test]
fn our_packets_feed_the_hardware_and_a_failed_or_silent_decoder_is_replaced() {
    let Some(rig) = rig() else { return };
    rig.footage("a.h264", 20, "");
    for (hardware, words) in [
        (WORKS, "read by warpline and decoded by the Jetson's hardware decoder"),
        ("echo 'ERROR: nvv4l2decoder0: no surfaces' >&2; exit 1", "no surfaces. It is decoded by GStreamer instead"),
        ("echo 'Stream format not found, dropping the frame'; exec sleep 100", "last said: Stream format not found"),
    ] {
        Outcome::of(&mut on_a_jetson(&rig, hardware, "-i a.h264 -o a.mjpeg")).expect(0, words).expect(0, "20 frames");
    }
    assert_eq!((pipelines_with(&rig, "h264parse ! avdec_h264"), pipelines_with(&rig, "decodebin")), (2, 0));
    assert_eq!(pipelines_with(&rig, "disable-dpb"), 0);
}

#[test]
fn each_connection_tries_the_hardware_again() {
    let Some(rig) = rig() else { return };
    let camera = RtspCamera::start(&rig.footage("a.h264", 20, "-refs 1"), Quirk::None, 20.0);
    let hardware = format!("mkdir failed 2>/dev/null && exit 1; {WORKS}");
    let served = Served::spawn(&mut on_a_jetson(&rig, &hardware, &format!("-i {} -o a.jpg", camera.url)));
    served.await_log("It is decoded by GStreamer instead");
    eventually("the hardware's return", || (pipelines_with(&rig, "nvv4l2decoder disable-dpb=true") >= 2).then_some(()));
}

#[test]
fn a_camera_with_several_reference_frames_keeps_the_decoders_picture_buffer() {
    let Some(rig) = rig() else { return };
    let camera = RtspCamera::start(&rig.footage("a.h264", 20, "-refs 3"), Quirk::None, 20.0);
    Outcome::of(&mut on_a_jetson(&rig, WORKS, &format!("-i {} --frames 2 -o a.mjpeg", camera.url))).expect(0, "");
    assert!(pipelines_with(&rig, "nvv4l2decoder") > 0 && pipelines_with(&rig, "disable-dpb") == 0);
}

#[test]
fn argus_has_time_to_close_and_sees_no_display() {
    let Some(rig) = rig() else { return };
    let argus = "trap '' INT TERM; gst-launch-1.0 videotestsrc ! video/x-raw,format=I420 ! gdppay ! fdsink fd=3
        sleep 2; echo \"${DISPLAY:-none}\" >closed; exit";
    let mut command = on_a_jetson(&rig, argus, "-i csi://0,size=320x240 --frames 1 -o a.jpg");
    Outcome::of(command.env("DISPLAY", "localhost:10.0")).expect(0, "");
    assert_eq!(rig.read("closed"), b"none\n");
}

#[test]
fn a_csi_camera_that_gives_no_frame_is_reported_with_its_mode_and_last_words() {
    let Some(rig) = rig() else { return };
    let argus = "echo 'Error generated. No cameras available' >&2; exec sleep 100";
    let served = Served::spawn(&mut on_a_jetson(&rig, argus, "-i csi://0,size=640x480,fps=20,timeout=1 -o a.jpg"));
    served.await_log("at 640x480 and 20 fps, and last said: Error generated. No cameras available");
}

#[test]
fn the_encoder_is_asked_not_to_reorder_unless_its_plugin_is_too_old() {
    let Some(rig) = rig() else { return };
    let encoder = r#"set -f; exec gst-launch-1.0 $(echo "$*" | sed 's/nvvidconv.*nvv4l2h264enc[^!]*/x264enc tune=zerolatency /')"#;
    let arguments = "-i demo,size=64x64 --frames 2 --encoder jetson --view name=big,size=160x160 -o a.mp4,view=big";
    Outcome::of(&mut on_a_jetson(&rig, encoder, arguments)).expect(0, "2 frames");
    assert_eq!(pipelines_with(&rig, "poc-type=2 insert-vui=true"), pipelines_with(&rig, "nvv4l2h264enc"));
    let old = format!("echo \"$*\" | grep -q poc-type && exit 1; {encoder}");
    Outcome::of(&mut on_a_jetson(&rig, &old, arguments)).expect(0, "works only without poc-type");
}
