//! Chooses the H.264 encoder, and runs those that are a supervised child program: ffmpeg or GStreamer. A child only
//! encodes, and the timestamps stay in this process. Our own encoder is part of the CUDA backend.

mod candidates;
mod child;
mod choice;
mod command;
mod kind;
mod settings;
mod trial;

pub use candidates::check;
pub use choice::{EncoderChoice, choose};
pub use kind::{EncoderKind, check_any_size};
pub use settings::{H264Settings, bitrate, default_bitrate, is_similar_rate, keyframe_interval};
pub use trial::try_gpu_encoder;
