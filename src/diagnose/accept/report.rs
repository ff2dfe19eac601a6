//! Writes the acceptance report, in Markdown that also reads well as plain text.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::redact::Redactor;
use super::{AcceptOptions, Verdict};
use crate::base::error::{Error, Result};
use crate::os::host;

/// The result of one step.
pub struct StepResult {
    pub verdict: Verdict,
    /// The text that the step printed and logged.
    pub record: String,
    pub took: Duration,
}

impl StepResult {
    /// Returns the result of a step that never started, and so has no output or duration.
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, record: String::new(), took: Duration::ZERO }
    }

    /// Returns the texts for the table's Result and Finding columns.
    fn columns(&self) -> (&'static str, &str) {
        match &self.verdict {
            Verdict::Passed(text) => ("passed", text),
            Verdict::Skipped(text) => ("skipped", text),
            Verdict::Failed(text) | Verdict::Hung(text) => ("FAILED", text),
        }
    }
}

/// The report of a run, which can be saved while steps are still to come.
pub struct AcceptanceReport {
    path: PathBuf,
    redactor: Redactor,
    steps: Vec<&'static str>,
    /// The user asked for only some of the steps.
    is_partial: bool,
    /// The results of the steps that have finished, in the order of `steps`.
    entries: Vec<StepResult>,
}

impl AcceptanceReport {
    pub fn new(options: &AcceptOptions, steps: Vec<&'static str>, is_partial: bool) -> Self {
        let own_host = host::name().unwrap_or_default();
        let redactor = Redactor::new(options.camera.as_deref().unwrap_or_default(), &own_host);
        Self { path: options.report.clone(), redactor, steps, is_partial, entries: Vec::new() }
    }

    /// Records the next step's result, and returns it as one redacted line for the log.
    pub fn add(&mut self, entry: StepResult) -> String {
        let (result, finding) = entry.columns();
        let line = format!("{result}: {}", self.redactor.hide(finding));
        self.entries.push(entry);
        line
    }

    pub fn hangs(&self) -> usize {
        self.entries.iter().filter(|entry| matches!(entry.verdict, Verdict::Hung(_))).count()
    }

    pub fn failures(&self) -> Vec<&'static str> {
        let has_failed = |entry: &StepResult| matches!(entry.verdict, Verdict::Failed(_) | Verdict::Hung(_));
        self.steps.iter().zip(&self.entries).filter(|(_, entry)| has_failed(entry)).map(|(name, _)| *name).collect()
    }

    /// Writes the report and syncs it to disk, so that it survives a crash of the board.
    pub fn save(&self) -> Result<()> {
        let saved = File::create(&self.path).and_then(|mut file| {
            file.write_all(self.to_string().as_bytes())?;
            if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
        });
        saved.map_err(|error| {
            Error::failed(format!("cannot write {}: {error}; name another file with -o", self.path.display()))
        })
    }

    fn outcome(&self) -> String {
        match (self.steps.get(self.entries.len()), self.failures().as_slice()) {
            (Some(step), _) => format!("UNFINISHED: it stopped during `{step}`"),
            (None, []) if self.is_partial => "Passed in part: only some steps were asked for".to_owned(),
            (None, []) => "Passed".to_owned(),
            (None, names) => format!("FAILED: {}", names.join(", ")),
        }
    }
}

impl fmt::Display for AcceptanceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (version, processor) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
        writeln!(f, "# Acceptance of warpline {version} on {processor}\n\n**{}**\n", self.outcome())?;
        writeln!(f, "| Step | Result | Seconds | Finding |\n|---|---|---|---|")?;
        for (name, entry) in self.steps.iter().zip(&self.entries) {
            let (result, finding) = entry.columns();
            let finding = self.redactor.hide(finding).replace(['|', '\n'], " ");
            writeln!(f, "| {name} | {result} | {:.0} | {finding} |", entry.took.as_secs_f64())?;
        }
        for (name, entry) in self.steps.iter().zip(&self.entries).filter(|(_, entry)| !entry.record.trim().is_empty()) {
            writeln!(f, "\n## {name}\n\n```text\n{}\n```", self.redactor.hide(entry.record.trim_end()))?;
        }
        Ok(())
    }
}
