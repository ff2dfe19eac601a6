//! The pictures that are inside a decoder, so that each frame that comes out gets its own time back.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::media::frame::Timestamp;

/// A live decoder has fallen behind once pictures wait this much longer than they did at best.
const MAX_EXTRA_LAG: Duration = Duration::from_secs(2);
/// No decoder holds this many pictures unless it is behind.
const MAX_HELD_PICTURES: usize = 20;

/// What is known of a picture besides its pixels.
#[derive(Clone, Copy)]
pub struct PendingPicture {
    pub time: f64,
    pub arrival: Timestamp,
    /// The picture is decoded only because others refer to it.
    pub is_hidden: bool,
    /// This is the picture's `PictureHeader::recovery`.
    pub entry: Option<u32>,
}

#[derive(Default)]
pub struct PendingPictures {
    /// The pictures by the timestamps of their packets.
    pictures: BTreeMap<u64, PendingPicture>,
    /// The timestamps do not say in which order the pictures are shown, so each frame takes the earliest.
    pub is_unordered: bool,
    pub reorder_depth: u32,
    /// The decoder has been given its last packet.
    pub is_complete: bool,
    /// The shortest time so far from a picture's arrival to its frame.
    least_lag: Option<Duration>,
}

impl PendingPictures {
    /// Adds a picture, and returns the timestamp for its packet. That is `pts`, unless another picture has it.
    pub fn add(&mut self, mut pts: u64, picture: PendingPicture) -> u64 {
        while self.pictures.contains_key(&pts) {
            pts += 1;
        }
        self.pictures.insert(pts, picture);
        pts
    }

    /// Takes the picture of a frame, and returns it with the number of earlier pictures that the decoder has left out.
    pub fn take(&mut self, pts: u64) -> (Option<PendingPicture>, u64) {
        let mut left_out = 0;
        if !self.is_unordered && self.pictures.contains_key(&pts) {
            let later = self.pictures.split_off(&pts);
            left_out = self.clear();
            self.pictures = later;
        }
        // A frame that comes after later ones has had its picture counted as left out, and must not take another's.
        let is_late = !self.is_unordered && self.pictures.first_key_value().is_none_or(|(first, _)| pts < *first);
        let picture = if is_late { None } else { self.pictures.pop_first().map(|(_, picture)| picture) };
        let lag = picture.map(|picture| picture.arrival.monotonic.elapsed());
        self.least_lag = self.least_lag.into_iter().chain(lag).min();
        (picture, left_out)
    }

    /// Forgets every picture, and returns how many of them were to be shown.
    pub fn clear(&mut self) -> u64 {
        std::mem::take(&mut self.pictures).values().filter(|picture| !picture.is_hidden).count() as u64
    }

    /// Returns whether the decoder has been given enough that it must come up with a frame.
    pub fn owes_a_frame(&self) -> bool {
        let shown = self.pictures.values().filter(|picture| !picture.is_hidden).count();
        self.is_complete || shown > self.reorder_depth as usize + 4
    }

    pub fn is_behind(&self) -> bool {
        let waited = self.pictures.first_key_value().map(|(_, oldest)| oldest.arrival.monotonic.elapsed());
        let is_late = waited.zip(self.least_lag).is_some_and(|(waited, least)| waited > least + MAX_EXTRA_LAG);
        is_late && self.pictures.len() > MAX_HELD_PICTURES
    }
}
