//! H.264 and H.265 as an input brings them: NAL units, what their headers say, and RTP's payload formats.
//!
//! Nothing here decodes pixels. It finds out what a decoder needs to be told, and where decoding can start.

mod assembler;
mod format;
mod h264_sps;
mod h265_sps;
mod nal;
mod parser;
mod rbsp;
pub mod rtp;
pub mod rtp_jpeg;

pub use assembler::PictureAssembler;
pub use format::{HDR_WARNING, VideoFormat, colour_of_codes};
pub use nal::{NalFraming, START_CODE, VideoCodec, nal_units, push_nal};
pub use parser::{ParseError, PictureHeader, PictureParser};
