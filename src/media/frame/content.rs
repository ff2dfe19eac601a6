//! Identifiers that tell one picture's pixels from all others.

use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies one picture's pixels, so that a backend uploads a repeated still only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentId(u64);

impl ContentId {
    /// Returns an identifier that no other picture has had.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
