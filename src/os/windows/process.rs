//! Limits and ends this process on Windows.

use std::io::{self, ErrorKind};
use std::process::Command;

/// Returns `None`, because Windows allows millions of handles.
pub fn max_open_files() -> Option<u64> {
    None
}

/// Does nothing, so the thread keeps its usual priority.
pub fn lower_thread_priority() {}

pub fn replace_with(_: &mut Command) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "a process cannot replace itself on Windows")
}

pub fn exit_at_once(status: i32) -> ! {
    signal_hook::low_level::exit(status)
}

/// Does nothing, because Rust aborts on Windows without running any handler. Its own message remains.
pub fn exit_when_out_of_memory(_: &'static str) {}
