//! Lays the presets that were saved while running over those of the settings.
//!
//! The state file holds only the difference. A preset with no keys stands there for one of the settings' that was deleted.

use super::saved::Presets;
use crate::base::limits::MAX_PRESETS;

/// Returns what must be saved so that `add_configured` makes `current` again.
pub fn changes(configured: &Presets, current: &Presets) -> Presets {
    let changed = current.iter().filter(|(name, keys)| configured.get(*name) != Some(keys));
    let deleted = configured.keys().filter(|name| !current.contains_key(*name));
    let changed = changed.map(|(name, keys)| (name.clone(), keys.clone()));
    changed.chain(deleted.map(|name| (name.clone(), Vec::new()))).take(MAX_PRESETS).collect()
}

/// Adds the settings' presets to the saved ones, but for those that were replaced or deleted.
pub fn add_configured(view: &str, configured: &Presets, saved: &mut Presets) {
    for (name, keys) in configured {
        match saved.get(name) {
            Some(own) if own.is_empty() => _ = saved.remove(name),
            Some(_) => {}
            None if saved.len() < MAX_PRESETS => _ = saved.insert(name.clone(), keys.clone()),
            None => log::warn!("view {view}: the preset {name} is left out, since a view has at most {MAX_PRESETS}"),
        }
    }
}
