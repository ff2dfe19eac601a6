//! The doctor's findings and remedies on Windows, where it has neither Linux's files nor its commands.

use super::access;
use super::check::{Check, CheckStatus};
use super::machine::Machine;
use super::report::ReportSection;
use crate::backend::gpu::driver::{CudaStatus, DriverProblem};
use crate::os::child::INSTALL_FFMPEG_ON_WINDOWS;
use crate::os::dylib::{CUDA_DRIVER, VIDEO_DECODER};

const INSTALL_DRIVER: &str = "install the newest driver from https://www.nvidia.com/drivers, and restart Windows";
const LOOK_AT_GPU: &str = "nvidia-smi  # and look under Display adapters in Device Manager";

/// Turns the driver's failure to start into a finding with its likely cause and fix.
pub fn explain(machine: &Machine, problem: &DriverProblem) -> Check {
    const NAME: &str = "driver";
    match problem {
        DriverProblem::Missing => {
            let fix = format!("nothing, unless there is an NVIDIA GPU: then {INSTALL_DRIVER}");
            machine.no_gpu(NAME, format!("no NVIDIA driver is installed: System32 has no {CUDA_DRIVER}"), fix)
        }
        DriverProblem::Refused { path, status } => {
            let cause = format!("{} does not start: error {} (CUDA_ERROR_{})", path.display(), status.0, status.name());
            match *status {
                CudaStatus::NO_DEVICE if access::hides_the_gpu(machine) => Check::fail(
                    NAME,
                    format!("{cause}. CUDA_VISIBLE_DEVICES hides the GPU"),
                    "Remove-Item Env:CUDA_VISIBLE_DEVICES",
                ),
                CudaStatus::NO_DEVICE => machine.no_gpu(NAME, format!("{cause}. It sees no GPU"), LOOK_AT_GPU),
                _ => Check::fail(NAME, cause, INSTALL_DRIVER),
            }
        }
        DriverProblem::Stub(_) | DriverProblem::Unusable { .. } => {
            Check::fail(NAME, problem.to_string(), INSTALL_DRIVER)
        }
    }
}

/// Replaces the sections that describe Linux, and the fixes that are its commands.
pub fn adapt(sections: &mut [ReportSection]) {
    for section in sections {
        match section.name {
            "machine" => section.checks = vec![Check::ok("board", "a PC with Windows")],
            "cameras" => section.checks = vec![Check::ok("camera", "V4L2 and CSI cameras work only on Linux")],
            _ => section.checks.iter_mut().filter(|check| check.status != CheckStatus::Ok).for_each(adapt_fix),
        }
    }
}

fn adapt_fix(check: &mut Check) {
    // warpline's own commands are the same everywhere.
    if check.fix.as_ref().is_some_and(|fix| fix.starts_with("warpline ")) {
        return;
    }
    check.fix = Some(match check.name {
        "gpu" => LOOK_AT_GPU.to_owned(),
        "driver-hang" => "restart Windows, or raise --timeout".to_owned(),
        "driver-crash" | "ptx-jit" | "kernels" => INSTALL_DRIVER.to_owned(),
        "nvdec" if check.detail.contains(VIDEO_DECODER) => INSTALL_DRIVER.to_owned(),
        "h264" => format!("{INSTALL_FFMPEG_ON_WINDOWS}  # then open a new terminal"),
        _ => return,
    });
}
