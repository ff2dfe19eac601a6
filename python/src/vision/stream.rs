//! The native part of Python's `Stream`, which hands each picture to Python with no copy.
#![allow(unsafe_code)]

use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::FairMutex;
use pyo3::prelude::*;
use warpline::vision::{self, ErrorKind, OpenOptions, Picture, internal};

use super::arguments::{self, ViewKeys};
use super::calls::{briefly, exception, interruptibly};
use super::lens::Lens;
use super::locate::AimedViews;
use crate::dtype::DType;
use crate::error::WarplineError;
use crate::interop::to_python;
use crate::logging;
use crate::tensor::{Owner, Place, Target, Tensor};
use crate::threads::SIGNAL_PERIOD;

/// A frame's index, the frames skipped before it, its time, its wall-clock time, its pictures by name and their aim.
type FrameParts<'py> = (u64, u64, f64, Option<f64>, Vec<(String, Bound<'py, PyAny>)>, AimedViews);

#[pyclass(frozen, module = "warpline._native")]
pub struct Stream {
    /// This is locked only without the GIL, and is `None` once the stream is closed. A waiting reader locks it again
    /// at once, so with an unfair lock a thread that steers or closes might never get its turn.
    stream: FairMutex<Option<vision::Stream>>,
    /// Where the pictures lie.
    place: Place,
    gives_device_arrays: bool,
    #[pyo3(get)]
    is_live: bool,
    /// The process that has the stream's threads.
    process: u32,
}

impl Stream {
    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Calls `work` without the GIL, and returns `None` if the stream is closed.
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut vision::Stream) -> T + Send) -> PyResult<Option<T>> {
        if self.is_inherited() {
            return Err(WarplineError::new_err("the stream belongs to the parent process; open it after the fork"));
        }
        briefly(py, || Ok(self.stream.lock().as_mut().map(work)))
    }

    /// Repeats a short wait until it succeeds or `timeout` seconds have passed. In between, Python handles its signals,
    /// and other threads can steer or close the stream.
    fn wait<T: Send>(
        &self,
        py: Python,
        timeout: Option<f64>,
        work: impl Fn(&mut vision::Stream, Duration) -> vision::Result<T> + Sync,
    ) -> PyResult<Option<T>> {
        let deadline =
            timeout.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        loop {
            // A signal is handled before the wait, so that its exception never costs a frame.
            py.check_signals()?;
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            match self.with(py, |stream| work(stream, left.min(SIGNAL_PERIOD)))?.transpose() {
                Err(error) if error.kind() == ErrorKind::TimedOut && left > SIGNAL_PERIOD => {}
                result => return result.map_err(exception),
            }
        }
    }

    fn array<'py>(&self, py: Python<'py>, mut picture: Picture) -> PyResult<Bound<'py, PyAny>> {
        let [width, height] = picture.size().map(|side| side as usize);
        let address = internal::device_address(&picture).unwrap_or_else(|| picture.rgb_mut().as_mut_ptr() as u64);
        let owner = Owner::Ours(Box::new(picture));
        // SAFETY: the picture owns this much packed RGB in the stream's place, and moving it does not move the pixels.
        let tensor = unsafe { Tensor::wrap(self.place, address, DType::UInt8, &[height, width, 3], None, owner) }?;
        to_python(py, tensor, self.gives_device_arrays)
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        py: Python,
        input: String,
        lens: Option<&Lens>,
        mount: Option<&str>,
        views: Vec<(String, ViewKeys)>,
        device: bool,
        target: Option<&str>,
    ) -> PyResult<Self> {
        let (mount, processor) = (arguments::mount(mount)?, Target::parse(target)?.choose(py, [])?);
        let mut options = OpenOptions::new().target(arguments::target(processor));
        options = lens.into_iter().fold(options, |options, lens| options.lens(lens.0.clone()));
        options = mount.into_iter().fold(options, OpenOptions::mount);
        options = views.into_iter().fold(options, |options, (name, keys)| options.view(name, arguments::view(&keys)));
        let place = if device { processor } else { Place::Host };
        if place != Place::Host {
            options = internal::on_device(options);
        }
        let stream = interruptibly(py, move || options.open(input).map_err(exception))?;
        let (is_live, process) = (stream.is_live(), std::process::id());
        Ok(Self { stream: FairMutex::new(Some(stream)), place, gives_device_arrays: device, is_live, process })
    }

    fn read<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Option<FrameParts<'py>>> {
        let Some(frame) = self.wait(py, timeout, vision::Stream::next_within)?.flatten() else { return Ok(None) };
        let wall_time = frame.wall_time().and_then(|time| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64()));
        let (index, skipped, time) = (frame.index(), frame.skipped(), frame.time());
        let aim = AimedViews(internal::AimedViews::of_frame(&frame));
        let names: Vec<String> = frame.views().map(|(name, _)| name.to_owned()).collect();
        let named = names.into_iter().zip(frame.into_pictures());
        let pictures = named.map(|(name, picture)| Ok((name, self.array(py, picture)?))).collect::<PyResult<_>>()?;
        Ok(Some((index, skipped, time, wall_time, pictures, aim)))
    }

    /// Returns false if the stream is closed.
    fn steer(&self, py: Python, name: &str, keys: ViewKeys) -> PyResult<bool> {
        let steered = self.with(py, |stream| stream.steer(name, &arguments::view(&keys)))?;
        steered.transpose().map(|steered| steered.is_some()).map_err(exception)
    }

    /// Returns `None` if the stream is closed.
    fn aimed_views(&self, py: Python) -> PyResult<Option<AimedViews>> {
        Ok(self.wait(py, None, internal::AimedViews::of_stream)?.map(AimedViews))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        if !self.is_inherited() {
            py.detach(|| drop(self.stream.lock().take()));
        }
        logging::forward(py)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A forked child has none of the threads that closing waits for, and must not call the GPU's driver.
        if self.is_inherited() {
            std::mem::forget(std::mem::take(&mut self.stream));
        }
    }
}
