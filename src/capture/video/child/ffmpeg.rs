//! Builds the command lines of ffmpeg children that read or decode video. Each writes NUT to `DATA_FD`.

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use crate::base::url::Secrets;
use crate::capture::video::media_spec::MediaSpec;
use crate::media::video::VideoCodec;
use crate::os::IS_WINDOWS;
use crate::os::child::{Child, DATA_FD, FFMPEG};

/// Only the verbose log states the position of the chroma samples.
const COMMON: &str = "-nostdin -hide_banner -nostats -loglevel level+verbose";
/// Without sync points, ffmpeg keeps no index, which would grow for as long as a camera runs.
const TO_NUT: &str = "-f nut -syncpoints none -write_index 0 -strict experimental -flush_packets 1";
/// Windows has no path for stdin. The `fd` protocol can seek in it too, but needs ffmpeg 6.
const FROM_STDIN: &str =
    if IS_WINDOWS { "-protocol_whitelist fd -i fd:" } else { "-protocol_whitelist file -i file:/dev/stdin" };
/// A filter that allows the pixel formats which we read. ffmpeg picks the closest one, so most video is not converted.
const FORMAT_FILTER: &str = "format=yuv420p|yuvj420p|yuv422p|yuvj422p|yuv444p|yuvj444p";
/// The protocols that a URL may use. `file` is left out, so that a server's playlist cannot read local files.
const NETWORK_PROTOCOLS: &str = "pipe,tcp,udp,tls,rtp,srtp,http,https,httpproxy,crypto,rtmp,rtmps";

/// What a reading child does with the input's sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SoundHandling {
    Ignore,
    Copy,
    ConvertToAac,
}

#[derive(Clone, Copy)]
pub struct FfmpegTask {
    pub decodes: bool,
    pub track: usize,
    pub sound: SoundHandling,
    pub applies_rotation: bool,
    pub is_udp: bool,
    /// An RTSP camera's sound is set up, even if it is not wanted.
    pub sets_up_sound: bool,
}

/// Returns whether the installed ffmpeg is older than 5.1, which renamed an option and let playlists carry options.
fn is_old() -> bool {
    static IS_OLD: LazyLock<bool> = LazyLock::new(|| {
        let arguments = ["-hide_banner", "-fps_mode", "passthrough"].map(str::to_owned);
        let refusal = Box::new(|line: &str| line.contains("Unrecognized option").then(|| line.to_owned()));
        Child::spawn(FFMPEG, &arguments, Stdio::null(), refusal).is_ok_and(|(mut child, _)| {
            child.wait(Duration::from_secs(10));
            !child.log().recent_messages().is_empty()
        })
    });
    *IS_OLD
}

/// Returns the options that make ffmpeg write every decoded frame once, raw, with its time in microseconds.
fn to_frames() -> String {
    let timing = if is_old() { "-vsync" } else { "-fps_mode" };
    format!("{timing} passthrough -enc_time_base:v 1:1000000 -vf {FORMAT_FILTER} -c:v rawvideo -threads 1")
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Returns the arguments of a child that decodes our packets, which it reads as IVF on its stdin.
pub fn decoder_arguments(codec: VideoCodec, is_low_latency: bool) -> Vec<String> {
    let codec = if codec == VideoCodec::H264 { "h264" } else { "hevc" };
    // Each of ffmpeg's frame threads would hold a frame back.
    let threads = if is_low_latency { "-thread_type slice" } else { "" };
    // `-debug_ts` logs each frame, which shows which one a complaint of damage is about. Without `unaligned`, ffmpeg
    // crops the left edge only in steps of 32 pixels.
    words(&format!(
        "{COMMON} -debug_ts -copyts -probesize 32 -analyzeduration 0 -fpsprobesize 0 -flags +unaligned {threads} \
         -noautorotate -f ivf -c:v {codec} -i pipe:0 {} {TO_NUT} pipe:{DATA_FD}",
        to_frames()
    ))
}

/// Returns the arguments of a child that reads an input itself, and a script to write to its stdin if one is needed.
///
/// A file is passed as stdin, so that ffmpeg cannot take its name for a protocol or a pattern.
pub fn reader_arguments(media: &MediaSpec, task: FfmpegTask) -> (Vec<String>, Option<String>) {
    let (mut line, mut script) = (format!("{COMMON} -flags +unaligned"), None);
    line += if task.applies_rotation { "" } else { " -noautorotate" };
    if let MediaSpec::Url(url) = media {
        let (address, mut options) = (url.exposed(), vec![("analyzeduration", "1000000")]);
        if url.is_rtsp() {
            let media_types = if task.sets_up_sound { "video+audio" } else { "video" };
            options.extend([
                ("rtsp_transport", if task.is_udp { "udp" } else { "tcp" }),
                ("allowed_media_types", media_types),
            ]);
            // Each of ffmpeg's frame threads adds one frame of latency, so a live stream gets only two.
            line += " -threads 2";
        }
        line += &format!(" -protocol_whitelist {NETWORK_PROTOCOLS}");
        if Secrets::of(&address).is_empty() || is_old() {
            line.extend(options.iter().map(|(key, value)| format!(" -{key} {value}")));
            line += &format!(" -i {address}");
        } else {
            // Every user of the machine can read a command line, so a URL with a password goes to stdin as a playlist
            // with one entry.
            let options: String = options.iter().map(|(key, value)| format!("option {key} {value}\n")).collect();
            script = Some(format!("ffconcat version 1.0\nfile '{address}'\n{options}"));
            line += " -analyzeduration 1 -f concat -safe 0 -i pipe:0";
        }
    } else {
        // AVI stores no presentation times, and NUT needs them. In TS, ffmpeg would close any pause of over 10 s.
        line += &format!(" -fflags +genpts -dts_delta_threshold 3600 {FROM_STDIN}");
    }
    // `-copyinkf` passes on the pictures before the first keyframe, which an intra refresh needs.
    let video = if task.decodes { to_frames() } else { "-c:v copy -copyinkf:v".to_owned() };
    let sound = match task.sound {
        SoundHandling::Ignore => "",
        SoundHandling::Copy => "-map 0:a:0? -c:a copy",
        // The header of AAC in TS can name only the standard layouts of channels.
        SoundHandling::ConvertToAac => "-map 0:a:0? -c:a aac -af aformat=channel_layouts=mono|stereo|5.1|7.1",
    };
    // A camera's pictures must not wait for sound that may never come.
    let interleaving = if media.is_file() { "" } else { "-max_interleave_delta 1" };
    line += &format!(" -map 0:V:{} {video} {sound} {interleaving} {TO_NUT} pipe:{DATA_FD}", task.track);
    (words(&line), script)
}
