//! Picks sharp and varied views of the board from a clip, or from a camera while it guides the user.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::frames::CalibrationFrames;
use super::progress::CalibrationProgress;
use super::survey::{AT_ONCE, BoardSurvey, Finding};
use crate::base::error::Result;
use crate::base::sync::Flag;
use crate::capture::Input;
use crate::media::grey::GreyImage;
use crate::optics::fitting::board::{
    Backdrop, BoardCoverage, BoardModel, BoardSize, Sighting, check_size, choose_views, find_large_board, fit_board,
    is_new_view,
};

/// The fit takes at most this many views from one video.
const MAX_CHOSEN: usize = 40;
/// A camera has given enough with this many views all over the picture, or with `PLENTY` anywhere, if they fix the lens
/// to `GOOD_ENOUGH` degrees. It is never asked for more than `MAX_VIEWS`.
const ENOUGH: usize = 20;
const PLENTY: usize = 150;
const GOOD_ENOUGH: f64 = 0.3;
const MAX_VIEWS: usize = 400;
/// A camera is left after this long without a new view.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
/// The user is told what to do no more often than this.
const HINT_INTERVAL: Duration = Duration::from_secs(2);
/// About this many frames of a clip are searched, out of its first `MAX_CLIP_FRAMES`.
const SEARCHED_FRAMES: u64 = 200;
const MAX_CLIP_FRAMES: u64 = 18_000;

pub struct ViewCollector<'a> {
    survey: &'a mut BoardSurvey,
    board: BoardSize,
    /// The sharpest sighting of each view so far, with the number of its frame.
    views: Vec<(u64, Sighting)>,
    /// This is of the first frame's size. Frames of any other are passed over.
    backdrop: Option<Backdrop>,
    searched: u64,
    with_board: u64,
    resized: u64,
}

impl<'a> ViewCollector<'a> {
    pub fn new(survey: &'a mut BoardSurvey, board: BoardSize) -> Self {
        Self { survey, board, views: Vec::new(), backdrop: None, searched: 0, with_board: 0, resized: 0 }
    }

    /// Reads a video, and adds its best views to the survey.
    pub fn collect(mut self, input: &Input, stop: &Flag, progress: &dyn CalibrationProgress) -> Result<()> {
        let mut reader = CalibrationFrames::open(input)?;
        let ending =
            match if reader.is_live { self.watch(&mut reader, stop) } else { self.scan(&mut reader, stop, progress) } {
                _ if stop.is_raised() => Some("it was interrupted".to_owned()),
                Err(error) if self.views.is_empty() => return Err(error),
                Err(error) => Some(error.to_string()),
                Ok(ending) => ending,
            };
        let (mut note, mut chosen) = (format!("{input}: "), Vec::new());
        if let Some(backdrop) = &self.backdrop {
            chosen = choose_views(&Vec::from_iter(self.sightings()), backdrop, MAX_CHOSEN);
            for (frame, sighting) in chosen.iter().map(|&number| self.views[number].clone()) {
                self.survey.entries.push((format!("{input} frame {frame}"), Finding::Board(sighting, backdrop.size)));
            }
        }
        let (searched, with_board, chosen) = (self.searched, self.with_board, chosen.len());
        note += &format!("{searched} frames were searched, {with_board} show the board, and {chosen} were chosen");
        for (count, fault) in [(reader.damaged, "were damaged"), (self.resized, "had another size than the first")] {
            note.extend((count > 0).then(|| format!("; {count} {fault}")));
        }
        note.extend(ending.map(|ending| format!("; reading ended at frame {}: {ending}", reader.position)));
        self.survey.notes.push(note);
        Ok(())
    }

    /// Searches frames that are spread over a clip. Returns why it ended early, if it did.
    fn scan(
        &mut self,
        reader: &mut CalibrationFrames,
        stop: &Flag,
        progress: &dyn CalibrationProgress,
    ) -> Result<Option<String>> {
        let mut meter = progress.meter(reader.length().map(|length| length.min(MAX_CLIP_FRAMES)));
        while reader.position < MAX_CLIP_FRAMES {
            // If the length is unknown, the steps grow, so that a short clip and a long one both get a fair share.
            let known = reader.length().map(|length| length.min(MAX_CLIP_FRAMES) / SEARCHED_FRAMES);
            let gap = known.unwrap_or(reader.position / 50);
            for _ in 0..AT_ONCE {
                let mut batch = Vec::new();
                while batch.len() < AT_ONCE.min(rayon::current_num_threads()) {
                    let Some(picture) = reader.next_after(gap, stop)? else {
                        self.search(&batch);
                        return Ok(None);
                    };
                    batch.push((reader.position, picture));
                }
                self.search(&batch);
                meter(reader.position);
            }
            if self.views.len() >= MAX_VIEWS {
                return Ok(Some("it had given enough views".to_owned()));
            }
        }
        Ok(Some("no more of a clip is read; cut out the part with the board".to_owned()))
    }

    /// Searches a camera's frames as they come, and says where to hold the board. Returns why it ended.
    fn watch(&mut self, reader: &mut CalibrationFrames, stop: &Flag) -> Result<Option<String>> {
        log::info!("move the board slowly over the whole picture, and tilt it as you go; Ctrl-C fits what there is");
        let (mut last_view, mut last_hint, mut hint) = (Instant::now(), Instant::now(), String::new());
        let (mut busy, mut next_trial) = (Duration::ZERO, ENOUGH);
        // The frames that came during the last search are stale.
        while let Some(picture) = reader.next_after((busy.as_secs_f64().min(2.0) * reader.fps()) as u64, stop)? {
            let (start, known) = (Instant::now(), self.views.len());
            self.search(&[(reader.position, picture)]);
            let Some(backdrop) = &self.backdrop else { continue };
            let (count, coverage) = (self.views.len(), BoardCoverage::new(backdrop, self.sightings()));
            if count > known {
                last_view = start;
            } else if last_view.elapsed() > IDLE_LIMIT {
                return Ok(Some(format!("no new view of the board came for {} s", IDLE_LIMIT.as_secs())));
            }
            if count >= next_trial && (coverage.bare_zones().is_empty() || count >= PLENTY) {
                if count >= MAX_VIEWS || self.fixes_the_lens(backdrop) {
                    return Ok(Some("it had given enough views".to_owned()));
                }
                next_trial = count + 10;
            }
            let next_hint = match check_size(self.sightings(), self.board) {
                _ if count == 0 => "no board is in sight; hold it close to the lens".to_owned(),
                Err(error) if count >= 5 || last_view.elapsed() > HINT_INTERVAL => format!("so far, {error}"),
                _ => {
                    let (percent, advice) = (100.0 * coverage.share(), coverage.advice());
                    format!("views: {count}, covering {percent:.0}% of the picture; hold the board {advice}")
                }
            };
            if next_hint != hint && (last_hint.elapsed() > HINT_INTERVAL || known == 0 && count > 0) {
                log::info!("{next_hint}");
                (hint, last_hint) = (next_hint, Instant::now());
            }
            busy = start.elapsed();
        }
        Ok(None)
    }

    fn fixes_the_lens(&self, backdrop: &Backdrop) -> bool {
        let chosen = choose_views(&Vec::from_iter(self.sightings()), backdrop, MAX_CHOSEN);
        let chosen = Vec::from_iter(chosen.into_iter().map(|number| self.views[number].1.clone()));
        fit_board(&chosen, backdrop, BoardModel::KannalaBrandt).is_ok_and(|fit| fit.uncertainty.covered < GOOD_ENOUGH)
    }

    fn sightings(&self) -> impl Iterator<Item = &Sighting> {
        self.views.iter().map(|(_, sighting)| sighting)
    }

    /// Looks for the board in some frames. A sighting is kept if it is a new view, or a better one of a known view.
    fn search(&mut self, frames: &[(u64, GreyImage)]) {
        let board = self.board;
        let found = Vec::from_par_iter(frames.par_iter().map(|(_, picture)| find_large_board(picture, board)));
        for ((frame, picture), sighting) in frames.iter().zip(found) {
            let own = Backdrop::of(picture);
            if self.backdrop.as_ref().is_some_and(|first| first.size != own.size) {
                self.resized += 1;
                continue;
            }
            let backdrop = &*self.backdrop.insert(self.survey.add_backdrop(own).clone());
            self.searched += 1;
            let Some(sighting) = sighting else { continue };
            self.with_board += 1;
            match self.views.iter_mut().find(|(_, known)| !is_new_view(&sighting, known, backdrop)) {
                Some(view) if sighting.corners.len() < view.1.corners.len() || sighting.blur >= view.1.blur => {}
                Some(view) => *view = (*frame, sighting),
                None => self.views.push((*frame, sighting)),
            }
        }
    }
}
