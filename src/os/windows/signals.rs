//! Receives Ctrl-C on Windows, which has no signal for a reload.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

const POLL_PERIOD: Duration = Duration::from_millis(50);

pub struct Signals {
    must_stop: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let must_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, must_stop.clone())?;
        }
        Ok(Self { must_stop })
    }

    pub fn wait_for_stop(&mut self, _reload: impl FnMut()) {
        while !self.must_stop.load(Ordering::Relaxed) {
            std::thread::sleep(POLL_PERIOD);
        }
    }
}

/// Does nothing, because Windows has no SIGPIPE.
pub fn block_broken_pipe_signal() {}
