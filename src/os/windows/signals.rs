//! Receives Ctrl-C, Ctrl-Break and the closing of the console on Windows, which has no signal for a reload.
#![allow(unsafe_code)]

use std::io;
use std::sync::LazyLock;

use crossbeam_channel::{Receiver, Sender};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_LOGOFF_EVENT, SetConsoleCtrlHandler};

use super::status::check;

static STOPS: LazyLock<(Sender<()>, Receiver<()>)> = LazyLock::new(crossbeam_channel::unbounded);

/// Windows calls this on a new thread. The result says whether the event was handled.
extern "system" fn on_event(event: u32) -> i32 {
    // Only a service gets this event, and it tells of any user's logoff.
    if event == CTRL_LOGOFF_EVENT {
        return 1;
    }
    let _ = STOPS.0.send(());
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return 1;
    }
    // The console is closing, and Windows ends the process as soon as this returns. Until then it allows five seconds.
    loop {
        std::thread::park();
    }
}

pub struct Signals(Receiver<()>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // SAFETY: the handler is safe code that lives as long as the process.
        check(unsafe { SetConsoleCtrlHandler(Some(on_event), 1) }).map(|()| Self(STOPS.1.clone()))
    }

    pub fn wait_for_stop(&mut self, _reload: impl FnMut()) {
        let _ = self.0.recv();
    }
}

/// Does nothing, because Windows has no SIGPIPE.
pub fn block_broken_pipe_signal() {}
