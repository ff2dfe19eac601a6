//! A consistent copy of the settings and the live changes, for describing them.

use super::saved::Presets;
use super::setup::SetupPatch;
use crate::base::error::Error;
use crate::optics::mask::Mask;
use crate::optics::view::View;
use crate::settings::Settings;
use crate::settings::report::{masks_to_toml, presets_to_toml};

pub struct Snapshot {
    /// The settings, with the lens and the mount that are in effect.
    pub settings: Settings,
    /// The lens and the mount, where they were changed while running.
    pub setup: SetupPatch,
    /// Each view as it is rendered, with its presets, and whether an output writes it.
    pub views: Vec<(View, Presets, bool)>,
    pub masks: Vec<Mask>,
    /// The reason why the latest change is not in the state file, if it is not.
    pub unsaved: Option<Error>,
}

impl Snapshot {
    /// Returns the lens, the mount, the views, their presets and the masks as text for a settings file. With a `table`,
    /// they all lie within it.
    pub fn to_toml(&self, lens: &str, table: Option<&str>) -> String {
        let (mut text, prefix) = table.map(|table| (format!("[{table}]\n"), format!("{table}."))).unwrap_or_default();
        text += &format!("lens = {}\nmount = \"{}\"\n", toml::Value::from(lens), self.settings.mount);
        for (view, presets, _) in &self.views {
            let heading = format!("{prefix}views.{}", view.name);
            text += &format!("\n[{heading}]\n");
            text.extend(view.toml_lines().into_iter().map(|(_, line)| line + "\n"));
            text += &presets_to_toml(&heading, presets);
        }
        text + &masks_to_toml(&prefix, &self.masks)
    }
}
