//! Tests the GPU path on the simulated Xavier.

use std::process::Command;

use crate::outside::need;
use crate::rig::{Outcome, Rig, SMALL_DEMO, grey_clip, shown_frames};

/// Makes every wait end in one `cuStreamSynchronize`. A test that counts those calls, or fails one by its number, needs
/// this, because otherwise only the waits that outlast their polling do, and that depends on the machine's load.
pub const SLOW_GPU: &str = "FAULT=slow-gpu";

pub struct Xavier {
    pub rig: Rig,
    folder: String,
}

impl Xavier {
    pub fn new() -> Option<Self> {
        let folder = need("simulator", std::env::var("WARPLINE_TEST_SIMULATOR").ok())?;
        let rig = Rig::new();
        rig.write("clip.y4m", grey_clip(12));
        Some(Self { rig, folder })
    }

    /// Returns a command that uses the simulator's `driver`. `settings` are its `XAVIER_SIM_` variables,
    /// written as `NAME=VALUE` without that prefix.
    pub fn command(&self, driver: &str, settings: &[&str], arguments: &str) -> Command {
        let mut command = self.rig.command(arguments);
        command.env("LD_LIBRARY_PATH", format!("{}/{driver}", self.folder)).env("XAVIER_SIM_TRACE", "trace");
        for (name, value) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            command.env(format!("XAVIER_SIM_{name}"), value);
        }
        command
    }

    /// Dewarps the clip. If that ends with status 0, every frame must have come out, in order.
    fn clip(&self, driver: &str, settings: &[&str], flags: &str) -> Outcome {
        self.rig.write("trace", "");
        let arguments = format!("run -i clip.y4m --lens equidistant --view size=48x32 -o - {flags}");
        let outcome = Outcome::of(&mut self.command(driver, settings, &arguments));
        if outcome.status == Some(0) {
            assert_eq!(shown_frames(&outcome.stdout), (0..12).collect::<Vec<_>>(), "{}", outcome.stderr);
        }
        outcome
    }

    pub fn calls(&self, name: &str) -> usize {
        String::from_utf8(self.rig.read("trace")).unwrap().lines().filter(|line| line.starts_with(name)).count()
    }
}

#[test]
fn each_driver_gets_kernels_that_it_can_load() {
    let Some(xavier) = Xavier::new() else { return };
    xavier.clip("11.4", &[], "").expect(0, "driver 11.4, sm_72 cubin, managed memory");
    xavier.clip("10.2", &[], "").expect(0, "driver 10.2, sm_72 PTX, managed memory");
    xavier.clip("11.4", &["FAULT=refuse-cubins"], "").expect(0, "cubin was refused").expect(0, "11.4, sm_72 PTX,");
    xavier.clip("11.4", &["SM=101"], "").expect(0, "11.4, generic PTX,");
    xavier.clip("10.2", &["JIT_SECONDS=3"], "").expect(0, "on the cuda backend");
    xavier.clip("10.2", &["FAULT=no-jit"], "--backend cuda").expect(1, "libnvidia-ptxjitcompiler.so.1 is missing");
    xavier.clip("11.4", &["SM=37"], "--backend cuda").expect(1, "no kernel for this GPU");
    xavier.clip("11.4", &["SM=37"], "").expect(0, "backend cpu").expect(0, "no kernel for this GPU");
}

#[test]
fn a_driver_that_does_not_start_is_a_warning_and_on_a_jetson_names_the_group() {
    let Some(xavier) = Xavier::new() else { return };
    let arguments = "-i clip.y4m --lens equidistant,fov=180 --view size=8x8 -o a.jpg";
    for (driver, fault, words) in
        [("11.4", "FAIL=cuInit:801", "error 801"), ("11.4", "SM=37", "no kernel"), ("stub", "", "stub")]
    {
        let mut command = xavier.command(driver, &[fault], arguments);
        let outcome = Outcome::of(command.env("RUST_LOG", "warn")).expect(0, "warning: backend cpu").expect(0, words);
        assert!(!outcome.stderr.contains("`video`"));
    }

    let Some(_) = need(
        "namespaces",
        Command::new("unshare").args(["-rm", "true"]).status().ok().filter(|status| status.success()),
    ) else {
        return;
    };
    xavier.rig.write("etc/nv_tegra_release", "# R35 (release), REVISION: 4.1, GCID: 1, BOARD: t186ref\n");
    for backend in ["auto", "cuda"] {
        let inner = xavier.command("11.4", &["FAIL=cuInit:999"], &format!("{arguments} --backend {backend}"));
        let mut on_a_jetson = Command::new("unshare");
        on_a_jetson
            .args(["-rm", "sh", "-ec", "mount --bind etc /etc; exec \"$@\"", "sh"])
            .arg(inner.get_program())
            .args(inner.get_args());
        on_a_jetson
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(xavier.rig.path(""));
        Outcome::of(&mut on_a_jetson).expect(1, "error 999").expect(1, "`video` group");
    }
}

#[test]
fn managed_memory_that_is_slow_for_large_frames_is_given_up() {
    let Some(xavier) = Xavier::new() else { return };
    let arguments = "-i demo,size=2048x2048 --frames 3 --view size=16x16 -o a.jpg";
    Outcome::of(&mut xavier.command("11.4", &["FAULT=slow-attach"], arguments)).expect(0, "so device memory is used");
    let chosen =
        Outcome::of(&mut xavier.command("11.4", &["FAULT=slow-attach"], &format!("{arguments} --memory managed")));
    assert!(!chosen.expect(0, "managed memory").stderr.contains("device memory"));
}

#[test]
fn a_stub_before_the_driver_is_passed_over() {
    let Some(xavier) = Xavier::new() else { return };
    let both = format!("stub:{}/11.4", xavier.folder);
    xavier.clip(&both, &[], "--backend cuda").expect(0, "Xavier (simulated)");
}

#[test]
fn unified_memory_needs_no_upload() {
    let Some(xavier) = Xavier::new() else { return };
    // Each count of uploads includes one for the JPEG tables.
    for (kind, uploads, attachments) in [("managed", 1, 24), ("mapped", 1, 0), ("device", 13, 0)] {
        xavier.clip("11.4", &[], &format!("--memory {kind}")).expect(0, &format!("{kind} memory"));
        assert_eq!((xavier.calls("cuMemcpy"), xavier.calls("cuStreamAttach")), (uploads, attachments), "{kind}");
        assert_eq!(xavier.calls("cuLaunchKernel"), 12);
    }
}

#[test]
fn all_views_of_a_frame_share_one_launch_and_one_wait() {
    let Some(xavier) = Xavier::new() else { return };
    let views = "--view name=b,yaw=9,size=64x64 --view name=c,yaw=-9,size=80x48";
    let arguments = format!("run {SMALL_DEMO} {views} --memory managed --frames 5 -o {{view}}.mjpeg");
    Outcome::of(&mut xavier.command("11.4", &[], &arguments)).expect(0, "5 frames");
    assert_eq!((xavier.calls("cuLaunchKernel"), xavier.calls("cuStreamAttach")), (5, 2 * 5));
}

#[test]
fn a_frame_goes_back_to_the_host_only_once_its_stream_is_idle() {
    let Some(xavier) = Xavier::new() else { return };
    let arguments = format!("run {SMALL_DEMO} --memory managed --frames 3 -o -");
    Outcome::of(&mut xavier.command("11.4", &["FAULT=no-callbacks"], &arguments)).expect(0, "3 frames");
}

#[test]
fn jpeg_frames_give_the_same_views_whoever_decodes_them() {
    let Some(xavier) = Xavier::new() else { return };
    let source = "run -i demo,size=320x320 --view projection=source,size=320x320 --backend cpu --frames 24 -o -";
    let mut clip = xavier.rig.run(source).stdout;
    let middle = clip.len() / 2 + 4000;
    clip.drain(middle..middle + 1000);
    xavier.rig.write("clip.mjpeg", clip);
    let run = |settings: &[&str], decoder: &str| {
        xavier.rig.write("trace", "");
        // Without a filter, the view takes exactly one launch.
        let view = "--view size=48x32,antialias=off";
        let arguments = format!("run -i clip.mjpeg {view} --memory managed -o - --jpeg-decoder {decoder}");
        let outcome = Outcome::of(&mut xavier.command("11.4", settings, &arguments));
        outcome.expect(0, "23 frames, 0 dropped, 1 bad").expect(0, "lens: ")
    };
    let on_cpu = run(&[], "cpu").stdout;
    assert_eq!(xavier.calls("cuLaunchKernel"), 23);
    assert!(run(&[], "gpu").stdout == on_cpu);
    assert!(xavier.calls("cuLaunchKernel") >= 3 * 23 && xavier.calls("cuMemAllocManaged") <= 1);
    assert!(run(&[], "auto").expect(0, "JPEG frames are decoded on the").stdout == on_cpu);
    assert!(run(&["FAIL=cuMemAlloc_v2:2@3"], "gpu").expect(0, "moves from the GPU to the CPU").stdout == on_cpu);
}

#[test]
fn a_jpeg_whose_colour_is_overridden_is_still_decoded_on_the_gpu() {
    let Some(xavier) = Xavier::new() else { return };
    let source = "run -i demo,size=160x160 --view projection=source,size=160x160 --backend cpu --frames 2 -o -";
    xavier.rig.write("clip.mjpeg", xavier.rig.run(source).stdout);
    let run = |keys: &str, decoder: &str| {
        xavier.rig.write("trace", "");
        let flags = format!("--lens equidistant --view size=48x32 --memory managed -o - --jpeg-decoder {decoder}");
        let arguments = format!("run -i clip.mjpeg{keys} {flags}");
        Outcome::of(&mut xavier.command("11.4", &[], &arguments)).expect(0, "2 frames").stdout
    };
    let overridden = run(",range=limited,matrix=bt709", "gpu");
    assert_eq!(xavier.calls("cuLaunchKernel"), 3 * 2);
    assert!(overridden == run(",range=limited,matrix=bt709", "cpu") && overridden != run("", "gpu"));
}

#[test]
fn a_search_that_finds_no_circle_fetches_few_frames_from_the_gpu() {
    let Some(xavier) = Xavier::new() else { return };
    let frame = xavier.rig.run("run -i clip.y4m --lens equidistant --view size=32x32 --frames 1 -o -").stdout;
    xavier.rig.write("dark.mjpeg", frame.repeat(256));
    let arguments = "run -i dark.mjpeg --view size=16x16 --memory managed --jpeg-decoder gpu -o -";
    Outcome::of(&mut xavier.command("11.4", &[], arguments)).expect(0, "256 frames");
    assert!((8..64).contains(&xavier.calls("cuMemcpyDtoH")));
}

#[test]
fn managed_memory_is_for_integrated_gpus_only() {
    let Some(xavier) = Xavier::new() else { return };
    xavier.clip("11.4", &["DISCRETE=1"], "").expect(0, "device memory");
    xavier.clip("11.4", &["DISCRETE=1"], "--memory managed").expect(2, "needs an integrated GPU");
    Outcome::of(&mut xavier.command("11.4", &["DISCRETE=1"], "bench --memory managed"))
        .expect(2, "needs an integrated GPU");
    assert_eq!(xavier.calls("cuMemAllocManaged"), 0);
}

#[test]
fn auto_gives_up_unified_memory_that_does_not_work() {
    let Some(xavier) = Xavier::new() else { return };
    let falls_back = |settings: &[&str]| {
        xavier.clip("11.4", settings, "").expect(0, "warning: managed memory failed").expect(0, "cubin, device memory");
    };
    for fault in ["FAULT=stale-managed", "FAIL=cuMemAllocManaged:801", "FAIL=cuStreamAttachMemAsync:1@2"] {
        falls_back(&[fault]);
    }
    // The first wait is for the JPEG tables, and the next six are the trial's.
    for nth in 2..=7 {
        falls_back(&[SLOW_GPU, &format!("FAIL=cuStreamSynchronize:2@{nth}")]);
    }
}

#[test]
fn a_service_whose_trial_poisons_the_gpu_starts_afresh_once() {
    let Some(xavier) = Xavier::new() else { return };
    xavier.clip("11.4", &["FAIL=cuStreamAttachMemAsync:700"], "--backend cuda").expect(1, "set memory = device");
    // The restart calls exec, which would drop the emulator.
    if std::env::var_os("WARPLINE_TEST_RUNNER").is_some() {
        return;
    }
    let arguments = format!("run {SMALL_DEMO} --memory auto --backend cuda --frames 3 -o -");
    let demo = |fault| Outcome::of(&mut xavier.command("11.4", &[fault], &arguments)).expect(0, "Starting afresh");
    demo("FAIL=cuStreamAttachMemAsync:700").expect(0, "cubin, device memory").expect(0, "3 frames");
    let outcome = Outcome::of(&mut xavier.command("11.4", &["FAIL=cuLaunchKernel:700"], &arguments)).expect(1, "700");
    assert_eq!(outcome.stderr.matches("Starting afresh").count(), 1);
}

#[test]
fn failures_say_what_failed() {
    let Some(xavier) = Xavier::new() else { return };
    for (setting, flags, words) in [
        (
            "FAIL=cuStreamSynchronize:700@8",
            "",
            "cuStreamSynchronize failed with error 700 (CUDA_ERROR_ILLEGAL_ADDRESS)",
        ),
        ("FAIL=cuLaunchKernel:719@8", "", "kernel warp_jpeg: cuLaunchKernel failed with error 719"),
        ("FAIL=cuMemAllocManaged:2", "--memory managed", "wanted 4096 bytes (0.0 MiB) for a captured frame"),
        ("MEMORY_MIB=1", "--view name=big,size=4000x4000 -o big.mjpeg,view=big --frames 1", "for a finished view"),
        ("FAULT=small-blocks", "--memory device", "192 threads per block exceed this kernel's limit of 64"),
        ("", "--device 1", "there is no GPU 1: the driver shows 1"),
    ] {
        let arguments = format!("run -i clip.y4m --lens equidistant --view size=48x32 -o a.mjpeg,view=view1 {flags}");
        Outcome::of(&mut xavier.command("11.4", &[SLOW_GPU, setting], &arguments)).expect(1, words);
    }
}

#[test]
fn memory_outlives_the_work_whose_wait_failed() {
    let Some(xavier) = Xavier::new() else { return };
    for nth in 1..=4 {
        let outcome =
            xavier.clip("11.4", &[SLOW_GPU, &format!("FAIL=cuStreamSynchronize:2@{nth}")], "--memory managed");
        let stderr = outcome.expect(1, "cuStreamSynchronize failed with error 2").stderr;
        assert!(!stderr.contains("simulated Xavier:"), "{stderr}");
    }
}

#[test]
fn any_call_may_fail_without_a_crash() {
    let Some(xavier) = Xavier::new() else { return };
    xavier.clip("11.4", &[], "").expect(0, "managed memory");
    let trace = String::from_utf8(xavier.rig.read("trace")).unwrap();
    let names: std::collections::BTreeSet<&str> = trace.lines().collect();
    assert!(names.len() > 25);
    for name in names {
        // The first call happens during start-up. For most functions, the middle call happens while frames
        // flow.
        let count = trace.lines().filter(|line| *line == name).count();
        for (code, nth) in [(999, 1), (700, count.div_ceil(2))] {
            let outcome = xavier.clip("11.4", &[&format!("FAIL={name}:{code}@{nth}")], "--backend cuda");
            let crashed = !matches!(outcome.status, Some(0 | 1)) || outcome.stderr.contains("panicked");
            assert!(!crashed, "{name} failing with {code}: {:?} {}", outcome.status, outcome.stderr);
        }
    }
}
