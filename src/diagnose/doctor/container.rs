//! Explains what a container lacks. It takes the GPU and the driver from its runtime, and its programs from its image,
//! so the remedies for a host do not help inside it.

use super::check::{Check, CheckStatus};
use super::machine::{Engine, Machine};
use crate::backend::gpu::driver::DRIVER_FOLDERS;

const CAPABILITIES: &str = "NVIDIA_DRIVER_CAPABILITIES";
const SET_CAPABILITIES: &str = "start the container with NVIDIA_DRIVER_CAPABILITIES=compute,video";

/// Names the container's engine, and warns of a Jetson that the container cannot recognise.
pub fn checks(machine: &Machine) -> Vec<Check> {
    let Some(engine) = machine.container else { return Vec::new() };
    let capabilities = machine.variables.get(CAPABILITIES).map(|value| format!(", with {CAPABILITIES}={value}"));
    vec![if machine.root.exists("/dev/nvmap") && !machine.board.is_jetson() {
        Check::warn(
            "container",
            "the container has a Jetson's GPU but cannot read its release, so the hardware codecs are not used",
            "mount the host's /etc/nv_tegra_release at the same path",
        )
    } else {
        Check::ok("container", format!("a container under {engine:?}{}", capabilities.unwrap_or_default()))
    }]
}

/// Gives a finding the cause and the fix that apply in a container. Outside one, it changes nothing.
pub fn explain(machine: &Machine, check: &mut Check) {
    let (Some(engine), Some(fix)) = (machine.container, check.fix.as_deref()) else { return };
    let packages = fix.strip_prefix("sudo apt install ").filter(|_| matches!(check.name, "h264" | "jetson-decoder"));
    let is_denied = check.detail.contains("no permission to open");
    let (cause, fix) = match check.name {
        _ if is_denied => (None, join_group(engine).to_owned()),
        "driver" | "device-nodes" if !has_driver(machine) || !has_gpu_nodes(machine) => {
            let Some((cause, fix)) = missing_gpu(machine, engine, check) else { return };
            (Some(cause), fix.to_owned())
        }
        "nvdec" if check.detail.contains("cannot be loaded") && !has_library(machine, "libnvcuvid.so.1") => {
            let (cause, fix) = if has_capability(machine, "video") {
                (
                    "The container asks for it, so the host likely lacks it",
                    "install libnvidia-decode on the host, and renew any CDI spec",
                )
            } else {
                ("NVIDIA's runtime mounts it only for the capability `video`", SET_CAPABILITIES)
            };
            (Some(cause.to_owned()), fix.to_owned())
        }
        _ => match packages {
            Some(packages) => (None, add_to_image(packages)),
            None => return,
        },
    };
    check.detail.extend(cause.map(|cause| format!(". {cause}")));
    check.fix = Some(fix);
}

/// Returns why the runtime gave no GPU or no driver, and the fix. Returns `None` if the finding has another cause.
fn missing_gpu(machine: &Machine, engine: Engine, check: &Check) -> Option<(String, &'static str)> {
    let is_missing = check.detail.contains("no NVIDIA driver") || check.detail.contains("It sees no GPU");
    if !is_missing && check.name != "device-nodes" {
        return None;
    }
    // With CDI, the runtime itself sets this variable to `void`, so only `none` is the user's doing.
    let is_hidden = machine.variables.get("NVIDIA_VISIBLE_DEVICES").is_some_and(|value| value.trim() == "none");
    Some(if is_hidden {
        ("NVIDIA_VISIBLE_DEVICES is `none`".to_owned(), "start the container with NVIDIA_VISIBLE_DEVICES=all")
    } else if !has_gpu_nodes(machine) {
        let optional = if check.status == CheckStatus::Fail { "" } else { ", which is fine if the host has none" };
        (format!("The container was given no GPU{optional}"), give_gpu(machine, engine))
    } else if has_capability(machine, "compute") {
        ("The container has the GPU's device nodes, but not its driver".to_owned(), give_gpu(machine, engine))
    } else {
        ("NVIDIA's runtime mounts it only for the capability `compute`".to_owned(), SET_CAPABILITIES)
    })
}

fn give_gpu(machine: &Machine, engine: Engine) -> &'static str {
    match engine {
        Engine::Kubernetes => {
            "give the container the limit `nvidia.com/gpu: 1`, and the pod `runtimeClassName: nvidia` if the cluster has it"
        }
        Engine::Podman => "podman run --device nvidia.com/gpu=all ...  # the host needs the NVIDIA Container Toolkit",
        Engine::Docker if machine.board.is_jetson() => "docker run --runtime nvidia ...",
        Engine::Docker => "docker run --gpus all ...  # the host needs the NVIDIA Container Toolkit",
    }
}

fn join_group(engine: Engine) -> &'static str {
    match engine {
        Engine::Kubernetes => "add the number of the node's group on the host to the pod's supplementalGroups",
        Engine::Podman => "podman run --group-add GID ...  # the node's group on the host; without root, keep-groups",
        Engine::Docker => "docker run --group-add GID ...  # the number of the node's group on the host",
    }
}

/// NVIDIA's own packages are left out, since its runtime mounts their files from the host.
fn add_to_image(packages: &str) -> String {
    let packages: Vec<_> = packages.split(' ').filter(|package| !package.starts_with("nvidia-")).collect();
    match packages.join(" ").as_str() {
        "" => "install nvidia-l4t-gstreamer on the host, and start the container with NVIDIA's runtime".to_owned(),
        packages => format!("build the image with --build-arg PACKAGES='{packages}'"),
    }
}

/// Without the variable, the runtime gives `utility` and `compute`.
fn has_capability(machine: &Machine, name: &str) -> bool {
    let given = machine.variables.get(CAPABILITIES).map(|value| value.trim()).filter(|value| !value.is_empty());
    given.unwrap_or("utility,compute").split(',').any(|capability| [name, "all"].contains(&capability.trim()))
}

fn has_gpu_nodes(machine: &Machine) -> bool {
    ["/dev/nvidiactl", "/dev/nvmap", "/dev/dxg"].iter().any(|node| machine.root.exists(node))
}

fn has_driver(machine: &Machine) -> bool {
    has_library(machine, "libcuda.so.1")
}

fn has_library(machine: &Machine, name: &str) -> bool {
    DRIVER_FOLDERS.iter().any(|folder| machine.root.exists(format!("{folder}/{name}")))
}
