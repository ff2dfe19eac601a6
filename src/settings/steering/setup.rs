//! Live changes to the lens and the mount. As with a view, a change stays until that setting itself is edited.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::media::frame::Size;
use crate::optics::view::Mount;
use crate::settings::Settings;

/// A new value for each of the two settings that is to change. An empty one puts back that of the settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetupPatch {
    pub lens: Option<String>,
    pub mount: Option<String>,
}

/// The changes as the state file holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetupChanges {
    lens: Option<SettingChange>,
    mount: Option<SettingChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SettingChange {
    /// What the settings said when the change was made.
    configured: String,
    current: String,
}

/// Describes the settings' lens, so that an edit can be noticed. A calibration file is known by its numbers, because a
/// new calibration often replaces the file, and its path may be spelt in several ways.
fn configured_lens(settings: &Settings) -> String {
    let size = settings.lens.size().unwrap_or(Size::new(1920, 1080));
    match settings.lens.origin().and_then(|_| settings.lens.resolve(size).ok()) {
        Some(camera) => format!("a file with focal {:.3?} and centre {:.3?}", camera.lens.focal, camera.lens.centre),
        None => settings.lens_text(Path::new("")),
    }
}

impl SetupChanges {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the changes with a patch made to them. `configured` are the settings without any change.
    #[must_use]
    pub fn patched(&self, patch: &SetupPatch, configured: &Settings) -> Self {
        let patched = |former: &Option<SettingChange>, text: &Option<String>, configured: String| match text {
            None => former.clone(),
            Some(text) if text.is_empty() || *text == configured => None,
            Some(text) => Some(SettingChange { configured, current: text.clone() }),
        };
        Self {
            lens: patched(&self.lens, &patch.lens, configured_lens(configured)),
            mount: patched(&self.mount, &patch.mount, configured.mount.to_string()),
        }
    }

    /// Returns the changes that apply to these settings. One that was made to other settings waits for their return.
    pub fn in_effect(&self, configured: &Settings) -> SetupPatch {
        let current = |change: &Option<SettingChange>, configured: String| {
            change.clone().filter(|change| change.configured == configured).map(|change| change.current)
        };
        SetupPatch {
            lens: current(&self.lens, configured_lens(configured)),
            mount: current(&self.mount, configured.mount.to_string()),
        }
    }

    /// Returns the settings with the changes made.
    pub fn apply(&self, configured: &Settings) -> Result<Settings> {
        let (SetupPatch { lens, mount }, mut settings) = (self.in_effect(configured), configured.clone());
        lens.map_or(Ok(()), |text| settings.set_typed_lens(&text)).map_err(|error| error.about("lens"))?;
        mount.map_or(Ok(()), |text| settings.set_mount(Mount::parse(&text)?)).map_err(|error| error.about("mount"))?;
        Ok(settings)
    }

    /// Drops each change whose setting has since been edited, or that no longer fits, and returns the settings with the
    /// others made. A setting that is only missing, as from a file that is briefly empty, does not count as edited.
    pub fn restore(&mut self, configured: &Settings) -> Settings {
        let lens_error = Self { mount: None, ..self.clone() }.apply(configured).err();
        let mount_error = Self { lens: None, ..self.clone() }.apply(configured).err();
        for (key, slot, now, error) in [
            ("lens", &mut self.lens, configured_lens(configured), lens_error),
            ("mount", &mut self.mount, configured.mount.to_string(), mount_error),
        ] {
            let Some(SettingChange { configured: former, current }) = slot.clone() else { continue };
            if let Some(error) = error {
                log::warn!("{error}. The change made while running, {current:.300}, is dropped");
            } else if former == now {
                log::info!("{key}: the change made while running is kept, over the settings: {current}");
                continue;
            } else if configured.origin(key).is_none() {
                log::warn!("{key}: the change made while running waits, because the settings no longer give a {key}");
                continue;
            } else if current != now {
                log::warn!(
                    "{key}: the settings have changed, so they replace the change made while running: {current}"
                );
            }
            *slot = None;
        }
        self.apply(configured).unwrap_or_else(|_| configured.clone())
    }
}
