//! Runs one of our own readers over a file, with no thread, child or decoder. The fuzz targets use it.

use std::path::Path;
use std::sync::Arc;

use super::demuxer::{Demuxed, ReaderContext};
use super::gate::KeyframeGate;
use super::plan::{VideoPlan, own_reader_of_file};
use super::{MediaSpec, VideoKeys, readers};
use crate::capture::OpenOptions;
use crate::media::audio::AudioSetting;
use crate::media::frame::{Heap, Pool};

/// What a reader has given.
#[derive(Default)]
pub struct DryRun {
    /// The time of every picture and of every packet of sound.
    pub times: Vec<f64>,
    pub whole_pictures: usize,
    /// The reader has come to the end of the file, or has refused to go on.
    pub has_ended: bool,
}

/// Reads up to `max_items` items. Returns `None` if none of our own readers opens the file.
pub fn dry_run(path: &Path, max_items: usize) -> Option<DryRun> {
    let options = OpenOptions { sound: Some((AudioSetting::On, Arc::default())), ..OpenOptions::default() };
    let (kind, media) = (own_reader_of_file(path)?, MediaSpec::File(path.to_owned()));
    let plan = VideoPlan::unchecked(media, String::new(), VideoKeys::default(), false, &options);
    let mut reader = readers::open(kind, &ReaderContext::new(Arc::new(plan))).ok()?;
    let (pool, mut gate, mut run) = (Pool::new(Arc::new(Heap), 1), KeyframeGate::default(), DryRun::default());
    run.has_ended = (0..max_items).any(|_| {
        match reader.next(&pool) {
            Ok(Demuxed::Picture(picture)) => {
                run.times.push(picture.time);
                run.whole_pictures += usize::from(matches!(gate.check(picture), Ok(Some(verdict)) if verdict.is_whole));
            }
            Ok(Demuxed::Sound(packet, _)) => run.times.push(packet.time),
            Ok(Demuxed::End) | Err(_) => return true,
            Ok(_) => {}
        }
        false
    });
    Some(run)
}
