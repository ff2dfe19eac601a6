//! Parses the command line, runs the chosen command, and turns its result into the exit status.
//!
//! Each command has a file with its flags and a `run` function. Doc comments on flags and commands are the `--help`
//! text.

mod accept;
mod bench;
mod calibrate;
mod cameras;
mod check;
mod doctor;
mod folders;
mod gpu_flags;
mod health;
mod lens;
mod manual;
mod out_of_memory;
mod render;
mod run;
mod settings_flags;
mod stdout;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::error::ErrorKind;
use crate::base::url::redact;
use crate::service::console;
use settings_flags::SettingsFlags;

const AFTER_HELP: &str = "\
Examples:
  warpline
  warpline run -i fisheye.jpg --lens equidistant,fov=190 --view yaw=30,fov=80 -o flat.jpg
  warpline run -i clip.y4m --mount ceiling --view name=door --view name=desk,yaw=120 -o 'out/{view}.mjpeg'

Settings layer as defaults < the file (-c) < WARPLINE_* variables < flags.
Exit status: 0 done or stopped by a signal, 2 wrong settings, 1 any other failure.";

const LICENSES: &str = concat!(include_str!("../../NOTICES.txt"), include_str!("../../LICENSE"));

/// One fisheye camera in, flat steerable views out.
#[derive(Parser)]
#[command(name = "warpline", version, args_conflicts_with_subcommands = true, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: SettingsFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Dewarp an input into views (the default command)
    #[command(after_help = AFTER_HELP)]
    Run(SettingsFlags),
    /// Make a picture, an animation or a live stream from a formula
    #[command(after_help = render::AFTER_HELP)]
    Render(render::RenderFlags),
    /// Validate the settings, and print them with where each came from
    Check(SettingsFlags),
    /// Say what is understood and assumed of a lens, and print its inline spec
    Lens(lens::LensFlags),
    /// Fit a lens to pictures of a checkerboard, or to the straight edges of a scene
    #[command(after_help = calibrate::AFTER_HELP)]
    Calibrate(calibrate::CalibrateFlags),
    /// Make a checkerboard to print, for `calibrate`
    Board(calibrate::sheet::SheetFlags),
    /// List the cameras, with their stable names, modes and controls
    Cameras(cameras::CamerasFlags),
    /// Try this machine's driver and GPU, and say what is wrong and how to mend it
    Doctor(doctor::DoctorFlags),
    /// Ask a running service whether it has frames, as a container's health check
    Health(health::HealthFlags),
    /// Time 4K frames to 1080p JPEG views on this machine's GPU and CPU
    Bench(bench::BenchFlags),
    /// Try all that only a real board can show, and write a report to pass on
    Accept(accept::AcceptFlags),
    /// Print warpline's licence, and the notices of the work that is built into it
    #[command(alias = "licences")]
    Licenses,
    /// Write the man pages and shell completions
    #[command(hide = true)]
    Manual(manual::ManualFlags),
    /// Print the folders that the outputs need, each ended by a NUL
    #[command(hide = true)]
    Folders(SettingsFlags),
}

/// Runs the command, and returns 0 for success, 2 for invalid settings or 1 for any other failure.
pub fn main() -> ExitCode {
    crate::os::process::run_main(run_command)
}

fn run_command() -> ExitCode {
    let arguments = CommandLine::try_parse().unwrap_or_else(|error| exit_with_usage(&error));
    crate::os::heap::limit_arenas();
    console::start_logging();
    out_of_memory::explain_aborts();
    let result = match arguments.command.unwrap_or(Command::Run(arguments.flags)) {
        Command::Run(flags) => run::run(flags),
        Command::Render(flags) => render::run(flags),
        Command::Check(flags) => check::run(&flags),
        Command::Lens(flags) => lens::run(&flags),
        Command::Calibrate(flags) => calibrate::run(&flags),
        Command::Board(flags) => calibrate::sheet::run(&flags),
        Command::Cameras(flags) => cameras::run(&flags),
        Command::Doctor(flags) => doctor::run(&flags),
        Command::Health(flags) => health::run(&flags),
        Command::Bench(flags) => bench::run(&flags),
        Command::Accept(flags) => accept::run(&flags),
        Command::Licenses => stdout::print(LICENSES),
        Command::Folders(flags) => folders::run(&flags),
        Command::Manual(flags) => manual::run(&flags, CommandLine::command()),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The error bypasses the log, which RUST_LOG can silence. If stderr is closed, the exit status still reports it.
    let _ = console::write_line(&mut io::stderr(), log::Level::Error, &error.to_string());
    ExitCode::from(if error.kind() == ErrorKind::Invalid { 2 } else { 1 })
}

/// Prints clap's error or help and exits, as clap would, but masks the password of any URL that the error quotes.
fn exit_with_usage(error: &clap::Error) -> ! {
    let text = error.to_string();
    if !error.use_stderr() || redact(&text) == text {
        error.exit();
    }
    let _ = write!(io::stderr(), "{}", redact(&text));
    std::process::exit(error.exit_code())
}
