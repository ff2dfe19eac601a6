//! Merges the layers with figment, whose tags record the layer that each value came from.

use std::fmt;
use std::path::Path;

use figment::value::Value;
use figment::{Figment, Profile};

use super::layer::{Layer, Origin, Presets, SourcedValue, ViewTable};
use crate::base::error::Result;
use crate::base::spec::Spec;
use crate::optics::mask::Mask;
use crate::optics::view::{check_view_names, take_name};

/// All the layers, merged key by key.
#[derive(Clone)]
pub struct Merged {
    figment: Figment,
    /// Each view's name and the label of its first mention, in the order written. figment keeps neither: it sorts
    /// its keys, and tags a table with the last layer that touched it.
    pub views: Vec<(String, String)>,
    pub masks: Vec<Mask>,
    pub presets: Vec<(String, Presets)>,
}

impl Merged {
    /// Merges the layers, of which later ones win. A `view` list replaces the views of the layers below it, except
    /// that a view which it names keeps its keys. A `views` table adds a view, or overrides single keys of one.
    pub fn new(layers: Vec<Layer>) -> Result<Self> {
        let mut stack: Vec<Layer> = Vec::new();
        let mut views: Vec<(String, String)> = Vec::new();
        for layer in layers {
            let mut layer = layer.checked()?;
            if let Some(specs) = layer.values.remove("view") {
                let label = layer.origin.label(&["view"]);
                let (tables, named) = listed_views(&specs).map_err(|error| error.about(&label))?;
                let is_kept = |view: &str| named.iter().any(|name| name.eq_ignore_ascii_case(view));
                let dropped: Vec<&str> = views.iter().map(|view| &*view.0).filter(|view| !is_kept(view)).collect();
                if !dropped.is_empty() {
                    log::info!("{label} replaces the views {}; name one there to keep it", dropped.join(", "));
                }
                for lower in &mut stack {
                    lower.views.retain(|table| is_kept(&table.name));
                }
                views = tables.iter().map(|table| (table.name.clone(), label.clone())).collect();
                stack.push(Layer { views: tables, ..Layer::new(Origin::ViewList(Box::new(layer.origin.clone()))) });
            }
            for table in &mut layer.views {
                let exact = views.iter().find(|(name, _)| name.eq_ignore_ascii_case(&table.name));
                // A variable's name cannot hold a hyphen, so there an underscore stands for one.
                let alike = views.iter().find(|(name, _)| name.replace('-', "_").eq_ignore_ascii_case(&table.name));
                match exact.or(alike.filter(|_| layer.origin == Origin::Environment)) {
                    Some((name, _)) => table.name.clone_from(name),
                    None => views.push((table.name.clone(), layer.origin.label(&["views", &table.name]))),
                }
            }
            stack.push(layer);
        }
        let masks = stack.iter().flat_map(|layer| layer.masks.clone()).collect();
        let presets = stack.iter().flat_map(|layer| layer.presets.clone()).collect();
        Ok(Self { figment: stack.into_iter().fold(Figment::new(), Figment::merge), views, masks, presets })
    }

    /// Adds a layer of views below all the others, so that it only fills in keys. Its views come first in the order.
    pub fn join_views(&mut self, layer: Layer) {
        self.views.retain(|(name, _)| layer.views.iter().all(|table| table.name != *name));
        let names = layer.views.iter().map(|table| (table.name.clone(), layer.origin.label(&["views", &table.name])));
        self.views.splice(..0, names);
        self.figment = std::mem::take(&mut self.figment).join(layer);
    }

    /// Returns the label of a view's first mention, or `None` if no layer has a view of exactly this name.
    pub fn view_label(&self, name: &str) -> Option<&str> {
        self.views.iter().find(|(known, _)| known == name).map(|(_, label)| label.as_str())
    }

    /// Returns a key's values, all from the highest layer that sets it.
    pub fn list(&self, key: &str) -> Vec<SourcedValue> {
        let values = self.figment.find_value(key).ok().and_then(Value::into_array).unwrap_or_default();
        values.iter().filter_map(|value| self.given(value, &[key])).collect()
    }

    /// Returns a key's value, or the last of its values.
    pub fn one(&self, key: &str) -> Option<SourcedValue> {
        self.list(key).pop()
    }

    /// Returns a view's keys in alphabetical order, each from the highest layer that sets it.
    pub fn view_keys(&self, name: &str) -> Vec<(String, SourcedValue)> {
        let table = self.figment.find_value(&format!("views.{}", name.to_lowercase())).ok().and_then(Value::into_dict);
        let pair = |(key, value): (String, Value)| self.given(&value, &["views", name, &key]).map(|given| (key, given));
        table.unwrap_or_default().into_iter().filter_map(pair).collect()
    }

    /// Looks up the layer that a value's tag refers to, for the value's label and folder.
    fn given(&self, value: &Value, keys: &[&str]) -> Option<SourcedValue> {
        let metadata = self.figment.get_metadata(value.tag())?;
        let file = metadata.source.as_ref().and_then(|source| source.file_path());
        Some(SourcedValue {
            text: value.as_str()?.to_owned(),
            label: metadata.interpolate(&Profile::Default, keys),
            folder: file.and_then(Path::parent).map(Path::to_owned),
        })
    }
}

impl fmt::Debug for Merged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The values are left out, because they include tokens and passwords.
        f.debug_struct("Merged").finish_non_exhaustive()
    }
}

/// Turns the specs of a `view` list into tables, and also returns the names that the user gave explicitly. The keys
/// are validated later, together with those from a layout or a lower layer.
fn listed_views(specs: &[String]) -> Result<(Vec<ViewTable>, Vec<String>)> {
    let (mut tables, mut named) = (Vec::new(), Vec::new());
    for (index, text) in specs.iter().enumerate() {
        let mut spec = Spec::parse(text)?;
        named.extend(spec.clone().text("name"));
        tables.push(ViewTable { name: take_name(&mut spec, index)?, pairs: spec.into_pairs() });
    }
    check_view_names(&tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>())?;
    Ok((tables, named))
}
