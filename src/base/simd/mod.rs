//! Vector instructions: which ones this machine has, and the one way to run code that is compiled for them.
//!
//! Hot code is written once, generic over `Simd`, and handed to `Level::run` as a `Task`. Plain loops that the
//! compiler can vectorise by itself go to `Level::vectorised` as a closure. `shorts` and `floats` list the
//! operations, and `avx2`, `neon` and `portable` implement them. No other module uses intrinsics.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod floats;
mod level;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod prefetch;
mod shorts;
mod task;
#[cfg(test)]
mod tests;

pub use level::Level;
#[cfg(test)]
pub use portable::Portable;
pub use prefetch::{prefetch, prefetch_to_l2};
pub use shorts::{LANES, MIX_BITS};
pub use task::{Simd, Task};
