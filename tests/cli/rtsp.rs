//! Tests publishing over RTSP to a real MediaMTX, from which ffmpeg reads the streams back.

use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::inputs::PLAIN;
use crate::outside;
use crate::rig::{Outcome, Rig, grey_clip};
use crate::served::{Served, eventually};
use crate::signals::{Running, wait_until};

const QUICK: &str = "--backend cpu --encoder x264 --keyframe-interval 0.3";
const STILL: &str = "-i quarters.png --lens pinhole,fov=90 --fps 10 --view name=a,size=32x32,fov=10,yaw=-25,pitch=25";
const QUARTERS: [[u8; 3]; 4] = [[220, 120, 30], [40, 200, 60], [50, 60, 210], [200, 40, 160]];

/// A test's folder, and the loopback address of the MediaMTX that `server` starts.
pub struct RtspRig {
    pub rig: Rig,
    address: SocketAddr,
}

impl RtspRig {
    pub fn new() -> Option<Self> {
        outside::mediamtx().and(outside::ffmpeg())?;
        let rig = Rig::new();
        let quarters = image::RgbImage::from_fn(64, 64, |x, y| QUARTERS[(x / 32 + y / 32 * 2) as usize].into());
        quarters.save(rig.path("quarters.png")).unwrap();
        Some(Self { rig, address: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap() })
    }

    pub fn server(&self, login: &str) -> Running {
        let settings = format!(
            "rtspAddress: {}\nrtspTransports: [tcp]\nrtspAuthMethods: [{login}]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\n\
             authInternalUsers: [{{user: me, pass: 'hunter2!', permissions: [{{action: publish}}, {{action: read}}]}}]\n\
             paths: {{all_others: {{}}}}\n",
            self.address
        );
        self.rig.write("server.yml", settings);
        let mut command = outside::mediamtx().unwrap();
        let log = std::fs::File::create(self.rig.path("server.log")).unwrap();
        command.arg(self.rig.path("server.yml")).current_dir(self.rig.path("")).stdout(log);
        let server = Running(command.spawn().unwrap());
        wait_until(30, || TcpStream::connect(self.address).is_ok());
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("rtsp://me:hunter2!@{}/{path}", self.address)
    }

    pub fn metric(&self, served: &Served, name: &str, view: &str) -> f64 {
        served.metric(&format!("rtsp_{name}{{view=\"{view}\",url=\"{}\"}}", self.url(view).replace("hunter2!", "***")))
    }

    pub fn await_connected(&self, served: &Served, view: &str, wanted: f64) {
        eventually("the connection", || (self.metric(served, "connected", view) == wanted).then_some(()));
    }

    fn announcements(&self, path: &str) -> usize {
        String::from_utf8_lossy(&self.rig.read("server.log"))
            .matches(&format!("is publishing to path '{path}'"))
            .count()
    }

    /// Returns an ffmpeg command that reads up to `count` pictures of a stream, and writes them as raw RGB.
    fn reader(&self, path: &str, count: usize) -> Command {
        let options = "-v error -rtsp_transport tcp -timeout 20000000 -analyzeduration 1 -fpsprobesize 0 -threads 1 -i";
        let output =
            format!("-frames:v {count} -vsync passthrough -enc_time_base 1:90000 -pix_fmt rgb24 -f rawvideo -");
        let mut ffmpeg = outside::ffmpeg().unwrap();
        ffmpeg.args(options.split(' ')).arg(self.url(path)).args(output.split(' '));
        ffmpeg
    }

    pub fn read(&self, path: &str, count: usize) -> Outcome {
        Outcome::of(self.reader(path, count).stdin(Stdio::null()))
    }

    #[track_caller]
    fn expect(&self, path: &str, side: usize, colour: [u8; 3]) {
        let Outcome { stdout, stderr, .. } = self.read(path, 5);
        assert!(stdout.len() == 5 * side * side * 3 && stderr.is_empty(), "{path}: {} bytes; {stderr}", stdout.len());
        assert_eq!(stray_pixel(&stdout, colour), None, "{path} is not {colour:?}");
    }
}

fn stray_pixel(rgb: &[u8], colour: [u8; 3]) -> Option<&[u8]> {
    rgb.chunks(3).find(|pixel| pixel.iter().zip(colour).any(|(seen, sent)| seen.abs_diff(sent) > 8))
}

/// The camera starts last, as after a power cut, and its frame rate is lower than that of the "no signal"
/// picture.
#[test]
fn one_rtsp_camera_becomes_four_and_their_readers_stay_while_it_starts() {
    let Some(rtsp) = RtspRig::new() else { return };
    let _server = rtsp.server("basic");
    let aims = [("a", -25, 25), ("b", 25, 25), ("c", -25, -25), ("d", 25, -25)];
    let views = aims.map(|(name, yaw, pitch)| format!("--view name={name},size=32x32,fov=10,yaw={yaw},pitch={pitch}"));
    let (input, output) = (rtsp.url("cam"), rtsp.url("{view}"));
    let arguments = format!("{QUICK} -i {input} --lens pinhole,fov=90 {} -o {output}", views.join(" "));
    let served = Served::start(&rtsp.rig, &arguments);
    let next_picture = |reader: &mut Running| {
        let mut rgb = [0; 32 * 32 * 3];
        let read = reader.0.stdout.as_mut().unwrap().read_exact(&mut rgb);
        assert!(read.is_ok(), "a reader's stream has ended: {}", served.log());
        rgb
    };
    let mut readers = aims.map(|(view, ..)| {
        rtsp.await_connected(&served, view, 1.0);
        Running::start(&mut rtsp.reader(view, 1800))
    });
    readers
        .iter_mut()
        .for_each(|reader| assert!(next_picture(reader)[0].abs_diff(32) <= 8, "not the no-signal picture"));

    let ffmpeg_arguments = "-v error -re -loop 1 -r 10 -i quarters.png -pix_fmt yuv420p -colorspace smpte170m -c:v libx264 \
        -tune zerolatency -g 3 -rtsp_transport tcp -f rtsp";
    let mut camera = outside::ffmpeg().unwrap();
    let _camera =
        Running::start(camera.args(ffmpeg_arguments.split(' ')).arg(rtsp.url("cam")).current_dir(rtsp.rig.path("")));
    for ((mut reader, (view, ..)), colour) in readers.into_iter().zip(aims).zip(QUARTERS) {
        while stray_pixel(&next_picture(&mut reader), colour).is_some() {}
        // A reader that joins later must also be able to decode the new encoder's stream.
        rtsp.expect(view, 32, colour);
        let failures = rtsp.metric(&served, "failures_total", view);
        assert_eq!((rtsp.announcements(view), failures), (1, 0.0), "{}", served.log());
    }
}

#[test]
fn it_waits_for_its_server_and_outlives_it() {
    let Some(rtsp) = RtspRig::new() else { return };
    let served = Served::start(&rtsp.rig, &format!("{QUICK} {STILL} -o {}", rtsp.url("a")));
    eventually("failures", || (rtsp.metric(&served, "failures_total", "a") >= 2.0).then_some(()));
    for login in ["basic", "digest"] {
        rtsp.await_connected(&served, "a", 0.0);
        let _server = rtsp.server(login);
        rtsp.await_connected(&served, "a", 1.0);
        rtsp.expect("a", 32, QUARTERS[0]);
    }
    let log = served.log();
    assert!(log.matches("cannot connect").count() == 1 && !log.contains("hunter2"), "{log}");
}

#[test]
fn two_publishers_of_one_name_raise_an_alarm_that_lasts_until_one_leaves() {
    let Some(rtsp) = RtspRig::new() else { return };
    let _server = rtsp.server("basic");
    let [first, second] = [(); 2].map(|()| Served::start(&rtsp.rig, &format!("{QUICK} {STILL} -o {}", rtsp.url("a"))));
    for served in [&first, &second] {
        served.await_log("error: output `rtsp://me:***@");
        let alarm = served.get("/state").json()["warpline"]["alarms"][0].take();
        assert!(alarm.as_str().unwrap().contains("same name"), "{alarm}");
    }
    let (failures, log_length) = (rtsp.metric(&first, "failures_total", "a"), first.log().len());
    eventually("another eviction", || {
        assert_eq!((rtsp.metric(&first, "evicted", "a"), first.get("/healthz").status), (1.0, 503));
        (rtsp.metric(&first, "failures_total", "a") > failures).then_some(())
    });
    assert!(!first.log()[log_length..].contains("publishing to"));
    drop(second);
    wait_until(90, || first.get("/healthz").status == 200);
    assert_eq!(["evicted", "connected"].map(|name| rtsp.metric(&first, name, "a")), [0.0, 1.0]);
}

#[test]
fn a_new_size_is_announced() {
    let Some(rtsp) = RtspRig::new() else { return };
    let _server = rtsp.server("basic");
    std::fs::create_dir(rtsp.rig.path("in")).unwrap();
    for index in 0..300 {
        let side = if index < 20 { 32 } else { 48 };
        let picture = image::RgbImage::from_pixel(side, side, QUARTERS[0].into());
        picture.save(rtsp.rig.path(&format!("in/{index:03}.png"))).unwrap();
    }
    let scene = "-i in --fps 10 --lens pinhole,fov=90 --view name=a,projection=rectified";
    let served = Served::start(&rtsp.rig, &format!("{QUICK} {scene} -o {}", rtsp.url("a")));
    eventually("a second announcement", || (rtsp.announcements("a") == 2).then_some(()));
    assert_eq!(rtsp.read("a", 2).stdout.len(), 2 * 48 * 48 * 3);
    assert_eq!(rtsp.metric(&served, "failures_total", "a"), 0.0, "{}", served.log());
}

#[test]
fn a_wrong_or_missing_password_is_named_and_not_shown() {
    let Some(rtsp) = RtspRig::new() else { return };
    let _server = rtsp.server("basic");
    let outputs = format!("-o rtsp://me:hunter3@{0}/a -o rtsp://{0}/b", rtsp.address);
    let served = Served::start(&rtsp.rig, &format!("{QUICK} {STILL} {outputs}"));
    for words in ["401; check the user and the password", "asks for a password"] {
        eventually(words, || served.log().contains(words).then_some(()));
    }
    assert!(!(served.log() + &served.get("/metrics").text()).contains("hunter"));
}

#[test]
fn an_outage_is_published() {
    let Some(rtsp) = RtspRig::new() else { return };
    let _server = rtsp.server("digest");
    let arguments = "-i /dev/v4l/by-id/absent --view name=a,size=320x320";
    let served = Served::start(&rtsp.rig, &format!("{QUICK} {arguments} -o {},fps=5", rtsp.url("a")));
    rtsp.await_connected(&served, "a", 1.0);
    let Outcome { stdout, stderr, .. } = rtsp.read("a", 3);
    assert!(stdout.len() == 3 * 320 * 320 * 3 && stderr.is_empty(), "{stderr}");
    assert!(stdout[0].abs_diff(32) <= 4 && stdout.iter().any(|&level| level > 128), "no text on grey");
}

#[test]
fn pictures_larger_than_a_packet_arrive_whole() {
    let Some(rtsp) = RtspRig::new() else { return };
    let (_server, mut random) = (rtsp.server("basic"), fastrand::Rng::with_seed(1));
    image::RgbImage::from_fn(128, 128, |_, _| [random.u8(..); 3].into()).save(rtsp.rig.path("noise.png")).unwrap();
    let scene = "-i noise.png --lens pinhole,fov=90 --view name=a,size=128x128,fov=80";
    rtsp.rig.run(&format!("--backend cpu {scene} -o sent.png")).expect(0, "");
    let served = Served::start(&rtsp.rig, &format!("{QUICK} {scene} --fps 10 --bitrate 4M -o {}", rtsp.url("a")));
    rtsp.await_connected(&served, "a", 1.0);
    let (sent, seen) = (rtsp.rig.picture("sent.png").into_raw(), rtsp.read("a", 1).stdout);
    let error: usize = sent.iter().zip(&seen).map(|(sent, seen)| usize::from(sent.abs_diff(*seen))).sum();
    assert!(seen.len() == sent.len() && error < 8 * sent.len(), "{} bytes, off by {error}", seen.len());
}

#[test]
fn a_clip_goes_out_in_order_at_its_own_pace_and_ends() {
    let Some(rtsp) = RtspRig::new() else { return };
    let (_server, start) = (rtsp.server("basic"), Instant::now());
    let mut clip = grey_clip(50);
    clip[19] = b'1'; // This turns the header's `F30` into `F10`, for 10 frames a second.
    rtsp.rig.write("clip.y4m", clip);
    let arguments = format!("{QUICK} -i clip.y4m --lens pinhole,fov=90 --view fov=60,size=16x16 -o {}", rtsp.url("a"));
    let mut served = Served::spawn(&mut rtsp.rig.command(&arguments));
    eventually("the stream", || served.log().contains("publishing to").then_some(()));
    let shown: Vec<u8> =
        rtsp.read("a", 99).stdout.chunks(16 * 16 * 3).map(|rgb| rgb[1].saturating_add(2) / 5).collect();
    assert!(shown.len() >= 20 && shown.is_sorted_by(|a, b| a < b) && shown.last() >= Some(&47), "{shown:?}");
    assert!(served.child.wait().unwrap().success() && start.elapsed() > Duration::from_millis(4800));
}

#[test]
fn mistakes_are_refused_and_check_hides_the_password() {
    let rig = Rig::new();
    let check = |outputs: &str| {
        let outcome = rig.run(&format!("check -i demo {PLAIN} --view name=b -o {outputs}"));
        assert!(
            !(String::from_utf8_lossy(&outcome.stdout) + &*outcome.stderr).contains("hunter"),
            "{}",
            outcome.stderr
        );
        outcome
    };
    let shown = check("RTSP://me:hunter,x=@2@127.0.0.1/{view},fps=5,view=b").expect(0, "").stdout;
    assert!(String::from_utf8(shown).unwrap().contains("rtsp://me:***@127.0.0.1/{view},view=b,fps=5"));
    for (outputs, words) in [
        ("rtsp://me:hunter2@127.0.0.1/a", "would both go to one stream"),
        ("rtsp://me:hunter2@127.0.0.1/{view} -o rtsp://127.0.0.1:554/b,view=b", "the same place"),
        ("rtsp://me:hunter2@127.0.0.1", "names no stream"),
        ("rtsp://me:hunter2@127.0.0.1/{n}", "only placeholder"),
        ("rtsp://me:hunter2@127.0.0.1/a,veiw=b", "veiw"),
        ("rtsp://me:hunter2@127.0.0.1:99999/a", "port is not valid"),
        ("rtsps://me:hunter2@127.0.0.1/a", "rtsp://"),
        ("rtsp:/me:hunter2@127.0.0.1/a", "output"),
    ] {
        check(outputs).expect(2, words);
    }
}
