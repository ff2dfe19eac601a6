//! `warpline bench` runs a benchmark from `diagnose::bench` and prints its results.

use super::gpu_flags::GpuFlags;
use super::stdout::print;
use crate::base::error::Result;
use crate::capture::Input;
use crate::diagnose::bench;
use crate::diagnose::bench::report::BenchReport;
use crate::settings::BackendChoice;

#[derive(clap::Args, Debug)]
pub struct BenchFlags {
    /// Time on this input's first frames [default: the demo, with noise]
    #[arg(short, long, allow_hyphen_values = true)]
    input: Option<String>,

    /// Time a formula, a spiral at 3840x2160, in place of views
    #[arg(long, conflicts_with = "input")]
    formulas: bool,

    /// Time array operations on 2^26 i32, in place of views
    #[arg(long, conflicts_with_all = ["input", "formulas"])]
    arrays: bool,

    /// Time the GPU's H.264 encoder on 1080p views, in place of JPEG
    #[arg(long, conflicts_with_all = ["formulas", "arrays"])]
    h264: bool,

    /// Time many kinds of lens, view and frame, and list their cost for each pixel, worst first
    #[arg(long, conflicts_with_all = ["formulas", "arrays", "h264"])]
    sweep: bool,

    /// `cuda` or `cpu` times only that backend
    #[arg(long, default_value = "auto")]
    backend: String,

    #[command(flatten)]
    gpu: GpuFlags,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &BenchFlags) -> Result<()> {
    let input = flags.input.as_deref().map(Input::parse).transpose()?;
    let (choice, options) = (BackendChoice::parse(&flags.backend)?, flags.gpu.options()?);
    if flags.sweep {
        let report = bench::sweep::run(input.as_ref(), choice, options)?;
        return print(&if flags.json { format!("{:#}\n", serde_json::json!(report)) } else { report.table() });
    }
    let report = if flags.formulas {
        bench::formulas::run(choice, options)
    } else if flags.arrays {
        bench::arrays::run(choice, options)
    } else if flags.h264 {
        bench::h264::run(input.as_ref(), choice, options)
    } else {
        bench::views::run(input.as_ref(), choice, options)
    }?;
    print(&if flags.json { format!("{:#}\n", serde_json::json!(report)) } else { table(flags, &report) })
}

fn table(flags: &BenchFlags, report: &BenchReport) -> String {
    let BenchReport { frame, jpeg_bytes, .. } = report;
    let heading = if flags.formulas {
        format!("A grey spiral at {frame}; a frame's time is a median\n")
    } else if flags.arrays {
        format!("An array of {frame}; medians\n")
    } else if flags.h264 {
        format!("{frame} frames on the GPU to 1920x1080 H.264 views, with a keyframe every second\n")
    } else {
        format!("{frame} frames to 1920x1080 JPEG views at quality 85 ({jpeg_bytes} bytes); medians\n")
            + "The ceiling job is four 960x540 views and a 1920x480 panorama\n"
    };
    heading + &report.table()
}
