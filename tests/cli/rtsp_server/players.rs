//! Tests the server with ffmpeg, GStreamer, OpenCV and MediaMTX as its clients.

use std::io::Read;
use std::net::TcpListener;
use std::process::Command;

use super::client::{RtspReader, TCP};
use super::{GREY_VIEWS, RtspServed};
use crate::clips::{AS_IT_IS, rig_with_ffmpeg};
use crate::outside;
use crate::rig::{Outcome, Rig};
use crate::served::{eventually, with_clip};
use crate::signals::Running;

const PICTURES: usize = 12;
const QUICK_START: &str = "-v error -timeout 20000000 -analyzeduration 1 -fpsprobesize 0 -threads 1";

/// Serves the grey clip with a password. Its stream has 64x48 pixels.
fn serve_grey() -> Option<(Rig, RtspServed, String)> {
    let rig = outside::ffmpeg().map(|_| with_clip())?;
    rig.write("cam.toml", "token = 'steer'\nwatch_token = 'watch'");
    let served = RtspServed::start(&rig, &format!("{GREY_VIEWS} -c cam.toml"));
    let url = format!("rtsp://anybody:watch@{}/door", served.address);
    Some((rig, served, url))
}

fn words(mut command: Command, arguments: &str) -> Command {
    command.args(arguments.split_whitespace());
    command
}

/// Asserts that a player has written `PICTURES` pictures of the grey clip, and that most follow the one before.
#[track_caller]
fn assert_plays(mut player: Command, picture_bytes: usize) {
    let mut running = Running::start(&mut player);
    let mut pictures = vec![0; PICTURES * picture_bytes];
    if running.0.stdout.as_mut().unwrap().read_exact(&mut pictures).is_err() {
        panic!("{player:?}: {:?}", std::io::read_to_string(running.0.stderr.as_mut().unwrap()));
    }
    let levels: Vec<u8> = pictures.chunks(picture_bytes).map(|picture| picture[picture_bytes / 3]).collect();
    let steps = levels.windows(2).filter(|pair| (2..=8).contains(&pair[1].wrapping_sub(pair[0]))).count();
    assert!(steps > PICTURES / 2, "{player:?}: {levels:?}");
}

fn ffmpeg_player(transport: &str, url: &str) -> Command {
    let output = "-vsync passthrough -enc_time_base 1:90000 -flush_packets 1 -pix_fmt gray -f rawvideo -";
    words(Command::new("ffmpeg"), &format!("{QUICK_START} -rtsp_transport {transport} -i {url} {output}"))
}

#[test]
fn ffmpeg_plays_over_tcp_and_udp_with_the_right_password_only() {
    let Some((_rig, served, url)) = serve_grey() else { return };
    assert_plays(ffmpeg_player("tcp", &url), 64 * 48);
    assert_plays(ffmpeg_player("udp", &format!("{url}/sub")), 32 * 24);
    assert_plays(ffmpeg_player("tcp", &format!("rtsp://{}/?token=watch", served.address)), 64 * 48);
    Outcome::of(&mut ffmpeg_player("tcp", &url.replace("watch", "wrong"))).expect(1, "401");
    served.await_metric("encoders", 0.0);
}

#[test]
fn gstreamer_plays_over_tcp_and_udp() {
    let Some((_rig, _served, url)) = outside::gstreamer().and_then(|_| serve_grey()) else { return };
    for transport in ["tcp", "udp"] {
        let pipeline = format!(
            "-q rtspsrc location={url} protocols={transport} latency=100 ! rtph264depay ! avdec_h264 max-threads=1 ! \
             video/x-raw,format=I420 ! fdsink sync=false"
        );
        assert_plays(words(outside::gstreamer().unwrap(), &pipeline), 64 * 48 * 3 / 2);
    }
}

#[test]
fn opencv_plays() {
    let Some((mut python, (_rig, _served, url))) = outside::opencv().zip(serve_grey()) else { return };
    let script = "import cv2, sys\nstream = cv2.VideoCapture(sys.argv[1], cv2.CAP_FFMPEG)\n\
        while True: sys.stdout.buffer.write(stream.read()[1].tobytes())";
    python.args(["-c", script, &url]);
    assert_plays(python, 64 * 48 * 3);
}

/// With `useAbsoluteTimestamp`, MediaMTX passes on nothing until it has accepted a sender report.
#[test]
fn mediamtx_pulls_over_tcp_and_udp() {
    let Some((mut mediamtx, (rig, _served, url))) = outside::mediamtx().zip(serve_grey()) else { return };
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let path =
        |transport| format!("{transport}: {{source: '{url}', rtspTransport: {transport}, useAbsoluteTimestamp: yes}}");
    let only_rtsp = "rtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no";
    rig.write(
        "relay.yml",
        format!("rtspAddress: {address}\n{only_rtsp}\npaths: {{{}, {}}}\n", path("tcp"), path("udp")),
    );
    let log = std::fs::File::create(rig.path("relay.log")).unwrap();
    let _relay = Running(mediamtx.arg("relay.yml").current_dir(rig.path("")).stdout(log).spawn().unwrap());
    let log = || String::from_utf8(rig.read("relay.log")).unwrap();
    eventually("both sources", || (log().matches("1 track (H264)").count() == 2).then_some(()));
    for transport in ["tcp", "udp"] {
        assert_plays(ffmpeg_player("tcp", &format!("rtsp://{address}/{transport}")), 64 * 48);
    }
}

#[test]
fn sound_comes_as_it_is_and_in_step_with_the_picture() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    for (name, codec, transport) in [("a.mp4", "aac", "tcp"), ("a.mov", "pcm_alaw", "udp")] {
        // A flash and a tone fill the second half of the clip.
        rig.ffmpeg(&format!(
            "-f lavfi -i color=s=32x32:r=25:d=1.28,negate=enable=gte(t\\,0.64) \
             -f lavfi -i aevalsrc=gte(t\\,0.64)*sin(3000*t):s=8000:d=1.28 -c:v libx264 -c:a {codec} {name}"
        ));
        let served = RtspServed::start(&rig, &format!("{AS_IT_IS} -i {name} --loop"));
        rig.ffmpeg(&format!(
            "{QUICK_START} -rtsp_transport {transport} -i rtsp://{} -t 3 -c copy read.mkv",
            served.address
        ));
        assert_eq!(rig.probe("read.mkv", "a", "stream=codec_name"), [codec]);
        let times = |arguments: &str, key: &str| -> Vec<f64> {
            let printed = rig.ffmpeg(&format!("-copyts -i read.mkv {arguments}=print:file=- -f null -"));
            String::from_utf8(printed)
                .unwrap()
                .lines()
                .filter_map(|line| line.strip_prefix(key)?.parse().ok())
                .collect()
        };
        let tones = times("-vn -af silencedetect=n=-20dB:d=0.3,ametadata", "lavfi.silence_end=");
        let flashes = times("-an -vf blackdetect=d=0.3,metadata", "lavfi.black_end=");
        let is_in_step = |tone: &f64| flashes.iter().any(|flash| (flash - tone).abs() < 0.03);
        assert!(tones.iter().any(is_in_step), "{codec}: {tones:?} and {flashes:?}");

        let mut sound_first = RtspReader::connect(&served.address);
        for (method, path) in [("SETUP", "/trackID=1"), ("SETUP", "/trackID=0"), ("PLAY", "/")] {
            assert_eq!(sound_first.ask(method, path, &[TCP]).status(), 200);
        }
        let mut packets = std::iter::from_fn(|| sound_first.packet()).take(1000);
        assert!(packets.any(|(channel, rtp)| channel == 0 && rtp[1] & 127 != 96));
        assert!(packets.any(|(channel, rtp)| channel == 2 && rtp[1] & 127 == 96));
    }
}

#[test]
fn a_reader_can_connect_before_the_camera_and_stays_when_it_comes_and_goes() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let camera_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let served = RtspServed::start(&rig, &format!("-i rtsp://{camera_address}/view1 {AS_IT_IS},size=32x32"));
    let mut reader = Running::start(&mut ffmpeg_player("tcp", &format!("rtsp://{}", served.address)));
    let mut await_picture = |is_white: bool| {
        let mut picture = [0; 32 * 32];
        let is_seen = (0..3000).any(|_| {
            reader.0.stdout.as_mut().unwrap().read_exact(&mut picture).expect("the reader's stream has ended");
            (picture[0] > 200) == is_white
        });
        assert!(is_seen, "{}", served.http.log());
    };
    await_picture(false);
    image::RgbImage::from_pixel(64, 64, [255; 3].into()).save(rig.path("white.png")).unwrap();
    let camera = format!("--backend cpu -i white.png --fps 10 {AS_IT_IS} --rtsp-listen {camera_address}");
    let camera = Running::start(&mut rig.command(&format!("{camera} --listen 127.0.0.1:0")));
    await_picture(true);
    camera.stop("TERM");
    await_picture(false);
}
