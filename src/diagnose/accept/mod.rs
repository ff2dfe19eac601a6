//! The acceptance run tests what only a real board can show, and writes a report that its owner can share.
//!
//! `STEPS` lists the tests. Each runs in a child process with a timeout, so that a crash or a hang fails only that
//! step.

mod arrays;
mod clips;
mod decoder;
mod formulas;
mod h264;
mod isolate;
mod options;
mod pictures;
mod python;
mod recording;
mod redact;
mod report;
mod rtsp;
mod running;
mod speed;
mod sustained;
mod verdict;
mod viewers;
mod views;

use std::path::Path;

pub use self::options::AcceptOptions;
use self::report::{AcceptanceReport, StepResult};
use self::verdict::Verdict;
use crate::backend::gpu::MemoryKind;
use crate::base::error::{Error, Result};
use crate::diagnose::doctor;
use crate::os::root::Root;

/// After this many steps have hung, the rest fail untried, since a stuck driver would only make each of them time out.
const MAX_HANGS: usize = 2;

/// A step receives an empty temporary folder. Whatever it prints or logs goes into the report.
type Step = fn(&AcceptOptions, &Path) -> Result<Verdict>;

const STEPS: [(&str, Step); 20] = [
    ("doctor", |options, _| run_doctor(options)),
    ("managed", |options, _| pictures::memory(options, MemoryKind::Managed)),
    ("mapped", |options, _| pictures::memory(options, MemoryKind::Mapped)),
    ("device", |options, _| pictures::memory(options, MemoryKind::Device)),
    ("jpeg-decoder", |options, _| pictures::decoder(options)),
    ("views", |options, _| views::check(options)),
    ("masks", views::masks),
    ("formulas", formulas::check),
    ("arrays", |options, _| arrays::check(options)),
    ("vision", views::vision),
    ("python", python::check),
    ("simd", |_, _| pictures::simd()),
    ("decoder", decoder::check),
    ("h264", h264::check),
    ("recording", recording::check),
    ("rtsp", rtsp::check),
    ("speed", |options, _| speed::measure(options)),
    ("sustained", |options, _| sustained::demo(options)),
    ("sustained-h264", sustained::h264),
    ("camera", |options, _| sustained::camera(options)),
];

/// Returns the names that `--only` accepts.
pub fn step_names() -> [&'static str; STEPS.len()] {
    STEPS.map(|(name, _)| name)
}

/// Runs the chosen steps and writes the report. Fails unless every step passed or was skipped.
///
/// It forks, so it must be called before the process has started any thread.
pub fn run(options: &AcceptOptions) -> Result<()> {
    let is_wanted = |name: &str| options.only.is_empty() || options.only.iter().any(|only| only == name);
    let steps: Vec<_> = STEPS.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    let mut report =
        AcceptanceReport::new(options, steps.iter().map(|(name, _)| *name).collect(), steps.len() < STEPS.len());
    for (name, step) in steps {
        // The report is saved before each step, because a step may crash the whole board.
        report.save()?;
        log::info!("{name}...");
        let entry = if report.hangs() < MAX_HANGS {
            isolate::run(options.timeout_for(name), |folder| step(options, folder))
        } else {
            StepResult::of(Verdict::Failed(format!("not tried, since {MAX_HANGS} steps have hung")))
        };
        log::info!("{name}: {}", report.add(entry));
    }
    report.save()?;
    let path = options.report.display();
    match report.failures().as_slice() {
        [] => log::info!("passed; the report is {path}"),
        names => return Err(Error::failed(format!("steps failed: {}; the report is {path}", names.join(", ")))),
    }
    Ok(())
}

fn run_doctor(options: &AcceptOptions) -> Result<Verdict> {
    let options = doctor::DoctorOptions {
        root: Root::live(),
        gpu: options.gpu,
        python: options.python.clone(),
        timeout: options.timeout,
    };
    let report = doctor::examine(&options)?;
    println!("{report}");
    Ok(match report.failures().as_slice() {
        [] => Verdict::Passed(report.summary().to_owned()),
        names if names.contains(&"driver-hang") => Verdict::Hung("the driver hung".to_owned()),
        names => Verdict::Failed(format!("checks failed: {}", names.join(", "))),
    })
}
