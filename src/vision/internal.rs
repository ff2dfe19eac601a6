//! What the Python package needs beyond the public API. None of it is promised to anybody else.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use super::calibrate::library::{Calibrated, CalibrationRequest, calibrate};
use super::calibrate::save::save;
pub use super::dewarp::shared as dewarp;
use super::error::{Error, Result};
use super::frame::{Frame, view_index};
use super::lens::{self, Lens, checked_size};
use super::location::Location;
use super::mount::Mount;
use super::open::OpenOptions;
use super::picture::Picture;
use super::stream::Stream;
use super::view::View;
use crate::backend::gpu;
use crate::media::frame::Size;
use crate::optics::calibration::{camera_spec, lasting_spec, write_calibration};
use crate::optics::geometry::Camera;
use crate::optics::view;
use crate::pipeline::Scene;

/// Makes a stream leave its pictures in GPU memory. They are complete when the stream hands them out.
pub fn on_device(mut options: OpenOptions) -> OpenOptions {
    options.is_on_device = true;
    options
}

/// Returns the address of a picture that lies in GPU memory, in the primary context. All work on the picture must have
/// finished before it is dropped.
pub fn device_address(picture: &Picture) -> Option<u64> {
    gpu::device_address(&picture.buffer)
}

/// Writes a lens as a calibration file for frames of a size.
pub fn save_lens(lens: &Lens, frame_size: [u32; 2], path: &Path) -> Result<()> {
    let file = write_calibration(&lens.camera(checked_size(frame_size)?)?, path).map_err(Error::of)?;
    save(path, file.text.as_bytes()).map_err(Error::of_input)
}

/// Returns a spec that gives the lens again without any file. There is none if the lens's file states no size and its
/// numbers depend on one.
pub fn standalone_spec(lens: &Lens) -> Option<String> {
    let spec = lens.spec();
    if spec.origin().is_none() {
        return Some(lens.to_string());
    }
    if let Some(size) = spec.size() {
        return Some(lasting_spec(&spec.resolve(size).ok()?, false));
    }
    let on = |size| spec.resolve(size).ok().map(|camera| camera_spec(&camera));
    on(Size::new(1280, 960)).filter(|text| on(Size::new(3840, 2160)).as_ref() == Some(text))
}

/// A lens on frames of one size, for many points.
pub struct PlacedLens(Camera);

impl PlacedLens {
    pub fn new(lens: &Lens, frame_size: [u32; 2]) -> Result<Self> {
        lens.camera(checked_size(frame_size)?).map(Self)
    }

    pub fn project(&self, ray: [f64; 3]) -> Option<[f64; 2]> {
        lens::project(&self.0, ray)
    }

    pub fn unproject(&self, point: [f64; 2]) -> Option<[f64; 3]> {
        lens::unproject(&self.0, point)
    }
}

/// The views of a stream as they are aimed at one moment.
#[derive(Clone)]
pub struct AimedViews(Arc<Scene>, Camera);

impl AimedViews {
    pub fn of_frame(frame: &Frame) -> Self {
        Self(frame.scene.clone(), frame.camera)
    }

    /// The lens cannot be placed without a frame, so this may wait for the first.
    pub fn of_stream(stream: &mut Stream, timeout: Duration) -> Result<Self> {
        stream.camera_within(timeout).map(|camera| Self(stream.scene.clone(), camera))
    }

    pub fn locator(&self, name: &str) -> Result<Locator> {
        Locator::checked(self.0.views[view_index(&self.0, name)?].clone(), self.0.mount, self.1)
    }
}

/// Locates many pixels of one view.
pub struct Locator {
    view: view::View,
    mount: view::Mount,
    camera: Camera,
}

impl Locator {
    pub fn new(view: &View, lens: &Lens, mount: &Mount, frame_size: [u32; 2]) -> Result<Self> {
        Self::checked(view.resolve(*mount)?, mount.0, lens.camera(checked_size(frame_size)?)?)
    }

    fn checked(view: view::View, mount: view::Mount, camera: Camera) -> Result<Self> {
        view.refuse_map().map(|()| Self { view, mount, camera }).map_err(Error::of)
    }

    /// Fails only for a position that lies outside the view, or at which a `source` view shows nothing.
    pub fn locate(&self, pixel: [f64; 2]) -> Result<Location> {
        self.view.locate(pixel, self.mount, &self.camera).map(Location::of).map_err(Error::of)
    }
}
