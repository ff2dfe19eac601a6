//! Writes frames to a child's standard input on Windows, where every byte is copied.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, ERROR_OPERATION_ABORTED};
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, GetOverlappedResultEx, OVERLAPPED};

use super::status::{check, is_any};

/// The timeout applies to each write of this many bytes.
const CHUNK_BYTES: usize = 1 << 20;

/// The standard library opens a child's piped input for overlapped writes, which can time out.
pub struct FramePipe(OwnedHandle);

impl FramePipe {
    pub fn new(pipe: OwnedHandle) -> io::Result<Self> {
        Ok(Self(pipe))
    }

    pub fn send(&mut self, mut frame: &[u8], timeout: Duration) -> io::Result<()> {
        while !frame.is_empty() {
            frame = &frame[self.write(&frame[..frame.len().min(CHUNK_BYTES)], timeout)?..];
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], timeout: Duration) -> io::Result<usize> {
        let (pipe, mut request, mut count) = (self.0.as_raw_handle(), OVERLAPPED::default(), 0);
        let milliseconds = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        // SAFETY: the pipe is open, and this is its only request. The last call waits until that has ended, so `bytes`
        // and `request` outlive it.
        let result = unsafe {
            match check(WriteFile(pipe, bytes.as_ptr(), bytes.len() as u32, null_mut(), &raw mut request)) {
                Err(error) if !is_any(&error, &[ERROR_IO_PENDING]) => return Err(error),
                _ => {}
            }
            if GetOverlappedResultEx(pipe, &raw const request, &raw mut count, milliseconds, 0) == 0 {
                CancelIoEx(pipe, &raw const request);
            }
            check(GetOverlappedResult(pipe, &raw const request, &raw mut count, 1))
        };
        match result {
            Err(error) if is_any(&error, &[ERROR_OPERATION_ABORTED]) => Err(ErrorKind::TimedOut.into()),
            result => result.map(|()| count as usize),
        }
    }
}
