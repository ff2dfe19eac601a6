//! Receives the signals that ask the process to stop or to reload, and keeps SIGPIPE from a library's caller.
#![allow(unsafe_code)]

use std::io::{self, IsTerminal};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// The handlers for SIGINT, SIGTERM and SIGHUP. Signals that arrive before `wait_for_stop` are queued.
pub struct Signals {
    queue: signal_hook::iterator::Signals,
    had_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // Left alone, SIGXFSZ kills the process in mid-frame. Caught, it makes the write fail as a full disk does.
        let queue = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ])?;
        Ok(Self { queue, had_terminal: io::stderr().is_terminal() })
    }

    /// Blocks until the process is asked to stop, and calls `reload` for each SIGHUP until then.
    /// A SIGHUP that comes because the terminal has closed counts as a request to stop.
    pub fn wait_for_stop(&mut self, mut reload: impl FnMut()) {
        for signal in self.queue.forever() {
            let terminal_closed = self.had_terminal && !io::stderr().is_terminal();
            match signal {
                SIGXFSZ => {}
                SIGHUP if !terminal_closed => reload(),
                _ => return,
            }
        }
    }
}

/// Makes a write to a closed pipe fail on this thread and on those that it starts, even in a process that has left
/// SIGPIPE fatal. The process's handlers and its other threads are not touched.
pub fn block_broken_pipe_signal() {
    // SAFETY: `sigemptyset` initialises the set, and the mask that is changed is the calling thread's own.
    unsafe {
        let mut set = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}
