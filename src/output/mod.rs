//! Sinks, which write finished views to files, pipes and servers. They know nothing of CUDA or of the pipeline.
//!
//! To add an output, implement `Sink` (for pictures) or `VideoSink` (for H.264) from `sink.rs` in a file of its own,
//! name its format in `target.rs`, and open it in `Output::open` in `spec.rs`. The pipeline then gives it a thread, a
//! queue and a count of its losses.

mod file;
mod file_writer;
mod hash;
mod paths;
mod pictures;
mod plan;
mod png_stream;
mod recording;
mod rtsp;
mod sink;
mod spec;
mod storage;
mod stream;
mod target;
mod temp_file;
mod template;
#[cfg(test)]
mod tests;

pub use plan::plan;
pub use png_stream::write_png;
pub use rtsp::{Publication, alarms};
pub use sink::{Sink, VideoSink};
pub use spec::{DEFAULT_MOTION, Opened, Output};
pub use storage::{DiskHealth, DiskStats, Run};
pub use stream::y4m_header;

pub use crate::media::picture::FrameInfo;
