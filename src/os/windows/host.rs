//! Names this machine on Windows, and finds its system folder.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;

use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW, GetSystemDirectoryW};

use super::status::check;

const MAX_LEN: usize = 260;

/// This asks for the name in DNS, since `COMPUTERNAME` is cut to 15 letters.
pub fn name() -> Option<String> {
    let (mut name, mut len) = ([0; MAX_LEN], MAX_LEN as u32);
    // SAFETY: the call writes at most `len` units, and then their number.
    check(unsafe { GetComputerNameExW(ComputerNameDnsHostname, name.as_mut_ptr(), &raw mut len) }).ok()?;
    String::from_utf16(name.get(..len as usize)?).ok()
}

/// Returns System32, where NVIDIA's driver puts its libraries.
pub fn library_folders() -> Vec<PathBuf> {
    let mut name = [0; MAX_LEN];
    // SAFETY: the call writes at most `MAX_LEN` units.
    let len = unsafe { GetSystemDirectoryW(name.as_mut_ptr(), MAX_LEN as u32) };
    name.get(..len as usize)
        .filter(|name| !name.is_empty())
        .map(|name| OsString::from_wide(name).into())
        .into_iter()
        .collect()
}
