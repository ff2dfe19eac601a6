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

pub use child::gstreamer::split_pipeline;
pub use keys::{DecoderSetting, VideoKeys};
pub use media_spec::MediaSpec;
pub use plan::VideoPlan;
pub use source::VideoSource;

use self::keys::TrackChoice;
use self::side_by_side::SideBySide;
use super::{OpenOptions, Source};
use crate::base::error::Result;

/// Opens an input that ends. `name` is how messages call it.
pub fn open_finite(media: MediaSpec, name: String, keys: VideoKeys, options: &OpenOptions) -> Result<Box<dyn Source>> {
    let open = |keys, options: &OpenOptions| {
        let plan = VideoPlan::new(media.clone(), name.clone(), keys, false, options);
        plan.and_then(|plan| VideoSource::finite(Arc::new(plan))).map_err(|error| error.about(&name))
    };
    if keys.track != TrackChoice::Both {
        return Ok(Box::new(open(keys, options)?));
    }
    let left = open(VideoKeys { track: TrackChoice::One(0), ..keys }, options)?;
    let right =
        open(VideoKeys { track: TrackChoice::One(1), ..keys }, &OpenOptions { sound: None, ..options.clone() })?;
    Ok(Box::new(SideBySide::new([left, right], options.gpu_decoders.clone())))
}
