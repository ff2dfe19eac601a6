//! Looks for the board in each photo, and keeps the list of pictures that the fit and the report work from.

use rayon::prelude::*;

use super::inputs::Photo;
use super::photos::{PhotoSet, most_common};
use super::progress::CalibrationProgress;
use crate::base::error::{Error, Result};
use crate::media::frame::Size;
use crate::optics::fitting::board::{Backdrop, BoardSize, Sighting, check_size, find_board};

/// No more pictures than this are searched at once, since each takes about 12 bytes a pixel.
pub const AT_ONCE: usize = 4;

/// What one photo or frame gave.
pub enum Finding {
    Board(Sighting, Size),
    /// The picture is of no use. This holds a word for the JSON, and the reason for people.
    Unusable(&'static str, String),
}

#[derive(Default)]
pub struct BoardSurvey {
    /// Each picture's name, and what it gave.
    pub entries: Vec<(String, Finding)>,
    /// There is one for each size of picture.
    backdrops: Vec<Backdrop>,
    pub notes: Vec<String>,
}

impl BoardSurvey {
    pub fn add_photos(&mut self, photos: &[Photo], board: BoardSize, progress: &dyn CalibrationProgress) -> Result<()> {
        let (set, mut meter) = (PhotoSet::new(photos), progress.meter(Some(photos.len() as u64)));
        self.notes.extend(set.note());
        let look =
            |&index: &usize| set.load(index).map(|picture| (Backdrop::of(&picture), find_board(&picture, board)));
        for batch in Vec::from_iter(0..photos.len()).chunks(AT_ONCE) {
            for (&index, result) in batch.iter().zip(Vec::from_par_iter(batch.par_iter().map(look))) {
                let name = photos[index].to_string();
                let finding = match result {
                    Ok((backdrop, sighting)) => {
                        let size = self.add_backdrop(backdrop).size;
                        let missing = || Finding::Unusable("no_board", "no board was found".to_owned());
                        sighting.map_or_else(missing, |sighting| Finding::Board(sighting, size))
                    }
                    Err(error) => Finding::Unusable("unreadable", error.to_string().replace(&format!("{name}: "), "")),
                };
                self.entries.push((name, finding));
                meter(index as u64 + 1);
            }
            progress.check()?;
        }
        Ok(())
    }

    /// Merges a picture's backdrop into that of its size, and returns the result.
    pub fn add_backdrop(&mut self, backdrop: Backdrop) -> &Backdrop {
        let index = self.backdrops.iter().position(|known| known.size == backdrop.size).unwrap_or(self.backdrops.len());
        match self.backdrops.get_mut(index) {
            Some(known) => known.merge(&backdrop),
            None => self.backdrops.push(backdrop),
        }
        &self.backdrops[index]
    }

    pub fn sightings(&self) -> impl Iterator<Item = (&str, &Sighting, Size)> {
        self.entries.iter().filter_map(|(name, finding)| match finding {
            Finding::Board(sighting, size) => Some((name.as_str(), sighting, *size)),
            Finding::Unusable(..) => None,
        })
    }

    /// Sets aside the pictures of an odd size and those of another board. Returns the backdrop of the rest.
    pub fn sift(&mut self, board: BoardSize) -> Result<Backdrop> {
        let usual = most_common(&Vec::from_iter(self.sightings().map(|(_, _, size)| size)));
        let Some(backdrop) = self.backdrops.iter().find(|backdrop| Some(backdrop.size) == usual).cloned() else {
            return Err(Error::failed(match self.backdrops.is_empty() {
                true => "no picture could be read",
                false => {
                    "no checkerboard was found; it must be sharp and well lit, with squares of 6 pixels or more; \
                     `warpline board -o board.pdf` makes one, and without --board the scene's straight edges are used"
                }
            }));
        };
        check_size(self.sightings().map(|(_, sighting, _)| sighting), board)?;
        for (_, finding) in &mut self.entries {
            let Finding::Board(Sighting { span, .. }, size) = finding else { continue };
            if *size != backdrop.size {
                *finding =
                    Finding::Unusable("other_size", format!("it is {size}, and the others are {}", backdrop.size));
            } else if !board.holds(*span) {
                *finding = Finding::Unusable("other_board", format!("its board has {span} inner corners, not {board}"));
            }
        }
        Ok(backdrop)
    }
}
