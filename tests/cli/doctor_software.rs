//! Tests the section of `warpline doctor` that examines other CUDA software.

use std::fs;

use serde_json::Value;

use crate::rig::{Outcome, Rig};

/// Builds a root file system in `root/` with these files, all empty.
fn tree(files: &[&str]) -> Rig {
    let rig = Rig::new();
    for file in files {
        let path = rig.path("root").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    rig
}

/// Returns the section's warnings, and asserts that they leave the exit status at 0.
fn warnings(rig: &Rig, flags: &str, variables: &[(&str, &str)]) -> Vec<Value> {
    let mut command = rig.command(&format!("doctor --json --root root {flags}"));
    command.env_clear().envs(std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("QEMU_")));
    let outcome = Outcome::of(command.envs(variables.iter().copied())).expect(0, "");
    let report: Value = serde_json::from_slice(&outcome.stdout).unwrap();
    let section = report["sections"].as_array().unwrap().iter().find(|section| section["name"] == "other-software");
    section.unwrap()["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "ok").cloned().collect()
}

fn names(checks: &[Value]) -> Vec<&str> {
    checks.iter().map(|check| check["name"].as_str().unwrap()).collect()
}

#[test]
fn the_printed_fix_clears_the_warnings() {
    let rig = tree(&[
        "usr/lib/python3/dist-packages/numba-0.58.1.dist-info/METADATA",
        "usr/local/cuda-11.4/nvvm/lib64/libnvvm.so.4",
        "usr/local/cuda-11.4/nvvm/libdevice/libdevice.10.bc",
    ]);
    let found = warnings(&rig, "", &[("CUDA_HOME", "/usr/local/cuda-10.2"), ("NUMBAPRO_NVVM", "/old")]);
    assert_eq!(names(&found), ["numbapro-variables", "cuda-home", "libnvvm", "toolkits"]);
    let fix = found[1]["fix"].as_str().unwrap().strip_prefix("export ").unwrap();
    let exported: Vec<_> = fix.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
    assert_eq!(warnings(&rig, "", &exported), [] as [Value; 0]);
}

#[test]
fn the_python_flag_picks_the_environment() {
    let rig = tree(&[
        "srv/env/pyvenv.cfg",
        "srv/env/bin/python",
        "srv/env/lib/python3.6/site-packages/numba-0.34.0-py3.6.egg-info",
        "usr/local/cuda/nvvm/lib64/libnvvm.so",
        "usr/local/cuda/nvvm/libdevice/libdevice.10.bc",
    ]);
    assert_eq!(warnings(&rig, "", &[]), [] as [Value; 0]);
    for path in ["/srv/env", "root/srv/env/bin/python"] {
        assert!(names(&warnings(&rig, &format!("--python {path}"), &[])).contains(&"numba-version"), "{path}");
    }
    assert_eq!(names(&warnings(&rig, "--python /srv/typo", &[])), ["python"]);
}

#[test]
fn the_report_points_to_the_guide_of_the_python_package() {
    let outcome = Outcome::of(&mut tree(&["usr/bin/python3"]).command("doctor --root root")).expect(0, "");
    let guide = "docs/guide/python.md";
    assert!(String::from_utf8(outcome.stdout).unwrap().contains(guide));
    assert!(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(guide).exists());
}
