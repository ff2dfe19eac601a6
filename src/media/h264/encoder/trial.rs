//! Finds out whether an encoder works, by encoding two pictures with it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::child::ChildEncoder;
use super::command::HAS_OLD_JETSON_PLUGIN;
use super::kind::EncoderKind;
use super::settings::H264Settings;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::media::codec::{AccessUnitHandler, BatchHint, Encoder, EncoderFactory, StreamSpec};
use crate::media::frame::Size;
use crate::media::h264::{FrameMeta, IDR, nal_type};
use crate::media::picture::{Encoding, Picture};

/// Hardware encoders refuse pictures that are much smaller than this.
const CHILD_SIZE: Size = Size::new(320, 240);
const GPU_SIZE: Size = Size::new(48, 32);
const FPS: u32 = 30;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Runs `trial` unless its result is known. A success is kept for ever. A failure is kept for twenty times as long as
/// the trial took, so that an encoder that hangs is rarely waited for.
pub fn cached(kind: EncoderKind, trial: impl FnOnce() -> Result<()>) -> Result<()> {
    static TRIALS: Mutex<Vec<(EncoderKind, Result<()>, Instant)>> = Mutex::new(Vec::new());
    let (mut trials, start) = (lock(&TRIALS), Instant::now());
    trials.retain(|(_, result, until)| result.is_ok() || start < *until);
    if let Some((_, result, _)) = trials.iter().find(|(tried, ..)| *tried == kind) {
        return result.clone();
    }
    let result = trial();
    trials.push((kind, result.clone(), start + 20 * start.elapsed()));
    result
}

pub fn try_child_encoder(kind: EncoderKind) -> Result<()> {
    let settings = H264Settings::default();
    let try_once = || {
        run(CHILD_SIZE, |handler| Ok(Box::new(ChildEncoder::start(kind, &settings, CHILD_SIZE, FPS.into(), handler)?)))
    };
    if kind != EncoderKind::Jetson {
        return try_once();
    }
    HAS_OLD_JETSON_PLUGIN.store(false, Ordering::Relaxed);
    try_once().or_else(|error| {
        HAS_OLD_JETSON_PLUGIN.store(true, Ordering::Relaxed);
        try_once().inspect(|()| {
            log::warn!("{kind} works only without poc-type and insert-vui, so players may add delay: {error}")
        })
    })
}

pub fn try_gpu_encoder(factory: &dyn EncoderFactory) -> Result<()> {
    let stream = StreamSpec { view: "trial", size: GPU_SIZE, fps: FPS.into(), bitrate: None };
    run(GPU_SIZE, |handler| factory.start(stream, handler))
}

fn run(size: Size, start: impl FnOnce(AccessUnitHandler) -> Result<Box<dyn Encoder>>) -> Result<()> {
    let (sender, units) = crossbeam_channel::unbounded();
    let mut encoder = start(Box::new(move |unit| _ = sender.send(unit.clone())))?;
    let len = Encoding::Nv12.layout(size).byte_len();
    let grey = Arc::new(Picture::new(size, Encoding::Nv12, vec![128; len].into(), len));
    for time in [Duration::ZERO, Duration::from_secs(1) / FPS] {
        let meta = FrameMeta::generated(time, size, FPS.into());
        encoder.encode(&grey, meta, BatchHint::ALONE, TIMEOUT)?;
    }
    encoder.finish(TIMEOUT)?;
    let starts_well = units.try_recv().is_ok_and(|first| first.nals.iter().any(|nal| nal_type(nal) == IDR));
    if starts_well { Ok(()) } else { Err(Error::failed("its stream does not begin with a keyframe")) }
}
