//! Live changes to the privacy masks, and their format on the disk.
//!
//! They have a file of their own. A state file that is damaged, deleted or rewritten by an older release then cannot
//! take a mask with it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MASKS;
use crate::base::spec::json;
use crate::base::text::decode;
use crate::optics::geometry::Point;
use crate::optics::mask::Mask;

const VERSION: u64 = 1;
/// The name of the mask that hides the whole frame when the saved masks cannot be read.
pub const COVER_NAME: &str = "unreadable-masks";

/// One mask that was changed, added or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaskChange {
    name: String,
    /// The corners that the settings had when the change was made, or `None` for a mask that was added.
    configured: Option<Vec<Point>>,
    /// The corners after the change, or `None` for a mask that was removed. The key must be there even then.
    #[serde(deserialize_with = "Option::deserialize")]
    current: Option<Vec<Point>>,
}

impl MaskChange {
    pub fn cover() -> Self {
        let frame = vec![[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
        Self { name: COVER_NAME.to_owned(), configured: None, current: Some(frame) }
    }
}

fn points_of(masks: &[Mask], name: &str) -> Option<Vec<Point>> {
    masks.iter().find(|mask| mask.name == name).map(|mask| mask.points.clone())
}

/// Lists what makes `current` out of the settings' masks. A mask that the settings have dropped keeps the corners
/// that they had in its `restored` change, so that their return does not count as an edit.
pub fn changes(configured: &[Mask], current: &[Mask], restored: &[MaskChange]) -> Vec<MaskChange> {
    let removed = configured.iter().filter(|mask| points_of(current, &mask.name).is_none());
    let change = |Mask { name, .. }: &Mask| MaskChange {
        name: name.clone(),
        configured: points_of(configured, name),
        current: points_of(current, name),
    };
    let remember = |change: MaskChange| {
        let former = || restored.iter().find(|former| former.name == change.name)?.configured.clone();
        MaskChange { configured: change.configured.clone().or_else(former), ..change }
    };
    current
        .iter()
        .chain(removed)
        .map(change)
        .filter(|change| change.configured != change.current)
        .map(remember)
        .collect()
}

/// Applies changes to the settings' masks. A mask that the settings have since edited follows them, but one that they
/// have only dropped stays, since it is safer to hide too much.
pub fn apply(configured: &[Mask], changes: &[MaskChange]) -> Vec<Mask> {
    let mut masks = configured.to_vec();
    for MaskChange { name, configured: former, current } in changes {
        match points_of(configured, name) {
            Some(edited) if Some(&edited) != former.as_ref() => {
                if Some(&edited) != current.as_ref() {
                    log::warn!("mask {name}: the settings have changed, so they replace the change made while running");
                }
            }
            _ => replace(&mut masks, name, current.clone()),
        }
    }
    masks
}

/// Sets the corners of a mask in a list, or with `None` removes it. A new mask goes last.
pub fn replace(masks: &mut Vec<Mask>, name: &str, points: Option<Vec<Point>>) {
    let index = masks.iter().position(|mask| mask.name == name);
    let place = index.map_or(masks.len()..masks.len(), |index| index..index + 1);
    masks.splice(place, points.map(|points| Mask { name: name.to_owned(), points }));
}

/// Parses and validates the masks' file. An error reads as a sentence whose subject is the file.
pub fn parse(bytes: &[u8]) -> Result<Vec<MaskChange>> {
    let damaged = |error: &dyn std::fmt::Display| Error::failed(format!("is damaged: {error}"));
    let file = json::parse(&decode(bytes)).map_err(|error| damaged(&error))?;
    if file["version"].as_f64() != Some(VERSION as f64) {
        return Err(Error::failed(format!("has version {:.20}, and not {VERSION}", file["version"].to_string())));
    }
    let changes = Vec::<MaskChange>::deserialize(&file["masks"]).map_err(|error| damaged(&error))?;
    // Each mask of the settings may have been removed, and as many added, and the cover may stand beside them.
    if changes.len() > 2 * MAX_MASKS + 1 {
        return Err(damaged(&"it holds too many masks"));
    }
    for (name, points) in changes.iter().filter_map(|change| Some((&change.name, change.current.as_ref()?))) {
        Mask::from_keys(name, [("points".to_owned(), json!(points))]).map_err(|error| damaged(&error))?;
    }
    Ok(changes)
}

pub fn to_json(changes: &[MaskChange]) -> Value {
    json!({"version": VERSION, "masks": changes})
}
