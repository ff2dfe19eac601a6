//! The options of an acceptance run, and the service settings that its steps derive from them.

use std::path::PathBuf;
use std::time::Duration;

use crate::backend::gpu;
use crate::base::error::Result;
use crate::media::frame::Size;
use crate::settings::{self, Layer, Origin, Settings};

pub struct AcceptOptions {
    /// The file that the report is written to.
    pub report: PathBuf,
    /// The input that the `camera` step tests. Without one, that step is skipped.
    pub camera: Option<String>,
    /// The Python interpreter or environment that has the package. Without one, `python3` is tried.
    pub python: Option<PathBuf>,
    /// The names of the steps to run. An empty list means all of them.
    pub only: Vec<String>,
    pub gpu: gpu::GpuOptions,
    /// The frame size that the board should keep up with. The views of a sustained run have half its width and height.
    pub size: Size,
    /// The demo camera's frame rate in the sustained runs.
    pub fps: f64,
    /// How long the sustained runs and the `camera` step each run the service.
    pub duration: Duration,
    /// How long a step may take, on top of any `duration`.
    pub timeout: Duration,
}

impl AcceptOptions {
    pub(super) fn timeout_for(&self, step: &str) -> Duration {
        match step {
            // On JetPack 4, the driver compiles the kernels during this step, and caches them for the later ones.
            "doctor" => 5 * self.timeout,
            "sustained" | "camera" => self.timeout + self.duration,
            // This step first encodes its own clip, and the next one runs two benchmarks.
            "sustained-h264" => 2 * self.timeout + self.duration,
            "speed" => 2 * self.timeout,
            _ => self.timeout,
        }
    }

    /// Builds settings for a step that runs the service. Each line of a value in `keys` is one value of that setting.
    ///
    /// The user's settings file and outputs are ignored, so that a test never writes to them.
    pub(super) fn settings(&self, backend: &str, keys: &[(&'static str, &str)], views: &[String]) -> Result<Settings> {
        let layer = Layer::new(Origin::Flags).with("backend", [backend]).with("quality", ["85"]).with("view", views);
        // A container's image asks for every address, which would be refused without a token.
        let layer = layer.with("listen", ["127.0.0.1:0"]);
        let layer = keys.iter().fold(layer, |layer, (key, values)| layer.with(key, values.lines()));
        let mut settings = settings::load_without_camera([layer])?;
        (settings.gpu, settings.access) = (self.gpu, settings::Access::default());
        (settings.listen, settings.rtsp_listen, settings.discovery) = (None, None, false);
        Ok(settings)
    }

    #[cfg(test)]
    pub(super) fn for_tests() -> Self {
        Self {
            report: PathBuf::new(),
            camera: None,
            python: None,
            only: Vec::new(),
            gpu: gpu::GpuOptions::default(),
            size: Size::new(64, 64),
            fps: 1.0,
            duration: Duration::ZERO,
            timeout: Duration::ZERO,
        }
    }
}
