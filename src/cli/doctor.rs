//! `warpline doctor` prints the report of `diagnose::doctor`, and fails if any check failed.

use std::path::PathBuf;

use super::gpu_flags::GpuFlags;
use super::stdout::print;
use crate::base::error::{Error, Result};
use crate::base::spec::duration;
use crate::diagnose::doctor::{self, DoctorOptions};
use crate::os::require_linux;
use crate::os::root::Root;

#[derive(clap::Args, Debug)]
pub struct DoctorFlags {
    /// Read a mounted or unpacked root file system instead, and leave this machine's GPU alone
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// The Python interpreter or environment whose CUDA packages to look at
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,

    #[command(flatten)]
    gpu: GpuFlags,

    /// How long the driver may take over one step; compiling kernels does not count
    #[arg(long, value_name = "SECONDS", default_value = "60", allow_hyphen_values = true)]
    timeout: String,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &DoctorFlags) -> Result<()> {
    if flags.root.is_some() {
        require_linux("--root", "leave it out to examine this machine")?;
    }
    let root = match &flags.root {
        Some(folder) => folder.read_dir().map(|_| Root::at(folder)).map_err(|error| {
            Error::invalid(format!("--root {}: {error}; name the folder that holds etc and usr", folder.display()))
        })?,
        None => Root::live(),
    };
    let timeout = duration(&flags.timeout, 1.0..=3600.0).map_err(|error| error.about("--timeout"))?;
    let report =
        doctor::examine(&DoctorOptions { root, gpu: flags.gpu.options()?, python: flags.python.clone(), timeout })?;
    print(&if flags.json { format!("{:#}\n", serde_json::json!(report)) } else { report.to_string() })?;
    match report.failures().as_slice() {
        [] => Ok(()),
        names => Err(Error::failed(format!("checks failed: {}", names.join(", ")))),
    }
}
