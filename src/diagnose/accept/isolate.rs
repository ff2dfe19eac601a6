//! Runs a step in a child process with a time limit, so that a crash or a hang costs only that step.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use super::Verdict;
use super::report::StepResult;
use crate::base::error::Result;
use crate::os::fork::{self, ForkedChild, Socket};
use crate::os::fs::create_private_folder;

/// This marks the child's last line, which holds its verdict as JSON.
const VERDICT_PREFIX: &str = "\u{1e}verdict ";
/// The report keeps this many lines of a step's output.
const MAX_LINES: usize = 300;

/// Runs `step` in a forked child with an empty temporary folder, and kills it after `limit`.
pub fn run(limit: Duration, step: impl FnOnce(&Path) -> Result<Verdict>) -> StepResult {
    let folder = std::env::temp_dir().join(format!("warpline-accept-{:x}", fastrand::u64(..)));
    if let Err(error) = create_private_folder(&folder) {
        return StepResult::of(Verdict::Failed(format!("cannot make {}: {error}; set TMPDIR", folder.display())));
    }
    let forked = ForkedChild::start(|socket| {
        fork::print_to(&socket);
        let verdict = step(&folder).unwrap_or_else(|error| Verdict::Failed(error.to_string()));
        println!("\n{VERDICT_PREFIX}{}", serde_json::json!(verdict));
    });
    let entry = match forked {
        Ok((child, socket)) => supervise(child, socket, limit),
        Err(error) => StepResult::of(Verdict::Failed(format!("cannot start a process: {error}"))),
    };
    let _ = std::fs::remove_dir_all(folder);
    entry
}

fn supervise(child: ForkedChild, socket: Socket, limit: Duration) -> StepResult {
    let (start, mut lines) = (Instant::now(), Vec::new());
    let outcome = read_output(socket, start + limit, &mut lines);
    let ending = child.end().map(|status| format!(" ({status})")).unwrap_or_default();
    let verdict = match outcome {
        Ok(Some(verdict)) => verdict,
        Ok(None) => Verdict::Failed(format!("it crashed{ending}")),
        Err(_) => Verdict::Hung(format!("it did not end within {} s", limit.as_secs())),
    };
    StepResult { verdict, record: lines.concat(), took: start.elapsed() }
}

/// Collects the child's output in `lines` until its verdict comes. Returns `None` if the child ends without one, and an
/// error if the deadline passes.
fn read_output(socket: Socket, deadline: Instant, lines: &mut Vec<String>) -> io::Result<Option<Verdict>> {
    let mut reader = BufReader::new(socket);
    loop {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
        reader.get_ref().set_read_timeout(Some(left))?;
        let mut line = Vec::new();
        if reader.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix(VERDICT_PREFIX) {
            Some(verdict) => return Ok(serde_json::from_str(verdict).ok()),
            None if lines.len() < MAX_LINES => lines.push(line.into_owned()),
            None if lines.len() == MAX_LINES => lines.push("(the rest of the output is left out)\n".to_owned()),
            None => {}
        }
    }
}
