//! A thread that deletes an output's expired files whether or not pictures come, and warns about a doubtful clock.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::clock::Clocks;
use super::mounts::MountGuard;
use super::retention::Retention;
use crate::os::IS_WINDOWS;

const SWEEP_PERIOD: Duration = Duration::from_secs(1);
/// The date has jumped if it has moved by more milliseconds than this against the uptime.
const MIN_JUMP_MILLIS: u64 = 1000;

struct Sweeper {
    folder: PathBuf,
    guard: MountGuard,
    /// The date minus the uptime at the last sweep. It changes only when the date is set.
    boot_date: Option<i64>,
    has_reported_clock: bool,
    /// The kind of the last error that was logged, so that it is not logged every second.
    last_error: Option<io::ErrorKind>,
}

/// Starts the thread, which ends when `retention` is dropped.
pub fn start(retention: &Arc<Retention>, folder: PathBuf, guard: MountGuard) -> io::Result<()> {
    let retention = Arc::downgrade(retention);
    let mut sweeper = Sweeper { folder, guard, boot_date: None, has_reported_clock: false, last_error: None };
    let work = move || {
        while Weak::upgrade(&retention).map(|retention| sweeper.sweep(&retention)).is_some() {
            std::thread::sleep(SWEEP_PERIOD);
        }
    };
    std::thread::Builder::new().name("retention".to_owned()).spawn(work).map(drop)
}

impl Sweeper {
    fn sweep(&mut self, retention: &Retention) {
        // A missing disk is not reported here, since the next write does that.
        if self.guard.check(&self.folder).is_err() {
            self.boot_date = None;
            return retention.close();
        }
        let folder = self.folder.display();
        if let Err(error) = retention.sweep()
            && self.last_error.replace(error.kind()) != Some(error.kind())
        {
            log::warn!("cannot delete old files in {folder}: {error}; check the disk, and who may write to the folder");
        }
        let clocks = Clocks::read();
        let boot_date = clocks.wall - clocks.uptime;
        let has_jumped =
            self.boot_date.replace(boot_date).is_none_or(|before| before.abs_diff(boot_date) > MIN_JUMP_MILLIS);
        // A journal may list millions of files, so only the oldest is checked unless the date has jumped.
        if !self.has_reported_clock && retention.clock_disagrees(if has_jumped { usize::MAX } else { 1 }) {
            self.has_reported_clock = true;
            let hint = if IS_WINDOWS {
                "on Windows only running time counts"
            } else {
                "`timedatectl` shows the clock's state"
            };
            log::warn!(
                "the dates of files in {folder} are in doubt: the system's clock is or was wrong, or no time server \
                 had set it. They are kept until max_age has certainly passed; {hint}"
            );
        }
    }
}
