//! Tries the driver and the GPU step by step, as `warpline run` would use them. This runs in a child process, and sends
//! its findings to the parent as events.

use serde::{Deserialize, Serialize};

use super::check::{Check, CheckStatus};
use super::machine::Machine;
use super::{access, decoder, driver_files, encoder, picture_check, windows};
use crate::backend::gpu::driver::{self, Device, Driver, DriverProblem, Module, Properties};
use crate::backend::gpu::{self, GpuBackend};
use crate::base::error::Result;
use crate::os::IS_WINDOWS;

/// A PTX kernel that does nothing. Loading it shows whether the driver's compiler works.
const EMPTY_KERNEL: &[u8] = b".version 6.3\n.target sm_53\n.address_size 64\n.visible .entry nothing()\n{\nret;\n}\n";
const USE_CPU: &str = "warpline run --backend cpu  # and please report this, with `warpline doctor --json`";

/// The section of the report that a finding belongs in.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProbeSection {
    Driver,
    Gpu,
}

/// A message from the probe's process to the doctor.
#[derive(Serialize, Deserialize)]
pub enum ProbeEvent {
    /// The probe is starting this step. If it then hangs or crashes, the report names the step.
    Step(String),
    /// The driver is still compiling kernels. This heartbeat keeps the step from timing out.
    Compiling,
    DriverVersion((u32, u32)),
    Capability((u32, u32)),
    /// A check has finished. The fields are those of `Check`, with an owned name so that it can be deserialised.
    Found {
        part: ProbeSection,
        name: String,
        status: CheckStatus,
        detail: String,
        fix: Option<String>,
    },
    /// The probe has finished. It carries an error message if the options do not suit this GPU.
    Done(Option<String>),
}

/// Runs the probe. A fault of the machine is sent as a finding, so an error means that the options are wrong.
pub fn run(machine: &Machine, options: &gpu::GpuOptions, send: &dyn Fn(ProbeEvent)) -> Result<()> {
    let step = |text: &str| send(ProbeEvent::Step(text.to_owned()));
    let found = |part, Check { name, status, detail, fix }| {
        send(ProbeEvent::Found { part, name: name.to_owned(), status, detail, fix });
    };
    let stop = |part, check| {
        found(part, check);
        Ok(())
    };

    step("starting the driver");
    let driver = match Driver::get() {
        Ok(driver) => driver,
        Err(problem) => return stop(ProbeSection::Driver, explain(machine, problem)),
    };
    send(ProbeEvent::DriverVersion((driver.version.0, driver.version.1)));
    found(ProbeSection::Driver, Check::ok("driver", format!("CUDA {}, {}", driver.version, driver.path.display())));
    if let Some(stub) = &driver.skipped_stub {
        let cause = format!("{} is a toolkit's stub. warpline passes over it; other programs will not", stub.display());
        found(
            ProbeSection::Driver,
            Check::warn("stub", cause, "take its folder off LD_LIBRARY_PATH and /etc/ld.so.conf.d"),
        );
    }

    step("opening the GPU");
    let device = match Device::open(options.device) {
        Ok(device) => device,
        Err(error) => {
            let fix =
                if options.device > 0 { "warpline doctor --device 0" } else { "sudo dmesg | grep -iE 'nvgpu|nvrm'" };
            return stop(ProbeSection::Gpu, Check::fail("gpu", error.to_string(), fix));
        }
    };
    let properties = &device.properties;
    send(ProbeEvent::Capability((properties.capability.0, properties.capability.1)));
    describe(properties).into_iter().for_each(|check| found(ProbeSection::Gpu, check));
    options.memory.map_or(Ok(()), |kind| kind.check(properties))?;

    let mut kernels_fix = "warpline run --backend cpu  # or use a newer GPU";
    if gpu::has_kernels_for(properties.capability) {
        step("trying the PTX compiler");
        let compiled = Module::load(&device, EMPTY_KERNEL);
        kernels_fix = if compiled.is_ok() { USE_CPU } else { driver_files::reinstall(machine) };
        let check = match compiled {
            Ok(_) => Check::ok("ptx-jit", "the driver compiles PTX"),
            Err(error) => driver_files::no_compiler(machine, &error.to_string(), driver.version.0 < 11),
        };
        found(ProbeSection::Driver, check);
    }
    // The backend must hold the only reference to the CUDA context, so that it can reset it if its memory test fails.
    drop(device);

    step("loading the kernels and trying the memory");
    let mut backend = match GpuBackend::open(options) {
        Ok(backend) => backend,
        Err(error) => return stop(ProbeSection::Gpu, Check::fail("kernels", error.to_string(), kernels_fix)),
    };
    found(ProbeSection::Gpu, Check::ok("kernels", format!("loaded the {}", backend.kernel_image())));
    found(ProbeSection::Gpu, memory(&backend));

    step("making a picture");
    let fix = if backend.memory() == gpu::MemoryKind::Device {
        USE_CPU
    } else {
        "warpline doctor --memory device  # if that passes, run with it; if not, with --backend cpu"
    };
    let compared = picture_check::compare(&mut backend);
    match compared {
        Ok(text) => found(ProbeSection::Gpu, Check::ok("picture", text)),
        Err(error) => return stop(ProbeSection::Gpu, Check::fail("picture", error.to_string(), fix)),
    }

    // An integrated GPU is a Jetson's, whose decoder is not NVDEC's library.
    if !backend.device().properties.integrated {
        step("asking the video decoder");
        found(ProbeSection::Gpu, decoder::try_nvdec(backend.device()));
    }

    step("encoding H.264");
    stop(ProbeSection::Gpu, encoder::try_on_gpu(&backend))
}

/// Turns the driver's failure to start into a finding with its likely cause and fix.
pub fn explain(machine: &Machine, problem: &DriverProblem) -> Check {
    if IS_WINDOWS {
        return windows::explain(machine, problem);
    }
    let (path, status) = match problem {
        DriverProblem::Missing => return driver_files::missing(machine),
        DriverProblem::Stub(path) => return driver_files::stub(machine, path),
        DriverProblem::Unusable { .. } => {
            return Check::fail("driver", problem.to_string(), driver_files::reinstall(machine));
        }
        DriverProblem::Refused { path, status } => (path.display(), *status),
    };
    let cause = format!("{path} does not start: error {} (CUDA_ERROR_{})", status.0, status.name());
    let fail = |why: &str, fix: &str| Check::fail("driver", format!("{cause}. {why}"), fix);
    let access_failure = access::checks(machine).into_iter().find(|check| check.status == CheckStatus::Fail);
    match (status, access_failure) {
        (driver::CudaStatus::DRIVER_MISMATCH, _) => fail(
            "libcuda does not match the kernel's driver",
            "sudo reboot  # if it stays, reinstall the driver and take any compat folder off LD_LIBRARY_PATH",
        ),
        (driver::CudaStatus::NO_DEVICE, _) if access::hides_the_gpu(machine) => {
            fail("CUDA_VISIBLE_DEVICES hides the GPU", "unset CUDA_VISIBLE_DEVICES")
        }
        (_, Some(Check { detail, fix: Some(fix), .. })) => fail(&format!("The likely cause: {detail}"), &fix),
        (driver::CudaStatus::NO_DEVICE, _) => machine.no_gpu(
            "driver",
            format!("{cause}. It sees no GPU"),
            "if there is one, check CUDA_VISIBLE_DEVICES and `sudo dmesg | grep -iE 'nvgpu|nvrm'`",
        ),
        _ => fail("The kernel's log may say why", status.remedy().unwrap_or("sudo dmesg | grep -iE 'nvgpu|nvrm'")),
    }
}

/// Reports the GPU's model and its limits.
fn describe(device: &Properties) -> [Check; 2] {
    let Properties { name, capability, multiprocessors, limits, .. } = device;
    let (mebibytes, ownership) =
        (device.memory_bytes >> 20, if device.integrated { "shared with the CPU" } else { "of its own" });
    let dimensions = |[x, y, z]: [u32; 3]| format!("{x} x {y} x {z}");
    let gpu = format!("{name}, compute capability {capability}, {multiprocessors} SMs, {mebibytes} MiB {ownership}");
    let limits = format!(
        "{} threads per block in all, within {}; a grid of {} blocks; {} bytes of shared memory per block",
        limits.threads_per_block,
        dimensions(limits.block),
        dimensions(limits.grid),
        limits.shared_bytes_per_block
    );
    [Check::ok("gpu", gpu), Check::ok("limits", limits)]
}

/// Reports how frames reach the GPU, and warns if the backend had to fall back to device memory.
fn memory(backend: &GpuBackend) -> Check {
    match (backend.fallback(), backend.memory()) {
        (Some(why), _) => Check::warn(
            "memory",
            format!("{why}. Frames are copied to device memory instead"),
            "warpline run --memory device  # skips the trial; please report this",
        ),
        (None, gpu::MemoryKind::Device) => Check::ok("memory", "device: each frame is copied to the GPU once"),
        (None, kind) => Check::ok("memory", format!("{kind}: the GPU reads frames where they were captured")),
    }
}
