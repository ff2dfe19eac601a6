//! Pictures, video and sound as data: frames, codecs and containers. Nothing here knows about lenses or CUDA.

mod access_unit;
pub mod audio;
pub mod codec;
pub mod frame;
pub mod grey;
pub mod h264;
pub mod jpeg;
pub mod packet;
pub mod picture;
pub mod piped;
pub mod pixel_aspect;
pub mod video;
