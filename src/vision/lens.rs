//! A lens from a spec or a calibration file, which turns rays into positions on a frame and back.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use super::error::{Error, ErrorKind, Result};
use crate::base::spec::{Spec, check_length};
use crate::base::sync::lock;
use crate::media::frame::{Frame, Size};
use crate::optics::calibration::{LensSpec, LensTracker};
use crate::optics::geometry::Camera;

/// A camera's lens. Each use names the frame's size, and the lens is scaled to that, unless its numbers are in pixels
/// and it states no size of its own. A clone is cheap.
#[derive(Clone)]
pub struct Lens(Arc<ParsedLens>);

struct ParsedLens {
    spec: LensSpec,
    text: String,
    /// The lens on frames of the latest size. Placing it takes far longer than projecting a ray.
    placed: Mutex<Option<Camera>>,
}

impl Lens {
    /// Parses what `--lens` takes: a model such as `equidistant,fov=190`, a calibration file with any of its keys, or
    /// `auto`. That looks for the image circle, so it serves only where there are pictures.
    pub fn parse(spec: &str) -> Result<Self> {
        check_length(spec).map_err(|error| Error::of(error.about("lens")))?;
        let parsed = LensSpec::parse(spec).map_err(|error| {
            let is_missing = LensSpec::names_file(spec)
                && Spec::parse_path(spec.trim())
                    .is_ok_and(|spec| matches!(Path::new(&spec.value).try_exists(), Ok(false)));
            let kind = if is_missing { ErrorKind::NotFound } else { ErrorKind::InvalidArgument };
            Error::new(kind, error.about("lens"))
        })?;
        for note in parsed.notes() {
            log::warn!("lens: {note}");
        }
        Ok(Self(Arc::new(ParsedLens { spec: parsed, text: spec.to_owned(), placed: Mutex::default() })))
    }

    /// Reads a calibration file, even one that is named like a model.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = Path::new(".").join(path);
        let not_text = || Error::invalid(format!("lens: the path {} is not UTF-8; rename the file", path.display()));
        Self::parse(path.to_str().ok_or_else(not_text)?)
    }

    /// Returns the frame size at which the lens was calibrated, if its file or its spec states one.
    pub fn frame_size(&self) -> Option<[u32; 2]> {
        self.0.spec.size().map(|size| [size.width, size.height])
    }

    /// Returns where a ray in the camera's axes lands, or `None` if the lens does not see it. The ray may have any
    /// length, and the position may lie outside the frame.
    pub fn project(&self, ray: [f64; 3], frame_size: [u32; 2]) -> Result<Option<[f64; 2]>> {
        Ok(project(&self.camera(checked_size(frame_size)?)?, ray))
    }

    /// Returns the unit ray in the camera's axes that lands at a position, or `None` if the lens sees nothing there.
    pub fn unproject(&self, point: [f64; 2], frame_size: [u32; 2]) -> Result<Option<[f64; 3]>> {
        Ok(unproject(&self.camera(checked_size(frame_size)?)?, point))
    }

    pub(crate) fn spec(&self) -> &LensSpec {
        &self.0.spec
    }

    /// Places the lens on frames of a size, without looking at one. That rules out `auto`.
    pub(crate) fn camera(&self, frame_size: Size) -> Result<Camera> {
        let mut placed = lock(&self.0.placed);
        if let Some(camera) = placed.filter(|camera| camera.frame_size == frame_size) {
            return Ok(camera);
        }
        if self.spec().is_auto() {
            return Err(Error::invalid(
                "lens: `auto` needs a picture to look at; give a model, as in equidistant,fov=180, or a calibration file",
            ));
        }
        let camera = self.spec().resolve(frame_size).map_err(|error| Error::of(error.about("lens")))?;
        if let Some(warning) = self.spec().warning_for(frame_size) {
            log::log!(if self.spec().is_dual() { log::Level::Info } else { log::Level::Warn }, "lens: {warning}");
        }
        Ok(*placed.insert(camera))
    }

    /// Places the lens on a frame in host memory. `auto` finds its image circle there, and `dual` fits its seam.
    pub(crate) fn camera_on(&self, mut frame: Frame) -> Result<Camera> {
        if self.spec().is_auto() {
            // The tracker warns if it is not sure of the circle, as it does for a stream.
            return LensTracker::new(self.spec().clone()).camera(&mut frame, true).map_err(Error::of);
        }
        let (camera, message) = self.spec().resolve_on(&frame).map_err(|error| Error::of(error.about("lens")))?;
        if let Some(message) = message {
            log::info!("lens: {message}");
        }
        Ok(camera)
    }
}

pub(crate) fn checked_size([width, height]: [u32; 2]) -> Result<Size> {
    Size::checked(width.into(), height.into()).map_err(|error| Error::of(error.about("frame")))
}

pub(super) fn project(camera: &Camera, ray: [f64; 3]) -> Option<[f64; 2]> {
    let length = ray[0].hypot(ray[1]).hypot(ray[2]);
    length.is_normal().then(|| camera.lens.project(ray.map(|part| part / length)))?
}

pub(super) fn unproject(camera: &Camera, point: [f64; 2]) -> Option<[f64; 3]> {
    point.iter().all(|at| at.is_finite()).then(|| camera.lens.unproject(point))?
}

impl FromStr for Lens {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Self> {
        Self::parse(spec)
    }
}

impl PartialEq for Lens {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.spec() == other.spec()
    }
}

/// A lens prints as the spec that it was parsed from.
impl fmt::Display for Lens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for Lens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lens({self})")
    }
}
