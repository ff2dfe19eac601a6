//! Turns the result of a Win32 call into a `Result`.

use std::io;

/// Most calls return 0 on failure, and leave the cause for `GetLastError`.
pub fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Returns true if the error has one of these Win32 codes.
pub fn is_any(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&code.cast_unsigned()))
}
