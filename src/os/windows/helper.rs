//! Helper programs on Windows. Each runs in a job object, which ends it and all that it has started.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::windows::io::{AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess};

/// Windows cannot send Ctrl-C to a single process, so the helper is killed instead.
pub use self::kill as interrupt;
use super::pipe;
use super::status::check;

/// A child inherits only its three standard streams, so the data takes stdout. ffmpeg prints nothing else there.
pub const DATA_FD: i32 = 1;

pub struct Process {
    child: Child,
    /// Windows ends the job's processes when this closes, which it does however our process ends.
    job: OwnedHandle,
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

pub fn prepare(command: &mut Command) -> io::Result<(File, File)> {
    let ((data, data_end), (messages, messages_end)) = (pipe::with_capacity(1 << 20)?, pipe::with_capacity(1 << 16)?);
    // With a hidden console of its own, the helper misses our Ctrl-C, and so can finish a recording.
    command.stdout(data_end).stderr(messages_end).creation_flags(CREATE_NO_WINDOW);
    Ok((data, messages))
}

pub fn spawn(command: &mut Command) -> io::Result<Process> {
    let job = new_job()?;
    let mut child = command.spawn()?;
    // SAFETY: both handles are open.
    match check(unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) }) {
        // A program that has already ended cannot join a job, and need not.
        Err(error) if matches!(child.try_wait(), Ok(None)) => child.kill().and(Err(error)),
        _ => Ok(Process { child, job }),
    }
}

/// Puts this whole process in such a job. A child is then in one from its first moment, before `spawn` has given it
/// its own. A library must not do this, since it would also end the other children of its caller.
pub(super) fn tie_all_children() -> io::Result<()> {
    let job = new_job()?.into_raw_handle();
    // SAFETY: the job's handle is never closed, and that of this process is always valid.
    check(unsafe { AssignProcessToJobObject(job, GetCurrentProcess()) })
}

fn new_job() -> io::Result<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    let (address, len) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: a job needs neither attributes nor a name, the new handle is ours alone, and `limits` outlives the call.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        check((!job.is_null()).into())?;
        let job = OwnedHandle::from_raw_handle(job);
        check(SetInformationJobObject(job.as_raw_handle(), JobObjectExtendedLimitInformation, address, len))?;
        Ok(job)
    }
}

pub fn has_ended(process: &mut Process) -> bool {
    !matches!(process.try_wait(), Ok(None))
}

pub fn kill(process: &mut Process) {
    // SAFETY: the handle is open.
    unsafe { TerminateJobObject(process.job.as_raw_handle(), 1) };
}
