//! The GPU side of `warpline::arrays`: maps, reductions, scans, histograms and sorts of arrays in device memory.

mod engine;
mod job;
#[cfg(test)]
mod loop_tests;
mod map;
mod pool;
#[cfg(test)]
mod tests;

pub use engine::{ArrayEngine, DeviceArray};
