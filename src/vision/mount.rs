//! How the camera is fixed in the room.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};
use crate::optics::view;

/// The camera's orientation in the room, and its height above the floor. The default is `wall`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mount(pub(crate) view::Mount);

impl Mount {
    /// Parses what `--mount` takes, such as `wall`, `floor` or `ceiling,roll=12,height=2.8`.
    pub fn parse(spec: &str) -> Result<Self> {
        view::Mount::parse(spec).map(Self).map_err(|error| Error::of(error.about("mount")))
    }
}

impl FromStr for Mount {
    type Err = Error;

    fn from_str(spec: &str) -> Result<Self> {
        Self::parse(spec)
    }
}

/// A mount prints as its spec.
impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
