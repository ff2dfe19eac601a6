//! Decides, from the settings, what a run asks of its input and at what pace it takes the frames.

use std::sync::Arc;

use crate::backend::Backend;
use crate::capture::{ASSUMED_FPS, OpenOptions, SourceInfo};
use crate::media::audio::{AudioBus, AudioSetting};
use crate::output::Output;
use crate::pipeline::Flow;
use crate::settings::Settings;

/// A job of fewer frames is over before decoding on several engines would pay.
const MIN_FLAT_OUT_FRAMES: u64 = 200;

pub fn options(settings: &Settings, backend: &dyn Backend, sound: &Arc<AudioBus>) -> OpenOptions {
    let Settings { outputs, audio, fps, frames, looped, .. } = settings;
    let can_hold_sound = settings.is_served() || outputs.iter().any(Output::is_h264);
    if *audio == AudioSetting::On && !can_hold_sound {
        log::warn!("audio is on, but no output can hold sound; write .mp4 or .ts, or publish over RTSP");
    }
    let is_paced = fps.is_some() || outputs.is_empty() || outputs.iter().any(Output::is_published);
    OpenOptions {
        looped: *looped,
        sound: can_hold_sound.then(|| (*audio, sound.clone())),
        gpu_decoders: backend.video_decoders(!is_paced && frames.is_none_or(|frames| frames >= MIN_FLAT_OUT_FRAMES)),
        is_quiet: false,
        wants_two_lenses: settings.lens.is_dual(),
        must_start: false,
        may_fork: false,
    }
}

/// Returns whether `--fps` plays a file at another rate than its own.
fn is_retimed(settings: &Settings, info: SourceInfo) -> bool {
    !info.live && settings.fps.is_some_and(|wanted| info.fps.is_none_or(|own| (wanted / own - 1.0).abs() > 1e-5))
}

/// Logs a frame rate that is only assumed, and mutes sound that would no longer fit its frames.
pub fn check_timing(settings: &Settings, info: SourceInfo, sound: &AudioBus) {
    if info.is_raw_stream && info.fps.or(settings.fps).is_none() {
        log::warn!(
            "the input has no timestamps and states no frame rate, so {ASSUMED_FPS} a second is assumed; --fps sets it"
        );
    }
    if is_retimed(settings, info) && sound.mute() {
        log::warn!(
            "--fps changes the file's speed, so its sound is left out; --video-fps lowers the rate and keeps it"
        );
    }
}

/// Decides the pace and the length of the run. A generated input acts as a live camera, unless it is asked to write
/// a set number of frames. A file that is published or only served plays in real time, and a served still repeats.
pub fn flow(settings: &Settings, info: SourceInfo) -> Flow {
    let Settings { fps, frames, looped, exit_after, .. } = *settings;
    let (served, is_retimed) = (settings.is_served(), is_retimed(settings, info));
    let plain = Flow { live: info.live, fps, is_retimed, is_unpaced: false, frames, looped, exit_after, served };
    let real_time = fps.or(info.fps).or(Some(ASSUMED_FPS));
    let is_published = settings.outputs.iter().any(Output::is_published);
    let only_served = settings.outputs.iter().all(Output::is_published);
    if settings.input.is_generated() {
        let takes_the_first = |output: &Output| output.is_single_picture() && output.motion.is_none();
        let one_is_enough = !settings.is_served() && !looped && settings.outputs.iter().all(takes_the_first);
        let frames = frames.or(one_is_enough.then_some(1));
        let fps = if frames.is_none() || only_served || is_published { real_time } else { fps };
        return Flow { live: fps.is_some(), fps, frames, ..plain };
    }
    let repeats = info.still && settings.is_served() && frames.is_none();
    if (only_served || repeats || is_published) && !info.live {
        Flow { fps: real_time, looped: looped || (info.still && (only_served || repeats)), ..plain }
    } else {
        Flow { is_unpaced: info.is_raw_stream && !served, ..plain }
    }
}
