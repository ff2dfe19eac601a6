//! Reads MP4 and MOV files, whole or in fragments. `mp4_atom` parses the boxes.

mod prune;
mod samples;
mod track;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::{Duration, UNIX_EPOCH};

use mp4_atom::{Atom, Header, Moof, Moov, ReadFrom};

use self::prune::hide_unneeded_boxes;
use self::samples::{Sample, fragment_samples};
use self::track::{Mp4Track, VideoEntry, has_rotation, sound_format, video_entries};
use crate::base::error::Error;
use crate::base::limits::{MAX_MP4_INDEX_BYTES, MAX_VIDEO_PACKET_BYTES};
use crate::capture::feed::unreadable;
use crate::capture::video::demuxer::{
    CodedPicture, ContainerInfo, Demuxed, Demuxer, ReadError, ReadResult, no_such_track,
};
use crate::capture::video::keys::TrackChoice;
use crate::capture::video::plan::VideoPlan;
use crate::media::audio::AudioPacket;
use crate::media::frame::Pool;
use crate::media::h264::mp4::SECONDS_1904_TO_1970;
use crate::os::child::FFMPEG;

/// Sound is read this many seconds ahead of the pictures, so that an output has it by the time it gets their frames.
const SOUND_LEAD: f64 = 1.0;

/// Only a child that also decodes can stand in for this reader, since copying the packets would ignore the edit list.
fn refuse(reason: impl Into<String>) -> ReadError {
    ReadError::NeedsDecodingChild(Error::failed(reason))
}

/// The file's top-level boxes, which are read one after another.
struct BoxFile {
    file: File,
    len: u64,
    /// Where the next box starts.
    next_box: u64,
}

impl BoxFile {
    /// Skips to the next box of a kind, and returns it with its position. Returns `None` at the end of the file.
    fn find<T: Atom>(&mut self) -> mp4_atom::Result<Option<(T, u64)>> {
        while self.len.saturating_sub(self.next_box) >= 8 {
            let start = self.file.seek(SeekFrom::Start(self.next_box))?;
            let header = Header::read_from(&mut self.file)?;
            let body_start = self.file.stream_position()?;
            self.next_box = header.size.map_or(self.len, |size| body_start.saturating_add(size as u64));
            if header.kind == T::KIND {
                if self.next_box - body_start > MAX_MP4_INDEX_BYTES as u64 {
                    return Err(io::Error::other(format!("it has more than {MAX_MP4_INDEX_BYTES} bytes")).into());
                }
                if self.next_box > self.len {
                    return Err(io::Error::other("it is cut off").into());
                }
                let mut body = vec![0; (self.next_box - body_start) as usize];
                self.file.read_exact(&mut body)?;
                hide_unneeded_boxes(&mut body)?;
                return T::decode_body(&mut &body[..]).map(|atom| Some((atom, start)));
            }
        }
        Ok(None)
    }

    /// Returns `None` if the sample lies beyond the end of the file.
    fn read(&mut self, sample: &Sample) -> ReadResult<Option<Vec<u8>>> {
        if sample.offset.saturating_add(sample.len.into()) > self.len {
            return Ok(None);
        } else if sample.len as usize > MAX_VIDEO_PACKET_BYTES {
            return Err(Error::failed(format!("a picture has more than {MAX_VIDEO_PACKET_BYTES} bytes")).into());
        }
        let mut bytes = vec![0; sample.len as usize];
        let read = self.file.seek(SeekFrom::Start(sample.offset)).and_then(|_| self.file.read_exact(&mut bytes));
        read.map(|()| Some(bytes)).map_err(|error| unreadable("it", &error).into())
    }
}

pub struct Mp4Reader {
    file: BoxFile,
    info: ContainerInfo,
    video: Mp4Track,
    sound: Option<Mp4Track>,
    entries: Vec<VideoEntry>,
    /// The sample description whose parameter sets have been given.
    current_entry: Option<usize>,
    /// A fragmented file's defaults for each track. A whole file has none.
    fragment_defaults: Option<Vec<mp4_atom::Trex>>,
    is_cut_off: bool,
}

impl Mp4Reader {
    pub fn open(file: File, plan: &VideoPlan) -> ReadResult<Self> {
        let len = file.metadata().map_err(|error| unreadable("it", &error))?.len();
        let mut file = BoxFile { file, len, next_box: 0 };
        let found = file.find::<Moov>().map_err(|error| refuse(format!("its index cannot be read: {error}")))?;
        let (movie, _) = found.ok_or_else(|| refuse("it has no index, as when a recording is cut off"))?;
        let tracks_of = |handler: &'static [u8; 4]| {
            movie.trak.iter().filter(move |track| track.mdia.hdlr.handler == handler.into())
        };
        let wanted = plan.keys.track_number();
        let video = tracks_of(b"vide").nth(wanted).ok_or_else(|| no_such_track(wanted, tracks_of(b"vide").count()))?;
        if tracks_of(b"vide").count() > 1 && plan.keys.track == TrackChoice::Unset {
            let note =
                "it has several video tracks, and the first is read; track=N picks one, and track=both joins two";
            plan.logger.log(plan.route_level, note.to_owned());
        }
        let entries = video_entries(video).map_err(refuse)?;
        if has_rotation(video) && plan.keys.applies_rotation {
            plan.warn_of_rotation();
            return Err(refuse("it has a rotation tag"));
        }
        let video = Mp4Track::new(video, &movie, len).map_err(refuse)?;
        let mut sound = None;
        if let Some(track) = tracks_of(b"soun").next().filter(|_| plan.sound.is_some()) {
            sound = sound_format(track).zip(Mp4Track::new(track, &movie, len).ok());
            let refusal = "its sound is not plain AAC";
            match (&sound, plan.falls_back_to(FFMPEG)) {
                (None, true) if video.hides_samples() => return Err(refuse(refusal)),
                (None, true) => return Err(ReadError::Unsupported(Error::failed(refusal))),
                (None, false) => plan.warn(format!("{refusal}, so it is left out; ffmpeg would convert it")),
                (Some(_), _) => {}
            }
        }
        let (format, sound) = sound.unzip();
        let since_1970 =
            movie.mvhd.creation_time.checked_sub(SECONDS_1904_TO_1970).filter(|seconds| (1..1 << 33).contains(seconds));
        let info = ContainerInfo {
            date: since_1970.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds)),
            sound: format,
            pixel_aspect: entries[0].pixel_aspect,
            colour: entries[0].colour,
            ..ContainerInfo::default()
        };
        let fragment_defaults = movie.mvex.map(|extends| extends.trex);
        let mut reader =
            Self { file, info, video, sound, entries, current_entry: None, fragment_defaults, is_cut_off: false };
        let is_whole = reader.fragment_defaults.is_none();
        while reader.video.peek().is_none() && reader.read_fragment() {}
        let (fps, frames) = reader.video.rate_and_count();
        (reader.info.fps, reader.info.frames) = (fps, is_whole.then_some(frames));
        Ok(reader)
    }

    /// Adds the next fragment's samples to the tracks. Returns false if there is none, or it is cut off.
    fn read_fragment(&mut self) -> bool {
        let Some(defaults) = &self.fragment_defaults else { return false };
        let tracks = [Some(&mut self.video), self.sound.as_mut()].into_iter().flatten();
        let added = match self.file.find::<Moof>() {
            Ok(None) => Some(false),
            Ok(Some((fragment, start))) => tracks
                .into_iter()
                .try_for_each(|track| {
                    let samples = fragment_samples(
                        &fragment,
                        start,
                        defaults,
                        track.id,
                        &mut track.next_decode_time,
                        self.file.len,
                    )?;
                    track.append(samples);
                    Some(())
                })
                .map(|()| true),
            Err(_) => None,
        };
        if added != Some(true) {
            (self.fragment_defaults, self.is_cut_off) = (None, self.is_cut_off || added.is_none());
        }
        added == Some(true)
    }

    fn read_picture(&mut self, sample: &Sample) -> ReadResult<Option<Demuxed>> {
        let Some(bytes) = self.file.read(sample)? else {
            (self.fragment_defaults, self.is_cut_off) = (None, true);
            self.video.clear();
            return Ok(None);
        };
        let index = (sample.description as usize).saturating_sub(1).min(self.entries.len() - 1);
        let VideoEntry { codec, framing, .. } = &self.entries[index];
        Ok(Some(framing.to_annex_b(bytes).map_or_else(Demuxed::Lost, |mut data| {
            if self.current_entry.replace(index) != Some(index) {
                data.splice(..0, framing.parameter_sets.iter().copied());
            }
            let (time, is_hidden) = (self.video.time_of(sample), self.video.is_hidden(sample));
            Demuxed::Picture(CodedPicture { codec: *codec, data, time, is_hidden })
        })))
    }

    fn read_sound(&mut self, sample: &Sample) -> ReadResult<Option<Demuxed>> {
        let (Some(track), Some(format)) = (&mut self.sound, self.info.sound) else { return Ok(None) };
        let Some(data) = self.file.read(sample)? else {
            track.clear();
            return Ok(None);
        };
        let packet = AudioPacket { format, data: data.into(), time: track.time_of(sample) };
        // The frame just before the edit's start stays, since a decoder needs it for the first one that is heard.
        let is_needed = !track.is_hidden(sample) || (packet.time..=packet.end() + 1e-6).contains(&track.start());
        Ok(is_needed.then_some(Demuxed::Sound(packet, None)))
    }
}

impl Demuxer for Mp4Reader {
    fn info(&self) -> ContainerInfo {
        self.info
    }

    fn next(&mut self, _: &Pool) -> ReadResult<Demuxed> {
        loop {
            let picture_time = self.video.peek().map(|sample| self.video.time_of(&sample));
            if picture_time.is_none() && self.read_fragment() {
                continue;
            }
            let horizon = picture_time.map_or(f64::INFINITY, |time| time + SOUND_LEAD);
            let read = match self.sound.as_mut().and_then(|track| track.pop_before(horizon)) {
                Some(sample) => self.read_sound(&sample)?,
                None => match self.video.pop_before(f64::INFINITY) {
                    Some(sample) => self.read_picture(&sample)?,
                    None if std::mem::take(&mut self.is_cut_off) => {
                        Some(Demuxed::Lost(Error::failed("the file is cut off; its whole frames have been read")))
                    }
                    None => Some(Demuxed::End),
                },
            };
            if let Some(item) = read {
                return Ok(item);
            }
        }
    }
}
