//! Reads a few pictures of one size from any inputs, for a fit that needs them all in memory.

use super::frames::CalibrationFrames;
use super::inputs::Footage;
use super::photos::{PhotoSet, most_common};
use crate::base::error::{Error, Result};
use crate::base::statistics::quantile;
use crate::base::sync::Flag;
use crate::media::grey::GreyImage;

/// A frame whose grey levels span less than this shows no edges, as while a clip fades in or a camera wakes.
const MIN_CONTRAST: f64 = 12.0;

pub struct NamedPictures {
    /// There is at least one picture. All have one size, and no two are the same.
    pub pictures: Vec<GreyImage>,
    pub names: Vec<String>,
    /// Says what was left out, and why.
    pub notes: Vec<String>,
}

/// Reads up to `max_photos` photos, and up to `max_frames` frames of each video. The frames are spread over a clip of
/// known length, and otherwise a second apart.
pub fn read_pictures(footage: Footage, max_photos: usize, max_frames: u64) -> Result<NamedPictures> {
    let Footage { photos, videos, mut notes } = footage;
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
        let mut reader = CalibrationFrames::open(video)?;
        if reader.is_live {
            log::info!("taking {max_frames} frames from {video} to look for straight edges; this takes some seconds");
        }
        let mut blank = 0;
        for step in 0..max_frames {
            let gap = reader.length().map_or(reader.fps() as u64, |length| length / max_frames).saturating_sub(1);
            let Some(picture) = reader.next_after(if step == 0 { 0 } else { gap }, &Flag::default())? else { break };
            if is_blank(&picture) {
                blank += 1;
            } else if all.last().is_none_or(|(_, last)| *last != picture) {
                all.push((format!("{video} frame {}", reader.position), picture));
            }
        }
        notes.extend((blank > 0).then(|| format!("blank frames of {video} are left out: {blank}")));
    }
    let sizes: Vec<_> = all.iter().map(|(_, picture)| (picture.width, picture.height)).collect();
    let Some((width, height)) = most_common(&sizes) else {
        return Err(Error::failed([vec!["no usable picture could be read".to_owned()], notes].concat().join("; ")));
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

fn is_blank(picture: &GreyImage) -> bool {
    // Halving twice averages away a dark sensor's noise.
    let small = if picture.width.min(picture.height) < 16 { picture.clone() } else { picture.halved().halved() };
    let [dark, bright] = [0.005, 0.995].map(|share| quantile(small.values.iter().copied().map(f64::from), share));
    bright - dark < MIN_CONTRAST
}
