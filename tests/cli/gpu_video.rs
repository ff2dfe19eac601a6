//! Tests `encoder = cuda` on the simulated Xavier. ffmpeg decodes each output, which is compared with the raw view.
//!
//! The simulator is slow, so the views are tiny. Unless a test says otherwise, warpline can find no other program.

use std::io::Read;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::camera::Camera;
use crate::outside;
use crate::recording::{files, stop, until};
use crate::rig::{Outcome, Rig};
use crate::rtsp::RtspRig;
use crate::served::{HttpResponse, Served};
use crate::xavier::{SLOW_GPU, Xavier};

const CHOSEN: &str = "H.264 is encoded by warpline's own encoder";
const CLIP: &str = "-i demo.y4m --lens equidistant,fov=180 --backend cuda";
const STILL: &str = "-i demo.png --lens equidistant,fov=180 --fps 10 --backend cuda --listen 127.0.0.1:0";
const FRAMES: usize = 12;
/// The pictures are tiny, so the lowest default bitrate gives them a high quality.
const MIN_PSNR: f64 = 32.0;

/// Returns a simulator whose folder has a clip and a picture of the demo camera.
fn xavier() -> Option<Xavier> {
    let xavier = outside::ffmpeg().and(Xavier::new())?;
    let source = "-i demo,size=96x96 --view projection=source,size=96x96 --backend cpu";
    xavier.rig.run(&format!("{source} --frames {FRAMES} -o demo.y4m -o demo.png")).expect(0, "");
    Some(xavier)
}

fn command(xavier: &Xavier, settings: &[&str], arguments: &str) -> Command {
    xavier.rig.write("trace", "");
    let mut command = xavier.command("11.4", settings, arguments);
    command.env("PATH", "");
    command
}

fn run(xavier: &Xavier, settings: &[&str], arguments: &str) -> Outcome {
    let outcome = Outcome::of(&mut command(xavier, settings, arguments));
    assert!(
        !outcome.stderr.contains("simulated Xavier:") && !outcome.stderr.contains("panicked"),
        "{}",
        outcome.stderr
    );
    outcome
}

/// Decodes a file, which must have no error, to 4:2:0 planes.
fn decode(rig: &Rig, name: &str) -> Vec<u8> {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-xerror", "-f", format_of(name), "-i"]).arg(rig.path(name));
    ffmpeg.args("-vsync passthrough -enc_time_base 1:90000 -autoscale 0 -pix_fmt yuv420p -f rawvideo -".split(' '));
    let decoded = Outcome::of(&mut ffmpeg).expect(0, "");
    assert_eq!(decoded.stderr, "", "{name}");
    decoded.stdout
}

/// ffmpeg cannot guess the format of a very short file.
fn format_of(name: &str) -> &str {
    match name.rsplit('.').next().unwrap() {
        "ts" => "mpegts",
        "y4m" => "yuv4mpegpipe",
        other => other,
    }
}

fn psnr(actual: &[u8], expected: &[u8]) -> f64 {
    assert!(actual.len() == expected.len() && !actual.is_empty(), "{} bytes, not {}", actual.len(), expected.len());
    let squares: f64 = actual.iter().zip(expected).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * actual.len() as f64 / squares).log10()
}

/// Asserts that the videos, played one after the other, show each of the raw file's frames.
#[track_caller]
fn assert_shows(rig: &Rig, videos: &[&str], raw: &str) {
    let (actual, expected) = (videos.iter().flat_map(|name| decode(rig, name)).collect::<Vec<_>>(), decode(rig, raw));
    assert_eq!(actual.len(), expected.len(), "{videos:?}");
    let len = expected.len() / FRAMES;
    let worst = actual.chunks(len).zip(expected.chunks(len)).map(|(a, b)| psnr(a, b)).fold(f64::INFINITY, f64::min);
    assert!(worst >= MIN_PSNR, "{videos:?}: {worst:.1} dB");
}

/// A client of `stream.ts`, which keeps what it has read.
struct TsClient {
    response: HttpResponse,
    bytes: Vec<u8>,
    /// Where in `bytes` the latest picture begins.
    latest: usize,
}

impl TsClient {
    fn connect(served: &Served, view: &str) -> Self {
        let response = served.get(&format!("/views/{view}/stream.ts"));
        assert_eq!(response.status, 200, "{}", served.log());
        Self { response, bytes: Vec::new(), latest: 0 }
    }

    /// Reads until another picture begins, and returns whether that is a keyframe.
    fn next_is_key(&mut self) -> bool {
        loop {
            let packet = self.response.take(188);
            self.bytes.extend(&packet);
            // A picture begins with a PES header for video. A keyframe has an SPS after its delimiter.
            let has = |bytes: &[u8]| packet.windows(bytes.len()).any(|window| window == bytes);
            if packet[1] & 0x40 != 0 && has(&[0, 0, 1, 0xe0]) {
                self.latest = self.bytes.len() - 188;
                return has(&[0, 0, 1, 0x67]);
            }
        }
    }

    fn count_keyframes(&mut self, pictures: usize) -> usize {
        (0..pictures).filter(|_| self.next_is_key()).count()
    }

    /// Reads on until the stream shows the view as it is now. All that it has carried must decode without an error.
    #[track_caller]
    fn await_view(&mut self, rig: &Rig, served: &Served, view: &str) {
        let expected = raw_view(served, view);
        until("the view in the stream", || {
            self.count_keyframes(4);
            rig.write("served.ts", &self.bytes[..self.latest]);
            let shown = decode(rig, "served.ts");
            shown.len() >= expected.len() && psnr(&shown[shown.len() - expected.len()..], &expected) >= MIN_PSNR
        });
    }
}

/// Returns the 4:2:0 planes of a view as it is now.
fn raw_view(served: &Served, view: &str) -> Vec<u8> {
    let mut stream = served.get(&format!("/views/{view}/stream.y4m"));
    let mut line =
        || String::from_utf8((&mut stream.body).bytes().flatten().take_while(|byte| *byte != b'\n').collect());
    let (header, _frame_header) = (line().unwrap(), line());
    let side = |letter| header.split(' ').find_map(|word| word.strip_prefix(letter)?.parse::<usize>().ok()).unwrap();
    stream.take(side('W') * side('H') * 3 / 2)
}

#[test]
fn every_kind_of_recording_shows_its_view_with_each_driver_and_memory() {
    let Some(xavier) = xavier() else { return };
    let outputs = "-o a.y4m -o a.mp4 -o a.ts -o s/{n}.mp4,segment=0.2 -o s/{n}.ts,segment=0.2 --keyframe-interval 0.2";
    for (driver, setting, memory) in [("10.2", "", "managed"), ("11.4", "", "mapped"), ("11.4", "DISCRETE=1", "device")]
    {
        let _ = std::fs::remove_dir_all(xavier.rig.path("s"));
        let mut command =
            xavier.command(driver, &[setting], &format!("{CLIP} --view size=50x34 --memory {memory} {outputs}"));
        let outcome = Outcome::of(command.env("PATH", "")).expect(0, CHOSEN);
        assert!(
            !outcome.stderr.contains("simulated Xavier:") && !outcome.stderr.contains("warning"),
            "{}",
            outcome.stderr
        );
        assert_shows(&xavier.rig, &["a.mp4"], "a.y4m");
        assert_shows(&xavier.rig, &["a.ts"], "a.y4m");
    }
    assert_shows(&xavier.rig, &["s/000000.mp4", "s/000001.mp4"], "a.y4m");
    assert_shows(&xavier.rig, &["s/000000.ts", "s/000001.ts"], "a.y4m");
}

#[test]
fn views_of_any_projection_or_with_levels_are_encoded_together() {
    let Some(xavier) = xavier() else { return };
    let views = [
        ("a", "size=64x16,projection=equirect"),
        ("b", "size=32x32,levels=auto"),
        ("c", "size=18x46,projection=source"),
    ];
    let flags = views.map(|(name, keys)| format!("--view name={name},{keys}")).join(" ");
    run(&xavier, &[], &format!("{CLIP} {flags} --encoder cuda -o {{view}}.y4m -o {{view}}.mp4")).expect(0, CHOSEN);
    for (name, _) in views {
        assert_shows(&xavier.rig, &[&format!("{name}.mp4")], &format!("{name}.y4m"));
    }
}

#[test]
fn more_views_cost_a_frame_no_more_launches_waits_or_copies_of_pixels() {
    let Some(xavier) = xavier() else { return };
    let calls = |views: usize, frames: usize| {
        let views: String = (0..views).map(|index| format!(" --view size=32x16,yaw={}", 9 * index)).collect();
        run(&xavier, &[SLOW_GPU], &format!("{CLIP} --memory managed{views} --frames {frames} -o {{view}}.ts"))
            .expect(0, CHOSEN);
        ["cuLaunchKernel", "cuStreamSynchronize", "cuMemcpy", "cuStreamCreate"].map(|call| xavier.calls(call))
    };
    // The difference between a long run and a short one leaves out what is done once for each view.
    let per_frame = |views| {
        let (short, long) = (calls(views, 2), calls(views, FRAMES));
        [0, 1, 2, 3].map(|call| (long[call] - short[call]) as f64 / (FRAMES - 2) as f64)
    };
    let (one, four) = (per_frame(1), per_frame(4));
    assert!(one[0] > 1.0 && one[1] > 1.0 && four[..2] == one[..2], "{one:?}, {four:?}");
    assert!(four[2] <= one[2] && four[3] == 0.0, "{one:?}, {four:?}");
}

#[test]
fn a_served_view_is_steered_and_resized_to_x264_and_back_while_it_is_encoded() {
    let Some(xavier) = xavier() else { return };
    let served =
        Served::spawn(&mut xavier.command("11.4", &[], &format!("{STILL} --view name=a,size=48x32"))).listening();
    let mut client = TsClient::connect(&served, "a");
    client.await_view(&xavier.rig, &served, "a");
    for (change, children) in
        [(r#"{"yaw": 40}"#, 0), (r#"{"size": "32x48"}"#, 0), (r#"{"size": "4098x16"}"#, 1), (r#"{"size": "32x32"}"#, 0)]
    {
        assert_eq!(served.request("PATCH", "/api/views/a", &[], change).status, 200);
        client.await_view(&xavier.rig, &served, "a");
        assert_eq!(served.children().len(), children, "{change}");
    }
    assert!(
        served.log().contains("view a: passing over warpline's own encoder on the GPU (cuda): H.264 cannot be 4098x16")
    );
    assert_eq!((served.log().matches(CHOSEN).count(), served.metric("encoder_restarts_total")), (2, 0.0));
}

#[test]
fn a_view_that_follows_a_frame_too_large_for_the_gpus_encoder_loses_no_frame_to_x264() {
    let Some(xavier) = xavier() else { return };
    let frame = |index: u8| [b"FRAME\n".as_slice(), &[16 + 15 * index; 4098 * 16]].concat();
    let frames = (0..FRAMES as u8).flat_map(frame);
    xavier
        .rig
        .write("wide.y4m", b"YUV4MPEG2 W4098 H16 F30:1 Cmono\n".iter().copied().chain(frames).collect::<Vec<_>>());
    let arguments = "-i wide.y4m --lens equidistant,fov=180 --backend cuda --view projection=source -o a.y4m -o a.mp4";
    Outcome::of(&mut xavier.command("11.4", &[], arguments))
        .expect(0, "cannot be 4098x16")
        .expect(0, "encoded by x264");
    assert_shows(&xavier.rig, &["a.mp4"], "a.y4m");
    run(&xavier, &[], &format!("{arguments} --encoder cuda")).expect(2, "the nearest good size is 4096x16");
}

#[test]
fn the_gpus_encoder_is_refused_without_a_gpu_and_at_a_size_that_it_does_not_take() {
    let Some(xavier) = xavier() else { return };
    xavier.rig.run("check --encoder cuda --view size=4096x16 -o a.mp4").expect(0, "");
    xavier.rig.run("check --encoder cuda --view size=16x4098 -o a.mp4").expect(2, "the nearest good size is 16x4096");
    xavier.rig.run("check --encoder cuda --backend cpu").expect(2, "set encoder = auto");
    let arguments = "-i demo.y4m --lens equidistant,fov=180 --view size=32x32 --encoder cuda -o a.mp4";
    Outcome::of(&mut xavier.command("stub", &[], arguments)).expect(1, "encoder cuda needs a GPU");
    assert!(!xavier.rig.path("a.mp4").exists());
}

#[test]
fn a_keyframe_comes_when_it_is_asked_for_but_only_once_a_second() {
    let Some(xavier) = xavier() else { return };
    let arguments = format!("{STILL} --view name=a,size=32x32 --keyframe-interval 20");
    let served = Served::spawn(&mut command(&xavier, &[], &arguments)).listening();
    let ask = |view: &str| served.request("POST", &format!("/api/views/{view}/keyframe"), &[], "");
    assert_eq!((ask("a").json()["encoders"].as_u64(), ask("b").status), (Some(0), 404));
    assert_eq!(served.get("/api/views/a/keyframe").status, 405);
    let mut client = TsClient::connect(&served, "a");
    assert!(client.next_is_key() && client.count_keyframes(3) == 0);
    assert_eq!(ask("a").json()["encoders"], 1);
    assert_eq!(client.count_keyframes(8), 1);
    let (start, mut keyframes) = (Instant::now(), 0);
    for _ in 0..20 {
        ask("a");
        keyframes += client.count_keyframes(1);
    }
    assert!((1..=start.elapsed().as_secs() as usize + 1).contains(&keyframes), "{keyframes}");
    client.await_view(&xavier.rig, &served, "a");
}

#[test]
fn a_child_encoder_says_that_it_cannot_be_asked_for_a_keyframe() {
    let Some(xavier) = xavier() else { return };
    let arguments = format!("{STILL} --view name=a,size=32x32 --encoder x264");
    let served = Served::spawn(&mut xavier.command("11.4", &[], &arguments)).listening();
    TsClient::connect(&served, "a").next_is_key();
    let _client = TsClient::connect(&served, "a");
    let refusal = served.request("POST", "/api/views/a/keyframe", &[], "");
    assert!(refusal.status == 409 && refusal.text().contains("encoder = cuda"));
}

#[test]
fn a_publisher_starts_as_soon_as_its_server_does() {
    let (Some(xavier), Some(rtsp)) = (xavier(), RtspRig::new()) else { return };
    let arguments = format!("{STILL} --view name=a,size=32x32 --keyframe-interval 20 -o {}", rtsp.url("a"));
    let served = Served::spawn(&mut command(&xavier, &[], &arguments)).listening();
    until("a failure", || rtsp.metric(&served, "failures_total", "a") > 0.0);
    let (_server, start) = (rtsp.server("basic"), Instant::now());
    rtsp.await_connected(&served, "a", 1.0);
    assert!(start.elapsed() < Duration::from_secs(10), "it has waited for the keyframe interval");
    let read = std::thread::scope(|scope| {
        // The server keeps no keyframe for a new reader.
        let reader = scope.spawn(|| rtsp.read("a", 2).stdout);
        until("the reader", || {
            served.request("POST", "/api/views/a/keyframe", &[], "").status == 200 && reader.is_finished()
        });
        reader.join().unwrap()
    });
    let mut ffmpeg = Command::new("ffmpeg");
    xavier.rig.write("a.yuv", raw_view(&served, "a").repeat(2));
    ffmpeg
        .args("-f rawvideo -s 32x32 -i a.yuv -pix_fmt rgb24 -f rawvideo -".split(' '))
        .current_dir(xavier.rig.path(""));
    assert!(psnr(&read, &Outcome::of(&mut ffmpeg).stdout) >= MIN_PSNR - 3.0);
}

#[test]
fn an_outage_is_streamed_and_a_recording_resumes_right_after_it() {
    let Some(xavier) = xavier() else { return };
    let camera = Camera::start(32);
    let input = camera.arguments().replace("--backend cpu", "--backend cuda --fps 10 --keyframe-interval 20");
    let arguments = format!("{input} -o r/{{n}}.ts --listen 127.0.0.1:0");
    let mut served = Served::spawn(&mut command(&xavier, &[], &arguments)).listening();
    until("a segment", || xavier.rig.list("r").len() == 1);
    let mut client = TsClient::connect(&served, "v");
    camera.set_side(0);
    until("the outage", || served.metric("online") == 0.0);
    client.await_view(&xavier.rig, &served, "v");
    camera.set_side(32);
    until("the camera", || served.metric("online") == 1.0);
    let start = Instant::now();
    until("another segment", || xavier.rig.list("r").len() == 2);
    assert!(start.elapsed() < Duration::from_secs(8), "it has waited for the keyframe interval");
    let expected = raw_view(&served, "v");
    stop(&mut served);
    for path in files(&xavier.rig.path("r"), "ts") {
        let shown = decode(&xavier.rig, path.to_str().unwrap());
        assert!(!shown.is_empty() && shown.chunks(expected.len()).all(|picture| psnr(picture, &expected) >= MIN_PSNR));
    }
}

#[test]
fn a_view_whose_encoder_gets_no_memory_fails_alone() {
    let Some(xavier) = xavier() else { return };
    let arguments = format!("{STILL} --view name=a,size=32x32 --view name=big,size=800x800,projection=source");
    let served = Served::spawn(&mut command(&xavier, &["MEMORY_MIB=7"], &arguments)).listening();
    let mut client = TsClient::connect(&served, "a");
    let refusal = served.get("/views/big/stream.ts");
    assert!(refusal.status == 503 && refusal.text().contains("out of GPU memory"), "{}", served.log());
    client.await_view(&xavier.rig, &served, "a");
    assert!(!served.log().contains("view a: "), "{}", served.log());
}

#[test]
fn x264_takes_over_if_the_gpus_encoder_fails_its_trial() {
    let Some(xavier) = xavier() else { return };
    // Nothing is rendered before the client comes. The first kernel launch then copies the RGB picture into planes, and
    // the second makes the view. The third, which is made to fail, is the first in the encoder's trial.
    let arguments =
        format!("{} --memory managed --view name=a,size=32x32,antialias=off", STILL.replace("--fps 10", "--fps 2"));
    let served = Served::spawn(&mut xavier.command("11.4", &["FAIL=cuLaunchKernel:701@3"], &arguments)).listening();
    let _client = TsClient::connect(&served, "a");
    served.await_log("encoded by x264");
    assert!(served.log().contains("view a: passing over") && served.log().contains("error 701"), "{}", served.log());
}

#[test]
fn a_failed_launch_ends_a_job_restarts_a_live_encoder_and_ends_a_service_only_if_it_is_fatal() {
    let Some(xavier) = xavier() else { return };
    let job = format!("{CLIP} --memory managed --view size=32x32 -o a.ts --frames 1");
    run(&xavier, &[], &job).expect(0, CHOSEN);
    // The encoder's trial comes before the first frame is lent to the GPU. One launch renders that frame, and the next
    // is the first that encodes it.
    let trace = String::from_utf8(xavier.rig.read("trace")).unwrap();
    let nth = trace.split("cuStreamAttach").next().unwrap().matches("cuLaunchKernel").count() + 2;
    run(&xavier, &[&format!("FAIL=cuLaunchKernel:701@{nth}")], &job).expect(1, "view view1: kernel h264");
    run(&xavier, &["FAIL=cuLaunchKernel:700@1"], &job).expect(1, "error 700");

    // The frames are so far apart that the second is not rendered before the first is encoded.
    let service = "-i demo,size=64x64 --fps 1 --memory managed --view size=32x32 -o a.ts --listen 127.0.0.1:0";
    let start = |code| Served::spawn(&mut command(&xavier, &[&format!("FAIL=cuLaunchKernel:{code}@{nth}")], service));
    let served = start(701).listening();
    served.await_log("The encoder is started again");
    until("new pictures", || served.metric("h264_latency_seconds_count") > 0.0);
    assert_eq!(served.metric("encoder_restarts_total"), 1.0);
    let mut served = start(700);
    assert_eq!(served.child.wait().unwrap().code(), Some(1));
    served.await_log("error 700");
}
