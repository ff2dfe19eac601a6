//! Tests the streams of `warpline::vision` against the command, and on mock cameras.

use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use warpline::vision::{ErrorKind, Frame, OpenOptions, Stream, Target, View};

use crate::clips::{PATTERN, assert_times, rig_with_ffmpeg};
use crate::rig::Outcome;
use crate::rtsp_camera::{Footage, Quirk, RtspCamera};
use crate::served::eventually;

const LENS: &str = "equidistant,fov=180";
const PATIENCE: Duration = Duration::from_secs(60);

fn options() -> OpenOptions {
    OpenOptions::new().lens(LENS.parse().unwrap()).target(Target::Cpu)
}

fn open(input: impl AsRef<std::ffi::OsStr>) -> Stream {
    options().view("a", View::new().size([32, 32])).open(input).unwrap()
}

fn next(stream: &mut Stream) -> Frame {
    stream.next_within(PATIENCE).unwrap().unwrap()
}

#[test]
fn a_clip_gives_the_pictures_of_the_command_at_the_times_that_ffprobe_reads() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let uneven = "-vf setpts=N*N/(10*TB) -vsync passthrough -metadata creation_time=2020-01-01T00:00:00Z";
    rig.ffmpeg(&format!("{PATTERN} -frames:v 6 {uneven} a.mp4"));
    let views = [("a", "yaw=30,size=64x48"), ("b", "color=1-r,size=40x30"), ("c", "label=hall,size=160x90")];
    let flags: String = views.iter().map(|(name, keys)| format!(" --view name={name},{keys}")).collect();
    rig.run(&format!("run -i a.mp4 --backend cpu --lens {LENS} --mount ceiling{flags} -o {{view}}/{{n}}.png"))
        .expect(0, "");
    let options = views.iter().fold(options(), |options, (name, keys)| options.view(*name, keys.parse().unwrap()));
    let stream = options.mount("ceiling".parse().unwrap()).open(rig.path("a.mp4")).unwrap();
    let frames: Vec<_> = stream.map(Result::unwrap).collect();
    assert_times(&Vec::from_iter(frames.iter().map(Frame::time)), &rig.frame_times("a.mp4"), "a.mp4");
    assert_eq!(frames[0].wall_time(), Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_836_800)));
    for (index, frame) in frames.iter().enumerate() {
        for (name, picture) in frame.views() {
            let wanted = rig.picture(&format!("{name}/{}", rig.list(name)[index]));
            assert!(picture.rgb() == *wanted.as_raw(), "frame {index} of {name}");
        }
    }
}

#[test]
fn a_camera_gives_its_newest_frame_and_counts_the_rest() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 1 -huffman default -pix_fmt yuvj420p a.jpg"));
    for footage in [rig.footage("a.h264", 40, ""), Footage::Jpeg(rig.read("a.jpg"), 40)] {
        let camera = RtspCamera::start(&footage, Quirk::None, 200.0);
        camera.allow(20);
        let mut stream = open(format!("{},timeout=600", camera.url));
        let mut seen = vec![next(&mut stream)];
        // A child decoder may hold the last pictures back.
        while seen.last().unwrap().index() < 15 {
            std::thread::sleep(Duration::from_millis(300));
            seen.push(next(&mut stream));
        }
        let counted: u64 = seen.iter().map(|frame| 1 + frame.skipped()).sum();
        assert!(seen.len() < 10 && counted == seen.last().unwrap().index() + 1, "{seen:?}");
        assert!(stream.is_live() && seen[0].wall_time().is_some_and(|time| time.elapsed().unwrap() < PATIENCE));
    }
}

#[test]
fn a_camera_is_waited_for_with_a_timeout_and_reconnected_once_it_has_worked() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    let camera = RtspCamera::start(&rig.footage("a.h264", 10, ""), Quirk::None, 100.0);
    camera.allow(0);
    let mut stream = open(&camera.url);
    for timeout in [Duration::ZERO, Duration::from_millis(120)] {
        let start = Instant::now();
        assert_eq!(stream.next_within(timeout).unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(start.elapsed() >= timeout);
    }
    camera.allow(usize::MAX);
    let mut times = Vec::new();
    while camera.sessions() < 3 {
        times.push(next(&mut stream).time());
    }
    assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
}

#[test]
fn a_camera_that_never_worked_is_an_error_and_ends_the_stream() {
    // The listener stays open, so that no other test gets its port.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for scheme in ["rtsp", "http"] {
        let mut stream = open(format!("{scheme}://admin:hunter2@{address}/camera"));
        let error = stream.next_within(PATIENCE).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && !error.to_string().contains("hunter2"), "{error:?}");
        assert!(stream.next().is_none());
    }
}

/// Returns the signals that this thread blocks, that the process ignores and that it catches, and its children.
fn signals_and_children() -> String {
    let read = |path: std::path::PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let status = read("/proc/thread-self/status".into());
    let masks = status.lines().filter(|line| ["SigBlk", "SigIgn", "SigCgt"].iter().any(|key| line.starts_with(key)));
    let children =
        std::fs::read_dir("/proc/self/task").unwrap().map(|task| read(task.unwrap().path().join("children")));
    masks.map(str::to_owned).chain(children).collect()
}

#[test]
#[ignore = "the next test runs it in a process of its own"]
fn a_program_that_reads_a_damaged_clip() {
    let Some(clip) = std::env::var_os("TEST_CLIP") else { return };
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let before = (signals_and_children(), threads());
    eprint!("<");
    print!("<");
    assert!(open(&clip).filter(Result::is_ok).count() > 100);
    let mut stream = open(&clip);
    assert_eq!(next(&mut stream).view("a").unwrap().size(), [32, 32]);
    drop(stream);
    assert_eq!(signals_and_children(), before.0);
    eventually("the threads end", || (threads() == before.1).then_some(()));
    eprint!(">");
    print!(">");
}

#[test]
fn the_library_prints_nothing_reads_no_settings_and_leaves_no_handler_thread_or_child() {
    let Some(rig) = rig_with_ffmpeg() else { return };
    rig.ffmpeg(&format!("{PATTERN} -frames:v 300 -g 10 -bsf:v noise=20000 a.mkv"));
    let mut program = Command::new(std::env::current_exe().unwrap());
    program.args(["--ignored", "--nocapture", "--exact", "library::a_program_that_reads_a_damaged_clip"]);
    program.env("TEST_CLIP", rig.path("a.mkv")).env("WARPLINE_CONFIG", "absent.toml").env("WARPLINE_FRAMES", "1");
    let outcome = Outcome::of(program.env("RUST_LOG", "trace")).expect(0, "");
    assert!(outcome.stderr == "<>" && String::from_utf8_lossy(&outcome.stdout).contains("<>"), "{}", outcome.stderr);
}
