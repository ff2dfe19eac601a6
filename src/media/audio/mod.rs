//! Sound, which passes from the input to the outputs without being decoded.
//!
//! The source publishes packets on an `AudioBus`, and each output takes them from a queue of its own. For a container
//! that cannot hold G.711, the bus has a child program convert it to AAC.

mod bus;
mod converter;
mod format;
pub mod rtp;
mod setting;

pub use bus::{AudioBus, AudioCodecs, AudioQueue};
pub use format::{AacConfig, AudioCodec, AudioFormat, AudioPacket, without_adts_header};
pub use setting::AudioSetting;
