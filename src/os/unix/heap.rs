//! Keeps the allocator from holding more memory than the process needs.
#![allow(unsafe_code)]

/// glibc keeps freed blocks of up to 32 MiB for later use, so without this the process would not shrink after a burst.
/// It takes the allocator's locks for a moment, and should be called rarely.
pub fn return_free_pages() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` takes no pointer, locks what it changes, and releases only pages that are free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// glibc gives each new thread another arena, up to eight for each core, and each keeps what was once freed in it. The
/// threads of every new connection to a camera would therefore add megabytes. Frames allocate next to nothing, so two
/// arenas are enough. Under `ulimit -v` there is only one, since each reserves 64 MiB of address space.
///
/// Call this before starting a thread.
pub fn limit_arenas() {
    #[cfg(target_env = "gnu")]
    {
        let is_limited = rustix::process::getrlimit(rustix::process::Resource::As).current.is_some();
        // SAFETY: `mallopt` takes no pointer, and this option only affects arenas that do not exist yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, if is_limited { 1 } else { 2 }) };
    }
}
