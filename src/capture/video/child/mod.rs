//! The ffmpeg and GStreamer children that read or decode video: their command lines, their logs and their frames.

mod decoder;
pub mod ffmpeg;
pub mod ffmpeg_log;
pub mod frames;
pub mod gstreamer;
mod process;

pub use decoder::ChildDecoder;
pub use process::{ChildOutput, ChildProcess};
