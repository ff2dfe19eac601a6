//! Finds the programs and files that tests need from outside the repository.
//!
//! If one is missing, the test prints that it is skipped and passes, unless `WARPLINE_TEST_REQUIRE` lists its name. The
//! integration tests include this file too.

use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Returns `found`. If it is `None`, this prints that the test is skipped, or panics if `WARPLINE_TEST_REQUIRE` lists
/// `name`.
pub fn need<T>(name: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        let required = std::env::var("WARPLINE_TEST_REQUIRE").unwrap_or_default();
        assert!(!required.split(',').any(|word| word == name), "this test needs {name}, which is missing");
        eprintln!("skipped: needs {name}");
    }
    found
}

/// Returns a new command for `program`, if a trial run with `arguments` succeeds.
fn probe(program: &str, arguments: &[&str]) -> Option<Command> {
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success()).then(|| Command::new(program))
}

pub fn ffmpeg() -> Option<Command> {
    need("ffmpeg", probe("ffmpeg", &["-version"]))
}

pub fn gstreamer() -> Option<Command> {
    need("gstreamer", probe("gst-launch-1.0", &["--version"]))
}

/// Finds the RTSP server MediaMTX, through `WARPLINE_TEST_MEDIAMTX` or on the `PATH`.
pub fn mediamtx() -> Option<Command> {
    let program = std::env::var("WARPLINE_TEST_MEDIAMTX").unwrap_or_else(|_| "mediamtx".to_owned());
    need("mediamtx", probe(&program, &["--version"]))
}

/// Returns a command that starts GStreamer's RTSP server. It needs Python's bindings for that server.
pub fn gstreamer_rtsp_server() -> Option<Command> {
    let found = probe("/usr/bin/python3", &["-c", "import gi; gi.require_version('GstRtspServer', '1.0')"]);
    let mut python = need("gstreamer-rtsp-server", found)?;
    python.arg("tests/oracles/gstreamer_rtsp_server.py");
    Some(python)
}

/// Finds libjpeg-turbo's `cjpeg` or `djpeg`.
pub fn libjpeg(program: &str) -> Option<Command> {
    need("libjpeg", probe(program, &["-version"]))
}

/// Returns the path of libfaketime, which gives a program a false date when it is in `LD_PRELOAD`.
pub fn faketime() -> Option<String> {
    let output = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = output.ok().and_then(|output| String::from_utf8(output.stdout).ok());
    need("faketime", library.map(|path| path.trim().to_owned()).filter(|path| !path.is_empty()))
}

/// Finds a Python interpreter that can import OpenCV.
pub fn opencv() -> Option<Command> {
    need("opencv", ["/usr/bin/python3", "python3"].into_iter().find_map(|python| probe(python, &["-c", "import cv2"])))
}

/// Returns the folder of real photos and calibrations that `TEST_SAMPLES` names.
pub fn samples() -> Option<PathBuf> {
    need("samples", std::env::var_os("TEST_SAMPLES").map(PathBuf::from).filter(|folder| folder.is_dir()))
}
