//! Windows has no V4L2, so opening a node fails, and nothing else here can be reached.
#![allow(unsafe_code)]

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

pub fn is_video_node(_: &Metadata) -> bool {
    false
}

pub enum VideoNode {}

impl VideoNode {
    pub fn open(_: &Path) -> io::Result<Self> {
        Err(io::Error::new(ErrorKind::Unsupported, "V4L2 works only on Linux"))
    }

    pub fn index(&self) -> Option<u32> {
        match *self {}
    }

    /// # Safety
    /// The conditions are those of the Unix twin.
    pub unsafe fn ioctl<T>(&self, _request: u32, _argument: &mut T) -> io::Result<()> {
        match *self {}
    }

    pub fn poll(&self, _timeout: Duration) -> io::Result<Option<bool>> {
        match *self {}
    }

    pub fn close(self) -> bool {
        match self {}
    }

    pub fn map(&self, _offset: u64, _len: usize) -> io::Result<MappedPlane> {
        match *self {}
    }
}

pub enum MappedPlane {}

impl MappedPlane {
    /// # Safety
    /// The conditions are those of the Unix twin.
    pub unsafe fn bytes(&self) -> &[u8] {
        match *self {}
    }
}
