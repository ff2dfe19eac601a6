//! The kinds of encoder: their names, the packages that they need, and the sizes that they take.

use std::fmt;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_CUDA_ENCODER_SIDE;
use crate::base::spec::{choose, name_of};
use crate::media::frame::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EncoderKind {
    /// Our own kernels. Every other kind is a child program.
    Cuda,
    Jetson,
    Nvenc,
    X264,
    GstreamerX264,
}

impl EncoderKind {
    const NAMES: [(&str, Option<Self>); 6] = [
        ("auto", None),
        ("cuda", Some(Self::Cuda)),
        ("jetson", Some(Self::Jetson)),
        ("nvenc", Some(Self::Nvenc)),
        ("x264", Some(Self::X264)),
        ("gstreamer", Some(Self::GstreamerX264)),
    ];

    /// Parses the `encoder` setting. `auto` gives `None`.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        choose("encoder", text, &Self::NAMES)
    }

    pub fn name(kind: Option<Self>) -> &'static str {
        name_of(kind, &Self::NAMES)
    }

    /// Returns the Debian packages that this kind needs. The list is empty for `Cuda`.
    pub fn packages(self) -> &'static str {
        match self {
            Self::Cuda => "",
            Self::Jetson => {
                "nvidia-l4t-gstreamer gstreamer1.0-tools gstreamer1.0-plugins-good gstreamer1.0-plugins-bad"
            }
            Self::Nvenc | Self::X264 => "ffmpeg",
            Self::GstreamerX264 => {
                "gstreamer1.0-tools gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly"
            }
        }
    }

    pub(super) fn check_size(self, size: Size) -> Result<()> {
        match self {
            Self::Cuda => check_size(size, 2, 16, MAX_CUDA_ENCODER_SIDE),
            // nvvidconv assumes rows that are padded to four bytes.
            Self::Jetson => check_size(size, 4, 160, 4096),
            Self::Nvenc => check_size(size, 2, 160, 4096),
            Self::X264 | Self::GstreamerX264 => check_size(size, 2, 16, 8192),
        }
    }
}

impl fmt::Display for EncoderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "warpline's own encoder on the GPU (cuda)",
            Self::Jetson => "the Jetson's encoder (GStreamer's nvv4l2h264enc)",
            Self::Nvenc => "NVENC (ffmpeg's h264_nvenc)",
            Self::X264 => "x264 on the CPU (ffmpeg's libx264)",
            Self::GstreamerX264 => "x264 on the CPU (GStreamer's x264enc)",
        })
    }
}

/// Refuses a size that no encoder takes on any machine.
pub fn check_any_size(size: Size) -> Result<()> {
    EncoderKind::X264.check_size(size)
}

fn check_size(size: Size, width_step: u32, min: u32, max: u32) -> Result<()> {
    let nearest = |side: u32, step: u32| ((side + step / 2) / step * step).clamp(min, max);
    let good = Size::new(nearest(size.width, width_step), nearest(size.height, 2));
    if good == size {
        Ok(())
    } else {
        Err(Error::invalid(format!("H.264 cannot be {size} here; the nearest good size is {good}")))
    }
}
