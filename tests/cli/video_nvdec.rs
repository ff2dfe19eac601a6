//! Tests `decoder=nvdec` with the simulator's stand-in for NVIDIA's library.

use crate::clips::{AS_IT_IS, PATTERN};
use crate::outside::{self, need};
use crate::rig::Outcome;
use crate::rtsp_camera::{Quirk, RtspCamera, UNLUCKY_PICTURE};
use crate::xavier::Xavier;

fn with_stand_in_library() -> Option<Xavier> {
    let (xavier, folder) = (outside::ffmpeg().and(Xavier::new())?, std::env::var("WARPLINE_TEST_SIMULATOR").ok()?);
    need("nvdec", std::fs::metadata(format!("{folder}/11.4/libnvcuvid.so.1")).ok().and(Some(xavier)))
}

fn run(xavier: &Xavier, driver: &str, settings: &[&str], input: &str) -> std::process::Command {
    xavier.rig.write("trace", "");
    xavier.command(driver, settings, &format!("--backend cuda {AS_IT_IS} -i {input} -o out.y4m"))
}

#[test]
fn the_whole_route_needs_no_other_program() {
    let Some(xavier) = with_stand_in_library() else { return };
    let rig = &xavier.rig;
    let footage = rig.footage("a.h264", 30, "");
    rig.ffmpeg(&format!("{PATTERN} -frames:v 60 -g 12 a.mp4"));
    rig.ffmpeg("-i a.mp4 -i a.mp4 -map 0 -map 1 -c copy two.mp4 -filter_complex hstack[both] -map [both] both.y4m");
    let (camera, all) = (RtspCamera::start(&footage, Quirk::LosesAPacket, 100.0), rig.luma_digests("a.h264"));
    for (input, wanted) in [
        ("a.mp4 -o out.mp4".to_owned(), rig.luma_digests("a.mp4")),
        ("two.mp4,track=both".to_owned(), rig.luma_digests("both.y4m")),
        (format!("{},live=no", camera.url), [&all[..UNLUCKY_PICTURE], &all[20..]].concat()),
    ] {
        let outcome = Outcome::of(run(&xavier, "11.4", &[], &input).env("PATH", ""));
        outcome.expect(0, "read by warpline and decoded by NVDEC");
        assert_eq!(rig.luma_digests("out.y4m"), wanted, "{input}");
    }
    assert_eq!(rig.frame_times("out.mp4").len(), 60);
}

#[test]
fn what_nvdec_refuses_goes_to_a_child_with_the_reason() {
    let Some(xavier) = with_stand_in_library() else { return };
    xavier.rig.ffmpeg(&format!("{PATTERN} -frames:v 5 a.mp4 -frames:v 5 -pix_fmt yuv444p 444.mp4"));
    for (driver, input, reason) in [("11.4", "444.mp4", "only 4:2:0"), ("10.2", "a.mp4", "libnvcuvid")] {
        Outcome::of(&mut run(&xavier, driver, &[], input)).expect(0, reason).expect(0, "decoded by ffmpeg instead");
        assert_eq!(xavier.rig.luma_digests("out.y4m"), xavier.rig.luma_digests(input));
        Outcome::of(run(&xavier, driver, &[], input).env("PATH", "")).expect(1, reason).expect(1, "package ffmpeg");
    }
}

#[test]
fn a_failed_call_loses_no_frame() {
    let Some(xavier) = with_stand_in_library() else { return };
    xavier.rig.ffmpeg(&format!("{PATTERN} -frames:v 12 a.mp4"));
    let wanted = xavier.rig.luma_digests("a.mp4");
    for (call, nth) in [
        ("cuvidGetDecoderCaps", 1),
        ("cuvidCreateVideoParser", 1),
        ("cuvidCreateDecoder", 1),
        ("cuvidParseVideoData", 8),
        ("cuvidDecodePicture", 8),
        ("cuvidMapVideoFrame64", 5),
        ("cuMemcpy2DAsync", 9),
        ("cuvidUnmapVideoFrame64", 5),
    ] {
        let outcome = Outcome::of(&mut run(&xavier, "11.4", &[&format!("FAIL={call}:2@{nth}")], "a.mp4"));
        let log = outcome.expect(0, call).expect(0, "decoded by ffmpeg instead").stderr;
        assert!(xavier.rig.luma_digests("out.y4m") == wanted && !log.contains("simulated Xavier:"), "{call}: {log}");
    }
}
