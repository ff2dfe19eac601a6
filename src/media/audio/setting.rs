//! The `audio` setting.

use crate::base::error::Result;
use crate::base::spec::{SWITCH, choose};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AudioSetting {
    /// A file's sound is kept, and a camera's is not, since recording people's voices needs a decision.
    #[default]
    Auto,
    On,
    Off,
}

impl AudioSetting {
    /// Parses `auto`, or any of the words for a switch, since TOML users write `audio = true`.
    pub fn parse(text: &str) -> Result<Self> {
        match choose("value", text, &SWITCH) {
            Ok(is_on) => Ok(if is_on { Self::On } else { Self::Off }),
            Err(_) => choose("value", text, &[Self::Auto, Self::On, Self::Off].map(|value| (value.name(), value))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::On => "on",
            Self::Off => "off",
        }
    }

    pub fn keeps_sound(self, is_camera: bool) -> bool {
        self == Self::On || (self == Self::Auto && !is_camera)
    }
}
