//! A buffer in device memory that is allocated again whenever a larger one is needed.

use std::sync::Arc;

use super::driver::{Device, DeviceMemory};
use crate::base::error::Result;

#[derive(Default)]
pub struct GrowingBuffer(pub Option<DeviceMemory>);

impl GrowingBuffer {
    pub fn at_least(&mut self, device: &Arc<Device>, len: usize, purpose: &str) -> Result<&mut DeviceMemory> {
        let memory = match self.0.take().filter(|memory| memory.len() >= len) {
            Some(memory) => memory,
            None => DeviceMemory::new(device, len, purpose)?,
        };
        Ok(self.0.insert(memory))
    }
}
