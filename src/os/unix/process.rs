//! Limits, replaces and ends this process.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::process::{Resource, getrlimit};
use signal_hook::low_level;

/// Runs the program's own work, with a stack and with timers that suit it. Linux has both already.
pub fn run_main(main: fn() -> ExitCode) -> ExitCode {
    main()
}

/// Returns how many files and sockets this process may have open, or `None` if there is no limit.
pub fn max_open_files() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

/// Lets the calling thread run only when others leave time for it. On Linux each thread has a nice value of its own.
pub fn lower_thread_priority() {
    if let Err(error) = rustix::process::setpriority_process(None, 19) {
        log::warn!("cannot lower a thread's priority: {error}; views may be slower while it runs");
    }
}

/// Replaces this process with `command`, which keeps its process id. It returns only if that fails.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// Ends the process without running exit handlers or flushing, so no stuck thread can delay it.
pub fn exit_at_once(status: i32) -> ! {
    low_level::exit(status)
}

/// Makes an abort that follows a failed allocation print `message` and exit with status 1.
pub fn exit_when_out_of_memory(message: &'static str) {
    let on_abort = move || {
        // The allocator has left its reason in `errno`.
        if io::Error::last_os_error().kind() == ErrorKind::OutOfMemory {
            let _ = rustix::io::write(io::stderr(), message.as_bytes());
            exit_at_once(1);
        }
    };
    // SAFETY: the handler takes no lock and allocates nothing; `write` and `_exit` are safe in a handler.
    let _ = unsafe { low_level::register(libc::SIGABRT, on_abort) };
}
