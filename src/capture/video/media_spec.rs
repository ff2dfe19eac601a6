//! Describes what a video input reads: a file, a URL, a CSI camera or a GStreamer pipeline.

use std::path::PathBuf;
use std::time::Duration;

use crate::base::url::{Secrets, Url};
use crate::media::frame::Size;

/// A client of NVIDIA's Argus takes four seconds to shut down, and the daemon can hang if it is killed before.
const ARGUS_STOP_GRACE: Duration = Duration::from_secs(5);

/// The file, stream or camera that a video input reads.
#[derive(Clone, PartialEq)]
pub enum MediaSpec {
    File(PathBuf),
    Url(Url),
    /// A camera on a Jetson's CSI port, which NVIDIA's Argus service drives.
    Csi {
        sensor: u8,
        size: Option<Size>,
        fps: Option<f64>,
        mode: Option<u8>,
    },
    /// A user's GStreamer pipeline, split into arguments for gst-launch.
    Pipeline(Vec<String>),
}

impl MediaSpec {
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn is_rtsp(&self) -> bool {
        matches!(self, Self::Url(url) if url.is_rtsp())
    }

    /// Returns the time that the input's child needs to end, beyond that of an ordinary one.
    pub fn close_time(&self) -> Duration {
        let names_argus = matches!(self, Self::Pipeline(words) if words.iter().any(|word| word == "nvarguscamerasrc"));
        if names_argus || matches!(self, Self::Csi { .. }) { ARGUS_STOP_GRACE } else { Duration::ZERO }
    }

    /// Returns the passwords and tokens that must be hidden in whatever a child or a library says about the input.
    pub fn secrets(&self) -> Secrets {
        match self {
            Self::Url(url) => Secrets::of(&url.exposed()),
            Self::Pipeline(words) => Secrets::of(&words.join(" ")),
            Self::File(_) | Self::Csi { .. } => Secrets::default(),
        }
    }
}
