//! Pads the end of the JPEGs that warpline writes, to avoid a false warning from ffmpeg.

use super::header;
use crate::base::simd::prefetch;

/// The number of spare bytes that `pad` may need after a file.
pub const MAX_PADDING: usize = 2;

/// Prefetches what `pad` reads of most files, for a buffer that another processor has written.
pub fn prefetch_start(buffer: &[u8]) {
    buffer.iter().skip(header::LEN).step_by(64).take(16).for_each(|byte| prefetch(byte));
}

/// Pads a file of `len` bytes at the start of `buffer` if it needs it, and returns the new length.
///
/// ffmpeg 5.1 steps over the end marker of a scan that has almost no stuffed bytes, such as a flat picture's, and warns
/// that the marker is missing. Fill bytes before the marker (T.81 B.1.1.2) prevent that.
pub fn pad(buffer: &mut [u8], len: usize) -> usize {
    let scan = buffer.get(header::LEN..len).unwrap_or_default();
    if scan.len() < 2
        || memchr::memchr_iter(0xff, scan).filter(|at| scan.get(at + 1) == Some(&0)).nth(MAX_PADDING).is_some()
    {
        return len;
    }
    let Some(end) = buffer.get_mut(len - 2..len + MAX_PADDING) else { return len };
    end.copy_from_slice(&[0xff, 0xff, 0xff, 0xd9]);
    len + MAX_PADDING
}
