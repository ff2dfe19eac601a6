//! Captures from cameras through Video4Linux2.
//!
//! `camera` and `queue` hold the capture logic, and drive a `device::CameraDevice`. `node` implements that trait with
//! the ioctls in `os::v4l2`, and `fake` implements it for the tests.

mod camera;
mod clock;
mod control_name;
mod controls;
mod device;
#[cfg(test)]
mod fake;
mod find;
mod format;
mod frozen;
mod list;
mod modes;
mod node;
mod queue;
mod settings;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use self::camera::CameraSource;
use self::find::{CameraFinder, SystemNodes, VideoNodes};
pub use self::list::{Listing, list_cameras};
pub use self::settings::CameraSettings;
use super::Source;
use super::once_logger::OnceLogger;
use super::reconnect::{Reconnecting, RetryPolicy};
use crate::os::v4l2::is_video_node;

/// Tells a Windows user how to read a USB camera, since Windows has no V4L2.
pub const ON_WINDOWS: &str =
    "in cmd, run `ffmpeg -f dshow -i video=\"NAME\" -pix_fmt yuv420p -f yuv4mpegpipe - | warpline run -i -`";

/// Returns true if the path is a camera, or may become one when it is plugged in. A udev rule can give a camera any
/// name in `/dev`, so a missing file there counts.
pub fn is_camera(path: &str) -> bool {
    let may_appear =
        || Path::new(path).starts_with("/dev") && !path.starts_with("/dev/shm/") && !path.starts_with("/dev/fd/");
    std::fs::metadata(path).map_or_else(|_| may_appear(), |found| is_video_node(&found))
}

/// Returns a source that waits for the camera to appear, and opens it again after any fault.
pub fn open(path: &Path, settings: &CameraSettings, must_start: bool) -> Box<dyn Source> {
    Box::new(open_among(SystemNodes, path, settings).with_must_start(must_start))
}

fn open_among(nodes: impl VideoNodes + Send + 'static, path: &Path, settings: &CameraSettings) -> Reconnecting {
    // The timeout is longer than the 2.5 s after which Tegra's driver resets a silent link by itself.
    let frame_timeout = Duration::from_secs_f64(settings.fps.map_or(0.0, |fps| 3.0 / fps).max(3.0));
    let retry =
        RetryPolicy { max_backoff: Duration::from_secs(1), frame_timeout, first_frame_timeout: 2 * frame_timeout };
    let (name, mut finder, settings) = (path.display().to_string(), CameraFinder::new(path), settings.clone());
    let logger = OnceLogger { name: name.clone(), ..OnceLogger::default() };
    let open = move || {
        let (device, found_at) = finder.open(&nodes)?;
        if found_at != Path::new(&logger.name) {
            logger.log(log::Level::Info, format!("the camera is now {}", found_at.display()));
        }
        Ok(Box::new(CameraSource::new(device, &settings, logger.clone())?) as Box<dyn Source>)
    };
    Reconnecting::new(name, retry, Box::new(open))
}
