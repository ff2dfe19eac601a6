//! The `python` step has the installed Python package check itself against NumPy.
//!
//! Only the library carries the kernels that sort and that dewarp arrays, so no other step can try them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{AcceptOptions, Verdict};
use crate::base::error::{Error, Result};

const SCRIPT: &str = include_str!("check_package.py");
/// The script exits with this status if the package is not installed.
const NOT_INSTALLED: i32 = 77;

pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    let python = match &options.python {
        Some(environment) if environment.is_dir() => environment.join("bin/python3"),
        named => named.clone().unwrap_or_else(|| "python3".into()),
    };
    // The script runs in the empty folder, so that it cannot import a checkout of the package by accident.
    let python: PathBuf =
        if python.components().count() > 1 { std::path::absolute(&python).unwrap_or(python) } else { python };
    let mut command = Command::new(&python);
    command.args(["-c", SCRIPT, &format!("cuda:{}", options.gpu.device), &options.timeout.as_secs().to_string()]);
    let absent = |what: &str| {
        let text =
            format!("{what}, so sorts and `dewarp` are untried; install the wheel, and name its Python with --python");
        Ok(if options.python.is_some() { Verdict::Failed(text) } else { Verdict::Skipped(text) })
    };
    let output = match command.current_dir(folder).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return absent(&format!("there is no {}", python.display()));
        }
        output => output.map_err(|error| Error::failed(format!("cannot run {}: {error}", python.display())))?,
    };
    let finding = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    match output.status.code() {
        Some(NOT_INSTALLED) => absent("the Python package is not installed"),
        _ if finding.is_empty() => Ok(Verdict::Failed(format!("Python ended without a finding ({})", output.status))),
        Some(0) => Ok(Verdict::Passed(finding)),
        _ => Ok(Verdict::Failed(finding)),
    }
}
