//! Runs helper programs such as ffmpeg. A helper sends its data on `DATA_FD`, the last of its messages are kept to
//! explain a failure, and it never outlives this process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::IS_WINDOWS;
pub use super::native::helper::DATA_FD;
use super::native::{fs, helper, pipe};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

const MAX_KEPT_LINES: usize = 4;
const MAX_LINE_BYTES: usize = 1024;
/// A helper gets this long to release a camera or a server before it is killed.
const STOP_GRACE: Duration = Duration::from_millis(300);
const POLL_PERIOD: Duration = Duration::from_millis(2);

/// A program that is looked up on `PATH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    pub name: &'static str,
    /// The Debian and Ubuntu package that provides the program.
    pub package: &'static str,
}

pub const FFMPEG: Program = Program { name: "ffmpeg", package: "ffmpeg" };
pub const GST_LAUNCH: Program = Program { name: "gst-launch-1.0", package: "gstreamer1.0-tools" };
pub const INSTALL_FFMPEG_ON_WINDOWS: &str = "winget install Gyan.FFmpeg";

impl Program {
    pub fn is_installed(self) -> bool {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        // Windows also starts a program that lies beside ours.
        let beside = IS_WINDOWS.then(|| Some(std::env::current_exe().ok()?.parent()?.to_owned())).flatten();
        self.is_supported()
            && std::env::split_paths(&path).chain(beside).any(|folder| fs::has_program(&folder, self.name))
    }

    /// GStreamer's plugins print on stdout, which on Windows carries the data.
    pub fn is_supported(self) -> bool {
        !(IS_WINDOWS && self == GST_LAUNCH)
    }

    /// Returns the error that tells the user to install the program.
    pub fn missing(self) -> Error {
        let Self { name, package } = self;
        Error::failed(match (self.is_supported(), IS_WINDOWS) {
            (false, _) => "warpline uses GStreamer only on Linux; choose ffmpeg instead".to_owned(),
            (true, true) => format!("{name} is not installed, or not on PATH; run `{INSTALL_FFMPEG_ON_WINDOWS}`"),
            (true, false) => format!("{name} is not installed, or not on PATH; install the package {package}"),
        })
    }
}

/// Gets each line that the child prints. If the line may explain a failure, it returns the text to keep, with any
/// passwords removed.
pub type LineFilter = Box<dyn FnMut(&str) -> Option<String> + Send>;

/// A running program. Dropping it ends the program and whatever that has started.
pub struct Child {
    program: Program,
    process: helper::Process,
    status: Option<ExitStatus>,
    log: ChildLog,
    /// Dropping this ends the thread that started the program.
    _thread_alive: mpsc::Sender<()>,
}

impl Child {
    /// Starts the program, and returns it with the pipe that carries what it writes to `DATA_FD`. No shell sees the
    /// arguments.
    pub fn spawn(program: Program, arguments: &[String], stdin: Stdio, filter: LineFilter) -> Result<(Self, File)> {
        if !program.is_supported() {
            return Err(program.missing());
        }
        Self::try_spawn(program, arguments, stdin, filter).map_err(|error| match error.kind() {
            ErrorKind::NotFound => program.missing(),
            _ => Error::failed(format!("cannot start {}: {error}", program.name)),
        })
    }

    fn try_spawn(program: Program, arguments: &[String], stdin: Stdio, filter: LineFilter) -> io::Result<(Self, File)> {
        let mut command = Command::new(program.name);
        let (data, messages) = helper::prepare(&mut command)?;
        command.args(arguments).stdin(stdin);
        set_environment(&mut command);

        let watched = messages.try_clone()?;
        let log = Arc::new(Mutex::new(MessageLog { pipe: messages, line: Vec::new(), kept: VecDeque::new(), filter }));
        let ((started, start), (thread_alive, dropped), shared) = (mpsc::channel(), mpsc::channel(), log.clone());
        // The kernel kills the child when the thread that started it ends, so each child gets a thread of its own.
        // That thread also drains the messages, so that the child never blocks in printing.
        std::thread::Builder::new().name("child".to_owned()).spawn(move || {
            let process = helper::spawn(&mut command);
            drop(command);
            let _ = started.send(process);
            while dropped.try_recv() == Err(mpsc::TryRecvError::Empty) && lock(&shared).drain() {
                let _ = pipe::wait_readable(&watched, Duration::from_secs(1));
            }
            let _ = dropped.recv();
        })?;
        let process = start.recv().map_err(io::Error::other)??;
        Ok((Self { program, process, status: None, log: ChildLog(log), _thread_alive: thread_alive }, data))
    }

    /// Takes the program's standard input, if it was started with `Stdio::piped()`.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.process.stdin.take()
    }

    pub fn log(&self) -> &ChildLog {
        &self.log
    }

    /// Asks the program to end, as Ctrl-C would.
    pub fn interrupt(&mut self) {
        if self.status.is_none() {
            helper::interrupt(&mut self.process);
        }
    }

    /// Waits for the program to end, and returns its status. Returns `None` if it still runs after `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + timeout;
        while self.status.is_none() {
            if helper::has_ended(&mut self.process) {
                // This ends whatever the program has left running. After the reaping, its group's id could be reused.
                helper::kill(&mut self.process);
                self.status = Some(self.process.wait().unwrap_or_default());
            } else if Instant::now() >= deadline {
                break;
            } else {
                std::thread::sleep(POLL_PERIOD);
            }
        }
        self.status
    }

    /// Builds the error for a program that has ended, with its last messages.
    pub fn failure(&self, status: ExitStatus) -> Error {
        match self.log.recent_messages() {
            text if text.is_empty() => Error::failed(format!("{} ended ({status})", self.program.name)),
            text => Error::failed(format!("{} ended ({status}): {text}", self.program.name)),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        drop(self.take_stdin());
        self.interrupt();
        if self.wait(STOP_GRACE).is_none() {
            helper::kill(&mut self.process);
            // The wait is bounded, since a program that hangs in a driver does not end even when it is killed.
            self.wait(2 * STOP_GRACE);
        }
    }
}

/// Hides our settings, systemd's sockets and the display from the program, and fixes the form of its messages.
fn set_environment(command: &mut Command) {
    let private = ["NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "WARPLINE_"];
    for (name, _) in std::env::vars_os() {
        if private.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            command.env_remove(name);
        }
    }
    // NVIDIA's plugins lose their access to the GPU if they find a display that `ssh -X` has forwarded.
    command.env_remove("DISPLAY");
    // Callers recognise the program's messages only in English and without colour.
    command.env("LANGUAGE", "C").env("AV_LOG_FORCE_NOCOLOR", "1");
}

/// What a program has printed. Any thread may read it.
#[derive(Clone)]
pub struct ChildLog(Arc<Mutex<MessageLog>>);

impl ChildLog {
    /// Passes what the program has printed so far through the filter.
    pub fn catch_up(&self) {
        lock(&self.0).drain();
    }

    /// Returns the last lines that the filter has kept of all that the program has printed so far.
    pub fn recent_messages(&self) -> String {
        self.catch_up();
        lock(&self.0).kept.make_contiguous().join("; ")
    }
}

/// Splits a program's stdout and stderr into lines, and keeps the last few that the filter passes.
struct MessageLog {
    pipe: File,
    line: Vec<u8>,
    kept: VecDeque<String>,
    filter: LineFilter,
}

impl MessageLog {
    /// Reads as much as the pipe can hold, without blocking. Returns false once the pipe has been closed.
    fn drain(&mut self) -> bool {
        if matches!(pipe::wait_readable(&self.pipe, Duration::ZERO), Ok(false)) {
            return true;
        }
        let mut bytes = [0; 1 << 16];
        let count = match self.pipe.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return true,
            count => count.unwrap_or(0),
        };
        for &byte in if count == 0 { b"\n" } else { &bytes[..count] } {
            match byte {
                b'\n' | b'\r' => self.end_line(),
                _ if self.line.len() < MAX_LINE_BYTES => self.line.push(byte),
                _ => {}
            }
        }
        count > 0
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        if line.len() == MAX_LINE_BYTES {
            // The last word is dropped, since the filter might not recognise the password in half a URL.
            line.truncate(line.iter().rposition(|&byte| byte == b' ').unwrap_or(0));
        }
        let line = String::from_utf8_lossy(&line).replace(char::is_control, " ");
        let text = Some(line.trim()).filter(|line| !line.is_empty()).and_then(&mut self.filter);
        if let Some(text) = text.filter(|text| !self.kept.contains(text)) {
            if self.kept.len() == MAX_KEPT_LINES {
                self.kept.pop_front();
            }
            self.kept.push_back(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn shell(script: &str) -> (Child, File) {
        let (program, filter) = (Program { name: "sh", package: "dash" }, |line: &str| Some(line.to_owned()));
        Child::spawn(program, &["-c".into(), script.into()], Stdio::piped(), Box::new(filter)).unwrap()
    }

    #[test]
    fn data_stays_apart_from_chatter_and_the_child_outlives_the_thread_that_asked_for_it() {
        let start = || shell("seq 30000; cat >&3; printf oops >&2; exit 7");
        let (mut child, data) = std::thread::spawn(start).join().unwrap();
        child.take_stdin().unwrap().write_all(b"frame").unwrap();
        assert_eq!(io::read_to_string(data).unwrap(), "frame");
        let status = child.wait(Duration::from_secs(20)).unwrap();
        child.log().recent_messages();
        assert_eq!(child.failure(status).to_string(), "sh ended (exit status: 7): 29998; 29999; 30000; oops");
    }

    #[test]
    fn dropping_ends_a_stubborn_child_and_its_own_children() {
        let (child, mut data) = shell("trap '' INT; sleep 60 & echo >&3; wait");
        data.read_exact(&mut [0]).unwrap();
        let start = Instant::now();
        drop(child);
        assert_eq!(data.read(&mut [0]).unwrap(), 0);
        assert!(start.elapsed() < Duration::from_secs(30));
    }
}
