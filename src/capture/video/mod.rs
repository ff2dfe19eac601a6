//! Compressed video as an input: files, network cameras, and whatever GStreamer can deliver.
//!
//! ```text
//! reader -> feeder -> decoder -> source
//! ```
//! 1. One of the `readers` gives timed packets: our own for RTSP, MP4 and raw streams, or a child program's.
//! 2. The `feeder` thread gives each its time, passes sound to the outputs, and lets through only those pictures that
//!    can be decoded whole.
//! 3. The decoder is the GPU's or a `child` program. For codecs other than H.264 and H.265, one child reads and decodes.
//! 4. The `source` gives each frame its packet's time, and falls back along the `plan` when a reader or a decoder
//!    proves unable.

mod child;
mod clock;
mod demuxer;
#[cfg(any(test, fuzzing))]
pub mod dry_run;
mod feeder;
mod gate;
mod keys;
mod media_spec;
mod pending;
mod plan;
mod readers;
mod side_by_side;
mod source;

use std::sync::Arc;

use log::Level;

pub use child::gstreamer::split_pipeline;
pub use keys::{DecoderSetting, VideoKeys};
pub use media_spec::MediaSpec;
pub use plan::VideoPlan;
pub use source::VideoSource;

use self::keys::TrackChoice;
use self::side_by_side::SideBySide;
use super::first_frame::first_frame_of;
use super::{OpenOptions, Source};
use crate::base::error::Result;
use crate::media::frame::Frame;

/// A frame whose longer side is this many times its shorter one has room for two image circles.
const MIN_SHAPE_OF_TWO_LENSES: f64 = 1.5;

/// Opens an input that ends. `name` is how messages call it.
pub fn open_finite(media: MediaSpec, name: String, keys: VideoKeys, options: &OpenOptions) -> Result<Box<dyn Source>> {
    let open = |track, options: &OpenOptions| {
        let plan = VideoPlan::new(media.clone(), name.clone(), VideoKeys { track, ..keys }, false, options);
        plan.and_then(|plan| VideoSource::finite(Arc::new(plan))).map_err(|error| error.about(&name))
    };
    let may_join = keys.track == TrackChoice::Unset && options.wants_two_lenses && media.is_file();
    if may_join && has_a_lens_in_each_track(&open, options) {
        let level = if options.is_quiet { Level::Debug } else { Level::Info };
        log::log!(
            level,
            "{name}: each of its first two video tracks is one lens, so they are joined as with track=both"
        );
    } else if keys.track != TrackChoice::Both {
        return Ok(Box::new(open(keys.track, options)?));
    }
    let left = open(TrackChoice::One(0), options)?;
    let right = open(TrackChoice::One(1), &OpenOptions { sound: None, ..options.clone() })?;
    Ok(Box::new(SideBySide::new([left, right], options.gpu_decoders.clone())))
}

/// Returns whether a file has a second video track, and its first is too nearly square to hold two lenses itself.
fn has_a_lens_in_each_track(
    open: &dyn Fn(TrackChoice, &OpenOptions) -> Result<VideoSource>,
    options: &OpenOptions,
) -> bool {
    let options = OpenOptions { is_quiet: true, gpu_decoders: options.gpu_decoders.clone(), ..OpenOptions::default() };
    let holds_two = |frame: Frame| {
        let shape = f64::from(frame.layout.size.width) * frame.pixel_aspect / f64::from(frame.layout.size.height);
        shape.max(shape.recip()) >= MIN_SHAPE_OF_TWO_LENSES
    };
    let first_frame = || first_frame_of(Box::new(open(TrackChoice::One(0), &options)?));
    open(TrackChoice::One(1), &options).is_ok() && !first_frame().is_ok_and(holds_two)
}
