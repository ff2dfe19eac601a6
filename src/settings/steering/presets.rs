//! Lays the presets that were saved while running over those of the settings.
//!
//! The state file holds only the difference.

use super::saved::{DELETED_KEY, Presets};
use crate::base::limits::MAX_PRESETS;

/// Returns what must be saved so that `add_configured` makes `current` again.
pub fn changes(configured: &Presets, current: &Presets) -> Presets {
    let changed = current.iter().filter(|(name, keys)| configured.get(*name) != Some(keys));
    let deleted = configured.keys().filter(|name| !current.contains_key(*name));
    let changed = changed.map(|(name, keys)| (name.clone(), keys.clone()));
    changed
        .chain(deleted.map(|name| (name.clone(), vec![(DELETED_KEY.to_owned(), "1".to_owned())])))
        .take(MAX_PRESETS)
        .collect()
}

/// Adds the settings' presets to the saved ones, but for those that were replaced or deleted.
pub fn add_configured(view: &str, configured: &Presets, saved: &mut Presets) {
    let missing: Vec<_> = configured.iter().filter(|(name, _)| !saved.contains_key(*name)).collect();
    drop_deleted(saved);
    for (name, keys) in missing {
        if saved.len() < MAX_PRESETS {
            saved.insert(name.clone(), keys.clone());
        } else {
            log::warn!("view {view}: the preset {name} is left out, since a view has at most {MAX_PRESETS}");
        }
    }
}

/// Removes the entries that only record a deletion.
pub fn drop_deleted(presets: &mut Presets) {
    presets.retain(|_, keys| keys.iter().all(|(key, _)| key != DELETED_KEY));
}
