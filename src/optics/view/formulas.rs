//! A view's `map` and `color` formulas, and the values of their parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::spec::{Scalar, Spec, number, unknown};
use crate::formula::{Context, Formula};
use crate::media::frame::Size;

/// The keys of a view whose values are formulas.
pub const FORMULA_KEYS: [&str; 2] = ["map", "color"];
/// The prefix of a key that sets a formula's parameter, as in `param.gamma`.
pub const PARAMETER_PREFIX: &str = "param.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Formulas {
    pub map: Option<Arc<Formula>>,
    pub color: Option<Arc<Formula>>,
    /// The value of each parameter, by name. A name that both formulas declare is one shared parameter.
    pub parameters: BTreeMap<String, f64>,
}

impl Formulas {
    /// Reads the formulas and parameters from a view's spec. HTTP requests reach this function too, so it refuses
    /// `@file` and must never open a file.
    pub fn read(spec: &mut Spec) -> Result<Self> {
        let mut formula = |key, context| {
            let parse = |text: String| match text.starts_with('@') {
                true => Err(Error::invalid("only settings and flags can name a file; give the formula's text")),
                false => Formula::parse(&text, context).map(Arc::new),
            };
            spec.text(key).filter(|text| !text.is_empty()).map(parse).transpose().map_err(|error| error.about(key))
        };
        let (map, color) = (formula("map", Context::MAP)?, formula("color", Context::COLOR)?);
        Self::new(map, color, spec.family("param.NAME"))
    }

    /// Combines two formulas. `given` holds the names of parameters, with the values that replace their defaults.
    pub fn new(map: Option<Arc<Formula>>, color: Option<Arc<Formula>>, given: Vec<(String, String)>) -> Result<Self> {
        let mut formulas = Self { map, color, parameters: BTreeMap::new() };
        formulas.parameters = formulas.declared().cloned().collect();
        let unset = |name: &String| given.iter().all(|(set, _)| set != name);
        let conflicts = |(name, default): &&(String, f64)| unset(name) && formulas.parameters[name] != *default;
        if let Some((name, _)) = formulas.declared().find(conflicts) {
            let remedy = format!("rename one, or set {PARAMETER_PREFIX}{name}");
            return Err(Error::invalid(format!("`map` and `color` give `{name}` different defaults; {remedy}")));
        }
        for (name, text) in given {
            if formulas.parameters.is_empty() {
                let name: String = name.chars().take(80).collect();
                let remedy = format!("declare it in the formula, as in `param {name} = 1`");
                return Err(Error::invalid(format!("unknown parameter `{name}`; {remedy}")));
            }
            if !formulas.parameters.contains_key(&name) {
                return Err(unknown("parameter", &name, formulas.parameters.keys().map(String::as_str)));
            }
            let value = parse_f32_range(&text).map_err(|error| error.about(format!("{PARAMETER_PREFIX}{name}")))?;
            formulas.parameters.insert(name, value);
        }
        Ok(formulas)
    }

    /// Yields the name and the default of each parameter that either formula declares.
    fn declared(&self) -> impl Iterator<Item = &(String, f64)> {
        self.map.iter().chain(&self.color).flat_map(|formula| &formula.parameters)
    }

    pub fn has_loops(&self) -> bool {
        self.map.iter().chain(&self.color).any(|formula| formula.has_loops())
    }

    /// Returns the warnings about both formulas for a picture of this size, each with its key in front.
    pub fn warnings(&self, size: Size) -> Vec<String> {
        let mut all = Vec::new();
        for (key, formula) in FORMULA_KEYS.into_iter().zip([&self.map, &self.color]) {
            all.extend(formula.iter().flat_map(|formula| &formula.warnings).map(|warning| format!("{key}: {warning}")));
        }
        let hint = self.color.as_ref().and_then(|color| {
            color.exposure_hint(&self.arguments(color).collect::<Vec<_>>(), [size.width as f32, size.height as f32])
        });
        all.extend(hint.map(|hint| format!("color: {hint}")));
        all
    }

    /// Yields the keys and values that recreate these formulas and parameters.
    pub fn pairs(&self) -> impl Iterator<Item = (String, Scalar)> {
        let texts = FORMULA_KEYS.into_iter().zip([&self.map, &self.color]);
        let texts =
            texts.filter_map(|(key, formula)| Some((key.to_owned(), Scalar::Text(formula.as_ref()?.text.clone()))));
        texts.chain(
            self.parameters.iter().map(|(name, value)| (format!("{PARAMETER_PREFIX}{name}"), Scalar::Number(*value))),
        )
    }

    /// Returns the keys that carry over when `changes` are applied: the formulas, and each parameter that differs from
    /// its default and is still declared afterwards.
    pub(super) fn carried_over(&self, changes: &[(String, String)]) -> Vec<(String, String)> {
        let declares = |key: &str, own: &Option<Arc<Formula>>, context| {
            let formula = match changes.iter().find(|(changed, _)| changed == key) {
                Some((_, text)) => Formula::parse(text, context).ok().map(Arc::new),
                None => own.clone(),
            };
            formula.map(|formula| formula.parameters.clone()).unwrap_or_default()
        };
        let declared_after =
            [declares("map", &self.map, Context::MAP), declares("color", &self.color, Context::COLOR)].concat();
        let stays = |name: &str| {
            let is_set = self.declared().any(|(own, default)| own == name && self.parameters[own] != *default);
            is_set && declared_after.iter().any(|(declared, _)| declared == name)
        };
        let pairs = self.pairs().filter(|(key, _)| key.strip_prefix(PARAMETER_PREFIX).is_none_or(stays));
        pairs.map(|(key, value)| (key, value.to_string())).collect()
    }

    /// Returns a copy with each parameter moved back towards its value in `start`, by the fraction `remaining`.
    pub(super) fn interpolate_back(&self, start: &Self, remaining: f64) -> Self {
        let mut formulas = self.clone();
        for (name, value) in &mut formulas.parameters {
            *value += start.parameters.get(name).map_or(0.0, |from| remaining * (from - *value));
        }
        formulas
    }

    /// Yields the values of one formula's parameters, in the order in which it declares them.
    pub fn arguments(&self, formula: &Formula) -> impl Iterator<Item = f32> {
        formula.parameters.iter().map(|(name, default)| *self.parameters.get(name).unwrap_or(default) as f32)
    }
}

/// Parses a number, and refuses one that is too large for an f32.
fn parse_f32_range(text: &str) -> Result<f64> {
    match number(text)? {
        value if (value as f32).is_finite() => Ok(value),
        value => Err(Error::invalid(format!("{value:e} is too large; the most is 3.4e38"))),
    }
}
