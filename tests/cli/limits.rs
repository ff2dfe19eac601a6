//! Tests each limit in docs/reference/limits.md at the number that the page states.

use std::cell::RefCell;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::rig::{Outcome, Rig};
use crate::served::{CLIP, Served, eventually, with_clip};

/// The rows of the page's table that no check has taken yet.
struct LimitTable(RefCell<Vec<(&'static str, usize)>>);

impl LimitTable {
    fn new() -> Self {
        let row = |line: &'static str| {
            let [_, what, max, ..] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] else { return None };
            let (count, unit) = max.split_once(' ').unwrap_or((max, ""));
            let power = ["", "KiB", "MiB", "GiB"].iter().position(|name| *name == unit)?;
            Some((what, count.replace(',', "").parse::<usize>().ok()? << (10 * power)))
        };
        Self(RefCell::new(include_str!("../../docs/reference/limits.md").lines().filter_map(row).collect()))
    }

    /// Removes the named row, and returns its limit.
    #[track_caller]
    fn max(&self, what: &str) -> usize {
        let mut rows = self.0.borrow_mut();
        let at = rows.iter().position(|(row, _)| *row == what).expect(what);
        rows.remove(at).1
    }
}

/// Returns a command with caps on its memory and CPU time. An emulator needs more of both, so it gets no
/// caps.
pub fn capped(rig: &Rig, arguments: &str) -> Command {
    with_caps(rig, arguments, "ulimit -d 131072; ulimit -t 5;")
}

/// Returns a command that runs after the shell commands in `caps`, unless it is emulated.
pub fn with_caps(rig: &Rig, arguments: &str, caps: &str) -> Command {
    let (plain, mut command) = (rig.command(arguments), Command::new("sh"));
    let caps = if is_emulated() { "" } else { caps };
    command.args(["-c", &format!("{caps} exec \"$@\""), "sh"]).arg(plain.get_program()).args(plain.get_args());
    command.current_dir(rig.path(".")).envs([("WARPLINE_BACKEND", "cpu"), ("RAYON_NUM_THREADS", "2")]);
    command.env_remove("RUST_BACKTRACE");
    command
}

pub fn is_emulated() -> bool {
    std::env::var_os("WARPLINE_TEST_RUNNER").is_some_and(|runner| !runner.is_empty())
}

#[track_caller]
fn refused(rig: &Rig, arguments: &str, status: i32, limit: usize) {
    let outcome = Outcome::of(&mut capped(rig, arguments)).expect(status, &limit.to_string());
    assert!(outcome.stderr.len() < 1000, "{:.1000}", outcome.stderr);
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

fn sparse(rig: &Rig, name: &str, start: &[u8], len: usize) {
    rig.write(name, start);
    std::fs::File::options().write(true).open(rig.path(name)).unwrap().set_len(len as u64).unwrap();
}

fn pictures(table: &LimitTable) {
    let rig = Rig::new();
    let (side, pixels) = (table.max("A side of a frame or view"), table.max("Pixels in a frame or view"));
    Outcome::of(&mut capped(&rig, &format!("check --view size={side}x{}", pixels / side))).expect(0, "");
    for (width, height, limit) in [(side + 1, 2, side), (side, pixels / side + 1, pixels)] {
        refused(&rig, &format!("--view size={width}x{height} -o o.jpg"), 2, limit);
        refused(&rig, &format!("-i demo,size={width}x{height} -o o.jpg"), 2, limit);
        rig.write("a.y4m", format!("YUV4MPEG2 W{width} H{height}\nFRAME\n"));
        let mut jpeg = include_bytes!("../seeds/jpeg/420.jpg").to_vec();
        let at = jpeg.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
        jpeg.splice(at + 5..at + 9, [height, width].into_iter().flat_map(|side| (side as u16).to_be_bytes()));
        rig.write("a.jpg", jpeg);
        let mut png = Vec::new();
        let mut writer = png::Encoder::new(&mut png, width as u32, height as u32).write_header().unwrap();
        writer.write_chunk(png::chunk::IDAT, &[0; 9]).unwrap();
        drop(writer);
        rig.write("a.png", png);
        ["y4m", "jpg", "png"].iter().for_each(|kind| refused(&rig, &format!("-i a.{kind} -o o.jpg"), 1, limit));
    }
    let (side, pixels) = (table.max("A side of a PNG in tiles"), table.max("Pixels in a PNG in tiles"));
    refused(&rig, &format!("render x --size {}x1 -o o.png", side + 1), 2, side);
    refused(&rig, &format!("render x --size {side}x{} -o o.png", pixels / side + 1), 2, pixels);
    let max = table.max("A JPEG or PNG file");
    sparse(&rig, "a.jpg", b"\xff\xd8\xff", max + 1);
    refused(&rig, "-i a.jpg -o o.jpg", 1, max);
    let max = table.max("A frame of an MJPEG stream");
    sparse(&rig, "a.mjpeg", b"\xff\xd8\xff\xda\0\x02", 4 * max);
    refused(&rig, "-i a.mjpeg -o o.jpg", 1, max);
    let (picture, index) = (table.max("A compressed picture of a video"), table.max("An MP4 file's index"));
    if crate::outside::ffmpeg().is_some() {
        sparse(&rig, "a.h264", &include_bytes!("../seeds/annex-b/b-frames.h264")[..60], 4 * picture);
        refused(&rig, "-i a.h264 -o o.jpg", 1, picture);
        sparse(&rig, "a.mp4", &[&(index as u32 + 9).to_be_bytes(), &b"moov"[..]].concat(), index + 9);
        refused(&rig, "-i a.mp4 -o o.jpg", 1, index);
    }
}

/// Asserts that a file of `text(max)` is accepted, and that files of `text(max + 1)` and `text(far)` are
/// rejected.
#[track_caller]
fn boundary(arguments: &str, max: usize, far: usize, text: impl Fn(usize) -> String) {
    let rig = Rig::new();
    rig.write("file", text(max));
    Outcome::of(&mut capped(&rig, arguments)).expect(0, "");
    for count in [max + 1, far] {
        rig.write("file", text(count));
        refused(&rig, arguments, 2, max);
    }
}

fn settings(table: &LimitTable) {
    let file = |what, far, text: &dyn Fn(usize) -> String| boundary("check -c file", table.max(what), far, text);
    file("Views", 50_000, &|count| format!("view = [{}]", "'',".repeat(count)));
    file("Outputs", 50_000, &|count| format!("output = [{}]", numbered(count, |at| format!("'{at}.jpg',"))));
    file("Characters in a name", 900_000, &|count| format!("[views.{}]", "a".repeat(count)));
    file("A setting's value", 900_000, &|count| format!("input = '{}'", ",".repeat(count)));
    file("A settings file", 9 << 20, &|count| "#".repeat(count));
    file("A token", 5000, &|count| format!("token = '{}'", "a".repeat(count)));
    file("Characters in a label", 900_000, &|count| format!("[views.a]\nlabel = '{}'", "a".repeat(count)));
    file("Privacy masks", 9000, &|count| {
        numbered(count, |at| format!("masks.m{at}.points = [[0, 0], [1, 0], [0, 1]]\n"))
    });
    file("Corners of a mask", 9000, &|count| {
        format!("masks.a.points = [[0, 0], [1, 0], {}]", "[0, 1],".repeat(count - 2))
    });
    let (rig, max) = (Rig::new(), table.max("Keys in a spec or view"));
    for (start, end) in [("view = '", ","), ("[views.a]\n", "\n"), ("[views.a.param]\n", "\n")] {
        let keys = numbered(50_000, |at| format!("k{at}=1{end}"));
        rig.write("file", format!("{start}{keys}{}", if end == "," { "'" } else { "" }));
        refused(&rig, "check -c file", 2, max);
    }
    let max = table.max("A state file");
    let state = "-i demo,size=16x16 --view size=16x16 --frames 1 --listen 127.0.0.1:0 --state-file file";
    sparse(&rig, "file", b"{", 20 * max);
    refused(&rig, state, 0, max);
}

fn waiting_views(table: &LimitTable) {
    let (rig, max) = (Rig::new(), table.max("Views whose saved state waits"));
    let entry = |at| serde_json::json!({"name": format!("v{at}"), "presets": {"door": {"yaw": 1}}});
    let state =
        serde_json::json!({"version": 1, "views": [entry(max)], "waiting": Vec::from_iter((0..max).map(entry))});
    rig.write("file", state.to_string());
    let arguments = "-i demo,size=16x16 --view size=16x16 --frames 1 --listen 127.0.0.1:0 --state-file file";
    Outcome::of(&mut capped(&rig, arguments))
        .expect(0, &format!("v0: what was saved for it is deleted, since at most {max}"));
    let waiting = serde_json::from_slice::<serde_json::Value>(&rig.read("file")).unwrap()["waiting"].take();
    let names = waiting.as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned());
    assert!(names.eq((1..=max).map(|at| format!("v{at}"))));
}

fn calibrations(table: &LimitTable) {
    const CAMERA: &str = "fx: 9\ncx: 9\ncy: 9\n";
    let file = |what, far, text: &dyn Fn(usize) -> String| boundary("lens ./file", table.max(what), far, text);
    file("A calibration file", 40 << 20, &|count| format!("{CAMERA}{}", "#".repeat(count - CAMERA.len())));
    file("Lines, keys and items in a calibration", 4_000_000, &|count| {
        format!("{CAMERA}a: [{}]", "1,".repeat(count - 8))
    });
    file("Nesting in a calibration", 100, &|count| format!("{CAMERA}a: {}{}", "[".repeat(count), "]".repeat(count)));
    file("Cameras in a calibration", 9000, &|count| {
        numbered(count, |at| format!("cam{at}: {{fx: 9, cx: 9, cy: 9}}\n"))
    });
    let rig = Rig::new();
    rig.write("file", format!("a0: &a0 x\n{}", numbered(30, |at| format!("a{0}: &a{0} [*a{at}, *a{at}]\n", at + 1))));
    refused(&rig, "lens ./file", 2, table.max("What a calibration's YAML aliases copy"));
    let (arrays, elements) =
        (table.max("Arrays in an `.npz` calibration"), table.max("Elements in an array that a calibration needs"));
    let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},), }}\n", elements + 1);
    let data = vec![0; 8 * (elements + 1)];
    rig.write(
        "K.npy",
        [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &data].concat(),
    );
    refused(&rig, "lens K.npy", 2, elements);
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    (0..=arrays).for_each(|index| _ = archive.new_dir(format!("{index}/")).create().unwrap());
    rig.write("many.npz", archive.finish().unwrap());
    refused(&rig, "lens many.npz", 2, arrays);
    let (corners, traces) =
        (table.max("Inner corners along a side of a checkerboard"), table.max("Traces along edges"));
    refused(&rig, &format!("calibrate a.png --board {}x6", corners + 1), 2, corners);
    image::GrayImage::new(128, 128).save(rig.path("a.png")).unwrap();
    refused(&rig, &format!("calibrate a.png{}", " --trace 1,1,99,99".repeat(traces + 1)), 2, traces);
}

fn formulas(table: &LimitTable) {
    const RENDER: &str = "render @file --size 1x1 -o o.png";
    let file = |what, far, text: &dyn Fn(usize) -> String| boundary(RENDER, table.max(what), far, text);
    file("A formula", 200_000, &|count| format!("x{}x", "+".to_owned() + &" ".repeat(count - 3)));
    file("Nesting in a formula", 30_000, &|count| format!("{}x{}", "(".repeat(count), ")".repeat(count)));
    file("Operations in a formula", 30_000, &|count| format!("x{}", "+x".repeat(count - 1)));
    file("Parameters of a formula", 3000, &|count| numbered(count, |at| format!("param k{at} = 1;")) + "x");
    file("Blocks in a formula", 5000, &|count| "if x {} ".repeat(count) + "x");
    let (rig, max) = (Rig::new(), table.max("Iterations for one pixel or element"));
    rig.write("file", format!("for i in range({max}) {{ }} 1"));
    Outcome::of(&mut capped(&rig, RENDER)).expect(0, "");
    rig.write("file", format!("for i in range({max} + 1) {{ }} 1"));
    refused(&rig, RENDER, 1, max);
    let error = warpline::arrays::Backend::cpu().zeros::<f32>(1).unwrap().map("while 1 { } a").unwrap_err().to_string();
    assert!(error.contains("element 0") && error.contains(&max.to_string()), "{error}");
    // The tests in `formulas` wait for the first of these. The second needs a real GPU.
    let stated = ["Seconds of loops for a live view's picture", "Seconds of loops for one pixel or element on a GPU"];
    assert_eq!(
        stated.map(|what| table.max(what) as u64),
        [constants::MAX_SERVICE_LOOP_TIME, constants::MAX_GPU_LOOP_TIME].map(|time| time.as_secs())
    );
}

fn requests(table: &LimitTable) {
    let (rig, connections) = (with_clip(), table.max("Connections"));
    setrlimit(Resource::Nofile, Rlimit { current: Some(4 * connections as u64), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let arguments = format!("{CLIP} --fps 1 --view name=a,size=16x16 --listen 127.0.0.1:0");
    let served = Served::spawn(&mut capped(&rig, &arguments)).listening();
    let ask = |method, path: &str, header: &str, body: &str| {
        served.request(method, &format!("/api/views{path}"), &["Content-Type: application/json", header], body).status
    };
    let max = table.max("A request's headers");
    assert_eq!([max - 200, max].map(|len| ask("GET", "", &format!("A: {}", "a".repeat(len)), "")), [200, 431]);
    let max = table.max("A request's body");
    assert_eq!(ask("PATCH", "/a", "A: a", &format!("{{{}}}", " ".repeat(max - 2))), 200);
    assert_eq!([max + 1, 1 << 40].map(|len| ask("PATCH", "/a", &format!("Content-Length: {len}"), "")), [413; 2]);
    let max = table.max("Tags and attributes in an ONVIF request");
    let call = |count: usize| {
        let request = "<GetScopes xmlns='http://www.onvif.org/ver10/device/wsdl'/>";
        let text = format!("<Envelope><Body>{request}{}</Body></Envelope>", "<a/>".repeat(count - 6));
        served.request("POST", "/onvif/device_service", &[], &text).status
    };
    assert_eq!([max, max + 1, 15_000].map(call), [200, 400, 400]);
    let max = table.max("Presets of a view");
    let saved = (0..=max).map(|at| ask("PUT", &format!("/a/presets/{at}"), "A: a", ""));
    assert_eq!(saved.take_while(|status| *status < 300).count(), max);
    let max = table.max("Pixels in all views, through the API");
    let sized = |height: usize| ask("PATCH", "/a", "A: a", &format!(r#"{{"size": "16384x{height}"}}"#));
    assert_eq!([max / 16384 + 1, max / 16384].map(sized), [409, 200]);

    let served = Served::spawn(&mut capped(&rig, &arguments)).listening();
    let connect = |_| {
        let mut socket = TcpStream::connect(&served.address).unwrap();
        socket.write_all(b"G").unwrap();
        socket
    };
    let _held: Vec<_> = (1..connections).map(connect).collect();
    assert_eq!(served.get("/api/views").status, 200);
    let _more: Vec<_> = (0..2).map(connect).collect();
    eventually("the refusal", || served.log().contains("turned away").then_some(()));
    assert!(served.metric("http_connections") <= connections as f64);
}

#[test]
fn every_stated_limit_holds_under_a_cap_on_memory_and_time() {
    let table = LimitTable::new();
    [pictures, settings, waiting_views, calibrations, formulas, requests].iter().for_each(|check| check(&table));
    let (bins, pair) = (table.max("Bins of a histogram"), warpline::arrays::Backend::cpu().upload(&[0, 1]));
    let histogram =
        |bins| pair.as_ref().unwrap().histogram(bins, 0..=i32::MAX).map(drop).map_err(|error| error.to_string());
    assert!(histogram(bins).is_ok() && histogram(bins + 1).unwrap_err().contains(&bins.to_string()));
    // The library's tests exercise this limit, because it needs a large GPU.
    assert_eq!(table.max("Elements of one sort on a GPU") as u64, constants::MAX_GPU_SORT_LEN);
    // The tests in `video_stream` exercise this limit, because it needs an encoder.
    assert_eq!(table.max("Lowered rates of a view's H.264"), constants::MAX_VIDEO_RATES);
    // The tests in `gpu_video` exercise these two, because they need the simulated Xavier.
    assert_eq!(table.max("A side of a view for the `cuda` encoder"), constants::MAX_CUDA_ENCODER_SIDE as usize);
    assert_eq!(
        table.max("Requested keyframes a second") as f64,
        constants::MIN_KEYFRAME_REQUEST_GAP.as_secs_f64().recip()
    );
    // The tests in `http` wait for these two timeouts.
    let stated = ["Seconds for a request to arrive", "Seconds that a client may read nothing"];
    assert_eq!(
        stated.map(|what| table.max(what) as u64),
        [constants::MAX_REQUEST_TIME, constants::MAX_STALL].map(|time| time.as_secs())
    );
    // The tests in `tests/recorder` go past these.
    assert_eq!(table.max("Pull points"), constants::MAX_PULL_POINTS);
    for (what, time) in [
        ("Seconds between a login's clock and ours", constants::MAX_CLOCK_SKEW),
        ("Seconds of a continuous move", constants::MAX_CONTINUOUS_MOVE),
        ("Seconds of a subscription", constants::MAX_PULL_POINT_LIFETIME),
    ] {
        assert_eq!(table.max(what) as u64, time.as_secs());
    }
    assert_eq!(table.0.into_inner(), []);
}

#[allow(dead_code, reason = "the other limits are tried on the binary")]
#[path = "../../src/base/limits.rs"]
mod constants;

#[test]
fn a_run_that_outgrows_the_memory_says_so() {
    for view in ["size=16384x16384", "size=16384x16384,map=source(x,y)"].iter().filter(|_| !is_emulated()) {
        let arguments = format!("-i demo,size=64x64 --view {view} -o o.jpg");
        Outcome::of(&mut capped(&Rig::new(), &arguments)).expect(1, "out of memory");
    }
}
