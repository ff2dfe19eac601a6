//! The readers of files and servers. Each implements `Demuxer`.
//!
//! To add one, give it a `ReaderKind` and a place in the list in `plan.rs`, and open it here.

mod annex_b;
mod ffmpeg;
mod gstreamer;
mod mp4;
mod rtsp;

use std::fs::File;

use self::annex_b::AnnexBReader;
use self::ffmpeg::FfmpegReader;
use self::gstreamer::GstreamerReader;
use self::mp4::Mp4Reader;
use self::rtsp::RtspReader;
use super::demuxer::{Demuxer, ReadResult, ReaderContext};
use super::media_spec::MediaSpec;
use super::plan::{ChildKind, ReaderKind};
use crate::base::error::Error;
use crate::capture::feed::unreadable;

/// Opens the input, and returns once its properties are known.
pub fn open(kind: ReaderKind, context: &ReaderContext) -> ReadResult<Box<dyn Demuxer>> {
    let media = &context.plan.media;
    let file = if let MediaSpec::File(path) = media { Some(File::open(path)) } else { None };
    Ok(match (kind, file.transpose().map_err(|error| unreadable("it", &error))?, media) {
        (ReaderKind::Mp4, Some(file), _) => Box::new(Mp4Reader::open(file, &context.plan)?),
        (ReaderKind::AnnexB(codec), Some(file), _) => Box::new(AnnexBReader::open(file, codec, &context.plan)?),
        (ReaderKind::Rtsp, _, MediaSpec::Url(url)) => Box::new(RtspReader::open(url, context)?),
        (ReaderKind::Copying(ChildKind::Ffmpeg), file, _) => Box::new(FfmpegReader::open(file, false, context)?),
        (ReaderKind::Decoding(ChildKind::Ffmpeg), file, _) => Box::new(FfmpegReader::open(file, true, context)?),
        (ReaderKind::Copying(_) | ReaderKind::Decoding(_), file, _) => {
            Box::new(GstreamerReader::open(file, kind, context)?)
        }
        _ => return Err(Error::failed("it has the wrong reader; this is a bug in warpline, please report it").into()),
    })
}
