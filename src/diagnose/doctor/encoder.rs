//! Checks which H.264 encoder works. JPEG output needs none, so a missing encoder is only a warning.

use super::check::{Check, CheckStatus};
use crate::backend::Backend;
use crate::base::error::{Error, ErrorKind};
use crate::media::h264::encoder::{EncoderKind, H264Settings, choose, try_gpu_encoder};
use crate::os::board::Board;
use crate::os::child::GST_LAUNCH;

const GPU_CHECK: &str = "gpu-encoder";

/// Tries our own encoder. This runs in the probe's process, like everything else that touches the GPU.
pub fn try_on_gpu(backend: &dyn Backend) -> Check {
    let encoders = backend.h264_encoders(H264Settings::default()).ok_or_else(|| Error::failed("there is no encoder"));
    let fix = "warpline run --encoder x264  # and please report this, with `warpline doctor --json`";
    match encoders.and_then(|encoders| try_gpu_encoder(encoders.as_ref())) {
        Ok(()) => Check::ok(GPU_CHECK, "the GPU encodes H.264, with no other program"),
        // The service would pass over an encoder that merely fails, but this error would end it.
        Err(error) if error.kind() == ErrorKind::Fatal => Check::fail(GPU_CHECK, error.to_string(), fix),
        Err(error) => Check::warn(GPU_CHECK, error.to_string(), fix),
    }
}

/// Reports the encoder that `auto` would choose. `gpu_checks` are the probe's findings.
pub fn checks(board: &Board, gpu_checks: &[Check]) -> Vec<Check> {
    let try_gpu = gpu_checks.iter().find(|check| check.name == GPU_CHECK).map(|check| {
        || if check.status == CheckStatus::Ok { Ok(()) } else { Err(Error::failed(check.detail.clone())) }
    });
    let install = |kind: EncoderKind| format!("sudo apt install {}", kind.packages());
    let best = if board.has_hardware_encoder() { EncoderKind::Jetson } else { EncoderKind::X264 };
    // With our own encoder, a Jetson may do without GStreamer. If it has it, its hardware encoder should work.
    let is_as_meant = |kind| kind == best || (kind == EncoderKind::Cuda && !GST_LAUNCH.is_installed());
    vec![match choose(None, None, try_gpu) {
        Ok((kind, passed_over)) if best == EncoderKind::Jetson && !is_as_meant(kind) => {
            let cost = if kind == EncoderKind::Cuda { "takes time from the GPU" } else { "is slow" };
            Check::warn("h264", format!("{kind}, which {cost}, since {}", passed_over.join("; ")), install(best))
        }
        Ok((kind, _)) if board.is_orin_nano() => {
            Check::ok("h264", format!("{kind}; an Orin Nano has no hardware encoder"))
        }
        Ok((kind, passed_over)) => Check::ok(
            "h264",
            passed_over.iter().fold(kind.to_string(), |text, reason| format!("{text}; passed over {reason}")),
        ),
        Err(error) => Check::warn("h264", format!("{error}. JPEG streams and pictures need none"), install(best)),
    }]
}
