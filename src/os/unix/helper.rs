//! The system calls behind `os::child`: a helper program's data pipe, its process group, and its tie to our life.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, getppid, kill_process_group, waitid};

use super::{descriptors, pipe};

/// The helper writes its data to this descriptor, because NVIDIA's plugins print messages on stdout.
pub const DATA_FD: i32 = 3;

pub type Process = Child;

/// Sets `command` up as a helper, and returns the reading ends of the pipes for its data and for its messages.
///
/// The helper leads its own process group, which the terminal's signals do not reach. The kernel kills it when the
/// thread that spawned it ends.
pub fn prepare(command: &mut Command) -> io::Result<(File, File)> {
    let (messages, messages_end) = io::pipe()?;
    command.stdout(messages_end.try_clone()?).stderr(messages_end);
    let (reader, writer) = io::pipe()?;
    let reader = File::from(OwnedFd::from(reader));
    pipe::enlarge(&reader);
    // If the writer were descriptor 3 already, `dup2` would do nothing and leave it to be closed at the exec.
    let writer = rustix::io::fcntl_dupfd_cloexec(writer, DATA_FD + 1)?;
    let parent = getpid();
    let before_exec = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before the signal was armed.
        if getppid() != Some(parent) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        // SAFETY: `writer` is open, and whatever had descriptor 3 is of no use after the fork.
        if unsafe { libc::dup2(writer.as_raw_fd(), DATA_FD) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: between fork and exec, `before_exec` makes only system calls, and neither allocates nor locks.
    unsafe { command.process_group(0).pre_exec(before_exec) };
    Ok((reader, OwnedFd::from(messages).into()))
}

pub fn spawn(command: &mut Command) -> io::Result<Process> {
    // `spawn` returns after the exec, which closes the child's copies of our descriptors.
    let _copies = descriptors::copy_guard();
    command.spawn()
}

/// Returns true if the helper has ended. It is not reaped, so no other process can take its group's id.
pub fn has_ended(process: &mut Process) -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(process)), peek), Ok(None))
}

/// Sends SIGINT to the helper and all that it has started. The helper must not have been reaped.
pub fn interrupt(process: &mut Process) {
    let _ = kill_process_group(Pid::from_child(process), Signal::INT);
}

/// Sends SIGKILL to the helper and all that it has started. The helper must not have been reaped.
pub fn kill(process: &mut Process) {
    let _ = kill_process_group(Pid::from_child(process), Signal::KILL);
}
