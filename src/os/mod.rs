//! Everything that depends on the operating system: child processes, the board, and system calls.
//!
//! The folders `unix` and `windows` hold twins. Each module in one has a namesake in the other with the same
//! items, and this file exports the pair that suits the target. The Unix twin documents what an item is for, and
//! the Windows twin says how it differs. The `wine` suite runs the Windows code.

pub mod board;
pub mod child;
pub mod dylib;
pub mod root;
pub mod v4l2;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as native;
#[cfg(windows)]
use self::windows as native;
use crate::base::error::{Error, Result};

/// Code outside this folder reads this where only a message or a rule differs.
pub const IS_WINDOWS: bool = cfg!(windows);

/// Refuses a feature on Windows. `instead` says what to do there.
pub fn require_linux(feature: &str, instead: &str) -> Result<()> {
    if IS_WINDOWS { Err(Error::invalid(format!("{feature} works only on Linux; {instead}"))) } else { Ok(()) }
}

pub use native::{clock, fork, frame_pipe, fs, heap, host, mounts, pipe, process, signals, systemd, tcp};
