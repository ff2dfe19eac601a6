//! The views of one frame, with its time and with what is needed to locate their pixels.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::error::{Error, Result};
use super::location::Location;
use super::picture::Picture;
use crate::base::spec::unknown;
use crate::optics::geometry::Camera;
use crate::pipeline::Scene;

/// Every view of one frame of the input.
pub struct Frame {
    pub(super) index: u64,
    pub(super) skipped: u64,
    pub(super) time: f64,
    pub(super) wall_time: Option<SystemTime>,
    /// The views as they were aimed for this frame.
    pub(super) scene: Arc<Scene>,
    pub(super) camera: Camera,
    /// There is one for each of the scene's views.
    pub(super) pictures: Vec<Picture>,
}

impl Frame {
    /// Returns the frame's place in the input, from 0. Frames that were skipped count too.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// Returns how many frames were left out just before this one: damaged ones, those for which a view failed, and
    /// those of a camera that came while the caller was busy.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Returns the seconds since the input's start, on the source's own clock if it has one.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// Returns when the frame was captured, if the input is live or is a file that states its date.
    pub fn wall_time(&self) -> Option<SystemTime> {
        self.wall_time
    }

    /// Returns the picture of the view of this name.
    pub fn view(&self, name: &str) -> Option<&Picture> {
        self.views().find(|(own, _)| *own == name).map(|(_, picture)| picture)
    }

    /// Yields each view's name and picture, in the order in which the views were added.
    pub fn views(&self) -> impl Iterator<Item = (&str, &Picture)> {
        self.scene.views.iter().map(|view| view.name.as_str()).zip(&self.pictures)
    }

    /// Takes the pictures, in the order of [`Frame::views`].
    pub fn into_pictures(self) -> Vec<Picture> {
        self.pictures
    }

    /// Returns the place that a position in a view shows, as the view was aimed for this frame.
    pub fn locate(&self, name: &str, pixel: [f64; 2]) -> Result<Location> {
        let view = &self.scene.views[view_index(&self.scene, name)?];
        view.locate(pixel, self.scene.mount, &self.camera).map(Location::of).map_err(Error::of)
    }
}

pub(super) fn view_index(scene: &Scene, name: &str) -> Result<usize> {
    let names = || scene.views.iter().map(|view| view.name.as_str());
    names().position(|own| own == name).ok_or_else(|| Error::invalid(unknown("view", name, names())))
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame {} at {} s ", self.index, self.time)?;
        f.debug_map().entries(self.views()).finish()
    }
}
