//! Reads a few pictures of one size from any inputs, for a fit that needs them all in memory.

use super::frames::FrameReader;
use super::inputs::Footage;
use super::photos::{PhotoSet, most_common};
use crate::base::error::{Error, Result};
use crate::base::sync::Flag;
use crate::media::grey::GreyImage;

pub struct NamedPictures {
    /// There is at least one picture. All have one size, and no two are the same.
    pub pictures: Vec<GreyImage>,
    pub names: Vec<String>,
    /// Says what was left out, and why.
    pub notes: Vec<String>,
}

/// Reads up to `max_photos` photos, and up to `max_frames` frames of each video. The frames are spread over a clip of
/// known length, and otherwise a second apart.
pub fn read_pictures(inputs: &[String], max_photos: usize, max_frames: u64) -> Result<NamedPictures> {
    let Footage { photos, videos, mut notes } = Footage::gather(inputs)?;
    let (set, count, mut all) = (PhotoSet::new(&photos), photos.len().min(max_photos), Vec::new());
    notes.extend(set.note());
    if count < photos.len() {
        notes.push(format!("{count} of the {} photos are used, spread over the set", photos.len()));
    }
    for index in (0..count).map(|step| step * photos.len() / count) {
        match set.load(index) {
            Ok(picture) => all.push((photos[index].to_string(), picture)),
            Err(error) if photos.len() + videos.len() == 1 => return Err(error),
            Err(error) => notes.push(format!("left out: {error}")),
        }
    }
    for video in &videos {
        let mut reader = FrameReader::open(video)?;
        for step in 0..max_frames {
            let gap = reader.length().map_or(reader.fps() as u64, |length| length / max_frames).saturating_sub(1);
            let Some(picture) = reader.next_after(if step == 0 { 0 } else { gap }, &Flag::default())? else { break };
            if all.last().is_none_or(|(_, last)| *last != picture) {
                all.push((format!("{video} frame {}", reader.position), picture));
            }
        }
    }
    let sizes: Vec<_> = all.iter().map(|(_, picture)| (picture.width, picture.height)).collect();
    let Some((width, height)) = most_common(&sizes) else {
        return Err(Error::failed([vec!["no picture could be read".to_owned()], notes].concat().join("; ")));
    };
    let (mut pictures, mut names) = (Vec::new(), Vec::new());
    for (name, picture) in all {
        if (picture.width, picture.height) != (width, height) {
            notes.push(format!("{name} is left out: it is {}x{}, not {width}x{height}", picture.width, picture.height));
        } else if let Some(twin) = pictures.iter().position(|other| *other == picture) {
            notes.push(format!("{name} is left out: it is the same picture as {}", names[twin]));
        } else {
            pictures.push(picture);
            names.push(name);
        }
    }
    Ok(NamedPictures { pictures, names, notes })
}
