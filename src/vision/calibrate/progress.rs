//! How a calibration reports its progress, and how it is stopped.

use crate::base::error::Result;
use crate::base::sync::Flag;

/// The command shows a bar and catches Ctrl-C. The library does neither.
pub trait CalibrationProgress {
    /// Starts to count pictures, of which there may be a known `total`. The result is told how many are done.
    fn meter(&self, total: Option<u64>) -> Box<dyn FnMut(u64)>;

    /// Returns a flag that ends the reading of clips and cameras. What has been read by then is fitted.
    fn stop_for_videos(&self) -> Result<Flag>;

    /// Fails if nobody waits for the result any more.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}
