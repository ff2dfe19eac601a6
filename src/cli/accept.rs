//! `warpline accept` runs the acceptance tests in `diagnose::accept` on this machine.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::gpu_flags::GpuFlags;
use crate::base::error::Result;
use crate::base::spec::duration;
use crate::capture::Input;
use crate::diagnose::accept::{self, AcceptOptions};
use crate::media::frame::Size;
use crate::os::require_linux;
use crate::settings;

#[derive(clap::Args, Debug)]
pub struct AcceptFlags {
    /// A camera to try as well, as for `run`
    #[arg(short, long, env = "WARPLINE_INPUT", hide_env_values = true)]
    input: Option<String>,

    /// Where the report goes
    #[arg(short, long, value_name = "FILE", default_value = "warpline-acceptance.md")]
    output: PathBuf,

    /// The Python interpreter or environment that has warpline's package [default: python3]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,

    /// Take only these steps, parted by commas
    #[arg(long, value_name = "STEPS", value_delimiter = ',', value_parser = PossibleValuesParser::new(accept::step_names()))]
    only: Vec<String>,

    /// The frames that the board should keep up with; each of the four views has half their sides
    #[arg(long, value_name = "WxH", default_value = "3840x2160")]
    size: String,

    /// How many of them a second
    #[arg(long, value_name = "N", default_value = "30", allow_hyphen_values = true)]
    fps: String,

    /// How long each sustained run lasts, and the camera's
    #[arg(long, value_name = "N", default_value = "60", allow_hyphen_values = true)]
    seconds: String,

    /// How long a step may take beyond that
    #[arg(long, value_name = "SECONDS", default_value = "120", allow_hyphen_values = true)]
    timeout: String,

    #[command(flatten)]
    gpu: GpuFlags,
}

pub fn run(flags: &AcceptFlags) -> Result<()> {
    require_linux("the acceptance test", "`warpline doctor` and `warpline bench` try this machine")?;
    let camera = flags.input.clone().filter(|input| !input.is_empty());
    // A mistyped input is rejected here, before the long steps that precede the camera's.
    camera.as_deref().map(Input::parse).transpose()?;
    accept::run(&AcceptOptions {
        report: flags.output.clone(),
        camera,
        python: flags.python.clone(),
        only: flags.only.clone(),
        gpu: flags.gpu.options()?,
        size: flags.size.parse::<Size>().map_err(|error| error.about("--size"))?,
        fps: settings::rate(&flags.fps).map_err(|error| error.about("--fps"))?,
        duration: duration(&flags.seconds, 1.0..=86_400.0).map_err(|error| error.about("--seconds"))?,
        timeout: duration(&flags.timeout, 1.0..=3600.0).map_err(|error| error.about("--timeout"))?,
    })
}
