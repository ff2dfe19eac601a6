//! The outcome of one acceptance step.

use serde::{Deserialize, Serialize};

use crate::base::error::Result;

/// A step's outcome, with the sentence that the report shows for it.
#[derive(Serialize, Deserialize)]
pub enum Verdict {
    Passed(String),
    /// The step does not apply to this machine.
    Skipped(String),
    Failed(String),
    /// The step, or the driver under it, timed out.
    Hung(String),
}

impl Verdict {
    /// Passes only if every named part has. The sentence gives each part's finding, so one failure hides no other.
    pub fn of_parts(parts: Vec<(&str, Result<String>)>) -> Self {
        let finding = |(name, result): &(&str, Result<String>)| match result {
            Ok(text) => format!("{name}: {text}"),
            Err(error) => format!("{name} FAILED: {error}"),
        };
        let text = parts.iter().map(finding).collect::<Vec<_>>().join("; ");
        if parts.iter().all(|(_, result)| result.is_ok()) { Self::Passed(text) } else { Self::Failed(text) }
    }
}
