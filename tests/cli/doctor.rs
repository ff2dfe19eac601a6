//! Tests `warpline doctor`, on small fake root file systems and on the simulated Xavier.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::Value;

use crate::accept::simulates_nvdec;
use crate::outside::need;
use crate::rig::{Outcome, Rig};

const TEGRA: &str = "usr/lib/aarch64-linux-gnu/tegra";

struct Report(Value);

impl Report {
    #[track_caller]
    fn of(command: &mut Command, status: i32) -> Self {
        let outcome = Outcome::of(command.arg("--json"));
        let report: Value = serde_json::from_slice(&outcome.stdout).expect(&outcome.stderr);
        assert_eq!((outcome.status, report["status"] == "fail"), (Some(status), status == 1), "{report:#}");
        Self(report)
    }

    fn check(&self, name: &str) -> Option<&Value> {
        let sections = self.0["sections"].as_array().unwrap().iter();
        sections.flat_map(|section| section["checks"].as_array().unwrap()).find(|check| check["name"] == name)
    }

    /// Asserts that the named check has this status, and that its detail or its fix contains `words`.
    #[track_caller]
    fn has(&self, status: &str, name: &str, words: &str) -> &Self {
        let check = self.check(name).unwrap_or_else(|| panic!("no {name} in {:#}", self.0));
        assert!(check["status"] == status && check.to_string().contains(words), "not `{words}`: {check:#}");
        assert_eq!(check["fix"].is_string(), status != "ok");
        self
    }
}

fn tree(files: &[(&str, &str)]) -> Rig {
    let rig = Rig::new();
    files.iter().for_each(|(name, text)| rig.write(name, text));
    rig
}

fn run_doctor(tree: &Rig, status: i32) -> Report {
    run_doctor_with(tree, &[], status)
}

/// Runs the doctor with these variables, and without those that the test's own container may have set.
fn run_doctor_with(tree: &Rig, variables: &[(&str, &str)], status: i32) -> Report {
    let mut command = tree.command("doctor --root .");
    for name in ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"] {
        command.env_remove(name);
    }
    Report::of(command.envs(variables.iter().copied()), status)
}

/// Builds the root file system of a healthy AGX Xavier or, from R36 on, of an Orin Nano.
fn jetson(major: u32, revision: &str) -> Rig {
    let (model, compatible, folder) = match major {
        ..36 => ("Jetson-AGX\0", "nvidia,p2822-0000+p2888-0001\0nvidia,tegra194\0", TEGRA),
        _ => ("NVIDIA Jetson\0", "nvidia,p3768-0000+p3767-0005\0nvidia,tegra234\0", "usr/lib/aarch64-linux-gnu/nvidia"),
    };
    tree(&[
        ("etc/nv_tegra_release", &format!("# R{major} (release), REVISION: {revision}, GCID: 1, BOARD: t186ref\n")),
        ("proc/device-tree/model", model),
        ("proc/device-tree/compatible", compatible),
        (&format!("{folder}/libcuda.so.1"), ""),
        (&format!("{folder}/libnvidia-ptxjitcompiler.so.1"), ""),
        ("etc/passwd", "root:x:0:0::/root:/bin/sh\nfield:x:1000:1000::/home/field:/bin/sh\n"),
        ("etc/group", "video:x:44:gdm,field\nrender:x:104:field\n"),
        ("dev/nvmap", ""),
        ("dev/nvhost-ctrl-gpu", ""),
        ("dev/dri/renderD128", ""),
    ])
}

#[test]
fn healthy_jetsons_are_named() {
    for (major, revision, board, jetpack, cuda) in [
        (32, "7.4", "Jetson AGX Xavier (Jetson-AGX)", "L4T 32.7.4, JetPack 4.6.4", "CUDA 10.2"),
        (35, "3.1", "Jetson AGX Xavier", "L4T 35.3.1, JetPack 5.1.1", "CUDA 11.4"),
        (36, "4.3", "Orin Nano (NVIDIA Jetson), which has no video encoder", "JetPack 6.2", "CUDA 12.6"),
        (41, "0.0", "Jetson", "L4T 41.0.0", "libcuda.so.1"),
    ] {
        let report = run_doctor(&jetson(major, revision), 0);
        report
            .has("ok", "board", board)
            .has("ok", "l4t", jetpack)
            .has("ok", "driver", cuda)
            .has("ok", "groups", "video");
    }
}

#[test]
fn power_heat_and_load_are_read() {
    let tree = jetson(35, "3.1");
    tree.write(
        "etc/nvpmodel.conf",
        "# < POWER_MODEL ID=9 NAME=MAXN >\r\n< POWER_MODEL ID=0 NAME=MAXN >\r\n< POWER_MODEL ID=2 NAME=MODE_15W >\r\n",
    );
    tree.write("var/lib/nvpmodel/status", "pmode:0002 fmode:quiet");
    tree.write("sys/class/devfreq/17000000.gv11b/device/load", "370\n");
    for (zone, (name, value)) in
        [("GPU-therm", "41200"), ("PMIC-Die", "100000"), ("AO-therm", "-256000")].iter().enumerate()
    {
        tree.write(&format!("sys/class/thermal/thermal_zone{zone}/type"), name);
        tree.write(&format!("sys/class/thermal/thermal_zone{zone}/temp"), value);
    }
    let report = run_doctor(&tree, 0);
    report
        .has("warn", "power-mode", "MODE_15W")
        .has("warn", "power-mode", "nvpmodel -m 0")
        .has("ok", "gpu-load", "37%");
    assert_eq!(report.check("temperatures").unwrap()["detail"], "GPU-therm 41°C");
    tree.write("var/lib/nvpmodel/status", "pmode:0000");
    tree.write("sys/class/thermal/thermal_zone0/temp", "96000");
    run_doctor(&tree, 0).has("ok", "power-mode", "MAXN").has("warn", "temperatures", "GPU-therm is hot");
}

#[test]
fn no_driver_fails_only_where_there_is_a_gpu() {
    let xavier = jetson(35, "3.1");
    fs::remove_file(xavier.path(&format!("{TEGRA}/libcuda.so.1"))).unwrap();
    run_doctor(&xavier, 1).has("fail", "driver", "--reinstall nvidia-l4t-cuda");
    xavier.write("usr/local/cuda-11.4/lib64/stubs/libcuda.so", "");
    symlink("/usr/local/cuda-11.4/lib64/stubs/libcuda.so", xavier.path(&format!("{TEGRA}/libcuda.so.1"))).unwrap();
    run_doctor(&xavier, 1).has("fail", "driver", "stubs/libcuda.so is a toolkit's stub");

    let pc = tree(&[("etc/os-release", "PRETTY_NAME=\"Debian 13\"\n")]);
    run_doctor(&pc, 0).has("ok", "board", "not a Jetson; Debian 13").has("warn", "driver", "no NVIDIA driver");
    pc.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n");
    pc.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030000\n");
    run_doctor(&pc, 1).has("fail", "driver", "ubuntu-drivers");
}

#[test]
fn a_container_is_told_how_its_engine_gives_it_the_gpu() {
    let (docker, podman) = (
        tree(&[(".dockerenv", ""), ("etc/os-release", "")]),
        tree(&[("run/.containerenv", ""), ("etc/os-release", "")]),
    );
    run_doctor(&docker, 0).has("ok", "container", "Docker").has("warn", "driver", "docker run --gpus all");
    run_doctor(&podman, 0).has("warn", "driver", "given no GPU").has("warn", "driver", "--device nvidia.com/gpu=all");
    run_doctor_with(&docker, &[("NVIDIA_VISIBLE_DEVICES", "none")], 0).has(
        "warn",
        "driver",
        "NVIDIA_VISIBLE_DEVICES=all",
    );
    docker.write("dev/nvidiactl", "");
    run_doctor(&docker, 1).has("fail", "driver", "but not its driver");
    run_doctor_with(&docker, &[("NVIDIA_DRIVER_CAPABILITIES", "utility,video")], 1).has(
        "fail",
        "driver",
        "only for the capability `compute`",
    );
}

#[test]
fn a_jetsons_decoder_needs_gstreamer_from_the_image_and_a_plugin_from_the_host() {
    let xavier = jetson(35, "3.1");
    run_doctor(&xavier, 0).has("warn", "jetson-decoder", "apt install gstreamer1.0-tools");
    xavier.write(".dockerenv", "");
    run_doctor(&xavier, 0).has("warn", "jetson-decoder", "PACKAGES='gstreamer1.0-tools");
    xavier.write("usr/bin/gst-launch-1.0", "");
    run_doctor(&xavier, 0).has("warn", "jetson-decoder", "nvidia-l4t-gstreamer on the host");
    xavier.write("usr/lib/aarch64-linux-gnu/gstreamer-1.0/libgstnvvideo4linux2.so", "");
    run_doctor(&xavier, 0).has("ok", "jetson-decoder", "installed");
    fs::set_permissions(xavier.path("dev/nvmap"), Permissions::from_mode(0o600)).unwrap();
    run_doctor(&xavier, 1).has("fail", "device-nodes", "--group-add");

    fs::remove_dir_all(xavier.path("proc")).unwrap();
    fs::remove_file(xavier.path("etc/nv_tegra_release")).unwrap();
    run_doctor(&xavier, 0).has("warn", "container", "/etc/nv_tegra_release");
}

#[test]
fn wsl_takes_its_driver_from_windows() {
    let wsl = tree(&[("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n"), ("dev/dxg", "")]);
    run_doctor(&wsl, 0).has("ok", "board", "WSL").has("warn", "driver", "in Windows, never inside WSL");
    wsl.write("usr/lib/wsl/lib/libcuda.so.1", "");
    run_doctor(&wsl, 0).has("ok", "driver", "/usr/lib/wsl/lib").has("ok", "device-nodes", "/dev/dxg");
}

#[test]
fn a_library_must_match_the_kernel() {
    let pc = tree(&[("usr/lib64/libcuda.so.550.120", "")]);
    symlink("libcuda.so.550.120", pc.path("usr/lib64/libcuda.so.1")).unwrap();
    let xavier = jetson(35, "3.1");
    for (module, kernel, code, status) in [("550.120", "35.3.1", 0, "ok"), ("535.183.01", "35.1.0", 1, "fail")] {
        pc.write(
            "proc/driver/nvidia/version",
            format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {module}  Sun"),
        );
        run_doctor(&pc, code).has(status, "kernel-driver", module);
        let entry =
            |name, version: &str| format!("Package: {name}\nStatus: install ok installed\nVersion: {version}-2023\n\n");
        let entries =
            entry("nvidia-l4t-cuda", "35.3.1") + &entry("nvidia-l4t-kernel", &format!("5.10.104-tegra-{kernel}"));
        xavier.write("var/lib/dpkg/status", entries);
        run_doctor(&xavier, code).has(status, "kernel-driver", &kernel[..4]);
    }
}

#[test]
fn only_jetpack_4_cannot_do_without_the_ptx_compiler() {
    for (major, code, status) in [(32, 1, "fail"), (35, 0, "warn")] {
        let tree = jetson(major, "6.1");
        fs::remove_file(tree.path(&format!("{TEGRA}/libnvidia-ptxjitcompiler.so.1"))).unwrap();
        run_doctor(&tree, code).has(status, "ptx-jit", "nvidia-l4t-3d-core");
    }
}

#[test]
fn closed_nodes_and_missing_groups_fail() {
    let (xavier, orin) = (jetson(35, "3.1"), jetson(36, "4.3"));
    [&xavier, &orin].iter().for_each(|tree| tree.write("etc/group", "video:x:44:field\nrender:x:104:\n"));
    run_doctor(&xavier, 0);
    run_doctor(&orin, 1).has("fail", "groups", "usermod -aG render 'field'");
    fs::set_permissions(xavier.path("dev/nvmap"), Permissions::from_mode(0o600)).unwrap();
    run_doctor(&xavier, 1).has("fail", "device-nodes", "chgrp video /dev/nvmap");
    fs::remove_file(xavier.path("dev/nvmap")).unwrap();
    run_doctor(&xavier, 1).has("fail", "device-nodes", "missing /dev/nvmap");
    // An unpacked image has no device nodes at all, so the check is skipped.
    fs::remove_dir_all(xavier.path("dev")).unwrap();
    assert!(run_doctor(&xavier, 0).check("device-nodes").is_none());
}

#[test]
fn an_empty_variable_hides_the_gpu() {
    let tree = jetson(35, "3.1");
    tree.write("etc/environment", "\u{feff}CUDA_VISIBLE_DEVICES=\"\"\r\n");
    run_doctor(&tree, 1).has("fail", "visible-devices", "set but empty");
    Report::of(tree.command("doctor --root .").env("CUDA_VISIBLE_DEVICES", "0"), 0).has("ok", "visible-devices", "`0`");
}

#[test]
fn the_text_shows_causes_and_fixes_and_nothing_that_steers_a_terminal() {
    let tree = tree(&[("proc/device-tree/model", "Jetson\x1b[2J")]);
    let text = String::from_utf8(tree.run("doctor --root .").expect(1, "checks failed: driver").stdout).unwrap();
    assert!(text.contains("FAIL  driver") && text.contains("fix: sudo apt") && !text.contains('\x1b'), "{text}");
    tree.run("doctor --root nowhere").expect(2, "--root nowhere");
    run_doctor(&Rig::new(), 0).has("warn", "board", "not a root file system");
}

#[test]
fn other_software_warns_and_never_fails() {
    let tree = jetson(35, "3.1");
    Report::of(tree.command("doctor --root .").env("NUMBAPRO_NVVM", "/old"), 0).has(
        "warn",
        "numbapro-variables",
        "NVVM",
    );
    let text = String::from_utf8(tree.run("doctor --root . --python /nowhere").expect(0, "").stdout).unwrap();
    assert!(text.contains("warpline needs none of it") && text.contains("/nowhere"), "{text}");
}

/// Returns a `doctor` command on the simulator. `drivers` lists the simulator's folders, separated by `:`,
/// and `settings` lists its variables as `NAME=VALUE`.
fn simulated(rig: &Rig, drivers: &str, settings: &str, flags: &str) -> Option<Command> {
    let folder = need("simulator", std::env::var("WARPLINE_TEST_SIMULATOR").ok())?;
    let folders: Vec<String> = drivers.split(':').map(|driver| format!("{folder}/{driver}")).collect();
    let mut command = rig.command(&format!("doctor {flags}"));
    command.env("LD_LIBRARY_PATH", folders.join(":")).env_remove("CUDA_VISIBLE_DEVICES");
    for (name, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        command.env(format!("XAVIER_SIM_{name}"), value);
    }
    Some(command)
}

#[test]
fn the_simulated_xavier_passes() {
    let rig = Rig::new();
    let Some(mut command) = simulated(&rig, "stub:11.4", "", "") else { return };
    Report::of(&mut command, 0)
        .has("ok", "driver", "CUDA 11.4")
        .has("warn", "stub", "stub/libcuda.so.1")
        .has("ok", "gpu", "compute capability 7.2, 8 SMs")
        .has("ok", "limits", "1024 threads per block")
        .has("ok", "kernels", "sm_72 cubin")
        .has("ok", "memory", "managed")
        .has("ok", "picture", "match");
}

#[test]
fn the_gpus_video_encoder_is_tried_and_makes_other_programs_needless() {
    let rig = Rig::new();
    let examine = |settings: &str, status| {
        let mut command = simulated(&rig, "11.4", &format!("TRACE=trace {settings}"), "")?;
        Some(Report::of(command.env("PATH", "/nowhere"), status))
    };
    let Some(report) = examine("", 0) else { return };
    report.has("ok", "gpu-encoder", "encodes H.264").has("ok", "h264", "own encoder on the GPU");
    // The encoder's trial comes last, so the last launch is one of its own.
    let launches = String::from_utf8(rig.read("trace")).unwrap().matches("cuLaunchKernel").count();
    let failing = |code, status| examine(&format!("FAIL=cuLaunchKernel:{code}@{launches}"), status).unwrap();
    failing(701, 0).has("warn", "gpu-encoder", "error 701").has("warn", "h264", "ffmpeg");
    failing(700, 1).has("fail", "gpu-encoder", "--encoder x264");
    failing(-3, 1).has("fail", "driver-crash", "while encoding H.264");
}

#[test]
fn a_running_container_is_also_known_by_its_variables() {
    for (name, value, engine) in
        [("KUBERNETES_SERVICE_HOST", "10.96.0.1", "Kubernetes"), ("container", "podman", "Podman")]
    {
        let rig = Rig::new();
        let Some(mut command) = simulated(&rig, "11.4", "", "") else { return };
        Report::of(command.env_remove("KUBERNETES_SERVICE_HOST").env(name, value), 0).has("ok", "container", engine);
    }
}

#[test]
fn a_cards_video_library_is_asked_for_its_codecs() {
    let rig = Rig::new();
    let examine = |driver, settings| {
        let mut command = simulated(&rig, driver, &format!("DISCRETE=1 {settings}"), "")?;
        Some(Report::of(
            command.env("KUBERNETES_SERVICE_HOST", "10.96.0.1").env("NVIDIA_DRIVER_CAPABILITIES", "compute"),
            0,
        ))
    };
    // The machine's own library would be found if it has one.
    let Some(report) = examine("10.2", "").filter(|_| !std::path::Path::new("/dev/nvidiactl").exists()) else { return };
    report.has("warn", "nvdec", "libnvcuvid.so.1 cannot be loaded").has("warn", "nvdec", "CAPABILITIES=compute,video");
    if simulates_nvdec() {
        examine("11.4", "").unwrap().has("ok", "nvdec", "H.264 up to");
        examine("11.4", "FAIL=cuvidGetDecoderCaps:801").unwrap().has("warn", "nvdec", "decoder=ffmpeg");
    }
}

#[test]
fn each_fault_of_the_simulated_xavier_is_found() {
    let rig = Rig::new();
    for (driver, settings, flags, status, name, words) in [
        ("11.4", "FAULT=wrong-picture", "", "fail", "picture", "differs from the CPU's"),
        ("11.4", "FAULT=stale-managed", "", "warn", "memory", "failed its trial"),
        ("11.4", "FAULT=stale-managed", "--memory managed", "fail", "picture", "--memory device"),
        ("11.4", "FAULT=refuse-cubins", "", "ok", "kernels", "sm_72 PTX"),
        ("11.4", "FAULT=no-jit", "", "warn", "ptx-jit", "libnvidia-ptxjitcompiler"),
        ("10.2", "FAULT=no-jit", "", "fail", "ptx-jit", "libnvidia-ptxjitcompiler"),
        ("11.4", "FAULT=small-blocks", "", "fail", "picture", "limit of 64"),
        ("11.4", "SM=37", "", "fail", "kernels", "no kernel for this GPU"),
        ("11.4", "FAIL=cuInit:803", "", "fail", "driver", "does not match the kernel"),
        ("11.4", "FAIL=cuLaunchKernel:-3", "", "fail", "driver-crash", "SIGABRT"),
        ("11.4", "FAIL=cuInit:-2", "--timeout 1", "fail", "driver-hang", "no answer for 1 s"),
        ("11.4", "", "--device 1", "fail", "gpu", "there is no GPU 1"),
    ] {
        let Some(mut command) = simulated(&rig, driver, settings, flags) else { return };
        Report::of(&mut command, (status == "fail").into()).has(status, name, words);
    }
    let mut hidden = simulated(&rig, "11.4", "", "").unwrap();
    Report::of(hidden.env("CUDA_VISIBLE_DEVICES", ""), 1).has("fail", "driver", "unset CUDA_VISIBLE_DEVICES");
}

#[test]
fn a_slow_compiler_is_no_hang() {
    let rig = Rig::new();
    // The GPU fails right after the compiler's test, so that no later step has to meet the short timeout.
    let settings = "JIT_SECONDS=4 FAIL=cuDeviceGetCount:999@2";
    let Some(mut command) = simulated(&rig, "10.2", settings, "--timeout 3") else { return };
    Report::of(&mut command, 1).has("ok", "ptx-jit", "compiles PTX");
}

#[test]
fn the_gpu_is_left_alone_where_it_must_be() {
    let rig = jetson(35, "3.1");
    let Some(mut command) = simulated(&rig, "11.4", "TRACE=trace", "--root .") else { return };
    assert!(Report::of(&mut command, 0).check("picture").is_none() && !rig.path("trace").exists());
    let mut discrete = simulated(&rig, "11.4", "TRACE=trace DISCRETE=1", "--memory managed").unwrap();
    Outcome::of(&mut discrete).expect(2, "needs an integrated GPU");
    assert!(!String::from_utf8(rig.read("trace")).unwrap().contains("cuMemAllocManaged"));
}
