//! The sink that records H.264 and AAC in MP4 or MPEG-TS, as one file or as segments that each start at a keyframe.

use std::time::{Duration, Instant};

use super::file_writer::FileWriter;
use super::target::Format;
use super::{FrameInfo, Run, VideoSink};
use crate::base::error::Result;
use crate::media::audio::{AudioCodecs, AudioFormat, AudioPacket};
use crate::media::h264::{AccessUnit, FrameMeta, mp4, ts};

/// An MP4 fragment lasts a second, so with a sync this often a power cut costs less than two seconds.
const SYNC_INTERVAL: Duration = Duration::from_millis(800);
/// A disk may stall for this long before pictures are lost.
const MAX_LAG: Duration = Duration::from_secs(10);

enum Container {
    Mp4(Box<mp4::Mp4Muxer>),
    Ts(ts::TsMuxer),
}

pub struct Recording {
    writer: FileWriter,
    format: Format,
    segment: Option<Duration>,
    run: Run,
    /// The muxer of the open file, and the sound for which that file has a track.
    muxer: Option<(Container, Option<AudioFormat>)>,
    expected_sound: Option<AudioFormat>,
    has_warned_of_sound: bool,
    /// The latest picture's time, and the highest frame rate so far.
    latest: Option<(Duration, f64)>,
    /// The muxer's latest output, in a buffer that is used again.
    bytes: Vec<u8>,
    /// The first picture of the present segment, or since the last gap. While there is none, a keyframe is awaited.
    first: Option<FrameMeta>,
    /// The number of closed segments that are not empty.
    segments: u64,
    has_written: bool,
    is_unsynced: bool,
    synced: Instant,
}

impl Recording {
    pub fn new(writer: FileWriter, format: Format, segment: Option<Duration>, run: &Run) -> Self {
        Self {
            writer,
            format,
            segment,
            run: run.clone(),
            muxer: None,
            expected_sound: None,
            has_warned_of_sound: false,
            latest: None,
            bytes: Vec::new(),
            first: None,
            segments: 0,
            has_written: false,
            is_unsynced: false,
            synced: Instant::now(),
        }
    }

    fn write_muxed(&mut self) -> Result<()> {
        let Some(first) = self.first.filter(|_| !self.bytes.is_empty()) else { return Ok(()) };
        let frame = FrameInfo::untimed(self.segments, first.captured, first.fps);
        let header = if let Some((Container::Mp4(muxer), _)) = &self.muxer { muxer.header() } else { &[] };
        if self.writer.append(header, &[&self.bytes], &frame)? {
            (self.has_written, self.is_unsynced) = (true, true);
        } else {
            self.interrupt();
        }
        Ok(())
    }

    /// Writes the open MP4 fragment. `until` is the next picture's time, where that is known.
    fn flush(&mut self, until: Option<Duration>) -> Result<()> {
        self.bytes.clear();
        if let Some((Container::Mp4(muxer), _)) = &mut self.muxer {
            muxer.flush(until, &mut self.bytes);
        }
        self.write_muxed()
    }

    fn sync_if_due(&mut self) -> Result<()> {
        if self.is_unsynced && self.synced.elapsed() >= SYNC_INTERVAL {
            (self.is_unsynced, self.synced) = (false, Instant::now());
            if !self.writer.sync()? {
                self.interrupt();
            }
        }
        Ok(())
    }

    fn close(&mut self, until: Option<Duration>) -> Result<()> {
        if self.first.is_some() {
            self.flush(until)?;
            self.writer.sync()?;
            self.interrupt();
        }
        Ok(())
    }

    /// Interrupts the recording. The next keyframe starts a new segment, or continues the one file after a gap.
    fn interrupt(&mut self) {
        (self.first, self.is_unsynced) = (None, false);
        if self.writer.is_sequence() {
            self.writer.close();
            self.segments += u64::from(std::mem::take(&mut self.has_written));
            self.muxer = None;
        } else if let Some((Container::Mp4(muxer), _)) = &mut self.muxer {
            muxer.discard();
        }
    }

    fn ends_segment(&self, unit: &AccessUnit) -> bool {
        let (Some(first), meta) = (self.first, unit.meta) else { return false };
        // Capture times jitter, and a keyframe that is slightly early would cost a whole interval.
        let length = meta.time.saturating_sub(first.time).as_secs_f64() + 0.5 / meta.fps;
        let is_long = self.segment.is_some_and(|segment| length >= segment.as_secs_f64());
        let has_new_sound = self.expected_sound.is_some()
            && self.muxer.as_ref().is_some_and(|(_, sound)| *sound != self.expected_sound);
        unit.is_key && (is_long || meta.size != first.size || (has_new_sound && self.writer.is_sequence()))
    }

    fn new_muxer(&self, first: &FrameMeta) -> (Container, Option<AudioFormat>) {
        let (config, date) =
            (self.expected_sound.and_then(AudioFormat::aac_config), self.run.is_dated.then_some(first.captured.wall));
        let container = match self.format {
            Format::Mp4 => Container::Mp4(mp4::Mp4Muxer::new(config, date).into()),
            _ => Container::Ts(ts::TsMuxer::default()),
        };
        (container, self.expected_sound)
    }
}

impl VideoSink for Recording {
    fn write(&mut self, unit: &AccessUnit) -> Result<()> {
        if !unit.meta.signal {
            return self.close(None);
        }
        if self.ends_segment(unit) {
            self.close(Some(unit.meta.time))?;
        }
        if self.first.is_none() && !unit.is_key {
            self.writer.health().lost(1);
            return Ok(());
        }
        self.first.get_or_insert(unit.meta);
        self.bytes.clear();
        self.latest = Some((unit.meta.time, self.latest.map_or(unit.meta.fps, |(_, fps)| fps.max(unit.meta.fps))));
        let muxer = self.muxer.take().unwrap_or_else(|| self.new_muxer(&unit.meta));
        match self.muxer.insert(muxer) {
            (Container::Mp4(muxer), _) => muxer.write(unit, &mut self.bytes),
            (Container::Ts(muxer), sound) => {
                // Unlike MP4's, the tables of MPEG-TS can change at any keyframe.
                *sound = self.expected_sound.or(*sound);
                muxer.has_sound = sound.is_some();
                muxer.write(unit, &mut self.bytes);
            }
        }
        self.write_muxed()?;
        self.sync_if_due()
    }

    fn sound_codecs(&self) -> Option<AudioCodecs> {
        Some(AudioCodecs::Aac)
    }

    fn expect_sound(&mut self, format: Option<AudioFormat>) {
        self.expected_sound = format;
    }

    fn write_sound(&mut self, packet: &AudioPacket) -> Result<()> {
        self.bytes.clear();
        match self.muxer.as_mut().filter(|_| self.first.is_some()) {
            Some((Container::Ts(muxer), _)) => muxer.write_sound(packet, &mut self.bytes),
            Some((Container::Mp4(muxer), sound)) if *sound == Some(packet.format) => muxer.write_sound(packet),
            Some(_) if !self.writer.is_sequence() && !std::mem::replace(&mut self.has_warned_of_sound, true) => {
                log::warn!(
                    "the sound is now {}, for which the MP4 file has no track, so it is left out; record in segments or to .ts",
                    packet.format
                )
            }
            _ => {}
        }
        self.write_muxed()
    }

    fn lag(&self) -> Duration {
        MAX_LAG
    }

    fn skipped(&mut self, units: u64) {
        self.writer.health().lost(units);
    }

    fn idle(&mut self) {
        // A fault that lasts is met again by the next write, which can report it.
        let _ = self.flush(None).and_then(|()| self.sync_if_due());
    }

    fn finish(&mut self) -> Result<()> {
        // A file whose rate varies ends with a picture of the shortest length, so that it does not outlast its source.
        let end = |(time, fps): (Duration, f64)| time.checked_add(Duration::try_from_secs_f64(fps.recip()).ok()?);
        self.close(self.latest.filter(|_| !self.run.live).and_then(end))
    }
}
