//! The doctor finds out why warpline, or other CUDA software, does not work on a machine.
//!
//! Most checks only read files through a `Root`, so they also work on a mounted root file system. `cameras`, `encoder`
//! and `probe` need the live machine, and `probe` tries the real GPU in a child process.

mod access;
mod cameras;
mod check;
mod container;
mod decoder;
mod driver_files;
mod encoder;
mod isolate;
mod machine;
mod options;
mod other_software;
pub mod picture_check;
mod probe;
mod report;
mod windows;

use std::collections::BTreeMap;

use self::check::{Check, CheckStatus};
use self::isolate::Findings;
use self::machine::Machine;
pub use self::options::DoctorOptions;
pub use self::report::DoctorReport;
use self::report::ReportSection;
use crate::backend::gpu::driver::Driver;
use crate::base::error::Result;
use crate::os::IS_WINDOWS;
use crate::os::root::Root;

/// Runs every check and returns the report. It forks, so it must be called before the process has started any thread.
pub fn examine(options: &DoctorOptions) -> Result<DoctorReport> {
    let machine = Machine::read(&options.root, variables(&options.root), options.gpu.requires_gpu());
    let found = if options.root.is_live() { isolate::probe(&machine, options)? } else { Findings::default() };
    let mut software = other_software::checks(&other_software::HostInfo {
        root: &options.root,
        variables: &machine.variables,
        python: options.python.as_deref(),
        driver_version: found.driver_version,
        capability: found.capability.or(machine.board.capability()),
    });
    software.push(other_software::python_package());
    let has_gpu = machine.expects_gpu || !found.gpu.is_empty();
    let cameras = if options.root.is_live() { cameras::checks() } else { Vec::new() };
    let mut video = if options.root.is_live() { encoder::checks(&machine.board, &found.gpu) } else { Vec::new() };
    video.extend(decoder::jetson(&machine));
    let mut sections = vec![
        ReportSection {
            name: "machine",
            title: "Machine",
            checks: [machine.checks(), container::checks(&machine)].concat(),
        },
        ReportSection { name: "driver", title: "Driver", checks: driver_checks(&machine, &found) },
        ReportSection { name: "gpu", title: "GPU", checks: found.gpu },
        ReportSection { name: "cameras", title: "Cameras", checks: cameras },
        ReportSection { name: "video", title: "H.264", checks: video },
        ReportSection {
            name: "other-software",
            title: "Other CUDA software (warpline needs none of it)",
            checks: software,
        },
    ];
    sections.iter_mut().flat_map(|section| &mut section.checks).for_each(|check| container::explain(&machine, check));
    if IS_WINDOWS {
        windows::adapt(&mut sections);
    }
    let verdict = match (options.root.is_live(), found.gpu_works) {
        (false, _) => "Only files were read; run `warpline doctor` on that machine to try its GPU.",
        (true, true) => "warpline works on this GPU.",
        (true, false) if has_gpu => "Until the GPU works, use `--backend cpu`.",
        (true, false) => "warpline will use the CPU.",
    };
    Ok(DoctorReport::new(sections, verdict))
}

/// Gives the cause and the fix that the doctor would print for a driver that does not start, or `None` if it starts.
/// It starts no process, so a library may call it.
pub fn explain_driver_failure() -> Option<String> {
    let (problem, root) = (Driver::get().err()?, Root::live());
    let Check { detail, fix, .. } = probe::explain(&Machine::read(&root, variables(&root), true), problem);
    Some(fix.map_or_else(|| detail.clone(), |fix| format!("{detail}\nfix: {fix}")))
}

/// Lists the probe's driver checks, followed by those checks of files that the probe did not already cover.
fn driver_checks(machine: &Machine, found: &Findings) -> Vec<Check> {
    if IS_WINDOWS {
        return found.driver.clone();
    }
    let untried = |check: &Check| found.driver.iter().all(|tried| tried.name != check.name);
    let mut from_files: Vec<Check> =
        driver_files::checks(machine).into_iter().chain(access::checks(machine)).filter(untried).collect();
    if found.gpu_works {
        // The GPU rendered the right picture, so whatever looks broken in the files is at most a warning.
        from_files.iter_mut().for_each(|check| check.status = check.status.min(CheckStatus::Warn));
    }
    found.driver.iter().cloned().chain(from_files).collect()
}

/// Returns this process's environment variables. With `--root`, that root's /etc/environment adds any that are unset.
fn variables(root: &Root) -> BTreeMap<String, String> {
    let file = root.text("/etc/environment").filter(|_| !root.is_live()).unwrap_or_default();
    let lines =
        file.lines().map(|line| line.trim().trim_start_matches("export ")).filter(|line| !line.starts_with('#'));
    let saved = lines.filter_map(|line| line.split_once('='));
    let saved = saved.map(|(name, value)| (name.trim().into(), value.trim().trim_matches(['"', '\'']).into()));
    // Windows ignores the case of a variable's name.
    let own =
        std::env::vars_os().map(|(name, value)| (if IS_WINDOWS { name.to_ascii_uppercase() } else { name }, value));
    let own = own.map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    saved.chain(own).collect()
}
