//! One view of one frame, in memory that belongs to the caller until it is dropped.

use std::fmt;
use std::sync::Arc;

use super::error::{Error, Result};
use crate::backend::PICTURES_IN_FLIGHT;
use crate::backend::gpu::driver::CallersContext;
use crate::base::limits::MAX_VIEWS;
use crate::media::frame::{Buffer, Size};
use crate::media::picture;

/// A caller may hold this many pictures in the backend's pooled device memory. The pool has twice as many.
const MAX_HELD_ON_DEVICE: usize = 16 * MAX_VIEWS;
/// A caller with few views may hold this many pictures in the backend's host memory, which may be pinned.
const MIN_HELD_ON_HOST: usize = 16;

/// A view in packed 8-bit RGB. It may be kept for any length of time, and its memory is reused once it is dropped.
pub struct Picture {
    size: Size,
    pub(super) buffer: Buffer,
    /// The stream counts the pictures in its backend's memory by the clones of this.
    _loan: Option<Arc<()>>,
    /// A GPU has rendered it, so freeing its memory may call the driver.
    is_from_gpu: bool,
}

impl Picture {
    /// Takes a picture from a backend. Once the caller holds many, the rest are copied out of the backend's pool, which
    /// is finite. `loans` counts those that are not, for a stream of `views` views.
    pub(super) fn take(picture: picture::Picture, loans: &Arc<()>, views: usize, is_from_gpu: bool) -> Result<Self> {
        let most = match picture.is_on_device() {
            true => MAX_HELD_ON_DEVICE,
            false => MIN_HELD_ON_HOST.max((PICTURES_IN_FLIGHT - 1) * views),
        };
        let (size, buffer) = (picture.size, picture.into_buffer());
        Ok(match Arc::strong_count(loans) <= most {
            true => Self { size, buffer, _loan: Some(loans.clone()), is_from_gpu },
            false => Self { size, buffer: buffer.try_clone().map_err(Error::of)?, _loan: None, is_from_gpu },
        })
    }

    /// Returns the width and the height.
    pub fn size(&self) -> [u32; 2] {
        [self.size.width, self.size.height]
    }

    /// Returns the pixels row by row, with three bytes each and nothing between the rows.
    pub fn rgb(&self) -> &[u8] {
        self.buffer.get(..3 * self.size.pixels()).unwrap_or_default()
    }

    /// Returns the pixels for drawing on.
    pub fn rgb_mut(&mut self) -> &mut [u8] {
        self.buffer.get_mut(..3 * self.size.pixels()).unwrap_or_default()
    }
}

impl Drop for Picture {
    fn drop(&mut self) {
        let _context = self.is_from_gpu.then(CallersContext::save);
        self.buffer = Buffer::default();
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picture({})", self.size)
    }
}
