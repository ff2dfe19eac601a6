//! What differs between operating systems in finding shared libraries at run time. `libloading` does the loading.

use std::ffi::c_void;
use std::path::PathBuf;

/// The file name of NVIDIA's CUDA driver.
pub const CUDA_DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// The file name of the driver's library for its video decoder.
pub const VIDEO_DECODER: &str = if cfg!(windows) { "nvcuvid.dll" } else { "libnvcuvid.so.1" };

/// The library of a card's video encoder, which ffmpeg loads.
const WINDOWS_VIDEO_ENCODER: &str = "nvEncodeAPI64.dll";

/// Returns the name with which the loader searches for a library by itself. Windows gets none, because its loader
/// would also take a file of that name from the working folder.
pub fn bare_name(library: &str) -> Option<PathBuf> {
    cfg!(unix).then(|| library.into())
}

/// Returns true on a Windows whose NVIDIA driver has a video encoder.
pub fn has_windows_video_encoder() -> bool {
    cfg!(windows) && super::host::library_folders().iter().any(|folder| folder.join(WINDOWS_VIDEO_ENCODER).is_file())
}

/// Returns the file from which the code at `address` was loaded, if the system can tell.
///
/// # Safety
/// The library that holds `address` must stay loaded during the call.
#[allow(unsafe_code)]
pub unsafe fn file_holding(address: *const c_void) -> Option<PathBuf> {
    #[cfg(unix)]
    // SAFETY: `Dl_info` is plain data that `dladdr` fills, and the name in it lives as long as the library.
    unsafe {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
    #[cfg(not(unix))]
    {
        let _ = address;
        None
    }
}
