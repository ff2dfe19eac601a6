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
    /// Returns a TOML comment for outputs that name no view. They write every view of the settings, so they would also
    /// write those that are pasted there.
    pub fn output_advice(&self) -> String {
        let unwritten = self.views.iter().filter(|(.., is_written)| !is_written).map(|(view, ..)| view.name.as_str());
        let unwritten = unwritten.collect::<Vec<_>>().join(", ");
        if unwritten.is_empty() || self.settings.outputs.iter().all(|output| output.view.is_some()) {
            return String::new();
        }
        format!(
            "# Take care: an output without view=NAME will now also write {unwritten}.\n# Give it view=NAME, or {{view}} in its path.\n"
        )
    }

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
