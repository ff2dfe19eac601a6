//! Makes video clips with ffmpeg, and reads warpline's results back with it.

use crate::outside;
use crate::rig::{Outcome, Rig};
use crate::rtsp_camera::Footage;

/// Arguments for a view that repeats the input's frames.
pub const AS_IT_IS: &str = "--lens pinhole,fov=90 --view projection=source";
/// A small moving picture at 10 frames a second, with enough noise that each frame needs several RTP packets.
pub const PATTERN: &str = "-f lavfi -i testsrc2=s=96x64:r=10,noise=alls=40:allf=t,format=yuv420p";

/// Returns a rig, if ffmpeg is installed.
pub fn rig_with_ffmpeg() -> Option<Rig> {
    outside::ffmpeg().map(|_| Rig::new())
}

/// Lists the values of `decoder=` that name an installed program.
pub fn child_decoders() -> Vec<&'static str> {
    ["ffmpeg"].into_iter().chain(outside::gstreamer().map(|_| "gstreamer")).collect()
}

impl Rig {
    fn tool(&self, program: &str, arguments: &str) -> Outcome {
        let mut command = std::process::Command::new(program);
        command.current_dir(self.path("")).args(["-v", "error"]).args(arguments.split_whitespace());
        Outcome::of(&mut command).expect(0, "")
    }

    /// Runs ffmpeg in the rig's folder, and returns its stdout.
    pub fn ffmpeg(&self, arguments: &str) -> Vec<u8> {
        self.tool("ffmpeg", &format!("-y {arguments}")).stdout
    }

    /// Returns the values of one of ffprobe's entries, such as `packet=pts_time`, for the streams of type `v` or `a`.
    pub fn probe(&self, file: &str, streams: &str, entry: &str) -> Vec<String> {
        let arguments = format!("-select_streams {streams} -show_entries {entry} -of default=nw=1:nk=1 {file}");
        String::from_utf8(self.tool("ffprobe", &arguments).stdout).unwrap().lines().map(str::to_owned).collect()
    }

    /// Returns the time of each frame, counted from the first.
    pub fn frame_times(&self, file: &str) -> Vec<f64> {
        let times = self.probe(file, "v", "frame=best_effort_timestamp_time");
        let times: Vec<f64> = times.iter().map(|time| time.parse().unwrap()).collect();
        times.iter().map(|time| time - times[0]).collect()
    }

    /// Returns the size and a digest of each frame's luma, as ffmpeg decodes it.
    pub fn luma_digests(&self, file: &str) -> Vec<String> {
        let output = "-an -vsync passthrough -autoscale 0 -vf extractplanes=y -f framemd5 -";
        let table = String::from_utf8(self.ffmpeg(&format!("-flags +unaligned -i {file} {output}"))).unwrap();
        let rows = table.lines().filter(|line| !line.starts_with('#'));
        rows.map(|row| row.split(',').skip(4).collect()).collect()
    }

    /// Writes `name`, a stream of `PATTERN` with a keyframe every ten pictures unless `options` say otherwise.
    pub fn footage(&self, name: &str, frames: usize, options: &str) -> Footage {
        let start = format!("{PATTERN} -frames:v {frames} -g 10 -bf 0 -sc_threshold 0");
        if name.ends_with(".h265") {
            let x265 = "log-level=0:aud=1:repeat-headers=1:bframes=0:open-gop=0:scenecut=0";
            self.ffmpeg(&format!("{start} -x265-params {x265} {options} {name}"));
            return Footage::H265(self.read(name));
        }
        self.ffmpeg(&format!("{start} -aud 1 -crf 18 {options} {name}"));
        Footage::H264(self.read(name))
    }
}

#[track_caller]
pub fn assert_times(found: &[f64], wanted: &[f64], what: &str) {
    let is_near = found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 0.002);
    assert!(is_near, "{what}: {found:?} is not {wanted:?}");
}
