//! Checks that the steady state does not allocate: a long run allocates no more often than a short one.
//!
//! Each run starts this test program again, which then acts as `warpline` with a counting allocator.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is a test")]

#[allow(dead_code, reason = "shared with the unit tests, which use the rest")]
#[path = "../src/testing/outside.rs"]
mod outside;

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

const BE_WARPLINE: &str = "ALLOCATIONS_BE_WARPLINE";
const FEW_FRAMES: u64 = 50;
const MORE_FRAMES: u64 = 500;
/// How far pools and queues fill depends on timing, so two runs may differ by this many allocations.
const SLACK: u64 = MORE_FRAMES / 5;

struct Counting;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: every call is forwarded to the system allocator. The default `realloc` goes through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller upholds `GlobalAlloc`'s contract, which is also that of `System`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds `GlobalAlloc`'s contract, and `alloc` got the address from `System`.
        unsafe { System.dealloc(address, layout) }
    }
}

/// A scenario that processes the given number of frames, and returns the number of allocations.
type Case = fn(&Run, u64) -> u64;

const CASES: [(&str, Case); 12] = [
    ("demo_to_stdout", |run, frames| run.write("-i demo,size=32x32 --view size=16x16 -o -", frames)),
    ("y4m_to_files", |run, frames| {
        let views = "--view size=16x16 --view size=16x16,yaw=20";
        run.write(&format!("-i clip.y4m {views} -o {{view}}.mjpeg -o one.y4m,view=view1,fps=15"), frames)
    }),
    ("mjpeg_to_raw_stdout", |run, frames| run.write("-i clip.mjpeg --view size=16x16 -o -,format=y4m", frames)),
    ("measured_view", |run, frames| run.write("-i clip.y4m --view size=16x16,measure=true -o -", frames)),
    ("levels", |run, frames| run.write("-i clip.y4m --view size=16x16,levels=auto -o -", frames)),
    ("formulas", |run, frames| {
        run.write("-i clip.y4m --view size=16x16,map=source(y,x),color=param\tk=2;k*r -o -", frames)
    }),
    ("masks_and_labels", |run, frames| {
        // At one frame a second, each frame has a new time.
        let views = "--view size=208x16,label={time} --view size=32x32,label={view},levels=auto";
        run.write(
            &format!("-c masks.toml -i slow.y4m {views} -o -,view=view1 -o /dev/null,format=y4m,view=view2"),
            frames,
        )
    }),
    ("masked_still", |run, frames| run.write("-c masks.toml -i still.jpg --view size=16x16 -o -", frames)),
    ("video_to_files", |run, frames| run.write("-i clip.y4m --view size=32x32 -o out.mp4 -o out.ts", frames)),
    ("two_videos_to_files", |run, frames| {
        run.write("-i clip.y4m --view size=16x16 --view size=16x16,yaw=20 -o {view}.ts", frames)
    }),
    ("video_viewer", |run, frames| run.serve(frames, &[("stream.ts", b"\x09\xf0")])),
    ("viewers", |run, frames| run.serve(frames, &[("stream", b"/jpeg"), ("stream.y4m", b"FRAME")])),
];

struct Run<'a> {
    folder: &'a Path,
    backend: &'a str,
}

impl Run<'_> {
    fn start(&self, arguments: &str) -> Child {
        let (runner, own) =
            (std::env::var("WARPLINE_TEST_RUNNER").unwrap_or_default(), std::env::current_exe().unwrap());
        let mut words = runner.split_whitespace().chain(own.to_str());
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(["--loop", "--lens=equidistant", "--backend", self.backend])
            .args(arguments.split(' '));
        if let Ok(simulator) = std::env::var("WARPLINE_TEST_SIMULATOR") {
            command.env("LD_LIBRARY_PATH", format!("{simulator}/11.4"));
        }
        command.env(BE_WARPLINE, "1").env_remove("RUST_LOG").current_dir(self.folder);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn write(&self, arguments: &str, frames: u64) -> u64 {
        count(self.start(&format!("{arguments} --frames {frames}")))
    }

    /// Serves the clients until each has read `frames` pictures. A client is a path and a marker that occurs
    /// once per picture. The marker's last byte must not occur earlier in it.
    fn serve(&self, frames: u64, clients: &[(&str, &[u8])]) -> u64 {
        let mut child =
            self.start("-i clip.y4m --view size=32x32 --fps 500 --keyframe-interval 0.1 --listen 127.0.0.1:0");
        let address = BufReader::new(child.stderr.as_mut().unwrap())
            .lines()
            .find_map(|line| Some(line.unwrap().split_once("serving on http://")?.1.trim_end_matches('/').to_owned()))
            .expect("it does not serve");
        let watch = |path: &str, mark: &[u8]| {
            let mut socket = TcpStream::connect(&address).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
            write!(socket, "GET /views/view1/{path} HTTP/1.0\r\n\r\n").unwrap();
            let parts = BufReader::new(socket).split(mark[mark.len() - 1]).map_while(Result::ok);
            parts.filter(|part| part.ends_with(&mark[..mark.len() - 1])).take(frames as usize).count() as u64
        };
        let seen: Vec<u64> = std::thread::scope(|scope| {
            let threads: Vec<_> = clients.iter().map(|(path, mark)| scope.spawn(|| watch(path, mark))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(seen, vec![frames; clients.len()]);
        count(child)
    }
}

/// Waits for a run to succeed, and returns the number of allocations, which is the last line of its log.
fn count(mut child: Child) -> u64 {
    let mut log = String::new();
    child.stderr.take().unwrap().read_to_string(&mut log).unwrap();
    assert!(child.wait().unwrap().success(), "{log}");
    log.lines().last().and_then(|line| line.parse().ok()).unwrap_or_else(|| panic!("no count: {log}"))
}

/// Returns the allocations allowed for file outputs, which read the mount tables once a second at any frame
/// rate.
fn allowance_for(time: Duration) -> u64 {
    let lines = |table| std::fs::read_to_string(table).map_or(0, |text| text.lines().count()) as u64;
    time.as_secs() * 3 * (40 + lines("/proc/self/mounts") + lines("/etc/fstab"))
}

fn check(backend: &str, name: &str, case: Case) {
    if backend == "cuda" && outside::need("simulator", std::env::var_os("WARPLINE_TEST_SIMULATOR")).is_none() {
        return;
    }
    if backend == "cpu" && name.contains("video") && outside::ffmpeg().is_none() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    // The clips are so short that looping is measured too, and their rows need padding.
    Run { folder: folder.path(), backend: "cpu" }
        .write("-i demo,size=32x32 --view size=40x40 -o clip.y4m -o clip.mjpeg -o still.jpg", 3);
    Run { folder: folder.path(), backend: "cpu" }.write("-i demo,size=32x32,fps=1 --view size=40x40 -o slow.y4m", 3);
    std::fs::write(folder.path().join("masks.toml"), "masks.a.points = [[0, 0], [1, 0], [0, 1]]").unwrap();
    let run = Run { folder: folder.path(), backend };
    let is_steady = |_| {
        let (short, start) = (case(&run, FEW_FRAMES), Instant::now());
        let long = case(&run, FEW_FRAMES + MORE_FRAMES);
        println!("{name}: {MORE_FRAMES} more frames take the count from {short} to {long}");
        short > 0 && long <= short + SLACK + if name.ends_with("files") { allowance_for(start.elapsed()) } else { 0 }
    };
    // A stall on a busy machine fills the queues further, so this retries. A real allocation per frame fails
    // every time.
    assert!((0..4).any(is_steady), "{name} allocates for each frame");
}

/// Returns whether the name filters and `--skip` of `cargo test` select this case.
fn is_chosen(name: &str) -> bool {
    let (mut arguments, mut filters) = (std::env::args().skip(1), Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--list" | "--ignored" => return false,
            "--skip" if arguments.next().is_some_and(|skipped| name.contains(&skipped)) => return false,
            "--test-threads" | "--color" | "--format" => _ = arguments.next(),
            flag if flag.starts_with('-') => {}
            _ => filters.push(argument),
        }
    }
    filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
}

fn main() -> ExitCode {
    if std::env::var_os(BE_WARPLINE).is_some() {
        let status = warpline::main();
        eprintln!("{}", ALLOCATIONS.load(Ordering::Relaxed));
        return status;
    }
    for backend in ["cpu", "cuda"] {
        for (name, case) in CASES {
            let name = format!("allocations::{backend}::{name}");
            // The simulated Xavier runs only the prebuilt kernels.
            if is_chosen(&name) && !name.ends_with("cuda::formulas") {
                check(backend, &name, case);
            }
        }
    }
    ExitCode::SUCCESS
}
