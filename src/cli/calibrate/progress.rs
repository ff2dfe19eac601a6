//! Shows a calibration's progress on the terminal, and lets Ctrl-C end its reading.

use crate::base::error::Result;
use crate::base::sync::{Flag, spawn};
use crate::os::process::exit_at_once;
use crate::os::signals::Signals;
use crate::service::console::ProgressMeter;
use crate::vision::calibrate::progress::CalibrationProgress;

pub struct TerminalProgress;

impl CalibrationProgress for TerminalProgress {
    fn meter(&self, total: Option<u64>) -> Box<dyn FnMut(u64)> {
        let mut meter = ProgressMeter::new(total);
        Box::new(move |done| meter.show(done))
    }

    /// Ctrl-C raises the flag. A second Ctrl-C ends the process.
    fn stop_for_videos(&self) -> Result<Flag> {
        let stop = Flag::default();
        // Without the handler, Ctrl-C just ends the process.
        if let (Ok(mut signals), raised) = (Signals::catch(), stop.clone()) {
            spawn("signals", move || {
                signals.wait_for_stop(|| ());
                raised.raise();
                signals.wait_for_stop(|| ());
                exit_at_once(1)
            })?;
        }
        Ok(stop)
    }
}
