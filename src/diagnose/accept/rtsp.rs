//! The `rtsp` step acts as a recorder: it asks for a view's streams by ONVIF, plays them, and steers the view.
//!
//! It plays with warpline's own RTSP client and this machine's decoder, which tests the route from a camera too.

use std::path::Path;
use std::time::{Duration, Instant};

use super::clips::{self, DecodedClip, MIN_ENCODED_PSNR};
use super::running::{RunningService, unreachable};
use super::{AcceptOptions, Verdict};
use crate::backend::gpu::GpuBackend;
use crate::base::error::{Error, Result};
use crate::capture::DEMO_LENS;
use crate::diagnose::client;

const SIZE: &str = "480x272";
const SUB_SIZE: &str = "300x170";
/// This many frames are read from each stream.
const FRAMES: usize = 4;
const MEDIA: &str = "http://www.onvif.org/ver10/media/wsdl";
const PTZ: &str = "http://www.onvif.org/ver20/ptz/wsdl";
const OVER_RTSP: &str = "<StreamSetup><tt:Stream>RTP-Unicast</tt:Stream>\
    <tt:Transport><tt:Protocol>RTSP</tt:Protocol></tt:Transport></StreamSetup>";

pub fn check(options: &AcceptOptions, folder: &Path) -> Result<Verdict> {
    if !clips::can_decode() {
        return Ok(Verdict::Skipped(clips::NO_DECODER.to_owned()));
    }
    // The camera is a still, so that any frame of a stream can be compared with one reference.
    let [still, reference] = ["camera.png", "reference.y4m"].map(|name| folder.join(name));
    clips::write(options, "cpu", &[("frames", "1")], "projection=source", &[&still])?;
    let still = still.to_string_lossy();
    let camera = [("input", still.as_ref()), ("lens", DEMO_LENS)];
    let expect = |size: &str, yaw: u32| {
        clips::write(
            options,
            "cpu",
            &[&camera[..], &[("frames", "1")]].concat(),
            &format!("size={size},yaw={yaw}"),
            &[&reference],
        )?;
        DecodedClip::of_file(&reference, None).map(|clip| vec![clip.frames.concat(); FRAMES])
    };
    let (ahead, small, turned) = (expect(SIZE, 0)?, expect(SUB_SIZE, 0)?, expect(SIZE, 45)?);

    let view = format!("name=door,size={SIZE},sub={SUB_SIZE}");
    let settings = options.settings("cuda", &[&camera[..], &[("fps", "5")]].concat(), &[view])?;
    let service = RunningService::start(settings, true, options.timeout / 2)?;
    let gpu = GpuBackend::open(&options.gpu)?;
    let play = |profile: &str, expected: &[Vec<u8>]| {
        let url = text_of(&call(&service, MEDIA, "GetStreamUri", profile, OVER_RTSP)?, "Uri")?;
        let start = Instant::now();
        let played = DecodedClip::read(&url, Some(&gpu), FRAMES)?.frames;
        let seconds = start.elapsed().as_secs_f64();
        Ok(format!("{FRAMES} frames in {seconds:.1} s, {}", clips::compare(&played, expected, MIN_ENCODED_PSNR)?))
    };
    Ok(Verdict::of_parts(vec![
        ("the view", play("door", &ahead)),
        ("its sub-stream", play("door.sub", &small)),
        ("after an ONVIF move", pan_to_45_degrees(&service).and_then(|()| play("door", &turned))),
    ]))
}

fn pan_to_45_degrees(service: &RunningService) -> Result<()> {
    call(service, PTZ, "AbsoluteMove", "door", "<Position><tt:PanTilt x='0.25' y='0'/></Position>")?;
    while call(service, PTZ, "GetStatus", "door", "")?.contains("MOVING") {
        std::thread::sleep(Duration::from_millis(100));
    }
    // A stream that is still being encoded may begin with its latest keyframe, which must be from after the move.
    std::thread::sleep(Duration::from_millis(1500));
    Ok(())
}

/// Calls an ONVIF operation on a profile, and returns the reply.
fn call(service: &RunningService, namespace: &str, operation: &str, profile: &str, arguments: &str) -> Result<String> {
    let request = format!(
        "<s:Envelope xmlns:s='http://www.w3.org/2003/05/soap-envelope' xmlns:tt='http://www.onvif.org/ver10/schema'>\
         <s:Body><{operation} xmlns='{namespace}'><ProfileToken>{profile}</ProfileToken>{arguments}</{operation}>\
         </s:Body></s:Envelope>"
    );
    service.check_running()?;
    match client::fetch(service.http, "/onvif/device_service", Some(&request), service.timeout).map_err(unreachable)? {
        (200, reply) => Ok(reply),
        (_, fault) => Err(Error::failed(format!("{operation} was refused: {}", text_of(&fault, "Text")?))),
    }
}

fn text_of(reply: &str, element: &str) -> Result<String> {
    let document = roxmltree::Document::parse(reply).ok();
    let found =
        document.iter().flat_map(|document| document.descendants()).find(|node| node.tag_name().name() == element);
    found
        .and_then(|node| node.text())
        .map(str::to_owned)
        .ok_or_else(|| Error::failed(format!("an ONVIF reply has no {element}")))
}
