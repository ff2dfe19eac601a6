//! Parses ffmpeg's log, for its errors and for the facts about a stream that NUT does not carry.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::media::frame::{Colour, Matrix, Range, Siting};

/// The error for an ffmpeg that rejects our log level.
pub const TOO_OLD: &str = "this ffmpeg is older than version 4";
/// ffmpeg itself distrusts a `tbr` above this many frames a second.
const MAX_USUAL_RATE: f64 = 210.0;

/// One of the input's video streams, as ffmpeg describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoggedVideo {
    pub codec: String,
    pub fps: Option<f64>,
    pub is_709: bool,
    pub is_hdr: bool,
    pub is_rotated: bool,
}

#[derive(Default)]
pub struct FfmpegLog {
    /// The container's name, once ffmpeg has opened the input.
    pub container: Option<String>,
    pub date: Option<SystemTime>,
    pub videos: Vec<LoggedVideo>,
    /// The first sound stream's codec and profile, such as `aac (LC)`.
    pub sound_codec: Option<String>,
    /// The description of the pixel format that ffmpeg writes, such as `yuv420p(tv, bt709, left)`.
    output_format: Option<String>,
    /// The frames have changed their size, and ffmpeg scales them back to the first.
    pub has_resized: bool,
    is_in_output: bool,
    decoded_frames: u64,
    /// The numbers of the decoded frames that ffmpeg has called corrupt.
    pub damaged_frames: VecDeque<u64>,
}

impl FfmpegLog {
    pub fn read(&mut self, line: &str) {
        if line.contains("decoder -> ") {
            self.decoded_frames += 1;
        } else if line.contains("corrupt decoded frame") {
            self.damaged_frames.push_back(self.decoded_frames);
        } else if line.contains("frame changed from size") || line.contains("because video parameters changed") {
            self.has_resized = true;
        }
        let Some(text) = line.strip_prefix("[info]").map(str::trim_start) else { return };
        if let Some(rest) = text.strip_prefix("Input #0, ") {
            self.container = rest.split(',').next().map(str::to_owned);
        } else if text.starts_with("Output #0") {
            self.is_in_output = true;
        } else if let Some(stream) = text.strip_prefix("Stream #0:").filter(|stream| !stream.contains("(attached pic)"))
        {
            self.read_stream(stream);
        } else if self.is_in_output {
        } else if let Some(date) = text.strip_prefix("creation_time") {
            let date = date.trim_start_matches([' ', ':']).parse::<jiff::Timestamp>().ok();
            self.date = self.date.or(date
                .and_then(|date| date.as_duration().try_into().ok())
                .filter(|since| *since > Duration::ZERO)
                .map(|since| UNIX_EPOCH + since));
        } else if let Some((video, (_, angle))) = self.videos.last_mut().zip(text.split_once("rotation of ")) {
            video.is_rotated = !angle.trim_start_matches('-').starts_with("0.00");
        }
    }

    /// Reads a line such as `Stream #0:0: Video: h264 (High), yuv420p(tv, bt709, progressive), 640x480, 25 fps`.
    fn read_stream(&mut self, stream: &str) {
        if let Some((_, sound)) = stream.split_once(": Audio: ").filter(|_| !self.is_in_output) {
            self.sound_codec.get_or_insert_with(|| sound.split(',').next().unwrap_or_default().to_owned());
        }
        let Some((_, video)) = stream.split_once(": Video: ") else { return };
        let format = video.split_once(", yuv").and_then(|(_, rest)| rest.split(')').next()).unwrap_or_default();
        if self.is_in_output {
            self.output_format = Some(format.to_owned());
            return;
        }
        let rate = |unit| video.split(", ").find_map(|part| part.split_once(unit)?.0.parse::<f64>().ok());
        // `tbr` is the usual rate, unless it counts the fields of interlaced video or the ticks of a clock.
        let average_rate = rate(" fps");
        let is_usual =
            |usual: &f64| *usual <= MAX_USUAL_RATE && average_rate.is_none_or(|fps| (usual / fps - 2.0).abs() > 0.1);
        let usual_rate = rate(" tbr").filter(is_usual);
        // In `bt470bg/bt709/bt709`, the first name is the matrix. BT.709 stands in for BT.2020, as the closest we have.
        let names_709 = |note: &str| ["bt709", "bt2020", "smpte240m"].iter().any(|name| note.starts_with(name));
        self.videos.push(LoggedVideo {
            codec: video.split([' ', ',']).next().unwrap_or_default().to_owned(),
            fps: usual_rate.or(average_rate).filter(|fps| *fps > 0.0),
            is_709: format.split(['(', ' ']).any(names_709),
            is_hdr: format.contains("arib-std-b67") || format.contains("smpte2084"),
            is_rotated: false,
        });
    }

    /// Returns the colour space and the chroma siting of the frames that ffmpeg writes for a video track.
    pub fn frame_colour(&self, track: usize) -> (Colour, Siting) {
        let format = self.output_format.as_deref().unwrap_or_default();
        let has = |word| format.split(['(', ',', ' ']).any(|note| note == word);
        let range = if format.starts_with('j') || has("pc") { Range::Full } else { Range::Limited };
        let matrix =
            if self.videos.get(track).is_some_and(|video| video.is_709) { Matrix::Bt709 } else { Matrix::Bt601 };
        let siting = [("left", Siting::Left), ("topleft", Siting::TopLeft)].into_iter().find(|(word, _)| has(word));
        (Colour::Ycc(matrix, range), siting.map_or(Siting::Centre, |(_, siting)| siting))
    }
}

/// Returns the error message in a line of ffmpeg's log, or `None` if the line is of no use to the user.
pub fn error_in(line: &str) -> Option<String> {
    match ["[error] ", "[fatal] ", "[panic] "].iter().find_map(|level| line.split_once(level)) {
        Some((_, message)) if message.starts_with("To ignore this") || message.starts_with("pipe:0") => None,
        Some((_, "fd:: Protocol not found")) => {
            Some("on Windows it reads files only from version 6 on; update it".into())
        }
        Some((_, message)) => Some(message.trim_start_matches("file:/dev/stdin: ").to_owned()),
        None if line.starts_with("Invalid loglevel") => Some(format!("{TOO_OLD}; use decoder=gstreamer")),
        // A line with no level is kept, since it may be the dynamic loader's error. Lines in quotes are dropped: they
        // are the list of levels from an ffmpeg that is too old to mark its lines.
        None => (!line.starts_with(['[', '"']) && !line.starts_with("Last message")).then(|| line.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_matrix_is_told_from_the_primaries() {
        let is_709 = |notes| {
            let mut log = FfmpegLog::default();
            log.read(&format!("[info]   Stream #0:0: Video: h264 (High), yuv420p{notes}, 8x8, 12.50 fps, 25 tbr"));
            assert_eq!((log.videos[0].codec.as_str(), log.videos[0].fps), ("h264", Some(12.5)));
            log.videos[0].is_709
        };
        assert_eq!(["(tv, bt709/unknown/unknown)", "(tv, bt470bg/bt709/bt709)", ""].map(is_709), [true, false, false]);
    }
}
