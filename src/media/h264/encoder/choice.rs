//! Starts, for each view, the best encoder that takes its size and passes its trial.

use std::sync::{Arc, Mutex};

use super::child::ChildEncoder;
use super::kind::EncoderKind;
use super::settings::H264Settings;
use super::{candidates, trial};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::media::codec::{AccessUnitHandler, Encoder, EncoderFactory, StreamSpec};
use crate::media::frame::Size;
use crate::media::picture::Encoding;
use crate::os::IS_WINDOWS;
use crate::os::root::Root;

/// An encoder, and the reason why each better one was passed over.
type Chosen = (EncoderKind, Vec<String>);

pub struct EncoderChoice {
    settings: H264Settings,
    /// This starts our own encoders, if the backend has them.
    gpu: Option<Arc<dyn EncoderFactory>>,
    /// The encoding that the best candidate takes.
    input: Encoding,
    /// The choice that the log last told of.
    logged: Mutex<Option<Chosen>>,
}

impl EncoderChoice {
    pub fn new(settings: H264Settings, gpu: Option<Arc<dyn EncoderFactory>>) -> Result<Self> {
        if settings.kind == Some(EncoderKind::Cuda) && gpu.is_none() {
            return Err(Error::failed(
                "encoder cuda needs a GPU, and none can be used; `warpline doctor` finds the cause, and \
                 encoder = auto does without one",
            ));
        }
        let listed = candidates::list(&Root::live(), settings.kind, None, gpu.is_some());
        let is_cuda_first = matches!(listed.as_deref(), Ok([(EncoderKind::Cuda, _), ..]));
        let input = gpu.as_ref().filter(|_| is_cuda_first).map_or(Encoding::Nv12, |gpu| gpu.input());
        Ok(Self { settings, gpu, input, logged: Mutex::default() })
    }

    /// Returns the encoder for a size, which is `None` while it is unknown.
    pub fn choose(&self, size: Option<Size>) -> Result<Chosen> {
        let try_gpu =
            self.gpu.as_deref().map(|gpu| || trial::cached(EncoderKind::Cuda, || trial::try_gpu_encoder(gpu)));
        choose(self.settings.kind, size, try_gpu)
    }
}

impl EncoderFactory for EncoderChoice {
    fn input(&self) -> Encoding {
        self.input
    }

    fn start(&self, stream: StreamSpec, handler: AccessUnitHandler) -> Result<Box<dyn Encoder>> {
        let StreamSpec { view, size, fps, bitrate } = stream;
        let chosen = self.choose(Some(size))?;
        let (kind, passed_over) = &chosen;
        if lock(&self.logged).replace(chosen.clone()).as_ref() != Some(&chosen) {
            passed_over.iter().for_each(|reason| log::warn!("view {view}: passing over {reason}"));
            log::info!("H.264 is encoded by {kind}");
        }
        match &self.gpu {
            Some(gpu) if *kind == EncoderKind::Cuda => gpu.start(stream, handler),
            _ => Ok(Box::new(ChildEncoder::start(
                *kind,
                &H264Settings { bitrate, ..self.settings },
                size,
                fps,
                handler,
            )?)),
        }
    }

    fn check_for_hang(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.check_for_hang())
    }
}

/// Returns the encoder for a size. `try_gpu` says whether our own encoder works, and is `None` on the CPU backend.
pub fn choose(
    requested: Option<EncoderKind>,
    size: Option<Size>,
    try_gpu: Option<impl Fn() -> Result<()>>,
) -> Result<Chosen> {
    let try_kind = |kind: EncoderKind| match &try_gpu {
        Some(try_gpu) if kind == EncoderKind::Cuda => try_gpu(),
        // The names of the packages are Debian's.
        _ if IS_WINDOWS => trial::cached(kind, || trial::try_child_encoder(kind)),
        _ => trial::cached(kind, || trial::try_child_encoder(kind))
            .map_err(|error| Error::failed(format!("{error} (it needs {})", kind.packages()))),
    };
    let mut refusals = Vec::new();
    for (kind, size_check) in candidates::list(&Root::live(), requested, size, try_gpu.is_some())? {
        match size_check.and_then(|()| try_kind(kind)) {
            Ok(()) => return Ok((kind, refusals)),
            Err(error) if error.kind() == ErrorKind::Fatal => return Err(error.about(kind)),
            Err(error) => refusals.push(format!("{kind}: {error}")),
        }
    }
    Err(Error::failed(format!("no H.264 encoder works: {}", refusals.join("; "))))
}
