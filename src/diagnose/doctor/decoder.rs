//! Checks what would decode an H.264 or H.265 camera. Other cameras need no decoder, so a missing one is only a warning.

use super::check::Check;
use super::machine::Machine;
use crate::backend::gpu::driver::{Device, VideoLibrary};
use crate::media::video::VideoCodec;

const JETSON_PLUGIN: &str = "/usr/lib/aarch64-linux-gnu/gstreamer-1.0/libgstnvvideo4linux2.so";
const GSTREAMER: &str =
    "gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad";

/// Asks NVDEC what it decodes. This runs in the probe's process, like everything else that touches the GPU.
pub fn try_nvdec(device: &Device) -> Check {
    let library = match VideoLibrary::get(device.driver) {
        Ok(library) => library,
        Err(error) => {
            // The error's own remedy is left out, since the fix gives one.
            let error = error.to_string();
            let cause =
                format!("{}, so the GPU decodes no H.264 or H.265", error.split(';').next().unwrap_or_default());
            return Check::warn("nvdec", cause, "install the driver's package libnvidia-decode, or use ffmpeg");
        }
    };
    let mut codecs = Vec::new();
    for codec in [VideoCodec::H264, VideoCodec::H265] {
        match library.limits(device, codec, 8) {
            Ok(limits) => codecs.extend(limits.map(|limits| format!("{codec} up to {}", limits.max_size))),
            Err(error) => return Check::warn("nvdec", error.to_string(), "add decoder=ffmpeg to the input"),
        }
    }
    if codecs.is_empty() {
        return Check::warn("nvdec", "this GPU has no video decoder", "add decoder=ffmpeg to the input");
    }
    Check::ok("nvdec", format!("the GPU decodes {}", codecs.join(" and ")))
}

/// Checks, from files alone, that a Jetson has GStreamer and NVIDIA's plug-in for it.
pub fn jetson(machine: &Machine) -> Option<Check> {
    let lacking = |what: &str, packages: &str| {
        let cause = format!("{what} is missing, so the hardware decodes no H.264 or H.265");
        Check::warn("jetson-decoder", cause, format!("sudo apt install {packages}"))
    };
    machine.board.is_jetson().then(|| {
        if !machine.root.exists("/usr/bin/gst-launch-1.0") {
            lacking("GStreamer", GSTREAMER)
        } else if !machine.root.exists(JETSON_PLUGIN) {
            lacking("NVIDIA's plug-in for GStreamer", "nvidia-l4t-gstreamer")
        } else {
            Check::ok("jetson-decoder", "GStreamer and NVIDIA's plug-in are installed; `warpline accept` tries them")
        }
    })
}
