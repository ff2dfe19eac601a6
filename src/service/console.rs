//! Writes log lines and the progress bar, which share stderr.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::Level;

use crate::base::url::redact_urls;
use crate::os::systemd::stderr_is_journal;

/// The bar appears after this time, so a short job shows none.
const BAR_DELAY: Duration = Duration::from_millis(500);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static IS_JOURNAL: LazyLock<bool> = LazyLock::new(stderr_is_journal);

/// Installs the logger, which logs at `info` and above unless `RUST_LOG` says otherwise.
pub fn start_logging() {
    let mut builder = env_logger::Builder::new();
    builder
        .filter_level(log::LevelFilter::Info)
        .parse_default_env()
        // The RTSP client quotes URLs and packets as they are, secrets included.
        .filter_module("retina", log::LevelFilter::Off)
        .target(env_logger::Target::Pipe(Box::new(AboveBar)));
    builder.format(|line, record| {
        let detail =
            (record.level() > Level::Info).then(|| format!("{} {}: ", line.timestamp_millis(), record.target()));
        write_line(line, record.level(), &format!("{}{}", detail.unwrap_or_default(), record.args()))
    });
    // A program that embeds this crate may have its own logger.
    let _ = builder.try_init();
}

/// Writes one message with its level. For systemd's journal, each line of it starts with its priority. Every message
/// passes through here, so this also redacts the secrets of a URL that was put in the wrong setting.
pub fn write_line(out: &mut impl Write, level: Level, text: &str) -> io::Result<()> {
    let (priority, label) = match level {
        Level::Error => (3, "error: "),
        Level::Warn => (4, "warning: "),
        Level::Info => (6, ""),
        Level::Debug | Level::Trace => (7, ""),
    };
    let text = format!("{label}{}", redact_urls(text));
    let lines =
        if *IS_JOURNAL { text.lines().map(|line| format!("<{priority}>{line}\n")).collect() } else { text + "\n" };
    out.write_all(lines.as_bytes())
}

/// Writes to stderr, and hides the progress bar while it does.
struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BAR.suspend(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A progress bar that appears only on a terminal, and only once a job has proved long.
pub struct ProgressMeter {
    /// The time at which the job began. It is taken when the bar is shown.
    start: Option<Instant>,
}

impl ProgressMeter {
    pub fn new(total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{wide_bar} {pos}/{len} frames, {eta} left",
            None => "{spinner} {pos} frames in {elapsed}",
        };
        Self::styled(template, total)
    }

    pub fn for_rows(total: u64) -> Self {
        Self::styled("{wide_bar} {pos}/{len} rows, {eta} left", Some(total))
    }

    fn styled(template: &str, total: Option<u64>) -> Self {
        BAR.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        BAR.set_length(total.unwrap_or(u64::MAX));
        Self { start: Some(Instant::now()) }
    }

    pub fn show(&mut self, frames: u64) {
        if self.start.take_if(|start| start.elapsed() > BAR_DELAY).is_some() && log::log_enabled!(Level::Info) {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
        }
        BAR.set_position(frames);
    }
}

impl Drop for ProgressMeter {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}
