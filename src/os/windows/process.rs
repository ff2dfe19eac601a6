//! Limits and ends this process on Windows.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::process::{Command, ExitCode};

use windows_sys::Win32::Media::timeBeginPeriod;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_LOWEST, TerminateProcess,
};

use super::status::check;

/// This is what Linux gives the main thread.
const STACK_BYTES: usize = 8 << 20;

/// Windows gives the main thread as little as 1 MiB of stack, and ends waits only every 16 ms, which is half a frame.
pub fn run_main(main: fn() -> ExitCode) -> ExitCode {
    // SAFETY: the call takes a number of milliseconds, and its effect ends with the process.
    unsafe { timeBeginPeriod(1) };
    // If this fails, each child still gets a job of its own.
    let _ = super::helper::tie_all_children();
    match std::thread::Builder::new().name("main".to_owned()).stack_size(STACK_BYTES).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => main(),
    }
}

/// Returns `None`, because Windows allows millions of handles.
pub fn max_open_files() -> Option<u64> {
    None
}

pub fn lower_thread_priority() {
    // SAFETY: the handle of the calling thread is always valid.
    if let Err(error) = check(unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST) }) {
        log::warn!("cannot lower a thread's priority: {error}; views may be slower while it runs");
    }
}

pub fn replace_with(_: &mut Command) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "a process cannot replace itself on Windows")
}

/// An ordinary exit would call every library, and wait for a driver that hangs.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: the handle of this process is always valid.
    unsafe { TerminateProcess(GetCurrentProcess(), status.cast_unsigned()) };
    std::process::exit(status)
}

/// Does nothing, because Rust aborts on Windows without running any handler. Its own message remains.
pub fn exit_when_out_of_memory(_: &'static str) {}
