//! Stage 2: turns compressed packets into frames. Raw frames pass straight through.
//!
//! `queue` keeps the frames in order, `workers` runs any `media::codec::Decoder` on several threads, and `jpeg` is
//! the decoder for MJPEG. The JPEG algorithms themselves are in `media/jpeg/decode` for the CPU, and in
//! `backend/gpu/decode` for the GPU. H.264 and H.265 are decoded inside their source, in `capture/video`, and
//! arrive here as frames.

mod decoder_choice;
mod jpeg;
mod queue;
mod workers;

pub use jpeg::jpeg_decoders;
pub use queue::{DecodeQueue, ReadyFrame};
pub use workers::DecodeWorkers;
