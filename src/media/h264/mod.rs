//! The H.264 that warpline writes: the containers that carry it with its sound, and the encoder child programs.

pub mod chunks;
pub mod encoder;
pub mod flv;
pub mod mp4;
mod mp4_header;
pub mod rtp;
pub mod ts;

use std::time::Duration;

pub use super::access_unit::{AccessUnit, AccessUnitPool, FrameMeta};

/// Every container counts time in this many ticks a second.
const CLOCK: u32 = 90_000;

fn ticks(time: Duration) -> u64 {
    ((time.as_nanos() * u128::from(CLOCK) + 500_000_000) / 1_000_000_000) as u64
}

// These are the NAL unit types that the containers need to tell apart (H.264, table 7-1).
pub const IDR: u8 = 5;
pub const SPS: u8 = 7;
pub const PPS: u8 = 8;
pub const DELIMITER: u8 = 9;

pub fn nal_type(nal: &[u8]) -> u8 {
    nal.first().map_or(0, |header| header & 0x1f)
}
