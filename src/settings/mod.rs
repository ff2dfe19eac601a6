//! Loads and validates the settings. Flags override `WARPLINE_*` variables, which override the TOML file.
//!
//! `file` and `environment` each read one `Layer` of text, and the command line gives a third. `merge` combines them
//! with figment, and `validate` parses the result into `Settings`. `steering` holds the changes made while running.

mod environment;
mod file;
mod formula_file;
mod layer;
mod merge;
mod report;
mod server;
mod setup;
pub mod steering;
#[cfg(test)]
mod tests;
mod validate;
mod views;

use std::path::Path;

use environment::Environment;
pub use formula_file::read_formula;
use layer::MACHINE_KEYS;
pub use layer::{Layer, Origin, ViewTable, expand_home};
use merge::Merged;
pub use server::{Access, Token};
pub use validate::{BackendChoice, DEFAULT_QUALITY, Settings, device_number, rate};

use crate::base::error::Result;

/// Reads the settings file and the environment, merges them with the flags, and validates the result.
pub fn load(file: Option<&Path>, flags: Layer) -> Result<Settings> {
    let environment = Environment::of_process()?;
    let path = file.map(Path::to_owned).or(environment.file);
    let file = path.as_deref().map(file::read).transpose()?;
    let settings = Settings::read(Merged::new(file.into_iter().chain([environment.layer, flags]).collect())?)?;
    Ok(Settings { file: path, ..settings })
}

/// Loads the settings of a command that makes its own input and views. It reads no settings file, and ignores the
/// variables that describe a camera.
pub fn load_without_camera(layers: impl IntoIterator<Item = Layer>) -> Result<Settings> {
    let mut values = Environment::of_process()?.layer.values;
    values.retain(|key, _| MACHINE_KEYS.contains(key));
    let variables = Layer { values, ..Layer::new(Origin::Environment) };
    Settings::read(Merged::new([variables].into_iter().chain(layers).collect())?)
}
