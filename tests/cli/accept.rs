//! Tests `warpline accept`, on the simulated Xavier and with no GPU.

use crate::outside::{ffmpeg, need};
use crate::rig::{Outcome, Rig, grey_clip};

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

#[track_caller]
fn assert_says(report: &str, step: &str, result: &str, words: &str) {
    let row = report.lines().find(|line| line.starts_with(&format!("| {step} | {result} |")));
    assert!(row.is_some_and(|row| row.contains(words)), "not {step}, {result}, `{words}`:\n{report}");
}

/// The simulator cannot run formulas and says nothing about speed, so those steps are left out.
#[test]
fn a_sound_board_passes_all_that_the_simulator_can_show() {
    let steps = "doctor,managed,mapped,device,jpeg-decoder,sustained,camera";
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
fn the_gpus_encoder_is_timed_and_is_read_back_if_a_program_can() {
    let Some((outcome, report)) = accept("11.4", "PATH=/nowhere", "--only h264") else { return };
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
    outcome.expect(1, "managed, mapped, device, jpeg-decoder, formulas, speed, sustained;");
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
