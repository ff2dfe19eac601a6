//! The command line of each encoder program. Each reads NV12 on its standard input, and writes FLV to `DATA_FD`.

use std::sync::atomic::{AtomicBool, Ordering};

use super::kind::EncoderKind;
use super::settings::{H264Settings, default_bitrate};
use crate::base::error::{Error, Result};
use crate::media::frame::{Colour, Size};
use crate::media::picture::Encoding;
use crate::os::child::{DATA_FD, FFMPEG, GST_LAUNCH, Program};

/// The Jetson's encoder has failed its trial with the options that older releases of NVIDIA's plugin lack.
pub static HAS_OLD_JETSON_PLUGIN: AtomicBool = AtomicBool::new(false);

/// Returns the program to run, and its arguments.
pub fn command(kind: EncoderKind, settings: &H264Settings, size: Size, fps: f64) -> Result<(Program, Vec<String>)> {
    let (Size { width, height }, luma) = (size, size.pixels());
    // The encoders use the rate only to share out the bits, and some refuse an odd one.
    let rate = fps.round().clamp(1.0, 240.0);
    let bits = settings.bitrate.map_or(default_bitrate(size, fps), |bits| f64::from(bits) * rate / fps);
    let kilobits = (bits / 1e3).clamp(10.0, 5e5) as u32;
    let gop = (settings.keyframe_interval.as_secs_f64() * fps).round().clamp(1.0, 1e4);
    let (matrix, colorimetry) =
        if Encoding::Nv12.layout(size).colour == Colour::VIDEO { ("smpte170m", "bt601") } else { ("bt709", "bt709") };
    let codec = match kind {
        EncoderKind::Cuda => return Err(Error::failed(format!("{kind} needs the cuda backend"))),
        EncoderKind::X264 => "libx264 -preset veryfast -tune zerolatency -sc_threshold 0".to_owned(),
        EncoderKind::Nvenc => "h264_nvenc -delay 0 -zerolatency 1 -forced-idr 1".to_owned(),
        EncoderKind::Jetson => {
            // Without these options, players may hold 16 frames back in case they are reordered. The VUI also states the
            // colorimetry, so nvvidconv's label, which is always BT.601, is corrected first.
            let (label, low_delay) = if HAS_OLD_JETSON_PLUGIN.load(Ordering::Relaxed) {
                (String::new(), "")
            } else {
                (format!("capssetter caps=video/x-raw,colorimetry={colorimetry} !"), "poc-type=2 insert-vui=true")
            };
            format!(
                "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! {label} nvv4l2h264enc bitrate={} control-rate=1 \
                 profile=4 iframeinterval={gop} idrinterval={gop} insert-sps-pps=true maxperf-enable=true {low_delay}",
                kilobits * 1000
            )
        }
        // The colorimetry is stated because GStreamer 1.14 would guess BT.2020 from 2160 rows up.
        EncoderKind::GstreamerX264 => format!(
            "capssetter caps=video/x-raw,colorimetry={colorimetry} ! \
                 x264enc speed-preset=veryfast tune=zerolatency bframes=0 bitrate={kilobits} key-int-max={gop} option-string=scenecut=0"
        ),
    };
    let program = if matches!(kind, EncoderKind::Nvenc | EncoderKind::X264) { FFMPEG } else { GST_LAUNCH };
    let line = if program == FFMPEG {
        // Old versions of ffmpeg take the colour tags from the output's options, and new ones from the input's frames.
        let colour = format!(
            "-color_range tv -colorspace {matrix} -color_primaries bt709 -color_trc bt709 -chroma_sample_location center"
        );
        format!(
            "-hide_banner -loglevel warning -nostdin -probesize 32 -analyzeduration 0 -f rawvideo -pixel_format nv12 \
             -video_size {width}x{height} -framerate {rate} {colour} -i pipe:0 -c:v {codec} -bf 0 -g {gop} \
             -b:v {kilobits}k -maxrate {kilobits}k -bufsize {kilobits}k {colour} \
             -f flv -flvflags no_duration_filesize -flush_packets 1 pipe:{DATA_FD}"
        )
    } else {
        let frame = luma * 3 / 2;
        let unpadded = format!("plane-strides=<{width},{width}> plane-offsets=<0,{luma}> frame-size={frame}");
        format!(
            "-q --no-fault fdsrc fd=0 blocksize={} ! rawvideoparse format=nv12 width={width} height={height} framerate={rate}/1 {} ! \
                 {codec} ! h264parse ! video/x-h264,stream-format=avc,alignment=au ! flvmux streamable=true ! \
                 fdsink fd={DATA_FD} sync=false",
            frame.min(1 << 20),
            if width % 4 == 0 { "" } else { &unpadded }
        )
    };
    Ok((program, line.split_whitespace().map(str::to_owned).collect()))
}
