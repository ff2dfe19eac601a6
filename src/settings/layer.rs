//! One layer of settings (the file, the variables or the flags), as a figment provider.
//!
//! Every value stays text until the layers are merged, so that one parser reads it, whichever layer it came from.
//! figment's own `Toml` and `Env` providers would give values types, and would lose the order of the views.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use figment::value::{Dict, Map, Value};
use figment::{Metadata, Profile, Provider, Source};

use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_LIST, MAX_VIEWS};
use crate::base::spec::check_length;
use crate::base::url::Secrets;
use crate::optics::mask::Mask;

pub const VARIABLE_PREFIX: &str = "WARPLINE_";
/// The names of all settings but the `views` and `masks` tables. Flags, variables and the file share these names.
pub const KEYS: [&str; 30] = [
    "input",
    "lens",
    "mount",
    "layout",
    "view",
    "output",
    "backend",
    "device",
    "memory",
    "jpeg_decoder",
    "quality",
    "frames",
    "fps",
    "loop",
    "encoder",
    "bitrate",
    "keyframe_interval",
    "video_fps",
    "audio",
    "listen",
    "rtsp_listen",
    "discovery",
    "token",
    "token_file",
    "watch_token",
    "watch_token_file",
    "no_auth",
    "allow_host",
    "exit_after",
    "state_file",
];
/// The keys that describe the machine or the server. Commands that use no camera read only these.
pub const MACHINE_KEYS: [&str; 11] = [
    "backend",
    "device",
    "memory",
    "quality",
    "listen",
    "token",
    "token_file",
    "watch_token",
    "watch_token_file",
    "no_auth",
    "allow_host",
];
/// The keys that take several values.
pub const LIST_KEYS: [&str; 3] = ["view", "output", "allow_host"];

/// The keys whose values may start with a path.
const PATH_KEYS: [&str; 6] = ["input", "lens", "output", "token_file", "watch_token_file", "state_file"];

/// Expands a leading `~/` to the home folder. No shell does that for a path in a settings file or in quotes.
pub fn expand_home(text: &str) -> String {
    match text
        .trim_start()
        .strip_prefix('~')
        .and_then(|rest| rest.strip_prefix(std::path::is_separator))
        .zip(std::env::home_dir())
    {
        Some((rest, home)) => home.join(rest).display().to_string(),
        None => text.to_owned(),
    }
}

/// Where a layer came from, which decides how messages name its keys.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    File(PathBuf),
    Environment,
    Flags,
    /// Messages use this one label for every key of the layer.
    Named(String),
    /// The layer holds the views of the `view` list in another layer, which has this origin.
    ViewList(Box<Origin>),
}

impl Origin {
    /// Spells a key path as the user wrote it in this layer: as a flag, a variable, or a file and a key.
    pub fn label(&self, keys: &[&str]) -> String {
        match self {
            Self::File(path) => format!("{}: {}", path.display(), keys.join(".")),
            Self::Environment => {
                format!("{VARIABLE_PREFIX}{}", keys.join(".").replace('.', "__").replace('-', "_").to_uppercase())
            }
            Self::Flags => format!("--{}", keys.join(".").replace('_', "-")),
            Self::Named(name) => name.clone(),
            Self::ViewList(origin) => origin.label(&["view"]),
        }
    }

    fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::ViewList(origin) => origin.file(),
            _ => None,
        }
    }
}

/// A setting's value after merging, with where it came from.
#[derive(Clone, Debug)]
pub struct SourcedValue {
    pub text: String,
    /// The name for the value in messages: its flag, its variable, or its file and key.
    pub label: String,
    /// The folder of the settings file, if the value came from one. Relative paths start there.
    pub folder: Option<PathBuf>,
}

impl SourcedValue {
    /// Parses the text with `reader`. An error gets the label, and has any secret in the text hidden, since a URL
    /// with a password may have been given to the wrong setting.
    pub fn read<T>(&self, reader: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        reader(&self.text).map_err(|error| match Secrets::of(&self.text) {
            secrets if secrets.is_empty() => error.about(&self.label),
            secrets => Error::invalid(secrets.hide(&error.to_string())).about(&self.label),
        })
    }
}

/// A view's presets, each as its keys and their values.
pub type Presets = BTreeMap<String, Vec<(String, String)>>;

/// The keys that one layer gives one view.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewTable {
    pub name: String,
    pub pairs: Vec<(String, String)>,
}

/// The settings that one source gives, as text.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub origin: Origin,
    pub values: Map<&'static str, Vec<String>>,
    /// The views' tables, in the order in which they were written. figment's maps do not keep that order.
    pub views: Vec<ViewTable>,
    /// The privacy masks, which only a settings file can give.
    pub masks: Vec<Mask>,
    /// The presets of each view, which likewise only a settings file can give.
    pub presets: Vec<(String, Presets)>,
}

impl Layer {
    pub fn new(origin: Origin) -> Self {
        Self { origin, values: Map::new(), views: Vec::new(), masks: Vec::new(), presets: Vec::new() }
    }

    /// Sets a key, unless there are no values.
    #[must_use]
    pub fn with(mut self, key: &'static str, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let values: Vec<String> = values.into_iter().map(Into::into).collect();
        if !values.is_empty() {
            self.values.insert(key, values);
        }
        self
    }

    /// Refuses lists and values that exceed the limits, and expands `~/` in paths.
    pub fn checked(mut self) -> Result<Self> {
        for (key, values) in &mut self.values {
            let (label, limit) = (self.origin.label(&[key]), if *key == "view" { MAX_VIEWS } else { MAX_LIST });
            if values.len() > limit {
                let message = format!("{} {key}s are too many; the limit is {limit}", values.len());
                return Err(Error::invalid(message).about(label));
            }
            for text in values.iter_mut().filter(|_| *key != "view") {
                check_length(text).map_err(|error| error.about(&label))?;
                if PATH_KEYS.contains(key) {
                    *text = expand_home(text);
                }
            }
        }
        Ok(self)
    }
}

impl Provider for Layer {
    fn metadata(&self) -> Metadata {
        let origin = self.origin.clone();
        let metadata = Metadata::named("settings").interpolater(move |_, keys| origin.label(keys));
        match self.origin.file() {
            Some(path) => metadata.source(Source::File(path.to_owned())),
            None => metadata,
        }
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        let table = |view: &ViewTable| {
            let pairs: Dict = view.pairs.iter().map(|(key, text)| (key.clone(), text.clone().into())).collect();
            (view.name.to_lowercase(), Value::from(pairs))
        };
        let mut dict: Dict = self.values.iter().map(|(key, texts)| (key.to_string(), texts.clone().into())).collect();
        dict.insert("views".to_owned(), self.views.iter().map(table).collect::<Dict>().into());
        Ok(Profile::Default.collect(dict))
    }
}
