//! Keeps the allocator from holding more memory than the process needs.

/// The Windows heap returns a large block as soon as it is freed, so there is nothing to do.
pub fn return_free_pages() {}

/// The Windows heap has no arena for each thread, so there is nothing to do.
pub fn limit_arenas() {}
