//! Windows cannot fork, so the child is a second run of the same command line, which does the child's work when it
//! reaches `ForkedChild::start`. That suits only a command that starts one child, and has changed nothing before.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};

use super::helper::{self, Process};
use super::pipe;
use super::process::exit_at_once;

/// This variable marks the child. It is not a setting, so its name does not start with `WARPLINE_`.
const IS_CHILD: &str = "_WARPLINE_IS_CHILD";

/// One end of a pipe from the child to its parent.
pub struct Socket {
    pipe: File,
    read_timeout: Cell<Option<Duration>>,
}

impl Socket {
    fn new(pipe: File) -> Self {
        Self { pipe, read_timeout: Cell::new(None) }
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout.set(timeout);
        Ok(())
    }
}

impl Read for Socket {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.read_timeout.get() {
            Some(timeout) if !pipe::wait_readable(&self.pipe, timeout)? => Err(ErrorKind::TimedOut.into()),
            _ => self.pipe.read(bytes),
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pipe.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn print_to(socket: &Socket) {
    let Ok(copy) = socket.pipe.try_clone() else { return };
    for stream in [STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        // SAFETY: the handle is never closed.
        unsafe { SetStdHandle(stream, copy.as_raw_handle()) };
    }
    std::mem::forget(copy);
}

pub struct ForkedChild(Process);

impl ForkedChild {
    pub fn start(work: impl FnOnce(Socket)) -> io::Result<(Self, Socket)> {
        if std::env::var_os(IS_CHILD).is_some() {
            // Without this, a crash would open a dialog and pass for a hang.
            // SAFETY: the call takes plain flags.
            unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
            let socket = Socket::new(pipe::stdin_file()?);
            exit_at_once(catch_unwind(AssertUnwindSafe(|| work(socket))).is_err().into())
        }
        let (ours, theirs) = pipe::with_capacity(1 << 16)?;
        let mut command = Command::new(std::env::current_exe()?);
        // The pipe travels as standard input, since a driver may print on either of the other streams.
        command.args(std::env::args_os().skip(1)).env(IS_CHILD, "1").stdin(theirs).stdout(io::stderr());
        Ok((Self(helper::spawn(&mut command)?), Socket::new(ours)))
    }

    pub fn end(mut self) -> Option<ExitStatus> {
        helper::kill(&mut self.0);
        let start = Instant::now();
        while !helper::has_ended(&mut self.0) && start.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.0.try_wait().ok().flatten()
    }
}
