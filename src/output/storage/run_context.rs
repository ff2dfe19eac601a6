//! What an output is told about the run that it belongs to.

use std::sync::Arc;

use super::health::DiskHealth;

#[derive(Clone, Default)]
pub struct Run {
    /// The input cannot be played again, so earlier recordings are never replaced.
    pub live: bool,
    /// The input is live and has no set end, so an output reports a disk's trouble and goes on.
    pub endless: bool,
    /// The frames' dates are those of their capture, and not those of their processing.
    pub is_dated: bool,
    pub health: Arc<DiskHealth>,
}
