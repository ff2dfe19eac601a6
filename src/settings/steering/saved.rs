//! The state file's format. Every later release must read version 1, and release efc3bff must read ours.
//!
//! That release sets a file aside for one unknown key in a view, so new data goes under new top-level keys.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::masks::MaskChange;
use super::setup::SetupChanges;
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_PRESETS, MAX_VIEWS, MAX_WAITING_VIEWS};
use crate::base::spec::{Scalar, Spec, integer, json, number};
use crate::base::text::decode;
use crate::optics::view::{CAMERA_KEYS, GROUND_KEYS, Mount, View};
pub use crate::settings::layer::Presets;

const VERSION: u64 = 1;
/// A saved preset with this key stands for one of the settings' presets that was deleted while running.
pub const DELETED_KEY: &str = "deleted";

/// The keys of a view and their values, as text. An empty value asks for the default.
pub type Pairs = Vec<(String, String)>;
/// Top-level keys that a later release wrote. They are written again, so that a rollback does not lose them.
pub type Extra = Map<String, Value>;

/// The contents of a state file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Saved {
    /// The entries that were in effect when the file was written.
    pub views: Vec<SavedEntry>,
    /// The entries that did not fit the settings at that time, oldest first.
    pub waiting: Vec<SavedEntry>,
    /// The changes to the masks, which go into a file of their own.
    pub masks: Vec<MaskChange>,
    pub setup: SetupChanges,
}

/// One view that was changed, added or removed, or that has presets.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedEntry {
    pub name: String,
    /// The view as the settings had it when the change was made, or `None` for a view that was added.
    pub configured: Option<View>,
    /// The view after the change, or `None` for a view that was removed.
    pub current: Option<View>,
    pub presets: Presets,
}

impl SavedEntry {
    pub fn has_change(&self) -> bool {
        self.configured != self.current
    }

    /// Drops the change, and keeps only the entry's presets.
    pub fn forget_change(&mut self) {
        (self.configured, self.current) = (None, None);
    }
}

type ScalarTable = BTreeMap<String, Scalar>;

/// A `SavedEntry` as the file spells it.
#[derive(Serialize, Deserialize)]
struct EntryJson {
    name: String,
    configured: Option<ScalarTable>,
    current: Option<ScalarTable>,
    #[serde(default)]
    presets: BTreeMap<String, ScalarTable>,
}

/// The keys of one entry that the first release does not know.
#[derive(Serialize, Deserialize)]
struct CameraKeysJson {
    name: String,
    /// The entry's place in `views`, counted on through `waiting`. Several waiting entries may share a name.
    entry: usize,
    configured: ScalarTable,
    current: ScalarTable,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    presets: BTreeMap<String, ScalarTable>,
}

impl CameraKeysJson {
    /// Takes the keys out of an entry. Returns `None` if it has none of them.
    fn split_from((entry, json): (usize, &mut EntryJson)) -> Option<Self> {
        let split = |table: &mut ScalarTable| -> ScalarTable {
            // Without its projection and lengths, the first release takes a ground view for a flat one.
            let is_ground = table.contains_key(GROUND_KEYS[0]);
            let is_new = |key: &str| {
                CAMERA_KEYS.contains(&key)
                    || GROUND_KEYS.contains(&key)
                    || key == DELETED_KEY
                    || (is_ground && key == "projection")
            };
            table.extract_if(.., |key, _| is_new(key)).collect()
        };
        let [configured, current] =
            [&mut json.configured, &mut json.current].map(|table| table.as_mut().map(split).unwrap_or_default());
        let presets = json.presets.iter_mut().map(|(name, table)| (name.clone(), split(table)));
        let presets: BTreeMap<_, _> = presets.filter(|(_, table)| !table.is_empty()).collect();
        let has_keys = !configured.is_empty() || !current.is_empty() || !presets.is_empty();
        has_keys.then(|| Self { name: json.name.clone(), entry, configured, current, presets })
    }

    /// Puts the keys back. They are found by name if somebody has edited the lists by hand.
    fn join(self, entries: &mut [EntryJson]) {
        let is_in_place = entries.get(self.entry).is_some_and(|json| json.name == self.name);
        let first = if is_in_place { self.entry } else { 0 };
        if let Some(json) = entries[first..].iter_mut().find(|json| json.name == self.name) {
            for (table, keys) in [(&mut json.configured, self.configured), (&mut json.current, self.current)] {
                table.iter_mut().for_each(|table| table.extend(keys.clone()));
            }
            for (name, keys) in self.presets {
                json.presets.entry(name).and_modify(|table| table.extend(keys));
            }
        }
    }
}

#[derive(Serialize)]
struct StateJson<'a> {
    version: u64,
    views: Vec<EntryJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<EntryJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    camera_keys: Vec<CameraKeysJson>,
    #[serde(skip_serializing_if = "SetupChanges::is_empty")]
    setup: &'a SetupChanges,
    #[serde(flatten)]
    extra: &'a Extra,
}

fn damaged(error: Error) -> Error {
    Error::failed(format!("is damaged: {error}"))
}

/// Parses and validates a state file. An error reads as a sentence whose subject is the file.
pub fn parse(bytes: &[u8]) -> Result<(Saved, Extra)> {
    let mut file = json::parse(&decode(bytes)).and_then(json::members).map_err(damaged)?;
    let version = file.remove("version").unwrap_or_default().to_string();
    let version = integer(&version, 0..=i64::MAX).map_err(|error| damaged(error.about("version")))? as u64;
    if version != VERSION {
        return Err(Error::failed(format!("has version {version}, which takes a newer warpline than this")));
    }
    let (Some(Value::Array(views)), Value::Array(waiting)) =
        (file.remove("views"), file.remove("waiting").unwrap_or(Value::Array(Vec::new())))
    else {
        return Err(Error::failed("is damaged: `views` and `waiting` must be lists"));
    };
    let (view_count, mut all) = (views.len(), objects::<EntryJson>(views, 2 * MAX_VIEWS)?);
    all.extend(objects(waiting, MAX_WAITING_VIEWS)?);
    let Value::Array(camera_keys) = file.remove("camera_keys").unwrap_or(Value::Array(Vec::new())) else {
        return Err(Error::failed("is damaged: `camera_keys` must be a list"));
    };
    objects::<CameraKeysJson>(camera_keys, 2 * MAX_VIEWS + MAX_WAITING_VIEWS)?
        .into_iter()
        .for_each(|keys| keys.join(&mut all));
    let mut views = entries(all)?;
    let waiting = views.split_off(view_count);
    let setup = file.remove("setup").map(SetupChanges::deserialize).transpose();
    let setup = setup.map_err(|error| damaged(Error::failed(format!("setup: {error}"))))?.unwrap_or_default();
    Ok((Saved { views, waiting, masks: Vec::new(), setup }, file))
}

fn too_many() -> Error {
    Error::failed("is damaged: it holds too many views or presets")
}

fn objects<T: DeserializeOwned>(list: Vec<Value>, limit: usize) -> Result<Vec<T>> {
    let object = |value| T::deserialize(json::members(value)?).map_err(|error| Error::failed(error.to_string()));
    let objects = list.into_iter().map(object).collect::<Result<Vec<_>>>().map_err(damaged)?;
    if objects.len() > limit { Err(too_many()) } else { Ok(objects) }
}

fn entries(views: Vec<EntryJson>) -> Result<Vec<SavedEntry>> {
    if views.iter().any(|view| view.presets.len() > MAX_PRESETS) {
        return Err(too_many());
    }
    let pairs =
        |table: ScalarTable| -> Pairs { table.into_iter().map(|(key, value)| (key, value.to_string())).collect() };
    let entry = |EntryJson { name, configured, current, presets }| {
        let view = |table| {
            let spec = Spec::from_pairs("", pairs(table).into_iter().chain([("name".to_owned(), name.clone())]))?;
            View::from_spec(spec, Mount::default(), 0).map_err(|error| error.about("is damaged"))
        };
        let (configured, current) = (configured.map(view).transpose()?, current.map(view).transpose()?);
        let angle = |(key, text): (String, String)| match number(&text) {
            Ok(angle) => Ok((key, angle.to_string())),
            Err(error) => Err(error.about("is damaged")),
        };
        let preset = |(preset, table)| {
            let mut given = Spec::from_pairs("", pairs(table)).map_err(damaged)?.into_pairs();
            given.sort();
            Ok((preset, given.into_iter().map(angle).collect::<Result<_>>()?))
        };
        let presets = presets.into_iter().map(preset).collect::<Result<_>>()?;
        Ok(SavedEntry { name, configured, current, presets })
    };
    views.into_iter().map(entry).collect()
}

/// Returns the bytes of a state file.
pub fn to_json(saved: &Saved, extra: &Extra) -> serde_json::Result<Vec<u8>> {
    let table = |view: &View| view.pairs().into_iter().collect();
    let angles = |pairs: &Pairs| -> ScalarTable {
        pairs.iter().filter_map(|(key, text)| Some((key.clone(), Scalar::Number(text.parse().ok()?)))).collect()
    };
    let written = |entry: &SavedEntry| EntryJson {
        name: entry.name.clone(),
        configured: entry.configured.as_ref().map(table),
        current: entry.current.as_ref().map(table),
        presets: entry.presets.iter().map(|(name, pairs)| (name.clone(), angles(pairs))).collect(),
    };
    let mut views: Vec<_> = saved.views.iter().chain(&saved.waiting).map(written).collect();
    let camera_keys = views.iter_mut().enumerate().filter_map(CameraKeysJson::split_from).collect();
    let waiting = views.split_off(saved.views.len());
    serde_json::to_vec_pretty(&StateJson { version: VERSION, views, waiting, camera_keys, setup: &saved.setup, extra })
}
