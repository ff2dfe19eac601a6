//! The names that a formula has defined, and how their letter case is matched.

use std::collections::HashMap;

use super::build::Value;

/// What a name stands for at one place in a formula.
#[derive(Clone)]
pub struct NameBinding {
    pub value: Value,
    /// This is false for a name that only a later line of the present block assigns. It cannot be read yet, and its
    /// type is open, so its value has as many parts as any type may need.
    pub is_assigned: bool,
}

impl From<Value> for NameBinding {
    fn from(value: Value) -> Self {
        Self { value, is_assigned: true }
    }
}

/// The spellings of each name, listed under its lower case. The one that was defined last comes last.
#[derive(Default)]
pub struct DefinedNames(HashMap<String, Vec<(String, NameBinding)>>);

impl DefinedNames {
    pub fn define(&mut self, name: &str, binding: NameBinding) {
        let spellings = self.0.entry(name.to_lowercase()).or_default();
        spellings.retain(|(spelling, _)| spelling != name);
        spellings.push((name.to_owned(), binding));
    }

    /// Returns the definition in this exact case, or else the latest in any case, with its spelling.
    pub fn find(&self, name: &str) -> Option<&(String, NameBinding)> {
        let spellings = self.0.get(&name.to_lowercase())?;
        let latest = || spellings.iter().rfind(|(_, binding)| binding.is_assigned);
        spellings.iter().find(|(spelling, _)| spelling == name).or_else(latest)
    }

    /// Returns the most recently defined name that equals `name` when case is ignored.
    pub fn latest_spelling(&self, name: &str) -> Option<&str> {
        Some(&self.0.get(&name.to_lowercase())?.last()?.0)
    }

    pub fn sorted(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.0.values().flatten().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names
    }
}
