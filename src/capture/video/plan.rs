//! Lists the ways in which an input can be read and decoded on this machine, best first, and keeps what lasts from one
//! connection to the next.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use log::Level;

use super::keys::{DecoderSetting, VideoKeys};
use super::media_spec::MediaSpec;
use crate::base::error::Result;
use crate::base::sync::lock;
use crate::capture::OpenOptions;
use crate::capture::once_logger::OnceLogger;
use crate::media::audio::AudioBus;
use crate::media::codec::GpuVideoDecoders;
use crate::media::video::{START_CODE, VideoCodec, nal_units};
use crate::os::board::Board;
use crate::os::child::{FFMPEG, GST_LAUNCH, Program};
use crate::os::root::Root;

/// The kinds of box with which an MP4 or a MOV file can begin.
const FIRST_BOXES: [&[u8; 4]; 6] = [b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip"];
/// A raw stream is recognised by a parameter set within this many bytes. A dump may begin before a keyframe.
const MAX_SNIFF_BYTES: u64 = 4 << 20;

/// A program that decodes, and the style of its command line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChildKind {
    /// GStreamer with NVIDIA's elements, which use a Jetson's hardware.
    Jetson,
    Gstreamer,
    Ffmpeg,
}

impl ChildKind {
    pub fn program(self) -> Program {
        if self == Self::Ffmpeg { FFMPEG } else { GST_LAUNCH }
    }
}

impl fmt::Display for ChildKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Jetson => "the Jetson's hardware decoder",
            Self::Gstreamer => "GStreamer",
            Self::Ffmpeg => "ffmpeg",
        })
    }
}

/// What decodes H.264 and H.265 packets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecoderKind {
    Nvdec,
    Child(ChildKind),
}

impl DecoderKind {
    pub fn child(self) -> Option<ChildKind> {
        if let Self::Child(child) = self { Some(child) } else { None }
    }
}

impl fmt::Display for DecoderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Child(child) = self { child.fmt(f) } else { f.write_str("NVDEC") }
    }
}

/// What reads the file or talks to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReaderKind {
    Mp4,
    AnnexB(VideoCodec),
    Rtsp,
    /// A child that passes the compressed pictures on.
    Copying(ChildKind),
    /// A child that also decodes them.
    Decoding(ChildKind),
}

impl ReaderKind {
    pub fn child(self) -> Option<ChildKind> {
        if let Self::Copying(child) | Self::Decoding(child) = self { Some(child) } else { None }
    }
}

impl fmt::Display for ReaderKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(child) = self.child() { child.fmt(f) } else { f.write_str("warpline") }
    }
}

/// What earlier attempts have found out about the input.
#[derive(Clone, Copy, Default)]
pub struct InputFindings {
    pub refuses_tcp: bool,
    /// The camera sends nothing until its sound is set up too.
    pub needs_sound_setup: bool,
    pub is_multipart: bool,
    /// The GStreamer element that decodes the input's codec in software.
    pub software_decoder: Option<&'static str>,
    /// The latest time that a picture has been given, after which a new connection's times start.
    pub latest_time: f64,
    /// This many seconds are added to a file's times, for the earlier passes of a loop.
    pub loop_offset: f64,
    /// The length of one pass in seconds, once the file has been read to its end.
    pub loop_period: Option<f64>,
}

pub struct VideoPlan {
    pub media: MediaSpec,
    pub keys: VideoKeys,
    pub is_live: bool,
    pub is_looped: bool,
    /// Where the input's sound goes, if it is to be kept.
    pub sound: Option<Arc<AudioBus>>,
    /// An output could hold sound, but the owner has not asked for this camera's.
    pub may_offer_sound: bool,
    pub gpu_decoders: Option<Arc<dyn GpuVideoDecoders>>,
    /// This is `OpenOptions::may_fork`.
    pub may_fork: bool,
    /// These two lists include programs that are not installed, so that an error can name what is missing.
    pub readers: Vec<ReaderKind>,
    pub decoders: Vec<DecoderKind>,
    pub logger: OnceLogger,
    /// The level at which the choice of reader and decoder is logged.
    pub route_level: Level,
    /// A camera's times count from here.
    pub epoch: Instant,
    pub findings: Mutex<InputFindings>,
}

impl VideoPlan {
    /// Fails if the input needs a program, and no suitable one is installed.
    pub fn new(media: MediaSpec, name: String, keys: VideoKeys, is_live: bool, options: &OpenOptions) -> Result<Self> {
        let plan = Self::unchecked(media, name, keys, is_live, options);
        let has_nvdec = plan.decoders.contains(&DecoderKind::Nvdec);
        let can_do_without =
            plan.readers.iter().any(|reader| reader.child().is_none()) && (has_nvdec || plan.media.is_rtsp());
        let programs: Vec<_> = plan.decoders.iter().filter_map(|decoder| Some(decoder.child()?.program())).collect();
        if !programs.iter().any(|program| program.is_installed()) && !can_do_without {
            return Err(programs[0].missing());
        }
        if keys.decoder == DecoderSetting::Nvdec && !has_nvdec && !options.is_quiet {
            plan.warn("decoder=nvdec needs the cuda backend, so a child program decodes");
        }
        Ok(plan)
    }

    /// Makes the plan whichever programs are installed.
    pub fn unchecked(media: MediaSpec, name: String, keys: VideoKeys, is_live: bool, options: &OpenOptions) -> Self {
        let is_jetson = Board::read(&Root::live()).is_jetson();
        let children = children(&media, keys.decoder, is_jetson);
        let wants_nvdec = keys.decoder == DecoderSetting::Nvdec || (keys.decoder == DecoderSetting::Auto && !is_jetson);
        let nvdec = (wants_nvdec && options.gpu_decoders.is_some()).then_some(DecoderKind::Nvdec);
        let decoders: Vec<_> = nvdec.into_iter().chain(children.iter().copied().map(DecoderKind::Child)).collect();
        let readers = readers(&media, keys, children);
        let logger = OnceLogger { name, ..OnceLogger::default() };
        let (is_camera, sound) = (!media.is_file(), options.sound.as_ref());
        let kept_sound = sound.filter(|(setting, _)| setting.keeps_sound(is_camera)).map(|(_, bus)| bus.clone());
        Self {
            may_offer_sound: kept_sound.is_none() && sound.is_some_and(|(setting, _)| setting.keeps_sound(false)),
            sound: kept_sound,
            media,
            keys,
            is_live,
            is_looped: options.looped && !is_live,
            gpu_decoders: options.gpu_decoders.clone(),
            may_fork: options.may_fork,
            readers,
            decoders,
            logger,
            route_level: if options.is_quiet { Level::Debug } else { Level::Info },
            epoch: Instant::now(),
            findings: Mutex::default(),
        }
    }

    /// Returns whether the input's timestamps come from a camera's clock, which may jump and drift.
    pub fn has_camera_clock(&self) -> bool {
        self.is_live || self.media.is_rtsp()
    }

    /// Returns whether a program is installed and may read the input after our own reader.
    pub fn falls_back_to(&self, program: Program) -> bool {
        let mut later =
            self.readers.iter().skip_while(|reader| reader.child().is_some()).filter_map(|reader| reader.child());
        later.any(|child| child.program() == program) && program.is_installed()
    }

    pub fn note_refusal_of_tcp(&self) {
        lock(&self.findings).refuses_tcp = true;
        self.logger.log(Level::Info, "the camera refuses TCP, so UDP is used".to_owned());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.logger.log(Level::Warn, text.into());
    }

    pub fn warn_of_rotation(&self) {
        self.warn(
            "its rotation tag turns the picture, so a calibration of the unturned frame does not fit; \
             rotate=false ignores the tag",
        );
    }
}

/// Lists the programs that may decode an input, given the user's choice.
fn children(media: &MediaSpec, choice: DecoderSetting, is_jetson: bool) -> &'static [ChildKind] {
    match (media, choice) {
        (MediaSpec::Csi { .. }, _) | (_, DecoderSetting::Jetson) => &[ChildKind::Jetson],
        (MediaSpec::Pipeline(_), _) if is_jetson => &[ChildKind::Jetson],
        (MediaSpec::Pipeline(_), _) | (_, DecoderSetting::Gstreamer) => &[ChildKind::Gstreamer],
        (_, DecoderSetting::Ffmpeg) => &[ChildKind::Ffmpeg],
        _ if is_jetson => &[ChildKind::Jetson, ChildKind::Ffmpeg, ChildKind::Gstreamer],
        _ => &[ChildKind::Ffmpeg, ChildKind::Gstreamer],
    }
}

fn readers(media: &MediaSpec, keys: VideoKeys, children: &[ChildKind]) -> Vec<ReaderKind> {
    // ffmpeg comes first even on a Jetson, because only it passes sound on.
    let copying: &[ChildKind] = match (media, keys.decoder) {
        (MediaSpec::Csi { .. } | MediaSpec::Pipeline(_), _) => &[],
        (_, DecoderSetting::Ffmpeg) => &[ChildKind::Ffmpeg],
        (_, DecoderSetting::Gstreamer) => &[ChildKind::Gstreamer],
        _ => &[ChildKind::Ffmpeg, ChildKind::Gstreamer],
    };
    let mut readers: Vec<_> = copying.iter().copied().map(ReaderKind::Copying).collect();
    match media {
        MediaSpec::File(path) => _ = readers.splice(..0, own_reader_of_file(path)),
        // Our reader cannot put UDP packets back in order, so it is the last resort for them.
        MediaSpec::Url(url) if url.scheme == "rtsp" && keys.is_udp => readers.push(ReaderKind::Rtsp),
        MediaSpec::Url(url) if url.scheme == "rtsp" => readers.insert(0, ReaderKind::Rtsp),
        _ => {}
    }
    readers.extend(children.iter().copied().map(ReaderKind::Decoding));
    readers
}

/// Recognises a file by its first bytes. Whichever reader opens it reports an error in reading it.
pub fn own_reader_of_file(path: &Path) -> Option<ReaderKind> {
    let (mut file, mut head) = (File::open(path).ok()?, Vec::new());
    file.by_ref().take(8).read_to_end(&mut head).ok()?;
    if FIRST_BOXES.iter().any(|kind| head.ends_with(*kind)) {
        return Some(ReaderKind::Mp4);
    }
    let after_zeros = head.strip_prefix(&[0]).filter(|rest| rest.starts_with(&START_CODE)).unwrap_or(&head);
    // The older MPEG formats have start codes too, but theirs are followed by bytes with the top bit set.
    after_zeros.strip_prefix(&START_CODE)?;
    file.take(MAX_SNIFF_BYTES).read_to_end(&mut head).ok()?;
    let mut nals = nal_units(&head).take_while(|nal| nal[0] < 0x80);
    nals.find_map(VideoCodec::of_first_parameter_set).map(ReaderKind::AnnexB)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jetson_tries_its_hardware_first() {
        let first = |is_jetson| children(&MediaSpec::File("a".into()), DecoderSetting::Auto, is_jetson)[0];
        assert_eq!([first(true), first(false)], [ChildKind::Jetson, ChildKind::Ffmpeg]);
    }
}
