//! Tests `warpline accept`, on the simulated Xavier and with no GPU.

use crate::inputs::{PLAIN, with_stand_in};
use crate::outside::{ffmpeg, need};
use crate::rig::{Outcome, Rig, grey_clip};
use crate::video_jetson;

/// Flags for a load that the simulator can sustain even on a busy machine.
const LIGHT: &str = "--size 96x96 --fps 4 --seconds 2";

/// Runs `warpline accept` on the simulator, and returns its outcome and its report. `setting` is an
/// `XAVIER_SIM_` variable, written as `NAME=VALUE` without that prefix, or a `PATH`.
fn accept(driver: &str, setting: &str, flags: &str) -> Option<(Outcome, String)> {
    let (simulator, rig) = (need("simulator", std::env::var("WARPLINE_TEST_SIMULATOR").ok())?, Rig::new());
    rig.write("clip.y4m", grey_clip(12));
    rig.write("tmp/kept", "");
    let mut command = rig.command(&format!("accept {LIGHT} {flags}"));
    command.env("LD_LIBRARY_PATH", format!("{simulator}/{driver}")).env("TMPDIR", rig.path("tmp"));
    // The owner's own settings must neither be used nor get in the way.
    command.envs([("WARPLINE_OUTPUT", "own.mjpeg"), ("WARPLINE_TOKEN", "own"), ("WARPLINE_BACKEND", "cpu")]);
    let variable = |name| if name == "PATH" { "PATH".to_owned() } else { format!("XAVIER_SIM_{name}") };
    command.envs(setting.split_once('=').map(|(name, value)| (variable(name), value)));
    let outcome = Outcome::of(&mut command);
    assert_eq!(rig.list("."), ["clip.y4m", "tmp", "warpline-acceptance.md"], "{}", outcome.stderr);
    assert_eq!(rig.list("tmp"), ["kept"]);
    Some((outcome, String::from_utf8(rig.read("warpline-acceptance.md")).unwrap()))
}

/// Returns whether the simulator has its stand-in for NVDEC, which is built only where libavcodec is.
pub fn simulates_nvdec() -> bool {
    let library = std::env::var("WARPLINE_TEST_SIMULATOR").ok().map(|folder| format!("{folder}/11.4/libnvcuvid.so.1"));
    need("nvdec", library.filter(|library| std::path::Path::new(library).exists())).is_some()
}

#[track_caller]
fn assert_says(report: &str, step: &str, result: &str, words: &str) {
    let row = report.lines().find(|line| line.starts_with(&format!("| {step} | {result} |")));
    assert!(row.is_some_and(|row| row.contains(words)), "not {step}, {result}, `{words}`:\n{report}");
}

/// The simulator cannot run formulas and says nothing about speed, so those steps are left out.
#[test]
fn a_sound_board_passes_all_that_the_simulator_can_show() {
    let steps = "doctor,managed,mapped,device,jpeg-decoder,views,masks,arrays,vision,sustained,camera";
    let Some((outcome, report)) = accept("11.4", "", &format!("--only {steps} -i demo,size=64x64,fps=4")) else {
        return;
    };
    steps.split(',').for_each(|step| assert_says(&report, step, "passed", ""));
    assert_says(&report, "sustained", "passed", "96x96 to 4 views at");
    assert_says(&report, "camera", "passed", "64x64 to 4 views at");
    for words in ["**Passed in part", "Xavier (simulated)", "mapped memory", "resident MB"] {
        assert!(report.contains(words), "no `{words}`:\n{report}");
    }
    outcome.expect(0, "passed; the report is warpline-acceptance.md");
}

#[test]
fn the_video_steps_need_only_the_driver() {
    let steps = "decoder,h264,recording,rtsp,sustained-h264";
    let Some((outcome, report)) =
        simulates_nvdec().then(|| accept("11.4", "PATH=/nowhere", &format!("--only {steps}"))).flatten()
    else {
        return;
    };
    steps.split(',').for_each(|step| assert_says(&report, step, "passed", ""));
    assert_says(&report, "decoder", "passed", "H.265: by NVDEC");
    assert_says(&report, "rtsp", "passed", "after an ONVIF move: 4 frames");
    outcome.expect(0, "passed");
}

#[test]
fn planted_faults_fail_the_video_steps() {
    for (setting, step, words) in [
        ("FAIL=cuvidCreateDecoder:2", "decoder", "H.264 FAILED"),
        ("SKIP_KERNEL=h264_interpolate", "recording", "wrong"),
        ("FAULT=wrong-picture", "rtsp", "its sub-stream FAILED: the pictures are wrong"),
        ("FAIL=cuvidMapVideoFrame64:700@6", "sustained-h264", "700"),
    ] {
        let Some((outcome, report)) =
            simulates_nvdec().then(|| accept("11.4", setting, &format!("--only {step}"))).flatten()
        else {
            return;
        };
        assert_says(&report, step, "FAILED", words);
        outcome.expect(1, step);
    }
}

#[test]
fn a_jetsons_decoder_is_held_to_the_pattern() {
    let Some(rig) = video_jetson::rig() else { return };
    // These stand in for the hardware: one is right, and one mistakes the range of its samples.
    for (converter, status, words) in [
        ("videoconvert", 0, "H.265: by the Jetson's decoder"),
        ("videoconvert ! videobalance contrast=0.86", 1, "the pictures are wrong"),
    ] {
        let hardware = format!(
            r#"set -f; exec gst-launch-1.0 $(echo "$*" | sed -E 's/(h26.)parse ! nvv4l2decoder[^!]*/\1parse ! avdec_\1 /; s/nvvidconv/{converter}/')"#
        );
        // That command ends with the flags of a run, which `accept` takes the place of.
        let run = video_jetson::on_a_jetson(&rig, &hardware, "");
        let start = run.get_args().take(run.get_args().len() - PLAIN.split(' ').count());
        let mut command = std::process::Command::new(run.get_program());
        Outcome::of(command.args(start).args(["accept", "--only", "decoder"]).current_dir(rig.path("")))
            .expect(status, words);
    }
}

/// `python/tests/test_acceptance.py` runs the script itself.
#[test]
fn the_python_package_may_be_absent_unless_its_python_is_named() {
    let rig = Rig::new();
    Outcome::of(rig.command("accept --only python").env("PATH", "/nowhere")).expect(0, "skipped: there is no python3");
    rig.run("accept --only python --python nowhere/python").expect(1, "there is no");
    for (script, status, words) in [
        ("echo sorts: right", 0, "passed: sorts: right"),
        ("echo sorts FAILED; exit 1", 1, "sorts FAILED"),
        ("exit 77", 1, "not installed"),
        ("kill -9 $$", 1, "without a finding"),
    ] {
        with_stand_in(&rig, "python3", script, "");
        rig.run("accept --only python --python .").expect(status, words);
    }
}

#[test]
fn the_gpus_encoder_is_timed_and_is_read_back_if_a_program_can() {
    let Some((outcome, report)) = accept("10.2", "PATH=/nowhere", "--only h264,rtsp") else { return };
    assert_says(&report, "rtsp", "skipped", "needs NVDEC, ffmpeg or GStreamer");
    assert_says(&report, "h264", "passed", "(cuda): 10 frames were encoded but not read back");
    assert_says(&report, "h264", "passed", "ms to render and encode");
    outcome.expect(0, "passed");
    let Some((_, (_, report))) = ffmpeg().zip(accept("11.4", "", "--only h264")) else { return };
    assert_says(&report, "h264", "passed", "(cuda): 10 frames were encoded and read back");
}

#[test]
fn planted_faults_fail_their_steps_and_no_others() {
    for (setting, failing, words, passing) in [
        ("FAULT=stale-managed", "managed", "differs from the CPU's", "mapped"),
        ("FAULT=wrong-picture", "device", "differs from the CPU's", "jpeg-decoder"),
        ("SKIP_KERNEL=pyramid_halve", "views", "small view FAILED", "device"),
        ("SKIP_KERNEL=fill_masks", "masks", "show what it should hide", "device"),
        (
            "SKIP_KERNEL=array_scan",
            "arrays",
            "GPU FAILED: wrong results from inclusive_scan, exclusive_scan;",
            "device",
        ),
        ("FAULT=wrong-picture", "vision", "the pictures are wrong", "jpeg-decoder"),
        ("FAULT=no-jit", "formulas", "ptxjitcompiler", "jpeg-decoder"),
        ("FAULT=small-blocks", "sustained", "exceed this kernel's limit", "camera"),
        ("FAIL=cuMemcpyDtoH:700", "jpeg-decoder", "error 700", "camera"),
        ("FAIL=cuMemAllocManaged:-3", "managed", "it crashed (signal", "device"),
    ] {
        let Some((outcome, report)) = accept("11.4", setting, &format!("--only {failing},{passing}")) else { return };
        assert_says(&report, failing, "FAILED", words);
        outcome.expect(1, &format!("steps failed: {failing};"));
    }
}

#[test]
fn a_driver_that_hangs_is_waited_for_only_twice() {
    let Some((outcome, report)) = accept("11.4", "FAIL=cuInit:-2", "--timeout 1") else { return };
    assert_says(&report, "doctor", "FAILED", "the driver hung");
    assert_says(&report, "managed", "FAILED", "did not end within 1 s");
    assert_says(&report, "speed", "FAILED", "not tried");
    outcome.expect(1, "steps failed: doctor, managed");
}

#[test]
fn managed_memory_is_not_tried_on_a_card() {
    let Some((outcome, report)) = accept("11.4", "DISCRETE=1", "--only managed") else { return };
    assert_says(&report, "managed", "skipped", "memory of its own");
    outcome.expect(0, "passed");
}

#[test]
fn without_a_gpu_only_the_processor_and_the_encoder_pass() {
    let Some((_, (outcome, report))) = ffmpeg().zip(accept("stub", "", "")) else { return };
    assert_says(&report, "simd", "passed", "match the portable code's");
    assert_says(&report, "h264", "passed", "10 frames were encoded and read back");
    assert_says(&report, "camera", "skipped", "-i");
    outcome.expect(1, "jpeg-decoder, views, masks, formulas, arrays, vision, decoder, recording, rtsp, speed, sustained, sustained-h264;");
}

#[test]
fn the_report_names_no_password_user_or_host() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let flags =
        format!("--only camera --timeout 6 -i http://adelaide:hunter2@localhost:{closed}/yard?token=t0ken&p=t0ken");
    let Some((outcome, report)) = accept("11.4", "", &flags) else { return };
    assert_says(&report, "camera", "FAILED", "no frame came");
    assert!(report.contains("refused"), "{report}");
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for private in ["adelaide", "hunter2", "localhost", "127.0.0.1", "yard", "t0ken", &format!(" {} ", host.trim())] {
        assert!(!report.contains(private), "`{private}` is in:\n{report}");
    }
    outcome.expect(1, "steps failed: camera");
}

#[test]
fn wrong_flags_stop_it_before_any_step() {
    let rig = Rig::new();
    rig.run("accept --only sped").expect(2, "speed");
    rig.run("accept -i demo,sise=3").expect(2, "sise");
    rig.run("accept -o missing/report.md").expect(1, "name another file with -o");
    assert!(rig.list(".").is_empty());
}
