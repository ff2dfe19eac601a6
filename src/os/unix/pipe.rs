//! Opens, sizes and waits for pipes and the standard streams.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

/// The largest capacity that Linux lets any user ask for.
const MAX_PIPE_BYTES: usize = 1 << 20;

/// Duplicates standard input as a file, which has neither the lock nor the buffer of `io::stdin`.
pub fn stdin_file() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Duplicates standard output as a file, which has neither the lock nor the line buffer of `io::stdout`.
pub fn stdout_file() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

/// Lets the reader of standard output see its end, once every duplicate is closed too. The descriptor is pointed at
/// /dev/null and not closed, so that no later file can take its number.
pub fn end_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// Opens a file or a named pipe for reading, without waiting for the pipe's writer.
pub fn open_nonblocking(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Enlarges a pipe, since the usual 64 KiB costs a system call for every few rows of a frame.
pub fn enlarge(file: &File) {
    // This fails harmlessly if the file is no pipe, or if the user has used up the allowance for pipes.
    let _ = rustix::pipe::fcntl_setpipe_size(file, MAX_PIPE_BYTES);
}

/// Waits until a read would not block. Returns false if the timeout or a signal came first.
pub fn wait_readable(file: &File, timeout: Duration) -> io::Result<bool> {
    match poll(&mut [PollFd::new(file, PollFlags::IN)], Timespec::try_from(timeout).ok().as_ref()) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// Waits until a non-blocking pipe may have room again. The next write reports any fault.
pub fn wait_writable(file: &File) {
    let _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None);
}

/// Writes to a child's standard input, and ends it when dropped, even if a fork has copied the descriptor. A pipe would
/// end only when every copy is closed, so this is a socket.
pub struct ForkSafeWriter(UnixStream);

impl ForkSafeWriter {
    /// Returns the writer, and the standard input to start the child with.
    pub fn pair() -> io::Result<(Self, Stdio)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self(ours), OwnedFd::from(theirs).into()))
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

impl Drop for ForkSafeWriter {
    fn drop(&mut self) {
        // This fails only if the child has gone.
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_sees_the_end_of_its_input_while_a_copy_of_the_writer_is_open() {
        let (mut writer, stdin) = ForkSafeWriter::pair().unwrap();
        let _copy = writer.0.try_clone().unwrap();
        writer.write_all(b"packet").unwrap();
        drop(writer);
        let output = std::process::Command::new("timeout").args(["20", "cat"]).stdin(stdin).output().unwrap();
        assert_eq!((output.status.success(), &output.stdout[..]), (true, &b"packet"[..]));
    }
}
