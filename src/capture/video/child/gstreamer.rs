//! Builds the command lines of gst-launch children, and parses their log. It uses nothing newer than GStreamer 1.14.

use crate::base::error::{Error, Result};
use crate::capture::video::media_spec::MediaSpec;
use crate::media::codec::VideoStream;
use crate::media::piped::gdp::Caps;
use crate::media::video::VideoCodec;

/// These elements copy frames from NVIDIA's hardware buffers (NVMM) to ordinary memory. They ask for I420 because, at
/// some widths, nvvidconv's NV12 has other strides than GStreamer expects.
const FROM_NVMM: &str = "! nvvidconv ! video/x-raw,format=I420";
/// GDP carries the caps and the timestamps along with the frames.
const TO_FRAMES: &str = "! videoconvert ! video/x-raw,format={I420,NV12,GRAY8} ! gdppay ! fdsink fd=3";
/// The software decoder for each other codec that a Jetson's hardware also takes. There, decodebin would always choose
/// the hardware, whose frames only nvvidconv can read.
const SOFTWARE_DECODERS: [(&str, Option<&str>, &str); 7] = [
    ("video/x-h264", None, "avdec_h264"),
    ("video/x-h265", None, "avdec_h265"),
    ("image/jpeg", None, "jpegdec"),
    ("video/x-vp8", None, "vp8dec"),
    ("video/x-vp9", None, "vp9dec"),
    ("video/mpeg", Some("2"), "avdec_mpeg2video"),
    ("video/mpeg", Some("4"), "avdec_mpeg4"),
];
/// The error for a missing plug-in.
const NO_DECODER: &str = "it holds no video in a format that this decoder takes";
/// Each Debian package, with the name prefixes of its elements, for advice on what to install.
const PACKAGES: [(&str, &[&str]); 5] = [
    ("nvidia-l4t-gstreamer, which only a Jetson has", &["nv"]),
    (
        "gstreamer1.0-plugins-base",
        &["decodebin", "parsebin", "uridecodebin", "videoconvert", "videoscale", "videorate", "videotestsrc", "tcp"],
    ),
    (
        "gstreamer1.0-plugins-good",
        &["rtsp", "rtp", "soup", "videoflip", "v4l2", "udp", "jpegdec", "qtdemux", "matroska", "multi", "vp"],
    ),
    ("gstreamer1.0-plugins-bad", &["gdp", "rtmp", "h264parse", "h265parse", "jpegparse", "tsdemux", "srt", "bayer"]),
    ("gstreamer1.0-libav", &["avdec_"]),
];

/// Splits a pipeline into gst-launch's arguments as a shell would, but expands nothing.
pub fn split_pipeline(pipeline: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = pipeline.chars().chain([' ']);
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => match characters.next() {
                Some('\n') | None => {}
                Some(next) => word.extend(['\\', next]),
            },
            // Double quotes around a property's value are GStreamer's own syntax, so they are kept.
            ('"' | '\'', None) => {
                let is_kept = character == '"' && !word.is_empty();
                word.extend(is_kept.then_some('"'));
                quote = Some((character, is_kept));
            }
            (_, Some((mark, is_kept))) if character == mark => {
                word.extend(is_kept.then_some('"'));
                quote = None;
            }
            (_, None) if character.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    // Pipelines written for OpenCV end in a sink that ours replaces.
    if let Some(at) = words.iter().rposition(|word| word == "!")
        && words.get(at + 1).is_none_or(|last| last == "appsink")
    {
        words.truncate(at);
    }
    if quote.is_some() {
        return Err(Error::invalid("a quote in the pipeline is not closed"));
    }
    if words.first().is_none_or(|first| first.starts_with("gst-launch"))
        || words.iter().any(|word| word.starts_with('-'))
    {
        return Err(Error::invalid("give only the elements, with no program, option or sink, as in gst:videotestsrc"));
    }
    Ok(words)
}

/// What a child does with the video that it reads.
#[derive(Clone, Copy)]
pub enum GstreamerTask {
    /// It passes the compressed pictures on.
    Copy,
    DecodeOnJetson,
    /// It decodes with this element, or else with the one that decodebin chooses.
    DecodeInSoftware(Option<&'static str>),
}

/// The details of an input that its spec does not give.
#[derive(Clone, Copy)]
pub struct GstreamerInput {
    pub is_live: bool,
    pub is_udp: bool,
    /// The server answers with a multipart body, as MJPEG cameras do.
    pub is_multipart: bool,
    pub applies_rotation: bool,
}

/// Returns the software decoder that must be named for a stream, if there is one.
pub fn software_decoder(caps: &Caps) -> Option<&'static str> {
    let is_it =
        |(name, version, _): &&(&str, _, _)| *name == caps.media_type() && *version == caps.field("mpegversion");
    SOFTWARE_DECODERS.iter().find(is_it).map(|(_, _, element)| *element)
}

/// Returns the arguments of a child that reads our packets as GDP on its stdin, and writes frames to descriptor 3.
pub fn decoder_arguments(stream: &VideoStream, is_jetson: bool) -> Vec<String> {
    let name = if stream.format.codec == VideoCodec::H264 { "h264" } else { "h265" };
    let decoder = match (is_jetson, stream.is_low_latency) {
        // Left to itself, the hardware holds back as many frames as the stream's level allows. NVIDIA's
        // v4l2_nv_extensions.h says that the option against this works only with a single reference frame.
        (true, true) if stream.format.reorder_depth == Some(0) && stream.format.has_single_reference => {
            format!("nvv4l2decoder disable-dpb=true {FROM_NVMM}")
        }
        (true, _) => format!("nvv4l2decoder {FROM_NVMM}"),
        // Each further thread would hold a frame back.
        (false, true) => format!("avdec_{name} max-threads=1"),
        (false, false) => format!("avdec_{name}"),
    };
    with_options([], &format!("fdsrc fd=0 blocksize=65536 ! gdpdepay ! {name}parse ! {decoder} {TO_FRAMES} sync=false"))
}

fn with_options(first_words: impl IntoIterator<Item = String>, line: &str) -> Vec<String> {
    // Without `--no-fault`, gst-launch spins for ever after a crash.
    let options = ["-q", "--no-fault"].map(str::to_owned);
    options.into_iter().chain(first_words).chain(line.split_whitespace().map(str::to_owned)).collect()
}

/// Returns the arguments of a child that reads an input itself, and writes GDP to descriptor 3.
///
/// A file is passed as stdin, so that GStreamer never parses its name.
pub fn reader_arguments(media: &MediaSpec, task: GstreamerTask, input: GstreamerInput) -> Vec<String> {
    let (mut own_words, is_jetson) = (Vec::new(), matches!(task, GstreamerTask::DecodeOnJetson));
    // The caps make decodebin fail if it has no video for us. Without them, it hangs on a short audio file, and
    // nvvidconv rejects a software decoder's frames with the same message that an unreachable server causes.
    let decoder = match task {
        GstreamerTask::Copy => {
            let mut types = SOFTWARE_DECODERS.map(|(name, ..)| name).to_vec();
            types.dedup();
            format!("parsebin ! {}", types.join(";"))
        }
        GstreamerTask::DecodeOnJetson => format!("decodebin caps=video/x-raw(memory:NVMM) {FROM_NVMM}"),
        GstreamerTask::DecodeInSoftware(Some(element)) => format!("parsebin ! {element} ! videoconvert"),
        GstreamerTask::DecodeInSoftware(None) => "decodebin caps=video/x-raw(ANY) ! videoconvert".to_owned(),
    };
    let is_copy = matches!(task, GstreamerTask::Copy);
    let turn = if input.applies_rotation && !is_copy { "! videoflip video-direction=auto" } else { "" };
    let source = match media {
        MediaSpec::File(_) => format!("filesrc location=/dev/stdin ! {decoder} {turn}"),
        MediaSpec::Url(url) if url.is_rtsp() => format!(
            "rtspsrc location={} protocols={} latency=200 tls-validation-flags=0 ! application/x-rtp,media=video ! {decoder}",
            url.exposed(),
            if input.is_udp { "udp" } else { "tcp" }
        ),
        MediaSpec::Url(url) if url.scheme.starts_with("rtmp") => {
            format!("rtmpsrc location={} ! {decoder}", url.exposed())
        }
        MediaSpec::Url(url) => {
            // Left to itself, the demuxer waits for ever for a second stream.
            let parts = if input.is_multipart { "do-timestamp=true ! multipartdemux single-stream=true" } else { "" };
            format!("souphttpsrc location={} {parts} ! {decoder} {turn}", url.exposed())
        }
        MediaSpec::Csi { sensor, size, fps, mode } => {
            let mode = mode.map(|mode| format!(" sensor-mode={mode}")).unwrap_or_default();
            let size = size.map(|size| format!(",width={},height={}", size.width, size.height)).unwrap_or_default();
            let rate = match fps {
                Some(fps) if fps.fract() == 0.0 => format!(",framerate={fps}/1"),
                Some(fps) => format!(",framerate={:.0}/1000", fps * 1000.0),
                None => String::new(),
            };
            format!(
                "nvarguscamerasrc sensor-id={sensor}{mode} ! video/x-raw(memory:NVMM),format=NV12{size}{rate} {FROM_NVMM}"
            )
        }
        MediaSpec::Pipeline(words) => {
            own_words.clone_from(words);
            let last = words.rsplit(|word| word == "!").next().unwrap_or_default().join(" ");
            let in_nvmm = last.contains("memory:NVMM")
                || (is_jetson
                    && (last.contains("decodebin") || (last.starts_with("nv") && !last.starts_with("nvvidconv"))));
            if in_nvmm { FROM_NVMM } else { "" }.to_owned()
        }
    };
    // A user's live pipeline may have no pace of its own, so the sink holds it to the clock.
    let sync = input.is_live && matches!(media, MediaSpec::Pipeline(_));
    let sink = if is_copy { "! gdppay ! fdsink fd=3" } else { TO_FRAMES };
    with_options(own_words, &format!("{source} {sink} sync={sync}"))
}

/// Returns whether an error shows a fault of GStreamer's elements rather than of the input. A camera that is only
/// offline must not make us try another way to read it.
pub fn blames_elements(error: &Error) -> bool {
    let symptoms = ["no element", "not-negotiated", "not-linked", NO_DECODER, "nvv4l2", "nvvconv", "SIGSEGV"];
    symptoms.iter().any(|symptom| error.to_string().contains(symptom))
}

/// Returns the error message in a line of gst-launch's log, with a remedy where one is known. Returns `None` for
/// routine output.
pub fn error_in(line: &str) -> Option<String> {
    if let Some((_, rest)) = line.split_once("no element \"") {
        let element = rest.split('"').next().unwrap_or_default();
        let found = PACKAGES.iter().find(|(_, starts)| starts.iter().any(|start| element.starts_with(start)));
        let remedy =
            found.map_or("check its name with gst-inspect-1.0".to_owned(), |(name, _)| format!("install {name}"));
        return Some(format!("GStreamer has no element `{element}`; {remedy}"));
    }
    if line.contains("missing a plug-in") {
        return Some(format!("{NO_DECODER} (decoder=gstreamer takes the most, with gstreamer1.0-libav installed)"));
    }
    if line.starts_with("Error generated") {
        return Some(format!("{line}; check the camera's cable, then restart nvargus-daemon"));
    }
    if line.contains("Frame Rate specified is greater") {
        return Some("the sensor's mode is slower than `fps`, which is 30 unless given; lower it".to_owned());
    }
    let routine_prefixes =
        ["GST_ARGUS", "CONSUMER", "NvMM", "NVMEDIA", "Opening in", "Additional debug", "ERROR: pipeline doesn't"];
    let is_noise = routine_prefixes.iter().any(|start| line.starts_with(start)) || line.ends_with(':');
    (!is_noise).then(|| line.replace("from element /GstPipeline:pipeline0/", ""))
}
