//! Pipes and the standard streams on Windows. Nothing signals that such a pipe has data, so a wait polls it.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle};
use std::path::Path;
use std::process::Stdio;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::status::check;

/// For this long a wait yields instead of sleeping, because the next part of a frame usually follows at once.
const BUSY_WAIT: Duration = Duration::from_micros(100);
const MAX_SLEEP: Duration = Duration::from_millis(4);

pub fn stdin_file() -> io::Result<File> {
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

pub fn stdout_file() -> io::Result<File> {
    io::stdout().as_handle().try_clone_to_owned().map(File::from)
}

pub fn end_stdout() -> io::Result<()> {
    let (nowhere, old) = (File::options().write(true).open("NUL")?, io::stdout().lock());
    let handle = old.as_raw_handle();
    // SAFETY: the standard library asks for the handle at each write, and the lock keeps writes out meanwhile.
    unsafe {
        check(SetStdHandle(STD_OUTPUT_HANDLE, nowhere.into_raw_handle())).and_then(|()| check(CloseHandle(handle)))
    }
}

/// Opening never waits here, since a named pipe exists only while its server does.
pub fn open_nonblocking(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Returns the reading and the writing end of a new pipe. `io::pipe` would give it only 4 KiB.
pub(super) fn with_capacity(bytes: u32) -> io::Result<(File, File)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: the call writes two new handles, which are ours alone.
    unsafe {
        check(CreatePipe(&raw mut reader, &raw mut writer, null(), bytes))?;
        Ok((File::from_raw_handle(reader), File::from_raw_handle(writer)))
    }
}

/// Does nothing, because a pipe's capacity is fixed when it is created.
pub fn enlarge(_: &File) {}

pub fn wait_readable(file: &File, timeout: Duration) -> io::Result<bool> {
    let start = Instant::now();
    loop {
        let mut available = 0;
        // SAFETY: the handle is open, and the call writes one integer.
        let peeked =
            unsafe { PeekNamedPipe(file.as_raw_handle(), null_mut(), 0, null_mut(), &raw mut available, null_mut()) };
        // The call fails at a pipe's end, and for anything that is no pipe. The caller's read then tells which.
        if peeked == 0 || available > 0 {
            return Ok(true);
        }
        match start.elapsed() {
            waited if waited >= timeout => return Ok(false),
            waited if waited < BUSY_WAIT => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 2).min(MAX_SLEEP).min(timeout - waited)),
        }
    }
}

/// Sleeps briefly, so that a caller who retries a write does not spin.
pub fn wait_writable(_: &File) {
    std::thread::sleep(Duration::from_millis(1));
}

/// Windows has no fork, so this is a plain pipe.
pub struct ForkSafeWriter(File);

impl ForkSafeWriter {
    pub fn pair() -> io::Result<(Self, Stdio)> {
        let (reader, writer) = with_capacity(1 << 16)?;
        Ok((Self(writer), reader.into()))
    }
}

impl Write for ForkSafeWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
