//! One fisheye camera in, flat steerable views out.
#![deny(missing_docs)]

// The modules are listed from the top layer to the bottom one. A module imports only from the groups below its
// own, and `tests/layers` reads this list to check that.

// Test builds feed arbitrary input to the parsers of every layer.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;

// The command line has one file for each command.
mod cli;

// The doctor, the benchmark and the acceptance run examine a machine.
mod diagnose;

// The service wires the layers below into one process, and `arrays` and `vision` are the public API.
pub mod arrays;
mod service;
pub mod vision;

// The server speaks to clients on the network.
mod server;

// Files, variables, flags and live changes become validated settings.
mod settings;

// The pipeline moves each frame: capture, decode, render, encode, deliver.
mod pipeline;

// Frames come from a source in `capture`, and finished views go to a sink in `output`.
mod capture;
mod output;

// A backend renders views, on the GPU or on the CPU.
mod backend;

// Lenses and views decide which part of the frame each pixel shows.
mod optics;

// Users write formulas in this language, and `media` has the formats of pictures and video.
mod formula;
mod media;

// All that depends on the operating system is here.
mod os;

// Every layer uses these small tools.
mod base;

#[cfg(test)]
mod testing;

// The Python package calls this. It is no part of the API.
#[doc(hidden)]
pub use diagnose::doctor::explain_driver_failure;

/// Runs the `warpline` command with this process's arguments, and returns its exit status.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
