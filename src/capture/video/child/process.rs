//! A running ffmpeg or GStreamer, whose output is read like a file until a stop is requested.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::process::{ChildStdin, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::ffmpeg_log::{self, FfmpegLog};
use super::gstreamer;
use crate::base::error::{Error, Result};
use crate::base::sync::{Flag, lock};
use crate::base::url::Secrets;
use crate::capture::POLL_INTERVAL;
use crate::capture::video::demuxer::stopped;
use crate::os::child::{Child, ChildLog, FFMPEG, Program};
use crate::os::pipe;

/// A child that has closed its output gets this long to exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// What the child writes to `DATA_FD`.
pub type ChildOutput = BufReader<StoppablePipe>;

pub struct StoppablePipe {
    pipe: File,
    stop: Flag,
}

impl Read for StoppablePipe {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while !self.stop.is_raised() {
            if pipe::wait_readable(&self.pipe, POLL_INTERVAL)? {
                return self.pipe.read(bytes);
            }
        }
        Err(io::Error::other(stopped()))
    }
}

pub struct ChildProcess {
    /// The extra time that the child gets to end, and a second handle that keeps its output open meanwhile.
    slow_shutdown: Option<(Duration, File)>,
    child: Child,
    program: Program,
    stop: Flag,
    /// What ffmpeg's log has told so far. It stays empty for GStreamer.
    facts: Arc<Mutex<FfmpegLog>>,
}

impl ChildProcess {
    pub fn spawn(
        program: Program,
        arguments: &[String],
        stdin: Stdio,
        secrets: Secrets,
        stop: &Flag,
    ) -> Result<(Self, ChildOutput)> {
        log::debug!("starting {} {}", program.name, secrets.hide(&arguments.join(" ")));
        let facts = Arc::<Mutex<FfmpegLog>>::default();
        let shared_facts = facts.clone();
        let listener = move |line: &str| {
            log::trace!("{}: {}", program.name, secrets.hide(line));
            lock(&shared_facts).read(line);
            let error_in = if program == FFMPEG { ffmpeg_log::error_in } else { gstreamer::error_in };
            error_in(line).map(|message| secrets.hide(&message))
        };
        let (child, pipe) = Child::spawn(program, arguments, stdin, Box::new(listener))?;
        let output = BufReader::with_capacity(1 << 16, StoppablePipe { pipe, stop: stop.clone() });
        Ok((Self { slow_shutdown: None, child, program, stop: stop.clone(), facts }, output))
    }

    /// Gives the child extra time to end. Its output stays open meanwhile, since a closed pipe would kill it.
    pub fn set_close_time(&mut self, time: Duration, output: &ChildOutput) {
        self.slow_shutdown = (!time.is_zero()).then(|| Some((time, output.get_ref().pipe.try_clone().ok()?))).flatten();
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.take_stdin()
    }

    pub fn log(&self) -> &ChildLog {
        self.child.log()
    }

    /// Works with what ffmpeg has logged up to now, which includes all that it logged before its latest output.
    pub fn with_facts<T>(&self, work: impl FnOnce(&mut FfmpegLog) -> T) -> T {
        self.child.log().catch_up();
        work(&mut lock(&self.facts))
    }

    /// Explains why the output could not be read. The end of the output is no error if the child has succeeded.
    pub fn explain(&mut self, error: &io::Error) -> Result<()> {
        if error.kind() != ErrorKind::UnexpectedEof {
            return Err(Error::failed(format!("{}: {error}", self.program.name)));
        }
        let start = Instant::now();
        while !self.stop.is_raised() && start.elapsed() < EXIT_TIMEOUT {
            if let Some(status) = self.child.wait(POLL_INTERVAL) {
                return if status.success() { Ok(()) } else { Err(self.child.failure(status)) };
            }
        }
        Err(Error::failed(format!("{} has closed its output, but does not end", self.program.name)))
    }

    /// Works like `explain`, for a child that has not given anything yet, so that even a clean end is an error.
    pub fn explain_early_end(&mut self, error: &io::Error) -> Error {
        self.explain(error).err().unwrap_or_else(|| {
            let words = Some(self.log().recent_messages()).filter(|words| !words.is_empty());
            Error::failed(format!(
                "{} found no picture{}",
                self.program.name,
                words.map_or_else(String::new, |words| format!(": {words}"))
            ))
        })
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let (Some((time, output)), start) = (&mut self.slow_shutdown, Instant::now()) else { return };
        self.child.interrupt();
        let mut discarded = vec![0; 1 << 20];
        while start.elapsed() < *time && self.child.wait(Duration::ZERO).is_none() {
            if pipe::wait_readable(output, POLL_INTERVAL).unwrap_or(false)
                && !matches!(output.read(&mut discarded), Ok(1..))
            {
                self.child.wait(POLL_INTERVAL);
            }
        }
    }
}
