//! One track of an MP4 file: what its descriptions say, and the place of its samples on the movie's timeline.

use std::collections::VecDeque;

use mp4_atom::{Codec, Colr, Moov, Pasp, Trak};

use super::samples::{Sample, table_samples};
use crate::media::audio::{AacConfig, AudioFormat};
use crate::media::frame::ColourOverride;
use crate::media::video::{NalFraming, VideoCodec, colour_of_codes};

/// The object types with which a description names AAC: MPEG-4's, and MPEG-2's low-complexity one.
const AAC_OBJECT_TYPES: [u8; 2] = [0x40, 0x67];

/// One description of a video track's samples. A file that was joined from several may have more than one.
pub struct VideoEntry {
    pub codec: VideoCodec,
    pub framing: NalFraming,
    pub pixel_aspect: Option<f64>,
    pub colour: ColourOverride,
}

/// Returns at least one description, or the reason why the track is not for our decoders.
pub fn video_entries(track: &Trak) -> Result<Vec<VideoEntry>, &'static str> {
    let entry = |codec, framing, aspect: &Option<Pasp>, colour: &Option<Colr>| {
        let (is_full_range, matrix) = match *colour.as_ref().unwrap_or(&Colr::Prof { profile: Vec::new() }) {
            Colr::Nclx { full_range_flag, matrix_coefficients, .. } => (full_range_flag, matrix_coefficients),
            Colr::Nclc { matrix_coefficients, .. } => (false, matrix_coefficients),
            _ => (false, 2),
        };
        let pixel_aspect = aspect.as_ref().map(|aspect| f64::from(aspect.h_spacing) / f64::from(aspect.v_spacing));
        let (colour, _) = colour_of_codes(is_full_range, 2, matrix.into());
        Some(VideoEntry { codec, framing, pixel_aspect: pixel_aspect.filter(|aspect| aspect.is_normal()), colour })
    };
    let entries = track.mdia.minf.stbl.stsd.codecs.iter().map(|codec| match codec {
        Codec::Avc1(it) => entry(VideoCodec::H264, NalFraming::of_avcc(&it.avcc), &it.pasp, &it.colr),
        Codec::Avc3(it) => entry(VideoCodec::H264, NalFraming::of_avcc(&it.avcc), &it.pasp, &it.colr),
        Codec::Hvc1(it) => entry(VideoCodec::H265, NalFraming::of_hvcc(&it.hvcc), &it.pasp, &it.colr),
        Codec::Hev1(it) => entry(VideoCodec::H265, NalFraming::of_hvcc(&it.hvcc), &it.pasp, &it.colr),
        _ => None,
    });
    let entries = entries.collect::<Option<Vec<_>>>().filter(|entries| !entries.is_empty());
    entries.ok_or("its codec is neither H.264 nor H.265")
}

/// Returns whether the track's matrix turns or mirrors the picture.
pub fn has_rotation(track: &Trak) -> bool {
    let matrix = &track.tkhd.matrix;
    matrix.b != 0 || matrix.c != 0 || matrix.a < 0 || matrix.d < 0
}

/// Returns the format of a sound track that holds AAC.
pub fn sound_format(track: &Trak) -> Option<AudioFormat> {
    let [Codec::Mp4a(entry)] = &track.mdia.minf.stbl.stsd.codecs[..] else { return None };
    let config = &entry.esds.es_desc.dec_config;
    let specific =
        config.dec_specific.as_ref().filter(|_| AAC_OBJECT_TYPES.contains(&config.object_type_indication))?;
    AacConfig::parse(&specific.raw).map(AacConfig::format)
}

pub struct Mp4Track {
    pub id: u32,
    /// The decoding time at which the samples that are known so far end, in the track's ticks.
    pub next_decode_time: i64,
    samples: VecDeque<Sample>,
    ticks_per_second: f64,
    /// The edit list shows the samples from this tick on, for `shown_seconds`, after a pause of `delay` seconds.
    first_shown_tick: i64,
    shown_seconds: f64,
    delay: f64,
}

impl Mp4Track {
    /// Fails if the tables are damaged, or if the edit list does more than delay and trim the track.
    pub fn new(track: &Trak, movie: &Moov, file_len: u64) -> Result<Self, &'static str> {
        let damaged = "its index is damaged";
        let (samples, next_decode_time) = table_samples(&track.mdia.minf.stbl, file_len).ok_or(damaged)?;
        let ticks_per_second = f64::from(Some(track.mdia.mdhd.timescale).filter(|scale| *scale > 0).ok_or(damaged)?);
        let seconds = |duration: u64| duration as f64 / f64::from(movie.mvhd.timescale.max(1));
        let edits = track.edts.as_ref().and_then(|edits| edits.elst.as_ref()).map_or(&[][..], |list| &list.entries);
        let (pauses, shown) = edits.split_at(edits.iter().take_while(|edit| edit.media_time.is_none()).count());
        let (first_shown_tick, shown_seconds) = match shown {
            [] => (samples.iter().map(|sample| sample.presentation_time).min().unwrap_or(0).min(0), f64::INFINITY),
            [edit] if edit.media_rate.integer() == 1 => {
                // A fragmented file's edit is written before its length is known.
                let is_open = edit.segment_duration == 0 || movie.mvex.is_some();
                (
                    edit.media_time.unwrap_or(0) as i64,
                    if is_open { f64::INFINITY } else { seconds(edit.segment_duration) },
                )
            }
            _ => return Err("its edit list has several parts"),
        };
        let (id, delay) = (track.tkhd.track_id, pauses.iter().map(|pause| seconds(pause.segment_duration)).sum());
        Ok(Self {
            id,
            next_decode_time,
            samples: samples.into(),
            ticks_per_second,
            first_shown_tick,
            shown_seconds,
            delay,
        })
    }

    /// Returns the time at which the track begins to be shown.
    pub fn start(&self) -> f64 {
        self.delay
    }

    pub fn time_of(&self, sample: &Sample) -> f64 {
        self.delay + (sample.presentation_time as f64 - self.first_shown_tick as f64) / self.ticks_per_second
    }

    pub fn is_hidden(&self, sample: &Sample) -> bool {
        sample.presentation_time < self.first_shown_tick || self.time_of(sample) - self.delay >= self.shown_seconds
    }

    pub fn hides_samples(&self) -> bool {
        self.samples.iter().any(|sample| self.is_hidden(sample))
    }

    /// Returns the frame rate and the number of the samples that are known and shown. The rate is the average, unless
    /// pauses make that differ from the usual one.
    pub fn rate_and_count(&self) -> (Option<f64>, u64) {
        let shown = self.samples.iter().filter(|sample| !self.is_hidden(sample));
        let mut times: Vec<_> = shown.map(|sample| sample.presentation_time as f64).collect();
        times.sort_by(f64::total_cmp);
        let mut steps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        steps.sort_by(f64::total_cmp);
        let only_duration = times.first().map(|first| self.next_decode_time as f64 - first.min(0.0));
        let average = steps.iter().sum::<f64>() / steps.len() as f64;
        let usual = steps
            .get(steps.len() / 2)
            .map(|&median| if (average / median - 1.0).abs() < 0.1 { average } else { median });
        (
            usual.or(only_duration).map(|ticks| self.ticks_per_second / ticks).filter(|fps| (1e-4..=1e4).contains(fps)),
            times.len() as u64,
        )
    }

    pub fn peek(&self) -> Option<Sample> {
        self.samples.front().copied()
    }

    pub fn pop_before(&mut self, time: f64) -> Option<Sample> {
        self.peek().filter(|sample| self.time_of(sample) < time).and_then(|_| self.samples.pop_front())
    }

    pub fn append(&mut self, samples: Vec<Sample>) {
        self.samples.extend(samples);
    }

    pub fn clear(&mut self) {
        self.samples.clear();
    }
}
