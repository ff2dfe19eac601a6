//! A view as its keys, which become a virtual camera once the mount is known.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::error::{Error, ErrorKind, Result};
use super::lens::{Lens, checked_size};
use super::location::Location;
use super::mount::Mount;
use crate::base::spec::Spec;
use crate::optics::view::{self, FORMULA_KEYS};
use crate::settings::{expand_home, read_formula};

/// These keys of a view mean something only to the service, so a library that took them would ignore them.
pub(super) const SERVICE_KEYS: [&str; 6] = ["name", "sub", "bitrate", "tour", "onvif_listen", "measure"];

/// A virtual camera in the room. It holds only the keys that were set, and the mount gives the others their defaults.
/// The keys are checked when the view is used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct View {
    keys: Vec<(String, String)>,
}

impl View {
    /// Returns the default view, which is flat.
    pub fn new() -> Self {
        Self::default()
    }

    /// Parses what `--view` takes, such as `yaw=30,fov=80,size=1280x720`, but without a name.
    pub fn parse(spec: &str) -> Result<Self> {
        let mut spec = Spec::parse(spec).map_err(Error::of)?;
        match std::mem::take(&mut spec.value).as_str() {
            "" => Ok(Self { keys: spec.into_pairs() }),
            word => Err(Error::invalid(format!("`{word:.80}` has no key; write projection={word:.80}"))),
        }
    }

    /// Sets any key of a view's spec, such as `projection`, `sampling` or `color`.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl fmt::Display) -> Self {
        let key = key.trim().to_lowercase();
        self.keys.retain(|(known, _)| *known != key);
        self.keys.push((key, value.to_string()));
        self
    }

    /// Turns the view to the right.
    #[must_use]
    pub fn yaw(self, degrees: f64) -> Self {
        self.set("yaw", degrees)
    }

    /// Tilts the view up from the horizon.
    #[must_use]
    pub fn pitch(self, degrees: f64) -> Self {
        self.set("pitch", degrees)
    }

    /// Turns the virtual camera clockwise about its axis.
    #[must_use]
    pub fn roll(self, degrees: f64) -> Self {
        self.set("roll", degrees)
    }

    /// Sets the horizontal field of view, from edge to edge.
    #[must_use]
    pub fn fov(self, degrees: f64) -> Self {
        self.set("fov", degrees)
    }

    /// Sets the view's size in pixels.
    #[must_use]
    pub fn size(self, [width, height]: [u32; 2]) -> Self {
        self.set("size", format_args!("{width}x{height}"))
    }

    /// Returns the place that a position in this view shows. A position outside the view is an error.
    pub fn locate(&self, pixel: [f64; 2], lens: &Lens, mount: &Mount, frame_size: [u32; 2]) -> Result<Location> {
        let camera = lens.camera(checked_size(frame_size)?)?;
        self.resolve(*mount)?.locate(pixel, mount.0, &camera).map(Location::of).map_err(Error::of)
    }

    /// Checks the keys, and gives the rest their defaults. The result's `mapping` is what a backend renders.
    pub(crate) fn resolve(&self, mount: Mount) -> Result<view::View> {
        let spec = Spec::from_pairs("", self.checked_keys()?).map_err(Error::of)?;
        let view = view::View::from_spec(spec.without_advice_on(&SERVICE_KEYS), mount.0, 0).map_err(Error::of)?;
        view.check_mount(mount.0).map(|()| view).map_err(Error::of)
    }

    /// Returns the keys with the text of each formula file in place of its name.
    pub(super) fn checked_keys(&self) -> Result<Vec<(String, String)>> {
        let checked = |(key, value): &(String, String)| match value.trim().strip_prefix('@') {
            _ if SERVICE_KEYS.contains(&key.as_str()) => {
                Err(Error::invalid(format!("{key}: only the service's views have this key; leave it out")))
            }
            Some(file) if FORMULA_KEYS.contains(&key.as_str()) => {
                let file = expand_home(file.trim());
                let kind = if Path::new(&file).exists() { ErrorKind::InvalidArgument } else { ErrorKind::NotFound };
                Ok((key.clone(), read_formula(file.as_ref()).map_err(|error| Error::new(kind, error.about(key)))?))
            }
            _ => Ok((key.clone(), value.clone())),
        };
        self.keys.iter().map(checked).collect()
    }
}

impl FromStr for View {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Self> {
        Self::parse(spec)
    }
}
