//! Passes the `log` crate's records to Python's logger `warpline`.
//!
//! A Rust thread that waited for the GIL could deadlock with a call that waits for that thread, or outlive the
//! interpreter. Records are therefore queued, and each call that may have caused some forwards them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{LazyLock, Mutex};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

use crate::threads::lock;

/// Records beyond this many are counted and dropped until a call forwards the queue.
const MAX_QUEUED: usize = 1000;

struct LogQueue {
    sender: SyncSender<(Level, String)>,
    /// This is locked only with the GIL, which a fork holds too, so a child never finds it locked.
    receiver: Mutex<Receiver<(Level, String)>>,
    lost: AtomicUsize,
}

static QUEUE: LazyLock<LogQueue> = LazyLock::new(|| {
    let (sender, receiver) = sync_channel(MAX_QUEUED);
    LogQueue { sender, receiver: Mutex::new(receiver), lost: AtomicUsize::new(0) }
});

impl Log for LogQueue {
    /// The records of other crates are left out, since they may show a camera's password.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("warpline")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) && self.sender.try_send((record.level(), record.args().to_string())).is_err()
        {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    // This fails only if the module is initialised again, and then the logger is already ours.
    if log::set_logger(&*QUEUE).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

/// Hands the queued records to `logging`, which is not even imported while there are none.
pub fn forward(py: Python) -> PyResult<()> {
    let mut records: Vec<_> = lock(&QUEUE.receiver).try_iter().take(MAX_QUEUED).collect();
    if records.is_empty() {
        return Ok(());
    }
    let lost = QUEUE.lost.swap(0, Ordering::Relaxed);
    records.extend(
        (lost > 0).then(|| (Level::Warn, format!("{lost} more messages came between two calls, and were lost"))),
    );
    let logger = py.import("logging")?.call_method1("getLogger", ("warpline",))?;
    for (level, message) in records {
        let number = match level {
            Level::Error => 40,
            Level::Warn => 30,
            Level::Info => 20,
            Level::Debug | Level::Trace => 10,
        };
        logger.call_method1("log", (number, message))?;
    }
    Ok(())
}
