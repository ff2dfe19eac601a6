//! Checks what a stream is opened with, and starts its stages.

use std::ffi::OsStr;
use std::io;

use super::error::{Error, ErrorKind, Result};
use super::lens::Lens;
use super::mount::Mount;
use super::stream::{Stream, StreamStages};
use super::target::Target;
use super::view::View;
use crate::backend::Processor;
use crate::base::spec::check_length;
use crate::capture::{self, ASSUMED_FPS, DEMO_LENS, Input};
use crate::media::picture::Encoding;
use crate::optics::calibration::AUTO;
use crate::optics::view::{self, check_name, check_view_list};
use crate::os::signals::block_broken_pipe_signal;
use crate::pipeline::{DirectRenderer, Flow, PullInput, Scene};
use crate::settings::{DEFAULT_QUALITY, expand_home};

/// The lens, the mount, the views and the processor of a [`Stream`]. What is not set has the command's default.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    lens: Option<Lens>,
    mount: Option<Mount>,
    views: Vec<(String, View)>,
    target: Target,
    /// The pictures stay in GPU memory.
    pub(super) is_on_device: bool,
}

impl OpenOptions {
    /// Starts with the lens `auto`, the mount `wall`, and one default view named `view1`. The input `demo` has a lens
    /// and a mount of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the camera's lens.
    #[must_use]
    pub fn lens(self, lens: Lens) -> Self {
        Self { lens: Some(lens), ..self }
    }

    /// Sets the camera's mount.
    #[must_use]
    pub fn mount(self, mount: Mount) -> Self {
        Self { mount: Some(mount), ..self }
    }

    /// Adds a view. Its name may have letters, digits, `_` and `-`.
    #[must_use]
    pub fn view(mut self, name: impl Into<String>, view: View) -> Self {
        self.views.push((name.into(), view));
        self
    }

    /// Sets the processor that decodes and renders.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Opens what `--input` takes, with any of its keys: a file, a folder of images, a URL, a camera or `demo`.
    ///
    /// It does not wait for a camera. One that cannot be reached fails at the first frame, and is not tried again.
    pub fn open(&self, input: impl AsRef<OsStr>) -> Result<Stream> {
        let input = input.as_ref();
        let not_text = || Error::invalid(format!("the path {} is not UTF-8; rename the file", input.display()));
        let input = parse_input(input.to_str().ok_or_else(not_text)?)?;
        let scene = self.scene(&input)?;
        if let Some(warning) = input.ambiguity() {
            log::warn!("{warning}");
        }
        scene.views.iter().for_each(view::View::log_warnings);
        // The stream's threads inherit this thread's signal mask, so a child program that dies cannot end the process.
        // The caller's current CUDA context is left alone too.
        let start = || {
            block_broken_pipe_signal();
            self.start(&input, scene)
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("open".to_owned()).spawn_scoped(scope, start);
            let thread =
                thread.map_err(|error| Error::new(ErrorKind::Other, format!("cannot start a thread: {error}")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn scene(&self, input: &Input) -> Result<Scene> {
        let mount = self.mount.map_or_else(|| Mount::parse(input.demo_mount().unwrap_or("wall")), Ok)?;
        let named = |(name, view): &(String, View)| {
            check_name(name).map_err(|error| Error::invalid(error.about("view")))?;
            let view =
                view.resolve(mount).map_err(|error| Error::new(error.kind(), format!("view {name}: {error}")))?;
            Ok(view::View { name: name.clone(), ..view })
        };
        let mut views = self.views.iter().map(named).collect::<Result<Vec<_>>>()?;
        check_view_list(&views).map_err(Error::of)?;
        if views.is_empty() {
            views.push(View::new().resolve(mount)?);
        }
        let lens = self.lens.clone().map_or_else(|| Lens::parse(if input.is_demo() { DEMO_LENS } else { AUTO }), Ok)?;
        Ok(Scene { lens: lens.spec().clone(), mount: mount.0, views, masks: Vec::new(), quality: DEFAULT_QUALITY })
    }

    fn start(&self, input: &Input, scene: Scene) -> Result<Stream> {
        let backend = match self.target {
            Target::Cpu if self.is_on_device => {
                return Err(Error::invalid("views on the device need the GPU, not the CPU"));
            }
            Target::Auto if self.is_on_device => Target::Cuda(0).open()?,
            target => target.open()?,
        };
        let options = capture::OpenOptions {
            // Decoding on several engines takes much of the GPU's memory, which the caller's own work may need.
            gpu_decoders: backend.video_decoders(false),
            wants_two_lenses: scene.lens.is_dual(),
            must_start: true,
            may_fork: true,
            ..capture::OpenOptions::default()
        };
        let source = input.open(&options).map_err(Error::of_input)?;
        let (info, name) = (source.info(), format!("input `{input}`"));
        if info.is_raw_stream && !info.live && info.fps.is_none() {
            log::warn!("{name} has no timestamps and states no frame rate, so {ASSUMED_FPS} a second is assumed");
        }
        // The demo acts as a camera, so it is paced.
        let fps = input.is_generated().then(|| info.fps.unwrap_or(ASSUMED_FPS));
        let flow = Flow { live: info.live || fps.is_some(), fps, ..Flow::default() };
        let (encoding, jpeg_decoder) =
            if self.is_on_device { (Encoding::DeviceRgb, Some(Processor::Gpu)) } else { (Encoding::Rgb, None) };
        let input = PullInput::start(name.clone(), source, jpeg_decoder, backend.as_ref(), scene.clone(), flow);
        let stages =
            StreamStages { input: input.map_err(Error::of)?, renderer: DirectRenderer::new(backend, encoding, flow) };
        Ok(Stream::new(stages, scene, name, flow.live, info.date.is_some()))
    }
}

/// Parses an input, and refuses a file or a device that is not there.
pub(super) fn parse_input(text: &str) -> Result<Input> {
    check_length(text).map_err(|error| Error::of(error.about("input")))?;
    let input = Input::parse(&expand_home(text)).map_err(Error::of)?;
    match input.path().or(input.device()).map(|path| (path.display(), path.metadata())) {
        Some((path, Err(error))) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Err(Error::new(ErrorKind::NotFound, format!("{path} does not exist; check the path")))
        }
        _ => input.check_kind(false).map(|()| input).map_err(Error::of),
    }
}
