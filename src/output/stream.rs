//! The sink for MJPEG and Y4M, which put all frames into one file or pipe.

use super::file_writer::FileWriter;
use super::{FrameInfo, Sink};
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::media::picture::{Encoding, Picture};

/// A frame may be shown this many seconds from its own time, and one frame more, without a warning.
const MAX_TIME_ERROR: f64 = 0.1;

pub struct StreamSink {
    writer: FileWriter,
    /// The size that the Y4M header states, once it is written.
    size: Option<Size>,
    /// A frame rate, and the Y4M header that states it. A file that is new or has been emptied starts with this.
    header: (f64, String),
    /// The time at which a player would show the next frame of Y4M, and the rate at which it plays them.
    playback: Option<(f64, f64)>,
    has_warned_of_time: bool,
}

impl StreamSink {
    pub fn new(writer: FileWriter) -> Self {
        Self { writer, size: None, header: (f64::NAN, String::new()), playback: None, has_warned_of_time: false }
    }

    /// Warns if a player would show this frame at another time than its own.
    fn check_time(&mut self, frame: &FrameInfo) {
        let (due, fps) = self.playback.unwrap_or((frame.seconds, frame.fps));
        self.playback = Some((due + fps.recip(), fps));
        let is_off = frame.has_source_time && (frame.seconds - due).abs() > MAX_TIME_ERROR + fps.recip();
        if is_off && !std::mem::replace(&mut self.has_warned_of_time, true) {
            log::warn!(
                "the frames are not evenly spaced, but Y4M plays them all at {fps:.3} a second; .mp4 and .ts keep their times"
            );
        }
    }
}

impl Sink for StreamSink {
    fn check(&mut self, picture: &Picture) -> Result<()> {
        if let Some(size) = self.size.filter(|size| *size != picture.size) {
            self.writer.end_early();
            return Err(Error::failed(format!(
                "the view went from {size} to {}, but Y4M holds one size; give the view a fixed size=",
                picture.size
            )));
        }
        Ok(())
    }

    fn write(&mut self, picture: &Picture, frame: &FrameInfo) -> Result<()> {
        if picture.encoding != Encoding::Yuv420 {
            return self.writer.append(&[], &[picture.bytes()], frame).map(drop);
        }
        self.check_time(frame);
        if self.header.0 != frame.fps {
            self.header = (frame.fps, y4m_header(picture.size, frame.fps));
        }
        self.writer.append(self.header.1.as_bytes(), &[b"FRAME\n", picture.bytes()], frame)?;
        self.size = Some(picture.size);
        Ok(())
    }

    fn skipped(&mut self, pictures: u64) {
        self.writer.health().lost(pictures);
    }

    fn finish(&mut self) -> Result<()> {
        self.writer.finish()
    }
}

pub fn y4m_header(Size { width, height }: Size, fps: f64) -> String {
    let (frames, seconds) = ratio(fps);
    format!("YUV4MPEG2 W{width} H{height} F{frames}:{seconds} Ip A1:1 C420jpeg XCOLORRANGE=LIMITED\n")
}

/// Returns the rate as the simplest fraction that equals it and fits a reader's 32-bit integers.
fn ratio(fps: f64) -> (u64, u64) {
    const MAX_TERM: f64 = i32::MAX as f64;
    // Numbers such as 29.97 are how people write the NTSC rates.
    if let Some(rate) = [24, 30, 48, 60, 120].into_iter().find(|&rate| (fps - rate as f64 / 1.001).abs() < 0.005) {
        return (rate * 1000, 1001);
    }
    let fps = fps.clamp(2.0 / MAX_TERM, MAX_TERM);
    let (mut before, mut best, mut rest) = ((1.0, 0.0), (fps.floor(), 1.0), fps);
    while (best.0 / best.1 - fps).abs() > fps * 1e-12 {
        rest = 1.0 / rest.fract();
        let next = (rest.floor() * best.0 + before.0, rest.floor() * best.1 + before.1);
        if next.0.max(next.1) > MAX_TERM {
            break;
        }
        (before, best) = (best, next);
    }
    (best.0 as u64, best.1 as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_exact_fractions() {
        let rates = [30.0, 29.97, 24000.0 / 1001.0, 12.5, 0.1, 1.0 / 3600.0, 15000.0 / 1001.0, 7.3];
        let ratios = [(30, 1), (30000, 1001), (24000, 1001), (25, 2), (1, 10), (1, 3600), (15000, 1001), (73, 10)];
        assert_eq!(rates.map(ratio), ratios);
    }
}
