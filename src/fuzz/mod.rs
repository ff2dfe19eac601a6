//! The fuzz targets, which state what must hold for any input to each of our parsers.
//!
//! `scripts/fuzz.sh` searches for an input that breaks one, and the tests try a fixed set of damaged seeds.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a panic is how a target reports")]

mod memory_file;
mod pictures;
mod rtsp_server;
mod soap;
mod streams;
#[cfg(test)]
mod tests;
mod texts;
mod video;

use std::fs;
use std::path::{Path, PathBuf};

use self::memory_file::as_file;

/// One parser under test.
pub struct FuzzTarget {
    /// The name by which `scripts/fuzz.sh` selects the target.
    pub name: &'static str,
    /// The folder in `tests/seeds` that holds its valid inputs.
    seeds: &'static str,
    /// Runs the parser on an input. It panics on a fault, and returns whether the input was accepted.
    pub check: fn(&[u8]) -> bool,
}

/// Every fuzz target.
pub const TARGETS: [FuzzTarget; 19] = [
    FuzzTarget { name: "specs", seeds: "specs", check: texts::specs },
    FuzzTarget { name: "views", seeds: "views", check: pictures::views },
    FuzzTarget { name: "settings", seeds: "settings", check: texts::settings },
    FuzzTarget { name: "calibrations", seeds: "calibrations", check: texts::calibrations },
    FuzzTarget { name: "formulas", seeds: "formulas", check: texts::formulas },
    FuzzTarget { name: "state", seeds: "state", check: texts::state },
    FuzzTarget { name: "soap", seeds: "soap", check: soap::request },
    FuzzTarget { name: "y4m", seeds: "y4m", check: streams::y4m },
    FuzzTarget { name: "mjpeg", seeds: "jpeg", check: streams::mjpeg },
    FuzzTarget { name: "flv", seeds: "flv", check: streams::flv },
    FuzzTarget { name: "mp4", seeds: "mp4", check: video::file },
    FuzzTarget { name: "annex-b", seeds: "annex-b", check: video::file },
    FuzzTarget { name: "rtp", seeds: "rtp", check: video::rtp },
    FuzzTarget { name: "rtsp", seeds: "rtsp", check: rtsp_server::requests },
    FuzzTarget { name: "nut", seeds: "nut", check: video::nut },
    FuzzTarget { name: "gdp", seeds: "gdp", check: video::gdp },
    FuzzTarget { name: "jpeg", seeds: "jpeg", check: pictures::jpeg },
    FuzzTarget { name: "gpu-jpeg", seeds: "jpeg", check: pictures::gpu_jpeg },
    FuzzTarget { name: "gpu-views", seeds: "views", check: pictures::gpu_views },
];

impl FuzzTarget {
    /// Reads the inputs that fuzzing starts from: each file in the target's folder, or each line of its `lines.txt`.
    pub fn seeds(&self, repository: &Path) -> Vec<Vec<u8>> {
        let read = |path: PathBuf| match fs::read(&path).unwrap() {
            text if path.ends_with("lines.txt") => {
                text.trim_ascii().split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect()
            }
            bytes => vec![bytes],
        };
        let folder = fs::read_dir(repository.join("tests/seeds").join(self.seeds)).unwrap();
        let mut paths: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.into_iter().flat_map(read).collect()
    }
}
