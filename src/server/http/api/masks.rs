//! Serves `/api/masks`, which lists and changes the privacy masks.

use serde_json::{Map, Value, json};

use crate::base::spec::unknown;
use crate::optics::mask::Mask;
use crate::settings::steering::{ChangeError, Snapshot, Steering};

pub fn all(steering: &Steering) -> Value {
    let snapshot = steering.snapshot();
    snapshot.masks.iter().map(|mask| describe(mask, &snapshot)).collect()
}

pub fn one(steering: &Steering, name: &str) -> Result<Value, ChangeError> {
    let snapshot = steering.snapshot();
    let missing = || ChangeError::Missing(unknown("mask", name, snapshot.masks.iter().map(|mask| mask.name.as_str())));
    snapshot.masks.iter().find(|mask| mask.name == name).map(|mask| describe(mask, &snapshot)).ok_or_else(missing)
}

pub fn put(steering: &Steering, name: &str, mut keys: Map<String, Value>) -> Result<Value, ChangeError> {
    // A client may send a description back as it came.
    keys.remove("warning");
    steering.set_mask(Mask::from_keys(name, keys)?)?;
    one(steering, name)
}

/// A mask that a restart would lose has a `warning`.
fn describe(mask: &Mask, snapshot: &Snapshot) -> Value {
    let mut description = json!({"name": mask.name, "points": mask.points});
    let warning = match snapshot.settings.state_file {
        _ if snapshot.settings.masks.contains(mask) => None,
        Some(_) => snapshot.unsaved.as_ref().map(ToString::to_string),
        None => Some(
            "this mask lasts only until the next restart; copy it into the settings, and set state_file for later ones"
                .to_owned(),
        ),
    };
    if let Some(warning) = warning {
        description["warning"] = warning.into();
    }
    description
}
