//! The media service: a profile for each view and sub-stream, and the addresses of their streams and snapshots.
//!
//! Each view is a video source of its own. The settings decide every configuration, so a recorder only reads them.

use super::context::{Answer, CallContext, Profile};
use super::ptz_configuration;
use super::soap::Fault;
use super::xml::{Xml, xml};
use crate::media::audio::AudioCodec;
use crate::media::frame::Size;
use crate::media::h264::encoder::default_bitrate;
use crate::optics::view::View;
use crate::pipeline::{ASSUMED_FRAME_SIZE, Subject, stated_bitrate};

/// The token of the one audio source and of its configurations. No view's name has a dot.
const AUDIO_TOKEN: &str = "input.audio";
const SNAPSHOT_PATH: &str = "/onvif/snapshot/";

/// The figures of one profile's H.264.
struct VideoFigures {
    size: Size,
    fps: u32,
    kilobits: u32,
    keyframe_distance: u32,
}

impl VideoFigures {
    fn of(subject: &Subject, context: &CallContext) -> Self {
        let (pipeline, settings) = (&context.steering.pipeline, context.encoders.settings);
        let (status, snapshot) = (pipeline.health.status(), pipeline.scene.snapshot());
        let frame_size = status.camera.map_or(ASSUMED_FRAME_SIZE, |camera| camera.frame_size);
        let size = snapshot.size(subject, frame_size).unwrap_or(frame_size);
        let fps = settings.fps.map_or(status.nominal_fps, |most| most.min(status.nominal_fps));
        let stated = stated_bitrate(&snapshot.scene, subject, settings.bitrate);
        let whole = |number: f64| number.round().clamp(1.0, i32::MAX.into()) as u32;
        Self {
            size,
            fps: whole(fps),
            kilobits: whole(stated.map_or_else(|| default_bitrate(size, fps), f64::from) / 1e3),
            keyframe_distance: whole(fps * settings.keyframe_interval.as_secs_f64()),
        }
    }

    fn of_view(view: &View, context: &CallContext) -> Self {
        Self::of(&Subject::View(view.name.clone()), context)
    }

    fn resolution(&self) -> Xml {
        xml!("<tt:Width>{}</tt:Width><tt:Height>{}</tt:Height>", self.size.width, self.size.height)
    }
}

/// Writes a configuration as the element `tag`.
fn configuration(tag: &str, token: &str, uses: usize, details: &Xml) -> Xml {
    xml!("<{0} token=\"{1}\"><tt:Name>{1}</tt:Name><tt:UseCount>{2}</tt:UseCount>{3}</{0}>", tag, token, uses, details)
}

/// The schema requires these of every encoder, even one without multicast.
fn delivery() -> Xml {
    xml!(
        "<tt:Multicast><tt:Address><tt:Type>IPv4</tt:Type><tt:IPv4Address>0.0.0.0</tt:IPv4Address></tt:Address>\
         <tt:Port>0</tt:Port><tt:TTL>0</tt:TTL><tt:AutoStart>false</tt:AutoStart></tt:Multicast>\
         <tt:SessionTimeout>PT60S</tt:SessionTimeout>"
    )
}

fn video_source(tag: &str, view: &View, context: &CallContext) -> Xml {
    let Size { width, height } = VideoFigures::of_view(view, context).size;
    let details = xml!(
        "<tt:SourceToken>{}</tt:SourceToken><tt:Bounds x=\"0\" y=\"0\" width=\"{}\" height=\"{}\"/>",
        view.name,
        width,
        height
    );
    configuration(tag, &view.name, 1 + usize::from(view.sub.is_some()), &details)
}

/// The stream's own parameter sets give the H.264 profile, which depends on the encoder. A decoder of the High
/// profile reads them all.
fn video_encoder(tag: &str, profile: &Profile, context: &CallContext) -> Xml {
    let video = VideoFigures::of(&profile.subject, context);
    let details = xml!(
        "<tt:Encoding>H264</tt:Encoding><tt:Resolution>{}</tt:Resolution><tt:Quality>1</tt:Quality>\
         <tt:RateControl><tt:FrameRateLimit>{}</tt:FrameRateLimit><tt:EncodingInterval>1</tt:EncodingInterval>\
         <tt:BitrateLimit>{}</tt:BitrateLimit></tt:RateControl>\
         <tt:H264><tt:GovLength>{}</tt:GovLength><tt:H264Profile>High</tt:H264Profile></tt:H264>{}",
        video.resolution(),
        video.fps,
        video.kilobits,
        video.keyframe_distance,
        delivery()
    );
    configuration(tag, &profile.token, 1, &details)
}

fn audio_source(tag: &str, context: &CallContext) -> Option<Xml> {
    context.steering.pipeline.sound.format()?;
    Some(configuration(
        tag,
        AUDIO_TOKEN,
        context.profiles().len(),
        &xml!("<tt:SourceToken>{}</tt:SourceToken>", AUDIO_TOKEN),
    ))
}

/// The sound is passed on as it comes, so the bitrate of AAC is not known, and is given as 0.
fn audio_encoder(tag: &str, context: &CallContext) -> Option<Xml> {
    let format = context.steering.pipeline.sound.format()?;
    let (codec, kilobits) = match format.codec {
        AudioCodec::Aac(_) => ("AAC", 0),
        AudioCodec::ALaw | AudioCodec::MuLaw => ("G711", format.sample_rate * format.channels * 8 / 1000),
    };
    let details = xml!(
        "<tt:Encoding>{}</tt:Encoding><tt:Bitrate>{}</tt:Bitrate><tt:SampleRate>{}</tt:SampleRate>{}",
        codec,
        kilobits,
        format.sample_rate / 1000,
        delivery()
    );
    Some(configuration(tag, AUDIO_TOKEN, context.profiles().len(), &details))
}

fn describe(tag: &str, profile: &Profile, context: &CallContext) -> Xml {
    xml!(
        "<{0} token=\"{1}\" fixed=\"true\"><tt:Name>{1}</tt:Name>{2}{3}{4}{5}{6}</{0}>",
        tag,
        profile.token,
        video_source("tt:VideoSourceConfiguration", &profile.view, context),
        audio_source("tt:AudioSourceConfiguration", context),
        video_encoder("tt:VideoEncoderConfiguration", profile, context),
        audio_encoder("tt:AudioEncoderConfiguration", context),
        profile.view.has_ptz().then(|| ptz_configuration::describe("tt:PTZConfiguration", &profile.view))
    )
}

pub fn profiles(context: &CallContext) -> Answer {
    Ok(context.profiles().iter().map(|profile| describe("trt:Profiles", profile, context)).collect())
}

pub fn profile(context: &CallContext) -> Answer {
    Ok(describe("trt:Profile", &context.profile()?, context))
}

pub fn video_sources(context: &CallContext) -> Answer {
    let source = |view: &View| {
        let video = VideoFigures::of_view(view, context);
        xml!(
            "<trt:VideoSources token=\"{}\"><tt:Framerate>{}</tt:Framerate><tt:Resolution>{}</tt:Resolution></trt:VideoSources>",
            view.name,
            video.fps,
            video.resolution()
        )
    };
    Ok(context.views().iter().map(source).collect())
}

pub fn video_source_configurations(context: &CallContext) -> Answer {
    Ok(context.views().iter().map(|view| video_source("trt:Configurations", view, context)).collect())
}

pub fn video_source_configuration(context: &CallContext) -> Answer {
    Ok(video_source("trt:Configuration", &context.configured_profile()?.view, context))
}

pub fn video_encoder_configurations(context: &CallContext) -> Answer {
    Ok(context.profiles().iter().map(|profile| video_encoder("trt:Configurations", profile, context)).collect())
}

pub fn video_encoder_configuration(context: &CallContext) -> Answer {
    Ok(video_encoder("trt:Configuration", &context.configured_profile()?, context))
}

/// Offers only the present values, so that a recorder has nothing to change.
pub fn video_encoder_options(context: &CallContext) -> Answer {
    let profile = match ["ConfigurationToken", "ProfileToken"].map(|name| context.request.value(name)) {
        [Some(_), _] => context.configured_profile()?,
        [None, None] => context.profiles().into_iter().next().ok_or_else(|| Fault::missing("ProfileToken"))?,
        [None, Some(_)] => context.profile()?,
    };
    let video = VideoFigures::of(&profile.subject, context);
    let only = |name: &str, value: u32| xml!("<tt:{0}><tt:Min>{1}</tt:Min><tt:Max>{1}</tt:Max></tt:{0}>", name, value);
    Ok(xml!(
        "<trt:Options>{}<tt:H264><tt:ResolutionsAvailable>{}</tt:ResolutionsAvailable>{}{}{}\
         <tt:H264ProfilesSupported>High</tt:H264ProfilesSupported></tt:H264></trt:Options>",
        only("QualityRange", 1),
        video.resolution(),
        only("GovLengthRange", video.keyframe_distance),
        only("FrameRateRange", video.fps),
        only("EncodingIntervalRange", 1)
    ))
}

pub fn audio_sources(context: &CallContext) -> Answer {
    let source = |channels: u32| {
        xml!("<trt:AudioSources token=\"{}\"><tt:Channels>{}</tt:Channels></trt:AudioSources>", AUDIO_TOKEN, channels)
    };
    Ok(context.steering.pipeline.sound.format().map(|format| source(format.channels)).unwrap_or_default())
}

pub fn audio_source_configurations(context: &CallContext) -> Answer {
    Ok(audio_source("trt:Configurations", context).unwrap_or_default())
}

pub fn audio_encoder_configurations(context: &CallContext) -> Answer {
    Ok(audio_encoder("trt:Configurations", context).unwrap_or_default())
}

fn media_uri(uri: &str) -> Xml {
    xml!(
        "<trt:MediaUri><tt:Uri>{}</tt:Uri><tt:InvalidAfterConnect>false</tt:InvalidAfterConnect>\
         <tt:InvalidAfterReboot>false</tt:InvalidAfterReboot><tt:Timeout>PT0S</tt:Timeout></trt:MediaUri>",
        uri
    )
}

pub fn stream_uri(context: &CallContext) -> Answer {
    let (profile, setup) = (context.profile()?, |path| context.request.value(path));
    if setup("StreamSetup/Stream") == Some("RTP-Multicast") || setup("StreamSetup/Transport/Protocol") == Some("HTTP") {
        let reason = "there is no multicast, and no RTSP through HTTP; ask for unicast over RTSP, TCP or UDP";
        return Err(Fault::invalid("InvalidStreamSetup", reason));
    }
    let uri =
        context.addresses.rtsp(&profile.subject).map_err(|error| Fault::failed("IncompleteConfiguration", error))?;
    Ok(media_uri(&uri))
}

pub fn snapshot_uri(context: &CallContext) -> Answer {
    Ok(media_uri(&context.addresses.http(&format!("{SNAPSHOT_PATH}{}.jpg", context.profile()?.token))))
}

/// Asks for a keyframe. An encoder that cannot be asked sends one within the keyframe interval anyway.
pub fn synchronize(context: &CallContext) -> Answer {
    let _ = context.encoders.request_keyframe(&context.profile()?.view.name);
    Ok(Xml::default())
}
