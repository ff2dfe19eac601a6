//! Turns the merged text into validated `Settings`. The defaults are applied here, because some depend on other keys.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::formula_file::label_with_file;
use super::layer::{Presets, SourcedValue};
use super::merge::Merged;
use super::server::{self, Access};
use crate::backend::Processor;
use crate::backend::gpu::{self, MemoryKind};
use crate::base::error::{Error, Result};
use crate::base::spec::{self, RATES, SWITCH, Spec, choose, duration, integer, name_of};
use crate::capture::{DEMO_LENS, Input};
use crate::media::audio::AudioSetting;
use crate::media::h264::encoder;
use crate::optics::calibration::{AUTO, LensSpec};
use crate::optics::mask::Mask;
use crate::optics::view::{Mount, View, ViewLayout};
use crate::output::{self, Output};
use crate::pipeline::Scene;

pub const DEFAULT_QUALITY: u8 = 85;
/// The largest count that a TOML number keeps exactly on its way through `f64`.
const MAX_FRAMES: i64 = 1 << 53;

/// The backend that the user asked for. `Auto` takes CUDA if that works, and otherwise the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendChoice {
    Auto,
    Cuda,
    Cpu,
}

impl BackendChoice {
    const NAMES: [(&str, Self); 3] = [("auto", Self::Auto), ("cuda", Self::Cuda), ("cpu", Self::Cpu)];

    pub fn parse(text: &str) -> Result<Self> {
        choose("backend", text, &Self::NAMES)
    }

    pub fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }
}

/// Everything that a run is configured with, validated as a whole.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The settings file that was read.
    pub file: Option<PathBuf>,
    pub input: Input,
    pub lens: LensSpec,
    pub mount: Mount,
    pub layout: ViewLayout,
    /// The views, in the order written and with a layout's first. There is at least one.
    pub views: Vec<View>,
    pub masks: Vec<Mask>,
    pub outputs: Vec<Output>,
    /// The HTTP server's address. With `None`, no port is opened.
    pub listen: Option<SocketAddr>,
    /// The RTSP server's address. With `None`, no port is opened.
    pub rtsp_listen: Option<SocketAddr>,
    /// Whether ONVIF endpoints beyond loopback answer WS-Discovery.
    pub discovery: bool,
    pub access: Access,
    pub exit_after: Option<Duration>,
    pub backend: BackendChoice,
    pub gpu: gpu::GpuOptions,
    /// The processor that decodes JPEG input. With `None`, the faster one is chosen.
    pub jpeg_decoder: Option<Processor>,
    /// The quality of every JPEG, from 1 to 100.
    pub quality: u8,
    /// The number of frames after which the run ends.
    pub frames: Option<u64>,
    pub fps: Option<f64>,
    pub looped: bool,
    pub video: encoder::H264Settings,
    pub audio: AudioSetting,
    /// The file that keeps live changes over a restart.
    pub state_file: Option<PathBuf>,
    /// The views that outputs write. They are found while loading, because planning the outputs reads the disk.
    pub(super) written_views: Vec<String>,
    /// The lens as it was written.
    pub(super) lens_text: String,
    /// The folder that a calibration file's path in `lens_text` is relative to.
    pub(super) lens_folder: PathBuf,
    /// The merged layers, which know where each value came from.
    pub(super) layers: Arc<Merged>,
    /// The same without the layout's views, which depend on the mount.
    pub(super) given_layers: Arc<Merged>,
}

impl Settings {
    pub(super) fn read(mut merged: Merged) -> Result<Self> {
        let input_given = or_default(&merged, "input", "demo");
        let input = parse_with_path(&input_given, Input::parse, Input::relative_to)?;
        let lens = or_default(&merged, "lens", if input.is_demo() { DEMO_LENS } else { AUTO });
        let lens_folder = lens.folder.clone().unwrap_or_default();
        let mount = or_default(&merged, "mount", input.demo_mount().unwrap_or("wall")).read(Mount::parse)?;
        let layout = or_default(&merged, "layout", "none").read(ViewLayout::parse)?;
        let outputs = merged.list("output");
        let access = Access::read(&merged)?;
        let is_bare_demo = input.is_demo() && outputs.is_empty() && merged.one("listen").is_none();
        let given_layers = Arc::new(merged.clone());
        let mut settings = Self {
            file: None,
            input,
            lens: lens.read(|text| LensSpec::parse_in(text, &lens_folder))?,
            mount,
            layout,
            views: super::views::read(&mut merged, layout, mount)?,
            masks: merged.masks.clone(),
            outputs: outputs
                .iter()
                .map(|given| parse_with_path(given, Output::parse, Output::relative_to))
                .collect::<Result<_>>()?,
            listen: server::listen(merged.one("listen"), !outputs.is_empty(), &access)?,
            rtsp_listen: server::rtsp_listen(merged.one("rtsp_listen"), is_bare_demo, &access)?,
            discovery: optional(&merged, "discovery", switch)?.unwrap_or(true),
            access,
            exit_after: optional(&merged, "exit_after", |text| duration(text, 0.001..=1e9))?,
            backend: or_default(&merged, "backend", "auto").read(BackendChoice::parse)?,
            gpu: gpu::GpuOptions {
                device: or_default(&merged, "device", "0").read(device_number)?,
                memory: or_default(&merged, "memory", "auto").read(MemoryKind::parse)?,
                ..gpu::GpuOptions::default()
            },
            jpeg_decoder: or_default(&merged, "jpeg_decoder", "auto").read(Processor::parse)?,
            quality: optional(&merged, "quality", |text| integer(text, 1..=100))?
                .map_or(DEFAULT_QUALITY, |value| value as u8),
            frames: optional(&merged, "frames", |text| integer(text, 1..=MAX_FRAMES))?.map(i64::unsigned_abs),
            fps: optional(&merged, "fps", rate)?,
            looped: optional(&merged, "loop", switch)?.unwrap_or(false),
            state_file: merged.one("state_file").map(|given| given.folder.unwrap_or_default().join(given.text.trim())),
            video: encoder::H264Settings {
                kind: or_default(&merged, "encoder", "auto").read(encoder::EncoderKind::parse)?,
                bitrate: or_default(&merged, "bitrate", "auto").read(encoder::bitrate)?,
                keyframe_interval: or_default(&merged, "keyframe_interval", "1").read(encoder::keyframe_interval)?,
                fps: optional(&merged, "video_fps", rate)?,
            },
            audio: or_default(&merged, "audio", "auto").read(AudioSetting::parse)?,
            written_views: Vec::new(),
            lens_text: lens.text.clone(),
            lens_folder,
            layers: Arc::new(merged),
            given_layers,
        };
        settings.views.iter().try_for_each(|view| view.check_mount(mount))?;
        let addresses = settings.addresses();
        for (key, address) in &addresses {
            settings.access.check_for(*address).map_err(|error| error.about(key))?;
        }
        server::check_distinct(&addresses)?;
        input_given.read(|_| settings.input.check_kind(settings.looped))?;
        if let Some(size) = settings.input.stated_size() {
            lens.read(|_| settings.lens.resolve(size))?;
        }
        let may_have_gpu = settings.backend != BackendChoice::Cpu;
        if settings.video.kind == Some(encoder::EncoderKind::Cuda) && !may_have_gpu {
            return Err(Error::invalid(
                "encoder cuda needs the GPU, but the backend is cpu; set encoder = auto, or backend = auto",
            ));
        }
        let names: Vec<&str> = settings.views.iter().map(|view| view.name.as_str()).collect();
        if let Some(given) = outputs.first() {
            let plan = given.read(|_| output::plan(&settings.outputs, &names, settings.input.path()))?;
            settings.written_views = plan.iter().map(|(_, view)| names[*view].to_owned()).collect();
            for (_, view) in plan.into_iter().filter(|(output, _)| settings.outputs[*output].is_h264()) {
                let checked = encoder::check(settings.video.kind, settings.views[view].size, may_have_gpu);
                checked.map_err(|error| error.about(format_args!("view {}", names[view])))?;
            }
        }
        Ok(settings)
    }

    /// Returns the part of the settings that the pipeline renders from.
    pub fn scene(&self) -> Scene {
        Scene {
            lens: self.lens.clone(),
            mount: self.mount,
            views: self.views.clone(),
            masks: self.masks.clone(),
            quality: self.quality,
        }
    }

    /// Lists every address that a server listens on, each with the key that sets it.
    pub fn addresses(&self) -> Vec<(String, SocketAddr)> {
        let shared = [("listen", self.listen), ("rtsp_listen", self.rtsp_listen)].map(|(key, at)| (key.to_owned(), at));
        let own = self.views.iter().map(|view| (format!("views.{}.onvif_listen", view.name), view.onvif_listen));
        shared.into_iter().chain(own).filter_map(|(key, address)| Some((key, address?))).collect()
    }

    /// Returns whether clients on the network can ask for pictures.
    pub fn is_served(&self) -> bool {
        !self.addresses().is_empty()
    }

    pub fn view(&self, name: &str) -> Option<&View> {
        self.views.iter().find(|view| view.name == name)
    }

    /// Returns the presets that the settings file gives a view.
    pub fn presets(&self, view: &str) -> Presets {
        let given = self.layers.presets.iter().find(|(name, _)| name.eq_ignore_ascii_case(view));
        given.map(|(_, presets)| presets.clone()).unwrap_or_default()
    }

    /// Returns whether the user wrote this key of a view. Otherwise its value follows the mount or the layout.
    pub fn gives_view_key(&self, name: &str, key: &str) -> bool {
        self.view_key_origin(name, key).is_some_and(|origin| Some(origin) != self.origin("layout"))
    }

    /// Returns the label of the flag, the variable or the file that set a key, or `None` for a default.
    pub(super) fn origin(&self, key: &str) -> Option<String> {
        self.layers.one(key).map(|given| given.label)
    }

    /// Does the same as `origin` for a key of a view.
    pub(super) fn view_key_origin(&self, name: &str, key: &str) -> Option<String> {
        let keys = self.names_view(name).then(|| self.layers.view_keys(name))?;
        keys.iter().find(|(known, _)| known == key).map(|(_, given)| label_with_file(key, given))
    }

    /// Returns whether the user or a layout named this view. The default view, used when there is no other, does
    /// not count.
    pub fn names_view(&self, name: &str) -> bool {
        self.layers.view_label(name).is_some()
    }

    /// Returns the names of the views that outputs write.
    pub fn written_views(&self) -> Vec<String> {
        self.written_views.clone()
    }

    /// Logs a warning for each guess that was made about the lens, or about the host in a URL.
    pub fn log_assumptions(&self) {
        for note in self.lens.notes() {
            log::warn!("lens: {note}");
        }
        for warning in self.input.ambiguity().into_iter().chain(self.outputs.iter().filter_map(Output::ambiguity)) {
            log::warn!("{warning}");
        }
    }
}

/// Returns a key's value or, if no layer sets it, the text `default`.
fn or_default(merged: &Merged, key: &str, default: &str) -> SourcedValue {
    merged.one(key).unwrap_or_else(|| SourcedValue { text: default.to_owned(), label: key.to_owned(), folder: None })
}

fn optional<T>(merged: &Merged, key: &str, reader: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    merged.one(key).map(|given| given.read(reader)).transpose()
}

/// Parses an input or an output. A relative path in a settings file starts at that file's folder.
fn parse_with_path<T>(given: &SourcedValue, parse: fn(&str) -> Result<T>, relative_to: fn(T, &Path) -> T) -> Result<T> {
    let Some(folder) = given.folder.as_deref().filter(|folder| !folder.as_os_str().is_empty()) else {
        return given.read(parse);
    };
    // `a,b=c.y4m` may be a file name, or a name and a key. It is a file name if that file exists.
    let joined = folder.join(given.text.trim()).display().to_string();
    let exists_with_commas = Spec::parse_path(&joined).is_ok_and(|spec| {
        let path = Path::new(&spec.value);
        path.exists() && path.strip_prefix(folder).is_ok_and(|name| name.to_string_lossy().contains(','))
    });
    given.read(|text| if exists_with_commas { parse(&joined) } else { parse(text).map(|it| relative_to(it, folder)) })
}

pub fn device_number(text: &str) -> Result<u32> {
    integer(text, 0..=1023).map(|number| number as u32)
}

/// Parses a frame rate, in frames a second.
pub fn rate(text: &str) -> Result<f64> {
    spec::rate(text, RATES)
}

fn switch(text: &str) -> Result<bool> {
    choose("value", text, &SWITCH)
}
