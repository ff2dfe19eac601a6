//! Allocations that fail with an error, where Rust's own would abort the process.
//!
//! Memory whose size follows from a picture's size is allocated here. An allocation that took the last of the memory
//! would make some ordinary one abort a moment later, on any thread, so these succeed only if they leave a margin.

use std::sync::Mutex;

use crate::base::error::{Error, Result};
use crate::base::sync::lock;

/// The margin is checked each time this many bytes have been allocated, whether at once or in many small pieces.
const CHECK_INTERVAL: usize = 1 << 20;
/// The least memory that an allocation must leave available. glibc returns a block of this size to the system when it
/// is freed, while freeing a smaller one would raise its mmap threshold and make it hoard later blocks.
const MIN_MARGIN: usize = 32 << 20;
/// A huge allocation must leave this much, so that views of ordinary size can still get their buffers.
const MAX_MARGIN: usize = 64 << 20;

/// The bytes allocated since the margin was last checked. The lock keeps two threads from counting on the same margin.
static UNCHECKED_BYTES: Mutex<usize> = Mutex::new(0);

/// Returns the error for an allocation of `bytes` that has failed.
pub fn out_of_memory(bytes: usize) -> Error {
    Error::failed(format!("out of memory: wanted {bytes} bytes for a picture; use a smaller size or fewer views"))
}

/// Makes room in `vector` for `capacity` elements in all. A failure leaves the vector as it was.
///
/// If the room is already there this is one comparison, so it may be called for every frame.
#[inline]
pub fn ensure_capacity<T>(vector: &mut Vec<T>, capacity: usize) -> Result<()> {
    if vector.capacity() >= capacity { Ok(()) } else { grow(vector, capacity) }
}

/// Does what `Vec::resize` does, but allocates as `ensure_capacity` does.
pub fn try_resize<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) -> Result<()> {
    ensure_capacity(vector, len)?;
    vector.resize(len, value);
    Ok(())
}

/// Does what `vec![value; len]` does, but allocates as `ensure_capacity` does.
pub fn try_vec<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    try_resize(&mut vector, len, value)?;
    Ok(vector)
}

/// Works like `try_vec` with zeros, but the pages of a large vector cost nothing until they are used.
pub fn try_zeroed_vec<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    with_margin(bytes, || bytemuck::try_zeroed_vec(len).ok())
}

#[cold]
fn grow<T>(vector: &mut Vec<T>, capacity: usize) -> Result<()> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    with_margin(bytes, || vector.try_reserve_exact(capacity - vector.len()).ok())
}

/// Calls `allocate` if `bytes` more would leave the margin.
fn with_margin<T>(bytes: usize, allocate: impl FnOnce() -> Option<T>) -> Result<T> {
    let mut unchecked = lock(&UNCHECKED_BYTES);
    if unchecked.saturating_add(bytes) < CHECK_INTERVAL {
        *unchecked += bytes;
    } else if is_available(bytes.saturating_add(bytes.clamp(MIN_MARGIN, MAX_MARGIN))) {
        *unchecked = 0;
    } else {
        return Err(out_of_memory(bytes));
    }
    allocate().ok_or_else(|| out_of_memory(bytes))
}

/// Returns whether the allocator can give `bytes` now. It asks for them and gives them back untouched.
pub fn is_available(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let result = probe.try_reserve_exact(bytes);
    // The compiler would otherwise leave out an allocation that nothing uses.
    std::hint::black_box(probe);
    result.is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_that_cannot_grow_is_left_as_it_was() {
        let mut vector = try_vec(7_u32, 3).unwrap();
        let error = try_resize(&mut vector, 1 << 58, 0).unwrap_err();
        assert_eq!((error, vector), (out_of_memory(1 << 60), vec![7; 3]));
    }
}
